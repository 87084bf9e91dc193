"""The rate of small p-values in the meta-analysis of null traits."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial

import numpy as np

from rvsel.core.arrays import Floats
from validation.checks import Check, Section
from validation.false_positives.rates import RateEstimate, summarize_counts
from validation.formatting import format_markdown_table
from validation.loci.cohorts import Cohort, load_cohort
from validation.loci.replicates import Replicate, write_replicates
from validation.loci.scans import ScanOutput, make_input_options
from validation.loci.study import Study
from validation.meta.sites import (
    ANCESTRY_COVARIATES,
    SMALL_FLANK,
    export_sites,
    list_site_samples,
    make_scenario_directory,
    mark_site_members,
    run_scan_in_process,
)
from validation.null_traits import NULL_SCENARIOS, compute_linear_predictor
from validation.real_data import load_real_cohort

_COLUMNS = ("p_region", "p_skat", "p_burden")
_LEVELS = (1e-2, 1e-3, 1e-4)
_MAX_RATIO = 1.5
_CASE_FRACTIONS = (0.01, 0.05, 0.5)  # in the order of the sites
_SMALL_TRAIT_COUNT = 20
_SMALL_RANGE = "22:50500000-50560000"
# Selection takes time, and changes none of `_COLUMNS`.
_SCAN_COMMAND = ("forward", "--screen", "1e-6", "--max-resamples", "0")

# The arguments are the generator, the cohort, and each sample's linear predictor.
TraitSampler = Callable[[np.random.Generator, Cohort, Floats], Floats]


@dataclass(frozen=True)
class _NullScenario:
    name: str
    trait_count: int  # each has 1,101 windows
    draw_values: TraitSampler
    model_options: tuple[str, ...] = ()  # of the exports


def _draw_quantitative(rng: np.random.Generator, cohort: Cohort, predictor: Floats, distribution: str) -> Floats:
    [scenario] = [scenario for scenario in NULL_SCENARIOS if scenario.name == distribution]
    return scenario.draw_values(rng, predictor, cohort.covariates["ancestry"] == "AFR")


def _draw_case_status(rng: np.random.Generator, cohort: Cohort, predictor: Floats) -> Floats:
    """Each site's cases are its samples with the highest logistic liability, so that their number is fixed."""
    liability = predictor + rng.logistic(size=len(predictor))
    is_case = np.zeros(len(predictor))
    for is_member, fraction in zip(mark_site_members(cohort).values(), _CASE_FRACTIONS, strict=True):
        is_case[is_member] = liability[is_member] > np.quantile(liability[is_member], 1 - fraction)
    return is_case


_SCENARIOS = (
    _NullScenario("skewed", 200, partial(_draw_quantitative, distribution="Log-normal")),
    _NullScenario(
        "skewed-untransformed",
        200,
        partial(_draw_quantitative, distribution="Log-normal noise"),
        ("--transform", "none"),
    ),
    _NullScenario("binary", 185, _draw_case_status),
)
_METHOD = f"""\
The same three cohorts, in the default windows of `forward`, with null traits that depend on age, sex and ancestry.
`skewed` is log-normal. `skewed-untransformed` has log-normal noise and `--transform none`. `binary` has 1%, 5% and 50%
cases in the three cohorts. Each cell is the rate of p-values below the level, divided by the level, with the half-width
of its 95% interval. The limit is {_MAX_RATIO}."""


def validate_false_positives(study: Study, is_small: bool, pattern: str) -> Section:
    """The small run has only the binary trait and the highest level, whose limit is widened by its margin."""
    levels = _LEVELS[:1] if is_small else _LEVELS
    rows = []
    checks = []
    for scenario in _SCENARIOS[-1:] if is_small else _SCENARIOS:
        if not fnmatch(scenario.name, pattern):
            continue
        output = _scan_null_traits(scenario, study, is_small)
        for column in _COLUMNS:
            p_values_by_trait = [
                np.array([float(row[column]) for row in tables.regions if row[column] != "NA"])
                for tables in output.tables_by_trait.values()
            ]
            cells = [scenario.name, f"`{column}`", f"{sum(map(len, p_values_by_trait)):,}"]
            for level in levels:
                estimate = _estimate_rate(p_values_by_trait, level)
                cells.append(f"{estimate.ratio:.2f} ± {estimate.margin:.2f}")
                name = f"Null meta-analysis, {scenario.name}: `{column}` < {level:g}"
                checks.append(Check(name, estimate.ratio, high=_MAX_RATIO + (estimate.margin if is_small else 0)))
            rows.append(cells)
    table = format_markdown_table(["Trait", "Column", "Tests", *(f"{level:g}" for level in levels)], rows)
    return Section("False positives", f"{_METHOD}\n\n{table}", checks)


def _scan_null_traits(scenario: _NullScenario, study: Study, is_small: bool) -> ScanOutput:
    cohort = load_cohort("real", study.data_directory, study.work_directory)
    predictor = compute_linear_predictor(load_real_cohort(study.data_directory, max_maf=0.5))
    rng = np.random.default_rng([study.seed, zlib.crc32(scenario.name.encode())])
    replicates = [
        Replicate(f"t{index}", scenario.draw_values(rng, cohort, predictor), np.zeros(0, np.int64), np.zeros(0))
        for index in range(_SMALL_TRAIT_COUNT if is_small else scenario.trait_count)
    ]
    directory = make_scenario_directory(study, "false_positives", scenario.name)
    write_replicates(directory, cohort, replicates)
    export_options = [*make_input_options(cohort, directory, ANCESTRY_COVARIATES), *scenario.model_options]
    scope_options = ["--range", _SMALL_RANGE, "--flank", str(SMALL_FLANK)] if is_small else []
    score_options = export_sites([*export_options, *scope_options], list_site_samples(cohort), directory)
    return run_scan_in_process([*_SCAN_COMMAND, *score_options, "--all-traits", *scope_options], directory / "meta")


def _estimate_rate(p_values_by_trait: list[Floats], level: float) -> RateEstimate:
    counts = np.array([np.count_nonzero(p_values < level) for p_values in p_values_by_trait], float)
    return summarize_counts(counts, level, sum(map(len, p_values_by_trait)) / len(counts))
