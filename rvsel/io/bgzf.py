"""Split a BGZF stream into blocks, and inflate them. Blocks are independent, so threads can inflate them."""

import struct
import sys
from collections.abc import Iterator
from typing import Any

import deflate

from rvsel.io.buffers import ByteChunk, allocate_chunk
from rvsel.io.compression import BGZF_END_MARKER, BGZF_HEADER_BYTES, is_bgzf_block, make_damage_error, verify_bgzf_end

MAX_BLOCK_BYTES = 2**16  # compressed or inflated
# A virtual offset is `block_offset << VIRTUAL_OFFSET_SHIFT | offset_in_inflated_block`.
VIRTUAL_OFFSET_SHIFT = 16
_IN_BLOCK_MASK = 0xFFFF
_MIN_BLOCK_BYTES = len(BGZF_END_MARKER)
_FOOTER_BYTES = 8  # the CRC-32 and the inflated size

BgzfBlock = tuple[memoryview, int]  # the compressed block and its file offset
VirtualRange = tuple[int, int]  # the virtual offsets of the first byte, and of the byte after the last


def read_block_groups(
    path: str, file: Any, chunk_bytes: int, stop_offset: int = sys.maxsize
) -> Iterator[list[BgzfBlock]]:
    """Yield groups of blocks that inflate to about `chunk_bytes`, from the position of `file` to `stop_offset`."""
    data = b""
    cursor = 0
    file_offset = file.tell()
    group: list[BgzfBlock] = []
    block = memoryview(b"")
    while file_offset < stop_offset:
        if len(data) - cursor < MAX_BLOCK_BYTES and (next_data := file.read(4 * MAX_BLOCK_BYTES)):
            data = data[cursor:] + next_data
            cursor = 0
        remaining_bytes = len(data) - cursor
        if remaining_bytes < _MIN_BLOCK_BYTES:
            last_bytes = data[cursor:] if remaining_bytes else block
            verify_bgzf_end(path, last_bytes, file_offset + remaining_bytes)
            break
        block_bytes = data[cursor + 16] + 256 * data[cursor + 17] + 1
        if not is_bgzf_block(data, cursor) or not _MIN_BLOCK_BYTES <= block_bytes <= remaining_bytes:
            raise make_damage_error(path, file_offset, "invalid or incomplete BGZF block")
        block = memoryview(data)[cursor : cursor + block_bytes]
        group.append((block, file_offset))
        cursor += block_bytes
        file_offset += block_bytes
        if len(group) * MAX_BLOCK_BYTES >= chunk_bytes:
            yield group
            group = []
    if group:
        yield group


def read_range_groups(path: str, file: Any, chunk_bytes: int, virtual_range: VirtualRange) -> Iterator[list[BgzfBlock]]:
    """Yield groups of the blocks that overlap `virtual_range`."""
    begin, end = virtual_range
    file.seek(begin >> VIRTUAL_OFFSET_SHIFT)
    stop_offset = end >> VIRTUAL_OFFSET_SHIFT
    if end & _IN_BLOCK_MASK:
        stop_offset += 1
    yield from read_block_groups(path, file, chunk_bytes, stop_offset)


def inflate_blocks(path: str, blocks: list[BgzfBlock]) -> ByteChunk:
    """Inflate one or more consecutive `blocks`, and verify their checksums."""
    chunk = allocate_chunk(len(blocks) * MAX_BLOCK_BYTES)
    output = chunk.buffer.data
    end = chunk.start
    for block, file_offset in blocks:
        try:
            data = deflate.deflate_decompress(block[BGZF_HEADER_BYTES:-_FOOTER_BYTES], MAX_BLOCK_BYTES)
        except deflate.DeflateError as error:
            raise make_damage_error(path, file_offset, "invalid compressed data") from error
        if (deflate.crc32(data), len(data)) != struct.unpack("<II", block[-_FOOTER_BYTES:]):
            raise make_damage_error(path, file_offset, "checksum mismatch")
        output[end : end + len(data)] = data
        end += len(data)
    return ByteChunk(chunk.buffer, chunk.start, end, file_offset + len(block))


def inflate_range(path: str, blocks: list[BgzfBlock], virtual_range: VirtualRange) -> ByteChunk:
    """Inflate consecutive `blocks`, and drop the bytes outside `virtual_range`."""
    virtual_begin, virtual_end = virtual_range
    first_block, first_offset = blocks[0]
    last_block, last_offset = blocks[-1]
    buffer, start, end, file_offset = inflate_blocks(path, blocks)
    if last_offset == virtual_end >> VIRTUAL_OFFSET_SHIFT:
        end -= max(0, _get_inflated_size(last_block) - (virtual_end & _IN_BLOCK_MASK))
    if first_offset == virtual_begin >> VIRTUAL_OFFSET_SHIFT:
        skipped_bytes = virtual_begin & _IN_BLOCK_MASK
        start += skipped_bytes
        if skipped_bytes > _get_inflated_size(first_block) or start > end:
            raise make_damage_error(path, first_offset, "virtual offset outside its block")
    return ByteChunk(buffer, start, end, file_offset)


def _get_inflated_size(block: memoryview) -> int:
    return int.from_bytes(block[-4:], "little")
