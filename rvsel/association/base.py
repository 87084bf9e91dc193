"""What every analysis of one region receives besides its statistics, and how it declines."""

from dataclasses import dataclass


class RegionTooLargeError(Exception):
    """The region has more variants than the test or the selection takes."""


@dataclass(frozen=True)
class RegionContext:
    seed: int  # of all resampling in this region, derived from the names of the region and the trait
    log_p_skat: float  # calibrated
    sparsity: float | None = None  # the bound on the sparse components' L1 norm, if the method needs one

    def get_sparsity(self) -> float:
        assert self.sparsity is not None, "a method that uses sparse components sets `needs_sparsity`"
        return self.sparsity
