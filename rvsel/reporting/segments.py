"""The tables of one segment as the report reads them, with each variant linked to its region."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from rvsel.results.tables import SegmentTables
from rvsel.store.columns.column import OutputTable

# An extra column of `regions` and `variants`: the index of the region's row in the segment, before any is withheld.
REGION_ROW = "region_row"


class ReportSegment(Protocol):
    """The columns have their public names and their declared scales, so p-values are natural logarithms."""

    @property
    def regions(self) -> pa.Table: ...

    @property
    def variants(self) -> pa.Table: ...

    @property
    def paths(self) -> pa.Table: ...


class CompleteSegment:
    """A `ReportSegment` from which nothing is withheld."""

    def __init__(self, tables: SegmentTables) -> None:
        self._tables = tables

    @cached_property
    def regions(self) -> pa.Table:
        regions = self._tables.build_table(OutputTable.REGIONS)
        return regions.append_column(REGION_ROW, pa.array(np.arange(len(regions))))

    @cached_property
    def variants(self) -> pa.Table:
        variants = self._tables.build_table(OutputTable.VARIANTS)
        return variants.append_column(REGION_ROW, pa.array(self._tables.variant_row))

    @cached_property
    def paths(self) -> pa.Table:
        return self._tables.build_table(OutputTable.PATHS)


def replace_columns(rows: pa.Table, replacements: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Return `rows` with the columns that `replacements` names replaced, in their order."""
    return pa.table({name: replacements.get(name, rows[name]) for name in rows.column_names})
