"""Aliases of the array types that pass between stages, and conversions from Arrow to numpy."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]

EMPTY_INTS: Ints = np.zeros(0, np.int64)


def to_bools(values: pa.Array) -> Bools:
    """Null becomes False."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def to_ints(values: pa.Array) -> Ints:
    """Null becomes -1."""
    return values.fill_null(-1).to_numpy(zero_copy_only=False).astype(np.int64)


def to_floats(values: pa.Array | pa.ChunkedArray) -> Floats:
    """Null becomes NaN."""
    return values.cast(pa.float64()).to_numpy(zero_copy_only=False)


def encode_dictionary(strings: pa.Array) -> tuple[Ints, pa.Array]:
    """Return a code for each string (-1 for null), and the distinct strings in order of first appearance."""
    encoded = strings.dictionary_encode()
    return to_ints(encoded.indices), encoded.dictionary
