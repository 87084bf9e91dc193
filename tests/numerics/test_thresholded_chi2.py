from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

from rvsel.numerics.thresholded_chi2 import compute_thresholded_log_tail


def compute_one_term_tail(threshold, statistic):
    return 1.0 if statistic <= 0 else stats.chi2.sf(max(threshold, statistic), 1)


def compute_two_term_tail(first_threshold, second_threshold, statistic):
    """Condition on the first term: it is 0, or it reaches `statistic` alone, or it needs the second term."""

    def evaluate_integrand(x):
        return stats.chi2.pdf(x, 1) * compute_one_term_tail(second_threshold, statistic - x)

    first_is_zero = stats.chi2.cdf(first_threshold, 1) * compute_one_term_tail(second_threshold, statistic)
    first_suffices = compute_one_term_tail(first_threshold, statistic)
    breakpoints = [first_threshold, statistic - second_threshold, statistic]
    breakpoints = np.unique(np.clip(breakpoints, first_threshold, max(first_threshold, statistic)))
    both_needed = sum(
        integrate.quad(evaluate_integrand, lower, upper, epsabs=0, epsrel=1e-6)[0]
        for lower, upper in pairwise(breakpoints)
    )
    return first_is_zero + first_suffices + both_needed


@pytest.mark.parametrize("statistic", [2.0, 9.0, 9.01, 40.0, 900.0])
def test_one_term_is_a_chi_square_above_its_threshold(statistic):
    expected = np.log(compute_one_term_tail(9, statistic))
    assert compute_thresholded_log_tail(np.array([9.0]), statistic) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("thresholds", [(4.0, 9.0), (9.0, 4.0), (20.0, 20.0), (1.0, 30.0)])
@pytest.mark.parametrize("statistic", [10.0, 25.0, 45.0, 300.0])
def test_two_terms_match_quadrature(thresholds, statistic):
    expected = np.log(compute_two_term_tail(*thresholds, statistic))
    assert compute_thresholded_log_tail(np.array(thresholds), statistic) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("p", [0.5, 1e-3, 1e-7, 1e-30])
def test_negligible_thresholds_give_a_chi_square(p):
    assert compute_thresholded_log_tail(np.full(12, 1e-9), stats.chi2.isf(p, 12)) == pytest.approx(np.log(p), abs=0.01)


def test_many_terms_match_simulation():
    rng = np.random.default_rng(0)
    thresholds = rng.uniform(3, 14, 25)
    squares = rng.standard_normal((200_000, 25)) ** 2
    sums = np.where(squares > thresholds, squares, 0).sum(axis=1)
    for statistic in (4.0, 10.0, 20.0, 30.0):
        expected = np.mean(sums >= statistic)
        standard_error = np.sqrt(expected / len(sums))
        actual = np.exp(compute_thresholded_log_tail(thresholds, statistic))
        assert actual == pytest.approx(expected, abs=4 * standard_error)


def test_zero_statistic_gives_p_of_one():
    assert compute_thresholded_log_tail(np.array([4.0, 9.0]), 0.0) == 0
