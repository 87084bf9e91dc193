"""The data of each trait's Manhattan plot, QQ plot and tables. Their size does not grow with the scan."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from rvsel.core.arrays import Floats, Ints, to_floats
from rvsel.reporting.json_columns import (
    NEG_LOG10_DECIMALS,
    JsonObject,
    convert_to_neg_log10,
    encode_columns,
    round_values,
)
from rvsel.reporting.scan_summary import ScanSummary, TraitRegions
from rvsel.store.columns.column import OutputTable


@dataclass(frozen=True, kw_only=True)
class SizeBudget:
    """A number of values that the page may hold, to be divided equally among traits or regions."""

    total: int
    max_count: int
    min_count: int = 10

    def allocate_count(self, divisor: int) -> int:
        """Return the number of items for each recipient. `divisor` is the recipients times the values in an item."""
        return min(self.max_count, max(self.min_count, self.total // divisor))


_TABLE_BUDGET = SizeBudget(total=250_000, max_count=250_000)
_BIN_BUDGET = SizeBudget(total=20_000, max_count=700)
_QQ_BUDGET = SizeBudget(total=40_000, max_count=300)
_LOCUS_BUDGET = SizeBudget(total=3_000, max_count=500)
_MAX_MARKERS = 2_500
_MAX_NAMES_PER_LOCUS = 4
_QQ_SHARED_SERIES = 3  # the expected values and the two limits of the confidence band
_QQ_BAND_LEVELS = (0.975, 0.025)
_PLOT_DECIMALS = 2

_CONTIG_GAP_FRACTION = 0.004  # of the genome's length
_MAX_FULL_GAPS = 25  # with more contigs the gaps shrink, so that their total stays the same


class GenomeAxis:
    """The x axis of the Manhattan plot, with the contigs end to end. A single contig keeps its positions.

    The arrays `offset`, `left` and `right` have an entry for each contig: the x of its position 0, and of its first
    and last region.
    """

    def __init__(self, scan: ScanSummary) -> None:
        contig_count = len(scan.contigs)
        min_start = np.full(contig_count, np.inf)
        max_end = np.zeros(contig_count)
        for trait in scan.traits:
            np.minimum.at(min_start, trait.contig, trait.start.astype(float))
            np.maximum.at(max_end, trait.contig, trait.end.astype(float))
        self._contigs = scan.contigs
        self.offset = np.zeros(contig_count)
        if contig_count > 1:
            width = max_end - min_start + 1
            padded_width = width + _CONTIG_GAP_FRACTION * width.sum() * min(1, _MAX_FULL_GAPS / contig_count)
            self.offset = np.cumsum(padded_width) - padded_width - min_start
        self.left = self.offset + min_start
        self.right = self.offset + max_end

    def compute_midpoints(self, trait: TraitRegions, rows: Ints) -> Floats:
        return self.offset[trait.contig[rows]] + (trait.start[rows] + trait.end[rows]) / 2

    def to_json(self) -> JsonObject:
        return {
            "chrom": self._contigs,
            "offset": round_values(self.offset, 0),
            "left": round_values(self.left, 0),
            "right": round_values(self.right, 0),
        }


def build_trait_overview(trait: TraitRegions, scan: ScanSummary, axis: GenomeAxis, min_cell: int | None) -> JsonObject:
    """The table holds the best rows. The Manhattan plot draws the best of those as markers, and the rest as bars."""
    trait_count = len(scan.traits)
    table_rows = trait.ranked_rows[: _TABLE_BUDGET.allocate_count(trait_count * scan.required_column_count)]
    marker_count = min(len(table_rows), trait.tested_count, _MAX_MARKERS)
    binned_rows = trait.ranked_rows[marker_count : trait.tested_count]
    qq_tests = [test.name for test in scan.tests if test.is_uniform_under_null]
    if min_cell is not None:  # the other tests are withheld in some rows
        qq_tests = qq_tests[:1]
    qq_point_count = _QQ_BUDGET.allocate_count(trait_count * (len(qq_tests) + _QQ_SHARED_SERIES))
    return {
        "n_rows": len(trait.rows),
        "n_tested": trait.tested_count,
        "n_significant": trait.significant_count,
        "n_loci": len(trait.loci),
        "n_markers": marker_count,
        "rows": encode_columns(OutputTable.REGIONS, trait.rows.take(table_rows), scan.region_columns),
        "bars": _build_bars(trait, binned_rows, axis, _BIN_BUDGET.allocate_count(trait_count)),
        "qq": _build_qq_plot(trait, qq_tests, qq_point_count),
        "loci": _build_locus_table(trait, _LOCUS_BUDGET.allocate_count(trait_count)),
    }


def _build_bars(trait: TraitRegions, rows: Ints, axis: GenomeAxis, bin_count: int) -> JsonObject:
    """Summarise `rows` by the range of their -log10 p-values in each of `bin_count` bins of `axis`.

    Alternate contigs have different shades, so each bin has a bar for each of the two.
    """
    if len(rows) == 0:
        return {"x": [], "low": [], "high": [], "shade": [], "count": bin_count}
    axis_start = axis.left[0]
    bin_width = (axis.right[-1] - axis_start + 1) / bin_count
    bin_index = ((axis.compute_midpoints(trait, rows) - axis_start) // bin_width).astype(np.int64)
    bar_index = 2 * bin_index + trait.contig[rows] % 2
    low = np.full(2 * bin_count, np.inf)
    high = np.full(2 * bin_count, -np.inf)
    np.minimum.at(low, bar_index, trait.neg_log10_p[rows])
    np.maximum.at(high, bar_index, trait.neg_log10_p[rows])
    occupied = np.flatnonzero(low <= high)
    return {
        "x": round_values(axis_start + (occupied // 2 + 0.5) * bin_width, 0),
        "low": round_values(low[occupied], _PLOT_DECIMALS),
        "high": round_values(high[occupied], _PLOT_DECIMALS),
        "shade": (occupied % 2).tolist(),
        "count": bin_count,
    }


def _build_qq_plot(trait: TraitRegions, test_names: list[str], max_points: int) -> JsonObject:
    """The ranks are spaced evenly on the plot's log scale. A tested region that lacks a test's p-value counts as 1."""
    tested_count = trait.tested_count
    if tested_count <= max_points:
        ranks = np.arange(1, tested_count + 1)
    else:
        ranks = np.unique(np.geomspace(1, tested_count, max_points).round().astype(np.int64))
    is_tested = ~np.isnan(trait.neg_log10_p)
    observed = {}
    for name in test_names:
        sorted_log_p = np.sort(np.nan_to_num(to_floats(trait.rows[name])[is_tested]))
        observed[name] = convert_to_neg_log10(sorted_log_p[ranks - 1], _PLOT_DECIMALS)
    # An order statistic of uniform p-values has a beta distribution.
    band_limits = [betaincinv(ranks, tested_count + 1 - ranks, level) for level in _QQ_BAND_LEVELS]
    return {
        "expected": convert_to_neg_log10(np.log(ranks / (tested_count + 1))),
        "band": [round_values(-np.log10(limit), _PLOT_DECIMALS) for limit in band_limits],
        "observed": observed,
    }


def _build_locus_table(trait: TraitRegions, max_loci: int) -> JsonObject:
    loci = trait.loci[:max_loci]
    names_by_locus = [trait.rows["region"].take(locus.rows).unique() for locus in loci]
    leads = trait.rows.take(np.array([locus.lead_row for locus in loci], np.int64))
    return encode_columns(OutputTable.REGIONS, leads, ("region", "mask", "chrom", "q_value", "n_selected")) | {
        "height": round_values(to_floats(leads["neg_log10_p"]), NEG_LOG10_DECIMALS),
        "start": [locus.start for locus in loci],
        "end": [locus.end for locus in loci],
        "n_regions": [len(names) for names in names_by_locus],
        "names": [names[:_MAX_NAMES_PER_LOCUS].to_pylist() for names in names_by_locus],
    }
