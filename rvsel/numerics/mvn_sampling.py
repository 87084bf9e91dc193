"""Draw multivariate normal vectors, in time proportional to the entries of a sparse Cholesky factor.

Write the covariance as V = S - B B', with S = L L' and B = L W. Then V = L (I - W W') L', so a draw is L times a vector
with covariance I - W W'. The Cholesky factor of I - W W' is

    diag(d) - strict_lower_triangle(W G'),

where G has the shape of W, so it can be applied with one running sum for each column of W.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints, Ints32
from rvsel.jit import inline, kernel
from rvsel.jit.simd_floats import LANES, allocate_padded_zeros, broadcast_scalar, load_vector, store_vector
from rvsel.numerics.covariance import Covariance
from rvsel.numerics.random import draw_bits, draw_uniform

# Entries of L. Any matrix of dimension 1,500 fits, and a far larger one if it is sparse.
MAX_FACTOR_ENTRIES = 1500 * 1501 // 2
# A squared pivot below this fraction of its diagonal entry is taken as 0: the row depends on the earlier ones.
_MIN_PIVOT_FRACTION = 1e-9

# A standard normal variate is the median of one of `_BIN_COUNT` equiprobable bins. In the `_TAIL_BIN_COUNT` bins at
# each end, beyond `_TAIL_START` = 2.66, it is drawn from the exact tail distribution instead.
_BIN_COUNT = 4096
_TAIL_BIN_COUNT = 16
_BIN_MEDIANS = np.array([NormalDist().inv_cdf((k + 0.5) / _BIN_COUNT) for k in range(_BIN_COUNT)], np.float32)
_TAIL_START = -NormalDist().inv_cdf(_TAIL_BIN_COUNT / _BIN_COUNT)
_VARIATES_PER_WORD = 4
_BITS_PER_VARIATE = 16


class SparseCholeskyFactor(NamedTuple):
    """L in compressed sparse row form. The last entry of each row is on the diagonal."""

    order: Ints  # row and column i of L correspond to row and column `order[i]` of S
    start: Ints
    column: Ints32
    value: Floats


class CovarianceFactor(NamedTuple):
    """A square root of V, in the notation of the module. Rows are in the order `sparse.order`."""

    sparse: SparseCholeskyFactor  # L
    low_rank: Floats  # W, shape (dimension, rank)
    update_factor: Floats  # G, shape (dimension, rank)
    diagonal: Floats  # d, shape (dimension,)


@inline
def _invert_pivot(pivot: float) -> float:
    """The pseudo-inverse, which lets a singular matrix be factorised."""
    return 1 / pivot if pivot > 0 else 0.0


@inline
def _factorise_sparse_part(matrix: Covariance) -> tuple[bool, SparseCholeskyFactor]:
    """Return whether L fits in `MAX_FACTOR_ENTRIES`, and L, which is incomplete if it does not.

    This is the up-looking Cholesky algorithm. The rows of S with fewer entries come first, which limits fill-in.
    """
    dimension = len(matrix.low_rank)
    row_sizes = np.empty(dimension, np.int64)
    inverse_order = np.empty(dimension, np.int64)
    for j in range(dimension):
        row_sizes[j] = matrix.start[j + 1] - matrix.start[j]
    order = np.argsort(row_sizes, kind="mergesort")
    for i in range(dimension):
        inverse_order[order[i]] = i

    capacity = min(dimension * (dimension + 1) // 2, MAX_FACTOR_ENTRIES)
    start = np.zeros(dimension + 1, np.int64)
    column = np.empty(capacity, np.int32)
    value = np.empty(capacity)
    parent = np.full(dimension, -1)  # in the elimination tree; -1 for a root
    visited_by = np.full(dimension, -1)  # the latest row that has an entry in each column
    dense_row = np.zeros(dimension)
    entry_count = 0
    for i, j in enumerate(order):
        # The columns of row i of L lie on the elimination tree's paths from the columns of row j of S up to i.
        visited_by[i] = i
        first_column = i
        row_size = 1
        for entry in range(matrix.start[j], matrix.start[j + 1]):
            k = inverse_order[matrix.column[entry]]
            if k <= i:
                dense_row[k] = matrix.value[entry]
                first_column = min(first_column, k)
            while k < i and visited_by[k] != i:
                visited_by[k] = i
                if parent[k] < 0:
                    parent[k] = i
                k = parent[k]
                row_size += 1
        if entry_count + row_size > capacity:
            return False, SparseCholeskyFactor(order, start, column, value)

        # Forward substitution through the earlier rows.
        squared_pivot = dense_row[i]
        for k in range(first_column, i):
            if visited_by[k] == i:
                total = dense_row[k]
                diagonal_entry = start[k + 1] - 1
                for entry in range(np.uint64(start[k]), np.uint64(diagonal_entry)):
                    total -= value[entry] * dense_row[np.uint32(column[entry])]
                solution = total * _invert_pivot(value[diagonal_entry])
                column[entry_count] = k
                value[entry_count] = solution
                dense_row[k] = solution
                squared_pivot -= solution**2
                entry_count += 1
        value[entry_count] = math.sqrt(squared_pivot) if squared_pivot > _MIN_PIVOT_FRACTION * dense_row[i] else 0.0
        column[entry_count] = i
        entry_count += 1
        start[i + 1] = entry_count
        for entry in range(start[i], entry_count):
            dense_row[column[entry]] = 0
    return True, SparseCholeskyFactor(order, start, column[:entry_count], value[:entry_count])


@kernel
def factorise_covariance(matrix: Covariance) -> CovarianceFactor | None:
    """Factorise the positive semi-definite `matrix` for `draw_normal_vectors`.

    Returns None if the Cholesky factor of its sparse part has more than `MAX_FACTOR_ENTRIES` entries.
    """
    is_complete, sparse = _factorise_sparse_part(matrix)
    if not is_complete:
        return None
    dimension = len(sparse.order)
    rank = matrix.low_rank.shape[1]
    low_rank = np.empty((dimension, rank))
    update_factor = np.empty((dimension, rank))
    diagonal = np.empty(dimension)
    update_gram = np.zeros((rank, rank))  # G' G, over the rows before i
    for i, j in enumerate(sparse.order):
        # Solve row i of L W = B.
        diagonal_entry = sparse.start[i + 1] - 1
        for k in range(rank):
            total = matrix.low_rank[j, k]
            for entry in range(sparse.start[i], diagonal_entry):
                total -= sparse.value[entry] * low_rank[sparse.column[entry], k]
            low_rank[i, k] = total * _invert_pivot(sparse.value[diagonal_entry])

        # The Schur complement for the rows from i on is I - W (I + update_gram) W'.
        squared_pivot = 1.0
        for k in range(rank):
            total = low_rank[i, k]
            for m in range(rank):
                total += update_gram[k, m] * low_rank[i, m]
            squared_pivot -= total * low_rank[i, k]
            update_factor[i, k] = total
        diagonal[i] = math.sqrt(squared_pivot) if squared_pivot > _MIN_PIVOT_FRACTION else 0.0
        for k in range(rank):
            update_factor[i, k] *= _invert_pivot(diagonal[i])
        for k in range(rank):
            for m in range(rank):
                update_gram[k, m] += update_factor[i, k] * update_factor[i, m]
    return CovarianceFactor(sparse, low_rank, update_factor, diagonal)


@kernel
def _draw_normal_tail(seed: np.uint64) -> float:
    """Draw a standard normal variate given that it exceeds `_TAIL_START`, by Marsaglia's rejection method."""
    counter = 0
    while True:
        z = math.sqrt(_TAIL_START**2 - 2 * math.log1p(-draw_uniform(seed, counter)))
        if draw_uniform(seed, counter + 1) * z < _TAIL_START:
            return z
        counter += 2


