"""The interface of a file of values by variant."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError
from rvsel.site_tables.keys import VariantKeys

MAX_PRINTED_COLUMNS = 20


@dataclass(frozen=True)
class SiteRows:
    """Rows of a file, each of which describes at most one ALT allele."""

    keys: list[pa.Array]  # those of `format_row_keys`
    values: pa.Table  # the requested columns as text, with null for a missing value
    locations: pa.Array  # for messages: the line number or the position of each row
    position_column: str = ""  # a table with the positions of several genome builds yields its rows for each


class SiteFile(ABC):
    """An open file, of which only the start has been read.

    Attributes
    ----------
    path
        The path without the list of columns.
    columns
        The names of the columns or INFO fields that may hold values.
    location_name
        What `SiteRows.locations` are.
    has_decimal_commas
        Whether a comma in a number is the decimal separator.
    """

    path: str
    columns: list[str]
    location_name: str
    has_decimal_commas: bool = False

    @abstractmethod
    def iterate_rows(self, columns: Sequence[str], variants: VariantKeys | None = None) -> Iterator[SiteRows]:
        """Yield the rows that may match `variants`, or all rows in file order, in batches of bounded size."""

    @abstractmethod
    def iterate_leading_values(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield `SiteRows.values` from the start of the file, as far as they may be read to determine their types."""

    def is_declared_numeric(self, column: str) -> bool:
        return False

    def require_columns(self, columns: Sequence[str]) -> None:
        if unknown_columns := [column for column in columns if column not in self.columns]:
            raise DataError(
                f"{self.path} has no values named {format_truncated_list(unknown_columns)}. "
                f"Choose among {format_truncated_list(self.columns, MAX_PRINTED_COLUMNS)}."
            )
