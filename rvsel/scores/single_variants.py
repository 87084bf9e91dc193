"""Test variants one at a time, without the covariance between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel
from rvsel.models.base import NullModel
from rvsel.models.design import Design
from rvsel.models.products import project_doses
from rvsel.models.saddlepoint import VariantScores

_MIN_VARIANCE_FRACTION = 1e-4  # of the variance without covariates; less means that they explain the variant


class Directions(NamedTuple):
    """Orthonormal combinations of some other variants, given the covariates."""

    scores: Floats
    covariances: Floats  # with the tested variants' scores; directions by variants


def compute_single_log_p(carriers: Carriers, model: NullModel, conditioning: Directions | None = None) -> Floats:
    """Return each variant's calibrated two-sided log p-value, given `conditioning`.

    Conditioning changes the score and its variance. The shape of its distribution stays that under `model`.
    """
    squares, low_rank = compute_variance_terms(carriers, model.design)
    variance = squares - np.square(low_rank).sum(axis=1)
    score, variance = condition_single_scores(
        model.compute_scores(carriers), variance, squares, conditioning, model.estimate_remaining_variance
    )
    return model.compute_log_p(VariantScores(carriers, score, variance, low_rank))


def compute_variance_terms(carriers: Carriers, design: Design) -> tuple[Floats, Floats]:
    """Return the variance of each score before adjustment for the covariates, and the low-rank part that adjusts it."""
    whitened = design.whiten_carriers(carriers)
    return _sum_squared_doses(whitened, design.variance), project_doses(whitened, design.variance, design.basis)


def condition_single_scores(
    score: Floats,
    variance: Floats,
    unadjusted_variance: Floats,
    conditioning: Directions | None,
    estimate_remaining_variance: Callable[[float], float],
) -> tuple[Floats, Floats]:
    """Return `score` and `variance` given `conditioning`. The variance of a variant that is explained is 0."""
    if conditioning is not None:
        variance = variance - np.square(conditioning.covariances).sum(axis=0)
        score = score - conditioning.scores @ conditioning.covariances
        score /= math.sqrt(estimate_remaining_variance(float(conditioning.scores @ conditioning.scores)))
    return score, np.where(variance > _MIN_VARIANCE_FRACTION * np.maximum(unadjusted_variance, 1), variance, 0.0)


@kernel
def _sum_squared_doses(carriers: Carriers, weights: Floats) -> Floats:
    sums = np.zeros(len(carriers.mean_dose))
    for j in range(len(sums)):
        total = 0.0
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            total += weights[np.uint32(carriers.sample[entry])] * np.float64(carriers.dose[entry]) ** 2
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            total += weights[np.uint32(carriers.missing_sample[entry])] * carriers.mean_dose[j] ** 2
        sums[j] = total
    return sums
