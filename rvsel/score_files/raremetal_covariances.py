"""The covariance file of RAREMETALWORKER or rvtests.

A row lists the positions of its own variant and of the later ones in a window, and their covariances divided by the
sample count. rvtests may append `:covXZ:covZZ`, which is not needed: its covariances are already adjusted.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints
from rvsel.core.grouping import compute_offsets, mark_run_starts
from rvsel.errors import DataError
from rvsel.io.delimited import TextRows
from rvsel.score_files.raremetal_header import ORIGINAL_FILES_REMEDY, FileHeader, make_line_error, parse_floats
from rvsel.score_files.tables import MAX_BLOCK_VARIANTS

MAX_TILE_ENTRIES = 2**20


class CovarianceRows(NamedTuple):
    """Rows of one contig by ascending position. Each has `entry_count` entries, of which the first is its diagonal."""

    position: Ints
    line_number: Ints
    entry_count: Ints
    partner_position: Ints
    value: Floats

    def split_at(self, row: int) -> tuple["CovarianceRows", "CovarianceRows"]:
        entry = self.entry_count[:row].sum()
        return self._take_rows(slice(row), slice(entry)), self._take_rows(slice(row, None), slice(entry, None))

    def _take_rows(self, rows: slice, entries: slice) -> "CovarianceRows":
        return CovarianceRows(
            position=self.position[rows],
            line_number=self.line_number[rows],
            entry_count=self.entry_count[rows],
            partner_position=self.partner_position[entries],
            value=self.value[entries],
        )


def read_covariance_tiles(header: FileHeader) -> Iterator[tuple[str, CovarianceRows]]:
    """Yield tiles of limited size, each after its contig's name. A tile has all the rows of its positions."""
    if "EXP" in header.columns:
        raise DataError(
            f"{header.path} is from RAREMETALWORKER's --newFormat, which rounds and omits covariances. "
            "Run RAREMETALWORKER without that option."
        )
    position_column = header.find_column("CURRENT_POS", "START_POS")
    partner_column = header.find_column("MARKERS_IN_WINDOW", "MARKER_POS")
    value_column = header.find_column("COV_MATRICES", "COV")
    pending_contig = ""
    pending = None
    for contig, text_rows in header.read_rows(max(position_column, partner_column, value_column) + 1):
        rows = _parse_rows(text_rows, position_column, partner_column, value_column)
        if pending is not None and contig == pending_contig:
            rows = CovarianceRows._make(map(np.concatenate, zip(pending, rows, strict=True)))
        elif pending is not None:
            yield pending_contig, pending
        if (descents := np.flatnonzero(np.diff(rows.position) < 0)).size:
            message = f"the position is less than in an earlier row. {ORIGINAL_FILES_REMEDY}"
            raise make_line_error(header.path, rows.line_number[descents[0] + 1], message)
        while row_count := _count_tile_rows(rows):
            tile, rows = rows.split_at(row_count)
            yield contig, tile
        pending_contig = contig
        pending = rows
    if pending is not None:
        yield pending_contig, pending


def _count_tile_rows(rows: CovarianceRows) -> int:
    """Return the number of rows of the first tile, or 0 if later rows may belong to it."""
    max_row_count = min(MAX_BLOCK_VARIANTS, int(np.searchsorted(np.cumsum(rows.entry_count), MAX_TILE_ENTRIES)))
    if len(rows.position) <= max_row_count:
        return 0
    boundaries = np.flatnonzero(mark_run_starts(rows.position))[1:]
    if not len(boundaries):
        return 0
    return int(boundaries[boundaries <= max_row_count].max(initial=boundaries[0]))


def _parse_rows(rows: TextRows, position_column: int, partner_column: int, value_column: int) -> CovarianceRows:
    position = rows.get_column(position_column).parse_integers("position")
    partners, entry_row = rows.get_column(partner_column).split_lists(",")
    value_lists = rows.get_column(value_column)
    value_lists = value_lists.replace_text(pc.list_element(pc.split_pattern(value_lists.text, ":"), 0))
    values, value_row = value_lists.split_lists(",")
    entry_count = np.bincount(entry_row, minlength=len(rows))
    has_equal_counts = (entry_count > 0) & (entry_count == np.bincount(value_row, minlength=len(rows)))
    message = "the numbers of positions and of covariances differ. If the file is truncated, copy it again."
    rows.lines.require_valid(has_equal_counts, message)

    partner_position = partners.parse_integers("position")
    first_entry = compute_offsets(entry_count)[:-1]
    is_ordered = np.diff(partner_position, prepend=0) >= 0
    is_ordered[first_entry] = partner_position[first_entry] == position
    message = f"the listed positions must ascend from the row's own, and {{}} does not. {ORIGINAL_FILES_REMEDY}"
    partners.require_valid(is_ordered, message)
    value = parse_floats(values, "a covariance")
    return CovarianceRows(position, rows.lines.line_numbers, entry_count, partner_position, value)
