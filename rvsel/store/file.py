"""PREFIX.store: a run's results at full precision, written one segment of the genome at a time.

A magic line is followed by frames, each of which is a length, a CRC-32 and a payload. The first frame holds the run's
metadata (JSON). Each record then has a frame for its segment's metadata (JSON), and one for each of `RECORD_TABLES`
(an Arrow stream, or empty). An empty frame ends the file. A killed run leaves complete records and a truncated last
one, which is all that `--resume` needs.
"""

import json
import os
import struct
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from rvsel.atomic_files import PARTIAL_SUFFIX
from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError
from rvsel.store.columns.registry import is_stored_name_declared
from rvsel.store.metadata import FORMAT_VERSION, RunMetadata, SegmentMetadata, StoredDict, get_stored_versions
from rvsel.store.schema import StoredTable

STORE_SUFFIX = ".store"
RECORD_TABLES = tuple(StoredTable)  # in the order of their frames
_TABLE_COUNT_BY_VERSION = {1: 2, 2: 5, 3: 6}  # a record of each format has a prefix of `RECORD_TABLES`

_MAGIC = b"rvsel store\n"
_FRAME_HEADER = struct.Struct("<QI")  # the payload's length and checksum
_CHECKSUM_SEED = 1  # not 0, so that a run of zero bytes is not a valid empty frame
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass(frozen=True)
class Record:
    """The results of one segment. A table is absent from `tables` if the segment has none, or it was not read."""

    segment: SegmentMetadata
    tables: Mapping[StoredTable, pa.Table]


class CorruptStoreError(DataError):
    """The file is not a store, is truncated, or fails a checksum."""


class StoreWriter:
    """Call `write_metadata`, unless `file` is positioned after a record, then `write_record`s and `write_end`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write_metadata(self, metadata: RunMetadata) -> None:
        """Discard the file's contents, and start a store in the current format."""
        self._file.seek(0)
        self._file.truncate()
        self._file.write(_MAGIC)
        self._write_json_frame(replace(metadata, format_version=FORMAT_VERSION).to_stored_dict())

    def write_record(self, record: Record) -> None:
        self._write_json_frame(record.segment.to_stored_dict())
        for name in RECORD_TABLES:
            self._write_frame(_serialize_table(record.tables[name]) if name in record.tables else b"")
        self._file.flush()

    def remove_end(self) -> None:
        """Undo `write_end`, so that more records can follow."""
        self._file.truncate(self._file.seek(-_FRAME_HEADER.size, os.SEEK_END))

    def write_end(self) -> None:
        self._write_frame(b"")
        self._file.flush()

    def _write_json_frame(self, stored: StoredDict) -> None:
        self._write_frame(json.dumps(stored).encode())

    def _write_frame(self, payload: bytes | memoryview) -> None:
        self._file.write(_FRAME_HEADER.pack(len(payload), zlib.crc32(payload, _CHECKSUM_SEED)))
        self._file.write(payload)


@dataclass(frozen=True)
class _SerializedRecord:
    segment: SegmentMetadata
    payloads: dict[StoredTable, bytes]
    end_offset: int


