"""The linear map W that takes from each sample's value what its earlier relatives predict, and rescales the rest."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints, Ints32
from rvsel.core.carriers import Carriers
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_trailing_zeros
from rvsel.models.products import find_missing_stop

UNRELATED = -1
_MIN_WHITENED_DOSE = 1e-9  # a smaller one is below the rounding error of the others


class Whitening(NamedTuple):
    """W is lower triangular within each block of relatives, and the identity elsewhere.

    The column of `sample[p]` has the values `weight[start[p]:start[p + 1]]`, in the rows `sample[p]`, `sample[p + 1]`,
    and so on.
    """

    position: Ints32  # of each sample in `sample`, or `UNRELATED`
    sample: Ints
    start: Ints
    weight: Floats

    def multiply_values(self, values: Floats, is_transposed: bool = False) -> Floats:
        """Return W `values`, or W' `values`. The first axis of `values` is the samples."""
        matrix = np.ascontiguousarray(values.reshape(len(values), -1))
        product = matrix.copy()
        product[self.sample] = 0
        _add_block_products(self, matrix, is_transposed, product)
        return product.reshape(values.shape)


@kernel
def _add_block_products(whitening: Whitening, values: Floats, is_transposed: bool, product: Floats) -> None:
    for position, column_sample in enumerate(whitening.sample):
        for offset in range(whitening.start[position + 1] - whitening.start[position]):
            row_sample = whitening.sample[position + offset]
            weight = whitening.weight[whitening.start[position] + offset]
            source = row_sample if is_transposed else column_sample
            target = column_sample if is_transposed else row_sample
            for k in range(values.shape[1]):
                product[target, k] += weight * values[source, k]


@disable_refcounting
@inline
def _count_column_entries(whitening: Whitening, i: int) -> int:
    position = whitening.position[np.uint32(i)]
    return 1 if position == UNRELATED else whitening.start[position + 1] - whitening.start[position]


@disable_refcounting
@inline
def _add_column(whitening: Whitening, i: int, dose: float, totals: Floats, bitmap: Ints) -> None:
    """Add `dose` times column i of W to `totals`, and set the bits of its rows in `bitmap`."""
    position = whitening.position[np.uint32(i)]
    if position == UNRELATED:
        totals[np.uint32(i)] += dose
        bitmap[np.uint32(i >> 6)] |= 1 << (i & 63)
        return
    for offset in range(whitening.start[position + 1] - whitening.start[position]):
        row = whitening.sample[np.uint64(position + offset)]
        totals[np.uint64(row)] += dose * whitening.weight[np.uint64(whitening.start[position] + offset)]
        bitmap[np.uint64(row >> 6)] |= 1 << (row & 63)


@kernel
def multiply_carriers(whitening: Whitening, carriers: Carriers) -> Carriers:
    """Return W G, whose doses may have any sign and size. The samples of `carriers` may be unsorted.

    The missing calls that count towards the covariance become entries, and none remains.
    """
    sample_count = len(whitening.position)
    variant_count = len(carriers.mean_dose)
    capacity = 0
    for j in range(variant_count):
        entry_count = 0
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            entry_count += _count_column_entries(whitening, carriers.sample[entry])
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, sample_count)):
            entry_count += _count_column_entries(whitening, carriers.missing_sample[entry])
        capacity += min(entry_count, sample_count)
    start = np.zeros(variant_count + 1, np.int64)
    sample = np.empty(capacity, np.int32)
    dose = np.empty(capacity, np.float32)
    totals = np.zeros(sample_count)
    bitmap = np.zeros(sample_count // 64 + 1, np.int64)
    entry_count = 0
    for j in range(variant_count):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            _add_column(whitening, carriers.sample[entry], np.float64(carriers.dose[entry]), totals, bitmap)
        for entry in range(carriers.missing_start[j], find_missing_stop(carriers, j, sample_count)):
            _add_column(whitening, carriers.missing_sample[entry], carriers.mean_dose[j], totals, bitmap)
        for word in range(len(bitmap)):
            while bitmap[word]:
                i = np.uint64(64 * word + count_trailing_zeros(bitmap[word]))
                bitmap[word] &= bitmap[word] - 1
                if abs(totals[i]) > _MIN_WHITENED_DOSE:
                    sample[np.uint64(entry_count)] = i
                    dose[np.uint64(entry_count)] = totals[i]
                    entry_count += 1
                totals[i] = 0
        start[j + 1] = entry_count
    missing_start = np.zeros(variant_count + 1, np.int64)
    return Carriers(start, sample[:entry_count], dose[:entry_count], missing_start, sample[:0], carriers.mean_dose)
