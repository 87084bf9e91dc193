"""Read a PLINK 1 .bed, which stores two bits for each call. The scan compares 64 bytes at a time."""

import contextlib
import functools
import io
import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Bytes
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.plink.bed_packing import BedRowPacker
from rvsel.genotypes.plink.fileset import find_fileset_paths
from rvsel.genotypes.plink.sample_table import read_plink_samples
from rvsel.genotypes.plink.site_table import SiteTable
from rvsel.genotypes.random_access import (
    RandomAccessReader,
    RowScanner,
    ScannedRows,
    iter_consecutive_runs,
    open_pooled_scanner,
)
from rvsel.genotypes.reader import deduplicate_samples
from rvsel.genotypes.records import VariantRows
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset, finish_row, has_capacity
from rvsel.io.compression import translate_os_errors
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, count_bits, count_trailing_zeros, load_word, match_byte
from rvsel.settings.genotypes import Genotypes

BED_READ_BYTES = 2**19
_PACKING_TASK_BYTES = 2**22
_VARIANT_MAJOR_MAGIC = b"\x6c\x1b\x01"
_SAMPLE_MAJOR_MAGIC = b"\x6c\x1b\x00"
_MAGIC_BYTES = 3

# The two-bit codes are 0 for homozygous ALT, 1 for missing, 2 for heterozygous and 3 for homozygous REF.
_MISSING_CODE = 1
_HOMOZYGOUS_REF_CODE = 3
_CODE_LOW_BITS = 0x5555555555555555
# Four bits for each code: the dose of an entry. The homozygote of the other allele gets no entry, so both can be 2.
_DOSE_BY_CODE = 0x2102
_ALLELE_PROBE_BYTES = 32

_PADDING_CHECK_MAX_ROWS = 256
_PADDING_CHECK_MIN_RARE_ROWS = 50
_PADDING_CHECK_BYTES = 8
_MIN_HOMOZYGOUS_REF_FRACTION = 0.8  # of a rare variant's calls, and of a sample's calls at rare variants


def open_reader(prefix: str, settings: Genotypes, expected_samples: Samples | None) -> RandomAccessReader:
    return BedReader(prefix, expected_samples)


