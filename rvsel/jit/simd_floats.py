"""SIMD vectors of `LANES` float64 values, for kernels whose rows are too short to gain from auto-vectorisation.

In a kernel, the operators +, - and * apply to two vectors lane by lane. LLVM splits a vector to fit the CPU's
registers. Arrays must be contiguous and may have any shape: `index` is a flat index.

The first parameter of an intrinsic is numba's typing context, which callers do not pass.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from rvsel.jit import kernel

LANES = 8
_FLOAT_BYTES = 8
_FAST_MATH_FLAGS = ("contract",)

_INT32 = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX_VECTOR = ir.VectorType(_INT32, LANES)


class _FloatVectorType(numba.types.Type):
    """The numba type that corresponds to `_FLOAT_VECTOR`."""


_VECTOR_TYPE = _FloatVectorType("FloatVector")


@register_model(_FloatVectorType)
def _make_data_model(manager: Any, numba_type: Any) -> Any:
    return models.PrimitiveModel(manager, numba_type, _FLOAT_VECTOR)


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a pointer to a vector, for an intrinsic whose first two arguments are an array and a flat index."""
    data, index = arguments[:2]
    array = context.make_array(signature.args[0])(context, builder, data)
    if numba.config.BOUNDSCHECK:
        last_index = builder.add(index, index.type(LANES - 1))
        for checked_index in (index, last_index):
            cgutils.do_boundscheck(context, builder, checked_index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), _FLOAT_VECTOR.as_pointer())


@intrinsic
def load_vector(_: Any, data: Any, index: Any) -> Any:
    """Return `data.flat[index : index + LANES]` as a vector."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, arguments), align=_FLOAT_BYTES)

    return _VECTOR_TYPE(data, numba.int64), generate_code


@intrinsic
def store_vector(_: Any, data: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `data.flat[index : index + LANES]`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_vector_pointer(context, builder, signature, arguments), align=_FLOAT_BYTES)

    return numba.void(data, numba.int64, _VECTOR_TYPE), generate_code


@intrinsic
def prefetch_element(_: Any, data: Any, index: Any) -> Any:
    """Start to load `data.flat[index]` into the CPU cache. An `index` out of bounds does not fault."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data_value, index_value = arguments
        array = context.make_array(data)(context, builder, data_value)
        address = builder.bitcast(builder.gep(array.data, [index_value]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        read_access = _INT32(0)
        max_locality = _INT32(3)
        data_cache = _INT32(1)
        builder.call(prefetch, [address, read_access, max_locality, data_cache])

    return numba.void(data, numba.int64), generate_code


@intrinsic
def broadcast_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first_lane = builder.insert_element(_FLOAT_VECTOR(None), arguments[0], _INT32(0))
        zero_indices = _INDEX_VECTOR(None)
        return builder.shuffle_vector(first_lane, first_lane, zero_indices)

    return _VECTOR_TYPE(numba.float64), generate_code


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`, added pairwise in a fixed order."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in (4, 2, 1):
            paired_lanes = _INDEX_VECTOR([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, paired_lanes))
        return builder.extract_element(sums, _INT32(0))

    return numba.float64(_VECTOR_TYPE), generate_code


@intrinsic
def compute_absolute(_: Any, vector: Any) -> Any:
    """Return the absolute value of each lane of `vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR])
        fabs = cgutils.get_or_insert_function(builder.module, function_type, "llvm.fabs.v8f64")
        return builder.call(fabs, arguments)

    return _VECTOR_TYPE(_VECTOR_TYPE), generate_code


@intrinsic
def compare_greater(_: Any, vector: Any, limits: Any) -> Any:
    """Return a mask whose bit k is set if lane k of `vector` exceeds lane k of `limits`. NaN exceeds nothing."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return numba.int64(_VECTOR_TYPE, _VECTOR_TYPE), generate_code


def _define_operator(python_operator: Any, instruction: str) -> None:
    """Overload the binary `python_operator` for two vectors with the LLVM `instruction`."""

    @intrinsic
    def apply_instruction(_: Any, left: Any, right: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FAST_MATH_FLAGS)

        return _VECTOR_TYPE(left, right), generate_code

    # numba requires the implementation to have the same signature as this function, including its annotations.
    @overload(python_operator)
    def select_implementation(left: Any, right: Any) -> Any:
        def apply_operator(left: Any, right: Any) -> Any:
            return apply_instruction(left, right)

        return apply_operator if left == right == _VECTOR_TYPE else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@kernel
def allocate_padded_zeros(row_count: int, column_count: int) -> NDArray[np.float64]:
    """Return zeros whose width is `column_count` rounded up to a multiple of `LANES`. Rows start on a cache line."""
    width = (column_count + LANES - 1) // LANES * LANES
    buffer = np.zeros(row_count * width + LANES)
    aligned_start = -(np.int64(buffer.ctypes.data) // _FLOAT_BYTES) % LANES
    return buffer[aligned_start : aligned_start + row_count * width].reshape(row_count, width)
