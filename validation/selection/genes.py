"""Simulate genes with known causal variants."""

import functools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cyvcf2
import numpy as np
from scipy import sparse

from rvsel.association.skat import compute_normal_skat_log_p
from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.models.base import NullModel
from rvsel.models.design import Design, make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.simulation.population import draw_independent_genotypes, draw_wright_frequencies
from validation.fitted_region import FittedRegion, make_fitted_region
from validation.real_data import RARE_MAX_MAF, get_vcf_path
from validation.selection.settings import GeneSetting

SCREEN_THRESHOLD = 0.05

_REAL_SAMPLE_COUNT = 2504
_COVARIATE_EFFECTS = (-0.25, 0.5, 0.5)
_MAF_EXPONENTS = {"equal variance": -0.5, "rising": 0.15}  # of the effect size; 0 for the other distributions


@dataclass(frozen=True)
class SimulatedGene:
    draw_index: int
    region: FittedRegion
    effects: Floats  # by variant

    @property
    def is_causal(self) -> Bools:
        """By duplicate group."""
        return np.bincount(self._group_indexes, self.effects != 0) > 0

    @property
    def is_protective(self) -> Bools:
        """By duplicate group."""
        return np.bincount(self._group_indexes, self.effects) < 0

    @property
    def _group_indexes(self) -> Ints:
        variants = self.region.statistics.variants
        return np.searchsorted(variants.candidate_indexes, variants.first_duplicate)


def iterate_screened_genes(setting: GeneSetting, draw_count: int, data_directory: Path) -> Iterator[SimulatedGene]:
    """Yield the genes that pass the screen, among the first `draw_count` of `setting`."""
    for draw_index in range(draw_count):
        gene = draw_gene(setting, draw_index, data_directory)
        if is_significant_in_screen(gene.region):
            yield gene


def draw_gene(setting: GeneSetting, draw_index: int, data_directory: Path) -> SimulatedGene:
    rng = make_generator(setting, draw_index)
    doses, maf = draw_genotypes(setting, rng, data_directory)
    effects = _draw_effects(setting, maf, rng)
    model = draw_null_model(setting, doses @ effects, rng)
    return SimulatedGene(draw_index, make_region(doses, model), effects)


def make_generator(setting: GeneSetting, *seed_suffix: int) -> np.random.Generator:
    """The seed depends on `setting.name`, so a change to its format changes every gene."""
    return np.random.default_rng([zlib.crc32(setting.name.encode()), *seed_suffix])


def is_significant_in_screen(region: FittedRegion) -> bool:
    return bool(compute_normal_skat_log_p(region.statistics) < np.log(SCREEN_THRESHOLD))


def draw_genotypes(
    setting: GeneSetting, rng: np.random.Generator, data_directory: Path
) -> tuple[sparse.csc_array, Floats]:
    """Return the doses, samples by polymorphic variants, and the frequencies that determine the effect sizes."""
    sample_count = setting.sample_count
    variant_count = setting.variant_count
    if setting.genotype_source == "real":
        cohort_doses = _resample_real_genotypes(sample_count, data_directory)
        start = rng.integers(cohort_doses.shape[1] - variant_count)
        doses = cohort_doses[:, start : start + variant_count]
        return doses, doses.sum(axis=0) / (2 * sample_count)
    if setting.genotype_source == "wright":
        maf = draw_wright_frequencies(rng, variant_count)
    else:  # a growing population: the density is proportional to MAF^-1.5, down to singletons
        maf = rng.uniform(RARE_MAX_MAF**-0.5, (2 * sample_count) ** 0.5, variant_count) ** -2
    carriers = draw_independent_genotypes(rng, sample_count, maf)
    doses = sparse.csc_array(
        (carriers.dose.astype(float), carriers.sample, carriers.start), shape=(sample_count, variant_count)
    )
    is_polymorphic = np.diff(carriers.start) > 0
    return doses[:, is_polymorphic], maf[is_polymorphic]


def compute_effect_scale(setting: GeneSetting, maf: Floats) -> Floats:
    """Return each variant's effect size before random variation: about 2.5 `gamma` at a MAF of 0.3%."""
    if setting.effect_distribution == "paper":
        return setting.gamma * -np.log10(maf)
    exponent = _MAF_EXPONENTS.get(setting.effect_distribution, 0.0)
    return 2.5 * setting.gamma * (maf / 0.003) ** exponent


