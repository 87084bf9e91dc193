"""A sparse relationship matrix as dense blocks, one for each connected set of relatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import compute_offsets, mark_run_starts
from rvsel.core.relatedness import Relatedness
from rvsel.jit import kernel

MAX_BLOCK_SIZE = 5000  # a block takes cubic time, and quadratic memory
_MIN_TWIN_VALUE = 2**-0.5  # the usual boundary between first-degree relatives and twins or duplicates


@dataclass(frozen=True, eq=False, kw_only=True)
class KinshipBlocks:
    """Blocks ascend in size. A sample without a relative is in none, unless its diagonal entry differs from 1.

    The order within a block depends only on the relationships and the samples' keys. Close relatives are adjacent.
    """

    sample_count: int
    start: Ints  # block b has the entries `start[b]:start[b + 1]` of `sample` and `eigenvalue`
    sample: Ints
    eigenvalue: Floats  # none is negative
    matrix: Floats  # the blocks' square matrices, flattened and concatenated
    eigenvectors: Floats  # with the layout of `matrix`
    has_twins: Bools  # for each block
    ignored_pair_count: int  # of the pairs that would make a block larger than the limit

    @property
    def sizes(self) -> Ints:
        return np.diff(self.start)

    def rotate_values(self, values: Floats) -> Floats:
        """Return the rows `sample` of `values`, which is samples by columns, in the basis of the eigenvectors."""
        rotated = values[self.sample]
        for size, rows, entries in _iterate_size_groups(self.start):
            transposed = self.eigenvectors[entries].reshape(-1, size, size).transpose(0, 2, 1)
            group = rotated[rows].reshape(-1, size, values.shape[1])
            group[:] = transposed @ group
        return rotated


def make_kinship_blocks(
    relatedness: Relatedness, sample_key: Ints, max_size: int = MAX_BLOCK_SIZE
) -> KinshipBlocks | None:
    """Return the blocks of `relatedness`, or None if it has no pair.

    An indefinite block is replaced by the nearest positive semidefinite matrix. A connected set of more than `max_size`
    samples is split at its weakest pairs. `sample_key` is a hash of each sample's ID.
    """
    first, second, value = _sort_pairs(relatedness, sample_key)
    if not len(value):
        return None
    root, rank = _join_relatives(first, second, len(sample_key), max_size)
    size = np.bincount(root)[root]
    sample = np.flatnonzero((size > 1) | (relatedness.diagonal != 1))
    sample = sample[np.lexsort((rank[sample], root[sample], size[sample]))]
    start = np.append(np.flatnonzero(mark_run_starts(root[sample])), len(sample))
    sizes = np.diff(start)
    block = np.zeros(len(sample_key), np.int64)
    block[sample] = np.repeat(np.arange(len(sizes)), sizes)

    is_kept = root[first] == root[second]
    first = first[is_kept]
    second = second[is_kept]
    value = value[is_kept]
    matrix_start = compute_offsets(sizes**2)
    row_start = matrix_start[block] + rank * size
    matrix = np.zeros(matrix_start[-1])
    matrix[row_start[sample] + rank[sample]] = relatedness.diagonal[sample]
    matrix[row_start[first] + rank[second]] = value
    matrix[row_start[second] + rank[first]] = value
    eigenvalue, eigenvectors = _decompose_blocks(start, matrix)
    return KinshipBlocks(
        sample_count=len(sample_key),
        start=start,
        sample=sample,
        eigenvalue=eigenvalue,
        matrix=matrix,
        eigenvectors=eigenvectors,
        has_twins=np.bincount(block[first[value > _MIN_TWIN_VALUE]], minlength=len(sizes)) > 0,
        ignored_pair_count=int(np.count_nonzero(~is_kept)),
    )


def _sort_pairs(relatedness: Relatedness, sample_key: Ints) -> tuple[Ints, Ints, Floats]:
    """Return the pairs that are not 0, the closest first, in an order that does not depend on that of the samples."""
    is_swapped = sample_key[relatedness.first] > sample_key[relatedness.second]
    first = np.where(is_swapped, relatedness.second, relatedness.first)
    second = np.where(is_swapped, relatedness.first, relatedness.second)
    order = np.lexsort((sample_key[second], sample_key[first], -np.abs(relatedness.value)))
    order = order[relatedness.value[order] != 0]
    return first[order], second[order], relatedness.value[order]


@kernel
def _join_relatives(first: Ints, second: Ints, sample_count: int, max_size: int) -> tuple[Ints, Ints]:
    """Return the first sample of each sample's block, and its index in that block.

    Each pair in turn appends the smaller of its two blocks to the larger, unless the result would exceed `max_size`.
    """
    root = np.arange(sample_count)
    last = np.arange(sample_count)  # by root
    rank = np.zeros(sample_count, np.int64)
    successor = np.zeros(sample_count, np.int64)
    for pair in range(len(first)):
        target = root[first[pair]]
        source = root[second[pair]]
        if rank[last[source]] > rank[last[target]]:
            target, source = source, target
        target_size = rank[last[target]] + 1
        source_size = rank[last[source]] + 1
        if target == source or target_size + source_size > max_size:
            continue
        successor[last[target]] = source
        last[target] = last[source]
        i = source
        for _ in range(source_size):
            root[i] = target
            rank[i] += target_size
            i = successor[i]
    return root, rank


def _decompose_blocks(start: Ints, matrix: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues and eigenvectors, and remove the negative eigenvalues from `matrix`."""
    eigenvalue = np.empty(start[-1])
    eigenvectors = np.empty_like(matrix)
    for size, rows, entries in _iterate_size_groups(start):
        matrices = matrix[entries].reshape(-1, size, size)
        values, vectors = np.linalg.eigh(matrices)
        negative_count = (values < -1e-12).sum(axis=1).max()
        if negative_count:
            columns = vectors[:, :, :negative_count]
            matrices -= (columns * np.minimum(values[:, None, :negative_count], 0)) @ columns.transpose(0, 2, 1)
        eigenvalue[rows] = np.maximum(values, 0).ravel()
        eigenvectors[entries] = vectors.ravel()
    return eigenvalue, eigenvectors


def _iterate_size_groups(start: Ints) -> Iterator[tuple[int, slice, slice]]:
    """Yield each size of block, with the slices of its blocks' samples and of their matrices' entries."""
    sizes = np.diff(start)
    matrix_start = compute_offsets(sizes**2)
    for first, stop in pairwise([*np.flatnonzero(mark_run_starts(sizes)), len(sizes)]):
        yield int(sizes[first]), slice(start[first], start[stop]), slice(matrix_start[first], matrix_start[stop])
