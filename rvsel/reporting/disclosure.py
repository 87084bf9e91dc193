"""`--min-cell`: withhold the results that depend on too few people. docs/report.md explains each rule.

This module decides which rows are withheld. Each column's declaration names the rule for its values, and a column
that names none is withheld.
"""

import logging
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, encode_dictionary, to_floats
from rvsel.core.grouping import encode_pairs
from rvsel.core.run_counts import Diagnostic
from rvsel.engine.cell_sizes import MAX_LIMIT_BIT, POOL_SIZE, TESTED_CELL_SIZE, UNPOOLED_LIMITS, VARIANT_CELL_SIZES
from rvsel.postprocessing.multiple_testing import compute_log_q_values, impute_primary_log_p, mark_significant
from rvsel.reporting.coarse_positions import coarsen_regions
from rvsel.reporting.run_facts import is_window_scan
from rvsel.reporting.segments import REGION_ROW, CompleteSegment, ReportSegment, replace_columns
from rvsel.reporting.small_leads import SmallLeads
from rvsel.results.results import Results
from rvsel.results.tables import FIXED_RULE
from rvsel.store.columns.column import Disclosure, OutputTable
from rvsel.store.columns.registry import get_column, list_columns

log = logging.getLogger(__name__)

StoredColumns = Mapping[str, pa.Array | pa.ChunkedArray]  # a segment's rows, by stored name

META_ANALYSIS_DISCLOSURE_TEXT = (
    "Every region, variant and signal of this meta-analysis is withheld. --min-cell must count the distinct people "
    "on whom a result rests, and score files do not say who carries which variants."
)

_MAX_MISSING_COUNT_ERROR = 0.25  # a haploid sample's missing call is half a call


class _RowVisibility:
    """What `min_cell` allows for each of a segment's stored rows. A store without cell sizes allows nothing."""

    def __init__(self, stored: StoredColumns, small_leads: SmallLeads, min_cell: int) -> None:
        is_empty = stored["n_variants"].to_numpy() == 0
        self.is_shown = is_empty
        self.shows_variants = is_empty
        self.shows_every_test = is_empty
        if POOL_SIZE not in stored:
            return
        pool_size = stored[POOL_SIZE].to_numpy()
        tested_cell_size = stored[TESTED_CELL_SIZE].to_numpy()
        # Whether the small variants, if there are any, have enough carriers together.
        is_pooled = (stored[UNPOOLED_LIMITS].to_numpy() >> min(min_cell, MAX_LIMIT_BIT)) & 1 == 0
        has_small_lead, removed_count = small_leads.measure_rows(stored)
        retains_enough = (removed_count == 0) | (np.maximum(pool_size, tested_cell_size) - removed_count >= min_cell)
        self.is_shown = (is_pooled | (pool_size >= min_cell)) & retains_enough
        # The difference between a marginal and a conditional statistic gives the effect of a lead.
        self.shows_variants = is_pooled & ~has_small_lead
        self.shows_every_test = self.shows_variants & (tested_cell_size >= min_cell)


