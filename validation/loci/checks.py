"""The limits of the locus validation.

In the small run a proportion's limit is widened by two standard errors, and the checks that need many traits are
omitted.
"""

import math
from collections.abc import Sequence

import numpy as np

from validation.checks import Check
from validation.loci.outcomes import (
    CONFIDENT_PIP,
    Calls,
    Outcome,
    Proportion,
    collect_predictions,
    count_covered_traits,
    count_covering_sets,
    count_detected_genes,
    count_false_confident_calls,
    count_false_selections,
    sum_wrong_calls,
)
from validation.loci.peers import read_peer_result
from validation.loci.scenarios import SUSIE_RESULTS_PATH, SUSIE_TRAIT_COUNTS, TARGET_FDR
from validation.loci.study import ScenarioResult
from validation.probability_bins import MIN_BIN_COUNT, Predictions, bin_predictions

_PRINTED_PRECISION = 1e-5
_MAX_FALSE_CONFIDENT_FRACTION = 0.1
_MAX_CALIBRATION_ERROR = 0.07
_MIN_COVERAGE = 0.9
_MAX_FALSE_DISCOVERY_PROPORTION = 0.12
_MIN_SPEEDUP = 20
_MAX_SINGLETON_WRONG_RATIO = 0.5
_MAX_POWER_LOSS = 0.02
NULL_LEVELS = (0.01, 0.001)
# The upper limits of validation.false_positives.
_MAX_NULL_RATIO = 1.3
_MAX_BINARY_NULL_RATIO = 1.5


def make_checks(results: Sequence[ScenarioResult], is_small: bool) -> list[Check]:
    checks = check_probabilities(results, is_small)
    if is_small:
        return checks
    for result in results:
        check_architecture = _CHECKS_BY_ARCHITECTURE.get(result.scenario.architecture_name)
        if check_architecture:
            checks += check_architecture(result)
        if result.scenario.name in SUSIE_TRAIT_COUNTS:
            checks += _check_against_susie(result)
    return checks


def check_probabilities(results: Sequence[ScenarioResult], is_small: bool) -> list[Check]:
    """Check that `pip`, the credible sets and `--fdr` mean what they claim, in the scans `default` and `fdr`."""
    outcomes = pool_outcomes(results, "default")
    pip_difference = max((outcome.max_pip_difference for outcome in outcomes), default=0)
    checks = [Check("Largest difference in `pip` between rows of one variant", pip_difference, high=_PRINTED_PRECISION)]
    for group_name, members in group_results(results).items():
        checks += _check_group_probabilities(group_name, members, is_small)
    if is_small:
        return checks
    predictions = collect_predictions([outcome.calls for outcome in outcomes])
    checks += check_calibration("All scenarios", predictions, _MAX_CALIBRATION_ERROR, min_count=1)
    return checks


def group_results(results: Sequence[ScenarioResult]) -> dict[str, list[ScenarioResult]]:
    """Group the scenarios whose calls are pooled. Those with dozens of causal variants would hide the others."""
    results_by_group: dict[str, list[ScenarioResult]] = {}
    for result in results:
        model = result.scenario.model
        if result.scenario.architecture_name == "singletons":
            group_name = "singletons"
        else:
            group_name = f"{model.cohort_name}, {'binary' if model.is_binary else 'quantitative'}"
        results_by_group.setdefault(group_name, []).append(result)
    return results_by_group


def pool_outcomes(results: Sequence[ScenarioResult], scan_name: str) -> list[Outcome]:
    return [outcome for result in results if scan_name in result.scans for outcome in result.scans[scan_name].outcomes]


def check_calibration(
    name: str, predictions: Sequence[Predictions], max_error: float, min_count: int = MIN_BIN_COUNT
) -> list[Check]:
    """Return a check for each tenth that has at least `min_count` groups."""
    bins = bin_predictions(predictions)
    errors = bins.true_fractions - bins.mean_probabilities
    return [
        Check(
            f"{name}: causal fraction minus `pip`, in tenth {k + 1}", float(errors[k]), low=-max_error, high=max_error
        )
        for k in np.flatnonzero(bins.counts >= min_count)
    ]


def check_wrong_call_ratio(name: str, calls: Sequence[Calls], other_calls: Sequence[Calls], max_ratio: float) -> Check:
    """Compare the traits that `other_calls` has. A `max_ratio` of 1 excludes equality."""
    ratio = sum_wrong_calls(calls[: len(other_calls)]) / max(1, sum_wrong_calls(other_calls))
    return Check(name, ratio, high=math.nextafter(1, 0) if max_ratio == 1 else max_ratio)


def compute_significant_region_mean(outcomes: Sequence[Outcome]) -> float:
    return float(np.mean([len(outcome.significant_regions) for outcome in outcomes]))


