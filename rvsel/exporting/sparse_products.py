"""The larger products among rare variants, at the cost of the pairs that share a carrier."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints, Ints32
from rvsel.core.carriers import Carriers
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_trailing_zeros
from rvsel.models.products import find_missing_stop, transpose_carriers
from rvsel.numerics.random import draw_uniform

_MIN_BUFFER_SIZE = 2**21


class PairFilter(NamedTuple):
    """Each array has an entry for each variant."""

    key: Ints
    norm: Floats  # the root of its product with itself
    min_correlation: Floats


class _Transpose(NamedTuple):
    offsets: np.ndarray
    variant: np.ndarray
    dose: Floats


def multiply_with_later_variants(
    carriers: Carriers, row_count: int, sample_count: int, pair_filter: PairFilter
) -> tuple[Ints, Ints32, Floats32]:
    """Return the products of the first `row_count` variants with later ones: each row's count, partners and values.

    A product below the threshold of both variants is raised to it, or dropped, at random. That keeps its expectation,
    and so the variance of a burden, which sums many small products.
    """
    transpose = _Transpose(*transpose_carriers(carriers, np.arange(len(carriers.mean_dose)), sample_count))
    counts = np.zeros(row_count, np.int64)
    partner = np.empty(max(_MIN_BUFFER_SIZE, 2 * len(carriers.mean_dose)), np.int32)
    value = np.empty(len(partner), np.float32)
    partner_parts = [partner[:0]]
    value_parts = [value[:0]]
    row = 0
    while row < row_count:
        row, entry_count = _fill_buffer(carriers, transpose, pair_filter, row, counts, partner, value)
        partner_parts.append(partner[:entry_count].copy())
        value_parts.append(value[:entry_count].copy())
    return counts, np.concatenate(partner_parts), np.concatenate(value_parts)


@disable_refcounting
@inline
def _add_sample(transpose: _Transpose, sample: int, row: int, dose: float, products: Floats, bits: Ints) -> None:
    """Add one sample's term to the products of `row` with the later variants, and set their `bits`."""
    entry = np.uint64(transpose.offsets[np.uint32(sample + 1)] - 1)
    while transpose.variant[entry] > row:  # the sample's entries ascend, and include `row`
        other = transpose.variant[entry]
        products[other] += dose * transpose.dose[entry]
        bits[other >> np.uint32(6)] |= 1 << np.int64(other & np.uint32(63))
        entry -= np.uint64(1)


@kernel
def _fill_buffer(
    carriers: Carriers,
    transpose: _Transpose,
    pair_filter: PairFilter,
    row: int,
    counts: Ints,
    partner: Ints32,
    value: Floats32,
) -> tuple[int, int]:
    """Process rows from `row` on while another fits in `partner`. Return the next row, and the number of entries."""
    key, norm, min_correlation = pair_filter
    sample_count = len(transpose.offsets) - 1
    products = np.zeros(len(key))
    bits = np.zeros(len(key) // 64 + 1, np.int64)
    entry_count = 0
    while row < len(counts) and entry_count + len(key) <= len(partner):
        for entry in range(carriers.start[row], carriers.start[row + 1]):
            _add_sample(transpose, carriers.sample[entry], row, np.float64(carriers.dose[entry]), products, bits)
        for entry in range(carriers.missing_start[row], find_missing_stop(carriers, row, sample_count)):
            _add_sample(transpose, carriers.missing_sample[entry], row, carriers.mean_dose[row], products, bits)
        first_entry = entry_count
        for word_index in range(row // 64, len(bits)):
            word = bits[word_index]
            bits[word_index] = 0
            while word:
                other = np.uint64(64 * word_index + count_trailing_zeros(word))
                word &= word - 1
                product = products[other]
                products[other] = 0
                threshold = min(min_correlation[row], min_correlation[other]) * norm[row] * norm[other]
                if abs(product) < threshold:
                    # A whole number compresses better, and is exact for one shared carrier.
                    rounded = math.ceil(threshold) if threshold > 1 else threshold
                    is_kept = draw_uniform(np.uint64(key[row]), key[other]) * rounded < abs(product)
                    product = math.copysign(rounded, product) * is_kept
                partner[np.uint64(entry_count)] = other
                value[np.uint64(entry_count)] = product
                entry_count += product != 0
        counts[row] = entry_count - first_entry
        row += 1
    return row, entry_count
