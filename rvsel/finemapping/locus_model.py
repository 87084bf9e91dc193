"""Fit a locus's linked variants, with the regions that hold them as their prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.finemapping.cluster_prior import Items, Memberships, RegionTables
from rvsel.finemapping.region_model import RegionModel
from rvsel.finemapping.sampler import LinkedPosterior, sample_linked_posterior
from rvsel.finemapping.signals import Signal, find_signals
from rvsel.finemapping.statistics import LocusStatistics
from rvsel.numerics.covariance import to_dense
from rvsel.selection.bayes.prior import RISK_FRACTIONS

# In the competition for a signal, a region's variants together have at most this many times the prior odds of as many
# variants elsewhere. Otherwise a run on one gene would claim its neighbours' signals.
_MAX_REGION_ENRICHMENT = 10.0
_MIN_UNLINKED_WEIGHT = 1e-200

# For each variant's name, the regions that hold it, best first, with its index among each one's members.
RegionIndex = Mapping[str, Sequence[tuple[RegionModel, int]]]


@dataclass(frozen=True, kw_only=True)
class LocusFit:
    posterior: LinkedPosterior
    covariance: Floats  # dense
    variant_pip: Floats  # each variant's part of its duplicate group's probability
    architecture_probability: dict[RegionModel, Floats]  # together with a causal linked variant

    def find_signals(self, min_probability: float) -> list[Signal]:
        posterior = self.posterior
        return find_signals(posterior.signal_probability, posterior.effects.pip, self.covariance, min_probability)


def limit_prior_odds(model: RegionModel, background_odds: float) -> float:
    """Return the prior odds of a region that holds linked variants."""
    region = model.region
    return min(region.prior_odds, _MAX_REGION_ENRICHMENT * background_odds * len(region.members))


def fit_locus(locus: LocusStatistics, background_odds: float, regions_by_variant: RegionIndex) -> LocusFit:
    """`background_odds` are the prior odds that a variant is causal on its own, whether or not it is in a region."""
    holders = [regions_by_variant.get(name, ()) for name in locus.variants.name.to_pylist()]
    models = list(dict.fromkeys(model for variant_holders in holders for model, _ in variant_holders))
    tables = _make_region_tables(models, background_odds)
    multiplier = np.array([np.exp(held[0][0].shifts.log_odds[held[0][1]]) if held else 1.0 for held in holders])
    items, region_item = _make_items(locus.variants.group, holders, models, multiplier, background_odds)
    covariance = to_dense(locus.covariance)
    posterior = sample_linked_posterior(locus.evidence, covariance, tables, items, locus.leads)

    probability_per_weight = np.append(posterior.item_probability / items.weight, 0.0)
    background_part = probability_per_weight[items.start[locus.variants.group]] * background_odds
    return LocusFit(
        posterior=posterior,
        covariance=covariance,
        variant_pip=multiplier * (background_part + probability_per_weight[region_item]),
        architecture_probability={
            model: probability[: len(model.grid.causal_odds), :, : len(model.grid.relative_sd)]
            for model, probability in zip(models, posterior.architecture_probability, strict=True)
        },
    )


def _count_slabs(models: list[RegionModel]) -> int:
    return max((len(model.grid.relative_sd) for model in models), default=1)


def _make_region_tables(models: list[RegionModel], background_odds: float) -> RegionTables:
    max_fraction_count = max((len(model.grid.causal_odds) for model in models), default=1)
    tables = RegionTables(
        weight=np.zeros((len(models), max_fraction_count, len(RISK_FRACTIONS), _count_slabs(models))),
        unlinked_weight=np.empty(len(models)),
        causal_odds=np.zeros((len(models), max_fraction_count)),
        relative_sd=np.zeros((len(models), _count_slabs(models))),
    )
    for index, model in enumerate(models):
        architectures = model.unlinked_architectures
        fraction_count, _, slab_count = architectures.weight.shape
        # With the prior odds o and the Bayes factor B of the unlinked variants, the weights are o B times this array,
        # against 1 + o B for no causal linked variant.
        weight = architectures.weight / architectures.any_causal_probability
        probability = model.compute_unlinked_probability(limit_prior_odds(model, background_odds))
        tables.weight[index, :fraction_count, :, :slab_count] = weight / weight.sum()
        tables.unlinked_weight[index] = 1 / max(probability * weight.sum(), _MIN_UNLINKED_WEIGHT)
        tables.causal_odds[index, :fraction_count] = model.grid.causal_odds
        tables.relative_sd[index, :slab_count] = model.grid.relative_sd
    return tables


def _make_items(
    group: Ints,
    holders: list[Sequence[tuple[RegionModel, int]]],
    models: list[RegionModel],
    multiplier: Floats,
    background_odds: float,
) -> tuple[Items, Ints]:
    """Return the items, and for each variant the index of its item through a region, or -1."""
    model_index = {model: index for index, model in enumerate(models)}
    best_region = np.array([model_index[held[0][0]] if held else -1 for held in holders], np.int64)
    key_count = len(models) + 1
    # Within a group, the item on its own sorts first.
    keys = np.concatenate([group * key_count, group * key_count + best_region + 1])
    item_keys, first_entries, item_of_entry = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.concatenate([multiplier * background_odds, multiplier * (best_region >= 0)])

    entries_by_item = [holders[entry - len(group)] if entry >= len(group) else () for entry in first_entries.tolist()]
    entries = [entry for item_entries in entries_by_item for entry in item_entries]
    memberships = Memberships(
        region=np.array([model_index[model] for model, _ in entries], np.int64),
        effect_size=np.zeros((len(entries), _count_slabs(models))),
        risk_fraction=np.zeros((len(entries), len(RISK_FRACTIONS))),
    )
    for index, (model, member) in enumerate(entries):
        region_group = model.region.member_groups[member]
        memberships.effect_size[index, : len(model.grid.relative_sd)] = model.grid.effect_size[region_group]
        memberships.risk_fraction[index] = model.grid.risk_fraction[region_group]
    items = Items(
        start=compute_offsets(np.bincount(item_keys // key_count)),
        group=item_keys // key_count,
        weight=np.bincount(item_of_entry, weights).astype(np.float64, copy=False),
        membership_start=compute_offsets(np.array([len(item_entries) for item_entries in entries_by_item])),
        memberships=memberships,
    )
    return items, np.where(best_region >= 0, item_of_entry[len(group) :], -1)
