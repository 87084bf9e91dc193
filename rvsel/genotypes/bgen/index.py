"""The variants of a BGEN file, which come from its .bgi index or from a pass over its variant headers."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import to_bools
from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.genotypes.calls import MAX_BATCH_VARIANTS, PASSED, STAR_ALLELE
from rvsel.genotypes.reader import make_no_records_error
from rvsel.genotypes.records import STAR_ALLELES, VariantRows
from rvsel.genotypes.sort_order import SortOrderValidator, compute_sorted_extent
from rvsel.genotypes.workload import join_workloads, summarize_positions

# The contig, position, ID, byte offset and alleles (in file order) of a record. A plain tuple is the cheapest to build.
BgenRecord = tuple[str, int, str, int, list[str]]


class BgenSiteIndex:
    """A `SiteIndex` that holds all `records` in memory. `VariantRows.record` is a byte offset."""

    def __init__(self, path: str, records: Iterable[BgenRecord], ref_is_first: bool) -> None:
        self._batches: list[VariantRows] = []
        validator = SortOrderValidator()
        for contig, contig_records in groupby(records, itemgetter(0)):
            while batch := list(islice(contig_records, MAX_BATCH_VARIANTS)):
                rows = _split_alleles(contig, batch, ref_is_first)
                validator.add_extent(path, compute_sorted_extent(path, contig, rows.sites.position))
                self._batches.append(rows)
        if not self._batches:
            raise make_no_records_error(path)
        self.workload = join_workloads(
            (rows.sites.contig, summarize_positions(rows.sites.position)) for rows in self._batches
        )

    def read_rows(
        self, intervals: IntervalSet, annotation_field: str | None, workers: Workers
    ) -> Iterator[VariantRows]:
        return filter(len, (rows.restrict_to_intervals(intervals) for rows in self._batches))


def _split_alleles(contig: str, records: list[BgenRecord], ref_is_first: bool) -> VariantRows:
    _, positions, ids, file_offsets, alleles = zip(*records, strict=True)
    allele_lists = pa.array(alleles, pa.list_(pa.string()))
    list_start = allele_lists.offsets.to_numpy().astype(np.int64)
    # `ref_index` (one for each record) and `alt_index` (one for each row) refer to the flattened alleles.
    ref_index = list_start[:-1] if ref_is_first else list_start[1:] - 1
    alt_index = np.delete(np.arange(list_start[-1]), ref_index)
    record = allele_lists.value_parent_indices().to_numpy()[alt_index]
    sites = Sites(
        contig=contig,
        position=np.array(positions)[record],
        id=pa.array(ids).take(record),
        ref=allele_lists.values.take(ref_index[record]),
        alt=allele_lists.values.take(alt_index),
    )
    is_star = to_bools(pc.is_in(sites.alt, pa.array(STAR_ALLELES)))
    index_in_record = alt_index - list_start[record]
    return VariantRows(
        sites=sites,
        record=np.array(file_offsets)[record],
        allele=index_in_record if ref_is_first else index_in_record + 1,
        reason=np.where(is_star, STAR_ALLELE, PASSED).astype(np.uint8),
    )


def make_bgi_mismatch_error(path: str, evidence: str) -> DataError:
    return DataError(f"The index {path}.bgi does not match {path}: {evidence}. Rebuild it with bgenix, or remove it.")


def read_bgi_rows(path: str, record_count: int) -> Iterator[tuple[str, int, str, int, int, str, str]]:
    """Yield the contig, position, ID, byte offset, allele count and first two alleles of each record, in file order.

    Raise `DataError` if the index disagrees with the size or the `record_count` of the BGEN file `path`.
    """
    uri = Path(path + ".bgi").absolute().as_uri() + "?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            summary = database.execute("SELECT COUNT(*), MAX(file_start_position + size_in_bytes) FROM Variant")
            indexed_count, end_offset = summary.fetchone()
            if indexed_count != record_count or end_offset != Path(path).stat().st_size:
                raise make_bgi_mismatch_error(
                    path,
                    f"it lists {indexed_count:,} variants that end at byte {end_offset or 0:,}, "
                    "or the file is truncated",
                )
            yield from database.execute(
                "SELECT chromosome, position, rsid, file_start_position, number_of_alleles, allele1, allele2 "
                "FROM Variant ORDER BY file_start_position"
            )
    except sqlite3.Error as error:
        raise make_bgi_mismatch_error(path, str(error)) from error
