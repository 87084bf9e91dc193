"""Split real genotypes into windows, with simulated missing calls."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, convert_dense_to_carriers, take_carriers
from validation.real_data import RealCohort

WINDOW_SIZE = 50  # variants


def convert_carriers_to_dense(carriers: Carriers, sample_count: int) -> Floats:
    """Return the doses, samples by variants, with 0 for a missing call."""
    variant_count = len(carriers.mean_dose)
    entry_variants = np.repeat(np.arange(variant_count), np.diff(carriers.start))
    doses = np.zeros((sample_count, variant_count))
    doses[carriers.sample, entry_variants] = carriers.dose
    return doses


def make_windows(cohort: RealCohort, stride: int, missing_rates: Floats | None = None) -> list[Carriers]:
    """Return every `stride`-th of the non-overlapping windows.

    Each call is set to missing with its sample's `missing_rates`. A variant that loses all carriers is dropped.
    """
    starts = range(0, len(cohort.variants) - WINDOW_SIZE + 1, WINDOW_SIZE * stride)
    windows = [take_carriers(cohort.variants.carriers, np.arange(start, start + WINDOW_SIZE)) for start in starts]
    if missing_rates is None or not missing_rates.any():
        return windows
    rng = np.random.default_rng(2)
    return [_add_missing_calls(window, missing_rates, rng) for window in windows]


def _add_missing_calls(window: Carriers, missing_rates: Floats, rng: np.random.Generator) -> Carriers:
    doses = convert_carriers_to_dense(window, len(missing_rates))
    doses[rng.random(doses.shape) < missing_rates[:, None]] = np.nan
    has_carrier = np.nansum(doses, axis=0) > 0
    return convert_dense_to_carriers(doses[:, has_carrier])
