"""Turn tiles into tasks for the workers, and give each batch of regions the tiles that it depends on."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rvsel.core.candidates import CandidateBlock
from rvsel.core.lazy import SharedTask
from rvsel.engine.setup import PreparedAnalysis
from rvsel.engine.tile import TileInput, TileResult, analyse_tile
from rvsel.engine.tile_scores import BlockScores, score_block
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile


@dataclass(frozen=True)
class OwnedTile:
    """A tile whose results this run stores."""

    contig: str
    sample_set: int
    result: TileResult


@dataclass(frozen=True)
class _ScheduledTile:
    contig: str
    start: int
    end: int
    sample_set: int
    task: SharedTask[TileResult]


class TileScheduler:
    """Only the main thread may call it. A task depends only on tasks that were yielded before it."""

    def __init__(self, prepared: PreparedAnalysis, flank: int) -> None:
        self._prepared = prepared
        self._flank = flank
        self._tiles: list[_ScheduledTile] = []
        self._score_tasks: dict[CandidateBlock, SharedTask[list[BlockScores]]] = {}  # of the latest tile's blocks

    def make_tasks(self, tile: Tile) -> Iterator[Callable[[], OwnedTile | None]]:
        previous_tasks = self._score_tasks
        self._score_tasks = {}
        for sample_set, blocks in enumerate(tile.blocks_by_sample_set):
            traits = self._prepared.null_models.get_fitted_traits(tile.contig, sample_set)
            if not blocks or not traits:
                continue
            for block in blocks:
                if block not in previous_tasks:
                    scorers = [trait.scorer for trait in traits]
                    conditioned_count = len(self._prepared.analysis.model.condition)
                    previous_tasks[block] = SharedTask(
                        functools.partial(score_block, block, scorers, conditioned_count)
                    )
                    yield previous_tasks[block].run_task
                self._score_tasks[block] = previous_tasks[block]
            tile_input = TileInput(
                start=tile.start,
                end=tile.end,
                flank=self._flank,
                blocks=blocks,
                traits=traits,
            )
            score_tasks = [self._score_tasks[block] for block in blocks]
            task = SharedTask(functools.partial(_analyse_scored_tile, tile_input, score_tasks))
            self._tiles.append(_ScheduledTile(tile.contig, tile.start, tile.end, sample_set, task))
            yield functools.partial(_get_owned_tile, tile.contig, sample_set, task) if tile.is_owned else task.run_task

    def list_tiles(self, batch: RegionBatch) -> list[SharedTask[TileResult]]:
        """Return the tiles within the flank of a row of `batch`, by position."""
        start = batch.start.min() - self._flank
        end = batch.end.max() + self._flank
        return [
            tile.task
            for tile in self._tiles
            if (tile.contig, tile.sample_set) == (batch.variants.sites.contig, batch.sample_set)
            and start <= tile.end
            and tile.start <= end
        ]

    def release_tiles(self, checkpoint: Checkpoint) -> None:
        """Forget the tiles that no region after `checkpoint` needs."""
        self._tiles = [
            tile
            for tile in self._tiles
            if tile.contig != checkpoint.contig or tile.end + self._flank > checkpoint.position
        ]


def _analyse_scored_tile(tile: TileInput, score_tasks: list[SharedTask[list[BlockScores]]]) -> TileResult:
    return analyse_tile(tile, [task.get_result() for task in score_tasks])


def _get_owned_tile(contig: str, sample_set: int, task: SharedTask[TileResult]) -> OwnedTile:
    return OwnedTile(contig, sample_set, task.get_result())
