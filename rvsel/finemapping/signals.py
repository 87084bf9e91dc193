"""Independent signals and their credible sets."""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats, Ints

CREDIBLE_LEVEL = 0.95
# Several weak effects can add up to a probable signal that lies anywhere in a region. So a signal is limited to the
# variants that have this correlation with its most probable one.
_MIN_CORRELATION = 0.3
_MIN_ROW_FRACTION = 0.6  # of a signal's probability, for the row of the sampler that it is built from
_PROBABILITY_DECIMALS = 9


@dataclass(frozen=True)
class Signal:
    group_probability: Floats  # that each duplicate group of the locus is this signal's causal one
    credible_groups: Ints  # the fewest that reach the level, by descending probability

    @property
    def lead_group(self) -> int:
        return int(self.credible_groups[0])

    @property
    def probability(self) -> float:
        return min(float(self.group_probability.sum()), 1.0)


def find_signals(signal_probability: Floats, pip: Floats, covariance: Floats, min_probability: float) -> list[Signal]:
    """Return the signals whose probability is at least `min_probability`.

    A signal that is less probable than `CREDIBLE_LEVEL` gets the credible set given that it exists.

    Parameters
    ----------
    signal_probability
        `LinkedPosterior.signal_probability`. A row may also hold unrelated groups, which were causal in its place.
    pip, covariance
        Of the duplicate groups.
    """
    sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    rows = signal_probability[signal_probability.sum(axis=1) >= _MIN_ROW_FRACTION * min_probability]
    tops = rows.round(_PROBABILITY_DECIMALS).argmax(axis=1)
    correlation = np.abs(covariance[tops]) / np.outer(sd[tops], sd)
    probabilities = rows * (correlation >= _MIN_CORRELATION)
    # Some draws of a lead were added to other rows, in sweeps where an unrelated group had taken its row.
    lead_entries = (np.arange(len(rows)), tops)
    probabilities[lead_entries] *= pip[tops] / probabilities.sum(axis=0)[tops]
    signals = []
    for probability in probabilities:
        total = probability.sum()
        if total < min_probability:
            continue
        probability /= max(total, 1)
        order = np.argsort(-probability.round(_PROBABILITY_DECIMALS), kind="stable")
        level = CREDIBLE_LEVEL if total > CREDIBLE_LEVEL else CREDIBLE_LEVEL * total
        signals.append(Signal(probability, order[: np.searchsorted(np.cumsum(probability[order]), level) + 1]))
    return signals
