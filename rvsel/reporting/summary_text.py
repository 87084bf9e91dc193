"""The sentences of the report's summary: what was analysed, what was significant, and what is withheld."""

from collections import Counter
from pathlib import PurePath

from rvsel.core.formatting import format_count
from rvsel.core.run_counts import PASSED_STATUS
from rvsel.postprocessing.finalize import TraitSummary
from rvsel.reporting.disclosure import format_suppressed_count
from rvsel.reporting.run_facts import format_enumeration, format_percentage, has_masks, list_covariates
from rvsel.reporting.scan_summary import ScanSummary, TraitRegions
from rvsel.results.results import Results
from rvsel.results.summary import format_signal_counts
from rvsel.store.metadata import RunMetadata, TraitMetadata
from rvsel.traits.load import SAMPLE_EXCLUSION_REASONS

_METHOD_DESCRIPTIONS = {
    "forward": "A screen of each region, then forward selection of risk and protective variants.",
    "ccrs": "A screen of each region, then CCRS.",
    "pset": "A screen of each region, then a search of its subsets of variants.",
    "test": "Region tests only, with no selection of variants.",
}
_MAX_DESCRIBED_TRAITS = 3
_MAX_TRAITS_WITH_HITS = 5
_MAX_NAMED_REGIONS = 5
_MAX_NAMED_FILES = 6
_MIN_GENOME_WIDE_TESTS = 10_000


def describe_cohort(trait: TraitMetadata, min_cell: int | None) -> str:
    samples_text = f"{format_suppressed_count(trait.sample_count, min_cell)} samples"
    if trait.case_count is None:
        return samples_text
    control_count = trait.sample_count - trait.case_count
    case_label, control_label = trait.type.outcome_labels
    # Either count, with the total, would give the other.
    if min_cell is not None and min(trait.case_count, control_count) < min_cell:
        return f"{samples_text}, with {case_label} and {control_label} withheld"
    return f"{trait.case_count:,} {case_label} and {control_count:,} {control_label}"


def describe_analysis(results: Results, scan: ScanSummary, min_cell: int | None) -> list[str]:
    """Return the sentences on the traits, variants, method, covariates and input files."""
    metadata = results.metadata
    sentences = [*_describe_traits(metadata, min_cell), _describe_variants(results, scan)]
    if has_masks(metadata):
        sentences.append(f"Masks: {format_enumeration(metadata.schema.masks)}.")
    sentences.append(_METHOD_DESCRIPTIONS[metadata.schema.command])
    if (flank := metadata.schema.flank) is not None:
        sentences.append(
            f"All variants within {format_count(flank, 'base')}, common ones too, were fitted jointly. "
            "Each region is judged given the signals outside it."
        )
    if covariates := list_covariates(metadata):
        sentences.append(f"Adjusted for {format_enumeration(covariates)}.")
    if min_cell is not None:
        return sentences
    exclusions = [
        f"{metadata.sample_counts[key]:,} {reason}"
        for key, reason in SAMPLE_EXCLUSION_REASONS.items()
        if metadata.sample_counts.get(key)
    ]
    if exclusions:
        sentences.append(f"Samples left out: {format_enumeration(exclusions)}.")
    if file_names := dict.fromkeys(PurePath(file.path).name for file in metadata.inputs if file.path != "-"):
        sentences.append(f"Files: {format_enumeration(file_names, _MAX_NAMED_FILES)}.")
    return sentences


def describe_significant_regions(results: Results, scan: ScanSummary, min_cell: int | None) -> list[str]:
    """Return the sentences on each trait's significant regions, and on what significance and the screen mean."""
    schema = results.metadata.schema
    summaries = results.statistics.summaries
    unit = "window" if scan.is_window_scan else "region"
    if len(schema.masks) > 1:
        unit = "test"
    qualifier = "" if min_cell is None else " that can be shown"

    traits_with_hits = [(summary, trait) for summary, trait in zip(summaries, scan.traits, strict=True) if trait.loci]
    traits_with_hits.sort(key=lambda pair: -pair[1].neg_log10_p[pair[1].ranked_rows[0]])
    sentences = [
        f"{summary.trait.name}: {_describe_hits(trait, summary, scan, unit)}"
        for summary, trait in traits_with_hits[:_MAX_TRAITS_WITH_HITS]
    ]
    if traits_with_hits:
        if omitted_count := len(traits_with_hits[_MAX_TRAITS_WITH_HITS:]):
            sentences.append(f"{format_count(omitted_count, 'more trait')} with hits, listed below.")
        if null_trait_count := len(summaries) - len(traits_with_hits):
            sentences.append(f"{format_count(null_trait_count, 'trait')} had none{qualifier}.")
        sentences.append(_describe_significance_rule(summaries))
    else:
        sentences.append(f"Nothing{qualifier} is significant at a false discovery rate of 5%.")

    has_screen = schema.screen_threshold < 1 and sum(summary.tested_count for summary in summaries) > 1
    if has_screen and min_cell is None:  # the screen's count would include withheld regions
        sentences.append(_describe_screen(summaries))
    if schema.flank is not None and min_cell is None:
        sentences += _describe_signals(summaries, unit)
    return sentences


