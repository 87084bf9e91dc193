"""Match the regions against the sites alone, which is quick and needs no genotypes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS
from rvsel.core.contig_groups import list_contigs
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.spans import CONTIG_END
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.regions.base import ContigRegionIndex
from rvsel.streaming.diagnostics import check_matches, format_mask_advice
from rvsel.streaming.exclusion_log import make_absent_rows
from rvsel.streaming.id_resolver import VariantIdResolver
from rvsel.streaming.match_summary import summarize_matches
from rvsel.streaming.region_trackers import create_tracker


@dataclass(frozen=True)
class SitePrecheck:
    """How the regions match all sites of the input, before any filter."""

    counts: RunCounts  # without filter counts
    mask_names: tuple[str, ...]  # without the MAF limits, which need genotypes
    matched_region_count: int  # of the regions that contain a site
    absent_rows: list[pa.Table]  # the excluded rows of the listed variants that the sites lack

    def check_matches(self, allow_unmatched: bool) -> None:
        """Raise the `DataError` with which a run would end, as far as the sites determine it."""
        check_matches(self.counts, allow_unmatched, self.absent_rows)
        if not self.counts.members_by_mask.total():
            raise DataError(f"Every mask is empty. {format_mask_advice(self.counts)}")


def match_all_sites(
    all_batches: Iterable[Sites],
    resolver: VariantIdResolver,
    mask_names: tuple[str, ...],
    diagnostics: Mapping[Diagnostic, tuple[str, ...]],
) -> SitePrecheck:
    """Match every site of the input against the genes or sets of `resolver`, whose IDs this resolves.

    `mask_names` are in the order of the mask bits. `diagnostics` are added to the counts.
    """
    counter = _SiteMatchCounter(mask_names)
    contigs = []
    for contig, batches in resolver.iterate_resolved_contigs(all_batches):
        contigs.append(contig)
        counter.counts.contigs += len(list_contigs(contig))
        counter.add_contig(resolver.definitions.build_index(contig), batches)
    absent_rows, counts, _ = summarize_matches(resolver.definitions, diagnostics, contigs, counter.first_sites)
    counts.add_counts(counter.counts)
    return SitePrecheck(
        counts=counts,
        mask_names=mask_names,
        matched_region_count=counter.matched_region_count,
        absent_rows=[*counter.absent_rows, absent_rows],
    )


class _SiteMatchCounter:
    def __init__(self, mask_names: tuple[str, ...]) -> None:
        self._mask_names = mask_names
        self.counts = RunCounts()
        self.matched_region_count = 0
        self.absent_rows: list[pa.Table] = []
        self.first_sites: Sites | None = None

    def add_contig(self, index: ContigRegionIndex, batches: Iterable[Sites]) -> None:
        tracker = create_tracker(index)
        matched_regions = [EMPTY_INTS]
        for sites in batches:
            if self.first_sites is None:
                self.first_sites = sites
            memberships = index.match_sites(sites)
            matched_regions.append(np.flatnonzero(np.bincount(tracker.record_memberships(sites, memberships))))
            self.counts.variants += int(np.count_nonzero(np.bincount(memberships.row)))
            for mask_index, mask in enumerate(self._mask_names):
                self.counts.members_by_mask[mask] += int(((memberships.mask_bits >> mask_index) & 1).sum())

        is_reported = tracker.mark_reported_regions()
        self.matched_region_count += int(is_reported[np.unique(np.concatenate(matched_regions))].sum())
        self.counts.regions += int(is_reported.sum())
        absent = tracker.find_absent_variants(-1, CONTIG_END)
        if absent is not None:
            self.absent_rows.append(make_absent_rows(absent.names))
            self.counts.absent_variants += len(absent.names)
