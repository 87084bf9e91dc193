"""The index of the regions of one contig whose positions are known before the pass."""

from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Ints
from rvsel.core.grouping import expand_ranges
from rvsel.core.intervals import merge_intervals
from rvsel.core.spans import ContigPartition
from rvsel.core.variants import Sites
from rvsel.regions.base import MIN_SEEK_DISTANCE, ContigRegionIndex
from rvsel.regions.memberships import ALL_MASK_BITS, Memberships


@dataclass(frozen=True)
class RegionExtents:
    """The name and the bounds of each region of a contig, 1-based and inclusive."""

    names: pa.Array
    start: Ints
    end: Ints
    is_start_final: Bools  # if not, the pass may move the start to any position up to `end`


class RegionIntervals(NamedTuple):
    """Closed intervals by ascending `start`. Those of one region do not overlap."""

    start: Ints
    end: Ints
    region: Ints  # indexes the `RegionExtents`


class IntervalIndex(ContigRegionIndex):
    """Regions that are unions of `intervals`. With `omits_empty_regions`, one without a site gets no result row."""

    def __init__(self, extents: RegionExtents, intervals: RegionIntervals, omits_empty_regions: bool = False) -> None:
        self.extents: Final = extents
        self.omits_empty_regions: Final = omits_empty_regions
        self._intervals: Final = intervals
        self._cumulative_max_end: Final = np.maximum.accumulate(intervals.end)

    def get_read_intervals(self, partition: ContigPartition) -> tuple[Ints, Ints]:
        extents = self.extents
        intervals = self._intervals
        max_start = np.where(extents.is_start_final, extents.start, extents.end)
        may_start_inside = (extents.start <= partition.end) & (max_start > partition.after)
        min_position = extents.start[may_start_inside].min(initial=partition.after + 1)
        max_position = extents.end[may_start_inside].max(initial=partition.end)
        is_needed = (intervals.end >= min_position) & (intervals.start <= max_position)
        start = np.maximum(intervals.start[is_needed], min_position)
        end = np.minimum(intervals.end[is_needed], max_position)
        return merge_intervals(start, end, MIN_SEEK_DISTANCE)

    def match_sites(self, sites: Sites) -> Memberships:
        interval, row = self._find_containing_intervals(sites)
        return Memberships(
            row=row,
            region=self._intervals.region[interval],
            region_names=self.extents.names,
            mask_bits=np.full(len(row), ALL_MASK_BITS),
        )

    def _find_containing_intervals(self, sites: Sites) -> tuple[Ints, Ints]:
        """Return the arrays (interval, row) of every pair of an interval and a site inside it."""
        intervals = self._intervals
        first_interval = np.searchsorted(self._cumulative_max_end, sites.position[0])
        stop_interval = np.searchsorted(intervals.start, sites.position[-1], "right")
        first_row = np.searchsorted(sites.position, intervals.start[first_interval:stop_interval])
        stop_row = np.searchsorted(sites.position, intervals.end[first_interval:stop_interval], "right")
        interval_offset, row = expand_ranges(first_row, stop_row)
        return first_interval + interval_offset, row
