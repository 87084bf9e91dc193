"""Encode covariates as numeric columns, and select a full-rank design for a set of samples."""

import logging
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.extreme_values import count_extreme_values
from rvsel.core.formatting import format_count
from rvsel.errors import DataError
from rvsel.settings.traits import Traits
from rvsel.traits.column_parsing import MISSING_LEVEL, Categories, parse_categories, parse_column
from rvsel.traits.table import MIN_DISCLOSED_COUNT, TableColumn

log = logging.getLogger(__name__)

_INTERCEPT_NAME = "intercept"
_MAX_IMPLICIT_LEVELS = 20  # of a covariate that neither --covar-cols nor --categorical names
_MAX_LEVELS = 500
# A column is redundant if at most this fraction of its variance remains after regression on the earlier columns.
_MIN_RESIDUAL_VARIANCE_FRACTION = 1e-10


@dataclass(frozen=True)
class Covariate:
    name: str
    values: Floats | Categories

    @property
    def is_missing(self) -> Bools:
        if isinstance(self.values, Categories):
            return self.values.codes == MISSING_LEVEL
        return np.isnan(self.values)


def parse_covariate(column: TableColumn, settings: Traits) -> Covariate:
    column = replace(column, is_covariate=True)
    is_declared_categorical = column.name.casefold() in map(str.casefold, settings.categorical)
    values = parse_categories(column, settings) if is_declared_categorical else parse_column(column, settings)
    if isinstance(values, Categories):
        _check_levels(column, values.levels, is_explicit=is_declared_categorical or bool(settings.covar_cols))
        if not is_declared_categorical:
            _reject_case_variants(column, values.levels)
    covariate = Covariate(column.name, values)
    if len(column.cells) and covariate.is_missing.all():
        raise DataError(f"Covariate '{column.name}' in {column.path} has no values. Omit it from --covar-cols.")
    if not isinstance(values, Categories) and (extreme_count := count_extreme_values(values[~covariate.is_missing])):
        log.warning(
            "Covariate %s has %s, which can prevent the adjustment for it. Check for errors, and see --missing-codes.",
            column.name,
            format_count(extreme_count, "extreme value"),
        )
    return covariate


def _format_level_names(name: str, categories: Categories) -> list[str]:
    """Return NAME=LEVEL for each level. The names are published, so a level of few samples is only numbered."""
    is_rare = np.bincount(categories.codes[categories.codes != MISSING_LEVEL]) < MIN_DISCLOSED_COUNT
    rare_numbers = np.cumsum(is_rare)
    return [
        f"{name}=(rare level {rare_numbers[code]})" if is_rare[code] else f"{name}={level}"
        for code, level in enumerate(categories.levels)
    ]


def _check_levels(column: TableColumn, levels: list[str], is_explicit: bool) -> None:
    problem = f"Covariate '{column.name}' in {column.path} is text with {len(levels):,} distinct values"
    if len(levels) > _MAX_LEVELS:
        raise DataError(f"{problem}; the limit is {_MAX_LEVELS}. Group them, or omit it from --covar-cols.")
    if len(levels) > _MAX_IMPLICIT_LEVELS and not is_explicit:
        raise DataError(f"{problem}. List the covariates in --covar-cols, including this one if it is categorical.")


def _reject_case_variants(column: TableColumn, levels: list[str]) -> None:
    """The message quotes no level, because one of few samples must not be disclosed."""
    if len(set(map(str.casefold, levels))) < len(levels):
        raise DataError(
            f"Covariate '{column.name}' in {column.path} has values that differ only in letter case. Spell each "
            f"category one way, or pass --categorical {column.name} if they are separate categories."
        )


class CovariateColumns:
    """The intercept, each numeric covariate and an indicator for each category, at the given `rows` of `covariates`."""

    def __init__(self, covariates: list[Covariate], rows: Ints) -> None:
        self.names = [_INTERCEPT_NAME]
        self.columns: list[Floats | Bools] = [np.ones(len(rows), bool)]
        self._column_ranges: list[tuple[Covariate, range]] = []
        for covariate in covariates:
            start = len(self.names)
            if isinstance(covariate.values, Categories):
                codes = covariate.values.codes[rows]
                self.names += _format_level_names(covariate.name, covariate.values)
                self.columns += [codes == code for code in range(len(covariate.values.levels))]
            else:
                self.names.append(covariate.name)
                self.columns.append(covariate.values[rows])
            self._column_ranges.append((covariate, range(start, len(self.names))))

    def select_full_rank(self, members: Ints) -> tuple[list[int], list[str]]:
        """Return the column indexes of a full-rank design for `members`, and the names of the redundant columns."""
        candidates: list[int] = []
        redundant_names = []
        for covariate, indexes in self._column_ranges:
            if not isinstance(covariate.values, Categories):
                candidates += indexes
            elif indicators := self._select_indicators(indexes, members):
                candidates += indicators
            else:
                redundant_names.append(covariate.name)
        is_independent = mark_independent_columns([self.columns[index] for index in candidates], members)
        redundant_names += [self.names[index] for index in compress(candidates, ~is_independent)]
        return [0, *compress(candidates, is_independent)], redundant_names

    def _select_indicators(self, indexes: range, members: Ints) -> list[int]:
        """Return the categories that occur in `members`, except the most frequent, which is the reference level."""
        level_counts = np.array([np.count_nonzero(self.columns[index][members]) for index in indexes])
        level_counts[level_counts.argmax()] = 0
        return list(compress(indexes, level_counts))


def mark_independent_columns(columns: list[Floats | Bools], members: Ints) -> Bools:
    """Return whether each column is linearly independent of an intercept and earlier columns, in rows `members`."""
    centred = np.empty((len(columns), len(members)))
    for row, column in zip(centred, columns, strict=True):
        row[:] = column[members]
        row -= row[0]  # makes a constant exactly zero
        row -= row.mean()
    residual_gram = centred @ centred.T
    thresholds = _MIN_RESIDUAL_VARIANCE_FRACTION * residual_gram.diagonal()
    is_independent = np.zeros(len(columns), bool)
    for k in range(len(columns)):
        is_independent[k] = residual_gram[k, k] > thresholds[k]
        if is_independent[k]:
            residual_gram -= np.outer(residual_gram[k], residual_gram[k] / residual_gram[k, k])
    return is_independent
