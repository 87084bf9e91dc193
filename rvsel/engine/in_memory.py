"""Analyse one region from arrays, through the same engine as a scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from rvsel.core.arrays import Floats
from rvsel.core.candidates import CandidateBlock, CandidateSites
from rvsel.core.contigs import HUMAN_CONTIG_NAMING
from rvsel.core.parallel import Workers
from rvsel.core.run_counts import RunCounts
from rvsel.core.trait_type import TraitType
from rvsel.core.variants import Variants
from rvsel.engine.null_models import NullModelCache
from rvsel.engine.records import iterate_records
from rvsel.engine.setup import PreparedAnalysis
from rvsel.engine.trait_source import CohortTraits
from rvsel.errors import DataError
from rvsel.genotypes.calls import COMMON, FILTER_REASONS, PASSED, Calls
from rvsel.genotypes.candidate_genotypes import FilteredCandidates, filter_with_candidates
from rvsel.genotypes.filters import FilterResult
from rvsel.genotypes.in_memory import to_numeric_array
from rvsel.settings.option import require_valid_usage
from rvsel.settings.run import AnalysisSettings
from rvsel.store.file import Record
from rvsel.store.metadata import RunMetadata
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile
from rvsel.streaming.variant_filter import create_variant_filter
from rvsel.traits.cohort import Cohort, SampleSet, Trait
from rvsel.traits.covariates import mark_independent_columns

_TRAIT_NAME = "trait"
_REGION_NAME = "region"


@dataclass(frozen=True)
class _SingleRegionSource:
    """A `RegionSource` of one region and one sample set."""

    variants: Variants
    has_weights: bool
    mask_names: tuple[str, ...] = ("all",)
    labels_by_mask: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def read_leading_variants(self, count: int) -> list[Variants]:
        """Return all variants, whatever `count` is: the region is the whole input."""
        return [self.variants]


def make_array_cohort(trait: ArrayLike, covariates: ArrayLike | None, sample_count: int) -> Cohort:
    """A sample with NaN in either array is left out. A trait of 0 and 1, or of 1 and 2, is binary."""
    values = to_numeric_array(trait, "trait's values").astype(np.float64)
    table = np.zeros((sample_count, 0))
    if covariates is not None:
        table = to_numeric_array(covariates, "covariates").astype(np.float64)
    if not values.shape == table.shape[:1] == (sample_count,) or np.isinf(values).any() or np.isinf(table).any():
        raise DataError(
            f"The trait and the covariates must have a finite number or NaN for each of {sample_count:,} samples."
        )
    columns = [np.ones(sample_count), *table.reshape(sample_count, -1).T]
    members = np.flatnonzero(~np.isnan([values, *columns]).any(axis=0))
    coded_trait = _encode_trait(values[members])
    independent = np.flatnonzero([True, *mark_independent_columns(list(columns[1:]), members)])
    sample_set = SampleSet(
        members=members,
        covariate_columns=tuple(columns[k] for k in independent),
        covariate_names=tuple(f"column {k - 1}" for k in independent),
        traits=(coded_trait,),
    )
    samples = np.arange(sample_count)
    return Cohort(
        samples=samples,
        ids=pa.array(samples).cast(pa.string()),
        sex=None,
        sample_sets=(sample_set,),
        trait_names=(_TRAIT_NAME,),
        sample_counts={"kept": len(members)},
    )


def _encode_trait(values: Floats) -> Trait:
    levels = np.unique(values).tolist()
    if len(levels) < 2:
        raise DataError("The trait is constant among the samples with no missing value.")
    if levels in ([0, 1], [1, 2]):
        return Trait(_TRAIT_NAME, values - levels[0], TraitType.BINARY)
    return Trait(_TRAIT_NAME, values, TraitType.QUANTITATIVE)


def analyse_calls(
    analysis: AnalysisSettings, calls: Calls, cohort: Cohort, weights: Floats | None
) -> tuple[RunMetadata, Record]:
    """Return the metadata and the only record of the region's store. `weights` has an entry for each variant."""
    limit_count = len(analysis.filters.max_maf) + len(analysis.filters.max_mac)
    require_valid_usage(limit_count == 1, "A single region takes one max_maf or max_mac.")
    require_valid_usage(
        not analysis.model.condition, "To condition a single region on a variant, add it to the covariates."
    )
    require_valid_usage(not analysis.run.chunk, "A single region cannot be split into chunks. Leave out chunk.")
    require_valid_usage(not analysis.method.feature_path, "prior_features needs genotype files. Use rvsel.scan.")
    require_valid_usage(not analysis.model.kinship_paths, "kinship needs the IDs of genotype files. Use rvsel.scan.")
    if weights is not None and (weights.shape != (len(calls),) or not (np.isfinite(weights) & (weights >= 0)).all()):
        raise DataError(f"The weights must be {len(calls):,} numbers that are not negative, one for each variant.")
    variant_filter = create_variant_filter(analysis.filters, HUMAN_CONTIG_NAMING)
    filtered, candidates = filter_with_candidates(variant_filter, calls, cohort.sample_sets[0].members)
    source = _SingleRegionSource(filtered.variants, has_weights=weights is not None)
    prepared = PreparedAnalysis(
        analysis, CohortTraits(NullModelCache(cohort, analysis.model, None, Workers())), source, Workers()
    )
    position = calls.sites.position
    batch = RegionBatch(
        sample_set=0,
        variants=filtered.variants,
        name=pa.array([_REGION_NAME]),
        mask=pa.array(source.mask_names),
        start=position[:1],
        end=position[-1:],
        offsets=np.array([0, len(filtered.variants)]),
        members=np.arange(len(filtered.variants)),
        weights=None if weights is None else weights[filtered.passed_rows],
    )
    checkpoint = Checkpoint(
        contig=calls.sites.contig,
        position=int(position[-1]),
        excluded=_build_excluded_table(calls, filtered),
        counts=_count_variants(filtered),
        last_position=int(position[-1]),
        progress=None,
    )
    tiles = [] if prepared.flank is None or not len(candidates.rows) else [_make_tile(calls, candidates)]
    [(record, _)] = iterate_records([*tiles, batch, checkpoint], prepared, Workers())
    return prepared.build_metadata(genotype_paths=None, chunk=None), record


def _make_tile(calls: Calls, candidates: FilteredCandidates) -> Tile:
    """All the given variants are the locus, the common ones too."""
    catalog = CandidateSites(
        sites=calls.sites.take(candidates.rows),
        alt_is_minor=candidates.alt_is_minor,
        duplicate_key=candidates.duplicate_key,
        labels=None,
        regions=None,
    )
    return Tile(
        contig=calls.sites.contig,
        start=int(calls.sites.position[0]),
        end=int(calls.sites.position[-1]),
        blocks_by_sample_set=[[CandidateBlock(catalog, candidates.genotypes)]],
        is_owned=True,
    )


def _count_variants(filtered: FilterResult) -> RunCounts:
    counts = RunCounts(variants=len(filtered.reason), regions=1)
    counts.filter_counts[0].update(FILTER_REASONS[reason] for reason in filtered.reason.tolist())
    return counts


def _build_excluded_table(calls: Calls, filtered: FilterResult) -> pa.Table:
    rows = np.flatnonzero(~np.isin(filtered.reason, (PASSED, COMMON)))
    sites = calls.sites.take(rows)
    return pa.table(
        {
            "sample_set": pa.nulls(len(rows), pa.int32()),
            "variant": sites.format_names(),
            "id": sites.id,
            "reason": pa.array(FILTER_REASONS).take(filtered.reason[rows]),
        }
    )
