"""Read BGEN through the bgen library. Genotype probabilities are converted to dosages."""

import contextlib
import logging
import os
import sqlite3
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bytes, Floats32
from rvsel.core.samples import Samples
from rvsel.errors import DataError, import_extra
from rvsel.genotypes.bgen.index import BgenRecord, BgenSiteIndex, make_bgi_mismatch_error, read_bgi_rows
from rvsel.genotypes.dense_calls import NO_HAPLOIDS, scan_doses
from rvsel.genotypes.plink.sample_table import read_oxford_samples
from rvsel.genotypes.random_access import RandomAccessReader, RowScanner, open_pooled_scanner
from rvsel.genotypes.reader import deduplicate_samples
from rvsel.genotypes.records import VariantRows
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.genotypes.vcf.call_decoding import ERROR_MESSAGES, POLYPLOID
from rvsel.io.compression import DAMAGED_FILE_REMEDY, encode_local_path, translate_os_errors
from rvsel.settings.genotypes import Genotypes

_MISSING_IDS = ("", ".")
_WARNING_FILTER_LOCK = threading.Lock()  # `warnings.catch_warnings` is not thread-safe


def open_reader(path: str, settings: Genotypes, expected_samples: Samples | None) -> RandomAccessReader:
    return BgenReader(path, settings, expected_samples)


class _BgenHandle:
    """An open file that reads the variant at a byte offset. The library's lookup would list all variants again."""

    def __init__(self, path: str) -> None:
        library = import_extra("bgen", "bgen", "--bgen")
        # The library logs through the root logger, which would then get a handler that repeats rvsel's messages.
        null_handler = logging.NullHandler()
        logging.root.addHandler(null_handler)
        try:
            self.file = library.BgenReader(os.fsdecode(encode_local_path(path)), delay_parsing=True)
        finally:
            logging.root.removeHandler(null_handler)
        self.file._close_index()  # the connection is unused, and no other thread could close it
        self.first_offset = 0
        if len(self.file):
            # Pickling exposes a variant's constructor and arguments. It warns that the file must stay open.
            with _WARNING_FILTER_LOCK, warnings.catch_warnings(action="ignore"):
                self._variant_class, arguments = next(self.file).__reduce__()
            self._stream, self.first_offset, *self._other_arguments = arguments

    def read_variant(self, offset: int) -> Any:
        return self._variant_class(self._stream, offset, *self._other_arguments)

    def close(self) -> None:
        self.file.close()


