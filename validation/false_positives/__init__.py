"""The false-positive rate of each test, for null traits on real genotypes."""

import functools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rvsel.core.parallel import get_default_thread_count
from validation.checks import Check, Section
from validation.false_positives.known_failures import Cell, find_known_failure
from validation.false_positives.rates import (
    ALL_TESTS,
    LEVELS,
    RateEstimate,
    RateEstimates,
    estimate_rates,
    get_sampling_plan,
)
from validation.formatting import format_markdown_table
from validation.null_traits import NORMAL_SCENARIO, NULL_SCENARIOS
from validation.windows import WINDOW_SIZE

_MIN_RATIO = 0.7
_MAX_RATIO = 1.5
_MAX_STRICT_RATIO = 1.3  # for the normal trait, with `_STRICT_TESTS` at `_STRICT_LEVELS`
_STRICT_TESTS = ("skat", "ccrs", "selection", "region")
_STRICT_LEVELS = LEVELS[:2]
_MIN_EXPECTED_COUNT_FOR_CHECK = 5
_MIN_EXPECTED_COUNT_FOR_ESTIMATE = 15  # below it, the limits apply to the interval


@dataclass(frozen=True)
class _StudySize:
    trait_count: int
    window_stride: int
    scenario_indexes: tuple[int, ...]


_FULL_SIZE = _StudySize(trait_count=3600, window_stride=1, scenario_indexes=tuple(range(len(NULL_SCENARIOS))))
_SMALL_SIZE = _StudySize(trait_count=600, window_stride=8, scenario_indexes=(0, 3, 6, 9))


def run_validation(is_small: bool, data_directory: Path) -> Section:
    size = _SMALL_SIZE if is_small else _FULL_SIZE
    estimate_scenario = functools.partial(
        estimate_rates, trait_count=size.trait_count, window_stride=size.window_stride, data_directory=data_directory
    )
    with ProcessPoolExecutor(1 if is_small else get_default_thread_count()) as pool:
        estimates = list(pool.map(estimate_scenario, size.scenario_indexes))
    scenario_names = [NULL_SCENARIOS[index].name for index in size.scenario_indexes]
    return _make_section(dict(zip(scenario_names, estimates, strict=True)), size.trait_count, is_small)


def _make_section(estimates_by_scenario: dict[str, RateEstimates], trait_count: int, is_small: bool) -> Section:
    checks_by_cell = {
        (scenario_name, test, level): _check_rate(scenario_name, test, level, estimate=estimate, is_small=is_small)
        for scenario_name, estimates in estimates_by_scenario.items()
        for (test, level), estimate in estimates.items()
        if estimate.expected_count >= _MIN_EXPECTED_COUNT_FOR_CHECK
    }
    failed_cells = {cell for cell, check in checks_by_cell.items() if not check.is_within_limits}
    skat_test_count = estimates_by_scenario[NORMAL_SCENARIO.name]["skat", LEVELS[0]].expected_count / LEVELS[0]
    blocks = [_describe_study(trait_count, round(skat_test_count))]
    for level in LEVELS:
        blocks += [f"### Level {level:g}", _format_rate_table(estimates_by_scenario, level, failed_cells)]
    blocks += ["### Conservative cells", _format_conservative_cells(estimates_by_scenario, failed_cells)]
    return Section("False positives", "\n\n".join(blocks), list(checks_by_cell.values()))


def _check_rate(scenario_name: str, test: str, level: float, *, estimate: RateEstimate, is_small: bool) -> Check:
    """The limits apply to the estimate, or to its interval where it is noisy.

    That is so in the small run, with few expected rejections, and for the lower limit at the smallest level.
    """
    is_strict = scenario_name == NORMAL_SCENARIO.name and test in _STRICT_TESTS and level in _STRICT_LEVELS
    max_ratio = _MAX_STRICT_RATIO if is_strict else _MAX_RATIO
    is_noisy = is_small or estimate.expected_count < _MIN_EXPECTED_COUNT_FOR_ESTIMATE
    upper_tolerance = estimate.margin if is_noisy else 0.0
    lower_tolerance = estimate.margin if is_noisy or level == LEVELS[-1] else 0.0
    return Check(
        f"{scenario_name}: p_{test} < {level:g}",
        estimate.ratio,
        low=_MIN_RATIO - lower_tolerance,
        high=max_ratio + upper_tolerance,
        known_failure=find_known_failure((scenario_name, test, level), is_small),
    )


def _format_rate_table(estimates_by_scenario: dict[str, RateEstimates], level: float, failed_cells: set[Cell]) -> str:
    tests = [test for test in ALL_TESTS if level in get_sampling_plan(test).levels]
    rows = []
    for scenario_name, estimates in estimates_by_scenario.items():
        row = [scenario_name]
        for test in tests:
            estimate = estimates[test, level]
            cell = f"{estimate.ratio:.2f} ± {estimate.margin:.2f}"
            row.append(f"**{cell}**" if (scenario_name, test, level) in failed_cells else cell)
        rows.append(row)
    return format_markdown_table(["Null trait", *tests], rows)


def _format_conservative_cells(estimates_by_scenario: dict[str, RateEstimates], failed_cells: set[Cell]) -> str:
    rows = [
        [
            f"{scenario_name}: p_{test} < {level:g}",
            f"{estimate.ratio:.2f} ± {estimate.margin:.2f}",
            f"{estimate.expected_count:,.0f}",
            "yes" if (scenario_name, test, level) in failed_cells else "no",
        ]
        for scenario_name, estimates in estimates_by_scenario.items()
        for (test, level), estimate in estimates.items()
        if estimate.ratio < _MIN_RATIO
    ]
    table = format_markdown_table(["Cell", "Ratio", "Expected rejections", "Fails its check"], rows)
    return f"These are all the cells whose estimate is below {_MIN_RATIO}, even if it is too noisy to fail.\n\n{table}"


def _describe_study(trait_count: int, skat_test_count: int) -> str:
    return f"""\
### Method

Each cell is the observed rate of p-values below a level, divided by that level, with a 95% interval from the variance
between traits. A calibrated test has a ratio of 1, and a conservative test has a lower one. Failed cells are bold.
The regions are the non-overlapping windows of {WINDOW_SIZE} variants in 1 Mb of chromosome 22. Age, sex and ancestry \
affect
every trait, and are covariates. The settings are the defaults, with `--screen 1`.

The ratio must be between {_MIN_RATIO} and {_MAX_RATIO}. For the normal trait at levels {_STRICT_LEVELS[0]:g} and \
{_STRICT_LEVELS[1]:g}, the upper limit is {_MAX_STRICT_RATIO} for
SKAT, CCRS, `p_selection` and `p_region`. The limits apply to the estimate, with two exceptions in which the interval
only has to reach them: cells with fewer than {_MIN_EXPECTED_COUNT_FOR_ESTIMATE} expected rejections, and the \
lower limit at level {LEVELS[-1]:g}.

Each cell is simulated once. SKAT and CCRS use {trait_count:,} traits per row, the other tests half as many, and
`p_selection` a twelfth. That is {skat_test_count:,} SKAT tests per row, or fewer with 300 samples. The rates are \
estimated by
importance sampling: in each window a fast approximation ranks the traits, a trait is tested with a probability that
decreases with its rank, and each rejection is weighted by the inverse of that probability. The estimate is unbiased,
but one rejection with a large weight can dominate a cell, which then has a wide interval."""
