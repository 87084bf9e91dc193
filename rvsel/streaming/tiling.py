"""Cut the candidates of a partition into tiles, and delay the other events until their tiles have been yielded.

A tile is yielded if it has a candidate, and if a site within its flank is in a region. Both are known once its window
has been read, so the rule is the same for every format and chunk, and for a pipe.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import EMPTY_INTS, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.intervals import merge_intervals
from rvsel.core.spans import CONTIG_END, ContigPartition, Span
from rvsel.regions.base import ContigRegionIndex
from rvsel.streaming.candidate_batches import CandidateBatch
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile

MIN_TILE_LENGTH = 10_000  # in bases


@dataclass(frozen=True)
class TileGrid:
    """Tile k has the positions from `k * length` to `(k + 1) * length - 1`. Its window adds `flank` on each side."""

    flank: int

    @property
    def length(self) -> int:
        return max(self.flank, MIN_TILE_LENGTH)

    def find_first_tile(self, partition: ContigPartition) -> int:
        """Return the index of the first tile within the flank of `partition`."""
        return max(0, (partition.after + 1 - self.flank) // self.length)

    def find_last_tile(self, partition: ContigPartition, index: ContigRegionIndex) -> int:
        """Return the index of the last tile that `partition` owns, or that its regions may need."""
        _, end = index.get_read_intervals(partition)
        return max(partition.end, int(end.max(initial=-1)) + self.flank) // self.length

    def get_read_intervals(self, partition: ContigPartition, index: ContigRegionIndex) -> tuple[Ints, Ints]:
        """Return `index.get_read_intervals`, together with the window of each tile that `partition` may yield."""
        whole_contig = ContigPartition(partition.contig)
        start, end = index.get_read_intervals(whole_contig)
        if partition == whole_contig:
            windows = self.compute_windows((start - self.flank) // self.length, (end + self.flank) // self.length)
            return merge_intervals(*windows, 1)
        first_tile = np.maximum((start - self.flank) // self.length, self.find_first_tile(partition))
        last_tile = np.minimum((end + self.flank) // self.length, self.find_last_tile(partition, index))
        is_needed = first_tile <= last_tile
        window_start, window_end = self.compute_windows(first_tile[is_needed], last_tile[is_needed])
        region_start, region_end = index.get_read_intervals(partition)
        return merge_intervals(np.append(window_start, region_start), np.append(window_end, region_end), 1)

    def pad_span(self, span: Span) -> Span:
        """Return the union of the windows of the tiles within the flank of `span`."""
        first_tile, last_tile = np.array([span.start - self.flank, span.end + self.flank]) // self.length
        return Span(span.contig, *map(int, self.compute_windows(first_tile, last_tile)))

    def compute_windows(self, first_tile: Ints, last_tile: Ints) -> tuple[Ints, Ints]:
        start = np.maximum(first_tile * self.length - self.flank, 0)
        return start, np.minimum((last_tile + 1) * self.length - 1 + self.flank, CONTIG_END)


class _DelayedEvent(NamedTuple):
    last_tile: int  # the index of the last tile that must precede it
    event: RegionBatch | Checkpoint


class TileQueue:
    """Holds the candidates that a later tile of `partition` needs, and the events that wait for such a tile.

    No tile with an index above `last_tile` is yielded, because its window may be incomplete.
    """

    def __init__(self, grid: TileGrid, partition: ContigPartition, last_tile: int) -> None:
        self._grid = grid
        self._partition = partition
        self._next_tile = grid.find_first_tile(partition)
        self._last_tile = last_tile
        self._last_needed_tile = partition.end // grid.length
        self._batches: deque[CandidateBatch] = deque()
        self._delayed_events: deque[_DelayedEvent] = deque()

    @property
    def is_done(self) -> bool:
        """Whether every tile has been yielded. It needs a call of `close_regions`, unless the contig has ended."""
        return self._next_tile > self._last_tile

    def add_event(self, event: RegionBatch | Checkpoint) -> Iterator[RegionBatch | Checkpoint]:
        """Queue `event`, and yield the events that need no further tile."""
        position = event.position if isinstance(event, Checkpoint) else int(event.end.max()) + self._grid.flank
        last_tile = position // self._grid.length
        self._last_needed_tile = max(self._last_needed_tile, last_tile)
        self._delayed_events.append(_DelayedEvent(last_tile, event))
        return self._release_events()

    def close_regions(self) -> None:
        """Record that no more events follow."""
        self._last_tile = min(self._last_tile, self._last_needed_tile)

    def add_candidates(self, batch: CandidateBatch) -> Iterator[Tile | RegionBatch | Checkpoint]:
        """Take the next `batch`, and yield the tiles that it completes, and the events that waited for them."""
        self._batches.append(batch)
        return self._advance_to_tile((batch.last_position + 1 - self._grid.flank) // self._grid.length)

    def finish_partition(self) -> Iterator[Tile | RegionBatch | Checkpoint]:
        """Yield all that remains, given that no more candidates or events follow."""
        self.close_regions()
        yield from self._advance_to_tile(self._last_tile + 1)
        self._batches.clear()
        yield from self._release_events()

    def _advance_to_tile(self, stop_tile: int) -> Iterator[Tile | RegionBatch | Checkpoint]:
        stop_tile = min(stop_tile, self._last_tile + 1)
        for tile_index in self._list_occupied_tiles(stop_tile):
            self._skip_to_tile(tile_index)
            yield from self._release_events()
            if (tile := self._make_tile(tile_index)) is not None:
                yield tile
        self._skip_to_tile(max(stop_tile, self._next_tile))
        yield from self._release_events()

    def _list_occupied_tiles(self, stop_tile: int) -> list[int]:
        """Return the indexes of the remaining tiles before `stop_tile` that have a candidate in any sample set."""
        if stop_tile <= self._next_tile:
            return []
        bounds = np.array([self._next_tile, stop_tile]) * self._grid.length
        tile_indexes = [EMPTY_INTS]
        for batch in self._batches:
            for block in batch.blocks:
                position = block.catalog.sites.position
                tile_index = position[slice(*position.searchsorted(bounds))] // self._grid.length
                tile_indexes.append(tile_index[np.diff(tile_index, prepend=-1) > 0])
        return np.unique(np.concatenate(tile_indexes)).tolist()

    def _skip_to_tile(self, tile_index: int) -> None:
        self._next_tile = tile_index
        while self._batches and self._batches[0].last_position < tile_index * self._grid.length - self._grid.flank:
            self._batches.popleft()

    def _release_events(self) -> Iterator[RegionBatch | Checkpoint]:
        while self._delayed_events and (self.is_done or self._delayed_events[0].last_tile < self._next_tile):
            yield self._delayed_events.popleft().event

    def _make_tile(self, tile_index: int) -> Tile | None:
        start = tile_index * self._grid.length
        end = start + self._grid.length - 1
        window_bounds = np.array([start - self._grid.flank, end + self._grid.flank + 1])

        def overlaps_window(position: Ints) -> bool:
            first, stop = position.searchsorted(window_bounds)
            return first < stop

        def select_blocks(blocks: tuple[CandidateBlock, ...]) -> list[CandidateBlock]:
            return [block for block in blocks if overlaps_window(block.catalog.sites.position)]

        if not any(overlaps_window(batch.member_positions) for batch in self._batches):
            return None
        return Tile(
            contig=self._partition.contig,
            start=start,
            end=end,
            blocks_by_sample_set=list(map(select_blocks, zip(*(batch.blocks for batch in self._batches), strict=True))),
            is_owned=self._partition.after < start <= self._partition.end,
        )
