"""Null traits that depend on age, sex and ancestry, with normal, skewed, heavy-tailed and discrete distributions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.trait_type import TraitType
from rvsel.models.design import Design, make_design
from validation.real_data import RealCohort

_COVARIATE_EFFECTS = np.array([0, 0.3, 0.4, -0.5, -0.3, -0.6, -0.2])
_INTERCEPT_ITERATIONS = 20
_OUTLIERS = (999_999, 999_999, 9999, -999, 99)  # missing codes that were left in a trait
_BATCH_STRIDE = 5  # every fifth sample is in a batch that is not a covariate
_BATCH_LOG_ODDS_RATIO = 4.0

# The arguments are the generator, each sample's linear predictor, and whether each sample has African ancestry.
TraitSampler = Callable[[np.random.Generator, Floats, Bools], Floats]


@dataclass(frozen=True)
class NullScenario:
    """The distribution of a null trait, and the genotypes that it is tested against."""

    name: str
    draw_values: TraitSampler
    trait_type: TraitType = TraitType.QUANTITATIVE
    missing_rate: float = 0.0  # of the genotype calls
    batch_missing_rate: float = 0.0  # added to `missing_rate` in the batch
    sample_count: int | None = None  # None for the whole cohort
    noise_covariate_count: int = 0  # of further covariates, which have no effect

    def compute_missing_rates(self, sample_count: int) -> Floats:
        """Return each sample's probability of a missing call."""
        return self.missing_rate + self.batch_missing_rate * _mark_batch(sample_count)

    def make_design(self, cohort: RealCohort) -> Design:
        noise = np.random.default_rng(3).normal(size=(cohort.sample_count, self.noise_covariate_count))
        return make_design(np.column_stack([cohort.covariates, noise]), cohort.sample_keys)


def _mark_batch(sample_count: int) -> Bools:
    return np.arange(sample_count) % _BATCH_STRIDE == 0


def compute_linear_predictor(cohort: RealCohort) -> Floats:
    """Return the centred effect of the covariates on each sample."""
    predictor = cohort.covariates @ _COVARIATE_EFFECTS
    return predictor - predictor.mean()


def compute_case_probabilities(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def compute_case_log_odds(predictor: Floats, prevalence: float) -> Floats:
    """Add the intercept to `predictor` that makes the mean case probability equal to `prevalence`."""
    log_odds = predictor + np.log(prevalence / (1 - prevalence))
    for _ in range(_INTERCEPT_ITERATIONS):
        log_odds = log_odds + np.log(prevalence / np.mean(compute_case_probabilities(log_odds)))
    return log_odds


def draw_case_status(rng: np.random.Generator, log_odds: Floats) -> Floats:
    """Return 1 for a case and 0 for a control."""
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(float)


def _draw_normal(rng: np.random.Generator, predictor: Floats, is_african: Bools, african_sd: float) -> Floats:
    return predictor + rng.normal(size=len(predictor)) * np.where(is_african, african_sd, 1)


def _draw_binary(rng: np.random.Generator, predictor: Floats, _: Bools, prevalence: float) -> Floats:
    return draw_case_status(rng, compute_case_log_odds(predictor, prevalence))


def _draw_log_normal(rng: np.random.Generator, predictor: Floats, _: Bools) -> Floats:
    return np.exp(predictor + rng.normal(size=len(predictor)))


def _draw_with_log_normal_noise(rng: np.random.Generator, predictor: Floats, _: Bools) -> Floats:
    return predictor + rng.lognormal(size=len(predictor))


def _draw_with_t_noise(rng: np.random.Generator, predictor: Floats, _: Bools) -> Floats:
    return predictor + rng.standard_t(3, len(predictor))


def _draw_zero_inflated(rng: np.random.Generator, predictor: Floats, is_african: Bools) -> Floats:
    is_nonzero = _draw_binary(rng, predictor, is_african, prevalence=0.3)
    return is_nonzero * _draw_log_normal(rng, predictor, is_african)


def _draw_poisson(rng: np.random.Generator, predictor: Floats, _: Bools) -> Floats:
    return rng.poisson(np.exp(predictor)).astype(float)


def _draw_with_outliers(rng: np.random.Generator, predictor: Floats, is_african: Bools) -> Floats:
    values = _draw_normal(rng, predictor, is_african, african_sd=1.0)
    values[rng.choice(len(values), len(_OUTLIERS), replace=False)] = _OUTLIERS
    return values


def _draw_strongly_skewed(rng: np.random.Generator, predictor: Floats, is_african: Bools) -> Floats:
    return _draw_log_normal(rng, predictor, is_african) ** 2


def _draw_cases_in_batch(rng: np.random.Generator, predictor: Floats, is_african: Bools) -> Floats:
    """Most cases are in the batch, so its missing calls depend on case status, although all traits share them."""
    return _draw_binary(
        rng, predictor + _BATCH_LOG_ODDS_RATIO * _mark_batch(len(predictor)), is_african, prevalence=0.2
    )


def _make_binary_scenario(prevalence: float) -> NullScenario:
    return NullScenario(f"{prevalence:.0%} cases", partial(_draw_binary, prevalence=prevalence), TraitType.BINARY)


NORMAL_SCENARIO = NullScenario("Normal", partial(_draw_normal, african_sd=1.0))
_LOG_NORMAL_SCENARIO = NullScenario("Log-normal", _draw_log_normal)
_FIVE_PERCENT_SCENARIO = _make_binary_scenario(0.05)

# A scenario's index is part of its seeds, so a new scenario goes at the end.
NULL_SCENARIOS = (
    NORMAL_SCENARIO,
    NullScenario("Normal, SD x 1.2 in one ancestry", partial(_draw_normal, african_sd=1.2)),
    NullScenario("Normal, SD x 1.5 in one ancestry", partial(_draw_normal, african_sd=1.5)),
    _LOG_NORMAL_SCENARIO,
    NullScenario("Log-normal noise", _draw_with_log_normal_noise),
    NullScenario("t, 3 df", _draw_with_t_noise),
    NullScenario("70% zeros", _draw_zero_inflated),
    NullScenario("Poisson", _draw_poisson),
    _make_binary_scenario(0.5),
    _FIVE_PERCENT_SCENARIO,
    _make_binary_scenario(0.01),
    replace(_LOG_NORMAL_SCENARIO, name="Log-normal, 2% missing calls", missing_rate=0.02),
    replace(_FIVE_PERCENT_SCENARIO, name="5% cases, 2% missing calls", missing_rate=0.02),
    replace(_LOG_NORMAL_SCENARIO, name="Log-normal, 300 samples", sample_count=300),
    replace(_FIVE_PERCENT_SCENARIO, name="5% cases, 300 samples", sample_count=300),
    NullScenario("Normal, 5 gross outliers", _draw_with_outliers),
    NullScenario(
        "Strong skew, 50 covariates, 300 samples", _draw_strongly_skewed, sample_count=300, noise_covariate_count=44
    ),
    NullScenario(
        "20% cases, missing calls mostly in cases",
        _draw_cases_in_batch,
        TraitType.BINARY,
        missing_rate=0.02,
        batch_missing_rate=0.25,
    ),
)
