"""Validate a whole run by its counts, so that a mismatch of the inputs is never taken for a negative result."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.formatting import format_truncated_list
from rvsel.core.run_counts import ABSENT_REASON, NO_MASK_STATUS, Diagnostic, RunCounts
from rvsel.errors import DataError
from rvsel.regions.base import MIN_MATCHED_FRACTION
from rvsel.regions.masks import MAX_PRINTED_KNOWN_LABELS, MAX_PRINTED_MASK_LABELS, warn_of_unknown_labels

log = logging.getLogger(__name__)

_MAX_PRINTED_VARIANTS = 3


def check_counts(counts: RunCounts, allow_unmatched: bool, excluded: Iterable[pa.Table] = ()) -> None:
    """Raise an error if a run had nothing to analyse, and warn of what it could not match.

    Parameters
    ----------
    counts
        The sum over all checkpoints of all chunks.
    allow_unmatched
        Whether to accept that less than `MIN_MATCHED_FRACTION` of the listed variants is in the genotypes.
    excluded
        The excluded rows of those checkpoints, with the columns `variant` and `reason`. They are read only for the
        examples in an error, so a generator otherwise costs nothing.

    Raises
    ------
    DataError
        If --af-file matched no variant, if `check_matches` does, if no variant passed the filters, or if every mask is
        empty.
    """
    unmatched_paths = counts.get_diagnostics(Diagnostic.UNMATCHED_REFERENCE)
    if unmatched_paths and not counts.get_diagnostics(Diagnostic.MATCHED_REFERENCE):
        raise DataError(
            f"No variant that was read is in {unmatched_paths[0]}, so all would pass the frequency limits. "
            "Check its genome build and its variant names, or omit --af-file."
        )
    check_matches(counts, allow_unmatched, excluded)
    if not counts.members_by_mask.total():
        raise DataError(_describe_empty_masks(counts))
    _warn_of_unmatched_inputs(counts)


def check_matches(counts: RunCounts, allow_unmatched: bool, excluded: Iterable[pa.Table] = ()) -> None:
    """Run the checks of `check_counts` that need only the sites, with the same parameters.

    Raises
    ------
    DataError
        If no variant is in a region, too few listed variants are in the genotypes, or a gene of --gene has no variant.
    """
    if not counts.variants:
        raise DataError(_describe_no_match(counts, excluded))
    listed_count = counts.variants + counts.absent_variants
    if counts.variants < MIN_MATCHED_FRACTION * listed_count and not allow_unmatched:
        raise DataError(
            f"Only {counts.variants:,} of the {listed_count:,} variants that {_format_region_source(counts)} lists on "
            f"the contigs read are in the genotypes. {_format_variant_examples(counts, excluded)} "
            "Check the genome build and the format of the IDs, or pass --allow-unmatched."
        )
    requested_genes = counts.get_diagnostics(Diagnostic.REQUESTED_GENE)
    if unknown_genes := [gene for gene in requested_genes if not counts.variants_by_gene[gene]]:
        raise DataError(
            f"No variant is annotated to {format_truncated_list(unknown_genes)}. "
            "Check --gene against the symbols in the VCF."
        )


def format_mask_advice(counts: RunCounts) -> str:
    known_labels = sorted(+counts.variants_by_label) or counts.get_diagnostics(Diagnostic.KNOWN_LABEL)
    return (
        f"The variants have the labels {format_truncated_list(known_labels, MAX_PRINTED_KNOWN_LABELS)}. "
        "Check the masks, and the variant IDs and set names of the annotations."
    )


def _warn_of_unmatched_inputs(counts: RunCounts) -> None:
    known_labels = +counts.variants_by_label
    requested_labels = counts.get_diagnostics(Diagnostic.REQUESTED_LABEL)
    if unknown_labels := [label for label in requested_labels if label not in known_labels]:
        warn_of_unknown_labels(unknown_labels, known_labels)
    if counts.absent_variants:
        log.warning(
            "%d listed variants are not in the genotypes. The table of excluded variants names them.",
            counts.absent_variants,
        )
    if counts.unmatched_sets:
        log.warning("%d sets have no row: none of their variants is in these genotypes.", counts.unmatched_sets)
    if split_sets := counts.get_diagnostics(Diagnostic.SPLIT_SET):
        log.warning(
            "Sets that lie on several contigs are analysed separately on each, as SET@CONTIG after the first: %s.",
            format_truncated_list(split_sets),
        )
    if counts.unresolved_variants:
        log.warning(
            "%d variants have no consequence, because their annotation describes other alleles or records. Split "
            "multi-allelic records before annotating, and give bcftools csq the option --local-csq.",
            counts.unresolved_variants,
        )
    if empty_masks := [mask for mask in counts.get_diagnostics(Diagnostic.MASK) if not counts.members_by_mask[mask]]:
        log.warning(
            "No variant that passed the filters is in the mask %s.",
            format_truncated_list(empty_masks, MAX_PRINTED_MASK_LABELS),
        )


def _describe_empty_masks(counts: RunCounts) -> str:
    filter_counts = counts.get_filter_counts(0)
    statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(filter_counts.items()))
    if NO_MASK_STATUS in filter_counts:
        return f"Every mask is empty: of the regions' variants, {statuses}. {format_mask_advice(counts)}"
    return (
        f"There is nothing to analyse: none of the {counts.variants:,} variants passed the filters ({statuses}). "
        "Check --max-maf, --min-mac and --max-missing."
    )


def _describe_no_match(counts: RunCounts, excluded: Iterable[pa.Table]) -> str:
    ranges = counts.get_diagnostics(Diagnostic.REQUESTED_RANGE)
    range_clause = f" within --range {format_truncated_list(ranges)}" if ranges else ""
    is_window_scan = not counts.get_diagnostics(Diagnostic.REGION_SOURCE)
    if not counts.contigs or is_window_scan:
        if ranges:
            advice = "Check its contig and positions."
        else:
            advice = "If they came through a pipe, check its first command."
        return f"There is nothing to analyse: the genotypes have no records{range_clause}. {advice}"

    genes = counts.get_diagnostics(Diagnostic.REQUESTED_GENE)
    gene_clause = f" for --gene {format_truncated_list(genes)}" if genes else ""
    return (
        f"No region of {_format_region_source(counts)} matches any variant{gene_clause}{range_clause}. "
        f"{_format_contig_examples(counts)} {_format_variant_examples(counts, excluded)} "
        "Check the genome build, the contig names and the format of the IDs."
    )


def _format_region_source(counts: RunCounts) -> str:
    return format_truncated_list(counts.get_diagnostics(Diagnostic.REGION_SOURCE))


def _format_contig_examples(counts: RunCounts) -> str:
    genotype_contigs = format_truncated_list(counts.get_diagnostics(Diagnostic.GENOTYPE_CONTIG))
    region_contigs = counts.get_diagnostics(Diagnostic.REGION_CONTIG)
    if not region_contigs:
        return f"The genotypes have the contigs {genotype_contigs}."
    return (
        f"The regions lie on {format_truncated_list(region_contigs)}; "
        f"the genotypes have the contigs {genotype_contigs}."
    )


def _format_variant_examples(counts: RunCounts, excluded: Iterable[pa.Table]) -> str:
    """Return the first unmatched listed names, if there are any, and the first variant of the genotypes."""
    if counts.absent_variants:
        listed_names = list(islice(_iterate_absent_names(excluded), _MAX_PRINTED_VARIANTS + 1))
    else:
        listed_names = counts.get_diagnostics(Diagnostic.LISTED_EXAMPLE)
    first_variant = format_truncated_list(counts.get_diagnostics(Diagnostic.GENOTYPE_EXAMPLE), _MAX_PRINTED_VARIANTS)
    genotype_sentence = f"The genotypes begin with {first_variant}."
    if not listed_names:
        return genotype_sentence
    return f"Not found: {format_truncated_list(listed_names, _MAX_PRINTED_VARIANTS)}. {genotype_sentence}"


def _iterate_absent_names(excluded: Iterable[pa.Table]) -> Iterator[str]:
    for table in excluded:
        for name in table.filter(pc.equal(table["reason"], ABSENT_REASON))["variant"]:
            yield name.as_py()
