"""Look up a column's declaration by its public or its stored name."""

from collections.abc import Iterable

from rvsel.store.columns.auxiliary import CARRIER_COLUMNS, EXCLUDED_COLUMNS, PATH_COLUMNS
from rvsel.store.columns.cohorts import COHORT_COLUMNS
from rvsel.store.columns.column import Column, OutputTable
from rvsel.store.columns.intermediate import INTERMEDIATE_COLUMNS
from rvsel.store.columns.loci import LOCUS_COLUMNS
from rvsel.store.columns.regions import REGION_COLUMNS
from rvsel.store.columns.variants import VARIANT_TABLE_COLUMNS


class ColumnRegistry:
    """An index of column declarations. Raises `ValueError` if two of them conflict."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = tuple(columns)
        self.by_stored_name: dict[str, Column] = {}
        self.by_table: dict[OutputTable, dict[str, Column]] = {table: {} for table in OutputTable}
        for column in self.columns:
            if column.stored_name in self.by_stored_name:
                raise ValueError(f"Two columns have the stored name '{column.stored_name}'.")
            if column.stored_name is not None:
                self.by_stored_name[column.stored_name] = column
            for table in column.tables:
                if column.name in self.by_table[table]:
                    raise ValueError(f"Two columns of the {table} table have the name '{column.name}'.")
                self.by_table[table][column.name] = column


REGISTRY = ColumnRegistry(
    (
        *REGION_COLUMNS,
        *VARIANT_TABLE_COLUMNS,
        *EXCLUDED_COLUMNS,
        *PATH_COLUMNS,
        *CARRIER_COLUMNS,
        *LOCUS_COLUMNS,
        *COHORT_COLUMNS,
        *INTERMEDIATE_COLUMNS,
    )
)


def get_column(table: OutputTable, name: str) -> Column:
    """Return the declaration of the column of `table` whose public name is `name`."""
    return REGISTRY.by_table[table][name]


def get_stored_column(stored_name: str) -> Column:
    return REGISTRY.by_stored_name[stored_name]


def is_stored_name_declared(stored_name: str) -> bool:
    return stored_name in REGISTRY.by_stored_name


def list_columns(table: OutputTable) -> list[Column]:
    """Return every column that `table` can have, in the order of declaration."""
    return list(REGISTRY.by_table[table].values())
