"""Estimates of the cost of reading each part of a contig, which balance chunks and measure progress."""

from collections.abc import Iterable

import numpy as np

from rvsel.core.arrays import Floats, Ints

ContigWorkload = tuple[Ints, Floats]  # ascending positions, and the cost of the records from each to the next
Workload = dict[str, ContigWorkload]

_SAMPLING_STRIDE = 256


def summarize_positions(position: Ints) -> ContigWorkload:
    """Subsample `position`, including its first and last element. The cost is the number of records."""
    last_row = len(position) - 1
    bounds = np.array([*range(0, last_row, _SAMPLING_STRIDE), last_row, len(position)])
    return position[bounds[:-1]], (bounds[1:] - bounds[:-1]).astype(np.float64)


def join_workloads(parts: Iterable[tuple[str, ContigWorkload]]) -> Workload:
    """Group `parts` by contig, sort their positions, and add the costs at equal positions."""
    parts_by_contig: dict[str, list[ContigWorkload]] = {}
    for contig, part in parts:
        parts_by_contig.setdefault(contig, []).append(part)
    workload = {}
    for contig, contig_parts in parts_by_contig.items():
        positions, costs = zip(*contig_parts, strict=True)
        if len(positions) == 1 and (positions[0][1:] > positions[0][:-1]).all():
            workload[contig] = contig_parts[0]
            continue
        position, group = np.unique(np.concatenate(positions), return_inverse=True)
        workload[contig] = (position, np.bincount(group, np.concatenate(costs)).astype(float))
    return workload
