"""Read a PLINK 2 .pgen through pgenlib."""

import contextlib
import io
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pgenlib

from rvsel.core.arrays import Bytes
from rvsel.core.samples import Samples
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.dense_calls import NO_HAPLOIDS, scan_doses, scan_hard_calls, scan_sparse_rows
from rvsel.genotypes.plink.fileset import find_fileset_paths
from rvsel.genotypes.plink.sample_table import read_plink_samples
from rvsel.genotypes.plink.site_table import SiteTable
from rvsel.genotypes.random_access import RandomAccessReader, RowScanner, iter_consecutive_runs, open_pooled_scanner
from rvsel.genotypes.reader import deduplicate_samples
from rvsel.genotypes.records import VariantRows
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.io.compression import DAMAGED_FILE_REMEDY, encode_local_path, translate_os_errors
from rvsel.jit.simd_bytes import VECTOR_BYTES
from rvsel.settings.genotypes import Genotypes

PGEN_DENSE_BUFFER_BYTES = 2**19
# With fewer samples, decoding a dense row costs less than the library calls for a sparse one.
PGEN_SPARSE_MIN_SAMPLES = 20_000

_FIXED_WIDTH_DOSAGE_MODES = (3, 4)
_VARIABLE_WIDTH_MODES = (0x10, 0x11, 0x30, 0x31)  # the last two are those of a .pgi
_EXTERNAL_INDEX_MODES = (b"\x20", b"\x21")  # the header is in a .pgi
_MODE_OFFSET = 2
_MULTIALLELIC_BIT = 0x08
_DOSAGE_BITS = 0x60
_RECORDS_PER_HEADER_BLOCK = 2**16

_SparseRow = tuple[np.ndarray, np.ndarray]  # sample indexes and doses


def open_reader(prefix: str, settings: Genotypes, expected_samples: Samples | None) -> RandomAccessReader:
    return PgenReader(prefix, settings, expected_samples)


class PgenReader(RandomAccessReader):
    def __init__(self, prefix: str, settings: Genotypes, expected_samples: Samples | None) -> None:
        self.paths = find_fileset_paths(prefix, (".pgen", ".pvar", ".psam"))
        self.path, self._pvar_path, self._psam_path = self.paths
        header_path = _find_header_path(self.path)
        if header_path != self.path:
            self.paths += (header_path,)
        with translate_os_errors(header_path), Path(header_path).open("rb") as file:
            samples = read_plink_samples(self._psam_path)
            self._sample_count = len(samples)
            self._site_table = SiteTable(self._pvar_path, allow_multiallelic=True)
            record_count = self._site_table.record_count
            with contextlib.closing(self._open_handle()) as handle, self._translate_library_errors("its last variant"):
                handle.count(record_count - 1, np.empty(4, np.uint32))  # fails if the file is truncated
            record_types = _read_record_types(file, record_count)
        self.site_index = self._site_table
        self.header = self._site_table.header

        self._multiallelic_records = np.flatnonzero(record_types & _MULTIALLELIC_BIT)
        undeclared_records = np.setdiff1d(self._multiallelic_records, self._site_table.multiallelic_records)
        if len(undeclared_records):
            raise DataError(
                f"{self.path} does not match {self._pvar_path}: its variant {undeclared_records[0] + 1:,} has calls "
                "of a second ALT. Use the .pvar that was made with it."
            )
        stores_dosages = bool((record_types & _DOSAGE_BITS).any())
        if stores_dosages and not (settings.dosage or settings.hard_calls):
            raise UsageError(
                f"{self.path} has dosages. Give --dosage to read them, or --hard-calls, "
                "under which a dosage that is far from an integer is a missing call."
            )
        self.has_dosages = stores_dosages and settings.dosage
        self.samples = deduplicate_samples(samples, expected_samples)

    def _open_handle(self) -> Any:
        table = self._site_table
        allele_offsets = None
        if len(table.multiallelic_records):
            allele_offsets = np.full(table.record_count + 1, 2, np.uintp)
            allele_offsets[0] = 0
            allele_offsets[table.multiallelic_records + 1] = table.multiallelic_alt_counts + 1
            np.cumsum(allele_offsets, out=allele_offsets)
        try:
            return pgenlib.PgenReader(
                encode_local_path(self.path), self._sample_count, table.record_count, allele_idx_offsets=allele_offsets
            )
        except (RuntimeError, AssertionError) as error:
            cause = " ".join(str(error).split())
            raise DataError(
                f"{self.path} is damaged, or does not match the {table.record_count:,} variants of {self._pvar_path} "
                f"and the {self._sample_count:,} samples of {self._psam_path}: {cause}"
            ) from error

    @contextlib.contextmanager
    def _translate_library_errors(self, location: str) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise DataError(f"{self.path} is truncated or damaged at {location}. {DAMAGED_FILE_REMEDY}") from error

    def open_scanner(self, subset: SampleSubset) -> contextlib.AbstractContextManager[RowScanner]:
        return open_pooled_scanner(self._open_handle, self._scan_rows)

    def _scan_rows(self, handle: Any, rows: VariantRows, subset: SampleSubset, entries: CallEntries) -> int:
        position = rows.sites.position
        with self._translate_library_errors(f"a variant in {rows.sites.contig}:{position[0]}-{position[-1]}"):
            task = _PgenScanTask(handle, has_dosages=self.has_dosages, rows=rows, subset=subset, entries=entries)
            if self._sample_count < PGEN_SPARSE_MIN_SAMPLES:
                return task.scan_dense()
            first, stop = np.searchsorted(self._multiallelic_records, [rows.record[0], rows.record[-1] + 1])
            return task.scan_sparse(set(self._multiallelic_records[first:stop].tolist()))


