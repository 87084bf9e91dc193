"""Convert `Calls` to `Variants`, for every format: allele frequencies, the minor allele, missing calls and filters."""

import logging
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Bytes, Floats, Ints, Ints32, to_bools
from rvsel.core.carriers import Carriers
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.run_counts import Diagnostic
from rvsel.core.variants import Sites, Variants
from rvsel.genotypes.calls import (
    COMMON,
    CONDITIONED,
    EXCLUDED,
    FILTER_REASONS,
    LOW_MAC,
    MISSING_CALLS,
    NOT_EXTRACTED,
    PASSED,
    Calls,
)
from rvsel.genotypes.packed_sums import make_code_mask, sum_packed_calls
from rvsel.genotypes.sparse_calls import CallEntries, invert_selection
from rvsel.genotypes.variant_list import VariantList
from rvsel.jit import kernel
from rvsel.jit.simd_bytes import to_int64
from rvsel.settings.genotypes import MAC_TOLERANCE, Filters

__all__ = ["FILTER_REASONS", "FilterResult", "VariantFilter"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FilterResult:
    variants: Variants  # the variants that passed. Their sample indexes refer to the members
    passed_rows: Ints  # their rows in the calls
    reason: Bytes  # for every row of the calls, an index into FILTER_REASONS


class _CallTotals(NamedTuple):
    """Sums over the members, for each variant."""

    dose_sum: Floats  # of the counted allele, with doses from 0 to 2 for any ploidy
    allele_count: Floats  # of the counted allele, to which a haploid call adds at most 1
    uncalled_allele_count: Ints  # the default ploidies minus the ploidies of the calls
    missing_count: Ints
    entry_count: Ints


class AlleleCounts(NamedTuple):
    """The statistics of each variant of a batch among `members`."""

    members: Ints
    member_index: Ints32  # `invert_selection` of the members
    totals: _CallTotals
    alt_is_minor: Bools
    maf: Floats
    mac: Floats
    missing_fraction: Floats


class FilteredCounts(Protocol):
    """What the filters read of `AlleleCounts`."""

    @property
    def maf(self) -> Floats: ...

    @property
    def mac(self) -> Floats: ...

    @property
    def missing_fraction(self) -> Floats: ...


class _SiteStatus(NamedTuple):
    """What does not depend on the members."""

    reason: Bytes
    is_eligible: Bools  # whether the site has no reason but NOT_EXTRACTED
    is_extracted: Bools  # whether --extract names it
    reference_maf: Floats | None


class FrequencyReference(Protocol):
    """The file of --af-file. See `site_tables.frequencies.ReferenceFrequencies`."""

    @property
    def has_match(self) -> bool: ...

    def find_frequencies(self, sites: Sites) -> Floats: ...

    def summarize_matches(self) -> dict[Diagnostic, list[str]]: ...


def count_alleles(calls: Calls, members: Ints | None) -> AlleleCounts:
    """Count among `members`, which are as in `VariantFilter.filter_calls`."""
    members = np.arange(calls.sample_count) if members is None else members
    member_index = invert_selection(members, calls.sample_count)
    member_count = len(members)
    is_sex_linked = np.zeros(len(calls), np.bool_) if calls.is_sex_linked is None else calls.is_sex_linked
    sample_ploidy = np.zeros(0, np.uint8) if calls.sample_ploidy is None else calls.sample_ploidy
    member_ploidy = sample_ploidy[members] if len(sample_ploidy) else sample_ploidy
    totals = _sum_calls(calls.entries, member_index, is_sex_linked, sample_ploidy)
    _fill_packed_totals(totals, calls, member_index, is_sex_linked)

    max_allele_count = np.where(is_sex_linked, int(member_ploidy.sum()), 2 * member_count)
    called_allele_count = max_allele_count - totals.uncalled_allele_count
    other_allele_count = called_allele_count - totals.allele_count
    mac = np.minimum(totals.allele_count, other_allele_count)
    alt_count = np.where(calls.entries.counts_alt, totals.allele_count, other_allele_count)
    # A sample without the chromosome (a female on Y) does not count towards missingness.
    absent_count = is_sex_linked * np.count_nonzero(member_ploidy == 0)
    return AlleleCounts(
        members=members,
        member_index=member_index,
        totals=totals,
        alt_is_minor=2 * alt_count <= called_allele_count,
        maf=mac / np.maximum(called_allele_count, 1),
        mac=mac,
        missing_fraction=(totals.missing_count - absent_count) / np.maximum(member_count - absent_count, 1),
    )


def _fill_packed_totals(totals: _CallTotals, calls: Calls, member_index: Ints32, is_sex_linked: Bools) -> None:
    """Set the `totals` of the packed rows, except `entry_count`."""
    if calls.packed is None:
        return
    is_member = member_index >= 0
    for is_selected in (is_sex_linked, ~is_sex_linked):
        if len(rows := np.flatnonzero(calls.mark_packed() & is_selected)):
            default_ploidy = calls.get_default_ploidy(rows[0])
            masks = np.array([make_code_mask(is_member & (default_ploidy == ploidy)) for ploidy in range(3)])
            sums = sum_packed_calls(calls.packed, rows, is_member, default_ploidy, masks)
            for field, values in zip(totals, sums.T, strict=False):
                field[rows] = values


def build_variants(calls: Calls, counts: AlleleCounts, rows: Ints) -> Variants:
    """Code the ascending `rows` of `calls` by their minor allele."""
    if calls.mark_packed()[rows].any():
        calls = calls.unpack_rows(rows)
        counts = count_alleles(calls, counts.members)
        rows = np.arange(len(rows))
    alt_is_minor = counts.alt_is_minor[rows]
    carriers = _build_minor_carriers(
        calls.entries,
        member_index=counts.member_index,
        member_count=len(counts.members),
        rows=rows,
        needs_flip=alt_is_minor != calls.entries.counts_alt[rows],
        totals=counts.totals,
    )
    return Variants(
        sites=calls.sites if len(rows) == len(calls) else calls.sites.take(rows),
        carriers=carriers,
        alt_is_minor=alt_is_minor,
        maf=counts.maf[rows],
        mac=counts.mac[rows],
    )


class VariantFilter:
    """Applies the variant filters to batches of calls. Several threads may call `filter_calls` at once.

    Parameters
    ----------
    filters
        The thresholds, and the paths of the lists of `--extract` and `--exclude`.
    conditioned_names
        The `contig:pos:ref:alt` of the variants that the null model adjusts for.
    reference
        The frequencies to which the MAF limits apply, instead of those of the members.
    contig_naming
        That of the genotypes, for the coordinates in the lists.
    """

    def __init__(
        self,
        filters: Filters,
        conditioned_names: pa.Array | None = None,
        reference: FrequencyReference | None = None,
        contig_naming: ContigNaming = HUMAN_CONTIG_NAMING,
    ) -> None:
        self.reference = reference
        self.filters = filters
        self._extract_list = VariantList(filters.extract, contig_naming) if filters.extract else None
        self._exclude_list = VariantList(filters.exclude, contig_naming) if filters.exclude else None
        self._conditioned_names = conditioned_names
        self._site_status_cache: weakref.WeakKeyDictionary[Calls, _SiteStatus] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def filter_calls(self, calls: Calls, members: Ints | None = None) -> FilterResult:
        """Filter a batch, and code the variants that pass by their minor allele.

        Parameters
        ----------
        calls
            A batch from `GenotypeSource.read` or `convert_array_to_calls`.
        members
            The samples in which frequencies are computed and carriers are listed, as ascending indexes into the
            samples of `calls`. None means all.
        """
        return self.filter_counted_calls(calls, count_alleles(calls, members))

    def filter_counted_calls(self, calls: Calls, counts: AlleleCounts) -> FilterResult:
        """Like `filter_calls`, given the result of `count_alleles`."""
        return self.select_variants(calls, counts, lambda rows: build_variants(calls, counts, rows))

    def select_variants(
        self, calls: Calls, counts: FilteredCounts, make_variants: Callable[[Ints], Variants]
    ) -> FilterResult:
        """Filter the sites of `calls` by their `counts`. `make_variants` receives the rows that pass."""
        site_status = self._get_site_status(calls)
        site_reason = site_status.reason
        reference_maf = site_status.reference_maf
        reason = np.where(site_reason == PASSED, self._assign_quality_reasons(counts), site_reason)
        is_common = calls.entries.is_common | self.mark_common(counts, reference_maf)
        reason[is_common & (reason != CONDITIONED)] = COMMON
        passed_rows = np.flatnonzero(reason == PASSED)
        variants = make_variants(passed_rows)
        if reference_maf is not None:
            variants = replace(variants, reference_maf=reference_maf[passed_rows])
        return FilterResult(variants, passed_rows, reason)

    def mark_common(self, counts: FilteredCounts, reference_maf: Floats | None = None) -> Bools:
        """Return whether each variant is above every frequency limit."""
        maf = counts.maf if reference_maf is None else reference_maf
        is_above_maf = maf > max(self.filters.maf_limits, default=-1)
        return is_above_maf & (counts.mac > max(self.filters.max_mac, default=-1) + MAC_TOLERANCE)

    def mark_candidates(self, calls: Calls, counts: FilteredCounts) -> Bools:
        """Return whether each variant passes every filter but the frequency limits and --extract."""
        return self._get_site_status(calls).is_eligible & (self._assign_quality_reasons(counts) == PASSED)

    def mark_extracted(self, calls: Calls) -> Bools:
        """Return whether --extract names each variant."""
        return self._get_site_status(calls).is_extracted

    def warn_unmatched_lists(self) -> None:
        """Log a warning for each variant list that matched no variant. Call it after the last batch."""
        for variant_list in (self._extract_list, self._exclude_list):
            if variant_list is not None and not variant_list.match_count:
                log.warning(
                    "No variant that was read is in %s, which starts with %r. It takes IDs or contig:pos:ref:alt.",
                    variant_list.path,
                    variant_list.first_name,
                )

    def _assign_quality_reasons(self, counts: FilteredCounts) -> Bytes:
        reason = np.zeros(len(counts.mac), np.uint8)
        reason[(counts.mac < self.filters.min_mac - MAC_TOLERANCE) | (counts.mac <= 0)] = LOW_MAC
        reason[counts.missing_fraction > self.filters.max_missing] = MISSING_CALLS
        return reason

    def _get_site_status(self, calls: Calls) -> _SiteStatus:
        """The status is computed once for each batch."""
        with self._lock:
            if calls not in self._site_status_cache:
                self._site_status_cache[calls] = self._compute_site_status(calls)
            return self._site_status_cache[calls]

    def _compute_site_status(self, calls: Calls) -> _SiteStatus:
        reason = calls.reason.copy()
        if self._exclude_list is not None:
            reason[self._exclude_list.match_sites(calls.sites) & (reason == PASSED)] = EXCLUDED
        if self._conditioned_names is not None:
            reason[to_bools(pc.is_in(calls.sites.format_names(), self._conditioned_names))] = CONDITIONED
        is_eligible = reason == PASSED
        is_extracted = np.zeros(len(calls), np.bool_)
        if self._extract_list is not None:
            is_extracted = self._extract_list.match_sites(calls.sites)
            reason[~is_extracted & (is_eligible | (reason == EXCLUDED))] = NOT_EXTRACTED
        reference_maf = None if self.reference is None else self.reference.find_frequencies(calls.sites)
        return _SiteStatus(reason, is_eligible, is_extracted, reference_maf)


@kernel
def _sum_calls(entries: CallEntries, member_index: Ints32, is_sex_linked: Bools, sample_ploidy: Bytes) -> _CallTotals:
    row_count = len(is_sex_linked)
    totals = _CallTotals(
        dose_sum=np.zeros(row_count),
        allele_count=np.zeros(row_count),
        uncalled_allele_count=np.zeros(row_count, np.int64),
        missing_count=np.zeros(row_count, np.int64),
        entry_count=np.zeros(row_count, np.int64),
    )
    for row in range(row_count):
        dose_sum = 0.0
        doubled_allele_count = 0.0
        uncalled_allele_count = 0
        missing_count = 0
        entry_count = 0
        for entry in range(np.uint64(entries.start[row]), np.uint64(entries.start[row + 1])):
            sample = np.uint32(entries.sample[entry])
            ploidy = to_int64(entries.ploidy[entry])
            is_member = to_int64(member_index[sample] >= 0)  # a factor of 0 or 1, which avoids a branch
            dose = np.float64(entries.dose[entry]) * is_member
            dose_sum += dose
            doubled_allele_count += dose * ploidy
            default_ploidy = to_int64(sample_ploidy[sample]) if is_sex_linked[row] else 2
            uncalled_allele_count += is_member * (default_ploidy - ploidy)
            missing_count += is_member * (ploidy == 0)
            entry_count += is_member
        totals.dose_sum[row] = dose_sum
        totals.allele_count[row] = doubled_allele_count / 2
        totals.uncalled_allele_count[row] = uncalled_allele_count
        totals.missing_count[row] = missing_count
        totals.entry_count[row] = entry_count
    return totals


@kernel
def _build_minor_carriers(
    entries: CallEntries, member_index: Ints32, member_count: int, rows: Ints, needs_flip: Bools, totals: _CallTotals
) -> Carriers:
    """Return the carriers at `rows`. Where `needs_flip`, the minor allele is not the one that `entries` counts."""
    # With one spare element, each entry can be written to both lists and retained in one, which avoids a branch.
    carrier_capacity = 1
    missing_capacity = 1
    for k, row in enumerate(rows):
        carrier_capacity += (member_count if needs_flip[k] else totals.entry_count[row]) - totals.missing_count[row]
        missing_capacity += totals.missing_count[row]
    start = np.zeros(len(rows) + 1, np.int64)
    sample = np.empty(carrier_capacity, np.int32)
    dose = np.empty(carrier_capacity, np.float32)
    missing_start = np.zeros(len(rows) + 1, np.int64)
    missing_sample = np.empty(missing_capacity, np.int32)
    mean_dose = np.empty(len(rows))
    carrier_count = 0
    missing_count = 0
    for k, row in enumerate(rows):
        is_flipped = needs_flip[k]
        next_member = 0  # after a flip, each member without an entry is homozygous for the minor allele
        for entry in range(np.uint64(entries.start[row]), np.uint64(entries.start[row + 1])):
            member = member_index[np.uint32(entries.sample[entry])]
            minor_dose = entries.dose[entry]
            is_called = entries.ploidy[entry] > 0
            if is_flipped and member >= 0:
                for homozygote in range(next_member, member):
                    sample[carrier_count] = homozygote
                    dose[carrier_count] = 2
                    carrier_count += 1
                next_member = member + 1
                minor_dose = np.float32(2) - minor_dose
            sample[np.uint64(carrier_count)] = member
            dose[np.uint64(carrier_count)] = minor_dose
            missing_sample[np.uint64(missing_count)] = member
            carrier_count += (member >= 0) & is_called & (minor_dose > 0)
            missing_count += (member >= 0) & (not is_called)
        for homozygote in range(next_member, member_count if is_flipped else 0):
            sample[carrier_count] = homozygote
            dose[carrier_count] = 2
            carrier_count += 1
        start[k + 1] = carrier_count
        missing_start[k + 1] = missing_count
        called_count = member_count - totals.missing_count[row]
        minor_dose_sum = 2 * called_count - totals.dose_sum[row] if is_flipped else totals.dose_sum[row]
        mean_dose[k] = minor_dose_sum / called_count
    return Carriers(
        start=start,
        sample=sample[:carrier_count],
        dose=dose[:carrier_count],
        missing_start=missing_start,
        missing_sample=missing_sample[:missing_count],
        mean_dose=mean_dose,
    )
