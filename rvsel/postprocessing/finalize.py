"""The statistics that need every region of a trait: q-values, probabilities of association, and summaries."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from rvsel.association.combined import estimate_null_pass_probability
from rvsel.core.arrays import Floats, to_floats
from rvsel.core.parallel import Workers
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.postprocessing.cohort_effects import CohortEffects
from rvsel.postprocessing.fine_mapping import FineMapping, run_fine_mapping
from rvsel.postprocessing.inflation import compute_inflation, compute_inflation_p
from rvsel.postprocessing.multiple_testing import (
    SIGNIFICANCE_LEVEL,
    compute_family_wise_log_p,
    compute_family_wise_threshold,
    compute_log_q_values,
    impute_primary_log_p,
    mark_significant,
)
from rvsel.postprocessing.region_prior import compute_association_probability
from rvsel.postprocessing.signal_counts import COMMON, count_signals
from rvsel.settings.methods import ScreenedMethodSettings
from rvsel.store.file import StoreReader
from rvsel.store.metadata import RunMetadata, TraitMetadata
from rvsel.store.schema import CONTIG_COLUMN, RegionStatus, ResultSchema, StoredTable

_MAX_LOCUS_LENGTH = 2_000_000  # in base pairs: the default --flank on both sides of a signal


@dataclass(frozen=True, kw_only=True)
class TraitSummary:
    """One trait's results in brief. Each count is of regions and masks, under the first rule."""

    trait: TraitMetadata
    status_counts: dict[RegionStatus, int]  # the positive counts
    tested_count: int
    passed_screen_count: int
    expected_pass_count: float  # under the null hypothesis
    significant_count: int
    bonferroni_threshold: float | None  # None if nothing was tested
    inflation: float | None  # the median chi-square of SKAT, given the outside signals, over its expectation
    inflation_p: float | None  # against chance and linkage disequilibrium; None if too few regions were tested
    family_wise_threshold: float | None  # None without permutations
    signal_counts: dict[str, int] | None = None  # by frequency class; None if each region was analysed alone
    # Of SKAT given no signal. They are None unless the trait has several common signals, which confounding can cause.
    marginal_inflation: float | None = None
    marginal_inflation_p: float | None = None

    @property
    def explained_count(self) -> int:
        return self.status_counts.get(RegionStatus.EXPLAINED, 0)


@dataclass(frozen=True, kw_only=True)
class RowStatistics:
    """Each array has an entry for each row, which is NaN where the statistic does not apply."""

    log_q: Floats
    association_probability: Floats
    prior_odds: Floats  # of association
    family_wise_log_p: Floats

    def take_rows(self, rows: slice) -> "RowStatistics":
        return RowStatistics(
            log_q=self.log_q[rows],
            association_probability=self.association_probability[rows],
            prior_odds=self.prior_odds[rows],
            family_wise_log_p=self.family_wise_log_p[rows],
        )


@dataclass(frozen=True, kw_only=True)
class GenomeWideStatistics:
    rows: RowStatistics  # for all stored rows, in their order
    summaries: tuple[TraitSummary, ...]  # in the order of the run's traits
    counts: RunCounts
    last_positions: dict[str, int]  # by contig, the position of the last variant read
    outlier_sample_count: int | None  # of samples with far more private variants than others; None if not searched for
    is_single_locus: bool  # whether one signal can be in linkage disequilibrium with all regions
    fine_mapping: FineMapping | None  # None if each region was analysed alone
    cohort_effects: CohortEffects | None  # None unless the run is a meta-analysis


