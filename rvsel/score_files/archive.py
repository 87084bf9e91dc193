"""PREFIX.scores.zip: Parquet tables and a manifest in a ZIP archive, which gives each member a CRC-32."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rvsel.atomic_files import PARTIAL_SUFFIX
from rvsel.errors import DataError
from rvsel.score_files.manifest import FORMAT_VERSION, Block, Manifest

EXPORT_SUFFIX = ".scores.zip"
_MANIFEST_NAME = "manifest.json"
_TABLE_SUFFIX = ".parquet"
_DELTA_CODED_COLUMNS = ("position", "key", "partner")
_DICTIONARY_COLUMNS = ("ref", "alt", "region", "label")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, OSError, ValueError)


class EncodedBlock(NamedTuple):
    """A block with its tables as Parquet files, by name. The writer assigns `block.name`."""

    block: Block
    tables: Mapping[str, bytes | memoryview]


def encode_block(block: Block, tables: Mapping[str, pa.Table]) -> EncodedBlock:
    return EncodedBlock(block, {name: _encode_table(table) for name, table in tables.items()})


def _encode_table(table: pa.Table) -> memoryview:
    encodings = {field.name: "BYTE_STREAM_SPLIT" for field in table.schema if pa.types.is_floating(field.type)}
    encodings |= {name: "DELTA_BINARY_PACKED" for name in _DELTA_CODED_COLUMNS if name in table.column_names}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=max(1, len(table)),
        compression="zstd",
        use_dictionary=list(_DICTIONARY_COLUMNS),
        column_encoding=encodings,
        write_statistics=False,
        store_schema=False,
    )
    return memoryview(sink.getvalue())


class ArchiveWriter:
    """Call `add_block` in genomic order, and then `finish_archive`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(file, "w")
        self._blocks: list[Block] = []

    def add_block(self, encoded: EncodedBlock) -> None:
        block = replace(encoded.block, name=f"{encoded.block.kind}/{len(self._blocks)}")
        self._blocks.append(block)
        for name, data in encoded.tables.items():
            # A bare ZipInfo has a fixed time, so equal exports have equal bytes.
            self._archive.writestr(zipfile.ZipInfo(f"{block.name}/{name}{_TABLE_SUFFIX}"), bytes(data))

    def finish_archive(self, manifest: Manifest) -> None:
        """Write `manifest` with the blocks that were added."""
        data = replace(manifest, blocks=self._blocks).to_json()
        self._archive.writestr(zipfile.ZipInfo(_MANIFEST_NAME), data, zipfile.ZIP_DEFLATED)
        self._archive.close()


class ArchiveReader:
    """Any thread may read tables. Each read verifies a checksum. `name` stands for the file in messages."""

    def __init__(self, source: Path | IO[bytes], name: str) -> None:
        self.name = name
        try:
            self._archive = zipfile.ZipFile(source)
        except _ZIP_ERRORS as error:
            raise self._make_damage_error("its index", error) from None
        stored = json.loads(self._read_member(_MANIFEST_NAME))
        if stored["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{name} has format version {stored['format_version']}, from rvsel {stored['rvsel_version']}. "
                f"This rvsel reads up to version {FORMAT_VERSION}: upgrade it."
            )
        self.manifest = Manifest.from_dict(stored)

    def read_table(self, block: Block, name: str, columns: list[str] | None = None) -> pa.Table:
        data = self._read_member(f"{block.name}/{name}{_TABLE_SUFFIX}")
        return pq.ParquetFile(pa.BufferReader(data)).read(columns, use_threads=False)

    def read_encoded_block(self, block: Block, table_names: list[str]) -> EncodedBlock:
        tables = {name: self._read_member(f"{block.name}/{name}{_TABLE_SUFFIX}") for name in table_names}
        return EncodedBlock(block, tables)

    def verify_checksums(self) -> None:
        for name in self._archive.namelist():
            self._read_member(name)

    def close(self) -> None:
        self._archive.close()

    def _read_member(self, name: str) -> bytes:
        try:
            return self._archive.read(name)
        except _ZIP_ERRORS as error:
            raise self._make_damage_error(name, error) from None

    def _make_damage_error(self, location: str, error: Exception) -> DataError:
        return DataError(
            f"{self.name} is damaged or is not an export of rvsel: cannot read {location} ({error}). "
            "Copy or export it again."
        )


def find_export(prefix: str | Path) -> Path | None:
    """Return the path of PREFIX.scores.zip, or `prefix` if it is such a path, or None if there is no such file."""
    path = Path(prefix if str(prefix).endswith(EXPORT_SUFFIX) else f"{prefix}{EXPORT_SUFFIX}")
    if path.is_file():
        return path
    if Path(f"{path}{PARTIAL_SUFFIX}").exists():
        raise DataError(f"The export {prefix} has not finished. If its job was killed, run it again with --resume.")
    return None
