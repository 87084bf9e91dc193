"""Run an analysis of files: read once, analyse batches in parallel, and yield a record for each finished segment."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from rvsel.core.parallel import Workers
from rvsel.core.run_counts import RunCounts
from rvsel.engine.inputs import OpenInputs, prepare_inputs
from rvsel.engine.records import iterate_records
from rvsel.genotypes.source import GenotypeSource
from rvsel.settings.run import AnalysisSettings
from rvsel.store.file import Record, StoreReader
from rvsel.store.metadata import ChunkMetadata, RunMetadata, SegmentMetadata
from rvsel.store.schema import StoredTable

# Receives the last position read, as text, and the fraction of the input that is done, if that is known.
ProgressCallback = Callable[[str, float | None], None]


class Scan:
    def __init__(self, analysis: AnalysisSettings, inputs: OpenInputs, workers: Workers) -> None:
        setup = prepare_inputs(analysis, inputs, workers)
        self._analysis = setup.prepared.analysis
        self._inputs = inputs
        self._source = setup.source
        self._workers = workers
        self._prepared = setup.prepared
        self._stream = setup.stream
        self._variant_filter = setup.variant_filter

    def build_metadata(self) -> RunMetadata:
        chunk = self._analysis.run.parse_chunk()
        chunk_metadata = None
        if chunk is not None:
            part, part_count = chunk
            chunk_metadata = ChunkMetadata(part=part, part_count=part_count, **self._stream.get_chunk_bounds(chunk))
        return self._prepared.build_metadata(self._source.paths, chunk_metadata)

    def iterate_records(self, after: SegmentMetadata | None, report_progress: ProgressCallback) -> Iterator[Record]:
        """Yield the records that follow the segment `after` of an interrupted run, or all records."""
        chunk = self._analysis.run.parse_chunk()
        is_whole_input = after is None and chunk is None
        if is_whole_input:
            self._stream.run_site_precheck(self._analysis.traits.allow_unmatched)
        events = self._stream.iterate_events(chunk, (after.contig, after.position) if after else None)
        for record, checkpoint in iterate_records(events, self._prepared, self._workers):
            yield record
            report_progress(f"{record.segment.contig}:{record.segment.last_position:,}", checkpoint.progress)
        if is_whole_input:
            self._variant_filter.warn_unmatched_lists()

    def make_last_record(self, store: StoreReader) -> Record | None:
        """Return what can only be computed from all the records of `store`, if anything."""
        feature_path = self._analysis.method.feature_path
        if feature_path is None and isinstance(self._inputs, GenotypeSource):
            return None
        records = list(store.read_records([StoredTable.FEATURES, StoredTable.COHORTS]))
        if not records or records[-1].tables:  # a finished run was resumed
            return None
        tables = {}
        if feature_path is not None:
            from rvsel.engine.prior_features import build_feature_table

            tables[StoredTable.FEATURES] = build_feature_table(store, feature_path, self._source.contig_naming)
        if not isinstance(self._inputs, GenotypeSource):
            from rvsel.engine.cohort_effects import build_cohort_table

            tables[StoredTable.COHORTS] = build_cohort_table(store, self._inputs, self._prepared.traits, self._workers)
        tables = {name: table for name, table in tables.items() if table is not None}
        segment = replace(records[-1].segment, counts=RunCounts(), permutation_min_log_p={}, outlier_tokens=[])
        return Record(segment, tables) if tables else None