def compute_genome_wide_statistics(store: StoreReader, workers: Workers | None = None) -> GenomeWideStatistics:
    """Compute what depends on all the records of `store`. Memory grows by a few numbers for each stored row.

    A chunk gets no q-values and no family-wise p-values, which only the merged run can give.
    """
    metadata = store.metadata
    schema = metadata.schema
    columns = _read_first_rule_columns(store)
    columns["null_pass_probability"] = _estimate_null_pass_probability(metadata, columns["n_variants"])
    is_single_locus = _is_single_locus(store)
    allows_locus_shift = is_single_locus and schema.flank is None
    counts, last_positions, permutation_min_log_p, outlier_sample_count = _aggregate_segments(store)

    row_count = len(columns["trait"])
    log_q = np.full(row_count, np.nan)
    association_probability = np.full(row_count, np.nan)
    family_wise_log_p = np.full(row_count, np.nan)
    prior_odds = np.full(row_count, np.nan)
    summaries = []
    trait_order = np.argsort(columns["trait"], kind="stable")
    trait_offsets = np.searchsorted(columns["trait"][trait_order], np.arange(len(metadata.traits) + 1))
    for index, trait in enumerate(metadata.traits):
        rows = trait_order[trait_offsets[index] : trait_offsets[index + 1]]
        trait_columns = {name: values[rows] for name, values in columns.items()}
        statistics, summary = _finalize_trait(
            trait, trait_columns, schema, permutation_min_log_p.get(trait.name), allows_locus_shift=allows_locus_shift
        )
        summaries.append(summary)
        association_probability[rows] = statistics.association_probability
        prior_odds[rows] = statistics.prior_odds
        if metadata.chunk is None:
            log_q[rows] = statistics.log_q
            family_wise_log_p[rows] = statistics.family_wise_log_p

    rule_count = len(schema.rules)
    row_statistics = RowStatistics(
        log_q=np.repeat(log_q, rule_count),
        association_probability=np.repeat(association_probability, rule_count),
        prior_odds=np.repeat(prior_odds, rule_count),
        family_wise_log_p=np.repeat(family_wise_log_p, rule_count),
    )
    fine_mapping = None
    if schema.flank is not None:
        fine_mapping = run_fine_mapping(
            store,
            association_probability=row_statistics.association_probability,
            prior_odds=row_statistics.prior_odds,
            variant_count=counts.variants,
            workers=workers or Workers(),
        )
        for index, mapping in enumerate(fine_mapping.traits):
            rows = trait_order[trait_offsets[index] : trait_offsets[index + 1]]
            summaries[index] = _add_signals(
                _count_selected_rows(summaries[index], mapping.facts.selected_row_count),
                count_signals(mapping.fit.signals, metadata.max_maf),
                skat_log_p=columns["log_p_skat"][rows],
                variant_counts=columns["n_variants"][rows],
                is_single_locus=is_single_locus,
            )
    return GenomeWideStatistics(
        rows=row_statistics,
        summaries=tuple(summaries),
        counts=counts,
        last_positions=last_positions,
        outlier_sample_count=None if fine_mapping is None else outlier_sample_count,
        is_single_locus=is_single_locus,
        fine_mapping=fine_mapping,
        cohort_effects=CohortEffects(store) if metadata.cohorts else None,
    )


def _count_selected_rows(summary: TraitSummary, selected_count: int) -> TraitSummary:
    """The pass stores the rows that the joint model selects in as having no selection."""
    counts = Counter(summary.status_counts)
    counts.update({RegionStatus.SELECTED: selected_count, RegionStatus.NONE_SELECTED: -selected_count})
    return replace(summary, status_counts=dict(sorted((+counts).items())))


def _add_signals(
    summary: TraitSummary,
    signal_counts: dict[str, int],
    *,
    skat_log_p: Floats,
    variant_counts: Floats,
    is_single_locus: bool,
) -> TraitSummary:
    """Several common variants can stand for ancestry, so that conditioning on them hides its inflation."""
    summary = replace(summary, signal_counts=signal_counts)
    if signal_counts[COMMON] < 2:
        return summary
    has_skat = ~np.isnan(skat_log_p)
    log_p = skat_log_p[has_skat]
    inflation_p = compute_inflation_p(
        log_p, variant_counts[has_skat], summary.trait, allows_locus_shift=is_single_locus
    )
    return replace(summary, marginal_inflation=compute_inflation(log_p), marginal_inflation_p=inflation_p)


def _read_first_rule_columns(store: StoreReader) -> dict[str, Floats]:
    """Return the columns that `_finalize_trait` needs, by stored name. Every rule has the same p-values."""
    schema = store.metadata.schema
    names = list(
        dict.fromkeys(("trait", "status", "n_variants", "log_p_skat", "log_bayes_factor", schema.primary_p_column))
    )
    if schema.flank is not None:
        names.append("log_p_conditional_skat")
    batches: dict[str, list[Floats]] = {name: [np.zeros(0)] for name in names}
    for _, rows in store.read_tables(StoredTable.ROWS, names):
        for name in names:
            batches[name].append(to_floats(rows[name])[:: len(schema.rules)].copy())  # a view would retain the record
    return {name: np.concatenate(batches.pop(name)) for name in names}


def _is_single_locus(store: StoreReader) -> bool:
    """Whether all regions with variants start within `_MAX_LOCUS_LENGTH` on one contig."""
    first_start_by_contig: dict[str, int] = {}
    for segment, rows in store.read_tables(StoredTable.ROWS):
        has_variants = rows["n_variants"].to_numpy() > 0
        starts = rows["start"].to_numpy()[has_variants]
        if len(starts):
            contigs = [segment.contig]
            if CONTIG_COLUMN in rows.column_names:
                contigs = rows[CONTIG_COLUMN].filter(has_variants).unique().to_pylist()
            first_start = first_start_by_contig.setdefault(contigs[0], starts.min())
            if len(contigs) > 1 or len(first_start_by_contig) > 1 or starts.max() - first_start > _MAX_LOCUS_LENGTH:
                return False
    return True


