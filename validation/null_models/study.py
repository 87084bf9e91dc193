"""Simulate genes and traits among relatives or with times to event, and test them with the engine's screen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.models.design import make_design
from rvsel.models.kinship_blocks import make_kinship_blocks
from rvsel.models.products import sum_doses_by_sample
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.settings.run import Model
from rvsel.simulation.pedigrees import Families
from rvsel.simulation.population import draw_linked_genotypes, subset_samples
from rvsel.simulation.survival import draw_events
from rvsel.traits.cohort import Trait
from validation.window_screen import make_batch_screen

SAMPLE_COUNT = 6000
HERITABILITY = 0.6
GENE_SIZE = 30  # before the variants without a carrier, or above `MAX_MAF`, are removed
MAX_MAF = 0.01
TESTS = ("p_skat", "p_burden", "p_region")

_COVARIATE_EFFECTS = np.array([0, 0.5, 0.5])
_FRAILTY_SD = np.pi * (HERITABILITY / (1 - HERITABILITY) / 6) ** 0.5  # the rest of a log time is Gumbel noise
_COHORT_LABELS = {"siblings": "Sibships", "extended": "Extended pedigrees", "biobank": "Biobank", None: "Unrelated"}
_BIOBANK_RELATED_FRACTION = 0.3
_DECISIVE_BURDEN_FRACTION = 0.2  # half of the weight of `p_burden` in `p_region`


@dataclass(frozen=True)
class Scenario:
    pedigree: str | None
    trait_type: TraitType
    prevalence: float = 0.05  # of cases or events

    @property
    def name(self) -> str:
        outcome = f"{self.prevalence:.0%} {self.trait_type.outcome_labels[0]}"
        outcome = "quantitative" if self.trait_type is TraitType.QUANTITATIVE else outcome
        return f"{_COHORT_LABELS[self.pedigree]}, {outcome}"

    @property
    def families(self) -> Families | None:
        if self.pedigree is None:
            return None
        related_fraction = _BIOBANK_RELATED_FRACTION if self.pedigree == "biobank" else 1
        return Families.from_fraction(self.pedigree, related_fraction, SAMPLE_COUNT)


@dataclass(frozen=True)
class Study:
    """One cohort with its genes. Traits are drawn for all of its samples."""

    scenario: Scenario
    genes: list[Carriers]
    covariates: Floats

    def draw_trait(self, rng: np.random.Generator, genetic_values: Floats | float = 0.0) -> Trait:
        """A time to event has a log-normal frailty, which is not the distribution that rvsel's model assumes."""
        scenario = self.scenario
        families = scenario.families
        predictor = self.covariates @ _COVARIATE_EFFECTS + genetic_values
        polygenic_values = np.zeros(SAMPLE_COUNT) if families is None else families.draw_polygenic_values(rng)
        case_count = round(scenario.prevalence * SAMPLE_COUNT)
        if scenario.trait_type is TraitType.SURVIVAL:
            log_hazard = predictor + _FRAILTY_SD * polygenic_values
            status, follow_up = draw_events(rng, log_hazard, rng.exponential(size=SAMPLE_COUNT), case_count)
            return Trait(scenario.name, status, scenario.trait_type, follow_up=follow_up)
        noise = (1 - HERITABILITY) ** 0.5 * rng.standard_normal(SAMPLE_COUNT)
        values = predictor + HERITABILITY**0.5 * polygenic_values + noise
        if scenario.trait_type is TraitType.BINARY:
            values = (values >= np.sort(values)[-case_count]).astype(np.float64)
        return Trait(scenario.name, values, scenario.trait_type)

    def draw_genetic_values(self, rng: np.random.Generator, gene_indexes: Sequence[int], effect: float) -> Floats:
        """Give half of the variants of each of these genes the `effect`."""
        genes = [self.genes[index] for index in gene_indexes]
        effects = [effect * (rng.random(len(gene.mean_dose)) < 0.5) for gene in genes]
        return np.sum([sum_doses_by_sample(*pair, SAMPLE_COUNT) for pair in zip(genes, effects, strict=True)], axis=0)


