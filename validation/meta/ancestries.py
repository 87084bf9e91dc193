"""Three cohorts of different ancestries, against the pooled genotypes."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch

from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.loci.checks import check_probabilities, check_wrong_call_ratio, group_results, pool_outcomes
from validation.loci.outcomes import Calls, evaluate_scan, sum_wrong_calls
from validation.loci.scenarios import SCAN_ARGUMENTS, SCENARIOS, Scenario
from validation.loci.study import ScenarioResult, Study
from validation.loci.tables import format_group_calibration, format_scan_table
from validation.meta.scenarios import prepare_scenario
from validation.meta.sites import list_site_samples

_MAX_WRONG_CALL_RATIO = 1.1
_MIN_CELL = 5
_POOLED_SCAN = "pooled"
_MIN_CELL_SCAN = f"min-cell-{_MIN_CELL}"
_COMPARED_SCANS = (_POOLED_SCAN, "default", _MIN_CELL_SCAN)

_TRAIT_COUNTS = {
    "real-rare": 30,
    "real-both": 30,
    "real-gene": 60,
    "real-singletons": 40,
    "real-both-binary": 8,
    "real-gene-binary": 20,
}
_SCENARIOS = [
    replace(scenario, trait_count=_TRAIT_COUNTS[scenario.name])
    for scenario in SCENARIOS
    if scenario.name in _TRAIT_COUNTS
]
_SMALL_SCENARIOS = [Scenario("real-gene", 4)]

_METHOD = f"""\
The real samples are split into 993 East and South Asians, 850 Europeans and Americans, and 661 Africans. The traits,
the columns and the checks on `pip` are those of the locus validation. `default` and `fdr` are meta-analyses,
`{_POOLED_SCAN}` is the direct run on all samples, and `{_MIN_CELL_SCAN}` is the meta-analysis of exports with
`--min-cell {_MIN_CELL}`. All adjust for ancestry.
A meta-analysis may make {_MAX_WRONG_CALL_RATIO} times the wrong calls of the direct run."""
_HEADER = ("Traits", "Scan", "Wrong calls", "Over pooled", "True calls", "False calls", "Significant regions")


def validate_ancestries(study: Study, is_small: bool, pattern: str) -> Section:
    scenarios = _SMALL_SCENARIOS if is_small else _SCENARIOS
    results = [_run_scenario(scenario, study, is_small) for scenario in scenarios if fnmatch(scenario.name, pattern)]
    checks = [
        *(_check_wrong_calls(result, is_small) for result in results),
        *check_probabilities(results, is_small),
    ]
    blocks = [_METHOD, _format_summary(results), format_scan_table(results), format_group_calibration(results)]
    named_checks = [replace(check, name=f"Three cohorts, {check.name}") for check in checks]
    return Section("Three ancestries against their pooled genotypes", "\n\n".join(blocks), named_checks)


def _run_scenario(scenario: Scenario, study: Study, is_small: bool) -> ScenarioResult:
    prepared = prepare_scenario(scenario, study, "ancestries", is_small)
    samples_by_site = list_site_samples(prepared.cohort)
    default_command = SCAN_ARGUMENTS["default"]
    outputs = {_POOLED_SCAN: prepared.scan_genotypes(default_command, _POOLED_SCAN)}
    score_options = prepared.export_scores(samples_by_site)
    for name in ("default", "fdr"):
        if name in scenario.scan_names:
            outputs[name] = prepared.scan_scores(SCAN_ARGUMENTS[name], score_options, name)
    score_options = prepared.export_scores(samples_by_site, _MIN_CELL)
    outputs[_MIN_CELL_SCAN] = prepared.scan_scores(default_command, score_options, _MIN_CELL_SCAN)
    scans = {name: evaluate_scan(output, prepared.cohort, prepared.replicates) for name, output in outputs.items()}
    return ScenarioResult(scenario, prepared.cohort, prepared.replicates, scans)


def _check_wrong_calls(result: ScenarioResult, is_small: bool) -> Check:
    """In the small run the limit is widened by the relative standard error of a Poisson count."""
    pooled_calls = result.scans[_POOLED_SCAN].calls
    margin = max(1, sum_wrong_calls(pooled_calls)) ** -0.5 if is_small else 0.0
    return check_wrong_call_ratio(
        f"{result.scenario.name}: wrong calls over those of the pooled genotypes",
        result.scans["default"].calls,
        pooled_calls,
        _MAX_WRONG_CALL_RATIO + margin,
    )


def _pool_calls(results: Sequence[ScenarioResult], scan_name: str) -> list[Calls]:
    return [outcome.calls for outcome in pool_outcomes(results, scan_name)]


def _format_summary(results: Sequence[ScenarioResult]) -> str:
    rows = []
    for group_name, members in group_results(results).items():
        pooled_wrong_count = sum_wrong_calls(_pool_calls(members, _POOLED_SCAN))
        for scan_name in _COMPARED_SCANS:
            calls = _pool_calls(members, scan_name)
            wrong_count = sum_wrong_calls(calls)
            counts = (
                sum(len(trait.selected_groups & trait.causal_groups) for trait in calls),
                sum(trait.false_count for trait in calls),
                sum(len(outcome.significant_regions) for outcome in pool_outcomes(members, scan_name)),
            )
            ratio_text = f"{wrong_count / max(1, pooled_wrong_count):.2f}"
            rows.append([group_name, scan_name, f"{wrong_count:,}", ratio_text, *(f"{count:,}" for count in counts)])
    return format_markdown_table(_HEADER, rows)
