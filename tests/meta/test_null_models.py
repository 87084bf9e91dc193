"""Exports of mixed models and of times to event give the results of their genotypes."""

import numpy as np
import pytest

import rvsel
from rvsel import Export, Filters, Genotypes, Regions, Run, Scores, Traits
from tests.support.meta_study import get_log_p

METHOD = rvsel.Forward(screen=1, max_resamples=0)
FILTERS = Filters(max_maf=0.5)


def run_both(directory, outcome, relatives, has_genes=True, **trait_options):
    prefix = directory / "sim"
    rvsel.simulate(
        rvsel.Simulation(
            samples=2000, genes=30, causal_genes=2, outcome=outcome, relatives=relatives, format="bed", out=prefix
        )
    )
    genotypes = Genotypes(bfile=prefix)
    traits = Traits(pheno=f"{prefix}.pheno.tsv", covar=f"{prefix}.covar.tsv", **trait_options)
    regions = Regions(regions=f"{prefix}.genes.bed") if has_genes else Regions(window=10, step=10)
    rvsel.export_scores(Export(min_cell=1), genotypes, traits, regions, Run(out=prefix))
    results = rvsel.scan(METHOD, Scores(scores=prefix), Traits(), regions, FILTERS)
    return results, rvsel.scan(METHOD, genotypes, traits, regions, FILTERS)


def compute_differences(table, expected, column):
    """Return the differences in -log10 p, relative to the larger of 1 and the expected value."""
    expected_log_p = get_log_p(expected, column)
    return np.abs(get_log_p(table, column) - expected_log_p) / np.maximum(expected_log_p, 1)


@pytest.mark.parametrize(("has_genes", "tolerance"), [(True, 1e-3), (False, 0.03)], ids=["genes", "windows"])
def test_a_quantitative_trait_of_siblings_has_its_exact_covariance(tmp_path, has_genes, tolerance):
    results, expected = run_both(tmp_path, "quantitative", 1, has_genes)
    assert expected.metadata.relatedness.pair_count == 3000
    for column in ("p_skat", "p_burden"):
        assert compute_differences(results.regions, expected.regions, column).max() < tolerance
    assert results.regions["beta_burden"].to_numpy() == pytest.approx(
        expected.regions["beta_burden"].to_numpy(), 0.05, 1e-3
    )


@pytest.mark.parametrize(("outcome", "relatives"), [("binary", 1), ("survival", 0), ("survival", 1)])
def test_counts_of_cases_are_calibrated_alike(tmp_path, outcome, relatives):
    options = {"trait": "time", "event": "event", "entry": "entry"} if outcome == "survival" else {}
    results, expected = run_both(tmp_path, outcome, relatives, **options)
    assert results.variants["case_carriers"] == expected.variants["case_carriers"]
    for table, expected_table, column in (
        (results.regions, expected.regions, "p_skat"),
        (results.regions, expected.regions, "p_burden"),
        (results.variants, expected.variants, "p_single"),
    ):
        differences = compute_differences(table, expected_table, column)
        assert np.nanmedian(differences) < 0.02
        assert np.nanmax(differences) < 0.3
    assert np.nanmedian(np.abs(results.variants["beta"].to_numpy() - expected.variants["beta"].to_numpy())) < 0.05
