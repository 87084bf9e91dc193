"""A VCF or BCF file of sites, whose INFO fields are the values."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from rvsel.core.contigs import ContigNaming
from rvsel.core.intervals import IntervalSet, merge_intervals
from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.errors import DataError
from rvsel.genotypes.header import find_annotation_fields
from rvsel.io.chunked_input import ChunkedInput
from rvsel.io.compression import encode_local_path
from rvsel.io.tabix import TabixIndex, find_index_path
from rvsel.regions.base import MIN_SEEK_DISTANCE
from rvsel.site_tables.keys import VariantKeys, format_row_keys
from rvsel.site_tables.site_file import SiteFile, SiteRows
from rvsel.site_tables.values import clean_cells

_ROWS_PER_BATCH = 10_000
_COORDINATE_SCHEMA = pa.schema({"contig": pa.string(), "position": pa.int64(), "ref": pa.string(), "alt": pa.string()})


class VcfFile(SiteFile):
    """Only one iteration may be in progress at a time, because the queries of an index share one handle."""

    location_name = "record"

    def __init__(self, path: str, contig_naming: ContigNaming) -> None:
        self._contig_naming = contig_naming
        self.path = path
        self._vcf = self._open_vcf()
        fields = (line.info() for line in self._vcf.header_iter() if line.type == "INFO")
        consequence_fields = find_annotation_fields(self._vcf.raw_header)
        self._field_by_name = {
            field["ID"]: field
            for field in fields
            if field["Number"] in ("0", "1", "A", "R", ".") and field["ID"] not in consequence_fields
        }
        self.columns = list(self._field_by_name)
        self.index = None
        if index_path := find_index_path(path):
            self.index = TabixIndex(
                index_path,
                data_path=path,
                contig_names=dict(enumerate(self._vcf.seqnames)),
                rebuild_command=f"bcftools index -f {path}",
            )

    def is_declared_numeric(self, column: str) -> bool:
        return self._field_by_name[column]["Type"] in ("Integer", "Float", "Flag")

    def iterate_leading_values(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        if columns:
            yield from (rows.values for rows in islice(self.iterate_rows(columns), 1))

    def iterate_rows(self, columns: Sequence[str], variants: VariantKeys | None = None) -> Iterator[SiteRows]:
        if variants is None:
            records = self._check_records(self._open_vcf())
        else:
            positions = set(variants.positions.tolist())
            all_records = (
                self._query_index(self.index, variants) if self.index else self._check_records(self._open_vcf())
            )
            records = (
                record
                for record in all_records
                if not positions.isdisjoint(range(record.POS, record.POS + len(record.REF)))
            )
        all_rows = (row for record in records for row in self._split_record(record, columns))
        while rows := list(islice(all_rows, _ROWS_PER_BATCH)):
            contig, position, ref, alt, *values = zip(*rows, strict=True)
            yield SiteRows(
                keys=format_row_keys(
                    pa.table([contig, position, ref, alt], schema=_COORDINATE_SCHEMA), self._contig_naming
                ),
                values=pa.table([clean_cells(pa.array(cells, pa.string())) for cells in values], list(columns)),
                locations=pa.array(map("{}:{}".format, contig, position)),
            )

    def _open_vcf(self) -> Any:
        import cyvcf2

        try:
            return cyvcf2.VCF(os.fsdecode(encode_local_path(self.path)), lazy=True)
        except Exception as error:  # cyvcf2 raises no narrower type
            raise DataError(f"{self.path} has no valid VCF header. Check it with 'bcftools view -h'.") from error

    def _check_records(self, records: Iterator[Any]) -> Iterator[Any]:
        record = None
        try:
            for record in records:
                yield record
        except Exception as error:  # cyvcf2 raises no narrower type
            location = "at the first record read" if record is None else f"after {record.CHROM}:{record.POS}"
            raise DataError(
                f"{self.path} is damaged or malformed {location}. Check it with 'bcftools view'."
            ) from error

    def _query_index(self, index: TabixIndex, variants: VariantKeys) -> Iterator[Any]:
        for contig, _ in index.list_contig_starts():
            position = variants.get_positions(contig)
            for start, end in zip(*merge_intervals(position, position, MIN_SEEK_DISTANCE), strict=True):
                # A query ends silently at a damaged block, so only a record beyond `end` shows that it is complete.
                for record in self._check_records(self._vcf(f"{contig}:{start}-")):
                    if end < record.POS:
                        break
                    yield record
                else:
                    self._verify_blocks(index, Span(contig, int(start), int(end)))

    def _verify_blocks(self, index: TabixIndex, span: Span) -> None:
        """Decompress the blocks of `span`, which raises `DataError` if one is damaged."""
        virtual_ranges = index.find_virtual_ranges(IntervalSet((span,)))
        for _ in ChunkedInput(self.path).read_ranges(virtual_ranges, Workers()):
            pass

    def _split_record(self, record: Any, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """Yield the coordinates of each ALT allele, and the text of its `columns`."""
        alts = record.ALT
        cells = [self._format_field(record, column, len(alts)) for column in columns]
        for alt, *values in zip(alts, *cells, strict=True):
            yield record.CHROM, record.POS, record.REF, alt, *values

    def _format_field(self, record: Any, column: str, alt_count: int) -> list[str | None]:
        """Return the text of an INFO field for each ALT allele."""
        field = self._field_by_name[column]
        value = record.INFO.get(column)
        if field["Type"] == "Flag":
            return ["1" if value else "0"] * alt_count
        if value is None or value == "." or not alt_count:
            return [None] * alt_count
        if isinstance(value, str):
            items: list[str | None] = [value] if field["Number"] == "1" else list(value.split(","))
        else:
            # A Float has 32 bits, whose shortest text is the number that was written.
            numbers = value if isinstance(value, tuple) else (value,)
            items = [
                "." if item is None else str(np.float32(item) if isinstance(item, float) else item) for item in numbers
            ]
        if field["Number"] not in ("A", "R"):
            return [";".join(map(str, items))] * alt_count
        items = items[field["Number"] == "R" :]
        if len(items) != alt_count:
            raise DataError(
                f"{self.path}, record {record.CHROM}:{record.POS}: {column} has {len(items)} values for "
                f"{alt_count} ALT alleles. Correct the record, or Number={field['Number']} in the header."
            )
        return items
