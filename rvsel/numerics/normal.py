"""The tail of the standard normal distribution."""

import math

from rvsel.jit import kernel

_MIN_Z_FOR_SERIES = 35  # erfc underflows from about z = 38


@kernel
def compute_normal_log_tail(z: float) -> float:
    """Return log P(Z > z) for a standard normal Z.

    The far tail uses the asymptotic series P(Z > z) = phi(z) / z * (1 - 1 / z^2 + 3 / z^4), where phi is the density.
    """
    if z < _MIN_Z_FOR_SERIES:
        return math.log(0.5 * math.erfc(z / math.sqrt(2)))
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)) + math.log1p(-1 / z**2 + 3 / z**4)
