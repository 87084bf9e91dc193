"""Shift a region's prior by its variants' features, and differentiate its Bayes factor with respect to the shifts."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.jit import kernel
from rvsel.selection.bayes.gibbs import GibbsSchedule
from rvsel.selection.bayes.likelihood import VariantEvidence, make_conditional_likelihood
from rvsel.selection.bayes.marginal_likelihood import compute_log_null_probability
from rvsel.selection.bayes.prior import (
    MAX_GROUP_ODDS,
    ArchitectureGrid,
    ArchitectureIndex,
    compute_variant_posterior,
    make_variant_prior,
)

# A learnt prior is an estimate, so it never makes a variant more certain to be causal than this.
_MAX_VARIANT_ODDS = 12.0


class PriorShifts(NamedTuple):
    """Each array has an entry for each variant. Zeros give the default prior."""

    log_odds: Floats  # of being causal
    log_size: Floats  # of the effect
    risk_log_odds: Floats  # of raising the trait, if causal


def average_by_group(values: Floats, log_odds: Floats, group: Ints) -> Floats:
    """Average the variants' `values` (rows) within each duplicate group, weighted by their prior odds."""
    weights = np.exp(log_odds)
    return _sum_by_group(values * weights[:, None], group) / np.bincount(group, weights)[:, None]


def _sum_by_group(values: Floats, group: Ints) -> Floats:
    order = np.argsort(group, kind="stable")
    return np.add.reduceat(values[order], compute_offsets(np.bincount(group))[:-1])


def shift_grid(grid: ArchitectureGrid, shifts: PriorShifts, group: Ints) -> ArchitectureGrid:
    """Apply the variants' `shifts` to a default `grid`. `group` has each variant's duplicate group."""
    multiplier = np.exp(shifts.log_odds)
    variant_odds = np.minimum(np.outer(multiplier, grid.causal_odds), _MAX_VARIANT_ODDS)
    log_size, risk_log_odds = average_by_group(np.column_stack(shifts[1:]), shifts.log_odds, group).T
    risk_odds = grid.risk_fraction / (1 - grid.risk_fraction) * np.exp(risk_log_odds)[:, None]
    return grid._replace(
        odds=np.expm1(np.minimum(_sum_by_group(np.log1p(variant_odds), group), math.log1p(MAX_GROUP_ODDS))),
        risk_fraction=risk_odds / (1 + risk_odds),
        outlier_odds=grid.outlier_odds * np.bincount(group, multiplier) / np.bincount(group) / multiplier.mean(),
        effect_size=grid.effect_size * np.exp(log_size)[:, None],
    )


def take_groups(grid: ArchitectureGrid, is_retained: Bools, omitted_weights: Floats) -> ArchitectureGrid:
    """Return the prior of the retained groups. Each other group has `omitted_weights` times the causal odds."""
    return grid._replace(
        odds=grid.odds[is_retained],
        risk_fraction=grid.risk_fraction[is_retained],
        log_omitted_null_probability=-np.log1p(np.outer(omitted_weights, grid.causal_odds)).sum(axis=0),
        outlier_odds=grid.outlier_odds[is_retained],
        effect_size=grid.effect_size[is_retained],
    )


@kernel
def compute_shift_gradient(
    evidence: VariantEvidence, residual_scores: Floats, grid: ArchitectureGrid, schedule: GibbsSchedule
) -> Floats:
    """Return the derivatives of the region's log Bayes factor, `PriorShifts` fields by groups.

    By Fisher's identity, each is the posterior mean of the derivative of the log prior. `schedule` samples the
    architectures, and `residual_scores` are those of the marginal likelihood.
    """
    group_count = len(residual_scores)
    gradient = np.zeros((3, group_count))
    any_causal_prior = np.empty(len(grid.causal_odds))
    for f in range(len(any_causal_prior)):
        any_causal_prior[f] = -math.expm1(compute_log_null_probability(grid, f))
    sweep_count = 0
    for weight in schedule.weight:
        sweep_count += weight != 0
    for j in range(group_count):
        likelihood = make_conditional_likelihood(evidence, j, residual_scores[j])
        for sweep, weight in enumerate(schedule.weight):
            if weight == 0:
                continue
            f = schedule.architectures[sweep, 0]
            r = schedule.architectures[sweep, 1]
            prior = make_variant_prior(grid, ArchitectureIndex(f, r, schedule.architectures[sweep, 2]), j)
            posterior = compute_variant_posterior(likelihood, prior)
            risk, protective, _ = posterior.probabilities
            prior_probability = grid.odds[j, f] / (1 + grid.odds[j, f] + grid.outlier_odds[j])
            if grid.odds[j, f] < 0.999 * _MAX_VARIANT_ODDS:  # beyond that, the odds hardly follow the shift
                gradient[0, j] += weight * (risk + protective) - prior_probability / (any_causal_prior[f] * sweep_count)
            for component in range(2):
                effect = posterior.effects[component]
                prior_mean = prior.effect_size * (1 - 2 * component)
                size_score = (effect.mean * (effect.mean - prior_mean) + effect.sd**2) / prior.effect_variance - 1
                gradient[1, j] += weight * posterior.probabilities[component] * size_score
            gradient[2, j] += weight * (risk - (risk + protective) * grid.risk_fraction[j, r])
    return gradient
