"""Read the IDs and selected columns of a table with a row for each sample, in one pass and as text."""

import io
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints
from rvsel.core.formatting import format_truncated_list
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.io.delimited import read_blocks
from rvsel.io.delimited_table import ParsedRows, TableParser
from rvsel.io.multiline_cells import join_multiline_cells
from rvsel.io.text import open_text
from rvsel.traits.header_detection import TableHints, TableLayout, detect_layout
from rvsel.traits.matching import NO_ROW

log = logging.getLogger(__name__)

MAX_LISTED_NAMES = 20  # of columns or traits in a message
MIN_DISCLOSED_COUNT = 10  # a covariate value of fewer samples appears in no message and no output
_DETECTION_LINE_COUNT = 40
_MAX_EXCERPT_LENGTH = 40


@dataclass(frozen=True)
class TableColumn:
    """The text of one column, with the location of each cell for error messages."""

    path: str
    name: str
    cells: pa.Array
    line_numbers: Ints  # 1-based, for each cell
    delimiter: str = "\t"
    line_label: str = "line"  # what `line_numbers` count
    is_covariate: bool = False

    def take_rows(self, rows: Ints) -> "TableColumn":
        if np.array_equal(rows, np.arange(len(self.cells))):
            return self
        return replace(self, cells=self.cells.take(rows), line_numbers=self.line_numbers[rows])

    def find_first_row(self, is_selected: Bools) -> int:
        """Return the selected row that comes first in the file, whose order `take_rows` does not preserve."""
        rows = np.flatnonzero(is_selected)
        return rows[self.line_numbers[rows].argmin()]

    def describe_cell(self, row: int) -> str:
        """Return the quoted cell for a message, unless it is a covariate value of few samples."""
        cell = self.cells[row]
        if self.is_covariate and pc.sum(pc.equal(self.cells, cell)).as_py() < MIN_DISCLOSED_COUNT:
            return "the value"
        return repr(cell.as_py()[:_MAX_EXCERPT_LENGTH])

    def format_location(self, row: int) -> str:
        return f"{self.path}, {self.line_label} {self.line_numbers[row]}, column '{self.name}'"


@dataclass(frozen=True)
class SampleTable:
    ids: Samples
    columns: list[TableColumn]


def read_table(
    path: str, hints: TableHints, select_columns: Callable[[TableLayout], list[int]], workers: Workers
) -> SampleTable:
    """Read the rows that have a sample ID.

    Parameters
    ----------
    path
        A text file, which may be gzipped or a pipe. Only a list of IDs may be empty.
    hints
        Help to detect the header and the ID columns.
    select_columns
        Returns the indexes of the columns to read, given the detected layout. The others are never stored.
    workers
        Parse blocks of lines in parallel.
    """
    with open_text(path) as file:
        head = join_multiline_cells("".join(itertools.islice(file, _DETECTION_LINE_COUNT)), file)
        first_lines = io.StringIO(head).readlines()
        is_id_list = hints.column_prefix is None
        if is_id_list and not head.strip() and not file.read().strip():
            return SampleTable(Samples(path, pa.array([], pa.string())), [])
        layout = detect_layout(path, first_lines, hints)
        selected_indexes = select_columns(layout)
        column_indexes = [layout.iid_index, *selected_indexes]
        other_id_indexes = [index for index in layout.other_id_indexes if index not in selected_indexes]
        column_indexes += other_id_indexes
        if layout.fid_index is not None:
            column_indexes.append(layout.fid_index)
        if layout.sid_index is not None and layout.sid_index not in column_indexes:
            column_indexes.append(layout.sid_index)
        parser = TableParser(path, layout.delimiter, len(layout.column_names), column_indexes)
        blocks = read_blocks(file, prefix="".join(first_lines[layout.first_row_index :]))
        blocks = (join_multiline_cells(block, file) for block in blocks)
        parsed = parser.parse_blocks(blocks, layout.first_row_index + 1, workers)
    if parsed is None:
        raise DataError(f"{path} has a header but no rows. Check the step that made it.")
    iid_index = _choose_id_column(path, parsed.table, layout, other_id_indexes, hints)
    table, line_numbers = _drop_rows_without_id(path, parsed, iid_index)
    iid = _trim_cells(table[str(iid_index)])
    fid = None if layout.fid_index is None else _trim_cells(table[str(layout.fid_index)])
    sid = None if layout.sid_index is None else _trim_cells(table[str(layout.sid_index)])
    columns = [
        TableColumn(path, layout.column_names[index], table[str(index)], line_numbers, delimiter=layout.delimiter)
        for index in selected_indexes
    ]
    return SampleTable(Samples(path, iid, fid, sid=sid), columns)


