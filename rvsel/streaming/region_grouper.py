"""Group the variants of one contig into genes or sets, which may overlap and nest."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, to_ints
from rvsel.core.spans import CONTIG_END, ContigPartition
from rvsel.regions.masks import Masks
from rvsel.regions.memberships import Memberships
from rvsel.streaming.batching import BATCH_ENTRY_COUNT, split_into_batches
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.grouper import Grouper, GrouperEvent, SegmentEnd
from rvsel.streaming.member_buffer import SITE_MEMORY_COST, MemberBuffer
from rvsel.streaming.region_trackers import AbsentVariants, RegionTracker

_MIN_BATCHES_PER_FLUSH = 4


class RegionGrouper(Grouper):
    """Buffers the members of the regions of `tracker`, and flushes the complete regions when the buffers are full."""

    def __init__(
        self, partition: ContigPartition, tracker: RegionTracker, masks: Masks, sample_set_count: int, has_weights: bool
    ) -> None:
        self._partition = partition
        self._tracker = tracker
        self._masks = masks
        self._buffers = [MemberBuffer(partition.contig, has_weights) for _ in range(sample_set_count)]
        self._is_emitted: Bools = np.zeros(0, bool)
        self._max_emitted_start = partition.after
        self._last_segment_end = partition.after
        # Both in carrier entries, like `MemberBuffer.memory_cost`.
        self._flush_size = BATCH_ENTRY_COUNT * max(_MIN_BATCHES_PER_FLUSH, sample_set_count)
        self._flush_threshold = self._flush_size
        self._is_done = False

    @property
    def is_done(self) -> bool:
        return self._is_done

    def add_block(self, block: FilteredBlock, memberships: Memberships) -> Iterator[GrouperEvent]:
        region = self._tracker.record_memberships(block.sites, memberships)
        for buffer, filter_result in zip(self._buffers, block.filter_results, strict=True):
            buffer.add_members(filter_result, memberships, region)
        self._flush_threshold -= SITE_MEMORY_COST * len(block.sites)  # the exclusion log buffers every site
        if self._is_partition_complete(block.last_position) or self._sum_memory_costs() >= self._flush_threshold:
            yield from self._flush_regions(block.last_position)

    def finish_partition(self) -> Iterator[GrouperEvent]:
        if not self._is_done:
            yield from self._flush_regions(CONTIG_END)

    def find_absent_variants(self, after: int, end: int) -> AbsentVariants | None:
        return self._tracker.find_absent_variants(after, end)

    def _sum_memory_costs(self) -> int:
        return sum(buffer.memory_cost for buffer in self._buffers)

    def _is_partition_complete(self, read_position: int) -> bool:
        if read_position < self._partition.end:
            return False
        _, is_open = self._classify_regions(read_position)
        return not is_open.any()

    def _classify_regions(self, read_position: int) -> tuple[Bools, Bools]:
        """Return the flags (is_ready, is_open) of the regions that may start in the partition and are not emitted.

        A region is open while its `max_end_position` exceeds `read_position`, and then ready if it is reported.
        """
        tracker = self._tracker
        partition = self._partition
        self._is_emitted = np.pad(self._is_emitted, (0, tracker.region_count - len(self._is_emitted)))
        is_complete = tracker.max_end_position <= read_position
        cannot_move_inside = tracker.is_start_final | is_complete | (tracker.max_end_position <= partition.after)
        starts_before = (tracker.start <= partition.after) & cannot_move_inside
        starts_after = tracker.start > partition.end
        is_pending = ~(self._is_emitted | starts_before | starts_after)
        return is_pending & is_complete & tracker.mark_reported_regions(), is_pending & ~is_complete

    def _flush_regions(self, read_position: int) -> Iterator[GrouperEvent]:
        start = self._tracker.start
        is_ready, is_open = self._classify_regions(read_position)
        segment_end = int(start[is_open].min(initial=read_position + 1)) - 1
        # A checkpoint needs the regions in the order of their starts, so one that starts after an open region is
        # deferred, unless a long open region would defer too much data.
        is_deferred = is_ready & (start > segment_end)
        entry_counts = (buffer.count_releasable_entries(is_deferred, is_open) for buffer in self._buffers)
        if is_deferred.any() and sum(entry_counts) > self._flush_size:
            is_deferred[:] = False

        regions = self._sort_regions(np.flatnonzero(is_ready & ~is_deferred))
        self._is_emitted[regions] = True
        for sample_set, buffer in enumerate(self._buffers):
            if len(regions):
                yield from split_into_batches(buffer.collect_regions(self._tracker, regions), sample_set, self._masks)
            if read_position < CONTIG_END:
                buffer.restrict_to_regions(is_open | is_deferred)
        # Waiting until the retained data have doubled keeps the copying linear in the size of a very long gene.
        self._flush_threshold = 2 * self._sum_memory_costs() + self._flush_size

        self._max_emitted_start = int(start[regions].max(initial=self._max_emitted_start))
        self._is_done = segment_end >= self._partition.end
        if not self._is_done and segment_end > self._last_segment_end and segment_end >= self._max_emitted_start:
            self._last_segment_end = segment_end
            yield SegmentEnd(segment_end)

    def _sort_regions(self, regions: Ints) -> Ints:
        """Return `regions` by start, end and name."""
        if len(regions) < 2:
            return regions
        tracker = self._tracker
        keys = pa.table(
            {"start": tracker.start[regions], "end": tracker.end[regions], "name": tracker.names.take(regions)}
        )
        order = pc.sort_indices(keys, [(column_name, "ascending") for column_name in keys.column_names])
        return regions[to_ints(order.cast(pa.int64()))]
