"""Simulate the settings of Kim, Lee and Sun (2015), and select variants with aPset and with forward selection."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rvsel.association.skat import compute_normal_skat_log_p
from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import take_carriers
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.selection.power_set import find_best_subset
from rvsel.simulation.effects import FORWARD_CAUSAL_COUNTS
from rvsel.simulation.replicates import Replicate, Scenario, draw_replicate
from validation.fitted_region import make_fitted_region

GENE_SIZE = 15  # variants
SCREEN_THRESHOLD = 0.05
DEFAULT_GAMMA = 0.3
GAMMAS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
SAMPLE_COUNTS = (1000, 2000, 5000)
OUTCOMES = ("quantitative", "case-control")
ROLES = ("risk", "protective", "noncausal")

LAMBDAS = tuple(step / 200 for step in range(11))
LAMBDA_METHODS = tuple(f"lambda {value:g}" for value in LAMBDAS)
METHODS = ("aPset", *LAMBDA_METHODS)
PAPER_LAMBDAS = LAMBDAS[1:4]  # the paper's sel1 to sel3
PAPER_LAMBDA_METHODS = LAMBDA_METHODS[1:4]
PAPER_METHODS = ("aPset", *PAPER_LAMBDA_METHODS)

CausalCounts = tuple[int, int]  # the numbers of risk and of protective variants


class PaperSetting(NamedTuple):
    outcome: str
    sample_count: int
    causal_counts: CausalCounts
    gamma: float = DEFAULT_GAMMA


class SelectionRates(NamedTuple):
    """The results of one setting, among its `gene_count` genes that pass the screen. The keys are `METHODS`."""

    gene_count: int
    proportions: dict[str, Floats]  # the fraction of the variants of each of `ROLES` that is selected
    power: dict[str, float]  # the fraction of genes in which exactly the causal variants are selected


RatesBySetting = dict[PaperSetting, SelectionRates]

FIGURE_3_CAUSAL_COUNTS = FORWARD_CAUSAL_COUNTS[:2]
FIGURE_3_SETTINGS = [
    PaperSetting("quantitative", sample_count, causal_counts, gamma)
    for causal_counts, sample_count, gamma in itertools.product(FIGURE_3_CAUSAL_COUNTS, SAMPLE_COUNTS, GAMMAS)
]
# Figures 1 and 2 show those of these settings that have one of `PROPORTION_SAMPLE_COUNTS`.
FIGURE_4_SETTINGS = list(
    itertools.starmap(PaperSetting, itertools.product(OUTCOMES, SAMPLE_COUNTS, FORWARD_CAUSAL_COUNTS))
)
PROPORTION_SAMPLE_COUNTS = SAMPLE_COUNTS[:2]


def simulate_setting(setting: PaperSetting, replicate_count: int) -> SelectionRates:
    outcome, sample_count, (risk_count, protective_count), gamma = setting
    scenario = Scenario(
        samples=sample_count, risk=risk_count, protective=protective_count, gamma=gamma, outcome=outcome
    )
    seed = [OUTCOMES.index(outcome), sample_count, risk_count, protective_count, round(10 * gamma)]
    rng = np.random.default_rng(seed)
    selected_counts = np.zeros((len(METHODS), len(ROLES)))
    exact_counts = np.zeros(len(METHODS))
    gene_count = 0
    for _ in range(replicate_count):
        replicate = draw_replicate(rng, scenario)
        is_selected = _select_variants(replicate, outcome)
        if is_selected is None:
            continue
        has_role = np.sign(replicate.effects)[:, None] == [1, -1, 0]
        selected_counts += is_selected @ has_role.astype(int)
        exact_counts += (is_selected == (replicate.effects != 0)).all(axis=1)
        gene_count += 1
    role_sizes = np.array([risk_count, protective_count or np.nan, GENE_SIZE - risk_count - protective_count])
    return SelectionRates(
        gene_count=gene_count,
        proportions=dict(zip(METHODS, selected_counts / (gene_count * role_sizes), strict=True)),
        power=dict(zip(METHODS, exact_counts / gene_count, strict=True)),
    )


def _select_variants(replicate: Replicate, outcome: str) -> Bools | None:
    """Return the selections, `METHODS` by variants, or None if the gene fails the screen."""
    sample_count = len(replicate.trait)
    design = make_design(np.column_stack([np.ones(sample_count), replicate.covariates]), np.arange(sample_count))
    model_class = LogisticModel if outcome == "case-control" else LinearModel
    model = model_class.fit_trait(replicate.trait, design, transform=False)
    polymorphic_variants = np.flatnonzero(replicate.carriers.mean_dose)
    region = make_fitted_region(take_carriers(replicate.carriers, polymorphic_variants), model)
    if compute_normal_skat_log_p(region.statistics) >= math.log(SCREEN_THRESHOLD):
        return None

    candidate_variants = polymorphic_variants[region.statistics.variants.candidate_indexes]
    path = region.compute_forward_path()
    indicators = region.compute_candidate_indicators()
    best_subset = find_best_subset(indicators, region.calibrator.candidates, combine="asum", search="exhaustive")
    selections = [best_subset.variant]
    selections += [path.variant[: path.count_steps(lambda_)] for lambda_ in LAMBDAS]
    is_selected = np.zeros((len(METHODS), GENE_SIZE), bool)
    for k, selection in enumerate(selections):
        is_selected[k, candidate_variants[selection]] = True
    return is_selected
