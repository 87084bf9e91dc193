"""Write the report and its export tables."""

import logging
from pathlib import Path

from rvsel.atomic_files import AtomicFiles
from rvsel.errors import DataError, import_extra
from rvsel.postprocessing.finalize import TraitSummary
from rvsel.postprocessing.inflation import MIN_TESTS_FOR_INFLATION
from rvsel.reporting.disclosure import ShownSegments
from rvsel.reporting.export import export_segments
from rvsel.reporting.forests import ForestEncoder
from rvsel.reporting.json_columns import JsonObject
from rvsel.reporting.methods_text import build_methods_text
from rvsel.reporting.overview import GenomeAxis, build_trait_overview
from rvsel.reporting.page import PageTexts, render_page
from rvsel.reporting.region_details import build_region_details, group_regions_by_caveat
from rvsel.reporting.run_facts import has_masks, is_window_scan
from rvsel.reporting.scan_summary import ScanSummary, summarize_scan
from rvsel.reporting.signal_table import build_signal_tables
from rvsel.reporting.summary_text import (
    describe_analysis,
    describe_cohort,
    describe_disclosure,
    describe_significant_regions,
)
from rvsel.reporting.top_regions import choose_top_regions
from rvsel.reporting.warnings_text import collect_warnings
from rvsel.results.results import Results, open_results
from rvsel.results.stale_files import PAGE_SUFFIX, delete_files, get_export_path, list_report_files
from rvsel.results.summary import is_inflated
from rvsel.settings.report import Report
from rvsel.store.columns.column import OutputTable
from rvsel.store.file import STORE_SUFFIX
from rvsel.store.schema import ResultSchema

log = logging.getLogger(__name__)


def report(prefix: str | Path, settings: Report = Report()) -> list[Path]:  # noqa: B008 (frozen)
    """Write PREFIX.html about a finished run, and with `settings.min_cell` its tables for export.

    Parameters
    ----------
    prefix
        The `--out` of a complete or merged run, or the path of its store.
    settings
        The output prefix, the number of regions to show in detail, and the minimum cell size.

    Returns
    -------
    The paths of the page and of any export tables.

    Raises
    ------
    DataError
        If the store is missing, corrupt or a chunk, or a file cannot be written.
    UsageError
        If the `report` extra is not installed.
    """
    results = open_results(prefix)
    metadata = results.metadata
    if metadata.chunk is not None:
        raise DataError(
            f"{prefix} is chunk {metadata.chunk.part} of {metadata.chunk.part_count}, and has no q-values. "
            "Join the chunks with 'rvsel merge', and report on the merged run."
        )
    plotly_source = import_extra("plotly.offline", "report", "rvsel report").get_plotlyjs()
    output_prefix = results.store.name.removesuffix(STORE_SUFFIX)
    if settings.out:
        output_prefix = settings.out.removesuffix(PAGE_SUFFIX)
    page_path = Path(f"{output_prefix}{PAGE_SUFFIX}")
    export_paths = {
        table: get_export_path(output_prefix, table)
        for table in _list_export_tables(metadata.schema, settings.min_cell)
    }
    shown_segments = ShownSegments(results, settings.min_cell)
    try:
        with AtomicFiles() as atomic_files:
            export_files = {table: atomic_files.open_file(path) for table, path in export_paths.items()}
            page_file = atomic_files.open_file(page_path)  # opened last, so that it appears after its tables
            segments = export_segments(shown_segments, export_files)
            scan = summarize_scan(segments, metadata.schema, is_window_scan(metadata, results.statistics.counts))
            details = build_region_details(
                tops=choose_top_regions(scan, settings.top),
                scan=scan,
                segments=shown_segments,
                schema=metadata.schema,
                forest_encoder=ForestEncoder(results, settings.min_cell),
            )
            texts = _build_texts(results, scan, details, settings.min_cell) | {"title": Path(output_prefix).name}
            data = _build_page_data(results, scan, details, settings.min_cell)
            page_file.write(render_page(texts, data, plotly_source).encode(errors="replace"))
            atomic_files.close_files()
            delete_files(list_report_files(output_prefix), retained_paths=[file.path for file in metadata.inputs])
            atomic_files.commit()
    except OSError as error:
        raise DataError(f"Cannot write {page_path}: {error.strerror}. Choose another --out.") from None
    paths = [page_path, *export_paths.values()]
    log.info("Wrote %s.", ", ".join(map(str, paths)))
    return paths


def _list_export_tables(schema: ResultSchema, min_cell: int | None) -> list[OutputTable]:
    if min_cell is None:
        return []
    return [OutputTable.REGIONS, OutputTable.VARIANTS] if schema.selects_variants else [OutputTable.REGIONS]


def _build_texts(results: Results, scan: ScanSummary, details: list[JsonObject], min_cell: int | None) -> PageTexts:
    metadata = results.metadata
    methods_text = build_methods_text(metadata, results.statistics.counts, min_cell)
    return {
        "byline": f"rvsel {metadata.rvsel_version} {metadata.schema.command}",
        "privacy": describe_disclosure(results, scan, min_cell),
        "analysed": describe_analysis(results, scan, min_cell),
        "significant": describe_significant_regions(results, scan, min_cell),
        "warnings": collect_warnings(results, group_regions_by_caveat(details, metadata.schema.traits), min_cell),
        "methods": methods_text.paragraph,
        "references": methods_text.references,
    }


def _build_page_data(
    results: Results, scan: ScanSummary, details: list[JsonObject], min_cell: int | None
) -> JsonObject:
    """Return the JSON that the page embeds. The scripts in static/ read its keys."""
    schema = results.metadata.schema
    axis = GenomeAxis(scan)
    signal_tables = build_signal_tables(results, scan, min_cell)
    return {
        "command": schema.command,
        "min_cell": min_cell,
        "has_windows": scan.is_window_scan,
        "has_masks": has_masks(results.metadata),
        "is_screened": schema.screen_threshold < 1,
        "is_fine_mapped": schema.flank is not None,
        "tests": {test.name: test.test_label for test in scan.tests},
        "contigs": axis.to_json(),
        "traits": [
            _describe_trait(summary, len(scan.traits), min_cell)
            | build_trait_overview(trait, scan, axis, min_cell)
            | signals
            for summary, trait, signals in zip(results.statistics.summaries, scan.traits, signal_tables, strict=True)
        ],
        "top": details,
    }


def _describe_trait(summary: TraitSummary, trait_count: int, min_cell: int | None) -> JsonObject:
    # With few regions the median p-value is uninformative, and it might be that of a withheld region.
    inflation = None
    if summary.inflation is not None and summary.tested_count >= MIN_TESTS_FOR_INFLATION:
        inflation = round(summary.inflation, 2)
    signal_count = None
    if summary.signal_counts is not None and min_cell is None:
        signal_count = sum(summary.signal_counts.values())
    return {
        "name": summary.trait.name,
        "type": summary.trait.type.value,
        "bonferroni": summary.bonferroni_threshold,
        "family_wise_threshold": summary.family_wise_threshold,
        "cohort": describe_cohort(summary.trait, min_cell),
        "inflation": inflation,
        "n_with_withheld": summary.tested_count,
        "is_inflated": is_inflated(summary, trait_count),
        "n_signals": signal_count,
    }
