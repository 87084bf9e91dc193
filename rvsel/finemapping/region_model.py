"""A region's part in the joint model: its prior, the likelihood of its architectures, and its unlinked variants."""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.finemapping.statistics import RegionStatistics
from rvsel.numerics.covariance import Covariance, apply_weights, compute_diagonal
from rvsel.selection.bayes.feature_shifts import PriorShifts, shift_grid, take_groups
from rvsel.selection.bayes.gibbs import make_schedule, run_gibbs_sampler
from rvsel.selection.bayes.likelihood import VariantEvidence, take_evidence
from rvsel.selection.bayes.marginal_likelihood import ArchitecturePosterior, compute_architecture_weights
from rvsel.selection.bayes.posterior import SWEEP_COUNT, sort_by_strength
from rvsel.selection.bayes.prior import ArchitectureGrid, make_architecture_grid
from rvsel.selection.bayes.summary import EffectSummary

_MIN_WEIGHT = 1e-300
# The prior of the causal fraction f is that of a region alone, times 1 - f, over f to this power. A trait with
# several associated regions learns its usual fraction, so the default can favour the sparse case.
_SPARSITY_EXPONENT = 0.8


@dataclass(frozen=True, eq=False)
class Region:
    """One stored row that the joint model refits."""

    row: int  # among all stored rows
    statistics: RegionStatistics
    log_bayes_factor: float  # of the pass, under the default prior
    prior_odds: float  # that a region of this trait is associated

    @lazy_property
    def members(self) -> Ints:
        """The indexes into `statistics.variants` of the variants that the row tests."""
        return np.flatnonzero(self.statistics.variants.is_member)

    @lazy_property
    def member_names(self) -> list[str]:
        return self.statistics.variants.name.take(self.members).to_pylist()

    @lazy_property
    def member_groups(self) -> Ints:
        return self.statistics.variants.group[self.members]

    @lazy_property
    def group_sizes(self) -> Ints:
        return np.bincount(self.member_groups)

    @lazy_property
    def default_grid(self) -> ArchitectureGrid:
        statistics = self.statistics
        maf = np.empty(len(self.group_sizes))
        maf[self.member_groups] = statistics.variants.maf[self.members]
        # The leads have no variance left in `evidence`, which must not change the expected effect sizes.
        variance = np.maximum(statistics.evidence.variance, compute_diagonal(statistics.selection.covariance))
        grid = make_architecture_grid(statistics.evidence._replace(variance=variance), maf, self.group_sizes)
        causal_fractions = grid.causal_odds / (1 + grid.causal_odds)
        weights = causal_fractions**-_SPARSITY_EXPONENT * (1 - causal_fractions)
        prior = np.exp(grid.log_prior) * weights[:, None, None]
        return grid._replace(log_prior=np.log(prior / prior.sum()))

    def make_grid(self, shifts: PriorShifts) -> ArchitectureGrid:
        """`shifts` has an entry for each member."""
        return shift_grid(self.default_grid, shifts, self.member_groups) if np.any(shifts) else self.default_grid


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionModel:
    """A region under the learnt prior."""

    region: Region
    shifts: PriorShifts  # by member
    grid: ArchitectureGrid
    is_linked: Bools  # by duplicate group
    log_bayes_factor: float  # of all its variants. A variant takes its probabilities from the region with the largest

    @lazy_property
    def group_weights(self) -> Floats:
        """Each group's prior odds, relative to those of one variant with average features."""
        return np.bincount(self.region.member_groups, np.exp(self.shifts.log_odds)).astype(np.float64, copy=False)

    @lazy_property
    def unlinked_architectures(self) -> ArchitecturePosterior:
        """Given that an unlinked variant is causal, and no linked one."""
        evidence, covariance, grid = self._unlinked
        return compute_architecture_weights(evidence, covariance, grid, sort_by_strength(evidence))

    def compute_unlinked_probability(self, prior_odds: float) -> float:
        """Return the probability that an unlinked variant is causal, given that no linked one is."""
        log_odds = math.log(prior_odds) + self.unlinked_architectures.log_bayes_factor
        return math.exp(-np.logaddexp(0, -log_odds))

    def fit_unlinked_groups(self, linked_probability: Floats | None, prior_odds: float) -> tuple[EffectSummary, float]:
        """Return the posterior of the groups that are not linked, and the probability that the region is associated.

        `linked_probability` is that of each architecture together with a causal linked variant, if there can be one.
        """
        architectures = self.unlinked_architectures
        if linked_probability is None:
            linked_probability = np.zeros_like(architectures.weight)
        unlinked_mass = max(1 - linked_probability.sum(), 0) * self.compute_unlinked_probability(prior_odds)
        unlinked_probability = max(unlinked_mass, _MIN_WEIGHT**0.5) * architectures.weight
        probability = linked_probability + unlinked_probability
        # The sampler allows states with no causal variant, which only count beside a causal linked variant.
        sweep_weight = linked_probability + unlinked_probability / architectures.any_causal_probability
        total = float(probability.sum())
        mixture = ArchitecturePosterior(
            weight=probability / total,
            any_causal_probability=np.maximum(probability, _MIN_WEIGHT) / np.maximum(sweep_weight, _MIN_WEIGHT),
            log_bayes_factor=0.0,
        )
        evidence, covariance, grid = self._unlinked
        schedule = make_schedule(mixture, SWEEP_COUNT)
        effects = run_gibbs_sampler(evidence, covariance, grid, schedule, sort_by_strength(evidence))
        total = min(total, 1.0)
        return effects._replace(
            pip=effects.pip * total, protective_probability=effects.protective_probability * total
        ), total

    @lazy_property
    def _unlinked(self) -> tuple[VariantEvidence, Covariance, ArchitectureGrid]:
        statistics = self.region.statistics
        is_unlinked = ~self.is_linked
        return (
            take_evidence(statistics.evidence, np.flatnonzero(is_unlinked)),
            apply_weights(statistics.covariance, is_unlinked.astype(np.float64)),
            take_groups(self.grid, is_unlinked, self.group_weights[self.is_linked]),
        )
