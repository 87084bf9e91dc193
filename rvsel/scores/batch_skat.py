"""SKAT with the scores taken as normal, and the burdens' variances, for many regions in one kernel.

Most regions fail the screen, so they never become `ScoreStatistics`. `association/skat.py` computes the same p-value.
"""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel
from rvsel.models.design import Design
from rvsel.models.products import compute_cross_products, project_doses
from rvsel.numerics.chi2_mixture import compute_mixture_log_tail
from rvsel.numerics.covariance import Covariance, apply_weights
from rvsel.numerics.tridiagonal import DEFAULT_LANCZOS_STEPS, try_tridiagonal_reduction
from rvsel.scores.burdens import RegionMembers, compute_burden_variance


def compute_batch_statistics(
    carriers: Carriers, design: Design, scores: Floats, regions: RegionMembers, burdens: RegionMembers
) -> tuple[Floats, Floats]:
    """Return SKAT's log p-values, regions by traits, and the variance of the score of each of `burdens`.

    `scores` is traits by variants. Burden b has the variants of region b modulo the number of regions. Both results are
    NaN where a region is empty, and the p-value also where `DEFAULT_LANCZOS_STEPS` do not suffice.
    """
    carriers = design.whiten_carriers(carriers)
    low_rank = project_doses(carriers, design.variance, design.basis)
    return _test_regions(carriers, design.variance, low_rank, scores, regions, burdens)


@kernel
def _test_regions(
    carriers: Carriers,
    variance: Floats,
    low_rank: Floats,
    scores: Floats,
    regions: RegionMembers,
    burdens: RegionMembers,
) -> tuple[Floats, Floats]:
    log_p = np.full((len(regions.first), len(scores)), np.nan)
    burden_variance = np.full(len(burdens.first), np.nan)
    for region in range(len(log_p)):
        members = regions.variant[regions.first[region] : regions.stop[region]]
        if len(members) == 0:
            continue
        member_low_rank = np.empty((len(members), low_rank.shape[1]))
        for k, j in enumerate(members):
            for column in range(low_rank.shape[1]):
                member_low_rank[k, column] = low_rank[j, column]
        covariance = compute_cross_products(carriers, members, variance, member_low_rank)
        screen_covariance(covariance, scores, regions, burdens, region, log_p, burden_variance)
    return log_p, burden_variance


@kernel
def screen_covariance(
    covariance: Covariance,
    scores: Floats,
    regions: RegionMembers,
    burdens: RegionMembers,
    region: int,
    log_p: Floats,
    burden_variance: Floats,
) -> None:
    """Fill the entries of `region` in the two results of `compute_batch_statistics`, given its `covariance`."""
    members = regions.variant[regions.first[region] : regions.stop[region]]
    weights = regions.weight[regions.first[region] : regions.stop[region]]
    for burden in range(region, len(burden_variance), len(log_p)):
        burden_variance[burden] = compute_burden_variance(burdens, burden, covariance)
    is_converged, distribution = try_tridiagonal_reduction(apply_weights(covariance, weights), DEFAULT_LANCZOS_STEPS)
    if not is_converged:
        return
    for trait in range(len(scores)):
        statistic = 0.0
        for k, j in enumerate(members):
            statistic += (weights[k] * scores[trait, j]) ** 2
        log_p[region, trait] = compute_mixture_log_tail(distribution, statistic)
