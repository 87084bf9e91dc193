"""Read a table of related pairs: plink2's .kin0, KING's .kin0, .kin and .seg, or UK Biobank's relatedness file."""

import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, encode_dictionary, to_bools, to_floats, to_ints
from rvsel.core.grouping import find_first_rows
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells, read_blocks
from rvsel.io.delimited_table import ParsedRows, TableParser
from rvsel.io.delimiters import detect_delimiter, split_lines
from rvsel.io.text import open_text
from rvsel.kinship.entries import KinshipEntries, parse_values
from rvsel.settings.kinship import THIRD_DEGREE_KINSHIP
from rvsel.traits.matching import join_ids

_MAX_HEADER_LINE_NUMBER = 40
# The factor that converts each column to the GRM's scale, in order of preference.
_GRM_FACTOR_BY_COLUMN = {"KINSHIP": 2.0, "PROPIBD": 1.0}
_MAX_PAIR_VALUE = 1.5  # on the GRM's scale, on which identical twins have 1
_PADDING = " \t\xa0"


class _PairLayout(NamedTuple):
    parser: TableParser
    column_indexes: list[int]  # of `id_fields` for the first sample, then for the second, and then of the value
    id_fields: list[str]  # fields of `Samples`
    grm_factor: float


def read_pair_table(path: str) -> KinshipEntries:
    """Read the pairs that have a positive value.

    A negative value shows that the table was not filtered, so that most of its pairs are unrelated. Only those of the
    third degree or closer are then read.
    """
    blocks = []
    min_value = 0.0
    row_count = 0
    value_count = 0
    with open_text(path) as file:
        for line_number, line in enumerate(itertools.islice(file, _MAX_HEADER_LINE_NUMBER), 1):  # noqa: B007
            if layout := _parse_header(path, line):
                break
        else:
            raise DataError(
                f"{path} has no header with the columns IID1, IID2 and KINSHIP, or ID1, ID2 and Kinship or PropIBD. "
                "--kinship reads such a table, GCTA's .grm.sp or SAIGE's .mtx."
            )
        for text in read_blocks(file):
            parsed_rows = layout.parser.parse_blocks([text], line_number + 1, Workers())
            assert parsed_rows is not None
            line_number += text.count("\n")
            block, values = _parse_rows(parsed_rows, layout)
            row_count += int(to_bools(pc.not_equal(block["iid1"], "").combine_chunks()).sum())
            value_count += int(np.isfinite(values).sum())
            if (values < 0).any():
                min_value = 2 * THIRD_DEGREE_KINSHIP
            blocks.append(block.filter((values >= min_value) & (values != 0)))
    if row_count and not value_count:
        raise DataError(f"Every kinship value in {path} is missing. Check the step that made it.")
    if not blocks:
        no_rows = np.zeros(0, np.int64)
        return KinshipEntries(path, Samples(path, pa.array([], pa.string())), no_rows, no_rows, np.zeros(0), no_rows)
    table = pa.concat_tables(blocks)
    return _encode_ids(path, table.filter(pc.greater_equal(table["value"], min_value)), layout.id_fields)


def _parse_header(path: str, line: str) -> _PairLayout | None:
    """Return None unless `line` names two columns of IDs and a column of values."""
    line = line.rstrip("\n").removeprefix("#")
    delimiter = detect_delimiter([line.lstrip("#")])
    names = [name.strip(_PADDING).lstrip("#").upper() for name in next(split_lines([line], delimiter))]
    spellings_by_field = {
        "iid": [("IID1", "IID2"), ("ID1", "ID2")],
        "fid": [("FID1", "FID2"), ("FID", "FID")],  # KING's .kin lists the pairs within each family
        "sid": [("SID1", "SID2")],
    }
    names_by_field = {
        field: pair
        for field, spellings in spellings_by_field.items()
        if (pair := next((pair for pair in spellings if set(pair) <= set(names)), None))
    }
    value_name = next((name for name in _GRM_FACTOR_BY_COLUMN if name in names), None)
    if "iid" not in names_by_field or value_name is None:
        return None
    selected_names = [*(pair[side] for side in range(2) for pair in names_by_field.values()), value_name]
    column_indexes = [names.index(name) for name in selected_names]
    parser = TableParser(path, delimiter, len(names), sorted(set(column_indexes)))
    return _PairLayout(parser, column_indexes, list(names_by_field), _GRM_FACTOR_BY_COLUMN[value_name])


def _parse_rows(rows: ParsedRows, layout: _PairLayout) -> tuple[pa.Table, Floats]:
    """Return a table with the columns FIELD1, FIELD2, value and line, and its values, which are NaN if missing."""
    *id_columns, value_cells = (
        TextCells(
            layout.parser.path, pc.utf8_trim(rows.table[str(index)].combine_chunks(), _PADDING), rows.line_numbers
        )
        for index in layout.column_indexes
    )
    values = layout.grm_factor * parse_values(value_cells, allows_missing=True)
    names = [f"{field}{side}" for side in (1, 2) for field in layout.id_fields]
    columns = {name: cells.text for name, cells in zip(names, id_columns, strict=True)}
    for name in ("iid1", "iid2"):
        has_id = to_ints(pc.binary_length(columns[name])) > 0
        value_cells.require_valid(has_id | np.isnan(values), "a sample ID is empty. Give both IDs of each pair.")
    value_cells.require_valid(
        ~(values > _MAX_PAIR_VALUE) | pc.equal(columns["iid1"], columns["iid2"]).to_numpy(zero_copy_only=False),
        "the value {} is too large. Identical twins have a kinship of 0.5 and a PropIBD of 1.",
    )
    return pa.table({**columns, "value": values, "line": rows.line_numbers}), values


def _encode_ids(path: str, table: pa.Table, id_fields: list[str]) -> KinshipEntries:
    cells_by_field = {
        field: pa.chunked_array([*table[f"{field}1"].chunks, *table[f"{field}2"].chunks], pa.string()).combine_chunks()
        for field in id_fields
    }
    keys = cells_by_field["iid"]
    for field in id_fields[1:]:
        keys = join_ids(keys, cells_by_field[field], "\t")
    codes, _ = encode_dictionary(keys)
    first_rows = find_first_rows(codes)
    return KinshipEntries(
        path=path,
        ids=Samples(path, **{field: cells.take(first_rows) for field, cells in cells_by_field.items()}),
        first=codes[: len(table)],
        second=codes[len(table) :],
        value=to_floats(table["value"]),
        line_numbers=to_ints(table["line"].combine_chunks()),
    )
