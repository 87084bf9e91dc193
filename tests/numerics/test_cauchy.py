import numpy as np
import pytest

from rvsel.numerics.cauchy import combine_cauchy
from tests.support.reference import association as reference


@pytest.mark.parametrize("max_neg_log_p", [0.01, 1, 10, 29, 31, 499, 501, 5000])
def test_combination_matches_high_precision_reference(max_neg_log_p):
    log_p = -max_neg_log_p * np.array([1, 0.99, 0.5, 0.01])
    weights = np.array([0.5, 2, 1, 3])
    assert combine_cauchy(log_p, weights) == pytest.approx(reference.combine_cauchy(log_p, weights), abs=1e-9)


def test_p_value_of_one_does_not_cancel_a_small_p_value():
    assert np.exp(combine_cauchy(np.log([1e-10, 1]))) == pytest.approx(2e-10, rel=1e-6, abs=0)


def test_p_value_with_zero_weight_is_ignored():
    assert combine_cauchy(np.array([-900, np.nan, -2]), np.array([0, 0, 1.0])) == pytest.approx(-2)
