"""Settle the scale of each VCF dosage whose GT does not give its ploidy. Haploid DS runs to 1 or to 2, by program."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.vcf.call_decoding import (
    ERROR_MESSAGES,
    INVALID_HAPLOID_DOSAGE,
    MAX_VALID_DOSE,
    PLOIDY_OF_MISSING_GT,
    PLOIDY_WITHOUT_GT,
)


class HaploidMask(NamedTuple):
    """A sample is haploid at a variant where both of their flags are set."""

    by_variant: Bools
    by_sample: Bools


def get_haploid_dosage_factor(haploid_dosage: str | None) -> float:
    """Return the factor that converts a haploid DS to a dose from 0 to 2, given the value of `--haploid-dosage`."""
    return 1.0 if haploid_dosage == "0-2" else 2.0


def has_unresolved_dosages(calls: Calls) -> bool:
    return bool(calls.entries.ploidy.max(initial=0) > 2)


def resolve_dosage_scales(
    calls: Calls, *, certain: HaploidMask, possible: HaploidMask, haploid_dosage: str | None, label: str
) -> Calls:
    """Return `calls` with every ploidy at most 2, and every dose on the scale from 0 to 2.

    Parameters
    ----------
    calls
        Entries with the ploidy `PLOIDY_WITHOUT_GT` or `PLOIDY_OF_MISSING_GT` hold DS as it is written.
    certain, possible
        The calls that are haploid, and those that may be, because the sex or the build may be unknown.
    haploid_dosage
        The value of `--haploid-dosage`.
    label
        The names of the genotype files, for messages.
    """
    entries = calls.entries
    row = np.repeat(np.arange(len(calls)), np.diff(entries.start))

    def format_location(is_selected: Bools) -> str:
        return f"{label}: the record at {calls.sites.contig}:{calls.sites.position[row[is_selected.argmax()]]}"

    may_be_haploid = possible.by_variant[row] & possible.by_sample[entries.sample]
    needs_scale = (entries.ploidy == PLOIDY_WITHOUT_GT) & may_be_haploid
    if haploid_dosage is None and needs_scale.any():
        raise UsageError(
            f"{format_location(needs_scale)} has DS without GT, so the scale of its haploid dosages, such as those of "
            "males on X, is unknown. Give --haploid-dosage 0-1 or --haploid-dosage 0-2."
        )
    needs_scale &= haploid_dosage == "0-1"
    is_uncertain = needs_scale & ~(certain.by_variant[row] & certain.by_sample[entries.sample])
    if is_uncertain.any():
        raise UsageError(
            f"{format_location(is_uncertain)} has DS without GT for a sample whose ploidy is unknown. "
            "--haploid-dosage 0-1 needs --build, and the sex of every sample: give --sex, or --remove the others."
        )

    # "." is a haploid GT, but some programs write it for any missing GT. So the sample or the record must agree.
    has_haploid_call = np.bincount(row[entries.ploidy == 1], minlength=len(calls)) > 0
    is_plausible = (possible.by_variant | has_haploid_call)[row] & possible.by_sample[entries.sample]
    is_haploid = needs_scale | ((entries.ploidy == PLOIDY_OF_MISSING_GT) & is_plausible)

    counts_alt = entries.counts_alt[row]
    alt_dose = np.where(counts_alt, entries.dose, 2 - entries.dose)
    alt_dose[is_haploid] *= get_haploid_dosage_factor(haploid_dosage)
    is_invalid = alt_dose > MAX_VALID_DOSE
    if is_invalid.any():
        raise DataError(f"{format_location(is_invalid)} {ERROR_MESSAGES[INVALID_HAPLOID_DOSAGE]}.")
    alt_dose = np.minimum(alt_dose, 2)
    dose = np.where(counts_alt, alt_dose, 2 - alt_dose)
    ploidy = np.minimum(entries.ploidy, 2)
    ploidy[is_haploid] = 1
    return replace(calls, entries=entries._replace(dose=dose, ploidy=ploidy))
