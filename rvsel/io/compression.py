"""Open a local file or a pipe, detect its compression, and report I/O errors and corrupt data as `DataError`.

This module imports only the standard library at load time, because every text input is opened through it.
"""

import contextlib
import enum
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rvsel.errors import DataError, UsageError

BGZF_HEADER_BYTES = 18
BGZF_END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")  # an empty block
DAMAGED_FILE_REMEDY = "Copy or make the file again."

_BGZF_MAGIC = BGZF_END_MARKER[:4]
_BGZF_EXTRA_FIELD_OFFSET = 10
_BGZF_EXTRA_FIELD = BGZF_END_MARKER[_BGZF_EXTRA_FIELD_OFFSET:16]
_GZIP_FIRST_BYTE = b"\x1f"  # no text starts with it, so a file that is truncated after one byte is detected too
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Compression(enum.Enum):
    NONE = enum.auto()
    GZIP = enum.auto()
    BGZF = enum.auto()
    ZSTD = enum.auto()


class InputFile:
    """A regular file or a pipe, whose compression is detected from its first bytes.

    A regular file can be opened any number of times, also concurrently. A pipe replays the bytes that were read
    from it until `start_full_read` is called.

    Parameters
    ----------
    path
        A local path.
    allow_stdin
        Whether the path "-" means standard input.

    Attributes
    ----------
    path
        The name for messages: the path, or "standard input".
    size
        The size on disk in bytes, or 0 for a pipe.
    """

    def __init__(self, path: str, allow_stdin: bool = True) -> None:
        is_stdin = allow_stdin and path == "-"
        self.path = "standard input" if is_stdin else path
        self.size = 0
        self._pipe: _ReplayablePipe | None = None
        self._open_files = contextlib.ExitStack()
        with translate_os_errors(self.path):
            if is_stdin:
                if sys.stdin is None or sys.stdin.isatty():
                    raise UsageError("Nothing is piped to standard input. Give a file instead of '-'.")
                self._pipe = _ReplayablePipe(sys.stdin.buffer)
            elif stat.S_ISREG((status := Path(path).stat()).st_mode):
                self.size = status.st_size
            else:
                self._pipe = _ReplayablePipe(self._open_files.enter_context(Path(path).open("rb")))  # noqa: SIM115
        with self.open_raw() as file:
            self.compression = _detect_compression(file.read(BGZF_HEADER_BYTES))
            if self.compression is Compression.BGZF and not self.is_stream:
                file.seek(max(0, self.size - len(BGZF_END_MARKER)))
                verify_bgzf_end(self.path, file.read(), self.size)

    @property
    def is_stream(self) -> bool:
        return self._pipe is not None

    def close(self) -> None:
        self._open_files.close()

    def start_full_read(self) -> None:
        """Stop recording a pipe, to bound memory. Raise `UsageError` if the pipe was already consumed."""
        if self._pipe is not None:
            if not self._pipe.is_recording:
                raise UsageError(f"{self.path} is a pipe, which can be read only once. Give a file.")
            self._pipe.stop_recording()

    @contextlib.contextmanager
    def open_raw(self) -> Iterator[Any]:
        """Yield a binary stream of the stored bytes, at offset 0."""
        with translate_os_errors(self.path), self._open_stream() as file:
            yield file

    def open_decompressed(self) -> "DecompressedStream":
        """Return a binary stream of the decompressed bytes, at offset 0."""
        with translate_os_errors(self.path):
            return DecompressedStream(self.path, self._open_stream(), self.compression)

    def _open_stream(self) -> Any:
        if self._pipe is None:
            return Path(self.path).open("rb")
        self._pipe.seek(0)
        return self._pipe