@inline
def _fill_standard_normal(variates: Floats, seed: np.uint64) -> None:
    """Take four variates from each 64-bit hash: numpy's generators would take longer than all the rest of a draw."""
    for word in range(len(variates) // _VARIATES_PER_WORD):
        bits = draw_bits(seed, word)
        for part in range(_VARIATES_PER_WORD):
            bin_index = np.int64(bits >> np.uint64(_BITS_PER_VARIATE * part)) & (_BIN_COUNT - 1)
            z = _BIN_MEDIANS[np.uint64(bin_index)]
            if not _TAIL_BIN_COUNT <= bin_index < _BIN_COUNT - _TAIL_BIN_COUNT:
                z = np.float32(math.copysign(_draw_normal_tail(draw_bits(bits, part)), z))
            variates[np.uint64(_VARIATES_PER_WORD * word + part)] = z


@kernel
def draw_normal_vectors(factor: CovarianceFactor, seed: np.uint64, draw_count: int) -> Floats32:
    """Draw normal vectors with mean 0, `LANES` at a time: one in each SIMD lane.

    Parameters
    ----------
    factor
        The result of `factorise_covariance` for their covariance.
    seed
        The same seed gives the same draws.
    draw_count
        The number of vectors.

    Returns
    -------
    shape (draw_count, dimension)
        Columns are in the order of the covariance matrix.
    """
    dimension, rank = factor.low_rank.shape
    sparse = factor.sparse
    draws = np.empty((draw_count + LANES, dimension), np.float32)
    variates = allocate_padded_zeros(1, dimension * LANES)[0]
    running_sums = allocate_padded_zeros(rank, LANES)
    lane_values = np.empty(LANES)
    for first_draw in range(0, draw_count, LANES):
        _fill_standard_normal(variates, draw_bits(seed, first_draw))

        # Multiply in place by the factor of I - W W'.
        for k in range(rank):
            store_vector(running_sums, k * LANES, broadcast_scalar(0.0))
        for i in range(dimension):
            independent = load_vector(variates, i * LANES)
            correlated = broadcast_scalar(factor.diagonal[i]) * independent
            for k in range(rank):
                running_sum = load_vector(running_sums, k * LANES)
                correlated = correlated - broadcast_scalar(factor.low_rank[i, k]) * running_sum
                running_sum = running_sum + broadcast_scalar(factor.update_factor[i, k]) * independent
                store_vector(running_sums, k * LANES, running_sum)
            store_vector(variates, i * LANES, correlated)

        # Multiply by L, and undo its permutation.
        for i, j in enumerate(sparse.order):
            total = broadcast_scalar(0.0)
            for entry in range(np.uint64(sparse.start[i]), np.uint64(sparse.start[i + 1])):
                coefficient = broadcast_scalar(sparse.value[entry])
                total = total + coefficient * load_vector(variates, np.int64(sparse.column[entry]) * LANES)
            store_vector(lane_values, 0, total)
            for lane in range(LANES):
                draws[np.uint64(first_draw + lane), np.uint64(j)] = lane_values[lane]
    return draws[:draw_count]
