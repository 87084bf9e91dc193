"""Group the variants of one contig into sliding windows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints
from rvsel.core.contig_groups import split_axis_positions, to_coordinates
from rvsel.core.grouping import compute_offsets, expand_ranges, mark_run_starts
from rvsel.core.spans import CONTIG_END, ContigPartition
from rvsel.core.variants import Variants, join_variants
from rvsel.regions.masks import Masks
from rvsel.regions.memberships import Memberships
from rvsel.regions.windows import WINDOW_SEGMENT_LENGTH, WindowIndex
from rvsel.streaming.batching import BATCH_ENTRY_COUNT, BATCH_REGION_COUNT, CompleteRegions, split_into_batches
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.grouper import Grouper, GrouperEvent, SegmentEnd
from rvsel.streaming.variant_subsets import count_entries, take_ascending_rows


class WindowGrouper(Grouper):
    """Forms each sample set's windows from the variants that pass in it, one segment of the contig at a time.

    A window belongs to the segment in which it starts, and may extend into the following ones.
    """

    def __init__(self, partition: ContigPartition, index: WindowIndex, masks: Masks, sample_set_count: int) -> None:
        self._partition = partition
        self._masks = masks
        self._queues = [_WindowQueue(index.size, index.step, partition.after) for _ in range(sample_set_count)]
        self._segment_end = partition.after + WINDOW_SEGMENT_LENGTH
        self._read_position = partition.after
        self._is_done = False

    @property
    def is_done(self) -> bool:
        return self._is_done

    def add_block(self, block: FilteredBlock, memberships: Memberships) -> Iterator[GrouperEvent]:
        if block.last_position <= self._partition.after:
            return
        self._read_position = block.last_position
        for queue, filter_result in zip(self._queues, block.filter_results, strict=True):
            queue.add_variants(filter_result.variants)
        while not self._is_done and self._is_segment_complete():
            yield from self._finish_segment(is_contig_end=False)
        for sample_set, queue in enumerate(self._queues):
            if not self._is_done and queue.is_full:
                yield from self._emit_windows(sample_set, is_contig_end=False)

    def finish_partition(self) -> Iterator[GrouperEvent]:
        while not self._is_done:
            yield from self._finish_segment(is_contig_end=True)

    def _is_segment_complete(self) -> bool:
        if self._read_position <= self._segment_end:
            return False
        return all(queue.has_complete_segment(self._segment_end) for queue in self._queues)

    def _finish_segment(self, is_contig_end: bool) -> Iterator[GrouperEvent]:
        for sample_set, queue in enumerate(self._queues):
            yield from self._emit_windows(sample_set, is_contig_end)
            queue.start_segment()
        max_position = min(self._partition.end, self._read_position)
        self._is_done = self._segment_end >= max_position
        if not self._is_done:
            yield SegmentEnd(self._segment_end)
            # Skip the segments without a variant.
            next_position = min(max_position, *(queue.first_position for queue in self._queues))
            self._segment_end = (next_position // WINDOW_SEGMENT_LENGTH + 1) * WINDOW_SEGMENT_LENGTH - 1

    def _emit_windows(self, sample_set: int, is_contig_end: bool) -> Iterator[GrouperEvent]:
        windows = self._queues[sample_set].pop_windows(self._segment_end, is_contig_end)
        if windows is not None:
            yield from split_into_batches(windows, sample_set, self._masks)


class ContigGroupWindowGrouper(Grouper):
    """Forms the same windows as `WindowGrouper` on every contig of a `ContigGroup`, which comes in one block."""

    def __init__(self, index: WindowIndex, masks: Masks) -> None:
        self._index = index
        self._masks = masks

    @property
    def is_done(self) -> bool:
        return False

    def add_block(self, block: FilteredBlock, memberships: Memberships) -> Iterator[GrouperEvent]:
        for sample_set, filter_result in enumerate(block.filter_results):
            if len(filter_result.variants):
                yield from split_into_batches(self._make_all_windows(filter_result.variants), sample_set, self._masks)

    def finish_partition(self) -> Iterator[GrouperEvent]:
        return iter(())

    def _make_all_windows(self, variants: Variants) -> CompleteRegions:
        size = self._index.size
        step = self._index.step
        contig_index, position = split_axis_positions(variants.sites.contig, variants.sites.position)
        # These arrays have an entry for each segment that has a variant.
        segment_first = np.flatnonzero(mark_run_starts(contig_index, position // WINDOW_SEGMENT_LENGTH))
        contig_stop = np.searchsorted(contig_index, contig_index[segment_first], "right")
        start_limit = np.maximum(contig_stop - segment_first - size + step, 1)  # see `_WindowQueue._get_start_limit`
        start_limit = np.minimum(start_limit, np.diff(segment_first, append=len(variants)))
        segment, window_index = expand_ranges(np.zeros_like(start_limit), (start_limit + step - 1) // step)
        first = segment_first[segment] + window_index * step
        return _make_windows(variants, first, np.minimum(first + size, contig_stop[segment]))


class _WindowQueue:
    """The variants of one sample set, from the start of its next window on. Those up to `after` are ignored."""

    def __init__(self, window_size: int, step: int, after: int) -> None:
        self._window_size = window_size
        self._step = step
        self._after = after
        self._parts: list[Variants] = []
        self._variant_count = 0
        self._entry_count = 0
        self._is_at_segment_start = True

    @property
    def is_full(self) -> bool:
        """Whether the variants would fill a batch."""
        return self._variant_count >= BATCH_REGION_COUNT * self._step or self._entry_count >= BATCH_ENTRY_COUNT

    @property
    def first_position(self) -> int:
        """The position of the first variant, or CONTIG_END if the queue is empty."""
        return int(self._parts[0].sites.position[0]) if self._parts else CONTIG_END

    def add_variants(self, variants: Variants) -> None:
        if len(variants) and variants.sites.position[0] <= self._after:
            variants = take_ascending_rows(variants, np.flatnonzero(variants.sites.position > self._after))
        if len(variants):
            self._parts.append(variants)
            self._variant_count += len(variants)
            self._entry_count += count_entries(variants)

    def start_segment(self) -> None:
        """Record that the next window is the first of its segment."""
        self._is_at_segment_start = True

    def has_complete_segment(self, segment_end: int) -> bool:
        """Return whether every window that starts at or before `segment_end` has all its variants."""
        starts = range(0, self._count_variants_up_to(segment_end), self._step)
        return not starts or starts[-1] + self._window_size <= self._variant_count

    def pop_windows(self, segment_end: int, is_contig_end: bool) -> CompleteRegions | None:
        """Remove and return the complete windows that start at or before `segment_end`, or None if there are none."""
        segment_variant_count = self._count_variants_up_to(segment_end)
        starts = range(0, min(segment_variant_count, self._get_start_limit(is_contig_end)), self._step)
        consumed_count = segment_variant_count
        if not is_contig_end:
            consumed_count = min(consumed_count, len(starts) * self._step)
        if not consumed_count:
            return None
        variants = join_variants(self._parts)
        self._parts = []
        self._variant_count = 0
        self._entry_count = 0
        self._is_at_segment_start = False
        self.add_variants(take_ascending_rows(variants, np.arange(consumed_count, len(variants))))
        if not starts:
            return None
        first = np.arange(0, starts.stop, self._step)
        return _make_windows(variants, first, np.minimum(first + self._window_size, len(variants)))

    def _get_start_limit(self, is_contig_end: bool) -> int:
        """Return the index below which a window may start."""
        last_full_start = self._variant_count - self._window_size
        if not is_contig_end:
            return last_full_start + 1
        # A window may be short only if its predecessor ends before the contig's last variant, or if it has no
        # predecessor in its segment.
        min_limit = 1 if self._is_at_segment_start else 0
        return max(last_full_start + self._step, min_limit)

    def _count_variants_up_to(self, position: int) -> int:
        count = 0
        for part in self._parts:
            if part.sites.position[-1] > position:
                return count + int(np.searchsorted(part.sites.position, position, "right"))
            count += len(part)
        return count


def _make_windows(variants: Variants, first: Ints, stop: Ints) -> CompleteRegions:
    """Return the windows of the variants `first[i]:stop[i]`, named CONTIG:START-END."""
    sites = variants.sites
    start = sites.position[first]
    end = sites.position[stop - 1]
    contig, contig_start = to_coordinates(sites.contig, start)
    start_text = pa.array(contig_start).cast(pa.string())
    end_text = pa.array(contig_start + (end - start)).cast(pa.string())
    _, members = expand_ranges(first, stop)
    return CompleteRegions(
        variants=variants,
        name=pc.binary_join_element_wise(contig, ":", start_text, "-", end_text, ""),
        start=start,
        end=end,
        offsets=compute_offsets(stop - first),
        members=members,
    )
