"""Estimate the kinship of given pairs by KING-robust (Manichaikul et al. 2010), from sparse lists of alleles.

    kinship = (both heterozygous - 2 * opposite homozygotes) / (heterozygous in one + heterozygous in the other)

The numerator has mean 0 for unrelated members of any one population, whatever its allele frequencies. Here rare
variants weigh more than common ones, and the weight of each segment of the genome is bounded.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.parallel import Workers
from rvsel.jit import inline, kernel
from rvsel.jit.simd_bytes import to_int64
from rvsel.kinship.allele_index import AlleleIndex

_HALF_WEIGHT_CARRIER_FRACTION = 0.1  # about where background sharing varies as much as a relative's does
_MAX_SEGMENT_RATIO = 4.0  # of a segment's denominator to the mean of those that are positive
_MAX_ULTRA_RARE_COUNT = 8  # carriers
_MIN_CALL_RATE = 0.05
_PAIRS_PER_TASK = 4096

# Columns of the weighted sums by segment. `_HOMOZYGOUS_SHARED` counts a homozygote whose allele the other carries.
_HETEROZYGOUS = 0
_HOMOZYGOUS = 1
_BOTH_HETEROZYGOUS = 2
_HOMOZYGOUS_SHARED = 3


class PairEstimates(NamedTuple):
    """One element for each pair."""

    kinship: Floats
    z_score: Floats  # of the numerator, with segments as independent units
    trimmed_kinship: Floats  # without the two chromosomes with the largest numerators
    chromosome_count: Floats  # those with a positive numerator
    shared_count: Floats  # variants of which both samples carry the minor allele
    ultra_rare_shared_count: Floats
    ultra_rare_count: Floats  # the sum of both samples' counts


def estimate_pairs(index: AlleleIndex, first: Ints, second: Ints, workers: Workers) -> PairEstimates:
    """It is fastest if `first` is sorted."""
    estimates = np.zeros((len(first), len(PairEstimates._fields)))

    def estimate_block(start: int) -> None:
        rows = slice(start, start + _PAIRS_PER_TASK)
        _estimate_pairs(index, first[rows], second[rows], estimates[rows])

    list(workers.map(estimate_block, range(0, len(first), _PAIRS_PER_TASK)))
    return PairEstimates._make(estimates.T)


@inline
def _sum_alleles(index: AlleleIndex, sample: int, other_doses: np.ndarray, sums: Floats) -> tuple[int, int, int]:
    """Fill `sums` for `sample`, against the sample with `other_doses`.

    Return the numbers of shared variants, of shared ultra-rare variants, and of the ultra-rare variants of `sample`.
    """
    half_weight_count = _HALF_WEIGHT_CARRIER_FRACTION * len(index.call_rate) + _MAX_ULTRA_RARE_COUNT
    sums.fill(0.0)
    shared_count = 0
    ultra_rare_shared_count = 0
    ultra_rare_count = 0
    for entry in index.sample_entries[index.sample_start[sample] : index.sample_start[sample + 1]]:
        variant = np.uint32(entry >> 1)
        is_homozygous = entry & 1
        other_dose = other_doses[variant]
        segment = np.uint32(index.segment[variant])
        carrier_count = index.variant_start[variant + 1] - index.variant_start[variant]
        weight = half_weight_count / (half_weight_count + carrier_count)
        is_shared = other_dose > 0
        is_ultra_rare = carrier_count <= _MAX_ULTRA_RARE_COUNT
        sums[segment, is_homozygous] += weight
        sums[segment, _BOTH_HETEROZYGOUS] += weight * (other_dose == 1) * (1 - is_homozygous)
        sums[segment, _HOMOZYGOUS_SHARED] += weight * (is_shared * is_homozygous + (other_dose == 2))
        shared_count += is_shared
        ultra_rare_shared_count += is_shared & is_ultra_rare
        ultra_rare_count += is_ultra_rare
    return shared_count, ultra_rare_shared_count, ultra_rare_count


@inline
def _combine_segments(
    chromosome: np.ndarray, first_sums: Floats, sums: Floats, call_rates: tuple[float, float], row: Floats
) -> None:
    """Write the first four fields of `PairEstimates` to `row`. Missing calls were counted as reference calls."""
    first_rate, second_rate = call_rates
    total = 0.0
    positive_count = 0
    for segment in range(len(sums)):
        denominator = first_sums[segment, _HETEROZYGOUS] / first_rate + sums[segment, _HETEROZYGOUS] / second_rate
        total += denominator
        positive_count += denominator > 0
    if total == 0:
        return
    max_denominator = _MAX_SEGMENT_RATIO * total / positive_count
    numerator_sum = 0.0
    denominator_sum = 0.0
    square_sum = 0.0
    independent_variance = 0.0  # if the variants were unlinked: opposite homozygotes are then a third of the events
    chromosome_count = 0
    current = (0.0, 0.0)  # the numerator and the denominator of a chromosome
    largest = (0.0, 0.0)
    second_largest = (0.0, 0.0)
    for segment in range(len(sums)):
        denominator = first_sums[segment, _HETEROZYGOUS] / first_rate + sums[segment, _HETEROZYGOUS] / second_rate
        weight = max_denominator / max(denominator, max_denominator)
        homozygous = first_sums[segment, _HOMOZYGOUS] * second_rate + sums[segment, _HOMOZYGOUS] * first_rate
        opposite = homozygous - sums[segment, _HOMOZYGOUS_SHARED]
        event_weight = weight / (first_rate * second_rate)
        numerator = event_weight * (sums[segment, _BOTH_HETEROZYGOUS] - 2 * opposite)
        numerator_sum += numerator
        denominator_sum += weight * denominator
        square_sum += numerator**2
        independent_variance += 2 * event_weight**2 * (sums[segment, _BOTH_HETEROZYGOUS] + abs(opposite))
        current = (current[0] + numerator, current[1] + weight * denominator)
        if segment + 1 == len(sums) or chromosome[segment + 1] != chromosome[segment]:
            chromosome_count += current[0] > 0
            if current[0] > largest[0]:
                second_largest = largest
                largest = current
            elif current[0] > second_largest[0]:
                second_largest = current
            current = (0.0, 0.0)
    row[0] = numerator_sum / denominator_sum
    row[1] = numerator_sum / math.sqrt(max(square_sum, independent_variance))
    row[2] = (numerator_sum - largest[0] - second_largest[0]) / (denominator_sum - largest[1] - second_largest[1])
    row[3] = chromosome_count


@inline
def _set_doses(index: AlleleIndex, sample: int, doses: np.ndarray, factor: int) -> None:
    for entry in index.sample_entries[index.sample_start[sample] : index.sample_start[sample + 1]]:
        doses[entry >> 1] = factor * (1 + (entry & 1))


@kernel
def _estimate_pairs(index: AlleleIndex, first: Ints, second: Ints, estimates: Floats) -> None:
    """Fill a row of `estimates` with the fields of `PairEstimates` for each pair."""
    first_doses = np.zeros(len(index.segment), np.int8)
    first_sums = np.zeros((len(index.segment_chromosome), 4))
    sums = np.zeros((len(index.segment_chromosome), 4))
    first_ultra_rare_count = 0
    for k in range(len(first)):
        if k == 0 or first[k] != first[k - 1]:
            _set_doses(index, first[max(k - 1, 0)], first_doses, to_int64(0))
            _set_doses(index, first[k], first_doses, to_int64(1))
            first_ultra_rare_count = _sum_alleles(index, first[k], first_doses, first_sums)[2]
        shared_count, ultra_rare_shared_count, ultra_rare_count = _sum_alleles(index, second[k], first_doses, sums)
        call_rates = (max(index.call_rate[first[k]], _MIN_CALL_RATE), max(index.call_rate[second[k]], _MIN_CALL_RATE))
        _combine_segments(index.segment_chromosome, first_sums, sums, call_rates, estimates[k])
        estimates[k, 4] = shared_count
        estimates[k, 5] = ultra_rare_shared_count
        estimates[k, 6] = first_ultra_rare_count + ultra_rare_count
