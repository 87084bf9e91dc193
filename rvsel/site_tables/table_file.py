"""A delimited table whose rows are keyed by a variant's name or by its coordinates."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, to_bools, to_ints
from rvsel.core.contigs import ContigNaming
from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells, read_blocks
from rvsel.io.delimited_table import TableParser
from rvsel.io.delimiters import WHITESPACE, detect_delimiter, split_lines
from rvsel.io.text import open_text
from rvsel.regions.formats.schemas import get_column
from rvsel.site_tables.keys import VariantKeys, format_row_keys
from rvsel.site_tables.site_file import SiteFile, SiteRows
from rvsel.site_tables.values import clean_cells, is_number

# Of headers in lowercase, without punctuation.
_BUILD = r"(hg\d\d|grch\d\d|b\d\d)?"
_PATTERN_BY_ROLE = {
    "contig": r"chr|chrom|chromosome|contig",
    "position": rf"{_BUILD}(pos|position|bp|genpos|basepairlocation)(1based)?{_BUILD}",
    "ref": r"(ref|reference)(allele)?|allele0|a2",
    "alt": r"(alt|alternate|alternative)(allele)?|allele1|a1",
    "name": r"(variant|var|snp|marker|rs)(id|name)?|id|name",
}
_MAX_HEADER_LINE_COUNT = 1000
_BLOCKS_PER_BATCH = 8


class TableFile(SiteFile):
    """`chosen_columns` may name one of several columns of positions.

    Attributes
    ----------
    has_header
        If false, the first column has the names, and the others are called column2, column3 and so on.
    position_columns
        The columns of positions that are in use, which belong to different genome builds.
    """

    location_name = "line"

    def __init__(self, path: str, chosen_columns: Sequence[str], contig_naming: ContigNaming) -> None:
        self._contig_naming = contig_naming
        self.path = path
        with open_text(path) as file:
            lines = [file.readline().removesuffix("\n") for _ in range(_MAX_HEADER_LINE_COUNT)]
        line_index = _find_header_line(path, lines)
        self._delimiter, header = _split_header(lines[line_index])
        self.has_decimal_commas = self._delimiter == ";"
        self.has_header = not any(map(is_number, header[1:2])) or bool(_find_key_columns(header))
        if not self.has_header:
            header = ["variant", *(f"column{number}" for number in range(2, len(header) + 1))]
        if repeated_names := [name for name in header if name and header.count(name) > 1]:
            raise DataError(f"{path} has several columns named {repeated_names[0]}. Rename all but one.")
        self._header = header
        self._skipped_line_count = line_index + self.has_header

        self._column_by_role = _find_key_columns(header)
        if not self._column_by_role:
            # The first column has the names, unless it has coordinates or scores.
            has_coordinates = any(_find_columns(header, role) for role in ("contig", "position"))
            first_cells = (_split_header(line)[1][:1] for line in lines[line_index + 1 :] if line)
            if has_coordinates or any(
                is_number(cell) and not cell.isdecimal() for cells in first_cells for cell in cells
            ):
                raise _make_header_error(path)
            self._column_by_role = {"name": header[0]}
        positions = _find_columns(header, "position") if "position" in self._column_by_role else []
        self.position_columns = [name for name in positions if name in chosen_columns] or positions
        key_columns = {name for role in _PATTERN_BY_ROLE for name in _find_columns(header, role)}
        self.columns = [name for name in header if name not in ("", *key_columns, *self._column_by_role.values())]

    def iterate_leading_values(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for table, _ in self._iterate_tables(columns, blocks_per_batch=1):
            yield _clean_columns(table, columns)

    def iterate_rows(self, columns: Sequence[str], variants: VariantKeys | None = None) -> Iterator[SiteRows]:
        for table, line_numbers in self._iterate_tables(columns, 1 if variants is None else _BLOCKS_PER_BATCH):
            fields = table.select(list(self._column_by_role.values())).rename_columns(list(self._column_by_role))
            for position_column in self.position_columns or [""]:
                if position_column:
                    position = self._parse_positions(get_column(table, position_column), line_numbers)
                    fields = fields.set_column(fields.column_names.index("position"), "position", position)
                rows = np.arange(len(table)) if variants is None else np.flatnonzero(_mark_candidates(fields, variants))
                row_fields = _clean_columns(fields.take(rows), fields.column_names)
                row_fields, values, row = _split_alleles(row_fields, _clean_columns(table.take(rows), columns))
                locations = pa.array(line_numbers[rows[row]])
                yield SiteRows(format_row_keys(row_fields, self._contig_naming), values, locations, position_column)

    def _iterate_tables(self, columns: Sequence[str], blocks_per_batch: int) -> Iterator[tuple[pa.Table, Ints]]:
        """Yield the first column, the key columns and `columns` of the data rows, and their line numbers."""
        names = list(dict.fromkeys([self._header[0], *self._column_by_role.values(), *self.position_columns, *columns]))
        parser = TableParser(
            self.path, self._delimiter, len(self._header), [self._header.index(name) for name in names]
        )
        line_number = self._skipped_line_count + 1
        with open_text(self.path) as file:
            for _ in range(self._skipped_line_count):
                file.readline()
            all_blocks = read_blocks(file)
            while blocks := list(islice(all_blocks, blocks_per_batch)):
                parsed = parser.parse_blocks(blocks, line_number, Workers())
                assert parsed is not None
                line_number += sum(block.count("\n") for block in blocks)
                table = parsed.table.rename_columns(names).combine_chunks()
                first_cells = get_column(table, names[0])
                # Concatenated files repeat their comments and their header.
                is_skipped = to_bools(pc.starts_with(first_cells, "#"))
                key_column = next(iter(self._column_by_role.values()))
                is_skipped |= to_bools(pc.is_in(get_column(table, key_column), pa.array([key_column, ""])))
                if is_skipped.any():
                    table = table.filter(~is_skipped)
                yield table, parsed.line_numbers[~is_skipped]

    def _parse_positions(self, cells: pa.Array, line_numbers: Ints) -> pa.Array:
        """A missing position, which REVEL has for a variant that another genome build lacks, becomes 0."""
        if not len(cells):
            return pa.array([], pa.int64())
        return pa.array(
            TextCells(self.path, clean_cells(cells).fill_null("0"), line_numbers).parse_integers("position")
        )


def _find_header_line(path: str, lines: list[str]) -> int:
    """Return the index of the first line that names key columns, or else of the first that has several cells."""
    first_row_index = None
    for index, line in enumerate(lines):
        delimiter, cells = _split_header(line)
        if line.startswith("##") or len(list(filter(None, cells))) < 2:
            continue
        is_comment = line.startswith("#")
        next_line = next(
            (text for text in lines[index + 1 :] if text.strip(" \t,;") and not text.startswith("#")), line
        )
        is_prose = delimiter == WHITESPACE and (detect_delimiter([next_line]) != WHITESPACE or line.startswith("# "))
        if _find_key_columns(cells) and not is_prose:
            return index
        if first_row_index is None and not is_comment:
            first_row_index = index
        if not is_comment and any(map(is_number, cells[1:2])) and not is_prose:
            break
    if first_row_index is None:
        raise _make_header_error(path)
    return first_row_index


def _split_header(line: str) -> tuple[str, list[str]]:
    """Return the delimiter and the cells of `line`."""
    line = line.removeprefix("#")
    delimiter = detect_delimiter([line])
    cells = [cell.strip(" \xa0\0").removeprefix("#") for cell in next(split_lines([line], delimiter))]
    return delimiter, list(filter(None, cells)) if delimiter == WHITESPACE else cells


def _find_columns(header: Sequence[str], role: str) -> list[str]:
    return [name for name in header if re.fullmatch(_PATTERN_BY_ROLE[role], re.sub(r"[\W_]", "", name.lower()))]


def _find_key_columns(header: Sequence[str]) -> dict[str, str]:
    """Return the columns that identify a row's variant, by role, or none if `header` lacks them."""
    column_by_role = {role: names[0] for role in _PATTERN_BY_ROLE if (names := _find_columns(header, role))}
    for roles in (("contig", "position", "ref", "alt"), ("name", "ref", "alt"), ("name",), ("contig", "position")):
        has_unused_allele = roles == ("contig", "position") and "alt" in column_by_role
        if all(role in column_by_role for role in roles) and not has_unused_allele:
            return {role: column_by_role[role] for role in roles}
    return {}


