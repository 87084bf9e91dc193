"""A method's column needs only its declaration and its values."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import rvsel
from rvsel.store.columns import registry
from rvsel.store.columns.column import Column, Disclosure, OutputTable, Scale
from rvsel.store.columns.registry import ColumnRegistry
from rvsel.store.file import Record, StoreWriter
from rvsel.store.schema import NESTED_VARIANTS, StoredTable, make_stored_column
from tests.support.report_runs import read_tsv

LOG_HAZARD_RATIO = -0.123456789
TABLES = [OutputTable.REGIONS, OutputTable.VARIANTS]


@pytest.fixture(scope="module")
def source_store(study):
    results = study.run_scan(rvsel.Forward(screen=1, max_resamples=0))
    yield results.store  # which is readable only as long as `results` exists


@pytest.fixture
def merge_with_column(source_store, tmp_path, monkeypatch):
    """Return a function that declares a column, and writes the files of a run whose method stores it."""

    def merge_run(table, name, value, **attributes):
        attributes = {"stored_name": name, "description": "A column under test"} | attributes
        column = Column(name=name, tables=(table,), **attributes)
        monkeypatch.setattr(registry, "REGISTRY", ColumnRegistry((*registry.REGISTRY.columns, column)))
        write_extended_store(source_store, tmp_path / "extended.store", column, value)
        return rvsel.merge([tmp_path / "extended"], tmp_path / "run")

    return merge_run


def write_extended_store(source_store, path, column, value):
    """Copy `source_store`, with `column` as a further method-specific column in which every entry is `value`."""
    is_region_column = OutputTable.REGIONS in column.tables
    schema = source_store.metadata.schema
    if is_region_column:
        schema = replace(schema, region_columns=(*schema.region_columns, column.stored_name))
    else:
        schema = replace(schema, candidate_columns=(*schema.candidate_columns, column.stored_name))
    append_column = append_region_column if is_region_column else append_variant_column
    with path.open("wb") as file:
        writer = StoreWriter(file)
        writer.write_metadata(replace(source_store.metadata, schema=schema))
        for record in source_store.read_records():
            tables = dict(record.tables)
            if StoredTable.ROWS in tables:
                tables[StoredTable.ROWS] = append_column(tables[StoredTable.ROWS], column.stored_name, value)
            writer.write_record(Record(record.segment, tables))
        writer.write_end()


def append_region_column(rows, stored_name, value):
    return rows.append_column(stored_name, make_stored_column(stored_name, np.full(len(rows), value)))


def append_variant_column(rows, stored_name, value):
    nested = rows[NESTED_VARIANTS].combine_chunks()
    variants = append_region_column(pa.Table.from_struct_array(nested.flatten()), stored_name, value)
    nested = pa.ListArray.from_arrays(nested.offsets, variants.to_struct_array().combine_chunks())
    return rows.drop_columns(NESTED_VARIANTS).append_column(NESTED_VARIANTS, nested)


def read_distinct_cells(path, name):
    return {row.get(name) for row in read_tsv(path)}


@pytest.mark.parametrize("table", TABLES)
def test_linear_column_with_a_log_prefix_keeps_its_name_and_values(merge_with_column, tmp_path, table):
    results = merge_with_column(table, "log_hazard_ratio", LOG_HAZARD_RATIO, significant_digits=4)
    assert set(getattr(results, table)["log_hazard_ratio"].to_pylist()) == {LOG_HAZARD_RATIO}
    assert read_distinct_cells(tmp_path / f"run.{table}.tsv", "log_hazard_ratio") == {"-0.1235"}


def test_declared_p_value_without_a_log_prefix_is_exponentiated(merge_with_column, tmp_path):
    results = merge_with_column(
        OutputTable.REGIONS, "p_wald", np.log(0.25), stored_name="wald", scale=Scale.LOG_PROBABILITY
    )
    np.testing.assert_allclose(results.regions["p_wald"].to_numpy(), 0.25)
    assert read_distinct_cells(tmp_path / "run.regions.tsv", "p_wald") == {"0.25"}


@pytest.mark.parametrize(
    ("name", "arrow_type", "value", "expected_cell"),
    [("n_effective", pa.float64(), 2.5, "2.5"), ("events", pa.int32(), 7.0, "7"), ("events", pa.int32(), np.nan, "NA")],
)
def test_type_comes_from_the_declaration(merge_with_column, tmp_path, name, arrow_type, value, expected_cell):
    results = merge_with_column(OutputTable.REGIONS, name, value, type=arrow_type)
    assert results.regions[name].type == arrow_type
    assert read_distinct_cells(tmp_path / "run.regions.tsv", name) == {expected_cell}


@pytest.mark.parametrize("table", TABLES)
def test_column_without_a_disclosure_rule_is_withheld(merge_with_column, tmp_path, table):
    merge_with_column(table, "log_hazard_ratio", LOG_HAZARD_RATIO)
    for path in rvsel.report(tmp_path / "run", rvsel.Report(min_cell=2)):
        assert "log_hazard_ratio" not in path.read_text("utf-8")
    assert read_tsv(tmp_path / f"run.export.{table}.tsv") != []


@pytest.mark.parametrize("table", TABLES)
def test_column_that_is_declared_safe_is_exported(merge_with_column, tmp_path, table):
    merge_with_column(table, "log_hazard_ratio", LOG_HAZARD_RATIO, disclosure=Disclosure.ALWAYS)
    rvsel.report(tmp_path / "run", rvsel.Report(min_cell=2))
    assert read_distinct_cells(tmp_path / f"run.export.{table}.tsv", "log_hazard_ratio") == {"-0.123457"}


def test_column_with_the_rule_of_another_table_is_withheld(merge_with_column, tmp_path):
    merge_with_column(OutputTable.REGIONS, "events", 1.0, disclosure=Disclosure.NO_SMALL_CASE_COUNT)
    rvsel.report(tmp_path / "run", rvsel.Report(min_cell=2))
    assert read_distinct_cells(tmp_path / "run.export.regions.tsv", "events") == {None}


@pytest.mark.parametrize(
    ("column", "expected_message"),
    [
        (Column(name="wald", stored_name="beta", description=""), "stored name 'beta'"),
        (Column(name="beta", tables=(OutputTable.VARIANTS,), description=""), "variants table have the name 'beta'"),
    ],
)
def test_conflicting_declarations_are_rejected(column, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        ColumnRegistry((*registry.REGISTRY.columns, column))
