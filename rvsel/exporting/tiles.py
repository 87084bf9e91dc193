"""Export one tile of one sample set: its variants, and their larger products with the variants of its window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Floats32, Ints, Ints32
from rvsel.core.candidates import CandidateBlock
from rvsel.core.carriers import join_carriers, take_carriers
from rvsel.core.grouping import compute_offsets
from rvsel.core.variants import join_sites
from rvsel.engine.private_variants import find_outlier_samples, mark_outlier_variants
from rvsel.engine.window import CandidateWindow
from rvsel.exporting.sparse_products import PairFilter, multiply_with_later_variants
from rvsel.exporting.variant_statistics import MIN_THRESHOLD, SampleSetModels, VariantStatistics
from rvsel.jit import kernel
from rvsel.models.products import sum_doses_by_sample
from rvsel.score_files.tables import VARIANTS_TABLE, Pairs, name_projection, name_trait_table

_VALUES_PER_PRODUCT = 2**23  # in the dense doses of the common variants that are multiplied at once
_MIN_VARIANTS_PER_PRODUCT = 8
# Trailing zeros compress. A small correlation needs few bits, but near 1 the difference from 1 matters.
_MAX_COARSE_CORRELATION = 0.1
_COARSE_DROPPED_BITS = 16
_FINE_DROPPED_BITS = 6

_Entries = tuple[Ints, Ints32, Floats32]  # the row, the partner and the value of each pair


@dataclass(frozen=True, kw_only=True)
class TileWindow:
    """A tile from `start` to `end`, whose `blocks` reach `flank` beyond it. `statistics` are those of each block."""

    start: int
    end: int
    flank: int
    blocks: list[CandidateBlock]
    statistics: list[VariantStatistics]
    sample_set: SampleSetModels


class TileExporter:
    """Rows index the candidates of all the blocks, even those beyond the window."""

    def __init__(self, tile: TileWindow) -> None:
        self._tile = tile
        self._window = CandidateWindow(tile.blocks, 0, np.iinfo(np.int64).max)
        self._records = np.concatenate([part.records for part in tile.statistics])
        self._projection = np.concatenate([part.projection for part in tile.statistics])
        self._is_exported = np.concatenate([part.is_exported for part in tile.statistics])
        position = self._window.position
        self._is_in_tile = (tile.start <= position) & (position <= tile.end)
        self._is_in_window = (tile.start - tile.flank <= position) & (position <= tile.end + tile.flank)
        self._rows = np.flatnonzero(self._is_in_tile & self._is_exported)
        self._is_adjusted = self._records["is_adjusted"].copy()
        explained = np.where(self._is_adjusted, 0, np.square(self._projection).sum(axis=1))
        self._filter = PairFilter(
            key=self._records["key"].copy(),
            norm=np.sqrt(self._records["variance"] + explained, dtype=np.float64),
            min_correlation=np.concatenate([part.min_correlation for part in tile.statistics]),
        )

    @property
    def omitted_count(self) -> int:
        return int(self._is_in_tile.sum()) - len(self._rows)

    def build_variant_tables(self) -> dict[str, pa.Table]:
        """Return the variants table, and the table of each trait."""
        tile = self._tile
        rows = self._rows
        sites = join_sites([block.catalog.sites for block in tile.blocks]).take(rows)
        records = self._records[rows]
        private_samples = [
            block.list_private_samples(tile.start - tile.flank, tile.end + tile.flank) for block in tile.blocks
        ]
        outliers = find_outlier_samples(np.concatenate(private_samples), tile.sample_set.design.sample_count)
        if len(outliers) and len(rare := np.flatnonzero(~records["is_adjusted"])):
            variants = self._window.take_variants(rows[rare])
            records["rests_on_outlier"][rare] = mark_outlier_variants(variants, np.arange(len(rare)), outliers)
        columns = {"position": sites.position, "id": sites.id, "ref": sites.ref, "alt": sites.alt}
        columns |= {name: records[name].copy() for name in records.dtype.names or ()}
        columns |= {name_projection(index): values for index, values in enumerate(self._projection[rows].T.copy())}
        tables = {VARIANTS_TABLE: pa.table(columns)}
        for index, parts in enumerate(zip(*(part.columns_by_trait for part in tile.statistics), strict=True)):
            trait_columns = {name: np.concatenate([part[name] for part in parts])[rows] for name in parts[0]}
            tables[name_trait_table(index)] = pa.table(trait_columns)
        return tables

    def compute_pairs(self) -> Pairs:
        parts = [self._multiply_sparse_variants(), *self._multiply_adjusted_variants()]
        row, partner, value = map(np.concatenate, zip(*parts, strict=True))
        if len(parts) > 1:
            order = np.argsort(row, kind="stable")
            partner = partner[order]
            value = value[order]
        counts = np.bincount(row, minlength=len(self._records))
        is_used = counts > 0
        is_used[partner] = True
        new_row = np.cumsum(is_used, dtype=np.int32) - 1
        return Pairs(self._filter.key[is_used], compute_offsets(counts[is_used]), new_row[partner], value)

    def _multiply_sparse_variants(self) -> _Entries:
        tile = self._tile
        rows = np.flatnonzero(self._is_exported & ~self._is_adjusted)
        needed = np.flatnonzero(self._is_in_window[rows] & (self._window.position[rows] >= tile.start))
        carriers = take_carriers(join_carriers([part.sparse_carriers for part in tile.statistics]), needed)
        rows = rows[needed]
        row_count = int(self._is_in_tile[rows].sum())
        key, norm, min_correlation = self._filter
        pair_filter = PairFilter(key[rows], norm[rows], np.minimum(min_correlation[rows], MIN_THRESHOLD))
        counts, partner, value = multiply_with_later_variants(
            carriers, row_count, tile.sample_set.design.sample_count, pair_filter
        )
        return np.repeat(rows[:row_count], counts), rows.astype(np.int32)[partner], value

    def _multiply_adjusted_variants(self) -> Iterator[_Entries]:
        """A common variant has its pairs with the later common variants, and with all the rare ones."""
        norm = self._filter.norm
        design = self._tile.sample_set.design
        own_rows = self._rows[self._is_adjusted[self._rows] & (norm[self._rows] > 0)]
        is_partner = self._is_exported & self._is_in_window & (norm > 0)
        step = max(_MIN_VARIANTS_PER_PRODUCT, _VALUES_PER_PRODUCT // max(design.sample_count, len(norm)))
        for first in range(0, len(own_rows), step):
            rows = own_rows[first : first + step]
            vectors = self._expand_adjusted_doses(rows)
            covariance = np.hstack([block.genotypes.multiply_doses(vectors) for block in self._tile.blocks])
            index, partner, correlation = _find_stored_pairs(
                np.ascontiguousarray(covariance), rows, self._filter, is_partner, self._is_adjusted
            )
            dropped_bit_counts = np.where(
                correlation < _MAX_COARSE_CORRELATION, _COARSE_DROPPED_BITS, _FINE_DROPPED_BITS
            )
            yield rows[index], partner, _round_mantissas(covariance[index, partner], dropped_bit_counts)

    def _expand_adjusted_doses(self, rows: Ints) -> Floats:
        """Return variants by samples."""
        design = self._tile.sample_set.design
        carriers = self._window.take_variants(rows).carriers
        doses = np.array(
            [
                sum_doses_by_sample(take_carriers(carriers, np.array([j])), np.ones(1), design.sample_count)
                for j in range(len(rows))
            ]
        )
        whitened = design.whiten_values(doses.T).T
        return design.convert_to_sample_weights((whitened - (whitened @ design.basis) @ design.basis.T).T).T


@kernel
def _find_stored_pairs(
    covariance: Floats, rows: Ints, pair_filter: PairFilter, is_partner: Bools, is_adjusted: Bools
) -> tuple[Ints32, Ints32, Floats]:
    """Return the two indexes into `covariance`, which is `rows` by all variants, and the absolute correlation."""
    _, norm, min_correlation = pair_filter
    index = np.empty(covariance.size, np.int32)
    partner = np.empty(covariance.size, np.int32)
    correlation = np.empty(covariance.size)
    count = np.uint64(0)
    for k, row in enumerate(rows):
        for other in range(len(norm)):
            if is_partner[other] and (other > row or not is_adjusted[other]):
                index[count] = k
                partner[count] = other
                correlation[count] = abs(covariance[k, other]) / (norm[row] * norm[other])
                count += np.uint64(correlation[count] >= min(min_correlation[row], min_correlation[other]))
    return index[:count], partner[:count].copy(), correlation[:count]


def _round_mantissas(values: Floats, dropped_bit_counts: Ints) -> Floats32:
    unit = (1 << dropped_bit_counts).astype(np.uint32)
    return ((values.astype(np.float32).view(np.uint32) + unit // 2) & ~(unit - 1)).view(np.float32)
