from itertools import product

import numpy as np
import pytest
from scipy import sparse

from rvsel.numerics.chi2_mixture import ChiSquareMixture, compute_mixture_log_tail
from rvsel.numerics.covariance import Covariance
from rvsel.numerics.tridiagonal import (
    DEFAULT_LANCZOS_STEPS,
    compute_spectrum,
    reduce_to_tridiagonal,
    try_tridiagonal_reduction,
)

# The k-th eigenvalue, from k = 1.
SPECTRA = {
    "fast decay": lambda k: 1 / k**2,
    "slow decay": lambda k: 1 / k**0.5,
    "constant": np.ones_like,
    "linear decay": lambda k: 1 - k / len(k),
    "repeated largest": lambda k: np.where(k < 4, 3, 1 / k),
    "repeated second": lambda k: np.where(k == 1, 3, np.where(k < 5, 0.4, 0.01 / k**0.3)),
}


def make_covariance(diagonal, low_rank):
    rows = sparse.csr_array(sparse.diags_array(diagonal))
    return Covariance(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data, low_rank)


def assert_tail_matches_eigenvalues(mixture, eigenvalues):
    exact = ChiSquareMixture(eigenvalues, np.zeros_like(eigenvalues), remainder_scale=0.0, remainder_df=0.0, shift=0.0)
    for z in (-0.5, 0, 2, 5, 12):
        q = eigenvalues.sum() + z * np.sqrt(2 * eigenvalues @ eigenvalues)
        assert compute_mixture_log_tail(mixture, q) == pytest.approx(compute_mixture_log_tail(exact, q), abs=1e-3)


@pytest.mark.parametrize(("name", "dimension"), [*product(SPECTRA, [3, 200, 201, 900]), ("fast decay", 5001)])
def test_tail_matches_that_of_the_exact_eigenvalues(name, dimension):
    diagonal = SPECTRA[name](np.arange(1.0, dimension + 1))
    # A low-rank part would separate the repeated eigenvalues, and make the largest reference slow to compute.
    if name == "repeated second" or dimension >= 1000:
        low_rank = np.zeros((dimension, 2))
        eigenvalues = diagonal
    else:
        low_rank = 0.01 * np.random.default_rng(dimension).normal(size=(dimension, 2)) * np.sqrt(diagonal[:, None])
        eigenvalues = np.linalg.eigvalsh(np.diag(diagonal) - low_rank @ low_rank.T)
    assert_tail_matches_eigenvalues(compute_spectrum(make_covariance(diagonal, low_rank)), eigenvalues)


def test_flat_spectrum_exceeds_the_step_limit_but_can_be_reduced_without_it():
    eigenvalues = np.linspace(1, 2, DEFAULT_LANCZOS_STEPS + 1)
    matrix = make_covariance(eigenvalues, np.zeros((len(eigenvalues), 1)))
    is_converged, _ = try_tridiagonal_reduction(matrix, DEFAULT_LANCZOS_STEPS)
    assert not is_converged
    assert_tail_matches_eigenvalues(reduce_to_tridiagonal(matrix), eigenvalues)
