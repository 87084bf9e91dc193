"""Read a list of sites: a .bim or a .pvar."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.contigs import normalize_contig
from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.genotypes.plink.fileset import extract_header
from rvsel.genotypes.records import RecordFields, VariantRows
from rvsel.genotypes.site_parser import SiteColumns, make_line_error, parse_site_columns
from rvsel.genotypes.sort_order import ContigExtent, SortOrderValidator
from rvsel.genotypes.workload import join_workloads, summarize_positions
from rvsel.io.buffers import RecordChunk, align_to_records
from rvsel.io.chunked_input import ChunkedInput
from rvsel.io.tokenizer import TokenizedLines, find_last_line_end, parse_integers, tokenize_lines

log = logging.getLogger(__name__)

SITE_TABLE_CHUNK_BYTES = 2**18
_BIM_COLUMNS = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
_BIM_COLUMNS_WITHOUT_CM = ("CHROM", "ID", "POS", "ALT", "REF")
_REQUIRED_COLUMNS = ("POS", "ID", "REF", "ALT")
_PSEUDOAUTOSOMAL_CONTIGS = ("PAR1", "PAR2")
_MINUS = ord("-")


class _SiteTableFormat(NamedTuple):
    columns: SiteColumns
    column_count: int
    has_header: bool
    tabs_only: bool


class _ParsedChunk(NamedTuple):
    records: RecordFields  # without those that have a negative position, which is PLINK's mark of an excluded variant
    record_index: Ints  # of each of `records`, among all records of the chunk
    alt_count: Ints  # for all records of the chunk


class _ChunkSummary(NamedTuple):
    first_record: int
    extents: list[ContigExtent]

    def has_overlap(self, intervals: IntervalSet) -> bool:
        return any(
            intervals.has_overlap(contig, np.array([first_position]), np.array([last_position]))[0]
            for contig, first_position, last_position in self.extents
        )


class SiteTable:
    """The `SiteIndex` of a .bim or a .pvar. To bound memory, it is validated once, and parsed again for each read.

    Attributes
    ----------
    header
        The lines before the first record.
    record_count
        The number of records, including those that are skipped for their negative position.
    multiallelic_records, multiallelic_alt_counts
        The indexes of the records that have several ALT alleles, and the number that each has.
    """

    def __init__(self, path: str, allow_multiallelic: bool) -> None:
        self.path = path
        self._input = ChunkedInput(path)
        prefix = self._input.read_prefix(lambda data: b"\n" in data[len(extract_header(data)) :])
        header = extract_header(prefix)
        first_line = bytes(prefix[len(header) :]).partition(b"\n")[0]
        self.header = header.decode(errors="replace")
        self._header_bytes = len(header)
        self._format = _detect_format(path, header, first_line, allow_multiallelic)
        self._index_records()

    def _read_chunks(self) -> Iterator[RecordChunk]:
        chunks = self._input.read_chunks(Workers(), self._header_bytes, SITE_TABLE_CHUNK_BYTES)
        return align_to_records(chunks, find_last_line_end, finish_last_record=lambda line, _: line + b"\n")

    def _parse_chunk(self, chunk: RecordChunk, annotation_field: str | None = None) -> _ParsedChunk:
        column_count = self._format.column_count
        lines = tokenize_lines(chunk.data, chunk.end, column_count, tabs_only=self._format.tabs_only)
        if not self._format.has_header:
            long_lines = np.flatnonzero(lines.field_count > column_count)
            if len(long_lines):
                raise make_line_error(self.path, lines, long_lines[0], f"has more than {column_count} columns")
        columns = self._format.columns
        position_start = lines.start[columns.position]
        is_skipped = lines.text[position_start] == _MINUS
        if is_skipped.any():
            is_skipped &= parse_integers(lines.text, position_start + 1, lines.stop[columns.position]) > 0
            position_start += is_skipped
        records = parse_site_columns(self.path, lines, columns, annotation_field)
        alt_count = records.alt_count
        record_index = np.flatnonzero(~is_skipped)
        if is_skipped.any():
            records = parse_site_columns(self.path, _take_lines(lines, record_index), columns, annotation_field)
        return _ParsedChunk(records, record_index, alt_count)

    def _index_records(self) -> None:
        """Validate every record, and set the attributes that summarise them."""
        self.record_count = 0
        skipped_count = 0
        summaries = []
        workload_parts = []
        multiallelic_records = []
        multiallelic_alt_counts = []
        for chunk in self._read_chunks():
            records, _, alt_count = self._parse_chunk(chunk)
            summaries.append(_ChunkSummary(self.record_count, records.compute_extents(self.path)))
            for contig, first, stop in records.iter_contig_runs():
                workload_parts.append((contig, summarize_positions(records.position[first:stop])))
            multiallelic_rows = np.flatnonzero(alt_count > 1)
            multiallelic_records.append(multiallelic_rows + self.record_count)
            multiallelic_alt_counts.append(alt_count[multiallelic_rows])
            self.record_count += len(alt_count)
            skipped_count += len(alt_count) - len(records.position)
        if skipped_count:
            log.warning("%s: variants with a negative position are skipped, as in PLINK: %d.", self.path, skipped_count)
        if self.record_count == skipped_count:
            raise DataError(f"{self.path} lists no variants. Make the fileset again.")
        self.multiallelic_records = np.concatenate(multiallelic_records)
        self.multiallelic_alt_counts = np.concatenate(multiallelic_alt_counts)

        self._x_contig = next((contig for contig, _ in workload_parts if normalize_contig(contig) == "X"), "X")
        self.workload = join_workloads((self._resolve_contig(contig), part) for contig, part in workload_parts)
        self._chunk_summaries = []
        validator = SortOrderValidator()
        for summary in summaries:
            extents = [extent._replace(contig=self._resolve_contig(extent.contig)) for extent in summary.extents]
            for extent in extents:
                validator.add_extent(self.path, extent)
            self._chunk_summaries.append(_ChunkSummary(summary.first_record, extents))

    def _resolve_contig(self, contig: str) -> str:
        """Map plink2's names for the pseudoautosomal regions to the file's name for X, as gene models do."""
        return self._x_contig if contig in _PSEUDOAUTOSOMAL_CONTIGS else contig

    def read_rows(
        self, intervals: IntervalSet, annotation_field: str | None, workers: Workers
    ) -> Iterator[VariantRows]:
        def parse_rows(task: tuple[RecordChunk, int]) -> list[VariantRows]:
            chunk, first_record = task
            records, record_index, _ = self._parse_chunk(chunk, annotation_field)
            contig_starts = [(first, self._resolve_contig(contig)) for first, contig in records.contig_starts]
            return [
                replace(rows, record=record_index[rows.record] + first_record).restrict_to_intervals(intervals)
                for rows in replace(records, contig_starts=contig_starts).split_alleles(self.path)
            ]

        is_requested = [summary.has_overlap(intervals) for summary in self._chunk_summaries]
        chunk_count = max((k + 1 for k, is_needed in enumerate(is_requested) if is_needed), default=0)
        tasks = (
            (chunk, self._chunk_summaries[k].first_record)
            for k, chunk in enumerate(islice(self._read_chunks(), chunk_count))
            if is_requested[k]
        )
        for row_batches in workers.map(parse_rows, tasks):
            yield from filter(len, row_batches)


def _take_lines(lines: TokenizedLines, rows: Ints) -> TokenizedLines:
    return TokenizedLines(
        text=lines.text,
        start=lines.start.take(rows, axis=1),
        stop=lines.stop.take(rows, axis=1),
        field_count=lines.field_count[rows],
        end=lines.end[rows],
    )


def _detect_format(path: str, header: bytes, first_line: bytes, allow_multiallelic: bool) -> _SiteTableFormat:
    last_header_line = header.decode("utf-8-sig", "replace").strip().rpartition("\n")[2]
    names = last_header_line.removeprefix("#").upper().split()
    has_header = names[:1] == ["CHROM"]
    if not has_header:
        lacks_cm = len(first_line.split()) == len(_BIM_COLUMNS_WITHOUT_CM)
        names = list(_BIM_COLUMNS_WITHOUT_CM if lacks_cm else _BIM_COLUMNS)
    if "FORMAT" in names:
        names = names[: names.index("FORMAT")]
    for name in _REQUIRED_COLUMNS:
        if name not in names:
            raise DataError(f"{path} has no {name} column. Make the fileset again.")
    columns = SiteColumns(
        position=names.index("POS"),
        id=names.index("ID"),
        ref=names.index("REF"),
        alt=names.index("ALT"),
        filter=names.index("FILTER") if "FILTER" in names else None,
        info=names.index("INFO") if "INFO" in names else None,
        allow_multiallelic=allow_multiallelic,
    )
    # INFO may contain spaces, so with that column plink2 delimits by tabs.
    tabs_only = columns.info is not None and "\t" in last_header_line
    return _SiteTableFormat(columns, column_count=len(names), has_header=has_header, tabs_only=tabs_only)
