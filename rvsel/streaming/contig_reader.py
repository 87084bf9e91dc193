"""Match the blocks of one pass against the regions, and group them by contig."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from rvsel.core.arrays import EMPTY_INTS, Bools
from rvsel.core.contig_groups import iterate_spans, list_contigs
from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.core.spans import CONTIG_END, ContigPartition, Span
from rvsel.regions.base import ContigRegionIndex
from rvsel.regions.memberships import Memberships
from rvsel.streaming.block_reader import FilteredBlockReader
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.candidate_batches import CandidateBatch, build_candidate_batch
from rvsel.streaming.contig_joiner import JoinScope
from rvsel.streaming.exclusion_log import BlockFilterSummary, summarize_block
from rvsel.streaming.id_buffer import MatchTask, iterate_resolved_blocks
from rvsel.streaming.id_resolver import VariantIdResolver
from rvsel.streaming.partitioning import plan_next_partition, require_resume_contig
from rvsel.streaming.tiling import TileGrid


class MatchedBlock(NamedTuple):
    block: FilteredBlock
    memberships: Memberships
    summary: BlockFilterSummary

    @property
    def contig(self) -> str:
        return self.block.sites.contig


PassInput = MatchedBlock | CandidateBatch


class PartitionInput(NamedTuple):
    """What a `ContigPass` consumes. `blocks` is valid only until the next partition is requested."""

    partition: ContigPartition
    # For a pipe with variant IDs, the index is complete only once `blocks` has yielded a `MatchedBlock`.
    get_index: Callable[[], ContigRegionIndex]
    blocks: Iterable[PassInput]


class BlockMatcher:
    """Matches the blocks of one pass on the `workers`, building each contig's index once."""

    def __init__(
        self, reader: FilteredBlockReader, resolver: VariantIdResolver, workers: Workers, grid: TileGrid | None
    ) -> None:
        self.grid = grid
        self.joiner = reader.joiner
        self._variant_ranges = IntervalSet(resolver.definitions.variant_spans)
        self._lists_variants = resolver.definitions.lists_variants
        self._has_windows = resolver.definitions.covers_all_variants
        self._reader = reader
        self._resolver = resolver
        self._workers = workers
        self._index_by_contig: dict[str, ContigRegionIndex] = {}

    def get_index(self, contig: str) -> ContigRegionIndex:
        if contig not in self._index_by_contig:
            self._index_by_contig[contig] = self._resolver.definitions.build_index(contig)
        return self._index_by_contig[contig]

    def get_read_spans(self) -> tuple[Span, ...] | None:
        """Return the spans outside which no variant is needed, or None if there are none."""
        spans = self._resolver.definitions.variant_spans
        return spans if spans is None or self.grid is None else tuple(map(self.grid.pad_span, spans))

    def iterate_contigs(
        self, spans: tuple[Span, ...] | None, scope: JoinScope
    ) -> Iterator[tuple[str, Iterable[PassInput]]]:
        """Read `spans`, or everything for None, and yield each contig that has variants there with its blocks."""
        # A pipe yields every site, whatever spans were requested.
        read_ranges = IntervalSet(self.get_read_spans())
        blocks = (block for block in self._reader.iterate_blocks(spans, scope) if _mark_sites(block, read_ranges).any())
        if self._resolver.needs_sites:
            tasks = iterate_resolved_blocks(blocks, self._resolver, self.get_index)
        else:
            tasks = (MatchTask(block, self.get_index(block.sites.contig)) for block in blocks)
        results = chain.from_iterable(self._workers.map(self._match_block, tasks))
        for contig, group in groupby(results, lambda result: result.contig):
            contig_results = self._drop_flank_only_contig(group)
            if contig_results is not None:
                yield contig, contig_results

    def _drop_flank_only_contig(self, results: Iterator[PassInput]) -> Iterator[PassInput] | None:
        """Return all `results` of a contig, or None if it has variants only in the flanks of --range."""
        if self._variant_ranges.is_unrestricted:
            return results
        leading_results: deque[PassInput] = deque()
        for result in results:
            leading_results.append(result)
            if isinstance(result, MatchedBlock):
                return chain((leading_results.popleft() for _ in range(len(leading_results))), results)
        return None

    def _match_block(self, task: MatchTask) -> list[PassInput]:
        block = task.block
        results: list[PassInput] = []
        memberships = None
        member_positions = EMPTY_INTS
        if (is_in_range := _mark_sites(block, self._variant_ranges)).any():
            region_block = block.select_sites(is_in_range)
            memberships = task.region_index.match_sites(region_block.sites)
            summary = summarize_block(region_block, memberships, lists_common_variants=self._lists_variants)
            member_positions = summary.member_positions
            if task.is_for_regions:
                results.append(MatchedBlock(region_block, memberships, summary))
        if block.candidates:
            results.append(build_candidate_batch(block, None if self._has_windows else memberships, member_positions))
        return results


