"""The report's list of things to check: inflation, doubtful regions, risky settings and excluded data."""

from collections.abc import Mapping, Sequence

from rvsel.core.formatting import format_count
from rvsel.core.run_counts import PASSED_STATUS, TOTAL_LABELS
from rvsel.core.trait_type import TraitType
from rvsel.reporting.disclosure import format_suppressed_count
from rvsel.reporting.run_facts import format_enumeration, format_percentage, has_trait_type, list_covariates
from rvsel.results.results import Results
from rvsel.results.summary import (
    collect_skipped_trait_warnings,
    collect_status_warnings,
    format_inflation,
    format_inflation_warning,
    format_outlier_warning,
    is_inflated,
)
from rvsel.store.metadata import RunMetadata

_MIN_CASES_OR_CONTROLS = 100
_MAX_EXCLUDED_FRACTION = 0.1
_MAX_REGIONS_PER_CAVEAT = 5


def collect_warnings(
    results: Results, regions_by_caveat: Mapping[str, Sequence[str]], min_cell: int | None
) -> list[str]:
    """`regions_by_caveat` names the significant regions to which each caveat applies."""
    region_warnings = [
        f"{format_enumeration(names, _MAX_REGIONS_PER_CAVEAT)}: {caveat}" for caveat, names in regions_by_caveat.items()
    ]
    return [
        *_collect_trait_warnings(results),
        *region_warnings,
        *_collect_outlier_warnings(results.statistics.outlier_sample_count, min_cell),
        *_collect_design_warnings(results.metadata),
        *_collect_exclusion_warnings(results),
    ]


def _collect_trait_warnings(results: Results) -> list[str]:
    """The run's logged warnings, except that the remedy for inflation is given only for the most inflated trait."""
    summaries = results.statistics.summaries
    inflated = [summary for summary in summaries if is_inflated(summary, len(summaries))]
    inflated.sort(key=lambda summary: summary.inflation or 0, reverse=True)
    warnings = collect_skipped_trait_warnings(results.metadata)
    for summary in summaries:
        if inflated and summary is inflated[0]:
            warnings.append(format_inflation_warning(summary, results))
        warnings += collect_status_warnings(summary)
    if other_traits := [f"{summary.trait.name} ({format_inflation(summary)})" for summary in inflated[1:]]:
        warnings.append(f"Also inflated: {format_enumeration(other_traits)}.")
    return warnings


def _collect_outlier_warnings(outlier_count: int | None, min_cell: int | None) -> list[str]:
    return [format_outlier_warning(format_suppressed_count(outlier_count, min_cell))] if outlier_count else []


def _collect_design_warnings(metadata: RunMetadata) -> list[str]:
    model = metadata.analysis.model
    warnings = []
    if not list_covariates(metadata):
        warnings.append(
            "There were no covariates. Rare variants follow ancestry and batch, so either can fake a signal."
        )
    if model.calibration == "asymptotic" and has_trait_type(metadata, TraitType.BINARY):
        warnings.append("With --calibration asymptotic, the p-values of a binary trait can be far too small.")
    if model.calibration == "asymptotic" and has_trait_type(metadata, TraitType.SURVIVAL):
        warnings.append("With --calibration asymptotic, the p-values of a time to event can be far too small.")
    if model.transform == "none" and has_trait_type(metadata, TraitType.QUANTITATIVE):
        warnings.append("With --transform none, one carrier with an extreme value can make a region significant.")
    underpowered_traits = [
        trait.name
        for trait in metadata.traits
        if trait.informative_count is not None and trait.informative_count < _MIN_CASES_OR_CONTROLS
    ]
    if underpowered_traits:
        outcomes = "events" if has_trait_type(metadata, TraitType.SURVIVAL) else "cases or controls"
        warnings.append(
            f"{format_enumeration(underpowered_traits)}: under {_MIN_CASES_OR_CONTROLS} {outcomes}, "
            "so finding nothing says little."
        )
    return warnings


def _collect_exclusion_warnings(results: Results) -> list[str]:
    counts = results.statistics.counts
    warnings = []
    if _has_many_incomplete_samples(results.metadata.sample_counts):
        limit_text = format_percentage(_MAX_EXCLUDED_FRACTION)
        warnings.append(f"Over {limit_text} of the genotyped samples lacked a trait, covariate or prediction.")
    filter_counts = counts.get_filter_counts(0)
    incomplete_count = filter_counts["missing_calls"]
    if incomplete_count > _MAX_EXCLUDED_FRACTION * (incomplete_count + filter_counts[PASSED_STATUS]):
        warnings.append(f"{format_count(incomplete_count, 'variant')} had too many missing calls, and were left out.")
    for total in ("absent_variants", "filtered_extract_variants", "regions_on_other_contigs", "unmatched_sets"):
        if count := getattr(counts, total):
            warnings.append(f"Left out: {count:,} {TOTAL_LABELS[total]}.")
    if untested_traits := [summary.trait.name for summary in results.statistics.summaries if not summary.tested_count]:
        warnings.append(f"{format_enumeration(untested_traits)}: no region could be tested.")
    return warnings


def _has_many_incomplete_samples(sample_counts: Mapping[str, int]) -> bool:
    if "genotyped" not in sample_counts:  # a run on arrays in memory counts only the analysed samples
        return False
    deselected_count = sample_counts.get("not_in_keep", 0) + sample_counts.get("in_remove", 0)
    requested_count = sample_counts["genotyped"] - deselected_count
    return sample_counts["analysed"] < (1 - _MAX_EXCLUDED_FRACTION) * requested_count
