"""Score every candidate once for each trait, and mark those that make a search for signals worthwhile."""

import math
from dataclasses import dataclass, field

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.scores.scorer import Scorer

HIT_LOG_P = math.log(2e-6)
# The variance of a score is taken without the covariates at first. They leave at least about this fraction of it.
MIN_ADJUSTED_FRACTION = 0.8
# The score of a variant with this much information is nearly normal for any trait, and calibrating it would be slow.
MIN_NORMAL_VARIANCE = 25.0
_HIT_CHI_SQUARE = 22.6  # has the p-value of a hit


@dataclass(frozen=True)
class BlockScores:
    """One block and one trait."""

    score: Floats32
    variance: Floats32  # without most covariates, and so at least that of the score
    hit_positions: Ints
    # The covariance of the scores with that of each lead, by its name. Adjacent tiles have the same leads.
    lead_covariances: dict[str, Floats] = field(default_factory=dict)


def score_block(block: CandidateBlock, scorers: list[Scorer], conditioned_count: int) -> list[BlockScores]:
    """`scorers` adjust for the `conditioned_count` variants of --condition."""
    results = []
    statistics = scorers[0].score_candidates(block, scorers, conditioned_count)
    for scorer, (score, variance) in zip(scorers, statistics, strict=True):
        positions = block.catalog.sites.position[_find_hits(block, scorer, score, variance)]
        results.append(BlockScores(score.astype(np.float32), variance, positions))
    return results


def _find_hits(block: CandidateBlock, scorer: Scorer, score: Floats, variance: Floats32) -> Ints:
    hits = np.flatnonzero((np.square(score) > _HIT_CHI_SQUARE * variance) & (variance > 0))
    is_uncertain = variance[hits] < (0 if scorer.is_normal else MIN_NORMAL_VARIANCE)
    if not is_uncertain.any():
        return hits
    is_rejected = is_uncertain.copy()
    is_rejected[is_uncertain] = (
        scorer.compute_single_log_p(block.genotypes.take_variants(hits[is_uncertain])) > HIT_LOG_P
    )
    return hits[~is_rejected]
