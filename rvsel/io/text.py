"""Read UTF-8 text from a file or a pipe: uncompressed, gzip or zstd, with any line ending."""

import io
from typing import TextIO

from rvsel.errors import DataError
from rvsel.io.compression import InputFile


def read_text(path: str) -> str:
    """Return the whole file, as `open_text` decodes it."""
    with open_text(path) as text:
        return text.read()


def open_text(path: str) -> TextIO:
    """Open a text file for one sequential read, in a `with` block.

    Parameters
    ----------
    path
        A regular file or a pipe. Its compression is detected from its content, not from its name.

    Returns
    -------
    TextIO
        The text without a byte-order mark, and with every line ending converted to a newline. Reading it raises
        `DataError` if the file is truncated, damaged or not UTF-8.
    """
    return _TextStream(InputFile(path, allow_stdin=False))


class _TextStream(io.TextIOWrapper):
    def __init__(self, input_file: InputFile) -> None:
        self._input_file = input_file
        input_file.start_full_read()
        super().__init__(io.BufferedReader(input_file.open_decompressed()), encoding="utf-8-sig")

    def read(self, size: int | None = -1) -> str:
        try:
            return super().read(size)
        except UnicodeDecodeError as error:
            raise self._make_encoding_error() from error

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        try:
            return super().readline(size)
        except UnicodeDecodeError as error:
            raise self._make_encoding_error() from error

    def close(self) -> None:
        super().close()
        self._input_file.close()

    def _make_encoding_error(self) -> DataError:
        path = self._input_file.path
        return DataError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8; gzip and zstd are accepted.")
