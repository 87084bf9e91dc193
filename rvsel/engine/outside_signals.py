"""Decide which signals each row of a batch is conditioned on: those nearby that lie outside the row."""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.engine.conditioned_models import Lead
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.tile import TileResult, TileSignal
from rvsel.scores.burdens import RegionMembers, sum_weighted_values
from rvsel.streaming.events import RegionBatch

_MIN_INSIDE_PROBABILITY = 0.01  # a signal with this much of its probability among a row's variants may lie inside
# A signal is negligible for a row if it adds less than these fractions to the null mean of SKAT and the squared burden.
_MIN_SKAT_FRACTION = 0.01
_MIN_BURDEN_FRACTION = 0.02


@dataclass(frozen=True)
class Conditioning:
    """The rows that have the same outside signals, of which at least one is not negligible."""

    leads: tuple[Lead, ...]
    rows: Ints
    explained_by: list[str]  # for each row, the leads of the signals that are not negligible, the strongest first


def find_conditioning(
    batch: RegionBatch, regions: RegionMembers, tiles: list[TileResult], trait: FittedTrait, flank: int
) -> list[Conditioning]:
    """`regions` are the rows of `batch`, with their weights."""
    candidates = [
        (signal, tile) for tile in tiles if trait.index in tile.loci for signal in tile.loci[trait.index].signals
    ]
    if not candidates:
        return []
    # Where adjacent tiles report the same signal, the one that holds its lead is taken.
    candidates.sort(key=lambda pair: not pair[1].start <= pair[0].lead.position <= pair[1].end)
    squared_regions = regions._replace(weight=np.square(regions.weight))
    maf = batch.variants.maf
    design = trait.scorer.design
    null_mean = sum_weighted_values(squared_regions, 2 * maf * (1 - maf)) * design.sample_count * design.mean_variance

    duplicate_keys = batch.variants.compute_duplicate_keys()
    signals = [signal for signal, _ in candidates]
    is_nearby = np.zeros((len(signals), len(batch)), bool)
    strength = np.zeros(is_nearby.shape)  # in units of a negligible one
    is_outside = np.zeros_like(is_nearby)
    for index, (signal, tile) in enumerate(candidates):
        first_position = max(signal.positions.min(), tile.start)
        last_position = min(signal.positions.max(), tile.end)
        is_nearby[index] = (batch.start - flank <= last_position) & (first_position <= batch.end + flank)
        for earlier, (earlier_signal, earlier_tile) in enumerate(candidates[:index]):
            if earlier_tile is not tile and not signal.credible_names.isdisjoint(earlier_signal.credible_names):
                is_nearby[index] &= ~is_nearby[earlier]
        if is_nearby[index].any():
            is_outside[index] = is_nearby[index] & ~_mark_inside(batch, duplicate_keys, signal)
            lead = signal.lead_covariance
            expected_scores = lead.compute_covariances(batch.variants) * (lead.score / lead.variance)
            skat = sum_weighted_values(squared_regions, np.square(expected_scores)) / _MIN_SKAT_FRACTION
            burden = np.square(sum_weighted_values(regions, expected_scores)) / _MIN_BURDEN_FRACTION
            strength[index] = is_outside[index] * np.maximum(skat, burden) / np.maximum(null_mean, 1e-300)
    return _group_rows(signals, is_outside, strength)


def _group_rows(signals: list[TileSignal], is_outside: Bools, strength: Floats) -> list[Conditioning]:
    """Both arrays are signals by rows."""
    rows = np.flatnonzero((strength > 1).any(axis=0))
    strength = strength[:, rows].T.astype(np.float32)
    order = np.argsort(-strength, axis=1, kind="stable")
    order[np.take_along_axis(strength, order, axis=1) <= 1] = -1
    rankings = list(map(tuple, order.tolist()))
    texts = {
        ranking: ",".join(signals[index].lead.name for index in ranking if index >= 0) for ranking in set(rankings)
    }
    entries_by_pattern: dict[bytes, list[int]] = {}
    for entry, pattern in enumerate(np.packbits(is_outside[:, rows].T, axis=1)):
        entries_by_pattern.setdefault(pattern.tobytes(), []).append(entry)
    return [
        Conditioning(
            leads=tuple(sorted({signals[index].lead for index in np.flatnonzero(is_outside[:, rows[entries[0]]])})),
            rows=rows[entries],
            explained_by=[texts[rankings[entry]] for entry in entries],
        )
        for entries in entries_by_pattern.values()
    ]


def _mark_inside(batch: RegionBatch, duplicate_keys: Ints, signal: TileSignal) -> Bools:
    sites = batch.variants.sites
    matches = np.flatnonzero(np.isin(sites.position, signal.positions))
    probability = np.zeros(len(batch))
    # A long row may hold a duplicate of the lead that lies beyond the flanks of the signal's tile.
    is_duplicate = duplicate_keys == signal.lead.variant.compute_duplicate_keys()[0]
    if len(matches) or is_duplicate.any():
        group_by_name = dict(zip(signal.names, signal.groups.tolist(), strict=True))
        group: Ints = np.full(len(sites), -1)
        group[matches] = [group_by_name.get(name, -1) for name in sites.take(matches).format_names().to_pylist()]
        group[is_duplicate] = group_by_name[signal.lead.name]
        entries = np.flatnonzero(group[batch.members] >= 0)
        rows = np.searchsorted(batch.offsets, entries, "right") - 1
        for row, row_group in sorted(set(zip(rows.tolist(), group[batch.members[entries]].tolist(), strict=True))):
            probability[row] += signal.group_probability[row_group]
    return probability >= _MIN_INSIDE_PROBABILITY
