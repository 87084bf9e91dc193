"""Split complete regions into batches of about equal work, with a row for each mask."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import compute_offsets, sum_rows
from rvsel.core.variants import Variants
from rvsel.regions.masks import Masks
from rvsel.streaming.events import RegionBatch
from rvsel.streaming.variant_subsets import count_entries_by_variant, drop_unused_variants

# A batch has about this many regions, or fewer if their carrier entries reach the second number.
BATCH_REGION_COUNT = 500
BATCH_ENTRY_COUNT = 300_000


@dataclass(frozen=True)
class CompleteRegions:
    """Region r has the variants `members[offsets[r]:offsets[r + 1]]`, which ascend and index `variants`."""

    variants: Variants
    name: pa.Array
    start: Ints
    end: Ints
    offsets: Ints
    members: Ints
    mask_bits: Ints | None = None  # of each member; None means that all are in the first mask only
    weights: Floats | None = None  # of each member
    labels: pa.Array | None = None  # of each member

    def slice_regions(self, first: int, stop: int) -> "CompleteRegions":
        entries = slice(self.offsets[first], self.offsets[stop])
        return CompleteRegions(
            variants=self.variants,
            name=self.name.slice(first, stop - first),
            start=self.start[first:stop],
            end=self.end[first:stop],
            offsets=self.offsets[first : stop + 1] - self.offsets[first],
            members=self.members[entries],
            mask_bits=None if self.mask_bits is None else self.mask_bits[entries],
            weights=None if self.weights is None else self.weights[entries],
            labels=None if self.labels is None else self.labels[entries],
        )


def split_into_batches(regions: CompleteRegions, sample_set: int, masks: Masks) -> Iterator[RegionBatch]:
    mask_names = pa.array(masks.names)
    for first, stop in pairwise(_compute_batch_bounds(regions)):
        rows = _expand_masks(regions.slice_regions(first, stop), masks)
        variants, members = drop_unused_variants(rows.variants, rows.members)
        yield RegionBatch(
            sample_set=sample_set,
            variants=variants,
            name=rows.name,
            mask=mask_names.take(np.tile(np.arange(len(mask_names)), stop - first)),
            start=rows.start,
            end=rows.end,
            offsets=rows.offsets,
            members=members,
            weights=rows.weights,
            labels=rows.labels,
        )


def _compute_batch_bounds(regions: CompleteRegions) -> list[int]:
    """Return the index of each batch's first region, followed by the number of regions."""
    if len(regions.start) == 1:
        return [0, 1]
    entry_count = sum_rows(count_entries_by_variant(regions.variants)[regions.members], regions.offsets)
    work = np.maximum(entry_count / BATCH_ENTRY_COUNT, 1 / BATCH_REGION_COUNT)  # in batches
    batch_count = max(1, round(work.sum()))
    work_bounds = np.linspace(0, work.sum(), batch_count + 1)
    midpoints = np.cumsum(work) - work / 2
    return np.unique(np.searchsorted(midpoints, work_bounds)).tolist()


def _expand_masks(regions: CompleteRegions, masks: Masks) -> CompleteRegions:
    """Return a row for each region and each of `masks.names`."""
    mask_count = len(masks.names)
    if mask_count == 1:  # the grouper has dropped the variants that are in no mask
        return regions
    region_count = len(regions.start)
    member_region = np.repeat(np.arange(region_count), np.diff(regions.offsets))
    mask_bits = np.ones_like(member_region) if regions.mask_bits is None else regions.mask_bits
    flags_by_limit = masks.mark_within_limits(
        regions.variants.limited_maf[regions.members], regions.variants.mac[regions.members]
    )
    is_included: list[Bools] = []  # masks by members
    for mask_index in range(len(masks.labels_by_mask)):
        has_label = ((mask_bits >> mask_index) & 1) == 1
        is_included.extend(has_label & is_within_limit for is_within_limit in flags_by_limit)

    mask, entry = np.nonzero(is_included)
    row = member_region[entry] * mask_count + mask
    entry = entry[np.argsort(row, kind="stable")]
    row_region = np.repeat(np.arange(region_count), mask_count)
    return CompleteRegions(
        variants=regions.variants,
        name=regions.name.take(row_region),
        start=regions.start[row_region],
        end=regions.end[row_region],
        offsets=compute_offsets(np.bincount(row, minlength=len(row_region))),
        members=regions.members[entry],
        weights=None if regions.weights is None else regions.weights[entry],
        labels=None if regions.labels is None else regions.labels.take(entry),
    )
