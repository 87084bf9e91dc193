"""The header and the site fields of VCF text."""

import codecs
import re

from rvsel.core.arrays import Bytes
from rvsel.errors import DataError
from rvsel.genotypes.records import RecordFields, VariantRows
from rvsel.genotypes.site_parser import SiteColumns, parse_site_columns
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.genotypes.vcf.call_decoding import DecodingOptions
from rvsel.genotypes.vcf.encoding import CallScanner
from rvsel.genotypes.vcf.text_calls import FORMAT_COLUMN, scan_text_calls
from rvsel.io.buffers import RecordChunk
from rvsel.io.chunked_input import ChunkedInput
from rvsel.io.tokenizer import find_last_line_end, tokenize_lines

_SITE_COLUMNS = SiteColumns(position=1, id=2, ref=3, alt=4, filter=6, info=7)
_FIRST_RECORD_PATTERN = re.compile(rb"\n[^#\r\n]")


class TextEncoding:
    """The `VcfEncoding` of VCF text."""

    def __init__(self, input_file: ChunkedInput) -> None:
        self._path = input_file.path
        header = _read_header(input_file)
        self.first_record_offset = len(header)
        self.header = header.removeprefix(codecs.BOM_UTF8)
        self.contig_names: dict[int, str] = {}
        if not self.header.startswith(b"#"):
            raise DataError(f"{self._path} is not VCF or BCF: it does not start with a header.")

    def find_last_record_end(self, data: Bytes, size: int) -> int:
        return find_last_line_end(data, size)

    def parse_chunk(self, chunk: RecordChunk, annotation_field: str | None) -> tuple[RecordFields, CallScanner]:
        lines = tokenize_lines(chunk.data, chunk.end, FORMAT_COLUMN + 1, tabs_only=True)
        records = parse_site_columns(self._path, lines, _SITE_COLUMNS, annotation_field)

        def scan_calls(
            rows: VariantRows, options: DecodingOptions, subset: SampleSubset, entries: CallEntries
        ) -> tuple[int, int, int]:
            return scan_text_calls(
                lines,
                alt_count=records.alt_count,
                record=rows.record,
                allele=rows.allele,
                reason=rows.reason,
                options=options,
                subset=subset,
                entries=entries,
            )

        return records, scan_calls


def _read_header(input_file: ChunkedInput) -> bytes:
    """Return the bytes before the first record, or all bytes if there is no record."""
    search_start = 0

    def contains_record(data: bytearray) -> bool:
        nonlocal search_start
        match = _FIRST_RECORD_PATTERN.search(data, search_start)
        search_start = max(0, len(data) - 1)
        return match is not None

    prefix = input_file.read_prefix(contains_record)
    match = _FIRST_RECORD_PATTERN.search(prefix)
    return bytes(prefix[: match.start() + 1] if match else prefix)
