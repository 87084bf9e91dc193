"""A cohort with relatives on 22 chromosomes, by gene dropping from a panel of haplotypes.

Each locus is a piece of the panel. Founders draw its haplotypes from their own population, without replacement and
independently for each locus, so the cohort has the panel's frequencies, local LD and population structure.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pgenlib
from scipy import sparse

from rvsel.core.arrays import Ints

_CHROMOSOME_MEGABASES = (
    *(248, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135),
    *(133, 114, 107, 102, 90, 83, 80, 59, 64, 47, 51),
)
LOCUS_COUNT = 500
RELATED_FRACTION = 0.3  # of the samples, as in UK Biobank
_PANEL_BASES = 1_000_000
_MORGANS_PER_BASE = 1.2e-8
_ADMIXTURE_GENERATIONS = 6
_BASES_PER_VARIANT = 10
_CALLS_PER_BATCH = 2**24
_MISSING_CALL = -9


class FamilyTemplate(NamedTuple):
    """Members are numbered with the founders first, and parents before their children."""

    founder_count: int
    parents: tuple[tuple[int, int], ...]  # of the other members
    genotyped: tuple[int, ...]  # a member who occurs twice is a pair of identical twins

    @functools.cache  # noqa: B019 (templates are constants)
    def compute_kinship(self, first: int, second: int) -> float:
        first, second = sorted((first, second))
        if first == second:
            return 0.5
        if second < self.founder_count:
            return 0.0
        return sum(self.compute_kinship(first, parent) for parent in self.parents[second - self.founder_count]) / 2


_COUSIN_PARENTS = ((0, 1), (0, 1), (2, 4), (3, 5))
FAMILY_TEMPLATES = (
    FamilyTemplate(2, ((0, 1),), (0, 2)),  # a parent and a child
    FamilyTemplate(2, ((0, 1),) * 2, (2, 3)),  # siblings
    FamilyTemplate(3, ((0, 1), (0, 2)), (3, 4)),  # half siblings
    FamilyTemplate(3, ((0, 1), (0, 1), (2, 3)), (4, 5)),  # an aunt and a niece
    FamilyTemplate(3, ((0, 1), (2, 3)), (0, 4)),  # a grandparent and a grandchild
    FamilyTemplate(4, _COUSIN_PARENTS, (6, 7)),  # cousins
    FamilyTemplate(4, _COUSIN_PARENTS, (0, 1, 2, 4, 5, 6, 7)),  # three generations
    FamilyTemplate(2, ((0, 1),) * 3, (2, 3, 4, 4)),  # a sibship with twins
)
_UNRELATED = FamilyTemplate(1, (), (0,))


class HaplotypePanel(NamedTuple):
    alleles: sparse.csr_array  # variants by haplotypes
    population: Ints  # of each haplotype


class AncestryGroup(NamedTuple):
    """The founders' two haplotypes each come from one of the listed populations, in tracts, with equal probability."""

    fraction: float  # of the samples
    maternal_populations: tuple[int, ...]
    paternal_populations: tuple[int, ...]


@dataclass(frozen=True)
class Pedigree:
    """Individuals are numbered with the founders first."""

    groups: Sequence[AncestryGroup]
    founder_group: Ints
    parents: Ints  # shape (non-founders, 2)
    genotyped: Ints  # the individual of each sample
    kinship_by_pair: dict[tuple[int, int], float]  # of the related pairs of samples, with the smaller index first


def draw_pedigree(
    sample_count: int, related_fraction: float, groups: Sequence[AncestryGroup], rng: np.random.Generator
) -> Pedigree:
    """`related_fraction` of each group's samples are in families, which follow `FAMILY_TEMPLATES` in turn."""
    families = []
    bounds = np.rint(np.cumsum([0, *(group.fraction for group in groups)]) * sample_count).astype(int)
    template_index = 0
    for group_index, group_size in enumerate(np.diff(bounds).tolist()):
        related_count = 0
        while True:
            template = FAMILY_TEMPLATES[template_index % len(FAMILY_TEMPLATES)]
            if related_count + len(template.genotyped) > related_fraction * group_size:
                break
            families.append((group_index, template))
            related_count += len(template.genotyped)
            template_index += 1
        families += [(group_index, _UNRELATED)] * (group_size - related_count)

    founder_count = sum(template.founder_count for _, template in families)
    sample_order = rng.permutation(sample_count).tolist()
    founder_group = []
    parents = []
    genotyped = np.empty(sample_count, np.int64)
    kinship_by_pair = {}
    for group_index, template in families:
        first_child = founder_count + len(parents)
        individuals = [
            *range(len(founder_group), len(founder_group) + template.founder_count),
            *range(first_child, first_child + len(template.parents)),
        ]
        founder_group += [group_index] * template.founder_count
        parents += [(individuals[father], individuals[mother]) for father, mother in template.parents]
        member_by_sample = {sample_order.pop(): member for member in template.genotyped}
        for sample, member in member_by_sample.items():
            genotyped[sample] = individuals[member]
            for other_sample, other_member in member_by_sample.items():
                if sample < other_sample and (kinship := template.compute_kinship(member, other_member)):
                    kinship_by_pair[sample, other_sample] = kinship
    return Pedigree(groups, np.array(founder_group), np.array(parents, int).reshape(-1, 2), genotyped, kinship_by_pair)


