"""The prior: a grid of genetic architectures for an associated region, and a variant's effect under each.

An architecture is a causal fraction f, a risk fraction r among the causal variants, and a slab. Given these, the
effects of the duplicate groups are independent. A group of k variants has no effect, or an effect from one of three
normal components:

    component    odds against no effect      distribution
    risk         r * odds                    N(+size, (relative_sd * size)^2)
    protective   (1 - r) * odds              N(-size, (relative_sd * size)^2)
    outlier      0.05 * k / variant_count    N(0, outlier_variance)

Here odds = min((1 - f)^-k - 1, 100) are the odds that at least one of the k variants is causal. The slab sets
`relative_sd` and each group's `size`, which grows as its MAF falls. The outlier component is the same in all
architectures, and lets a rare effect have any size.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import inline, kernel
from rvsel.selection.bayes.likelihood import (
    ConditionalLikelihood,
    EffectPosterior,
    VariantEvidence,
    fit_effect,
    has_binomial_likelihood,
)

_MIN_EXPECTED_CAUSAL_COUNT = 0.7  # the smallest causal fraction has the odds 0.7 / variant_count
_MAX_CAUSAL_FRACTION = 0.87
_MAX_CAUSAL_FRACTION_COUNT = 40
MAX_GROUP_ODDS = 100.0

RISK_FRACTIONS = np.array([0.02, 0.5, 0.98])
_RISK_FRACTION_WEIGHTS = np.array([0.1, 0.5, 0.4])

# The three slab shapes: narrow; wide; and much larger in rarer variants.
_SHAPE_RELATIVE_SDS = np.array([0.15, 0.5, 0.25])
_SHAPE_MAF_EXPONENTS = np.array([0.15, 0.1, 0.45])  # the effect size is proportional to MAF^-exponent
_SHAPE_WEIGHTS = np.array([0.77, 0.15, 0.08])

_EFFECT_SIZE_RATIO = 1.3  # between consecutive sizes of the grid
_MAX_EFFECT_SIZE = 3.5  # the grid ends with the first size above this, or above that of full penetrance
_FULL_PENETRANCE_LOG_ODDS = 3.0  # of a carrier being a case
_MIN_Z = 1.4  # of a causal variant with the mean information: a smaller effect is indistinguishable from none
_REFERENCE_Z = 1.8  # of a causal variant with typical information: the prior falls quickly below it, and slowly above
_BACKGROUND_WEIGHT = 0.02  # of a second term in the prior of the sizes, which limits the fall below `_REFERENCE_Z`

_EXPECTED_OUTLIER_COUNT = 0.05  # in a region
_MIN_OUTLIER_SD = 1.5
_OUTLIER_NOISE_Z = 4


class ArchitectureGrid(NamedTuple):
    """The prior of one region, in the notation of the module."""

    log_prior: Floats  # of each architecture; shape (causal_fraction_count, risk_fraction_count, slab_count)
    causal_odds: Floats  # f / (1 - f); shape (causal_fraction_count,)
    odds: Floats  # of the risk and protective components together; shape (group_count, causal_fraction_count)
    risk_fraction: Floats  # shape (group_count, risk_fraction_count)
    # The log probability that none of the region's further groups is causal; shape (causal_fraction_count,).
    # Those are the groups that `take_groups` has left to another sampler.
    log_omitted_null_probability: Floats
    outlier_odds: Floats  # shape (group_count,)
    outlier_variance: float
    effect_size: Floats  # shape (group_count, slab_count)
    typical_size: Floats  # at the geometric mean of the MAFs; shape (slab_count,)
    relative_sd: Floats  # the SD of the effects divided by their size; shape (slab_count,)


class ArchitectureIndex(NamedTuple):
    """An index into `ArchitectureGrid.log_prior`."""

    causal_fraction: int
    risk_fraction: int
    slab: int


class VariantPrior(NamedTuple):
    """The prior of one group's effect under one architecture. Odds are against no effect."""

    risk_odds: float
    protective_odds: float
    outlier_odds: float
    effect_size: float
    effect_variance: float
    outlier_variance: float


class VariantPosterior(NamedTuple):
    """The posterior of one group's effect. The odds that it is causal are `factor * exp(exponent)`.

    Both tuples have an entry for each component: risk, protective and outlier.
    """

    exponent: float
    factor: float
    probabilities: tuple[float, float, float]
    effects: tuple[EffectPosterior, EffectPosterior, EffectPosterior]


@inline
def _sum_values(values: np.ndarray) -> float:
    """numba's `sum` would make each run import scipy.linalg."""
    total = 0.0
    for value in values:
        total += value
    return total


