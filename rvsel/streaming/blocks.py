"""A batch of genotypes after the variant filters."""

from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Bools
from rvsel.core.variants import Sites
from rvsel.genotypes.candidate_genotypes import FilteredCandidates
from rvsel.genotypes.filters import FilterResult


@dataclass(frozen=True)
class FilteredBlock:
    """One or more sites of one contig, and the result of the filters in each sample set."""

    sites: Sites
    filter_results: list[FilterResult]
    progress: float | None  # the fraction of the requested input that has been read, if known
    is_extracted: Bools  # whether --extract names each site
    candidates: tuple[FilteredCandidates, ...] = ()  # for each sample set, in a pass with tiles
    candidate_cost: int = 0  # the approximate memory of `candidates`, in carrier entries

    @property
    def last_position(self) -> int:
        return int(self.sites.position[-1])

    def select_sites(self, is_selected: Bools) -> "FilteredBlock":
        """Return the block of the selected sites, of which there must be at least one, without candidates."""
        if is_selected.all():
            return replace(self, candidates=(), candidate_cost=0)
        new_row = np.cumsum(is_selected) - 1
        filter_results = []
        for result in self.filter_results:
            is_variant_selected = is_selected[result.passed_rows]
            selected_result = replace(
                result,
                variants=result.variants.take(np.flatnonzero(is_variant_selected)),
                passed_rows=new_row[result.passed_rows[is_variant_selected]],
                reason=result.reason[is_selected],
            )
            filter_results.append(selected_result)
        return FilteredBlock(
            self.sites.take(np.flatnonzero(is_selected)), filter_results, self.progress, self.is_extracted[is_selected]
        )