def draw_null_model(setting: GeneSetting, genetic_values: Floats, rng: np.random.Generator) -> NullModel:
    """Draw a trait that includes `genetic_values`, and fit its null model."""
    covariates, design = _make_covariates(setting.sample_count)
    mean = covariates @ _COVARIATE_EFFECTS + genetic_values
    if setting.prevalence is None:
        return LinearModel.fit_trait(mean + rng.standard_normal(len(mean)), design)
    liability = mean + rng.logistic(size=len(mean))
    is_case = liability > np.quantile(liability, 1 - setting.prevalence)
    return LogisticModel.fit_trait(is_case.astype(float), design)


def make_region(doses: sparse.csc_array, model: NullModel) -> FittedRegion:
    carriers = Carriers(
        start=doses.indptr.astype(np.int64),
        sample=doses.indices.astype(np.int32),
        dose=doses.data.astype(np.float32),
        missing_start=np.zeros(len(doses.indptr), np.int64),
        missing_sample=np.zeros(0, np.int32),
        mean_dose=doses.sum(axis=0) / doses.shape[0],
    )
    return make_fitted_region(carriers, model)


def _draw_effects(setting: GeneSetting, maf: Floats, rng: np.random.Generator) -> Floats:
    """At least one variant is causal."""
    variant_count = len(maf)
    is_causal = np.zeros(variant_count, bool)
    while not is_causal.any():
        is_causal = rng.random(variant_count) < setting.causal_probability
    # All three are drawn in every setting. The stored susieR results depend on this sequence of random numbers.
    multipliers_by_distribution = {
        "normal": np.abs(rng.standard_normal(variant_count)),
        "log-normal": rng.lognormal(0, 0.5, variant_count),
        "uniform": rng.uniform(0.4, 1.6, variant_count),
    }
    multipliers = multipliers_by_distribution.get(setting.effect_distribution, 1.0)
    signs = np.where(rng.random(variant_count) < setting.risk_probability, 1, -1)
    return is_causal * signs * compute_effect_scale(setting, maf) * multipliers


@functools.lru_cache(maxsize=1)
def _make_covariates(sample_count: int) -> tuple[Floats, Design]:
    rng = np.random.default_rng(sample_count)
    sex = rng.integers(2, size=sample_count)
    age = rng.standard_normal(sample_count)
    covariates = np.column_stack([np.ones(sample_count), sex, age])
    return covariates, make_design(covariates, np.arange(sample_count))


@functools.cache
def _read_real_genotypes(data_directory: Path) -> sparse.csc_array:
    """Return the minor allele counts of the variants with a MAF up to `RARE_MAX_MAF`, samples by variants."""
    samples_by_variant = []
    counts_by_variant = []
    for record in cyvcf2.VCF(get_vcf_path(data_directory)):
        alt_counts = (record.genotype.array()[:, :2] == 1).sum(axis=1)
        minor_counts = 2 - alt_counts if alt_counts.mean() > 1 else alt_counts
        if 0 < minor_counts.mean() <= 2 * RARE_MAX_MAF:
            carrier_samples = np.flatnonzero(minor_counts)
            samples_by_variant.append(carrier_samples)
            counts_by_variant.append(minor_counts[carrier_samples].astype(float))
    offsets = np.cumsum([0, *map(len, samples_by_variant)])
    return sparse.csc_array(
        (np.concatenate(counts_by_variant), np.concatenate(samples_by_variant), offsets),
        shape=(_REAL_SAMPLE_COUNT, len(counts_by_variant)),
    )


@functools.lru_cache(maxsize=1)
def _resample_real_genotypes(sample_count: int, data_directory: Path) -> sparse.csc_array:
    """A cohort that is larger than the real one repeats its samples, which preserves their LD."""
    sample_indexes = np.resize(np.random.default_rng(0).permutation(_REAL_SAMPLE_COUNT), sample_count)
    doses = _read_real_genotypes(data_directory).tocsr()[sample_indexes].tocsc()
    doses.sort_indices()
    return doses[:, np.diff(doses.indptr) > 0]
