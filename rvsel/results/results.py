"""A finished run, read from its store."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.parallel import Workers
from rvsel.errors import UsageError
from rvsel.postprocessing.finalize import GenomeWideStatistics, compute_genome_wide_statistics
from rvsel.results.cohort_table import build_cohort_table, collect_selected_variants
from rvsel.results.locus_tables import LOCUS_TABLES, LocusTables, make_locus_table
from rvsel.results.run_file import build_run_description
from rvsel.results.tables import SegmentTables, build_excluded_table
from rvsel.results.tsv import format_header, format_rows
from rvsel.settings.option import require_valid_usage
from rvsel.store.columns.column import OutputTable, Scale
from rvsel.store.columns.registry import get_column
from rvsel.store.file import StoreReader, open_store
from rvsel.store.schema import NESTED_VARIANTS, StoredTable, make_empty_excluded, make_empty_rows
from rvsel.streaming.diagnostics import check_counts

TABLE_SUFFIXES = {
    OutputTable.REGIONS: ".regions.tsv",
    OutputTable.VARIANTS: ".variants.tsv",
    OutputTable.EXCLUDED: ".excluded.tsv.gz",
    OutputTable.PATHS: ".paths.tsv",
    OutputTable.CARRIERS: ".carriers.tsv",
    OutputTable.FINEMAP: ".finemap.tsv",
    OutputTable.SIGNALS: ".signals.tsv",
    OutputTable.PRIORS: ".priors.tsv",
    OutputTable.COHORTS: ".cohorts.tsv",
}

TableName = TypeVar("TableName", bound=str)  # an `OutputTable`, or its value
Segment = TypeVar("Segment")


class Results:
    """The results of a finished run.

    Each table is a `pyarrow.Table` that is read on first access. Its `to_pandas()` gives a data frame.
    """

    def __init__(self, store: StoreReader, statistics: GenomeWideStatistics | None = None) -> None:
        self.store = store
        self.metadata = store.metadata
        self._statistics = statistics

    @property
    def statistics(self) -> GenomeWideStatistics:
        if self._statistics is None:
            self._statistics = compute_genome_wide_statistics(self.store)
        return self._statistics

    @cached_property
    def regions(self) -> pa.Table:
        """A row for every trait, region, mask and lambda."""
        return pa.concat_tables(self.pieces(OutputTable.REGIONS))

    @cached_property
    def variants(self) -> pa.Table:
        """A row for every variant of each region that reached selection."""
        return pa.concat_tables(self.pieces(OutputTable.VARIANTS))

    @cached_property
    def finemap(self) -> pa.Table:
        """A row for every trait and variant that is in a credible set, or has a `pip` of at least 0.01."""
        return pa.concat_tables(self.pieces(OutputTable.FINEMAP))

    @cached_property
    def signals(self) -> pa.Table:
        """A row for every independent signal."""
        return pa.concat_tables(self.pieces(OutputTable.SIGNALS))

    @cached_property
    def priors(self) -> pa.Table:
        """What was learnt of each trait's effects, and of how features change them."""
        return pa.concat_tables(self.pieces(OutputTable.PRIORS))

    @cached_property
    def cohorts(self) -> pa.Table:
        """Each cohort's effect of each selected variant and each signal's lead. Only a meta-analysis has them."""
        return pa.concat_tables(self.pieces(OutputTable.COHORTS))

    @cached_property
    def excluded(self) -> pa.Table:
        """The rare or listed variants that were excluded, with the reasons."""
        return pa.concat_tables(self.pieces(OutputTable.EXCLUDED))

    @cached_property
    def paths(self) -> pa.Table:
        """The complete forward paths. Only `Forward` has them."""
        return pa.concat_tables(self.pieces(OutputTable.PATHS))

    @cached_property
    def carriers(self) -> pa.Table:
        """The carriers of each selected variant. Only a run with `carriers=True` has them."""
        return pa.concat_tables(self.pieces(OutputTable.CARRIERS))

    @cached_property
    def run(self) -> dict[str, Any]:
        """The contents of PREFIX.run.json."""
        return build_run_description(self.metadata, self.statistics)

    def pieces(self, name: str) -> Iterator[pa.Table]:
        """Iterate over the table `name` one segment at a time, for runs too large for memory. The first is empty."""
        table = OutputTable(name)
        if table is OutputTable.PATHS and not self.metadata.schema.has_paths:
            raise UsageError("Only forward selection has paths.")
        if table is OutputTable.CARRIERS and not self.metadata.analysis.run.carriers:
            raise UsageError("This run did not store the carriers. Run it with carriers=True.")
        if table in LOCUS_TABLES:
            require_valid_usage(self.metadata.schema.flank is not None, f"Only --finemap locus has the table '{name}'.")
            batches = (self._build_locus_table(trait, table) for trait in chain([None], self.iterate_locus_tables()))
        elif table is OutputTable.COHORTS:
            batches = (batch for batch in self._build_cohort_tables())
        elif table is OutputTable.EXCLUDED:
            batches = (build_excluded_table(stored, self.metadata.traits) for stored in self._iterate_excluded())
        else:
            batches = (segment.build_table(table) for segment in self.iterate_segments())
        return (_convert_to_linear_scale(table, batch) for batch in batches)

    def iterate_segments(self) -> Iterator[SegmentTables]:
        """Yield an empty segment, which gives each table's columns, and then each segment that has rows."""
        genome_wide = self.statistics.rows
        cohort_effects = self.statistics.cohort_effects
        empty_rows = make_empty_rows(self.metadata.schema)
        yield SegmentTables(self.metadata, "", empty_rows, genome_wide.take_rows(slice(0)), None, cohort_effects)
        fine_mapping = self.statistics.fine_mapping
        first_row = 0
        first_variant = 0
        for segment, rows in self.store.read_tables(StoredTable.ROWS):
            stop_row = first_row + len(rows)
            stop_variant = first_variant + pc.sum(pc.list_value_length(rows[NESTED_VARIANTS])).as_py()
            patches = None
            if fine_mapping is not None:
                patches = (
                    fine_mapping.row_patches.take_range(first_row, stop_row),
                    fine_mapping.variant_patches.take_range(first_variant, stop_variant),
                )
            row_statistics = genome_wide.take_rows(slice(first_row, stop_row))
            yield SegmentTables(self.metadata, segment.contig, rows, row_statistics, patches, cohort_effects)
            first_row = stop_row
            first_variant = stop_variant

    def list_requested_tables(self) -> list[OutputTable]:
        """Return the tables that the run's settings request as files."""
        analysis = self.metadata.analysis
        tables = [OutputTable.REGIONS, OutputTable.VARIANTS, OutputTable.EXCLUDED]
        if self.metadata.schema.flank is not None:
            tables += LOCUS_TABLES
        if self.metadata.cohorts and self.metadata.schema.selects_variants:
            tables.append(OutputTable.COHORTS)
        if getattr(analysis.method, "paths", False):
            tables.append(OutputTable.PATHS)
        if analysis.run.carriers:
            tables.append(OutputTable.CARRIERS)
        return tables

    def write_tables(self, files: Mapping[TableName, IO[bytes]], workers: Workers | None = None) -> None:
        """Write each table that is named in `files` to its file as TSV, formatting the segments on `workers`."""
        workers = workers or Workers()
        row_files = {OutputTable(name): file for name, file in files.items()}
        excluded_file = row_files.pop(OutputTable.EXCLUDED, None)
        if locus_files := {table: row_files.pop(table) for table in LOCUS_TABLES if table in row_files}:
            _write_segments(
                segments=chain([None], self.iterate_locus_tables()),
                build_table=self._build_locus_table,
                files=locus_files,
                workers=workers,
            )
        if (cohort_file := row_files.pop(OutputTable.COHORTS, None)) is not None:
            _write_segments(
                segments=iter(self._build_cohort_tables()),
                build_table=lambda rows, _: rows,
                files={OutputTable.COHORTS: cohort_file},
                workers=workers,
            )
        if row_files:
            _write_segments(
                segments=self.iterate_segments(),
                build_table=SegmentTables.build_table,
                files=row_files,
                workers=workers,
            )
        if excluded_file is not None:
            _write_segments(
                segments=self._iterate_excluded(),
                build_table=lambda stored, _: build_excluded_table(stored, self.metadata.traits),
                files={OutputTable.EXCLUDED: excluded_file},
                workers=workers,
            )

    def check_matches(self) -> None:
        """Raise `DataError` if a complete run on files matched too few variants to be a valid result."""
        metadata = self.metadata
        if metadata.inputs and metadata.chunk is None:
            check_counts(self.statistics.counts, metadata.analysis.traits.allow_unmatched, self._iterate_excluded())

    def iterate_locus_tables(self) -> Iterator[LocusTables]:
        """Yield the tables of each trait, or nothing if each region was analysed alone."""
        statistics = self.statistics
        contigs = list(statistics.last_positions)
        for index, mapping in enumerate(statistics.fine_mapping.traits if statistics.fine_mapping else ()):
            yield LocusTables(self.metadata, index, mapping, contigs=contigs, cohort_effects=statistics.cohort_effects)

    def _build_locus_table(self, trait: LocusTables | None, table: OutputTable) -> pa.Table:
        """The table has no rows if `trait` is None."""
        return make_locus_table([], table, self.metadata) if trait is None else trait.build_table(table)

    def _build_cohort_tables(self) -> list[pa.Table]:
        """Return an empty table, which gives the columns, and then one with all rows."""
        effects = self.statistics.cohort_effects
        if effects is None:
            raise UsageError("Only a meta-analysis, with --scores, has the table 'cohorts'.")
        variants = collect_selected_variants(
            self.iterate_segments(),
            self.iterate_locus_tables(),
            traits=self.metadata.schema.traits,
            contigs=list(self.statistics.last_positions),
        )
        rows = build_cohort_table(variants, effects, self.metadata)
        return [rows[:0], rows]

    def _iterate_excluded(self) -> Iterator[pa.Table]:
        """Yield an empty stored table of excluded variants, which gives the columns, and then each segment's."""
        yield make_empty_excluded()
        for _, excluded in self.store.read_tables(StoredTable.EXCLUDED):
            yield excluded