@kernel
def make_architecture_grid(evidence: VariantEvidence, maf: Floats, group_size: Ints) -> ArchitectureGrid:
    """Return the prior of a region. The causal fraction, the risk fraction and the slab are independent.

    Parameters
    ----------
    evidence
        With one entry for each duplicate group. The variances set the effect sizes, and the scores affect only
        `outlier_variance`.
    maf : shape (group_count,)
        Minor allele frequencies, above 0.
    group_size : shape (group_count,)
        The number of variants in each group.
    """
    group_count = len(maf)
    variant_count = _sum_values(group_size)
    causal_fractions, fraction_weights = _make_causal_fractions(variant_count)
    effect_size, typical_size, relative_sd, log_slab_weights = _make_slabs(evidence, maf)
    log_prior = np.empty((len(causal_fractions), len(RISK_FRACTIONS), len(relative_sd)))
    odds = np.empty((group_count, len(causal_fractions)))
    for f, causal_fraction in enumerate(causal_fractions):
        for r in range(len(RISK_FRACTIONS)):
            for s in range(len(relative_sd)):
                log_prior[f, r, s] = math.log(fraction_weights[f] * _RISK_FRACTION_WEIGHTS[r]) + log_slab_weights[s]
        for j in range(group_count):
            odds[j, f] = min((1 - causal_fraction) ** -group_size[j] - 1, MAX_GROUP_ODDS)

    risk_fraction = np.empty((group_count, len(RISK_FRACTIONS)))
    outlier_odds = np.empty(group_count)
    outlier_sd = _MIN_OUTLIER_SD
    for j in range(group_count):
        for r in range(len(RISK_FRACTIONS)):
            risk_fraction[j, r] = RISK_FRACTIONS[r]
        outlier_odds[j] = _EXPECTED_OUTLIER_COUNT * group_size[j] / variant_count
        # Widen the outlier component to the largest estimated effect, less `_OUTLIER_NOISE_Z` standard errors.
        if not has_binomial_likelihood(evidence, j) and evidence.variance[j] > 0:
            excess_score = abs(evidence.score[j]) - _OUTLIER_NOISE_Z * math.sqrt(evidence.variance[j])
            outlier_sd = max(outlier_sd, excess_score / evidence.variance[j])
    return ArchitectureGrid(
        log_prior=log_prior,
        causal_odds=causal_fractions / (1 - causal_fractions),
        odds=odds,
        risk_fraction=risk_fraction,
        log_omitted_null_probability=np.zeros(len(causal_fractions)),
        outlier_odds=outlier_odds,
        outlier_variance=outlier_sd**2,
        effect_size=effect_size,
        typical_size=typical_size,
        relative_sd=relative_sd,
    )


@inline
def _compute_max_effect_size(evidence: VariantEvidence) -> float:
    """For a rare disease, full penetrance is a larger log odds ratio than `_MAX_EFFECT_SIZE`."""
    mean_probability = _sum_values(evidence.case_probability) / len(evidence.case_probability)
    if not (evidence.is_binomial and mean_probability > 0):
        return _MAX_EFFECT_SIZE
    return max(_MAX_EFFECT_SIZE, _FULL_PENETRANCE_LOG_ODDS - math.log(mean_probability / (1 - mean_probability)))


@kernel
def _make_causal_fractions(variant_count: float) -> tuple[Floats, Floats]:
    """Return causal fractions f, equally spaced in log odds, and weights proportional to f^-0.1 (1 - f)^0.6."""
    min_log_odds = math.log(_MIN_EXPECTED_CAUSAL_COUNT / variant_count)
    max_log_odds = math.log(_MAX_CAUSAL_FRACTION / (1 - _MAX_CAUSAL_FRACTION))
    fraction_count = min(7 + int(0.5 * math.sqrt(variant_count)), _MAX_CAUSAL_FRACTION_COUNT)
    fractions = np.empty(fraction_count)
    weights = np.empty(fraction_count)
    for f in range(fraction_count):
        fractions[f] = 1 / (1 + math.exp(-min_log_odds - (max_log_odds - min_log_odds) * f / (fraction_count - 1)))
        weights[f] = fractions[f] ** -0.1 * (1 - fractions[f]) ** 0.6
    return fractions, weights / _sum_values(weights)


