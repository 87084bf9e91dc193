"""Sparse genotype calls, and the inline functions with which every format's scan writes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Floats32, Ints, Ints32
from rvsel.core.carriers import join_offsets
from rvsel.genotypes.request import ReadRequest
from rvsel.jit import disable_refcounting, inline, inline_early

ALLELE_PROBE_SIZE = 16  # the number of calls from which a scan estimates which allele is rarer
# For a multiple of 1 / _DOSE_SCALE, both the dose and 2 minus the dose are exact in single precision, so the result
# does not depend on the allele order.
_DOSE_SCALE = 2.0**22


class CallEntries(NamedTuple):
    """Calls as compressed rows: variant j has the entries `start[j]:start[j + 1]`, by ascending sample.

    A sample without an entry is called, has its default ploidy, and has no copy of the counted allele.
    """

    start: Ints
    sample: Ints32
    dose: Floats32  # of the counted allele, from 0 to 2 for any ploidy
    ploidy: Bytes  # 0 for a missing call, whose dose is 0
    counts_alt: Bools  # whether the counted allele is ALT. A scan counts the allele that it estimates to be rarer
    is_common: Bools  # whether the entries were omitted because the MAC exceeds `common_mac_threshold`

    def slice_rows(self, first: int, stop: int) -> "CallEntries":
        start = self.start[first : stop + 1]
        entries = slice(start[0], start[-1])
        return CallEntries(
            start=start - start[0],
            sample=self.sample[entries],
            dose=self.dose[entries],
            ploidy=self.ploidy[entries],
            counts_alt=self.counts_alt[first:stop],
            is_common=self.is_common[first:stop],
        )


class SampleSubset(NamedTuple):
    """The samples that a scan outputs."""

    output_index: Ints32  # for each of the file's samples, its index in the subset, or -1
    size: int
    common_mac_threshold: float  # see `ReadRequest.common_mac_threshold`


def invert_selection(selected: Ints, sample_count: int) -> Ints32:
    """Return, for each of `sample_count` samples, its index in `selected`, or -1."""
    output_index = np.full(sample_count, -1, np.int32)
    output_index[selected] = np.arange(len(selected), dtype=np.int32)
    return output_index


def make_sample_subset(request: ReadRequest, file_sample_count: int) -> SampleSubset:
    return SampleSubset(
        output_index=invert_selection(request.samples, file_sample_count),
        size=len(request.samples),
        common_mac_threshold=float(request.common_mac_threshold),
    )


def allocate_entries(row_count: int, sample_count: int, max_entries: int) -> CallEntries:
    """Allocate up to `max_entries` entries plus one dense row. A scan stops at the first row that might not fit."""
    capacity = min(row_count * sample_count, max_entries + sample_count)
    return CallEntries(
        start=np.zeros(row_count + 1, np.int64),
        sample=np.empty(capacity, np.int32),
        dose=np.empty(capacity, np.float32),
        ploidy=np.empty(capacity, np.uint8),
        counts_alt=np.ones(row_count, np.bool_),
        is_common=np.zeros(row_count, np.bool_),
    )


def join_entries(parts: Sequence[CallEntries]) -> CallEntries:
    """Concatenate the rows of `parts`."""
    starts, *other_fields = zip(*parts, strict=True)
    return CallEntries(join_offsets(starts), *map(np.concatenate, other_fields))


@disable_refcounting
@inline
def has_capacity(entries: CallEntries, row: int, subset: SampleSubset) -> bool:
    """Return whether `row` fits even if every sample has an entry."""
    return entries.start[row] + subset.size <= len(entries.sample)


@inline
def quantize_dose(dose: float) -> float:
    return np.rint(dose * _DOSE_SCALE) / _DOSE_SCALE


@inline
def to_counted_dose(alt_dose: float, ploidy: int, counts_alt: bool) -> float:
    """Return the dose of the counted allele, which is 0 for a missing call."""
    if ploidy == 0:
        return 0.0
    return alt_dose if counts_alt else 2.0 - alt_dose


@disable_refcounting
@inline
def _try_switch_allele(entries: CallEntries, row: int, end: int) -> bool:
    """Switch the counted allele and return True, if the entries up to `end` show that the other is much rarer."""
    dose_sum = 0.0
    for entry in range(entries.start[row], end):
        dose_sum += entries.dose[entry]
    should_switch = dose_sum > 1.5 * (entries.sample[end - 1] + 1)
    entries.counts_alt[row] ^= should_switch
    return should_switch


@inline_early
def append_entry(
    entries: CallEntries, row: int, end: int, sample: int, dose: float, ploidy: int, probe_size: int
) -> tuple[int, int, bool]:
    """Write an entry of `row` at `end`, for a sequential scan that does not know the rarer allele in advance.

    When the row reaches `probe_size` entries, the counted allele is reconsidered, and `probe_size` grows. Return the
    new `end`, the new `probe_size`, and whether the allele was switched: the scan must then restart the row.
    """
    entry = np.uint64(end)
    entries.sample[entry] = sample
    entries.dose[entry] = dose
    entries.ploidy[entry] = ploidy
    end += 1
    if end - entries.start[row] == probe_size:
        probe_size *= 4
        if _try_switch_allele(entries, row, end):
            return entries.start[row], probe_size, True
    return end, probe_size, False


@disable_refcounting
@inline
def finish_row(entries: CallEntries, row: int, end: int, subset: SampleSubset) -> None:
    """End the entries of `row` at `end`, or discard them if the MAC exceeds `subset.common_mac_threshold`."""
    first = entries.start[row]
    if 2 * (end - first) > subset.common_mac_threshold:
        dose_sum = 0.0
        missing_count = 0
        haploid_count = 0
        for entry in range(first, end):
            dose_sum += entries.dose[entry]
            missing_count += entries.ploidy[entry] == 0
            haploid_count += entries.ploidy[entry] == 1
        mac = min(dose_sum, 2 * (subset.size - missing_count) - dose_sum)
        if haploid_count == 0 and mac > subset.common_mac_threshold:
            entries.is_common[row] = True
            end = first
    entries.start[row + 1] = end
