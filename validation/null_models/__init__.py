"""False positives and power of the mixed models and of the Cox model."""

import math
from pathlib import Path

import numpy as np

from rvsel.core.trait_type import TraitType
from rvsel.postprocessing.inflation import compute_inflation
from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.null_models.study import (
    GENE_SIZE,
    HERITABILITY,
    MAX_MAF,
    SAMPLE_COUNT,
    TESTS,
    Analysis,
    Scenario,
    draw_study,
    mark_unrelated_samples,
)

_PEDIGREES = ("siblings", "extended", "biobank")
# A scenario's index is part of its seeds, so a new scenario goes at the end.
SCENARIOS = (
    *(Scenario(pedigree, TraitType.QUANTITATIVE) for pedigree in _PEDIGREES),
    *(Scenario(pedigree, TraitType.BINARY) for pedigree in _PEDIGREES),
    *(Scenario(None, TraitType.SURVIVAL, prevalence) for prevalence in (0.01, 0.05, 0.3)),
    Scenario("siblings", TraitType.SURVIVAL),
)
_SMALL_SCENARIO_INDEXES = (0, 3, 7)

_GENE_COUNTS = {True: 500, False: 2000}  # by whether the run is small
_NULL_TRAIT_COUNTS = {True: 10, False: 250}
_POWER_TRAIT_COUNTS = {True: 6, False: 300}
_LEVELS = (1e-3, 1e-4)
_MAX_RATE_RATIO = 1.5
_MIN_SURVIVAL_RATE_RATIO = 0.5  # at the first level
_SMALL_RUN_MARGIN = 3.0  # in standard errors, by which the small run widens each limit

_CAUSAL_GENE_COUNT = 5  # of each trait
_POWER_LEVEL = 1e-4
_SURVIVAL_EFFECTS = {0.01: 2.0, 0.05: 1.4, 0.3: 0.8}  # log hazard ratios, by the fraction with an event
_EFFECTS = {TraitType.QUANTITATIVE: 0.6, TraitType.BINARY: 1.0}  # in standard deviations of the noise


def run_validation(is_small: bool, data_directory: Path) -> Section:
    null_rows = []
    power_rows = []
    checks = []
    for index in _SMALL_SCENARIO_INDEXES if is_small else range(len(SCENARIOS)):
        null_row, null_checks = measure_false_positives(index, is_small)
        power_row, power_check = measure_power(index, is_small)
        null_rows.append(null_row)
        power_rows.append(power_row)
        checks += [*null_checks, power_check]
    text = _format_text(null_rows, power_rows)
    return Section("Mixed models and time to event", text, checks)


def measure_false_positives(scenario_index: int, is_small: bool) -> tuple[list[str], list[Check]]:
    """Return a row of the table, and its checks."""
    scenario = SCENARIOS[scenario_index]
    rng = np.random.default_rng([1, scenario_index])
    study = draw_study(rng, scenario, _GENE_COUNTS[is_small])
    analysis = Analysis(study)
    seeds = range(_NULL_TRAIT_COUNTS[is_small])
    log_p = np.hstack([analysis.compute_log_p(study.draw_trait(rng), _LEVELS[0], seed) for seed in seeds])
    test_count = log_p.shape[1]
    inflation = compute_inflation(log_p[0]) or math.nan
    row = [scenario.name, f"{inflation:.2f}", "-"]
    checks = []
    if scenario.pedigree is not None:
        naive = Analysis(study, uses_kinship=False)
        naive_log_p = np.hstack([naive.compute_log_p(study.draw_trait(rng), 1e-300, seed) for seed in seeds[:10]])
        row[2] = f"{compute_inflation(naive_log_p[0]):.2f}"
        margin = _SMALL_RUN_MARGIN * 2.4 / math.sqrt(test_count) if is_small else 0.0  # of a median chi-square
        checks.append(Check(f"{scenario.name}: inflation", inflation, low=0.9 - margin, high=1.1 + margin))
    for level in _LEVELS:
        counts = (log_p < math.log(level)).sum(axis=1)
        row.append(", ".join(map(str, counts)))
        expected_count = level * test_count
        margin = _SMALL_RUN_MARGIN / math.sqrt(expected_count) if is_small else 0.0
        has_lower_limit = scenario.trait_type is TraitType.SURVIVAL and level == _LEVELS[0]
        checks += [
            Check(
                f"{scenario.name}: rate of {test} below {level:g}, over that level",
                count / expected_count,
                low=_MIN_SURVIVAL_RATE_RATIO - margin if has_lower_limit else -math.inf,
                high=_MAX_RATE_RATIO + margin,
            )
            for test, count in zip(TESTS, counts, strict=True)
        ]
    return row, checks


