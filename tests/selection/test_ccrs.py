from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from rvsel import Ccrs, Model
from rvsel.numerics.sparse_pca import compute_sparse_components
from rvsel.numerics.thresholded_chi2 import compute_thresholded_log_tail
from rvsel.selection.ccrs import compute_bridge_thresholds, fit_bridge
from tests.support.edge_cases import (
    EDGE_CASES,
    ORDINARY_CASE,
    draw_rare_doses,
    get_float_column,
    get_log_p,
    get_selection,
    parametrize_by_case,
    simulate_case,
)
from tests.support.reference import association as reference

SPARSITY = 1.5
DEFAULT_PENALTY = 14.56  # nu times the sample count
BIC_PENALTIES = [1456 * nu for nu in (0.001, 0.005, 0.01, 0.02, 0.05)]


def minimize_bridge_loss(z, singular_value, penalty, kappa):
    """Find the global minimum for one component by a grid search, and refine it."""

    def compute_loss(coefficient):
        return (abs(z) - coefficient) ** 2 + penalty * (coefficient / singular_value) ** kappa

    grid = np.linspace(0, abs(z), 2001)
    best_index = compute_loss(grid).argmin()
    if best_index == 0:
        return 0.0
    optimum = minimize_scalar(compute_loss, bounds=(grid[best_index - 1], abs(z)), options={"xatol": 1e-9})
    return np.sign(z) * optimum.x


def fit_reference_bridge(z_scores, singular_values, penalty, kappa):
    pairs = zip(z_scores, singular_values, strict=True)
    return np.array([minimize_bridge_loss(z, singular_value, penalty, kappa) for z, singular_value in pairs])


class ReferenceCcrs:
    """Bridge regression on component scores that are computed from the dense genotypes of `case`."""

    def __init__(self, case, penalty=DEFAULT_PENALTY, kappa=0.5):
        self.case = case
        self.penalty = penalty
        self.loadings = compute_sparse_components(reference.compute_cross_product(case), SPARSITY).loadings
        self.scores, singular_values = reference.compute_component_scores(case, self.loadings)
        z_scores = case.residual @ self.scores
        self.coefficients = fit_reference_bridge(z_scores, singular_values, penalty, kappa)
        self.effects = (self.coefficients / singular_values) @ self.loadings
        self.statistic = np.sum(z_scores[self.coefficients != 0] ** 2)
        self.squared_thresholds = compute_bridge_thresholds(singular_values, penalty, kappa) ** 2
        self.log_p = compute_thresholded_log_tail(self.squared_thresholds, self.statistic)

    def select_variants(self):
        """Return (variant, sign) for the variants that make up 95% of each retained component's squared loadings."""
        indexes = set()
        for loading in self.loadings[self.coefficients != 0]:
            order = np.argsort(-(loading**2))
            selected_count = 1 + np.argmax(np.cumsum(loading[order] ** 2) >= 0.95)
            indexes.update(order[:selected_count])
        return {(self.case.candidates[k], np.sign(self.effects[k])) for k in indexes}

    def compute_bic(self):
        sample_count = self.case.sample_count
        squared_error = np.square(self.case.residual - self.scores @ self.coefficients).sum()
        complexity = np.count_nonzero(self.coefficients) * np.log(sample_count)
        return sample_count * np.log(squared_error / sample_count) + complexity


def assert_matches_reference(expected, bonferroni_factor=1, **settings):
    """Run CCRS on the case of the `ReferenceCcrs`, compare the two, and return the region's row."""
    case = expected.case
    results = case.run_analysis(Ccrs(screen=1, sparsity=SPARSITY, **settings))
    [row] = results.regions.to_pylist()
    assert row["n_components"] == np.count_nonzero(expected.coefficients) > 0
    assert get_log_p(row) == pytest.approx(expected.log_p + np.log(bonferroni_factor), abs=1e-3)
    assert set(get_selection(results)) == expected.select_variants()
    expected_effects = expected.effects[np.searchsorted(case.candidates, case.first_duplicate)]
    np.testing.assert_allclose(get_float_column(results.variants, "ccrs_effect"), expected_effects, atol=1e-3)
    return row


@pytest.mark.parametrize("kappa", [0.05, 0.3, 0.5, 0.95])
def test_bridge_fit_is_the_global_minimum(kappa):
    rng = np.random.default_rng(0)
    z_scores = rng.normal(0, 5, 40)
    singular_values = rng.uniform(0.5, 8, 40)
    expected = fit_reference_bridge(z_scores, singular_values, DEFAULT_PENALTY, kappa)
    assert 5 < np.count_nonzero(expected) < 35
    np.testing.assert_allclose(fit_bridge(z_scores, singular_values, DEFAULT_PENALTY, kappa), expected, atol=1e-6)


