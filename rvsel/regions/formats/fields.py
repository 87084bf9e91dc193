"""The syntax that the formats have in common: data lines, delimiters, intervals and weights."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints
from rvsel.io.delimited import TextCells, TextRows, read_lines, split_rows

WEIGHT_PATTERN = r"^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_UCSC_DIRECTIVE_PATTERN = r"^(track|browser)[ \t]+([\w.]+=|position|hide|full|pack|dense)"
_TRAILING_SEPARATOR_PATTERN = r'[,;]+("?(?:\s|$))'
_SEPARATOR_BEFORE_TAB_PATTERN = r'[,;]+("? *(?:\t|$))'
_INNER_TAB_PATTERN = r"\S *\t\s*\S"
_GFF3_SEQUENCE_MARKER = "##FASTA"


def read_data_lines(path: str) -> Iterator[TextCells]:
    """Yield at least one block of lines, without comments, UCSC track lines or the sequences that end a GFF3 file."""
    return read_lines(path, skip_pattern=_UCSC_DIRECTIVE_PATTERN, end_marker=_GFF3_SEQUENCE_MARKER)


def split_fields(lines: TextCells, min_count: int, max_count: int | None, description: str) -> TextRows:
    """Split `lines` into `min_count` to `max_count` columns, which `description` lists in the error message."""
    rows = split_rows(lines, min_count)
    rows.require_column_count(min_count, max_count, description)
    return rows


def split_regenie_fields(lines: TextCells, min_count: int, description: str) -> TextRows:
    """Split `lines` as `split_fields` does and, like regenie, also at the commas of a line that has no tab."""
    lines = strip_trailing_separators(lines)
    if pc.any(pc.match_substring(lines.text, ",")).as_py():
        has_tabs = pa.array(lines.match_pattern(_INNER_TAB_PATTERN))
        lines = lines.replace_text(pc.if_else(has_tabs, lines.text, pc.replace_substring(lines.text, ",", " ")))
    return split_fields(lines, min_count, None, description)


def strip_trailing_separators(lines: TextCells) -> TextCells:
    """Remove the commas and semicolons that end a cell, as in `id1, id2,`. A name between tabs keeps its own."""
    if not lines.match_pattern(_TRAILING_SEPARATOR_PATTERN).any():
        return lines
    text = pc.if_else(
        pa.array(lines.match_pattern(_INNER_TAB_PATTERN)),
        pc.replace_substring_regex(lines.text, _SEPARATOR_BEFORE_TAB_PATTERN, r"\1"),
        pc.replace_substring_regex(lines.text, _TRAILING_SEPARATOR_PATTERN, r"\1"),
    )
    return lines.replace_text(text)


def parse_intervals(
    start_cells: TextCells, end_cells: TextCells, start_base: int, allows_empty: bool = False
) -> tuple[Ints, Ints]:
    """Return 1-based inclusive starts and ends. The file counts its starts from `start_base`, which is 0 or 1.

    With `allows_empty`, an interval may have the length 0, and then ends one base before its start.
    """
    start = start_cells.parse_integers("start") + 1 - start_base
    end = end_cells.parse_integers("end")
    end_cells.require_valid(
        start <= end + allows_empty, "the end, {}, makes the interval empty. Check the start and the end."
    )
    return start, end


def parse_weights(cells: TextCells) -> Floats:
    message = "the weight is {}. Write a non-negative number, with a decimal point."
    cells.require_valid(cells.match_pattern(WEIGHT_PATTERN), message)
    weights = cells.text.cast(pa.float64()).to_numpy()
    cells.require_valid(np.isfinite(weights), message)
    return weights
