"""The single-variant columns of the variants table: effects, p-values, allele counts and flags."""

import itertools

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

from rvsel import Forward, Model
from tests.support.edge_cases import (
    ASYMPTOTIC_MODEL,
    ORDINARY_CASE,
    RegionCase,
    draw_rare_doses,
    get_float_column,
    parametrize_by_case,
    simulate_case,
)
from tests.support.reference import association as reference


def compute_variant_table(case, model=ASYMPTOTIC_MODEL):
    return case.run_analysis(Forward(screen=1, max_resamples=0), model).variants


def make_case_control_region(case_carrier_count, control_carrier_count):
    """Return one variant with the given carrier counts, in 100 cases and 1,900 controls with one covariate."""
    sample_count = 2000
    case_count = 100
    trait = (np.arange(sample_count) < case_count).astype(float)
    doses = np.zeros((sample_count, 1))
    doses[case_count - case_carrier_count : case_count + control_carrier_count] = 1
    covariates = np.random.default_rng(0).normal(size=(sample_count, 1)) + trait[:, None] / 2
    return RegionCase(doses, trait, covariates)


@parametrize_by_case
def test_quantitative_effects_match_least_squares(case):
    table = compute_variant_table(case)
    fits = [OLS(case.trait, np.column_stack([column, case.design])).fit() for column in case.counts.T]
    np.testing.assert_allclose(get_float_column(table, "beta"), [fit.params[0] for fit in fits], atol=1e-9)
    np.testing.assert_allclose(get_float_column(table, "se"), [fit.bse[0] for fit in fits])
    expected_log_p = [reference.compute_score_test_log_p(case, column) for column in case.counts.T]
    np.testing.assert_allclose(np.log(get_float_column(table, "p_single")), expected_log_p, atol=1e-9)


@parametrize_by_case
def test_counts_refer_to_the_minor_allele(case):
    table = compute_variant_table(case)
    np.testing.assert_allclose(get_float_column(table, "maf"), case.maf)
    np.testing.assert_array_equal(get_float_column(table, "mac"), np.nansum(case.minor_doses, axis=0))
    np.testing.assert_array_equal(get_float_column(table, "carriers"), case.called_indicators.sum(axis=0))
    is_ref_minor = np.nanmean(case.doses, axis=0) > 1
    assert table["effect_allele"].to_pylist() == np.where(is_ref_minor, "REF", "ALT").tolist()


def test_effects_stay_in_trait_units_under_the_default_transform():
    transformed = compute_variant_table(ORDINARY_CASE, Model())
    untransformed = compute_variant_table(ORDINARY_CASE)
    np.testing.assert_allclose(get_float_column(transformed, "beta"), get_float_column(untransformed, "beta"))


@pytest.mark.parametrize(
    ("case_carrier_count", "control_carrier_count"), [(1, 0), (2, 0), (2, 4), (3, 9), (5, 7), (7, 3), (6, 0)]
)
def test_saddlepoint_p_is_within_one_step_of_the_exact_distribution(case_carrier_count, control_carrier_count):
    case = make_case_control_region(case_carrier_count, control_carrier_count)
    carrier_probabilities = case.case_probability[case.doses[:, 0] > 0]
    outcomes = np.array(list(itertools.product([0, 1], repeat=len(carrier_probabilities))))
    outcome_probabilities = np.where(outcomes, carrier_probabilities, 1 - carrier_probabilities).prod(axis=1)
    outcome_case_counts = outcomes.sum(axis=1)
    exclusive_tail = outcome_probabilities[outcome_case_counts > case_carrier_count].sum()
    inclusive_tail = outcome_probabilities[outcome_case_counts >= case_carrier_count].sum()

    [row] = compute_variant_table(case, Model()).to_pylist()
    assert row["case_carriers"] == case_carrier_count
    assert row["control_carriers"] == control_carrier_count
    assert max(exclusive_tail, inclusive_tail / 10) < row["p_single"] < 1.2 * inclusive_tail
    asymptotic_p = compute_variant_table(case)["p_single"][0].as_py()
    assert asymptotic_p < row["p_single"]


@pytest.mark.parametrize(("case_carrier_count", "control_carrier_count"), [(1, 0), (4, 0), (0, 3), (0, 40), (5, 20)])
def test_binary_effects_match_firth_even_under_separation(case_carrier_count, control_carrier_count):
    case = make_case_control_region(case_carrier_count, control_carrier_count)
    expected_beta, expected_se = reference.fit_firth_regression(np.column_stack([case.design, case.doses]), case.trait)
    [row] = compute_variant_table(case, Model()).to_pylist()
    # rvsel does not refit the covariates, which moves the estimate by a small fraction of its standard error.
    assert row["beta"] == pytest.approx(expected_beta, abs=0.1 * expected_se)
    assert row["se"] == pytest.approx(expected_se, rel=0.05)


def test_variant_with_missing_calls_only_in_cases_is_flagged():
    doses = draw_rare_doses(np.random.default_rng(0), 500, 3)
    case = simulate_case(doses).make_binary(0.2)
    case_indexes = np.flatnonzero(case.trait)
    case.doses[case_indexes[:12], 1] = np.nan
    # These missing calls are independent of the trait.
    case.doses[:20, 2] = np.nan
    table = compute_variant_table(case)
    assert table["flag"].to_pylist() == [None, "differential_missingness", None]
    assert table["p_missing"][1].as_py() == pytest.approx(2 * stats.binom.pmf(12, 12, 0.2), rel=1e-6)
