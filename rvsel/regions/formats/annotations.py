"""regenie's annotation file, and SKAT's weight file."""

import logging
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.errors import DataError
from rvsel.io.delimited import TextRows
from rvsel.regions.formats.fields import (
    WEIGHT_PATTERN,
    parse_weights,
    read_data_lines,
    split_fields,
    split_regenie_fields,
    strip_trailing_separators,
)
from rvsel.regions.formats.schemas import VARIANT_SET_SCHEMA, build_table

log = logging.getLogger(__name__)

_LABEL_INDEX = 2
_DOMAIN_INDEX = 2
_LABEL_INDEX_AFTER_DOMAIN = 3
_WEIGHT_HEADER_PATTERN = r"^(?i:w|.*weight.*|.*score.*)$"


def read_annotations(path: str, weights_column: int | None, mask_labels: Sequence[str]) -> pa.Table:
    """Read regenie's annotation file: variant ID, set name, optional domain, label and optional weights.

    Parameters
    ----------
    path
        The annotation file.
    weights_column
        The 1-based column of the weights, or None to read no weights.
    mask_labels
        The labels that the masks use, which help to distinguish the label column from a domain.

    Returns
    -------
    pyarrow.Table
        A row for each line, with the columns of `VARIANT_SET_SCHEMA` and a nullable string column `domain`.
    """
    tables = []
    label_index = None
    for lines in read_data_lines(path):
        rows = split_regenie_fields(lines, 3, "a variant ID, a set name and a label")
        if label_index is None:
            label_index = _detect_label_index(rows, weights_column, mask_labels)
            column_count = int(rows.column_counts[0])
            _check_weights_column(path, weights_column, label_index + 1, column_count)
        rows.require_column_count(column_count, column_count, f"{column_count} columns, as the first has")
        table = build_table(
            VARIANT_SET_SCHEMA,
            name=rows.get_column(1).text,
            variant=rows.get_column(0).text,
            label=rows.get_column(label_index).text,
            weight=parse_weights(rows.get_column(weights_column - 1)) if weights_column else None,
        )
        has_domain = label_index == _LABEL_INDEX_AFTER_DOMAIN
        domain = rows.get_column(_DOMAIN_INDEX).text if has_domain else pa.nulls(len(rows), pa.string())
        tables.append(table.append_column("domain", domain))
    return pa.concat_tables(tables)


def _detect_label_index(rows: TextRows, weights_column: int | None, mask_labels: Sequence[str]) -> int:
    """A domain may precede the label and weights may follow it, so the column count does not determine its index."""
    column_count = rows.column_counts[0]
    if column_count == 3 or weights_column == _LABEL_INDEX_AFTER_DOMAIN + 1:
        return _LABEL_INDEX
    labels = pa.array(mask_labels, pa.string())
    third_column = rows.get_column(_LABEL_INDEX)
    fourth_column = rows.get_column(_LABEL_INDEX_AFTER_DOMAIN)
    is_third_in_masks = pc.any(pc.is_in(third_column.text, labels)).as_py()
    is_fourth_in_masks = pc.any(pc.is_in(fourth_column.text, labels)).as_py()
    is_fourth_numeric = fourth_column.match_pattern(WEIGHT_PATTERN).mean() >= 0.5
    if column_count == 4:
        # For regenie the third of four columns is a domain. The exception is a label followed by unused weights.
        is_third_label = is_third_in_masks and not third_column.match_pattern(WEIGHT_PATTERN).all()
        has_weights = is_fourth_numeric and not fourth_column.match_pattern(r"^\d+$").all()
        has_domain = is_fourth_in_masks or not (is_third_label or has_weights)
    elif is_third_in_masks != is_fourth_in_masks:
        has_domain = is_fourth_in_masks
    else:
        has_domain = not is_fourth_numeric
    return _LABEL_INDEX_AFTER_DOMAIN if has_domain else _LABEL_INDEX


def _check_weights_column(path: str, weights_column: int | None, label_column: int, column_count: int) -> None:
    """`weights_column` and `label_column` are 1-based."""
    if weights_column and not label_column < weights_column <= column_count:
        raise DataError(
            f"{path} has {column_count} columns, with labels in column {label_column}. Check --weights-col."
        )
    if not weights_column and column_count > label_column:
        log.warning("%s: the columns after the label are not used. --weights-col selects one as the weights.", path)


def read_weights(path: str) -> pa.Table:
    """Return the columns `variant` and `weight` of SKAT's weight file, which may have a header."""
    tables: list[pa.Table] = []
    for lines in read_data_lines(path):
        rows = split_fields(strip_trailing_separators(lines), 2, 2, "a variant ID and its weight")
        if not tables:
            is_first_line = lines.line_numbers == lines.line_numbers[0]
            is_header = is_first_line & rows.get_column(1).match_pattern(_WEIGHT_HEADER_PATTERN)
            rows = rows.take_rows(~is_header)
        tables.append(pa.table({"variant": rows.get_column(0).text, "weight": parse_weights(rows.get_column(1))}))
    return pa.concat_tables(tables)