@kernel
def _make_effect_sizes(information: Floats, max_size: float) -> tuple[Floats, Floats]:
    """Return the effect sizes at the typical MAF, and their prior weights. More `information` allows smaller sizes.

    Let x be the z-score that a size gives at the geometric mean of `information`, divided by `_REFERENCE_Z`. Its
    weight is proportional to x^4 / (1 + x^5) + _BACKGROUND_WEIGHT * min(x, 1 / x).
    """
    mean_information = 0.0
    mean_log_information = 0.0
    for value in information:
        mean_information += value / len(information)
    for value in information:
        mean_log_information += math.log(max(value, 1e-4 * mean_information, 1e-12)) / len(information)
    min_size = min(_MIN_Z / math.sqrt(mean_information), _MAX_EFFECT_SIZE / 2)
    sizes = np.empty(2 + int(math.log(max_size / min_size) / math.log(_EFFECT_SIZE_RATIO)))
    weights = np.empty_like(sizes)
    total_weight = 0.0
    for level in range(len(sizes)):
        sizes[level] = min_size * _EFFECT_SIZE_RATIO**level
        relative_z = sizes[level] * math.exp(mean_log_information / 2) / _REFERENCE_Z
        weights[level] = relative_z**4 / (1 + relative_z**5) + _BACKGROUND_WEIGHT * min(relative_z, 1 / relative_z)
        total_weight += weights[level]
    for level in range(len(sizes)):
        weights[level] /= total_weight
    return sizes, weights


@kernel
def _make_slabs(evidence: VariantEvidence, maf: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return `effect_size`, `typical_size`, `relative_sd` and the log prior weights: each size, within each shape.

    A group's size is the slab's size times (typical MAF / MAF)^exponent, where the typical MAF is the geometric mean.
    """
    sizes, size_weights = _make_effect_sizes(evidence.variance, _compute_max_effect_size(evidence))
    mean_log_maf = 0.0
    for frequency in maf:
        mean_log_maf += math.log(frequency) / len(maf)
    slab_count = len(_SHAPE_WEIGHTS) * len(sizes)
    effect_size = np.empty((len(maf), slab_count))
    typical_size = np.empty(slab_count)
    relative_sd = np.empty(slab_count)
    log_weights = np.empty(slab_count)
    for shape in range(len(_SHAPE_WEIGHTS)):
        first_slab = shape * len(sizes)
        for level, size_weight in enumerate(size_weights):
            typical_size[first_slab + level] = sizes[level]
            relative_sd[first_slab + level] = _SHAPE_RELATIVE_SDS[shape]
            log_weights[first_slab + level] = math.log(_SHAPE_WEIGHTS[shape] * size_weight)
        for j, frequency in enumerate(maf):
            maf_factor = math.exp(_SHAPE_MAF_EXPONENTS[shape] * (mean_log_maf - math.log(frequency)))
            for level in range(len(sizes)):
                effect_size[j, first_slab + level] = maf_factor * sizes[level]
    return effect_size, typical_size, relative_sd, log_weights


@inline
def make_variant_prior(grid: ArchitectureGrid, architecture: ArchitectureIndex, j: int) -> VariantPrior:
    """Return the prior of group `j` under `architecture`."""
    odds = grid.odds[j, architecture.causal_fraction]
    effect_size = grid.effect_size[j, architecture.slab]
    risk_fraction = grid.risk_fraction[j, architecture.risk_fraction]
    effect_variance = (effect_size * grid.relative_sd[architecture.slab]) ** 2
    return VariantPrior(
        risk_odds=odds * risk_fraction,
        protective_odds=odds * (1 - risk_fraction),
        outlier_odds=grid.outlier_odds[j],
        effect_size=effect_size,
        effect_variance=effect_variance,
        outlier_variance=grid.outlier_variance,
    )


@kernel
def compute_variant_posterior(likelihood: ConditionalLikelihood, prior: VariantPrior) -> VariantPosterior:
    """Apply Bayes' rule: the posterior odds of each component are its prior odds times its Bayes factor."""
    risk = fit_effect(likelihood, prior.effect_size, prior.effect_variance)
    protective = fit_effect(likelihood, -prior.effect_size, prior.effect_variance)
    outlier = fit_effect(likelihood, 0.0, prior.outlier_variance)
    # All the odds are divided by exp(max_exponent), which prevents overflow.
    max_exponent = max(risk.exponent, protective.exponent, outlier.exponent)
    risk_odds = prior.risk_odds * risk.factor * math.exp(risk.exponent - max_exponent)
    protective_odds = prior.protective_odds * protective.factor * math.exp(protective.exponent - max_exponent)
    outlier_odds = prior.outlier_odds * outlier.factor * math.exp(outlier.exponent - max_exponent)
    scale = 1 / (math.exp(-max_exponent) + risk_odds + protective_odds + outlier_odds)
    probabilities = (risk_odds * scale, protective_odds * scale, outlier_odds * scale)
    return VariantPosterior(
        exponent=max_exponent,
        factor=risk_odds + protective_odds + outlier_odds,
        probabilities=probabilities,
        effects=(risk, protective, outlier),
    )
