import numpy as np
import pytest
from scipy import stats

from rvsel.numerics.covariance import Covariance
from rvsel.numerics.mvn_sampling import MAX_FACTOR_ENTRIES, draw_normal_vectors, factorise_covariance
from tests.support.edge_cases import parametrize_by_case


def make_covariance(data, covariates):
    """Return the cross-product of `data` with `covariates` projected out, as a `Covariance` and as a dense array."""
    cross_product = data.T @ data
    low_rank = data.T @ np.linalg.qr(covariates)[0]
    rows, columns = np.nonzero(cross_product)
    start = np.searchsorted(rows, np.arange(len(cross_product) + 1))
    matrix = Covariance(start, columns.astype(np.int32), cross_product[rows, columns], low_rank)
    return matrix, cross_product - low_rank @ low_rank.T


def make_identity(dimension):
    return Covariance(
        start=np.arange(dimension + 1),
        column=np.arange(dimension, dtype=np.int32),
        value=np.ones(dimension),
        low_rank=np.zeros((dimension, 1)),
    )


def make_fully_correlated(dimension):
    """Return a covariance whose sparse part has no zero entry."""
    data = np.vstack([np.ones(dimension), np.eye(dimension)])
    return make_covariance(data, covariates=np.ones((len(data), 1)))[0]


def expand_factor(factor):
    """Return the dense square root that `factor` represents."""
    sparse = factor.sparse
    dimension = len(factor.diagonal)
    sparse_root = np.zeros((dimension, dimension))
    sparse_root[np.repeat(sparse.order, np.diff(sparse.start)), sparse.column] = sparse.value
    low_rank_root = np.diag(factor.diagonal) - np.tril(factor.low_rank @ factor.update_factor.T, -1)
    return sparse_root @ low_rank_root


@parametrize_by_case
@pytest.mark.parametrize("is_conditioned", [False, True])
def test_factor_and_draws_reproduce_the_covariance(case, is_conditioned):
    data = case.indicators.astype(float)
    rng = np.random.default_rng(0)
    covariates = [np.ones(len(data)), data.sum(axis=1) + rng.normal(size=len(data))]
    if is_conditioned:
        covariates.append(data[:, 0])
    matrix, expected = make_covariance(data, np.column_stack(covariates))
    column_sums = np.maximum(data.sum(axis=0), 1)
    scale = np.sqrt(np.outer(column_sums, column_sums))

    factor = factorise_covariance(matrix)
    root = expand_factor(factor)
    assert np.abs((root @ root.T - expected) / scale).max() < 1e-7

    draws = draw_normal_vectors(factor, np.uint64(1), 10_001).astype(float)
    sample_covariance = draws.T @ draws / len(draws)
    assert np.abs((sample_covariance - expected) / scale).max() < 6 * np.sqrt(2 / len(draws))


def test_tail_frequencies_match_the_normal_distribution():
    """The smallest p_selection of a gene with hundreds of variants depends on probabilities of about 1e-7."""
    dimension = 1000
    draw_count = 1000
    seeds = np.arange(50, dtype=np.uint64)
    limits = np.array([0.5, 2, 2.8, 3, 4, 4.6, 5])
    factor = factorise_covariance(make_identity(dimension))
    actual_counts = np.zeros(len(limits))
    for seed in seeds:
        magnitudes = np.abs(draw_normal_vectors(factor, seed, draw_count))
        actual_counts += [np.count_nonzero(magnitudes > limit) for limit in limits]

    variate_count = len(seeds) * draw_count * dimension
    expected_counts = 2 * stats.norm.sf(limits) * variate_count
    # Below 2.66 the variates are quantised into 4,096 bins, which can misplace half a bin in each tail.
    quantisation_error = np.where(limits < 2.66, variate_count / 4096, 0)
    assert np.all(np.abs(actual_counts - expected_counts) < 4 * np.sqrt(expected_counts) + quantisation_error)


def test_large_sparse_matrix_is_factorised():
    assert len(factorise_covariance(make_identity(20_000)).diagonal) == 20_000


def test_dense_matrix_is_factorised_only_up_to_the_entry_limit():
    assert len(factorise_covariance(make_fully_correlated(1500)).sparse.value) == MAX_FACTOR_ENTRIES
    assert factorise_covariance(make_fully_correlated(1501)) is None
