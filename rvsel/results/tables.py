"""Arrange the statistics of one record as output tables. Nothing here computes a statistic.

The columns have their public names and their declared scales, so p-values are still natural logarithms.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, to_floats
from rvsel.postprocessing.cohort_effects import CohortEffects
from rvsel.postprocessing.finalize import RowStatistics
from rvsel.postprocessing.flags import join_flags
from rvsel.postprocessing.multiple_testing import mark_significant
from rvsel.postprocessing.patches import Patches
from rvsel.postprocessing.segment import FinalSegment, finalize_segment
from rvsel.store.columns.column import OutputTable
from rvsel.store.columns.registry import get_column, get_stored_column
from rvsel.store.metadata import RunMetadata, TraitMetadata
from rvsel.store.rows import StoredRows
from rvsel.store.schema import CONTIG_COLUMN, RegionStatus

FIXED_RULE = "fixed"

# By public name. In a numpy array, NaN stands for null.
ColumnValues = dict[str, pa.Array | pa.ChunkedArray | np.ndarray]

_ROLE_LABELS = ("protective", "none", "risk")  # by sign + 1
_STATUS_LABELS = tuple(status.label for status in RegionStatus)


class SegmentTables:
    """The regions, variants, paths and carriers tables of one record.

    Parameters
    ----------
    metadata
        Of the run.
    contig, rows
        The record's contig and its stored rows. Their `CONTIG_COLUMN`, if they have one, replaces `contig`.
    genome_wide
        An entry for each of `rows`.
    patches
        The joint model's changes to `rows` and to their variants.
    cohort_effects
        Those of a meta-analysis.
    """

    def __init__(
        self,
        metadata: RunMetadata,
        contig: str,
        rows: pa.Table,
        genome_wide: RowStatistics,
        patches: tuple[Patches, Patches] | None = None,
        cohort_effects: CohortEffects | None = None,
    ) -> None:
        self._schema = metadata.schema
        self._has_permutations = metadata.analysis.model.permutations > 0
        self._contig = contig
        # Deferred, so that it runs on the thread that formats the record, and not at all for a skipped record.
        # In Python 3.11 a `cached_property` would hold one lock for all instances.
        self._finalize_segment = cache(
            partial(finalize_segment, rows, genome_wide, metadata.schema, patches, cohort_effects)
        )

    @property
    def _segment(self) -> FinalSegment:
        return self._finalize_segment()

    @property
    def stored_rows(self) -> StoredRows:
        return self._segment.stored

    @property
    def variant_row(self) -> Ints:
        """For each row of the variants table, the index of its row in the regions table."""
        return self._segment.stored.variant_row

    def build_table(self, table: OutputTable) -> pa.Table:
        builders = {
            OutputTable.REGIONS: self._collect_region_columns,
            OutputTable.VARIANTS: self._collect_variant_columns,
            OutputTable.PATHS: self._collect_path_columns,
            OutputTable.CARRIERS: self._collect_carrier_columns,
        }
        return make_table(table, builders[table]())

    @cached_property
    def _region_keys(self) -> dict[str, pa.Array]:
        regions = self._segment.stored.regions
        return {
            "trait": _take_labels(self._schema.traits, regions["trait"].to_numpy()),
            "region": regions["region"],
            "mask": _take_labels(self._schema.masks, regions["mask"].to_numpy()),
        }

    @cached_property
    def _rule_keys(self) -> dict[str, pa.Array]:
        """These distinguish the rows of one region and mask."""
        stored = self._segment.stored
        keys = {"lambda": stored.regions.get("lambda", pa.nulls(stored.row_count, pa.float64()))}
        if self._schema.has_paths:
            labels = [rule if isinstance(rule, str) else FIXED_RULE for rule in self._schema.rules]
            keys["rule"] = _take_labels(labels, stored.regions["rule"].to_numpy())
        return keys

    def _take_keys(self, keys: Mapping[str, pa.Array], variant_indexes: Ints | slice) -> ColumnValues:
        """Return the `keys` of the row of each of these variants."""
        row_indexes = pa.array(self.variant_row[variant_indexes])
        return {name: values.take(row_indexes) for name, values in keys.items()}

    def _collect_region_columns(self) -> ColumnValues:
        schema = self._schema
        segment = self._segment
        regions = segment.stored.regions
        log_q = segment.genome_wide.log_q
        method_columns = self._get_method_columns(OutputTable.REGIONS)
        columns: ColumnValues = {
            **self._region_keys,
            "chrom": regions.get(CONTIG_COLUMN, pa.repeat(self._contig, segment.stored.row_count)),
            "start": regions["start"],
            "end": regions["end"],
            "n_variants": regions["n_variants"],
            "status": _take_labels(_STATUS_LABELS, segment.selections.status),
            "p_skat": regions["log_p_skat"],
        }
        # The p-values come before the q-value. A selecting method's other columns come after the selection.
        columns |= {get_stored_column(name).name: regions[name] for name in schema.leading_columns}
        if schema.flank is not None:
            columns["explained_by"] = regions["explained_by"]
        columns["neg_log10_p"] = _convert_to_neg_log10(regions[schema.primary_p_column])
        columns["q_value"] = log_q
        columns["significant"] = _take_labels(("no", "yes"), mark_significant(log_q).astype(np.int8), np.isnan(log_q))
        if segment.cross_mask_log_p is not None:
            columns["p_gene"] = segment.cross_mask_log_p
        if self._has_permutations:
            columns["p_family"] = segment.genome_wide.family_wise_log_p
        if schema.selects_variants:
            columns |= self._collect_selection_columns()
        if "lambda" in method_columns:
            columns |= self._rule_keys
        columns |= method_columns
        return columns

    def _collect_selection_columns(self) -> ColumnValues:
        segment = self._segment
        stored = segment.stored
        step = segment.variants.step
        representatives = stored.sort_representatives(step)
        row = stored.variant_row[representatives]
        sign = segment.variants.sign[representatives]

        # Each duplicate group is printed as one entry, in which the names are joined by "|".
        selected = np.flatnonzero(step > 0)
        selected = selected[np.lexsort((step[selected], stored.variant_row[selected]))]
        entry_index = np.cumsum(stored.is_representative[selected]) - 1
        entries = _join_by_group(stored.variants["variant"].take(selected), entry_index, len(representatives), "|")

        def join_entries(is_included: Bools) -> pa.Array:
            return _join_by_group(entries.filter(is_included), row[is_included], stored.row_count, ",")

        return {
            "n_selected": segment.selections.selected_count,
            "selected": _join_by_group(entries, row, stored.row_count, ","),
            "risk": join_entries(sign > 0),
            "protective": join_entries(sign < 0),
            "expected_false": segment.selections.expected_false_count,
            "prob_associated": stored.regions["prob_associated"],
            "p_left_after_selection": segment.selections.residual_log_p,
        }

    def _collect_variant_columns(self) -> ColumnValues:
        segment = self._segment
        variants = segment.stored.variants
        is_selected = segment.variants.step > 0

        columns = self._take_keys(self._region_keys | self._rule_keys, slice(None))
        columns |= {
            "variant": variants["variant"],
            "id": _replace_missing_ids(variants["id"]),
            "effect_allele": variants["effect_allele"],
            "maf": variants["maf"],
            "mac": variants["mac"],
            "carriers": variants["carriers"],
        }
        if self._schema.has_binary_trait:
            columns["case_carriers"] = variants["case_carriers"]
            columns["control_carriers"] = pc.subtract(variants["carriers"], variants["case_carriers"])
        columns |= {
            "twin_group": variants["twin_group"],
            "role": _take_labels(_ROLE_LABELS, segment.variants.sign + 1),
            "step": pa.array(segment.variants.step, mask=~is_selected),
            "beta": variants["beta"],
            "se": variants["se"],
            "beta_sd": variants["beta_sd"],
            "p_single": variants["log_p_single"],
            "neg_log10_p": _convert_to_neg_log10(variants["log_p_single"]),
            "pip": segment.variants.pip,
            "prob_protective": segment.variants.protective_probability,
            "p_without": _mask_values(variants["log_p_without"], is_selected),
        }
        columns |= self._get_method_columns(OutputTable.VARIANTS)
        if self._schema.has_binary_trait:
            columns["p_missing"] = variants["log_p_missing"]
        if segment.cohort_tests is not None:
            columns["p_heterogeneity"] = segment.cohort_tests.heterogeneity
            columns["p_replication"] = segment.cohort_tests.replication
        if segment.flags:
            columns["flag"] = join_flags(segment.flags)
        return columns

    def _collect_path_columns(self) -> ColumnValues:
        stored = self._segment.stored
        signed_step = np.nan_to_num(to_floats(stored.variants["path_step"])).astype(np.int64)
        is_first_rule = stored.regions["rule"].to_numpy()[stored.variant_row] == 0  # every rule stores the same path
        on_path = stored.sort_representatives(np.where(is_first_rule, np.abs(signed_step), 0))
        step = np.abs(signed_step[on_path])

        columns = self._take_keys(self._region_keys, on_path)
        columns["step"] = step
        columns["variant"] = stored.variants["variant"].take(on_path)
        columns["role"] = _take_labels(_ROLE_LABELS, np.sign(signed_step[on_path]) + 1)
        columns |= {name: values.take(on_path) for name, values in self._get_method_columns(OutputTable.PATHS).items()}
        columns["gain"] = np.where(step > 1, np.diff(to_floats(columns["score"]), prepend=0), np.nan)
        return columns

    def _collect_carrier_columns(self) -> ColumnValues:
        variants = self._segment.stored.variants
        final_variants = self._segment.variants
        # The store lists the carriers of the provisional selection, which the false discovery rate may have truncated.
        stored_variant_index = pc.list_parent_indices(variants["samples"]).to_numpy()
        is_selected = final_variants.step[stored_variant_index] > 0
        variant_index = stored_variant_index[is_selected]

        columns = self._take_keys(self._region_keys | self._rule_keys, variant_index)
        columns["variant"] = variants["variant"].take(variant_index)
        columns["role"] = _take_labels(_ROLE_LABELS, final_variants.sign[variant_index] + 1)
        columns["sample"] = variants["samples"].flatten().filter(is_selected)
        columns["dose"] = variants["doses"].flatten().filter(is_selected)
        return columns

    def _get_method_columns(self, table: OutputTable) -> dict[str, pa.Array]:
        """Return the method-specific columns of `table`, by public name."""
        stored = self._segment.stored
        values = stored.regions if table is OutputTable.REGIONS else stored.variants
        return {name: values[stored_name] for name, stored_name in self._schema.map_method_columns(table).items()}


def build_excluded_table(excluded: pa.Table, traits: Sequence[TraitMetadata]) -> pa.Table:
    """Return the output table for a record's stored `excluded` table, with trait names in place of sample sets."""
    names_by_sample_set: dict[int, list[str]] = {}
    for trait in traits:
        names_by_sample_set.setdefault(trait.sample_set, []).append(trait.name)
    joined_names = [",".join(names_by_sample_set[index]) for index in range(len(names_by_sample_set))]
    columns: ColumnValues = {
        "variant": excluded["variant"],
        "id": _replace_missing_ids(excluded["id"]),
        "reason": excluded["reason"],
        "trait": pa.array(joined_names, pa.string()).take(excluded["sample_set"]),
    }
    return make_table(OutputTable.EXCLUDED, columns)


