"""The set-up of a meta-analysis."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from rvsel.core.parallel import Workers
from rvsel.engine.pooled_traits import PooledTraits
from rvsel.engine.setup import PreparedAnalysis, PreparedScan, expand_condition_files, get_flank
from rvsel.genotypes.lookup import find_named_variants
from rvsel.meta.inputs import ScoreInputs
from rvsel.meta.labels import ExportedLabels
from rvsel.meta.pool import PooledBlockFilter, PooledCalls, pool_variants
from rvsel.settings.run import AnalysisSettings
from rvsel.streaming.region_stream import RegionStream
from rvsel.streaming.variant_filter import create_variant_filter

log = logging.getLogger(__name__)


def prepare_meta_analysis(
    analysis: AnalysisSettings, inputs: ScoreInputs, workers: Workers, timeout_seconds: float | None
) -> PreparedScan:
    """The counterpart of `prepare_scan` for --scores."""
    assert analysis.scores is not None
    pool = inputs.pool
    analysis = replace(
        expand_condition_files(analysis),
        scores=replace(analysis.scores, trait_map=inputs.trait_map),
        # An export lacks the listed variants that are monomorphic in its cohort, or below its --min-cell.
        traits=replace(analysis.traits, allow_unmatched=True),
    )
    sources_by_sample_set = inputs.sources_by_sample_set
    conditioned = {}
    if analysis.model.condition:
        conditioned = find_named_variants(pool, PooledBlockFilter.make_request(), analysis.model.condition, workers)
        log.info("Conditioning on %s.", ", ".join(conditioned))
    leads_by_sample_set = [
        [
            pool_variants(calls, sources)[1].take(np.array([row]))
            for calls, row in conditioned.values()
            if isinstance(calls, PooledCalls)
        ]
        for sources in sources_by_sample_set
    ]
    names = pa.array(list(conditioned), pa.string()) if conditioned else None
    variant_filter = create_variant_filter(analysis.filters, pool.contig_naming, names)
    labelled_sources = [source for source in pool.sources if source.archive.manifest.labels]
    stream = RegionStream(
        pool,
        PooledBlockFilter(sources_by_sample_set, variant_filter),
        analysis.regions,
        workers,
        timeout_seconds,
        flank=get_flank(analysis, timeout_seconds),
        exported_labels=ExportedLabels(labelled_sources) if labelled_sources and not analysis.regions.anno else None,
    )
    traits = PooledTraits(inputs, analysis.model, leads_by_sample_set)
    return PreparedScan(PreparedAnalysis(analysis, traits, stream, workers), pool, stream, variant_filter)
