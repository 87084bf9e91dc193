"""The interval in which each sample of a time-to-event trait is at risk."""

from typing import NamedTuple

from rvsel.core.arrays import Bools, Floats


class FollowUp(NamedTuple):
    """A sample is at risk after `entry`, up to and including `time`."""

    entry: Floats  # below `time`; minus infinity without delayed entry
    time: Floats  # of the event, or of censoring

    def take_samples(self, is_selected: Bools) -> "FollowUp":
        return FollowUp(self.entry[is_selected], self.time[is_selected])