def _make_header_error(path: str) -> DataError:
    return DataError(
        f"{path} has no header that identifies the variants. Name its columns chrom, pos, ref and alt, or chrom and "
        "pos, or give it a column variant, and add columns of values."
    )


def _clean_columns(table: pa.Table, columns: Sequence[str]) -> pa.Table:
    """Return `columns`, with `clean_cells` applied to those of text."""
    arrays = (get_column(table, name) for name in columns)
    return pa.table([clean_cells(array) if array.type == pa.string() else array for array in arrays], list(columns))


def _mark_candidates(fields: pa.Table, variants: VariantKeys) -> Bools:
    if "name" in fields.column_names:
        return variants.mark_names(clean_cells(get_column(fields, "name")))
    position = to_ints(get_column(fields, "position"))
    has_ref = "ref" in fields.column_names
    ref_length = to_ints(pc.binary_length(get_column(fields, "ref"))) if has_ref else np.ones_like(position)
    return variants.mark_positions(position, ref_length)


def _split_alleles(fields: pa.Table, values: pa.Table) -> tuple[pa.Table, pa.Table, Ints]:
    """Give each of a row's comma-separated ALT alleles a row, with its own item of each list of as many values.

    The last result is the input row of each output row.
    """
    if "alt" not in fields.column_names or not pc.any(pc.match_substring(fields["alt"], ",")).as_py():
        return fields, values, np.arange(len(fields))
    alt_lists = pc.split_pattern(get_column(fields, "alt"), ",")
    row = to_ints(pc.list_parent_indices(alt_lists))
    alt_offsets = to_ints(alt_lists.offsets)
    allele_index = np.arange(len(row)) - alt_offsets[row]
    allele_values = {}
    for name in values.column_names:
        cells = get_column(values, name)
        item_lists = pc.split_pattern(cells, ",")
        item_offsets = to_ints(item_lists.offsets)
        is_shared = (np.diff(item_offsets) != np.diff(alt_offsets))[row]
        items = item_lists.values.take(pa.array(item_offsets[row] + allele_index, mask=is_shared))
        allele_values[name] = clean_cells(pc.coalesce(items, cells.take(row)))
    fields = fields.take(row).set_column(fields.column_names.index("alt"), "alt", alt_lists.flatten())
    return fields, pa.table(allele_values), row
