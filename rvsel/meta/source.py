"""Random access to one sample set of one cohort's export."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Bools, Floats32, Ints, to_bools
from rvsel.core.contigs import ContigNaming
from rvsel.core.grouping import compute_offsets, expand_ranges
from rvsel.core.lazy import lazy_property
from rvsel.meta.cache import TableCache
from rvsel.score_files.archive import ArchiveReader
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.score_files.tables import (
    PAIRS_TABLE,
    ROWS_TABLE,
    TRAIT_FIELDS,
    VARIANT_FIELDS,
    VARIANTS_TABLE,
    Pairs,
    name_projection,
    name_trait_table,
)

SITE_COLUMNS = ["position", "id", "ref", "alt"]


class KeyIndex:
    """Finds the rows of a table by their variant keys, which may repeat."""

    def __init__(self, key: Ints) -> None:
        self._order = np.argsort(key, kind="stable")
        self._sorted_key = key[self._order]

    def find_rows(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return every match, as the arrays (index into `keys`, row)."""
        index, rank = expand_ranges(self._sorted_key.searchsorted(keys), self._sorted_key.searchsorted(keys, "right"))
        return index, self._order[rank]

    def find_first_rows(self, keys: Ints) -> Ints:
        """Return the first row with each of `keys`, or -1."""
        rank = np.minimum(self._sorted_key.searchsorted(keys), len(self._order) - 1)
        return np.where(self._sorted_key[rank] == keys, self._order[rank], -1)


@dataclass(frozen=True, eq=False)
class VariantBlock:
    block: Block
    sites: pa.Table  # of `SITE_COLUMNS`
    records: np.ndarray  # of `VARIANT_FIELDS`
    projection: Floats32  # variants by covariates
    index: KeyIndex

    @property
    def nbytes(self) -> int:
        return self.sites.nbytes + self.records.nbytes + self.projection.nbytes


@dataclass(frozen=True, eq=False)
class PairBlock:
    rows: pa.Table
    pairs: Pairs
    index: KeyIndex

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + sum(values.nbytes for values in self.pairs)

    @lazy_property
    def region_index(self) -> Ints:
        """Of each row of a REGIONS block, or -1 where the region has no pairs."""
        has_pairs: Bools = to_bools(self.rows["has_pairs"].combine_chunks())
        return np.where(has_pairs, self.rows["region_index"].to_numpy(), -1).astype(np.int64)


class _BlockIndex(NamedTuple):
    blocks: list[Block]
    start: Ints
    end: Ints


class ScoreSource:
    """Any thread may use it. A contig may have any spelling."""

    def __init__(
        self, archive: ArchiveReader, cohort: int, sample_set: int, contig_naming: ContigNaming, cache: TableCache
    ) -> None:
        self.archive = archive
        self.cohort = cohort
        self.description = archive.manifest.sample_sets[sample_set]
        self._contig_naming = contig_naming
        self._cache = cache
        blocks_by_key = defaultdict(list)
        for block in archive.manifest.blocks:
            if block.sample_set == sample_set:
                blocks_by_key[block.kind, contig_naming.normalize_name(block.contig)].append(block)
        self._indexes = {}
        for key, blocks in blocks_by_key.items():
            blocks.sort(key=lambda block: (block.tile_start, block.start))
            start, end = np.array([(block.start, block.end) for block in blocks]).T
            self._indexes[key] = _BlockIndex(blocks, start, end)

    @property
    def sample_count(self) -> int:
        return self.description.sample_count

    def list_all_blocks(self, kind: BlockKind) -> list[Block]:
        return [block for key, index in self._indexes.items() if key[0] is kind for block in index.blocks]

    def list_blocks(self, kind: BlockKind, contig: str, start: int, end: int) -> list[Block]:
        """Return the blocks that overlap the positions from `start` to `end`, in order."""
        index = self._indexes.get((kind, self._contig_naming.normalize_name(contig)))
        if index is None:
            return []
        return [index.blocks[k] for k in np.flatnonzero((index.start <= end) & (start <= index.end)).tolist()]

    def find_reach(self, contig: str, position: Ints) -> Ints:
        """Return for each of the ascending `position` the last position with which the flanks have its pairs."""
        blocks = self.list_blocks(BlockKind.FLANKS, contig, position[0], position[-1]) if len(position) else []
        reach = np.array([*(block.end for block in blocks), 0])
        tile_start = np.array([block.tile_start for block in blocks]) if blocks else EMPTY_INTS
        return np.maximum(reach[tile_start.searchsorted(position, "right") - 1], position)

    def read_variants(self, block: Block) -> VariantBlock:
        return self._cache.get_value((self, block.name), lambda: self._decode_variants(block))

    def read_trait(self, block: Block, trait_index: int) -> np.ndarray:
        """Return records of `TRAIT_FIELDS`, with NaN in a column that the table lacks."""
        return self._cache.get_value((self, block.name, trait_index), lambda: self._decode_trait(block, trait_index))

    def read_pairs(self, block: Block) -> PairBlock:
        return self._cache.get_value((self, block.name), lambda: self._decode_pairs(block))

    def _decode_variants(self, block: Block) -> VariantBlock:
        table = self.archive.read_table(block, VARIANTS_TABLE)
        records = _fill_records(np.zeros(len(table), VARIANT_FIELDS), table)
        projection = np.zeros((len(table), self.description.covariate_count), np.float32)
        for column in range(projection.shape[1]):
            if name_projection(column) in table.column_names:
                projection[:, column] = table[name_projection(column)].to_numpy()
        return VariantBlock(block, table.select(SITE_COLUMNS), records, projection, KeyIndex(records["key"]))

    def _decode_trait(self, block: Block, trait_index: int) -> np.ndarray:
        table = self.archive.read_table(block, name_trait_table(trait_index))
        return _fill_records(np.full(len(table), np.nan, TRAIT_FIELDS), table)

    def _decode_pairs(self, block: Block) -> PairBlock:
        rows = self.archive.read_table(block, ROWS_TABLE)
        entries = self.archive.read_table(block, PAIRS_TABLE)
        pairs = Pairs(
            key=np.array(rows["key"].to_numpy()),
            start=compute_offsets(rows["pair_count"].to_numpy()),
            partner=np.array(entries["partner"].to_numpy()),
            value=np.array(entries["value"].to_numpy()),
        )
        return PairBlock(rows, pairs, KeyIndex(pairs.key))


def _fill_records(records: np.ndarray, table: pa.Table) -> np.ndarray:
    for name in set(records.dtype.names or ()).intersection(table.column_names):
        records[name] = table[name].to_numpy()
    return records