def _check_group_probabilities(name: str, results: Sequence[ScenarioResult], is_small: bool) -> list[Check]:
    def compute_margin(limit: float, proportion: Proportion) -> float:
        return 2 * math.sqrt(limit * (1 - limit) / max(1, proportion.total)) if is_small else 0.0

    def check_false_fraction(description: str, proportion: Proportion, limit: float) -> Check:
        value = proportion.count / max(1, proportion.total) if is_small else proportion.value
        return Check(f"{name}: false fraction of {description}", value, high=limit + compute_margin(limit, proportion))

    checks = []
    if outcomes := pool_outcomes(results, "default"):
        calls = [outcome.calls for outcome in outcomes]
        false_calls = count_false_confident_calls(calls)
        covering_sets = count_covering_sets(outcomes)
        min_coverage = _MIN_COVERAGE - compute_margin(_MIN_COVERAGE, covering_sets)
        checks += [
            check_false_fraction(f"`pip` > {CONFIDENT_PIP}", false_calls, _MAX_FALSE_CONFIDENT_FRACTION),
            Check(f"{name}: coverage of credible sets", covering_sets.value, low=min_coverage),
        ]
        if not is_small:
            checks += check_calibration(name, collect_predictions(calls), _MAX_CALIBRATION_ERROR)
    if outcomes := pool_outcomes(results, "fdr"):
        false_selections = count_false_selections(outcomes)
        checks.append(check_false_fraction(f"`--fdr {TARGET_FDR}`", false_selections, _MAX_FALSE_DISCOVERY_PROPORTION))
    return checks


def _check_single_cause(result: ScenarioResult) -> list[Check]:
    """The trait's only causal variant is in no region."""
    checks = []
    for scan_name, scan in result.scans.items():
        name = f"{result.scenario.name}, {scan_name}"
        region_mean = compute_significant_region_mean(scan.outcomes)
        covered_fraction = count_covered_traits(scan.outcomes).value
        checks += [
            Check(f"{name}: significant regions a trait", region_mean, high=math.nextafter(1, 0)),
            Check(f"{name}: traits with the causal variant in `signals.tsv`", covered_fraction, low=_MIN_COVERAGE),
        ]
    return checks


def _check_power(result: ScenarioResult) -> list[Check]:
    if not {"default", "region"} <= result.scans.keys():
        return []
    power = {name: count_detected_genes(scan.outcomes, result.replicates).value for name, scan in result.scans.items()}
    name = f"{result.scenario.name}: power lost against `--finemap region`"
    return [Check(name, power["region"] - power["default"], high=_MAX_POWER_LOSS)]


def _check_null_p_values(result: ScenarioResult) -> list[Check]:
    if "default" not in result.scans:
        return []
    outcomes = result.scans["default"].outcomes
    max_ratio = _MAX_BINARY_NULL_RATIO if result.scenario.model.is_binary else _MAX_NULL_RATIO
    return [
        Check(f"{result.scenario.name}: `p_region` < {level}", compute_null_ratio(outcomes, level), high=max_ratio)
        for level in NULL_LEVELS
    ]


def compute_null_ratio(outcomes: Sequence[Outcome], level: float) -> float:
    """Return the fraction of `p_region` below `level`, divided by `level`."""
    p_values = np.concatenate([outcome.region_p_values for outcome in outcomes])
    return Proportion(int((p_values < level).sum()), len(p_values)).value / level


def _check_against_susie(result: ScenarioResult) -> list[Check]:
    name = result.scenario.name
    susie = read_peer_result(SUSIE_RESULTS_PATH, name, result)
    if susie is None or "default" not in result.scans:
        return [Check(f"{name}: traits with stored calls of susieR", 0, low=1)]
    scan = result.scans["default"]
    max_ratio = _MAX_SINGLETON_WRONG_RATIO if result.scenario.architecture_name == "singletons" else 1
    true_call_excess = sum(
        own.true_confident_count - other.true_confident_count
        for own, other in zip(scan.calls, susie.calls, strict=False)
    )
    speedup = susie.cpu_seconds_per_trait / scan.cpu_seconds_per_trait
    return [
        check_wrong_call_ratio(f"{name}: wrong calls over susieR's", scan.calls, susie.calls, max_ratio),
        Check(f"{name}: true calls above {CONFIDENT_PIP}, minus susieR's", true_call_excess, low=0),
        Check(f"{name}: speed-up over susieR", speedup, low=_MIN_SPEEDUP),
    ]


_CHECKS_BY_ARCHITECTURE = {
    "common": _check_single_cause,
    "unmasked": _check_single_cause,
    "isolated": _check_power,
    "null": _check_null_p_values,
}
