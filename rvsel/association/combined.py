"""The screen's combination of SKAT, the burden and the burden of the ultra-rare variants."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.numerics.cauchy import combine_cauchy_by_group

# Of SKAT, the burden and the ultra-rare burden. The last needs little: where it leads, it leads by far.
COMBINATION_WEIGHTS = (0.5, 0.4, 0.1)
# Under the null hypothesis, the combination passes about this many more regions for each that SKAT passes, if the
# regions are large and the threshold is small.
_MAX_EXTRA_PASS_RATIO = 0.47


def compute_combined_log_p(log_p: Floats, weights: tuple[float, ...] = COMBINATION_WEIGHTS) -> Floats:
    """Return the Cauchy combination along the first axis of `log_p`, which has an entry for each of `weights`.

    The result increases with each p-value, and is NaN if one of them is NaN.
    """
    is_complete = ~np.isnan(log_p).any(axis=0)
    complete = log_p[:, is_complete]
    group = np.tile(np.arange(complete.shape[1]), len(weights))
    combined = np.full(is_complete.shape, np.nan)
    combined[is_complete] = combine_cauchy_by_group(complete.ravel(), np.repeat(weights, complete.shape[1]), group)
    return combined


def estimate_null_pass_probability(threshold: float, variant_counts: Floats) -> Floats:
    """Return the probability that SKAT or the combination is below `threshold` in null regions of these sizes.

    The formula is fitted to simulations. It is exact for a threshold of 1, and for a single variant.
    """
    return threshold * (1 + _MAX_EXTRA_PASS_RATIO * (1 - threshold) * (1 - 1 / variant_counts))