def iterate_loci(
    panel: HaplotypePanel, pedigree: Pedigree, locus_count: int, variant_count: int, rng: np.random.Generator
) -> Iterator[tuple[int, int, sparse.csr_array]]:
    """Yield the chromosome, the position and the allele counts (variants by samples) of evenly spaced loci."""
    chromosome_starts = np.cumsum([0, *_CHROMOSOME_MEGABASES]) * 10**6
    spacing = chromosome_starts[-1] // locus_count
    piece_size = variant_count // locus_count
    piece_count = panel.alleles.shape[0] // piece_size
    pools = [np.flatnonzero(panel.population == population) for population in range(panel.population.max() + 1)]
    ancestry = np.zeros((len(pedigree.founder_group), 2), np.int64)
    inherited_side = np.zeros(pedigree.parents.shape, np.int64)
    sample_count = len(pedigree.genotyped)
    last_chromosome = 0
    for locus in range(locus_count):
        axis_position = locus * spacing + spacing // 2
        chromosome = int(np.searchsorted(chromosome_starts, axis_position, "right"))
        morgans = spacing * _MORGANS_PER_BASE if chromosome == last_chromosome else np.inf
        last_chromosome = chromosome
        inherited_side ^= rng.random(inherited_side.shape) < -np.expm1(-2 * morgans) / 2
        _redraw_ancestry(ancestry, pedigree, -np.expm1(-_ADMIXTURE_GENERATIONS * morgans), rng)
        haplotypes = _drop_haplotypes(pools, ancestry, pedigree.parents, inherited_side, rng)[pedigree.genotyped]
        selection = sparse.csr_array(
            (np.ones(2 * sample_count, np.int8), (haplotypes.ravel(), np.arange(2 * sample_count) // 2)),
            shape=(len(panel.population), sample_count),
        )
        first_variant = locus % piece_count * piece_size
        position = int(axis_position - chromosome_starts[chromosome - 1]) + 1
        yield chromosome, position, panel.alleles[first_variant : first_variant + piece_size] @ selection


def _redraw_ancestry(ancestry: Ints, pedigree: Pedigree, probability: float, rng: np.random.Generator) -> None:
    for group_index, group in enumerate(pedigree.groups):
        founders = np.flatnonzero(pedigree.founder_group == group_index)
        for side, populations in enumerate(group[1:]):
            redrawn = founders[rng.random(len(founders)) < probability]
            ancestry[redrawn, side] = rng.choice(populations, len(redrawn))


def _drop_haplotypes(
    pools: list[Ints], ancestry: Ints, parents: Ints, inherited_side: Ints, rng: np.random.Generator
) -> Ints:
    """Return the two panel haplotypes of every individual."""
    haplotypes = np.zeros((len(ancestry) + len(parents), 2), np.int64)
    for population, pool in enumerate(pools):
        is_member = ancestry == population
        haplotypes[: len(ancestry)][is_member] = rng.choice(pool, is_member.sum(), replace=False)
    for _ in range(2):  # the templates have two generations below the founders
        haplotypes[len(ancestry) :] = haplotypes[parents, inherited_side]
    return haplotypes


def write_loci(
    prefix: str,
    loci: Iterator[tuple[int, int, sparse.csr_array]],
    shape: tuple[int, int],
    missing_fraction: float,
    rng: np.random.Generator,
) -> None:
    """Write PREFIX.pgen, .pvar and .psam, without a pedigree. `shape` is the total number of variants and samples."""
    variant_count, sample_count = shape
    buffer = np.zeros((max(1, _CALLS_PER_BATCH // sample_count), sample_count), np.int8)
    flat_buffer = buffer.ravel()  # a view
    Path(f"{prefix}.psam").write_text("".join(["#IID\n", *(f"s{index}\n" for index in range(sample_count))]))
    writer = pgenlib.PgenWriter(f"{prefix}.pgen".encode(), sample_count, variant_count, nonref_flags=False)
    with writer, Path(f"{prefix}.pvar").open("w") as pvar_file:
        pvar_file.write("#CHROM\tPOS\tID\tREF\tALT\n")
        for chromosome, position, allele_counts in loci:
            positions = position + _BASES_PER_VARIANT * np.arange(allele_counts.shape[0])
            pvar_file.write("".join([f"{chromosome}\t{value}\t.\tA\tG\n" for value in positions.tolist()]))
            for start in range(0, allele_counts.shape[0], len(buffer)):
                batch = allele_counts[start : start + len(buffer)].tocoo()
                call_count = batch.shape[0] * sample_count
                carrier_indexes = batch.row.astype(np.int64) * sample_count + batch.col
                missing_indexes = rng.integers(call_count, size=rng.poisson(missing_fraction * call_count))
                flat_buffer[carrier_indexes] = batch.data
                flat_buffer[missing_indexes] = _MISSING_CALL
                writer.append_biallelic_batch(buffer[: batch.shape[0]])
                flat_buffer[carrier_indexes] = 0
                flat_buffer[missing_indexes] = 0


def simulate_panel(
    haplotype_counts: Sequence[int], sequence_length: int, max_frequency: float, seed: int
) -> HaplotypePanel:
    """Simulate three growing continental populations and a small isolate, with these numbers of haplotypes.

    The first two diverged 1,000 generations ago, and both from the third 2,500 generations ago. The isolate split from
    the first 40 generations ago. Variants whose frequency exceeds `max_frequency` are omitted.
    """
    import msprime

    demography = msprime.Demography()
    for name, ancient_size in (("first", 5000), ("second", 4000), ("third", 14000)):
        demography.add_population(name=name, initial_size=1e6, growth_rate=0.0195)
        demography.add_population_parameters_change(230, population=name, growth_rate=0, initial_size=ancient_size)
    demography.add_population(name="isolate", initial_size=2000)
    for time, source, destination in ((40, "isolate", "first"), (1000, "second", "first"), (2500, "first", "third")):
        demography.add_mass_migration(time, source=source, dest=destination, proportion=1)
    demography.sort_events()
    samples = [msprime.SampleSet(count, index, ploidy=1) for index, count in enumerate(haplotype_counts) if count]
    ancestry = msprime.sim_ancestry(
        samples, demography=demography, sequence_length=sequence_length, recombination_rate=1e-8, random_seed=seed
    )
    mutated = msprime.sim_mutations(ancestry, rate=1.4e-8, model=msprime.BinaryMutationModel(), random_seed=seed)
    carriers = []
    for tree in mutated.trees(sample_lists=True):
        for site in tree.sites():
            node = site.mutations[0].node
            if tree.num_samples(node) <= max_frequency * mutated.num_samples:
                carriers.append(np.fromiter(tree.samples(node), np.int32))
    population = np.repeat(np.arange(len(haplotype_counts)), haplotype_counts)
    return build_panel(carriers, population)


def build_panel(carriers: list[Ints], population: Ints) -> HaplotypePanel:
    """`carriers` has the haplotypes of each variant."""
    offsets = np.cumsum([0, *map(len, carriers)])
    entries = (np.ones(offsets[-1], np.int8), np.concatenate(carriers), offsets)
    return HaplotypePanel(sparse.csr_array(entries, shape=(len(carriers), len(population))), population)


def count_required_haplotypes(pedigree: Pedigree, population_count: int) -> list[int]:
    """Return the most haplotypes that the founders can draw from each population at one locus."""
    counts = np.zeros(population_count, np.int64)
    for group, founder_count in zip(pedigree.groups, np.bincount(pedigree.founder_group), strict=True):
        for populations in group[1:]:
            counts[list(set(populations))] += founder_count
    return counts.tolist()


# The populations are those of `simulate_panel`.
SINGLE_ANCESTRY = (AncestryGroup(1, (0,), (0,)),)
MIXED_ANCESTRY = (
    AncestryGroup(0.7, (0,), (0,)),
    AncestryGroup(0.1, (1,), (1,)),
    AncestryGroup(0.1, (2,), (2,)),
    AncestryGroup(0.02, (3,), (3,)),
    AncestryGroup(0.06, (0, 2), (0, 2)),
    AncestryGroup(0.02, (0,), (2,)),  # one parent from each of two continents
)


def write_simulated_cohort(
    prefix: str, pedigree: Pedigree, *, variant_count: int, max_frequency: float, missing_fraction: float, seed: int
) -> None:
    """Write the .pgen fileset of `pedigree` from a coalescent panel. `variant_count` is rounded down to whole loci."""
    rng = np.random.default_rng(seed)
    panel = simulate_panel(count_required_haplotypes(pedigree, 4), _PANEL_BASES, max_frequency, seed)
    loci = iterate_loci(panel, pedigree, LOCUS_COUNT, variant_count, rng)
    shape = (variant_count // LOCUS_COUNT * LOCUS_COUNT, len(pedigree.genotyped))
    write_loci(prefix, loci, shape, missing_fraction, rng)
