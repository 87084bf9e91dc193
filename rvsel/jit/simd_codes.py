"""A SIMD intrinsic that decodes two-bit genotype codes. Its first parameter is numba's typing context."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

CODES_PER_VECTOR = 16
MISSING_CODE = 3  # the other codes are doses

_INT32 = ir.IntType(32)
_INT_VECTOR = ir.VectorType(_INT32, CODES_PER_VECTOR)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), CODES_PER_VECTOR)


def _emit_broadcast(builder: Any, vector_type: Any, scalar: Any) -> Any:
    first_lane = builder.insert_element(vector_type(None), scalar, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, _INT_VECTOR(None))


@intrinsic
def store_centered_codes(_: Any, output: Any, index: Any, word: Any, mean: Any) -> Any:
    """Write each code of the 32-bit `word` minus `mean`, or 0 for `MISSING_CODE`, to float32 `output[index:]`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        output_value, index_value, word_value, mean_value = arguments
        array = context.make_array(output)(context, builder, output_value)
        if numba.config.BOUNDSCHECK:
            last_index = builder.add(index_value, index_value.type(CODES_PER_VECTOR - 1))
            cgutils.do_boundscheck(context, builder, last_index, array.nitems)
        shifts = _INT_VECTOR(list(range(0, 2 * CODES_PER_VECTOR, 2)))
        low_bits = _INT_VECTOR([MISSING_CODE] * CODES_PER_VECTOR)
        codes = builder.and_(builder.lshr(_emit_broadcast(builder, _INT_VECTOR, word_value), shifts), low_bits)
        means = _emit_broadcast(builder, _FLOAT_VECTOR, mean_value)
        deviations = builder.fsub(builder.sitofp(codes, _FLOAT_VECTOR), means)
        values = builder.select(builder.icmp_signed("==", codes, low_bits), _FLOAT_VECTOR(None), deviations)
        builder.store(values, builder.bitcast(builder.gep(array.data, [index_value]), _FLOAT_VECTOR.as_pointer()), 4)

    return numba.void(output, numba.int64, numba.uint32, numba.float32), generate_code
