"""Make a pooled covariance positive semidefinite.

A pair that an export dropped, or that is beyond its flank, counts as uncorrelated. Among strongly linked variants that
gives negative eigenvalues, along which the likelihood has no maximum.
"""

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.numerics.covariance import Covariance, apply_weights, compute_diagonal, to_dense

_TOLERANCE = 1e-3  # on the eigenvalues of the correlations
_MAX_CHECKED_COUNT = 1000  # of the variants, by descending variance


def repair_covariance(covariance: Covariance) -> Covariance:
    """Reverse the sign of each negative eigenvalue of the correlations, and keep the variances.

    An eigenvalue of 0 would claim that a combination of the scores has no noise.
    """
    variance = compute_diagonal(covariance)
    rows = np.sort(np.argsort(-variance, kind="stable")[: min(np.count_nonzero(variance), _MAX_CHECKED_COUNT)])
    if len(rows) < 2:
        return covariance
    weights = np.zeros(len(variance))
    weights[rows] = variance[rows] ** -0.5
    correlation = to_dense(apply_weights(covariance, weights))
    try:
        np.linalg.cholesky(correlation + _TOLERANCE * np.eye(len(rows)))
    except np.linalg.LinAlgError:
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        factor = eigenvectors[:, eigenvalues < 0] * np.sqrt(-2 * eigenvalues[eigenvalues < 0])
        scale = np.ones(len(variance))
        scale[rows] = (1 + np.square(factor).sum(axis=1)) ** -0.5
        factor /= weights[rows, None]
        return apply_weights(_add_block(covariance, rows, factor @ factor.T), scale)
    return covariance


def _add_block(covariance: Covariance, rows: Ints, block: Floats) -> Covariance:
    size = len(covariance.low_rank)
    own_codes = np.repeat(np.arange(size), np.diff(covariance.start)) * size + covariance.column
    codes, inverse = np.unique(np.append(own_codes, rows[:, None] * size + rows), return_inverse=True)
    return covariance._replace(
        start=compute_offsets(np.bincount(codes // size, minlength=size)),
        column=(codes % size).astype(np.int32),
        value=np.bincount(inverse, np.append(covariance.value, block)).astype(np.float64, copy=False),
    )
