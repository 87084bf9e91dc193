"""Each candidate's posterior inclusion probability in one region. docs/probabilities.md describes the model."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import kernel
from rvsel.numerics.covariance import Covariance
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.evidence import compute_evidence
from rvsel.selection.bayes.gibbs import make_schedule, run_gibbs_sampler
from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.bayes.marginal_likelihood import compute_architecture_weights
from rvsel.selection.bayes.prior import make_architecture_grid
from rvsel.selection.bayes.summary import EffectSummary

SWEEP_COUNT = 160
# Most regions that pass a scan's screen are null, and post-processing scales their probabilities to almost 0.
# So a region whose log Bayes factor is at most this gets fewer sweeps.
_MAX_WEAK_LOG_BAYES_FACTOR = 2.0
_WEAK_SWEEP_COUNT = 48
_PROVISIONAL_SWEEP_COUNT = 16


class Posterior(NamedTuple):
    effects: EffectSummary  # by candidate, given that the region is associated
    log_bayes_factor: float  # of an associated region against a null one


def compute_posterior(candidates: ScoreStatistics, calibrator: Calibrator, is_provisional: bool = False) -> Posterior:
    """`candidates` and `calibrator` are the `candidates` of a region's statistics and calibrator.

    If the result `is_provisional`, the joint model replaces its probabilities wherever they matter.
    """
    if len(candidates) == 0:
        return Posterior(EffectSummary(*np.zeros((len(EffectSummary._fields), 0))), 0.0)
    # For a normal trait and a region on its own, the refit leaves the errors equal and the probabilities too high.
    if is_provisional or not calibrator.is_normal:
        candidates, calibrator = calibrator.refit_baseline() or (candidates, calibrator)
    variants = candidates.variants
    evidence = compute_evidence(candidates, calibrator)
    return _sample_posterior(evidence, variants.covariance, variants.maf, variants.group_sizes, is_provisional)


@kernel
def _sample_posterior(
    evidence: VariantEvidence, covariance: Covariance, maf: Floats, group_sizes: Ints, is_provisional: bool
) -> Posterior:
    grid = make_architecture_grid(evidence, maf, group_sizes)
    order = sort_by_strength(evidence)
    architectures = compute_architecture_weights(evidence, covariance, grid, order)
    sweep_count = SWEEP_COUNT if architectures.log_bayes_factor > _MAX_WEAK_LOG_BAYES_FACTOR else _WEAK_SWEEP_COUNT
    if is_provisional:
        sweep_count = _PROVISIONAL_SWEEP_COUNT
    effects = run_gibbs_sampler(evidence, covariance, grid, make_schedule(architectures, sweep_count), order)
    return Posterior(effects, architectures.log_bayes_factor)


@kernel
def sort_by_strength(evidence: VariantEvidence) -> Ints:
    """Return the indexes by descending |z|, rounded so that ties keep their order whatever that of the samples."""
    keys = np.zeros(len(evidence.score))
    for j, variance in enumerate(evidence.variance):
        if variance > 0:
            keys[j] = -math.floor(1e6 * abs(evidence.score[j]) / math.sqrt(variance))
    return np.argsort(keys, kind="mergesort")
