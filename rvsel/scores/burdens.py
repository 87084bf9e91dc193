"""The burdens of many regions at once: weighted sums of doses, and their calibrated score tests."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel
from rvsel.models.base import NullModel
from rvsel.models.products import project_doses
from rvsel.models.saddlepoint import VariantScores
from rvsel.numerics.covariance import Covariance
from rvsel.numerics.normal import compute_normal_log_tail

MAX_ULTRA_RARE_MAC = 10

_MIN_VARIANCE_FRACTION = 1e-9  # of the variance before adjustment for covariates; a smaller one is rounding error
# A normal p-value is retained only above this, and where its relative error is estimated below the tolerance.
_MIN_NORMAL_LOG_P = math.log(0.01)
_NORMAL_TOLERANCE = 0.02


class RegionMembers(NamedTuple):
    """Region r has the entries `first[r]:stop[r]` of `variant` and `weight`."""

    first: Ints
    stop: Ints
    variant: Ints
    weight: Floats

    def take_regions(self, indexes: Ints | slice) -> "RegionMembers":
        return self._replace(first=self.first[indexes], stop=self.stop[indexes])


def make_burdens(regions: RegionMembers, dose_sums: Floats) -> RegionMembers:
    """Return each region's burden, followed by each region's burden of ultra-rare variants.

    A burden has an entry for every variant of its region, and its largest weight is 1 unless all are 0. `dose_sums`
    has an entry for each variant.
    """
    entry_count = len(regions.variant)
    is_ultra_rare = dose_sums[regions.variant] <= MAX_ULTRA_RARE_MAC
    burdens = RegionMembers(
        first=np.concatenate([regions.first, regions.first + entry_count]),
        stop=np.concatenate([regions.stop, regions.stop + entry_count]),
        variant=np.concatenate([regions.variant, regions.variant]),
        weight=np.concatenate([regions.weight, regions.weight * is_ultra_rare]),
    )
    _normalise_weights(burdens)
    return burdens


@kernel
def _normalise_weights(burdens: RegionMembers) -> None:
    for index in range(len(burdens.first)):
        max_weight = 1e-300
        for entry in range(burdens.first[index], burdens.stop[index]):
            max_weight = max(max_weight, burdens.weight[entry])
        for entry in range(burdens.first[index], burdens.stop[index]):
            burdens.weight[entry] /= max_weight


@kernel
def sum_weighted_values(burdens: RegionMembers, values: Floats) -> Floats:
    """Return each burden's weighted sum of `values`, which has an entry for each variant."""
    totals = np.empty(len(burdens.first))
    for index in range(len(totals)):
        total = 0.0
        for entry in range(np.uint64(burdens.first[index]), np.uint64(burdens.stop[index])):
            total += burdens.weight[entry] * values[np.uint64(burdens.variant[entry])]
        totals[index] = total
    return totals


@kernel
def compute_burden_variance(burdens: RegionMembers, index: int, covariance: Covariance) -> float:
    """Return the variance of the score of burden `index`, given the `covariance` of the scores of its entries.

    It is exactly 0 if the covariates explain the burden.
    """
    weights = burdens.weight[burdens.first[index] : burdens.stop[index]]
    unadjusted_variance = 0.0
    for j in range(len(weights)):
        if weights[j] != 0:
            row_total = 0.0
            for entry in range(np.uint64(covariance.start[j]), np.uint64(covariance.start[j + 1])):
                row_total += covariance.value[entry] * weights[np.uint32(covariance.column[entry])]
            unadjusted_variance += weights[j] * row_total
    variance = unadjusted_variance
    for column in range(covariance.low_rank.shape[1]):
        projection = 0.0
        for j in range(len(weights)):
            projection += weights[j] * covariance.low_rank[j, column]
        variance -= projection**2
    return variance if variance > _MIN_VARIANCE_FRACTION * unadjusted_variance else 0.0