class SuppressedSegment:
    """A `ReportSegment` without the rows and values of `complete` that describe fewer than `min_cell` people.

    Parameters
    ----------
    complete, stored
        The segment's tables, and the stored rows from which they were made.
    results
        Of the run.
    log_q
        For each row, the q-value that is shown in place of the run's.
    visibility
        Of the rows in `stored`.
    """

    def __init__(
        self,
        complete: ReportSegment,
        stored: StoredColumns,
        *,
        results: Results,
        min_cell: int,
        log_q: Floats,
        visibility: _RowVisibility,
    ) -> None:
        self._complete = complete
        self._stored = stored
        self._results = results
        self._min_cell = min_cell
        self._log_q = log_q
        self._visibility = visibility

    @cached_property
    def regions(self) -> pa.Table:
        regions = self._coarse_regions
        is_shown = self._visibility.is_shown
        has_withheld_mask = np.zeros(len(regions), bool)
        if not is_shown.all():
            region_code = _encode_rows(regions.select(["trait", "region"]))
            has_withheld_mask = np.isin(region_code, region_code[~is_shown])
        is_untested = np.isnan(self._log_q)
        replacements = {
            "q_value": pa.array(self._log_q, mask=is_untested),
            "significant": pa.array(["no", "yes"]).take(
                pa.array(mark_significant(self._log_q).astype(np.int8), mask=is_untested)
            ),
        }
        # Several tests are several equations, and one may combine the others with a test of the rarest variants alone.
        schema = self._results.metadata.schema
        headline_names = {schema.primary_test.name}
        if schema.selects_variants:
            headline_names.add("p_region" if "p_region" in regions.column_names else "p_skat")
        for test in list_columns(OutputTable.REGIONS):
            if test.test_label is not None and test.name not in headline_names and test.name in regions.column_names:
                replacements[test.name] = _withhold_values(regions[test.name], ~self._visibility.shows_every_test)
        is_withheld = {
            Disclosure.FIXED_RULE: _mark_adaptive_rules(regions),
            Disclosure.NO_WITHHELD_MASK: has_withheld_mask,
            Disclosure.NO_WITHHELD_VARIANT: self._has_small_variant,
        }
        regions = replace_columns(regions, replacements)
        if schema.primary_test.name == "p_region":
            # The three would give the ultra-rare variants' burden, which isolates a part of the small variants.
            regions = regions.drop_columns("p_burden")
        return _suppress_columns(OutputTable.REGIONS, regions, is_withheld).filter(is_shown)

    @cached_property
    def variants(self) -> pa.Table:
        variants = self._complete.variants
        region_row = variants[REGION_ROW].to_numpy()
        sample_counts = np.array([trait.sample_count for trait in self._results.metadata.traits])
        sample_count = sample_counts[self._stored["trait"].to_numpy()[region_row]]
        carrier_count = to_floats(variants["carriers"])
        mac = to_floats(variants["mac"])
        homozygote_count = np.rint(mac - carrier_count)
        genotype_counts = np.array([homozygote_count, carrier_count - homozygote_count])
        has_small_genotype_count = np.any((genotype_counts > 0) & (genotype_counts < self._min_cell), axis=0)
        missing_count = sample_count - mac / (2 * to_floats(variants["maf"])) + _MAX_MISSING_COUNT_ERROR
        has_small_missing_count = (missing_count > 2 * _MAX_MISSING_COUNT_ERROR) & (missing_count < self._min_cell)
        is_withheld = {
            Disclosure.FIXED_RULE: _mark_adaptive_rules(variants),
            Disclosure.NO_SMALL_GENOTYPE_COUNT: has_small_genotype_count,
            Disclosure.NO_SMALL_MISSING_COUNT: has_small_genotype_count | has_small_missing_count,
            Disclosure.NO_SMALL_CASE_COUNT: self._is_small_variant,
            Disclosure.NO_WITHHELD_VARIANT: self._has_small_variant[region_row],
        }
        has_enough_carriers = np.minimum(carrier_count, sample_count - carrier_count) >= self._min_cell
        is_shown = has_enough_carriers & self._visibility.shows_variants[region_row]
        replacements = {
            "region": self._coarse_regions["region"].take(region_row),
            "twin_group": _name_duplicate_groups(variants),
        }
        variants = replace_columns(variants, replacements)
        return _suppress_columns(OutputTable.VARIANTS, variants, is_withheld).filter(is_shown)

    @cached_property
    def paths(self) -> pa.Table:
        """Each path ends before its first variant with a withheld effect, which every later score includes."""
        paths = _suppress_columns(OutputTable.PATHS, self._complete.paths, {})
        if len(paths) == 0:
            return paths
        variants = self._complete.variants
        is_in_shown_row = self._visibility.shows_variants[variants[REGION_ROW].to_numpy()]
        has_withheld_effect = self._is_small_variant | ~is_in_shown_row
        keys = ["trait", "region", "mask", "variant"]
        codes = _encode_rows(pa.concat_tables([paths.select(keys), variants.select(keys).filter(has_withheld_effect)]))
        is_withheld = np.isin(codes[: len(paths)], codes[len(paths) :])
        withheld_before = np.append(0, np.cumsum(is_withheld))
        path_start = np.arange(len(paths)) + 1 - paths["step"].to_numpy()
        region_row = pc.index_in(paths["region"], self._complete.regions["region"].combine_chunks())
        paths = replace_columns(paths, {"region": self._coarse_regions["region"].take(region_row)})
        return paths.filter(withheld_before[1:] == withheld_before[path_start])

    @cached_property
    def _coarse_regions(self) -> pa.Table:
        """Only intervals from a file keep their ends. Those of any other region are the positions of variants."""
        counts = self._results.statistics.counts
        if counts.get_diagnostics(Diagnostic.REGION_CONTIG) and not counts.get_diagnostics(Diagnostic.LISTED_EXAMPLE):
            return self._complete.regions
        return coarsen_regions(self._complete.regions, is_window_scan(self._results.metadata, counts))

    @cached_property
    def _is_small_variant(self) -> Bools:
        """For each variant, whether it has a cell below `min_cell`, so that its effect is withheld."""
        if VARIANT_CELL_SIZES not in self._stored:
            return np.ones(len(self._complete.variants), bool)
        return pc.list_flatten(self._stored[VARIANT_CELL_SIZES]).to_numpy() < self._min_cell

    @cached_property
    def _has_small_variant(self) -> Bools:
        """For each row, whether one of its variant rows is that of a small variant."""
        small_variant_rows = self._complete.variants[REGION_ROW].to_numpy()[self._is_small_variant]
        return np.bincount(small_variant_rows, minlength=len(self._log_q)) > 0


