"""Sliding windows over the variants that pass the filters."""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Ints
from rvsel.core.intervals import IntervalSet
from rvsel.core.spans import ContigPartition, Span
from rvsel.core.variants import Sites
from rvsel.regions.base import ContigRegionIndex, RegionDefinitions
from rvsel.regions.memberships import ALL_MASK_BITS, Memberships, join_labels

# In bases. Windows restart at each multiple of it, so that a chunk or a resumed run can start there.
WINDOW_SEGMENT_LENGTH = 5_000_000


@dataclass(frozen=True)
class WindowIndex(ContigRegionIndex):
    """The windows of one contig. Their bounds depend on the filters, so they are formed during the pass."""

    size: int  # in variants
    step: int
    range_start: Ints  # the intervals of --range on this contig
    range_end: Ints
    labels: ContigRegionIndex | None = None  # a site has its labels in all of these genes

    def get_read_intervals(self, partition: ContigPartition) -> tuple[Ints, Ints]:
        """No upper limit is known, because the partition's last window may extend any distance beyond its end."""
        is_needed = self.range_end > partition.after
        return np.maximum(self.range_start[is_needed], partition.after + 1), self.range_end[is_needed]

    def match_sites(self, sites: Sites) -> Memberships:
        """Assign every site to one region, the contig, which the windows subdivide."""
        members = Memberships(
            row=np.arange(len(sites)),
            region=np.zeros(len(sites), np.int64),
            region_names=pa.array([sites.contig]),
            mask_bits=np.full(len(sites), ALL_MASK_BITS),
        )
        if self.labels is None:
            return members
        genes = self.labels.match_sites(sites)
        label = join_labels(genes.label, genes.row, len(sites))
        return replace(members, label=label, annotated_rows=genes.annotated_rows)


class WindowDefinitions(RegionDefinitions):
    """Windows of `size` variants that start `step` variants apart, within `spans` if there are any."""

    covers_all_variants = True
    chunk_alignment = WINDOW_SEGMENT_LENGTH

    def __init__(self, size: int, step: int, spans: tuple[Span, ...], labels: RegionDefinitions | None = None) -> None:
        self.variant_spans = spans or None
        self.annotation_field = None if labels is None else labels.annotation_field
        self._labels: Final = labels
        self._size: Final = size
        self._step: Final = step
        self._ranges: Final = IntervalSet(self.variant_spans)

    def build_index(self, contig: str) -> WindowIndex:
        range_start, range_end = self._ranges.get_intervals(contig)
        labels = None if self._labels is None else self._labels.build_index(contig)
        return WindowIndex(
            size=self._size, step=self._step, range_start=range_start, range_end=range_end, labels=labels
        )

    def needs_contig(self, contig: str) -> bool:
        range_start, _ = self._ranges.get_intervals(contig)
        return len(range_start) > 0
