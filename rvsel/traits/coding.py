"""Infer the type of a trait, and code its values."""

import logging

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.formatting import format_truncated_list
from rvsel.core.trait_type import TraitType
from rvsel.errors import DataError
from rvsel.settings.traits import Traits
from rvsel.traits.column_parsing import MISSING_LEVEL, Categories, parse_column, parse_numeric_codes
from rvsel.traits.table import TableColumn

log = logging.getLogger(__name__)

_MAX_CODE_COUNT = 4  # a column with more distinct values contains measurements, not codes
_PRECHECK_VALUE_COUNT = 100


def encode_trait(column: TableColumn, settings: Traits) -> tuple[Floats, TraitType]:
    """Return a value for each cell of `column`, and the type of the trait.

    A missing value is NaN. A binary trait has 0 for a control and 1 for a case.
    """
    values = parse_column(column, settings)
    if isinstance(values, Categories):
        return _encode_labels(column, values, settings.case), TraitType.BINARY
    codes = _find_distinct_codes(values)
    if codes == [0, 1, 2]:
        return _encode_zero_one_two(column, values, settings.zero_one_two)
    case_code = _find_case_code(codes, settings.case)
    if case_code is not None:
        return np.where(np.isnan(values), np.nan, values == case_code), TraitType.BINARY
    if len(codes) > 1:
        message = "%s is analysed as quantitative, but its only values are %s. See --case and --missing-codes."
        log.warning(message, column.name, format_truncated_list((f"{code:g}" for code in codes), _MAX_CODE_COUNT))
    return values, TraitType.QUANTITATIVE


def encode_status(column: TableColumn, settings: Traits) -> Floats:
    """Return 1 for an event, 0 for censoring and NaN for a missing value. The codes are those of a binary trait."""
    values = parse_column(column, settings)
    if isinstance(values, Categories):
        return _encode_labels(column, values, settings.case)
    codes = _find_distinct_codes(values)
    if codes == [0, 1, 2] and settings.zero_one_two == "plink":
        return _encode_zero_one_two(column, values, settings.zero_one_two)[0]
    case_code = _find_case_code(codes, settings.case)
    if case_code is not None:
        return np.where(np.isnan(values), np.nan, values == case_code)
    is_invalid = ~(np.isnan(values) | np.isin(values, (0, 1)))
    if is_invalid.any():
        raise DataError(
            f"{column.format_location(column.find_first_row(is_invalid))}: this is not a status. --event needs 0 for "
            "censoring and 1 for an event, or 1 and 2, or two values of which --case names the event. Code a "
            "competing event as censoring."
        )
    return values


def _find_distinct_codes(values: Floats) -> list[float]:
    """Return the sorted distinct values, or an empty list if there are more than `_MAX_CODE_COUNT`."""
    observed = values[~np.isnan(values)]
    if len(set(observed[:_PRECHECK_VALUE_COUNT])) > _MAX_CODE_COUNT:  # avoids sorting a quantitative trait
        return []
    distinct = np.unique(observed)
    return distinct.tolist() if len(distinct) <= _MAX_CODE_COUNT else []


def _find_case_code(codes: list[float], case_labels: tuple[str, ...]) -> float | None:
    """Return the value that marks a case, or None if the sorted `codes` are not those of a binary trait."""
    if len(codes) != 2:
        return None
    requested_codes = [code for code in codes if code in parse_numeric_codes(case_labels)]
    if requested_codes:
        return requested_codes[-1]
    return codes[-1] if codes in ([0, 1], [1, 2]) else None


def _encode_zero_one_two(column: TableColumn, values: Floats, convention: str | None) -> tuple[Floats, TraitType]:
    if convention is None:
        raise DataError(
            f"Trait '{column.name}' in {column.path} has the values 0, 1 and 2. Give --zero-one-two plink if they mean "
            "missing, control and case, or --zero-one-two quantitative if they are measurements."
        )
    if convention == "plink":
        return np.where(values == 0, np.nan, values - 1), TraitType.BINARY
    return values, TraitType.QUANTITATIVE


def _encode_labels(column: TableColumn, categories: Categories, case_labels: tuple[str, ...]) -> Floats:
    """Code a binary trait of two text labels, ignoring letter case."""
    folded_levels = np.array([level.casefold() for level in categories.levels])
    labels, label_of_level = np.unique(folded_levels, return_inverse=True)
    is_observed = categories.codes != MISSING_LEVEL
    if len(labels) > 2:
        label_indexes = np.where(is_observed, label_of_level[categories.codes], len(labels))
        rarest_label = np.bincount(label_indexes[is_observed]).argmin()
        row = column.find_first_row(label_indexes == rarest_label)
        description = f"{len(labels):,} labels"
        # A column of many labels may contain sample IDs, which this message must not disclose.
        if len(labels) <= _MAX_CODE_COUNT < is_observed.sum():
            description += f" ({format_truncated_list(labels.tolist(), _MAX_CODE_COUNT)})"
        raise DataError(
            f"{column.format_location(row)}: a trait must have numbers or two labels, but this has {description}. "
            "Correct them, list those that mean a missing value in --missing-codes, or select other columns with "
            "--trait."
        )
    is_case_level = np.isin(folded_levels, [label.casefold() for label in case_labels])
    if len(labels) == 2 and is_case_level.all() == is_case_level.any():
        raise DataError(
            f"Trait '{column.name}' in {column.path} has the labels '{labels[0]}' and '{labels[1]}'. "
            "Name the one that marks a case with --case."
        )
    return np.where(is_observed, is_case_level[categories.codes], np.nan)
