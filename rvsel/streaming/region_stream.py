"""Turn one read of the genotypes into batches of regions, for a whole run, a chunk or the rest of a killed run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from rvsel.core.contig_groups import list_contigs
from rvsel.core.parallel import Workers
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.spans import CONTIG_END
from rvsel.core.variants import Variants
from rvsel.errors import UsageError
from rvsel.genotypes.source import VariantSource
from rvsel.regions.consequences import LabelField
from rvsel.regions.load import load_regions
from rvsel.settings.regions import Regions
from rvsel.streaming.block_filter import BlockFilter
from rvsel.streaming.block_reader import FilteredBlockReader
from rvsel.streaming.contig_joiner import ContigJoiner, JoinScope
from rvsel.streaming.contig_pass import ContigPass
from rvsel.streaming.contig_reader import BlockMatcher, ContigReader, PlannedContigReader, SequentialContigReader
from rvsel.streaming.diagnostics import check_matches
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile
from rvsel.streaming.id_resolver import VariantIdResolver
from rvsel.streaming.match_summary import summarize_matches
from rvsel.streaming.partitioning import PartitionPlanner
from rvsel.streaming.site_precheck import SitePrecheck, match_all_sites
from rvsel.streaming.tiling import TileGrid


class RegionStream:
    """The regions of a run, as batches of filtered variants. The constructor reads the region files.

    Use it from one thread. A file can be iterated over repeatedly, a pipe once.

    Parameters
    ----------
    source
        The open genotypes, or exported scores.
    block_filter
        Variants are filtered and grouped separately in its sample sets. Its frequency limits multiply the masks.
    regions
        The region and mask options.
    workers
        The threads that decode, filter and match the blocks.
    timeout_seconds
        If given, a pass ends as if the input had ended, this long after its first block. See `timeout_position`.
    flank
        If given, a pass also yields each `Tile` that is within this many bases of a site in a region.
    groups_contigs
        Whether the events of consecutive small contigs may have a `ContigGroup` as their contig.
    exported_labels
        The labels that came with the scores of `source`.
    """

    def __init__(
        self,
        source: VariantSource,
        block_filter: BlockFilter,
        regions: Regions,
        workers: Workers,
        timeout_seconds: float | None = None,
        flank: int | None = None,
        groups_contigs: bool = False,
        exported_labels: LabelField | None = None,
    ) -> None:
        variant_filter = block_filter.variant_filter
        filters = variant_filter.filters
        loaded = load_regions(
            regions, filters.maf_limits, source.get_annotation_fields(), source.contig_naming, exported_labels
        )
        self._source = source
        self._workers = workers
        self._requested_ranges = regions.range
        self._masks = replace(loaded.masks, mac_limits=tuple(sorted(set(filters.max_mac))))
        self._region_diagnostics = loaded.diagnostics
        self._resolver = VariantIdResolver(loaded.definitions, has_ranges=bool(regions.range))
        self._grid = None if flank is None else TileGrid(flank)
        self._reference = variant_filter.reference
        self._joiner = ContigJoiner(loaded.definitions, 1 if self._grid is None else self._grid.length, groups_contigs)
        self._block_reader = FilteredBlockReader(
            source=source,
            block_filter=block_filter,
            workers=workers,
            annotation_field=loaded.definitions.annotation_field,
            timeout_seconds=timeout_seconds,
            reads_candidates=flank is not None,
            joiner=self._joiner,
        )

    @property
    def mask_names(self) -> tuple[str, ...]:
        """The mask of each of a region's rows in a `RegionBatch`."""
        return self._masks.names

    @property
    def labels_by_mask(self) -> Mapping[str, tuple[str, ...]]:
        return self._masks.labels_by_mask

    @property
    def has_weights(self) -> bool:
        """Whether the region or annotation files supply `RegionBatch.weights`."""
        return self._resolver.definitions.has_weights

    @property
    def annotation_field(self) -> str | None:
        """The INFO field that supplies the labels, if any."""
        return self._resolver.definitions.annotation_field

    @property
    def is_seekable(self) -> bool:
        """Whether the input's contigs and their sizes are known without a pass over the genotypes."""
        return self._block_reader.is_seekable

    @property
    def timeout_position(self) -> tuple[str, int] | None:
        """The last contig and position that were read, if a pass ended at `timeout_seconds`."""
        return self._block_reader.timeout_position

    def read_leading_variants(self, count: int) -> list[Variants]:
        """Return for each sample set the input's first `count` passing variants, whatever the chunk or the regions."""
        return self._block_reader.read_leading_variants(count)

    def run_site_precheck(self, allow_unmatched: bool) -> SitePrecheck | None:
        """Match the regions against a .bim or .pvar file, and raise `DataError` for a mismatch before the pass.

        Returns None for other inputs, for windows, and if the genes or masks come from an INFO field.
        """
        definitions = self._resolver.definitions
        needs_annotation = definitions.annotation_field and not definitions.is_annotation_optional
        if definitions.covers_all_variants or needs_annotation or not self._block_reader.has_site_table:
            return None
        if self._source.contig_naming.pseudoautosomal_keys:
            self._resolver.resolve_before_pass(self._block_reader)  # a name on X may stand for a site of a later contig
        precheck = match_all_sites(
            self._block_reader.iterate_sites(),
            self._resolver,
            mask_names=tuple(self._masks.labels_by_mask),
            diagnostics={Diagnostic.REQUESTED_RANGE: self._requested_ranges, **self._region_diagnostics},
        )
        precheck.check_matches(allow_unmatched)
        return precheck

    def get_region_contigs(self) -> list[str]:
        """Return the key of each chromosome that the region file names."""
        return self._resolver.definitions.get_contig_keys()

    def has_regions_on(self, contig: str) -> bool:
        """Return whether the run is known to analyse `contig`, without reading its genotypes."""
        definitions = self._resolver.definitions
        if definitions.covers_all_variants:
            return definitions.needs_contig(contig)
        chromosome_key = self._source.contig_naming.get_chromosome_key(contig)
        return not self._requested_ranges and chromosome_key in definitions.get_contig_keys()

    def get_chunk_bounds(self, chunk: tuple[int, int] | None) -> dict[str, Any]:
        """Return the [contig, position] at which `chunk` starts ("start"), and at which the next one does ("end").

        A value is None for the end of the input. Both are None without a chunk.
        """
        if chunk is None:
            return {"start": None, "end": None}
        first, stop = self._planner.compute_chunk_boundaries(chunk)
        return {"start": self._planner.describe_boundary(first), "end": self._planner.describe_boundary(stop)}

    def iterate_events(
        self, chunk: tuple[int, int] | None = None, after: tuple[str, int] | None = None
    ) -> Iterator[RegionBatch | Checkpoint | Tile]:
        """Read the genotypes once, and yield the regions, the checkpoints between them, and any tiles.

        Parameters
        ----------
        chunk
            (I, N) restricts the pass to the regions that start in chunk I of N, counted from 1.
        after
            The contig and position of a checkpoint. The regions that start at or before it are skipped.
            With `groups_contigs`, the input must then be a file.

        Raises
        ------
        DataError
            If the input has no records, or lacks the contig of `after`.
        UsageError
            If `chunk` is given for a pipe.
        """
        reader = self._open_contig_reader(chunk, after)
        # A partition's last checkpoint waits for the next partition, because the input's last one carries more.
        contig_pass = None
        for partition, get_index, blocks in reader.iterate_partitions():
            if contig_pass is not None:
                yield contig_pass.make_last_checkpoint()
            contig_pass = ContigPass(
                partition=partition,
                get_index=get_index,
                masks=self._masks,
                sample_set_count=self._block_reader.sample_set_count,
                has_weights=self.has_weights,
            )
            yield from contig_pass.iterate_events(blocks, self._grid)

        if contig_pass is not None:
            checkpoint = contig_pass.make_last_checkpoint()
            checkpoint.counts.diagnostics |= self._summarize_reference_matches(chunk, is_resumed=after is not None)
            last_contig = list_contigs(checkpoint.contig)[-1]
            is_input_end = last_contig == reader.contigs[-1] and checkpoint.position == CONTIG_END
            yield self._add_run_summary(checkpoint, reader.contigs) if is_input_end else checkpoint
        elif not reader.contigs:
            # No checkpoint exists that could carry the counts to the check after the run.
            empty_counts = RunCounts(diagnostics={Diagnostic.REQUESTED_RANGE: list(self._requested_ranges)})
            check_matches(empty_counts, allow_unmatched=False)

    @cached_property
    def _planner(self) -> PartitionPlanner:
        if self._source.is_stream:
            raise UsageError("--chunk needs a genotype file, not a pipe. Give the file, or split it with bcftools -r.")
        self._resolver.resolve_before_pass(self._block_reader)
        return PartitionPlanner(self._source.estimate_workload(self._workers), self._resolver.definitions, self._joiner)

    def _open_contig_reader(self, chunk: tuple[int, int] | None, after: tuple[str, int] | None) -> ContigReader:
        matcher = BlockMatcher(self._block_reader, self._resolver, self._workers, self._grid)
        can_skip_variants = after is not None or not self._resolver.definitions.covers_all_variants
        if chunk is not None or (self.is_seekable and can_skip_variants):
            return PlannedContigReader(matcher, self._planner.contigs, self._planner.plan_partitions(chunk, after))
        self._resolver.resolve_before_pass(self._block_reader)
        return SequentialContigReader(matcher, after)

    def _summarize_reference_matches(
        self, chunk: tuple[int, int] | None, is_resumed: bool
    ) -> dict[Diagnostic, list[str]]:
        """Return the diagnostics of --af-file. A resumed pass without a match also reads the part that it skipped."""
        if self._reference is None:
            return {}
        if is_resumed and not self._reference.has_match and not self._source.is_stream:
            partitions = self._open_contig_reader(chunk, after=None).iterate_partitions()
            for _ in chain.from_iterable(partition.blocks for partition in partitions):
                if self._reference.has_match:
                    break
        return self._reference.summarize_matches()

    def _add_run_summary(self, checkpoint: Checkpoint, contigs: list[str]) -> Checkpoint:
        """Return the input's last `checkpoint` with the counts and excluded rows that belong to no position."""
        counts = RunCounts()
        counts.add_counts(checkpoint.counts)
        counts.add_diagnostics(Diagnostic.MASK, self.mask_names)
        counts.add_diagnostics(Diagnostic.REQUESTED_RANGE, self._requested_ranges)
        definitions = self._resolver.definitions
        if definitions.covers_all_variants:
            return replace(checkpoint, counts=counts)
        first_sites = self._block_reader.read_example_sites()
        absent_rows, match_counts, matched_ids = summarize_matches(
            definitions, self._region_diagnostics, list(self._joiner.group_contigs(JoinScope(contigs))), first_sites
        )
        counts.add_counts(match_counts)
        excluded = pa.concat_tables([checkpoint.excluded, absent_rows])
        return replace(checkpoint, counts=counts, excluded=excluded, matched_ids=matched_ids)
