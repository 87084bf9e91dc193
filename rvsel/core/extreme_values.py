"""Values so far from all others that they would dominate a least-squares fit."""

import math

import numpy as np

from rvsel.core.arrays import Floats

_TAIL_FRACTION = 0.05
_MAX_DISTANCE_IN_RANGES = 10  # about 35 standard deviations from the mean of a normal variable


def clip_extreme_values(values: Floats) -> Floats:
    """Return finite `values`, with each extreme value replaced by the nearest value that is not extreme.

    A value is extreme if its distance from the central 90% of the distinct values exceeds 10 times their range.
    Distinct values are used so that neither a repeated code such as 999999 nor many zeros change that range.
    """
    distinct = np.unique(values)
    tail_count = math.ceil(_TAIL_FRACTION * (len(distinct) - 1))
    low = distinct[tail_count]
    high = distinct[-1 - tail_count]
    if low >= high:
        return values
    margin = _MAX_DISTANCE_IN_RANGES * (high - low)
    ordinary = distinct[(distinct >= low - margin) & (distinct <= high + margin)]
    return np.clip(values, ordinary[0], ordinary[-1])


def count_extreme_values(values: Floats) -> int:
    return int(np.count_nonzero(clip_extreme_values(values) != values)) if len(values) else 0
