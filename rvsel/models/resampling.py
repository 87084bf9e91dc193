"""Draw a region's scores under the null, by resampling its carriers' residuals.

The carriers are split into blocks, and a block's residuals are a hash of its seed. So a draw is a short list of
seeds, however many the carriers, and any block can be redrawn by itself. All other samples act only through the
covariates' sums, which get one normal term each.

A state is the vector of a draw's residuals summed by variant (times the doses), and then by covariate.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints
from rvsel.core.carriers import Carriers
from rvsel.core.grouping import sum_rows
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_trailing_zeros
from rvsel.models.products import transpose_carriers
from rvsel.models.residual_distribution import ResidualDistribution
from rvsel.numerics.random import draw_bits, draw_uniform

_MAX_BLOCKS = 256
_BITS_OF_ONE = np.float64(1).view(np.uint64)
_UNDRAWN_SEED = np.uint64(0)  # a block with this seed adds nothing to a state


class ScoreSampler(NamedTuple):
    """The input of the resampling kernels. `is_bernoulli` says which of the carriers' distributions is filled in."""

    is_bernoulli: bool
    block_start: Ints  # offsets into the carriers
    case_probability: Floats  # by carrier, for Bernoulli residuals
    poisson_mean: Floats  # by carrier, or empty. With it, a case stands for a Poisson count of at least 1
    pool_start: Ints  # by carrier, for empirical residuals
    pool_size: Ints
    pool: Floats32
    entry_start: Ints  # carrier k has the entries `entry_start[k]:entry_stop[k]` of `variant` and `dose`
    entry_stop: Ints
    variant: np.ndarray
    dose: Floats
    basis: Floats  # carriers by covariates
    non_carrier_factor: Floats  # normal terms by covariates: a square root of the other samples' covariance
    low_rank_transposed: Floats  # covariates by variants
    initial_state: Floats  # the state in which every block is undrawn


