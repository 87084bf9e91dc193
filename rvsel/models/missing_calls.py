"""Correct the scores of variants whose missing calls depend on the trait.

Imputing the mean dose centres a score only if the called samples' mean residual is the same for all covariate values,
and its variance is right only if their residuals vary as much as all residuals do. Where a test shows that the missing
calls depend on the trait, the dose is imputed from the covariates, and the score is scaled down to its stated variance.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel

_MIN_Z = 3.0  # of the missing samples' sum of residuals, or of squared residuals
MIN_MISSING_FRACTION = 0.005  # fewer missing calls raise a score's variance by less than this fraction


class ResidualMoments(NamedTuple):
    """A null model's residuals and design, with their sums over all samples."""

    residual: Floats
    variance: Floats
    basis: Floats
    variance_sum: float
    weighted_basis_sum: Floats  # `variance` times `basis`
    dispersion: float  # the sum of squared residuals over `variance_sum`
    squared_residual_variance: float  # the mean square of `residual`^2 - `dispersion` x `variance`


def compute_residual_moments(residual: Floats, variance: Floats, basis: Floats) -> ResidualMoments:
    variance_sum = float(variance.sum())
    dispersion = float(residual @ residual) / variance_sum
    return ResidualMoments(
        residual=residual,
        variance=variance,
        basis=basis,
        variance_sum=variance_sum,
        weighted_basis_sum=variance @ basis,
        dispersion=dispersion,
        squared_residual_variance=float(np.mean((residual**2 - dispersion * variance) ** 2)),
    )


@kernel
def _compute_imputation_change(carriers: Carriers, j: int, moments: ResidualMoments, called_weight: float) -> float:
    """Return the change of variant j's score if a missing call takes its fitted dose instead of the mean dose.

    The fit is one step of weighted least squares on the called samples, which have `called_weight` of the weight.
    """
    change = 0.0
    for column in range(moments.basis.shape[1]):
        coefficient = -carriers.mean_dose[j] * moments.weighted_basis_sum[column]
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            i = carriers.sample[entry]
            coefficient += carriers.dose[entry] * moments.variance[i] * moments.basis[i, column]
        residual_sum = 0.0
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            i = carriers.missing_sample[entry]
            coefficient += carriers.mean_dose[j] * moments.variance[i] * moments.basis[i, column]
            residual_sum += moments.residual[i] * moments.basis[i, column]
        change += coefficient * residual_sum
    return change / called_weight


@kernel
def correct_scores(carriers: Carriers, moments: ResidualMoments, scores: Floats) -> None:
    """Update `scores`, which are those of `carriers` with mean imputation."""
    sample_count = len(moments.residual)
    for j in range(len(scores)):
        missing_count = carriers.missing_start[j + 1] - carriers.missing_start[j]
        if not MIN_MISSING_FRACTION * sample_count < missing_count < sample_count:
            continue
        residual_sum = 0.0
        square_sum = 0.0
        variance_sum = 0.0
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            i = np.uint32(carriers.missing_sample[entry])
            residual_sum += moments.residual[i]
            square_sum += moments.residual[i] ** 2
            variance_sum += moments.variance[i]
        called_weight = 1 - variance_sum / moments.variance_sum
        if called_weight < 1e-6:
            continue
        called_count = sample_count - missing_count
        excess = moments.dispersion * variance_sum - square_sum  # of the called samples' sum of squares
        excess_variance = moments.squared_residual_variance * missing_count * called_count / sample_count
        has_shifted_mean = residual_sum**2 > _MIN_Z**2 * moments.dispersion * variance_sum * called_weight
        if has_shifted_mean or excess > _MIN_Z * math.sqrt(excess_variance):
            expected_square_sum = moments.dispersion * moments.variance_sum * called_weight
            variance_ratio = 1 + (excess - residual_sum**2 / called_count) / expected_square_sum
            scores[j] += _compute_imputation_change(carriers, j, moments, called_weight)
            scores[j] /= math.sqrt(max(1.0, variance_ratio))
