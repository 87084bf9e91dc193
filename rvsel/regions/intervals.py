"""Regions that are unions of intervals, such as the exons of genes."""

import logging
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, encode_dictionary, to_bools
from rvsel.core.contig_groups import list_contigs, to_axis_positions
from rvsel.core.formatting import format_truncated_list
from rvsel.core.grouping import encode_pairs, expand_ranges, find_first_rows, mark_run_starts
from rvsel.core.intervals import assign_clusters, compute_extents
from rvsel.core.run_counts import RunCounts
from rvsel.regions.base import RegionDefinitions, UnmatchedSummary
from rvsel.regions.contig_column import encode_contigs
from rvsel.regions.filters import RegionFilter
from rvsel.regions.formats.schemas import format_integers, get_column
from rvsel.regions.interval_index import IntervalIndex, RegionExtents, RegionIntervals

log = logging.getLogger(__name__)

# Lengths in bases.
SPLICE_SITE_LENGTH = 2
MAX_INTRON_LENGTH = 1_200_000  # in humans
_MAX_TRANSCRIPT_GAP = 100_000  # transcripts of one name that lie further apart are copies of a gene


class IntervalDefinitions(RegionDefinitions):
    """One region for each locus of each name.

    Parameters
    ----------
    table
        The intervals, with the columns `name`, `contig`, `start`, `end` and `transcript`.
    region_filter
        Selects among the loci.
    includes_introns
        Whether a region covers its whole extent, and not only its intervals.
    max_gap
        Intervals of one transcript that are more bases apart than this belong to different loci.
    """

    def __init__(self, table: pa.Table, region_filter: RegionFilter, includes_introns: bool, max_gap: int) -> None:
        self._region_filter: Final = region_filter
        interval_contigs = encode_contigs(get_column(table, "contig"), region_filter.contig_naming)
        interval_contigs = interval_contigs.merge_pseudoautosomal_contigs()
        locus = _assign_loci(table, interval_contigs.code, max_gap)
        start, end = _pad_exons(table)

        first_rows = find_first_rows(locus)
        locus_start, locus_end = compute_extents(locus, start, end)
        self._locus_start: Final = locus_start
        self._locus_end: Final = np.maximum(locus_start, locus_end)  # a zero-length interval ends before its start
        self.max_position = int(self._locus_end.max(initial=0))
        self._locus_contigs: Final = interval_contigs.take_rows(first_rows)
        original_names = get_column(table, "name").take(first_rows)
        self.names: Final = self._rename_duplicates(original_names)
        is_original_name_requested = region_filter.mark_requested_names(original_names)
        self._is_requested: Final = is_original_name_requested | region_filter.mark_requested_names(self.names)

        if includes_introns:
            intervals = RegionIntervals(locus_start, locus_end, np.arange(len(first_rows)))
        else:
            intervals = RegionIntervals(start, end, locus)
        self._intervals: Final = _merge_and_sort_intervals(intervals, self._locus_contigs.code)
        self._contig_offsets: Final = np.searchsorted(
            self._locus_contigs.code[self._intervals.region], np.arange(len(self._locus_contigs.keys) + 1)
        )

    def build_index(self, contig: str) -> IntervalIndex:
        """A pseudoautosomal contig takes the regions of X, of which only the matched ones give rows."""
        naming = self._region_filter.contig_naming
        chromosome_keys = map(naming.get_chromosome_key, list_contigs(contig))
        codes = np.array([self._locus_contigs.code_by_key.get(key, -1) for key in chromosome_keys])
        first_rows = np.where(codes >= 0, self._contig_offsets[codes], 0)
        contig_index, rows = expand_ranges(first_rows, self._contig_offsets[codes + 1])

        locus = self._intervals.region[rows]
        locus_start = to_axis_positions(contig, contig_index, self._locus_start[locus])
        locus_end = to_axis_positions(contig, contig_index, self._locus_end[locus])
        is_in_range = self._region_filter.ranges.has_overlap(contig, locus_start, locus_end)
        selected = np.flatnonzero(self._is_requested[locus] & is_in_range)
        loci, first_selected, region = np.unique(locus[selected], return_index=True, return_inverse=True)
        extents = RegionExtents(
            names=self.names.take(loci),
            start=locus_start[selected[first_selected]],
            end=locus_end[selected[first_selected]],
            is_start_final=np.ones(len(loci), bool),
        )
        intervals = RegionIntervals(
            start=to_axis_positions(contig, contig_index[selected], self._intervals.start[rows[selected]]),
            end=to_axis_positions(contig, contig_index[selected], self._intervals.end[rows[selected]]),
            region=region,
        )
        return IntervalIndex(extents, intervals, omits_empty_regions=naming.is_pseudoautosomal(contig))

    def get_contig_keys(self) -> list[str]:
        contigs = self._locus_contigs
        return [contigs.keys[code] for code in np.unique(contigs.code[self._is_requested])]

    def summarize_unmatched(self, contigs: list[str]) -> UnmatchedSummary:
        is_on_other_contig = self._is_requested & ~self._locus_contigs.mark_chromosome_rows(contigs)
        counts = RunCounts(regions_on_other_contigs=int(is_on_other_contig.sum()))
        return UnmatchedSummary(pa.array([], pa.string()), counts)

    def _rename_duplicates(self, names: pa.Array) -> pa.Array:
        """Return distinct names for the loci, of the form NAME@CONTIG:START where a name repeats.

        The first locus on the contig with the shortest key keeps the name, which prefers a primary contig to a patch.
        """
        contigs = self._locus_contigs
        codes_by_preference = sorted(
            range(len(contigs.keys)), key=lambda code: (len(contigs.keys[code]), contigs.keys[code])
        )
        contig_rank = np.argsort(codes_by_preference)
        name_code, _ = encode_dictionary(names)
        order = np.lexsort((self._locus_start, contig_rank[contigs.code], name_code))
        is_duplicate = np.empty(len(names), bool)
        is_duplicate[order] = ~mark_run_starts(name_code[order])
        if not is_duplicate.any():
            return names

        contig_name = pa.array(contigs.short_names).take(contigs.code)
        start_text = format_integers(self._locus_start)
        qualified_names = pc.binary_join_element_wise(names, "@", contig_name, ":", start_text, "")
        is_reported = is_duplicate & self._region_filter.mark_requested_names(names)
        if reported_names := qualified_names.filter(is_reported).to_pylist():
            log.warning(
                "%d regions have the same name as a region at another locus, and are analysed separately as %s.",
                len(reported_names),
                format_truncated_list(reported_names, 3),
            )
        return pc.if_else(pa.array(is_duplicate), qualified_names, names)


