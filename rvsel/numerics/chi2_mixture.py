"""The tail probability of a weighted sum of chi-squares, with the same relative accuracy however small it is.

With M the moment generating function of the sum Q,

    P(Q > q) = 1 / (2 pi i) * integral of M(z) exp(-zq) / z dz

along any upward contour that passes between the pole at 0 and the singularities of M. On a hyperbola through the
saddlepoint the integrand is smooth and decays quickly, so the trapezoid rule converges geometrically. In the notation
of `ChiSquareMixture`,

    M(z) = det(I - 2zK)^(-1/2) * (1 - 2z remainder_scale)^(-remainder_df / 2) * exp(shift * z * inv(I - 2zK)[0, 0]),

which needs only a three-term recurrence, because K is tridiagonal.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import kernel

# The upper half of the contour, relative to the saddlepoint and in units of its width, at equally spaced parameters t.
# The lower half is its complex conjugate.
_NODE_SPACING = 0.15
_NODES = _NODE_SPACING * (np.arange(32) + 0.5)
_CONTOUR = 0.5 * (np.cosh(_NODES) - 1) + 1j * np.sinh(_NODES)
_CONTOUR_DERIVATIVE = 0.5 * np.sinh(_NODES) + 1j * np.cosh(_NODES)

_MAX_SADDLEPOINT_ITERATIONS = 200
# The squared Newton step, in units of the width, at which to stop. The integral is exact along any valid contour.
_SADDLEPOINT_TOLERANCE = 0.003
_MAX_QUANTILE_ITERATIONS = 60
_RESCALING_INTERVAL = 52  # steps of the determinant recurrence

# The rows of the work array of `_evaluate_integrand`, which has a column for each point z.
_Z_REAL = 0
_Z_IMAG = 1
_Z_SQUARED_REAL = 2
_Z_SQUARED_IMAG = 3
_DETERMINANT_REAL = 4
_DETERMINANT_IMAG = 5
_PREVIOUS_REAL = 6  # the determinant one step earlier
_PREVIOUS_IMAG = 7
_ROOT_SIGN = 8  # of the determinant's square root, relative to the principal branch
_LOG_SCALE = 9  # the log of the factor that rescaling has removed from both determinants
_WORK_ROW_COUNT = 10


class ChiSquareMixture(NamedTuple):
    """The distribution of Q = |x|^2 + remainder_scale * chi2(remainder_df).

    x is a normal vector, independent of the second term, with a tridiagonal covariance K of shape (n, n).
    """

    diagonal: Floats  # K[k, k], shape (n,)
    off_diagonal: Floats  # K[k, k + 1], shape (n,); the last entry is 0
    remainder_scale: float
    remainder_df: float
    shift: float  # the squared mean of x[0]; the other means are 0


@kernel
def compute_mixture_mean(mixture: ChiSquareMixture) -> float:
    mean = mixture.remainder_scale * mixture.remainder_df + mixture.shift
    for variance in mixture.diagonal:
        mean += variance
    return mean


@kernel
def _compute_log_mgf_derivatives(mixture: ChiSquareMixture, z: float, pivots: Floats) -> tuple[bool, float, float]:
    """Return whether M(z) is finite, and the first two derivatives of log M at `z`.

    Fills `pivots` with those of I - 2zK, eliminating from the last row up. Their product is the determinant, and
    `1 / pivots[0]` is the first diagonal entry of the inverse. The suffixes d1 and d2 denote derivatives in z.
    """
    log_mgf_d1 = 0.0
    log_mgf_d2 = 0.0
    inverse = 0.0  # of the latest pivot
    inverse_d1 = 0.0
    inverse_d2 = 0.0
    for k in range(len(pivots) - 1, -1, -1):
        coupling = 4 * mixture.off_diagonal[k] ** 2
        pivots[k] = 1 - 2 * z * mixture.diagonal[k] - coupling * z * z * inverse
        if not pivots[k] > 0:
            return False, 0.0, 0.0
        pivot_d1 = -2 * mixture.diagonal[k] - coupling * z * (2 * inverse + z * inverse_d1)
        pivot_d2 = -coupling * (2 * inverse + 4 * z * inverse_d1 + z * z * inverse_d2)
        inverse = 1 / pivots[k]
        log_pivot_d1 = pivot_d1 * inverse
        log_mgf_d1 -= 0.5 * log_pivot_d1
        log_mgf_d2 += 0.5 * (log_pivot_d1 * log_pivot_d1 - pivot_d2 * inverse)
        inverse_d1 = -log_pivot_d1 * inverse
        inverse_d2 = (2 * log_pivot_d1 * log_pivot_d1 - pivot_d2 * inverse) * inverse
    tilted_scale = mixture.remainder_scale / (1 - 2 * z * mixture.remainder_scale)
    log_mgf_d1 += mixture.remainder_df * tilted_scale + mixture.shift * (inverse + z * inverse_d1)
    log_mgf_d2 += 2 * mixture.remainder_df * tilted_scale * tilted_scale + mixture.shift * (
        2 * inverse_d1 + z * inverse_d2
    )
    return tilted_scale >= 0, log_mgf_d1, log_mgf_d2


@kernel
def _find_saddlepoint(mixture: ChiSquareMixture, q: float, mean: float, pivots: Floats) -> tuple[float, float]:
    """Return the real z that minimises f(z) = log(M(z) exp(-zq) / |z|), and the width f''(z)^(-1/2).

    The search is on the side of 0 that gives the smaller tail: z > 0 if `q > mean`. It uses Newton's method, and
    bisects where a step would leave the bracket. Both results are NaN if it fails. Fills `pivots` for the final z.
    """
    max_variance = mixture.remainder_scale
    for variance in mixture.diagonal:
        max_variance = max(max_variance, variance)
    if q > mean:
        lower = 0.0
        upper = 0.5 / max_variance
        z = 0.2 / max_variance
    else:
        lower = -np.inf
        upper = 0.0
        z = -2 / q
    for _ in range(_MAX_SADDLEPOINT_ITERATIONS):
        is_finite, log_mgf_d1, log_mgf_d2 = _compute_log_mgf_derivatives(mixture, z, pivots)
        gradient = log_mgf_d1 - q - 1 / z
        curvature = log_mgf_d2 + 1 / (z * z)
        if is_finite and gradient * gradient < _SADDLEPOINT_TOLERANCE * curvature:
            return z, curvature**-0.5
        is_above_minimum = (gradient > 0) if is_finite else (z > 0)
        if is_above_minimum:
            upper = z
        else:
            lower = z
        z = z - gradient / curvature if is_finite else np.nan
        if not lower < z < upper:
            z = 0.5 * (lower + upper)
        if not z * mean > -1e12:  # diverging to minus infinity
            break
    return np.nan, np.nan


@kernel
def _evaluate_integrand(
    mixture: ChiSquareMixture, q: float, z: np.ndarray, saddlepoint: float, pivots: Floats
) -> np.ndarray:
    """Return M(z) exp(-zq) at each complex `z`, divided by its value at `saddlepoint`.

    The determinant D_k of the rows and columns of I - 2zK from k on follows the recurrence

        D_k = (1 - 2z K[k, k]) D_(k+1) - 4 z^2 K[k, k+1]^2 D_(k+2).

    Each step is divided by `pivots[k]`, which is D_k / D_(k+1) at the saddlepoint. The recurrence runs in real
    arithmetic across all the points at once, so that it vectorises.
    """
    point_count = len(z)
    work = np.zeros((_WORK_ROW_COUNT, point_count))
    for m in range(point_count):
        z_squared = z[m] * z[m]
        work[_Z_REAL, m] = z[m].real
        work[_Z_IMAG, m] = z[m].imag
        work[_Z_SQUARED_REAL, m] = z_squared.real
        work[_Z_SQUARED_IMAG, m] = z_squared.imag
        work[_DETERMINANT_REAL, m] = 1.0
        work[_ROOT_SIGN, m] = 1.0

    previous_inverse = 0.0
    for k in range(len(pivots) - 1, -1, -1):
        inverse = 1 / pivots[k]
        slope = 2 * mixture.diagonal[k] * inverse
        coupling = 4 * mixture.off_diagonal[k] ** 2 * inverse * previous_inverse
        previous_inverse = inverse
        for m in range(point_count):
            factor_real = inverse - slope * work[_Z_REAL, m]
            factor_imag = -slope * work[_Z_IMAG, m]
            real = work[_DETERMINANT_REAL, m]
            imag = work[_DETERMINANT_IMAG, m]
            previous_real = work[_PREVIOUS_REAL, m]
            previous_imag = work[_PREVIOUS_IMAG, m]
            next_real = factor_real * real - factor_imag * imag
            next_real -= coupling * (
                work[_Z_SQUARED_REAL, m] * previous_real - work[_Z_SQUARED_IMAG, m] * previous_imag
            )
            next_imag = factor_real * imag + factor_imag * real
            next_imag -= coupling * (
                work[_Z_SQUARED_REAL, m] * previous_imag + work[_Z_SQUARED_IMAG, m] * previous_real
            )
            # The square root changes sign whenever the determinant crosses the negative real axis.
            crosses_real_axis = (imag < 0) != (next_imag < 0)
            is_anticlockwise = real * next_imag - next_real * imag > 0
            crosses_branch_cut = crosses_real_axis & (is_anticlockwise == (next_imag < 0))
            work[_ROOT_SIGN, m] = -work[_ROOT_SIGN, m] if crosses_branch_cut else work[_ROOT_SIGN, m]
            work[_DETERMINANT_REAL, m] = next_real
            work[_DETERMINANT_IMAG, m] = next_imag
            work[_PREVIOUS_REAL, m] = real
            work[_PREVIOUS_IMAG, m] = imag
        if k % _RESCALING_INTERVAL == _RESCALING_INTERVAL - 1:  # prevents overflow and underflow
            for m in range(point_count):
                scale = 1 / (abs(work[_DETERMINANT_REAL, m]) + abs(work[_DETERMINANT_IMAG, m]))
                work[_DETERMINANT_REAL, m] *= scale
                work[_DETERMINANT_IMAG, m] *= scale
                work[_PREVIOUS_REAL, m] *= scale
                work[_PREVIOUS_IMAG, m] *= scale
                work[_LOG_SCALE, m] -= math.log(scale)

    integrand = np.empty_like(z)
    for m in range(point_count):
        determinant = complex(work[_DETERMINANT_REAL, m], work[_DETERMINANT_IMAG, m])
        exponent = -(z[m] - saddlepoint) * q - 0.5 * work[_LOG_SCALE, m]
        if mixture.shift > 0:  # inv(I - 2zK)[0, 0] is D_1 / D_0
            shift_factor = mixture.shift * previous_inverse
            numerator = z[m] * complex(work[_PREVIOUS_REAL, m], work[_PREVIOUS_IMAG, m])
            exponent += shift_factor * (numerator / determinant - saddlepoint)
        if mixture.remainder_df > 0:
            half_df = mixture.remainder_df / 2
            ratio = (1 - 2 * z[m] * mixture.remainder_scale) / (1 - 2 * saddlepoint * mixture.remainder_scale)
            exponent -= half_df * cmath.log(ratio)
        integrand[m] = work[_ROOT_SIGN, m] * cmath.exp(exponent) / cmath.sqrt(determinant)
    return integrand


@kernel
def compute_mixture_log_tail(mixture: ChiSquareMixture, q: float) -> float:
    """Return log P(Q > q), where Q has the distribution `mixture`.

    The result is NaN if the saddlepoint of the upper tail cannot be found, as with non-finite input.
    """
    mean = compute_mixture_mean(mixture)
    if q <= 1e-11 * mean or mean == 0:
        return 0.0
    pivots = np.empty(len(mixture.diagonal))
    saddlepoint, width = _find_saddlepoint(mixture, q, mean, pivots)
    if math.isnan(saddlepoint):
        return 0.0 if q <= mean else np.nan

    z = np.empty(len(_CONTOUR), np.complex128)
    for m in range(len(z)):
        z[m] = saddlepoint + width * _CONTOUR[m]
    integrand = _evaluate_integrand(mixture, q, z, saddlepoint, pivots)
    integral = 0.0
    for m in range(len(z)):
        integral += (integrand[m] * _CONTOUR_DERIVATIVE[m] / z[m]).imag * width * _NODE_SPACING / math.pi

    # The log of M(z) exp(-zq) at the saddlepoint, by which the integrand was divided.
    log_peak = saddlepoint * (mixture.shift / pivots[0] - q)
    log_peak -= mixture.remainder_df / 2 * math.log1p(-2 * saddlepoint * mixture.remainder_scale)
    for pivot in pivots:
        log_peak -= 0.5 * math.log(pivot)
    # To the left of the pole, the same integral is minus the lower tail.
    log_tail = log_peak + math.log(integral) if saddlepoint > 0 else math.log1p(integral * math.exp(log_peak))
    return min(0.0, log_tail)


@kernel
def compute_mixture_quantile(mixture: ChiSquareMixture, log_p: float, initial_q: float) -> float:
    """Return the q at which `compute_mixture_log_tail(mixture, q)` equals `log_p`.

    The secant method starts at `initial_q > 0`, and works on log(-log P(Q > q)), which is nearly linear in log q.
    """
    log_q = math.log(initial_q)
    error = math.log(1e-300 - compute_mixture_log_tail(mixture, initial_q)) - math.log(-log_p)
    step = -max(-0.1, min(0.1, error))
    for _ in range(_MAX_QUANTILE_ITERATIONS):
        if abs(error * log_p) < 1e-4 * min(1.0, -log_p):
            break
        log_q += step
        previous_error = error
        error = math.log(1e-300 - compute_mixture_log_tail(mixture, math.exp(log_q))) - math.log(-log_p)
        slope = (error - previous_error) / step
        step = max(-1.0, min(1.0, -error / slope)) if slope > 0 else -math.copysign(0.3, error)
    return math.exp(log_q)
