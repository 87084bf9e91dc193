"""Export the members of regions, with their labels and every product within each region."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Ints
from rvsel.core.carriers import take_carriers
from rvsel.core.grouping import compute_offsets
from rvsel.engine.screen import MAX_REGION_VARIANTS
from rvsel.engine.window import take_texts
from rvsel.exporting.variant_statistics import SampleSetModels, mark_exported
from rvsel.score_files.tables import Pairs, compute_variant_keys, make_pair_tables
from rvsel.streaming.events import RegionBatch


class ExportedRegion(NamedTuple):
    name: str
    start: int
    pairs: Pairs
    labels: pa.Array
    has_pairs: bool  # if not, a meta-analysis takes the products of its masks from the flanks


def export_regions(batch: RegionBatch, sample_set: SampleSetModels) -> list[ExportedRegion]:
    """Return the regions of `batch` that have an exported variant."""
    variants = batch.variants
    sites = variants.sites
    keys = compute_variant_keys(sites.position, sites.ref, sites.alt)
    is_exported = mark_exported(variants.carriers, sample_set.design.sample_count, sample_set.min_cell)
    regions = []
    for row, name in enumerate(batch.name.to_pylist()):
        entries = batch.offsets[row] + np.flatnonzero(
            is_exported[batch.members[batch.offsets[row] : batch.offsets[row + 1]]]
        )
        members = batch.members[entries]
        if len(members) == 0:
            continue
        has_pairs = len(members) <= MAX_REGION_VARIANTS
        pairs = Pairs(
            keys[members], np.zeros(len(members) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
        )
        if has_pairs:
            start, column, value, _ = sample_set.design.compute_covariance(take_carriers(variants.carriers, members))
            entry_row = np.repeat(np.arange(len(members)), np.diff(start))
            is_later = column > entry_row
            counts = np.bincount(entry_row[is_later], minlength=len(members))
            pairs = Pairs(pairs.key, compute_offsets(counts), column[is_later], value[is_later].astype(np.float32))
        regions.append(ExportedRegion(name, int(batch.start[row]), pairs, take_texts(batch.labels, entries), has_pairs))
    return regions


def build_region_tables(regions: list[ExportedRegion]) -> dict[str, pa.Table]:
    """Return the tables of one block."""
    sizes: Ints = np.array([len(region.pairs.key) for region in regions])
    first_rows = compute_offsets(sizes).astype(np.int32)
    pairs = Pairs(
        key=np.concatenate([region.pairs.key for region in regions]),
        start=compute_offsets(np.concatenate([np.diff(region.pairs.start) for region in regions])),
        partner=np.concatenate(
            [region.pairs.partner + first for region, first in zip(regions, first_rows, strict=False)]
        ),
        value=np.concatenate([region.pairs.value for region in regions]),
    )
    region_index = np.repeat(np.arange(len(regions), dtype=np.int32), sizes)
    return make_pair_tables(
        pairs,
        region_index=pa.array(region_index),
        region=pa.array([region.name for region in regions]).take(region_index),
        label=pa.concat_arrays([region.labels for region in regions]),
        has_pairs=pa.array(np.array([region.has_pairs for region in regions])[region_index]),
    )
