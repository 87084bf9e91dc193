"""Genotypes from a coalescent model with recent growth, so that LD and singletons resemble sequencing data.

One simulated block of variants is repeated, with its samples permuted, until the cohort has its number of variants.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.speed.cohorts import CohortSpec
from rvsel.atomic_files import AtomicFiles

MISSING_CALL = 3
MAX_MAF = 0.05
_MAX_BLOCK_VARIANTS = 20_000
_CALLS_PER_BATCH = 2**25


def compute_position(variant_index: int) -> int:
    return 1000 + 100 * variant_index


def draw_genes(cohort: CohortSpec, rng: np.random.Generator) -> list[range]:
    """Partition the variant indexes into consecutive genes.

    The sizes depend only on `rng`, so that cohorts with the same number of variants are comparable.
    """
    genes = []
    start = 0
    while start < cohort.variant_count:
        gene_size = cohort.gene_size or int(np.clip(rng.lognormal(np.log(150), 0.9), 2, 3000))
        stop = min(start + gene_size, cohort.variant_count)
        genes.append(range(start, stop))
        start = stop
    return genes


@dataclass(frozen=True)
class Population:
    """The genotypes of `cohort`, which are generated on demand from `block` and `seed`."""

    cohort: CohortSpec
    block: sparse.csr_array  # ALT allele counts, variants by samples
    seed: int

    def make_study_rng(self) -> np.random.Generator:
        """Return the generator of the genes and traits. `draw_genes` must use it first, to give the same genes."""
        return np.random.default_rng([self.seed, 1])

    def iterate_segments(self) -> Iterator[tuple[int, sparse.csr_array]]:
        """Yield (first variant index, ALT allele counts) of consecutive segments, between which there is no LD."""
        cohort = self.cohort
        block_size = self.block.shape[0]
        boundaries = {*range(0, cohort.variant_count, block_size), cohort.variant_count}
        if not cohort.are_genes_linked:
            boundaries.update(gene.start for gene in draw_genes(cohort, self.make_study_rng()))
        for start, stop in pairwise(sorted(boundaries)):
            permutation = np.random.default_rng([self.seed, start]).permutation(cohort.sample_count)
            block_offset = start % block_size
            segment = self.block[block_offset : block_offset + stop - start]
            yield start, sparse.csr_array((segment.data, permutation[segment.indices], segment.indptr), segment.shape)

    def iterate_dense_batches(self) -> Iterator[np.ndarray]:
        """Yield calls, variants by samples, as 0, 1, 2 or `MISSING_CALL`.

        Only reference calls become missing, so every variant keeps a carrier.
        """
        rng = np.random.default_rng(self.seed)
        variants_per_batch = max(1, _CALLS_PER_BATCH // self.cohort.sample_count)
        for _, allele_counts in self.iterate_segments():
            for start in range(0, allele_counts.shape[0], variants_per_batch):
                calls = allele_counts[start : start + variants_per_batch].toarray()
                flat_calls = calls.ravel()  # a view
                missing_count = rng.poisson(self.cohort.missing_fraction * calls.size)
                missing_indexes = rng.integers(calls.size, size=missing_count)
                is_reference_call = flat_calls[missing_indexes] == 0
                flat_calls[missing_indexes[is_reference_call]] = MISSING_CALL
                yield calls


def load_population(cohort: CohortSpec, seed: int, cache_directory: Path) -> Population:
    """Return the population of `cohort`. Its block is simulated unless `cache_directory` has one of that shape."""
    sample_count = cohort.sample_count // cohort.copy_count
    variant_count = min(cohort.variant_count, _MAX_BLOCK_VARIANTS)
    suffix = "-common" if cohort.has_common_variants else ""
    block_path = cache_directory / f"block-{sample_count}-{variant_count}{suffix}.npz"
    if not block_path.exists():
        variants_per_base = 0.009 * (sample_count / 1456) ** 0.55
        _, block = simulate_sites(
            sample_count,
            sequence_length=int(variant_count / variants_per_base),
            max_frequency=1 if cohort.has_common_variants else MAX_MAF,
            seed=seed,
        )
        with AtomicFiles(is_exclusive=True) as files:
            sparse.save_npz(files.open_file(block_path), block, compressed=False)
            files.commit()
    block_copies = [sparse.load_npz(block_path)] * cohort.copy_count
    return Population(cohort, sparse.hstack(block_copies, format="csr"), seed)


def simulate_sites(
    sample_count: int, *, sequence_length: int, max_frequency: float, seed: int, mutation_rate: float = 1.4e-8
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the 0-based positions, and the ALT allele counts (variants by samples), of the biallelic variants.

    Variants whose ALT allele frequency exceeds `max_frequency` are omitted.
    """
    import msprime

    demography = msprime.Demography()
    demography.add_population(initial_size=1e6, growth_rate=0.0195)
    demography.add_population_parameters_change(time=230, growth_rate=0, initial_size=11000)
    ancestry = msprime.sim_ancestry(
        sample_count,
        demography=demography,
        sequence_length=sequence_length,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    mutated_ancestry = msprime.sim_mutations(ancestry, rate=mutation_rate, random_seed=seed)
    max_allele_count = min(2 * sample_count * max_frequency, 2 * sample_count - 1)
    positions = []
    samples_by_variant = []  # a homozygote occurs twice
    for site in mutated_ancestry.variants(copy=False):
        if len(site.alleles) == 2:
            alt_haplotypes = np.flatnonzero(site.genotypes != 0)
            if 0 < len(alt_haplotypes) <= max_allele_count:
                positions.append(int(site.site.position))
                samples_by_variant.append((alt_haplotypes // 2).astype(np.int32))
    offsets = np.cumsum([0, *map(len, samples_by_variant)], dtype=np.int32)
    alleles = np.ones(offsets[-1], np.int8)
    shape = (len(positions), sample_count)
    allele_counts = sparse.csr_array((alleles, np.concatenate(samples_by_variant), offsets), shape=shape)
    allele_counts.sum_duplicates()
    return np.array(positions), allele_counts
