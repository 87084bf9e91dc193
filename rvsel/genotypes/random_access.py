"""The base of the formats that list their sites separately from their calls, and can seek to any variant."""

import contextlib
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.core.variants import Sites
from rvsel.genotypes.calls import MAX_BATCH_ENTRIES, MAX_BATCH_VARIANTS, Calls
from rvsel.genotypes.ploidy import adjust_subset_to_contig
from rvsel.genotypes.reader import GenotypeReader
from rvsel.genotypes.records import VariantRows
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset, allocate_entries, make_sample_subset
from rvsel.genotypes.workload import Workload

MAX_TASK_VARIANTS = MAX_BATCH_VARIANTS
MAX_TASK_ENTRIES = MAX_BATCH_ENTRIES
_INITIAL_SAMPLES_PER_ENTRY = 16  # the sparsity that is assumed for the first task
_TARGET_FILL_FRACTION = 0.75  # of `MAX_TASK_ENTRIES`

# Fills the entries of as many of the rows as fit, and returns their number.
RowScanner = Callable[[VariantRows, SampleSubset, CallEntries], int]
ScannedRows = tuple[VariantRows, CallEntries]


class SiteIndex(Protocol):
    """The variants of a file, with the location of their calls."""

    workload: Workload

    def read_rows(
        self, intervals: IntervalSet, annotation_field: str | None, workers: Workers
    ) -> Iterator[VariantRows]:
        """Yield the variants in `intervals`, as non-empty batches in file order."""


class RandomAccessReader(GenotypeReader):
    """A subclass provides `site_index` and `open_scanner`."""

    site_index: SiteIndex

    @abstractmethod
    def open_scanner(self, subset: SampleSubset) -> contextlib.AbstractContextManager[RowScanner]:
        """Return a context manager that yields a thread-safe scanner."""

    def read_sites(self, workers: Workers) -> Iterator[Sites]:
        return (rows.sites for rows in self.site_index.read_rows(IntervalSet(None), None, workers))

    def estimate_workload(self, workers: Workers) -> Workload:
        return self.site_index.workload

    def list_known_contigs(self) -> list[str]:
        return list(self.site_index.workload)

    def estimate_read_cost(self, intervals: IntervalSet) -> float:
        total_cost = 0.0
        for contig, (position, cost) in self.site_index.workload.items():
            next_position = np.concatenate([position[1:], position[-1:]])
            total_cost += float(cost[intervals.has_overlap(contig, position, next_position)].sum())
        return total_cost

    def read(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        total_cost = self.estimate_read_cost(request.intervals)
        if not total_cost:
            return
        subset = self.make_scan_subset(request)
        row_count = 0
        with self.open_scanner(subset) as scanner:
            row_batches = self.site_index.read_rows(request.intervals, request.annotation_field, workers)
            scanned = _AdaptiveBatcher(scanner, subset, workers).scan_batches(row_batches)
            for calls in self.convert_to_calls(scanned, request, workers):
                row_count += len(calls)
                yield replace(calls, progress=min(1.0, row_count / total_cost))

    def make_scan_subset(self, request: ReadRequest) -> SampleSubset:
        return make_sample_subset(request, len(self.samples))

    def convert_to_calls(
        self, scanned: Iterable[ScannedRows], request: ReadRequest, workers: Workers
    ) -> Iterator[Calls]:
        return (Calls(rows.sites, entries, rows.reason) for rows, entries in scanned)


class _AdaptiveBatcher:
    """Sizes each task from the density of the last result. Rows that did not fit are scanned by the calling thread."""

    def __init__(self, scanner: RowScanner, subset: SampleSubset, workers: Workers) -> None:
        self._scanner = scanner
        self._subset = subset
        self._workers = workers
        self._rows_per_task = 1 + _INITIAL_SAMPLES_PER_ENTRY * MAX_TASK_ENTRIES // (1 + subset.size)

    def scan_batches(self, row_batches: Iterable[VariantRows]) -> Iterator[ScannedRows]:
        for rows, entries in self._workers.map(self._run_task, self._split_into_tasks(row_batches)):
            yield from self._finish_task(rows, entries)

    def _finish_task(self, rows: VariantRows, entries: CallEntries) -> Iterator[ScannedRows]:
        while True:
            scanned_count = len(entries.counts_alt)
            target_entry_count = _TARGET_FILL_FRACTION * MAX_TASK_ENTRIES
            self._rows_per_task = 1 + int(target_entry_count * scanned_count / (1 + len(entries.sample)))
            yield rows.slice_rows(0, scanned_count), entries
            if scanned_count == len(rows):
                return
            rows, entries = self._run_task(rows.slice_rows(scanned_count, len(rows)))

    def _split_into_tasks(self, row_batches: Iterable[VariantRows]) -> Iterator[VariantRows]:
        for rows in row_batches:
            first = 0
            while first < len(rows):
                remaining_count = len(rows) - first
                task_count = math.ceil(remaining_count / min(self._rows_per_task, MAX_TASK_VARIANTS))
                stop = first + math.ceil(remaining_count / task_count)
                yield rows.slice_rows(first, stop)
                first = stop

    def _run_task(self, rows: VariantRows) -> ScannedRows:
        """Return `rows`, and the entries of as many of them as fit."""
        entries = allocate_entries(len(rows), self._subset.size, MAX_TASK_ENTRIES)
        scanned_count = self._scanner(rows, adjust_subset_to_contig(self._subset, rows.sites.contig), entries)
        return rows, entries.slice_rows(0, scanned_count)


@contextlib.contextmanager
def open_pooled_scanner(
    open_handle: Callable[[], Any], scan_rows: Callable[[Any, VariantRows, SampleSubset, CallEntries], int]
) -> Iterator[RowScanner]:
    """Yield a scanner for a library whose handles are not thread-safe. Each call of `scan_rows` gets an idle handle."""
    idle_handles: list[Any] = []

    def scan_with_idle_handle(rows: VariantRows, subset: SampleSubset, entries: CallEntries) -> int:
        try:
            handle = idle_handles.pop()
        except IndexError:
            handle = open_handle()
        try:
            return scan_rows(handle, rows, subset, entries)
        finally:
            idle_handles.append(handle)

    try:
        yield scan_with_idle_handle
    finally:
        # A task can still be running after an abandoned read. Its handle is closed by garbage collection.
        with contextlib.suppress(IndexError):
            while True:
                idle_handles.pop().close()


def iter_consecutive_runs(rows: VariantRows, max_rows: int) -> Iterator[tuple[int, int]]:
    """Yield (first, stop) for runs of at most `max_rows` rows that are the first ALT alleles of consecutive records.

    The row of any other ALT allele is a run of length 1.
    """
    is_later_alt = rows.allele > 1
    is_break = (rows.record[1:] != rows.record[:-1] + 1) | is_later_alt[1:] | is_later_alt[:-1]
    run_start = 0
    for run_stop in [*(np.flatnonzero(is_break) + 1).tolist(), len(rows)]:
        for first in range(run_start, run_stop, max_rows):
            yield first, min(first + max_rows, run_stop)
        run_start = run_stop
