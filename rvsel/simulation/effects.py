"""Draw a region's causal variants and their effects, by the design of the forward selection or the CCRS paper."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.simulation.population import compute_entry_variants

# The numbers of (risk, protective) variants among a gene's 15, in the forward selection paper.
FORWARD_CAUSAL_COUNTS = ((5, 0), (3, 2), (5, 5))

CORRELATED_R2 = 0.2  # two variants are correlated if their r^2 is at least this
UNCORRELATED_R2 = 0.05  # and uncorrelated if it is below this


class CcrsEffectModel(NamedTuple):
    correlated_fraction: float  # of a region's variants: causal, and correlated with a neutral variant
    uncorrelated_fraction: float  # of a region's variants: causal, and uncorrelated with every other variant
    min_effect_size: float  # absolute effects are uniform between this and 1
    has_both_signs: bool


CCRS_MODELS = {
    1: CcrsEffectModel(correlated_fraction=0.1, uncorrelated_fraction=0, min_effect_size=1, has_both_signs=False),
    2: CcrsEffectModel(correlated_fraction=0.1, uncorrelated_fraction=0, min_effect_size=1, has_both_signs=True),
    3: CcrsEffectModel(correlated_fraction=0, uncorrelated_fraction=0.1, min_effect_size=1, has_both_signs=False),
    4: CcrsEffectModel(correlated_fraction=0, uncorrelated_fraction=0.1, min_effect_size=1, has_both_signs=True),
    5: CcrsEffectModel(correlated_fraction=0.1, uncorrelated_fraction=0.1, min_effect_size=0.5, has_both_signs=False),
    6: CcrsEffectModel(correlated_fraction=0.1, uncorrelated_fraction=0.1, min_effect_size=0.5, has_both_signs=True),
}


def draw_forward_effects(
    rng: np.random.Generator, maf: Floats, *, risk_count: int, protective_count: int, gamma: float
) -> Floats:
    """Return each variant's effect: plus or minus `gamma` |log10 `maf`| for random causal variants, and otherwise 0."""
    neutral_count = len(maf) - risk_count - protective_count
    signs = np.repeat([1, -1, 0], [risk_count, protective_count, neutral_count])
    return rng.permutation(signs) * gamma * np.abs(np.log10(maf))


def draw_ccrs_effects(rng: np.random.Generator, r2: Floats, model: int) -> Floats | None:
    """Return each variant's effect under `CCRS_MODELS[model]`, given `r2` from `compute_squared_correlations`.

    Return None if the region has too few correlated or uncorrelated variants for the model.
    """
    effect_model = CCRS_MODELS[model]
    variant_count = len(r2)
    correlated_count = _count_causal_variants(effect_model.correlated_fraction, variant_count)
    uncorrelated_count = _count_causal_variants(effect_model.uncorrelated_fraction, variant_count)
    random_order = rng.permutation(variant_count)
    is_uncorrelated = r2.max(axis=1) < UNCORRELATED_R2
    uncorrelated_variants = random_order[is_uncorrelated[random_order]][:uncorrelated_count]
    correlated_variants = _select_correlated_variants(r2, random_order, correlated_count)
    causal_variants = [*correlated_variants, *uncorrelated_variants]
    if len(causal_variants) < correlated_count + uncorrelated_count:
        return None
    effects = np.zeros(variant_count)
    effects[causal_variants] = rng.uniform(effect_model.min_effect_size, 1, len(causal_variants))
    if effect_model.has_both_signs:
        effects[causal_variants] *= rng.choice([-1, 1], len(causal_variants))
    return effects


def compute_squared_correlations(carriers: Carriers, sample_count: int) -> Floats:
    """Return r^2 between the doses of each pair of variants, with 0 on the diagonal. A missing call has dose 0."""
    from scipy.sparse import csr_array

    variant_count = len(carriers.mean_dose)
    doses = csr_array(
        (carriers.dose.astype(np.float64), carriers.sample, carriers.start), shape=(variant_count, sample_count)
    )
    # `sum_rows` subtracts cumulative sums, whose rounding of dosages would depend on the preceding variants.
    dose_sums = np.bincount(compute_entry_variants(carriers), weights=carriers.dose, minlength=variant_count)
    cross_products = (doses @ doses.T).toarray() - np.outer(dose_sums, dose_sums) / sample_count
    denominators = np.outer(cross_products.diagonal(), cross_products.diagonal())
    r2 = np.divide(cross_products**2, denominators, out=np.zeros_like(denominators), where=denominators > 0)
    np.fill_diagonal(r2, 0)
    return r2


def _count_causal_variants(fraction: float, variant_count: int) -> int:
    """Return `fraction` of `variant_count`, rounded, and at least 1 unless `fraction` is 0."""
    return max(1, round(fraction * variant_count)) if fraction else 0


def _select_correlated_variants(r2: Floats, order: Ints, max_count: int) -> list[int]:
    """Greedily select causal variants in `order`, such that each remains correlated with a neutral variant."""
    is_correlated = r2 >= CORRELATED_R2
    neutral_partner_counts = is_correlated.sum(axis=1)
    causal_variants: list[int] = []
    for variant in order[neutral_partner_counts[order] > 0]:
        if len(causal_variants) == max_count:
            break
        remaining_partner_counts = neutral_partner_counts - is_correlated[variant]
        if remaining_partner_counts[[*causal_variants, variant]].all():
            causal_variants.append(variant)
            neutral_partner_counts = remaining_partner_counts
    return causal_variants
