"""The `RegionCalibrator` of a meta-analysis."""

import math
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.meta.carrier_model import CarrierTerms, compute_sums_log_p, make_carrier_terms
from rvsel.meta.cohort_variants import CohortVariants
from rvsel.meta.effects import compute_log_p, estimate_effects
from rvsel.meta.model import PooledModel
from rvsel.meta.products import multiply_by_cohort, pool_covariance
from rvsel.meta.repair import repair_covariance
from rvsel.meta.surrogate_samples import make_surrogate_sampler
from rvsel.meta.trait_scores import TraitScores, compute_indicator_slopes, divide_or_zero
from rvsel.models.base import BinomialApproximation
from rvsel.models.cases import MAX_CARRIER_FRACTION, has_excess_cases
from rvsel.models.linear import has_excess_variance
from rvsel.models.logistic import match_binomial
from rvsel.models.resampling import ScoreSampler
from rvsel.models.saddlepoint import compute_normal_log_p
from rvsel.numerics.covariance import Covariance, apply_weights, compute_diagonal, multiply_vector, to_dense
from rvsel.scores.burdens import RegionMembers
from rvsel.scores.calibrator import raise_needs_genotypes
from rvsel.scores.quadratic_form import QuadraticForm
from rvsel.scores.splitting import calibrate_by_resampling
from rvsel.scores.statistics import IndicatorStatistics, IndicatorSummary, ScoreStatistics, VariantSummary

_MIN_INDICATOR_SLOPE = 1e-6


def pool_scores_covariance(scores: TraitScores) -> Covariance:
    members = np.arange(len(scores.variants))
    return repair_covariance(pool_covariance(scores.variants.products, scores.scale, scores.lead_projection, members))


