"""ACAT-V and ACAT-O: Cauchy combinations of p-values."""

import numpy as np

from rvsel.association.base import RegionContext
from rvsel.association.burden import compute_burden_log_p
from rvsel.association.skat import compute_skat_log_p
from rvsel.numerics.cauchy import combine_cauchy
from rvsel.scores.burdens import MAX_ULTRA_RARE_MAC
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics


def compute_acatv_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Combine the single-variant tests. The rarest variants enter as one burden test, with their mean weight."""
    weights = statistics.variants.weights
    maf = statistics.variants.maf
    is_pooled = statistics.variants.dose_sums <= MAX_ULTRA_RARE_MAC
    unpooled = np.flatnonzero(~is_pooled)
    log_p = calibrator.compute_single_log_p(unpooled) if len(unpooled) else np.zeros(0)
    cauchy_weights = (weights**2 * maf * (1 - maf))[unpooled]
    if is_pooled.any():
        mean_maf = maf[is_pooled].mean()
        log_p = np.append(log_p, calibrator.compute_linear_log_p(weights * is_pooled))
        cauchy_weights = np.append(cauchy_weights, weights[is_pooled].mean() ** 2 * mean_maf * (1 - mean_maf))
    return combine_cauchy(log_p, cauchy_weights) if cauchy_weights.any() else 0.0


def compute_acato_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Combine SKAT, burden and ACAT-V, each with the region's weights and with equal weights."""
    unweighted = ScoreStatistics(statistics.scores, statistics.variants.unweighted)
    log_p = [context.log_p_skat, compute_skat_log_p(unweighted, calibrator, context.seed)]
    for weighting in (statistics, unweighted):
        log_p.append(compute_burden_log_p(weighting, calibrator, context))
        log_p.append(compute_acatv_log_p(weighting, calibrator, context))
    return combine_cauchy(np.array(log_p))