def make_score_sampler(
    carriers: Carriers,
    low_rank: Floats,
    residuals: ResidualDistribution,
    *,
    variance: Floats,
    basis: Floats,
    sample_key: Ints,
) -> ScoreSampler:
    """`low_rank` is that of the scores' covariance. `variance`, `basis` and `sample_key` are those of the design."""
    variant_count = len(low_rank)
    # Missing calls would add many samples, and change the variances by a few parts in a thousand at most.
    called = carriers._replace(missing_start=np.zeros(variant_count + 1, np.int64))
    offsets, variant, dose = transpose_carriers(called, np.arange(variant_count), len(variance))
    sample = np.flatnonzero(np.diff(offsets))
    sample = sample[np.argsort(sample_key[sample])]
    carrier_basis = basis[sample]
    non_carrier_covariance = np.eye(basis.shape[1]) - (carrier_basis.T * variance[sample]) @ carrier_basis
    eigenvalues, eigenvectors = np.linalg.eigh(non_carrier_covariance)
    initial_state = np.zeros(variant_count + basis.shape[1])
    is_bernoulli = residuals.is_bernoulli or residuals.is_poisson
    poisson_mean = np.zeros(0)
    if is_bernoulli:
        case_probability = residuals.case_probability[sample]
        stratum = np.zeros(0, np.int32)
        expected_doses = carriers.dose * residuals.case_probability[carriers.sample]
        initial_state[:variant_count] = -sum_rows(expected_doses, carriers.start)
        initial_state[variant_count:] = -case_probability @ carrier_basis
        if residuals.is_poisson:
            poisson_mean = case_probability
            case_probability = -np.expm1(-poisson_mean)
    else:
        case_probability = np.zeros(0)
        stratum = residuals.stratum[sample]
    block_count = min(len(sample), _MAX_BLOCKS)
    return ScoreSampler(
        is_bernoulli=is_bernoulli,
        block_start=np.arange(block_count + 1) * len(sample) // max(1, block_count),
        case_probability=case_probability,
        poisson_mean=poisson_mean,
        pool_start=residuals.pool_start[stratum],
        pool_size=np.diff(residuals.pool_start)[stratum],
        pool=residuals.pool,
        entry_start=offsets[sample].astype(np.int64),
        entry_stop=offsets[sample + 1].astype(np.int64),
        variant=variant,
        dose=dose,
        basis=carrier_basis,
        non_carrier_factor=(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T,
        low_rank_transposed=np.ascontiguousarray(low_rank.T),
        initial_state=initial_state,
    )


@inline
def count_blocks(sampler: ScoreSampler) -> int:
    """Return the number of seeds in a draw: one for each block of carriers, and one for each normal term."""
    return len(sampler.block_start) - 1 + len(sampler.non_carrier_factor)


@inline
def count_variants(sampler: ScoreSampler) -> int:
    return sampler.low_rank_transposed.shape[1]


@inline
def _draw_approximate_normal(seed: np.uint64) -> float:
    """Return the standardised sum of eight uniform bytes, which is accurate enough for a small term."""
    bits = draw_bits(seed, 0)
    total = np.int64(0)
    for byte in range(8):
        total += np.int64((bits >> np.uint64(8 * byte)) & np.uint64(255))
    return 0.0 if seed == _UNDRAWN_SEED else (total - 1020) / math.sqrt(8 * (256**2 - 1) / 12)


@inline
def _draw_carrier_uniform(seed: np.uint64, carrier: int) -> float:
    return np.uint64(_BITS_OF_ONE | draw_bits(seed, carrier) >> np.uint64(12)).view(np.float64) - 1


@disable_refcounting
@inline
def _draw_case_bits(sampler: ScoreSampler, seed: np.uint64, first: int, stop: int) -> int:
    """Return a case bit for each of up to 64 carriers. The loop vectorises: it has no branch and no conversion."""
    case_bits = 0
    for bit in range(0 if seed == _UNDRAWN_SEED else stop - first):
        uniform = _draw_carrier_uniform(seed, first + bit)
        case_bits |= int(uniform < sampler.case_probability[np.uint64(first + bit)]) << bit
    return case_bits


@disable_refcounting
@inline
def _draw_event_count(sampler: ScoreSampler, seed: np.uint64, carrier: int) -> float:
    """Return the Poisson count of a carrier whose case bit is set, from the same uniform number."""
    uniform = _draw_carrier_uniform(seed, carrier)
    mean = sampler.poisson_mean[carrier]
    count = 1.0
    probability = mean * math.exp(-mean)
    tail = sampler.case_probability[carrier] - probability
    while uniform < tail and probability > 0:
        count += 1
        probability *= mean / count
        tail -= probability
    return count


@disable_refcounting
@inline
def _draw_empirical_residual(sampler: ScoreSampler, seed: np.uint64, carrier: int) -> float:
    if seed == _UNDRAWN_SEED:
        return 0.0
    offset = int(draw_uniform(seed, carrier) * sampler.pool_size[carrier])
    return np.float64(sampler.pool[np.uint64(sampler.pool_start[carrier] + offset)])


@disable_refcounting
@inline
def _add_residual(sampler: ScoreSampler, carrier: int, change: float, state: Floats) -> None:
    covariate_count, variant_count = sampler.low_rank_transposed.shape
    for entry in range(np.uint64(sampler.entry_start[carrier]), np.uint64(sampler.entry_stop[carrier])):
        state[sampler.variant[entry]] += change * sampler.dose[entry]
    for column in range(covariate_count):
        state[np.uint64(variant_count + column)] += change * sampler.basis[carrier, column]


@disable_refcounting
@inline
def replace_block_seed(
    sampler: ScoreSampler, block: int, old_seed: np.uint64, new_seed: np.uint64, state: Floats
) -> None:
    """Update `state` for the change of one block's seed."""
    covariate_count, variant_count = sampler.low_rank_transposed.shape
    normal_term = block - (len(sampler.block_start) - 1)
    if normal_term >= 0:
        change = _draw_approximate_normal(new_seed) - _draw_approximate_normal(old_seed)
        for column in range(covariate_count):
            state[np.uint64(variant_count + column)] += change * sampler.non_carrier_factor[normal_term, column]
        return
    start = sampler.block_start[block]
    stop = sampler.block_start[block + 1]
    if not sampler.is_bernoulli:
        for carrier in range(np.uint64(start), np.uint64(stop)):
            new_residual = _draw_empirical_residual(sampler, new_seed, carrier)
            _add_residual(sampler, carrier, new_residual - _draw_empirical_residual(sampler, old_seed, carrier), state)
        return
    for first in range(start, stop, 64):
        case_bits = _draw_case_bits(sampler, new_seed, first, min(first + 64, stop))
        old_bits = _draw_case_bits(sampler, old_seed, first, min(first + 64, stop))
        changed_bits = case_bits | old_bits if len(sampler.poisson_mean) else case_bits ^ old_bits
        while changed_bits:
            bit = count_trailing_zeros(changed_bits)
            changed_bits &= changed_bits - 1
            change = 2.0 * (case_bits >> bit & 1) - 1
            if len(sampler.poisson_mean):
                change = _draw_event_count(sampler, new_seed, first + bit) if case_bits >> bit & 1 else 0.0
                change -= _draw_event_count(sampler, old_seed, first + bit) if old_bits >> bit & 1 else 0.0
            _add_residual(sampler, first + bit, change, state)


@kernel
def draw_state(sampler: ScoreSampler, seed: np.uint64, block_seeds: np.ndarray, state: Floats) -> None:
    """Fill `block_seeds` and `state` with one draw."""
    for k in range(len(state)):
        state[k] = sampler.initial_state[k]
    for block in range(len(block_seeds)):
        block_seeds[block] = draw_bits(seed, block)
        replace_block_seed(sampler, block, _UNDRAWN_SEED, block_seeds[block], state)


@inline
def compute_state_scores(sampler: ScoreSampler, state: Floats, scores: Floats) -> None:
    """Fill `scores` from `state`, with the covariates projected out."""
    covariate_count, variant_count = sampler.low_rank_transposed.shape
    for j in range(variant_count):
        scores[j] = state[j]
    for column in range(covariate_count):
        covariate_sum = state[variant_count + column]
        for j in range(variant_count):
            scores[j] -= covariate_sum * sampler.low_rank_transposed[column, j]


@kernel
def draw_scores(sampler: ScoreSampler, seed: np.uint64, draw_count: int) -> Floats32:
    """Return null scores, draws by variants."""
    variant_count = count_variants(sampler)
    draws = np.empty((draw_count, variant_count), np.float32)
    scores = np.empty(variant_count)
    block_seeds = np.empty(count_blocks(sampler), np.uint64)
    state = np.empty_like(sampler.initial_state)
    for draw in range(draw_count):
        draw_state(sampler, draw_bits(seed, draw), block_seeds, state)
        compute_state_scores(sampler, state, scores)
        for j in range(variant_count):
            draws[draw, j] = scores[j]
    return draws
