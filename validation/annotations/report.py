"""The checks and tables of the simulated scans with annotations."""

from collections.abc import Iterator, Sequence

import numpy as np

from validation.annotations.scenarios import BEVIMED_RESULTS_PATHS, BEVIMED_TRAIT_COUNTS, CAUSAL_FRACTIONS, SCAN_NAMES
from validation.checks import Check
from validation.formatting import format_markdown_table
from validation.loci.checks import check_calibration, check_wrong_call_ratio, pool_outcomes
from validation.loci.outcomes import Calls, collect_predictions, sum_wrong_calls
from validation.loci.peers import PeerResult, read_peer_result
from validation.loci.study import ScenarioResult
from validation.probability_bins import Predictions, format_calibration_table

_MAX_WRONG_CALL_RATIOS = {"labels": 2 / 3, "score": 2 / 3, "shuffled_labels": 1.03, "shuffled_score": 1.03}
_SMALL_MAX_WRONG_CALL_RATIO = 0.9
_MAX_CALIBRATION_ERROR = 0.05
_MAX_LABEL_CALIBRATION_ERROR = 0.1
_MIN_LABEL_BIN_COUNT = 100  # the standard error of a bin's causal fraction is then at most 0.05


def make_checks(results: Sequence[ScenarioResult], is_small: bool) -> list[Check]:
    checks = [
        check_wrong_call_ratio(
            f"{result.scenario.name}, {scan_name}: wrong calls over those without annotations",
            result.scans[scan_name].calls,
            result.scans["none"].calls,
            _SMALL_MAX_WRONG_CALL_RATIO if is_small else max_ratio,
        )
        for result in results
        for scan_name, max_ratio in _MAX_WRONG_CALL_RATIOS.items()
        if {scan_name, "none"} <= result.scans.keys()
    ]
    if is_small:
        return checks
    for scan_name, predictions in _collect_predictions_by_scan(results).items():
        checks += check_calibration(f"Scan {scan_name}", predictions, _MAX_CALIBRATION_ERROR, min_count=1)
    for label, predictions in _collect_predictions_by_label(results).items():
        checks += check_calibration(f"Label {label}", predictions, _MAX_LABEL_CALIBRATION_ERROR, _MIN_LABEL_BIN_COUNT)
    for name, calls, bevimed in _iterate_bevimed_comparisons(results):
        if bevimed is None:
            checks.append(Check(f"{name}: traits with stored calls of BeviMed", 0, low=1))
        else:
            checks.append(check_wrong_call_ratio(f"{name}: wrong calls over BeviMed's", calls, bevimed.calls, 1))
    return checks


def format_wrong_call_table(results: Sequence[ScenarioResult]) -> str:
    rows = []
    for result in results:
        for scan_name, scan in result.scans.items():
            trait_count = len(scan.calls)
            baseline = result.scans.get("none")
            figures = [
                f"{sum(calls.missed_count for calls in scan.calls) / trait_count:.1f}",
                f"{sum(calls.false_count for calls in scan.calls) / trait_count:.1f}",
                f"{sum_wrong_calls(scan.calls) / sum_wrong_calls(baseline.calls):.3f}" if baseline else "",
                f"{scan.cpu_seconds_per_trait:.2f}",
            ]
            rows.append([result.scenario.name, scan_name, str(trait_count), *figures])
    return format_markdown_table(["Scenario", "Scan", "Traits", "Missed", "False", "Over `none`", "CPU seconds"], rows)


def format_scan_calibration(results: Sequence[ScenarioResult]) -> str:
    return format_calibration_table(_collect_predictions_by_scan(results))


def format_label_calibration(results: Sequence[ScenarioResult]) -> str:
    return format_calibration_table(_collect_predictions_by_label(results))


def format_bevimed_table(results: Sequence[ScenarioResult]) -> str:
    rows = []
    for name, calls, bevimed in _iterate_bevimed_comparisons(results):
        if bevimed is not None:
            trait_count = len(bevimed.calls)
            counts = [trait_count, sum_wrong_calls(calls[:trait_count]), sum_wrong_calls(bevimed.calls)]
            rows.append([name, *map(str, counts)])
    return format_markdown_table(["Scenario and scan", "Traits", "rvsel's wrong calls", "BeviMed's"], rows)


def _iterate_bevimed_comparisons(
    results: Sequence[ScenarioResult],
) -> Iterator[tuple[str, list[Calls], PeerResult | None]]:
    for result in results:
        name = result.scenario.name
        for scan_name, path in BEVIMED_RESULTS_PATHS.items():
            if name in BEVIMED_TRAIT_COUNTS and scan_name in result.scans:
                yield f"{name}, {scan_name}", result.scans[scan_name].calls, read_peer_result(path, name, result)


def _collect_predictions_by_scan(results: Sequence[ScenarioResult]) -> dict[str, list[Predictions]]:
    return {
        scan_name: collect_predictions([outcome.calls for outcome in outcomes])
        for scan_name in SCAN_NAMES
        if (outcomes := pool_outcomes(results, scan_name))
    }


def _collect_predictions_by_label(results: Sequence[ScenarioResult]) -> dict[str, list[Predictions]]:
    """Use the scans with labels. A duplicate group counts under each label of its members in genes."""
    predictions_by_label: dict[str, list[Predictions]] = {label: [] for label in CAUSAL_FRACTIONS}
    for result in results:
        cohort = result.cohort
        variants = np.concatenate(list(cohort.genes.values()))
        for label, predictions in predictions_by_label.items():
            groups = np.unique(cohort.groups[variants[cohort.labels[variants] == label]]).tolist()
            predictions += [outcome.calls.get_predictions(groups) for outcome in pool_outcomes([result], "labels")]
    return predictions_by_label
