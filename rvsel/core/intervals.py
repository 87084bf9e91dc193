"""Union and overlap of closed intervals, given as arrays of starts and ends."""

from collections.abc import Iterable

import numpy as np

from rvsel.core.arrays import EMPTY_INTS, Bools, Ints
from rvsel.core.contig_groups import ContigGroup, to_axis_positions
from rvsel.core.contigs import fold_contig
from rvsel.core.spans import CONTIG_END, Span


def assign_clusters(group: Ints, start: Ints, end: Ints, gap: int) -> Ints:
    """Return a cluster index for each interval. Intervals of one `group` share it while at most `gap` apart.

    The indexes ascend with the group, and within it with the position.
    """
    # Sweep over the starts and the padded ends: a cluster begins wherever no interval is open.
    interval_count = len(start)
    order = np.lexsort((np.concatenate([start, end + gap]), np.tile(group, 2)))
    is_start = order < interval_count
    depth = np.cumsum(np.where(is_start, 1, -1))
    cluster = np.empty(interval_count, np.int64)
    cluster[order[is_start]] = np.cumsum(depth[is_start] == 1) - 1
    return cluster


def compute_extents(group: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Return the minimum start and maximum end of each group. Groups are numbered from 0, and none is empty."""
    group_count = group.max(initial=-1) + 1
    min_start = np.empty(group_count, np.int64)
    max_end = np.empty(group_count, np.int64)
    min_start[group] = start
    max_end[group] = end
    np.minimum.at(min_start, group, start)
    np.maximum.at(max_end, group, end)
    return min_start, max_end


def merge_intervals(start: Ints, end: Ints, gap: int = 0) -> tuple[Ints, Ints]:
    """Return the starts and ends of the intervals' union, ascending, with gaps of at most `gap` filled."""
    cluster = assign_clusters(np.zeros(len(start), np.int64), start, end, gap)
    return compute_extents(cluster, start, end)


def mark_overlaps(start: Ints, end: Ints, union: tuple[Ints, Ints]) -> Bools:
    """Return whether each interval overlaps `union`, a result of `merge_intervals`."""
    union_start, union_end = union
    return union_start.searchsorted(end, "right") > union_end.searchsorted(start)


class IntervalSet:
    """The union of `spans`, by contig. Without spans (None) it holds every position.

    Contigs are compared by `fold_contig`, so a user's spans must come from `ContigNaming.expand_spans`.
    """

    def __init__(self, spans: Iterable[Span] | None) -> None:
        self.is_unrestricted = spans is None
        pairs_by_key: dict[str, list[tuple[int, int]]] = {}
        for span in spans or ():
            if span.start <= span.end:
                pairs_by_key.setdefault(fold_contig(span.contig), []).append((span.start, span.end))
        self._unions = {}
        for key, pairs in pairs_by_key.items():
            start, end = np.array(pairs, np.int64).T
            self._unions[key] = (start, end) if len(pairs) == 1 else merge_intervals(start, end)

    def get_intervals(self, contig: str) -> tuple[Ints, Ints]:
        """Return the ascending starts and ends of the disjoint intervals on `contig`."""
        if self.is_unrestricted:
            return np.array([0]), np.array([CONTIG_END])
        if isinstance(contig, ContigGroup):
            starts, ends = zip(*map(self.get_intervals, contig.names), strict=True)
            contig_index = np.repeat(np.arange(len(starts)), list(map(len, starts)))
            axis_start = to_axis_positions(contig, contig_index, np.concatenate(starts))
            return axis_start, to_axis_positions(contig, contig_index, np.concatenate(ends))
        return self._unions.get(fold_contig(contig), (EMPTY_INTS, EMPTY_INTS))

    def has_overlap(self, contig: str, start: Ints, end: Ints) -> Bools:
        """Return whether each interval from `start` to `end` on `contig` has a position in the set."""
        if self.is_unrestricted:
            return np.ones(len(start), np.bool_)
        return mark_overlaps(start, end, self.get_intervals(contig))
