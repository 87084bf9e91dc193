"""Read VCF or BCF from a file or a pipe.

Worker threads inflate and scan the chunks. The calling thread aligns the chunks to records, and verifies their order.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.contigs import may_be_sex_linked
from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.genotypes.calls import MAX_BATCH_ENTRIES, Calls
from rvsel.genotypes.dosage_scale import get_haploid_dosage_factor
from rvsel.genotypes.header import parse_field_descriptions
from rvsel.genotypes.ploidy import adjust_subset_to_contig
from rvsel.genotypes.reader import GenotypeReader, deduplicate_samples, make_no_records_error
from rvsel.genotypes.records import RecordFields, VariantRows
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.sort_order import ContigExtent, SortOrderValidator
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset, allocate_entries, make_sample_subset
from rvsel.genotypes.vcf.call_decoding import ERROR_MESSAGES, DecodingOptions
from rvsel.genotypes.vcf.encoding import CallScanner, VcfEncoding
from rvsel.genotypes.vcf.text_calls import FORMAT_COLUMN
from rvsel.genotypes.vcf.text_records import TextEncoding
from rvsel.genotypes.workload import Workload, join_workloads, summarize_positions
from rvsel.io.bgzf import VIRTUAL_OFFSET_SHIFT, VirtualRange
from rvsel.io.buffers import ByteChunk, RecordChunk, align_to_records
from rvsel.io.chunked_input import ChunkedInput
from rvsel.io.compression import BGZF_END_MARKER, DAMAGED_FILE_REMEDY, Compression
from rvsel.io.tabix import TabixIndex, find_index_path
from rvsel.io.tokenizer import TAB, make_string_array
from rvsel.jit.simd_bytes import make_padded_buffer
from rvsel.settings.genotypes import Genotypes

Result = TypeVar("Result")

MAX_VCF_SCAN_ENTRIES = MAX_BATCH_ENTRIES // 4
_FIXED_COLUMNS = b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
_BCF_PREFIX = b"BCF"
_MAX_VERIFIED_CONTIGS = 32


def open_reader(path: str, settings: Genotypes, expected_samples: Samples | None) -> GenotypeReader:
    input_file = ChunkedInput(path)
    try:
        return VcfReader(input_file, settings, expected_samples)
    except BaseException:
        input_file.close()
        raise


class VcfReader(GenotypeReader):
    def __init__(self, input_file: ChunkedInput, settings: Genotypes, expected_samples: Samples | None) -> None:
        self._input = input_file
        self.path = input_file.path
        self.is_stream = input_file.is_stream
        self.paths = () if self.is_stream else (self.path,)
        self._encoding = _detect_encoding(input_file)
        meta_lines, _, column_line = self._encoding.header.rstrip().rpartition(b"\n")
        self.header = meta_lines.decode(errors="replace")
        samples = Samples(self.path, _parse_sample_ids(self.path, column_line))
        self.samples = deduplicate_samples(samples, expected_samples)
        self.has_dosages = settings.dosage
        self.warnings = tuple(_collect_field_warnings(self.header, settings))
        self._options = DecodingOptions(
            use_dosage=bool(settings.dosage),
            half_call_is_haploid=settings.half_calls == "haploid",
            min_gq=float(settings.min_gq),
            min_dp=float(settings.min_dp),
            haploid_dosage_factor=get_haploid_dosage_factor(settings.haploid_dosage),
        )
        can_seek = input_file.compression is Compression.BGZF and not self.is_stream
        self._index_path = find_index_path(self.path) if can_seek else None
        self._virtual_file_end = input_file.size << VIRTUAL_OFFSET_SHIFT

    def close(self) -> None:
        self._input.close()

    def has_known_size(self) -> bool:
        return self._index_path is not None

    def estimate_read_cost(self, intervals: IntervalSet) -> float:
        """The unit is a stored byte."""
        virtual_ranges = self._find_virtual_ranges(intervals)
        if virtual_ranges is None:
            return self._input.size
        return sum((end >> VIRTUAL_OFFSET_SHIFT) - (begin >> VIRTUAL_OFFSET_SHIFT) + 1 for begin, end in virtual_ranges)

    def estimate_workload(self, workers: Workers) -> Workload:
        if self._index is not None:
            return join_workloads(self._index.compute_chunk_sizes().items())
        parts = [(sites.contig, summarize_positions(sites.position)) for sites in self.read_sites(workers)]
        bytes_per_variant = self._input.size / sum(counts.sum() for _, (_, counts) in parts)
        return join_workloads((contig, (position, counts * bytes_per_variant)) for contig, (position, counts) in parts)

    def read_sites(self, workers: Workers) -> Iterator[Sites]:
        def extract_sites(records: RecordFields, _: CallScanner) -> list[Sites]:
            return [rows.sites for rows in records.split_alleles(self.path)]

        return (sites for sites, _ in self._map_chunks(extract_sites, workers))

    def read(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        subset = make_sample_subset(request, len(self.samples))
        virtual_ranges = self._find_virtual_ranges(request.intervals)

        def extract_calls(records: RecordFields, scanner: CallScanner) -> list[Calls]:
            batches: list[Calls] = []
            for rows in records.split_alleles(self.path):
                contig_subset = adjust_subset_to_contig(subset, rows.sites.contig)
                batches += self._scan_rows(scanner, rows.restrict_to_intervals(request.intervals), contig_subset)
            return batches

        # Progress is linear in the file offset within each range, and constant between ranges.
        byte_ranges = np.array(virtual_ranges or [(0, self._virtual_file_end)]) >> VIRTUAL_OFFSET_SHIFT
        cumulative_bytes = np.cumsum(np.diff(byte_ranges, prepend=byte_ranges[:, :1])).astype(float)
        total_bytes = max(1, cumulative_bytes[-1])
        for calls, file_offset in self._map_chunks(extract_calls, workers, virtual_ranges, request.annotation_field):
            bytes_read = np.interp(file_offset, byte_ranges.ravel(), cumulative_bytes)
            yield replace(calls, progress=float(bytes_read / total_bytes))

    def _scan_rows(self, scanner: CallScanner, rows: VariantRows, subset: SampleSubset) -> Iterator[Calls]:
        options = self._options._replace(is_sex_linked=may_be_sex_linked(rows.sites.contig))
        while len(rows):
            entries = allocate_entries(len(rows), subset.size, MAX_VCF_SCAN_ENTRIES)
            scanned_count, error_code, sample_column = scanner(rows, options, subset, entries)
            if error_code:
                location = f"{rows.sites.contig}:{rows.sites.position[scanned_count]}"
                if sample_column >= 0:
                    location += f", in sample column {sample_column + 1},"
                raise DataError(f"{self.path}: the record at {location} {ERROR_MESSAGES[error_code]}.")
            scanned_rows = rows.slice_rows(0, scanned_count)
            # The copy releases the unused capacity: many small results can be pending for one batch.
            scanned_entries = CallEntries._make(array.copy() for array in entries.slice_rows(0, scanned_count))
            yield Calls(scanned_rows.sites, scanned_entries, scanned_rows.reason)
            if scanned_count == len(rows):
                return
            rows = rows.slice_rows(scanned_count, len(rows))

    def _map_chunks(
        self,
        extract_results: Callable[[RecordFields, CallScanner], list[Result]],
        workers: Workers,
        virtual_ranges: list[VirtualRange] | None = None,
        annotation_field: str | None = None,
    ) -> Iterator[tuple[Result, int]]:
        """Yield the results of each chunk in `virtual_ranges` (None for the whole file), with the chunk's file offset.

        The sort order of every record that is read is verified, including those that `extract_results` ignores.
        """

        def process_chunk(chunk: RecordChunk) -> tuple[list[ContigExtent], list[Result], int]:
            records, scanner = self._encoding.parse_chunk(chunk, annotation_field)
            return records.compute_extents(self.path), extract_results(records, scanner), chunk.file_offset

        if virtual_ranges is None:
            chunks = self._input.read_chunks(workers, skip_bytes=self._encoding.first_record_offset)
        else:
            chunks = self._input.read_ranges(virtual_ranges, workers)
        validator = SortOrderValidator()
        for extents, results, file_offset in workers.map(process_chunk, self._align_chunks(chunks)):
            for extent in extents:
                validator.add_extent(self.path, extent)
            for result in results:
                yield result, file_offset
        if virtual_ranges is None and validator.last_extent is None:
            raise make_no_records_error(self.path)

    def _align_chunks(self, chunks: Iterable[ByteChunk]) -> Iterator[RecordChunk]:
        def reject_incomplete_record(remainder: bytes, file_offset: int) -> bytes:
            if remainder.strip(b" \t\r"):
                raise DataError(
                    f"{self.path} is truncated: its last record, near byte {file_offset:,}, is incomplete. "
                    f"{DAMAGED_FILE_REMEDY} If a text file only lacks its last line break, add one."
                )
            return b""

        return align_to_records(chunks, self._encoding.find_last_record_end, reject_incomplete_record)

    def _find_virtual_ranges(self, intervals: IntervalSet) -> list[VirtualRange] | None:
        """Return None if the whole file must be read."""
        if intervals.is_unrestricted or self._index is None:
            return None
        return self._index.find_virtual_ranges(intervals)

    @functools.cached_property
    def _index(self) -> TabixIndex | None:
        """The index, verified against the file's content, because copying changes modification times."""
        if self._index_path is None:
            return None
        index = TabixIndex(
            self._index_path,
            data_path=self.path,
            contig_names=self._encoding.contig_names,
            rebuild_command="bcftools index -f",
        )
        contig_starts = index.list_contig_starts()
        if not contig_starts:
            if next(self.read_sites(Workers()), None):
                raise index.make_mismatch_error("it lists no records")
            return None
        stride = 1 + len(contig_starts) // _MAX_VERIFIED_CONTIGS
        for contig, virtual_offset in contig_starts[::stride]:
            if self._read_contig_at(index, virtual_offset) != contig:  # an index copies the file's spelling
                file_offset = virtual_offset >> VIRTUAL_OFFSET_SHIFT
                raise index.make_mismatch_error(f"contig {contig} does not start at byte {file_offset:,}")
        virtual_end = index.find_end_offset()
        if virtual_end != self._virtual_file_end:
            end_offset = virtual_end >> VIRTUAL_OFFSET_SHIFT
            is_past_last_block = end_offset > self._input.size - len(BGZF_END_MARKER)
            if is_past_last_block or self._read_contig_at(index, virtual_end) is not None:
                raise index.make_mismatch_error(f"the records do not end at byte {end_offset:,}")
        return index

    def _read_contig_at(self, index: TabixIndex, virtual_offset: int) -> str | None:
        """Return the contig of the record at `virtual_offset`, or None if no record follows."""
        single_blocks = self._input.read_ranges([(virtual_offset, self._virtual_file_end)], Workers(), chunk_bytes=1)
        try:
            for chunk in self._align_chunks(single_blocks):
                records, _ = self._encoding.parse_chunk(chunk, None)
                if records.contig_starts:
                    return records.contig_starts[0][1]
        except DataError as error:
            file_offset = virtual_offset >> VIRTUAL_OFFSET_SHIFT
            evidence = f"no valid record starts at byte {file_offset:,}, or the file is damaged"
            raise index.make_mismatch_error(evidence) from error
        return None


