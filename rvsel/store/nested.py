"""Convert named tuples of arrays and scalars, which may nest, to and from an Arrow struct array.

A field is named by its path, such as `evidence.score`. An array becomes a list, and a matrix also gets `PATH.width`.
"""

import typing
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from rvsel.core.grouping import compute_offsets

Tuple = TypeVar("Tuple", bound=tuple)

_WIDTH_SUFFIX = ".width"


def encode_tuples(tuples: Sequence[tuple]) -> pa.StructArray:
    """`tuples` are of one type, and there is at least one."""
    columns = dict(_encode_fields(tuples, ""))
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def decode_tuple(tuple_type: type[Tuple], value: pa.StructScalar, prefix: str = "") -> Tuple:
    """Return one tuple. Its arrays are copies, so it does not retain the record that `value` is part of."""
    fields = []
    for name, field_type in _get_field_types(tuple_type).items():
        path = prefix + name
        if hasattr(field_type, "_fields"):
            fields.append(decode_tuple(field_type, value, path + "."))
        elif not isinstance(value[path], pa.ListScalar):
            fields.append(value[path].as_py())
        elif field_type is pa.Array:
            fields.append(pa.concat_arrays([value[path].values]))
        else:
            array = value[path].values.to_numpy(zero_copy_only=False, writable=True)
            has_width = value.type.get_field_index(path + _WIDTH_SUFFIX) >= 0
            fields.append(array.reshape(-1, value[path + _WIDTH_SUFFIX].as_py()) if has_width else array)
    return tuple_type(*fields)


@cache
def _get_field_types(tuple_type: type) -> dict[str, Any]:
    return typing.get_type_hints(tuple_type)


def _encode_fields(tuples: Sequence[Any], prefix: str) -> Iterator[tuple[str, pa.Array]]:
    for name, values in zip(tuples[0]._fields, zip(*tuples, strict=True), strict=True):
        path = prefix + name
        if isinstance(values[0], tuple):
            yield from _encode_fields(values, path + ".")
        elif isinstance(values[0], pa.Array):
            yield path, _make_list_array(pa.concat_arrays(values), [len(value) for value in values])
        elif isinstance(values[0], np.ndarray):
            flat = np.concatenate([value.ravel() for value in values])
            yield path, _make_list_array(pa.array(flat), [value.size for value in values])
            if values[0].ndim == 2:
                yield path + _WIDTH_SUFFIX, pa.array([value.shape[1] for value in values])
        else:
            yield path, pa.array(values)


def _make_list_array(values: pa.Array, sizes: list[int]) -> pa.ListArray:
    return pa.ListArray.from_arrays(compute_offsets(np.array(sizes)).astype(np.int32), values)
