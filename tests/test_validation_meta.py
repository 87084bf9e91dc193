import pytest

from validation.loci.outcomes import Proportion
from validation.meta.agreement import compare_values


def test_p_values_have_a_relative_limit_with_an_absolute_floor():
    reference = {"small": 0.1, "large": 50.0, "outside": 1.0, "unmatched": 3.0}
    comparison = compare_values({"small": 0.119, "large": 50.4, "outside": 0.97}, reference, is_pip=False)
    assert (comparison.outside, comparison.unmatched_count) == (Proportion(1, 3), 1)
    assert (comparison.worst_difference, comparison.worst_reference) == pytest.approx((-0.03, 1.0))


def test_absent_pip_counts_as_zero():
    comparison = compare_values({"both": 0.54, "new": 0.2}, {"both": 0.5, "lost": 0.04}, is_pip=True)
    assert (comparison.outside, comparison.unmatched_count) == (Proportion(1, 3), 0)
    assert (comparison.worst_difference, comparison.worst_reference) == (0.2, 0)
