"""Sample causal regions and variants from an existing genotype file, in one pass."""

import bisect
import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.parallel import Workers, get_default_thread_count
from rvsel.core.run_counts import RunCounts
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.genotypes.source import GenotypeSource
from rvsel.settings.genotypes import Filters
from rvsel.settings.regions import Regions
from rvsel.settings.simulation import MAX_CCRS_REGION_VARIANTS
from rvsel.simulation.replicates import Scenario, draw_effects
from rvsel.simulation.tables import TrueEffects
from rvsel.streaming.block_filter import GenotypeBlockFilter
from rvsel.streaming.diagnostics import check_counts
from rvsel.streaming.events import Checkpoint, RegionBatch
from rvsel.streaming.region_stream import RegionStream
from rvsel.streaming.variant_filter import create_variant_filter
from rvsel.traits.cohort import Cohort, SampleSet

_CANDIDATES_PER_CAUSAL_REGION = 10  # more than one, because a candidate that overlaps a selected one is discarded


@dataclass(frozen=True)
class _CausalCandidate:
    random_key: int  # the candidates with the smallest keys are selected
    location: tuple[int, int]  # the contig's index in the genotype file, and the region's start
    true_effects: TrueEffects


class CausalRegionSampler:
    """A reservoir sample of the regions that can hold the causal variants of `scenario`.

    A region's random key, which also seeds its effects, is a hash of `seed` and of the region's name and location. The
    sample therefore does not depend on the genotype format, or on how the regions are batched.
    """

    def __init__(self, seed: int, scenario: Scenario) -> None:
        self._seed = seed
        self._scenario = scenario
        self._capacity = _CANDIDATES_PER_CAUSAL_REGION * scenario.causal_genes
        self._candidates: list[_CausalCandidate] = []  # by ascending random key
        self._contig_indexes: dict[str, int] = {}

    def add_batch(self, batch: RegionBatch) -> None:
        if self._capacity == 0:
            return
        contig = batch.variants.sites.contig
        contig_index = self._contig_indexes.setdefault(contig, len(self._contig_indexes))
        regions = zip(batch.name.to_pylist(), batch.mask.to_pylist(), batch.start.tolist(), strict=True)
        for row, (name, mask, start) in enumerate(regions):
            digest = hashlib.sha256(f"{self._seed} {contig} {start} {name} {mask}".encode()).digest()
            random_key = int.from_bytes(digest)
            is_full = len(self._candidates) == self._capacity
            if is_full and random_key >= self._candidates[-1].random_key:
                continue
            true_effects = self._draw_region_effects(batch, row, random_key)
            if true_effects is not None:
                candidate = _CausalCandidate(random_key, (contig_index, start), true_effects)
                bisect.insort(self._candidates, candidate, key=lambda candidate: candidate.random_key)
                del self._candidates[self._capacity :]

    def select_regions(self) -> list[TrueEffects]:
        """Return at most `causal_genes` regions that have no variant in common, in the genotype file's order."""
        selected: list[_CausalCandidate] = []
        used_variant_names: set[str] = set()
        for candidate in self._candidates:
            if len(selected) == self._scenario.causal_genes:
                break
            variant_names = candidate.true_effects.variants.sites.format_names().to_pylist()
            if used_variant_names.isdisjoint(variant_names):
                selected.append(candidate)
                used_variant_names.update(variant_names)
        selected.sort(key=lambda candidate: candidate.location)
        return [candidate.true_effects for candidate in selected]

    def _draw_region_effects(self, batch: RegionBatch, row: int, seed: int) -> TrueEffects | None:
        """Return the effects in the region `row` of `batch`, or None if the region does not fit the scenario."""
        members = batch.members[batch.offsets[row] : batch.offsets[row + 1]]
        is_too_large = self._scenario.ccrs_model is not None and len(members) > MAX_CCRS_REGION_VARIANTS
        if len(members) == 0 or is_too_large:
            return None
        variants = batch.variants.take(members)
        effects = draw_effects(np.random.default_rng(seed), variants.carriers, variants.maf, self._scenario)
        if effects is None:
            return None
        return TrueEffects(pa.repeat(batch.name[row], len(members)), variants, effects)


def sample_causal_regions(
    source: GenotypeSource, *, regions: Regions, filters: Filters, seed: int, scenario: Scenario
) -> list[TrueEffects]:
    """Return `scenario.causal_genes` regions of `source`, each with all its variants that pass `filters`."""
    sampler = CausalRegionSampler(seed, scenario)
    counts = RunCounts()
    cohort = _make_cohort_without_traits(source.samples)
    with Workers(get_default_thread_count()) as workers:
        block_filter = GenotypeBlockFilter(cohort, create_variant_filter(filters, source.contig_naming))
        stream = RegionStream(source, block_filter, regions, workers)
        for event in stream.iterate_events():
            if isinstance(event, Checkpoint):
                counts.add_counts(event.counts)
            elif isinstance(event, RegionBatch):
                sampler.add_batch(event)
        check_counts(counts, allow_unmatched=True)
    causal_regions = sampler.select_regions()
    if len(causal_regions) < scenario.causal_genes:
        if scenario.ccrs_model is None:
            requirement = f"{scenario.risk + scenario.protective} variants that pass the filters"
        else:
            requirement = f"the correlated or uncorrelated variants of model {scenario.ccrs_model}"
        raise DataError(
            f"Found only {len(causal_regions)} regions in {source.label} that have {requirement} and no variant in "
            "common. Lower --causal-genes, raise --max-maf, or use other regions."
        )
    return causal_regions


def _make_cohort_without_traits(samples: Samples) -> Cohort:
    """Return a cohort with all `samples` in one sample set.

    The trait has not been simulated yet. `RegionStream` needs no trait: it uses a cohort only to decide over which
    samples, and with which sexes, to count alleles.
    """
    sample_indexes = np.arange(len(samples))
    sample_set = SampleSet(members=sample_indexes, covariate_columns=(), covariate_names=(), traits=())
    return Cohort(
        samples=sample_indexes,
        ids=samples.iid,
        sex=samples.sex,
        sample_sets=(sample_set,),
        trait_names=(),
        sample_counts={},
    )
