"""Lines and cells of a headerless text file whose rows may differ in length."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, to_bools, to_ints
from rvsel.core.grouping import expand_ranges
from rvsel.errors import DataError
from rvsel.io.delimiters import WHITESPACE, detect_delimiter, split_lines
from rvsel.io.text import open_text

_BLOCK_CHARACTERS = 1 << 21
_DETECTION_LINE_COUNT = 100
_MAX_EXCERPT_LENGTH = 60
_MAX_QUOTED_LINE_LENGTH = 120
_MAX_DIGITS = 15  # a float64 represents every integer of this length exactly
_PADDING = ' "\xa0\0'
# A comment, a spreadsheet's `sep=` directive, or a row of empty cells.
_NO_DATA_PATTERN = r'^("?#|sep=.$|[\s,;"]*$)'
# R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23E+07 has lost digits, and is rejected.
_INTEGER_PATTERN = rf"^(\d{{1,{_MAX_DIGITS}}}(\.0)?|\d(\.\d{{1,4}})?e\+(0[4-9]))$"
# A tab between two cells, as opposed to one that pads a comma or a semicolon, or ends the line.
_TAB_DELIMITER_PATTERN = r"[^\s,;] *\t\s*[^\s,;]"


class WrittenLines(NamedTuple):
    """Consecutive lines as the file has them, for error messages."""

    first_line_number: int
    text: pa.Array


@dataclass(frozen=True)
class TextCells:
    """Strings from the file `path`, which may be whole lines, with the 1-based line number of each."""

    path: str
    text: pa.Array
    line_numbers: Ints
    written_blocks: tuple[WrittenLines, ...] = ()

    def __len__(self) -> int:
        return len(self.line_numbers)

    def take_rows(self, rows: Ints | Bools) -> "TextCells":
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return self.replace_rows(self.text.take(rows), rows)

    def take_first(self, max_count: int) -> "TextCells":
        return self.take_rows(np.arange(min(max_count, len(self))))

    def replace_text(self, text: pa.Array) -> "TextCells":
        return replace(self, text=text)

    def replace_rows(self, text: pa.Array, rows: Ints | Bools) -> "TextCells":
        """Return the cells `text`, each of which comes from the line of its entry in `rows`."""
        return replace(self, text=text, line_numbers=self.line_numbers[rows])

    def trim_padding(self) -> "TextCells":
        return self.replace_text(pc.utf8_trim(self.text, _PADDING))

    def match_pattern(self, pattern: str) -> Bools:
        return to_bools(pc.match_substring_regex(self.text, pattern))

    def format_excerpt(self, row: int) -> str:
        return repr(self.text[row].as_py()[:_MAX_EXCERPT_LENGTH])

    def format_line(self, row: int) -> str | None:
        """Return the start of the line of `row`, quoted as the file has it, or None if its text is not retained."""
        for first_line_number, text in self.written_blocks:
            if 0 <= (index := self.line_numbers[row] - first_line_number) < len(text):
                line = text[index].as_py()
                return repr(line[:_MAX_QUOTED_LINE_LENGTH]) + ("..." if len(line) > _MAX_QUOTED_LINE_LENGTH else "")
        return None

    def make_error(self, row: int, message: str) -> DataError:
        line = self.format_line(row)
        quotation = "" if line is None else f" The line reads {line}."
        return DataError(f"{self.path}, line {self.line_numbers[row]}: {message}{quotation}")

    def require_valid(self, is_valid: Bools, message: str) -> None:
        """Raise `DataError` at the first cell that is not valid. `{}` in `message` stands for that cell."""
        if not is_valid.all():
            row = int(np.argmin(is_valid))
            raise self.make_error(row, message.format(self.format_excerpt(row)))

    def split_lists(self, separator: str) -> tuple["TextCells", Ints]:
        """Return the non-empty items of all cells, and the row of each item."""
        lists = pc.split_pattern(self.text, separator)
        item_rows = to_ints(pc.list_parent_indices(lists))
        items = self.replace_rows(lists.flatten(), item_rows).trim_padding()
        is_nonempty = to_ints(pc.binary_length(items.text)) > 0
        return items.take_rows(is_nonempty), item_rows[is_nonempty]

    def parse_integers(self, field_name: str) -> Ints:
        """Return non-negative integers. `field_name` names them in the error message."""
        is_decimal = pc.all(pc.ascii_is_decimal(self.text)).as_py()
        if not is_decimal or pc.max(pc.binary_length(self.text)).as_py() > _MAX_DIGITS:
            message = f"the {field_name} is {{}}. Write it as a non-negative integer, in digits only."
            self.require_valid(self.match_pattern(_INTEGER_PATTERN), message)
        return to_ints(self.text.cast(pa.float64()))


@dataclass(frozen=True)
class TextRows:
    """Lines with their cells. Row r is `cells[offsets[r] : offsets[r] + column_counts[r]]`."""

    lines: TextCells
    cells: pa.Array
    offsets: Ints
    column_counts: Ints

    def __len__(self) -> int:
        return len(self.offsets)

    def take_rows(self, rows: Ints | Bools) -> "TextRows":
        return TextRows(self.lines.take_rows(rows), self.cells, self.offsets[rows], self.column_counts[rows])

    def require_column_count(self, min_count: int, max_count: int | None, description: str) -> None:
        """Raise `DataError` unless every row is within the limits. `description` lists the expected columns."""
        is_valid = self.column_counts >= min_count
        if max_count is not None:
            is_valid &= self.column_counts <= max_count
        self.lines.require_valid(is_valid, f"it has the wrong number of columns. Each line needs {description}.")

    def get_column(self, index: int) -> TextCells:
        """Return the column at the 0-based `index`, with an empty cell for each row that is too short."""
        cell_indexes = pa.array(self.offsets + index, mask=self.column_counts <= index)
        return self.lines.replace_text(self.cells.take(cell_indexes).fill_null(""))

    def flatten_columns(self, first_index: int | Ints) -> tuple[TextCells, Ints]:
        """Return the cells from the column `first_index` to the end of each row, and the row of each cell."""
        starts = self.offsets + np.minimum(first_index, self.column_counts)
        cell_rows, cell_indexes = expand_ranges(starts, self.offsets + self.column_counts)
        return self.lines.replace_rows(self.cells.take(cell_indexes), cell_rows), cell_rows


def concatenate_cells(blocks: list[TextCells]) -> TextCells:
    text = pa.concat_arrays([block.text for block in blocks])
    line_numbers = np.concatenate([block.line_numbers for block in blocks])
    written_blocks = tuple(written for block in blocks for written in block.written_blocks)
    return TextCells(blocks[0].path, text, line_numbers, written_blocks)


def split_rows(lines: TextCells, min_column_count: int | None = None) -> TextRows:
    """Split `lines` at runs of tabs and spaces, and trim the cells.

    If tabs alone give every line `min_column_count` non-empty columns, only tabs split, and cells may contain spaces.
    """
    text = pc.utf8_trim(lines.text, "\t \xa0")
    if min_column_count is not None and _has_tab_delimited_columns(text, min_column_count):
        lists = pc.split_pattern(text, "\t")
    else:
        lists = pc.ascii_split_whitespace(text)
    return make_rows(lines, lists)


def make_rows(lines: TextCells, lists: pa.ListArray) -> TextRows:
    """Return the rows whose untrimmed cells are `lists`, one for each of `lines`."""
    offsets = to_ints(lists.offsets)
    return TextRows(lines, pc.utf8_trim(lists.values, _PADDING), offsets[:-1], np.diff(offsets))


def _has_tab_delimited_columns(text: pa.Array, column_count: int) -> bool:
    pattern = rf"^([^\t]*\S *\t){{{column_count - 1}}} *\S"
    return pc.all(pc.match_substring_regex(text, pattern)).as_py()


def read_lines(path: str, skip_pattern: str, end_marker: str) -> Iterator[TextCells]:
    """Yield the data lines of a file in non-empty blocks, with comma or semicolon delimiters converted to tabs.

    A line that already has tabs between its cells is not converted.

    Parameters
    ----------
    path
        A text file. `DataError` is raised if it has no data line.
    skip_pattern
        A regular expression for the lines to skip besides blank lines and comments.
    end_marker
        Reading stops where this text occurs.
    """
    delimiter = None
    first_line_number = 1
    with open_text(path) as file:
        for block in read_blocks(file):
            data, marker, _ = block.partition(end_marker)
            text = pc.split_pattern(pa.array([data.removesuffix("\n")]), "\n").values
            line_numbers = np.arange(first_line_number, first_line_number + len(text))
            lines = TextCells(path, text, line_numbers, (WrittenLines(first_line_number, text),))
            first_line_number += len(text)
            lines = lines.take_rows(~lines.match_pattern(f"{_NO_DATA_PATTERN}|{skip_pattern}"))
            if len(lines):
                if delimiter is None:
                    delimiter = detect_delimiter(lines.text[:_DETECTION_LINE_COUNT].to_pylist(), has_lists=True)
                yield _convert_to_tabs(lines, delimiter)
            if marker:
                break
    if delimiter is None:
        raise DataError(f"{path} has no data, only blank lines or comments. Check the step that made it.")


def _convert_to_tabs(lines: TextCells, delimiter: str) -> TextCells:
    if delimiter in ("\t", WHITESPACE):
        return lines
    converted = ["\t".join(cells) for cells in split_lines(lines.text.to_pylist(), delimiter)]
    has_tabs = pc.match_substring_regex(lines.text, _TAB_DELIMITER_PATTERN)
    return lines.replace_text(pc.if_else(has_tabs, lines.text, pa.array(converted)))


def read_blocks(file: TextIO, prefix: str = "") -> Iterator[str]:
    """Yield `prefix` and the remainder of `file` in blocks of whole lines."""
    while block := prefix + file.read(_BLOCK_CHARACTERS) + file.readline():
        yield block
        prefix = ""
