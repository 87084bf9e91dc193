"""The interface between the VCF reader and its two encodings, text and BCF."""

from collections.abc import Callable
from typing import Protocol

from rvsel.core.arrays import Bytes
from rvsel.genotypes.records import RecordFields, VariantRows
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.genotypes.vcf.call_decoding import DecodingOptions
from rvsel.io.buffers import RecordChunk

# Fills the entries of as many rows as fit. Returns their number, the error code of the next row, and the 0-based
# sample column that caused the error, or -1.
CallScanner = Callable[[VariantRows, DecodingOptions, SampleSubset, CallEntries], tuple[int, int, int]]


class VcfEncoding(Protocol):
    header: bytes  # the text of the header, up to and including the #CHROM line
    first_record_offset: int  # in the decompressed stream
    contig_names: dict[int, str]  # by the number that records and indexes use; empty if they use names

    def find_last_record_end(self, data: Bytes, size: int) -> int:
        """Return the end of the last complete record in `data[:size]`, which starts with a record, or 0."""

    def parse_chunk(self, chunk: RecordChunk, annotation_field: str | None) -> tuple[RecordFields, CallScanner]:
        """Return the site fields of the chunk's records, and a function that scans their calls."""
