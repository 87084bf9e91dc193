import gzip
import os
import subprocess
import sys

import pyarrow as pa
import pytest

from rvsel.errors import DataError
from rvsel.io.chunked_input import read_bytes
from rvsel.io.compression import BGZF_END_MARKER
from rvsel.io.text import open_text, read_text

TEXT = "id\tname\n1\tZoë\n"
# A file is BGZF if its first block is, and an empty block may occur anywhere.
BGZF_WITHOUT_END_MARKER = BGZF_END_MARKER + gzip.compress(TEXT.encode())
ZSTD_MAGIC_BYTES = 4


def compress_zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


ENCODED_TEXTS = {
    "uncompressed": TEXT.encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "gzip": gzip.compress(TEXT.encode("utf-8-sig")),
    "gzip members": gzip.compress(TEXT[:5].encode()) + gzip.compress(TEXT[5:].encode()) + gzip.compress(b""),
    "bgzip": BGZF_WITHOUT_END_MARKER + BGZF_END_MARKER,
    "zstd": compress_zstd(TEXT.encode("utf-8-sig")),
    "zstd frames": compress_zstd(TEXT[:5].encode()) + compress_zstd(TEXT[5:].encode()),
}


def read_text_from_pipe(data):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, data)
    os.close(write_descriptor)
    try:
        return read_text(f"/dev/fd/{read_descriptor}")
    finally:
        os.close(read_descriptor)


@pytest.mark.parametrize("content", ENCODED_TEXTS.values(), ids=ENCODED_TEXTS)
def test_every_encoding_gives_the_same_text(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content)
    assert read_text(str(path)) == TEXT
    with open_text(str(path)) as text:
        assert list(text) == TEXT.splitlines(keepends=True)


@pytest.mark.parametrize("content", ENCODED_TEXTS.values(), ids=ENCODED_TEXTS)
def test_pipes_are_read(content):
    assert read_text_from_pipe(content) == TEXT


@pytest.mark.parametrize("text", ["", "(", "(a)\n"])
def test_text_that_is_shorter_than_a_magic_number_or_starts_like_one(tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert read_text(str(tmp_path / "file")) == text
    assert read_text_from_pipe(text.encode()) == text


def test_a_hyphen_is_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-").write_bytes(TEXT.encode())
    assert read_text("-") == TEXT


@pytest.mark.parametrize(("compression", "min_length"), [("gzip", 1), ("zstd", ZSTD_MAGIC_BYTES)])
def test_truncation_at_any_byte_is_an_error(tmp_path, compression, min_length):
    path = tmp_path / "short.txt"
    content = ENCODED_TEXTS[compression]
    for length in range(min_length, len(content)):
        path.write_bytes(content[:length])
        for read_file in (read_text, read_bytes):
            with pytest.raises(DataError, match=r"short\.txt is truncated"):
                read_file(str(path))
        with pytest.raises(DataError, match=r"short\.txt is truncated"), open_text(str(path)) as text:
            list(text)


def test_bgzip_truncated_between_blocks_is_an_error(tmp_path):
    path = tmp_path / "short.gz"
    path.write_bytes(BGZF_WITHOUT_END_MARKER)
    message = f"ends at byte {len(BGZF_WITHOUT_END_MARKER)} without bgzip's end-of-file marker"
    with pytest.raises(DataError, match=message):
        read_text(str(path))
    with pytest.raises(DataError, match=message):
        read_text_from_pipe(BGZF_WITHOUT_END_MARKER)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_other_encodings_are_rejected(tmp_path, encoding):
    (tmp_path / "file").write_bytes(TEXT.encode(encoding))
    with pytest.raises(DataError, match="file is not UTF-8"):
        read_text(str(tmp_path / "file"))
    with pytest.raises(DataError, match="file is not UTF-8"), open_text(str(tmp_path / "file")) as text:
        list(text)


@pytest.mark.parametrize("name", ["absent", "."])
def test_the_error_names_an_unreadable_path(tmp_path, name):
    with pytest.raises(DataError, match=f"Cannot read {tmp_path}"):
        read_text(str(tmp_path / name))


def test_importing_the_module_loads_no_numerical_library():
    script = "import sys, rvsel.io.text; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numpy", "numba", "pyarrow", "deflate"}.intersection(modules)
