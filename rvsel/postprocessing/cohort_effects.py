"""Look up what a meta-analysis stored of each variant's effects in its cohorts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, Ints, to_floats
from rvsel.core.grouping import expand_ranges, mark_run_starts
from rvsel.numerics.random import hash_strings
from rvsel.store.cohorts import COHORT_TABLE_SCHEMA
from rvsel.store.file import StoreReader
from rvsel.store.schema import StoredTable


class CohortTests(NamedTuple):
    """Log p-values, with an entry for each variant. It is NaN if the test does not apply, or was not stored."""

    heterogeneity: Floats
    replication: Floats


class CohortEffects:
    """The distinct rows of a store's `StoredTable.COHORTS`.

    In each method, `trait` is one index into the run's traits, or one for each of the variants `names`.
    """

    def __init__(self, store: StoreReader) -> None:
        tables = [table.select(COHORT_TABLE_SCHEMA.names) for _, table in store.read_tables(StoredTable.COHORTS)]
        rows = pa.concat_tables([COHORT_TABLE_SCHEMA.empty_table(), *tables])
        keys = _compute_keys(rows["trait"].to_numpy(), rows["variant"].combine_chunks())
        cohort = rows["cohort"].to_numpy()
        order = np.lexsort((cohort, keys))
        order = order[mark_run_starts(keys[order], cohort[order])]
        self._keys = keys[order]
        self._rows = rows.take(order).combine_chunks()

    def take_rows(self, trait: Ints | int, names: pa.Array) -> tuple[Ints, pa.Table]:
        """Return the stored rows of `names`, by variant and then by cohort, after each one's index into `names`."""
        name_index, row = expand_ranges(*self._locate_rows(trait, names))
        return name_index, self._rows.take(row)

    def get_tests(self, trait: Ints | int, names: pa.Array) -> CohortTests:
        first, stop = self._locate_rows(trait, names)
        rows = self._rows.select(["log_p_heterogeneity", "log_p_replication"]).take(pa.array(first, mask=first == stop))
        return CohortTests(*map(to_floats, rows.columns))

    def _locate_rows(self, trait: Ints | int, names: pa.Array) -> tuple[Ints, Ints]:
        keys = _compute_keys(trait, names)
        return np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, "right")


def _compute_keys(trait: Ints | int, names: pa.Array) -> Ints:
    """Return a 63-bit hash of each trait and name."""
    return hash_strings(names) ^ trait
