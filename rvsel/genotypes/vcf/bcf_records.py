"""The header, the dictionaries and the site fields of BCF."""

import re
import struct
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bytes, Ints
from rvsel.errors import DataError
from rvsel.genotypes.filter_status import TYPED_VARIANT_FILTERS
from rvsel.genotypes.header import parse_header_lines
from rvsel.genotypes.records import RecordFields, VariantRows
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.genotypes.vcf.bcf_calls import BcfCallRows, BcfFormatKeys, scan_bcf_calls
from rvsel.genotypes.vcf.bcf_types import (
    CHARACTER_TYPE,
    get_type_size,
    load_signed,
    parse_typed_integer,
    parse_typed_vectors,
)
from rvsel.genotypes.vcf.call_decoding import DecodingOptions
from rvsel.genotypes.vcf.encoding import CallScanner
from rvsel.io.buffers import RecordChunk
from rvsel.io.chunked_input import ChunkedInput
from rvsel.io.compression import DAMAGED_FILE_REMEDY
from rvsel.io.tokenizer import DOT
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, load_word

_MAGIC = b"BCF\2\2"
_HEADER_TEXT_OFFSET = len(_MAGIC) + 4

# A record starts with the sizes of its two parts, the site data and the FORMAT data. Offsets of its fixed fields:
_CALLS_SIZE_OFFSET = 4
_SITE_DATA_OFFSET = 8
_CONTIG_OFFSET = 8
_POSITION_OFFSET = 12
_INFO_COUNT_OFFSET = 24
_ALLELE_COUNT_OFFSET = 26
_SAMPLE_COUNT_OFFSET = 28
_FORMAT_COUNT_OFFSET = 31
_FIXED_BYTES = 32


class _BcfRecordTable(NamedTuple):
    """The fields of each record. Those that end in `_start` or `_stop` are offsets in the chunk."""

    contig_number: Ints
    position: Ints
    alt_count: Ints  # at least 1
    fails_filter: Ints
    id_start: Ints
    id_stop: Ints
    ref_start: Ints
    ref_stop: Ints
    annotation_start: Ints
    annotation_stop: Ints
    calls_start: Ints
    calls_stop: Ints
    format_count: Ints


