"""The `Scorer` that has the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.carriers import Carriers, join_carriers, take_carriers
from rvsel.core.variants import Variants
from rvsel.models.base import NullModel
from rvsel.models.design import Design
from rvsel.models.products import compute_scores, sum_doses_by_sample
from rvsel.scores.batch_skat import compute_batch_statistics
from rvsel.scores.burden_effects import estimate_burden_effects
from rvsel.scores.burdens import RegionMembers, compute_burdens_log_p
from rvsel.scores.genotype_calibrator import GenotypeCalibrator
from rvsel.scores.genotype_region import GenotypeRegion, make_genotype_region
from rvsel.scores.single_variants import Directions, compute_single_log_p, compute_variance_terms
from rvsel.scores.statistics import ScoreStatistics

_MIN_REMAINING_FRACTION = 1e-3  # of a variance, which is more than its rounding error
_MIN_CORRECTED_CHI_SQUARE = 6.0  # among relatives, a candidate above this gets its exact variance
_TRAITS_PER_PRODUCT = 8  # which share the work of unpacking common variants


@dataclass(frozen=True, eq=False)
class _GenotypeLead:
    score: float
    variance: float
    weighted_doses: Floats  # adjusted for the covariates

    def compute_covariances(self, variants: Variants) -> Floats:
        return compute_scores(variants.carriers, self.weighted_doses)

    def compute_block_covariances(self, block: CandidateBlock) -> Floats:
        return block.genotypes.multiply_doses(self.weighted_doses[None])[0]


@dataclass(frozen=True, eq=False)
class GenotypeScorer:
    """The methods are documented in `Scorer`."""

    model: NullModel

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def is_normal(self) -> bool:
        return self.model.is_normal

    def estimate_remaining_variance(self, chi_square: float) -> float:
        return self.model.estimate_remaining_variance(chi_square)

    def add_leads(self, leads: Sequence[Variants]) -> "GenotypeScorer":
        carriers = join_carriers([_impute_missing_calls(lead.carriers) for lead in leads])
        return GenotypeScorer(self.model.add_variants(carriers))

    def compute_scores(self, variants: Variants) -> Floats:
        return self.model.compute_scores(variants.carriers)

    def compute_single_log_p(self, variants: Variants, conditioning: Directions | None = None) -> Floats:
        return compute_single_log_p(variants.carriers, self.model, conditioning)

    def make_lead_covariance(self, lead: Variants) -> _GenotypeLead:
        doses = sum_doses_by_sample(lead.carriers, np.ones(1), self.design.sample_count)
        weighted_doses = self.design.apply_projection(doses)
        return _GenotypeLead(float(doses @ self.model.residual), float(doses @ weighted_doses), weighted_doses)

    def score_candidates(
        self, block: CandidateBlock, scorers: Sequence["GenotypeScorer"], conditioned_count: int
    ) -> Iterator[tuple[Floats, Floats32]]:
        variance_by_design: dict[Design, Floats32] = {}
        for first in range(0, len(scorers), _TRAITS_PER_PRODUCT):
            models = [scorer.model for scorer in scorers[first : first + _TRAITS_PER_PRODUCT]]
            scores = block.genotypes.multiply_doses(np.stack([model.residual for model in models]))
            for model, score in zip(models, scores, strict=True):
                if model.design not in variance_by_design:
                    variance_by_design[model.design] = _bound_variance(block, model.design, conditioned_count)
                yield score, _correct_for_relatives(block, model.design, score, variance_by_design[model.design])

    def compute_batch_statistics(
        self, variants: Variants, scores: Floats, regions: RegionMembers, burdens: RegionMembers
    ) -> tuple[Floats, Floats]:
        return compute_batch_statistics(variants.carriers, self.design, scores, regions, burdens)

    def compute_burdens_log_p(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> Floats:
        return compute_burdens_log_p(variants.carriers, burdens, self.model, score, variance)

    def estimate_burden_effects(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        return estimate_burden_effects(variants.carriers, burdens, self.model, score, variance)

    def make_region(self, variants: Variants, members: Ints, custom_weights: Floats | None = None) -> GenotypeRegion:
        carriers = take_carriers(variants.carriers, members)
        return make_genotype_region(carriers, variants.maf[members], self.design, custom_weights)

    def score_region(self, region: GenotypeRegion) -> tuple[ScoreStatistics, GenotypeCalibrator]:
        statistics = region.compute_statistics(self.model)
        return statistics, GenotypeCalibrator(region, self.model, statistics.scores)

    def rescore_region(self, calibrator: GenotypeCalibrator) -> tuple[ScoreStatistics, GenotypeCalibrator]:
        return calibrator.apply_model(self.model)


def _bound_variance(block: CandidateBlock, design: Design, conditioned_count: int) -> Floats32:
    """The last covariates of `design` are up to `conditioned_count` variants, which can explain most of a candidate."""
    variance = block.genotypes.compute_centered_squares(design.variance)
    if conditioned_count:
        columns = design.basis[:, max(1, design.covariate_count - conditioned_count) :]
        weights = design.convert_to_sample_weights(columns * design.variance[:, None])
        explained = np.square(block.genotypes.multiply_doses(weights.T.copy())).sum(axis=0)
        variance = np.maximum(variance - explained, _MIN_REMAINING_FRACTION * variance)
    return variance.astype(np.float32)


def _correct_for_relatives(block: CandidateBlock, design: Design, score: Floats, variance: Floats32) -> Floats32:
    """Return `variance`, which ignores the relatives among a candidate's carriers, corrected where `score` is large."""
    if design.whitening is None:
        return variance
    indexes = np.flatnonzero(np.square(score) > _MIN_CORRECTED_CHI_SQUARE * variance)
    corrected = variance.copy()
    if len(indexes):
        squares, low_rank = compute_variance_terms(block.genotypes.take_variants(indexes).carriers, design)
        corrected[indexes] = np.maximum(squares - np.square(low_rank).sum(axis=1), _MIN_REMAINING_FRACTION * squares)
    return corrected


def _impute_missing_calls(variant: Carriers) -> Carriers:
    """Return the only variant of `variant`, with an entry of the mean dose in place of each missing call."""
    sample = np.concatenate([variant.sample, variant.missing_sample])
    dose = np.concatenate([variant.dose, np.full(len(variant.missing_sample), variant.mean_dose[0], np.float32)])
    order = np.argsort(sample, kind="stable")
    return variant._replace(
        start=np.array([0, len(sample)]),
        sample=sample[order],
        dose=dose[order],
        missing_start=np.zeros(2, np.int64),
        missing_sample=sample[:0],
    )