class BgenReader(RandomAccessReader):
    has_dosages = True

    def __init__(self, path: str, settings: Genotypes, expected_samples: Samples | None) -> None:
        self.path = path
        self.paths = (path, settings.bgen_sample) if settings.bgen_sample else (path,)
        self._ref_is_first = settings.bgen_ref == "first"
        # Opening the file in Python first reports a missing or unreadable file with the system's reason.
        with translate_os_errors(path), Path(path).open("rb"), self._translate_library_errors("its start"):
            handle = _BgenHandle(path)
        with contextlib.closing(handle), self._translate_library_errors("its list of variants"):
            samples = self._read_samples(handle.file, settings.bgen_sample)
            self.site_index = BgenSiteIndex(path, self._read_records(handle), self._ref_is_first)
        self.samples = deduplicate_samples(samples, expected_samples)
        self._diploid_ploidy_bytes = b"\2" * len(samples)

    @contextlib.contextmanager
    def _translate_library_errors(self, location: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise make_bgi_mismatch_error(self.path, str(error)) from error
        except (ValueError, IndexError, RuntimeError, MemoryError, OverflowError) as error:
            raise DataError(
                f"{self.path} is truncated or damaged at {location}: {error}. {DAMAGED_FILE_REMEDY}"
            ) from error

    def _read_samples(self, file: Any, sample_path: str | None) -> Samples:
        embedded_ids = pa.array(file.samples, pa.string()) if file.header.has_sample_ids else None
        if sample_path is None:
            if embedded_ids is None:
                raise DataError(f"{self.path} holds no sample IDs. Give its .sample file with --bgen-sample.")
            return Samples(self.path, embedded_ids)
        samples = read_oxford_samples(sample_path)
        if len(samples) != file.header.nsamples:
            raise DataError(
                f"{sample_path} lists {len(samples):,} samples, and {self.path} has {file.header.nsamples:,}. "
                "Give the .sample file that was made with it."
            )
        # Embedded IDs are often placeholders, so they may differ. But a permutation means that one list is wrong.
        if embedded_ids is not None:
            for ids in (samples.iid, pc.binary_join_element_wise(samples.fid or "0", samples.iid, "_")):
                if not ids.equals(embedded_ids) and ids.sort().equals(embedded_ids.sort()):
                    raise DataError(
                        f"{sample_path} lists the samples of {self.path} in another order. Omit --bgen-sample."
                    )
        return samples

    def _read_records(self, handle: _BgenHandle) -> Iterator[BgenRecord]:
        record_count = handle.file.header.nvariants
        if Path(self.path + ".bgi").exists():
            for contig, position, variant_id, offset, allele_count, *alleles in read_bgi_rows(self.path, record_count):
                if allele_count != 2 or variant_id in _MISSING_IDS:  # the index has only two alleles and the rsid
                    variant = self._read_indexed_variant(handle, offset, contig, position)
                    alleles = variant.alleles
                    variant_id = _choose_variant_id(variant)
                yield contig, position, variant_id, offset, alleles
            return
        offset = handle.first_offset
        for _ in range(record_count):
            variant = handle.read_variant(offset)
            yield variant.chrom, variant.pos, _choose_variant_id(variant), offset, variant.alleles
            offset = variant.next_variant_offset
        if record_count and offset != Path(self.path).stat().st_size:
            raise ValueError(f"its last variant ends at byte {offset:,}, which is not the end of the file")

    def _read_indexed_variant(self, handle: _BgenHandle, offset: int, contig: str, position: int) -> Any:
        variant = handle.read_variant(offset)
        if variant.chrom != contig or variant.pos != position:
            raise make_bgi_mismatch_error(self.path, f"{contig}:{position} is not at byte {offset:,}")
        return variant

    def open_scanner(self, subset: SampleSubset) -> contextlib.AbstractContextManager[RowScanner]:
        return open_pooled_scanner(lambda: _BgenHandle(self.path), self._scan_rows)

    def _scan_rows(self, handle: _BgenHandle, rows: VariantRows, subset: SampleSubset, entries: CallEntries) -> int:
        contig = rows.sites.contig
        allele_indexes = rows.allele if self._ref_is_first else rows.allele - 1
        row_values = zip(rows.record.tolist(), allele_indexes.tolist(), rows.sites.position.tolist(), strict=True)
        for row, (offset, allele_index, position) in enumerate(row_values):
            with self._translate_library_errors(f"{contig}:{position}"):
                variant = self._read_indexed_variant(handle, offset, contig, position)
                doses, is_haploid = self._read_doses(variant, allele_index)
            if scan_doses(doses, is_haploid, subset, entries, row, row + 1) == row:
                return row
        return len(rows)

    def _read_doses(self, variant: Any, allele_index: int) -> tuple[Floats32, Bytes]:
        """Return the doses of the allele with the 0-based `allele_index` in the file, and the haploid flags."""
        ploidy = variant.ploidy
        is_all_diploid = ploidy.tobytes() == self._diploid_ploidy_bytes
        if is_all_diploid and len(variant.alleles) == 2 and not variant.is_phased:
            doses = variant.alt_dosage if allele_index else 2 - variant.alt_dosage
            return doses, NO_HAPLOIDS
        if ploidy.max() > 2:
            raise DataError(f"{self.path}: the record at {variant.chrom}:{variant.pos} {ERROR_MESSAGES[POLYPLOID]}.")
        probabilities = variant.probabilities
        haploid_doses = 2 * probabilities[:, allele_index]
        doses = np.where(ploidy == 1, haploid_doses, _compute_diploid_doses(variant, probabilities, allele_index))
        doses[ploidy == 0] = np.nan
        is_haploid = NO_HAPLOIDS if is_all_diploid else (ploidy == 1).view(np.uint8)
        return doses, is_haploid


def _choose_variant_id(variant: Any) -> str:
    """Return the rsid, or else the variant ID, or else "."."""
    return next((text for text in (variant.rsid, variant.varid) if text not in _MISSING_IDS), ".")


def _compute_diploid_doses(variant: Any, probabilities: Floats32, allele_index: int) -> Floats32:
    allele_count = len(variant.alleles)
    if variant.is_phased:  # one column for each haplotype and allele
        columns = range(allele_index, probabilities.shape[1], allele_count)
        return sum(probabilities[:, column] for column in columns)  # type: ignore[return-value]
    larger_allele, smaller_allele = np.tril_indices(allele_count)  # BGEN's order of genotypes
    copy_count = (larger_allele == allele_index).astype(np.float32) + (smaller_allele == allele_index)
    return probabilities @ copy_count[: probabilities.shape[1]]
