"""Learn a trait's usual causal fraction, effect size and direction from its associated regions.

A region's prior of each becomes a mixture of the default and of the other regions' posteriors, smoothed. Its own
posterior is left out, so that its data do not count twice.
"""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.selection.bayes.marginal_likelihood import ArchitecturePosterior
from rvsel.selection.bayes.prior import RISK_FRACTIONS, ArchitectureGrid

_DEFAULT_PRIOR_WEIGHT = 2.0  # in regions
_ITERATION_COUNT = 4
# By axis of the grid: the points at which the distribution is held, and the SD of the smoothing kernel.
_KNOTS = (np.arange(-11.0, 2.6, 0.5), np.arange(3.0), np.arange(-6.0, 2.6, 0.125))
_BANDWIDTHS = (0.5, 0.01, 0.15)


@dataclass(frozen=True, eq=False)
class ArchitectureSample:
    """One region's posterior under the default prior of the architectures."""

    grid: ArchitectureGrid
    architectures: ArchitecturePosterior
    probability: float  # that the region is associated


class ArchitecturePrior:
    """The prior that `samples`, from regions that do not overlap, imply for a region."""

    def __init__(self, samples: list[ArchitectureSample]) -> None:
        self._samples = samples
        self._densities = [np.zeros((len(samples), len(knots))) for knots in _KNOTS]  # by axis, samples by knots
        self._weights = np.array([sample.probability for sample in samples])
        for _ in range(_ITERATION_COUNT):
            posteriors = [self._compute_posterior(index) for index in range(len(samples))]
            self._densities = [
                np.array(
                    [
                        _smooth_marginal(sample.grid, posterior, axis)
                        for sample, posterior in zip(samples, posteriors, strict=True)
                    ]
                ).reshape(len(samples), len(knots))
                for axis, knots in enumerate(_KNOTS)
            ]

    def apply_to_grid(self, grid: ArchitectureGrid, excluded_samples: list[int]) -> ArchitectureGrid:
        """Return `grid` with the learnt prior. `excluded_samples` are the samples that share variants with it."""
        return grid._replace(log_prior=grid.log_prior + np.log(self._compute_prior_ratio(grid, excluded_samples)))

    def describe_axis(self, axis: int) -> tuple[float, float] | None:
        """Return the mean over the regions of the log causal odds (axis 0) or log effect size (2), and its SE."""
        total = self._weights.sum()
        if total == 0:
            return None
        density = self._weights @ self._densities[axis] / total
        mean = density @ _KNOTS[axis]
        return float(mean), float(np.sqrt(density @ np.square(_KNOTS[axis] - mean) / max(total, 1)))

    def _compute_posterior(self, index: int) -> Floats:
        sample = self._samples[index]
        posterior = sample.architectures.weight * self._compute_prior_ratio(sample.grid, [index])
        return posterior / posterior.sum()

    def _compute_prior_ratio(self, grid: ArchitectureGrid, excluded_samples: list[int]) -> Floats:
        weights = self._weights.copy()
        weights[excluded_samples] = 0
        default_prior = np.exp(grid.log_prior)
        ratio = np.ones_like(default_prior)
        for axis in range(len(_KNOTS)):
            kernel = _make_kernel(grid, axis)
            default_density = _smooth_marginal(grid, default_prior, axis)
            density = _DEFAULT_PRIOR_WEIGHT * default_density + weights @ self._densities[axis]
            axis_ratio = (kernel @ density) / (kernel @ default_density)
            ratio *= np.expand_dims(axis_ratio, _list_other_axes(axis))
        return ratio / (ratio * default_prior).sum()


def _list_other_axes(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(len(_KNOTS)) if other != axis)


def _make_kernel(grid: ArchitectureGrid, axis: int) -> Floats:
    """Return the weights that spread each of the grid's values along `axis` over the knots."""
    values = (np.log(grid.causal_odds), np.arange(len(RISK_FRACTIONS)), np.log(grid.typical_size))[axis]
    knots = _KNOTS[axis]
    distances = np.clip(values, knots[0], knots[-1])[:, None] - knots
    kernel = np.exp(-0.5 * np.square(distances / _BANDWIDTHS[axis]))
    return kernel / kernel.sum(axis=1, keepdims=True)


def _smooth_marginal(grid: ArchitectureGrid, probability: Floats, axis: int) -> Floats:
    return probability.sum(axis=_list_other_axes(axis)) @ _make_kernel(grid, axis)
