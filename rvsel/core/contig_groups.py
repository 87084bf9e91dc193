"""Consecutive small contigs on one coordinate axis, so that a pass pays the fixed cost of a contig once for all.

Each function takes a `ContigGroup` or the name of one contig, whose axis has its own positions.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Ints
from rvsel.core.spans import CONTIG_END, Span

MAX_GROUPED_POSITION = 2**50
MAX_GROUPED_CONTIGS = 500  # so that the axis ends before CONTIG_END
MIN_STRIDE = 4 * MAX_GROUPED_POSITION  # leaves a gap between contigs that no flank, gene or seek distance spans


class ContigGroup(str):
    """Takes the place of a contig's name. Position p of `names[k]` lies at `k * stride + p` on its axis.

    No group contains a part of a contig, a sex-linked or pseudoautosomal contig, or a site or region beyond
    `MAX_GROUPED_POSITION`. The string value has a tab, so it differs from the name of every contig.
    """

    names: tuple[str, ...]
    name_array: pa.Array
    stride: int

    def __new__(cls, names: Sequence[str], stride: int) -> "ContigGroup":
        group = super().__new__(cls, f"{names[0]}\t{names[-1]}")
        group.names = tuple(names)
        group.name_array = pa.array(names, pa.string())
        group.stride = stride
        return group


def list_contigs(contig: str) -> tuple[str, ...]:
    return contig.names if isinstance(contig, ContigGroup) else (contig,)


def to_axis_positions(contig: str, contig_index: Ints | int, position: Ints) -> Ints:
    """`contig_index` indexes `list_contigs(contig)`. A position that no site of a group can have is clipped."""
    if not isinstance(contig, ContigGroup):
        return position
    return contig_index * contig.stride + np.minimum(position, MAX_GROUPED_POSITION + 1)


def split_axis_positions(contig: str, axis_position: Ints) -> tuple[Ints, Ints]:
    """Return the arguments (contig_index, position) of `to_axis_positions`. Just before a contig, `position` < 0."""
    if not isinstance(contig, ContigGroup):
        return np.zeros(len(axis_position), np.int64), axis_position
    contig_index = (axis_position + MAX_GROUPED_POSITION) // contig.stride
    return contig_index, axis_position - contig_index * contig.stride


def to_coordinates(
    contig: str, axis_position: Ints, convert_name: Callable[[str], str] | None = None
) -> tuple[str | pa.Array, Ints]:
    """Return the name of each position's contig, or one name for all, and the positions on those contigs."""
    if not isinstance(contig, ContigGroup):
        return contig if convert_name is None else convert_name(contig), axis_position
    names = contig.name_array if convert_name is None else pa.array(map(convert_name, contig.names), pa.string())
    contig_index, position = split_axis_positions(contig, axis_position)
    return names.take(contig_index), position


def iterate_spans(contig: str, axis_start: Ints, axis_end: Ints) -> Iterator[Span]:
    """Yield the part on each contig of the closed intervals from `axis_start` to `axis_end`."""
    names = list_contigs(contig)
    first_index, start = split_axis_positions(contig, axis_start)
    last_index, end = split_axis_positions(contig, axis_end)
    for first, last, span_start, span_end in np.column_stack([first_index, last_index, start, end]).tolist():
        for index in range(first, min(last + 1, len(names))):
            yield Span(
                names[index], max(span_start, 0) if index == first else 0, span_end if index == last else CONTIG_END
            )