@dataclass(frozen=True, eq=False)
class PooledCalibrator:
    """`scores` and `summary` are those of the same variants under `model`. `RegionCalibrator` documents the methods."""

    model: PooledModel
    scores: TraitScores
    summary: VariantSummary
    residual_sd: float = 1.0  # of a refitted baseline, relative to that of `model`

    @property
    def statistics(self) -> ScoreStatistics:
        return ScoreStatistics(self.scores.pooled_score, self.summary)

    @property
    def is_normal(self) -> bool:
        return self.model.trait.is_normal

    @property
    def effect_scale(self) -> float:
        return self.model.effect_scale * self.residual_sd

    @property
    def candidates(self) -> "PooledCalibrator":
        return self if self.summary.has_only_candidates else self._candidate_subset

    def calibrate_log_p(self, form: QuadraticForm, normal_log_p: float, seed: int) -> float:
        if self.is_normal:
            return normal_log_p
        return calibrate_by_resampling(
            form,
            self.scores.pooled_score,
            normal_log_p,
            seed,
            make_sampler=lambda: self._make_sampler(self.summary.covariance),
            compute_tangent_log_p=lambda weights: self.compute_linear_log_p(weights, two_sided=False),
        )

    def compute_linear_log_p(self, weights: Floats, two_sided: bool = True) -> float:
        weights = weights / np.abs(weights).max(initial=1e-300)
        score = float(weights @ self.scores.pooled_score)
        variance = float(weights @ multiply_vector(self.summary.covariance, weights))
        if self.is_normal:
            return compute_normal_log_p(score, variance, two_sided)
        sums = RegionMembers(np.array([0]), np.array([len(weights)]), np.arange(len(weights)), weights)
        products = self.scores.variants.products
        log_p = compute_sums_log_p(
            self._terms, products, self.scores.scale, sums, np.array([score]), np.array([variance]), two_sided
        )
        return float(log_p[0])

    def compute_single_log_p(self, indexes: Ints | None = None, two_sided: bool = True) -> Floats:
        log_p = compute_log_p(self.scores, self.scores.pooled_score, self.summary.variance, two_sided)
        return log_p if indexes is None else log_p[indexes]

    def fit_binomials(self) -> BinomialApproximation | None:
        scores = self.scores
        if not scores.trait.counts_cases:
            return None
        sums = (scores.dose_sums, scores.variants.records["squared_dose_sum"], scores.expected_case_doses)
        dose_sum, squares, expected = (values.sum(axis=0, dtype=np.float64) for values in sums)
        trial_dose = scores.trait.count_trials(dose_sum, expected)
        squares *= divide_or_zero(trial_dose, dose_sum)
        arguments = zip(trial_dose, squares, expected, self.summary.variance, strict=True)
        probability, dose = np.array([match_binomial(*values) for values in arguments]).reshape(-1, 2).T.copy()
        return BinomialApproximation(probability, dose)

    def refit_baseline(self) -> "tuple[ScoreStatistics, PooledCalibrator] | None":
        trait = self.model.trait
        sample_count = self.summary.sample_count
        score = self.scores.pooled_score
        variance = self.summary.variance
        case_fraction = float(trait.case_fractions @ trait.sample_counts) / sample_count
        baseline = None
        if trait.counts_cases and has_excess_cases(score, variance, sample_count, case_fraction):
            baseline = self._refit_case_probabilities()
        elif not trait.counts_cases and self.is_normal and has_excess_variance(score, variance, sample_count):
            baseline = self._refit_residual_variance()
        return None if baseline is None else (baseline.statistics, baseline)

    def add_candidate_indicators(self, statistics: ScoreStatistics) -> ScoreStatistics:
        return replace(statistics, candidate_indicators=self.candidates._indicators)

    def make_indicator_sampler(self) -> ScoreSampler:
        return self._make_sampler(self._indicators.variants.covariance)

    def estimate_effects(self) -> dict[str, np.ndarray]:
        return {
            "carriers": self.summary.carrier_counts,
            **estimate_effects(self.model, self.scores, self.summary.variance),
        }

    def compute_collapsed_log_p(self) -> NoReturn:
        raise_needs_genotypes("The collapsing test")

    def get_carrier_residuals(self) -> NoReturn:
        raise_needs_genotypes("--combine cmc")

    @lazy_property
    def _terms(self) -> CarrierTerms:
        return make_carrier_terms(self.scores)

    @lazy_property
    def _candidate_subset(self) -> "PooledCalibrator":
        variants = self.scores.variants.take_variants(self.summary.candidate_indexes)
        return PooledCalibrator(self.model, self.model.read_scores(variants), self.summary.candidates)

    @lazy_property
    def _indicators(self) -> IndicatorStatistics:
        """Their variances and scores are exact. Their correlations are taken to be those of the doses."""
        scores = self.scores
        trait = scores.trait
        slope = compute_indicator_slopes(scores.variants)
        cohort_variance = scores.cohort_variance
        pooled_slope = np.sqrt(
            divide_or_zero((np.square(slope) * cohort_variance).sum(axis=0), cohort_variance.sum(axis=0))
        )
        covariance = apply_weights(self.summary.covariance, np.maximum(pooled_slope, _MIN_INDICATOR_SLOPE))
        summary = IndicatorSummary(
            covariance=covariance,
            centered_products=_center_indicators(scores.variants, trait.weights, slope),
            carrier_counts=np.maximum(self.summary.carrier_counts, 1),
            sample_count=self.summary.sample_count,
        )
        return IndicatorStatistics(
            scores=(slope * scores.score + scores.indicator_offset).sum(axis=0),
            variants=summary,
            residual_norm=trait.residual_norm,
            max_absolute_residual=trait.max_absolute_residual,
        )

    def _make_sampler(self, covariance: Covariance) -> ScoreSampler:
        sum_variance = float(multiply_vector(covariance, np.ones(len(self.summary))).sum())
        terms = make_carrier_terms(self.scores, includes_relatives=False)
        return make_surrogate_sampler(self.scores, terms, compute_diagonal(covariance), sum_variance)

    def _refit_residual_variance(self) -> "PooledCalibrator":
        """Remove from the residual variance what the variants explain, with their LD."""
        score = self.scores.pooled_score
        sd = np.sqrt(self.summary.variance)
        z = divide_or_zero(score, sd)
        # Twins and tags repeat a signal, by about the factor by which the correlations enlarge its z-scores.
        repetition = divide_or_zero(z, sd) @ multiply_vector(self.summary.covariance, divide_or_zero(z, sd)) / (z @ z)
        chi_square = float(z @ z - np.count_nonzero(sd)) / max(float(repetition), 1)
        residual_sd = math.sqrt(max(self.model.estimate_remaining_variance(chi_square), 0.25))
        return replace(
            self, scores=replace(self.scores, score=self.scores.score / residual_sd), residual_sd=residual_sd
        )

    def _refit_case_probabilities(self) -> "PooledCalibrator | None":
        """Give back to the carriers the cases that the covariates absorbed, in one step on the effect of carrying."""
        scores = self.scores
        variants = scores.variants
        products = variants.products
        members = np.arange(len(variants))
        sparse_part, absorbed = multiply_by_cohort(products, scores.scale, members, np.ones(len(members)))
        # With these weights, a sample that carries several variants counts about once.
        weights = np.minimum(
            divide_or_zero(scores.cohort_variance.sum(axis=0), (sparse_part - absorbed).sum(axis=0)), 1
        )
        if weights @ self.summary.carrier_counts > MAX_CARRIER_FRACTION * self.summary.sample_count:
            return None
        sparse_part, absorbed = multiply_by_cohort(products, scores.scale, members, weights)
        effect = divide_or_zero(scores.score @ weights, (sparse_part - absorbed) @ weights)
        baseline = scores.shift_scores(-absorbed * effect[:, None])
        # The baseline is taken as known, so neither the covariates nor the leads are projected out.
        known_products = products._replace(
            projection=products.projection[:, :0].copy(), projection_start=0 * products.projection_start
        )
        baseline = replace(baseline, lead_projection=baseline.lead_projection[:, :0].copy())
        covariance = pool_covariance(known_products, baseline.scale, baseline.lead_projection, members)
        covariance = covariance._replace(low_rank=np.zeros((len(members), 1)))
        return replace(self, scores=baseline, summary=replace(self.summary, covariance=covariance))


def _center_indicators(variants: CohortVariants, weights: Floats, slope: Floats) -> Covariance:
    """Return the indicators' products, centred within the cohorts if that is needed for the sparse form to hold."""
    records = variants.records
    members = np.arange(len(variants))
    no_leads = np.zeros((len(variants), 0))
    if (variants.sign < 0).any() or records["is_adjusted"].any():
        products = variants.products
        is_intercept = np.isin(np.arange(products.projection.shape[1]), products.projection_start)
        centered = products._replace(projection=products.projection * is_intercept)
        dense = to_dense(pool_covariance(centered, variants.sign * weights[:, None] * slope, no_leads, members))
        row, column = np.nonzero(dense)
        start = np.searchsorted(row, np.arange(len(dense) + 1))
        return Covariance(start, column.astype(np.int32), dense[row, column], np.zeros((len(dense), 1)))
    scale = weights[:, None] * np.sqrt(divide_or_zero(records["squared_indicator_sum"], records["squared_dose_sum"]))
    sample_count = sum(source.sample_count for source in variants.sources)
    means = (weights[:, None] * records["indicator_sum"]).sum(axis=0) / math.sqrt(sample_count)
    return pool_covariance(variants.products, scale, no_leads, members)._replace(low_rank=means[:, None])
