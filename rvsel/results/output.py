"""Write a run's files. No file takes its final name until all of them are complete."""

import contextlib
import errno
import filecmp
import gzip
import json
import logging
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, cast

from rvsel.atomic_files import PARTIAL_SUFFIX, AtomicFiles, open_locked_file
from rvsel.core.parallel import Workers
from rvsel.errors import DataError, UsageError
from rvsel.postprocessing.finalize import compute_genome_wide_statistics
from rvsel.results.results import TABLE_SUFFIXES, Results
from rvsel.results.stale_files import delete_files, list_report_files, list_written_tables
from rvsel.store.columns.column import OutputTable
from rvsel.store.compatibility import list_resume_conflicts
from rvsel.store.file import STORE_SUFFIX, CorruptStoreError, Record, StoreReader, StoreWriter
from rvsel.store.metadata import RunMetadata, SegmentMetadata

log = logging.getLogger(__name__)

_RUN_SUFFIX = ".run.json"
_PARTIAL_STORE_SUFFIX = STORE_SUFFIX + PARTIAL_SUFFIX
_GZIP_LEVEL = 3
_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

RecordSource = Callable[[SegmentMetadata | None], Iterable[Record]]  # gives the records after a segment, or all


class Output:
    """The destination of one run. Use it in a `with` block, whose start locks PREFIX.store.partial.

    Parameters
    ----------
    prefix
        The value of `--out`. With None, the store is an anonymous temporary file, and no table is written.
    """

    def __init__(self, prefix: str | None) -> None:
        self._prefix = prefix
        self._store_name = f"{prefix}{STORE_SUFFIX}"
        self._store_file: IO[bytes]
        self._has_previous_progress = False  # whether the partial store holds the work of an earlier process

    def __enter__(self) -> "Output":
        if self._prefix is None:
            self._store_file = tempfile.TemporaryFile()  # stays open as long as the results exist
        else:
            self._store_file = open_locked_file(self._get_path(_PARTIAL_STORE_SUFFIX), self._prefix)
            self._has_previous_progress = self._store_file.seek(0, os.SEEK_END) > 0
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        # A run that failed on its input cannot be resumed. One that a signal or a full disk stopped can.
        if self._prefix and not self._has_previous_progress and isinstance(error, DataError | UsageError):
            self._get_path(_PARTIAL_STORE_SUFFIX).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._store_file.close()
        if isinstance(error, OSError) and error.errno in _NO_SPACE_ERRORS:
            destination = self._prefix or f"to {tempfile.gettempdir()} (TMPDIR)"
            raise DataError(f"Cannot write {destination}: {error.strerror}. Free some space, and run again.") from None

    def write(
        self,
        metadata: RunMetadata,
        get_records: RecordSource,
        workers: Workers,
        resume: bool = False,
        make_last_record: Callable[[StoreReader], Record | None] = lambda store: None,
    ) -> Results:
        """Write the store and then, if there is a prefix, the tables and the run file.

        Parameters
        ----------
        metadata
            Of the run.
        get_records
            Called once, with the last segment that is already stored, or with None to get all records.
        workers
            The threads that format the tables.
        resume
            Whether to keep the records of an earlier run with the same prefix and equal metadata.
        make_last_record
            Called with the complete store. The record that it returns is appended.
        """
        self._check_inputs_are_not_outputs(metadata)
        writer = StoreWriter(self._store_file)
        last_segment = self._seek_resume_point(metadata) if resume else None
        if last_segment is None:
            self._has_previous_progress = False
            writer.write_metadata(metadata)
        for record in get_records(last_segment):
            writer.write_record(record)
        writer.write_end()
        if last_record := make_last_record(StoreReader(self._store_file, self._store_name)):
            writer.remove_end()
            writer.write_record(last_record)
            writer.write_end()

        store = StoreReader(self._store_file, self._store_name)
        results = Results(store, compute_genome_wide_statistics(store, workers))
        weakref.finalize(results, self._store_file.close)
        results.check_matches()
        if self._prefix is not None:
            self._publish_results(results, workers)
        return results

    def _get_path(self, suffix: str) -> Path:
        return Path(f"{self._prefix}{suffix}")

    def _check_inputs_are_not_outputs(self, metadata: RunMetadata) -> None:
        if self._prefix is None:
            return
        tables = [table for table in TABLE_SUFFIXES if metadata.cohorts or table is not OutputTable.COHORTS]
        output_paths = {self._get_path(TABLE_SUFFIXES[table]).resolve() for table in tables}
        for file in metadata.inputs:
            if Path(file.path).resolve() in output_paths:
                raise UsageError(f"--out {self._prefix} would replace the input {file.path}. Choose another prefix.")

    def _seek_resume_point(self, metadata: RunMetadata) -> SegmentMetadata | None:
        """Truncate the store after its last complete record, and return that record's segment.

        Return None if there is no such record, or if it belongs to a run with other `metadata`.
        """
        finished_path = self._get_path(STORE_SUFFIX)
        if not self._has_previous_progress and finished_path.exists():
            with finished_path.open("rb") as file:
                shutil.copyfileobj(file, self._store_file)
        try:
            store = StoreReader(self._store_file, self._store_name)
        except CorruptStoreError:
            return None
        if conflicts := list_resume_conflicts(store.metadata, metadata):
            log.warning("Restarting from the beginning: the earlier run differs in %s.", ", ".join(conflicts))
            return None
        last_segment, end_offset = store.find_last_complete_record()
        self._store_file.seek(end_offset)
        self._store_file.truncate(end_offset)
        if last_segment is not None:
            log.info("Resuming after %s:%s.", last_segment.contig, f"{last_segment.last_position:,}")
        return last_segment

    def _publish_results(self, results: Results, workers: Workers) -> None:
        tables = results.list_requested_tables()
        with AtomicFiles(is_exclusive=True) as atomic_files:
            files = {table: atomic_files.open_file(self._get_path(TABLE_SUFFIXES[table])) for table in tables}
            # Without a name or a time in the gzip header, equal results give equal bytes.
            with gzip.GzipFile(
                filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=files[OutputTable.EXCLUDED], mtime=0
            ) as compressed_file:
                results.write_tables(files | {OutputTable.EXCLUDED: cast(IO[bytes], compressed_file)}, workers)
            run_file = atomic_files.open_file(self._get_path(_RUN_SUFFIX))
            run_file.write(json.dumps(results.run, indent=2).encode() + b"\n")
            atomic_files.close_files()

            # The run file is deleted first and renamed last, so that it exists only beside a complete set of tables.
            self._get_path(_RUN_SUFFIX).unlink(missing_ok=True)
            self._delete_stale_files(results.metadata)
            self._get_path(_PARTIAL_STORE_SUFFIX).replace(self._get_path(STORE_SUFFIX))
            atomic_files.commit()

    def _delete_stale_files(self, metadata: RunMetadata) -> None:
        """Delete the tables and the report of the run in PREFIX.store, unless it equals the new run."""
        prefix = str(self._prefix)
        store_path = self._get_path(STORE_SUFFIX)
        if not (store_path.is_file() and filecmp.cmp(store_path, self._get_path(_PARTIAL_STORE_SUFFIX), shallow=False)):
            input_paths = [file.path for file in metadata.inputs]
            delete_files([*list_written_tables(prefix), *list_report_files(prefix)], retained_paths=input_paths)
