"""Duplicate variants, which have the same carriers and doses. The manual calls them twins."""

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel


@kernel
def _are_duplicates(carriers: Carriers, j: int, k: int) -> bool:
    entry_count = carriers.start[j + 1] - carriers.start[j]
    if entry_count != carriers.start[k + 1] - carriers.start[k]:
        return False
    for offset in range(entry_count):
        left = carriers.start[j] + offset
        right = carriers.start[k] + offset
        if carriers.sample[left] != carriers.sample[right] or carriers.dose[left] != carriers.dose[right]:
            return False
    return True


@kernel
def find_first_duplicates(carriers: Carriers) -> Ints:
    """Return for each variant the index of the first variant of its duplicate group, which may be itself."""
    variant_count = len(carriers.mean_dose)
    first_duplicate = np.empty(variant_count, np.int64)
    hash_table = np.full(4 * variant_count + 1, -1)  # open addressing, keyed by the sum of the carriers' indexes
    for j in range(variant_count):
        slot = 0
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            slot += carriers.sample[entry]
        slot %= len(hash_table)
        while hash_table[slot] >= 0 and not _are_duplicates(carriers, hash_table[slot], j):
            slot = (slot + 1) % len(hash_table)
        if hash_table[slot] < 0:
            hash_table[slot] = j
        first_duplicate[j] = hash_table[slot]
    return first_duplicate