class BcfEncoding:
    """The `VcfEncoding` of BCF 2.2."""

    def __init__(self, input_file: ChunkedInput) -> None:
        self._path = input_file.path
        prefix = input_file.read_prefix(lambda data: len(data) >= _HEADER_TEXT_OFFSET)
        if not prefix.startswith(_MAGIC) or len(prefix) < _HEADER_TEXT_OFFSET:
            raise DataError(f"{self._path} is damaged, or is not BCF 2.2. Write it again with 'bcftools view -Ob'.")
        self.first_record_offset: int = _HEADER_TEXT_OFFSET + struct.unpack_from("<I", prefix, len(_MAGIC))[0]
        prefix = input_file.read_prefix(lambda data: len(data) >= self.first_record_offset)
        if len(prefix) < self.first_record_offset:
            raise DataError(f"{self._path} is truncated: it ends in its header. {DAMAGED_FILE_REMEDY}")
        self.header = bytes(prefix[_HEADER_TEXT_OFFSET : self.first_record_offset]).rstrip(b"\0")

        header_text = self.header.decode(errors="replace")
        column_line = header_text.rstrip().rpartition("\n")[2]
        self._sample_count = column_line.count("\t") - 8
        self._key_numbers = _build_dictionary(parse_header_lines(header_text, "FILTER", "INFO", "FORMAT"), {"PASS": 0})
        self._format_keys = BcfFormatKeys(*(self._key_numbers.get(key.upper(), -1) for key in BcfFormatKeys._fields))
        self._typed_filter_keys = np.array([self._key_numbers.get(name, -1) for name in TYPED_VARIANT_FILTERS])
        contig_numbers = _build_dictionary(parse_header_lines(header_text, "contig"), {})
        self.contig_names = {number: name for name, number in contig_numbers.items()}

    def find_last_record_end(self, data: Bytes, size: int) -> int:
        return _measure_complete_records(data, size, self._sample_count)[0]

    def parse_chunk(self, chunk: RecordChunk, annotation_field: str | None) -> tuple[RecordFields, CallScanner]:
        data = chunk.data
        data[-1] = DOT  # the last byte of the padding is the text of every empty ID or ALT
        _, record_count, row_count = _measure_complete_records(data, chunk.end, self._sample_count)
        table = _BcfRecordTable(*np.zeros((len(_BcfRecordTable._fields), record_count), np.int64))
        alt_start, alt_stop = np.zeros((2, row_count), np.int64)
        annotation_key = self._key_numbers.get(annotation_field or "", -1)
        valid_count = _locate_fields(
            data,
            chunk.end,
            annotation_key=annotation_key,
            typed_filter_keys=self._typed_filter_keys,
            table=table,
            alt_start=alt_start,
            alt_stop=alt_stop,
        )
        if valid_count < record_count:
            raise DataError(
                f"{self._path} has a damaged record before byte {chunk.file_offset:,}. {DAMAGED_FILE_REMEDY}"
            )
        records = RecordFields(
            text=data,
            contig_starts=self._find_contig_starts(table.contig_number, chunk.file_offset),
            position=table.position,
            id=(table.id_start, table.id_stop),
            ref=(table.ref_start, table.ref_stop),
            alt=(alt_start, alt_stop),
            alt_count=table.alt_count,
            fails_filter=table.fails_filter > 0,
            annotation=(table.annotation_start, table.annotation_stop) if annotation_field else None,
        )

        def scan_calls(
            rows: VariantRows, options: DecodingOptions, subset: SampleSubset, entries: CallEntries
        ) -> tuple[int, int, int]:
            call_rows = BcfCallRows(
                start=table.calls_start[rows.record],
                end=table.calls_stop[rows.record],
                field_count=table.format_count[rows.record],
                alt_count=table.alt_count[rows.record],
                allele=rows.allele,
            )
            return scan_bcf_calls(
                data,
                rows=call_rows,
                keys=self._format_keys,
                reason=rows.reason,
                is_low_quality=np.zeros(len(subset.output_index) + VECTOR_BYTES, np.uint8),
                options=options,
                subset=subset,
                entries=entries,
            )

        return records, scan_calls

    def _find_contig_starts(self, contig_number: Ints, file_offset: int) -> list[tuple[int, str]]:
        first_records = np.flatnonzero(np.diff(contig_number, prepend=-1))
        if not all(number in self.contig_names for number in contig_number[first_records]):
            raise DataError(
                f"{self._path} has a record before byte {file_offset:,} whose contig is not in its header. "
                "Make it again from a VCF that has ##contig lines or an index."
            )
        return [(int(record), self.contig_names[contig_number[record]]) for record in first_records]


def _build_dictionary(header_lines: list[dict[str, str]], predefined: dict[str, int]) -> dict[str, int]:
    """Return the number by which records refer to each ID: the IDX attribute of its line, or else the next number."""
    numbers = dict(predefined)
    next_number = len(numbers)
    for attributes in header_lines:
        has_index = re.fullmatch("[0-9]{1,9}", attributes.get("IDX", ""))
        number = numbers.setdefault(attributes.get("ID", ""), int(attributes["IDX"]) if has_index else next_number)
        next_number = max(next_number, number + 1)
    return numbers


@disable_refcounting
@inline
def _load_unsigned(data: Bytes, offset: int, byte_count: int) -> int:
    return load_word(data, offset) & ((1 << 8 * byte_count) - 1)


@disable_refcounting
@kernel
def _measure_complete_records(data: Bytes, size: int, sample_count: int) -> tuple[int, int, int]:
    """Return the end of the last complete record in `data[:size]`, and the numbers of records and of ALT alleles.

    A record with an invalid sample count or size is counted, and extends to `size`. It is then rejected by
    `_locate_fields`, without reading as much input as its size field claims.
    """
    offset = 0
    record_count = 0
    row_count = 0
    while offset + _FIXED_BYTES <= size:
        site_bytes = _load_unsigned(data, offset, 4)
        record_end = offset + _SITE_DATA_OFFSET + site_bytes + _load_unsigned(data, offset + _CALLS_SIZE_OFFSET, 4)
        record_sample_count = _load_unsigned(data, offset + _SAMPLE_COUNT_OFFSET, 3)
        if record_sample_count != sample_count or site_bytes < _FIXED_BYTES - _SITE_DATA_OFFSET:
            return size, record_count + 1, 0
        if record_end > size:
            break
        record_count += 1
        row_count += max(1, _load_unsigned(data, offset + _ALLELE_COUNT_OFFSET, 2) - 1)
        offset = record_end
    return offset, record_count, row_count


