"""Estimate how often each p-value of a null trait is below each level, by importance sampling of the traits."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.errors import DataError
from rvsel.models.base import NullModel
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.settings.methods import REGION_TEST_NAMES, Ccrs
from rvsel.settings.run import Model
from rvsel.traits.cohort import Trait
from validation.checks import Z_95
from validation.false_positives.proxies import ProxyRanker
from validation.fitted_region import make_fitted_region
from validation.null_traits import NULL_SCENARIOS, NullScenario, compute_linear_predictor
from validation.real_data import RARE_MAX_MAF, RealCohort, load_real_cohort
from validation.window_screen import make_window_screen
from validation.windows import make_windows

ALL_TESTS = (*REGION_TEST_NAMES, "ccrs", "selection", "region")  # a test's index is part of its seed
LEVELS = (1e-2, 1e-3, 1e-4, 1e-5)

_MIN_TRAIT_COUNT = 100
_SAMPLING_EXPONENT = 1.6  # the probability of testing a trait decays as this power of its rank


class SamplingPlan(NamedTuple):
    levels: tuple[float, ...]
    trait_divisor: int  # the test uses the first 1 / `trait_divisor` of the traits


@dataclass(frozen=True)
class RateEstimate:
    """The rate of p-values below a level, divided by that level."""

    ratio: float
    margin: float  # the half-width of the 95% interval of `ratio`
    expected_count: float  # of p-values below the level, if they are uniform


RateEstimates = dict[tuple[str, float], RateEstimate]  # by test and level


def get_sampling_plan(test: str) -> SamplingPlan:
    if test in ("skat", "ccrs"):
        return SamplingPlan(LEVELS, trait_divisor=1)
    if test == "region":
        return SamplingPlan(LEVELS, trait_divisor=2)
    if test == "selection":
        return SamplingPlan(LEVELS[:2], trait_divisor=12)
    return SamplingPlan(LEVELS[:3], trait_divisor=2)


def estimate_rates(scenario_index: int, trait_count: int, window_stride: int, data_directory: Path) -> RateEstimates:
    """Run every test once on `trait_count` traits of `NULL_SCENARIOS[scenario_index]`."""
    scenario = NULL_SCENARIOS[scenario_index]
    rare_cohort = load_real_cohort(data_directory, RARE_MAX_MAF, scenario.sample_count)
    models = _draw_null_models(scenario, rare_cohort, trait_count, np.random.default_rng([1, scenario_index, 0]))
    inputs_by_max_maf = {}
    for max_maf in (RARE_MAX_MAF, Ccrs.default_max_maf):
        cohort = load_real_cohort(data_directory, max_maf, scenario.sample_count)
        inputs_by_max_maf[max_maf] = (
            make_windows(cohort, window_stride, scenario.compute_missing_rates(cohort.sample_count)),
            cohort.choose_sparsity(),
        )
    estimates = {}
    for test_index, test in enumerate(ALL_TESTS):
        windows, sparsity = inputs_by_max_maf[Ccrs.default_max_maf if test == "ccrs" else RARE_MAX_MAF]
        plan = get_sampling_plan(test)
        counts = _count_rejections(
            test=test,
            trait_type=scenario.trait_type,
            windows=windows,
            models=models[: max(_MIN_TRAIT_COUNT, trait_count // plan.trait_divisor)],
            sparsity=sparsity,
            rng=np.random.default_rng([2, scenario_index, test_index, 0]),
        )
        for level, counts_by_trait in zip(plan.levels, counts, strict=True):
            estimates[test, level] = _summarize_counts(counts_by_trait, level, len(windows))
    return estimates


def _draw_null_models(
    scenario: NullScenario, cohort: RealCohort, trait_count: int, rng: np.random.Generator
) -> list[NullModel]:
    """A trait that rvsel rejects, because the covariates separate its cases from its controls, is drawn again."""
    design = scenario.make_design(cohort)
    predictor = compute_linear_predictor(cohort)
    is_african = cohort.ancestry == "AFR"
    models = []
    while len(models) < trait_count:
        trait = Trait(scenario.name, scenario.draw_values(rng, predictor, is_african), scenario.trait_type)
        with contextlib.suppress(DataError):
            models.append(fit_null_model(trait, design, Model()))
    return models


def _get_max_certain_rank(test: str, trait_type: TraitType) -> float:
    """Return the proxy rank up to which a trait is tested with probability 1."""
    if test == "selection":
        return 1.5
    return 3 if trait_type is TraitType.BINARY else 2


def _count_rejections(
    *,
    test: str,
    trait_type: TraitType,
    windows: list[Carriers],
    models: list[NullModel],
    sparsity: float,
    rng: np.random.Generator,
) -> Floats:
    """Estimate the number of windows with a p-value below each level, levels by traits.

    In each window, a trait is tested with a probability that decreases with its proxy rank. A rejection is weighted
    by the inverse of that probability, so the estimate is unbiased whatever the quality of the proxy.
    """
    residuals = np.stack([model.residual for model in models], axis=1).astype(np.float32)
    variances = np.stack([model.design.variance for model in models], axis=1).astype(np.float32)
    log_levels = np.log(get_sampling_plan(test).levels)
    max_certain_rank = _get_max_certain_rank(test, trait_type)
    counts = np.zeros((len(log_levels), len(models)))
    for window in windows:
        region = make_fitted_region(window, models[0])
        ranks = ProxyRanker(region, residuals, variances, sparsity).rank_traits(test)
        probabilities = np.minimum(1, max_certain_rank / ranks) ** _SAMPLING_EXPONENT
        for k in np.flatnonzero(rng.random(len(models)) < probabilities):
            seed = int(rng.integers(2**55))
            if test == "region":
                screen = make_window_screen(window, len(residuals))
                log_p = float(screen.screen_region(0, GenotypeScorer(models[k]), seed).result.log_p_combined)
            else:
                log_p = region.replace_model(models[k]).compute_log_p(test, seed, sparsity)
            assert not math.isnan(log_p), f"the p-value of {test} is NaN for trait {k}"
            counts[:, k] += (log_p < log_levels) / probabilities[k]
    return counts


def _summarize_counts(counts_by_trait: Floats, level: float, window_count: int) -> RateEstimate:
    """Traits are independent but windows are not, so the variance comes from the per-trait totals."""
    trait_count = len(counts_by_trait)
    expected_count = level * window_count * trait_count
    standard_error = math.sqrt(max(1, trait_count * counts_by_trait.var()))
    return RateEstimate(
        ratio=counts_by_trait.sum() / expected_count,
        margin=Z_95 * standard_error / expected_count,
        expected_count=expected_count,
    )
