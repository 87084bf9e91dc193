"""The null model of a quantitative trait: least squares."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.core.extreme_values import clip_extreme_values
from rvsel.core.follow_up import FollowUp
from rvsel.core.lazy import lazy_property
from rvsel.jit import kernel
from rvsel.models.base import ExplainedTraitError
from rvsel.models.design import Design, compute_residual, make_weighted_design
from rvsel.models.extension import extend_design
from rvsel.models.heritability import LogLikelihood, make_restricted_likelihood
from rvsel.models.kinship_blocks import KinshipBlocks
from rvsel.models.liability import compute_whitening
from rvsel.models.products import compute_scores
from rvsel.models.regression import RegressionModel
from rvsel.models.residual_distribution import ResidualDistribution, make_empirical_distribution, stratify_samples
from rvsel.models.saddlepoint import VariantScores
from rvsel.models.transforms import (
    MAX_UNTIED_FRACTION,
    apply_default_transform,
    estimate_information_gain,
    fit_scale,
    rank_normalise,
)
from rvsel.models.whitening import Whitening

# A region's baseline is refitted if its variants explain this fraction of the variance, with this z-score, and so many
# samples carry none of them.
_MIN_EXCESS_FRACTION = 0.025
_MIN_EXCESS_Z = 4.0
_MIN_REFERENCE_COUNT = 400
MIN_REMAINING_VARIANCE = 1e-4  # of the residuals, given variants that explain almost all of it


@dataclass(frozen=True, eq=False)
class LinearModel(RegressionModel):
    """`residual` is transformed, and has unit variance."""

    raw_residual: Floats  # in the trait's units; extreme values are clipped if the trait is transformed
    fitted_noise: Floats  # the noise that the covariates' fit took from `residual`, on its scale; 0 if it is not needed

    @classmethod
    def fit_trait(
        cls,
        values: Floats,
        design: Design,
        *,
        transform: bool = True,
        prediction: Floats | None = None,
        follow_up: FollowUp | None = None,
    ) -> Self:
        sample_count = len(values)
        clipped = clip_extreme_values(values) if transform else values
        raw_residual = compute_residual(clipped - clipped.mean(), design.basis)
        unclipped_sd = compute_residual(values - values.mean(), design.basis).std()
        is_explained = raw_residual.std() <= 1e-7 * clipped.std() or unclipped_sd <= 1e-7 * values.std()
        if is_explained or sample_count <= design.covariate_count + 1:
            raise ExplainedTraitError("leave no variation in")
        # Ranks of residuals would separate tied values by the noise in the covariates' fit.
        is_tied = np.unique(values, return_counts=True)[1].max() > MAX_UNTIED_FRACTION * sample_count
        fits_ranks = transform and (is_tied or _fits_ranks_better(values, raw_residual, design))
        raw_residual = _subtract_prediction(raw_residual, prediction, design)
        response = clipped
        residual = raw_residual
        if fits_ranks:
            response = rank_normalise(values)
            residual = _subtract_prediction(compute_residual(response, design.basis), prediction, design)
        fitted_mean = response - residual
        if transform and not is_tied:
            residual = apply_default_transform(residual, design.basis)
        residual_sd = _estimate_residual_sd(residual, design)
        residual = residual / residual_sd
        is_normal = not is_tied and _has_normal_moments(residual)
        fitted_noise = np.zeros(sample_count)
        if is_tied or not (transform or is_normal):
            fitted_noise = _estimate_fitted_noise(response, design) / residual_sd
        if is_normal:
            stratum = np.zeros(sample_count, np.int64)
        else:
            stratum = stratify_samples(fitted_mean, fit_scale(residual**2, design.basis))
        return cls(
            design=design,
            residual=residual,
            residual_distribution=_make_distribution(residual + fitted_noise, stratum),
            is_normal=is_normal,
            raw_residual=raw_residual,
            fitted_noise=fitted_noise,
        )

    def estimate_effects(self, variants: VariantScores) -> dict[str, Floats]:
        """`beta` and `se` are in the trait's units, and `beta_sd` in standard deviations of the transformed trait."""
        beta, standard_error, standardised_beta = solve_least_squares(
            variants.score,
            compute_scores(variants.carriers, self.raw_residual),
            variants.variance,
            self._raw_sum_of_squares,
            self.design.sample_count - self.design.covariate_count - 1,
        )
        return {"beta": beta, "se": standard_error, "beta_sd": standardised_beta}

    def draw_null_trait(self, rng: np.random.Generator) -> Self:
        """Permute the residuals within each stratum."""
        distribution = self.residual_distribution
        residual = np.empty(self.design.sample_count)
        residual[np.lexsort((self._draw_uniforms(rng), distribution.stratum))] = distribution.pool
        residual = self._project_out_covariates(residual)
        residual *= self.residual_norm / np.linalg.norm(residual)
        return replace(self, residual=residual)

    def add_variants(self, carriers: Carriers) -> Self:
        """The transform is not repeated."""
        design = extend_design(self.design, carriers)
        residual = compute_residual(self.residual, design.basis)
        residual /= max(_estimate_residual_sd(residual, design), MIN_REMAINING_VARIANCE**0.5)
        distribution = self.residual_distribution
        if not self.is_normal:
            distribution = _make_distribution(residual + self.fitted_noise, distribution.stratum.astype(np.int64))
        return replace(
            self,
            design=design,
            residual=residual,
            residual_distribution=distribution,
            raw_residual=compute_residual(self.raw_residual, design.basis),
        )

    def refit_baseline(self, carriers: Carriers, scores: Floats, variance: Floats) -> Self | None:
        """Give each sample the normal score of its residual among the non-carriers.

        Among all samples, many large effects inflate the variance, and compress the tail that they lie in.
        """
        if not (self.is_normal and has_excess_variance(scores, variance, len(self.residual))):
            return None
        reference = np.sort(self.residual[~self._mark_carriers(carriers, variance)])
        if len(reference) < _MIN_REFERENCE_COUNT:
            return None
        residual = np.interp(self.residual, reference, rank_normalise(reference))
        residual += self.residual - np.clip(self.residual, reference[0], reference[-1])
        return replace(
            self,
            residual=compute_residual(residual, self.design.basis),
            raw_residual=self.raw_residual * reference.std(),
        )

    def make_heritability_likelihood(self, blocks: KinshipBlocks) -> LogLikelihood:
        return make_restricted_likelihood(blocks, self.residual, self.design.basis)

    def condition_on_relatives(self, blocks: KinshipBlocks, heritability: Floats) -> tuple[Self, Whitening]:
        """Return the generalised least-squares fit, in its whitened form."""
        whitening = compute_whitening(blocks, heritability)
        covariates = whitening.multiply_values(self.design.basis)
        design = make_weighted_design(covariates, self.design.variance, self.design.sample_key)
        residual = compute_residual(whitening.multiply_values(self.residual), design.basis)
        residual /= _estimate_residual_sd(residual, design)
        stratum = self.residual_distribution.stratum.astype(np.int64)
        model = replace(
            self,
            design=design,
            residual=residual,
            residual_distribution=_make_distribution(residual + self.fitted_noise, stratum),
            is_normal=self.is_normal and _has_normal_moments(residual),
            raw_residual=compute_residual(whitening.multiply_values(self.raw_residual), design.basis),
        )
        return model, whitening

    @property
    def effect_scale(self) -> float:
        return math.sqrt(self._raw_sum_of_squares / (self.design.sample_count - self.design.covariate_count))

    def estimate_remaining_variance(self, chi_square: float) -> float:
        return max(1 - chi_square / self.residual_norm**2, MIN_REMAINING_VARIANCE)

    @lazy_property
    def _raw_sum_of_squares(self) -> float:
        return float(self.raw_residual @ self.raw_residual)


