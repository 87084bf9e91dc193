"""The derivatives of a region's Bayes factor with respect to the shifts of its prior, against finite differences."""

import numpy as np
import pytest

from rvsel.numerics.covariance import Covariance
from rvsel.selection.bayes.feature_shifts import PriorShifts, compute_shift_gradient, shift_grid
from rvsel.selection.bayes.gibbs import make_schedule
from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.bayes.marginal_likelihood import compute_architecture_weights
from rvsel.selection.bayes.prior import make_architecture_grid

GROUP_COUNT = 40
STEP = 1e-4


@pytest.mark.parametrize("shift_name", PriorShifts._fields)
@pytest.mark.parametrize("is_binomial", [False, True])
def test_gradient_matches_finite_differences(is_binomial, shift_name):
    rng = np.random.default_rng(0)
    carrier_count = rng.integers(2, 15, GROUP_COUNT)
    has_label = np.arange(GROUP_COUNT) < 15
    effect = np.where(has_label, 1.2, 0) * (rng.random(GROUP_COUNT) < 0.7)
    variance = carrier_count * (0.16 if is_binomial else 1.0)
    score = variance * effect + np.sqrt(variance) * rng.normal(size=GROUP_COUNT)
    if is_binomial:
        score = rng.binomial(carrier_count, 0.2 + 0.5 * effect) - 0.2 * carrier_count
    ones = np.ones(GROUP_COUNT)
    evidence = VariantEvidence(score, variance, 0.2 * is_binomial * ones, ones, ones, is_binomial)
    order = np.arange(GROUP_COUNT)
    covariance = Covariance(np.arange(GROUP_COUNT + 1), order.astype(np.int32), variance, np.zeros((GROUP_COUNT, 1)))
    group_size = np.ones(GROUP_COUNT, np.int64)
    default_grid = make_architecture_grid(evidence, carrier_count / 4000, group_size)

    def fit_region(coefficient):
        shifts = PriorShifts(*np.zeros((3, GROUP_COUNT)))._replace(**{shift_name: coefficient * has_label})
        # The gradient holds the outlier component constant.
        grid = shift_grid(default_grid, shifts, order)._replace(outlier_odds=default_grid.outlier_odds)
        return grid, compute_architecture_weights(evidence, covariance, grid, order)

    grid, architectures = fit_region(-0.3)
    gradient = PriorShifts(*compute_shift_gradient(evidence, score, grid, make_schedule(architectures, 2000)))
    expected = (fit_region(-0.3 + STEP)[1].log_bayes_factor - fit_region(-0.3 - STEP)[1].log_bayes_factor) / (2 * STEP)
    # The derivative of a binomial effect's size uses the posterior mode in place of the mean.
    tolerance = 0.35 if is_binomial and shift_name == "log_size" else 0.1
    assert getattr(gradient, shift_name) @ has_label == pytest.approx(expected, rel=tolerance, abs=0.05)


def test_neutral_duplicates_do_not_raise_the_odds_of_a_group():
    evidence = VariantEvidence(np.zeros(2), np.ones(2), np.zeros(2), np.ones(2), np.ones(2), False)
    default_grid = make_architecture_grid(evidence, np.full(2, 0.001), np.array([1, 4]))
    shifts = PriorShifts(np.array([0.5, 0.5, -30, -30, -30]), np.zeros(5), np.zeros(5))
    grid = shift_grid(default_grid, shifts, np.array([0, 1, 1, 1, 1]))
    np.testing.assert_allclose(grid.odds[1], grid.odds[0], rtol=1e-9)
