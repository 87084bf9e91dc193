"""Choose the part of the input that a search for relatives reads, from the allele counts of a small pilot sample."""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.genotypes.source import GenotypeSource
from rvsel.kinship.allele_index import SEGMENT_COUNT, get_tied_count
from rvsel.kinship.candidates import (
    FIRST_DEGREE_SHARING,
    SECOND_DEGREE_SHARING,
    ProbeLimits,
    compute_information,
    compute_significant_score,
)
from rvsel.kinship.coverage import count_input_bytes
from rvsel.kinship.variant_sample import MIN_THINNING_COUNT, read_variant_sample

_PILOT_FRACTION = 1 / 64
_MAX_PILOT_BYTES = 2**28
_PILOT_WINDOW_COUNT = 64
_MIN_PILOT_VARIANTS = 256
_PILOT_GROWTH_FACTOR = 8
_WINDOW_COUNT = 2 * SEGMENT_COUNT
_INDEX_BIN_LENGTH = 2**14  # of a tabix index, in bases
_MIN_READ_VARIANTS = 2**17
_LINKAGE_FACTOR = 3  # the number of alleles that one unlinked allele is assumed to be worth
_SATURATED_FRACTION = 0.9  # of the information in the largest sample that the budget allows
_SCALE_STEP = 1.25
_MIN_PROBE_COUNT = 12
_MAX_ENTRIES_PER_SAMPLE = 4096
_MAX_SMALL_COHORT_ENTRIES = 2**25


@dataclass(frozen=True, kw_only=True)
class SearchBudget:
    """Limits on the cost of a search."""

    # The search reads at most this fraction of the input, or this many calls if they are more.
    max_read_fraction: float
    max_read_call_count: float
    # A sample's probes have at most this many carriers, or a share of the total, or a number for each input variant.
    max_probe_carriers: float
    max_total_probe_carriers: float
    max_probe_carriers_per_variant: float
    max_information: float  # see `ProbeLimits`
    max_candidate_count: int  # for each sample
    entries_per_sample: int  # the alleles in memory. A small cohort has more

    def get_max_entry_count(self, sample_count: int) -> int:
        small_cohort_count = min(_MAX_SMALL_COHORT_ENTRIES, _MAX_ENTRIES_PER_SAMPLE * sample_count)
        return max(small_cohort_count, self.entries_per_sample * sample_count)

    def make_probe_limits(self, sample_count: int, input_variant_count: float) -> ProbeLimits:
        max_carrier_count = max(
            self.max_probe_carriers,
            self.max_total_probe_carriers / sample_count,
            self.max_probe_carriers_per_variant * input_variant_count,
        )
        return ProbeLimits(float(max_carrier_count), float(self.max_information), self.max_candidate_count)


# The search that every scan starts with, which must take a small part of its time.
SCAN_BUDGET = SearchBudget(
    max_read_fraction=0.25,
    max_read_call_count=2**31,
    max_probe_carriers=2**12,
    max_total_probe_carriers=2**28,
    max_probe_carriers_per_variant=0.005,
    max_information=150,
    max_candidate_count=256,
    entries_per_sample=128,
)
COMMAND_BUDGET = SearchBudget(
    max_read_fraction=1,
    max_read_call_count=2**31,
    max_probe_carriers=2**18,
    max_total_probe_carriers=2**29,
    max_probe_carriers_per_variant=0,
    max_information=300,
    max_candidate_count=1024,
    entries_per_sample=512,
)


@dataclass(frozen=True)
class ReadPlan:
    spans: list[Span] | None  # None for the whole input
    fraction: float  # of the autosomal input
    max_maf: float = 0.5
    is_informative: bool = True  # False if the budget's largest sample would not reveal first-degree relatives


