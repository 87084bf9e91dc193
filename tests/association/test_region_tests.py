"""The asymptotic p-values of the region tests, against dense reference implementations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rvsel import RegionTests
from rvsel.numerics.sparse_pca import compute_sparse_components
from rvsel.settings.methods import REGION_TEST_NAMES
from tests.support.edge_cases import EDGE_CASES, ORDINARY_CASE, get_log_p, parametrize_by_case, simulate_case
from tests.support.reference import association as reference

SPARSITY = 1.5
REFERENCE_FUNCTIONS = {
    "skat": reference.compute_skat_log_p,
    "burden": reference.compute_burden_log_p,
    "cast": reference.compute_cast_log_p,
    "collapse": reference.compute_collapse_log_p,
    "acatv": reference.compute_acatv_log_p,
    "acato": reference.compute_acato_log_p,
}


def compute_log_p(test_name, case, **options):
    row = case.compute_row(RegionTests(tests=test_name, sparsity=SPARSITY), **options)
    return get_log_p(row)


def assert_matches_reference(test_name, case):
    # A region of over 100 variants may use an approximation that keeps p within 0.1%.
    tolerance = 1e-3 if case.variant_count > 100 else 1e-4
    expected = REFERENCE_FUNCTIONS[test_name](case)
    assert compute_log_p(test_name, case) == pytest.approx(expected, abs=tolerance)


@parametrize_by_case
@pytest.mark.parametrize("test_name", REFERENCE_FUNCTIONS)
def test_quantitative_trait_matches_reference(case, test_name):
    assert_matches_reference(test_name, case)


@parametrize_by_case
def test_skat_matches_reference_under_the_null(case):
    assert_matches_reference("skat", case.make_null())


@pytest.mark.parametrize("case_name", ["ordinary", "missing calls", "a minor REF"])
@pytest.mark.parametrize("test_name", ["skat", "burden", "cast", "collapse", "acatv"])
def test_binary_trait_matches_reference(case_name, test_name):
    assert_matches_reference(test_name, EDGE_CASES[case_name].make_binary(0.3))


@pytest.mark.parametrize("test_name", ["skat", "burden", "acatv"])
def test_custom_weights_replace_beta_weights(test_name):
    weights = np.arange(ORDINARY_CASE.variant_count) % 5 / 2
    expected = REFERENCE_FUNCTIONS[test_name](ORDINARY_CASE, weights)
    assert compute_log_p(test_name, ORDINARY_CASE, weights=weights) == pytest.approx(expected, abs=1e-4)


def test_skat_is_exact_where_p_would_underflow():
    doses = np.random.default_rng(0).binomial(2, 0.01, (4000, 5)).astype(float)
    case = simulate_case(doses, effect=6)
    log_p = compute_log_p("skat", case)
    assert log_p < -400 * np.log(10)
    assert log_p == pytest.approx(reference.compute_skat_log_p(case), abs=1e-4)
    assert case.compute_row(RegionTests())["p_skat"] > 0


def test_skat_far_tail_of_a_large_region_is_within_a_thousandth():
    case = simulate_case(EDGE_CASES["over 100 variants"].doses, effect=4)
    log_p = compute_log_p("skat", case)
    assert log_p < np.log(1e-15)
    assert log_p == pytest.approx(reference.compute_skat_log_p(case), abs=1e-3)


@parametrize_by_case
def test_spc_regresses_on_the_components_that_explain_80_percent_of_the_variance(case):
    components = compute_sparse_components(reference.compute_cross_product(case), SPARSITY)
    component_scores, _ = reference.compute_component_scores(case, components.loadings)
    explained_variance = np.square(component_scores.T @ case.counts[:, case.candidates]).sum(axis=1)
    cumulative_variance = np.cumsum(explained_variance)
    component_count = 1 + np.argmax(cumulative_variance >= 0.8 * cumulative_variance[-1])
    statistic = np.sum((case.residual @ component_scores[:, :component_count]) ** 2)
    expected = stats.chi2.logsf(statistic, component_count)
    assert compute_log_p("spc", case) == pytest.approx(expected, abs=1e-3)


def test_joint_run_matches_separate_runs_and_takes_q_from_the_last_test():
    row = ORDINARY_CASE.compute_row(RegionTests(tests=REGION_TEST_NAMES, sparsity=SPARSITY))
    for test_name in REGION_TEST_NAMES:
        assert np.log(row[f"p_{test_name}"]) == pytest.approx(compute_log_p(test_name, ORDINARY_CASE))
    assert row["status"] == "tested"
    assert row["q_value"] == row[f"p_{REGION_TEST_NAMES[-1]}"]


def test_variant_that_is_also_a_covariate_has_no_association():
    case = EDGE_CASES["one variant"]
    row = replace(case, covariates=case.doses).compute_row(RegionTests(tests=REGION_TEST_NAMES))
    assert row["status"] == "tested"
    assert min(row[f"p_{test_name}"] for test_name in REGION_TEST_NAMES) > 0.98
