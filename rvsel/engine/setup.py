"""The set-up that a scan, `rvsel check` and `analyse_region` share, so that all raise the same errors."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Protocol

import pyarrow as pa

from rvsel.core.parallel import Workers
from rvsel.core.variants import Variants
from rvsel.engine.conditioned_models import ConditionedModels
from rvsel.engine.config import BatchConfig
from rvsel.engine.null_models import NullModelCache
from rvsel.engine.provenance import build_run_metadata
from rvsel.engine.trait_source import CohortTraits, TraitSource
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import GenotypeSource, VariantSource
from rvsel.kinship.load import load_relatedness
from rvsel.methods.registry import make_method
from rvsel.settings.option import require_valid_usage
from rvsel.settings.run import AnalysisSettings
from rvsel.store.metadata import ChunkMetadata, RunMetadata
from rvsel.store.relatedness import RelatednessSummary
from rvsel.streaming.block_filter import GenotypeBlockFilter
from rvsel.streaming.events import RegionBatch
from rvsel.streaming.region_stream import RegionStream
from rvsel.streaming.variant_filter import create_variant_filter
from rvsel.traits.load import load_cohort

log = logging.getLogger(__name__)


class RegionSource(Protocol):
    """What the set-up needs to know of the regions. `RegionStream` has these members."""

    @property
    def mask_names(self) -> tuple[str, ...]: ...

    @property
    def labels_by_mask(self) -> Mapping[str, tuple[str, ...]]: ...

    @property
    def has_weights(self) -> bool: ...

    def read_leading_variants(self, count: int, /) -> list[Variants]: ...


class PreparedAnalysis:
    """A method with the traits that it analyses. Creating it raises `UsageError` if the method lacks an input."""

    def __init__(
        self, analysis: AnalysisSettings, traits: TraitSource, regions: RegionSource, workers: Workers
    ) -> None:
        self.analysis = analysis
        self.traits = traits
        self._regions = regions
        self._workers = workers
        self._method = make_method(analysis.method)
        require_valid_usage(
            regions.has_weights or not self._method.needs_custom_weights,
            "--weights own needs weights: a SAIGE group file's, --weights-col or --weights-file.",
        )
        self.flank = self._method.flank
        self.conditioned_models = ConditionedModels(*traits.max_basis_shape)
        self._mask_names = pa.array(regions.mask_names, pa.string())
        self._list_sample_ids = cache(traits.list_sample_ids)

    def make_batch_config(self, batch: RegionBatch) -> BatchConfig:
        """Only the main thread may call this: it refits the null models where a contig has its own predictions."""
        return BatchConfig(
            method=self._method,
            mask_names=self._mask_names,
            seed=self.analysis.model.seed,
            traits=self.traits.get_fitted_traits(batch.variants.sites.contig, batch.sample_set),
            sparsity=self._sparsities[batch.sample_set],
            sample_ids=self._list_sample_ids(batch.sample_set) if self.analysis.run.carriers else None,
        )

    def build_metadata(self, genotype_paths: tuple[str, ...] | None, chunk: ChunkMetadata | None) -> RunMetadata:
        """`genotype_paths` is None for arrays in memory, and `chunk` is None for a whole run."""
        return build_run_metadata(
            analysis=self.analysis,
            method=self._method,
            cohort=self.traits.description,
            mask_names=self._regions.mask_names,
            labels_by_mask=self._regions.labels_by_mask,
            sparsities=self._sparsities,
            genotype_paths=genotype_paths,
            chunk=chunk,
        )

    @cached_property
    def _sparsities(self) -> list[float | None]:
        """By sample set. Choosing them reads genotypes and cannot fail on its own, so `check` does not."""
        if self._method.needs_sparsity and self._method.sparsity is None:
            return self.traits.choose_sparsities(self._regions.read_leading_variants, self._workers)
        return [self._method.sparsity] * len({trait.sample_set for trait in self.traits.description.traits})


@dataclass(frozen=True)
class PreparedScan:
    prepared: PreparedAnalysis
    source: VariantSource
    stream: RegionStream
    variant_filter: VariantFilter


class FittedCohort(NamedTuple):
    analysis: AnalysisSettings  # see `expand_condition_files`
    null_models: NullModelCache
    variant_filter: VariantFilter
    relatedness: RelatednessSummary


def prepare_scan(
    analysis: AnalysisSettings, source: GenotypeSource, workers: Workers, timeout_seconds: float | None
) -> PreparedScan:
    """See `inputs.prepare_inputs`."""
    analysis, null_models, variant_filter, relatedness = fit_cohort(
        analysis, source, workers, skips_search=timeout_seconds is not None
    )
    stream = RegionStream(
        source,
        GenotypeBlockFilter(null_models.cohort, variant_filter),
        analysis.regions,
        workers,
        timeout_seconds,
        flank=get_flank(analysis, timeout_seconds),
        # With predictions, each contig has its own null models.
        groups_contigs=timeout_seconds is None and not analysis.traits.pred,
    )
    return PreparedScan(
        PreparedAnalysis(analysis, CohortTraits(null_models, relatedness), stream, workers),
        source,
        stream,
        variant_filter,
    )


def fit_cohort(
    analysis: AnalysisSettings,
    source: GenotypeSource,
    workers: Workers,
    *,
    skips_search: bool = False,
    is_export: bool = False,
) -> FittedCohort:
    """Read the traits, the variants of --condition and the related pairs, and fit the null models."""
    cohort = load_cohort(analysis.traits, source.samples, workers)
    analysis = expand_condition_files(analysis)
    conditioned_names = None
    conditioned_doses = None
    if analysis.model.condition:
        from rvsel.genotypes.lookup import fetch_doses

        request = ReadRequest(samples=cohort.samples, sex=cohort.sex)
        conditioned_names, conditioned_doses = fetch_doses(source, request, analysis.model.condition, workers)
        log.info("Conditioning on %s.", ", ".join(conditioned_names.to_pylist()))
    relatedness, summary = load_relatedness(analysis, source, cohort, workers, skips_search)
    if is_export and relatedness is not None:  # each trait's heritability gives it its own LD
        cohort = cohort.separate_traits()
    null_models = NullModelCache(cohort, analysis.model, conditioned_doses, workers, relatedness)
    return FittedCohort(
        analysis, null_models, create_variant_filter(analysis.filters, source.contig_naming, conditioned_names), summary
    )


def expand_condition_files(analysis: AnalysisSettings) -> AnalysisSettings:
    """The stored settings hold the names, so that `--resume` and `merge` detect a change to a file of them."""
    if not analysis.model.condition:
        return analysis
    from rvsel.genotypes.lookup import expand_name_files

    return replace(analysis, model=replace(analysis.model, condition=expand_name_files(analysis.model.condition)))


def get_flank(analysis: AnalysisSettings, timeout_seconds: float | None) -> int | None:
    """Return the flank of the stream, which has none in a pass with a timeout."""
    return make_method(analysis.method).flank if timeout_seconds is None else None
