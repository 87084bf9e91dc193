"""Sizes and subsets of `Variants`, for the buffers between the reader and the batches."""

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Ints
from rvsel.core.carriers import Carriers, convert_dense_to_carriers
from rvsel.core.variants import Sites, Variants

_POOLED_VARIANT_COST = 30  # the memory and the work of a variant in a meta-analysis, in carrier entries


def count_entries(variants: Variants) -> int:
    """Return the total number of carrier entries and missing calls."""
    if variants.pooled is not None:
        return _POOLED_VARIANT_COST * len(variants)
    return len(variants.carriers.sample) + len(variants.carriers.missing_sample)


def count_entries_by_variant(variants: Variants) -> Ints:
    if variants.pooled is not None:
        return np.full(len(variants), _POOLED_VARIANT_COST)
    return np.diff(variants.carriers.start + variants.carriers.missing_start)


def take_ascending_rows(variants: Variants, rows: Ints) -> Variants:
    """Return the strictly ascending `rows` of `variants`. Consecutive rows, the usual case, are not copied."""
    if not len(rows) or rows[-1] - rows[0] >= len(rows):
        return variants.take(rows)
    return _slice_variants(variants, int(rows[0]), int(rows[-1]) + 1)


def drop_unused_variants(variants: Variants, members: Ints) -> tuple[Variants, Ints]:
    """Return the variants that `members` index, and `members` as indexes into those."""
    first_member = members.min(initial=len(variants))
    members = members - first_member
    is_used = np.bincount(members) > 0
    used_variants = take_ascending_rows(variants, np.flatnonzero(is_used) + first_member)
    if is_used.all():
        return used_variants, members
    new_index = np.cumsum(is_used) - 1
    return used_variants, new_index[members]


def make_empty_variants(contig: str) -> Variants:
    empty_text = pa.array([], pa.string())
    return Variants(
        sites=Sites(contig=contig, position=EMPTY_INTS, id=empty_text, ref=empty_text, alt=empty_text),
        carriers=convert_dense_to_carriers(np.zeros((1, 0))),
        alt_is_minor=np.zeros(0, bool),
        maf=np.zeros(0),
        mac=np.zeros(0),
    )


def _slice_variants(variants: Variants, first: int, stop: int) -> Variants:
    carriers = variants.carriers
    start = carriers.start[first : stop + 1]
    missing_start = carriers.missing_start[first : stop + 1]
    sliced_carriers = Carriers(
        start=start - start[0],
        sample=carriers.sample[start[0] : start[-1]],
        dose=carriers.dose[start[0] : start[-1]],
        missing_start=missing_start - missing_start[0],
        missing_sample=carriers.missing_sample[missing_start[0] : missing_start[-1]],
        mean_dose=carriers.mean_dose[first:stop],
    )
    return Variants(
        sites=variants.sites.slice(first, stop),
        carriers=sliced_carriers,
        alt_is_minor=variants.alt_is_minor[first:stop],
        maf=variants.maf[first:stop],
        mac=variants.mac[first:stop],
        reference_maf=None if variants.reference_maf is None else variants.reference_maf[first:stop],
        pooled=None if variants.pooled is None else variants.pooled.take_rows(slice(first, stop)),
    )
