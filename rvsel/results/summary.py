"""The summary and the warnings that are logged at the end of a run."""

import logging
from collections.abc import Mapping

from rvsel.core.formatting import format_count
from rvsel.core.run_counts import TOTAL_LABELS
from rvsel.postprocessing.finalize import TraitSummary
from rvsel.postprocessing.flags import OUTLIER_SAMPLE
from rvsel.postprocessing.inflation import MIN_TESTS_FOR_INFLATION
from rvsel.postprocessing.signal_counts import COMMON, RARE
from rvsel.results.results import Results
from rvsel.store.metadata import RunMetadata
from rvsel.store.schema import RegionStatus

log = logging.getLogger(__name__)

_MIN_REPORTED_INFLATION = 1.1
_FALSE_WARNING_RATE = 0.005  # for the whole run
_MAX_LISTED_CONTIGS = 3


def is_inflated(summary: TraitSummary, trait_count: int) -> bool:
    """Whether an inflation is large enough to matter, and significant in a run of `trait_count` traits."""
    tests = ((summary.inflation, summary.inflation_p), (summary.marginal_inflation, summary.marginal_inflation_p))
    return any(
        inflation > _MIN_REPORTED_INFLATION and p < _FALSE_WARNING_RATE / trait_count
        for inflation, p in tests
        if inflation is not None and p is not None
    )


def format_inflation(summary: TraitSummary) -> str:
    text = f"{summary.inflation:.2f} times"
    if summary.marginal_inflation is not None:
        text += f", and {summary.marginal_inflation:.2f} without conditioning on signals, which may be false"
    return text


def collect_run_warnings(results: Results) -> list[str]:
    """Return the messages on skipped traits, inflation, failed and too large regions, and outlier samples."""
    statistics = results.statistics
    warnings = collect_skipped_trait_warnings(results.metadata)
    for summary in statistics.summaries:
        if is_inflated(summary, len(statistics.summaries)):
            warnings.append(format_inflation_warning(summary, results))
        warnings += collect_status_warnings(summary)
    if statistics.outlier_sample_count:
        warnings.append(format_outlier_warning(f"{statistics.outlier_sample_count:,}"))
    return warnings


def collect_skipped_trait_warnings(metadata: RunMetadata) -> list[str]:
    return [f"{name} was not analysed. {reason}" for name, reason in metadata.skipped_traits.items()]


def format_inflation_warning(summary: TraitSummary, results: Results) -> str:
    remedy = "give --pred the predictions of regenie's step 1 with --loocv"
    if results.metadata.analysis.traits.pred:
        remedy = "redo regenie's step 1 with --loocv"
    relatedness = results.metadata.relatedness
    if relatedness is not None and not relatedness.is_complete:
        remedy = f"give --kinship the table of 'rvsel kinship' or {remedy}"
    exception = "the trait is highly polygenic"
    if results.statistics.is_single_locus:
        exception = "strong signals in this one locus explain it"
    return (
        f"{summary.trait.name}: the p-values are inflated ({format_inflation(summary)}). Unless {exception}, "
        f"{remedy} for relatives, and add ancestry components and batches as covariates."
    )


def format_outlier_warning(count_text: str) -> str:
    return (
        f"Samples with far more private variants than their peers: {count_text}. They may be contaminated or badly "
        f"sequenced, so a variant that rests on them has the flag '{OUTLIER_SAMPLE}'."
    )


def format_signal_counts(signal_counts: Mapping[str, int]) -> str:
    total_text = format_count(sum(signal_counts.values()), "independent signal")
    if not any(signal_counts.values()):
        return total_text
    return f"{total_text} ({signal_counts[RARE]:,} rare, {signal_counts[COMMON]:,} common)"


def collect_status_warnings(summary: TraitSummary) -> list[str]:
    name = summary.trait.name
    warnings = []
    if failed_count := summary.status_counts.get(RegionStatus.FAILED):
        warnings.append(f"{name}: {format_count(failed_count, 'region')} failed numerically (status 'failed').")
    if too_large_count := summary.status_counts.get(RegionStatus.TOO_LARGE):
        warnings.append(
            f"{name}: {format_count(too_large_count, 'region has', 'regions have')} too many variants for this method. "
            "Narrow the regions with a mask or --max-maf, or use 'rvsel forward'."
        )
    return warnings


def log_summary(results: Results) -> None:
    """Log what was read, each trait's counts and thresholds, and any warnings."""
    statistics = results.statistics
    counts = statistics.counts
    filter_texts = [f"{count:,} {status}" for status, count in counts.get_filter_counts(0).most_common()]
    position_texts = [f"{contig}:{position:,}" for contig, position in statistics.last_positions.items()]
    if results.metadata.relatedness is not None:
        log.info("Relatives: %s", results.metadata.relatedness.format_text())
    log.info(
        "Variants: %s. Last read: %s.",
        ", ".join(filter_texts) or "none",
        ", ".join(position_texts[-_MAX_LISTED_CONTIGS:]) or "nothing",
    )
    for total in ("absent_variants", "filtered_extract_variants", "regions_on_other_contigs"):
        if count := getattr(counts, total):
            log.info("Left out: %s %s.", f"{count:,}", TOTAL_LABELS[total])
    for summary in statistics.summaries:
        log.info("%s", _format_trait_summary(summary, results.metadata))
    if results.metadata.chunk is not None:
        log.info("This is one chunk. 'rvsel merge' adds the q-values, and computes the final probabilities.")
    for warning in collect_run_warnings(results):
        log.warning("%s", warning)


def _format_trait_summary(summary: TraitSummary, metadata: RunMetadata) -> str:
    clauses = [f"{format_count(summary.tested_count, 'region')} tested"]
    if metadata.schema.selects_variants:
        clauses.append(
            f"{summary.passed_screen_count:,} passed the screen ({summary.expected_pass_count:,.1f} would by chance)"
        )
    if summary.explained_count:
        clauses.append(f"{summary.explained_count:,} explained by outside signals")
    if summary.tested_count and metadata.chunk is None:
        clauses.append(f"{format_count(summary.significant_count, 'has', 'have')} q < 0.05")
        if summary.signal_counts is not None:
            clauses.append(format_signal_counts(summary.signal_counts))
        clauses.append(f"Bonferroni threshold {summary.bonferroni_threshold:.2g}")
        if summary.family_wise_threshold is not None:
            clauses.append(f"permutation threshold {summary.family_wise_threshold:.2g}")
        caveat = " (too few regions to tell)" if summary.tested_count < MIN_TESTS_FOR_INFLATION else ""
        clauses.append(f"inflation {summary.inflation:.2f}{caveat}")
    return f"{summary.trait.name}: {'; '.join(clauses)}."