@disable_refcounting
@inline
def _parse_typed_string(data: Bytes, offset: int, end: int) -> tuple[int, int, int]:
    """Return the bounds of a string without its trailing NULs, and the next offset (beyond `end` if damaged).

    An empty string gets the bounds of the last byte of `data`, which is ".".
    """
    type_code, _, start, next_offset = parse_typed_vectors(data, offset, end, 1)
    stop = next_offset if next_offset <= end else start
    while stop > start and data[stop - 1] == 0:
        stop -= 1
    if stop == start:
        return len(data) - 1, len(data), next_offset
    return start, stop, next_offset if type_code == CHARACTER_TYPE else end + 1


@disable_refcounting
@inline
def _is_failed_filter_vector(data: Bytes, start: int, type_code: int, length: int, typed_filter_keys: Ints) -> bool:
    """Apply the rule of `filter_status` to filters that are given by their numbers."""
    is_failed = length > 0
    for k in range(length):
        key = load_signed(data, start + k * get_type_size(type_code), type_code)
        is_failed &= key > 0  # PASS has the number 0, and a missing value is negative
        for typed_key in typed_filter_keys:
            is_failed &= length > 1 or key != typed_key
    return is_failed


@disable_refcounting
@kernel
def _locate_fields(
    data: Bytes,
    size: int,
    annotation_key: int,
    typed_filter_keys: Ints,
    table: _BcfRecordTable,
    alt_start: Ints,
    alt_stop: Ints,
) -> int:
    """Fill `table` and the bounds of each ALT allele. Return the number of records before the first damaged one."""
    offset = 0
    row = 0
    for record in range(len(table.position)):
        site_end = offset + _SITE_DATA_OFFSET + _load_unsigned(data, offset, 4)
        record_end = site_end + _load_unsigned(data, offset + _CALLS_SIZE_OFFSET, 4)
        info_count = _load_unsigned(data, offset + _INFO_COUNT_OFFSET, 2)
        allele_count = _load_unsigned(data, offset + _ALLELE_COUNT_OFFSET, 2)
        alt_count = max(1, allele_count - 1)
        if record_end > size or allele_count == 0 or row + alt_count > len(alt_start):
            return record
        table.contig_number[record] = _load_unsigned(data, offset + _CONTIG_OFFSET, 4)
        table.position[record] = (_load_unsigned(data, offset + _POSITION_OFFSET, 4) + 1) & 0xFFFFFFFF
        table.alt_count[record] = alt_count
        table.format_count[record] = data[offset + _FORMAT_COUNT_OFFSET]
        table.calls_start[record] = site_end
        table.calls_stop[record] = record_end
        offset += _FIXED_BYTES

        table.id_start[record], table.id_stop[record], offset = _parse_typed_string(data, offset, site_end)
        table.ref_start[record], table.ref_stop[record], offset = _parse_typed_string(data, offset, site_end)
        alt_start[row] = len(data) - 1  # ".", for a record without ALT
        alt_stop[row] = len(data)
        for k in range(row, row + allele_count - 1):
            alt_start[k], alt_stop[k], offset = _parse_typed_string(data, offset, site_end)
        row += alt_count

        type_code, filter_count, filter_start, offset = parse_typed_vectors(data, offset, site_end, 1)
        if offset <= site_end:
            table.fails_filter[record] = _is_failed_filter_vector(
                data, filter_start, type_code, length=filter_count, typed_filter_keys=typed_filter_keys
            )
        for _ in range(info_count):
            key, offset = parse_typed_integer(data, offset, site_end)
            if key == annotation_key:
                value_start, value_stop, _ = _parse_typed_string(data, offset, site_end)
                table.annotation_start[record] = value_start
                table.annotation_stop[record] = value_stop
            offset = parse_typed_vectors(data, offset, site_end, 1)[3]
        if offset != site_end:
            return record
        offset = record_end
    return len(table.position)
