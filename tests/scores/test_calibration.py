"""Calibrated p-values for traits whose scores are far from normal."""

from dataclasses import replace

import numpy as np
import pytest

from rvsel import Model, RegionTests
from rvsel.settings.methods import REGION_TEST_NAMES
from tests.support.edge_cases import ASYMPTOTIC_MODEL, ORDINARY_CASE, RegionCase, draw_rare_doses, simulate_case
from tests.support.reference import association as reference

DRAW_COUNT = 40_000
# A calibrated p-value is itself an estimate, from as few as 30 exceedances. This allows 2.5 standard errors of its log.
LOG_P_TOLERANCE = 2.5 / np.sqrt(30)


def simulate_rare_disease(seed):
    doses = draw_rare_doses(np.random.default_rng(seed), 400, 12, max_maf=0.01)
    return simulate_case(doses, seed, effect=1.3).make_binary(0.05)


def compute_skat_p(case, model):
    return case.compute_row(RegionTests(), model)["p_skat"]


def estimate_skat_p(null_scores, observed_scores):
    """Return the fraction of the rows of `null_scores` whose SKAT statistic reaches that of `observed_scores`."""
    return np.mean(np.square(null_scores).sum(axis=1) >= np.square(observed_scores).sum())


@pytest.mark.parametrize("seed", [4, 6, 7])
def test_binary_skat_matches_naive_resampling(seed):
    case = simulate_rare_disease(seed)
    weighted_counts = case.counts * reference.compute_beta_weights(case)
    null_scores = reference.resample_scores(case, weighted_counts, DRAW_COUNT)
    expected = estimate_skat_p(null_scores, case.residual @ weighted_counts)
    assert expected * DRAW_COUNT > 30
    assert compute_skat_p(case, ASYMPTOTIC_MODEL) < expected / 2
    assert np.log(compute_skat_p(case, Model())) == pytest.approx(np.log(expected), abs=LOG_P_TOLERANCE)


def test_far_tail_matches_the_probability_that_all_carriers_are_cases():
    sample_count = 4000
    carrier_indexes = np.arange(6)
    trait = (np.arange(sample_count) < 200).astype(float)
    doses = np.zeros((sample_count, 3))
    doses[carrier_indexes, carrier_indexes % 3] = 1
    case = RegionCase(doses, trait, covariates=np.zeros((sample_count, 0)))
    expected_log_p = len(carrier_indexes) * np.log(0.05)
    assert compute_skat_p(case, ASYMPTOTIC_MODEL) < 1e-20
    assert np.log(compute_skat_p(case, Model())) == pytest.approx(expected_log_p, abs=np.log(2.5))


def test_zero_inflated_trait_matches_resampling_of_its_residuals():
    rng = np.random.default_rng(5)
    sample_count = 400
    doses = draw_rare_doses(rng, sample_count, 8, max_maf=0.005)
    nonzero_values = rng.exponential(size=sample_count)
    is_nonzero = rng.random(sample_count) < 0.3
    trait = np.where(is_nonzero, nonzero_values, 0) + 2 * doses[:, 0]
    case = RegionCase(doses, trait, covariates=np.zeros((sample_count, 0)))
    weighted_counts = case.project_out_covariates(case.counts * reference.compute_beta_weights(case))
    null_scores = rng.choice(case.residual, (20_000, sample_count)) @ weighted_counts
    expected = estimate_skat_p(null_scores, case.residual @ weighted_counts)
    assert compute_skat_p(case, ASYMPTOTIC_MODEL) < expected / 2
    actual = compute_skat_p(case, Model(transform="none"))
    assert np.log(actual) == pytest.approx(np.log(expected), abs=LOG_P_TOLERANCE)


def test_every_test_is_calibrated_for_a_binary_trait_and_none_for_a_normal_one():
    method = RegionTests(tests=REGION_TEST_NAMES, sparsity=1.5)
    case = simulate_rare_disease(0)
    # Make every carrier of the first two variants a case.
    case = replace(case, trait=np.maximum(case.trait, case.indicators[:, :2].max(axis=1)))
    asymptotic_row = case.compute_row(method)
    calibrated_row = case.compute_row(method, Model())
    uncalibrated_tests = [
        name for name in REGION_TEST_NAMES if calibrated_row[f"p_{name}"] <= asymptotic_row[f"p_{name}"]
    ]
    assert uncalibrated_tests == []
    assert ORDINARY_CASE.compute_row(method, Model()) == ORDINARY_CASE.compute_row(
        method, Model(calibration="asymptotic")
    )


def test_seed_determines_the_draws():
    first_p = compute_skat_p(simulate_rare_disease(0), Model(seed=1))
    assert compute_skat_p(simulate_rare_disease(0), Model(seed=1)) == first_p
    assert compute_skat_p(simulate_rare_disease(0), Model(seed=2)) != first_p
