"""Each variant's posterior probability of being causal, by Gibbs sampling.

Each sweep has a fixed architecture, from a schedule that follows the architectures' posterior. It redraws each
variant's effect given all the others, and then tries to swap effects between variants in linkage disequilibrium (LD).
The result averages the conditional probabilities instead of the draws (Rao-Blackwellisation), so only LD causes Monte
Carlo error.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import inline, kernel
from rvsel.numerics.covariance import Covariance
from rvsel.selection.bayes.likelihood import (
    ConditionalLikelihood,
    VariantEvidence,
    compute_shift,
    make_conditional_likelihood,
)
from rvsel.selection.bayes.marginal_likelihood import ArchitecturePosterior, compute_linked_covariance
from rvsel.selection.bayes.prior import (
    ArchitectureGrid,
    ArchitectureIndex,
    VariantPrior,
    compute_variant_posterior,
    make_variant_prior,
)
from rvsel.selection.bayes.summary import (
    EffectSummary,
    add_effect,
    add_odds,
    draw_effect,
    make_totals,
    sum_prior_odds,
    sum_probabilities,
    summarize_totals,
)

SEED = 20151101
_SWEEPS_PER_BURN_IN_SWEEP = 8
_MIN_SWAP_R_SQUARED = 0.3


class GibbsSchedule(NamedTuple):
    architectures: Ints  # the fields of an `ArchitectureIndex` for each sweep; shape (total_sweep_count, 3)
    weight: Floats  # of each sweep in the result; 0 during burn-in


class _GibbsState(NamedTuple):
    """With the covariance S - B B', the residual scores are `sparse_residual + B @ coordinates`."""

    shift: Floats  # 0 for a variant that is not causal; shape (variant_count,)
    sparse_residual: Floats  # score - S @ shift
    coordinates: Floats  # B' @ shift


@kernel
def make_schedule(posterior: ArchitecturePosterior, sweep_count: int) -> GibbsSchedule:
    """Return `sweep_count` equally spaced quantiles of `posterior`, preceded by burn-in sweeps at the first of them.

    The sampler allows states with no causal variant. Dividing a sweep's weight by the probability that some variant
    is causal makes the result conditional on that event.
    """
    burn_in_count = sweep_count // _SWEEPS_PER_BURN_IN_SWEEP
    architectures = np.zeros((burn_in_count + sweep_count, 3), np.int64)
    weight = np.zeros(burn_in_count + sweep_count)
    causal_fraction_count, risk_fraction_count, slab_count = posterior.weight.shape
    sweep = 0
    sweep_limit = burn_in_count - 0.5  # advances by `sweep_count` times the cumulative probability
    for f in range(causal_fraction_count):
        for s in range(slab_count):
            for r in range(risk_fraction_count):
                sweep_limit += posterior.weight[f, r, s] * sweep_count
                while burn_in_count < sweep_limit and sweep < min(sweep_limit, len(weight)):
                    architectures[sweep, 0] = f
                    architectures[sweep, 1] = r
                    architectures[sweep, 2] = s
                    if sweep >= burn_in_count:
                        weight[sweep] = 1 / (sweep_count * posterior.any_causal_probability[f, r, s])
                    sweep += 1
    return GibbsSchedule(architectures, weight)


@inline
def _make_likelihood(
    evidence: VariantEvidence, matrix: Covariance, state: _GibbsState, j: int, restored_score: float
) -> ConditionalLikelihood:
    """Return the likelihood of variant `j` in `state`, without the effect that is being redrawn.

    `restored_score` is the part of the score of variant `j` that this effect explains.
    """
    score = state.sparse_residual[j] + restored_score
    for k in range(len(state.coordinates)):
        score += matrix.low_rank[j, k] * state.coordinates[k]
    return make_conditional_likelihood(evidence, j, score)


@inline
def _update_shift(matrix: Covariance, state: _GibbsState, j: int, shift: float) -> None:
    change = shift - state.shift[j]
    state.shift[j] = shift
    for entry in range(np.uint64(matrix.start[j]), np.uint64(matrix.start[j + 1])):
        state.sparse_residual[np.uint32(matrix.column[entry])] -= matrix.value[entry] * change
    for k in range(len(state.coordinates)):
        state.coordinates[k] += matrix.low_rank[j, k] * change


