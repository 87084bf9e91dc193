"""Tests that combine a region's variants into one."""

import numpy as np

from rvsel.association.base import RegionContext
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics


def compute_burden_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Test the weighted sum of the doses."""
    return calibrator.compute_linear_log_p(statistics.variants.weights)


def compute_cast_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Test the unweighted sum of the doses."""
    return calibrator.compute_linear_log_p(np.ones(len(statistics)))


def compute_collapse_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Test the indicator of carrying any variant."""
    return calibrator.compute_collapsed_log_p()