def _collect_field_warnings(header: str, settings: Genotypes) -> Iterator[str]:
    declared_fields = set(parse_field_descriptions(header, "FORMAT"))
    if "HDS" in declared_fields:
        declared_fields.add("DS")
    if "DS" in declared_fields and not (settings.dosage or settings.hard_calls):
        yield "has dosages, but its hard calls are read. Choose --dosage or --hard-calls."
    field_options = (
        ("DS", "--dosage", settings.dosage),
        ("GQ", "--min-gq", settings.min_gq),
        ("DP", "--min-dp", settings.min_dp),
    )
    for field, option, value in field_options:
        if value and field not in declared_fields:
            yield f"declares no {field} field. {option} has no effect on records without it."


def _detect_encoding(input_file: ChunkedInput) -> VcfEncoding:
    prefix = input_file.read_prefix(lambda data: len(data) >= len(_BCF_PREFIX))
    if not prefix:
        raise DataError(f"{input_file.path} is empty. Check the step that made it.")
    if prefix.startswith(_BCF_PREFIX):
        from rvsel.genotypes.vcf.bcf_records import BcfEncoding

        return BcfEncoding(input_file)
    return TextEncoding(input_file)


def _parse_sample_ids(path: str, column_line: bytes) -> pa.Array:
    if not column_line.startswith(_FIXED_COLUMNS):
        raise DataError(f"{path}: the header does not end in a tab-delimited #CHROM line. {DAMAGED_FILE_REMEDY}")
    text = make_padded_buffer(column_line)
    column_ends = np.append(np.flatnonzero(text == TAB), len(column_line))[FORMAT_COLUMN:]
    if len(column_ends) < 2:
        raise DataError(f"{path} has no samples, so there is nothing to analyse. Give a VCF with genotypes.")
    sample_ids = make_string_array(path, text, column_ends[:-1] + 1, column_ends[1:])
    id_counts = pc.value_counts(sample_ids)
    if len(id_counts) < len(sample_ids):
        duplicate_id = id_counts.field("values")[int(np.argmax(id_counts.field("counts")))].as_py()
        raise DataError(f"{path} names the sample {duplicate_id!r} more than once. Rename it with 'bcftools reheader'.")
    return sample_ids
