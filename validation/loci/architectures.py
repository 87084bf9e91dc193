"""Genetic architectures. Each function draws one trait's effects: one for each variant, in residual SDs an allele."""

import math
from collections.abc import Callable

import numpy as np

from rvsel.core.arrays import Floats, Ints
from validation.loci.cohorts import UNMASKED_LABEL, Cohort

Architecture = Callable[[Cohort, np.random.Generator], Floats]

_REFERENCE_SAMPLE_COUNT = 2504
_REFERENCE_EFFECT_SCALE = 0.55  # of abs(log10 MAF)
_REFERENCE_COMMON_VARIANCE = 0.08 / 0.92  # relative to the residual variance
_MIN_COMMON_MAF = 0.05
_RISK_PROBABILITY = 0.8
_NEIGHBOUR_COUNT = 100
_CAUSAL_NEIGHBOUR_COUNT = 4
_CAUSAL_SINGLETON_COUNT = 36
_GENE_CAUSAL_FRACTION = 0.1
_WEAK_GENE_SCALE = 0.6
_MIN_UNMASKED_MAC = 15


def compute_rare_effects(cohort: Cohort, variants: Ints) -> Floats:
    """Return positive effects proportional to abs(log10 MAF). A singleton's is 2.03 at every sample count."""
    scale = _REFERENCE_EFFECT_SCALE * math.log(2 * _REFERENCE_SAMPLE_COUNT) / math.log(2 * cohort.sample_count)
    effects = np.zeros(len(cohort.maf))
    effects[variants] = -scale * np.log10(cohort.maf[variants])
    return effects


def draw_no_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    return np.zeros(len(cohort.maf))


def draw_neighbour_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    rare_variants = np.flatnonzero(cohort.is_rare)
    start = rng.integers(len(rare_variants) - _NEIGHBOUR_COUNT)
    neighbours = rare_variants[start : start + _NEIGHBOUR_COUNT]
    return _draw_signed_effects(cohort, rng.choice(neighbours, _CAUSAL_NEIGHBOUR_COUNT, replace=False), rng)


def draw_common_effect(cohort: Cohort, rng: np.random.Generator) -> Floats:
    """The variant's variance is inversely proportional to the sample count, so its expected z-score is constant."""
    variant = rng.choice(np.flatnonzero(cohort.maf > _MIN_COMMON_MAF))
    variance = _REFERENCE_COMMON_VARIANCE * _REFERENCE_SAMPLE_COUNT / cohort.sample_count
    effects = np.zeros(len(cohort.maf))
    effects[variant] = rng.choice([-1, 1]) * math.sqrt(variance / cohort.allele_counts[[variant]].toarray().var())
    return effects


def draw_neighbour_and_common_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    return draw_neighbour_effects(cohort, rng) + draw_common_effect(cohort, rng)


def draw_gene_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    variants = _draw_masked_gene(cohort, rng)
    causal_count = round(_GENE_CAUSAL_FRACTION * len(variants))
    return _draw_signed_effects(cohort, rng.choice(variants, causal_count, replace=False), rng)


def draw_weak_gene_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    return _WEAK_GENE_SCALE * draw_gene_effects(cohort, rng)


def draw_gene_and_common_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    return draw_gene_effects(cohort, rng) + draw_common_effect(cohort, rng)


def draw_singleton_effects(cohort: Cohort, rng: np.random.Generator) -> Floats:
    variants = _draw_masked_gene(cohort, rng)
    singletons = variants[cohort.mac[variants] == 1]
    return compute_rare_effects(cohort, rng.permutation(singletons)[:_CAUSAL_SINGLETON_COUNT])


def draw_unmasked_effect(cohort: Cohort, rng: np.random.Generator) -> Floats:
    """The causal variant lies in a gene, and neither it nor a duplicate of it is in a mask."""
    variants = np.concatenate(list(cohort.genes.values()))
    masked_groups = cohort.groups[variants[cohort.labels[variants] != UNMASKED_LABEL]]
    is_eligible = ~np.isin(cohort.groups[variants], masked_groups) & (cohort.mac[variants] >= _MIN_UNMASKED_MAC)
    return compute_rare_effects(cohort, rng.choice(variants[is_eligible], 1))


def _draw_masked_gene(cohort: Cohort, rng: np.random.Generator) -> Ints:
    """Return the variants of a random gene's widest mask."""
    variants = cohort.genes[rng.choice(list(cohort.genes))]
    return variants[cohort.labels[variants] != UNMASKED_LABEL]


def _draw_signed_effects(cohort: Cohort, variants: Ints, rng: np.random.Generator) -> Floats:
    effects = compute_rare_effects(cohort, variants)
    effects[variants] *= np.where(rng.random(len(variants)) < _RISK_PROBABILITY, 1, -1)
    return effects
