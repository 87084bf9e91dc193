"""Whole scans of the example data of regenie and SKAT, against the stored results of those programs."""

import itertools

import pytest

import rvsel
from tests.peers.regenie_example import write_example_traits
from tests.peers.stored_outputs import OUTPUT_DIRECTORY, read_expected_rows
from tests.support.edge_cases import ASYMPTOTIC_MODEL

pytestmark = pytest.mark.shared

# regenie prints six digits of a logarithm, and both programs run Davies' method with an accuracy of 1e-6.
RELATIVE_TOLERANCE = 2e-5


@pytest.fixture(scope="module")
def example_directory(shared):
    return shared / "real/region-files/regenie"


@pytest.fixture(scope="module")
def pheno_path(example_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("regenie") / "traits.txt"
    write_example_traits(example_directory, path)
    return path


def compute_skat_p_values(example_directory, pheno_path, trait, prediction_mode):
    """Return rvsel's SKAT p-value for each (region, mask) with variants. `prediction_mode` is "yes" or "no"."""
    prefix = example_directory / "example_3chr"
    covariate_path = example_directory / "covariates.txt"
    prediction_list = str(OUTPUT_DIRECTORY / "example_pred.list") if prediction_mode == "yes" else None
    results = rvsel.scan(
        rvsel.RegionTests(),
        rvsel.Genotypes(bfile=(str(prefix),)),
        rvsel.Traits(pheno=str(pheno_path), trait=(trait,), covar=str(covariate_path), pred=prediction_list),
        rvsel.Regions(regions=f"{prefix}.setlist", anno=f"{prefix}.annotations", masks=f"{prefix}.masks"),
        rvsel.Filters(max_maf=(0.49,)),
        ASYMPTOTIC_MODEL,
        rvsel.Run(threads=1),
    )
    rows = [row for row in results.regions.to_pylist() if row["n_variants"]]
    return {(row["region"], row["mask"]): row["p_skat"] for row in rows}


def read_regenie_p_values(trait, prediction_mode):
    """Return regenie's SKAT p-value for each (region, mask). `prediction_mode` is "yes", "no" or "projected"."""
    rows = [row for row in read_expected_rows("regenie.tsv") if (row["trait"], row["pred"]) == (trait, prediction_mode)]
    assert len(rows) == 4
    return {(row["region"], row["mask"]): 10 ** -float(row["log10p"]) for row in rows}


@pytest.mark.parametrize(
    ("trait", "prediction_mode"), [*itertools.product(["Y1", "Y2", "B"], ["no", "yes"]), ("Q", "no")]
)
def test_skat_agrees_with_regenie(example_directory, pheno_path, trait, prediction_mode):
    actual = compute_skat_p_values(example_directory, pheno_path, trait, prediction_mode)
    assert actual == pytest.approx(read_regenie_p_values(trait, prediction_mode), rel=RELATIVE_TOLERANCE)


def test_quantitative_predictions_differ_from_regenie_only_in_the_residual_variance(example_directory, pheno_path):
    """The predictions have a small component in the span of the covariates.

    regenie includes it in the residual variance (Data::compute_res), but not in the scores (compute_vc_mats_qt).
    rvsel excludes it from both. Given "projected" predictions, which lack that component, regenie agrees with rvsel.
    """
    actual = compute_skat_p_values(example_directory, pheno_path, "Q", "yes")
    assert actual == pytest.approx(read_regenie_p_values("Q", "yes"), rel=1e-3)
    assert actual == pytest.approx(read_regenie_p_values("Q", "projected"), rel=RELATIVE_TOLERANCE)
    assert actual != pytest.approx(read_regenie_p_values("Q", "no"), rel=0.3)


def test_skat_example_agrees_with_r(shared):
    prefix = shared / "real/region-files/SKAT/Example1"
    results = rvsel.scan(
        rvsel.RegionTests(tests=("skat", "burden", "skato")),
        rvsel.Genotypes(bfile=(str(prefix),)),
        rvsel.Traits(),
        rvsel.Regions(regions=f"{prefix}.SetID"),
        rvsel.Filters(max_maf=(0.5,)),
        ASYMPTOTIC_MODEL,
        rvsel.Run(threads=1),
    )
    rows_by_region = {row["region"]: row for row in results.regions.to_pylist()}
    expected_rows = read_expected_rows("skat.tsv")
    assert len(rows_by_region) == len(expected_rows) == 10
    for expected in expected_rows:
        actual = rows_by_region[expected["set"]]
        assert actual["n_variants"] == int(expected["n_variants"])
        assert actual["p_skat"] == pytest.approx(float(expected["skat"]), rel=RELATIVE_TOLERANCE)
        assert actual["p_burden"] == pytest.approx(float(expected["burden"]), rel=RELATIVE_TOLERANCE)
        # R matches moments for the quantiles and the remainder of its integral, so its p-value is approximate.
        assert actual["p_skato"] == pytest.approx(float(expected["skato"]), rel=0.05)
