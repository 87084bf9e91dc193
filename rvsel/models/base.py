"""The interface of a null model: what the covariates alone explain of one trait."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, Carriers
from rvsel.core.lazy import lazy_property
from rvsel.models.design import Design
from rvsel.models.missing_calls import ResidualMoments, compute_residual_moments, correct_scores
from rvsel.models.products import compute_scores, sum_doses_by_sample
from rvsel.models.resampling import ScoreSampler, make_score_sampler
from rvsel.models.residual_distribution import ResidualDistribution
from rvsel.models.saddlepoint import SampleDistribution, VariantScores, compute_saddlepoint_log_p


class ExplainedTraitError(ArithmeticError):
    """The covariates explain the trait completely. The message completes "The covariates ... the trait"."""


class BinomialApproximation(NamedTuple):
    """For each variant, the scaled binomial distribution that has the range and the variance of its score."""

    case_probability: Floats  # of a typical carrier, under the null
    dose: Floats  # of a typical carrier


@dataclass(frozen=True, eq=False)
class NullModel(ABC):
    """A fitted model: a `RegressionModel` of one family of traits, or a `MixedModel` around one.

    A variant's score is its doses times `residual`. The score's mean is about its variance times the variant's
    effect, in residual standard deviations, in log odds or in log hazard.
    """

    design: Design
    residual: Floats
    residual_distribution: ResidualDistribution
    is_normal: bool  # whether scores may be taken as normal, however few the carriers

    @abstractmethod
    def estimate_effects(self, variants: VariantScores) -> dict[str, Floats]:
        """Return the family's columns of the variants table, by stored name. `beta` is per minor allele."""

    @abstractmethod
    def draw_null_trait(self, rng: np.random.Generator) -> Self:
        """Return the model of a simulated trait without genetic effects, on the same design."""

    @abstractmethod
    def add_variants(self, carriers: Carriers) -> Self:
        """Return the model with these variants as further covariates. They have no missing calls."""

    @property
    def independent_model(self) -> "NullModel":
        """The model whose residuals are independent, and to which `Design.whiten_carriers` converts doses."""
        return self

    @property
    def effect_scale(self) -> float:
        """The factor that converts an effect on `residual` to the units of `beta`."""
        return 1.0

    def estimate_remaining_variance(self, chi_square: float) -> float:
        """Return the factor by which variants with this joint `chi_square` reduce the variance of `residual`."""
        return 1.0

    def refit_baseline(self, carriers: Carriers, scores: Floats, variance: Floats) -> Self | None:
        """Return the model of samples without these variants, if they distort this one's baseline by much.

        `scores` and their `variance` are those of `carriers` under this model.
        """
        return None

    def fit_binomials(self, carriers: Carriers, variance: Floats) -> BinomialApproximation | None:
        """Return None unless the scores, which have this `variance`, count the cases among the carriers."""
        return None

    def compare_outcomes(self, carriers: Carriers) -> dict[str, Floats]:
        """Return those results of `estimate_effects` that only count the outcomes of carriers and missing calls."""
        return {}

    def describe_warning(self) -> str | None:
        """Return what the user should know about the fit, if anything."""
        return None

    @lazy_property
    def residual_norm(self) -> float:
        residual = self.independent_model.residual
        return float(residual @ residual) ** 0.5

    @lazy_property
    def max_absolute_residual(self) -> float:
        return float(abs(self.residual).max())

    @lazy_property
    def sample_distribution(self) -> SampleDistribution:
        return SampleDistribution(self.design.variance, self.design.basis, self.residual_distribution)

    @lazy_property
    def residual_moments(self) -> ResidualMoments:
        return compute_residual_moments(self.residual, self.design.variance, self.design.basis)

    def compute_scores(self, carriers: Carriers) -> Floats:
        """Return each variant's score, corrected if its missing calls depend on the trait."""
        scores = compute_scores(carriers, self.residual)
        if len(carriers.missing_sample):
            correct_scores(carriers, self.residual_moments, scores)
        return scores

    def compute_log_p(self, variants: VariantScores, two_sided: bool = True) -> Floats:
        """Return the natural logarithm of each variant's p-value."""
        return compute_saddlepoint_log_p(variants, self.sample_distribution, self.is_normal, two_sided)

    def make_sampler(self, carriers: Carriers, low_rank: Floats) -> ScoreSampler:
        """Return a source of null scores for `carriers`. `low_rank` is that of the scores' covariance."""
        return make_score_sampler(
            carriers,
            low_rank,
            self.residual_distribution,
            variance=self.design.variance,
            basis=self.design.basis,
            sample_key=self.design.sample_key,
        )

    def _mark_carriers(self, carriers: Carriers, variance: Floats) -> Bools:
        """Return whether each sample carries any variant that has a `variance`, and so is not a covariate."""
        doses = sum_doses_by_sample(carriers, (variance > 0).astype(np.float64), self.design.sample_count)
        return doses > CARRIER_DOSE_THRESHOLD

    def _draw_uniforms(self, rng: np.random.Generator) -> Floats:
        """Return a uniform number for each sample, which does not depend on the order of the samples."""
        uniforms = np.empty(self.design.sample_count)
        uniforms[np.argsort(self.design.sample_key)] = rng.random(len(uniforms))
        return uniforms

    def _project_out_covariates(self, residual: Floats) -> Floats:
        return residual - self.design.variance * (self.design.basis @ (residual @ self.design.basis))