def measure_power(scenario_index: int, is_small: bool) -> tuple[list[str], Check]:
    """Compare with dropping relatives or, without relatives, with ignoring the times, on the same traits."""
    scenario = SCENARIOS[scenario_index]
    rng = np.random.default_rng([2, scenario_index])
    trait_count = _POWER_TRAIT_COUNTS[is_small]
    study = draw_study(rng, scenario, trait_count * _CAUSAL_GENE_COUNT)
    if scenario.families is None:
        alternative_name = "Yes or no"
        alternative = Analysis(study, uses_times=False)
    else:
        alternative_name = "Dropping relatives"
        alternative = Analysis(study, is_included=mark_unrelated_samples(scenario.families))
    analyses = (Analysis(study), alternative)
    effect = _EFFECTS.get(scenario.trait_type) or _SURVIVAL_EFFECTS[scenario.prevalence]
    is_found = np.empty((len(analyses), len(study.genes)), bool)
    for seed in range(trait_count):
        genes = range(seed * _CAUSAL_GENE_COUNT, (seed + 1) * _CAUSAL_GENE_COUNT)
        trait = study.draw_trait(rng, study.draw_genetic_values(rng, genes, effect))
        for index, analysis in enumerate(analyses):
            is_found[index, genes] = analysis.compute_log_p(trait, _POWER_LEVEL, seed, genes)[-1] < np.log(_POWER_LEVEL)
    power, alternative_power = is_found.mean(axis=1)
    standard_error = math.sqrt(max(1, np.count_nonzero(is_found[0] != is_found[1]))) / len(study.genes)
    row = [scenario.name, f"{power:.1%}", alternative_name, f"{alternative_power:.1%}", f"{standard_error:.1%}"]
    min_gain = -_SMALL_RUN_MARGIN * standard_error if is_small else 1e-9
    return row, Check(f"{scenario.name}: gain in power", power - alternative_power, low=min_gain)


def _format_text(null_rows: list[list[str]], power_rows: list[list[str]]) -> str:
    test_count = _GENE_COUNTS[False] * _NULL_TRAIT_COUNTS[False]
    null_header = ["Cohort and trait", "Inflation", "Without kinship"]
    null_header += [f"Below {level:g} (expected: {level * test_count:.0f})" for level in _LEVELS]
    power_header = ["Cohort and trait", "Power", "Alternative", "Its power", "Standard error of the difference"]
    causal_count = _POWER_TRAIT_COUNTS[False] * _CAUSAL_GENE_COUNT
    test_names = ", ".join(f"`{test}`" for test in TESTS)
    return f"""\
Each cohort has {SAMPLE_COUNT:,} samples. All of them are in the [families of `rvsel simulate`](simulate.md#families),
or 30% in the biobank, and rvsel is given the pedigree's kinship. The noise has a heritability of {HERITABILITY}.
A gene has up to {GENE_SIZE} linked variants with a MAF up to {MAX_MAF}. Times to event are whole years with delayed
entry. Among relatives they have a log-normal frailty, which is not the distribution that rvsel assumes.

Each row of the first table is {_NULL_TRAIT_COUNTS[False]} null traits in {_GENE_COUNTS[False]:,} genes. It gives the
inflation of `p_skat`, which among relatives must lie between 0.9 and 1.1, and the counts of {test_names}
below each level. A count may be at most {_MAX_RATE_RATIO} times the expected one. For a time to event it must be at
least half of the expected one at {_LEVELS[0]:g}.

{format_markdown_table(null_header, null_rows)}

With few events, most variants have none among their carriers. That makes the median p-value large, as it does for a
rare binary trait.

Power is the fraction of {causal_count:,} causal genes with `p_region` below {_POWER_LEVEL:g}. Half of a causal gene's
variants have the same effect. The power must exceed that of the alternative analysis of the same traits.

{format_markdown_table(power_header, power_rows)}
"""
