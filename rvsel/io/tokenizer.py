"""Find the fields of lines of text, and convert them to arrays without creating Python objects.

A column of fields is given as a byte array `text` and two arrays of offsets: field i is `text[start[i]:stop[i]]`.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Bytes, Ints, Ints32
from rvsel.errors import DataError
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, count_bits, find_byte, match_byte, to_int64

TAB = ord("\t")
NEWLINE = ord("\n")
SPACE = ord(" ")
COMMA = ord(",")
DOT = ord(".")
SLASH = ord("/")
ZERO = ord("0")
COLON = ord(":")
SEMICOLON = ord(";")
EQUALS = ord("=")
BAR = ord("|")

_INITIAL_LINE_CAPACITY = 256  # enough for a typical chunk of long lines, whose lines then need not be counted
_MAX_EXCERPT_BYTES = 60
_MAX_INTEGER_DIGITS = 18
_MAX_ASCII = 127


class TokenizedLines(NamedTuple):
    """The lines that are not blank. Field k of line i is `text[start[k, i]:stop[k, i]]`."""

    text: Bytes
    start: Ints
    stop: Ints
    field_count: Ints  # at most one more than the number of requested fields
    end: Ints  # the offset of each line's terminator


@kernel
def _count_byte(text: Bytes, byte: int, offset: int, end: int) -> int:
    count = 0
    while offset + VECTOR_BYTES <= end:
        count += count_bits(match_byte(text, offset, byte))
        offset += VECTOR_BYTES
    for k in range(offset, end):
        count += text[k] == byte
    return count


@kernel
def find_last_line_end(text: Bytes, size: int) -> int:
    """Return the offset after the last newline in `text[:size]`, or 0 if there is none."""
    while size >= VECTOR_BYTES and not match_byte(text, size - VECTOR_BYTES, NEWLINE):
        size -= VECTOR_BYTES
    while size > 0 and text[size - 1] != NEWLINE:
        size -= 1
    return size


@disable_refcounting
@kernel
def _find_fields(
    text: Bytes, end: int, tabs_only: bool, start: Ints, stop: Ints, field_count: Ints, line_end: Ints
) -> int:
    """Fill the arrays of `TokenizedLines` up to their capacity, and return the number of lines.

    `line_end[-1]` is the cursor: the scan starts there, and leaves it at the first line that it did not read.
    """
    offset = line_end[-1]
    line = 0
    while offset < end and line < len(field_count):
        next_line = find_byte(text, NEWLINE, offset, end) + 1
        content_end = next_line - 1
        while content_end > offset and text[content_end - 1] <= SPACE:
            content_end -= 1
        text[content_end] = NEWLINE  # so that later scans need to handle only one line terminator
        field = 0
        while offset < content_end and field < len(start):
            while not tabs_only and text[offset] <= SPACE:
                offset += 1
            start[field, line] = offset
            if tabs_only:
                offset = find_byte(text, TAB, offset, content_end)
            else:
                while text[np.uint64(offset)] > SPACE:
                    offset += 1
            stop[field, line] = offset
            offset += 1
            field += 1
        field_count[line] = field + (offset < content_end)
        line_end[line] = content_end
        line += field > 0
        offset = next_line
    line_end[-1] = offset
    return line


def tokenize_lines(text: Bytes, end: int, max_fields: int, *, tabs_only: bool) -> TokenizedLines:
    """Find the first `max_fields` fields of each line.

    Parameters
    ----------
    text, end
        A padded buffer, in which `text[:end]` ends with a newline. The first byte of each line's trailing whitespace
        is overwritten with a newline.
    max_fields
        The number of leading fields to locate.
    tabs_only
        Whether each tab is a delimiter. Otherwise each run of whitespace is one.
    """
    capacity = _INITIAL_LINE_CAPACITY
    while True:
        start, stop = np.zeros((2, max_fields, capacity), np.int64)
        field_count = np.zeros(capacity, np.int64)
        line_end = np.zeros(capacity + 1, np.int64)
        line_count = _find_fields(
            text, end, tabs_only, start=start, stop=stop, field_count=field_count, line_end=line_end
        )
        if line_end[-1] >= end:
            return TokenizedLines(
                text=text,
                start=np.ascontiguousarray(start[:, :line_count]),
                stop=np.ascontiguousarray(stop[:, :line_count]),
                field_count=field_count[:line_count],
                end=line_end[:line_count],
            )
        capacity = _count_byte(text, NEWLINE, 0, end)


@kernel
def _gather_fields(text: Bytes, start: Ints, stop: Ints) -> tuple[Ints32, Bytes]:
    """Return the offset and data buffers of an Arrow string array."""
    offsets = np.zeros(len(start) + 1, np.int32)
    for row in range(len(start)):
        offsets[row + 1] = offsets[row] + stop[row] - start[row]
    data = np.empty(offsets[-1], np.uint8)
    for row in range(len(start)):
        for k in range(stop[row] - start[row]):
            data[np.uint64(offsets[row] + k)] = text[np.uint64(start[row] + k)]
    return offsets, data


def make_string_array(path: str, text: Bytes, start: Ints, stop: Ints, is_valid: Bools | None = None) -> pa.Array:
    """Return the fields as strings, null where `is_valid` is false. Invalid UTF-8 raises an error that names `path`."""
    offsets, data = _gather_fields(text, start, stop)
    buffers = [pa.py_buffer(offsets), pa.py_buffer(data)]
    if data.max(initial=0) > _MAX_ASCII:
        try:
            pa.Array.from_buffers(pa.string(), len(start), [None, *buffers]).validate(full=True)
        except pa.ArrowInvalid as error:
            row = np.searchsorted(offsets, np.argmax(data > _MAX_ASCII), side="right") - 1
            excerpt = format_excerpt(text, start[row], stop[row])
            raise DataError(f"{path} is not UTF-8 text, near {excerpt}. Save it as UTF-8.") from error
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.string(), len(start), [validity, *buffers])


def format_excerpt(text: Bytes, start: int, stop: int) -> str:
    """Return the beginning of `text[start:stop]`, quoted and escaped for a message."""
    excerpt = text[start : min(stop, start + _MAX_EXCERPT_BYTES)].tobytes().decode(errors="replace")
    return repr(" ".join(excerpt.split()))


@kernel
def parse_integers(text: Bytes, start: Ints, stop: Ints) -> Ints:
    """Return the value of each field, or -1 where it is not a non-negative integer of at most 18 digits."""
    values = np.empty(len(start), np.int64)
    for row in range(len(start)):
        value = 0 if 0 < stop[row] - start[row] <= _MAX_INTEGER_DIGITS else -1
        for offset in range(start[row], stop[row]):
            digit = to_int64(text[np.uint64(offset)]) - ZERO
            value = 10 * value + digit if value >= 0 and 0 <= digit <= 9 else -1
        values[row] = value
    return values


@disable_refcounting
@inline
def is_equal_text(text: Bytes, start: int, stop: int, other: Bytes, other_start: int, other_stop: int) -> bool:
    """Return whether `text[start:stop]` equals `other[other_start:other_stop]`."""
    is_equal = stop - start == other_stop - other_start
    for k in range(stop - start if is_equal else 0):
        is_equal &= text[start + k] == other[other_start + k]
    return is_equal


@kernel
def mark_changed_fields(text: Bytes, start: Ints, stop: Ints) -> Bools:
    """Return whether each field differs from the previous one. The first does."""
    is_changed = np.ones(len(start), np.bool_)
    for row in range(1, len(start)):
        is_changed[row] = not is_equal_text(text, start[row], stop[row], text, start[row - 1], stop[row - 1])
    return is_changed


@kernel
def mark_equal_fields(text: Bytes, start: Ints, stop: Ints, value: Bytes) -> Bools:
    """Return whether each field equals `value`."""
    is_equal = np.empty(len(start), np.bool_)
    for row in range(len(start)):
        is_equal[row] = is_equal_text(text, start[row], stop[row], value, 0, len(value))
    return is_equal


def to_byte_array(text: str) -> Bytes:
    """Encode `text` as a writable array: a read-only one would make a kernel compile a second time."""
    return np.frombuffer(bytearray(text.encode()), np.uint8)