def compute_burdens_log_p(
    carriers: Carriers, burdens: RegionMembers, model: NullModel, score: Floats, variance: Floats
) -> Floats:
    """Return the two-sided log p-value of each of `burdens`, whose entries index the variants of `carriers`.

    `score` and `variance` are each burden's under `model`. The result is 0 where `variance` is 0, and NaN where it is
    NaN.
    """
    log_p = compute_normal_burdens_log_p(score, variance)
    if model.is_normal:
        return log_p
    design = model.design
    unit_dose_variance = sum_weighted_values(burdens, carriers.mean_dose) * design.sample_count * design.mean_variance
    indexes = find_uncertain_burdens(score, variance, log_p, unit_dose_variance, model.max_absolute_residual)
    pooled = _pool_doses(carriers, burdens.take_regions(indexes), design.sample_count)
    low_rank = project_doses(design.whiten_carriers(pooled), design.variance, design.basis)
    log_p[indexes] = model.compute_log_p(VariantScores(pooled, score[indexes], variance[indexes], low_rank))
    return log_p


def find_uncertain_burdens(
    score: Floats, variance: Floats, normal_log_p: Floats, unit_dose_variance: Floats, max_residual: float
) -> Ints:
    """Return the burdens that need the saddlepoint approximation. See `_mark_inaccurate`."""
    is_inaccurate = _mark_inaccurate(score, variance, unit_dose_variance, max_residual)
    return np.flatnonzero(is_inaccurate | (normal_log_p < _MIN_NORMAL_LOG_P))


@kernel
def compute_normal_burdens_log_p(score: Floats, variance: Floats) -> Floats:
    log_p = np.zeros(len(score))
    for index in range(len(log_p)):
        if variance[index] != 0:
            log_p[index] = math.log(2) + compute_normal_log_tail(abs(score[index]) / math.sqrt(variance[index]))
    return log_p


@kernel
def _mark_inaccurate(score: Floats, variance: Floats, unit_dose_variance: Floats, max_residual: float) -> Bools:
    """Mark the burdens whose normal p-value may be too large or too small by more than `_NORMAL_TOLERANCE`.

    `unit_dose_variance` is the variance that a score would have if each allele were in a different sample and had a
    weight of 1. If m terms of the largest typical size make up the variance, the score's squared skewness and kurtosis
    are at most about 1 / m, and Edgeworth's expansion bounds the relative error by about (1 + z^2)^3 / (72 m).
    """
    is_inaccurate = np.zeros(len(score), np.bool_)
    for index in range(len(score)):
        if 0 < variance[index] <= score[index] ** 2:  # the saddlepoint method itself is normal for |z| < 1
            typical_dose = max(1.0, variance[index] / unit_dose_variance[index])
            term_count = variance[index] / (typical_dose * max_residual) ** 2
            squared_z = score[index] ** 2 / variance[index]
            is_inaccurate[index] = (1 + squared_z) ** 3 > 72 * term_count * _NORMAL_TOLERANCE
    return is_inaccurate


@kernel
def _pool_doses(carriers: Carriers, burdens: RegionMembers, sample_count: int) -> Carriers:
    """Return each burden as one variant, whose samples are unsorted.

    Missing calls are left out: as for a single variant, they belong to the normal term of the score.
    """
    burden_count = len(burdens.first)
    capacity = 0
    for index in range(burden_count):
        for entry in range(burdens.first[index], burdens.stop[index]):
            capacity += carriers.start[burdens.variant[entry] + 1] - carriers.start[burdens.variant[entry]]
    start = np.zeros(burden_count + 1, np.int64)
    sample = np.empty(capacity, np.int32)
    dose = np.empty(capacity, np.float32)
    totals = np.zeros(sample_count)
    pooled_count = 0
    for index in range(burden_count):
        for entry in range(burdens.first[index], burdens.stop[index]):
            j = burdens.variant[entry]
            if burdens.weight[entry] > 0:
                for carrier in range(carriers.start[j], carriers.start[j + 1]):
                    i = np.uint32(carriers.sample[carrier])
                    sample[pooled_count] = i
                    pooled_count += totals[i] == 0
                    totals[i] += burdens.weight[entry] * carriers.dose[carrier]
        for pooled in range(start[index], pooled_count):
            dose[pooled] = totals[sample[pooled]]
            totals[sample[pooled]] = 0
        start[index + 1] = pooled_count
    return Carriers(
        start, sample[:pooled_count], dose[:pooled_count], np.zeros_like(start), sample[:0], np.zeros(burden_count)
    )