def find_columns(path: str, layout: TableLayout, requested_names: Sequence[str], option: str) -> list[int]:
    """Return the distinct indexes of the columns that `option` requests, by exact name or else ignoring case."""
    indexes = []
    for name in requested_names:
        matches = [index for index, candidate in enumerate(layout.column_names) if candidate == name]
        if not matches:
            key = name.strip().casefold()
            matches = [index for index, candidate in enumerate(layout.column_names) if candidate.casefold() == key]
        if not matches:
            available = format_truncated_list(layout.value_names, MAX_LISTED_NAMES)
            raise DataError(
                f"{path} has no column '{name}', which {option} names. Use one of its columns ({available})."
            )
        if len(matches) > 1:
            raise DataError(f"{path} has {len(matches)} columns named '{name}'. Rename or remove all but one.")
        if matches[0] in (layout.iid_index, layout.fid_index):
            raise DataError(f"Column '{name}' of {path} contains the sample IDs. Remove it from {option}.")
        indexes.append(matches[0])
    return list(dict.fromkeys(indexes))


def _choose_id_column(
    path: str, table: pa.Table, layout: TableLayout, other_indexes: list[int], hints: TableHints
) -> int:
    """Return the index of the ID column that matches most samples in the whole `table`. `layout` breaks a tie.

    A column named IID is never replaced by one that assigns its rows to other samples, such as a row number.
    """
    if not other_indexes:
        return layout.iid_index
    fid = None if layout.fid_index is None else _trim_cells(table[str(layout.fid_index)])
    rows_by_index = {
        index: hints.matcher.match_rows(Samples(path, _trim_cells(table[str(index)]), fid))
        for index in (layout.iid_index, *other_indexes)
    }
    best_index = max(rows_by_index, key=lambda index: np.count_nonzero(rows_by_index[index] != NO_ROW))
    default_rows = rows_by_index[layout.iid_index]
    if layout.has_iid_name and (rows_by_index[best_index] != default_rows)[default_rows != NO_ROW].any():
        return layout.iid_index
    log.info("%s: the sample IDs are in column '%s'.", path, layout.column_names[best_index])
    return best_index


def _drop_rows_without_id(path: str, parsed: ParsedRows, iid_index: int) -> ParsedRows:
    """A dropped row causes a warning unless it is blank."""
    table, line_numbers = parsed
    has_id = _is_nonblank(table[str(iid_index)])
    if has_id.all():
        return parsed
    has_data = np.any([_is_nonblank(cells) for cells in table.filter(~has_id).columns], axis=0)
    if has_data.any():
        message = "%s: %d rows have no sample ID and are ignored, the first on line %d."
        log.warning(message, path, has_data.sum(), line_numbers[~has_id][has_data][0])
    return ParsedRows(table.filter(has_id), line_numbers[has_id])


def _trim_cells(cells: pa.ChunkedArray) -> pa.Array:
    return pc.utf8_trim_whitespace(cells).combine_chunks()


def _is_nonblank(cells: pa.ChunkedArray) -> Bools:
    return pc.binary_length(_trim_cells(cells)).to_numpy() > 0
