"""The shape of a run's stored tables.

The rows table has a row for each trait, region, mask and rule, with the region's variants nested in it. Whatever
depends on the whole run is left to post-processing. `rvsel.store.columns` declares each column.
"""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

import pyarrow as pa

from rvsel.core.arrays import Floats
from rvsel.store.columns.column import Column, OutputTable
from rvsel.store.columns.registry import get_stored_column


class StoredTable(StrEnum):
    """The names of the tables that a record can hold."""

    ROWS = "rows"
    EXCLUDED = "excluded"
    LOCI = "loci"  # a trait and a `LocusStatistics` in each row
    FEATURES = "features"  # a variant's name, and its values in --prior-features
    MATCHED_IDS = "matched_ids"  # the listed IDs that this run matched, and that a run on other contigs may not
    COHORTS = "cohorts"  # of a meta-analysis; see `rvsel.store.cohorts`


class RegionStatus(IntEnum):
    """The outcome of a region's analysis. The values are the stored codes."""

    SELECTED = 0
    NONE_SELECTED = 1
    SCREENED_OUT = 2
    TESTED = 3
    NO_VARIANTS = 4
    TOO_LARGE = 5
    FAILED = 6
    EXPLAINED = 7

    @property
    def label(self) -> str:
        """The status as the tables and PREFIX.run.json print it."""
        return self.name.lower()


CONTIG_COLUMN = "contig"  # only the rows of a record that joins several contigs have it
ROW_ORDER = [(name, "ascending") for name in ("start", "end", "region", "mask", "trait", "rule")]

# The stored names of the numbers computed for each variant, and of those computed once for each duplicate group.
VARIANT_COLUMNS = ("group", "carriers", "case_carriers", "beta", "se", "beta_sd", "log_p_single", "log_p_missing")
CANDIDATE_COLUMNS = ("step", "sign", "log_p_without", "log_p_given_selected", "pip", "protective")

NESTED_VARIANTS = "variants"  # the stored name of a row's list of variants
NESTED_STATISTICS = "statistics"  # of a row's `RegionStatistics`, in a record where some row has them
_ROW_COLUMNS = ("trait", "mask", "rule", "start", "end", "region", "status", "n_variants", "log_p_skat")
_SITE_COLUMNS = ("variant", "id", "effect_allele", "maf", "mac", "samples", "doses")
_LOCUS_ROW_COLUMNS = ("explained_by", "log_p_conditional_skat")
_LOCUS_VARIANT_COLUMNS = ("labels", "rests_on_outlier")
_EXCLUDED_COLUMNS = ("sample_set", "variant", "id", "reason")


@dataclass(frozen=True, kw_only=True)
class ResultSchema:
    """What a run's rows hold. The stored `trait`, `mask` and `rule` index `traits`, `masks` and `rules`."""

    command: str
    traits: tuple[str, ...]
    masks: tuple[str, ...]
    rules: tuple[float | str | None, ...]  # fixed lambdas or names of selection rules; each gives a region a row
    primary_p_column: str  # the stored name of the p-value from which the q-values are computed
    screen_threshold: float
    selects_variants: bool
    region_columns: tuple[str, ...]  # the stored names of the method-specific columns of a region
    candidate_columns: tuple[str, ...]  # the stored names of the method-specific columns of a variant
    has_binary_trait: bool
    fdr: float | None  # the false discovery rate at which post-processing truncates each selection
    flank: int | None = None  # of locus fine-mapping; None if each region was analysed alone

    @property
    def primary_test(self) -> Column:
        return get_stored_column(self.primary_p_column)

    @property
    def leading_columns(self) -> tuple[str, ...]:
        """The stored names of the method-specific columns that precede the q-value: those up to `p_region`."""
        if not self.selects_variants:
            return self.region_columns
        names = self.region_columns
        p_column_stops = [
            index + 1 for index, name in enumerate(names) if name in (self.primary_p_column, "log_p_region")
        ]
        return names[: max(p_column_stops, default=0)]

    @property
    def has_paths(self) -> bool:
        """Whether the method stores a selection path for each region, and so has rules for where to end it."""
        return bool(self.map_method_columns(OutputTable.PATHS))

    def map_method_columns(self, table: OutputTable) -> dict[str, str]:
        """Return the stored name of each method-specific column that is declared for `table`, by its public name."""
        stored_names = self.region_columns if table is OutputTable.REGIONS else self.candidate_columns
        columns = {stored_name: get_stored_column(stored_name) for stored_name in stored_names}
        return {column.name: stored_name for stored_name, column in columns.items() if table in column.tables}


def make_stored_column(stored_name: str, float_values: Floats) -> pa.Array:
    """Convert `float_values` to the declared type of the numeric column `stored_name`. NaN becomes null."""
    return get_stored_column(stored_name).make_array(float_values)


def make_empty_rows(schema: ResultSchema) -> pa.Table:
    """Return a rows table without rows, from which even an empty run's output tables get their columns."""
    variant_fields = _make_fields((*_SITE_COLUMNS, *VARIANT_COLUMNS, *CANDIDATE_COLUMNS, *schema.candidate_columns))
    row_fields = _make_fields((*_ROW_COLUMNS, *schema.region_columns))
    if schema.flank is not None:
        variant_fields += _make_fields(_LOCUS_VARIANT_COLUMNS)
        row_fields += _make_fields(_LOCUS_ROW_COLUMNS)
    row_fields.append(pa.field(NESTED_VARIANTS, pa.list_(pa.struct(variant_fields))))
    return pa.schema(row_fields).empty_table()


def make_empty_excluded() -> pa.Table:
    return pa.schema(_make_fields(_EXCLUDED_COLUMNS)).empty_table()


def _make_fields(stored_names: tuple[str, ...]) -> list[pa.Field]:
    return [pa.field(name, get_stored_column(name).type) for name in stored_names]