def plan_read(source: GenotypeSource, budget: SearchBudget, workers: Workers) -> ReadPlan:
    """Return the smallest sample that has enough rare alleles, or else the largest that `budget` allows."""
    if source.is_stream or not source.has_known_size():
        return ReadPlan(None, 1)
    pilot_fraction = min(_PILOT_FRACTION, _MAX_PILOT_BYTES / count_input_bytes(source))
    while True:
        spans = _choose_windows(source, pilot_fraction, _PILOT_WINDOW_COUNT, workers)
        pilot = read_variant_sample(source, spans, workers)
        if pilot.read_count >= _MIN_PILOT_VARIANTS:
            break
        pilot_fraction *= _PILOT_GROWTH_FACTOR
        if pilot_fraction >= 1:
            return ReadPlan(_choose_windows(source, 1, _WINDOW_COUNT, workers), 1)

    sample_count = len(source.samples)
    variant_count = pilot.read_count / pilot_fraction
    carrier_count = np.sort(pilot.variants.carrier_count)
    limits = budget.make_probe_limits(sample_count, variant_count)
    max_fraction = min(1, max(budget.max_read_fraction, budget.max_read_call_count / (sample_count * variant_count)))
    max_scale = max_fraction / pilot_fraction

    def predict_information(scale: float) -> float:
        return _predict_probes(carrier_count, scale / _LINKAGE_FACTOR, sample_count, limits, SECOND_DEGREE_SHARING)[0]

    required_information = min(budget.max_information, _SATURATED_FRACTION * predict_information(max_scale))
    required_scale = _LINKAGE_FACTOR * budget.entries_per_sample * sample_count / max(1, carrier_count.sum())
    scale = max(required_scale, _MIN_READ_VARIANTS / pilot.read_count)  # the sample's size relative to the pilot's
    while scale < max_scale and predict_information(scale) < required_information:
        scale *= _SCALE_STEP
    fraction = min(scale * pilot_fraction, max_fraction)
    scale = fraction / pilot_fraction
    # A variant is not decoded if the rarer ones alone would fill the memory. A carrier fraction is about twice the MAF.
    is_surplus = scale * np.cumsum(carrier_count) > budget.get_max_entry_count(sample_count)
    max_carrier_count = max(MIN_THINNING_COUNT, int(np.min(carrier_count[is_surplus], initial=sample_count)))
    return ReadPlan(
        spans=_choose_windows(source, fraction, _WINDOW_COUNT, workers),
        fraction=fraction,
        max_maf=min(0.5, max_carrier_count / sample_count),
        is_informative=can_detect_relatives(carrier_count, scale, sample_count, limits),
    )


def can_detect_relatives(carrier_count: Ints, scale: float, sample_count: int, limits: ProbeLimits) -> bool:
    """Return whether `scale` variants for each of `carrier_count` would make a first-degree pair significant."""
    information, probe_count = _predict_probes(
        np.sort(carrier_count), scale, sample_count, limits, FIRST_DEGREE_SHARING
    )
    return probe_count >= _MIN_PROBE_COUNT and information >= compute_significant_score(sample_count)


def _predict_probes(
    carrier_count: Ints, scale: float, sample_count: int, limits: ProbeLimits, sharing: float
) -> tuple[float, float]:
    """Return the information and the number of an average sample's probes. `carrier_count` must be sorted."""
    carrier_count = carrier_count[carrier_count > 1]
    allele_count = scale * carrier_count / sample_count
    carrier_count = np.maximum(carrier_count, get_tied_count(sample_count) // 2)
    carrier_fraction = _compute_used_fractions(allele_count * carrier_count, limits.max_carrier_count)
    probe_count = allele_count * np.minimum(carrier_fraction, _compute_used_fractions(allele_count, SEGMENT_COUNT))
    return float(probe_count @ compute_information(carrier_count, sample_count, sharing)), float(probe_count.sum())


def _compute_used_fractions(costs: np.ndarray, max_total: float) -> np.ndarray:
    """Return the fraction of each of `costs` that is spent if they are spent in order, up to `max_total`."""
    return np.clip((max_total - np.cumsum(costs)) / costs + 1, 0, 1)


def _choose_windows(source: GenotypeSource, fraction: float, window_count: int, workers: Workers) -> list[Span]:
    """Return `window_count` windows that are evenly spaced by read cost, and hold `fraction` of the autosomes' cost."""
    workload = source.estimate_workload(workers)
    contigs = list(filter(source.is_autosome, workload))
    if fraction >= 1:
        return [Span(contig) for contig in contigs]
    period = sum(workload[contig][1].sum() for contig in contigs) / window_count
    window_starts = (np.arange(window_count) + (1 - fraction) / 2) * period
    window_stops = window_starts + fraction * period
    spans = []
    offset = 0.0
    for contig in contigs:
        position, cost = workload[contig]
        # The records of the last element follow its position, by an unknown distance.
        last_step = np.median(np.diff(position)) if len(position) > 1 else _INDEX_BIN_LENGTH
        knot_positions = np.append(position, position[-1] + last_step)
        knot_costs = offset + np.append(0, np.cumsum(cost))
        overlaps = (window_stops > offset) & (window_starts < knot_costs[-1])
        starts = np.interp(window_starts[overlaps], knot_costs, knot_positions)
        stops = np.interp(window_stops[overlaps], knot_costs, knot_positions)
        spans += [Span(contig, int(start), int(stop) - 1) for start, stop in zip(starts, stops, strict=True)]
        offset = knot_costs[-1]
    return spans
