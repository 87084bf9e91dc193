"""One trait's statistics of some variants in each cohort, for the pooled minor allele and on a common scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.core.trait_type import TraitType
from rvsel.meta.cohort_variants import CohortVariants
from rvsel.meta.cohorts import CohortTrait
from rvsel.meta.source import ScoreSource
from rvsel.models.cox import count_poisson_trials
from rvsel.score_files.manifest import TraitFit

_MIN_PROBABILITY = 1e-9
_MIN_RISK_RATIO = 0.2  # by which a linear shift of the expected cases, or controls, may lower them
# A variant with less of its variance left is explained by the leads, up to the rounding of the stored products.
_MIN_RETAINED_FRACTION = 1e-4


@dataclass(frozen=True, eq=False)
class PooledTrait:
    """One trait on one contig. Arrays have an entry for each cohort that has the trait."""

    sources: Sequence[ScoreSource]
    members: Sequence[CohortTrait]
    fits: Sequence[TraitFit]
    is_normal: bool

    @property
    def counts_cases(self) -> bool:
        return self.members[0].description.type is not TraitType.QUANTITATIVE

    @property
    def is_survival(self) -> bool:
        return self.members[0].description.type is TraitType.SURVIVAL

    def count_trials(self, dose_sum: Floats, expected_case_dose: Floats) -> Floats:
        """See `CaseModel.count_trials`."""
        return count_poisson_trials(dose_sum, expected_case_dose) if self.is_survival else dose_sum

    @lazy_property
    def sample_counts(self) -> Floats:
        return np.array([source.sample_count for source in self.sources], np.float64)

    @lazy_property
    def case_fractions(self) -> Floats:
        return np.array([member.description.case_count or 0 for member in self.members]) / self.sample_counts

    @lazy_property
    def mean_variances(self) -> Floats:
        return np.array([fit.mean_variance for fit in self.fits])

    @lazy_property
    def degrees_of_freedom(self) -> Floats:
        return self.sample_counts - [max(1, source.description.covariate_count) for source in self.sources]

    @lazy_property
    def effect_scales(self) -> Floats:
        return np.array([fit.effect_scale for fit in self.fits])

    @lazy_property
    def weights(self) -> Floats:
        """The factor on each cohort's scores. Without a transform, the cohorts share an effect in the trait's units."""
        if self.members[0].description.transform != "none":
            return np.ones(len(self.fits))
        precision = self.effect_scales**-2.0
        return np.sqrt(precision / np.average(precision, weights=self.degrees_of_freedom))

    @lazy_property
    def raw_sum_of_squares(self) -> float:
        return float(self.degrees_of_freedom @ np.square(self.weights * self.effect_scales))

    @lazy_property
    def residual_norm(self) -> float:
        return math.hypot(*(fit.residual_norm for fit in self.fits))

    @lazy_property
    def max_absolute_residual(self) -> float:
        return float(np.max(self.weights * [fit.max_absolute_residual for fit in self.fits]))


@dataclass(frozen=True, eq=False, kw_only=True)
class TraitScores:
    """Two-dimensional arrays are cohorts by variants, and are 0 where a cohort lacks a variant."""

    trait: PooledTrait
    variants: CohortVariants
    records: np.ndarray  # of `TRAIT_FIELDS`, as stored
    score: Floats
    raw_score: Floats  # in the trait's units
    indicator_offset: Floats  # the indicator's score, less `indicator_slope` times `score`
    scale: Floats  # D, such that a cohort's covariance is D V D. It has the sign of the cohort's minor allele
    case_probability: (
        Floats  # of a carrier of the cohort's minor allele, under the null, or its cumulative hazard; 0 if quantitative
    )
    lead_projection: Floats  # variants by orthonormal combinations of the leads that the scores are given

    @classmethod
    def read_scores(cls, trait: PooledTrait, variants: CohortVariants) -> Self:
        records = variants.read_trait([member.index_in_set for member in trait.members])
        weight = variants.sign * trait.weights[:, None]
        score = records["score"].astype(np.float64)
        raw_score = _fill_nan(records["raw_score"], score * trait.effect_scales[:, None])
        variance = _fill_nan(records["variance"], variants.variance)
        dose_sum = variants.records["dose_sum"].astype(np.float64)
        expected_case_dose = _fill_nan(records["expected_case_dose"], dose_sum * trait.case_fractions[:, None])
        max_probability = np.inf if trait.is_survival else 1 - _MIN_PROBABILITY
        probability = np.clip(divide_or_zero(expected_case_dose, dose_sum), _MIN_PROBABILITY, max_probability)
        # For the major allele, the indicator is 1 less that of being a minor homozygote.
        indicator_score = records["indicator_score"] - score * (variants.sign < 0)
        offset = _fill_nan(indicator_score - compute_indicator_slopes(variants) * variants.sign * score, 0)
        return cls(
            trait=trait,
            variants=variants,
            records=records,
            score=weight * score * (variance > 0),
            raw_score=weight * trait.weights[:, None] * raw_score,
            indicator_offset=trait.weights[:, None] * offset,
            scale=weight * np.sqrt(divide_or_zero(variance, variants.variance)),
            case_probability=probability * trait.counts_cases,
            lead_projection=np.zeros((len(variants), 0)),
        )

    @lazy_property
    def cohort_variance(self) -> Floats:
        """Not given the leads."""
        return np.square(self.scale) * self.variants.variance

    @lazy_property
    def pooled_score(self) -> Floats:
        return self.score.sum(axis=0)

    @lazy_property
    def pooled_variance(self) -> Floats:
        return np.maximum(self.cohort_variance.sum(axis=0) - np.square(self.lead_projection).sum(axis=1), 0)

    @lazy_property
    def stored_carrier_variance(self) -> Floats:
        """The variance of the cohort's score if the covariates' effects were known, without its weight."""
        default = self.variants.records["squared_dose_sum"] * self.trait.mean_variances[:, None]
        return _fill_nan(self.records["carrier_variance"], default)

    @lazy_property
    def dose_sums(self) -> Floats:
        return self.flip_sums(self.variants.records["dose_sum"], 2)

    @lazy_property
    def expected_case_doses(self) -> Floats:
        own = self.case_probability * self.variants.records["dose_sum"]
        return self.flip_sums(own, 2 * self.trait.case_fractions[:, None])

    @lazy_property
    def carrier_counts(self) -> Ints:
        records = self.variants.records
        homozygote_counts = np.round(records["dose_sum"] - records["indicator_sum"])
        is_flipped = self.variants.sign < 0
        return np.where(is_flipped, self.flip_sums(homozygote_counts, 1), records["carrier_count"]).astype(np.int64)

    def flip_sums(self, sums: np.ndarray, mean_maximum: float | Floats) -> Floats:
        """Return `sums` over the cohorts' minor alleles for the pooled one. The two add up to `mean_maximum` a call."""
        called_counts = self.trait.sample_counts[:, None] - self.variants.records["missing_count"]
        return np.where(self.variants.sign < 0, mean_maximum * called_counts - sums, sums)

    def shift_scores(self, shift: Floats) -> Self:
        """Return the scores less `shift`, which their null means gain. Case probabilities and variances follow."""
        if not self.trait.counts_cases:
            return replace(self, score=self.score - shift)
        before = self.case_probability
        change = divide_or_zero(self.variants.sign * shift, self.variants.records["dose_sum"])
        after = np.maximum(before + change, _MIN_RISK_RATIO * before)
        if self.trait.is_survival:
            variance_ratio = after / before
        else:
            after = np.minimum(after, 1 - _MIN_RISK_RATIO * (1 - before))
            variance_ratio = after * (1 - after) / (before * (1 - before))
        # One factor for all cohorts keeps the covariance given the leads positive semidefinite.
        pooled_ratio = divide_or_zero(
            (variance_ratio * self.cohort_variance).sum(axis=0), self.cohort_variance.sum(axis=0)
        )
        return replace(
            self,
            score=self.score - shift,
            scale=self.scale * np.sqrt(pooled_ratio),
            case_probability=after,
            lead_projection=self.lead_projection * np.sqrt(pooled_ratio)[:, None],
        )

    def drop_explained_variants(self) -> Self:
        is_retained: Bools = self.pooled_variance > _MIN_RETAINED_FRACTION * self.cohort_variance.sum(axis=0)
        return replace(
            self,
            score=self.score * is_retained,
            scale=self.scale * is_retained,
            lead_projection=self.lead_projection * is_retained[:, None],
        )


def compute_indicator_slopes(variants: CohortVariants) -> Floats:
    """Return the standard deviation of the pooled minor allele's indicator over that of its dose."""
    records = variants.records
    called_counts = np.array([[source.sample_count] for source in variants.sources]) - records["missing_count"]
    dose_sum = records["dose_sum"].astype(np.float64)
    is_flipped = variants.sign < 0
    indicator_sum = np.where(is_flipped, dose_sum - records["indicator_sum"], records["indicator_sum"])
    squares = np.where(is_flipped, indicator_sum, records["squared_indicator_sum"])
    dose_variance = records["squared_dose_sum"] - np.square(dose_sum) / called_counts
    return np.sqrt(np.maximum(divide_or_zero(squares - np.square(indicator_sum) / called_counts, dose_variance), 0))


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _fill_nan(values: np.ndarray, default: np.ndarray | float) -> Floats:
    return np.where(np.isnan(values), default, values).astype(np.float64)
