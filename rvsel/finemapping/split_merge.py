"""A Metropolis-Hastings move between one variant that tags two causal ones, and those two.

Every set between the two has low probability, so the Gibbs moves would almost never cross. With k members, a split
removes one, m. It adds a group a, with probability q(a), among those in LD with m, and then any b given a. A merge is
the reverse. Let Z be the total odds of adding one variant to the rest, and Z_a those of adding one after a. The split's
acceptance ratio is odds(a) Z_a / (q(a) Z (k + 1)).
"""

import math

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.finemapping.sampler_state import (
    Locus,
    SamplerState,
    activate_item,
    compute_log_odds,
    draw_index,
    normalize_log_weights,
    set_effect,
    weigh_additions,
)
from rvsel.jit import kernel

_MIN_R_SQUARED = 0.05  # of a and m


@kernel
def try_split_or_merge(locus: Locus, state: SamplerState, odds_scale: float) -> None:
    members = np.empty_like(state.item)
    member_count = 0
    for group, item in enumerate(state.item):
        members[member_count] = group
        member_count += item >= 0
    if np.random.random() < 0.5:
        if member_count:
            _try_split(locus, state, members[:member_count], odds_scale)
    elif member_count > 1:
        _try_merge(locus, state, members[:member_count], odds_scale)


@kernel
def _compute_proposal(locus: Locus, state: SamplerState, tag: int) -> Floats:
    """Return q of each group, or zeros: proportional to its chi-square times its squared correlation with `tag`."""
    variance = locus.evidence.variance
    weights = np.zeros(len(variance))
    total = 1e-300
    for group in range(len(weights)):
        r_squared = locus.covariance[tag, group] ** 2 / max(variance[tag] * variance[group], 1e-300)
        if r_squared > _MIN_R_SQUARED and state.item[group] < 0:
            weights[group] = r_squared * state.residual_score[group] ** 2 / variance[group]
            total += weights[group]
    for group in range(len(weights)):
        weights[group] /= total
    return weights


@kernel
def _weigh_group(locus: Locus, state: SamplerState, group: int, odds_scale: float) -> tuple[int, float]:
    """Return one of the group's items, drawn by their odds, and the log of their total."""
    first = locus.items.start[group]
    weights = np.empty(locus.items.start[group + 1] - first)
    for index in range(len(weights)):
        weights[index] = compute_log_odds(locus, state, first + index, odds_scale)
    max_log_odds, total = normalize_log_weights(weights, 0, len(weights))
    return first + draw_index(weights, 0, len(weights), total), max_log_odds + math.log(total)


@kernel
def _try_split(locus: Locus, state: SamplerState, members: Ints, odds_scale: float) -> None:
    tag = members[np.random.randint(len(members))]
    tag_item = state.item[tag]
    tag_effect = state.effect[tag]
    tag_shift = state.shift[tag]
    set_effect(locus, state, tag, -1, 0.0, 0.0)
    proposal = _compute_proposal(locus, state, tag)
    first = draw_index(proposal, 0, len(proposal), 1.0)
    if proposal[first] > 0:
        _, log_total = weigh_additions(locus, state, compute_log_odds(locus, state, tag_item, odds_scale), odds_scale)
        first_item, first_log_odds = _weigh_group(locus, state, first, odds_scale)
        # The split is accepted if log Z_a exceeds this.
        threshold = log_total - first_log_odds + math.log(proposal[first] * (len(members) + 1) * np.random.random())
        activate_item(locus, state, first_item, odds_scale)
        probabilities, second_log_total = weigh_additions(locus, state, threshold, odds_scale)
        if second_log_total > threshold:
            activate_item(locus, state, draw_index(probabilities, 0, len(probabilities), 1.0), odds_scale)
            return
        set_effect(locus, state, first, -1, 0.0, 0.0)
    set_effect(locus, state, tag, tag_item, tag_effect, tag_shift)


@kernel
def _try_merge(locus: Locus, state: SamplerState, members: Ints, odds_scale: float) -> None:
    first_index = np.random.randint(len(members))
    first = members[first_index]
    second = members[(first_index + 1 + np.random.randint(len(members) - 1)) % len(members)]
    items = (state.item[first], state.item[second])
    effects = (state.effect[first], state.effect[second])
    shifts = (state.shift[first], state.shift[second])
    set_effect(locus, state, second, -1, 0.0, 0.0)
    _, second_log_total = weigh_additions(
        locus, state, compute_log_odds(locus, state, items[1], odds_scale), odds_scale
    )
    set_effect(locus, state, first, -1, 0.0, 0.0)
    _, first_log_odds = _weigh_group(locus, state, first, odds_scale)
    probabilities, log_total = weigh_additions(locus, state, first_log_odds, odds_scale)
    if log_total > -np.inf:
        tag_item = draw_index(probabilities, 0, len(probabilities), 1.0)
        proposal = _compute_proposal(locus, state, locus.items.group[tag_item])[first]
        log_ratio = log_total - first_log_odds - second_log_total
        if proposal > 0 and math.log(np.random.random() / (proposal * len(members))) < log_ratio:
            activate_item(locus, state, tag_item, odds_scale)
            return
    set_effect(locus, state, first, items[0], effects[0], shifts[0])
    set_effect(locus, state, second, items[1], effects[1], shifts[1])