def has_excess_variance(scores: Floats, variance: Floats, sample_count: int) -> bool:
    """Return whether the variants of a region explain so much that they distort the baseline."""
    has_variance = variance > 0
    excess = (np.square(scores[has_variance]) / variance[has_variance] - 1).sum()
    return excess >= max(_MIN_EXCESS_FRACTION * sample_count, _MIN_EXCESS_Z * math.sqrt(2 * len(scores)))


def _fits_ranks_better(values: Floats, residual: Floats, design: Design) -> bool:
    """Whether to fit the covariates to the normal scores of `values`, whose own least-squares fit leaves `residual`.

    If a few large values determine that fit, its error exceeds the differences between the other samples, and the ranks
    of `residual` reflect the covariates instead of the trait.
    """
    if design.covariate_count == 1 or _has_normal_moments(residual):
        return False
    normal_scores = rank_normalise(values)
    rank_gain = estimate_information_gain(normal_scores, compute_residual(normal_scores, design.basis))
    return rank_gain > estimate_information_gain(values, residual)


def _estimate_fitted_noise(response: Floats, design: Design) -> Floats:
    """Return the part of the least-squares fit to `response` that is due to chance: the fit over its F statistic.

    A fit on many covariates makes the residuals more normal than the errors, and null scores are projected on the
    covariates again. So the resampling pool needs this part back.
    """
    centered = response - response.mean()
    residual = compute_residual(centered, design.basis)
    fit = centered - residual
    null_sum_of_squares = (design.covariate_count - 1) * _estimate_residual_sd(residual, design) ** 2
    return fit if fit @ fit <= null_sum_of_squares else fit * null_sum_of_squares / (fit @ fit)


def _make_distribution(noise: Floats, stratum: Ints) -> ResidualDistribution:
    return make_empirical_distribution(noise / noise.std(), stratum)


def _estimate_residual_sd(residual: Floats, design: Design) -> float:
    return float(np.sqrt(residual @ residual / (len(residual) - design.covariate_count)))


def _subtract_prediction(residual: Floats, prediction: Floats | None, design: Design) -> Floats:
    """`prediction` is on the scale of a residual with unit variance."""
    if prediction is None:
        return residual
    return residual - compute_residual(prediction, design.basis) * _estimate_residual_sd(residual, design)


def _has_normal_moments(residual: Floats) -> bool:
    """Whether the skewness and the excess kurtosis are small, allowing for three standard errors."""
    sample_count = len(residual)
    z = residual / residual.std()
    skewness = (z * z) @ z / sample_count
    excess_kurtosis = (z * z) @ (z * z) / sample_count - 3
    is_symmetric = abs(skewness) < 0.1 + 3 * np.sqrt(6 / sample_count)
    return bool(is_symmetric and excess_kurtosis < 0.2 + 3 * np.sqrt(24 / sample_count))


@kernel
def solve_least_squares(
    score: Floats, raw_score: Floats, variance: Floats, raw_sum_of_squares: float, degrees_of_freedom: int
) -> tuple[Floats, Floats, Floats]:
    """Return each variant's raw slope, its standard error and its standardised slope; NaN without variance."""
    beta = np.full(len(score), np.nan)
    standard_error = np.full(len(score), np.nan)
    standardised_beta = np.full(len(score), np.nan)
    for j in range(len(score)):
        if variance[j] > 0:
            beta[j] = raw_score[j] / variance[j]
            standardised_beta[j] = score[j] / variance[j]
            residual_sum_of_squares = max(raw_sum_of_squares - raw_score[j] * beta[j], 0.0)
            standard_error[j] = math.sqrt(residual_sum_of_squares / (degrees_of_freedom * variance[j]))
    return beta, standard_error, standardised_beta
