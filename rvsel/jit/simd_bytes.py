"""SIMD and bit-manipulation intrinsics for scanning byte buffers in kernels.

A vector load reads `VECTOR_BYTES` bytes whatever the length of the data, so a buffer needs that many spare bytes after
its data. `make_padded_buffer` adds them.

The first parameter of an intrinsic is numba's typing context, which callers do not pass.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from rvsel.jit import disable_refcounting, inline

VECTOR_BYTES = 64
_WORD_BYTES = 8
_PADDING = bytes(VECTOR_BYTES)

# In a kernel, `int` leaves a byte unsigned, and a sum with it may then wrap around or be promoted to a float.
to_int64: Any = np.int64

_INT1 = ir.IntType(1)
_INT8 = ir.IntType(8)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_BYTE_VECTOR = ir.VectorType(_INT8, VECTOR_BYTES)


def _emit_load(context: Any, builder: Any, data: Any, offset: Any, value_type: Any, byte_count: int) -> Any:
    """Emit an unaligned load of `data[offset : offset + byte_count]` as the LLVM type `value_type`."""
    array = context.make_array(numba.uint8[::1])(context, builder, data)
    if numba.config.BOUNDSCHECK:
        last_offset = builder.add(offset, offset.type(byte_count - 1))
        for index in (offset, last_offset):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    address = builder.gep(array.data, [offset])
    return builder.load(builder.bitcast(address, value_type.as_pointer()), align=1)


def _emit_vector_load(context: Any, builder: Any, data: Any, offset: Any) -> Any:
    return _emit_load(context, builder, data, offset, value_type=_BYTE_VECTOR, byte_count=VECTOR_BYTES)


def _emit_equality_mask(builder: Any, left: Any, right: Any) -> Any:
    return builder.bitcast(builder.icmp_unsigned("==", left, right), _INT64)


@intrinsic
def load_word(_: Any, data: Any, offset: Any) -> Any:
    """Return `data[offset : offset + 8]` as a little-endian int64."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data_value, offset_value = arguments
        return _emit_load(context, builder, data_value, offset_value, value_type=_INT64, byte_count=_WORD_BYTES)

    return numba.int64(data, numba.int64), generate_code


@intrinsic
def match_byte(_: Any, data: Any, offset: Any, byte: Any) -> Any:
    """Return a 64-bit mask whose bit k is set if `data[offset + k] == byte`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data_value, offset_value, byte_value = arguments
        block = _emit_vector_load(context, builder, data_value, offset_value)
        first_lane = builder.insert_element(_BYTE_VECTOR(None), builder.trunc(byte_value, _INT8), _INT64(0))
        zero_indices = ir.VectorType(_INT32, VECTOR_BYTES)(None)
        broadcast = builder.shuffle_vector(first_lane, first_lane, zero_indices)
        return _emit_equality_mask(builder, block, broadcast)

    return numba.int64(data, numba.int64, numba.int64), generate_code


@intrinsic
def _compare_blocks(_: Any, data: Any, left_offset: Any, right_offset: Any) -> Any:
    """Return a 64-bit mask whose bit k is set if `data[left_offset + k] == data[right_offset + k]`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data_value, left_value, right_value = arguments
        left_block = _emit_vector_load(context, builder, data_value, left_value)
        right_block = _emit_vector_load(context, builder, data_value, right_value)
        return _emit_equality_mask(builder, left_block, right_block)

    return numba.int64(data, numba.int64, numba.int64), generate_code


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of `word`, or 64 if `word` is 0."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero_undefined = _INT1(0)
        return builder.cttz(arguments[0], is_zero_undefined)

    return numba.int64(numba.int64), generate_code


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits in `word`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.int64), generate_code


@intrinsic
def cast_bits_to_float(_: Any, word: Any) -> Any:
    """Reinterpret the low 32 bits of `word` as a float32."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], _INT32), ir.FloatType())

    return numba.float32(numba.int64), generate_code


@disable_refcounting
@inline
def find_byte(data: NDArray[np.uint8], byte: int, start: int, end: int) -> int:
    """Return the offset of the first `byte` in `data[start:end]`, or `end` if there is none."""
    offset = start
    while offset < end:
        matches = match_byte(data, offset, byte)
        if matches:
            return min(offset + count_trailing_zeros(matches), end)
        offset += VECTOR_BYTES
    return end


@disable_refcounting
@inline
def count_repeats(data: NDArray[np.uint8], start: int, period: int, end: int) -> int:
    """Return how many consecutive whole copies of `data[start - period : start]` begin `data[start:end]`."""
    offset = start
    while offset < end:
        mismatches = ~_compare_blocks(data, offset, offset - period)
        if mismatches:
            offset += count_trailing_zeros(mismatches)
            break
        offset += VECTOR_BYTES
    length = min(offset, end) - start
    return 0 if length < period else to_int64(np.uint32(length) // np.uint32(period))


def make_padded_buffer(*parts: bytes | bytearray | memoryview) -> NDArray[np.uint8]:
    """Return a writable concatenation of `parts`, followed by `VECTOR_BYTES` zero bytes."""
    return np.frombuffer(bytearray().join((*parts, _PADDING)), np.uint8)
