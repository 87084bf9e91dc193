"""The indicator of carrying any of several variants: the sum of their called indicators, capped at 1.

A missing call removes a sample from the union only if it hides all the variants that the sample carries. So the union's
score gains only a fraction of what missing calls add to the variants' own scores.
"""

from typing import TypeVar

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.jit import inline

Values = TypeVar("Values", float, Floats)


def drop_missing_calls(carriers: Carriers) -> Carriers:
    """Return the same variants with a dose of 0 for each missing call."""
    return carriers._replace(missing_start=np.zeros_like(carriers.start), missing_sample=carriers.missing_sample[:0])


def estimate_joint_missing_probability(carriers: Carriers) -> float:
    """Return the probability that a sample with one missing call also lacks the call of a given other variant."""
    missing_counts = np.bincount(carriers.missing_sample)
    pair_count = max(1, (len(carriers.mean_dose) - 1) * len(carriers.missing_sample))
    return float(missing_counts @ (missing_counts - 1) / pair_count)


@inline
def compute_removable_weights(totals: Values, joint_probability: float) -> Values:
    """Return each sample's relative chance of removal from the union, given its sum of called indicators.

    It is 1 for a carrier of one variant, and `joint_probability` for a carrier of several. The sum of these weights
    over the sum of `totals` is the fraction of the variants' missing scores that the union gains.
    """
    return np.minimum(totals, 1.0) - (1 - joint_probability) * np.minimum(np.maximum(totals - 1, 0.0), 1.0)
