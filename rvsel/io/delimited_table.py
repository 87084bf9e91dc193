"""Read selected columns, as text, from a delimited file whose rows have equal length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from rvsel.core.arrays import Ints
from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.io.delimiters import WHITESPACE, normalize_spaces


class ParsedRows(NamedTuple):
    table: pa.Table  # string columns, each named by its 0-based index in the file
    line_numbers: Ints  # 1-based, for each row


class _TextBlock(NamedTuple):
    text: str  # whole lines, each with its newline
    first_line_number: int


@dataclass(frozen=True)
class TableParser:
    """Parses the rows of the file `path`. A comment or a blank line that has another `column_count` is skipped."""

    path: str
    delimiter: str
    column_count: int
    column_indexes: list[int]  # the columns to return, in order; the others are never stored

    def parse_blocks(self, blocks: Iterable[str], first_line_number: int, workers: Workers) -> ParsedRows | None:
        """Return the rows of consecutive `blocks` of whole lines, or None if there is no block."""
        parsed_blocks = list(workers.map(self._parse_block, _annotate_line_numbers(blocks, first_line_number)))
        if not parsed_blocks:
            return None
        table = pa.concat_tables(parsed.table for parsed in parsed_blocks)
        return ParsedRows(table, np.concatenate([parsed.line_numbers for parsed in parsed_blocks]))

    def _parse_block(self, block: _TextBlock) -> ParsedRows:
        if self.delimiter != WHITESPACE:
            return self._parse_csv(block.text, block.first_line_number)
        # Two spaces enclose an empty cell if that gives every row its column count, and otherwise align the columns.
        # No option of `read_csv` merges delimiters, and only a parse counts the cells of a row that has quotes.
        text = normalize_spaces(block.text)
        try:
            return self._parse_csv(text, block.first_line_number)
        except DataError:
            return self._parse_csv(_collapse_spaces(text), block.first_line_number)

    def _parse_csv(self, text: str, first_line_number: int) -> ParsedRows:
        invalid_rows = []

        def handle_invalid_row(row: csv.InvalidRow) -> str:
            invalid_rows.append(row)
            is_data = not row.text.startswith("#") and row.text.strip(" \t,;")
            return "error" if is_data else "skip"

        data = text.encode()
        all_names = [str(index) for index in range(self.column_count)]
        selected_names = [str(index) for index in self.column_indexes]
        read_options = csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=all_names)
        parse_options = csv.ParseOptions(
            delimiter=self.delimiter, ignore_empty_lines=False, invalid_row_handler=handle_invalid_row
        )
        convert_options = csv.ConvertOptions(
            include_columns=selected_names, column_types=dict.fromkeys(selected_names, pa.string()), check_utf8=False
        )
        try:
            table = csv.read_csv(pa.BufferReader(data), read_options, parse_options, convert_options)
        except pa.ArrowInvalid as error:
            if invalid_rows:
                raise self._make_column_count_error(invalid_rows[-1], first_line_number) from error
            raise self._make_quote_error(text, first_line_number) from error
        row_count = len(table) + len(invalid_rows)
        if '"' in text and row_count != text.count("\n"):
            raise self._make_quote_error(text, first_line_number)
        line_indexes = np.delete(np.arange(row_count), [row.number - 1 for row in invalid_rows])
        return ParsedRows(table, first_line_number + line_indexes)

    def _make_column_count_error(self, row: csv.InvalidRow, first_line_number: int) -> DataError:
        return DataError(
            f"{self.path}, line {first_line_number + row.number - 1} has {row.actual_columns} cells where "
            f"{row.expected_columns} are expected. Give each row a cell for every column (NA for a missing value), "
            "quote cells that contain the delimiter, and start comments with #."
        )

    def _make_quote_error(self, text: str, first_line_number: int) -> DataError:
        line_index = next((index for index, line in enumerate(text.split("\n")) if line.count('"') % 2), 0)
        return DataError(
            f"{self.path}, line {first_line_number + line_index} opens a quote that does not close within its "
            "row. Close the quote at the end of its cell, or remove it."
        )


def _annotate_line_numbers(blocks: Iterable[str], first_line_number: int) -> Iterator[_TextBlock]:
    for text in blocks:
        yield _TextBlock(text if text.endswith("\n") else text + "\n", first_line_number)
        first_line_number += text.count("\n")


def _collapse_spaces(text: str) -> str:
    """Replace each run of spaces by one space, and remove those at the ends of lines."""
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
