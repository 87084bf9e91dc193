"""Parse a column's text as numbers or as categories, and identify its missing values."""

import logging
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints32
from rvsel.errors import DataError
from rvsel.settings.traits import Traits
from rvsel.traits.dates import contains_dates, parse_dates
from rvsel.traits.table import TableColumn

log = logging.getLogger(__name__)

MISSING_LEVEL = -1
_MAX_MAGNITUDE = 1e100  # sums of squares must stay finite
_PRECHECK_CELL_COUNT = 100
_MISSING_CATEGORY = "NONE"  # as in PLINK 2, "None" and "none" are categories
_DEFAULT_MISSING_CODES = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null")
_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# A number with a spreadsheet's currency, percent or thousands formatting. No category has this form.
_FORMATTED_NUMBER_PATTERN = r"^[-+(\p{Sc}\pZ]*\d[\d.,'\pZ]*([eE][-+]?\d+)?\pZ?[-%)\p{Sc}]?$"


@dataclass(frozen=True)
class Categories:
    levels: list[str]  # sorted
    codes: Ints32  # each cell's index into `levels`, or `MISSING_LEVEL`


def parse_column(column: TableColumn, settings: Traits) -> Floats | Categories:
    """Return numbers, with NaN for a missing value, or categories if the column is predominantly text.

    A covariate's dates become numbers of days.
    """
    numbers = _try_cast_to_floats(column.cells)
    if numbers is None:
        masked_cells = _mask_missing_cells(column.cells, (*settings.missing_codes, "none"))
        cells = _normalize_number_format(column, masked_cells)
        numbers = _try_cast_to_floats(cells)
        if numbers is None:
            if column.is_covariate and contains_dates(date_cells := _mask_missing_cells(masked_cells, ("-9",))):
                return parse_dates(column, date_cells)
            _reject_text_among_numbers(column, cells)
            return parse_categories(column, settings)
    if column.delimiter == ";":
        _reject_ambiguous_separator(column, column.cells, ".")
    numbers = np.where(np.isin(numbers, parse_numeric_codes(settings.missing_codes)), np.nan, numbers)
    is_too_large = np.abs(numbers) > _MAX_MAGNITUDE
    if is_too_large.any():
        raise _make_number_error(column, is_too_large)
    return _mask_minus_nine(column, numbers, settings)


def parse_numeric_codes(codes: tuple[str, ...]) -> list[float]:
    """Return the values of those `codes` that are numbers."""
    return [float(code) for code in codes if re.match(f"{_NUMBER_PATTERN}|-?inf$", code, re.IGNORECASE)]


def parse_categories(column: TableColumn, settings: Traits) -> Categories:
    missing_codes = settings.missing_codes
    if settings.minus_nine != "value":
        missing_codes = (*missing_codes, "-9")
    cells = _mask_missing_cells(_normalize_unicode(column.cells), missing_codes)
    is_missing_category = pc.equal(cells, _MISSING_CATEGORY)
    if missing_count := pc.sum(is_missing_category).as_py():
        message = "%s: %s is read as missing in %s samples, as in PLINK. If it is a category, spell it 'None'."
        log.warning(message, column.name, _MISSING_CATEGORY, f"{missing_count:,}")
        cells = pc.if_else(is_missing_category, None, cells)
    levels = cells.unique().drop_null().sort()
    codes = pc.index_in(cells, levels).fill_null(MISSING_LEVEL)
    return Categories(levels.to_pylist(), np.asarray(codes))


def _normalize_unicode(cells: pa.Array) -> pa.Array:
    """Give equivalent text, such as composed and decomposed accents or two kinds of space, one spelling."""
    distinct = cells.unique().drop_null()
    normalized = pa.array([unicodedata.normalize("NFKC", text) for text in distinct.to_pylist()], pa.string())
    return normalized.take(pc.index_in(cells, distinct))


def _try_cast_to_floats(cells: pa.Array) -> Floats | None:
    try:
        cells[:_PRECHECK_CELL_COUNT].cast(pa.float64())  # a failing cast is slow, so fail on a short prefix
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _match_pattern(cells: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _mask_missing_cells(cells: pa.Array, extra_codes: tuple[str, ...]) -> pa.Array:
    """Trim `cells`, and replace each missing-value code, in any letter case, by null."""
    cells = pc.utf8_trim_whitespace(cells)
    missing_codes = pc.ascii_lower(pa.array([*_DEFAULT_MISSING_CODES, *extra_codes]))
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), missing_codes), None, cells)


def _normalize_number_format(column: TableColumn, cells: pa.Array) -> pa.Array:
    """Convert Unicode minus signs, and decimal commas if no cell has a decimal point."""
    if _try_cast_to_floats(cells) is not None:
        return cells
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    if pc.any(pc.match_substring(cells, ".")).as_py():
        return cells
    if column.delimiter != ";":
        _reject_ambiguous_separator(column, cells, ",")
    return pc.replace_substring(cells, ",", ".")


def _reject_ambiguous_separator(column: TableColumn, cells: pa.Array, separator: str) -> None:
    """Raise `DataError` if `separator` could be a thousands separator in every cell that contains it.

    `separator` is the decimal separator that the table's delimiter does not suggest.
    """
    has_separator = np.asarray(pc.match_substring(cells, separator).fill_null(False))
    thousands_pattern = rf"^\s*-?[1-9]\d?\d?\{separator}\d\d\d\s*$"
    if has_separator.any() and _match_pattern(cells.filter(has_separator), thousands_pattern).all():
        row = column.find_first_row(has_separator)
        raise DataError(
            f"{column.format_location(row)}: in {column.describe_cell(row)}, '{separator}' could mark thousands or "
            "decimals. Save the table with tabs, decimal points and no thousands separators."
        )


def _reject_text_among_numbers(column: TableColumn, cells: pa.Array) -> None:
    """Raise `DataError` if at least half of the cells, or of their distinct values, are numbers."""
    pattern = f"{_NUMBER_PATTERN}|{_FORMATTED_NUMBER_PATTERN}"
    numeric_fractions = [_match_pattern(values.drop_null(), pattern).mean() for values in (cells, cells.unique())]
    if max(numeric_fractions) >= 0.5:
        is_invalid = np.asarray(cells.is_valid()) & ~_match_pattern(cells, _NUMBER_PATTERN)
        raise _make_number_error(column, is_invalid)


def _make_number_error(column: TableColumn, is_invalid: Bools) -> DataError:
    row = column.find_first_row(is_invalid)
    return DataError(
        f"{column.format_location(row)}: {column.describe_cell(row)} is not a valid number. Correct it, or list it in "
        "--missing-codes if it means a missing value. List a categorical covariate in --categorical."
    )


def _mask_minus_nine(column: TableColumn, numbers: Floats, settings: Traits) -> Floats:
    """Replace PLINK's missing-value code -9 by NaN, as `settings.minus_nine` directs."""
    is_minus_nine = numbers == -9
    if not is_minus_nine.any():
        return numbers
    other_values = numbers[~is_minus_nine & ~np.isnan(numbers)]
    if settings.minus_nine == "value" and not np.isin(other_values, (0, 1, 2)).all():
        return numbers
    if settings.minus_nine is None and (np.abs(other_values + 9) <= 1).any():
        location = column.format_location(column.find_first_row(is_minus_nine))
        raise DataError(
            f"{location}: -9 often means a missing value, but other values lie between -10 and -8. "
            "Give --minus-nine missing or --minus-nine value."
        )
    log.info("%s: -9 is read as missing in %s samples.", column.name, f"{is_minus_nine.sum():,}")
    return np.where(is_minus_nine, np.nan, numbers)
