"""Convert the rows of ALT doses that libraries return, in which -9 or NaN is a missing call, to `CallEntries`.

Each scan fills the rows of `entries` from `first` on, and returns the row at which it stopped: `stop`, or the first
row that might not fit.
"""

import numpy as np

from rvsel.core.arrays import Bytes, Floats32, Ints, Ints32
from rvsel.genotypes.sparse_calls import (
    ALLELE_PROBE_SIZE,
    CallEntries,
    SampleSubset,
    finish_row,
    has_capacity,
    quantize_dose,
    to_counted_dose,
)
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, count_trailing_zeros, match_byte, to_int64

NO_HAPLOIDS = np.zeros(0, np.uint8)
_MISSING_DOSE_THRESHOLD = -1  # not 0, because rounding can make a valid dose slightly negative
_DOSES_PER_VECTOR = VECTOR_BYTES // 4
_ALL_DOSES_MASK = 0x1111111111111111  # in a mask of bytes, the first byte of each float32
_HIGH_BYTES_MASK = ~0x7777777777777777  # likewise, the last byte


@disable_refcounting
@inline
def _is_alt_probably_rarer(alt_counts: Bytes, offset: int, sample_count: int) -> bool:
    """Compare the two kinds of homozygotes among about `ALLELE_PROBE_SIZE` evenly spaced samples."""
    balance = 0
    for k in range(offset, offset + sample_count, 1 + sample_count // ALLELE_PROBE_SIZE):
        balance += int(alt_counts[k] == 0) - int(alt_counts[k] == 2)
    return balance >= 0


@disable_refcounting
@kernel
def scan_hard_calls(alt_counts: Bytes, subset: SampleSubset, entries: CallEntries, first: int, stop: int) -> int:
    """Scan `alt_counts`, whose rows have one byte for each of the file's samples, with padding after the last row."""
    output_index = subset.output_index
    sample = entries.sample
    dose = entries.dose
    ploidy = entries.ploidy
    for row in range(first, stop):
        if not has_capacity(entries, row, subset):
            return row
        offset = (row - first) * len(output_index)
        end = entries.start[row]
        counts_alt = _is_alt_probably_rarer(alt_counts, offset, len(output_index))
        entries.counts_alt[row] = counts_alt
        for block in range(0, len(output_index), VECTOR_BYTES):
            entry_mask = ~match_byte(alt_counts, offset + block, 0 if counts_alt else 2)
            while entry_mask:
                column = block + count_trailing_zeros(entry_mask)
                entry_mask &= entry_mask - 1
                if column < len(output_index) and output_index[column] >= 0:
                    alt_count = alt_counts[offset + column]
                    call_ploidy = 2 * (alt_count <= 2)
                    sample[end] = output_index[column]
                    dose[end] = to_counted_dose(alt_count, call_ploidy, counts_alt)
                    ploidy[end] = call_ploidy
                    end += 1
        finish_row(entries, row, end, subset)
    return stop


@disable_refcounting
@inline
def _sum_allele_doses(alt_doses: Floats32, offset: int, output_index: Ints32) -> tuple[float, float]:
    """Return the total doses of REF and of ALT in the subset, for the row at `offset`."""
    alt_sum = 0.0
    called_count = 0
    for column in range(np.uint64(len(output_index))):
        alt_dose = alt_doses[np.uint64(offset) + column]
        is_included = (alt_dose > _MISSING_DOSE_THRESHOLD) & (output_index[column] >= 0)
        alt_sum += alt_dose if is_included else 0.0
        called_count += is_included
    return 2 * called_count - alt_sum, alt_sum


@disable_refcounting
@inline
def _mark_non_default_doses(dose_bytes: Bytes, byte_offset: int, counts_alt: bool) -> int:
    """Return a mask whose bit 4k is set if dose k of 16 is not 0 (if `counts_alt`) or not 2 (otherwise).

    In single precision, 0 and 2 differ only in their high byte.
    """
    low_bytes_match = match_byte(dose_bytes, byte_offset, 0) & ~_HIGH_BYTES_MASK
    high_byte_matches = match_byte(dose_bytes, byte_offset, 0 if counts_alt else 0x40) & _HIGH_BYTES_MASK
    mismatches = ~(low_bytes_match | high_byte_matches)
    mismatches |= mismatches >> 2
    return (mismatches | mismatches >> 1) & _ALL_DOSES_MASK


@disable_refcounting
@kernel
def scan_doses(
    alt_doses: Floats32, is_haploid: Bytes, subset: SampleSubset, entries: CallEntries, first: int, stop: int
) -> int:
    """Scan unpadded rows of doses from 0 to 2. `is_haploid` has a flag for each sample, or is `NO_HAPLOIDS`."""
    output_index = subset.output_index
    sample = entries.sample
    dose = entries.dose
    ploidy = entries.ploidy
    dose_bytes = alt_doses.view(np.uint8)
    for row in range(first, stop):
        if not has_capacity(entries, row, subset):
            return row
        offset = (row - first) * len(output_index)
        end = entries.start[row]
        ref_sum, alt_sum = _sum_allele_doses(alt_doses, offset, output_index)
        # Within 1 of the threshold, `finish_row` decides from the quantised doses.
        if min(ref_sum, alt_sum) > subset.common_mac_threshold + 1 and not len(is_haploid):
            entries.is_common[row] = True
            entries.start[row + 1] = end
            continue
        counts_alt = alt_sum <= ref_sum
        entries.counts_alt[row] = counts_alt
        for block in range(0, len(output_index), _DOSES_PER_VECTOR):
            if block + _DOSES_PER_VECTOR <= len(output_index) and not len(is_haploid):
                entry_mask = _mark_non_default_doses(dose_bytes, 4 * (offset + block), counts_alt)
            else:
                entry_mask = _ALL_DOSES_MASK
            while entry_mask:
                column = np.uint64(block + (count_trailing_zeros(entry_mask) >> 2))
                entry_mask &= entry_mask - 1
                if column < np.uint64(len(output_index)) and output_index[column] >= 0:
                    alt_dose = alt_doses[np.uint64(offset) + column]
                    if not alt_dose > _MISSING_DOSE_THRESHOLD:  # also true for NaN
                        call_ploidy = 0
                    elif len(is_haploid) and is_haploid[column]:
                        call_ploidy = 1
                    else:
                        call_ploidy = 2
                    clipped_dose = max(0.0, min(quantize_dose(alt_dose), 2.0))
                    counted_dose = to_counted_dose(clipped_dose, call_ploidy, counts_alt)
                    entry = np.uint64(end)
                    sample[entry] = output_index[column]
                    dose[entry] = counted_dose
                    ploidy[entry] = call_ploidy
                    end += counted_dose != 0 or call_ploidy != 2
        finish_row(entries, row, end, subset)
    return stop


@disable_refcounting
@kernel
def scan_sparse_rows(
    start: Ints, columns: Ints32, doses: Floats32, subset: SampleSubset, entries: CallEntries, first: int
) -> int:
    """Scan compressed rows of doses of the allele that `entries.counts_alt` gives.

    Return -1 if the `columns` of a row are not ascending indexes of the file's samples.
    """
    output_index = subset.output_index
    sample = entries.sample
    dose = entries.dose
    ploidy = entries.ploidy
    for row in range(first, first + len(start) - 1):
        if not has_capacity(entries, row, subset):
            return row
        end = entries.start[row]
        previous_column = -1
        for k in range(np.uint64(start[row - first]), np.uint64(start[row - first + 1])):
            column = to_int64(columns[k])
            counted_dose = doses[k]
            if not previous_column < column < len(output_index):
                return -1
            previous_column = column
            sample_index = output_index[np.uint64(column)]
            if sample_index >= 0:
                entry = np.uint64(end)
                sample[entry] = sample_index
                dose[entry] = min(max(counted_dose, 0), 2)
                ploidy[entry] = 2 * (counted_dose >= 0)
                end += 1
        finish_row(entries, row, end, subset)
    return first + len(start) - 1