class StoreReader:
    """Read a store's metadata and records. Each iterator has a separate offset, so several can be in use at once.

    Parameters
    ----------
    source
        An open file, or a path. A path is opened for each read, so that merging thousands of chunks needs only one
        file descriptor.
    name
        The store's name in messages.
    """

    def __init__(self, source: IO[bytes] | Path, name: str) -> None:
        self.name = name
        self._source = source
        self._file_signature: tuple[int, int] | None = None
        with self._open_file() as file:
            self._byte_count = file.seek(0, os.SEEK_END)
        if self._read_bytes(0, len(_MAGIC)) != _MAGIC:
            raise CorruptStoreError(f"{name} is not a store of rvsel results. Run the analysis again with --out.")
        payload, self._first_record_offset = self._read_frame(len(_MAGIC))
        self.metadata = _parse_metadata(payload, name)

    def read_records(self, tables: Collection[StoredTable] = RECORD_TABLES) -> Iterator[Record]:
        """Yield each record, with only these `tables`."""
        for record in self._read_serialized_records(tables):
            yield Record(record.segment, {name: _deserialize_table(data) for name, data in record.payloads.items()})

    def read_tables(
        self, name: StoredTable, columns: Sequence[str] | None = None
    ) -> Iterator[tuple[SegmentMetadata, pa.Table]]:
        """Yield the segment and the table `name` of each record that has it, with only `columns` if they are given."""
        for record in self._read_serialized_records([name]):
            if name in record.payloads:
                yield record.segment, _deserialize_table(record.payloads[name], columns)

    def find_last_complete_record(self) -> tuple[SegmentMetadata | None, int]:
        """Return the segment of the last intact record (None if there is none), and the offset of the next record."""
        segment = None
        end_offset = self._first_record_offset
        with suppress(CorruptStoreError):
            for record in self._read_serialized_records(RECORD_TABLES):
                segment = record.segment
                end_offset = record.end_offset
        return segment, end_offset

    def _read_serialized_records(self, tables: Collection[StoredTable]) -> Iterator[_SerializedRecord]:
        offset = self._first_record_offset
        while True:
            segment_json, offset = self._read_frame(offset)
            if not segment_json:
                break
            payloads = {}
            for name in RECORD_TABLES[: _TABLE_COUNT_BY_VERSION[self.metadata.format_version]]:
                if name not in tables:
                    offset, _ = self._read_frame_header(offset)
                    continue
                payload, offset = self._read_frame(offset)
                if payload:
                    payloads[name] = payload
            yield _SerializedRecord(SegmentMetadata.from_stored_dict(json.loads(segment_json)), payloads, offset)
        if offset < self._byte_count:
            remedy = "Data follow its end marker: join stores with 'rvsel merge', not with cat."
            raise self._make_corruption_error(offset, remedy)

    def _read_frame(self, offset: int) -> tuple[bytes, int]:
        """Return the payload of the frame at `offset`, and the offset of the next frame."""
        end_offset, checksum = self._read_frame_header(offset)
        payload_offset = offset + _FRAME_HEADER.size
        payload = self._read_bytes(payload_offset, end_offset - payload_offset)
        if zlib.crc32(payload, _CHECKSUM_SEED) != checksum:
            raise self._make_corruption_error(offset)
        return payload, end_offset

    def _read_frame_header(self, offset: int) -> tuple[int, int]:
        """Return the end offset and the checksum of the frame at `offset`."""
        header = self._read_bytes(offset, _FRAME_HEADER.size)
        if len(header) < _FRAME_HEADER.size:
            raise self._make_corruption_error(offset)
        length, checksum = _FRAME_HEADER.unpack(header)
        end_offset = offset + _FRAME_HEADER.size + length
        if end_offset > self._byte_count:
            raise self._make_corruption_error(offset)
        return end_offset, checksum

    def _read_bytes(self, offset: int, length: int) -> bytes:
        with self._open_file() as file:
            file.seek(offset)
            return file.read(length)

    @contextmanager
    def _open_file(self) -> Iterator[IO[bytes]]:
        if not isinstance(self._source, Path):
            yield self._source
            return
        with self._source.open("rb") as file:
            stat = os.fstat(file.fileno())
            signature = (stat.st_size, stat.st_mtime_ns)
            # The store of another run may have frames at the same offsets, with valid checksums.
            if self._file_signature not in (None, signature):
                raise DataError(f"{self.name} has been replaced since it was opened. Open it again.")
            self._file_signature = signature
            yield file

    def _make_corruption_error(self, offset: int, remedy: str = "Copy or run it again.") -> CorruptStoreError:
        return CorruptStoreError(f"{self.name} is truncated or corrupt at byte {offset:,}. {remedy}")


def open_store(prefix: str | Path) -> StoreReader:
    """Open PREFIX.store. `prefix` may also be the store's path, so that a shell pattern can list chunks."""
    is_store_path = str(prefix).endswith(STORE_SUFFIX) and Path(prefix).is_file()
    path = Path(prefix if is_store_path else f"{prefix}{STORE_SUFFIX}")
    if path.is_file():
        return StoreReader(path, str(path))
    if Path(f"{path}{PARTIAL_SUFFIX}").exists():
        raise DataError(f"{prefix} has not finished. If its job was killed, run it again with --resume.")
    if Path(prefix).exists():
        raise DataError(
            f"{prefix} is not a run's prefix. Give what the run had as --out, "
            "or its .store file. The pattern *.store lists chunks."
        )
    raise DataError(f"There is no {path}. Give the prefix that a finished run had as --out.")


def _parse_metadata(payload: bytes, store_name: str) -> RunMetadata:
    """Raise `DataError` if the store needs a later version of rvsel."""
    stored = json.loads(payload)
    format_version, rvsel_version = get_stored_versions(stored)
    if format_version > FORMAT_VERSION:
        raise DataError(
            f"{store_name} has format version {format_version}, from rvsel {rvsel_version}. "
            f"This rvsel reads up to version {FORMAT_VERSION}: upgrade it."
        )
    metadata = RunMetadata.from_stored_dict(stored)
    method_columns = (*metadata.schema.region_columns, *metadata.schema.candidate_columns)
    if unknown_columns := [name for name in method_columns if not is_stored_name_declared(name)]:
        raise DataError(
            f"{store_name}, from rvsel {rvsel_version}, has columns that this rvsel does not know "
            f"({format_truncated_list(unknown_columns)}): upgrade it."
        )
    return metadata


def _serialize_table(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_WRITE_OPTIONS) as writer:
        writer.write_table(table.combine_chunks())
    return memoryview(sink.getvalue())


def _deserialize_table(payload: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    field_indexes = None
    if columns is not None:
        schema = pa.ipc.open_stream(payload).schema
        field_indexes = [schema.get_field_index(name) for name in columns]
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=field_indexes)
    return pa.ipc.open_stream(payload, options=options).read_all()
