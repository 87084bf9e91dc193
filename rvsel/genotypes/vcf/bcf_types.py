"""Decode the typed values of BCF. A parser signals damage by returning a next offset that is beyond `end`."""

from rvsel.core.arrays import Bytes
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import load_word, to_int64

FLOAT_TYPE = 5
CHARACTER_TYPE = 7
_TYPE_SIZES = 0x10404210  # four bits for each type code: the size of one value in bytes
_LONG_LENGTH_CODE = 15  # the length follows as a typed integer


@inline
def get_type_size(type_code: int) -> int:
    """Return the size of one value in bytes, or 0 if `type_code` has no values."""
    return (_TYPE_SIZES >> 4 * type_code) & 15


@disable_refcounting
@inline
def load_signed(data: Bytes, offset: int, type_code: int) -> int:
    """Return the value at `offset`, sign-extended. For a float, these are its bits."""
    unused_bits = 64 - 8 * max(1, get_type_size(type_code))
    return (load_word(data, offset) << unused_bits) >> unused_bits


@disable_refcounting
@inline
def parse_typed_integer(data: Bytes, offset: int, end: int) -> tuple[int, int]:
    """Return the integer at `offset`, and the next offset."""
    if offset >= end or not 0x11 <= data[offset] <= 0x13:  # one integer of 8, 16 or 32 bits
        return 0, end + 1
    type_code = to_int64(data[offset]) & 15
    return load_signed(data, offset + 1, type_code), offset + 1 + get_type_size(type_code)


@disable_refcounting
@kernel
def parse_typed_vectors(data: Bytes, offset: int, end: int, vector_count: int) -> tuple[int, int, int, int]:
    """Parse the descriptor of `vector_count` vectors. Return their type code, length and start, and the next offset."""
    if offset >= end:
        return 0, 0, offset, end + 1
    type_code = to_int64(data[offset]) & 15
    length = to_int64(data[offset]) >> 4
    start = offset + 1
    if length == _LONG_LENGTH_CODE:
        length, start = parse_typed_integer(data, start, end)
    if length < 0 or (length > 0 and get_type_size(type_code) == 0):
        return 0, 0, offset, end + 1
    return type_code, length, start, start + vector_count * length * get_type_size(type_code)
