"""Read a file or a pipe as padded chunks for the scanning kernels. BGZF is inflated in parallel."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

from rvsel.core.parallel import Workers
from rvsel.io import bgzf
from rvsel.io.buffers import ByteChunk, allocate_chunk
from rvsel.io.compression import Compression, InputFile

INPUT_CHUNK_BYTES = 2**22


class ChunkedInput(InputFile):
    """An `InputFile` that yields its decompressed bytes as `ByteChunk`s."""

    def read_prefix(self, is_complete: Callable[[bytearray], bool]) -> bytearray:
        """Read from the start until `is_complete(data)` or the end of the file. This does not consume a pipe."""
        data = bytearray()
        for chunk in self._decompress_chunks(Workers(), bgzf.MAX_BLOCK_BYTES):
            data += chunk.data
            if is_complete(data):
                break
        return data

    def read_chunks(self, workers: Workers, skip_bytes: int = 0, chunk_bytes: int | None = None) -> Iterator[ByteChunk]:
        """Yield everything after the first `skip_bytes` decompressed bytes, in chunks of about `chunk_bytes`."""
        self.start_full_read()
        for chunk in self._decompress_chunks(workers, chunk_bytes or _choose_chunk_bytes(workers)):
            skipped_bytes = min(skip_bytes, chunk.end - chunk.start)
            skip_bytes -= skipped_bytes
            yield chunk._replace(start=chunk.start + skipped_bytes)

    def read_ranges(
        self, virtual_ranges: Iterable[bgzf.VirtualRange], workers: Workers, chunk_bytes: int | None = None
    ) -> Iterator[ByteChunk]:
        """Yield the bytes in each of the `virtual_ranges` of a regular BGZF file."""
        chunk_bytes = chunk_bytes or _choose_chunk_bytes(workers)
        with self.open_raw() as file:
            tasks = (
                (blocks, virtual_range)
                for virtual_range in virtual_ranges
                for blocks in bgzf.read_range_groups(self.path, file, chunk_bytes, virtual_range)
            )
            yield from workers.map(lambda task: bgzf.inflate_range(self.path, *task), tasks)

    def _decompress_chunks(self, workers: Workers, chunk_bytes: int) -> Iterator[ByteChunk]:
        if self.compression is Compression.BGZF:
            with self.open_raw() as file:
                groups = bgzf.read_block_groups(self.path, file, chunk_bytes)
                yield from workers.map(functools.partial(bgzf.inflate_blocks, self.path), groups)
            return
        with self.open_decompressed() as stream:
            while True:
                chunk = allocate_chunk(chunk_bytes)
                byte_count = stream.readinto(chunk.data)
                if not byte_count:
                    return
                yield ByteChunk(chunk.buffer, chunk.start, chunk.start + byte_count, stream.file_offset)


def read_bytes(path: str) -> bytes:
    """Return the whole decompressed content of a file or a pipe."""
    with contextlib.closing(ChunkedInput(path)) as input_file:
        return b"".join(chunk.data for chunk in input_file.read_chunks(Workers()))


def _choose_chunk_bytes(workers: Workers) -> int:
    """Large chunks amortise the interpreter's overhead, but each thread holds several of them in memory."""
    return 2 * INPUT_CHUNK_BYTES if workers.thread_count <= 2 else INPUT_CHUNK_BYTES
