"""The variants of one sample set that belong to regions which have not been emitted."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Bools, Floats, Ints, encode_dictionary
from rvsel.core.grouping import compute_offsets
from rvsel.core.variants import Variants, join_variants
from rvsel.genotypes.filters import FilterResult
from rvsel.regions.memberships import Memberships
from rvsel.streaming.batching import CompleteRegions
from rvsel.streaming.region_trackers import RegionTracker
from rvsel.streaming.variant_subsets import (
    count_entries,
    count_entries_by_variant,
    drop_unused_variants,
    make_empty_variants,
)

SITE_MEMORY_COST = 8  # the memory of a site or a membership, in carrier entries


class _MemberPairs(NamedTuple):
    """Pairs of a buffered variant and a region of the tracker."""

    variant: Ints
    region: Ints
    mask_bits: Ints
    weight: Floats
    label_code: Ints  # 0 for no label

    def take_rows(self, rows: Bools | Ints) -> "_MemberPairs":
        return _MemberPairs(
            variant=self.variant[rows],
            region=self.region[rows],
            mask_bits=self.mask_bits[rows],
            weight=self.weight[rows],
            label_code=self.label_code[rows],
        )


class MemberBuffer:
    """Holds each variant once, however many regions contain it. Its parts are joined only when they are read."""

    def __init__(self, contig: str, has_weights: bool) -> None:
        self._has_weights = has_weights
        self._variant_parts = [make_empty_variants(contig)]
        self._pair_parts = [_MemberPairs(EMPTY_INTS, EMPTY_INTS, EMPTY_INTS, np.zeros(0), EMPTY_INTS)]
        self._code_by_label: dict[str | None, int] = {}  # empty if the regions have no labels
        self._variant_count = 0
        self._memory_cost = 0

    @property
    def memory_cost(self) -> int:
        """The size of the contents, in carrier entries."""
        return self._memory_cost

    def add_members(self, filter_result: FilterResult, memberships: Memberships, region: Ints) -> None:
        """Buffer the members that passed the filters and are in a mask. `region` is the tracker's, for each pair."""
        variant_by_row = np.full(len(filter_result.reason), -1)
        variant_by_row[filter_result.passed_rows] = np.arange(len(filter_result.passed_rows))
        pairs = _MemberPairs(
            variant=variant_by_row[memberships.row],
            region=region,
            mask_bits=memberships.mask_bits,
            weight=np.ones(len(region)) if memberships.weight is None else memberships.weight,
            label_code=np.zeros_like(region) if memberships.label is None else self._encode_labels(memberships.label),
        )
        self._append_part(filter_result.variants, pairs.take_rows((pairs.variant >= 0) & (pairs.mask_bits != 0)))

    def count_releasable_entries(self, is_released: Bools, is_retained: Bools) -> int:
        """Return the carrier entries of the variants that are in a released region, and in no retained one."""
        variants, pairs = self._join_parts()
        is_releasable = np.zeros(len(variants), bool)
        is_releasable[pairs.variant[is_released[pairs.region]]] = True
        is_releasable[pairs.variant[is_retained[pairs.region]]] = False
        return int(count_entries_by_variant(variants)[is_releasable].sum())

    def collect_regions(self, tracker: RegionTracker, regions: Ints) -> CompleteRegions:
        """Return the `regions` of `tracker`, in that order, with their members."""
        variants, pairs = self._join_parts()
        output_index = np.full(tracker.region_count, -1)
        output_index[regions] = np.arange(len(regions))
        pairs = pairs.take_rows(output_index[pairs.region] >= 0)
        pairs = pairs.take_rows(np.argsort(output_index[pairs.region] * len(variants) + pairs.variant, kind="stable"))
        return CompleteRegions(
            variants=variants,
            name=tracker.names.take(regions),
            start=tracker.start[regions],
            end=tracker.end[regions],
            offsets=compute_offsets(np.bincount(output_index[pairs.region], minlength=len(regions))),
            members=pairs.variant,
            mask_bits=pairs.mask_bits,
            weights=pairs.weight if self._has_weights else None,
            labels=pa.array(list(self._code_by_label), pa.string()).take(pairs.label_code)
            if self._code_by_label
            else None,
        )

    def restrict_to_regions(self, is_retained: Bools) -> None:
        """Drop the members of all other regions."""
        variants, pairs = self._join_parts()
        self._variant_parts = []
        self._pair_parts = []
        self._variant_count = 0
        self._memory_cost = 0
        self._append_part(variants, pairs.take_rows(is_retained[pairs.region]))

    def _encode_labels(self, labels: pa.Array) -> Ints:
        code, distinct_labels = encode_dictionary(labels)
        known = self._code_by_label
        buffer_codes = [known.setdefault(label, len(known)) for label in (None, *distinct_labels.to_pylist())]
        return np.array(buffer_codes)[code + 1]

    def _append_part(self, all_variants: Variants, pairs: _MemberPairs) -> None:
        variants, members = drop_unused_variants(all_variants, pairs.variant)
        if 2 * count_entries(variants) < count_entries(all_variants):
            variants = variants.take(np.arange(len(variants)))  # a slice would retain all of `all_variants`
        self._variant_parts.append(variants)
        self._pair_parts.append(pairs._replace(variant=members + self._variant_count))
        self._variant_count += len(variants)
        self._memory_cost += count_entries(variants) + SITE_MEMORY_COST * len(pairs.variant)

    def _join_parts(self) -> tuple[Variants, _MemberPairs]:
        if len(self._variant_parts) > 1:
            self._variant_parts = [join_variants(self._variant_parts)]
            parts_by_field = zip(*self._pair_parts, strict=True)
            self._pair_parts = [_MemberPairs(*map(np.concatenate, parts_by_field))]
        return self._variant_parts[0], self._pair_parts[0]
