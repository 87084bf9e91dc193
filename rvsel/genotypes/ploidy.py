"""Apply the ploidy of the sex chromosomes and the mitochondrion, so that every format gives the same calls."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Ints
from rvsel.core.contigs import ContigNaming, may_be_sex_linked
from rvsel.core.samples import FEMALE, MALE
from rvsel.genotypes.calls import MAX_BATCH_ENTRIES, Calls, split_calls
from rvsel.genotypes.dosage_scale import HaploidMask, has_unresolved_dosages, resolve_dosage_scales
from rvsel.genotypes.reader import GenotypeReader
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset
from rvsel.jit import kernel
from rvsel.jit.simd_bytes import to_int64
from rvsel.settings.genotypes import Genotypes

log = logging.getLogger(__name__)

# Each female adds a missing entry to every variant on Y. Batches are split to limit the number of such entries.
MAX_ABSENT_SAMPLE_ENTRIES = MAX_BATCH_ENTRIES


def adjust_subset_to_contig(subset: SampleSubset, contig: str) -> SampleSubset:
    """Disable the omission of common variants on a sex-linked `contig`: the threshold assumes diploid samples."""
    if may_be_sex_linked(contig):
        return subset._replace(common_mac_threshold=np.inf)
    return subset


class PloidyRule:
    """Limits the ploidy of each call to the default for its sample and position.

    Parameters
    ----------
    readers
        The genotype files.
    settings
        Its `haploid_dosage` is used.
    contig_naming
        Identifies the sex-linked contigs and the pseudoautosomal regions.
    """

    def __init__(self, readers: Sequence[GenotypeReader], settings: Genotypes, contig_naming: ContigNaming) -> None:
        self._contig_naming = contig_naming
        self._label = ", ".join(reader.path for reader in readers)
        self._has_dosages = any(reader.has_dosages for reader in readers)  # 1 is then a valid haploid dose
        self._haploid_dosage = settings.haploid_dosage
        self._logged_warnings: set[str] = set()

    def apply_to_calls(self, calls: Calls, sex: Bytes | None) -> Iterator[Calls]:
        """Yield `calls` with the ploidy that `sex`, a code for each sample, implies, in one or more batches."""
        contig_key = self._contig_naming.get_sex_linked_key(calls.sites.contig)
        sex = np.zeros(calls.sample_count, np.uint8) if sex is None else sex
        if has_unresolved_dosages(calls):
            calls = self._resolve_dosages(calls, contig_key, sex)
        if contig_key is None:
            yield calls
            return
        if contig_key != "MT" and not sex.any():
            self._warn_once(
                "No sample has a known sex, so calls on X count as written, and everyone has a Y. Give --sex."
            )
        sample_ploidy = _compute_sample_ploidy(contig_key, sex)
        if (sample_ploidy == 2).all():
            yield calls
            return
        absent_samples = np.flatnonzero(sample_ploidy == 0)
        for batch in split_calls(calls, 1 + MAX_ABSENT_SAMPLE_ENTRIES // (1 + len(absent_samples))):
            if contig_key == "X":
                is_sex_linked = ~self._mark_pseudoautosomal(batch.sites.position)
            else:
                is_sex_linked = np.ones(len(batch), np.bool_)
            entries, heterozygous_count = _apply_ploidy(
                batch.entries,
                is_sex_linked=is_sex_linked,
                sample_ploidy=sample_ploidy,
                absent_samples=absent_samples,
                allow_heterozygous=self._has_dosages or contig_key == "MT",
            )
            if heterozygous_count:
                self._warn_once(
                    f"Heterozygous calls of haploid samples on contig {calls.sites.contig} are read as missing. "
                    "Check the samples' sex and --build; for an autosome of another species, give --build none."
                )
            yield replace(batch, entries=entries, is_sex_linked=is_sex_linked, sample_ploidy=sample_ploidy)

    def _resolve_dosages(self, calls: Calls, contig_key: str | None, sex: Bytes) -> Calls:
        is_sex_linked = np.full(len(calls), contig_key is not None)
        if contig_key == "X":
            is_pseudoautosomal = self._mark_pseudoautosomal_by_build(calls.sites.position)
            certain = HaploidMask(~np.logical_or.reduce(is_pseudoautosomal), sex == MALE)
            possible = HaploidMask(~np.logical_and.reduce(is_pseudoautosomal), sex != FEMALE)
        else:
            certain = HaploidMask(is_sex_linked, (sex != FEMALE) | (contig_key != "Y"))
            possible = certain
        return resolve_dosage_scales(
            calls, certain=certain, possible=possible, haploid_dosage=self._haploid_dosage, label=self._label
        )

    def _mark_pseudoautosomal_by_build(self, position: Ints) -> Bools:
        """Return whether each `position` of X is pseudoautosomal, with a row for each build that is possible."""
        regions_by_build = self._contig_naming.list_pseudoautosomal_regions()
        is_inside = np.zeros((len(regions_by_build), len(position)), np.bool_)
        for row, bounds_by_key in enumerate(regions_by_build):
            for start, end in bounds_by_key.values():
                is_inside[row] |= (start <= position) & (position <= end)
        return is_inside

    def _mark_pseudoautosomal(self, position: Ints) -> Bools:
        is_inside = np.logical_or.reduce(self._mark_pseudoautosomal_by_build(position))
        if self._contig_naming.build is None and is_inside.any():
            self._warn_once("Calls on X that are pseudoautosomal in GRCh37 or GRCh38 count as written. Give --build.")
        return is_inside

    def _warn_once(self, message: str) -> None:
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            log.warning(message)


def _compute_sample_ploidy(contig_key: str, sex: Bytes) -> Bytes:
    if contig_key == "X":
        return np.where(sex == MALE, 1, 2).astype(np.uint8)
    if contig_key == "Y":
        return np.where(sex == FEMALE, 0, 1).astype(np.uint8)
    return np.ones(len(sex), np.uint8)


@kernel
def _apply_ploidy(
    entries: CallEntries, is_sex_linked: Bools, sample_ploidy: Bytes, absent_samples: Ints, allow_heterozygous: bool
) -> tuple[CallEntries, int]:
    """Return the new entries, and the number of heterozygous calls of haploid samples that became missing.

    Each of `absent_samples`, whose ploidy is 0, gets a missing entry in every row.
    """
    capacity = len(entries.sample) + len(is_sex_linked) * len(absent_samples)
    start = np.zeros(len(entries.start), np.int64)
    sample = np.empty(capacity, np.int32)
    dose = np.zeros(capacity, np.float32)
    ploidy = np.zeros(capacity, np.uint8)
    end = 0
    heterozygous_count = 0
    for row in range(len(is_sex_linked)):
        next_absent = 0
        for entry in range(entries.start[row], entries.start[row + 1] + 1):
            is_past_end = entry == entries.start[row + 1]  # one extra iteration adds the remaining absent samples
            sample_index = len(sample_ploidy) if is_past_end else entries.sample[entry]
            while next_absent < len(absent_samples) and absent_samples[next_absent] <= sample_index:
                sample[end] = absent_samples[next_absent]
                end += 1
                next_absent += 1
            if is_past_end:
                break
            default_ploidy = to_int64(sample_ploidy[sample_index]) if is_sex_linked[row] else 2
            call_ploidy = min(to_int64(entries.ploidy[entry]), default_ploidy)
            call_dose = entries.dose[entry]
            if default_ploidy == 1 and call_dose == 1 and not allow_heterozygous:
                call_ploidy = 0
                heterozygous_count += 1
            if default_ploidy > 0 and (call_ploidy != default_ploidy or call_dose != 0):
                sample[end] = sample_index
                dose[end] = call_dose if call_ploidy else 0
                ploidy[end] = call_ploidy
                end += 1
        start[row + 1] = end
    new_entries = CallEntries(
        start=start,
        sample=sample[:end],
        dose=dose[:end],
        ploidy=ploidy[:end],
        counts_alt=entries.counts_alt,
        is_common=entries.is_common,
    )
    return new_entries, heterozygous_count