class ShownSegments:
    """The segments of `results`, with the rules applied if `min_cell` is given. The report has no other rows."""

    def __init__(self, results: Results, min_cell: int | None) -> None:
        self._results = results
        self._min_cell = min_cell
        if min_cell is not None:
            self._small_leads = SmallLeads(results, min_cell)
            self._log_q = _compute_shown_log_q(results, self._small_leads, min_cell)

    def __iter__(self) -> Iterator[ReportSegment]:
        first_row = 0
        for tables in self._results.iterate_segments():
            complete = CompleteSegment(tables)
            if self._min_cell is None:
                yield complete
                continue
            stored = tables.stored_rows.regions
            log_q = self._log_q[first_row : first_row + tables.stored_rows.row_count]
            first_row += len(log_q)
            visibility = _RowVisibility(stored, self._small_leads, self._min_cell)
            yield SuppressedSegment(
                complete, stored, results=self._results, min_cell=self._min_cell, log_q=log_q, visibility=visibility
            )


def _compute_shown_log_q(results: Results, small_leads: SmallLeads, min_cell: int) -> Floats:
    """Return a q-value for each stored row, with p = 1 for the withheld rows. The run's would reveal their p-values."""
    schema = results.metadata.schema
    log_p_parts = [np.zeros(0)]
    trait_parts = [np.zeros(0, np.int32)]
    has_cell_sizes = True
    for tables in islice(results.iterate_segments(), 1, None):  # the first is empty, and has no cell sizes
        stored = tables.stored_rows.regions
        has_cell_sizes &= POOL_SIZE in stored
        log_p = impute_primary_log_p(to_floats(stored[schema.primary_p_column]), stored["status"].to_numpy())
        log_p = np.where(_RowVisibility(stored, small_leads, min_cell).is_shown | np.isnan(log_p), log_p, 0.0)
        log_p_parts.append(log_p[:: len(schema.rules)].copy())
        trait_parts.append(stored["trait"].to_numpy()[:: len(schema.rules)].copy())
    if results.metadata.cohorts:
        log.warning("%s", META_ANALYSIS_DISCLOSURE_TEXT)
    elif not has_cell_sizes:
        log.warning(
            "%s is from an earlier rvsel, and lacks the numbers of carriers that --min-cell needs, so its regions are "
            "withheld. Run the analysis again.",
            results.store.name,
        )
    log_p = np.concatenate(log_p_parts)
    trait_index = np.concatenate(trait_parts)
    log_q = np.full(len(log_p), np.nan)
    for index in range(len(schema.traits)):
        is_tested = (trait_index == index) & ~np.isnan(log_p)
        log_q[is_tested] = compute_log_q_values(log_p[is_tested])
    return np.repeat(log_q, len(schema.rules))


def format_suppressed_count(count: int, min_cell: int | None) -> str:
    return f"fewer than {min_cell:,}" if min_cell is not None and count < min_cell else f"{count:,}"


def _suppress_columns(table: OutputTable, rows: pa.Table, is_withheld: Mapping[Disclosure, Bools]) -> pa.Table:
    """Apply each column's disclosure rule to `rows`.

    `is_withheld` marks, for each conditional rule that `table` supports, the rows whose values become null. A column
    with any other rule than these or `ALWAYS` is dropped.
    """
    columns = {}
    for name in rows.column_names:
        rule = Disclosure.ALWAYS if name == REGION_ROW else get_column(table, name).disclosure
        if rule is Disclosure.ALWAYS:
            columns[name] = rows[name]
        elif rule in is_withheld:
            columns[name] = _withhold_values(rows[name], is_withheld[rule])
    return pa.table(columns)


def _withhold_values(values: pa.ChunkedArray, is_withheld: Bools) -> pa.ChunkedArray:
    return pc.if_else(pa.array(is_withheld), None, values)


def _name_duplicate_groups(variants: pa.Table) -> pa.ChunkedArray:
    """Name each duplicate group after its first variant in the row. The locus's first may be one that is withheld."""
    group_code, _ = encode_dictionary(pc.coalesce(variants["twin_group"], variants["variant"]).combine_chunks())
    group = encode_pairs(variants[REGION_ROW].to_numpy(), group_code)
    _, first_index, group_index, size = np.unique(group, return_index=True, return_inverse=True, return_counts=True)
    return variants["variant"].take(pa.array(first_index[group_index], mask=size[group_index] == 1))


def _mark_adaptive_rules(rows: pa.Table) -> Bools:
    """Mark the rows whose lambda was derived from the data. Without a `rule` column, the user fixed it."""
    if "rule" not in rows.column_names:
        return np.zeros(len(rows), bool)
    return pc.not_equal(rows["rule"], FIXED_RULE).to_numpy(zero_copy_only=False)


def _encode_rows(rows: pa.Table) -> Ints:
    """Return a code for each row of a table of strings. Equal rows have equal codes."""
    codes, _ = encode_dictionary(pc.binary_join_element_wise(*rows.columns, "\t").combine_chunks())
    return codes
