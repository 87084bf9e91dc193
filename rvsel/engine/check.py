"""Report in seconds what a run would analyse, and raise its input errors, before a cluster job is spent on it."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.parallel import Workers
from rvsel.core.run_counts import ABSENT_REASON, PASSED_STATUS, Diagnostic, RunCounts
from rvsel.engine.check_report import CheckReport, MatchCounts, TraitReport
from rvsel.engine.inputs import OpenInputs, prepare_inputs
from rvsel.engine.trait_source import TraitSource
from rvsel.errors import DataError
from rvsel.settings.run import AnalysisSettings
from rvsel.streaming.diagnostics import check_counts, check_matches
from rvsel.streaming.events import Checkpoint, RegionBatch
from rvsel.streaming.region_stream import RegionStream
from rvsel.streaming.site_precheck import SitePrecheck

log = logging.getLogger(__name__)

TRIAL_TIMEOUT_SECONDS = 2.0
_MIN_VARIANTS_FOR_ERROR = 100  # a poor match among fewer variants before the timeout is only a warning


def check_analysis(analysis: AnalysisSettings, inputs: OpenInputs, workers: Workers) -> CheckReport:
    """Set up as a scan does, and read the genotypes for `TRIAL_TIMEOUT_SECONDS` without computing statistics."""
    setup = prepare_inputs(analysis, inputs, workers, TRIAL_TIMEOUT_SECONDS)
    allow_unmatched = setup.prepared.analysis.traits.allow_unmatched
    source = setup.source
    stream = setup.stream
    traits = setup.prepared.traits
    cohort = traits.description
    if source.is_stream:
        stream.get_chunk_bounds(analysis.run.parse_chunk())  # fails at once; on a file it could take a whole pass
    precheck = stream.run_site_precheck(allow_unmatched)
    trial = _TrialScan(stream, traits)
    if stream.timeout_position is None:
        check_counts(trial.counts, allow_unmatched, trial.absent_tables)
    elif precheck is None:
        trial.validate_partial_scan(allow_unmatched)

    contigs = tuple(source.estimate_workload(workers) if stream.is_seekable else trial.contigs)
    if analysis.traits.pred and stream.timeout_position is not None:
        for contig in filter(stream.has_regions_on, contigs):
            traits.validate_contig(contig)
    region_contigs = set(stream.get_region_contigs())
    knows_all_contigs = stream.timeout_position is None or stream.is_seekable
    return CheckReport(
        genotypes=source.label,
        samples=dict(cohort.sample_counts),
        traits=tuple(
            TraitReport(
                name=trait.name,
                samples=trait.sample_count,
                type=trait.type,
                cases=trait.case_count,
                covariates=trait.covariates,
            )
            for trait in cohort.traits
        ),
        skipped_traits=dict(cohort.skipped_traits),
        relatives=None if cohort.relatedness is None else cohort.relatedness.format_text(),
        contigs=contigs,
        contigs_without_regions=tuple(
            contig
            for contig in contigs
            if region_contigs and source.contig_naming.get_chromosome_key(contig) not in region_contigs
        ),
        regions_on_other_contigs=trial.counts.regions_on_other_contigs if knows_all_contigs else None,
        sites=None if precheck is None else _count_site_matches(precheck),
        trial=trial.count_matches(),
        filter_counts=dict(trial.counts.get_filter_counts(0)),
        timeout_position=stream.timeout_position,
    )


class _TrialScan:
    """Consumes the events of `stream`, which may time out, and counts them."""

    def __init__(self, stream: RegionStream, traits: TraitSource) -> None:
        self._stream = stream
        self.counts = RunCounts()
        self.contigs: dict[str, None] = {}
        self.absent_tables: list[pa.Table] = []
        self._members_by_mask = np.zeros(len(stream.mask_names), np.int64)
        self._matched_region_count = 0
        for event in stream.iterate_events():
            if isinstance(event, Checkpoint):
                self._add_checkpoint(event)
            elif isinstance(event, RegionBatch) and event.sample_set == 0:
                self._add_batch(event)
                traits.validate_contig(event.variants.sites.contig)
        self.counts.absent_variants = sum(map(len, self.absent_tables))

    def _add_batch(self, batch: RegionBatch) -> None:
        variant_counts = np.diff(batch.offsets).reshape(-1, len(self._members_by_mask))
        self._members_by_mask += variant_counts.sum(axis=0)
        self._matched_region_count += int(variant_counts.any(axis=1).sum())

    def _add_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.counts.add_counts(checkpoint.counts)
        self.contigs[checkpoint.contig] = None
        is_absent = pc.equal(checkpoint.excluded["reason"], ABSENT_REASON)
        if self._stream.timeout_position:  # a listed variant beyond the last position read may be in the file
            is_absent = pc.and_(is_absent, pc.less_equal(checkpoint.excluded["position"], checkpoint.last_position))
        self.absent_tables.append(checkpoint.excluded.filter(is_absent))

    def validate_partial_scan(self, allow_unmatched: bool) -> None:
        # The genes of --gene may lie beyond the timeout.
        counts = replace(self.counts, diagnostics=self.counts.diagnostics | {Diagnostic.REQUESTED_GENE: []})
        checked_count = counts.variants + counts.absent_variants
        try:
            check_matches(counts, allow_unmatched, self.absent_tables)
        except DataError as error:
            if checked_count >= _MIN_VARIANTS_FOR_ERROR:
                raise DataError(f"In the part of the genotypes that was read: {error}") from error
            log.warning(
                "Only %d variants were checked before the %g s timeout; %d are required to report an error: %s",
                checked_count,
                TRIAL_TIMEOUT_SECONDS,
                _MIN_VARIANTS_FOR_ERROR,
                error,
            )

    def count_matches(self) -> MatchCounts:
        return MatchCounts(
            regions=self.counts.regions,
            regions_with_variants=self._matched_region_count,
            variants=self.counts.get_filter_counts(0)[PASSED_STATUS],
            absent=self.counts.absent_variants,
            masks=dict(zip(self._stream.mask_names, self._members_by_mask.tolist(), strict=True)),
        )


def _count_site_matches(precheck: SitePrecheck) -> MatchCounts:
    counts = precheck.counts
    return MatchCounts(
        regions=counts.regions,
        regions_with_variants=precheck.matched_region_count,
        variants=counts.variants,
        absent=counts.absent_variants,
        masks={name: counts.members_by_mask[name] for name in precheck.mask_names},
    )
