"""Real genotypes, against every row of the reference results from the R packages SKAT, rvsel and PMA.

The tolerances are those in the README of the reference results.
"""

import csv
import functools
import io
import subprocess
import sys

import numpy as np
import pytest
from cyvcf2 import VCF

from rvsel.numerics.sparse_pca import Convergence, compute_sparse_components

pytestmark = pytest.mark.shared

TRAITS = ("quant", "binary")
VCF_NAME = "real/chr1.vcf.gz"
PAPER_OPTIONS = ("--screen=1", "--screen-test=skat", "--finemap=region")


def parse_tsv(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def read_reference_rows(shared, file_name):
    return parse_tsv((shared / "reference" / file_name).read_text())


@functools.cache
def run_command(shared, *arguments):
    """Run rvsel on the reference inputs with the analysis settings of the R packages, and return the region rows."""
    directory = shared / "reference"
    options = [
        f"--vcf={shared / VCF_NAME}",
        f"--pheno={directory / 'pheno.tsv'}",
        f"--covar={directory / 'covar.tsv'}",
        f"--regions={directory / 'regions.bed'}",
        f"--trait={','.join(TRAITS)}",
        "--threads=1",
        "--max-maf=0.01",
        "--transform=none",
        "--calibration=asymptotic",
    ]
    process = subprocess.run([sys.executable, "-m", "rvsel", *arguments, *options], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return parse_tsv(process.stdout)


def get_row_key(row):
    return row["trait"], row["region"]


def get_selected_representatives(row):
    """Return the first variant of each selected duplicate group, which is the only one that R was given."""
    return [group.split("|")[0] for group in row["selected"].split(",")]


def assert_same_score(actual, expected):
    assert abs(float(actual["score"])) == pytest.approx(abs(float(expected["score"])), abs=1e-6), get_row_key(actual)


def read_minor_allele_counts(vcf_path, variant_names):
    """Return the counts of the named variants, samples by variants."""
    counts_by_name = {}
    for record in VCF(str(vcf_path)):
        name = f"{record.CHROM}:{record.POS}:{record.REF}:{record.ALT[0]}"
        if name in variant_names:
            # The last column of cyvcf2's array is the phase flag.
            alt_counts = (record.genotype.array()[:, :-1] == 1).sum(axis=1)
            counts_by_name[name] = alt_counts if alt_counts.mean() <= 1 else 2 - alt_counts
    return np.column_stack([counts_by_name[name] for name in variant_names])


@pytest.fixture(scope="module")
def row_pairs(shared):
    """The (actual, expected) rows of the region tests."""
    actual_rows = {get_row_key(row): row for row in run_command(shared, "test", "--tests", "skat,burden,skato")}
    expected_rows = read_reference_rows(shared, "tests.tsv")
    assert len(actual_rows) == len(expected_rows) == 36
    return [(actual_rows[get_row_key(expected)], expected) for expected in expected_rows]


def test_regions_have_the_same_variant_counts(row_pairs):
    for actual, expected in row_pairs:
        assert actual["n_variants"] == expected["n_variants"], get_row_key(actual)


@pytest.mark.parametrize(("column", "reference_column"), [("p_skat", "exact_skat"), ("p_burden", "r_burden")])
def test_skat_and_burden_are_within_a_thousandth(row_pairs, column, reference_column):
    for actual, expected in row_pairs:
        expected_p = float(expected[reference_column])
        assert float(actual[column]) == pytest.approx(expected_p, rel=1e-3, abs=0), get_row_key(actual)


def test_skato_is_near_the_interval_between_r_and_simulation(row_pairs):
    simulated_pairs = [(actual, expected) for actual, expected in row_pairs if expected["simulated_skato"] != "NA"]
    assert len(simulated_pairs) == 20
    for actual, expected in simulated_pairs:
        lower, upper = sorted([float(expected["r_skato"]), float(expected["simulated_skato"])])
        assert 0.85 * lower <= float(actual["p_skato"]) <= 1.15 * upper, get_row_key(actual)


def test_skato_obeys_the_bonferroni_bound_in_every_row(row_pairs):
    """SKAT and burden are two of the eight tests in SKAT-O, so the bound holds even where R's SKAT-O is unreliable."""
    for actual, expected in row_pairs:
        p_skato = float(actual["p_skato"])
        r_p_skato = float(expected["r_skato"])
        assert p_skato <= 8.008 * min(float(expected["exact_skat"]), float(expected["r_burden"]))
        if r_p_skato > 0.2:
            assert p_skato == pytest.approx(r_p_skato, rel=0.15), get_row_key(actual)


def test_forward_selection_matches_r_in_variants_and_order(shared):
    rows = run_command(shared, "forward", *PAPER_OPTIONS, "--lambda", "0,0.005,0.015", "--max-resamples", "0")
    actual_rows = {(get_row_key(row), float(row["lambda"])): row for row in rows}
    expected_rows = [row for row in read_reference_rows(shared, "selection.tsv") if row["search"] == "Fsel"]
    assert len(expected_rows) == 84
    for expected in expected_rows:
        actual = actual_rows[get_row_key(expected), float(expected["lambda"])]
        assert get_selected_representatives(actual) == expected["selected"].split(","), get_row_key(actual)
        assert_same_score(actual, expected)


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward"])
@pytest.mark.parametrize("combine", ["sum", "asum", "cmc"])
def test_power_set_selects_the_same_subset_as_r(shared, combine, search):
    reference_rows = read_reference_rows(shared, "selection.tsv")
    expected_rows = [row for row in reference_rows if (row["combine"], row["search"]) == (combine, search)]
    assert len(expected_rows) == 12
    genes = ",".join(sorted({row["region"] for row in expected_rows}))
    rows = run_command(shared, "pset", *PAPER_OPTIONS, "--combine", combine, "--search", search, "--gene", genes)
    actual_rows = {get_row_key(row): row for row in rows}
    for expected in expected_rows:
        actual = actual_rows[get_row_key(expected)]
        assert_same_score(actual, expected)
        # Under CMC, different subsets have exactly the same score.
        if combine != "cmc":
            expected_variants = set(expected["selected"].split(","))
            assert set(get_selected_representatives(actual)) == expected_variants, get_row_key(actual)


def test_converged_sparse_components_match_pma(shared):
    component_count = 5
    # The first row has the singular values, and each later row has the loadings of one variant.
    rows = read_reference_rows(shared, "sparse_pca.tsv")
    table = np.array([[float(row[f"pc{k + 1}"]) for k in range(component_count)] for row in rows])
    expected_singular_values = table[0]
    expected_loadings = table[1:].T

    counts = read_minor_allele_counts(shared / VCF_NAME, [row["variant"] for row in rows[1:]])
    centered_counts = counts - counts.mean(axis=0)
    convergence = Convergence(max_iterations=100_000, tolerance=1e-12)
    components = compute_sparse_components(centered_counts.T @ centered_counts, 1.2, convergence=convergence)
    loadings = components.loadings[:component_count]
    # The sign of each component is arbitrary.
    signs = np.sign((loadings * expected_loadings).sum(axis=1, keepdims=True))
    singular_values = components.singular_values[:component_count]
    np.testing.assert_allclose(singular_values, expected_singular_values, rtol=0, atol=1e-4)
    np.testing.assert_allclose(signs * loadings, expected_loadings, rtol=0, atol=1e-4)