@pytest.mark.parametrize("kappa", [0.05, 0.3, 0.5, 0.95])
def test_threshold_is_where_the_minimum_leaves_zero(kappa):
    [threshold] = compute_bridge_thresholds(np.array([2.0]), DEFAULT_PENALTY, kappa)
    assert minimize_bridge_loss(0.999 * threshold, 2, DEFAULT_PENALTY, kappa) == 0
    assert minimize_bridge_loss(1.001 * threshold, 2, DEFAULT_PENALTY, kappa) > 0


def test_square_root_penalty_has_a_closed_form_threshold():
    singular_values = np.array([0.5, 3, 40])
    expected = 0.945 * (DEFAULT_PENALTY**2 / singular_values) ** (1 / 3)
    np.testing.assert_allclose(compute_bridge_thresholds(singular_values, DEFAULT_PENALTY, 0.5), expected, rtol=1e-3)


@parametrize_by_case
def test_ccrs_matches_bridge_regression_on_dense_components(case):
    case = simulate_case(case.doses, effect=2 if case.maf[0] > 0.003 else 8)
    nu = None if case.sample_count > 30 else 0.1  # 30 samples cannot reach the default thresholds
    penalty = DEFAULT_PENALTY if nu is None else nu * case.sample_count
    row = assert_matches_reference(ReferenceCcrs(case, penalty), nu=nu)
    assert row["nu"] == pytest.approx(penalty / case.sample_count)


@pytest.mark.parametrize(("nu", "kappa"), [(0.005, 0.5), (0.01, 0.1), (0.02, 0.9)])
def test_nu_and_kappa_set_the_penalty(nu, kappa):
    assert_matches_reference(ReferenceCcrs(ORDINARY_CASE, nu * ORDINARY_CASE.sample_count, kappa), nu=nu, kappa=kappa)


@pytest.mark.parametrize("name", ["ordinary", "duplicates", "missing calls"])
def test_bic_chooses_the_penalty_and_applies_a_bonferroni_correction(name):
    case = simulate_case(EDGE_CASES[name].doses, effect=1.3)
    expected = min((ReferenceCcrs(case, penalty) for penalty in BIC_PENALTIES), key=ReferenceCcrs.compute_bic)
    row = assert_matches_reference(expected, bonferroni_factor=len(BIC_PENALTIES), nu="bic")
    assert row["nu"] == pytest.approx(expected.penalty / case.sample_count)


def test_p_is_one_if_no_component_is_retained():
    row = ORDINARY_CASE.make_null().compute_row(Ccrs(screen=1, nu=1))
    assert row["status"] == "none_selected"
    assert row["p_ccrs"] == 1
    assert row["n_components"] == 0
    assert row["selected"] is None


def test_binary_trait_matches_resampled_outcomes():
    doses = draw_rare_doses(np.random.default_rng(4), 400, 12, 0.01)
    case = simulate_case(doses, seed=4, effect=1.3).make_binary(0.05)
    fit = ReferenceCcrs(case)
    asymptotic_p = assert_matches_reference(fit)["p_ccrs"]
    squares = reference.resample_scores(case, fit.scores, 40_000) ** 2
    null_statistics = np.where(squares > fit.squared_thresholds, squares, 0).sum(axis=1)
    expected_p = np.mean(null_statistics >= fit.statistic)
    assert asymptotic_p < expected_p / 2
    calibrated_p = case.compute_row(Ccrs(screen=1, sparsity=SPARSITY), Model())["p_ccrs"]
    # The calibrated p-value is itself an estimate, from as few as 30 exceedances.
    assert np.log(calibrated_p / expected_p) == pytest.approx(0, abs=2.5 / np.sqrt(30))


@parametrize_by_case
def test_result_does_not_depend_on_the_sample_order(case):
    method = Ccrs(screen=1, sparsity=SPARSITY, nu=2 / case.sample_count)
    order = np.random.default_rng(0).permutation(case.sample_count)
    shuffled = replace(case, doses=case.doses[order], trait=case.trait[order], covariates=case.covariates[order])
    expected = case.compute_row(method)
    actual = shuffled.compute_row(method)
    assert actual["selected"] == expected["selected"]
    assert actual["risk"] == expected["risk"]
    assert get_log_p(actual) == pytest.approx(get_log_p(expected), abs=1e-5)


def test_cross_validation_ignores_the_trait_and_relaxes_the_bound_for_linked_variants():
    def choose_sparsity(case):
        return case.run_analysis(Ccrs()).run["traits"][0]["sparsity"]

    rng = np.random.default_rng(0)
    haplotypes = np.repeat(rng.random((1500, 5)) < 0.06, 8, axis=1)
    linked = simulate_case((haplotypes & (rng.random(haplotypes.shape) < 0.7)).astype(float))
    unlinked = simulate_case(rng.binomial(2, [0.04] * 5 + [0.002] * 35, (1500, 40)).astype(float))
    assert choose_sparsity(linked) == 3
    assert choose_sparsity(linked.make_null()) == 3
    assert choose_sparsity(unlinked) <= 1.2
