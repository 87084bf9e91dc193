"""Predict each sample's liability from the outcomes of its earlier relatives.

The liabilities are normal, with the covariance I + h (K - I) for the relationship matrix K and the heritability h.
After each outcome, the later relatives' distribution is replaced by the normal one with the same mean and covariance
(assumed density filtering). If every liability is observed exactly, that is exact: it is Cholesky's factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.models.kinship_blocks import KinshipBlocks
from rvsel.models.whitening import UNRELATED, Whitening
from rvsel.numerics.normal import compute_normal_log_tail

ABOVE = 1.0
EQUAL = 0.0
BELOW = -1.0

_MAX_LIKELIHOOD_RUN = 48  # the likelihood takes each run of so many samples of a block as independent of the others
_MIN_COVARIANCE = 1e-30  # smaller values become 0, because products of subnormal numbers are slow


class Observations(NamedTuple):
    """What is known of each liability. The arrays are aligned with `KinshipBlocks.sample`."""

    threshold: Floats
    side: Floats  # whether the liability is `ABOVE`, `EQUAL` to or `BELOW` its threshold
    is_standardised: bool  # whether each liability has the variance 1, whatever the diagonal of K


def compute_liability_log_likelihood(blocks: KinshipBlocks, heritability: Floats, observations: Observations) -> float:
    """Return the log likelihood up to a constant. `heritability` has an entry for each block."""
    return _run_filter(blocks.start, blocks.matrix, heritability, observations, _MAX_LIKELIHOOD_RUN, np.zeros(0))[0]


def filter_liabilities(
    blocks: KinshipBlocks, heritability: Floats, observations: Observations
) -> tuple[Floats, Whitening]:
    """Return the log probability of each liability to be below its threshold, given the earlier outcomes, and W.

    If the liabilities' means shift by d, their standardised conditional means shift by W d.
    """
    sizes = blocks.sizes
    positions = np.arange(len(blocks.sample))
    start = compute_offsets(np.repeat(blocks.start[1:], sizes) - positions)
    weight = np.empty(start[-1])
    _, log_probability = _run_filter(blocks.start, blocks.matrix, heritability, observations, int(sizes[-1]), weight)
    position = np.full(blocks.sample_count, UNRELATED, np.int32)
    position[blocks.sample] = positions
    return log_probability, Whitening(position, blocks.sample, start, weight)


def compute_whitening(blocks: KinshipBlocks, heritability: Floats) -> Whitening:
    """Return the inverse of the Cholesky factor of the liabilities' covariance."""
    shape = len(blocks.sample)
    observations = Observations(np.zeros(shape), np.full(shape, EQUAL), is_standardised=False)
    return filter_liabilities(blocks, heritability, observations)[1]


@inline
def _observe_normal(z: float, side: float) -> tuple[float, float, float]:
    """Return the log likelihood, mean and lost variance of a standard normal that lies on that `side` of `z`."""
    if side == EQUAL:
        return -z * z / 2, z, 1.0
    log_likelihood = compute_normal_log_tail(side * z)
    mean = side * math.exp(-z * z / 2 - log_likelihood) / math.sqrt(2 * math.pi)
    return log_likelihood, mean, min(mean * (mean - z), 1.0)


@disable_refcounting
@inline
def _subtract_product(value: float, factor: Floats, row: int, vector: Floats, first: int) -> float:
    """Return `value` less the product of `factor[row]` and `vector` over the columns `first:row`."""
    for k in range(np.uint64(first), np.uint64(row)):
        value -= factor[np.uint64(row), k] * vector[k]
    return value if abs(value) > _MIN_COVARIANCE else 0.0


@kernel
def _run_filter(
    start: Ints, matrix: Floats, heritability: Floats, observations: Observations, max_run: int, weight: Floats
) -> tuple[float, Floats]:
    """Return the log likelihood, and the first result of `filter_liabilities`. Fill `weight` unless it is empty."""
    log_probability = np.empty(start[-1])
    factor = np.empty((max_run, max_run))  # the covariance of liabilities i and j, given the outcomes before j
    mean_gain = np.empty(max_run)  # outcome j adds this times `factor[i, j]` to the mean of liability i
    precision = np.empty(max_run)  # and removes this times `factor[i, j]` squared from its variance
    scale = np.empty(max_run)
    scaled_row = np.empty(max_run)
    log_likelihood = 0.0
    matrix_start = 0
    weight_count = 0
    for block, h in enumerate(heritability):
        size = start[block + 1] - start[block]
        for first in range(0, size, max_run):
            run_size = min(max_run, size - first)
            for i in range(run_size):
                row_start = matrix_start + (first + i) * size + first
                variance = 1 + h * (matrix[row_start + i] - 1)
                scale[i] = 1 / math.sqrt(variance) if observations.is_standardised else 1.0
                variance *= scale[i] ** 2
                mean = 0.0
                for j in range(i):
                    prior_covariance = h * matrix[row_start + j] * scale[i] * scale[j]
                    factor[i, j] = _subtract_product(prior_covariance, factor, j, scaled_row, 0)
                    scaled_row[j] = factor[i, j] * precision[j]
                    mean += factor[i, j] * mean_gain[j]
                    variance -= factor[i, j] * scaled_row[j]
                sd = math.sqrt(variance)
                factor[i, i] = sd
                position = start[block] + first + i
                z = (observations.threshold[position] - mean) / sd
                term, posterior_mean, lost_variance = _observe_normal(z, observations.side[position])
                log_likelihood += term - math.log(sd) if observations.side[position] == EQUAL else term
                mean_gain[i] = posterior_mean / sd
                precision[i] = lost_variance / variance
                log_probability[position] = compute_normal_log_tail(-z) if len(weight) else np.nan
            for j in range(run_size if len(weight) else 0):
                for i in range(j, run_size):
                    shift = _subtract_product(1.0 if i == j else 0.0, factor, i, scaled_row, j)
                    scaled_row[i] = shift * precision[i]
                    weight[weight_count] = shift / factor[i, i]
                    weight_count += 1
        matrix_start += size * size
    return log_likelihood, log_probability
