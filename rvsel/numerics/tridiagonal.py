"""Reduce a covariance V to the tridiagonal form K = Q' V Q that `ChiSquareMixture` needs.

Q is orthogonal, so |x|^2 has the same distribution under both covariances. The first column of Q is always constant:
up to sign, the first coordinate is sum(x) / sqrt(dimension). Callers that condition on that sum rely on this.

A small matrix is reduced exactly, by Householder reflections. A large one is reduced by the Lanczos method, until one
scaled chi-square can replace the remaining eigenvalues.
"""

import math

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_floats import LANES, allocate_padded_zeros, broadcast_scalar, load_vector, store_vector, sum_lanes
from rvsel.numerics.chi2_mixture import ChiSquareMixture
from rvsel.numerics.covariance import (
    Covariance,
    compute_diagonal,
    compute_squared_norm,
    multiply_vector,
    to_dense,
    to_padded_dense,
)

_MAX_HOUSEHOLDER_DIMENSION = 200
_MAX_DENSE_EIGENVALUE_DIMENSION = 5000
DEFAULT_LANCZOS_STEPS = 400  # the step limit for a caller that has another method to fall back on
_MAX_LANCZOS_STEPS = 1500  # the remainder is accepted at this step, whatever its error

# The remainder has the exact sum and sum of squares of the eigenvalues that it replaces. The Lanczos method stops once
# their sum of cubes is known to this fraction of the largest eigenvalue's cube. The relative error of any tail
# probability is then below a sixth of this fraction.
_CUBE_SUM_TOLERANCE = 2e-3
_POWER_ITERATIONS = 6
_CONVERGENCE_CHECK_INTERVAL = 8  # Lanczos steps

# The rows of the work array of `_run_householder`. A reflection with the vector v changes the matrix A into
# A - v w' - w v', where w is called its update.
_REFLECTOR = 0
_UPDATE = 1
_NEXT_REFLECTOR = 2
_NEXT_UPDATE = 3
_WORK_ROW_COUNT = 4