@kernel
def _find_linked_pairs(matrix: Covariance, variance: Floats) -> list[tuple[Any, int, float]]:
    """Return (i, j, covariance) for each i < j whose squared correlation exceeds `_MIN_SWAP_R_SQUARED`."""
    pairs = []
    for j in range(len(variance)):
        for entry in range(matrix.start[j], matrix.start[j + 1]):
            covariance = compute_linked_covariance(matrix, variance, j, entry, min_r_squared=_MIN_SWAP_R_SQUARED)
            if matrix.column[entry] < j and covariance != 0:
                pairs.append((np.int64(matrix.column[entry]), j, covariance))
    return pairs


@inline
def _sample_swap_move(
    evidence: VariantEvidence,
    matrix: Covariance,
    state: _GibbsState,
    source: int,
    target: int,
    covariance: float,
    source_prior: VariantPrior,
    target_prior: VariantPrior,
) -> None:
    """Redraw which of two variants in LD is causal, given that exactly one is. At present it is `source`.

    Single-variant updates would almost never make this move, because the states between the two are improbable.
    """
    source_likelihood = _make_likelihood(
        evidence, matrix, state, source, restored_score=evidence.variance[source] * state.shift[source]
    )
    target_likelihood = _make_likelihood(
        evidence, matrix, state, target, restored_score=covariance * state.shift[source]
    )
    source_posterior = compute_variant_posterior(source_likelihood, source_prior)
    target_posterior = compute_variant_posterior(target_likelihood, target_prior)
    source_odds = source_posterior.factor / target_posterior.factor
    source_odds *= math.exp(source_posterior.exponent - target_posterior.exponent)
    if np.random.random() * (1 + source_odds) < 1:
        _update_shift(matrix, state, source, 0.0)
        _update_shift(matrix, state, target, compute_shift(target_likelihood, draw_effect(target_posterior)))


@kernel
def run_gibbs_sampler(
    evidence: VariantEvidence, matrix: Covariance, grid: ArchitectureGrid, schedule: GibbsSchedule, order: Ints
) -> EffectSummary:
    """Estimate each duplicate group's posterior, given that some group is causal. The seed is fixed.

    Parameters
    ----------
    evidence
        With one entry for each group.
    matrix
        The null covariance of `evidence.score`.
    grid
        The prior.
    schedule
        The result of `make_schedule`.
    order : shape (group_count,)
        The indexes of the groups, in the order in which each sweep updates them.
    """
    np.random.seed(SEED)  # numba's generator, which is local to this thread
    group_count, rank = matrix.low_rank.shape
    state = _GibbsState(shift=np.zeros(group_count), sparse_residual=evidence.score.copy(), coordinates=np.zeros(rank))
    linked_pairs = _find_linked_pairs(matrix, evidence.variance)
    totals = make_totals(group_count)
    for sweep, weight in enumerate(schedule.weight):
        architecture = ArchitectureIndex(
            causal_fraction=schedule.architectures[sweep, 0],
            risk_fraction=schedule.architectures[sweep, 1],
            slab=schedule.architectures[sweep, 2],
        )
        for j in order:
            likelihood = _make_likelihood(
                evidence, matrix, state, j, restored_score=evidence.variance[j] * state.shift[j]
            )
            prior = make_variant_prior(grid, architecture, j)
            posterior = compute_variant_posterior(likelihood, prior)
            causal_probability = sum_probabilities(posterior)
            add_effect(totals, j, weight * causal_probability, likelihood.score, posterior)
            add_odds(totals, j, weight, sum_prior_odds(prior), posterior.exponent, posterior.factor)
            shift = (
                compute_shift(likelihood, draw_effect(posterior)) if np.random.random() < causal_probability else 0.0
            )
            if shift != state.shift[j]:
                _update_shift(matrix, state, j, shift)
        for source, target, covariance in linked_pairs:
            if (state.shift[source] == 0) != (state.shift[target] == 0):
                if state.shift[target] != 0:
                    source, target = target, source
                _sample_swap_move(
                    evidence=evidence,
                    matrix=matrix,
                    state=state,
                    source=source,
                    target=target,
                    covariance=covariance,
                    source_prior=make_variant_prior(grid, architecture, source),
                    target_prior=make_variant_prior(grid, architecture, target),
                )
    return summarize_totals(totals)
