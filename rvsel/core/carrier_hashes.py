"""Hashes that are equal for variants with the same carriers and doses. They identify carriers, so none is stored."""

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel
from rvsel.jit.simd_bytes import to_int64

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


@kernel
def hash_carriers(carriers: Carriers) -> Ints:
    """No hash is 0."""
    hashes = np.empty(len(carriers.mean_dose), np.int64)
    dose_bits = carriers.dose.view(np.int32)
    for j in range(len(hashes)):
        total = 0
        for entry in range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1])):
            state = (to_int64(dose_bits[entry]) << 32 | to_int64(carriers.sample[entry])) * _HASH_MULTIPLIER
            state = (state ^ (state >> 32)) * _HASH_MULTIPLIER
            total += state ^ (state >> 29)
        hashes[j] = total | (total == 0)
    return hashes
