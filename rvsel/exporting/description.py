"""Describe an export's traits for its manifest, without naming a sample or a file."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.models.base import NullModel
from rvsel.models.cases import CaseModel
from rvsel.models.residual_distribution import bin_pool
from rvsel.score_files.manifest import TraitFit


def describe_fit(model: NullModel, min_cell: int) -> TraitFit:
    """Each number that describes a quantitative trait's residuals rests on at least `min_cell` samples."""
    values: Floats = np.zeros(0)
    counts = np.zeros(0, np.int64)
    if not (model.is_normal or isinstance(model.independent_model, CaseModel)):
        values, counts = _make_histogram(np.sort(model.residual_distribution.pool).astype(np.float64), min_cell)
    return TraitFit(
        is_normal=model.is_normal,
        mean_variance=model.design.mean_variance,
        residual_norm=model.residual_norm,
        max_absolute_residual=float(np.sort(np.abs(model.residual))[-min_cell:].mean()),
        effect_scale=model.effect_scale,
        residual_values=values.tolist(),
        residual_counts=counts.tolist(),
    )


def _make_histogram(sorted_residuals: Floats, min_cell: int) -> tuple[Floats, np.ndarray]:
    """Return the mean and the size of each bin. The bins are those of the saddlepoint, merged up to `min_cell`."""
    _, probability = bin_pool(sorted_residuals)
    bounds = [0]
    for stop in np.round(np.cumsum(probability) * len(sorted_residuals)).astype(int).tolist():
        stop = max(min(stop, len(sorted_residuals) - min_cell), 0)
        if stop - bounds[-1] >= min_cell:
            bounds.append(stop)
    counts = np.diff([*bounds, len(sorted_residuals)])
    return np.add.reduceat(sorted_residuals, bounds) / counts, counts
