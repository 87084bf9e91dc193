"""The tail probability of a quadratic form of resampled scores, by multilevel splitting (subset simulation).

Null draws that exceed a level start Markov chains that stay above it. The next level is a high quantile of those
chains, so each level costs the same and divides the p-value by about five.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import inline, kernel
from rvsel.models.resampling import (
    ScoreSampler,
    compute_state_scores,
    count_blocks,
    count_variants,
    draw_state,
    replace_block_seed,
)
from rvsel.numerics.random import draw_bits, draw_uniform
from rvsel.scores.calibrator import MAX_CALIBRATED_LOG_P
from rvsel.scores.quadratic_form import QuadraticForm, compute_gradient, evaluate_form

_INITIAL_DRAWS = 1000
_REQUIRED_EXCEEDANCES = 30  # among the initial draws, to need no splitting
# Above this, the result rests on the initial draws and a level or two, in which the chains cannot get trapped.
MIN_SHALLOW_LOG_P = math.log(_REQUIRED_EXCEEDANCES / _INITIAL_DRAWS) - 2

_LEVEL_DRAWS = 2000
_DEEP_LEVEL_DRAWS = 300
_DEEP_LOG_P = math.log(1e-10)
_SURVIVING_FRACTION = 0.2
_TARGET_ACCEPTANCE_RATE = 0.45
_MAX_STATE_ENTRIES = 8_000_000
_MAX_LEVELS = 5000


class _Population(NamedTuple):
    """Each array has a row for each draw."""

    block_seeds: np.ndarray
    states: Floats
    statistic: Floats
    importance: Floats  # what the levels apply to


class _ChainSettings(NamedTuple):
    level: float
    blocks_per_move: int
    moves_per_draw: int


def calibrate_by_resampling(
    form: QuadraticForm,
    scores: Floats,
    normal_log_p: float,
    seed: int,
    *,
    make_sampler: Callable[[], ScoreSampler],
    compute_tangent_log_p: Callable[[Floats], float],
) -> float:
    """Return the largest of the normal p-value, the resampled one and, far in the tail, a lower bound.

    `compute_tangent_log_p` gives the one-sided log p-value of `scores` times some weights.
    """
    if not normal_log_p < MAX_CALIBRATED_LOG_P:
        return normal_log_p
    resampled_log_p = estimate_log_tail(make_sampler(), form, scores, seed)
    if resampled_log_p > MIN_SHALLOW_LOG_P:
        return max(normal_log_p, resampled_log_p)
    # A convex statistic lies above its tangent, whose tail is so a bound that holds even if the chains are trapped.
    return max(normal_log_p, resampled_log_p, compute_tangent_log_p(compute_gradient(form, scores)))


def estimate_log_tail(sampler: ScoreSampler, form: QuadraticForm, scores: Floats, seed: int) -> float:
    """Return the log probability that `form` of the scores from `sampler` reaches its value at `scores`."""
    target = _compute_target(form, scores)
    population, initial_log_p = _draw_initial_population(sampler, form, target, np.uint64(seed))
    if initial_log_p is not None:
        return initial_log_p
    block_count = population.block_seeds.shape[1]
    # With few cases expected among the carriers, most moves change nothing and are cheap.
    moves_per_draw = int(np.clip(2 / sampler.case_probability.sum(), 2, 40)) if sampler.is_bernoulli else 2
    redrawn_fraction = 0.35
    max_level = target * (1 - 1e-9)
    log_p = 0.0
    for depth in range(1, _MAX_LEVELS):
        level = min(float(np.quantile(population.importance, 1 - _SURVIVING_FRACTION, method="lower")), max_level)
        surviving_fraction = float(np.mean(population.importance > level))
        if surviving_fraction == 0 or np.mean(population.statistic >= target) >= _SURVIVING_FRACTION / 2:
            break
        log_p += math.log(surviving_fraction)
        parents = population
        population = _allocate_population(sampler, _LEVEL_DRAWS if log_p > _DEEP_LOG_P else _DEEP_LEVEL_DRAWS)
        settings = _ChainSettings(level, max(1, round(redrawn_fraction * block_count)), moves_per_draw)
        level_seed = np.uint64(seed) ^ np.uint64(depth << 40)
        acceptance_rate = _run_chains(sampler, form, parents, population, settings, level_seed)
        redrawn_fraction *= math.exp(2 * (acceptance_rate - _TARGET_ACCEPTANCE_RATE))
        redrawn_fraction = min(1.0, max(1 / block_count, redrawn_fraction))
        if level >= max_level:
            break
    exceedance_count = int(np.count_nonzero(population.statistic >= target))
    return log_p + math.log(max(1, exceedance_count) / len(population.statistic))


@kernel
def _compute_target(form: QuadraticForm, scores: Floats) -> float:
    """Return the observed statistic, less a margin so that a draw that equals it counts despite rounding."""
    return evaluate_form(form, scores)[0] * (1 - 1e-9)


@kernel
def _allocate_population(sampler: ScoreSampler, draw_count: int) -> _Population:
    draw_count = min(draw_count, max(_DEEP_LEVEL_DRAWS, _MAX_STATE_ENTRIES // len(sampler.initial_state)))
    return _Population(
        block_seeds=np.empty((draw_count, count_blocks(sampler)), np.uint64),
        states=np.empty((draw_count, len(sampler.initial_state))),
        statistic=np.empty(draw_count),
        importance=np.empty(draw_count),
    )


@kernel
def _draw_initial_population(
    sampler: ScoreSampler, form: QuadraticForm, target: float, seed: np.uint64
) -> tuple[_Population, float | None]:
    """Return independent draws. If enough reach `target`, stop there and return the log p-value too."""
    population = _allocate_population(sampler, _INITIAL_DRAWS)
    scores = np.empty(count_variants(sampler))
    exceedance_count = 0
    log_p = None
    for draw in range(len(population.statistic)):
        draw_state(sampler, draw_bits(seed, draw), population.block_seeds[draw], population.states[draw])
        compute_state_scores(sampler, population.states[draw], scores)
        population.statistic[draw], population.importance[draw] = evaluate_form(form, scores)
        exceedance_count += population.statistic[draw] >= target
        if exceedance_count == _REQUIRED_EXCEEDANCES:
            log_p = math.log(exceedance_count / (draw + 1))
            break
    return population, log_p


@inline
def _copy_array(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel
def _run_chains(
    sampler: ScoreSampler,
    form: QuadraticForm,
    parents: _Population,
    children: _Population,
    settings: _ChainSettings,
    seed: np.uint64,
) -> float:
    """Fill `children` from chains that start at the `parents` above the level. Return the acceptance rate.

    A move redraws consecutive blocks, and is accepted if the importance function stays above the level.
    """
    level, blocks_per_move, moves_per_draw = settings
    survivors = np.flatnonzero(parents.importance > level)
    draw_count, block_count = children.block_seeds.shape
    proposal = np.empty_like(sampler.initial_state)
    scores = np.empty(count_variants(sampler))
    accepted_count = 0
    chain = -1
    for draw in range(draw_count):
        source = children
        source_row = draw - 1
        if draw * len(survivors) // draw_count != chain:
            chain = draw * len(survivors) // draw_count
            source = parents
            source_row = survivors[chain]
        block_seeds = children.block_seeds[draw]
        state = children.states[draw]
        _copy_array(source.block_seeds[source_row], block_seeds)
        _copy_array(source.states[source_row], state)
        children.statistic[draw] = source.statistic[source_row]
        children.importance[draw] = source.importance[source_row]
        for move in range(moves_per_draw):
            move_seed = draw_bits(seed, draw * moves_per_draw + move)
            first_block = int(draw_uniform(move_seed, block_count) * block_count)
            _copy_array(state, proposal)
            for unwrapped_block in range(first_block, first_block + blocks_per_move):
                block = unwrapped_block - block_count * (unwrapped_block >= block_count)
                replace_block_seed(sampler, block, block_seeds[block], draw_bits(move_seed, block), proposal)
            compute_state_scores(sampler, proposal, scores)
            statistic, importance = evaluate_form(form, scores)
            if importance > level:
                accepted_count += 1
                children.statistic[draw] = statistic
                children.importance[draw] = importance
                _copy_array(proposal, state)
                for unwrapped_block in range(first_block, first_block + blocks_per_move):
                    block = unwrapped_block - block_count * (unwrapped_block >= block_count)
                    block_seeds[block] = draw_bits(move_seed, block)
    return accepted_count / (draw_count * moves_per_draw)
