"""Draw genotypes without missing calls. Haplotypes 2i and 2i + 1 belong to sample i."""

import functools

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.core.grouping import sum_rows
from rvsel.simulation.pedigrees import Families

_WRIGHT_MAF_RANGE = (0.001, 0.01)
_WRIGHT_K = 0.0001
_WRIGHT_SELECTION_COEFFICIENT = 12
_WRIGHT_GRID_INTERVALS = 4000

_LINKED_MAX_MAF = 0.05
_LINKED_VARIANT_FRACTION = 0.3  # of the variants, which arise on haplotypes of an older variant
_MIN_INHERITED_FRACTION = 0.3  # of the older variant's haplotypes, which carry such a variant
# An allele count k has a probability proportional to k to this power. A constant population has -1; recent growth gives
# more singletons.
_ALLELE_COUNT_EXPONENT = -1.5


def draw_wright_frequencies(rng: np.random.Generator, variant_count: int) -> Floats:
    """Draw minor allele frequencies q from 0.001 to 0.01, with the density q^(k-1) (1-q)^(k/3-1) exp(12 (1-q))."""
    cumulative_probabilities, frequencies = _compute_wright_quantiles()
    return np.interp(rng.random(variant_count), cumulative_probabilities, frequencies)


def draw_independent_genotypes(
    rng: np.random.Generator, sample_count: int, frequencies: Floats, families: Families | None = None
) -> Carriers:
    """Draw a variant for each of `frequencies`, in Hardy-Weinberg and linkage equilibrium. It may have no carrier."""
    haplotype_count = 2 * (sample_count if families is None else families.founder_count)
    # With a Poisson number of draws at this rate, each haplotype is drawn at least once with exactly that frequency.
    draw_counts = rng.poisson(-haplotype_count * np.log1p(-frequencies))
    variant = np.repeat(np.arange(len(frequencies)), draw_counts)
    haplotype = rng.integers(haplotype_count, size=len(variant))
    if families is not None:
        variant, haplotype = families.transmit_alleles(rng, variant, haplotype)
    return _convert_alleles_to_carriers(variant, haplotype, sample_count=sample_count, variant_count=len(frequencies))


def draw_linked_genotypes(
    rng: np.random.Generator, sample_count: int, variant_count: int, families: Families | None = None
) -> Carriers:
    """Draw one region, in which some variants arise on the haplotypes of another. Some founder carries each variant."""
    haplotype_count = 2 * (sample_count if families is None else families.founder_count)
    max_allele_count = max(1, int(haplotype_count * _LINKED_MAX_MAF))
    weights = np.arange(1, max_allele_count + 1) ** _ALLELE_COUNT_EXPONENT
    allele_counts = 1 + rng.choice(max_allele_count, variant_count, p=weights / weights.sum())
    haplotypes_by_variant: list[Ints] = []
    for allele_count in allele_counts:
        if haplotypes_by_variant and rng.random() < _LINKED_VARIANT_FRACTION:
            older_variant = rng.integers(len(haplotypes_by_variant))
            older_haplotypes = rng.permutation(haplotypes_by_variant[older_variant])
            inherited_count = 1 + int(rng.uniform(_MIN_INHERITED_FRACTION, 1) * len(older_haplotypes))
            haplotypes_by_variant.append(older_haplotypes[:inherited_count])
        else:
            haplotypes_by_variant.append(rng.choice(haplotype_count, allele_count, replace=False))
    variant = np.repeat(rng.permutation(variant_count), [len(haplotypes) for haplotypes in haplotypes_by_variant])
    haplotype = np.concatenate(haplotypes_by_variant)
    if families is not None:
        variant, haplotype = families.transmit_alleles(rng, variant, haplotype)
    return _convert_alleles_to_carriers(variant, haplotype, sample_count=sample_count, variant_count=variant_count)


def subset_samples(carriers: Carriers, is_included: Bools) -> Carriers:
    """Return the genotypes of the samples with `is_included`. `carriers` must have hard calls and none missing."""
    is_entry_included = is_included[carriers.sample]
    new_sample_indexes = np.cumsum(is_included) - 1
    return _build_carriers(
        variant=compute_entry_variants(carriers)[is_entry_included],
        sample=new_sample_indexes[carriers.sample[is_entry_included]],
        dose=carriers.dose[is_entry_included],
        sample_count=int(is_included.sum()),
        variant_count=len(carriers.mean_dose),
    )


def compute_entry_variants(carriers: Carriers) -> Ints:
    """Return the variant index of each entry of `carriers.sample`."""
    return np.repeat(np.arange(len(carriers.mean_dose)), np.diff(carriers.start))


@functools.cache
def _compute_wright_quantiles() -> tuple[Floats, Floats]:
    """Return cumulative probabilities of Wright's distribution, and the frequencies at which they are reached."""
    edges = np.linspace(*_WRIGHT_MAF_RANGE, _WRIGHT_GRID_INTERVALS + 1)
    q = (edges[1:] + edges[:-1]) / 2
    density = q ** (_WRIGHT_K - 1) * (1 - q) ** (_WRIGHT_K / 3 - 1) * np.exp(_WRIGHT_SELECTION_COEFFICIENT * (1 - q))
    return np.append(0, density.cumsum() / density.sum()), edges


def _convert_alleles_to_carriers(variant: Ints, haplotype: Ints, *, sample_count: int, variant_count: int) -> Carriers:
    """Convert minor alleles, given as pairs (variant, haplotype) in any order. A repeated pair counts once."""
    allele_keys = np.sort(variant * 2 * sample_count + haplotype)
    is_distinct = np.diff(allele_keys, prepend=-1) > 0
    call_keys, dose = np.unique(allele_keys[is_distinct] // 2, return_counts=True)
    return _build_carriers(
        variant=call_keys // sample_count,
        sample=call_keys % sample_count,
        dose=dose,
        sample_count=sample_count,
        variant_count=variant_count,
    )


def _build_carriers(
    *, variant: Ints, sample: Ints, dose: np.ndarray, sample_count: int, variant_count: int
) -> Carriers:
    """Build carriers from entries that are sorted by `variant` and then by `sample`, with whole numbers in `dose`."""
    start = np.searchsorted(variant, np.arange(variant_count + 1))
    return Carriers(
        start=start,
        sample=sample.astype(np.int32),
        dose=dose.astype(np.float32),
        missing_start=np.zeros(variant_count + 1, np.int64),
        missing_sample=np.empty(0, np.int32),
        mean_dose=sum_rows(dose, start) / sample_count,
    )
