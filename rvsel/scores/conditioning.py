"""Condition scores on other variants, using only their covariance."""

import math

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import kernel
from rvsel.numerics.covariance import Covariance, compute_diagonal, multiply_vector


@kernel
def condition_scores(covariance: Covariance, scores: Floats, indexes: Ints) -> tuple[Covariance, Floats]:
    """Return the covariance and the scores with the variants `indexes` as further covariates.

    Each adds a column to the low-rank part, which stays zero if the variants before it explain it.
    """
    variant_count, covariate_count = covariance.low_rank.shape
    variance = compute_diagonal(covariance)
    scores = scores.copy()
    low_rank = np.zeros((variant_count, covariate_count + len(indexes)))
    conditional = Covariance(covariance.start, covariance.column, covariance.value, low_rank)
    unit_vector = np.zeros(variant_count)
    for j in range(variant_count):
        for k in range(covariate_count):
            low_rank[j, k] = covariance.low_rank[j, k]
    for k, index in enumerate(indexes):
        unit_vector[index] = 1
        row = multiply_vector(conditional, unit_vector)
        unit_vector[index] = 0
        if row[index] > 1e-9 * max(1.0, variance[index]):
            slope = scores[index] / row[index]
            scale = 1 / math.sqrt(row[index])
            for j in range(variant_count):
                scores[j] -= slope * row[j]
                low_rank[j, covariate_count + k] = scale * row[j]
    return conditional, scores
