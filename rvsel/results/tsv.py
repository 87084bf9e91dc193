"""Print output tables as tab-separated text. A p-value is printed from its logarithm, so it is never 0."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, to_floats
from rvsel.store.columns.column import Column, OutputTable, Scale
from rvsel.store.columns.registry import get_column

_NULL_TEXT = "NA"
_NEEDS_ESCAPING_PATTERN = r'^[=+@-]|["\t\r\n]'
_FORMULA_PATTERN = r"^([=@].*|[+-].*[^0-9.].*)$"  # a signed number is not a formula

_MAX_EXACT_EXPONENT = 22  # no higher power of ten is an exact float64
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXACT_EXPONENT + 1)])
_SCIENTIFIC_BELOW_LOG_P = math.log(1e-4)


def format_header(rows: pa.Table) -> bytes:
    return ("\t".join(rows.column_names) + "\n").encode()


def format_rows(table: OutputTable, rows: pa.Table) -> memoryview:
    """Return the UTF-8 lines of `rows`, whose columns must be declared for `table` and hold their declared scales."""
    if len(rows) == 0:
        return memoryview(b"")
    cells = [_format_column(get_column(table, name), rows[name].combine_chunks()) for name in rows.column_names]
    cells[-1] = _join_cells([cells[-1], "\n"], separator="")
    lines = _join_cells(cells, separator="\t")
    _, offsets, text = lines.buffers()
    byte_count = np.frombuffer(offsets, np.int32)[len(lines)]
    return memoryview(text)[:byte_count]


def _join_cells(cells: list[pa.Array | str], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement=_NULL_TEXT)


def _format_column(column: Column, values: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return _escape_texts(values)
    if not pa.types.is_floating(column.type):
        return values.cast(pa.string())
    if column.scale is Scale.LOG_PROBABILITY:
        return _format_p_values(to_floats(values), column.significant_digits)
    return _format_numbers(to_floats(values), column.significant_digits)


def _escape_texts(texts: pa.Array) -> pa.Array:
    """Keep a name from an input file within its cell, and prevent a spreadsheet from running it as a formula."""
    if not pc.any(pc.match_substring_regex(texts, _NEEDS_ESCAPING_PATTERN)).as_py():
        return texts
    texts = pc.replace_substring_regex(texts, r"[\t\r\n]", " ")
    texts = pc.replace_substring_regex(texts, _FORMULA_PATTERN, r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring(texts, '"'), quoted, texts)


def _format_numbers(values: Floats, significant_digits: int) -> pa.Array:
    """Round with an exact power of ten, which gives the float whose shortest form has only `significant_digits`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        exponents = np.floor(np.log10(np.abs(values)))
        decimals = np.clip(np.nan_to_num(significant_digits - 1 - exponents), 0, _MAX_EXACT_EXPONENT)
    scale = _POWERS_OF_TEN[decimals.astype(np.int64)]
    rounded = np.rint(values * scale) / scale + 0.0  # adding 0.0 turns -0.0 into 0.0
    is_tiny = (decimals == _MAX_EXACT_EXPONENT) & (values != 0)
    rounded[is_tiny] = [float(f"{value:.{significant_digits}g}") for value in values[is_tiny].tolist()]
    return pa.array(rounded, mask=np.isnan(values)).cast(pa.string())


def _format_p_values(log_p: Floats, significant_digits: int) -> pa.Array:
    is_scientific = log_p < _SCIENTIFIC_BELOW_LOG_P
    decimal_texts = _format_numbers(np.exp(np.where(is_scientific, np.nan, log_p)), significant_digits)
    if not is_scientific.any():
        return decimal_texts
    log10_p = log_p[is_scientific] / math.log(10)
    tolerance = 2 / 10 ** (significant_digits + 1)  # keeps the mantissa from rounding up to 10
    exponents = np.floor(log10_p + tolerance)
    mantissa_texts = _format_numbers(np.maximum(1, 10 ** (log10_p - exponents)), significant_digits)
    exponent_texts = pa.array(exponents.astype(np.int64)).cast(pa.string())
    scientific_texts = pc.binary_join_element_wise(mantissa_texts, exponent_texts, "e")
    return pc.replace_with_mask(decimal_texts, is_scientific, scientific_texts)
