"""What a store holds for the joint model: it stays readable, and reveals no sample."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import rvsel
from rvsel.finemapping.statistics import RegionStatistics
from rvsel.store.nested import decode_tuple
from rvsel.store.schema import NESTED_STATISTICS, StoredTable
from tests.support.genotype_writers import write_genotypes
from tests.support.locus_study import assert_consistent_tables, locus_study
from tests.support.study import parse_rows, write_traits

__all__ = ["locus_study"]

# Written in format 2, with the tables that it gave. Never regenerate them: users hold such files.
VERSION_2 = Path(__file__).parent / "version_2"
OUTLIER_SAMPLE = 7
STABLE_COLUMNS = {
    "regions": ("trait", "region", "mask", "n_variants", "p_skat", "p_region", "q_value", "explained_by"),
    "signals": ("trait", "lead_variant", "id", "maf", "frequency_class", "direction", "p_value", "regions"),
}


def test_version_1_stores_give_their_old_tables(tmp_path):
    directory = VERSION_2.with_name("version_1")
    rvsel.merge([directory / "part1", directory / "part2"], tmp_path / "merged")
    for name in ("regions", "variants"):
        actual, expected = (parse_rows((path / f"merged.{name}.tsv").read_text()) for path in (tmp_path, directory))
        assert [{column: row[column] for column in expected[0]} for row in actual] == expected
    assert not (tmp_path / "merged.finemap.tsv").exists()


def test_version_2_stores_merge_and_report(tmp_path):
    merged = rvsel.merge([VERSION_2 / "part2", VERSION_2 / "part1"], tmp_path / "merged")
    for name, columns in STABLE_COLUMNS.items():
        actual, expected = (
            [[row[column] for column in columns] for row in parse_rows((directory / f"merged.{name}.tsv").read_text())]
            for directory in (tmp_path, VERSION_2)
        )
        assert actual == expected
    assert {"label", "score", "class"} <= set(merged.priors["feature"].to_pylist())
    assert_consistent_tables(merged)
    rvsel.report(tmp_path / "merged")
    assert merged.signals["lead_variant"][1].as_py() in (tmp_path / "merged.html").read_text()


@pytest.fixture(scope="module")
def scan_with_outlier(locus_study, tmp_path_factory):
    """A function that scans genotypes in which `OUTLIER_SAMPLE` alone carries 40 variants."""
    doses = locus_study.panel.doses.copy()
    doses[:, 200:240] = (np.arange(len(doses)) == OUTLIER_SAMPLE)[:, None]
    genotypes = write_genotypes("bed", tmp_path_factory.mktemp("outlier"), replace(locus_study.panel, doses=doses))
    return lambda trait, **options: locus_study.run_scan(trait, genotypes=genotypes, **options)


def list_outlier_tokens(results):
    return [token for record in results.store.read_records(()) for token in record.segment.outlier_tokens]


def test_no_file_names_a_sample_without_carriers(scan_with_outlier, tmp_path):
    results = scan_with_outlier("both", out=tmp_path / "run")
    assert results.statistics.outlier_sample_count == 1
    for path in tmp_path.iterdir():
        assert b"person" not in path.read_bytes(), path
    for record in results.store.read_records():
        for table in record.tables.values():
            assert "person" not in str(table.to_pydict())


def test_token_of_an_outlier_does_not_follow_from_the_sample_ids(scan_with_outlier):
    first, second = (set(list_outlier_tokens(scan_with_outlier(trait))) for trait in ("null", "common"))
    assert len(first) == len(second) == 1
    assert first != second


def test_stored_covariance_does_not_list_the_covariates_of_a_carrier(locus_study, tmp_path):
    """The stored numbers depend on the span of the covariates alone, so they do not change if `age` is negated."""

    def read_factors(age):
        pheno = write_traits(tmp_path / "traits.tsv", locus_study.panel.samples, locus_study.traits | {"age": age})
        results = locus_study.run_scan("rare", rvsel.Regions(regions=locus_study.genes, gene="G3"), pheno=pheno)
        [rows] = (rows for _, rows in results.store.read_tables(StoredTable.ROWS))
        statistics = decode_tuple(RegionStatistics, rows[NESTED_STATISTICS][0])
        loci = pa.concat_tables(loci for _, loci in results.store.read_tables(StoredTable.LOCI))
        locus_factor = loci[NESTED_STATISTICS][0]["covariance.low_rank"].as_py()
        return [statistics.covariance.low_rank, statistics.selection.covariance.low_rank, locus_factor]

    age = locus_study.traits["age"]
    for actual, expected in zip(read_factors(-age), read_factors(age), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)
