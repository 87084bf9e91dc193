"""What both samplers report of each duplicate group, and the running totals from which they compute it.

A group's Bayes factor is given the other effects. With its prior odds o and posterior probability p in each sweep, it
is sum(p) / sum((1 - p) o): the weights 1 - p turn the sweeps into draws of the other effects without this one.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import inline, kernel
from rvsel.selection.bayes.prior import VariantPosterior, VariantPrior

# A component takes the sign of its posterior mean, which saves evaluating erfc, if that mean is this many SDs from 0
# or if the component's probability is negligible.
_CERTAIN_SIGN_Z = 3.3
_NEGLIGIBLE_PROBABILITY = 1e-3
_MAX_EXPONENT = 600.0  # of a float, with a margin
_MIN_POSITIVE = 1e-300


class EffectSummary(NamedTuple):
    """Each array has the shape (group_count,). The last three are given that the group is causal."""

    pip: Floats  # the probability that a variant of the group is causal
    protective_probability: Floats  # of being causal and protective
    log_bayes_factor: Floats
    conditional_score: Floats  # the part of the score that the other effects do not explain
    effect_mean: Floats
    effect_sd: Floats


class EffectTotals(NamedTuple):
    """Weighted sums over the sweeps. Each array has the shape (group_count,)."""

    probability: Floats
    protective_probability: Floats
    score: Floats
    effect: Floats
    squared_effect: Floats
    odds_probability: Floats  # sum(p)
    null_odds: Floats  # sum((1 - p) o), times exp(`null_odds_offset`)
    null_odds_offset: Floats  # the smallest exponent of the posterior odds so far, and at least 0


@kernel
def make_totals(group_count: int) -> EffectTotals:
    return EffectTotals(
        probability=np.zeros(group_count),
        protective_probability=np.zeros(group_count),
        score=np.zeros(group_count),
        effect=np.zeros(group_count),
        squared_effect=np.zeros(group_count),
        odds_probability=np.zeros(group_count),
        null_odds=np.zeros(group_count),
        null_odds_offset=np.full(group_count, np.inf),
    )


@inline
def sum_prior_odds(prior: VariantPrior) -> float:
    return prior.risk_odds + prior.protective_odds + prior.outlier_odds


@inline
def sum_probabilities(posterior: VariantPosterior) -> float:
    return posterior.probabilities[0] + posterior.probabilities[1] + posterior.probabilities[2]


@kernel
def draw_effect(posterior: VariantPosterior) -> float:
    """Draw a component and an effect, given that the variant is causal."""
    risk, protective, _ = posterior.probabilities
    draw = np.random.random() * sum_probabilities(posterior)
    if draw < risk:
        component = 0
    elif draw < risk + protective:
        component = 1
    else:
        component = 2
    effect = posterior.effects[component]
    return effect.mean + effect.sd * np.random.standard_normal()


@inline
def add_effect(totals: EffectTotals, j: int, weight: float, score: float, posterior: VariantPosterior) -> None:
    """Add the state in which group `j` is causal with this `posterior`. `weight` includes its probability."""
    scale = 1 / max(sum_probabilities(posterior), _MIN_POSITIVE)
    protective_fraction = 0.0
    mean = 0.0
    mean_square = 0.0
    for component in range(len(posterior.effects)):
        effect = posterior.effects[component]
        fraction = posterior.probabilities[component] * scale
        mean += fraction * effect.mean
        mean_square += fraction * (effect.mean**2 + effect.sd**2)
        if abs(effect.mean) > _CERTAIN_SIGN_Z * effect.sd or fraction < _NEGLIGIBLE_PROBABILITY:
            protective_fraction += fraction * (effect.mean < 0)
        else:
            protective_fraction += fraction * 0.5 * math.erfc(effect.mean / effect.sd * math.sqrt(0.5))
    totals.probability[j] += weight
    totals.protective_probability[j] += weight * protective_fraction
    totals.score[j] += weight * score
    totals.effect[j] += weight * mean
    totals.squared_effect[j] += weight * mean_square


@inline
def add_odds(totals: EffectTotals, j: int, weight: float, prior_odds: float, exponent: float, factor: float) -> None:
    """Add a sweep in which group `j` has the posterior odds `factor * exp(exponent)`."""
    if weight == 0:
        return
    offset = max(exponent - _MAX_EXPONENT, 0.0)
    if offset < totals.null_odds_offset[j]:
        totals.null_odds[j] *= math.exp(offset - totals.null_odds_offset[j])
        totals.null_odds_offset[j] = offset
    odds = factor * math.exp(exponent - offset)
    null_odds = weight * prior_odds / (1 + odds)
    totals.odds_probability[j] += weight * odds / (1 + odds)
    totals.null_odds[j] += null_odds * math.exp(totals.null_odds_offset[j] - offset) if offset else null_odds


@kernel
def summarize_totals(totals: EffectTotals) -> EffectSummary:
    group_count = len(totals.probability)
    summary = EffectSummary(
        pip=np.empty(group_count),
        protective_probability=np.empty(group_count),
        log_bayes_factor=np.empty(group_count),
        conditional_score=np.empty(group_count),
        effect_mean=np.empty(group_count),
        effect_sd=np.empty(group_count),
    )
    for j in range(group_count):
        probability = totals.probability[j]
        scale = 1 / max(probability, _MIN_POSITIVE)
        # The weights sum to at least 1, so Monte Carlo error can take an estimate above 1.
        summary.pip[j] = min(probability, 1.0)
        summary.protective_probability[j] = min(totals.protective_probability[j], probability) / max(probability, 1.0)
        log_ratio = math.log(max(totals.odds_probability[j], _MIN_POSITIVE))
        log_ratio -= math.log(max(totals.null_odds[j], _MIN_POSITIVE))
        summary.log_bayes_factor[j] = log_ratio + totals.null_odds_offset[j] if totals.null_odds[j] else 0.0
        summary.conditional_score[j] = totals.score[j] * scale
        summary.effect_mean[j] = totals.effect[j] * scale
        summary.effect_sd[j] = math.sqrt(max(totals.squared_effect[j] * scale - summary.effect_mean[j] ** 2, 0.0))
    return summary
