"""Three cohorts of real genotypes, exported apart, against the stored results of MetaSKAT."""

import csv
import math

import pytest

import rvsel
from tests.peers.stored_outputs import read_expected_rows

pytestmark = pytest.mark.shared

TRAITS = ("quant", "binary")
# Each cohort's ancestries, and a factor on its quantitative trait, so that the residual variances differ.
COHORTS = ((("AFR",), 1.0), (("EUR", "AMR"), 1.5), (("EAS", "SAS"), 0.7))
DAVIES_ACCURACY = 1e-6  # absolute, of MetaSKAT's p-value of SKAT


def read_samples(path):
    return {row["IID"]: row for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")}


@pytest.fixture(scope="module")
def row_pairs(shared, tmp_path_factory):
    """The (actual, expected) rows of the region tests, by trait."""
    directory = tmp_path_factory.mktemp("cohorts")
    traits = read_samples(shared / "reference/pheno.tsv")
    covariates = read_samples(shared / "reference/covar.tsv")
    regions = rvsel.Regions(regions=str(shared / "reference/regions.bed"))
    prefixes = []
    for ancestries, scale in COHORTS:
        prefix = directory / ancestries[0]
        lines = [
            f"{name}\t{scale * float(traits[name]['quant'])}\t{traits[name]['binary']}\t{row['age']}\t{row['sex']}\n"
            for name, row in covariates.items()
            if row["ancestry"] in ancestries
        ]
        table_path = prefix.with_suffix(".tsv")
        table_path.write_text("".join(["IID\tquant\tbinary\tage\tsex\n", *lines]))
        rvsel.export_scores(
            rvsel.Export(min_cell=1, flank=0),
            rvsel.Genotypes(vcf=(str(shared / "real/chr1.vcf.gz"),)),
            rvsel.Traits(pheno=str(table_path), trait=TRAITS, covar=str(table_path), covar_cols=("age", "sex")),
            regions,
            rvsel.Model(transform="none"),
            rvsel.Run(threads=1, out=str(prefix)),
        )
        prefixes.append(str(prefix))
    results = rvsel.scan(
        rvsel.RegionTests(tests=("skat", "burden")),
        rvsel.Scores(scores=tuple(prefixes)),
        rvsel.Traits(all_traits=True),
        regions,
        rvsel.Filters(max_maf=(0.01,)),
        rvsel.Model(calibration="asymptotic"),
        rvsel.Run(threads=1),
    )
    actual_rows = {(row["trait"], row["region"]): row for row in results.regions.to_pylist()}
    expected_rows = read_expected_rows("metaskat.tsv")
    assert len(actual_rows) == len(expected_rows) == 36
    return {
        trait: [(actual_rows[trait, row["region"]], row) for row in expected_rows if row["trait"] == trait]
        for trait in TRAITS
    }


def test_regions_have_the_same_variant_counts(row_pairs):
    for actual, expected in row_pairs["quant"] + row_pairs["binary"]:
        assert actual["n_variants"] == int(expected["n_variants"]), expected


@pytest.mark.parametrize(("test_name", "absolute_tolerance"), [("skat", DAVIES_ACCURACY), ("burden", 0)])
def test_quantitative_p_values_are_within_a_thousandth(row_pairs, test_name, absolute_tolerance):
    for actual, expected in row_pairs["quant"]:
        expected_p = pytest.approx(float(expected[test_name]), rel=1e-3, abs=absolute_tolerance)
        assert actual[f"p_{test_name}"] == expected_p, expected


@pytest.mark.parametrize(("test_name", "min_p"), [("skat", DAVIES_ACCURACY), ("burden", 0)])
def test_binary_log_p_values_are_within_one_percent(row_pairs, test_name, min_p):
    """The traits of an export share their correlations, which a logistic model's weights change slightly."""
    for actual, expected in row_pairs["binary"]:
        expected_log_p = math.log(max(float(expected[test_name]), min_p))
        assert math.log(max(actual[f"p_{test_name}"], min_p)) == pytest.approx(expected_log_p, rel=0.01), expected
