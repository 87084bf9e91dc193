"""The posterior of a locus's linked variants, by Gibbs sampling over sets of causal variants.

A sweep lets each duplicate group enter or leave the set, tries to split or merge members, and then redraws each member
among all groups, given the others. The last move passes a signal between any two variants in LD,
and its conditional probabilities give the estimates. They are also added up by signal, for the credible sets.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.finemapping.cluster_prior import (
    Items,
    RegionTables,
    compute_outlier_variances,
    make_predictions,
)
from rvsel.finemapping.sampler_state import (
    Locus,
    SamplerState,
    activate_item,
    compute_log_odds,
    draw_index,
    evaluate_item,
    may_exceed,
    normalize_log_weights,
    set_effect,
    update_region,
    weigh_additions,
)
from rvsel.finemapping.split_merge import try_split_or_merge
from rvsel.jit import kernel
from rvsel.selection.bayes.gibbs import SEED
from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.bayes.summary import (
    EffectSummary,
    EffectTotals,
    add_effect,
    add_odds,
    make_totals,
    summarize_totals,
)

_CHAIN_COUNT = 4
_MAX_LEAD_COUNT_FOR_ALL_CHAINS = 12  # a sweep's cost grows with the leads, so more of them get half the chains
# A chain starts with raised prior odds, which fall to their true value during the first of its burn-in sweeps. So it
# overfits and then prunes, which can reach sets that differ from the leads in many variants.
_ANNEALING_SWEEP_COUNT = 10
_BURN_IN_SWEEP_COUNT = 14
_INITIAL_ODDS = 0.05
_RECORDED_SWEEP_COUNT = 50  # of each chain
_MIN_SIGNAL_OVERLAP = 0.1  # a draw whose distribution has less in common with every signal starts a new one
_SPARE_SIGNAL_COUNT = 30  # beyond twice the number of leads
_NEGLIGIBLE_PROBABILITY = 1e-6
# An item with log odds below this does not enter the set. Every few sweeps it is evaluated, for its Bayes factor.
_MIN_ENTRY_LOG_ODDS = -7.0
_SWEEPS_PER_FULL_EVALUATION = 8
_SPLIT_MERGE_COUNT = 2  # of attempts in each sweep


class LinkedPosterior(NamedTuple):
    effects: EffectSummary  # by group
    item_probability: Floats
    signal_probability: Floats  # that each group is the causal one of each signal; shape (signal_count, group_count)
    # That a region has each architecture and a causal linked variant; in the shape of `RegionTables.weight`.
    architecture_probability: Floats


@kernel
def _sample_inclusions(
    locus: Locus, state: SamplerState, totals: EffectTotals, weight: float, odds_scale: float, is_full: bool
) -> None:
    """Redraw whether each group is causal. Unless the sweep `is_full`, improbable groups stay out of the set."""
    items = locus.items
    item_weights = np.empty(len(items.group))
    for group in range(len(state.item)):
        first = items.start[group]
        stop = items.start[group + 1]
        group_weight = weight
        if state.item[group] >= 0:
            set_effect(locus, state, group, -1, 0.0, 0.0)
        else:
            may_enter = False
            for item in range(first, stop):
                may_enter = may_enter or may_exceed(locus, state, item, odds_scale, _MIN_ENTRY_LOG_ODDS)
            if not may_enter:
                if not is_full:
                    continue
                group_weight *= _SWEEPS_PER_FULL_EVALUATION
        prior_odds = 0.0
        for item in range(first, stop):
            item_odds, posterior = evaluate_item(locus, state, item, odds_scale)
            prior_odds += item_odds
            item_weights[item] = posterior.exponent + math.log(posterior.factor)
        exponent, factor = normalize_log_weights(item_weights, first, stop)
        add_odds(totals, group, group_weight, prior_odds, exponent, factor)
        if np.random.random() * (factor + math.exp(-exponent)) < factor:
            activate_item(locus, state, draw_index(item_weights, first, stop, factor), odds_scale)


@kernel
def _add_to_signal(signals: Floats, last_sweep: Ints, sweep: int, group_probability: Floats, weight: float) -> None:
    """Add one member's distribution to the signal that it overlaps most, among those not yet used in this `sweep`."""
    chosen = -1
    max_overlap = _MIN_SIGNAL_OVERLAP
    chosen_mass = 0.0
    for signal in range(len(signals)):
        if last_sweep[signal] < 0:
            chosen = signal if chosen < 0 else chosen
            break
        if last_sweep[signal] == sweep:
            continue
        mass = 0.0
        for value in signals[signal]:
            mass += value
        overlap = 0.0
        for group, probability in enumerate(group_probability):
            overlap += min(probability, signals[signal, group] / mass)
        # Among signals that fit, the established one is preferred, so that a signal is not split in two.
        if overlap > _MIN_SIGNAL_OVERLAP and overlap * mass > max_overlap * chosen_mass:
            chosen = signal
            max_overlap = overlap
            chosen_mass = mass
    if chosen >= 0:
        last_sweep[chosen] = sweep
        for group, probability in enumerate(group_probability):
            signals[chosen, group] += weight * probability


