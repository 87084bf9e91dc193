"""The state of the sampler of linked variants, and the operations that its moves share."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.finemapping.cluster_prior import Items, RegionPredictions, RegionTables, make_item_prior, update_prediction
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.selection.bayes.likelihood import VariantEvidence, compute_shift, make_conditional_likelihood
from rvsel.selection.bayes.prior import VariantPosterior, compute_variant_posterior
from rvsel.selection.bayes.summary import draw_effect, sum_prior_odds

_MAX_LOG_PRIOR_ODDS = 3.0
_NEGLIGIBLE_LOG_ODDS_DEFICIT = 10.0


class Locus(NamedTuple):
    evidence: VariantEvidence
    covariance: Floats
    tables: RegionTables
    items: Items
    outlier_variances: Floats


class SamplerState(NamedTuple):
    """Each array has an entry for each group."""

    item: Ints  # through which the group is causal, or -1
    effect: Floats
    shift: Floats
    residual_score: Floats
    predictions: RegionPredictions


@kernel
def set_effect(locus: Locus, state: SamplerState, group: int, item: int, effect: float, shift: float) -> None:
    """An `item` of -1 removes the group's effect."""
    changed_item = max(item, state.item[group])
    change = shift - state.shift[group]
    state.item[group] = item
    state.effect[group] = effect
    state.shift[group] = shift
    for other in range(len(state.item)):
        state.residual_score[other] -= locus.covariance[group, other] * change
    items = locus.items
    for entry in range(items.membership_start[changed_item], items.membership_start[changed_item + 1]):
        update_region(locus, state, items.memberships.region[entry])


@kernel
def update_region(locus: Locus, state: SamplerState, region: int) -> None:
    causal_items = np.empty_like(state.item)
    causal_count = 0
    for item in state.item:
        causal_items[causal_count] = item
        causal_count += item >= 0
    update_prediction(
        predictions=state.predictions,
        tables=locus.tables,
        items=locus.items,
        region=region,
        causal_items=causal_items[:causal_count],
        effects=state.effect,
        outlier_variances=locus.outlier_variances,
    )


@disable_refcounting
@inline
def evaluate_item(locus: Locus, state: SamplerState, item: int, odds_scale: float) -> tuple[float, VariantPosterior]:
    """Return the prior odds and the posterior of an item whose group has no effect in `state`."""
    group = locus.items.group[item]
    prior = make_item_prior(
        predictions=state.predictions,
        tables=locus.tables,
        items=locus.items,
        item=item,
        information=locus.evidence.variance[group],
        outlier_variance=locus.outlier_variances[group],
        odds_scale=odds_scale,
    )
    likelihood = make_conditional_likelihood(locus.evidence, group, state.residual_score[group])
    return sum_prior_odds(prior), compute_variant_posterior(likelihood, prior)


@disable_refcounting
@inline
def may_exceed(locus: Locus, state: SamplerState, item: int, odds_scale: float, log_odds: float) -> bool:
    """Return whether a bound on an item's log posterior odds exceeds `log_odds`. Its group has no effect in `state`."""
    items = locus.items
    group = items.group[item]
    chi_square = state.residual_score[group] ** 2 / max(locus.evidence.variance[group], 1e-300)
    # The deviance of a binomial count can reach twice its chi-square.
    min_log_prior_odds = log_odds - (chi_square if locus.evidence.is_binomial else 0.5 * chi_square)
    if min_log_prior_odds > _MAX_LOG_PRIOR_ODDS:
        return False
    entry = items.membership_start[item]
    scale = odds_scale
    if entry < items.membership_start[item + 1]:
        odds = state.predictions.odds
        region = items.memberships.region[entry]
        scale = odds[region, 0] + odds[region, 1] + odds[region, 2]
    return math.log(scale * items.weight[item]) > min_log_prior_odds


@kernel
def activate_item(locus: Locus, state: SamplerState, item: int, odds_scale: float) -> None:
    group = locus.items.group[item]
    _, posterior = evaluate_item(locus, state, item, odds_scale)
    effect = draw_effect(posterior)
    likelihood = make_conditional_likelihood(locus.evidence, group, state.residual_score[group])
    set_effect(locus, state, group, item, effect, compute_shift(likelihood, effect))


@inline
def draw_index(weights: Floats, first: int, stop: int, total: float) -> int:
    remainder = np.random.random() * total
    drawn = first
    for index in range(first, stop):
        if weights[index] > 0:
            drawn = index
            remainder -= weights[index]
            if remainder < 0:
                break
    return drawn


@inline
def normalize_log_weights(weights: Floats, first: int, stop: int) -> tuple[float, float]:
    """Replace log weights by weights divided by their maximum. Return the log of that maximum, and their sum."""
    max_log_weight = -np.inf
    for index in range(first, stop):
        max_log_weight = max(max_log_weight, weights[index])
    total = 0.0
    for index in range(first, stop):
        weights[index] = math.exp(weights[index] - max_log_weight) if weights[index] > -np.inf else 0.0
        total += weights[index]
    return max_log_weight, total


@disable_refcounting
@inline
def compute_log_odds(locus: Locus, state: SamplerState, item: int, odds_scale: float) -> float:
    """Return the log posterior odds of an item whose group has no effect in `state`."""
    _, posterior = evaluate_item(locus, state, item, odds_scale)
    return posterior.exponent + math.log(posterior.factor)


@kernel
def weigh_additions(locus: Locus, state: SamplerState, log_odds: float, odds_scale: float) -> tuple[Floats, float]:
    """Return the probability of each item, given that exactly one more group is causal, and the log of their odds.

    An item whose odds are negligible beside `log_odds` is not evaluated. If all are, the result's log is -inf.
    """
    probabilities = np.full(len(locus.items.group), -np.inf)
    for item, group in enumerate(locus.items.group):
        if state.item[group] < 0 and may_exceed(
            locus, state, item, odds_scale, log_odds - _NEGLIGIBLE_LOG_ODDS_DEFICIT
        ):
            probabilities[item] = compute_log_odds(locus, state, item, odds_scale)
    max_log_odds, total = normalize_log_weights(probabilities, 0, len(probabilities))
    if total == 0:
        return probabilities, -np.inf
    for item in range(len(probabilities)):
        probabilities[item] /= total
    return probabilities, max_log_odds + math.log(total)
