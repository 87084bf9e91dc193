"""Scores and their covariance, as sparse products of carrier lists.

With G the doses (samples by variants), r the residuals, W their variances and X a basis of the covariates with
X'WX = I, the scores are G'r and their covariance is G'WG - (G'WX)(G'WX)'.
"""

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.jit import inline, kernel
from rvsel.jit.simd_floats import prefetch_element
from rvsel.numerics.covariance import Covariance

# In a biobank, missing calls outnumber carriers. Imputing them with 0 instead of the mean dose changes a score's
# variance by the mean dose times the missing fraction. Below this limit the covariance does so; the score never does.
_MIN_LARGE_COHORT_SAMPLES = 10_000
_MAX_NEGLIGIBLE_MISSING_DOSE = 1e-5
_PREFETCH_DISTANCE = 12  # in carriers: in a biobank, their covariates are scattered beyond the CPU cache
_MAX_VARIANTS_FOR_DENSE_CAPACITY = 2000


@kernel
def compute_scores(carriers: Carriers, residual: Floats) -> Floats:
    """Return G'r, with a missing call imputed by the variant's mean dose."""
    scores = np.empty(len(carriers.mean_dose))
    for j in range(len(scores)):
        carrier_sum = 0.0
        missing_sum = 0.0
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            carrier_sum += carriers.dose[entry] * residual[np.uint32(carriers.sample[entry])]
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            missing_sum += residual[np.uint32(carriers.missing_sample[entry])]
        scores[j] = carrier_sum + carriers.mean_dose[j] * missing_sum
    return scores


@kernel
def sum_doses_by_sample(carriers: Carriers, weights: Floats, sample_count: int) -> Floats:
    """Return G times `weights`, with a missing call imputed by the variant's mean dose."""
    totals = np.zeros(sample_count)
    for j, weight in enumerate(weights):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            totals[carriers.sample[entry]] += weight * carriers.dose[entry]
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            totals[carriers.missing_sample[entry]] += weight * carriers.mean_dose[j]
    return totals


@inline
def find_missing_stop(carriers: Carriers, j: int, sample_count: int) -> int:
    """Return the end of variant j's missing calls, or their start if the covariance may ignore them."""
    first = carriers.missing_start[j]
    stop = carriers.missing_start[j + 1]
    if sample_count < _MIN_LARGE_COHORT_SAMPLES:
        return stop
    return first if carriers.mean_dose[j] * (stop - first) < _MAX_NEGLIGIBLE_MISSING_DOSE * sample_count else stop


@kernel
def project_doses(carriers: Carriers, variance: Floats, basis: Floats) -> Floats:
    """Return G'WX, variants by covariates."""
    covariate_count = basis.shape[1]
    projection = np.zeros((len(carriers.mean_dose), covariate_count))
    for j in range(len(projection)):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            i = np.uint32(carriers.sample[entry])
            later_sample = carriers.sample[min(entry + _PREFETCH_DISTANCE, len(carriers.sample) - 1)]
            prefetch_element(variance, later_sample)
            prefetch_element(basis, later_sample * covariate_count)
            prefetch_element(basis, (later_sample + 1) * covariate_count - 1)
            weight = carriers.dose[entry] * variance[i]
            for k in range(covariate_count):
                projection[j, k] += weight * basis[i, k]
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, len(variance))):
            i = np.uint32(carriers.missing_sample[entry])
            weight = carriers.mean_dose[j] * variance[i]
            for k in range(covariate_count):
                projection[j, k] += weight * basis[i, k]
    return projection


@kernel
def transpose_carriers(carriers: Carriers, members: Ints, sample_count: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Return (offsets, variant, dose): sample i has the entries `offsets[i]:offsets[i + 1]`.

    `variant` indexes `members`, which index the variants of `carriers`.
    """
    offsets = np.zeros(sample_count + 2, np.uint32)
    for j in members:
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            offsets[np.uint32(carriers.sample[entry] + 2)] += 1
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, sample_count)):
            offsets[np.uint32(carriers.missing_sample[entry] + 2)] += 1
    entry_count = 0
    for index in range(len(offsets)):
        entry_count += offsets[index]
        offsets[index] = entry_count
    variant = np.empty(entry_count, np.uint32)
    dose = np.empty(entry_count)
    for k, j in enumerate(members):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            slot = np.uint32(carriers.sample[entry] + 1)
            target = offsets[slot]
            variant[target] = k
            dose[target] = carriers.dose[entry]
            offsets[slot] += 1
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, sample_count)):
            slot = np.uint32(carriers.missing_sample[entry] + 1)
            target = offsets[slot]
            variant[target] = k
            dose[target] = carriers.mean_dose[j]
            offsets[slot] += 1
    return offsets[:-1], variant, dose


@kernel
def _count_max_entries(offsets: np.ndarray, variant: np.ndarray, variant_count: int) -> int:
    """Return an upper bound on the non-zeros of G'WG. Pages that are allocated but never written cost no memory."""
    if variant_count < _MAX_VARIANTS_FOR_DENSE_CAPACITY:
        return variant_count * variant_count
    pair_counts = np.zeros(variant_count, np.int64)
    for i in range(len(offsets) - 1):
        for entry in range(offsets[i], offsets[i + 1]):
            pair_counts[variant[entry]] += offsets[i + 1] - offsets[i]
    total = 0
    for pair_count in pair_counts:
        total += min(int(pair_count), variant_count)
    return total


@kernel
def compute_cross_products(carriers: Carriers, members: Ints, variance: Floats, low_rank: Floats) -> Covariance:
    """Return G'WG - `low_rank` `low_rank`' for the variants `members`. `low_rank` has a row for each member."""
    variant_count = len(members)
    sample_count = len(variance)
    offsets, variant, dose = transpose_carriers(carriers, members, sample_count)
    capacity = _count_max_entries(offsets, variant, variant_count) + 1
    start = np.zeros(variant_count + 1, np.int64)
    column = np.empty(capacity, np.int32)
    value = np.empty(capacity)
    dense_row = np.zeros(variant_count)
    for k, j in enumerate(members):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            i = np.uint32(carriers.sample[entry])
            weight = carriers.dose[entry] * variance[i]
            for other in range(np.uint64(offsets[i]), np.uint64(offsets[np.uint32(i + 1)])):
                dense_row[variant[other]] += weight * dose[other]
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, sample_count)):
            i = np.uint32(carriers.missing_sample[entry])
            weight = carriers.mean_dose[j] * variance[i]
            for other in range(np.uint64(offsets[i]), np.uint64(offsets[np.uint32(i + 1)])):
                dense_row[variant[other]] += weight * dose[other]
        entry_count = start[k]
        for other in range(variant_count):
            product = dense_row[other]
            column[np.uint64(entry_count)] = other
            value[np.uint64(entry_count)] = product
            entry_count += product != 0
            dense_row[other] = 0
        start[k + 1] = entry_count
    return Covariance(start, column[: start[variant_count]], value[: start[variant_count]], low_rank)


@kernel
def compute_score_covariance(carriers: Carriers, variance: Floats, basis: Floats) -> Covariance:
    """Return the null covariance of the scores of all variants."""
    members = np.arange(len(carriers.mean_dose))
    return compute_cross_products(carriers, members, variance, project_doses(carriers, variance, basis))