class ContigReader(ABC):
    """One pass over the genotypes, as a sequence of partitions."""

    @property
    @abstractmethod
    def contigs(self) -> list[str]:
        """The contigs of the whole input, in order. The list is complete once `iterate_partitions` is exhausted."""

    @abstractmethod
    def iterate_partitions(self) -> Iterator[PartitionInput]: ...


class PlannedContigReader(ContigReader):
    """Reads only the intervals that `partitions` need, from a file whose `contigs` are known."""

    def __init__(self, matcher: BlockMatcher, contigs: list[str], partitions: list[ContigPartition]) -> None:
        self._matcher = matcher
        self._contigs = contigs
        self._partition_by_contig = {partition.contig: partition for partition in partitions}
        # Only the first and the last partition can be a part of a contig, and the first is never in a group.
        ends_inside_contig = bool(partitions) and partitions[-1].end < CONTIG_END
        self._scope = JoinScope(list(self._partition_by_contig), partitions[-1].contig if ends_inside_contig else None)

    @property
    def contigs(self) -> list[str]:
        return self._contigs

    def iterate_partitions(self) -> Iterator[PartitionInput]:
        planned_contigs = self._scope.planned_contigs
        rank_by_contig = {contig: rank for rank, contig in enumerate(planned_contigs)}
        next_rank = 0
        for contig, blocks in self._matcher.iterate_contigs(self._list_spans(), self._scope):
            names = list_contigs(contig)
            yield from self._iterate_empty_partitions(next_rank, rank_by_contig[names[0]])
            yield self._make_input(contig, blocks)
            next_rank = rank_by_contig[names[-1]] + 1
            if next_rank == len(planned_contigs):
                return  # the last partition may have left blocks unread
        yield from self._iterate_empty_partitions(next_rank, len(planned_contigs))

    def _iterate_empty_partitions(self, first: int, stop: int) -> Iterator[PartitionInput]:
        """Yield the planned contigs `first:stop`, which have no variants in their spans."""
        for contig in self._matcher.joiner.group_contigs(self._scope, first, stop):
            yield self._make_input(contig, blocks=())

    def _make_input(self, contig: str, blocks: Iterable[PassInput]) -> PartitionInput:
        return PartitionInput(self._get_partition(contig), partial(self._matcher.get_index, contig), blocks)

    def _get_partition(self, contig: str) -> ContigPartition:
        """A group is not among the planned partitions, and is always whole."""
        return self._partition_by_contig.get(contig, ContigPartition(contig))

    def _list_spans(self) -> tuple[Span, ...]:
        grid = self._matcher.grid
        spans: list[Span] = []
        for contig in self._matcher.joiner.group_contigs(self._scope):
            partition = self._get_partition(contig)
            index = self._matcher.get_index(contig)
            intervals = (
                index.get_read_intervals(partition) if grid is None else grid.get_read_intervals(partition, index)
            )
            spans.extend(iterate_spans(contig, *intervals))
        return tuple(spans)


class SequentialContigReader(ContigReader):
    """Reads the input from its start, and skips what precedes the checkpoint `after`."""

    def __init__(self, matcher: BlockMatcher, after: tuple[str, int] | None) -> None:
        self._matcher = matcher
        self._after = after
        self._contigs: list[str] = []

    @property
    def contigs(self) -> list[str]:
        return self._contigs

    def iterate_partitions(self) -> Iterator[PartitionInput]:
        scope = JoinScope(split_contig=None if self._after is None else self._after[0])
        for contig, blocks in self._matcher.iterate_contigs(self._matcher.get_read_spans(), scope):
            partition = plan_next_partition(contig, self._contigs, self._after)
            self._contigs.extend(list_contigs(contig))
            if partition is not None:
                yield PartitionInput(partition, partial(self._matcher.get_index, contig), blocks)
        if self._after is not None:
            resume_contig, _ = self._after
            require_resume_contig(resume_contig, self._contigs)


def _mark_sites(block: FilteredBlock, ranges: IntervalSet) -> Bools:
    return ranges.has_overlap(block.sites.contig, block.sites.position, block.sites.position)
