"""`p_selection`: repeat the forward search on null draws.

The statistic is n T^2 - 4 x steps, on the path that continues while n T^2 gains at least 4. It does not depend on
lambda.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import inline, kernel
from rvsel.jit.simd_floats import LANES
from rvsel.models.resampling import ScoreSampler, draw_scores
from rvsel.numerics.mvn_sampling import CovarianceFactor, draw_normal_vectors
from rvsel.numerics.random import draw_bits
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import IndicatorStatistics
from rvsel.selection.forward import (
    ForwardSearch,
    StoppingRule,
    Workspace,
    allocate_workspace,
    get_path_score,
    run_forward_search,
)

_STEP_PENALTY = 4.0
_REQUIRED_EXCEEDANCES = 25
# The limit on the carrier entries that all resampled draws visit together. Only huge genes reach it.
_MAX_VISITED_ENTRIES = 4e9
_MIN_DRAWS = 1000
# For a normal trait, stop resampling once Bernstein's bound on the exceedance probability is below exp(-16).
_EARLY_STOP_NEG_LOG_PROBABILITY = 16.0
_MIN_DRAWS_FOR_EARLY_STOP = 100


class SelectionTest(NamedTuple):
    log_p: float
    resample_count: int


class _ResamplingSettings(NamedTuple):
    sample_count: int
    max_absolute_scores: Floats
    max_draws: int
    early_stop_neg_log_probability: float


def run_selection_test(
    indicators: IndicatorStatistics, calibrator: Calibrator, search: ForwardSearch, *, max_resamples: int, seed: int
) -> SelectionTest:
    """Resample until 25 null statistics reach the observed one (Besag and Clifford 1991), or `max_resamples` times.

    `calibrator` and `search` are those of the variants of `indicators`.
    """
    variants = indicators.variants
    is_normal = calibrator.is_normal
    # Normal draws are unbounded, but a score cannot exceed its carriers times the largest residual, except by
    # its missing calls.
    max_residual = indicators.max_absolute_residual if is_normal else np.inf
    settings = _ResamplingSettings(
        sample_count=variants.sample_count,
        max_absolute_scores=np.maximum(variants.carrier_counts * max_residual, np.abs(indicators.scores)),
        max_draws=int(max_resamples),
        early_stop_neg_log_probability=_EARLY_STOP_NEG_LOG_PROBABILITY if is_normal else np.inf,
    )
    if is_normal and variants.covariance_factor is not None:
        return _resample_statistic(search, indicators.scores, settings, seed, variants.covariance_factor, None)
    max_draws = max(_MIN_DRAWS, int(_MAX_VISITED_ENTRIES / variants.carrier_counts.sum()))
    settings = settings._replace(max_draws=min(settings.max_draws, max_draws))
    return _resample_statistic(search, indicators.scores, settings, seed, None, calibrator.make_indicator_sampler())


@kernel
def compute_selection_statistic(
    search: ForwardSearch, scores: Floats, sample_count: int, workspace: Workspace
) -> float:
    step_count = run_forward_search(search, scores, StoppingRule(-np.inf, _STEP_PENALTY / sample_count), workspace)
    if step_count == 0:
        return -_STEP_PENALTY
    return sample_count * get_path_score(workspace, step_count - 1) ** 2 - _STEP_PENALTY * step_count


@inline
def _is_beyond_bernstein_bound(observed: float, mean: float, mean_square: float, neg_log_probability: float) -> bool:
    """The bound holds for a sum of terms with chi-square tails, as the steps' gains are for a normal trait."""
    variance = max(0.0, mean_square - mean**2)
    return observed > mean + math.sqrt(2 * neg_log_probability * variance) + 2 * neg_log_probability


@kernel
def _resample_statistic(
    search: ForwardSearch,
    scores: Floats,
    settings: _ResamplingSettings,
    seed: int,
    factor: CovarianceFactor | None,
    sampler: ScoreSampler | None,
) -> SelectionTest:
    """The null scores come from `factor` or from `sampler`, whichever is not None."""
    workspace = allocate_workspace(search)
    null_scores = np.empty(len(scores))
    bounds = settings.max_absolute_scores
    observed = compute_selection_statistic(search, scores, settings.sample_count, workspace)
    draw_count = 0
    exceedance_count = 0
    statistic_sum = 0.0
    square_sum = 0.0
    while draw_count < settings.max_draws:
        if factor is not None:
            draws = draw_normal_vectors(factor, draw_bits(np.uint64(seed), draw_count), 2 * LANES)
        if sampler is not None:
            draws = draw_scores(sampler, draw_bits(np.uint64(seed), draw_count), LANES)
        for draw in range(min(len(draws), settings.max_draws - draw_count)):
            for j in range(len(null_scores)):
                null_scores[j] = min(max(draws[draw, j], -bounds[j]), bounds[j])
            statistic = compute_selection_statistic(search, null_scores, settings.sample_count, workspace)
            draw_count += 1
            statistic_sum += statistic
            square_sum += statistic**2
            exceedance_count += statistic >= observed - 1e-5 * (1 + abs(observed))
            if exceedance_count == _REQUIRED_EXCEEDANCES:
                return SelectionTest(math.log(exceedance_count / draw_count), draw_count)
        can_stop_early = draw_count >= _MIN_DRAWS_FOR_EARLY_STOP and not exceedance_count
        if can_stop_early and _is_beyond_bernstein_bound(
            observed, statistic_sum / draw_count, square_sum / draw_count, settings.early_stop_neg_log_probability
        ):
            break
    return SelectionTest(math.log((exceedance_count + 1) / (settings.max_draws + 1)), draw_count)
