"""The part of the regions table that the report holds in memory: for each trait, its regions and their ranks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, to_floats
from rvsel.postprocessing.loci import Locus, find_loci
from rvsel.reporting.segments import REGION_ROW, ReportSegment
from rvsel.store.columns.column import Column, OutputTable
from rvsel.store.columns.registry import list_columns
from rvsel.store.schema import RegionStatus, ResultSchema

SEGMENT_INDEX = "segment_index"  # an extra column: with REGION_ROW, it locates a row's variants

# The page shows these columns of a region, with the region tests between the two groups.
_LEADING_COLUMNS = ("region", "mask", "chrom", "start", "end", "n_variants", "status", "significant", "q_value")
_TRAILING_COLUMNS = ("explained_by", "n_selected", "p_gene", "p_family")
_RETAINED_COLUMNS = frozenset(("trait", "neg_log10_p", *_LEADING_COLUMNS, *_TRAILING_COLUMNS))


@dataclass(frozen=True, eq=False)
class TraitRegions:
    """One trait's regions: a row for each region and mask, under the first rule, in genomic order."""

    rows: pa.Table  # `significant` is Boolean, and the categorical columns are dictionary-encoded
    contig: Ints  # indexes into `ScanSummary.contigs`

    @cached_property
    def neg_log10_p(self) -> Floats:
        """Of the primary p-value: 0 if the region skipped that test, and NaN if it was not tested at all."""
        is_tested = ~np.isnan(to_floats(self.rows["q_value"]))
        return np.where(is_tested, np.nan_to_num(to_floats(self.rows["neg_log10_p"])), np.nan)

    @cached_property
    def ranked_rows(self) -> Ints:
        """The row indexes by ascending p-value, with the untested rows last."""
        return np.argsort(-self.neg_log10_p, kind="stable")

    @cached_property
    def tested_count(self) -> int:
        return int(np.sum(~np.isnan(self.neg_log10_p)))

    @cached_property
    def is_significant(self) -> Bools:
        return self.rows["significant"].to_numpy(zero_copy_only=False)

    @cached_property
    def is_explained(self) -> Bools:
        return pc.equal(self.rows["status"], RegionStatus.EXPLAINED.label).to_numpy()

    @cached_property
    def significant_count(self) -> int:
        return int(self.is_significant.sum())

    @cached_property
    def start(self) -> Ints:
        return self.rows["start"].to_numpy()

    @cached_property
    def end(self) -> Ints:
        return self.rows["end"].to_numpy()

    @cached_property
    def loci(self) -> list[Locus]:
        return find_loci(
            contig=self.contig,
            start=self.start,
            end=self.end,
            neg_log10_p=self.neg_log10_p,
            is_significant=self.is_significant,
        )

    def get_text(self, column: str, row: int) -> str:
        return self.rows[column][row].as_py()


@dataclass(frozen=True, kw_only=True)
class ScanSummary:
    traits: list[TraitRegions]  # in the order of the run's traits
    contigs: list[str]
    tests: list[Column]  # the p-values of the run's region tests, with the primary one first
    is_window_scan: bool

    @property
    def test_names(self) -> list[str]:
        return [test.name for test in self.tests]

    @property
    def region_columns(self) -> list[str]:
        """The columns that the page shows for a region, if the run has them."""
        return [*_LEADING_COLUMNS, *self.test_names, *_TRAILING_COLUMNS]

    @property
    def required_column_count(self) -> int:
        """The number of `region_columns` that every row has."""
        return len(_LEADING_COLUMNS) + len(self.tests)


def summarize_scan(segments: Iterable[ReportSegment], schema: ResultSchema, is_window_scan: bool) -> ScanSummary:
    """Read the regions of all `segments`, and split them by trait."""
    columns = {
        column.name: column
        for column in list_columns(OutputTable.REGIONS)
        if column.name in _RETAINED_COLUMNS or column.test_label is not None
    }
    rows = pa.concat_tables(
        _compress_regions(segment.regions, columns, segment_index=index, rule_count=len(schema.rules))
        for index, segment in enumerate(segments)
    ).combine_chunks()

    chrom = rows["chrom"].combine_chunks()
    contig_index = chrom.indices.to_numpy().astype(np.int64)
    trait = rows["trait"].combine_chunks()
    trait_index = pc.index_in(trait.dictionary, pa.array(schema.traits)).take(trait.indices).to_numpy()
    trait_stops = np.cumsum(np.bincount(trait_index, minlength=len(schema.traits)))
    rows_by_trait = np.split(np.argsort(trait_index, kind="stable"), trait_stops[:-1])

    tests = [columns[name] for name in rows.column_names if name in columns and columns[name].test_label is not None]
    tests = [test for test in tests if test.name != "p_region" or test == schema.primary_test]  # else it repeats that
    return ScanSummary(
        traits=[TraitRegions(rows.take(indexes), contig_index[indexes]) for indexes in rows_by_trait],
        contigs=chrom.dictionary.to_pylist(),
        tests=sorted(tests, key=lambda test: test != schema.primary_test),
        is_window_scan=is_window_scan,
    )


def _compress_regions(regions: pa.Table, columns: dict[str, Column], segment_index: int, rule_count: int) -> pa.Table:
    """Return the first rule's rows of one segment's `regions`, with only `columns`, in a form that saves memory."""
    compressed = {
        name: regions[name].dictionary_encode() if columns[name].is_categorical else regions[name]
        for name in regions.column_names
        if name in columns
    }
    compressed["significant"] = pc.equal(regions["significant"], "yes").fill_null(False)
    compressed[REGION_ROW] = regions[REGION_ROW]
    compressed[SEGMENT_INDEX] = pa.array(np.full(len(regions), segment_index, np.int32))
    return pa.table(compressed).filter(regions[REGION_ROW].to_numpy() % rule_count == 0)