@inline
def _compute_dot_product(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@disable_refcounting
@inline
def _compute_row_dot_product(work: Floats, left_row: int, right_row: int, size: int) -> float:
    """The sum runs over `size` columns, rounded up to a multiple of `LANES`."""
    sums = broadcast_scalar(0.0)
    for column in range(0, size, LANES):
        left = load_vector(work, left_row * work.shape[1] + column)
        right = load_vector(work, right_row * work.shape[1] + column)
        sums = sums + left * right
    return sum_lanes(sums)


@inline
def _make_mixture(diagonal: Floats, off_diagonal: Floats) -> ChiSquareMixture:
    """Return the central mixture that has no remainder."""
    return ChiSquareMixture(diagonal, off_diagonal, remainder_scale=0.0, remainder_df=0.0, shift=0.0)


@disable_refcounting
@kernel
def _run_householder(dense: Floats, work: Floats, diagonal: Floats, off_diagonal: Floats) -> None:
    """Fill `diagonal` and `off_diagonal` with K. Overwrites `dense`, which is the result of `to_padded_dense`.

    The reduction goes from the last row up, so that the rows of the remaining submatrix start at column 0. One pass
    over that submatrix applies the previous reflection, and multiplies the result by the next reflector. `work` has
    the width of `dense` and starts as zeros. The next reflector is 0 beyond the `size` of the submatrix.
    """
    dimension = len(diagonal)
    width = dense.shape[1]
    for k in range(dimension):
        work[_NEXT_REFLECTOR, k] = 1.0
    for size in range(dimension, 0, -1):
        # Reflect onto coordinate size - 1: first the vector of ones, and then the row that was just finished.
        norm = math.sqrt(_compute_row_dot_product(work, _NEXT_REFLECTOR, _NEXT_REFLECTOR, size))
        last_entry = work[_NEXT_REFLECTOR, size - 1]
        scale = 1 / (norm * (norm + abs(last_entry))) if norm > 1e-100 else 0.0  # 2 / |v|^2
        work[_NEXT_REFLECTOR, size - 1] = last_entry + math.copysign(norm, last_entry)
        if size < dimension:
            off_diagonal[dimension - size - 1] = norm

        for column in range(0, size, LANES):
            reflector = load_vector(work, _REFLECTOR * width + column)
            update = load_vector(work, _UPDATE * width + column)
            # Even and odd rows alternate between two accumulators, which hides the latency of addition.
            current_sum = broadcast_scalar(0.0)
            other_sum = broadcast_scalar(0.0)
            for pair in range((size + 1) // 2):
                for j in (2 * pair, 2 * pair + 1):
                    row = load_vector(dense, j * width + column) - broadcast_scalar(work[_REFLECTOR, j]) * update
                    row = row - broadcast_scalar(work[_UPDATE, j]) * reflector
                    store_vector(dense, j * width + column, row)
                    current_sum = current_sum + broadcast_scalar(work[_NEXT_REFLECTOR, j]) * row
                    current_sum, other_sum = other_sum, current_sum
            store_vector(work, _NEXT_UPDATE * width + column, (current_sum + other_sum) * broadcast_scalar(scale))

        # Complete w = scale * A v - correction * v, and apply the reflection to the last row only.
        correction = broadcast_scalar(0.5 * scale * _compute_row_dot_product(work, _NEXT_UPDATE, _NEXT_REFLECTOR, size))
        last_reflector = broadcast_scalar(work[_NEXT_REFLECTOR, size - 1])
        last_update = broadcast_scalar(work[_NEXT_UPDATE, size - 1]) - correction * last_reflector
        for column in range(0, size, LANES):
            reflector = load_vector(work, _NEXT_REFLECTOR * width + column)
            update = load_vector(work, _NEXT_UPDATE * width + column) - correction * reflector
            store_vector(work, _REFLECTOR * width + column, reflector)
            store_vector(work, _UPDATE * width + column, update)
            row = load_vector(dense, (size - 1) * width + column) - last_reflector * update - last_update * reflector
            store_vector(work, _NEXT_REFLECTOR * width + column, row)
        diagonal[dimension - size] = work[_NEXT_REFLECTOR, size - 1]
        for k in range(size - 1, (size + LANES - 1) // LANES * LANES):
            work[_NEXT_REFLECTOR, k] = 0.0


@kernel
def _add_remainder(diagonal: Floats, off_diagonal: Floats, trace: float, squared_norm: float) -> ChiSquareMixture:
    """Replace eigenvalues whose sum is `trace` and whose sum of squares is `squared_norm` by one scaled chi-square."""
    if trace <= 0 or squared_norm <= 1e-14 * _compute_dot_product(diagonal, diagonal):
        return _make_mixture(diagonal, off_diagonal)
    scale = min(trace, squared_norm / trace)
    return ChiSquareMixture(diagonal, off_diagonal, remainder_scale=scale, remainder_df=trace / scale, shift=0.0)


@kernel
def _orthogonalise_vector(vector: Floats, basis: Floats) -> float:
    """Project the orthonormal rows of `basis` out of `vector` in place, and return its remaining norm."""
    for row in basis:
        coefficient = _compute_dot_product(row, vector)
        for k in range(len(vector)):
            vector[k] -= coefficient * row[k]
    return math.sqrt(_compute_dot_product(vector, vector))


@kernel
def _make_orthogonal_vector(basis: Floats) -> Floats:
    """Return a deterministic pseudo-random vector that is orthogonal to the rows of `basis`."""
    vector = np.empty(basis.shape[1])
    for k in range(len(vector)):
        vector[k] = math.sin((k + 1.0) * (k + len(basis) + 1.0))
    _orthogonalise_vector(vector, basis)
    return vector


@kernel
def _estimate_max_remaining_eigenvalue(matrix: Covariance, basis: Floats) -> float:
    """Run the power method orthogonally to `basis`. It finds repeated eigenvalues, which a Lanczos sequence misses."""
    vector = _make_orthogonal_vector(basis)
    norm = math.sqrt(_compute_dot_product(vector, vector))
    for _ in range(_POWER_ITERATIONS):
        for k in range(len(vector)):
            vector[k] /= max(norm, 1e-150)
        vector = multiply_vector(matrix, vector)
        norm = _orthogonalise_vector(vector, basis)
    return norm


@inline
def _is_remainder_accurate(max_eigenvalue: float, trace: float, squared_norm: float) -> bool:
    """Return whether `_add_remainder` can replace eigenvalues of at most `max_eigenvalue`.

    Their sum of cubes lies between `squared_norm^2 / trace`, which is that of the remainder, and
    `squared_norm * max_eigenvalue`. All arguments are in units of the largest eigenvalue of the whole matrix.
    """
    if min(trace, squared_norm) > 0:
        eigenvalue_range = min(max_eigenvalue, math.sqrt(squared_norm)) - squared_norm / trace
    else:
        eigenvalue_range = 0.0
    return squared_norm * eigenvalue_range < _CUBE_SUM_TOLERANCE


@kernel
def _run_lanczos(matrix: Covariance, trace: float, max_steps: int) -> tuple[bool, ChiSquareMixture]:
    """Return whether the method converged, and the mixture. Each basis vector is orthogonalised against all others."""
    dimension = len(matrix.low_rank)
    remaining_trace = trace
    remaining_squared_norm = compute_squared_norm(matrix)
    step_count = min(dimension, max_steps)
    basis = np.empty((step_count, dimension))
    diagonal = np.zeros(step_count)
    off_diagonal = np.zeros(step_count)
    vector = np.ones(dimension)
    norm = math.sqrt(dimension)
    max_eigenvalue = 0.0  # a lower bound
    next_check_step = _CONVERGENCE_CHECK_INTERVAL
    for step in range(step_count):
        for k in range(dimension):
            basis[step, k] = vector[k] / norm
        vector = multiply_vector(matrix, basis[step])
        diagonal[step] = _compute_dot_product(vector, basis[step])
        max_eigenvalue = max(max_eigenvalue, math.sqrt(_compute_dot_product(vector, vector)))
        remaining_trace -= diagonal[step]
        remaining_squared_norm -= diagonal[step] ** 2 + (2 * off_diagonal[step - 1] ** 2 if step else 0.0)

        # The Gershgorin bound of the latest row estimates the largest remaining eigenvalue.
        row_bound = (diagonal[step] + 2 * off_diagonal[step - 1]) / max_eigenvalue
        relative_trace = remaining_trace / max_eigenvalue
        relative_squared_norm = remaining_squared_norm / max_eigenvalue**2
        is_converged = step == dimension - 1 or step == _MAX_LANCZOS_STEPS - 1
        # Stopping drops the coupling of the latest row to the remainder, so that row must be small too.
        if (
            step >= next_check_step
            and row_bound**3 < _CUBE_SUM_TOLERANCE
            and _is_remainder_accurate(row_bound, relative_trace, relative_squared_norm)
        ):
            power_estimate = _estimate_max_remaining_eigenvalue(matrix, basis[: step + 1]) / max_eigenvalue
            is_converged = is_converged or (
                power_estimate < max(1.5 * row_bound, _CUBE_SUM_TOLERANCE)
                and _is_remainder_accurate(power_estimate, relative_trace, relative_squared_norm)
            )
            next_check_step = step + _CONVERGENCE_CHECK_INTERVAL
        if is_converged:
            size = step + 1
            return True, _add_remainder(diagonal[:size], off_diagonal[:size], remaining_trace, remaining_squared_norm)

        _orthogonalise_vector(vector, basis[max(0, step - 1) : step + 1])
        norm = _orthogonalise_vector(vector, basis[: step + 1])
        off_diagonal[step] = norm
        if norm < 1e-7 * max_eigenvalue:  # repeated eigenvalues end a sequence early: start another
            vector = _make_orthogonal_vector(basis[: step + 1])
            norm = _orthogonalise_vector(vector, basis[: step + 1])
            off_diagonal[step] = 0.0
    return False, _make_mixture(diagonal, off_diagonal)


@kernel
def try_tridiagonal_reduction(matrix: Covariance, max_steps: int) -> tuple[bool, ChiSquareMixture]:
    """Reduce `matrix` to tridiagonal form in at most `max_steps` Lanczos steps. Other kernels can call this.

    Returns
    -------
    is_converged
        False if `matrix` is large and has so flat a spectrum that `max_steps` do not suffice.
    mixture
        If `is_converged`, the distribution of |x|^2 for a normal x with mean 0 and covariance `matrix`.
    """
    trace = 0.0
    for variance in compute_diagonal(matrix):
        trace += variance
    if trace == 0:
        return True, _make_mixture(np.zeros(1), np.zeros(1))
    dimension = len(matrix.low_rank)
    if dimension > _MAX_HOUSEHOLDER_DIMENSION:
        return _run_lanczos(matrix, trace, max_steps)
    diagonal = np.empty(dimension)
    off_diagonal = np.zeros(dimension)
    _run_householder(to_padded_dense(matrix), allocate_padded_zeros(_WORK_ROW_COUNT, dimension), diagonal, off_diagonal)
    return True, _make_mixture(diagonal, off_diagonal)


def reduce_to_tridiagonal(matrix: Covariance) -> ChiSquareMixture:
    """Return the distribution of |x|^2 for a normal x with mean 0 and covariance `matrix`.

    The first coordinate of the result is sum(x) / sqrt(dimension), up to sign.
    """
    _, mixture = try_tridiagonal_reduction(matrix, _MAX_LANCZOS_STEPS)  # always converges with this limit
    return mixture


def compute_spectrum(matrix: Covariance) -> ChiSquareMixture:
    """Return the same distribution as `reduce_to_tridiagonal`, in any basis.

    If the Lanczos method converges slowly and the dimension allows, the result holds the exact eigenvalues instead.
    """
    if len(matrix.low_rank) > _MAX_DENSE_EIGENVALUE_DIMENSION:
        return reduce_to_tridiagonal(matrix)
    # With more steps than a quarter of the dimension, the Lanczos method is slower than the dense one.
    is_converged, mixture = try_tridiagonal_reduction(matrix, min(DEFAULT_LANCZOS_STEPS, len(matrix.low_rank) // 4))
    if is_converged:
        return mixture
    eigenvalues = np.linalg.eigvalsh(to_dense(matrix)).astype(np.float64)
    return ChiSquareMixture(eigenvalues, np.zeros_like(eigenvalues), remainder_scale=0.0, remainder_df=0.0, shift=0.0)
