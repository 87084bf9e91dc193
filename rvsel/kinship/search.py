"""Find the close relatives among all genotyped samples, without a samples-by-samples matrix.

Shared rare alleles propose candidate pairs. A candidate is accepted if its KING-robust estimate is of the third degree
or closer, and neither a few haplotypes nor a common ancestry explains it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Bools, Ints
from rvsel.core.grouping import find_equal_pairs
from rvsel.core.parallel import Workers
from rvsel.core.relatedness import Relatedness
from rvsel.genotypes.source import GenotypeSource
from rvsel.kinship.allele_index import AlleleIndex, build_allele_index
from rvsel.kinship.candidates import HIGH_RANK, Candidates, compute_significant_score, find_candidates
from rvsel.kinship.coverage import has_balanced_contigs
from rvsel.kinship.estimation import PairEstimates, estimate_pairs
from rvsel.kinship.pairs import build_relatedness, look_up_values
from rvsel.kinship.planning import SearchBudget, can_detect_relatives, plan_read
from rvsel.kinship.variant_sample import read_variant_sample
from rvsel.settings.kinship import FIRST_DEGREE_KINSHIP, THIRD_DEGREE_KINSHIP
from rvsel.store.relatedness import SearchStatus

_KINSHIP_DECIMALS = 4
_MIN_CHROMOSOME_COUNT = 5
_MIN_TRIMMED_KINSHIP = 0.025
_MIN_Z_SCORE = 5.5  # of a pair that has no other evidence
_MIN_FIRST_DEGREE_Z_SCORE = 3
_MIN_SUPPORTED_Z_SCORE = 1.5
_LINKING_ROUND_COUNT = 2
# Kinship is the same at every allele frequency, whereas a common ancestry adds little to the sharing of the rarest.
_MIN_ULTRA_RARE_RATIO = 1 / 3
_ULTRA_RARE_Z_SCORE = 2
# A search is complete if the median sample has this many probes, on which a second-degree relative is expected to
# score this many times the significant score.
_MIN_COMPLETE_PROBE_COUNT = 48
_COMPLETE_SCORE_FACTOR = 2
_PAIRS_PER_BLOCK = 2**12


@dataclass(frozen=True)
class SearchResult:
    status: SearchStatus
    relatedness: Relatedness  # of all genotyped samples
    shared_count: Ints  # for each pair, the variants of which both samples carry the minor allele
    variant_count: int = 0  # those that were compared


def search_relatives(
    source: GenotypeSource,
    budget: SearchBudget,
    workers: Workers,
    report_progress: Callable[[str, float | None], None] = lambda position, fraction: None,
) -> SearchResult:
    """Search as much of the autosomes as is needed and `budget` allows. The result does not depend on `workers`."""
    sample_count = len(source.samples)
    plan = plan_read(source, budget, workers)
    if not plan.is_informative:
        return _make_empty_result(SearchStatus.TOO_FEW_VARIANTS, sample_count)
    sample = read_variant_sample(
        source,
        plan.spans,
        workers,
        max_maf=plan.max_maf,
        max_entry_count=budget.get_max_entry_count(sample_count),
        report_progress=report_progress,
    )
    variants = sample.variants
    if not has_balanced_contigs(np.bincount(variants.contig)):
        return _make_empty_result(SearchStatus.TOO_SHORT, sample_count)
    limits = budget.make_probe_limits(sample_count, sample.read_count / plan.fraction)
    if not can_detect_relatives(variants.carrier_count, 1, sample_count, limits):
        return _make_empty_result(SearchStatus.TOO_FEW_VARIANTS, sample_count)

    index = build_allele_index(**variants._asdict(), call_rate=sample.call_rate)
    candidates = find_candidates(index, limits, workers)
    rows, estimates = _confirm_candidates(index, candidates, workers)
    kinship = np.minimum(estimates.kinship, 0.5).round(_KINSHIP_DECIMALS)
    min_information = _COMPLETE_SCORE_FACTOR * compute_significant_score(sample_count)
    has_enough_probes = np.median(candidates.probe_count) >= _MIN_COMPLETE_PROBE_COUNT
    is_complete = has_enough_probes and np.median(candidates.information) >= min_information
    return SearchResult(
        status=SearchStatus.COMPLETE if is_complete else SearchStatus.INCOMPLETE,
        relatedness=Relatedness(candidates.first[rows], candidates.second[rows], 2 * kinship, np.ones(sample_count)),
        shared_count=estimates.shared_count.astype(np.int64),
        variant_count=len(variants.position),
    )


def _confirm_candidates(index: AlleleIndex, candidates: Candidates, workers: Workers) -> tuple[Ints, PairEstimates]:
    """Return the ascending rows of the accepted candidates, and their estimates.

    A member of a small population has many candidates. Beyond its top ones, they are examined only in a large family.
    """
    sample_count = len(index.call_rate)
    estimates = np.zeros((len(PairEstimates._fields), len(candidates.first)))

    def examine_pairs(is_examined: Bools) -> Bools:
        first = candidates.first[is_examined]
        estimates[:, is_examined] = estimate_pairs(index, first, candidates.second[is_examined], workers)
        return _mark_accepted(candidates, PairEstimates._make(estimates), sample_count)

    is_accepted = examine_pairs(candidates.is_top)
    related_samples = np.concatenate([candidates.first[is_accepted], candidates.second[is_accepted]])
    has_large_family = np.bincount(related_samples, minlength=sample_count) >= HIGH_RANK // 2
    is_pending = ~candidates.is_top & (has_large_family[candidates.first] | has_large_family[candidates.second])
    if is_pending.any():
        is_accepted = examine_pairs(is_pending)
    return np.flatnonzero(is_accepted), PairEstimates._make(estimates[:, is_accepted])


def _make_empty_result(status: SearchStatus, sample_count: int) -> SearchResult:
    no_rows = np.zeros(0, np.int64)
    return SearchResult(status, build_relatedness(no_rows, no_rows, np.zeros(0), sample_count), no_rows)


def _mark_accepted(candidates: Candidates, estimates: PairEstimates, sample_count: int) -> Bools:
    """Return which candidates are related.

    A plausible pair needs an outlying score, a significant estimate, or a significant score with an estimate that no
    ancestry gives. Failing these, one sample must be of the first degree to an accepted relative of the other.
    """
    shared_count = estimates.ultra_rare_shared_count
    max_shared_count = shared_count + _ULTRA_RARE_Z_SCORE * np.sqrt(shared_count + 1) + 1
    shares_ultra_rare = max_shared_count >= _MIN_ULTRA_RARE_RATIO * estimates.kinship * estimates.ultra_rare_count
    is_first_degree = estimates.kinship >= FIRST_DEGREE_KINSHIP
    is_plausible = (
        (estimates.kinship >= THIRD_DEGREE_KINSHIP)
        & (estimates.z_score >= _MIN_SUPPORTED_Z_SCORE)
        & (estimates.trimmed_kinship >= _MIN_TRIMMED_KINSHIP)
        & (estimates.chromosome_count >= _MIN_CHROMOSOME_COUNT)
        & (shares_ultra_rare | is_first_degree)
    )
    is_accepted = is_plausible & (
        candidates.is_outlier
        | (estimates.z_score >= _MIN_Z_SCORE)
        | (is_first_degree & candidates.is_significant & (estimates.z_score >= _MIN_FIRST_DEGREE_Z_SCORE))
    )
    for _ in range(_LINKING_ROUND_COUNT):
        rows = np.flatnonzero(is_plausible & ~is_accepted)
        pairs = Relatedness(candidates.first, candidates.second, is_accepted * estimates.kinship, np.ones(sample_count))
        is_accepted[rows] = _mark_linked(pairs, is_accepted & is_first_degree, rows)
    return is_accepted


def _mark_linked(pairs: Relatedness, is_link: Bools, rows: Ints) -> Bools:
    """Return whether each of `rows` has a sample whose partner in a link has a positive value with the other sample."""
    link_starts = np.concatenate([pairs.first[is_link], pairs.second[is_link]])
    link_ends = np.concatenate([pairs.second[is_link], pairs.first[is_link]])
    is_linked = np.zeros(len(rows), np.bool_)
    for start in range(0, len(rows), _PAIRS_PER_BLOCK):
        block = rows[start : start + _PAIRS_PER_BLOCK]
        for samples, others in ((pairs.first, pairs.second), (pairs.second, pairs.first)):
            indexes, links = find_equal_pairs(samples[block], link_starts)
            is_linked[start + indexes[look_up_values(pairs, link_ends[links], others[block[indexes]]) > 0]] = True
    return is_linked
