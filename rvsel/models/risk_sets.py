"""Cox's partial likelihood, with Efron's approximation for tied times, and with delayed entry."""

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.follow_up import FollowUp
from rvsel.core.grouping import compute_offsets
from rvsel.models.glm import MAX_PREDICTOR

_RIDGE = 1e-12  # keeps the information invertible if a covariate is constant within every risk set


class RiskSets:
    """The samples at risk at each distinct time of an event. Each `predictor` is the samples' log relative hazards."""

    def __init__(self, is_event: Bools, follow_up: FollowUp) -> None:
        self._is_event = is_event
        times, tie_counts = np.unique(follow_up.time[is_event], return_counts=True)
        self._time_count = len(times)
        # A sample is at risk at the times `first:stop`, and any event of its own is at the last of them.
        self._first = np.searchsorted(times, follow_up.entry, side="right")
        self._stop = np.searchsorted(times, follow_up.time, side="right")
        self._events = np.flatnonzero(is_event)
        self._event_time = self._stop[self._events] - 1
        # The likelihood has a term for each event. That of the k-th of d tied events lacks k / d of each of them.
        self._term_time = np.repeat(np.arange(len(times)), tie_counts)
        rank = np.arange(len(self._events)) - compute_offsets(tie_counts)[self._term_time]
        self._removed_fraction = rank / tie_counts[self._term_time]

    def compute_loss(self, predictor: Floats) -> float:
        """Return the negative log partial likelihood."""
        log_hazard = _normalise_predictor(predictor)
        denominators = self._compute_denominators(np.exp(log_hazard))
        return float(np.log(denominators).sum() - log_hazard[self._events].sum())

    def compute_expected_counts(self, predictor: Floats) -> Floats:
        """Return each sample's cumulative hazard. Its event less this is its martingale residual."""
        hazard = np.exp(_normalise_predictor(predictor))
        increments = 1 / self._compute_denominators(hazard)
        cumulative = np.append(0, np.cumsum(self._sum_by_time(self._term_time, increments)))
        baseline = cumulative[self._stop] - cumulative[self._first]
        removed = self._sum_by_time(self._term_time, increments * self._removed_fraction)
        baseline[self._events] -= removed[self._event_time]
        return np.maximum(hazard * baseline, np.exp(-MAX_PREDICTOR))

    def compute_derivatives(self, basis: Floats, predictor: Floats) -> tuple[Floats, Floats]:
        """Return the score and the information of the coefficients of `basis`."""
        hazard = np.exp(_normalise_predictor(predictor))
        expected_counts = self.compute_expected_counts(predictor)
        means = np.array([self._sum_by_term(hazard * column) for column in basis.T])
        means /= self._compute_denominators(hazard)
        information = (basis.T * expected_counts) @ basis - means @ means.T
        return (self._is_event - expected_counts) @ basis, information + _RIDGE * np.eye(len(information))

    def _compute_denominators(self, hazard: Floats) -> Floats:
        """The lower bound is the tied events' own part, which cancellation in the running sums could undercut."""
        tied = self._sum_by_time(self._event_time, hazard[self._events])
        return np.maximum(self._sum_by_term(hazard), (1 - self._removed_fraction) * tied[self._term_time])

    def _sum_by_term(self, values: Floats) -> Floats:
        """Return the sum of `values` over the samples at risk, for each term of the likelihood."""
        changes = self._sum_by_time(self._stop, values) - self._sum_by_time(self._first, values)
        at_risk = np.cumsum(changes[::-1])[::-1][1:]
        tied = self._sum_by_time(self._event_time, values[self._events])
        return at_risk[self._term_time] - self._removed_fraction * tied[self._term_time]

    def _sum_by_time(self, time: Ints, values: Floats) -> Floats:
        return np.bincount(time, values, self._time_count + 1).astype(np.float64, copy=False)


def _normalise_predictor(predictor: Floats) -> Floats:
    """Subtract the maximum, which changes no result, and bound the range so that nothing underflows."""
    return np.maximum(predictor - predictor.max(), -8 * MAX_PREDICTOR)
