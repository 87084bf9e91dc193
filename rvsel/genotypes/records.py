"""The site fields of a file's records, and their split into biallelic variants, before any call is read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.core.intervals import IntervalSet
from rvsel.core.variants import Sites
from rvsel.genotypes.calls import FAILED_FILTER, NO_ALT, STAR_ALLELE
from rvsel.genotypes.sort_order import ContigExtent, compute_sorted_extent
from rvsel.io.tokenizer import make_string_array, mark_equal_fields, to_byte_array

STAR_ALLELES = ("*", "<*>", "<NON_REF>")

FieldBounds = tuple[Ints, Ints]  # the start and stop offsets of a column of fields


@dataclass(frozen=True)
class VariantRows:
    """Biallelic variants of one contig, with the location of their calls."""

    sites: Sites
    record: Ints  # the record's index or byte offset, depending on the reader
    allele: Ints  # the 1-based index among the record's ALT alleles
    reason: Bytes  # see `Calls.reason`

    def __len__(self) -> int:
        return len(self.record)

    def slice_rows(self, first: int, stop: int) -> "VariantRows":
        if first == 0 and stop >= len(self):
            return self
        rows = slice(first, stop)
        return VariantRows(self.sites.slice(first, stop), self.record[rows], self.allele[rows], self.reason[rows])

    def restrict_to_intervals(self, intervals: IntervalSet) -> "VariantRows":
        if intervals.is_unrestricted:
            return self
        is_inside = intervals.has_overlap(self.sites.contig, self.sites.position, self.sites.position)
        if is_inside.all():
            return self
        rows = np.flatnonzero(is_inside)
        return VariantRows(self.sites.take(rows), self.record[rows], self.allele[rows], self.reason[rows])


@dataclass(frozen=True)
class RecordFields:
    """The site fields of consecutive records. Strings are given by their bounds in `text`."""

    text: Bytes
    contig_starts: list[tuple[int, str]]  # the first record and the name of each run of one contig
    position: Ints
    id: FieldBounds
    ref: FieldBounds
    alt: FieldBounds  # one for each ALT allele. A record without any has one, which is empty or "."
    alt_count: Ints  # at least 1
    fails_filter: Bools
    annotation: FieldBounds | None = None  # empty where a record has none

    def iter_contig_runs(self) -> Iterator[tuple[str, int, int]]:
        """Yield (contig, first, stop) for each run of records of one contig."""
        boundaries = [first for first, _ in self.contig_starts] + [len(self.position)]
        for (_, contig), (first, stop) in zip(self.contig_starts, pairwise(boundaries), strict=True):
            yield contig, first, stop

    def compute_extents(self, path: str) -> list[ContigExtent]:
        """Return the extent of each run of one contig. Raise `DataError` if a run is not sorted."""
        return [
            compute_sorted_extent(path, contig, self.position[first:stop])
            for contig, first, stop in self.iter_contig_runs()
        ]

    def split_alleles(self, path: str) -> Iterator[VariantRows]:
        """Yield the variants of each run of one contig, with one row for each ALT allele."""
        first_row = compute_offsets(self.alt_count)
        record = np.repeat(np.arange(len(self.position)), self.alt_count)
        allele = np.arange(1, len(record) + 1) - first_row[record]
        reason = np.zeros(len(record), np.uint8)
        for star_allele in STAR_ALLELES:
            reason[mark_equal_fields(self.text, *self.alt, to_byte_array(star_allele))] = STAR_ALLELE
        reason[mark_equal_fields(self.text, *self.alt, to_byte_array("."))] = NO_ALT
        reason[self.fails_filter[record]] = FAILED_FILTER

        ids = make_string_array(path, self.text, *_take_bounds(self.id, record))
        ref = make_string_array(path, self.text, *_take_bounds(self.ref, record))
        alt = make_string_array(path, self.text, *self.alt)
        sites = Sites(contig="", position=self.position[record], id=ids, ref=ref, alt=alt)
        if self.annotation is not None:
            start, stop = _take_bounds(self.annotation, record)
            annotation = make_string_array(path, self.text, start, stop, is_valid=stop > start)
            sites = replace(sites, annotation=annotation, alt_count=self.alt_count[record])
        for contig, first_record, stop_record in self.iter_contig_runs():
            rows = VariantRows(replace(sites, contig=contig), record, allele, reason)
            yield rows.slice_rows(int(first_row[first_record]), int(first_row[stop_record]))


def _take_bounds(bounds: FieldBounds, rows: Ints) -> FieldBounds:
    start, stop = bounds
    return start[rows], stop[rows]
