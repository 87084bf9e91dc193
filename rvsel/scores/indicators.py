"""Carrier indicators: doses capped at 1. That is 0 or 1 for a hard call, and about a probability for a dosage."""

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, Carriers
from rvsel.core.grouping import sum_rows
from rvsel.jit import kernel


@kernel
def count_carriers(carriers: Carriers) -> tuple[Ints, Floats]:
    """Return each variant's number of doses above `CARRIER_DOSE_THRESHOLD`, and its sum of called doses."""
    carrier_counts = np.empty(len(carriers.mean_dose), np.int64)
    dose_sums = np.empty(len(carriers.mean_dose))
    for j in range(len(dose_sums)):
        carrier_count = 0
        dose_sum = 0.0
        for entry in range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1])):
            carrier_count += carriers.dose[entry] > CARRIER_DOSE_THRESHOLD
            dose_sum += carriers.dose[entry]
        carrier_counts[j] = carrier_count
        dose_sums[j] = dose_sum
    return carrier_counts, dose_sums


def make_carrier_indicators(carriers: Carriers, sample_count: int) -> Carriers:
    """Return the indicators as variants. A missing call takes the mean indicator of the called samples."""
    dose = np.minimum(carriers.dose, np.float32(1))
    called_counts = sample_count - np.diff(carriers.missing_start)
    mean_dose = sum_rows(dose, carriers.start) / np.maximum(called_counts, 1)
    return carriers._replace(dose=dose, mean_dose=mean_dose)
