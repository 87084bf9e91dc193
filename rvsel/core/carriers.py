"""The sparse genotypes that every stage after the reader works on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints, Ints32
from rvsel.jit import kernel

CARRIER_DOSE_THRESHOLD = 0.5  # where samples are counted or named, a carrier has a dose above this


class Carriers(NamedTuple):
    """Minor alleles by variant. All arrays are contiguous and writable, so that kernels compile once.

    Variant j has the entries `start[j]:start[j + 1]` of `sample` and `dose`, and likewise for its missing calls.
    Samples ascend within a variant, and index the analysed samples. A sample without an entry has no minor allele.
    """

    start: Ints
    sample: Ints32
    dose: Floats32  # above 0, and at most 2
    missing_start: Ints
    missing_sample: Ints32
    mean_dose: Floats  # over the called samples. Tests impute a missing call with it


@kernel
def _take_entries(start: Ints, values: np.ndarray, variants: Ints) -> tuple[Ints, np.ndarray]:
    """Return the offsets and the `values` of the rows `variants`."""
    new_start = np.zeros(len(variants) + 1, np.int64)
    for k, j in enumerate(variants):
        new_start[k + 1] = new_start[k] + start[j + 1] - start[j]
    new_values = np.empty(new_start[-1], values.dtype)
    for k, j in enumerate(variants):
        target = np.uint64(new_start[k])
        source = np.uint64(start[j])
        for offset in range(np.uint64(start[j + 1] - start[j])):
            new_values[target + offset] = values[source + offset]
    return new_start, new_values


@kernel
def take_carriers(carriers: Carriers, variants: Ints) -> Carriers:
    """Return a copy of the variants with the indexes `variants`."""
    start, sample = _take_entries(carriers.start, carriers.sample, variants)
    _, dose = _take_entries(carriers.start, carriers.dose, variants)
    missing_start, missing_sample = _take_entries(carriers.missing_start, carriers.missing_sample, variants)
    mean_dose = np.empty(len(variants))
    for k, j in enumerate(variants):
        mean_dose[k] = carriers.mean_dose[j]
    return Carriers(start, sample, dose, missing_start, missing_sample, mean_dose)


def convert_dense_to_carriers(doses: Floats) -> Carriers:
    """Convert minor allele `doses`, samples by variants, with NaN for a missing call."""
    is_missing = np.isnan(doses)
    variant, sample = np.nonzero(doses.T > 0)
    missing_variant, missing_sample = np.nonzero(is_missing.T)
    variant_bounds = np.arange(doses.shape[1] + 1)
    return Carriers(
        start=np.searchsorted(variant, variant_bounds),
        sample=sample.astype(np.int32),
        dose=doses[sample, variant].astype(np.float32),
        missing_start=np.searchsorted(missing_variant, variant_bounds),
        missing_sample=missing_sample.astype(np.int32),
        mean_dose=np.nansum(doses, axis=0, dtype=np.float64) / np.maximum(1, (~is_missing).sum(axis=0)),
    )


def join_offsets(offsets: Sequence[Ints]) -> Ints:
    """Return the offsets of the concatenation of several arrays of compressed rows."""
    return np.concatenate([[0], *map(np.diff, offsets)]).cumsum()


def join_carriers(parts: Sequence[Carriers]) -> Carriers:
    """Concatenate the variants of `parts`, which have the same samples."""
    start, sample, dose, missing_start, missing_sample, mean_dose = zip(*parts, strict=True)
    return Carriers(
        start=join_offsets(start),
        sample=np.concatenate(sample),
        dose=np.concatenate(dose),
        missing_start=join_offsets(missing_start),
        missing_sample=np.concatenate(missing_sample),
        mean_dose=np.concatenate(mean_dose),
    )
