"""Correct the contrasts between correlated variants whose missing calls depend on the trait.

Two variants with the same true carriers differ only in samples that lack one of the two calls. If those samples have
large residuals, as the cases of a rare disease do, the difference of the scores varies more than their covariance says.
"""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.core.grouping import sum_rows
from rvsel.models.missing_calls import MIN_MISSING_FRACTION, ResidualMoments
from rvsel.numerics.covariance import Covariance, to_dense

_MAX_VARIANT_COUNT = 2000  # the correction takes cubic time
_MIN_Z = 4.0  # of the sum of squared residuals over one variant's missing calls
_MIN_MISSING_COUNT = 20  # below it, that sum is far from normal


def shrink_contrasts(scores: Floats, carriers: Carriers, covariance: Covariance, moments: ResidualMoments) -> Floats:
    """Return `scores`, scaled down along each direction where missing calls lift the variance over `covariance`."""
    if len(scores) > _MAX_VARIANT_COUNT or not _has_large_missing_residuals(carriers, moments):
        return scores
    ratios = _compute_called_sums(carriers, moments.residual**2 / moments.dispersion)
    ratios /= np.maximum(_compute_called_sums(carriers, moments.variance), 1e-9)
    scales = np.maximum(np.diag(ratios), 1) ** -0.5  # `correct_scores` has applied them
    stated = to_dense(covariance)
    eigenvalues, eigenvectors = np.linalg.eigh(stated)
    is_positive = eigenvalues > 1e-9 * eigenvalues[-1]
    whitening = eigenvectors[:, is_positive] / np.sqrt(eigenvalues[is_positive])
    inflations, rotation = np.linalg.eigh(whitening.T @ (stated * ratios * np.outer(scales, scales)) @ whitening)
    directions = whitening @ rotation
    removed = (1 - np.maximum(inflations, 1) ** -0.5) * (scores @ directions)
    return scores - stated @ (directions @ removed)


def _has_large_missing_residuals(carriers: Carriers, moments: ResidualMoments) -> bool:
    missing_counts = np.diff(carriers.missing_start)
    if missing_counts.max() < max(_MIN_MISSING_COUNT, MIN_MISSING_FRACTION * len(moments.residual)):
        return False
    samples = carriers.missing_sample
    excess = moments.residual[samples] ** 2 - moments.dispersion * moments.variance[samples]
    limits = _MIN_Z * np.sqrt(moments.squared_residual_variance * missing_counts)
    return bool(np.any((missing_counts >= _MIN_MISSING_COUNT) & (sum_rows(excess, carriers.missing_start) > limits)))


def _compute_called_sums(carriers: Carriers, values: Floats) -> Floats:
    """Return for each pair of variants the sum of `values` over the samples that have both calls."""
    from scipy.sparse import csr_array  # slow to import, and most runs never get here

    shape = (len(carriers.mean_dose), len(values))
    samples = carriers.missing_sample
    roots = csr_array((np.sqrt(values[samples]), samples, carriers.missing_start), shape)
    joint_sums = (roots @ roots.T).toarray()
    missing_sums = np.diag(joint_sums)
    return values.sum() - missing_sums[:, None] - missing_sums + joint_sums
