"""The paths of a PLINK fileset, and the header syntax that its text files have in common."""

import re
from pathlib import Path

_COMPRESSION_SUFFIXES = ("", ".zst", ".gz")
# A byte-order mark, the lines that start with "#", and the whitespace after them. All three are optional.
_HEADER_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*#[^\n]*\n)*+\s*")


def find_fileset_paths(prefix: str, extensions: tuple[str, ...]) -> tuple[str, ...]:
    """Return the path for each of `extensions`. The first is the binary file; the others may be compressed.

    `prefix` may also be the path of one of the files.
    """
    binary_extension, *text_extensions = extensions
    if not Path(prefix + binary_extension).exists() and prefix.endswith(extensions):
        prefix = prefix.rpartition(".")[0]
    paths = [prefix + binary_extension]
    for extension in text_extensions:
        candidates = [prefix + extension + suffix for suffix in _COMPRESSION_SUFFIXES]
        paths.append(next((path for path in candidates if Path(path).exists()), candidates[0]))
    return tuple(paths)


def extract_header(text: bytes | bytearray) -> bytes:
    """Return everything before the first line of data."""
    match = _HEADER_PATTERN.match(text)
    return bytes(match[0]) if match else b""
