"""Turn the events of a pass into the encoded blocks of an export, in parallel."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.candidates import CandidateBlock
from rvsel.core.lazy import SharedTask
from rvsel.core.parallel import Workers
from rvsel.exporting.regions import ExportedRegion, build_region_tables, export_regions
from rvsel.exporting.tiles import TileExporter, TileWindow
from rvsel.exporting.variant_statistics import SampleSetModels, VariantStatistics, describe_block
from rvsel.regions.memberships import LABEL_SEPARATOR
from rvsel.score_files.archive import EncodedBlock, encode_block
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.score_files.tables import (
    KEY_POSITION_SHIFT,
    MAX_BLOCK_VARIANTS,
    ROWS_TABLE,
    VARIANTS_TABLE,
    make_pair_tables,
)
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile

ModelSource = Callable[[str, int], SampleSetModels]  # by contig and sample set; only the main thread may call it


@dataclass(frozen=True)
class Part:
    """The blocks of the tiles and the regions that start after the previous checkpoint, up to this one."""

    checkpoint: Checkpoint
    blocks: list[EncodedBlock]
    labels: set[str]


@dataclass(frozen=True)
class _TileResult:
    flanks: EncodedBlock
    variant_tables: dict[str, pa.Table]


_Result = _TileResult | tuple[int, list[ExportedRegion]] | Checkpoint | None
_PendingPart = tuple[Checkpoint, list[_TileResult], dict[int, list[ExportedRegion]]]


def iterate_parts(
    events: Iterable[RegionBatch | Tile | Checkpoint], get_models: ModelSource, flank: int, workers: Workers
) -> Iterator[Part]:
    results = workers.map(lambda task: task(), _make_tasks(events, get_models, flank), backlog=8)
    return workers.map(lambda pending: _encode_part(*pending), _group_by_checkpoint(results))


def _make_tasks(
    events: Iterable[RegionBatch | Tile | Checkpoint], get_models: ModelSource, flank: int
) -> Iterator[Callable[[], _Result]]:
    block_tasks: dict[CandidateBlock, SharedTask[VariantStatistics]] = {}  # of the latest tile's blocks
    for event in events:
        if isinstance(event, Checkpoint):
            yield functools.partial(lambda checkpoint: checkpoint, event)
        elif isinstance(event, RegionBatch):
            yield functools.partial(_export_batch, event, get_models(event.variants.sites.contig, event.sample_set))
        elif event.is_owned:
            previous_tasks = block_tasks
            block_tasks = {}
            for index, blocks in enumerate(event.blocks_by_sample_set):
                models = get_models(event.contig, index)
                for block in blocks:
                    if block not in previous_tasks:
                        previous_tasks[block] = SharedTask(functools.partial(describe_block, block, models))
                        yield previous_tasks[block].run_task
                    block_tasks[block] = previous_tasks[block]
                if blocks:
                    tasks = [block_tasks[block] for block in blocks]
                    yield functools.partial(_export_tile, event, index, tasks, models, flank)


def _export_batch(batch: RegionBatch, models: SampleSetModels) -> _Result:
    return batch.sample_set, export_regions(batch, models)


def _export_tile(
    tile: Tile, sample_set: int, tasks: list[SharedTask[VariantStatistics]], models: SampleSetModels, flank: int
) -> _TileResult:
    exporter = TileExporter(
        TileWindow(
            start=tile.start,
            end=tile.end,
            flank=flank,
            blocks=tile.blocks_by_sample_set[sample_set],
            statistics=[task.get_result() for task in tasks],
            sample_set=models,
        )
    )
    pairs = exporter.compute_pairs()
    block = Block(
        name="",
        kind=BlockKind.FLANKS,
        sample_set=sample_set,
        contig=tile.contig,
        start=max(0, tile.start - flank),
        end=tile.end + flank,
        row_count=len(pairs.key),
        omitted_count=exporter.omitted_count,
        tile_start=tile.start,
        tile_end=tile.end,
    )
    return _TileResult(encode_block(block, make_pair_tables(pairs)), exporter.build_variant_tables())


def _group_by_checkpoint(results: Iterable[_Result]) -> Iterator[_PendingPart]:
    tiles: list[_TileResult] = []
    regions: dict[int, list[ExportedRegion]] = defaultdict(list)
    for result in results:
        if isinstance(result, _TileResult):
            tiles.append(result)
        elif isinstance(result, tuple):
            regions[result[0]] += result[1]
        elif result is not None:
            finished_count = sum(
                tile.flanks.block.contig == result.contig and tile.flanks.block.tile_start <= result.position
                for tile in tiles
            )
            yield result, tiles[:finished_count], regions
            tiles = tiles[finished_count:]
            regions = defaultdict(list)


def _encode_part(
    checkpoint: Checkpoint, tiles: list[_TileResult], regions_by_set: dict[int, list[ExportedRegion]]
) -> Part:
    blocks = [tile.flanks for tile in tiles]
    labels: set[str] = set()
    template = Block(
        name="", kind=BlockKind.VARIANTS, sample_set=0, contig=checkpoint.contig, start=0, end=0, row_count=0
    )
    tables_by_set = defaultdict(list)
    for tile in tiles:
        tables_by_set[tile.flanks.block.sample_set].append(tile.variant_tables)
    for sample_set, parts in tables_by_set.items():
        tables = {name: pa.concat_tables([part[name] for part in parts]) for name in parts[0]}
        blocks += _encode_variants(replace(template, sample_set=sample_set), tables)
    for sample_set, regions in regions_by_set.items():
        regions.sort(key=lambda region: region.start)
        block_index = np.cumsum([len(region.pairs.key) for region in regions]) // MAX_BLOCK_VARIANTS
        for indexes in np.split(np.arange(len(regions)), np.flatnonzero(np.diff(block_index)) + 1) if regions else ():
            tables = build_region_tables([regions[index] for index in indexes])
            rows = tables[ROWS_TABLE]
            labels.update(pc.list_flatten(pc.split_pattern(rows["label"].unique(), LABEL_SEPARATOR)).to_pylist())
            block = replace(template, kind=BlockKind.REGIONS, sample_set=sample_set)
            blocks.append(encode_block(_locate_block(block, rows), tables))
    return Part(checkpoint, blocks, labels)


def _encode_variants(template: Block, tables: dict[str, pa.Table]) -> Iterator[EncodedBlock]:
    position = tables[VARIANTS_TABLE]["position"].to_numpy()
    first = 0
    while first < len(position):
        stop = int(np.searchsorted(position, position[: first + MAX_BLOCK_VARIANTS][-1], "right"))
        sliced = {name: table[first:stop] for name, table in tables.items()}
        yield encode_block(_locate_block(template, sliced[VARIANTS_TABLE]), sliced)
        first = stop


def _locate_block(block: Block, rows: pa.Table) -> Block:
    position = rows["key"].to_numpy() >> KEY_POSITION_SHIFT
    return replace(block, start=int(position.min()), end=int(position.max()), row_count=len(rows))
