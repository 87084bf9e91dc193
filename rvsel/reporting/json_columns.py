"""Encode tables as compact JSON for the page: an object with a list for each column."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, to_floats
from rvsel.store.columns.column import Column, OutputTable, Scale
from rvsel.store.columns.registry import get_column

JsonObject = dict[str, Any]

NEG_LOG10_DECIMALS = 4
_SIGNIFICANT_DIGITS = 5


def round_values(values: Floats, decimals: int) -> list[float | None]:
    """A value that is not finite becomes None."""
    rounded = np.round(values, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0
    return [value if math.isfinite(value) else None for value in rounded.tolist()]


def convert_to_neg_log10(log_p: Floats, decimals: int = NEG_LOG10_DECIMALS) -> list[float | None]:
    """The page holds every p-value as its -log10, which cannot underflow."""
    return round_values(log_p / -math.log(10), decimals)


def encode_columns(table: OutputTable, rows: pa.Table, names: Iterable[str]) -> JsonObject:
    """Encode those of the columns `names` that `rows` has, as they are declared for `table`."""
    return {name: _encode_column(get_column(table, name), rows[name]) for name in names if name in rows.column_names}


def _encode_column(column: Column, values: pa.ChunkedArray) -> list[Any] | JsonObject:
    if column.scale is Scale.LOG_PROBABILITY:
        return convert_to_neg_log10(to_floats(values))
    if pa.types.is_floating(column.type):
        numbers = to_floats(values).tolist()
        return [float(f"{number:.{_SIGNIFICANT_DIGITS}g}") if math.isfinite(number) else None for number in numbers]
    if column.is_categorical:
        encoded = values.cast(pa.string()).combine_chunks().dictionary_encode(null_encoding="encode")
        return {"words": encoded.dictionary.to_pylist(), "codes": encoded.indices.to_pylist()}
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    return values.to_pylist()