class BedReader(RandomAccessReader):
    def __init__(self, prefix: str, expected_samples: Samples | None) -> None:
        self.paths = find_fileset_paths(prefix, (".bed", ".bim", ".fam"))
        self.path, bim_path, fam_path = self.paths
        with translate_os_errors(self.path), Path(self.path).open("rb") as file:
            magic = file.read(_MAGIC_BYTES)
            file_size = file.seek(0, io.SEEK_END)
        if magic not in (_VARIANT_MAJOR_MAGIC, _SAMPLE_MAJOR_MAGIC):
            raise DataError(
                f"{self.path} does not start with the magic number of PLINK genotypes. Give BED regions to --regions."
            )
        self._is_sample_major = magic == _SAMPLE_MAJOR_MAGIC
        samples = read_plink_samples(fam_path)
        site_table = SiteTable(bim_path, allow_multiallelic=False)
        self.site_index = site_table
        self._variant_count = site_table.record_count

        row_count = len(samples) if self._is_sample_major else self._variant_count
        column_count = self._variant_count if self._is_sample_major else len(samples)
        self._row_bytes = math.ceil(column_count / 4)
        expected_size = _MAGIC_BYTES + row_count * self._row_bytes
        if file_size != expected_size:
            raise DataError(
                f"{self.path} has {file_size:,} bytes, but the {self._variant_count:,} variants of {bim_path} and the "
                f"{len(samples):,} samples of {fam_path} need {expected_size:,}. "
                "One of the three is truncated or from another fileset."
            )
        if not self._is_sample_major:
            self._verify_row_padding(len(samples), fam_path)
        self.samples = deduplicate_samples(samples, expected_samples)

    def _verify_row_padding(self, sample_count: int, fam_path: str) -> None:
        """Detect a `sample_count` that is wrong by at most 3, which the file size cannot show, from the padding."""
        codes = self._read_trailing_codes()
        padding_count = -sample_count % 4
        first_padding = codes.shape[1] - padding_count
        is_rare = (codes[:, :first_padding] == _HOMOZYGOUS_REF_CODE).mean(axis=1) > _MIN_HOMOZYGOUS_REF_FRACTION
        rare_codes = codes[is_rare]
        if len(rare_codes) < _PADDING_CHECK_MIN_RARE_ROWS:
            return
        # Padding with zeros decodes as homozygous ALT, which no sample is at every one of many rare variants.
        if not rare_codes[:, first_padding - 1].any():
            comparison = "fewer"
        # Some programs pad with another code, but always with the same one.
        elif (
            padding_count
            and (rare_codes[:, first_padding] == _HOMOZYGOUS_REF_CODE).mean() > _MIN_HOMOZYGOUS_REF_FRACTION
            and np.ptp(codes[:, first_padding:])
        ):
            comparison = "more"
        else:
            return
        raise DataError(
            f"{self.path} has calls for {comparison} than the {sample_count:,} samples of {fam_path}. "
            "Use the .fam that was made with it."
        )

    def _read_trailing_codes(self) -> np.ndarray:
        """Return the codes in the last bytes of evenly spaced rows, with shape (rows, codes)."""
        row_count = min(self._variant_count, _PADDING_CHECK_MAX_ROWS)
        row_ends = np.empty((row_count, min(self._row_bytes, _PADDING_CHECK_BYTES)), np.uint8)
        with translate_os_errors(self.path), Path(self.path).open("rb", buffering=0) as file:
            for k, row_end in enumerate(row_ends):
                variant = k * self._variant_count // row_count
                file.seek(_MAGIC_BYTES + (variant + 1) * self._row_bytes - len(row_end))
                file.readinto(row_end.data)
        return (row_ends[:, :, None] >> np.arange(0, 8, 2) & 3).reshape(row_count, -1)

    def make_scan_subset(self, request: ReadRequest) -> SampleSubset:
        """The scan omits the rows that `convert_to_calls` packs."""
        subset = super().make_scan_subset(request)
        if request.packs_common_variants and not self._is_sample_major:
            return subset._replace(common_mac_threshold=request.packed_mac_threshold)
        return subset

    def convert_to_calls(
        self, scanned: Iterable[ScannedRows], request: ReadRequest, workers: Workers
    ) -> Iterator[Calls]:
        if not request.packs_common_variants:
            return super().convert_to_calls(scanned, request, workers)
        packer = BedRowPacker(self.path, _MAGIC_BYTES, self._row_bytes, request.samples)
        max_packed_rows = 1 + 4 * _PACKING_TASK_BYTES // len(request.samples)

        def split_into_tasks() -> Iterator[ScannedRows]:
            for rows, entries in scanned:
                if len(rows) <= max_packed_rows:
                    yield rows, entries
                    continue
                inner_bounds = np.flatnonzero(entries.is_common)[max_packed_rows::max_packed_rows].tolist()
                for first, stop in itertools.pairwise([0, *inner_bounds, len(rows)]):
                    yield rows.slice_rows(first, stop), entries.slice_rows(first, stop)

        def pack_rows(task: ScannedRows) -> Calls:
            rows, entries = task
            return packer.pack_omitted_rows(Calls(rows.sites, entries, rows.reason), rows.record)

        return workers.map(pack_rows, split_into_tasks())

    @contextlib.contextmanager
    def open_scanner(self, subset: SampleSubset) -> Iterator[RowScanner]:
        if self._is_sample_major:
            from rvsel.genotypes.plink.sample_major import make_sample_major_scanner

            yield make_sample_major_scanner(self.path, len(self.samples), self._variant_count)
            return
        mask_bits = np.zeros((4 * (self._row_bytes + VECTOR_BYTES), 2), np.bool_)
        mask_bits[: len(subset.output_index), 0] = subset.output_index >= 0
        scan_rows = functools.partial(self._scan_rows, np.packbits(mask_bits, bitorder="little"))
        with open_pooled_scanner(self._open_file, scan_rows) as scanner:
            yield scanner

    def _open_file(self) -> io.BufferedReader:
        with translate_os_errors(self.path):
            return Path(self.path).open("rb")

    def _scan_rows(
        self, subset_mask: Bytes, file: io.BufferedReader, rows: VariantRows, subset: SampleSubset, entries: CallEntries
    ) -> int:
        max_rows = 1 + BED_READ_BYTES // self._row_bytes
        data = np.empty(max_rows * self._row_bytes + VECTOR_BYTES, np.uint8)
        with translate_os_errors(self.path):
            for first, stop in iter_consecutive_runs(rows, max_rows):
                byte_count = (stop - first) * self._row_bytes
                file.seek(_MAGIC_BYTES + int(rows.record[first]) * self._row_bytes)
                if file.readinto(data[:byte_count].data) != byte_count:
                    raise DataError(f"{self.path} was truncated at byte {file.tell():,} while it was being read.")
                stop_row = _scan_packed_rows(data, subset_mask, subset, entries, first, stop)
                if stop_row < stop:
                    return stop_row
        return len(rows)


