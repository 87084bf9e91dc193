"""Select variants at a false discovery rate. The engine and post-processing both do."""

import numpy as np

from rvsel.core.arrays import Floats


def count_fdr_selections(descending_pip: Floats, fdr: float) -> int:
    """Return the length of the longest prefix whose expected fraction of false calls is at most `fdr`."""
    allowed = np.flatnonzero(np.cumsum(1 - descending_pip - fdr) <= 1e-12)
    return int(allowed[-1]) + 1 if len(allowed) else 0
