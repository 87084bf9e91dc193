"""Array operations on compressed rows, on ranges and on groups of equal keys."""

import numpy as np

from rvsel.core.arrays import Bools, Ints
from rvsel.core.intervals import compute_extents


def compute_offsets(sizes: Ints) -> Ints:
    """Return the offsets of consecutive rows with these sizes: row r is `offsets[r]:offsets[r + 1]`."""
    return np.concatenate([[0], np.cumsum(sizes)])


def sum_rows(values: np.ndarray, offsets: Ints) -> np.ndarray:
    """Return the sum of `values[offsets[r]:offsets[r + 1]]` for each row r, in 64 bits. An empty row gives 0."""
    dtype = np.float64 if values.dtype.kind == "f" else np.int64
    return np.diff(np.append(0, np.cumsum(values, dtype=dtype))[offsets])


def expand_ranges(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Return every value of the ranges `first[i]:stop[i]`, as the arrays (i, value)."""
    sizes = stop - first
    range_index = np.repeat(np.arange(len(sizes)), sizes)
    values = np.arange(len(range_index)) + np.repeat(first - compute_offsets(sizes)[:-1], sizes)
    return range_index, values


def mark_run_starts(*keys: np.ndarray) -> Bools:
    """Return whether each row differs from the previous row in any of `keys`."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return is_start


def find_equal_pairs(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Return every (i, j) with `left[i] == right[j]`, by ascending i."""
    order = np.argsort(right, kind="stable")
    sorted_right = right[order]
    left_index, rank = expand_ranges(np.searchsorted(sorted_right, left), np.searchsorted(sorted_right, left, "right"))
    return left_index, order[rank]


def encode_pairs(major: Ints, minor: Ints) -> Ints:
    """Return a code, numbered from 0, for each distinct pair (major, minor)."""
    return np.unique(major * (minor.max(initial=0) + 1) + minor, return_inverse=True)[1]


def find_first_rows(group: Ints) -> Ints:
    """Return the first row of each group. Groups are numbered from 0, and none is empty."""
    rows = np.arange(len(group))
    return compute_extents(group, rows, rows)[0]
