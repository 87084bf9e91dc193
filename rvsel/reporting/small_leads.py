"""The outside signals whose lead variants `--min-cell` must protect in the rows that are conditioned on them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints
from rvsel.engine.cell_sizes import VARIANT_CELL_SIZES
from rvsel.results.results import Results
from rvsel.store.rows import StoredRows
from rvsel.store.schema import NESTED_VARIANTS, StoredTable

_VariantKey = tuple[int, str]  # the trait's index, and the variant's name


class SmallLeads:
    """A lead is small if it has fewer than `min_cell` carriers or non-carriers, or a stored cell below `min_cell`."""

    def __init__(self, results: Results, min_cell: int) -> None:
        self._min_cell = min_cell
        self._minor_counts: dict[_VariantKey, int] = {}  # of the carriers or the non-carriers, whichever are fewer
        self._small_cell_keys: set[_VariantKey] = set()
        fine_mapping = results.statistics.fine_mapping
        if fine_mapping is None or results.metadata.cohorts:  # a meta-analysis has no cell sizes
            return
        for index, (trait, mapping) in enumerate(zip(results.metadata.traits, fine_mapping.traits, strict=True)):
            for name, answer in mapping.fit.answers.items():
                carrier_count = int(answer.variants.carrier_count[answer.indexes[0]])
                self._minor_counts[index, name] = min(carrier_count, trait.sample_count - carrier_count)
        for _, table in results.store.read_tables(StoredTable.ROWS, ("trait", VARIANT_CELL_SIZES, NESTED_VARIANTS)):
            rows = StoredRows(table)
            is_small = pc.list_flatten(rows.regions[VARIANT_CELL_SIZES]).to_numpy() < min_cell
            trait_indexes = rows.regions["trait"].to_numpy()[rows.variant_row[is_small]].tolist()
            keys = zip(trait_indexes, rows.variants["variant"].filter(is_small).to_pylist(), strict=True)
            self._small_cell_keys.update(key for key in keys if key in self._minor_counts)

    def measure_rows(self, stored: Mapping[str, pa.Array | pa.ChunkedArray]) -> tuple[Bools, Ints]:
        """Return whether each row's `explained_by` has a small lead, and how many people conditioning may remove.

        Conditioning on a lead with fewer than `min_cell` carriers may take them all out of the row's statistics.
        """
        trait_indexes = stored["trait"].to_numpy()
        has_small_lead = np.zeros(len(trait_indexes), bool)
        removed_count = np.zeros(len(trait_indexes), np.int64)
        texts = stored["explained_by"].to_pylist() if "explained_by" in stored else []
        for row, text in enumerate(texts):
            for name in text.split(",") if text else ():
                key = (int(trait_indexes[row]), name)
                minor_count = self._minor_counts.get(key, self._min_cell - 1)
                if minor_count < self._min_cell:
                    removed_count[row] += minor_count
                has_small_lead[row] |= minor_count < self._min_cell or key in self._small_cell_keys
        return has_small_lead, removed_count
