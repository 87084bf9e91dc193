"""Draw whole data sets as arrays: genotypes, effects, covariates and a trait."""

from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, join_carriers
from rvsel.core.follow_up import FollowUp
from rvsel.errors import UsageError
from rvsel.simulation.effects import compute_squared_correlations, draw_ccrs_effects, draw_forward_effects
from rvsel.simulation.pedigrees import Families
from rvsel.simulation.population import (
    compute_entry_variants,
    draw_independent_genotypes,
    draw_linked_genotypes,
    draw_wright_frequencies,
    subset_samples,
)
from rvsel.simulation.survival import convert_to_exposure, draw_events

COVARIATE_NAMES = ("u1", "u2")
_COVARIATE_EFFECT = 0.5
_MAX_CCRS_GENE_ATTEMPTS = 200


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The parameters of a simulation, named as in `rvsel.Simulation`.

    The defaults are one gene of the forward selection paper.
    """

    samples: int = 1000
    genes: int = 1
    causal_genes: int = 1
    gene_size: int = 15  # variants in each gene
    ccrs_model: int | None = None  # a key of `CCRS_MODELS`; if given, `risk`, `protective` and `gamma` are ignored
    risk: int = 3
    protective: int = 2
    gamma: float = 0.3
    outcome: str = "quantitative"  # or "case-control", "binary" or "survival"
    prevalence: float = 0.1
    relatives: float = 0.0
    pedigree: str = "siblings"  # a key of `PEDIGREES`
    heritability: float = 0.6

    @property
    def families(self) -> Families | None:
        return Families.from_fraction(self.pedigree, self.relatives, self.samples) if self.relatives else None


@dataclass(frozen=True)
class Replicate:
    """One simulated data set."""

    carriers: Carriers
    effects: Floats  # of each variant's minor allele, on the quantitative trait
    covariates: Floats  # samples by `COVARIATE_NAMES`, without an intercept
    trait: Floats  # quantitative; or 1 for a case or an event, 0 for a control or censoring, and otherwise NaN
    follow_up: FollowUp | None = None  # of a survival outcome


def draw_replicate(rng: np.random.Generator, scenario: Scenario) -> Replicate:
    """Draw genotypes, effects, covariates and a trait.

    Parameters
    ----------
    rng
        The source of all randomness.
    scenario
        The size of the cohort, the design of the effects and the type of trait.

    Returns
    -------
    Replicate
        `scenario.samples` samples, each with a trait value, and `scenario.genes * scenario.gene_size` variants. The
        variants of gene g start at the index `g * scenario.gene_size`.
    """
    if scenario.outcome == "case-control":
        # The middle half of the trait's distribution is discarded below.
        scenario = replace(scenario, samples=2 * scenario.samples)
    is_causal_gene = rng.permutation(scenario.genes) < scenario.causal_genes
    draw_gene = _draw_forward_gene if scenario.ccrs_model is None else _draw_ccrs_gene
    genes = [draw_gene(rng, scenario, is_causal) for is_causal in is_causal_gene]
    carriers_by_gene, effects_by_gene = zip(*genes, strict=True)
    replicate = draw_trait(rng, join_carriers(carriers_by_gene), np.concatenate(effects_by_gene), scenario)
    has_trait_value = ~np.isnan(replicate.trait)
    if has_trait_value.all():
        return replicate
    return Replicate(
        carriers=subset_samples(replicate.carriers, has_trait_value),
        effects=replicate.effects,
        covariates=replicate.covariates[has_trait_value],
        trait=replicate.trait[has_trait_value],
    )


def draw_trait(rng: np.random.Generator, carriers: Carriers, effects: Floats, scenario: Scenario) -> Replicate:
    """Draw covariates and a trait for given genotypes: y = 0.5 u1 + 0.5 u2 + doses @ effects + standard normal noise.

    Parameters
    ----------
    rng
        The source of all randomness.
    carriers
        The genotypes of `scenario.samples` samples. A missing call has no effect.
    effects
        Shape (variants,). The change in y for each minor allele.
    scenario
        Its `outcome` and `prevalence` determine how y is converted into the trait. For a survival outcome, y less
        the noise is the log hazard. Its `families` share the fraction `heritability` of the noise.

    Returns
    -------
    Replicate
        All samples. For a case-control outcome, the trait is NaN in the middle half of y.
    """
    sample_count = scenario.samples
    entry_effects = carriers.dose * effects[compute_entry_variants(carriers)]
    genetic_values = np.bincount(carriers.sample, weights=entry_effects, minlength=sample_count)
    u1 = rng.integers(2, size=sample_count)
    u2 = rng.standard_normal(sample_count)
    predictor = _COVARIATE_EFFECT * (u1 + u2) + genetic_values
    noise = rng.standard_normal(sample_count)
    if (families := scenario.families) is not None:
        polygenic_values = families.draw_polygenic_values(rng)
        noise = scenario.heritability**0.5 * polygenic_values + (1 - scenario.heritability) ** 0.5 * noise
    trait = predictor + noise
    follow_up = None
    case_count = min(max(1, round(scenario.prevalence * sample_count)), sample_count - 1)
    if scenario.outcome == "case-control":
        case_count = sample_count // 4
        trait = _assign_case_status(trait, case_count, control_count=sample_count // 2 - case_count)
    elif scenario.outcome == "binary":
        trait = _assign_case_status(trait, case_count, control_count=sample_count - case_count)
    elif scenario.outcome == "survival":
        trait, follow_up = draw_events(rng, predictor, convert_to_exposure(noise), case_count)
    covariates = np.column_stack([u1, u2])
    return Replicate(carriers=carriers, effects=effects, covariates=covariates, trait=trait, follow_up=follow_up)


def draw_effects(rng: np.random.Generator, carriers: Carriers, maf: Floats, scenario: Scenario) -> Floats | None:
    """Draw the effects of one causal region with given genotypes.

    Parameters
    ----------
    rng
        The source of all randomness.
    carriers
        The region's genotypes in `scenario.samples` samples.
    maf
        Shape (variants,). The minor allele frequencies.
    scenario
        The design of the effects.

    Returns
    -------
    numpy.ndarray or None
        Shape (variants,), with 0 for a neutral variant. None if the region lacks the variants that the design needs.
    """
    if scenario.ccrs_model is not None:
        r2 = compute_squared_correlations(carriers, scenario.samples)
        return draw_ccrs_effects(rng, r2, scenario.ccrs_model)
    if len(maf) < scenario.risk + scenario.protective:
        return None
    return draw_forward_effects(
        rng, maf, risk_count=scenario.risk, protective_count=scenario.protective, gamma=scenario.gamma
    )


def _assign_case_status(liability: Floats, case_count: int, control_count: int) -> Floats:
    """Return 1 for the `case_count` highest liabilities, 0 for the `control_count` lowest, and NaN for the rest."""
    unassigned_count = len(liability) - case_count - control_count
    status = np.empty(len(liability))
    status[np.argsort(liability)] = np.repeat([0, np.nan, 1], [control_count, unassigned_count, case_count])
    return status


def _draw_forward_gene(rng: np.random.Generator, scenario: Scenario, is_causal: bool) -> tuple[Carriers, Floats]:
    maf = draw_wright_frequencies(rng, scenario.gene_size)
    carriers = draw_independent_genotypes(rng, scenario.samples, maf, scenario.families)
    effects = draw_forward_effects(
        rng,
        maf,
        risk_count=scenario.risk if is_causal else 0,
        protective_count=scenario.protective if is_causal else 0,
        gamma=scenario.gamma,
    )
    return carriers, effects


def _draw_ccrs_gene(rng: np.random.Generator, scenario: Scenario, is_causal: bool) -> tuple[Carriers, Floats]:
    """Draw a gene's genotypes and effects. A causal gene is redrawn until its correlations fit the model."""
    for _ in range(_MAX_CCRS_GENE_ATTEMPTS):
        carriers = draw_linked_genotypes(rng, scenario.samples, scenario.gene_size, scenario.families)
        if not is_causal:
            return carriers, np.zeros(scenario.gene_size)
        effects = draw_effects(rng, carriers, carriers.mean_dose / 2, scenario)
        if effects is not None:
            return carriers, effects
    raise UsageError(
        f"Regions of this size lack the correlated or uncorrelated variants that model {scenario.ccrs_model} needs. "
        "Raise --samples, or set --variants closer to 50."
    )