def _estimate_null_pass_probability(metadata: RunMetadata, variant_counts: Floats) -> Floats:
    """Return the probability that a null region with each of `variant_counts` passes the run's screen."""
    method = metadata.analysis.method
    threshold = metadata.schema.screen_threshold
    if isinstance(method, ScreenedMethodSettings) and method.screen_test == "combined":
        return estimate_null_pass_probability(threshold, np.maximum(variant_counts, 1))
    return np.full(len(variant_counts), threshold)


def _aggregate_segments(store: StoreReader) -> tuple[RunCounts, dict[str, int], dict[str, Floats], int]:
    """Return the counts, last positions, permutations' smallest log p-values and number of outlier samples."""
    outlier_tokens: set[int] = set()
    counts = RunCounts()
    last_positions: dict[str, int] = {}
    permutation_min_log_p: dict[str, Floats] = {}
    for record in store.read_records(tables=()):
        segment = record.segment
        counts.add_counts(segment.counts)
        outlier_tokens.update(segment.outlier_tokens)
        last_positions |= segment.last_positions
        for trait, min_log_p in segment.permutation_min_log_p.items():
            permutation_min_log_p[trait] = np.minimum(min_log_p, permutation_min_log_p.get(trait, 0.0))
    is_whole_scan = store.metadata.inputs and store.metadata.chunk is None
    if is_whole_scan and not counts.get_diagnostics(Diagnostic.REGION_SOURCE):
        # Of the passes over windows, only a chunked or resumed one visits a contig without a variant in --range.
        counts.contigs = len(last_positions)
    return counts, last_positions, permutation_min_log_p, len(outlier_tokens)


def _finalize_trait(
    trait: TraitMetadata,
    columns: dict[str, Floats],
    schema: ResultSchema,
    permutation_min_log_p: Floats | None,
    *,
    allows_locus_shift: bool,
) -> tuple[RowStatistics, TraitSummary]:
    status = columns["status"].astype(np.int64)
    is_screened_out = np.isin(status, (RegionStatus.SCREENED_OUT, RegionStatus.EXPLAINED))
    skat_log_p = columns["log_p_skat"]
    conditional_log_p = columns.get("log_p_conditional_skat", skat_log_p)
    has_conditional = ~np.isnan(conditional_log_p)
    has_skat = ~np.isnan(skat_log_p)
    expected_pass_count = math.fsum(columns["null_pass_probability"][has_skat].tolist())
    null_pass_rate = expected_pass_count / max(1, int(has_skat.sum()))

    log_p = impute_primary_log_p(columns[schema.primary_p_column], status)
    is_tested = ~np.isnan(log_p)
    tested_count = int(is_tested.sum())
    log_q = np.full(len(status), np.nan)
    log_q[is_tested] = compute_log_q_values(log_p[is_tested])

    log_bayes_factor = columns["log_bayes_factor"]
    has_bayes_factor = ~np.isnan(log_bayes_factor)
    association_probability = np.full(len(status), np.nan)
    prior_odds = np.full(len(status), np.nan)
    association_probability[has_bayes_factor], prior_odds[has_bayes_factor] = compute_association_probability(
        log_bayes_factor[has_bayes_factor], int(has_bayes_factor.sum() + is_screened_out.sum()), null_pass_rate
    )

    family_wise_log_p = np.full(len(status), np.nan)
    family_wise_threshold = None
    if permutation_min_log_p is not None:
        family_wise_log_p[is_tested] = compute_family_wise_log_p(log_p[is_tested], permutation_min_log_p)
        family_wise_threshold = compute_family_wise_threshold(permutation_min_log_p)

    statistics = RowStatistics(
        log_q=log_q,
        association_probability=association_probability,
        prior_odds=prior_odds,
        family_wise_log_p=family_wise_log_p,
    )
    summary = TraitSummary(
        trait=trait,
        status_counts={RegionStatus(code): count for code, count in enumerate(np.bincount(status).tolist()) if count},
        tested_count=tested_count,
        passed_screen_count=int(np.sum(has_skat & ~is_screened_out)),
        expected_pass_count=expected_pass_count,
        significant_count=int(mark_significant(log_q).sum()),
        bonferroni_threshold=SIGNIFICANCE_LEVEL / tested_count if tested_count else None,
        inflation=compute_inflation(conditional_log_p[has_conditional]),
        inflation_p=compute_inflation_p(
            conditional_log_p[has_conditional],
            columns["n_variants"][has_conditional],
            trait,
            allows_locus_shift=allows_locus_shift,
        ),
        family_wise_threshold=family_wise_threshold,
    )
    return statistics, summary