class DecompressedStream(io.RawIOBase):
    """The sequentially decompressed bytes of `file`, which this stream closes. A failed read raises `DataError`."""

    def __init__(self, path: str, file: Any, compression: Compression) -> None:
        self._path = path
        self._file = file
        self._compression = compression
        self._decompressor = _open_decompressor(file, compression)

    @property
    def file_offset(self) -> int:
        """The number of stored bytes that were consumed."""
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            byte_count = self._decompressor.readinto(buffer)
        except (EOFError, OSError, zlib.error) as error:
            # gzip and Arrow report corrupt data as an OSError without an errno.
            if isinstance(error, OSError) and error.errno is not None:
                raise _make_read_error(self._path, error) from error
            raise make_damage_error(self._path, self.file_offset, str(error)) from error
        # `InputFile` verifies the end of a regular file when it opens it.
        if not byte_count and self._compression is Compression.BGZF and isinstance(self._file, _ReplayablePipe):
            verify_bgzf_end(self._path, self._file.last_bytes, self.file_offset)
        return byte_count

    def close(self) -> None:
        super().close()
        self._file.close()


class _ReplayablePipe(io.RawIOBase):
    """A pipe that records the bytes read from it, so that its header can be read more than once."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._recorded = bytearray()
        self._offset = 0
        self.is_recording = True
        self.last_bytes = b""  # as many as the BGZF end marker has

    def stop_recording(self) -> None:
        self.is_recording = False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        replayed = bytes(self._recorded[self._offset : self._offset + size])
        received = self._pipe.read(size - len(replayed))
        if self.is_recording:
            self._recorded += received
        self.last_bytes = (self.last_bytes + received[-len(BGZF_END_MARKER) :])[-len(BGZF_END_MARKER) :]
        self._offset += len(replayed) + len(received)
        return replayed + received

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset
        return offset

    def tell(self) -> int:
        return self._offset

    def close(self) -> None:
        """Stay open for the next reader. `InputFile.close` closes the underlying pipe."""


def _detect_compression(first_bytes: bytes) -> Compression:
    if is_bgzf_block(first_bytes, 0):
        return Compression.BGZF
    if first_bytes.startswith(_GZIP_FIRST_BYTE):
        return Compression.GZIP
    if first_bytes.startswith(_ZSTD_MAGIC):
        return Compression.ZSTD
    return Compression.NONE


def _open_decompressor(file: Any, compression: Compression) -> Any:
    if compression is Compression.NONE:
        return file
    if compression is Compression.ZSTD:
        import pyarrow as pa

        return pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd")
    return gzip.GzipFile(fileobj=file, mode="rb")


def is_bgzf_block(data: bytes, offset: int) -> bool:
    """Return whether the header of a BGZF block starts at `data[offset]`."""
    has_magic = data.startswith(_BGZF_MAGIC, offset)
    return has_magic and data.startswith(_BGZF_EXTRA_FIELD, offset + _BGZF_EXTRA_FIELD_OFFSET)


def verify_bgzf_end(path: str, last_bytes: bytes | memoryview, file_size: int) -> None:
    """Raise `DataError` unless `last_bytes` is the end marker. A file truncated between two blocks is valid gzip."""
    if last_bytes != BGZF_END_MARKER:
        raise DataError(
            f"{path} is truncated: it ends at byte {file_size:,} without bgzip's end-of-file marker. "
            f"{DAMAGED_FILE_REMEDY}"
        )


def make_damage_error(path: str, file_offset: int, cause: str) -> DataError:
    return DataError(f"{path} is truncated or damaged near byte {file_offset:,} ({cause}). {DAMAGED_FILE_REMEDY}")


def _make_read_error(path: str, error: OSError) -> DataError:
    return DataError(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.")


@contextlib.contextmanager
def translate_os_errors(path: str) -> Iterator[None]:
    """Convert an `OSError` in the block to a `DataError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise _make_read_error(path, error) from error


def encode_local_path(path: str) -> bytes:
    """Return `path` as an absolute path, which no library can interpret as a URL or as standard input."""
    return os.fsencode(Path(path).absolute())
