import numpy as np
import pytest
from scipy import stats

from rvsel.numerics.chi2_mixture import ChiSquareMixture, compute_mixture_log_tail
from tests.support.reference import association as reference

LOG_P_TOLERANCE = 1e-4  # a tenth of the relative error that a region test's p-value may have


def make_diagonal_mixture(weights, remainder_scale=0.0, remainder_df=0.0, shift=0.0):
    return ChiSquareMixture(
        diagonal=np.array(weights, float),
        off_diagonal=np.zeros(len(weights)),
        remainder_scale=remainder_scale,
        remainder_df=remainder_df,
        shift=shift,
    )


def assert_log_tail(mixture, q, expected):
    assert compute_mixture_log_tail(mixture, q) == pytest.approx(expected, abs=LOG_P_TOLERANCE)


@pytest.mark.parametrize("df", [1, 2, 7, 60, 500])
@pytest.mark.parametrize("p", [0.999, 0.6, 0.3, 1e-3, 1e-12, 1e-250])
def test_equal_weights_give_a_chi_square(df, p):
    q = 3 * stats.chi2.isf(p, df)
    assert_log_tail(make_diagonal_mixture([3] * df), q, np.log(p))
    assert_log_tail(make_diagonal_mixture([3], remainder_scale=3.0, remainder_df=df - 1.0), q, np.log(p))


@pytest.mark.parametrize("q", [0.5, 10.0, 1e3, 1e6])
def test_paired_weights_give_a_sum_of_exponentials(q):
    expected = -q / 6 + np.log(1.5 - 0.5 * np.exp(-q / 3))
    assert_log_tail(make_diagonal_mixture([3, 3, 1, 1]), q, expected)


@pytest.mark.parametrize("ratio_to_mean", [0.05, 0.99, 1.0, 1.01, 4, 30])
@pytest.mark.parametrize(
    "weights", [[1, 1e-6], [100] + [1] * 20, 0.5 ** np.arange(20)], ids=["two", "one dominant", "geometric"]
)
def test_unequal_weights_match_high_precision_reference(weights, ratio_to_mean):
    q = ratio_to_mean * float(sum(weights))
    assert_log_tail(make_diagonal_mixture(weights), q, reference.compute_mixture_log_tail(weights, q))


def test_tridiagonal_form_has_the_tail_of_its_eigenvalues():
    diagonal = np.array([4, 3, 2.5, 1])
    off_diagonal = np.array([1.5, -1, 0.5, 0])
    mixture = ChiSquareMixture(diagonal, off_diagonal, remainder_scale=0.0, remainder_df=0.0, shift=0.0)
    eigenvalues = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(off_diagonal[:-1], -1))
    for q in (2.0, 20.0, 200.0):
        assert_log_tail(mixture, q, reference.compute_mixture_log_tail(eigenvalues, q))


@pytest.mark.parametrize("q", [3.0, 12.0, 150.0])
def test_shift_gives_a_noncentral_chi_square(q):
    assert_log_tail(make_diagonal_mixture([1, 1, 1], shift=6.0), q, stats.ncx2.logsf(q, 3, 6))


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_tail_is_scale_invariant(scale):
    weights = np.array([5, 2, 1.0])
    expected = compute_mixture_log_tail(make_diagonal_mixture(weights), 40.0)
    assert compute_mixture_log_tail(make_diagonal_mixture(scale * weights), scale * 40) == pytest.approx(expected)


def test_zero_statistic_or_zero_variance_gives_p_of_one():
    assert compute_mixture_log_tail(make_diagonal_mixture([1, 2]), 0.0) == 0
    assert compute_mixture_log_tail(make_diagonal_mixture([0, 0]), 1e-20) == 0