def make_table(table: OutputTable, columns: ColumnValues) -> pa.Table:
    """Give each of `columns` its declared type. A column that is not declared for `table` raises `KeyError`."""
    fields = []
    arrays = []
    for name, values in columns.items():
        column = get_column(table, name)
        fields.append(pa.field(name, column.type))
        arrays.append(column.make_array(values) if isinstance(values, np.ndarray) else values)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _take_labels(labels: Sequence[str], indexes: np.ndarray, is_null: Bools | None = None) -> pa.Array:
    return pa.array(labels, pa.string()).take(pa.array(indexes, mask=is_null))


def _mask_values(values: pa.Array, is_valid: Bools) -> pa.Array:
    """Return `values` with null where `is_valid` is false."""
    return pc.if_else(pa.array(is_valid), values, None)


def _replace_missing_ids(ids: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(ids, "."), None, ids)


def _convert_to_neg_log10(log_p: pa.Array) -> Floats:
    return 0 - to_floats(log_p) / math.log(10)  # a subtraction, because negating 0 would give -0.0


def _join_by_group(texts: pa.Array, group: Ints, group_count: int, separator: str) -> pa.Array:
    """Join the `texts` of each group, or give null for an empty one. `group` must be ascending."""
    offsets = np.searchsorted(group, np.arange(group_count + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)
    return _mask_values(joined, np.diff(offsets) > 0)
