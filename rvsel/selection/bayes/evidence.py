"""Derive each variant's likelihood from score statistics."""

import math

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import kernel
from rvsel.numerics.normal import compute_normal_log_tail
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.likelihood import VariantEvidence


def compute_evidence(statistics: ScoreStatistics, calibrator: Calibrator) -> VariantEvidence:
    """Return binomial likelihoods where the calibrator has them, and otherwise normal ones, tempered if necessary."""
    variance = statistics.variants.variance
    ones = np.ones(len(statistics))
    binomials = calibrator.fit_binomials()
    tempering_exponent = ones
    if binomials is None and not calibrator.is_normal:
        log_p = calibrator.compute_single_log_p(two_sided=False)
        tempering_exponent = _compute_tempering_exponents(statistics.scores, variance, log_p)
    return VariantEvidence(
        score=statistics.scores,
        variance=variance,
        case_probability=np.zeros(len(statistics)) if binomials is None else binomials.case_probability,
        dose=ones if binomials is None else binomials.dose,
        tempering_exponent=tempering_exponent,
    )


@kernel
def _compute_tempering_exponents(scores: Floats, variance: Floats, log_p: Floats) -> Floats:
    """Return the ratio of each calibrated one-sided `log_p` to the normal one, up to 1."""
    exponents = np.ones(len(scores))
    for j in range(len(scores)):
        if variance[j] > 0:
            exponents[j] = min(1.0, log_p[j] / compute_normal_log_tail(abs(scores[j]) / math.sqrt(variance[j])))
    return exponents
