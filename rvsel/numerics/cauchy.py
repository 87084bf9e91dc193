"""Combine dependent p-values by the Cauchy method (Liu et al. 2019), on the log scale.

For p-values p_i with weights w_i, the statistic and its p-value are

    T = sum(w_i cot(pi p_i)) / sum(w_i),    p = arccot(T) / pi.
"""

import math

import numpy as np

from rvsel.core.arrays import Floats, Ints

# cot(pi p) tends to minus infinity as p tends to 1, so without this cap a p-value of 1 would cancel any other.
_MAX_LOG_P = math.log(0.99)
# Below this, p cot(pi p) equals its limit 1 / pi in double precision.
_MIN_LOG_P_FOR_COTANGENT = -30
# Below this, arccot(T) is taken as 1 / T, which can be evaluated on the log scale without underflow.
_MIN_LOG_P_FOR_ARCTANGENT = -500


def combine_cauchy_by_group(log_p: Floats, weights: Floats, group: Ints) -> Floats:
    """Combine the p-values of each group.

    Parameters
    ----------
    log_p : shape (n,)
        Natural logarithms of the p-values. An entry whose weight is 0 is ignored, and may be NaN.
    weights : shape (n,)
        Non-negative. They need not sum to 1.
    group : shape (n,)
        The group of each p-value, numbered from 0.

    Returns
    -------
    shape (group.max() + 1,)
        The natural logarithm of each group's combined p-value. NaN for a group whose weights are all 0.
    """
    log_p = np.where(weights > 0, np.minimum(log_p, _MAX_LOG_P), _MAX_LOG_P)
    min_log_p = np.zeros(group.max(initial=-1) + 1)
    np.minimum.at(min_log_p, group, log_p)
    clipped_p = np.exp(np.maximum(log_p, _MIN_LOG_P_FOR_COTANGENT))
    # Each cot(pi p) is multiplied by its group's minimum p, so that it cannot overflow.
    scaled_variates = clipped_p / np.tan(np.pi * clipped_p) * np.exp(min_log_p[group] - log_p)
    with np.errstate(invalid="ignore", divide="ignore"):
        scaled_statistic = np.bincount(group, weights * scaled_variates) / np.bincount(group, weights)
        exact_log_p = np.log(np.arctan2(np.exp(min_log_p), scaled_statistic) / np.pi)
        asymptotic_log_p = min_log_p - np.log(np.pi * scaled_statistic)
    return np.where(min_log_p < _MIN_LOG_P_FOR_ARCTANGENT, asymptotic_log_p, exact_log_p)


def combine_cauchy(log_p: Floats, weights: Floats | None = None) -> float:
    """Return the combined log p-value of all of `log_p`. The default `weights` are equal."""
    if weights is None:
        weights = np.ones(len(log_p))
    group = np.zeros(len(log_p), np.int64)
    return float(combine_cauchy_by_group(log_p, weights, group)[0])
