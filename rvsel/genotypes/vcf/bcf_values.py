"""Load one sample's values from a FORMAT field of a BCF record."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bytes
from rvsel.genotypes.vcf.bcf_types import FLOAT_TYPE, get_type_size, load_signed
from rvsel.genotypes.vcf.call_decoding import ABSENT_ALLELE, INVALID_GENOTYPE, MISSING_ALLELE, NO_ERROR, POLYPLOID
from rvsel.io.tokenizer import BAR, DOT, SLASH, ZERO
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import cast_bits_to_float, find_byte, to_int64

_RESERVED_INTEGER_COUNT = 8  # the smallest values of each integer type mean "missing" or "end of vector"
_MISSING_CHARACTER = 7
_MAX_ALLELE = 2**16


class FormatField(NamedTuple):
    """One field of a record: a vector of values for each sample."""

    start: int
    type_code: int
    length: int  # of each vector; 0 if the field is absent or unused


@disable_refcounting
@inline
def load_allele(data: Bytes, field: FormatField, column: int, index: int) -> int:
    """Return allele `index` of the sample `column`: an allele index, `MISSING_ALLELE` or `ABSENT_ALLELE`."""
    offset = field.start + (column * field.length + index) * get_type_size(field.type_code)
    value = load_signed(data, offset, field.type_code) if index < field.length else -1
    return (value >> 1) - 1 if value >= 0 else ABSENT_ALLELE


@disable_refcounting
@inline
def load_number(data: Bytes, field: FormatField, column: int, index: int) -> float:
    """Return value `index` of the sample `column`, or NaN if it is missing."""
    if index >= field.length:
        return np.nan
    size = get_type_size(field.type_code)
    value = load_signed(data, field.start + (column * field.length + index) * size, field.type_code)
    if field.type_code == FLOAT_TYPE:
        return cast_bits_to_float(value)
    min_value = _RESERVED_INTEGER_COUNT - (1 << (8 * size - 1))
    return np.nan if value < min_value else float(value)


@disable_refcounting
@inline
def has_any_value(data: Bytes, field: FormatField, sample_count: int) -> bool:
    has_value = False
    for column in range(sample_count):
        has_value |= not np.isnan(load_number(data, field, column, 0))
    return has_value


@disable_refcounting
@inline
def locate_string(data: Bytes, field: FormatField, column: int) -> tuple[int, int]:
    """Return the bounds of the string of the sample `column`, without its padding. A missing string is empty."""
    start = field.start + column * field.length
    if data[start] == _MISSING_CHARACTER:
        return start, start
    return start, find_byte(data, 0, start, start + field.length)


@disable_refcounting
@kernel
def parse_genotype_string(data: Bytes, field: FormatField, column: int) -> tuple[int, int, int]:
    """Return the two allele indexes of the sample `column`, and an error code. BCF stores LGT, unlike GT, as text."""
    start, stop = locate_string(data, field, column)
    first_allele = ABSENT_ALLELE
    allele = MISSING_ALLELE
    for offset in range(start, stop):
        byte = to_int64(data[offset])
        if 0 <= byte - ZERO <= 9:
            allele = min(10 * max(allele, 0) + byte - ZERO, _MAX_ALLELE)
        elif byte == SLASH or byte == BAR:  # noqa: SIM109
            if first_allele != ABSENT_ALLELE:
                return first_allele, allele, POLYPLOID
            first_allele = allele if offset > start else ABSENT_ALLELE  # a leading separator gives only the phase
            allele = MISSING_ALLELE
        elif byte != DOT:
            return first_allele, allele, INVALID_GENOTYPE
    if first_allele == ABSENT_ALLELE:
        return allele, ABSENT_ALLELE, NO_ERROR
    return first_allele, allele, NO_ERROR
