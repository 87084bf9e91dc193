"""Parse the site columns of a VCF, .pvar or .bim."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bytes, Ints
from rvsel.errors import DataError
from rvsel.genotypes.filter_status import TYPED_VARIANT_FILTERS, mark_failed_filters
from rvsel.genotypes.records import FieldBounds, RecordFields
from rvsel.io.tokenizer import (
    COMMA,
    EQUALS,
    SEMICOLON,
    TokenizedLines,
    format_excerpt,
    is_equal_text,
    make_string_array,
    mark_changed_fields,
    mark_equal_fields,
    parse_integers,
    to_byte_array,
)
from rvsel.jit import kernel
from rvsel.jit.simd_bytes import find_byte

_CONTIG_COLUMN = 0
_MAX_QUOTED_COLUMNS = 5


class SiteColumns(NamedTuple):
    """The 0-based column of each field, or None if the file has none. The contig is always column 0."""

    position: int
    id: int
    ref: int
    alt: int
    filter: int | None = None
    info: int | None = None
    allow_multiallelic: bool = True  # whether commas in ALT separate alleles


def make_line_error(path: str, lines: TokenizedLines, line: int, problem: str) -> DataError:
    """The message quotes only the first columns of the line, which contain no genotypes."""
    last_column = min(lines.field_count[line], _MAX_QUOTED_COLUMNS) - 1
    excerpt = format_excerpt(lines.text, lines.start[0, line], lines.stop[last_column, line])
    return DataError(f"{path}: the line that starts {excerpt} {problem}. Correct it, or make the file again.")


def parse_site_columns(
    path: str, lines: TokenizedLines, columns: SiteColumns, annotation_field: str | None
) -> RecordFields:
    """Validate `lines` and locate their site fields, including the value of the INFO key `annotation_field`."""

    def get_bounds(column: int) -> FieldBounds:
        return lines.start[column], lines.stop[column]

    text = lines.text
    short_lines = np.flatnonzero(lines.field_count < len(lines.start))
    if len(short_lines):
        line = short_lines[0]
        raise make_line_error(path, lines, line, f"has only {lines.field_count[line]} columns")
    position = parse_integers(text, *get_bounds(columns.position))
    invalid_lines = np.flatnonzero(position < 0)
    if len(invalid_lines):
        raise make_line_error(path, lines, invalid_lines[0], "has a position that is not a non-negative integer")

    contig_start, contig_stop = get_bounds(_CONTIG_COLUMN)
    first_lines = np.flatnonzero(mark_changed_fields(text, contig_start, contig_stop))
    contigs = make_string_array(path, text, contig_start[first_lines], contig_stop[first_lines]).to_pylist()

    alt = get_bounds(columns.alt)
    alt_count = np.ones(len(position), np.int64)
    if columns.allow_multiallelic:
        alt = _split_alt_fields(text, *alt, alt_count)

    fails_filter = np.zeros(len(position), np.bool_)
    if columns.filter is not None:
        mark_failed_filters(text, *get_bounds(columns.filter), fails_filter)
        for name in TYPED_VARIANT_FILTERS:
            fails_filter &= ~mark_equal_fields(text, *get_bounds(columns.filter), to_byte_array(name))

    annotation = None
    if annotation_field is not None:
        if columns.info is None:
            annotation = (np.zeros_like(position), np.zeros_like(position))
        else:
            annotation = _find_info_values(text, *get_bounds(columns.info), to_byte_array(annotation_field))

    return RecordFields(
        text=text,
        contig_starts=list(zip(first_lines.tolist(), contigs, strict=True)),
        position=position,
        id=get_bounds(columns.id),
        ref=get_bounds(columns.ref),
        alt=alt,
        alt_count=alt_count,
        fails_filter=fails_filter,
        annotation=annotation,
    )


@kernel
def _split_alt_fields(text: Bytes, start: Ints, stop: Ints, alt_count: Ints) -> FieldBounds:
    """Return the bounds of each ALT allele, and add the number of commas in each field to `alt_count`."""
    row_count = len(start)
    for line in range(len(start)):
        for k in range(start[line], stop[line]):
            alt_count[line] += text[k] == COMMA
        row_count += alt_count[line] - 1
    alt_start = np.empty(row_count, np.int64)
    alt_stop = np.empty(row_count, np.int64)
    row = 0
    for line in range(len(start)):
        offset = start[line]
        for _ in range(alt_count[line]):
            alt_start[row] = offset
            alt_stop[row] = find_byte(text, COMMA, offset, stop[line])
            offset = alt_stop[row] + 1
            row += 1
    return alt_start, alt_stop


@kernel
def _find_info_values(text: Bytes, start: Ints, stop: Ints, key: Bytes) -> FieldBounds:
    """Return the bounds of the value of `key` in each INFO field. They are empty where the key is absent."""
    value_start = np.zeros(len(start), np.int64)
    value_stop = np.zeros(len(start), np.int64)
    for line in range(len(start)):
        offset = start[line]
        while offset < stop[line]:
            pair_end = find_byte(text, SEMICOLON, offset, stop[line])
            key_end = offset + len(key)
            if (
                key_end < pair_end
                and text[key_end] == EQUALS
                and is_equal_text(text, offset, key_end, key, 0, len(key))
            ):
                value_start[line] = key_end + 1
                value_stop[line] = pair_end
            offset = pair_end + 1
    return value_start, value_stop
