"""Analyse the events of a pass in parallel, and collect the results in a record for each checkpoint."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats
from rvsel.core.contig_groups import ContigGroup, list_contigs
from rvsel.core.parallel import Workers
from rvsel.engine.batch import analyse_batch
from rvsel.engine.batch_loci import BatchLoci
from rvsel.engine.config import BatchConfig
from rvsel.engine.group_records import convert_group_tables
from rvsel.engine.permutations import compute_permutation_minima
from rvsel.engine.setup import PreparedAnalysis
from rvsel.engine.tile_scheduler import OwnedTile, TileScheduler
from rvsel.store.file import Record
from rvsel.store.metadata import SegmentMetadata
from rvsel.store.nested import encode_tuples
from rvsel.store.schema import NESTED_STATISTICS, ROW_ORDER, StoredTable
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile

_BACKLOG = 32  # a batch with a strong signal takes as long as dozens without, and finished batches are small


@dataclass(frozen=True)
class _BatchResult:
    rows: pa.Table
    permutation_min_log_p: dict[str, Floats]


_Task = Callable[[], _BatchResult | Checkpoint | OwnedTile | None]


def iterate_records(
    events: Iterable[RegionBatch | Tile | Checkpoint], prepared: PreparedAnalysis, workers: Workers
) -> Iterator[tuple[Record, Checkpoint]]:
    buffer = _RecordBuffer(prepared)
    for result in workers.map(lambda task: task(), _make_tasks(events, prepared), _BACKLOG):
        if isinstance(result, OwnedTile):
            buffer.add_tile(result)
        elif isinstance(result, Checkpoint):
            yield buffer.pop_record(result), result
        elif result is not None:
            buffer.add_batch(result)


def _make_tasks(events: Iterable[RegionBatch | Tile | Checkpoint], prepared: PreparedAnalysis) -> Iterator[_Task]:
    """A checkpoint passes through the pool too, so that it arrives after the results before it."""
    scheduler = TileScheduler(prepared, prepared.flank or 0)
    for event in events:
        if isinstance(event, Tile):
            yield from scheduler.make_tasks(event)
        elif isinstance(event, Checkpoint):
            scheduler.release_tiles(event)
            yield functools.partial(_return_checkpoint, event)
        else:
            loci = None
            if prepared.flank is not None:
                tiles = scheduler.list_tiles(event)
                loci = BatchLoci(
                    batch=event, tile_tasks=tiles, flank=prepared.flank, models=prepared.conditioned_models
                )
            yield functools.partial(_compute_batch_result, event, prepared.make_batch_config(event), loci)


def _return_checkpoint(checkpoint: Checkpoint) -> Checkpoint:
    return checkpoint


def _compute_batch_result(batch: RegionBatch, config: BatchConfig, loci: BatchLoci | None) -> _BatchResult:
    return _BatchResult(analyse_batch(batch, config, loci), compute_permutation_minima(batch, config))


@dataclass(frozen=True)
class _StoredTile:
    contig: str
    start: int
    loci: pa.Table | None
    outlier_tokens: list[int]


class _RecordBuffer:
    """Holds the results of batches and tiles until a checkpoint covers them."""

    def __init__(self, prepared: PreparedAnalysis) -> None:
        self._prepared = prepared
        self._tables: list[pa.Table] = []
        self._tiles: list[_StoredTile] = []
        self._min_log_p: dict[str, Floats] = {}

    def add_batch(self, result: _BatchResult) -> None:
        self._tables.append(result.rows)
        for trait_name, min_log_p in result.permutation_min_log_p.items():
            self._min_log_p[trait_name] = np.minimum(min_log_p, self._min_log_p.get(trait_name, 0.0))

    def add_tile(self, tile: OwnedTile) -> None:
        result = tile.result
        statistics = {trait: locus.statistics for trait, locus in result.loci.items() if locus.statistics is not None}
        loci = None
        if statistics:
            traits = pa.array(list(statistics), pa.int32())
            loci = pa.table({"trait": traits, NESTED_STATISTICS: encode_tuples(list(statistics.values()))})
        samples = result.outlier_samples
        tokens = self._prepared.traits.make_sample_tokens(tile.sample_set, samples) if len(samples) else []
        self._tiles.append(_StoredTile(tile.contig, result.start, loci, tokens))

    def pop_record(self, checkpoint: Checkpoint) -> Record:
        finished_count = sum(
            tile.contig == checkpoint.contig and tile.start <= checkpoint.position for tile in self._tiles
        )
        tiles = self._tiles[:finished_count]
        del self._tiles[:finished_count]
        segment = SegmentMetadata(
            contig=list_contigs(checkpoint.contig)[-1],
            position=checkpoint.position,
            last_position=checkpoint.last_position,
            counts=checkpoint.counts,
            permutation_min_log_p={name: min_log_p.tolist() for name, min_log_p in self._min_log_p.items()},
            outlier_tokens=sorted({token for tile in tiles for token in tile.outlier_tokens}),
            earlier_last_positions=checkpoint.earlier_last_positions,
        )
        self._min_log_p = {}
        tables = {}
        if (rows := self._pop_rows(checkpoint.position)) is not None:
            tables[StoredTable.ROWS] = rows
        if len(checkpoint.excluded):
            tables[StoredTable.EXCLUDED] = checkpoint.excluded
        if checkpoint.matched_ids:
            tables[StoredTable.MATCHED_IDS] = pa.table({"id": checkpoint.matched_ids})
        if loci := [tile.loci for tile in tiles if tile.loci is not None]:
            tables[StoredTable.LOCI] = pa.concat_tables(loci)
        if isinstance(checkpoint.contig, ContigGroup):
            tables = convert_group_tables(tables, checkpoint.contig)
        return Record(segment, tables)

    def _pop_rows(self, max_start: int) -> pa.Table | None:
        """Remove and return, sorted, the rows of the regions that start at or before `max_start`."""
        if not self._tables:
            return None
        # Only a batch with statistics to store has their column.
        rows = pa.concat_tables(self._tables, promote_options="default").combine_chunks()
        order = pc.sort_indices(rows, ROW_ORDER)
        finished_count = np.count_nonzero(rows["start"].to_numpy() <= max_start)
        self._tables = [rows.take(order[finished_count:])] if finished_count < len(rows) else []
        return rows.take(order[:finished_count]) if finished_count else None
