"""A covariance matrix stored as a sparse matrix minus a low-rank matrix, and the operations on it.

Indexes in inner loops are cast to unsigned integers, so that numba omits the wraparound of negative indexes.
"""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints, Ints32
from rvsel.jit import kernel
from rvsel.jit.simd_floats import LANES, allocate_padded_zeros, broadcast_scalar, load_vector, store_vector

_MIN_VARIANCE_FRACTION = 1e-9  # of S[j, j]; a smaller V[j, j] is rounding error


class Covariance(NamedTuple):
    """The symmetric matrix V = S - B B', of shape (dimension, dimension).

    S is in compressed sparse row (CSR) form. Both triangles are stored, and columns ascend within each row.
    """

    start: Ints  # row j of S has the entries `start[j]:start[j + 1]`; shape (dimension + 1,)
    column: Ints32  # of each entry
    value: Floats  # of each entry
    low_rank: Floats  # B, shape (dimension, rank)


@kernel
def _extract_sparse_diagonal(matrix: Covariance) -> Floats:
    diagonal = np.zeros(len(matrix.low_rank))
    for j in range(len(diagonal)):
        for entry in range(matrix.start[j], matrix.start[j + 1]):
            if matrix.column[entry] == j:
                diagonal[j] = matrix.value[entry]
    return diagonal


@kernel
def compute_diagonal(matrix: Covariance) -> Floats:
    """Return the diagonal of V. An entry is exactly 0 where B B' cancels S up to rounding error."""
    diagonal = _extract_sparse_diagonal(matrix)
    for j in range(len(diagonal)):
        variance = diagonal[j]
        for k in range(matrix.low_rank.shape[1]):
            variance -= matrix.low_rank[j, k] ** 2
        diagonal[j] = variance if variance > _MIN_VARIANCE_FRACTION * diagonal[j] else 0.0
    return diagonal


@kernel
def _transpose_matrix(matrix: Floats) -> Floats:
    """Return the transpose as a C-contiguous copy."""
    transpose = np.empty((matrix.shape[1], matrix.shape[0]))
    for j in range(matrix.shape[0]):
        for k in range(matrix.shape[1]):
            transpose[k, j] = matrix[j, k]
    return transpose


@kernel
def to_padded_dense(matrix: Covariance) -> Floats:
    """Return V as a dense array, padded with zeros to an even number of rows and a multiple of `LANES` columns."""
    dimension, rank = matrix.low_rank.shape
    dense = allocate_padded_zeros(dimension + dimension % 2, dimension)
    transpose = allocate_padded_zeros(rank, dimension)  # B'
    width = dense.shape[1]
    for j in range(dimension):
        for k in range(rank):
            transpose[k, j] = matrix.low_rank[j, k]
        for entry in range(np.uint64(matrix.start[j]), np.uint64(matrix.start[j + 1])):
            dense[j, np.uint32(matrix.column[entry])] = matrix.value[entry]
    # Subtract B B' from two rows at a time, which halves the loads from B'.
    for j in range(0, dimension, 2):
        for column in range(0, dimension, LANES):
            even_row = load_vector(dense, j * width + column)
            odd_row = load_vector(dense, (j + 1) * width + column)
            for k in range(rank):
                factors = load_vector(transpose, k * width + column)
                even_row = even_row - broadcast_scalar(transpose[k, j]) * factors
                odd_row = odd_row - broadcast_scalar(transpose[k, j + 1]) * factors
            store_vector(dense, j * width + column, even_row)
            store_vector(dense, (j + 1) * width + column, odd_row)
    return dense


def to_dense(matrix: Covariance) -> Floats:
    """Return V as a C-contiguous array of shape (dimension, dimension)."""
    dimension = len(matrix.low_rank)
    return np.ascontiguousarray(to_padded_dense(matrix)[:dimension, :dimension])


@kernel
def multiply_vector(matrix: Covariance, vector: Floats) -> Floats:
    """Return `V @ vector`, computed as S vector - B (B' vector)."""
    dimension, rank = matrix.low_rank.shape
    product = np.empty(dimension)
    coordinates = np.zeros(rank)
    for j in range(dimension):
        for k in range(rank):
            coordinates[k] += matrix.low_rank[j, k] * vector[j]
    for j in range(dimension):
        total = 0.0
        for entry in range(np.uint64(matrix.start[j]), np.uint64(matrix.start[j + 1])):
            total += matrix.value[entry] * vector[np.uint32(matrix.column[entry])]
        for k in range(rank):
            total -= matrix.low_rank[j, k] * coordinates[k]
        product[j] = total
    return product


@kernel
def apply_weights(matrix: Covariance, weights: Floats) -> Covariance:
    """Return `diag(weights) @ V @ diag(weights)`, without the rows and columns whose weight is 0."""
    output_index = np.empty(len(weights), np.int32)
    dimension = 0
    for j in range(len(weights)):
        output_index[j] = dimension
        dimension += weights[j] != 0
    start = np.zeros(dimension + 1, np.int64)
    low_rank = np.empty((dimension, matrix.low_rank.shape[1]))
    column = np.empty_like(matrix.column)
    value = np.empty_like(matrix.value)
    entry_count = 0
    for j in range(len(weights)):
        if weights[j] != 0:
            for entry in range(matrix.start[j], matrix.start[j + 1]):
                i = np.uint32(matrix.column[entry])
                if weights[i] != 0:
                    weighted_value = matrix.value[entry] * weights[j] * weights[i]
                    column[entry_count] = output_index[i]
                    value[entry_count] = weighted_value
                    entry_count += 1
            start[output_index[j] + 1] = entry_count
            for k in range(low_rank.shape[1]):
                low_rank[output_index[j], k] = matrix.low_rank[j, k] * weights[j]
    return Covariance(start, column[:entry_count], value[:entry_count], low_rank)


@kernel
def compute_squared_norm(matrix: Covariance) -> float:
    """Return the squared Frobenius norm of V, which is also the sum of its squared eigenvalues.

    |V|^2 = |S|^2 - 2 trace(B' V B) - |B' B|^2
    """
    dimension, rank = matrix.low_rank.shape
    total = 0.0
    transpose = _transpose_matrix(matrix.low_rank)
    for entry in range(len(matrix.value)):
        total += matrix.value[entry] ** 2
    for k in range(rank):
        product = multiply_vector(matrix, transpose[k])
        for j in range(dimension):
            total -= 2 * product[j] * transpose[k, j]
        for i in range(rank):
            gram_entry = 0.0
            for j in range(dimension):
                gram_entry += transpose[k, j] * transpose[i, j]
            total -= gram_entry**2
    return total
