"""The `Scorer` of a meta-analysis."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from rvsel.core.arrays import Bools, Floats, Floats32, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.variants import PooledVariants, Variants
from rvsel.meta.calibrator import PooledCalibrator, pool_scores_covariance
from rvsel.meta.carrier_model import compute_sums_log_p, make_carrier_terms
from rvsel.meta.cohort_variants import CohortVariants, VariantKeys
from rvsel.meta.effects import compute_log_p
from rvsel.meta.model import PooledLead, PooledModel
from rvsel.meta.pool import PooledCandidates
from rvsel.meta.products import screen_regions
from rvsel.meta.source import ScoreSource
from rvsel.meta.trait_scores import TraitScores, divide_or_zero
from rvsel.models.linear import solve_least_squares
from rvsel.scores.burden_effects import approximate_log_odds_ratios
from rvsel.scores.burdens import (
    RegionMembers,
    compute_normal_burdens_log_p,
    find_uncertain_burdens,
    sum_weighted_values,
)
from rvsel.scores.single_variants import Directions, condition_single_scores
from rvsel.scores.statistics import ScoreStatistics, VariantSummary

_MIN_REMAINING_FRACTION = 1e-3  # of a candidate's variance, given --condition


class PooledSampleSet:
    """The union of one sample set from each of some cohorts. Any thread may use it."""

    def __init__(self, sources: Sequence[ScoreSource]) -> None:
        self.sources = sources
        self._variants: weakref.WeakKeyDictionary[PooledVariants, CohortVariants] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def locate_variants(self, variants: Variants) -> CohortVariants:
        """The result is kept as long as `variants` exist, because every trait needs it."""
        with self._lock:
            located = None if variants.pooled is None else self._variants.get(variants.pooled)
        if located is None:
            located = CohortVariants(self.sources, VariantKeys.from_variants(variants))
            if variants.pooled is not None:
                with self._lock:
                    self._variants[variants.pooled] = located
        return located


@dataclass(frozen=True, eq=False)
class PooledDesign:
    sample_count: int
    mean_variance: float
    has_unit_variance: bool


class PooledRegion(NamedTuple):
    scorer: "PooledScorer"  # that made it
    scores: TraitScores
    summary: VariantSummary


@dataclass(frozen=True, eq=False)
class _LeadCovariance:
    """`projection` is that of the lead on the leads of `scorer`."""

    scorer: "PooledScorer"
    lead: PooledLead
    projection: Floats
    score: float
    variance: float

    def compute_covariances(self, variants: Variants) -> Floats:
        model = self.scorer.model
        others = TraitScores.read_scores(model.trait, self.scorer.sample_set.locate_variants(variants))
        return (self.lead.compute_covariances(others) - model.project_on_leads(others) @ self.projection).sum(axis=0)

    def compute_block_covariances(self, block: CandidateBlock) -> Floats:
        return self.compute_covariances(_get_candidates(block))


@dataclass(frozen=True, eq=False)
class PooledScorer:
    """The methods are documented in `Scorer`."""

    sample_set: PooledSampleSet
    model: PooledModel
    design: PooledDesign
    # The leads that were added to any scorer of the trait, by contig and key. Each holds its row of the flanks.
    _leads: weakref.WeakValueDictionary[tuple[str, int], PooledLead] = field(
        default_factory=weakref.WeakValueDictionary
    )

    @property
    def is_normal(self) -> bool:
        return self.model.trait.is_normal

    def estimate_remaining_variance(self, chi_square: float) -> float:
        return self.model.estimate_remaining_variance(chi_square)

    def add_leads(self, leads: Sequence[Variants]) -> "PooledScorer":
        model = PooledModel(self.model.trait, (*self.model.leads, *map(self._get_lead, leads)))
        return replace(self, model=model, design=replace(self.design))

    def read_scores(self, variants: Variants) -> TraitScores:
        return self.model.read_scores(self.sample_set.locate_variants(variants))

    def compute_scores(self, variants: Variants) -> Floats:
        return self.read_scores(variants).pooled_score

    def compute_single_log_p(self, variants: Variants, conditioning: Directions | None = None) -> Floats:
        scores = self.read_scores(variants)
        score, variance = condition_single_scores(
            scores.pooled_score,
            scores.pooled_variance,
            scores.cohort_variance.sum(axis=0),
            conditioning,
            self.estimate_remaining_variance,
        )
        return compute_log_p(scores, score, variance)

    def make_lead_covariance(self, lead: Variants) -> _LeadCovariance:
        pooled_lead = self._get_lead(lead)
        projection = self.model.project_on_leads(pooled_lead.scores).sum(axis=0)[0]
        variance = float(pooled_lead.scores.pooled_variance[0])
        return _LeadCovariance(
            scorer=self,
            lead=pooled_lead,
            projection=projection,
            score=float(self.model.condition_scores(pooled_lead.scores).pooled_score[0]),
            variance=max(variance - float(projection @ projection), 1e-6 * variance, 1e-300),
        )

    def score_candidates(
        self, block: CandidateBlock, scorers: Sequence["PooledScorer"], conditioned_count: int
    ) -> Iterator[tuple[Floats, Floats32]]:
        """As from genotypes, the bound on a variance is adjusted only for the intercept and for --condition."""
        for scorer in scorers:
            scores = scorer.read_scores(_get_candidates(block))
            trait = scores.trait
            records = scores.variants.records
            squared_mean = np.square(records["dose_sum"], dtype=np.float64) / trait.sample_counts[:, None]
            centered = scores.stored_carrier_variance * (1 - divide_or_zero(squared_mean, records["squared_dose_sum"]))
            bound = np.maximum(centered * np.square(trait.weights)[:, None], scores.cohort_variance).sum(axis=0)
            variance = np.maximum(
                bound - np.square(scores.lead_projection).sum(axis=1), _MIN_REMAINING_FRACTION * bound
            )
            yield scores.pooled_score, variance.astype(np.float32)

    def compute_batch_statistics(
        self, variants: Variants, scores: Floats, regions: RegionMembers, burdens: RegionMembers
    ) -> tuple[Floats, Floats]:
        """A region that is not within an exported region of every cohort is left to `make_region`."""
        trait_scores = self.read_scores(variants)
        products, is_complete = trait_scores.variants.read_region_products(regions)
        for region in np.flatnonzero(~is_complete).tolist():
            trait_scores.variants.check_reach(regions.variant[regions.first[region] : regions.stop[region]])
        complete = regions._replace(stop=np.where(is_complete, regions.stop, regions.first))
        return screen_regions(products, trait_scores.scale, trait_scores.lead_projection, scores, complete, burdens)

    def compute_burdens_log_p(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> Floats:
        log_p = compute_normal_burdens_log_p(score, variance)
        if self.is_normal:
            return log_p
        unit_dose_variance = sum_weighted_values(burdens, variants.carriers.mean_dose)
        unit_dose_variance *= self.design.sample_count * self.design.mean_variance
        indexes = find_uncertain_burdens(
            score, variance, log_p, unit_dose_variance, self.model.trait.max_absolute_residual
        )
        if len(indexes):
            scores = self.read_scores(variants)
            uncertain = burdens.take_regions(indexes)
            products, is_complete = scores.variants.read_region_products(uncertain)
            log_p[indexes] = compute_sums_log_p(
                make_carrier_terms(scores),
                products if is_complete.all() else scores.variants.products,
                scores.scale,
                uncertain,
                score[indexes],
                variance[indexes],
                True,
            )
        return log_p

    def estimate_burden_effects(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        scores = self.read_scores(variants)
        has_variance: Bools = variance > 0
        burdens = burdens.take_regions(np.flatnonzero(has_variance))
        estimates = np.full((2, len(score)), np.nan)
        if scores.trait.counts_cases:
            dose_sum, expected = (
                sum_weighted_values(burdens, values.sum(axis=0))
                for values in (scores.dose_sums, scores.expected_case_doses)
            )
            estimates[:, has_variance] = approximate_log_odds_ratios(
                score[has_variance], variance[has_variance], scores.trait.count_trials(dose_sum, expected), expected
            )
        else:
            raw_score = sum_weighted_values(burdens, scores.raw_score.sum(axis=0))
            model = self.model
            estimates[:, has_variance] = solve_least_squares(
                raw_score, raw_score, variance[has_variance], model.raw_sum_of_squares, model.degrees_of_freedom - 1
            )[:2]
        return estimates[0], estimates[1]

    def make_region(self, variants: Variants, members: Ints, custom_weights: Floats | None = None) -> PooledRegion:
        assert variants.pooled is not None
        located = CohortVariants(self.sample_set.sources, VariantKeys.from_variants(variants).take_rows(members))
        scores = self.model.read_scores(located)
        _, first_rows, group = np.unique(variants.pooled.duplicate_key[members], return_index=True, return_inverse=True)
        summary = VariantSummary(
            covariance=pool_scores_covariance(scores),
            sample_count=self.design.sample_count,
            mean_residual_variance=self.design.mean_variance,
            maf=variants.maf[members],
            dose_sums=variants.pooled.dose_sum[members],
            carrier_counts=scores.carrier_counts.sum(axis=0),
            first_duplicate=first_rows[group],
            group_sizes=np.ones(len(members), np.int64),
            custom_weights=custom_weights,
        )
        return PooledRegion(self, scores, summary)

    def score_region(self, region: PooledRegion) -> tuple[ScoreStatistics, PooledCalibrator]:
        scores = region.scores if region.scorer is self else self.model.read_scores(region.scores.variants)
        calibrator = PooledCalibrator(self.model, scores, region.summary)
        return calibrator.statistics, calibrator

    def rescore_region(self, calibrator: PooledCalibrator) -> tuple[ScoreStatistics, PooledCalibrator]:
        scores = self.model.read_scores(calibrator.scores.variants)
        summary = replace(calibrator.summary, covariance=pool_scores_covariance(scores))
        return self.score_region(PooledRegion(self, scores, summary))

    def _get_lead(self, lead: Variants) -> PooledLead:
        keys = VariantKeys.from_variants(lead)
        key = (keys.contig, int(keys.key[0]))
        pooled_lead = self._leads.get(key)
        if pooled_lead is None:
            pooled_lead = PooledLead(
                TraitScores.read_scores(self.model.trait, CohortVariants(self.sample_set.sources, keys))
            )
            self._leads[key] = pooled_lead
        return pooled_lead


def _get_candidates(block: CandidateBlock) -> Variants:
    return cast(PooledCandidates, block.genotypes).variants
