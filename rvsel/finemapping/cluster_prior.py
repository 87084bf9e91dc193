"""The prior of a linked variant, given the region that holds it and the causal variants that the region has so far.

A region's architecture is integrated out. With no causal linked variant, the region may be null, so a first one has
low odds. Each further one has the odds of the region's causal fraction, and is expected to resemble the others in size
and direction. The mixture over slabs is replaced by the slab with its mean and variance.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.selection.bayes.likelihood import VariantEvidence, has_binomial_likelihood
from rvsel.selection.bayes.prior import VariantPrior

_OUTLIER_FRACTION = 0.03  # of a region's causal variants, whose effects may have any size
# A variant on its own has an effect that gives about this z-score, up to a size, or with some probability any effect.
_BACKGROUND_Z = 5.0
_MAX_BACKGROUND_SIZE = 2.5
_BACKGROUND_RELATIVE_SD = 0.5
_BACKGROUND_OUTLIER_FRACTION = 0.2
_OUTLIER_Z = 20.0
_MAX_OUTLIER_SD = 4.0  # unless the estimated effect is larger
_MIN_POSITIVE = 1e-300


class RegionTables(NamedTuple):
    """The regions that hold linked variants. Arrays are padded with zeros to the largest grid."""

    # Each architecture's prior times the likelihood of the unlinked variants, given that a linked one is causal;
    # shape (region_count, causal_fraction_count, risk_fraction_count, slab_count).
    weight: Floats
    unlinked_weight: Floats  # on the same scale, that no linked variant is causal; shape (region_count,)
    causal_odds: Floats  # shape (region_count, causal_fraction_count)
    relative_sd: Floats  # shape (region_count, slab_count)


class Memberships(NamedTuple):
    """An entry for each item and each region that holds it. An item's first entry gives its prior."""

    region: Ints
    effect_size: Floats  # shape (entry_count, slab_count)
    risk_fraction: Floats  # shape (entry_count, risk_fraction_count)


class Items(NamedTuple):
    """The ways in which a duplicate group can be causal: on its own, or through one region."""

    start: Ints  # group g has the items `start[g]:start[g + 1]`
    group: Ints
    weight: Floats  # on its own, the prior odds; through a region, the number of variants times their odds ratios
    membership_start: Ints  # item i has the entries `membership_start[i]:membership_start[i + 1]`; none on its own
    memberships: Memberships


class RegionPredictions(NamedTuple):
    """What each region predicts of one more causal variant of weight 1."""

    odds: Floats  # by risk fraction; shape (region_count, risk_fraction_count)
    slab_probability: Floats  # shape (region_count, slab_count)
    architecture_probability: Floats  # in the shape of `RegionTables.weight`; zeros if no linked variant is causal


@kernel
def compute_outlier_variances(evidence: VariantEvidence) -> Floats:
    variances = np.ones(len(evidence.score))
    for j, information in enumerate(evidence.variance):
        if information > 0:
            sd = min(_OUTLIER_Z / math.sqrt(information), _MAX_OUTLIER_SD)
            if not has_binomial_likelihood(evidence, j):
                sd = max(sd, abs(evidence.score[j]) / information)
            variances[j] = sd * sd
    return variances


@kernel
def make_predictions(tables: RegionTables) -> RegionPredictions:
    region_count, _, risk_fraction_count, slab_count = tables.weight.shape
    return RegionPredictions(
        odds=np.zeros((region_count, risk_fraction_count)),
        slab_probability=np.zeros((region_count, slab_count)),
        architecture_probability=np.zeros(tables.weight.shape),
    )


@inline
def _compute_normal_density(value: float, mean: float, variance: float) -> float:
    """Without the constant factor."""
    return math.exp(-0.5 * (value - mean) ** 2 / variance) / math.sqrt(variance)