def describe_disclosure(results: Results, scan: ScanSummary, min_cell: int | None) -> str:
    if min_cell is None:
        return "This page names no sample, but shows variants with very few carriers. --min-cell withholds them."
    text = f"Made with --min-cell {min_cell}. Variants with fewer carriers are left out, and small cells are blank."
    text += " The q-values take each withheld region's p-value as 1."
    if results.metadata.schema.flank is not None:
        text += " The signals are left out, and so are the variants of a region that is judged given a small one."
    row_count = sum(sum(summary.status_counts.values()) for summary in results.statistics.summaries)
    if withheld_count := row_count - sum(len(trait.rows) for trait in scan.traits):
        regions_text = format_count(withheld_count, "region")
        text += f" Also left out, significant or not: {regions_text} that may rest on fewer people."
    return text


def _describe_traits(metadata: RunMetadata, min_cell: int | None) -> list[str]:
    if len(metadata.traits) <= _MAX_DESCRIBED_TRAITS:
        return [f"{trait.name}: {trait.type}, in {describe_cohort(trait, min_cell)}." for trait in metadata.traits]
    type_counts = Counter(trait.type for trait in metadata.traits)
    types_text = format_enumeration(f"{count:,} {trait_type}" for trait_type, count in type_counts.items())
    return [f"{types_text} traits, listed below."]


def _describe_variants(results: Results, scan: ScanSummary) -> str:
    metadata = results.metadata
    statistics = results.statistics
    filter_counts = [statistics.counts.get_filter_counts(trait.sample_set) for trait in metadata.traits]
    variants_text = format_count(max(counts[PASSED_STATUS] for counts in filter_counts), "variant")
    filters = metadata.analysis.filters
    limit_texts = [f"a frequency up to {format_percentage(max(filters.max_maf))}"] if filters.max_maf else []
    if filters.max_mac:
        limit_texts.append(f"a minor allele count up to {max(filters.max_mac):g}")

    row_count = max(sum(summary.status_counts.values()) for summary in statistics.summaries)
    region_count = row_count // len(metadata.schema.masks)
    if scan.is_window_scan:
        regions_text = f"{format_count(region_count, 'window')} of {metadata.analysis.regions.window:,} variants"
    else:
        regions_text = format_count(region_count, "gene or set", "genes or sets")

    contigs = list(statistics.last_positions)
    contigs_text = f"contig {contigs[0]}" if len(contigs) == 1 else format_count(len(contigs), "contig")
    return f"{variants_text} with {' or '.join(limit_texts)}, in {regions_text}, on {contigs_text}."


def _describe_hits(trait: TraitRegions, summary: TraitSummary, scan: ScanSummary, unit: str) -> str:
    """`trait` holds the regions that are shown, of which at least one is significant. `summary` counts all."""
    names = trait.rows["region"].take(trait.ranked_rows[: trait.significant_count]).unique()
    if summary.tested_count == 1:
        return f"{names[0].as_py()}, the only {unit} tested."
    count_text = f"{format_count(trait.significant_count, unit)} of {trait.tested_count:,}"
    if trait.tested_count < summary.tested_count:
        count_text += " shown"
    if scan.is_window_scan:
        return f"{count_text}, in {format_count(len(trait.loci), 'locus', 'loci')}. The best is {names[0].as_py()}."
    entries = names[:_MAX_NAMED_REGIONS].to_pylist()
    if len(names) > _MAX_NAMED_REGIONS:
        entries.append(format_count(len(names) - _MAX_NAMED_REGIONS, "other"))
    return f"{count_text}: {format_enumeration(entries)}."


def _describe_significance_rule(summaries: tuple[TraitSummary, ...]) -> str:
    test_count = max(summary.tested_count for summary in summaries)
    if test_count == 1:
        rule = "p < 0.05, with no correction for other genes"
    elif test_count < _MIN_GENOME_WIDE_TESTS:
        rule = f"q < 0.05, which corrects for {format_count(test_count, 'test')}, not for a whole genome"
    else:
        rule = "q < 0.05"
    text = f"Significant means {rule}."
    if len(summaries) > 1:
        text += " Up to one null trait in 20 has a hit by chance."
    return text


def _describe_signals(summaries: tuple[TraitSummary, ...], unit: str) -> list[str]:
    signal_counts: Counter[str] = Counter()
    for summary in summaries:
        signal_counts.update(summary.signal_counts)
    scope = " over all traits" if len(summaries) > 1 else ""
    sentences = [f"{format_signal_counts(signal_counts)}{scope}."]
    if explained_count := sum(summary.explained_count for summary in summaries):
        sentences.append(
            f"{format_count(explained_count, unit)} would pass the screen, but not given the signals outside "
            "(status explained)."
        )
    return sentences


def _describe_screen(summaries: tuple[TraitSummary, ...]) -> str:
    passed_count = sum(summary.passed_screen_count for summary in summaries)
    expected_count = sum(summary.expected_pass_count for summary in summaries)
    rounded_count = round(expected_count, 1) if expected_count < 100 else round(expected_count)
    return f"{passed_count:,} passed the screen, and {rounded_count:,} would by chance. Passing is no discovery."
