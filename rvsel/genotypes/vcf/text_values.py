"""Parse the values in a sample's column of VCF text. Each parser also returns the end of the value's text."""

import numpy as np

from rvsel.core.arrays import Bytes
from rvsel.genotypes.vcf.call_decoding import (
    ABSENT_ALLELE,
    INVALID_GENOTYPE,
    MISSING_ALLELE,
    MISSING_VALUE,
    NO_ERROR,
    POLYPLOID,
)
from rvsel.io.tokenizer import BAR, COLON, COMMA, DOT, NEWLINE, SLASH, TAB, ZERO
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import load_word, to_int64

INVALID_VALUE = -2.0
_PLUS = ord("+")
_MINUS = ord("-")
_EXPONENT_LETTER = ord("e")
_LOWERCASE_BIT = 32
_LOWERCASE_BITS = 0x2020202020202020
_NAN_WORD = int.from_bytes(b"nan", "little")
_INF_WORD = int.from_bytes(b"inf", "little")
_INFINITY_WORD = int.from_bytes(b"infinity", "little")
_INVALID_ALLELE = -3
_MAX_ALLELE_DIGITS = 9
_MAX_POWER = 300
_POWERS_OF_TEN = 10.0 ** np.arange(-_MAX_POWER, _MAX_POWER + 1)


@disable_refcounting
@inline
def get_byte(text: Bytes, offset: int) -> int:
    return to_int64(text[np.uint64(offset)])


@inline
def is_field_end(byte: int) -> bool:
    return (byte == COLON) | (byte == TAB) | (byte == NEWLINE)


@disable_refcounting
@inline
def _parse_digits(text: Bytes, offset: int) -> tuple[float, int]:
    """Return the value of the digits at `offset`, and their end."""
    value = 0.0
    while 0 <= get_byte(text, offset) - ZERO <= 9:
        value = 10 * value + (get_byte(text, offset) - ZERO)
        offset += 1
    return value, offset


@disable_refcounting
@inline
def _parse_allele(text: Bytes, offset: int) -> tuple[int, int]:
    """Return an allele index, `MISSING_ALLELE` or `_INVALID_ALLELE`, and the end of its text."""
    if get_byte(text, offset) == DOT:
        return MISSING_ALLELE, offset + 1
    value = 0
    start = offset
    while 0 <= get_byte(text, offset) - ZERO <= 9 and offset < start + _MAX_ALLELE_DIGITS:
        value = 10 * value + get_byte(text, offset) - ZERO
        offset += 1
    allele = value if offset > start else _INVALID_ALLELE
    return allele, offset


@disable_refcounting
@inline
def parse_genotype(text: Bytes, offset: int) -> tuple[int, int, int, int]:
    """Return the two allele indexes of a GT, its end, and an error code."""
    # In VCF 4.4, a separator may precede the first allele, to give its phase.
    offset += get_byte(text, offset) == SLASH or get_byte(text, offset) == BAR
    first_allele, offset = _parse_allele(text, offset)
    second_allele = ABSENT_ALLELE
    if get_byte(text, offset) == SLASH or get_byte(text, offset) == BAR:
        second_allele, offset = _parse_allele(text, offset + 1)
    next_byte = get_byte(text, offset)
    if first_allele == _INVALID_ALLELE or second_allele == _INVALID_ALLELE or not is_field_end(next_byte):
        error_code = POLYPLOID if next_byte == SLASH or next_byte == BAR else INVALID_GENOTYPE  # noqa: SIM109
        return first_allele, second_allele, offset, error_code
    return first_allele, second_allele, offset, NO_ERROR


@disable_refcounting
@inline
def _is_value_end(text: Bytes, offset: int) -> bool:
    return is_field_end(get_byte(text, offset)) or get_byte(text, offset) == COMMA


@disable_refcounting
@kernel
def _parse_non_finite(text: Bytes, offset: int, is_negative: bool) -> tuple[float, int]:
    """Like `parse_number`, for NAN, INF and INFINITY in any letter case. NAN is a missing value, as in BCF."""
    word = load_word(text, offset) | _LOWERCASE_BITS
    end = offset + (8 if word == _INFINITY_WORD else 3)
    if word & 0xFFFFFF == _NAN_WORD and _is_value_end(text, end):
        return MISSING_VALUE, end
    if word & 0xFFFFFF == _INF_WORD and _is_value_end(text, end) and not is_negative:
        return np.inf, end
    return INVALID_VALUE, offset


@disable_refcounting
@inline
def parse_number(text: Bytes, start: int) -> tuple[float, int]:
    """Return a non-negative decimal number, `MISSING_VALUE` or `INVALID_VALUE`, and the end of its text."""
    is_negative = get_byte(text, start) == _MINUS
    has_sign = is_negative or get_byte(text, start) == _PLUS
    value, offset = _parse_digits(text, start + has_sign)
    has_digits = offset > start and get_byte(text, offset - 1) >= ZERO
    power = 0
    if get_byte(text, offset) == DOT:
        offset += 1
        while 0 <= get_byte(text, offset) - ZERO <= 9:
            value = 10 * value + (get_byte(text, offset) - ZERO)
            power -= 1
            offset += 1
            has_digits = True
    if has_digits and get_byte(text, offset) | _LOWERCASE_BIT == _EXPONENT_LETTER:
        sign = get_byte(text, offset + 1)
        exponent, offset = _parse_digits(text, offset + 1 + (sign == _MINUS or sign == _PLUS))  # noqa: SIM109
        power += int(min(exponent, 999)) * (-1 if sign == _MINUS else 1)
    if not _is_value_end(text, offset):
        return _parse_non_finite(text, start + has_sign, is_negative)
    if is_negative and value > 0:
        return INVALID_VALUE, offset
    if not has_digits:
        return MISSING_VALUE, offset
    if power:
        value *= _POWERS_OF_TEN[_MAX_POWER + max(-_MAX_POWER, min(power, _MAX_POWER))]
    return value, offset


@disable_refcounting
@inline
def parse_list_element(text: Bytes, offset: int, index: int) -> tuple[float, int, int]:
    """Return the number at `index` in a list, as `parse_number` does, the list's length, and its end.

    The number is `INVALID_VALUE` if any element is invalid, and `MISSING_VALUE` if the list is too short.
    """
    element = MISSING_VALUE
    length = 0
    while True:
        value, offset = parse_number(text, offset)
        if length == index or value == INVALID_VALUE:
            element = value
        length += 1
        if value == INVALID_VALUE or get_byte(text, offset) != COMMA:
            return element, length, offset
        offset += 1


@disable_refcounting
@inline
def find_field_end(text: Bytes, offset: int) -> int:
    while not is_field_end(get_byte(text, offset)):
        offset += 1
    return offset
