"""The baseline for SKAT, SKAT-O and burden: one critical value per window, simulated from the true null model."""

from collections.abc import Callable

import numpy as np

from rvsel.association.skato import RHO_GRID
from rvsel.core.arrays import Floats
from rvsel.core.trait_type import TraitType
from rvsel.numerics.chi2_mixture import ChiSquareMixture, compute_mixture_log_tail
from rvsel.scores.weights import compute_beta_weights
from rvsel.traits.cohort import Trait
from validation.fitted_region import ASYMPTOTIC_MODEL
from validation.power.study import LEVEL, PowerStudy

FIXED_THRESHOLD_TESTS = ("skat", "skato", "burden")

_BATCH_SIZE = 5000
_FITTED_FRACTION = 15 * LEVEL

Statistic = Callable[[Floats], Floats]  # maps scores, draws by variants, to one value per draw


def compute_log_p_thresholds(study: PowerStudy, draw_count: int) -> Floats:
    """Return the `LEVEL` quantile of the asymptotic log p-value under the true null model, windows by tests.

    Each log p-value comes from a null model fitted to its draw, as in a scan. Only the draws with the largest
    statistics under the true null model are fitted. Omitting an extreme draw would favour the baseline.
    """
    statistics, packed_outcomes = _simulate_null_statistics(study, draw_count)
    extreme_draws = np.argsort(-statistics)[:, :, : round(_FITTED_FRACTION * draw_count)]
    thresholds = np.empty(extreme_draws.shape[:2])
    for window_index, test_index in np.ndindex(thresholds.shape):
        tests = [FIXED_THRESHOLD_TESTS[test_index]]
        log_p_values = []
        for draw in extreme_draws[window_index, test_index]:
            outcomes = np.unpackbits(packed_outcomes[draw], count=len(study.case_probabilities))
            trait = Trait("null", outcomes.astype(float), TraitType.BINARY)
            region = study.make_region(window_index, trait, ASYMPTOTIC_MODEL)
            log_p_values.append(study.compute_log_p_values(region, tests, seed=0)[0])
        thresholds[window_index, test_index] = sorted(log_p_values)[round(LEVEL * draw_count)]
    return thresholds


def _simulate_null_statistics(study: PowerStudy, draw_count: int) -> tuple[Floats, np.ndarray]:
    """Return the statistics, windows by tests by draws, and each draw's outcomes as packed bits."""
    rng = np.random.default_rng(3)
    window_indexes = range(len(study.windows))
    adjusted_doses = [study.residualize_doses(index, study.case_probabilities) for index in window_indexes]
    statistics_by_window = [_make_statistics(study, index, adjusted_doses[index]) for index in window_indexes]
    stacked_doses = np.hstack(adjusted_doses).astype(np.float32)
    probabilities = study.case_probabilities.astype(np.float32)
    value_batches = []
    outcome_batches = []
    for _ in range(draw_count // _BATCH_SIZE):
        is_case = rng.random((_BATCH_SIZE, len(probabilities)), np.float32) < probabilities
        scores_by_window = np.hsplit((is_case - probabilities) @ stacked_doses, len(study.windows))
        values = [
            [statistic(scores) for statistic in statistics]
            for statistics, scores in zip(statistics_by_window, scores_by_window, strict=True)
        ]
        value_batches.append(values)
        outcome_batches.append(np.packbits(is_case, axis=1))
    return np.concatenate(value_batches, axis=2), np.concatenate(outcome_batches)


def _make_statistics(study: PowerStudy, window_index: int, adjusted_doses: Floats) -> list[Statistic]:
    """Return the statistics of `FIXED_THRESHOLD_TESTS` under the true null model."""
    variances = study.case_probabilities * (1 - study.case_probabilities)
    covariance = (adjusted_doses.T * variances) @ adjusted_doses
    weights = compute_beta_weights(study.windows[window_index].mean_dose / 2)
    return [
        lambda scores: scores**2 @ weights**2,
        _make_skato_statistic(covariance, weights),
        lambda scores: np.abs(scores @ weights),
    ]


def _make_skato_statistic(covariance: Floats, weights: Floats) -> Statistic:
    """Return the maximum of -log p over `RHO_GRID`. The tail probability for each rho is interpolated."""
    identity = np.eye(len(weights))
    cholesky_factor = np.linalg.cholesky(covariance * np.outer(weights, weights) + 1e-8 * identity)
    tail_tables = []
    for rho in RHO_GRID:
        correlation = (1 - rho) * identity + rho
        eigenvalues = np.maximum(np.linalg.eigvalsh(cholesky_factor.T @ correlation @ cholesky_factor), 0)
        mixture = ChiSquareMixture(eigenvalues, np.zeros_like(eigenvalues), 0.0, 0.0, 0.0)
        grid = eigenvalues.sum() * np.geomspace(1, 200, 80)
        tail_tables.append((rho, grid, [-compute_mixture_log_tail(mixture, point) for point in grid]))

    def compute_statistic(scores: Floats) -> Floats:
        skat = scores**2 @ weights**2
        burden = (scores @ weights) ** 2
        neg_log_p = [np.interp((1 - rho) * skat + rho * burden, grid, tail) for rho, grid, tail in tail_tables]
        return np.max(neg_log_p, axis=0)

    return compute_statistic