def draw_study(rng: np.random.Generator, scenario: Scenario, gene_count: int) -> Study:
    genes = []
    for _ in range(gene_count):
        gene = draw_linked_genotypes(rng, SAMPLE_COUNT, GENE_SIZE, scenario.families)
        genes.append(take_carriers(gene, np.flatnonzero((gene.mean_dose > 0) & (gene.mean_dose <= 2 * MAX_MAF))))
    covariates = [np.ones(SAMPLE_COUNT), rng.integers(2, size=SAMPLE_COUNT), rng.standard_normal(SAMPLE_COUNT)]
    return Study(scenario, genes, np.column_stack(covariates))


class Analysis:
    """A way to analyse a study's traits: in the samples `is_included`, with or without the kinship and the times."""

    def __init__(
        self, study: Study, *, is_included: Bools | None = None, uses_kinship: bool = True, uses_times: bool = True
    ) -> None:
        self._is_included = np.ones(SAMPLE_COUNT, bool) if is_included is None else is_included
        self._uses_times = uses_times
        members = np.flatnonzero(self._is_included)
        sample_key = np.random.default_rng(0).permutation(len(members))
        self._design = make_design(study.covariates[members], sample_key)
        families = study.scenario.families
        self._blocks = None
        if uses_kinship and families is not None:
            self._blocks = make_kinship_blocks(families.compute_relatedness().take_samples(members), sample_key)
        genes = study.genes if is_included is None else [subset_samples(gene, is_included) for gene in study.genes]
        self._screen = make_batch_screen(genes, len(members))

    def compute_log_p(self, trait: Trait, max_level: float, seed: int, gene_indexes: range | None = None) -> Floats:
        """Return `TESTS` by genes. A p-value is final if it is below `max_level`, or above 0.05.

        Calibration only raises a p-value, so it is skipped for the genes whose p-values are all above `max_level`. With
        `gene_indexes`, it is also skipped where the burden alone puts `p_region` below `max_level`.
        """
        model = fit_null_model(self._restrict_trait(trait), self._design, Model(), blocks=self._blocks)
        scorer = GenotypeScorer(model)
        rows = np.arange(len(self._screen.variant_counts)) if gene_indexes is None else np.array(gene_indexes)
        result = self._screen.screen_rows([scorer], rows).get_cell(slice(None), 0)
        log_p = np.array([result.log_p_skat, result.log_p_burden, result.log_p_combined])
        is_pending = (log_p[::2].min(axis=0) < np.log(max_level)) & (not model.is_normal)
        if gene_indexes is not None:
            is_pending &= result.log_p_burden > np.log(_DECISIVE_BURDEN_FRACTION * max_level)
        for index in np.flatnonzero(is_pending):
            initial = result._make(values[index] for values in result)
            final = self._screen.screen_region(int(rows[index]), scorer, seed, int(index), initial=initial).result
            log_p[::2, index] = final.log_p_skat, final.log_p_combined
        assert not np.isnan(log_p).any(), f"a p-value of '{trait.name}' is NaN"
        return log_p

    def _restrict_trait(self, trait: Trait) -> Trait:
        trait = replace(trait, values=trait.values[self._is_included])
        if trait.follow_up is None:
            return trait
        if not self._uses_times:
            return replace(trait, type=TraitType.BINARY, follow_up=None)
        return replace(trait, follow_up=trait.follow_up.take_samples(self._is_included))


def mark_unrelated_samples(families: Families) -> Bools:
    """Mark a large set of samples without a related pair, by removing the samples with most relatives first."""
    pattern = families.pedigree.relationships[np.ix_(families.pedigree.sampled, families.pedigree.sampled)]
    is_kept = np.ones(len(pattern), bool)
    while (relative_counts := is_kept * ((pattern[:, is_kept] > 0).sum(axis=1) - 1)).any():
        is_kept[relative_counts.argmax()] = False
    return np.append(np.tile(is_kept, families.copy_count), np.ones(SAMPLE_COUNT - families.related_count, bool))
