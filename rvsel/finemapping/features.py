"""Encode variants' labels and other features as the columns of a regression."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats

LABEL_FEATURE = "label"
CARRIERS_FEATURE = "carriers"
BASELINE_FEATURE = "baseline"
RESERVED_FEATURES = (LABEL_FEATURE, CARRIERS_FEATURE, BASELINE_FEATURE)
MISSING_LEVEL = "(missing)"

_MIN_LEVEL_COUNT = 3  # of variants with a level, and of those without it
_MAX_LEVEL_COUNT = 50  # of a feature's most frequent levels
_MAX_STANDARD_SCORE = 3.0
_MAX_FEW_CARRIERS = 10
_SYNONYMOUS_PATTERN = re.compile(r"synonymous|syn$|silent$", re.IGNORECASE)  # at the start of a level

FeatureValues = Mapping[str, Sequence[float | str | None]]  # by feature, a value for each variant


@dataclass(frozen=True, kw_only=True)
class FeatureColumn:
    """An indicator of `level`, or without one the feature's number. Either is centred, and a number is scaled."""

    feature: str
    level: str | None
    variant_count: int  # with the level or with a number, among the variants that were learnt from
    mean: float
    sd: float = 1.0

    @property
    def is_synonymous(self) -> bool:
        return _SYNONYMOUS_PATTERN.match(self.level or "") is not None


def classify_carrier_count(carrier_count: int) -> str:
    """Return the level of the feature `CARRIERS_FEATURE`."""
    if carrier_count <= 1:
        return "1"
    return f"2-{_MAX_FEW_CARRIERS}" if carrier_count <= _MAX_FEW_CARRIERS else f"{_MAX_FEW_CARRIERS + 1}+"


def choose_columns(values: FeatureValues) -> list[FeatureColumn]:
    """Return the columns that vary among the variants of `values`."""
    columns = []
    for feature, feature_values in values.items():
        numbers = np.array([value for value in feature_values if isinstance(value, float)])
        if len(numbers) >= _MIN_LEVEL_COUNT and np.ptp(numbers) > 0:
            column = FeatureColumn(
                feature=feature, level=None, variant_count=len(numbers), mean=numbers.mean(), sd=numbers.std()
            )
            columns.append(column)
        level_counts = Counter(level for value in feature_values for level in _split_levels(feature, value))
        frequent_levels = sorted(level_counts, key=lambda level: (-level_counts[level], level))[:_MAX_LEVEL_COUNT]
        for level in sorted(frequent_levels):
            count = level_counts[level]
            if _MIN_LEVEL_COUNT <= count <= len(feature_values) - _MIN_LEVEL_COUNT:
                mean = count / len(feature_values)
                columns.append(FeatureColumn(feature=feature, level=level, variant_count=count, mean=mean))
    return columns


def encode_features(columns: list[FeatureColumn], values: FeatureValues, variant_count: int) -> Floats:
    """Return the matrix of variants by `columns`. A missing number counts as the mean."""
    matrix = np.zeros((variant_count, len(columns)))
    for index, column in enumerate(columns):
        feature_values = values[column.feature]
        if column.level is None:
            scores = np.nan_to_num((np.array(feature_values, np.float64) - column.mean) / column.sd)
            matrix[:, index] = np.clip(scores, -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
        else:
            matrix[:, index] = [column.level in _split_levels(column.feature, value) for value in feature_values]
            matrix[:, index] -= column.mean
    return matrix


def _split_levels(feature: str, value: float | str | None) -> Sequence[str]:
    if value is None:
        return (MISSING_LEVEL,)
    if isinstance(value, float):
        return ()
    return value.split(",") if feature == LABEL_FEATURE else (value,)
