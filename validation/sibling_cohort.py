"""Simulate a cohort of siblings with a polygenic trait and no causal rare variant."""

import hashlib
from pathlib import Path

import numpy as np
import pgenlib

from rvsel.simulation.population import draw_wright_frequencies

FAMILY_COUNT = 500
SIBLINGS_PER_FAMILY = 4
GENE_COUNT = 1000
RARE_VARIANTS_PER_GENE = 10
COMMON_VARIANTS_PER_GENE = 3
HERITABILITY = 0.6
PREVALENCE = 0.3
TRAIT_NAMES = ("quantitative", "binary")

_CHROMOSOME_COUNT = 10
_SAMPLE_COUNT = FAMILY_COUNT * SIBLINGS_PER_FAMILY
_VARIANTS_PER_GENE = RARE_VARIANTS_PER_GENE + COMMON_VARIANTS_PER_GENE
_VARIANT_COUNT = GENE_COUNT * _VARIANTS_PER_GENE
_HAPLOTYPES_PER_FAMILY = 4  # two in each parent


def write_cohort(directory: Path) -> str:
    """Write cohort.pgen, .pvar and .psam, traits.txt and genes.setlist, and return a digest of their content."""
    rng = np.random.default_rng(5)
    allele_counts = np.stack([_draw_gene(rng) for _ in range(GENE_COUNT)])
    text_by_file = {
        "cohort.pvar": _format_variant_table(),
        "cohort.psam": _format_sample_table(),
        "genes.setlist": _format_set_list(),
        "traits.txt": _draw_trait_table(rng, allele_counts[:, RARE_VARIANTS_PER_GENE:]),
    }
    for file_name, text in text_by_file.items():
        (directory / file_name).write_text(text)
    with pgenlib.PgenWriter(
        bytes(directory / "cohort.pgen"), _SAMPLE_COUNT, _VARIANT_COUNT, nonref_flags=False
    ) as file:
        file.append_biallelic_batch(np.ascontiguousarray(allele_counts.reshape(-1, _SAMPLE_COUNT)))
    content = allele_counts.tobytes() + "".join(text_by_file.values()).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def _draw_gene(rng: np.random.Generator) -> np.ndarray:
    """Return allele counts, variants by samples, with the rare variants first. There is no recombination."""
    rare_frequencies = draw_wright_frequencies(rng, RARE_VARIANTS_PER_GENE)
    common_frequencies = 0.2 + 0.3 * rng.random(COMMON_VARIANTS_PER_GENE)
    frequencies = np.append(rare_frequencies, common_frequencies)
    haplotypes = rng.random((_VARIANTS_PER_GENE, _HAPLOTYPES_PER_FAMILY * FAMILY_COUNT)) < frequencies[:, None]
    family_indexes = np.arange(_SAMPLE_COUNT) // SIBLINGS_PER_FAMILY
    first_haplotype_by_parent = _HAPLOTYPES_PER_FAMILY * family_indexes + np.array([[0], [2]])
    inherited_haplotypes = first_haplotype_by_parent + (rng.random((2, _SAMPLE_COUNT)) < 0.5)
    return haplotypes[:, inherited_haplotypes].sum(axis=1, dtype=np.int8)


def _draw_trait_table(rng: np.random.Generator, common_allele_counts: np.ndarray) -> str:
    """`common_allele_counts` is genes by variants by samples."""
    effects = rng.standard_normal((GENE_COUNT, COMMON_VARIANTS_PER_GENE))
    polygenic_score = np.einsum("gv,gvs->s", effects, common_allele_counts)
    genetic_value = HERITABILITY**0.5 * (polygenic_score - polygenic_score.mean()) / polygenic_score.std()
    age, noise = rng.standard_normal((2, _SAMPLE_COUNT))
    liability = genetic_value + (1 - HERITABILITY) ** 0.5 * noise + age / 2
    is_case = liability > np.quantile(liability, 1 - PREVALENCE)
    lines = [f"FID IID {' '.join(TRAIT_NAMES)} age\n"]
    for i in range(_SAMPLE_COUNT):
        lines.append(f"f{i // SIBLINGS_PER_FAMILY} s{i} {50 + 10 * liability[i]:.2f} {is_case[i]:d} {age[i]:.2f}\n")
    return "".join(lines)


def _get_chromosome(gene_index: int) -> int:
    return 1 + gene_index * _CHROMOSOME_COUNT // GENE_COUNT


def _format_variant_table() -> str:
    lines = [f"{_get_chromosome(j // _VARIANTS_PER_GENE)}\t{j + 1}\tv{j}\tA\tC\n" for j in range(_VARIANT_COUNT)]
    return "#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines)


def _format_sample_table() -> str:
    lines = [f"f{i // SIBLINGS_PER_FAMILY}\ts{i}\tNA\n" for i in range(_SAMPLE_COUNT)]
    return "#FID\tIID\tSEX\n" + "".join(lines)


def _format_set_list() -> str:
    lines = []
    for gene_index in range(GENE_COUNT):
        first_variant = gene_index * _VARIANTS_PER_GENE
        variant_ids = ",".join(f"v{first_variant + k}" for k in range(RARE_VARIANTS_PER_GENE))
        lines.append(f"g{gene_index} {_get_chromosome(gene_index)} {first_variant + 1} {variant_ids}\n")
    return "".join(lines)