class _PgenScanTask:
    """Each method fills the entries of as many rows as fit, and returns the row at which it stopped."""

    def __init__(
        self, handle: Any, *, has_dosages: bool, rows: VariantRows, subset: SampleSubset, entries: CallEntries
    ) -> None:
        self._handle = handle
        self._has_dosages = has_dosages
        self._rows = rows
        self._subset = subset
        self._entries = entries
        self._sample_count = len(subset.output_index)
        dtype = np.dtype(np.float32 if has_dosages else np.int8)
        self._max_dense_rows = 1 + PGEN_DENSE_BUFFER_BYTES // (self._sample_count * dtype.itemsize)
        self._buffer = np.empty(self._max_dense_rows * self._sample_count + VECTOR_BYTES, dtype)

    def scan_dense(self) -> int:
        for first, stop in iter_consecutive_runs(self._rows, self._max_dense_rows):
            stop_row = self._scan_dense_run(first, stop)
            if stop_row < stop:
                return stop_row
        return len(self._rows)

    def _scan_dense_run(self, first: int, stop: int) -> int:
        row_count = stop - first
        first_record = int(self._rows.record[first])
        allele = int(self._rows.allele[first])
        block = self._buffer[: row_count * self._sample_count].reshape(row_count, -1)
        if self._has_dosages:
            self._handle.read_dosages_range(first_record, first_record + row_count, block, allele)
            return scan_doses(self._buffer, NO_HAPLOIDS, self._subset, self._entries, first, stop)
        self._handle.read_range(first_record, first_record + row_count, block, allele)
        return scan_hard_calls(self._buffer.view(np.uint8), self._subset, self._entries, first, stop)

    def scan_sparse(self, multiallelic_records: set[int]) -> int:
        """Read sparse records as lists, and the others densely.

        pgenlib returns one sparse record for each call, so the loop does as little as possible for each.
        """
        handle = self._handle
        has_sparse = handle.has_sparse_dosages if self._has_dosages else handle.has_sparse
        read_sparse = handle.read_sparse_dosages32 if self._has_dosages else handle.read_sparse8
        pending_rows: list[_SparseRow] = []
        entry_count = 0
        records_and_alleles = zip(self._rows.record.tolist(), self._rows.allele.tolist(), strict=True)
        for row, (record, allele) in enumerate(records_and_alleles):
            is_sparse = has_sparse(record, allele)
            # Try counting REF (allele 0). With a second ALT, REF does not determine the first ALT's count. With
            # dosages, pgenlib then decodes missing calls incorrectly.
            if not is_sparse and allele == 1 and record not in multiallelic_records and not self._has_dosages:
                allele = 0
                is_sparse = has_sparse(record, allele)
            if is_sparse:
                if allele == 0:
                    self._entries.counts_alt[row] = False
                sparse_row = read_sparse(record, allele)
                pending_rows.append(sparse_row)
                entry_count += len(sparse_row[0])
                if entry_count > len(self._entries.sample):
                    return self._flush_sparse_rows(pending_rows, row + 1)
                continue
            stop_row = self._flush_sparse_rows(pending_rows, row)
            if stop_row == row:
                stop_row = self._scan_dense_run(row, row + 1)
            if stop_row <= row:
                return stop_row
            pending_rows = []
        return self._flush_sparse_rows(pending_rows, len(self._rows))

    def _flush_sparse_rows(self, sparse_rows: list[_SparseRow], stop: int) -> int:
        """Scan `sparse_rows`, which are the rows just before `stop`."""
        if not sparse_rows:
            return stop
        row_columns, row_doses = zip(*sparse_rows, strict=True)
        start = np.cumsum([0, *map(len, row_columns)])
        columns = np.concatenate(row_columns).view(np.int32)
        doses = np.concatenate(row_doses).astype(np.float32, copy=False)
        stop_row = scan_sparse_rows(start, columns, doses, self._subset, self._entries, stop - len(sparse_rows))
        if stop_row < 0:
            raise RuntimeError("the sample indexes of a sparse record are out of order or out of range")
        return stop_row


