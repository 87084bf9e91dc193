"""SKAT: the sum of the squared weighted scores."""

import numpy as np

from rvsel.numerics.chi2_mixture import compute_mixture_log_tail
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.quadratic_form import make_weighted_form
from rvsel.scores.statistics import ScoreStatistics


def compute_normal_skat_log_p(statistics: ScoreStatistics) -> float:
    """Return the log p-value with the scores taken as normal, or NaN if the tail does not converge."""
    variants = statistics.variants
    statistic = float(np.square(variants.weights * statistics.scores).sum())
    return compute_mixture_log_tail(variants.weighted_spectrum, statistic)


def compute_skat_log_p(
    statistics: ScoreStatistics, calibrator: Calibrator, seed: int, normal_log_p: float | None = None
) -> float:
    """Return the calibrated log p-value. Pass `normal_log_p` if `compute_normal_skat_log_p` is already known."""
    if normal_log_p is None:
        normal_log_p = compute_normal_skat_log_p(statistics)
    if calibrator.is_normal:
        return normal_log_p
    return calibrator.calibrate_log_p(make_weighted_form(statistics.variants.weights), normal_log_p, seed)