def _assign_loci(table: pa.Table, contig_code: Ints, max_gap: int) -> Ints:
    """Return the locus of each interval, numbered from 0."""
    start = table["start"].to_numpy()
    end = table["end"].to_numpy()
    name_code, _ = encode_dictionary(get_column(table, "name"))
    transcript_code, _ = encode_dictionary(get_column(table, "transcript"))
    gene = encode_pairs(name_code, contig_code)
    transcript = encode_pairs(gene, transcript_code + 1)
    cluster = assign_clusters(transcript, start, end, max_gap)
    cluster_start, cluster_end = compute_extents(cluster, start, end)
    cluster_locus = assign_clusters(gene[find_first_rows(cluster)], cluster_start, cluster_end, _MAX_TRANSCRIPT_GAP)
    return cluster_locus[cluster]


def _pad_exons(table: pa.Table) -> tuple[Ints, Ints]:
    """Return the starts and ends of the intervals, extended by the splice sites if they belong to a transcript."""
    start = table["start"].to_numpy()
    end = table["end"].to_numpy()
    is_exon = to_bools(get_column(table, "transcript").is_valid())
    padding = np.where(is_exon, SPLICE_SITE_LENGTH, 0)
    return np.maximum(start - padding, np.minimum(start, 1)), end + padding


def _merge_and_sort_intervals(intervals: RegionIntervals, region_contig_code: Ints) -> RegionIntervals:
    """Merge the overlapping or adjacent `intervals` of each region, and sort them by contig and start."""
    cluster = assign_clusters(intervals.region, intervals.start, intervals.end, 1)
    start, end = compute_extents(cluster, intervals.start, intervals.end)
    region = intervals.region[find_first_rows(cluster)]
    order = np.lexsort((start, region_contig_code[region]))
    return RegionIntervals(start[order], end[order], region[order])
