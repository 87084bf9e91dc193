"""Stateless random numbers: each is a hash of a seed and a counter, and seeds are hashes of names.

Results therefore do not depend on the number of threads, on the division into chunks or on the order of the input.
"""

import hashlib

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bytes, Ints, Ints32
from rvsel.jit import inline, kernel

_SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio


def derive_seed(*parts: object) -> int:
    """Return a 56-bit seed that depends only on the `repr` of `parts`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=7).digest())


def hash_strings(ids: pa.Array) -> Ints:
    """Return a non-negative 63-bit hash of each string in `ids`."""
    # Concatenation copies a slice into buffers that start at its first element.
    _, offsets, text = pa.concat_arrays([ids.cast(pa.string())]).buffers()
    return _hash_byte_ranges(np.frombuffer(offsets, np.int32, len(ids) + 1), np.frombuffer(text, np.uint8))


@kernel
def _hash_byte_ranges(offsets: Ints32, text: Bytes) -> Ints:
    hashes = np.empty(len(offsets) - 1, np.int64)
    for i in range(len(hashes)):
        state = np.uint64(0)
        for offset in range(offsets[i], offsets[i + 1]):
            state = draw_bits(state, np.int64(text[offset]))
        hashes[i] = state >> np.uint64(1)
    return hashes


@inline
def draw_bits(seed: np.uint64, counter: int | np.int64) -> np.uint64:
    """Return output number `counter`, from 0, of the SplitMix64 generator whose initial state is `seed`."""
    bits = seed + np.uint64(counter + 1) * _SPLITMIX_INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def draw_uniform(seed: np.uint64, counter: int) -> float:
    """Return a uniform variate in [0, 1), from the high 53 bits of `draw_bits(seed, counter)`."""
    return np.int64(draw_bits(seed, counter) >> np.uint64(11)) * 2.0**-53
