"""SKAT-O: the minimum p-value of the statistics (1 - rho) x SKAT + rho x burden^2, and that minimum's distribution.

Given the burden, each of them is an increasing function of SKAT's statistic, which is then a noncentral chi-square
mixture. So the distribution is one integral over the burden, with no moment matching.
"""

import math

import numpy as np

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.core.arrays import Floats
from rvsel.jit import kernel
from rvsel.numerics.chi2_mixture import (
    ChiSquareMixture,
    compute_mixture_log_tail,
    compute_mixture_mean,
    compute_mixture_quantile,
)
from rvsel.numerics.normal import compute_normal_log_tail
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.quadratic_form import make_mixed_form
from rvsel.scores.statistics import ScoreStatistics

MAX_SKATO_VARIANTS = 5000
RHO_GRID = np.array([0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 1])


def compute_skato_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    if len(statistics) > MAX_SKATO_VARIANTS:
        raise RegionTooLargeError
    weights = statistics.variants.weights
    z = weights * statistics.scores
    observed = (1 - RHO_GRID) * (z @ z) + RHO_GRID * z.sum() ** 2
    normal_log_p, critical_values = _integrate_minimum(
        statistics.variants.weighted_tridiagonal, observed, int(np.count_nonzero(weights))
    )
    form = make_mixed_form(weights, (1 - RHO_GRID) / critical_values, RHO_GRID / critical_values)
    return calibrator.calibrate_log_p(form, normal_log_p, context.seed)


@kernel
def _make_rho_distribution(skat: ChiSquareMixture, rho: float, variant_count: int) -> ChiSquareMixture:
    """The first coordinate of `skat` is the burden over sqrt(`variant_count`)."""
    diagonal = skat.diagonal * (1 - rho)
    off_diagonal = skat.off_diagonal * (1 - rho)
    diagonal[0] = skat.diagonal[0] * (1 - rho + rho * variant_count)
    off_diagonal[0] = skat.off_diagonal[0] * math.sqrt((1 - rho + rho * variant_count) * (1 - rho))
    return ChiSquareMixture(diagonal, off_diagonal, skat.remainder_scale * (1 - rho), skat.remainder_df, 0.0)


@kernel
def _integrate_minimum(skat: ChiSquareMixture, observed: Floats, variant_count: int) -> tuple[float, Floats]:
    """Return the log p-value, and for each rho the statistic whose p-value equals the minimum."""
    burden_variance = skat.diagonal[0]
    mean = compute_mixture_mean(skat)
    critical_values = np.ones(len(RHO_GRID))
    if burden_variance <= 1e-12 * mean or len(skat.diagonal) == 1:
        critical_values[1:] = np.inf
        return compute_mixture_log_tail(skat, observed[0]), critical_values
    min_log_p = 0.0
    for k, rho in enumerate(RHO_GRID):
        distribution = _make_rho_distribution(skat, rho, variant_count)
        min_log_p = min(min_log_p, compute_mixture_log_tail(distribution, observed[k]))
    if min_log_p > -1e-4:
        return 0.0, critical_values
    max_burden = np.inf  # a standardised burden above this exceeds some critical value by itself
    for k, rho in enumerate(RHO_GRID):
        distribution = _make_rho_distribution(skat, rho, variant_count)
        initial_guess = max(observed[k], 0.1 * compute_mixture_mean(distribution))
        critical_values[k] = compute_mixture_quantile(distribution, min_log_p, initial_guess)
        max_burden = min(max_burden, math.sqrt(critical_values[k] / distribution.diagonal[0]))
    explained_variance = skat.off_diagonal[0] ** 2 / burden_variance  # of the second coordinate, by the burden
    conditional_diagonal = skat.diagonal[1:].copy()
    conditional_diagonal[0] = max(conditional_diagonal[0] - explained_variance, 1e-12 * mean)
    log_p = math.log(2) + compute_normal_log_tail(max_burden)
    node_count = max(32, min(400, int(4 * max_burden)))
    for node in range(node_count):
        burden = max_burden * (node + 0.5) / node_count
        threshold = np.inf  # that the other coordinates must exceed, given this burden
        for k, rho in enumerate(RHO_GRID[:-1]):
            burden_term = (1 - rho + rho * variant_count) * burden_variance * burden**2
            threshold = min(threshold, (critical_values[k] - burden_term) / (1 - rho))
        conditional = ChiSquareMixture(
            diagonal=conditional_diagonal,
            off_diagonal=skat.off_diagonal[1:],
            remainder_scale=skat.remainder_scale,
            remainder_df=skat.remainder_df,
            shift=explained_variance * burden**2,
        )
        log_tail = compute_mixture_log_tail(conditional, threshold)
        if not math.isnan(log_tail):
            log_node_weight = math.log(max_burden / node_count * math.sqrt(2 / math.pi))
            log_p = np.logaddexp(log_p, log_tail - burden**2 / 2 + log_node_weight)
    bonferroni_log_p = min_log_p + math.log(len(RHO_GRID))
    return min(0.0, bonferroni_log_p, max(min_log_p, log_p)), critical_values
