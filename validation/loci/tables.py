"""The tables of the locus validation, in Markdown."""

from collections.abc import Sequence

from validation.formatting import format_markdown_table
from validation.loci.checks import (
    NULL_LEVELS,
    compute_null_ratio,
    compute_significant_region_mean,
    group_results,
    pool_outcomes,
)
from validation.loci.outcomes import (
    collect_predictions,
    count_covered_traits,
    count_covering_sets,
    count_detected_genes,
    count_false_confident_calls,
    count_false_selections,
    sum_wrong_calls,
)
from validation.loci.peers import read_peer_result
from validation.loci.scenarios import SUSIE_RESULTS_PATH
from validation.loci.study import ScenarioResult
from validation.probability_bins import format_calibration_table

_SCAN_HEADER = (
    *("Scenario", "Scan", "Traits", "False above 0.9", "Sets that cover", "False selections"),
    *("Missed", "False", "Significant regions", "CPU seconds", "Other"),
)
_PEER_HEADER = ("Scenario", "Traits", "Wrong calls", "True above 0.9", "False above 0.9", "CPU seconds")


def format_scan_table(results: Sequence[ScenarioResult]) -> str:
    rows = []
    for result in results:
        for scan_name, scan in result.scans.items():
            trait_count = len(scan.outcomes)
            cells = [
                trait_count,
                count_false_confident_calls(scan.calls),
                count_covering_sets(scan.outcomes),
                count_false_selections(scan.outcomes),
                f"{sum(calls.missed_count for calls in scan.calls) / trait_count:.2f}",
                f"{sum(calls.false_count for calls in scan.calls) / trait_count:.2f}",
                f"{compute_significant_region_mean(scan.outcomes):.2f}",
                f"{scan.cpu_seconds_per_trait:.2f}",
                _format_architecture_figure(result, scan_name),
            ]
            rows.append([result.scenario.name, scan_name, *map(str, cells)])
    return format_markdown_table(_SCAN_HEADER, rows)


def format_group_calibration(results: Sequence[ScenarioResult]) -> str:
    predictions_by_group = {
        name: collect_predictions([outcome.calls for outcome in outcomes])
        for name, members in {"all": results, **group_results(results)}.items()
        if (outcomes := pool_outcomes(members, "default"))
    }
    return format_calibration_table(predictions_by_group)


def format_susie_table(results: Sequence[ScenarioResult]) -> str:
    """Each cell has rvsel's value, and then susieR's."""
    rows = []
    for result in results:
        susie = read_peer_result(SUSIE_RESULTS_PATH, result.scenario.name, result)
        if susie is None or "default" not in result.scans:
            continue
        scan = result.scans["default"]
        both_calls = (scan.calls[: len(susie.calls)], susie.calls)
        pairs = [
            [sum_wrong_calls(calls) for calls in both_calls],
            [sum(trait.true_confident_count for trait in calls) for calls in both_calls],
            [count_false_confident_calls(calls).count for calls in both_calls],
            [f"{method.cpu_seconds_per_trait:.2f}" for method in (scan, susie)],
        ]
        rows.append([result.scenario.name, str(len(susie.calls)), *(f"{own} / {other}" for own, other in pairs)])
    return format_markdown_table(_PEER_HEADER, rows)


def _format_architecture_figure(result: ScenarioResult, scan_name: str) -> str:
    outcomes = result.scans[scan_name].outcomes
    match result.scenario.architecture_name:
        case "common" | "unmasked":
            return f"cause in a set: {count_covered_traits(outcomes)}"
        case "isolated":
            return f"gene significant: {count_detected_genes(outcomes, result.replicates)}"
        case "null":
            ratios = (f"{compute_null_ratio(outcomes, level):.2f} at {level}" for level in NULL_LEVELS)
            return f"`p_region` rate over level: {', '.join(ratios)}"
        case _:
            return ""
