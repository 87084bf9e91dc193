"""The tail probability of a sum of independent chi-squares, each of which counts only above its threshold.

The sum is T = sum(X_i * [X_i > t_i]), where each X_i has one degree of freedom and the density f. Adding a term with
the threshold t changes the tail function F(y) = P(T > y) into

    P(X <= t) F(y) + P(X > max(t, y)) + integral from t to y of f(x) F(y - x) dx.

F is held on a grid and interpolated linearly. It is multiplied by exp(tilt * y) so as to be nearly constant, and every
summand is positive, so the relative accuracy is the same however small the probability is.
"""

import math

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import kernel
from rvsel.numerics.normal import compute_normal_log_tail

_TARGET_CELL_WIDTH = 0.1
_MIN_CELL_COUNT = 64
_MAX_CELL_COUNT = 2048
_MAX_EXPONENT = 700.0  # exp overflows from 709.8
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)


@kernel
def _integrate_cell(cell_start: float, lower_limit: float, width: float, tilt: float) -> tuple[float, float]:
    """Integrate f(x) exp(tilt * x) from `lower_limit` to `cell_start + width`.

    Returns the parts of that mass that linear interpolation assigns to the left and right ends of the cell. The
    quadrature is in sqrt(x), which removes the singularity of f at 0.
    """
    lower_root = math.sqrt(lower_limit)
    upper_root = math.sqrt(cell_start + width)
    mass = 0.0
    right_mass = 0.0
    for k in range(len(_GAUSS_NODES)):
        x = (lower_root + (upper_root - lower_root) * (1 + _GAUSS_NODES[k]) / 2) ** 2
        node_mass = _GAUSS_WEIGHTS[k] * (upper_root - lower_root) * math.exp((tilt - 0.5) * x) / math.sqrt(2 * math.pi)
        mass += node_mass
        right_mass += node_mass * (x - cell_start) / width
    return mass - right_mass, right_mass


@kernel
def compute_thresholded_log_tail(thresholds: Floats, statistic: float) -> float:
    """Return log P(T >= statistic).

    Parameters
    ----------
    thresholds : shape (term_count,)
        The t_i, on the chi-square scale.
    statistic
        The observed value of T.
    """
    if statistic <= 0:
        return 0.0
    mean = 0.0
    for threshold in thresholds:
        mean += math.erfc(math.sqrt(threshold / 2)) + math.sqrt(2 * threshold / math.pi) * math.exp(-threshold / 2)
    cell_count = min(_MAX_CELL_COUNT, max(_MIN_CELL_COUNT, int(statistic / _TARGET_CELL_WIDTH)))
    tilt = max(0.0, 0.5 * (1 - mean / statistic))
    width = statistic / cell_count

    # The tilted mass of each cell, and the tilted P(X > y) at each grid point y = k * width.
    left_masses = np.empty(cell_count + 1)
    right_masses = np.empty(cell_count + 1)
    log_term_tail = np.empty(cell_count + 1)
    for k in range(cell_count + 1):
        left_masses[k], right_masses[k] = _integrate_cell(k * width, k * width, width, tilt)
        log_term_tail[k] = math.log(2) + compute_normal_log_tail(math.sqrt(k * width)) + tilt * k * width
    term_tail = np.exp(log_term_tail)
    tilt_per_cell = math.exp(min(_MAX_EXPONENT, tilt * width))

    tail = np.zeros(cell_count + 1)  # F(y) exp(tilt * y - log_scale)
    next_tail = np.empty(cell_count + 1)
    log_scale = 0.0
    for threshold in thresholds:
        log_exceedance = math.log(2) + compute_normal_log_tail(math.sqrt(threshold))
        threshold_cell = int(min(threshold / width, cell_count + 1))
        zero_probability = -math.expm1(log_exceedance)
        inverse_scale = math.exp(-log_scale)
        tilted_exceedance = math.exp(log_exceedance)
        for k in range(cell_count + 1):
            next_tail[k] = zero_probability * tail[k] + inverse_scale * (
                term_tail[k] if k > threshold_cell else tilted_exceedance
            )
            tilted_exceedance = min(1.0, tilted_exceedance * tilt_per_cell)
        for k in range(threshold_cell, cell_count):
            if k == threshold_cell:
                left_mass, right_mass = _integrate_cell(k * width, threshold, width, tilt)
            else:
                left_mass = left_masses[k]
                right_mass = right_masses[k]
            target = next_tail[k + 1 :]
            shifted_tail = tail[1:]
            for i in range(len(target)):
                target[i] += left_mass * shifted_tail[i] + right_mass * tail[i]
        scale = max(1.0, next_tail.max())
        for k in range(cell_count + 1):
            tail[k] = next_tail[k] / scale
        log_scale += math.log(scale)
    return min(0.0, math.log(tail[cell_count]) + log_scale - tilt * statistic)