def open_results(prefix: str | Path) -> Results:
    """Open the results that a run or a merge wrote under `prefix`."""
    return Results(open_store(prefix))


def _convert_to_linear_scale(table: OutputTable, rows: pa.Table) -> pa.Table:
    """A p-value that would underflow becomes the smallest normal float, never 0. `neg_log10_p` stays exact."""
    min_p = np.finfo(float).tiny
    for index, name in enumerate(rows.column_names):
        if get_column(table, name).scale is Scale.LOG_PROBABILITY:
            rows = rows.set_column(index, name, pc.max_element_wise(pc.exp(rows[name]), min_p, skip_nulls=False))
    return rows


def _write_segments(
    *,
    segments: Iterator[Segment],
    build_table: Callable[[Segment, OutputTable], pa.Table],
    files: Mapping[OutputTable, IO[bytes]],
    workers: Workers,
) -> None:
    """The first of `segments` is empty and gives the header lines. The others give the rows."""

    def format_segment(segment: Segment) -> list[memoryview]:
        return [format_rows(table, build_table(segment, table)) for table in files]

    empty_segment = next(segments)
    for table, file in files.items():
        file.write(format_header(build_table(empty_segment, table)))
    for texts in workers.map(format_segment, segments):
        for file, text in zip(files.values(), texts, strict=True):
            file.write(text)
