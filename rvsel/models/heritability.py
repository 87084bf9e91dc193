"""Estimate h in the covariance I + h (K - I) of a trait's residuals or liabilities."""

import math
from collections.abc import Callable

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.models.kinship_blocks import KinshipBlocks

LogLikelihood = Callable[[Floats], float]  # of a heritability for each block

_MIN_EIGENVALUE = 0.01  # of the covariance
_MAX_ABSOLUTE_HERITABILITY = 2.0  # a shared environment can make siblings more alike than a heritability of 1 does
_MIN_ABSOLUTE_HERITABILITY = 1e-3
_TOLERANCE = 1e-4
_MIN_TWIN_LOG_LIKELIHOOD_GAIN = 5.4  # p = 0.001
_GOLDEN_FRACTION = (math.sqrt(5) - 1) / 2


def fit_heritability(
    compute_log_likelihood: LogLikelihood, blocks: KinshipBlocks, allows_negative: bool
) -> Floats | None:
    """Return the maximum-likelihood heritability for each of `blocks`, or None if it is 0.

    All blocks have the same value, unless those with twins differ significantly from the others: duplicates also
    share their noise. `allows_negative` is for residuals from which a polygenic prediction has taken too much.
    """

    def refit_blocks(heritability: Floats, is_selected: Bools) -> Floats:
        lower, upper = _find_bounds(blocks.eigenvalue[np.repeat(is_selected, blocks.sizes)])
        value = _maximise_function(
            lambda trial: compute_log_likelihood(np.where(is_selected, trial, heritability)),
            lower if allows_negative else 0.0,
            upper,
        )
        return np.where(is_selected, value, heritability)

    block_count = len(blocks.has_twins)
    heritability = refit_blocks(np.zeros(block_count), np.ones(block_count, bool))
    if blocks.has_twins.any() and not blocks.has_twins.all():
        separate = refit_blocks(refit_blocks(heritability, ~blocks.has_twins), blocks.has_twins)
        if compute_log_likelihood(separate) > compute_log_likelihood(heritability) + _MIN_TWIN_LOG_LIKELIHOOD_GAIN:
            heritability = separate
    return heritability if np.abs(heritability).max() > _MIN_ABSOLUTE_HERITABILITY else None


def make_restricted_likelihood(blocks: KinshipBlocks, residual: Floats, basis: Floats) -> LogLikelihood:
    """Return the restricted (REML) log likelihood of a normal `residual`, maximised over its scale."""
    values = np.column_stack([basis, residual])
    independent_gram = values.T @ values
    rotated = blocks.rotate_values(values)
    sizes = blocks.sizes
    degrees_of_freedom = len(residual) - basis.shape[1]

    def compute_log_likelihood(heritability: Floats) -> float:
        variance = 1 + np.repeat(heritability, sizes) * (blocks.eigenvalue - 1)
        gram = independent_gram + (rotated.T * (1 / variance - 1)) @ rotated
        # The last pivot is the root of the residual sum of squares, and the others give the covariates' determinant.
        log_pivots = np.log(np.diag(np.linalg.cholesky(gram)))
        return -float(np.log(variance).sum() / 2 + log_pivots[:-1].sum() + degrees_of_freedom * log_pivots[-1])

    return compute_log_likelihood


def _find_bounds(eigenvalues: Floats) -> tuple[float, float]:
    """Return the range of heritabilities whose covariance is positive definite, given the `eigenvalues` of K."""
    min_deviation = 1 / _MAX_ABSOLUTE_HERITABILITY
    lower = -(1 - _MIN_EIGENVALUE) / max(eigenvalues.max() - 1, min_deviation)
    return lower, (1 - _MIN_EIGENVALUE) / max(1 - eigenvalues.min(), min_deviation)


def _maximise_function(function: Callable[[float], float], lower: float, upper: float) -> float:
    """Golden-section search. Importing scipy.optimize would take longer than the whole fit."""
    left = upper - _GOLDEN_FRACTION * (upper - lower)
    right = lower + _GOLDEN_FRACTION * (upper - lower)
    left_value = function(left)
    right_value = function(right)
    while upper - lower > _TOLERANCE:
        if left_value >= right_value - 1e-9:  # where the likelihood is flat, rounding errors must not decide
            upper = right
            right = left
            right_value = left_value
            left = upper - _GOLDEN_FRACTION * (upper - lower)
            left_value = function(left)
        else:
            lower = left
            left = right
            left_value = right_value
            right = lower + _GOLDEN_FRACTION * (upper - lower)
            right_value = function(right)
    return (lower + upper) / 2
