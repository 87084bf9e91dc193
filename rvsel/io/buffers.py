"""Chunks of a byte stream, with spare capacity around them, so that aligning them to records copies few bytes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bytes
from rvsel.jit.simd_bytes import VECTOR_BYTES, make_padded_buffer

CHUNK_HEADROOM_BYTES = 2**20  # reserved before a chunk, for the incomplete last record of the previous chunk


class ByteChunk(NamedTuple):
    """Decompressed bytes in `buffer[start:end]`."""

    buffer: Bytes
    start: int
    end: int
    file_offset: int  # the number of stored bytes up to the end of the chunk

    @property
    def data(self) -> memoryview:
        return self.buffer.data[self.start : self.end]


class RecordChunk(NamedTuple):
    """Complete records in `data[:end]`, followed by at least `VECTOR_BYTES` bytes of padding."""

    data: Bytes
    end: int
    file_offset: int


def allocate_chunk(size: int) -> ByteChunk:
    """Return an uninitialised chunk of `size` bytes, with headroom before it and padding after it."""
    end = CHUNK_HEADROOM_BYTES + size
    return ByteChunk(np.empty(end + VECTOR_BYTES, np.uint8), CHUNK_HEADROOM_BYTES, end, file_offset=0)


def align_to_records(
    chunks: Iterable[ByteChunk],
    find_last_record_end: Callable[[Bytes, int], int],
    finish_last_record: Callable[[bytes, int], bytes],
) -> Iterator[RecordChunk]:
    """Split a stream of chunks at record boundaries.

    Parameters
    ----------
    chunks
        Consecutive chunks of the stream. Their headroom is overwritten.
    find_last_record_end
        Takes a padded buffer and its data size. Returns the end of the last complete record, or 0.
    finish_last_record
        Takes the incomplete record at the end of the stream, and its file offset. Returns its replacement, or raises.
    """
    pending = bytearray()
    searched_size = 0
    file_offset = 0
    for chunk in chunks:
        size = len(pending) + chunk.end - chunk.start
        file_offset = chunk.file_offset
        if len(pending) <= chunk.start:
            data = chunk.buffer[chunk.start - len(pending) :]
            data.data[: len(pending)] = pending
        else:
            pending += chunk.data
            if size < 2 * searched_size:  # wait for the size to double, so that a long record costs linear time
                continue
            data = make_padded_buffer(pending)
        end = find_last_record_end(data, size)
        pending = bytearray(data[end:size])
        searched_size = size - end
        if end:
            yield RecordChunk(data, end, file_offset)
    end = find_last_record_end(make_padded_buffer(pending), len(pending))
    if end < len(pending):
        pending[end:] = finish_last_record(bytes(pending[end:]), file_offset)
    if pending:
        yield RecordChunk(make_padded_buffer(pending), len(pending), file_offset)
