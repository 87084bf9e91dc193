"""The null distribution of a region's scores, beyond their covariance."""

import math
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Protocol

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.errors import UsageError
from rvsel.models.base import BinomialApproximation
from rvsel.models.resampling import ScoreSampler
from rvsel.models.saddlepoint import compute_normal_log_p
from rvsel.numerics.covariance import multiply_vector
from rvsel.scores.quadratic_form import QuadraticForm
from rvsel.scores.statistics import ScoreStatistics

# A calibrated p-value is never below the normal one, so calibrating a larger one would change no finding.
MAX_CALIBRATED_LOG_P = math.log(0.05)


class CarrierResiduals(NamedTuple):
    """Individual-level data, for the statistics of "carries any of these variants"."""

    indicators: Carriers  # without missing calls
    residual: Floats  # of each sample, scaled to a norm of 1
    missing_scores: Floats  # what its missing calls add to each indicator's score, on the scale of `residual`
    joint_missing_probability: float  # of two variants in one sample, given that the first is missing


class Calibrator(Protocol):
    """Computes p-values for one `ScoreStatistics`. Variants are indexed as there; p-values are natural logarithms.

    The last three methods need individual-level data. A calibrator without them raises `UsageError`.
    """

    @property
    def is_normal(self) -> bool:
        """Whether the scores may be taken as normal, however few the carriers."""

    @property
    def candidates(self) -> "Calibrator":
        """The calibrator of `ScoreStatistics.candidates`."""

    def calibrate_log_p(self, form: QuadraticForm, normal_log_p: float, seed: int) -> float:
        """Return the log p-value of `form`, given the one that it would have if the scores were normal."""

    def compute_linear_log_p(self, weights: Floats) -> float:
        """Return the two-sided log p-value of the scores times `weights`."""

    def compute_single_log_p(self, indexes: Ints | None = None, two_sided: bool = True) -> Floats:
        """Return the log p-value of each of the variants `indexes`, or of all variants."""

    def fit_binomials(self) -> BinomialApproximation | None:
        """Return None unless the scores count the cases among the carriers."""

    def refit_baseline(self) -> "tuple[ScoreStatistics, Calibrator] | None":
        """Return the statistics against the non-carriers' baseline, if that differs much from the null model's."""

    def compute_collapsed_log_p(self) -> float:
        """Return the log p-value of carrying any of the variants."""

    def get_carrier_residuals(self) -> CarrierResiduals: ...

    def make_indicator_sampler(self) -> ScoreSampler:
        """Return a source of null scores of the variants' carrier indicators."""


@dataclass(frozen=True)
class NormalCalibrator:
    """The `Calibrator` that takes the scores as normal. It needs nothing but `statistics`."""

    statistics: ScoreStatistics

    @property
    def is_normal(self) -> bool:
        return True

    @property
    def candidates(self) -> "NormalCalibrator":
        return NormalCalibrator(self.statistics.candidates)

    def calibrate_log_p(self, form: QuadraticForm, normal_log_p: float, seed: int) -> float:
        return normal_log_p

    def compute_linear_log_p(self, weights: Floats) -> float:
        variance = weights @ multiply_vector(self.statistics.variants.covariance, weights)
        return compute_normal_log_p(float(weights @ self.statistics.scores), float(variance), two_sided=True)

    def compute_single_log_p(self, indexes: Ints | None = None, two_sided: bool = True) -> Floats:
        rows = slice(None) if indexes is None else indexes
        pairs = zip(self.statistics.scores[rows], self.statistics.variants.variance[rows], strict=True)
        return np.array([compute_normal_log_p(score, variance, two_sided) for score, variance in pairs])

    def fit_binomials(self) -> None:
        return None

    def refit_baseline(self) -> None:
        return None

    def compute_collapsed_log_p(self) -> float:
        raise_needs_genotypes("The collapsing test")

    def get_carrier_residuals(self) -> CarrierResiduals:
        raise_needs_genotypes("--combine cmc")

    def make_indicator_sampler(self) -> ScoreSampler:
        raise_needs_genotypes("p_selection in a region of this size")


def raise_needs_genotypes(feature: str) -> NoReturn:
    raise UsageError(f"{feature} needs individual-level genotypes, and cannot be computed from score statistics.")
