"""Sums over the samples of `PackedRows`."""

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Floats, Floats32, Ints
from rvsel.genotypes.packed_rows import (
    CODES_PER_WORD,
    DEFAULT_PLOIDY,
    HARD_CALL_BITS,
    PackedRows,
    get_code_bits,
    pad_sample_count,
    read_level_code,
)
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_bits, load_word, to_int64
from rvsel.jit.simd_codes import CODES_PER_VECTOR, store_centered_codes

# Samples that are decoded at once. They fit in the L1 cache, and their sums are accurate in single precision.
CHUNK_SIZE = 2048


def make_code_mask(is_selected: Bools) -> Ints:
    """Return the words of a two-bit row in which the low bit of each selected sample's code is set."""
    bits = np.zeros((-(-len(is_selected) // CODES_PER_WORD) * CODES_PER_WORD, 2), np.bool_)
    bits[: len(is_selected), 0] = is_selected
    return np.packbits(bits, bitorder="little").view(np.int64)


@disable_refcounting
@kernel
def count_hard_calls(data: Bytes, offset: int, mask: Ints) -> tuple[int, int]:
    """Return the total dose and the number of missing calls within `mask`, in the two-bit row at the byte `offset`."""
    code_sum = 0
    missing_count = 0
    for k in range(len(mask)):
        codes = load_word(data, offset + 8 * k)
        low_bits = codes & mask[k]
        high_bits = (codes >> 1) & mask[k]
        code_sum += count_bits(low_bits) + 2 * count_bits(high_bits)
        missing_count += count_bits(low_bits & high_bits)
    return code_sum - 3 * missing_count, missing_count


@kernel
def sum_packed_calls(
    packed: PackedRows, rows: Ints, is_member: Bools, default_ploidy: Bytes, masks_by_ploidy: Ints
) -> Floats:
    """Return four sums over the members for each of `rows`: dose, allele count, uncalled alleles and missing calls.

    `masks_by_ploidy[p]` is `make_code_mask` of the members whose `default_ploidy` is p.
    """
    sums = np.zeros((len(rows), 4))
    has_ploidy = np.zeros(3, np.bool_)
    for sample in range(len(is_member)):
        has_ploidy[default_ploidy[sample]] |= is_member[sample]
    for k, row in enumerate(rows):
        code_bits = get_code_bits(packed, row, len(is_member))
        dose_sum = 0.0
        doubled_allele_count = 0.0
        uncalled_allele_count = 0
        missing_count = 0
        if code_bits == HARD_CALL_BITS:
            for ploidy in range(3):
                if has_ploidy[ploidy]:
                    dose, count = count_hard_calls(packed.data, packed.start[row], masks_by_ploidy[ploidy])
                    dose_sum += dose
                    doubled_allele_count += dose * ploidy
                    uncalled_allele_count += count * ploidy
                    missing_count += count
        else:
            for sample in range(len(is_member)):
                if is_member[sample]:
                    level = packed.level_start[row] + read_level_code(packed.data, packed.start[row], code_bits, sample)
                    ploidy = to_int64(packed.level_ploidy[level])
                    missing_count += ploidy == 0
                    ploidy = to_int64(default_ploidy[sample]) if ploidy == DEFAULT_PLOIDY else ploidy
                    dose_sum += packed.level_dose[level]
                    doubled_allele_count += np.float64(packed.level_dose[level]) * ploidy
                    uncalled_allele_count += to_int64(default_ploidy[sample]) - ploidy
        sums[k, 0] = dose_sum
        sums[k, 1] = doubled_allele_count / 2
        sums[k, 2] = uncalled_allele_count
        sums[k, 3] = missing_count
    return sums


@disable_refcounting
@inline
def decode_deviations(
    packed: PackedRows, row: int, sample_count: int, first: int, size: int, mean: np.float32, output: Floats32
) -> None:
    """Write the doses minus `mean` of `size` samples from `first` on, with 0 for a missing call."""
    code_bits = get_code_bits(packed, row, sample_count)
    offset = packed.start[row]
    if code_bits == HARD_CALL_BITS:
        for k in range(0, size, CODES_PER_WORD):
            codes = load_word(packed.data, offset + ((first + k) >> 2))
            store_centered_codes(output, k, np.uint32(codes), mean)
            store_centered_codes(output, k + CODES_PER_VECTOR, np.uint32(codes >> 32), mean)
    else:
        level_start = packed.level_start[row]
        for k in range(size):
            level = np.uint64(level_start + read_level_code(packed.data, offset, code_bits, first + k))
            output[k] = (packed.level_dose[level] - mean) * np.float32(packed.level_ploidy[level] != 0)


@kernel
def multiply_deviations(
    packed: PackedRows, rows: Ints, mean_dose: Floats, members: Ints, sample_count: int, vectors: Floats, power: int
) -> Floats:
    """Return `vectors @ D ** power`, for a `power` of 1 or 2.

    D has the doses of `members` at `rows` minus `mean_dose`, and 0 for a missing call.
    """
    padded_count = pad_sample_count(sample_count)
    padded_vectors = np.zeros((len(vectors), padded_count), np.float32)
    for v in range(len(vectors)):
        for k in range(len(members)):
            padded_vectors[v, np.uint64(members[k])] = vectors[v, k]
    products = np.zeros((len(vectors), len(rows)))
    deviations = np.empty(CHUNK_SIZE, np.float32)
    for first in range(0, padded_count, CHUNK_SIZE):
        size = min(CHUNK_SIZE, padded_count - first)
        for j, row in enumerate(rows):
            decode_deviations(packed, row, sample_count, first, size, np.float32(mean_dose[j]), deviations)
            if power == 2:
                for k in range(size):
                    deviations[k] *= deviations[k]
            for v in range(len(vectors)):
                product = np.float32(0)
                for index in range(np.uint64(size)):
                    product += deviations[index] * padded_vectors[v, np.uint64(first) + index]
                products[v, j] += product
    return products