@kernel
def _list_causal_groups(locus: Locus, state: SamplerState) -> Ints:
    """The strongest come first, so that they keep their signals when weak effects come and go."""
    keys = np.zeros(len(state.item))
    causal_count = 0
    for group, item in enumerate(state.item):
        if item >= 0:
            keys[group] = -1 - state.shift[group] ** 2 * locus.evidence.variance[group]
            causal_count += 1
    return np.argsort(keys, kind="mergesort")[:causal_count]


@kernel
def sample_linked_posterior(
    evidence: VariantEvidence, covariance: Floats, tables: RegionTables, items: Items, leads: Ints
) -> LinkedPosterior:
    """Run the sampler, whose seed is fixed.

    Parameters
    ----------
    evidence, covariance
        With an entry, and a dense row, for each duplicate group.
    tables, items
        The prior. Each group's first item is the group on its own.
    leads
        The groups that are causal when the first chain starts.
    """
    np.random.seed(SEED)
    group_count = len(evidence.score)
    locus = Locus(evidence, covariance, tables, items, compute_outlier_variances(evidence))
    state = SamplerState(
        item=np.full(group_count, -1),
        effect=np.zeros(group_count),
        shift=np.zeros(group_count),
        residual_score=evidence.score.copy(),
        predictions=make_predictions(tables),
    )
    for region in range(len(tables.weight)):
        update_region(locus, state, region)
    min_odds = np.inf
    for group in range(group_count):
        min_odds = min(min_odds, items.weight[items.start[group]])
    for group in leads:
        activate_item(locus, state, items.start[group], 1.0)

    totals = make_totals(group_count)
    item_probability = np.zeros(len(items.group))
    signals = np.zeros((2 * len(leads) + _SPARE_SIGNAL_COUNT, group_count))
    last_sweep = np.full(len(signals), -1)
    architecture_probability = np.zeros(tables.weight.shape)
    chain_length = _BURN_IN_SWEEP_COUNT + _RECORDED_SWEEP_COUNT
    chain_count = _CHAIN_COUNT if len(leads) <= _MAX_LEAD_COUNT_FOR_ALL_CHAINS else _CHAIN_COUNT // 2
    for sweep in range(chain_count * chain_length):
        step = sweep % chain_length
        odds_scale = max(_INITIAL_ODDS / min_odds, 1.0) ** max(1 - step / _ANNEALING_SWEEP_COUNT, 0.0)
        weight = 1 / (chain_count * _RECORDED_SWEEP_COUNT) if step >= _BURN_IN_SWEEP_COUNT else 0.0
        _sample_inclusions(locus, state, totals, weight, odds_scale, step % _SWEEPS_PER_FULL_EVALUATION == 0)
        for _ in range(_SPLIT_MERGE_COUNT):
            try_split_or_merge(locus, state, odds_scale)
        for causal_group in _list_causal_groups(locus, state):
            removed_item = state.item[causal_group]
            set_effect(locus, state, causal_group, -1, 0.0, 0.0)
            removed_log_odds = compute_log_odds(locus, state, removed_item, odds_scale)
            probabilities, log_total = weigh_additions(locus, state, removed_log_odds, odds_scale)
            if log_total == -np.inf:  # the bound that skips items failed for this one
                probabilities[removed_item] = 1
            if weight > 0:
                group_probability = np.zeros(group_count)
                for item, group in enumerate(items.group):
                    if probabilities[item] > _NEGLIGIBLE_PROBABILITY:
                        _, posterior = evaluate_item(locus, state, item, odds_scale)
                        add_effect(totals, group, weight * probabilities[item], state.residual_score[group], posterior)
                        item_probability[item] += weight * probabilities[item]
                        group_probability[group] += probabilities[item]
                _add_to_signal(signals, last_sweep, sweep, group_probability, weight)
            activate_item(locus, state, draw_index(probabilities, 0, len(probabilities), 1.0), odds_scale)
        current = state.predictions.architecture_probability.reshape(-1)
        accumulated = architecture_probability.reshape(-1)
        for index in range(len(current)):
            accumulated[index] += weight * current[index]
    return LinkedPosterior(summarize_totals(totals), item_probability, signals, architecture_probability)