def _find_header_path(path: str) -> str:
    """Return the file that holds the header of the .pgen `path`: itself, or its .pgi index."""
    with translate_os_errors(path), Path(path).open("rb") as file:
        mode = file.read(_MODE_OFFSET + 1)[_MODE_OFFSET:]
    return path + ".pgi" if mode in _EXTERNAL_INDEX_MODES else path


def _read_record_types(file: BinaryIO, record_count: int) -> Bytes:
    """Read the type of each record from the header in a .pgen or a .pgi. pgenlib does not expose it."""
    mode, control = struct.unpack("<2xB8xB", file.read(12).ljust(12))
    if mode not in _VARIABLE_WIDTH_MODES or control & 8:
        return np.full(record_count, _DOSAGE_BITS if mode in _FIXED_WIDTH_DOSAGE_MODES else 0, np.uint8)
    has_byte_types = bool(control & 4)  # otherwise a type has four bits
    has_ref_flags = control >> 6 == 3
    length_bytes = 1 + (control & 3)
    allele_count_bytes = control >> 4 & 3
    file.seek(8 * math.ceil(record_count / _RECORDS_PER_HEADER_BLOCK), io.SEEK_CUR)  # the offsets of the blocks
    # Each block of the header lists its records' types, and then their lengths, allele counts and REF flags.
    block_types = []
    for first in range(0, record_count, _RECORDS_PER_HEADER_BLOCK):
        block_size = min(_RECORDS_PER_HEADER_BLOCK, record_count - first)
        if has_byte_types:
            block_types.append(np.frombuffer(file.read(block_size), np.uint8))
        else:
            packed_types = np.frombuffer(file.read(math.ceil(block_size / 2)), np.uint8)
            block_types.append(np.stack([packed_types & 15, packed_types >> 4], axis=1).ravel()[:block_size])
        ref_flag_bytes = math.ceil(block_size / 8) if has_ref_flags else 0
        file.seek(block_size * (length_bytes + allele_count_bytes) + ref_flag_bytes, io.SEEK_CUR)
    return np.concatenate(block_types)
