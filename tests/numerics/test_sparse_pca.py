import numpy as np
import pytest
from scipy.optimize import brentq

from rvsel.numerics.sparse_pca import compute_sparse_components
from tests.support.edge_cases import EDGE_CASES, ORDINARY_CASE, parametrize_by_case
from tests.support.reference import association as reference


def apply_soft_threshold(vector, threshold):
    shrunk = np.sign(vector) * np.maximum(np.abs(vector) - threshold, 0)
    return shrunk / np.linalg.norm(shrunk)


def project_to_l1_bound(vector, sparsity):
    """Return the soft-thresholded unit vector whose L1 norm is at most `sparsity`."""

    def compute_excess(threshold):
        return np.abs(apply_soft_threshold(vector, threshold)).sum() - sparsity

    if compute_excess(0) <= 0:
        return apply_soft_threshold(vector, 0)
    second_largest = np.sort(np.abs(vector))[-2]
    return apply_soft_threshold(vector, brentq(compute_excess, 0, second_largest, xtol=1e-14))


def compute_reference_loadings(data, sparsity):
    """Run Witten, Tibshirani and Hastie's penalised matrix decomposition on the data matrix itself."""
    scores = np.zeros((len(data), 0))
    loadings = []
    for loading in np.linalg.svd(data, full_matrices=False).Vh:
        deflated = data - scores @ (scores.T @ data)
        for _ in range(20):
            previous_loading = loading
            loading = project_to_l1_bound(deflated.T @ (deflated @ loading), sparsity)
            if np.abs(loading - previous_loading).sum() < 1e-4:
                break
        score = deflated @ loading
        scores = np.column_stack([scores, score / np.linalg.norm(score)])
        loadings.append(loading)
    return np.array(loadings)


@pytest.mark.parametrize("name", ["ordinary", "duplicates", "missing calls", "a minor REF"])
@pytest.mark.parametrize("sparsity", [1.2, 2.0])
def test_loadings_match_the_decomposition_of_the_data_matrix(name, sparsity):
    case = EDGE_CASES[name]
    expected = compute_reference_loadings(case.project_out_covariates(case.counts[:, case.candidates]), sparsity)
    actual = compute_sparse_components(reference.compute_cross_product(case), sparsity).loadings
    signs = np.sign((actual * expected).sum(axis=1))
    np.testing.assert_allclose(actual * signs[:, None], expected, atol=1e-3)


@parametrize_by_case
@pytest.mark.parametrize("sparsity", [1.0, 1.5, 3.0])
def test_components_satisfy_the_bound_and_span_the_matrix(case, sparsity):
    cross_product = reference.compute_cross_product(case)
    components = compute_sparse_components(cross_product, sparsity)
    assert len(components.singular_values) == np.linalg.matrix_rank(cross_product, rtol=1e-8)
    np.testing.assert_allclose(np.linalg.norm(components.loadings, axis=1), 1)
    assert np.abs(components.loadings).sum(axis=1).max() <= sparsity + 1e-5
    _, expected_singular_values = reference.compute_component_scores(case, components.loadings)
    np.testing.assert_allclose(components.singular_values, expected_singular_values, rtol=1e-6)


def test_inactive_bound_gives_ordinary_principal_components():
    cross_product = reference.compute_cross_product(ORDINARY_CASE)
    components = compute_sparse_components(cross_product, 100.0)
    np.testing.assert_allclose(components.singular_values**2, np.linalg.eigvalsh(cross_product)[::-1])
