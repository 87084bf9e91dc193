"""The marginal likelihood of each architecture, by the chain rule, and the region's Bayes factor.

Variants enter one at a time, the strongest first. Each is evaluated at its residual score, from which the estimated
effects of the earlier variants are removed. With the prior odds o and the Bayes factor B of each component c of each
variant j, an architecture has

    R = product over j of (1 + sum over c of o[j, c] B[j, c]),
    P0 = product over j of 1 / (1 + sum over c of o[j, c]).

P0 and 1 / R are the prior and posterior probabilities that no variant is causal. Given that some variant is causal, the
architecture's Bayes factor against a null region is (R - 1) P0 / (1 - P0).

This is exact for uncorrelated scores. Under linkage disequilibrium (LD) it treats the earlier effects as known, which
errs towards the null.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import inline, kernel
from rvsel.numerics.covariance import Covariance
from rvsel.selection.bayes.likelihood import VariantEvidence, fit_effect, make_conditional_likelihood
from rvsel.selection.bayes.prior import ArchitectureGrid

_MIN_LINKED_R_SQUARED = 0.1
_TYPICAL_CAUSAL_COUNT = 3  # in a region
# R is accumulated as a product of this many factors between logarithms, which stays within the range of a float
# because each factor is scaled down until its exponents are at most the following.
_FACTORS_PER_LOG = 24
_MAX_OUTLIER_EXPONENT = 10
_MAX_SLAB_EXPONENT = 12


class ArchitecturePosterior(NamedTuple):
    """Both arrays have the shape of `ArchitectureGrid.log_prior`."""

    weight: Floats  # the posterior probability of each architecture, given that some variant is causal
    any_causal_probability: Floats  # 1 - 1 / R: the posterior probability of that condition, under each architecture
    log_bayes_factor: float  # of an associated region against a null region


@inline
def compute_linked_covariance(matrix: Covariance, variance: Floats, j: int, entry: int, min_r_squared: float) -> float:
    """Return the covariance of variant `j` and variant `matrix.column[entry]`, if they are in LD, and otherwise 0.

    They are in LD if the squared correlation exceeds `min_r_squared` both for the sparse `entry` alone, which is
    cheap to test, and after the covariates are projected out. `variance` is the diagonal of `matrix`.
    """
    i = matrix.column[entry]
    covariance = matrix.value[entry]
    min_squared_covariance = min_r_squared * variance[i] * variance[j]
    if not covariance**2 > min_squared_covariance > 0:
        return 0.0
    for k in range(matrix.low_rank.shape[1]):
        covariance -= matrix.low_rank[i, k] * matrix.low_rank[j, k]
    return covariance if covariance**2 > min_squared_covariance else 0.0


@kernel
def compute_residual_scores(
    evidence: VariantEvidence, matrix: Covariance, grid: ArchitectureGrid, order: Ints
) -> Floats:
    """Return each score minus the part that the variants before it in `order` explain.

    A variant's fitted shift is removed in full from the variants in LD with it, so that their common noise counts
    once. For the others it is multiplied by the probability that the variant is causal: in a large region, fitted
    noise would add up to a signal.
    """
    variant_count, rank = matrix.low_rank.shape
    sparse_residual = evidence.score.copy()  # with only the sparse part of the covariance applied
    residual_scores = np.zeros(variant_count)
    coordinates = np.zeros(rank)  # low_rank' times the expected shifts
    for j in order:
        score = sparse_residual[j]
        variance = evidence.variance[j]
        if variance == 0:
            continue
        for k in range(rank):
            score += matrix.low_rank[j, k] * coordinates[k]
        residual_scores[j] = score
        # The least-squares estimate, shrunk by the factor 1 - 1 / (2 z^2), and at most by half.
        fitted_shift = score / variance * (1 - 0.5 / max(1.0, score**2 / variance))
        effect = fit_effect(make_conditional_likelihood(evidence, j, score), 0.0, grid.outlier_variance)
        null_odds = variant_count / _TYPICAL_CAUSAL_COUNT * math.exp(-effect.exponent) / effect.factor
        expected_shift = fitted_shift / (1 + null_odds)
        for k in range(rank):
            coordinates[k] += matrix.low_rank[j, k] * expected_shift
        for entry in range(matrix.start[j], matrix.start[j + 1]):
            linked_covariance = compute_linked_covariance(
                matrix, evidence.variance, j, entry, min_r_squared=_MIN_LINKED_R_SQUARED
            )
            sparse_residual[matrix.column[entry]] -= matrix.value[entry] * expected_shift + linked_covariance * (
                fitted_shift - expected_shift
            )
    return residual_scores


@kernel
def _compute_log_likelihood_ratios(
    evidence: VariantEvidence, residual_scores: Floats, grid: ArchitectureGrid
) -> Floats:
    """Return log R for each architecture, in the shape of `grid.log_prior`."""
    causal_fraction_count, risk_fraction_count, slab_count = grid.log_prior.shape
    log_ratio = np.zeros(grid.log_prior.shape)
    product = np.ones(grid.log_prior.shape)
    # The terms of one variant's factor under each slab, divided by exp(offset).
    risk_factor = np.empty(slab_count)
    protective_factor = np.empty(slab_count)
    null_and_outlier = np.empty(slab_count)
    offset_sum = np.zeros(slab_count)  # over the factors in `product`
    for j in range(len(residual_scores)):
        likelihood = make_conditional_likelihood(evidence, j, residual_scores[j])
        outlier = fit_effect(likelihood, 0.0, grid.outlier_variance)
        base_offset = max(outlier.exponent - _MAX_OUTLIER_EXPONENT, 0.0)
        base_term = math.exp(-base_offset)
        base_term += grid.outlier_odds[j] * outlier.factor * math.exp(outlier.exponent - base_offset)
        for s in range(slab_count):
            effect_variance = (grid.effect_size[j, s] * grid.relative_sd[s]) ** 2
            risk = fit_effect(likelihood, grid.effect_size[j, s], effect_variance)
            protective = fit_effect(likelihood, -grid.effect_size[j, s], effect_variance)
            offset = max(base_offset, risk.exponent - _MAX_SLAB_EXPONENT, protective.exponent - _MAX_SLAB_EXPONENT)
            null_and_outlier[s] = base_term if offset == base_offset else base_term * math.exp(base_offset - offset)
            risk_factor[s] = risk.factor * math.exp(risk.exponent - offset)
            protective_factor[s] = protective.factor * math.exp(protective.exponent - offset)
            offset_sum[s] += offset
        for f in range(causal_fraction_count):
            for r in range(risk_fraction_count):
                risk_odds = grid.odds[j, f] * grid.risk_fraction[j, r]
                protective_odds = grid.odds[j, f] * (1 - grid.risk_fraction[j, r])
                for s in range(slab_count):
                    product[f, r, s] *= (
                        null_and_outlier[s] + risk_odds * risk_factor[s] + protective_odds * protective_factor[s]
                    )
        if (j + 1) % _FACTORS_PER_LOG == 0 or j + 1 == len(residual_scores):
            for f in range(causal_fraction_count):
                for r in range(risk_fraction_count):
                    for s in range(slab_count):
                        log_ratio[f, r, s] += math.log(product[f, r, s]) + offset_sum[s]
                        product[f, r, s] = 1
            offset_sum[:] = 0
    return log_ratio


@kernel
def compute_log_null_probability(grid: ArchitectureGrid, f: int) -> float:
    """Return log P0 under the causal fraction with the index `f`."""
    log_probability = grid.log_omitted_null_probability[f]
    for j in range(len(grid.outlier_odds)):
        log_probability -= math.log1p(grid.odds[j, f] + grid.outlier_odds[j])
    return log_probability


@kernel
def compute_architecture_weights(
    evidence: VariantEvidence, matrix: Covariance, grid: ArchitectureGrid, order: Ints
) -> ArchitecturePosterior:
    """Return the posterior of the architectures, and the Bayes factor averaged over their prior.

    Parameters
    ----------
    evidence
        With one entry for each duplicate group.
    matrix
        The null covariance of `evidence.score`.
    grid
        The prior.
    order : shape (group_count,)
        The indexes of the groups, by descending absolute z-score.
    """
    residual_scores = compute_residual_scores(evidence, matrix, grid, order)
    # Updated in place: first log R, then log(prior * R * P0 / (1 - P0)), and finally the posterior probability.
    weight = _compute_log_likelihood_ratios(evidence, residual_scores, grid)
    any_causal_probability = np.empty_like(weight)
    max_log_weight = -np.inf
    causal_fraction_count, risk_fraction_count, slab_count = weight.shape
    for f in range(causal_fraction_count):
        log_null_probability = compute_log_null_probability(grid, f)
        log_null_odds = log_null_probability - math.log(-math.expm1(log_null_probability))
        for r in range(risk_fraction_count):
            for s in range(slab_count):
                any_causal_probability[f, r, s] = max(1 - math.exp(-weight[f, r, s]), 1e-12)
                weight[f, r, s] += grid.log_prior[f, r, s] + log_null_odds
                max_log_weight = max(max_log_weight, weight[f, r, s])

    flat_weight = weight.reshape(-1)
    total_weight = 0.0
    for index, probability in enumerate(any_causal_probability.reshape(-1)):
        flat_weight[index] = math.exp(flat_weight[index] - max_log_weight) * probability
        total_weight += flat_weight[index]
    for index in range(len(flat_weight)):
        flat_weight[index] /= total_weight
    return ArchitecturePosterior(weight, any_causal_probability, max_log_weight + math.log(total_weight))
