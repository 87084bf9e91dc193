"""The candidates of a tile and its flanks, as one sequence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.grouping import compute_offsets
from rvsel.core.variants import Variants, join_variants
from rvsel.scores.scorer import LeadCovariance


class Annotations(NamedTuple):
    """`CandidateSites.labels` and `CandidateSites.regions` of some candidates, with nulls in place of None."""

    labels: pa.Array
    regions: pa.Array


def take_texts(texts: pa.Array | None, indexes: Ints) -> pa.Array:
    return pa.nulls(len(indexes), pa.string()) if texts is None else texts.take(indexes).cast(pa.string())


class CandidateWindow:
    """The candidates of `blocks` from the position `start` to `end`. Indexes count from the first of them."""

    def __init__(self, blocks: Sequence[CandidateBlock], start: int, end: int) -> None:
        self._blocks = blocks
        self._offsets = compute_offsets(np.array([len(block.catalog) for block in blocks]))
        position = np.concatenate([block.catalog.sites.position for block in blocks])
        self._entries = slice(np.searchsorted(position, start), np.searchsorted(position, end, "right"))
        self.position: Ints = position[self._entries]

    def __len__(self) -> int:
        return len(self.position)

    def join_values(self, values_by_block: Sequence[np.ndarray]) -> Floats:
        return np.concatenate(values_by_block, dtype=np.float64)[self._entries]

    def compute_covariances(self, lead: LeadCovariance, key: str, caches: Sequence[dict[str, Floats]]) -> Floats:
        """Return each candidate's covariance with `lead`. Each block's part is kept in its cache, under `key`."""
        for block, cache in zip(self._blocks, caches, strict=True):
            if key not in cache:
                cache[key] = lead.compute_block_covariances(block)
        return self.join_values([cache[key] for cache in caches])

    def take_variants(self, indexes: Ints) -> Variants:
        """`indexes` ascend, and are not empty."""
        return join_variants([block.genotypes.take_variants(rows) for block, rows in self._split_indexes(indexes)])

    def take_annotations(self, indexes: Ints) -> Annotations:
        parts = [(block.catalog, rows) for block, rows in self._split_indexes(indexes)]
        return Annotations(
            labels=pa.concat_arrays([take_texts(catalog.labels, rows) for catalog, rows in parts]),
            regions=pa.concat_arrays([take_texts(catalog.regions, rows) for catalog, rows in parts]),
        )

    def _split_indexes(self, indexes: Ints) -> list[tuple[CandidateBlock, Ints]]:
        entries = indexes + self._entries.start
        parts = np.split(entries, np.searchsorted(entries, self._offsets[1:-1]))
        triples = zip(self._blocks, parts, self._offsets[:-1], strict=True)
        return [(block, part - offset) for block, part, offset in triples if len(part)]
