"""The `Calibrator` that has the genotypes: saddlepoint approximations, and resampling of the carriers' residuals."""

from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.models.base import BinomialApproximation, NullModel
from rvsel.models.products import sum_doses_by_sample
from rvsel.models.resampling import ScoreSampler
from rvsel.models.saddlepoint import VariantScores
from rvsel.numerics.covariance import compute_diagonal
from rvsel.scores.calibrator import MAX_CALIBRATED_LOG_P, CarrierResiduals
from rvsel.scores.genotype_region import GenotypeRegion
from rvsel.scores.quadratic_form import QuadraticForm, compute_gradient
from rvsel.scores.splitting import MIN_SHALLOW_LOG_P, estimate_log_tail
from rvsel.scores.statistics import ScoreStatistics
from rvsel.scores.unions import compute_removable_weights, drop_missing_calls, estimate_joint_missing_probability


@dataclass(frozen=True, eq=False)
class GenotypeCalibrator:
    """`scores` are those of `region` under `model`. The methods are documented in `RegionCalibrator`."""

    region: GenotypeRegion
    model: NullModel
    scores: Floats

    @property
    def is_normal(self) -> bool:
        return self.model.is_normal

    @property
    def effect_scale(self) -> float:
        return self.model.effect_scale

    @property
    def candidates(self) -> "GenotypeCalibrator":
        summary = self.region.summary
        if summary.has_only_candidates:
            return self
        return GenotypeCalibrator(self.region.candidates, self.model, self.scores[summary.candidate_indexes])

    def calibrate_log_p(self, form: QuadraticForm, normal_log_p: float, seed: int) -> float:
        """Return the largest of the normal p-value, the resampled one and, far in the tail, a lower bound."""
        if self.is_normal or not normal_log_p < MAX_CALIBRATED_LOG_P:
            return normal_log_p
        sampler = self.model.make_sampler(self.region.carriers, self.region.summary.covariance.low_rank)
        resampled_log_p = estimate_log_tail(sampler, form, self.scores, seed)
        if resampled_log_p > MIN_SHALLOW_LOG_P:
            return max(normal_log_p, resampled_log_p)
        # A convex statistic lies above its tangent, whose tail is so a bound that holds even if the chains are trapped.
        tangent_log_p = self.compute_linear_log_p(compute_gradient(form, self.scores), two_sided=False)
        return max(normal_log_p, resampled_log_p, tangent_log_p)

    def compute_linear_log_p(self, weights: Floats, two_sided: bool = True) -> float:
        scaled_weights = weights / np.abs(weights).max(initial=1e-300)
        doses = sum_doses_by_sample(self.region.carriers, scaled_weights, self.model.design.sample_count)
        return self._test_combined_variant(doses, float(scaled_weights @ self.scores), two_sided)

    def compute_single_log_p(self, indexes: Ints | None = None, two_sided: bool = True) -> Floats:
        variants = self._get_variant_scores()
        if indexes is not None:
            variants = VariantScores(
                carriers=take_carriers(variants.carriers, indexes),
                score=variants.score[indexes],
                variance=variants.variance[indexes],
                low_rank=variants.low_rank[indexes],
            )
        return self.model.compute_log_p(variants, two_sided)

    def fit_binomials(self) -> BinomialApproximation | None:
        return self.model.fit_binomials(self.region.carriers, self.region.summary.variance)

    def refit_baseline(self) -> "tuple[ScoreStatistics, GenotypeCalibrator] | None":
        baseline = self.model.refit_baseline(self.region.carriers, self.scores, self.region.summary.variance)
        return None if baseline is None else self.apply_model(baseline)

    def apply_model(self, model: NullModel) -> "tuple[ScoreStatistics, GenotypeCalibrator]":
        """Return the statistics of the same variants, in the same order, under another `model` of the samples."""
        carriers = self.region.carriers
        summary = replace(
            self.region.summary,
            covariance=model.design.compute_covariance(carriers),
            mean_residual_variance=model.design.mean_variance,
        )
        region = GenotypeRegion(carriers, model.design, summary)
        statistics = region.compute_statistics(model)
        return statistics, GenotypeCalibrator(region, model, statistics.scores)

    def compute_collapsed_log_p(self) -> float:
        data = self.get_carrier_residuals()
        totals = sum_doses_by_sample(data.indicators, np.ones(len(self.region)), len(data.residual))
        union = np.minimum(totals, 1)
        removable_sum = compute_removable_weights(totals, data.joint_missing_probability).sum()
        score = union @ data.residual + data.missing_scores.sum() * removable_sum / max(totals.sum(), 1e-300)
        return self._test_combined_variant(union, float(score) * self.model.residual_norm, two_sided=True)

    def get_carrier_residuals(self) -> CarrierResiduals:
        model = self.model
        called = drop_missing_calls(self.region.indicators)
        missing_scores = model.compute_scores(self.region.indicators) - model.compute_scores(called)
        return CarrierResiduals(
            indicators=called,
            residual=model.residual / model.residual_norm,
            missing_scores=missing_scores / model.residual_norm,
            joint_missing_probability=estimate_joint_missing_probability(self.region.indicators),
        )

    def make_indicator_sampler(self) -> ScoreSampler:
        return self.model.make_sampler(self.region.indicators, self.region.indicator_summary.covariance.low_rank)

    def add_candidate_indicators(self, statistics: ScoreStatistics) -> ScoreStatistics:
        return self.region.add_candidate_indicators(statistics, self.model)

    def estimate_effects(self) -> dict[str, np.ndarray]:
        variants = self._get_variant_scores()
        return {
            "carriers": self.region.summary.carrier_counts,
            "log_p_single": self.model.compute_log_p(variants),
            **self.model.estimate_effects(variants),
        }

    def _get_variant_scores(self) -> VariantScores:
        summary = self.region.summary
        return VariantScores(self.region.carriers, self.scores, summary.variance, summary.covariance.low_rank)

    def _test_combined_variant(self, doses: Floats, score: float, two_sided: bool) -> float:
        """Return the single-variant log p-value of `doses`, which has an entry for each sample and this `score`."""
        sample = np.flatnonzero(doses).astype(np.int32)
        carriers = Carriers(
            start=np.array([0, len(sample)]),
            sample=sample,
            dose=doses[sample].astype(np.float32),
            missing_start=np.zeros(2, np.int64),
            missing_sample=sample[:0],
            mean_dose=np.zeros(1),
        )
        covariance = self.model.design.compute_covariance(carriers)
        variant = VariantScores(
            carriers=carriers,
            score=np.array([score]),
            variance=compute_diagonal(covariance),
            low_rank=covariance.low_rank,
        )
        return float(self.model.compute_log_p(variant, two_sided)[0])
