"""One cohort through an export gives the results of its genotypes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rvsel
from rvsel import Filters, Model, Regions
from tests.support.locus_study import COMMON_CAUSE, FORWARD, assert_consistent_tables, index_rows
from tests.support.meta_study import get_log_p, list_confident_ids

TESTS = rvsel.RegionTests(tests=("skat", "burden", "cast", "skato", "acatv", "spc"))
RELEASED_EXPORT = Path(__file__).parent / "version_1" / "cohort.scores.zip"


def run_both(meta_study, trait, *settings, method=FORWARD):
    exported = meta_study.run_meta(trait, *settings, method=method, prefixes=[meta_study.directory / "whole"])
    return exported, meta_study.locus.run_scan(trait, *settings, method=method)


def assert_same_p_values(table, expected, columns, relative=0.01, absolute=0.02):
    for column in columns:
        assert get_log_p(table, column) == pytest.approx(get_log_p(expected, column), relative, absolute, nan_ok=True)


def test_fine_mapping_matches_with_the_exported_labels(meta_study):
    study = meta_study.locus
    results = meta_study.run_meta("both", prefixes=[meta_study.directory / "whole"])
    expected = study.run_scan("both", Regions(regions=study.genes, anno=study.anno))
    assert_consistent_tables(results)
    assert list_confident_ids(results) == list_confident_ids(expected)
    assert results.signals["lead_variant"] == expected.signals["lead_variant"]
    assert "explained" in results.regions["status"].to_pylist()
    assert_same_p_values(results.regions, expected.regions, ["p_skat", "p_burden"], 1e-5, 1e-5)
    finemap = index_rows(results.finemap, "variant")
    for name, row in index_rows(expected.finemap, "variant").items():
        if row["pip"] > 0.05:
            assert finemap[name]["pip"] == pytest.approx(row["pip"], abs=0.05)
            assert (finemap[name]["labels"], finemap[name]["twin_group"]) == (row["labels"], row["twin_group"])


@pytest.mark.parametrize("max_maf", [0.02, 0.5])
@pytest.mark.parametrize("has_genes", [True, False], ids=["exported regions", "windows"])
def test_region_tests_match(meta_study, has_genes, max_maf):
    regions = Regions(regions=meta_study.locus.genes) if has_genes else Regions(window=12, step=8)
    method = replace(TESTS, tests=TESTS.tests if has_genes else ("skat", "burden"))
    results, expected = run_both(meta_study, "both", regions, Filters(max_maf=max_maf), method=method)
    assert results.regions["region"] == expected.regions["region"]
    tolerance = 1e-4 if has_genes else 0.05
    assert_same_p_values(
        results.regions, expected.regions, [f"p_{name}" for name in method.tests], tolerance, tolerance
    )


@pytest.mark.parametrize(
    "method",
    [
        rvsel.Forward(lambdas=(0.01,), finemap="region", max_resamples=200),
        rvsel.Ccrs(finemap="region"),
        rvsel.Pset(finemap="region", search="forward", lambda_=0.01),
    ],
    ids=lambda method: method.command,
)
def test_each_method_selects_the_same_variants(meta_study, method):
    results, expected = run_both(meta_study, "both", method=method)
    assert any(expected.regions["selected"].to_pylist())
    assert results.regions["selected"] == expected.regions["selected"]
    for column in ("maf", "carriers", "beta", "se", "beta_sd"):
        assert results.variants[column].to_numpy() == pytest.approx(expected.variants[column].to_numpy(), 1e-4, 1e-6)


@pytest.mark.parametrize("trait", ["binary", "tied"])
def test_calibration_is_close(meta_study, trait):
    results, expected = run_both(meta_study, trait, method=rvsel.Forward(finemap="region", screen=1, max_resamples=50))
    assert_same_p_values(results.regions, expected.regions, ["p_burden"], 0.1, 0.05)
    assert_same_p_values(results.regions, expected.regions, ["p_skat"], 0.15, 0.15)
    differences = get_log_p(results.variants, "p_single") - get_log_p(expected.variants, "p_single")
    assert np.median(np.abs(differences)) < 0.02
    if trait == "binary":
        assert results.variants["case_carriers"] == expected.variants["case_carriers"]
        assert results.variants["beta"].to_numpy() == pytest.approx(expected.variants["beta"].to_numpy(), 0.15, 0.1)


def test_masks_use_the_exported_labels(meta_study):
    study = meta_study.locus
    regions = Regions(regions=study.genes, mask=("lof", "lof+missense"))
    results = meta_study.run_meta("both", regions, method=TESTS, prefixes=[meta_study.directory / "whole"])
    expected = study.run_scan("both", replace(regions, anno=study.anno), method=TESTS)
    assert results.regions.select(["mask", "n_variants"]) == expected.regions.select(["mask", "n_variants"])
    assert_same_p_values(results.regions, expected.regions, ["p_skat"], 1e-4, 1e-4)


def test_condition_explains_the_tags_of_a_common_cause(meta_study):
    settings = (
        Model(condition=f"v{COMMON_CAUSE}", transform="rank-normal"),
        Regions(regions=meta_study.locus.genes, gene="G0"),
    )
    results, expected = run_both(meta_study, "both", *settings, method=TESTS)
    marginal, _ = run_both(meta_study, "both", settings[1], method=TESTS)
    assert get_log_p(marginal.regions, "p_burden")[0] > 8
    assert_same_p_values(results.regions, expected.regions, ["p_skat", "p_burden"], absolute=0.1)


def test_an_export_of_format_version_1_gives_its_results():
    """The file is the export of test_data/ with its covariates and genes, and --min-cell 1."""
    data = Path(__file__).parents[2] / "test_data"
    genes = Regions(regions=data / "cohort.genes.bed")
    results = rvsel.scan(FORWARD, rvsel.Scores(scores=RELEASED_EXPORT), rvsel.Traits(), genes)
    traits = rvsel.Traits(pheno=data / "cohort.pheno.tsv", covar=data / "cohort.covar.tsv")
    expected = rvsel.scan(FORWARD, rvsel.Genotypes(vcf=data / "cohort.vcf.gz"), traits, genes)
    assert_same_p_values(results.regions, expected.regions, ["p_skat", "p_burden", "p_region"])
    assert results.regions["selected"] == expected.regions["selected"]
