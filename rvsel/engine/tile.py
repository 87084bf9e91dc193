"""Analyse a tile: find each trait's signals, and the statistics from which post-processing refits them."""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.candidates import CandidateBlock, CandidateSites
from rvsel.core.variants import Variants
from rvsel.engine.conditioned_models import Lead
from rvsel.engine.fit_variants import describe_variants, locate_groups, rotate_low_rank
from rvsel.engine.lead_search import search_leads
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.private_variants import find_outlier_samples, mark_outlier_variants
from rvsel.engine.tile_scores import BlockScores
from rvsel.engine.window import CandidateWindow
from rvsel.finemapping.locus_model import fit_locus
from rvsel.finemapping.signals import Signal
from rvsel.finemapping.statistics import LocusStatistics
from rvsel.scores.scorer import LeadCovariance, Scorer
from rvsel.selection.bayes.evidence import compute_evidence

_MIN_SIGNAL_PROBABILITY = 0.5  # for regions to be conditioned on it
_MIN_LISTED_PROBABILITY = 1e-4


@dataclass(frozen=True, eq=False, kw_only=True)
class TileSignal:
    """A signal under the default prior. The arrays `positions` and `groups` have an entry for each of `names`."""

    lead: Lead
    lead_covariance: LeadCovariance
    credible_names: frozenset[str]
    names: list[str]  # of the variants that may be causal
    positions: Ints
    groups: Ints
    group_probability: dict[int, float]


@dataclass(frozen=True, eq=False)
class TileLocus:
    statistics: LocusStatistics | None  # None if every linked variant is in the flanks
    leads: list[Lead]  # of the stepwise search, and of every signal
    signals: list[TileSignal]  # those whose credible set reaches into the tile


@dataclass(frozen=True, eq=False, kw_only=True)
class TileResult:
    """One tile in one sample set. It holds no genotypes but those of the leads."""

    start: int
    end: int
    catalogs: list[CandidateSites]  # of the tile and its flanks
    outlier_samples: Ints
    loci: dict[int, TileLocus]  # by `FittedTrait.index`


@dataclass(frozen=True, kw_only=True)
class TileInput:
    start: int
    end: int
    flank: int
    blocks: list[CandidateBlock]
    traits: list[FittedTrait]


def analyse_tile(tile: TileInput, scores_by_block: list[list[BlockScores]]) -> TileResult:
    """`scores_by_block` has, for each of the tile's blocks, the scores of each trait."""
    window_start = tile.start - tile.flank
    window_end = tile.end + tile.flank
    private_samples = [block.list_private_samples(window_start, window_end) for block in tile.blocks]
    sample_count = tile.traits[0].scorer.design.sample_count
    outlier_samples = find_outlier_samples(np.concatenate([np.zeros(0, np.int64), *private_samples]), sample_count)
    loci = {}
    window = None
    for index, trait in enumerate(tile.traits):
        scores = [block_scores[index] for block_scores in scores_by_block]
        hits = (block.hit_positions for block in scores if len(block.hit_positions))
        if any(((tile.start <= positions) & (positions <= tile.end)).any() for positions in hits):
            window = window or CandidateWindow(tile.blocks, window_start, window_end)
            if (locus := _find_locus(tile, window, scores, trait.scorer, outlier_samples)) is not None:
                loci[trait.index] = locus
    return TileResult(
        start=tile.start,
        end=tile.end,
        catalogs=[block.catalog for block in tile.blocks],
        outlier_samples=outlier_samples,
        loci=loci,
    )


def _find_locus(
    tile: TileInput, window: CandidateWindow, scores: list[BlockScores], scorer: Scorer, outlier_samples: Ints
) -> TileLocus | None:
    search = search_leads(window, scores, scorer)
    if search is None:
        return None
    linked_positions = window.position[search.linked_indexes]
    if not ((tile.start <= linked_positions) & (linked_positions <= tile.end)).any():
        return TileLocus(None, search.leads, [])
    variants = window.take_variants(search.linked_indexes)
    members = np.arange(len(variants))
    statistics, calibrator = scorer.score_region(scorer.make_region(variants, members))
    calibrator = calibrator.candidates
    evidence = compute_evidence(statistics.candidates, calibrator)
    # Strong signals are part of the null model's residual variance, but not of the noise around them.
    residual_sd = math.sqrt(search.remaining_variance)
    lead_groups = locate_groups(statistics.variants)[np.searchsorted(search.linked_indexes, search.lead_indexes)]
    locus = LocusStatistics(
        start=tile.start,
        end=tile.end,
        candidate_count=len(window),
        variants=describe_variants(
            variants,
            statistics.variants,
            window.take_annotations(search.linked_indexes),
            mark_outlier_variants(variants, members, outlier_samples),
        ),
        evidence=evidence._replace(score=evidence.score / residual_sd),
        covariance=rotate_low_rank(statistics.candidates.variants.covariance),
        effect_scale=calibrator.effect_scale * residual_sd,
        log_p=calibrator.compute_single_log_p(),
        leads=np.array(list(dict.fromkeys(lead_groups[lead_groups >= 0].tolist())), np.int64),
        default_pip=np.zeros(0),
        default_conditional_score=np.zeros(0),
    )
    fit = fit_locus(locus, background_odds=1 / len(window), regions_by_variant={})
    effects = fit.posterior.effects
    locus = locus._replace(default_pip=effects.pip, default_conditional_score=effects.conditional_score)
    group_variants = variants.take(statistics.variants.candidate_indexes)
    signals = [
        _describe_signal(signal, locus, group_variants, scorer) for signal in fit.find_signals(_MIN_SIGNAL_PROBABILITY)
    ]
    is_in_tile = (tile.start <= locus.variants.position) & (locus.variants.position <= tile.end)
    tile_names = locus.variants.name.filter(is_in_tile).to_pylist()
    return TileLocus(
        statistics=locus,
        leads=[*search.leads, *(signal.lead for signal in signals)],
        signals=[signal for signal in signals if not signal.credible_names.isdisjoint(tile_names)],
    )


def _describe_signal(signal: Signal, locus: LocusStatistics, group_variants: Variants, scorer: Scorer) -> TileSignal:
    lead = Lead.from_variants(group_variants, signal.lead_group)
    variants = locus.variants
    probability = signal.group_probability / signal.group_probability.sum()
    listed = np.flatnonzero(probability[variants.group] > _MIN_LISTED_PROBABILITY)
    return TileSignal(
        lead=lead,
        lead_covariance=scorer.make_lead_covariance(lead.variant),
        credible_names=frozenset(variants.name.filter(np.isin(variants.group, signal.credible_groups)).to_pylist()),
        names=variants.name.take(listed).to_pylist(),
        positions=variants.position[listed],
        groups=variants.group[listed],
        group_probability={group: float(probability[group]) for group in variants.group[listed].tolist()},
    )
