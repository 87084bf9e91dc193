"""Find the samples that carry more of a sample's rarest alleles than chance allows.

A sample's probes are its rarest shared alleles, at most one in each segment. Every other carrier of a probe gains the
log likelihood ratio of a second-degree relative against an unrelated sample. The cost follows the probes' carriers.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import mark_run_starts
from rvsel.core.parallel import Workers
from rvsel.jit import inline, kernel
from rvsel.jit.simd_bytes import to_int64
from rvsel.kinship.allele_index import AlleleIndex

# The probability that a relative inherits a given allele from the same ancestor.
FIRST_DEGREE_SHARING = 0.5
SECOND_DEGREE_SHARING = 0.25

_LOG_MISS_RATIO = math.log(1 - SECOND_DEGREE_SHARING)  # the log likelihood ratio of not carrying a probe
_MIN_HIT_COUNT = 4
_MAX_CHANCE_CANDIDATES = 50  # for each sample: an upper bound on the expected number of unrelated ones
_SAMPLES_PER_TASK = 512

# A score is one integer: the sum of the log likelihood ratios in fixed point, above the bits of the number of hits.
_HIT_BITS = 9
_HIT_MASK = (1 << _HIT_BITS) - 1
_SCORE_SCALE = 16 << _HIT_BITS
_BIN_SHIFT = _HIT_BITS + 2
_BIN_COUNT = 1 << 13

_TOP_FLAG = 1
_SIGNIFICANT_FLAG = 2
_OUTLIER_FLAG = 4
_FLAG_BITS = 3

# Samples of one ancestry share more than the cohort's frequencies predict. So the scores at these two ranks define an
# exponential tail for each sample, and an outlier lies where that tail expects `_OUTLIER_RATE` samples.
HIGH_RANK = 16
_LOW_RANK = 128
_OUTLIER_RATE = 1e-4
_OUTLIER_FACTOR = math.log(HIGH_RANK / _OUTLIER_RATE) / math.log(_LOW_RANK / HIGH_RANK)


class ProbeLimits(NamedTuple):
    """Limits for each sample."""

    max_carrier_count: float  # summed over its probes
    max_information: float  # the expected log likelihood ratio of a second-degree relative
    max_candidate_count: int


class Candidates(NamedTuple):
    """The pairs are unique and sorted, with `first < second`."""

    first: Ints
    second: Ints
    is_top: Bools  # whether the score is among the `HIGH_RANK` highest of either sample
    is_significant: Bools  # among all pairs, if the cohort had one ancestry
    is_outlier: Bools  # whether it is significant, and far above either sample's other scores
    information: Floats  # for each sample: see `ProbeLimits`
    probe_count: Floats  # for each sample


def compute_significant_score(sample_count: int) -> float:
    """Return the log likelihood ratio that any of all unrelated pairs exceeds with a probability below 5%."""
    return math.log(sample_count**2 / 2 / 0.05)


def compute_information(carrier_count: Ints, sample_count: int, sharing: float) -> Floats:
    """Return the expected log likelihood ratio that a relative gains from a probe with `carrier_count` carriers."""
    hit_probability, log_hit_ratio = _compute_hit_ratio(carrier_count, sample_count, sharing)
    return hit_probability * log_hit_ratio + (1 - hit_probability) * math.log(1 - sharing)


def _compute_hit_ratio(carrier_count: Ints, sample_count: int, sharing: float) -> tuple[Floats, Floats]:
    frequency = np.maximum(carrier_count - 1, 1) / max(sample_count - 1, 1)
    hit_probability = sharing + (1 - sharing) * frequency
    return hit_probability, np.log(hit_probability / frequency)


def find_candidates(index: AlleleIndex, limits: ProbeLimits, workers: Workers) -> Candidates:
    sample_count = len(index.call_rate)
    carrier_counts = np.arange(sample_count + 1)
    information_by_count = compute_information(carrier_counts, sample_count, SECOND_DEGREE_SHARING)
    _, log_hit_ratio = _compute_hit_ratio(carrier_counts, sample_count, SECOND_DEGREE_SHARING)
    fixed_point_ratio = np.rint((log_hit_ratio - _LOG_MISS_RATIO) * (_SCORE_SCALE >> _HIT_BITS)).astype(np.int64)
    score_by_count = (fixed_point_ratio << _HIT_BITS) + 1
    min_scores = (math.log(sample_count / _MAX_CHANCE_CANDIDATES), compute_significant_score(sample_count))
    probe_totals = np.zeros((2, sample_count))

    def search_samples(first: int) -> Ints:
        stop = min(first + _SAMPLES_PER_TASK, sample_count)
        codes = np.empty((stop - first) * limits.max_candidate_count, np.int64)
        tables = (score_by_count, information_by_count)
        return codes[: _search_samples(index, tables, limits, min_scores, (first, stop), probe_totals, codes)].copy()

    codes = np.sort(np.concatenate(list(workers.map(search_samples, range(0, sample_count, _SAMPLES_PER_TASK)))))
    pair_starts = np.flatnonzero(mark_run_starts(codes >> _FLAG_BITS))  # both samples may have found a pair
    first, second = np.divmod(codes[pair_starts] >> _FLAG_BITS, sample_count)
    flags = np.bitwise_or.reduceat(codes, pair_starts)
    return Candidates(
        first=first,
        second=second,
        is_top=flags & _TOP_FLAG > 0,
        is_significant=flags & _SIGNIFICANT_FLAG > 0,
        is_outlier=flags & _OUTLIER_FLAG > 0,
        information=probe_totals[0],
        probe_count=probe_totals[1],
    )


@inline
def _find_rank_score(histogram: Ints, top_bin: int, rank: int) -> int:
    """Return the upper bound of the bin that holds the score with the 1-based `rank`, or 0 if there are fewer."""
    count = 0
    for score_bin in range(top_bin, -1, -1):
        count += histogram[score_bin]
        if count >= rank:
            return (score_bin + 1) << _BIN_SHIFT
    return 0


@kernel
def _search_samples(
    index: AlleleIndex,
    tables: tuple[Ints, Floats],
    limits: ProbeLimits,
    min_scores: tuple[float, float],
    sample_range: tuple[int, int],
    probe_totals: Floats,
    codes: Ints,
) -> int:
    """Write each candidate's `first * sample_count + second` and flags to `codes`, and return their number.

    `tables` has the score and the information of a probe by its number of carriers. `min_scores` are the log likelihood
    ratios of a candidate and of significance. The rows of `probe_totals` receive the information and the probe count.
    """
    score_by_count, information_by_count = tables
    variant_entries = index.variant_entries
    sample_count = len(index.call_rate)
    scores = np.zeros(sample_count, np.int32)
    scored_samples = np.empty(sample_count + 1, np.uint32)
    ranked_scores = np.empty(sample_count + 1, np.int32)
    histogram = np.zeros(_BIN_COUNT, np.int64)
    last_prober = np.zeros(len(index.segment_chromosome), np.int64)  # by segment; 1 more than the sample's index
    code_count = 0
    for sample in range(sample_range[0], sample_range[1]):
        scored_count = 0
        total_carrier_count = 0
        information = 0.0
        probe_count = 0
        for k in range(index.sample_start[sample], index.sample_start[sample + 1]):
            variant = index.sample_entries[k] >> 1
            start = index.variant_start[variant]
            carrier_count = index.variant_start[variant + 1] - start
            if carrier_count < 2 or last_prober[index.segment[variant]] == sample + 1:
                continue
            total_carrier_count += carrier_count
            if total_carrier_count > limits.max_carrier_count or information > limits.max_information:
                break
            last_prober[index.segment[variant]] = sample + 1
            information += information_by_count[carrier_count]
            probe_count += 1
            hit_score = score_by_count[carrier_count]
            for entry in range(np.uint64(start), np.uint64(start + carrier_count)):
                other = np.uint32(variant_entries[entry] >> 1)
                scored_samples[np.uint64(scored_count)] = other
                scored_count += scores[other] == 0
                scores[other] += hit_score
        probe_totals[0, sample] = information
        probe_totals[1, sample] = probe_count
        scores[sample] = 0

        # Of the samples with one hit, only the first, which carry the rarest probes, can reach the ranks.
        ranked_count = 0
        for k in range(scored_count):
            other = scored_samples[np.uint64(k)]
            score = scores[other]
            scores[other] = 0
            scored_samples[np.uint64(ranked_count)] = other
            ranked_scores[np.uint64(ranked_count)] = score
            ranked_count += (score & _HIT_MASK > 1) | (k < 2 * _LOW_RANK)

        top_bin = 0
        for score in ranked_scores[:ranked_count]:
            score_bin = min(score >> _BIN_SHIFT, _BIN_COUNT - 1)
            histogram[np.uint64(score_bin)] += 1
            top_bin = max(top_bin, score_bin)
        miss_penalty = -probe_count * _LOG_MISS_RATIO
        high_score = _find_rank_score(histogram, top_bin, HIGH_RANK)
        tail_score = high_score + _OUTLIER_FACTOR * (high_score - _find_rank_score(histogram, top_bin, _LOW_RANK))
        significant_score = (min_scores[1] + miss_penalty) * _SCORE_SCALE
        cutoff_score = _find_rank_score(histogram, top_bin, limits.max_candidate_count + 1)
        candidate_score = max(cutoff_score, int((min_scores[0] + miss_penalty) * _SCORE_SCALE))
        for score_bin in range(top_bin + 1):
            histogram[score_bin] = 0

        for k in range(ranked_count):
            other = scored_samples[k]
            score = ranked_scores[k]
            is_candidate = score >= candidate_score and score & _HIT_MASK >= _MIN_HIT_COUNT
            if is_candidate and code_count < len(codes):
                pair = min(sample, to_int64(other)) * sample_count + max(sample, to_int64(other))
                flags = _TOP_FLAG * (score >= high_score - (1 << _BIN_SHIFT))
                if score >= significant_score:
                    flags |= _SIGNIFICANT_FLAG | _OUTLIER_FLAG * (score >= tail_score)
                codes[code_count] = pair << _FLAG_BITS | flags
                code_count += 1
    return code_count
