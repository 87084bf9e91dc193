"""The ninth column of GTF and GFF3."""

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Bytes, Ints
from rvsel.io.delimited import TextCells
from rvsel.io.tokenizer import SEMICOLON, is_equal_text, make_string_array, to_byte_array
from rvsel.jit import inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, find_byte

_SPACE = ord(" ")
_QUOTE = ord('"')


class GffAttributes:
    """The last `byte_counts` bytes of each of `lines`.

    They are searched without being split, because they are the bulk of a file that may have millions of lines.
    """

    def __init__(self, lines: TextCells, byte_counts: Ints) -> None:
        _, offset_buffer, data_buffer = lines.text.buffers()
        line_offsets = np.frombuffer(offset_buffer, np.int32)[lines.text.offset :][: len(lines) + 1]
        self._path = lines.path
        self._stop = line_offsets[1:].astype(np.int64)
        self._start = self._stop - byte_counts
        self._text = np.concatenate([np.frombuffer(data_buffer, np.uint8), np.zeros(VECTOR_BYTES, np.uint8)])

    def find_values(self, *keys: str, where: Bools | bool = True) -> pa.Array:
        """Return each row's value for the first of `keys` that it has, or null, which rows outside `where` also get.

        A key includes its format's separator: a space in GTF, and = in GFF3.
        """
        value_start = np.zeros(len(self._start), np.int64)
        value_stop = np.zeros(len(self._start), np.int64)
        search_stop = np.where(where, self._stop, self._start)
        for key in keys:
            _find_value_ranges(
                self._text, self._start, search_stop, to_byte_array(key), value_start=value_start, value_stop=value_stop
            )
        return make_string_array(self._path, self._text, value_start, value_stop, value_stop > value_start)


@inline
def _is_padding(byte: int) -> bool:
    return byte <= _SPACE or byte == _QUOTE


@kernel
def _find_value_ranges(text: Bytes, start: Ints, stop: Ints, key: Bytes, value_start: Ints, value_stop: Ints) -> None:
    """For each row whose value range is still empty, set it to the value of `key` in `text[start[row]:stop[row]]`."""
    for row in range(len(start)):
        offset = start[row]
        while offset < stop[row] and value_start[row] == value_stop[row]:
            attribute_stop = find_byte(text, SEMICOLON, offset, stop[row])
            while offset < attribute_stop and _is_padding(text[offset]):
                offset += 1
            left = offset + len(key)
            right = attribute_stop
            if left < right and text[offset] == key[0] and is_equal_text(text, offset, left, key, 0, len(key)):
                while left < right and _is_padding(text[left]):
                    left += 1
                while left < right and _is_padding(text[right - 1]):
                    right -= 1
                value_start[row] = left
                value_stop[row] = right
            offset = attribute_stop + 1