@kernel
def update_prediction(
    predictions: RegionPredictions,
    tables: RegionTables,
    items: Items,
    region: int,
    causal_items: Ints,
    effects: Floats,
    outlier_variances: Floats,
) -> None:
    """Recompute the prediction of `region`. `effects` and `outlier_variances` have an entry for each group."""
    _, fraction_count, risk_fraction_count, slab_count = tables.weight.shape
    memberships = items.memberships
    fraction_factor = np.ones(fraction_count)
    shape_factor = np.ones((risk_fraction_count, slab_count))
    causal_count = 0
    for item in causal_items:
        for entry in range(items.membership_start[item], items.membership_start[item + 1]):
            if memberships.region[entry] != region:
                continue
            causal_count += 1
            effect = effects[items.group[item]]
            outlier_density = _compute_normal_density(effect, 0.0, outlier_variances[items.group[item]])
            for f in range(fraction_count):
                fraction_factor[f] *= tables.causal_odds[region, f]
            max_factor = _MIN_POSITIVE
            for s in range(slab_count):
                size = memberships.effect_size[entry, s]
                if size == 0:
                    continue
                density = _compute_normal_density(abs(effect), size, (size * tables.relative_sd[region, s]) ** 2)
                for r in range(risk_fraction_count):
                    risk_fraction = memberships.risk_fraction[entry, r]
                    direction_probability = risk_fraction if effect > 0 else 1 - risk_fraction
                    shape_factor[r, s] *= direction_probability * density + _OUTLIER_FRACTION * outlier_density
                    max_factor = max(max_factor, shape_factor[r, s])
            for r in range(risk_fraction_count):
                for s in range(slab_count):
                    shape_factor[r, s] /= max_factor

    total = _MIN_POSITIVE if causal_count else tables.unlinked_weight[region]
    odds_total = _MIN_POSITIVE
    for s in range(slab_count):
        predictions.slab_probability[region, s] = 0
    for r in range(risk_fraction_count):
        predictions.odds[region, r] = 0
    for f in range(fraction_count):
        for r in range(risk_fraction_count):
            weight_sum = 0.0
            for s in range(slab_count):
                weight = tables.weight[region, f, r, s] * fraction_factor[f] * shape_factor[r, s]
                predictions.architecture_probability[region, f, r, s] = weight
                predictions.slab_probability[region, s] += weight * tables.causal_odds[region, f]
                weight_sum += weight
            predictions.odds[region, r] += weight_sum * tables.causal_odds[region, f]
            odds_total += weight_sum * tables.causal_odds[region, f]
            total += weight_sum if causal_count else 0.0
    for r in range(risk_fraction_count):
        predictions.odds[region, r] /= total
    for s in range(slab_count):
        predictions.slab_probability[region, s] /= odds_total
    scale = 1 / total if causal_count else 0.0
    for f in range(fraction_count):
        for r in range(risk_fraction_count):
            for s in range(slab_count):
                predictions.architecture_probability[region, f, r, s] *= scale


@disable_refcounting
@inline
def make_item_prior(
    predictions: RegionPredictions,
    tables: RegionTables,
    items: Items,
    item: int,
    information: float,
    outlier_variance: float,
    odds_scale: float,
) -> VariantPrior:
    """`information` is the variance of the item's score. `odds_scale` multiplies the odds of an item on its own."""
    entry = items.membership_start[item]
    weight = items.weight[item]
    if entry == items.membership_start[item + 1]:
        size = min(_BACKGROUND_Z / math.sqrt(max(information, _MIN_POSITIVE)), _MAX_BACKGROUND_SIZE)
        odds = weight * odds_scale
        return VariantPrior(
            risk_odds=0.5 * (1 - _BACKGROUND_OUTLIER_FRACTION) * odds,
            protective_odds=0.5 * (1 - _BACKGROUND_OUTLIER_FRACTION) * odds,
            outlier_odds=_BACKGROUND_OUTLIER_FRACTION * odds,
            effect_size=size,
            effect_variance=(_BACKGROUND_RELATIVE_SD * size) ** 2,
            outlier_variance=outlier_variance,
        )
    region = items.memberships.region[entry]
    odds = _MIN_POSITIVE
    risk_odds = 0.0
    for r in range(predictions.odds.shape[1]):
        odds += weight * predictions.odds[region, r]
        risk_odds += weight * predictions.odds[region, r] * items.memberships.risk_fraction[entry, r]
    mean_size = 0.0
    mean_square = 0.0
    for s in range(predictions.slab_probability.shape[1]):
        size = items.memberships.effect_size[entry, s]
        mean_size += predictions.slab_probability[region, s] * size
        mean_square += predictions.slab_probability[region, s] * size * size * (1 + tables.relative_sd[region, s] ** 2)
    return VariantPrior(
        risk_odds=risk_odds,
        protective_odds=odds - risk_odds,
        outlier_odds=_OUTLIER_FRACTION * odds,
        effect_size=mean_size,
        effect_variance=max(mean_square - mean_size**2, 1e-12),
        outlier_variance=outlier_variance,
    )
