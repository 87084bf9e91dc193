"""The inflation of a trait's p-values, and the test of whether it exceeds chance and linkage disequilibrium (LD).

The test is on the shift: the median of the regions' p-values as normal deviates, which is 0 under the null hypothesis.
"""

import math
from statistics import NormalDist

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.store.metadata import TraitMetadata

MIN_TESTS_FOR_INFLATION = 100

_NORMAL = NormalDist()
_MIN_MEDIAN_P = 1e-300
_MAX_MEDIAN_P = 0.999
_BLOCK_COUNT = 10
_INDEPENDENT_FRACTION = 0.5  # of the regions, at most
# All regions share the samples' residuals, which gives the shift a variance that no number of regions reduces: this
# factor times the variants in a region over the effective sample count. It is fitted to 1000 Genomes genotypes.
_SHARED_VARIANCE_FACTOR = 0.6
_EFFECTIVE_SAMPLES_PER_CASE = 3  # or per control, if they are fewer
# The shift that one common variant with 8% of the variance can give the marginal p-values of its whole locus.
_MAX_LOCUS_SHIFT = 0.5


def compute_inflation(log_p: Floats) -> float | None:
    """Return the median chi-square (1 degree of freedom) of `log_p` over its expectation, or None if it is empty."""
    if len(log_p) == 0:
        return None
    return (_NORMAL.inv_cdf(_compute_median_p(log_p) / 2) / _NORMAL.inv_cdf(0.25)) ** 2


def compute_inflation_p(
    log_p: Floats, variant_counts: Floats, trait: TraitMetadata, *, allows_locus_shift: bool
) -> float | None:
    """Return the one-sided p-value of the shift, or None for fewer than `MIN_TESTS_FOR_INFLATION` regions.

    Parameters
    ----------
    log_p, variant_counts
        Of SKAT in each of the regions of `trait`, in genomic order. The standard error comes from blocks of consecutive
        regions, so it allows for overlap and LD, and a signal in a few blocks raises it.
    allows_locus_shift
        Whether one signal can reach every block: the p-values are marginal, and the regions lie in one locus.
    """
    if len(log_p) < MIN_TESTS_FOR_INFLATION:
        return None
    block_shifts = [_compute_shift(block) for block in np.array_split(log_p, _BLOCK_COUNT)]
    block_variance = float(np.var(block_shifts, ddof=1)) / _BLOCK_COUNT
    min_variance = math.pi / 2 / (_INDEPENDENT_FRACTION * len(log_p))  # of the median of standard normal values
    shared_variance = _SHARED_VARIANCE_FACTOR * float(np.median(variant_counts)) / _count_effective_samples(trait)
    excess_shift = _compute_shift(log_p) - (_MAX_LOCUS_SHIFT if allows_locus_shift else 0.0)
    variance = max(block_variance, min_variance) + shared_variance
    return math.erfc(excess_shift / math.sqrt(2 * variance)) / 2


def _compute_median_p(log_p: Floats) -> float:
    return max(_MIN_MEDIAN_P, float(np.exp(np.median(log_p))))


def _compute_shift(log_p: Floats) -> float:
    return -_NORMAL.inv_cdf(min(_compute_median_p(log_p), _MAX_MEDIAN_P))


def _count_effective_samples(trait: TraitMetadata) -> int:
    """The squared residuals of an unbalanced binary trait rest on its smaller class."""
    if trait.informative_count is None:
        return trait.sample_count
    return min(trait.sample_count, _EFFECTIVE_SAMPLES_PER_CASE * trait.informative_count)
