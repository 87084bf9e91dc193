"""Draw ages at onset under proportional hazards, with delayed entry, censoring and whole years."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.follow_up import FollowUp

_ENTRY_AGES = (40, 70)  # the first, and one beyond the last
_MAX_FOLLOW_UP_YEARS = 20
_WEIBULL_SHAPE = 5  # the hazard grows with the fourth power of age


def draw_events(
    rng: np.random.Generator, log_hazard: Floats, exposure: Floats, event_count: int
) -> tuple[Floats, FollowUp]:
    """Return each sample's status, 1 for an event, and its ages at entry and at the end of follow-up.

    Parameters
    ----------
    rng
        The source of the ages at entry and of the durations of follow-up.
    log_hazard
        Each sample's log relative hazard.
    exposure
        The cumulative hazard since entry at which each sample has its event: a standard exponential variate.
    event_count
        The baseline hazard is scaled so that so many samples have their event before censoring.
    """
    entry = rng.integers(*_ENTRY_AGES, size=len(exposure)).astype(np.float64)
    censoring = entry + rng.integers(_MAX_FOLLOW_UP_YEARS, size=len(exposure)) + 1
    baseline_exposure = exposure * np.exp(-np.clip(log_hazard, -200, 200))
    min_scale = baseline_exposure / (censoring**_WEIBULL_SHAPE - entry**_WEIBULL_SHAPE)
    scale = np.sort(min_scale)[event_count - 1]
    onset = (entry**_WEIBULL_SHAPE + baseline_exposure / scale) ** (1 / _WEIBULL_SHAPE)
    return (min_scale <= scale).astype(np.float64), FollowUp(entry, np.clip(np.ceil(onset), entry + 1, censoring))


def convert_to_exposure(noise: Floats) -> Floats:
    """Convert standard normal `noise` to standard exponential variates. Larger noise gives an earlier event."""
    from scipy.special import log_ndtr  # slow to import

    return -log_ndtr(noise)
