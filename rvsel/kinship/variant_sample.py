"""Read the carriers of a sample of the autosomal variants, within a limit on memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints, Ints32
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD
from rvsel.core.grouping import sum_rows
from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.source import GenotypeSource, ReadRequest
from rvsel.numerics.random import derive_seed
from rvsel.settings.genotypes import Filters
from rvsel.store.sketch import mix_bits

_MAX_MISSING_FRACTION = 0.1
# In a large cohort, the variants above both limits are never read.
_MAX_MAC = 10_000
_MIN_MAF_LIMIT = 0.05
# Thinning keeps a variant with a probability that is inversely proportional to its number of carriers, or to this
# number if it has fewer. Otherwise one carrier more, such as a relative, would change that probability.
MIN_THINNING_COUNT = 64
_THINNING_STEP = 0.9
_MAX_OVERFLOW_FACTOR = 1.5


class SampledVariants(NamedTuple):
    """One element for each variant, except in `entries`."""

    contig: Ints32  # numbered in file order
    position: Ints
    carrier_count: Ints
    uniform: Floats  # a hash of the contig's name and the position, in [0, 1)
    entries: Ints32  # for the carriers of each variant in turn: twice the sample's index, plus 1 if it is homozygous

    def compute_priorities(self) -> Floats:
        """Thinning keeps the variants with the lowest values."""
        return self.uniform * np.maximum(self.carrier_count, MIN_THINNING_COUNT)

    def thin_variants(self, max_priority: float) -> "SampledVariants":
        is_kept = self.compute_priorities() < max_priority
        if is_kept.all():
            return self
        entries = self.entries[np.repeat(is_kept, self.carrier_count)]
        return SampledVariants._make([*(values[is_kept] for values in self[:-1]), entries])


@dataclass(frozen=True)
class VariantSample:
    variants: SampledVariants
    call_rate: Floats  # of each genotyped sample
    read_count: int  # the variants that were read, before filters and thinning


def read_variant_sample(
    source: GenotypeSource,
    spans: Sequence[Span] | None,
    workers: Workers,
    *,
    max_maf: float = 0.5,
    max_entry_count: float = np.inf,
    report_progress: Callable[[str, float | None], None] = lambda position, fraction: None,
) -> VariantSample:
    """Read the autosomal variants in `spans` (None for all) for all genotyped samples, up to `max_maf`.

    The variants are thinned to at most `max_entry_count` carriers in total, in a way that does not depend on the file
    format or on the number of threads. A dosage is rounded to the nearest genotype.
    """
    sample_count = len(source.samples)
    max_maf = min(max_maf, max(_MIN_MAF_LIMIT, _MAX_MAC / (2 * sample_count)))
    request = ReadRequest(
        samples=np.arange(sample_count),
        spans=None if spans is None else tuple(spans),
        max_maf=max_maf,
        min_member_count=sample_count,
    )
    variant_filter = VariantFilter(Filters(max_maf=(max_maf,), max_missing=_MAX_MISSING_FRACTION))

    def extract_carriers(calls: Calls) -> tuple[Calls, SampledVariants, Ints]:
        variants = variant_filter.filter_calls(calls).variants
        carriers = variants.carriers
        is_carrier = carriers.dose > CARRIER_DOSE_THRESHOLD
        seed = np.uint64(derive_seed(source.contig_naming.normalize_name(calls.sites.contig)))
        position = variants.sites.position
        part = SampledVariants(
            contig=np.zeros(len(variants), np.int32),
            position=position,
            carrier_count=sum_rows(is_carrier, carriers.start),
            uniform=mix_bits(position.astype(np.uint64) + seed).astype(np.float64) * 2.0**-64,
            entries=(2 * carriers.sample + (carriers.dose > 1 + CARRIER_DOSE_THRESHOLD))[is_carrier],
        )
        return calls, part, np.bincount(carriers.missing_sample, minlength=sample_count)

    reservoir = _Reservoir(max_entry_count, max_priority=sample_count + MIN_THINNING_COUNT)
    index_by_contig: dict[str, int] = {}
    missing_count = np.zeros(sample_count, np.int64)
    read_count = 0
    passed_count = 0
    for calls, part, batch_missing_count in workers.map(extract_carriers, source.read_autosomes(request, workers)):
        part.contig[:] = index_by_contig.setdefault(calls.sites.contig, len(index_by_contig))
        reservoir.add_variants(part)
        missing_count += batch_missing_count
        read_count += len(calls)
        passed_count += len(part.position)
        report_progress(f"{calls.sites.contig}:{calls.sites.position[-1]:,}", calls.progress)
    return VariantSample(reservoir.join_variants(), 1 - missing_count / max(1, passed_count), read_count)


class _Reservoir:
    """Keeps the variants below the highest priority, in a geometric series, at which they have few enough entries."""

    def __init__(self, max_entry_count: float, max_priority: float) -> None:
        self._max_entry_count = max_entry_count
        self._max_priority = max_priority
        self._entry_count = 0
        dtypes = (np.int32, np.int64, np.int64, np.float64, np.int32)
        self._parts = [SampledVariants._make(np.zeros(0, dtype) for dtype in dtypes)]

    def add_variants(self, part: SampledVariants) -> None:
        self._parts.append(part.thin_variants(self._max_priority))
        self._entry_count += len(self._parts[-1].entries)
        if self._entry_count > _MAX_OVERFLOW_FACTOR * self._max_entry_count:
            self._thin_parts()

    def join_variants(self) -> SampledVariants:
        if self._entry_count > self._max_entry_count:
            self._thin_parts()
        return SampledVariants._make(map(np.concatenate, zip(*self._parts, strict=True)))

    def _thin_parts(self) -> None:
        priority = np.concatenate([part.compute_priorities() for part in self._parts])
        carrier_count = np.concatenate([part.carrier_count for part in self._parts])
        while self._entry_count > self._max_entry_count:
            self._max_priority *= _THINNING_STEP
            self._entry_count = int(carrier_count.sum(where=priority < self._max_priority))
        for index, part in enumerate(self._parts):
            self._parts[index] = part.thin_variants(self._max_priority)
