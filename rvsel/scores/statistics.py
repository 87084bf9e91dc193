"""Score statistics: all that a test or a selection knows of a region, apart from its `Calibrator`.

These classes hold numbers by variant, never by sample, so they can be built from genotypes (`genotype_region.py`) or
from stored arrays. What does not depend on the trait is in a `...Summary`, which the traits of one design share
together with its cached decompositions.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.jit import kernel
from rvsel.numerics.chi2_mixture import ChiSquareMixture
from rvsel.numerics.covariance import Covariance, apply_weights, compute_diagonal, to_dense
from rvsel.numerics.mvn_sampling import CovarianceFactor, factorise_covariance
from rvsel.numerics.sparse_pca import SparseComponents, compute_sparse_components
from rvsel.numerics.tridiagonal import compute_spectrum, reduce_to_tridiagonal
from rvsel.scores.weights import compute_beta_weights


@dataclass(frozen=True, eq=False, kw_only=True)
class VariantSummary:
    """A region's variants under one design. Each array has an entry for each variant."""

    covariance: Covariance  # of the scores, under the null
    sample_count: int
    mean_residual_variance: float  # 1 for a quantitative trait
    maf: Floats
    dose_sums: Floats  # over the called samples: the minor allele count, with a haploid allele as 2
    carrier_counts: Ints
    first_duplicate: Ints  # the index of the first variant with the same carriers and doses
    group_sizes: Ints  # how many variants each stands for: 1, or among candidates the size of its duplicate group
    custom_weights: Floats | None = None  # the user's
    _components_by_sparsity: dict[float, SparseComponents] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.maf)

    @lazy_property
    def variance(self) -> Floats:
        """Of each score. It is 0 for a variant that the covariates explain."""
        return compute_diagonal(self.covariance)

    @lazy_property
    def weights(self) -> Floats:
        """The weights of the region tests."""
        return compute_beta_weights(self.maf) if self.custom_weights is None else self.custom_weights

    @lazy_property
    def unweighted(self) -> "VariantSummary":
        return replace(self, custom_weights=np.ones(len(self)))

    @lazy_property
    def weighted_spectrum(self) -> ChiSquareMixture:
        """The distribution of the sum of squared weighted scores, if they are normal."""
        return compute_spectrum(apply_weights(self.covariance, self.weights))

    @lazy_property
    def weighted_tridiagonal(self) -> ChiSquareMixture:
        """The same distribution, in a basis whose first coordinate is the sum of the weighted scores."""
        return reduce_to_tridiagonal(apply_weights(self.covariance, self.weights))

    @lazy_property
    def candidate_indexes(self) -> Ints:
        """The variants that selection chooses among: the first of each duplicate group, if it has a dose.

        A variant that the covariates explain, such as a copy of a conditioning variant, is not a candidate.
        """
        return find_candidate_indexes(self.first_duplicate, self.dose_sums, self.variance)

    @property
    def has_only_candidates(self) -> bool:
        return len(self.candidate_indexes) == len(self)

    @property
    def candidates(self) -> "VariantSummary":
        """The summary of the variants `candidate_indexes`."""
        return self if self.has_only_candidates else self._candidate_subset  # caching `self` would make a cycle

    @lazy_property
    def _candidate_subset(self) -> "VariantSummary":
        indexes = self.candidate_indexes
        is_candidate = np.zeros(len(self))
        is_candidate[indexes] = 1
        return VariantSummary(
            covariance=apply_weights(self.covariance, is_candidate),
            sample_count=self.sample_count,
            mean_residual_variance=self.mean_residual_variance,
            maf=self.maf[indexes],
            dose_sums=self.dose_sums[indexes],
            carrier_counts=self.carrier_counts[indexes],
            first_duplicate=np.arange(len(indexes)),
            group_sizes=np.bincount(self.first_duplicate)[indexes],
            custom_weights=None if self.custom_weights is None else self.custom_weights[indexes],
        )

    def compute_components(self, sparsity: float) -> SparseComponents:
        """Return the sparse principal components, with singular values on the scale of unweighted genotypes."""
        if sparsity not in self._components_by_sparsity:
            scale = self.mean_residual_variance
            components = compute_sparse_components(to_dense(self.covariance) / scale, sparsity)
            rotation = components.rotation / math.sqrt(scale)
            self._components_by_sparsity[sparsity] = replace(components, rotation=rotation)
        return self._components_by_sparsity[sparsity]


@dataclass(frozen=True, eq=False, kw_only=True)
class IndicatorSummary:
    """The carrier indicators of some variants under one design."""

    covariance: Covariance  # of the indicators' scores, under the null
    centered_products: Covariance  # the indicators' cross-product, centred but not adjusted for covariates
    carrier_counts: Ints  # of the samples whose called indicator is not 0
    sample_count: int

    @lazy_property
    def covariance_factor(self) -> CovarianceFactor | None:
        """A square root of `covariance`, or None if it would be too large."""
        return factorise_covariance(self.covariance)


@dataclass(frozen=True, eq=False, kw_only=True)
class IndicatorStatistics:
    """What forward selection and the power set search on."""

    scores: Floats  # each variant's indicators times the residuals
    variants: IndicatorSummary
    residual_norm: float
    max_absolute_residual: float

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, eq=False)
class ScoreStatistics:
    """One region and one trait.

    Parameters
    ----------
    scores
        For each variant, its minor allele doses times the residuals of the null model.
    variants
        The null covariance of `scores`, and the variants' frequencies, counts and weights.
    candidate_indicators
        The indicator statistics of the variants `variants.candidate_indexes`, if the method needs them.
    """

    scores: Floats
    variants: VariantSummary
    candidate_indicators: IndicatorStatistics | None = None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def candidates(self) -> "ScoreStatistics":
        """The statistics of the variants that selection chooses among."""
        if self.variants.has_only_candidates:
            return self
        scores = self.scores[self.variants.candidate_indexes]
        return ScoreStatistics(scores, self.variants.candidates, self.candidate_indicators)


@kernel
def find_candidate_indexes(first_duplicate: Ints, dose_sums: Floats, variance: Floats) -> Ints:
    """Return the indexes of the variants that are first in their duplicate group, and have doses and variance."""
    indexes = np.empty_like(first_duplicate)
    candidate_count = 0
    for j in range(len(first_duplicate)):
        indexes[candidate_count] = j
        candidate_count += first_duplicate[j] == j and dose_sums[j] > 0 and variance[j] > 0
    return indexes[:candidate_count]
