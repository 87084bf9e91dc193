"""One pass over a partition of a contig: it takes matched blocks, and yields batches and checkpoints."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from rvsel.core.contig_groups import ContigGroup, list_contigs, split_axis_positions
from rvsel.core.run_counts import RunCounts
from rvsel.core.spans import CONTIG_END, ContigPartition
from rvsel.regions.base import ContigRegionIndex
from rvsel.regions.masks import Masks
from rvsel.regions.windows import WindowIndex
from rvsel.streaming.contig_reader import MatchedBlock, PassInput
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile
from rvsel.streaming.exclusion_log import ExclusionLog, make_absent_rows
from rvsel.streaming.grouper import Grouper, GrouperEvent, SegmentEnd
from rvsel.streaming.region_grouper import RegionGrouper
from rvsel.streaming.region_trackers import create_tracker
from rvsel.streaming.tiling import TileGrid, TileQueue
from rvsel.streaming.window_grouper import ContigGroupWindowGrouper, WindowGrouper


class ContigPass:
    """Groups the blocks of `partition` into the regions of `get_index`, and counts what it reads and emits."""

    def __init__(
        self,
        partition: ContigPartition,
        get_index: Callable[[], ContigRegionIndex],
        masks: Masks,
        sample_set_count: int,
        has_weights: bool,
    ) -> None:
        self._partition = partition
        self._mask_names = masks.names
        self._get_index = get_index
        self._masks = masks
        self._sample_set_count = sample_set_count
        self._has_weights = has_weights
        self._exclusion_log = ExclusionLog(partition.after)
        self._emitted_counts = RunCounts()  # since the last checkpoint
        self._progress: float | None = None
        self._is_group = isinstance(partition.contig, ContigGroup)
        self._last_position_by_index: dict[int, int] = {}  # of each contig of a group that has a site

    @cached_property
    def _grouper(self) -> Grouper:
        index = self._get_index()
        if isinstance(index, WindowIndex) and self._is_group:
            return ContigGroupWindowGrouper(index, self._masks)
        if isinstance(index, WindowIndex):
            return WindowGrouper(self._partition, index, self._masks, self._sample_set_count)
        return RegionGrouper(
            self._partition,
            create_tracker(index),
            self._masks,
            sample_set_count=self._sample_set_count,
            has_weights=self._has_weights,
        )

    def iterate_events(
        self, blocks: Iterable[PassInput], grid: TileGrid | None
    ) -> Iterator[RegionBatch | Checkpoint | Tile]:
        """Yield all events but the last checkpoint, and read no more of `blocks` than the regions and tiles need."""
        tiles = None if grid is None else self._create_tile_queue(grid)
        has_open_regions = True
        for block in blocks:
            if isinstance(block, MatchedBlock):
                if has_open_regions:
                    self._record_block(block)
                    yield from self._emit_events(self._grouper.add_block(block.block, block.memberships), tiles)
                    has_open_regions = not self._grouper.is_done
            elif tiles is not None:
                if not has_open_regions:
                    tiles.close_regions()
                yield from tiles.add_candidates(block)
            if not has_open_regions and (tiles is None or tiles.is_done):
                break
        yield from self._emit_events(self._grouper.finish_partition(), tiles)
        if tiles is not None:
            yield from tiles.finish_partition()

    def _record_block(self, block: MatchedBlock) -> None:
        self._exclusion_log.add_summary(block.summary)
        self._progress = block.block.progress
        if self._is_group:
            contig_index, position = split_axis_positions(block.contig, block.summary.site_positions)
            self._last_position_by_index.update(zip(contig_index.tolist(), position.tolist(), strict=True))

    def _create_tile_queue(self, grid: TileGrid) -> TileQueue:
        partition = self._partition
        if partition.end == CONTIG_END:
            return TileQueue(grid, partition, last_tile=CONTIG_END // grid.length)
        return TileQueue(grid, partition, grid.find_last_tile(partition, self._get_index()))

    def _emit_events(
        self, events: Iterable[GrouperEvent], tiles: TileQueue | None
    ) -> Iterator[RegionBatch | Checkpoint]:
        if self._is_group:  # a run cannot resume at a position of its axis
            events = (event for event in events if not isinstance(event, SegmentEnd))
        for event in map(self._handle_event, events):
            yield from (event,) if tiles is None else tiles.add_event(event)

    def make_last_checkpoint(self) -> Checkpoint:
        """A contig is counted by the partition that contains its end."""
        names = list_contigs(self._partition.contig)
        if self._partition.end == CONTIG_END:
            self._emitted_counts.contigs += len(names)
        checkpoint = self._make_checkpoint(self._partition.end)
        if not self._is_group:
            return checkpoint
        last_positions = {names[index]: position for index, position in self._last_position_by_index.items()}
        last_position = last_positions.pop(names[-1], 0)
        return replace(checkpoint, last_position=last_position, earlier_last_positions=last_positions)

    def _handle_event(self, event: GrouperEvent) -> RegionBatch | Checkpoint:
        if isinstance(event, SegmentEnd):
            return self._make_checkpoint(event.position)
        self._count_batch(event)
        return event

    def _count_batch(self, batch: RegionBatch) -> None:
        member_count = np.diff(batch.offsets).reshape(-1, len(self._mask_names))  # regions by masks
        for mask, count in zip(self._mask_names, member_count.sum(axis=0).tolist(), strict=True):
            self._emitted_counts.members_by_mask[mask] += count
        if batch.sample_set == 0:
            self._emitted_counts.regions += len(member_count)

    def _make_checkpoint(self, position: int) -> Checkpoint:
        absent = self._grouper.find_absent_variants(self._exclusion_log.popped_position, position)
        excluded, counts = self._exclusion_log.pop_segment(position)
        if absent is not None:
            excluded = pa.concat_tables([excluded, make_absent_rows(absent.names, absent.position)]).sort_by("position")
            counts.absent_variants += len(absent.names)
        counts.add_counts(self._emitted_counts)
        self._emitted_counts = RunCounts()
        return Checkpoint(
            contig=self._partition.contig,
            position=position,
            excluded=excluded,
            counts=counts,
            last_position=self._exclusion_log.last_site_position,
            progress=self._progress,
        )
