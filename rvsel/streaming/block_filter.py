"""Apply the variant filters to a batch, in each sample set."""

from typing import Protocol

from rvsel.genotypes.calls import Calls
from rvsel.genotypes.candidate_genotypes import filter_with_candidates
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.request import ReadRequest
from rvsel.streaming.blocks import FilteredBlock
from rvsel.traits.cohort import Cohort


class BlockFilter(Protocol):
    """Several threads may call `filter_block` at once."""

    variant_filter: VariantFilter
    sample_set_count: int

    def make_request(self) -> ReadRequest:
        """Return the samples to read, and the frequency above which their calls need not be sparse."""

    def filter_block(self, calls: Calls, has_candidates: bool) -> FilteredBlock: ...


class GenotypeBlockFilter:
    """Filters in the sample sets of `cohort`. In a pass with tiles, candidates above `packed_maf` stay packed."""

    def __init__(self, cohort: Cohort, variant_filter: VariantFilter, packed_maf: float = 0.5) -> None:
        self.variant_filter = variant_filter
        self.sample_set_count = len(cohort.sample_sets)
        self._cohort = cohort
        self._packed_maf = packed_maf
        self._members_by_sample_set = [sample_set.members for sample_set in cohort.sample_sets]

    def make_request(self) -> ReadRequest:
        filters = self.variant_filter.filters
        min_member_count = min(map(len, self._members_by_sample_set))
        # A MAC above the limit in every sample set follows from a MAF above this one.
        mac_as_maf = max(filters.max_mac, default=0) / (2 * min_member_count)
        return ReadRequest(
            samples=self._cohort.samples,
            sex=self._cohort.sex,
            max_maf=0.5 if filters.af_file else max([*filters.maf_limits, mac_as_maf]),
            max_sparse_maf=self._packed_maf,
            min_member_count=min_member_count,
        )

    def filter_block(self, calls: Calls, has_candidates: bool) -> FilteredBlock:
        variant_filter = self.variant_filter
        is_extracted = variant_filter.mark_extracted(calls)
        if not has_candidates:
            results = [variant_filter.filter_calls(calls, members) for members in self._members_by_sample_set]
            return FilteredBlock(calls.sites, results, calls.progress, is_extracted)
        pairs = [
            filter_with_candidates(variant_filter, calls, members, self._packed_maf)
            for members in self._members_by_sample_set
        ]
        return FilteredBlock(
            sites=calls.sites,
            filter_results=[result for result, _ in pairs],
            progress=calls.progress,
            is_extracted=is_extracted,
            candidates=tuple(candidates for _, candidates in pairs),
            candidate_cost=calls.memory_cost,
        )
