import numpy as np
from numpy.testing import assert_allclose

from rvsel.meta.repair import repair_covariance
from rvsel.numerics.covariance import Covariance, to_dense


def make_covariance(dense):
    low_rank = np.linspace(0, 1, len(dense))[:, None]
    sparse = dense + low_rank @ low_rank.T
    row, column = np.nonzero(sparse)
    return Covariance(
        np.searchsorted(row, np.arange(len(dense) + 1)), column.astype(np.int32), sparse[row, column], low_rank
    )


def test_a_missing_pair_among_linked_variants_leaves_no_negative_eigenvalue():
    correlation = np.array([[1, 0.9, 0, 0], [0.9, 1, 0.9, 0], [0, 0.9, 1, 0], [0, 0, 0, 1]])
    scale = np.array([3, 10, 5, 0])
    dense = correlation * np.outer(scale, scale)
    repaired = to_dense(repair_covariance(make_covariance(dense)))
    assert np.linalg.eigvalsh(dense)[0] < -1
    assert np.linalg.eigvalsh(repaired[:3, :3])[0] > 1
    assert_allclose(np.diag(repaired), scale**2, atol=1e-9)


def test_a_singular_covariance_is_unchanged():
    covariance = make_covariance(np.ones((3, 3)))
    assert repair_covariance(covariance) is covariance
