"""SKAT without one selected variant, and SKAT conditional on all the selected variants."""

import numpy as np
import pytest

from rvsel import Forward
from tests.support.edge_cases import get_selection, parametrize_by_case
from tests.support.reference import association as reference

METHOD = Forward(screen=1, lambdas=0.03, max_resamples=0)


@parametrize_by_case
def test_p_without_is_skat_without_the_variants_duplicate_group(case):
    results = case.run_analysis(METHOD)
    for j, _ in get_selection(results)[:2]:
        remaining_variants = np.flatnonzero(case.first_duplicate != j)
        expected = 0
        if len(remaining_variants) > 0:
            expected = reference.compute_skat_log_p(case.take_variants(remaining_variants))
        actual = np.log(results.variants["p_without"][j].as_py())
        assert actual == pytest.approx(expected, abs=1e-3)
    assert all((row["p_without"] is None) == (row["role"] == "none") for row in results.variants.to_pylist())


@parametrize_by_case
def test_p_left_after_selection_is_skat_conditional_on_the_selected_variants(case):
    results = case.run_analysis(METHOD)
    selected_variants = [j for j, _ in get_selection(results)]
    selected_counts = case.project_out_covariates(case.counts[:, selected_variants])
    weighted_counts = case.project_out_covariates(case.counts * reference.compute_beta_weights(case))
    coefficients = np.linalg.lstsq(selected_counts, weighted_counts)[0]
    conditional_counts = weighted_counts - selected_counts @ coefficients
    statistic = np.square(case.residual @ conditional_counts).sum()
    expected = 0
    if statistic > 1e-12:
        eigenvalues = np.linalg.eigvalsh(conditional_counts.T @ conditional_counts)
        expected = reference.compute_mixture_log_tail(eigenvalues, statistic)
    actual = np.log(results.regions["p_left_after_selection"][0].as_py())
    assert actual == pytest.approx(expected, abs=1e-3)