@disable_refcounting
@inline
def _count_alleles(data: Bytes, offset: int, byte_count: int, subset_mask: Bytes) -> tuple[int, int]:
    """Count the REF and ALT alleles of the subset in the 8-byte words that cover the first `byte_count` of a row."""
    ref_count = 0
    alt_count = 0
    for word in range((byte_count + 7) // 8):
        codes = load_word(data, offset + 8 * word)
        mask = load_word(subset_mask, 8 * word)
        low_bits = codes & mask
        high_bits = (codes >> 1) & mask
        ref_count += count_bits(high_bits) + count_bits(high_bits & low_bits)
        alt_count += count_bits(mask & ~low_bits) + count_bits(mask & ~low_bits & ~high_bits)
    return ref_count, alt_count


@disable_refcounting
@kernel
def _scan_packed_rows(
    data: Bytes, subset_mask: Bytes, subset: SampleSubset, entries: CallEntries, first: int, stop: int
) -> int:
    """Fill the rows `first:stop` of `entries` from `data`. Return `stop`, or the first row that might not fit.

    `subset_mask` is a padded row in which the low bit of each code of the subset's samples is set.
    """
    row_bytes = len(subset_mask) - VECTOR_BYTES
    output_index = subset.output_index
    sample = entries.sample
    dose = entries.dose
    ploidy = entries.ploidy
    for row in range(first, stop):
        if not has_capacity(entries, row, subset):
            return row
        offset = (row - first) * row_bytes
        end = entries.start[row]
        ref_count, alt_count = _count_alleles(data, offset, min(row_bytes, _ALLELE_PROBE_BYTES), subset_mask)
        # If the probe's MAF is above 1/32 the variant may be common, and counting is faster than listing entries.
        if 32 * min(ref_count, alt_count) > ref_count + alt_count:
            ref_count, alt_count = _count_alleles(data, offset, row_bytes, subset_mask)
            if min(ref_count, alt_count) > subset.common_mac_threshold:
                entries.is_common[row] = True
                entries.start[row + 1] = end
                continue
        entries.counts_alt[row] = alt_count <= ref_count
        default_codes = -1 if alt_count <= ref_count else 0  # every code is the homozygote of the other allele
        for block in range(0, row_bytes, VECTOR_BYTES):
            non_default_bytes = ~match_byte(data, offset + block, default_codes)
            while non_default_bytes:
                word_offset = count_trailing_zeros(non_default_bytes) & ~7
                non_default_bytes &= ~(0xFF << word_offset)
                codes = load_word(data, offset + block + word_offset)
                differences = codes ^ default_codes
                subset_word = load_word(subset_mask, block + word_offset)
                entry_mask = (differences | differences >> 1) & subset_word & _CODE_LOW_BITS
                while entry_mask:
                    bit = count_trailing_zeros(entry_mask)
                    entry_mask &= entry_mask - 1
                    code = (codes >> bit) & 3
                    entry = np.uint64(end)
                    sample[entry] = output_index[np.uint64(4 * (block + word_offset) + (bit >> 1))]
                    dose[entry] = (_DOSE_BY_CODE >> 4 * code) & 3
                    ploidy[entry] = 2 * (code != _MISSING_CODE)
                    end += 1
        finish_row(entries, row, end, subset)
    return stop
