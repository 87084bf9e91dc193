import math

import pytest

from validation.checks import Check, CheckStatus, KnownFailure, Section
from validation.formatting import format_section


def make_check(value, bound=None):
    known_failure = None if bound is None else KnownFailure("The cause.", bound)
    return Check("inflation", value, low=0.9, high=1.1, known_failure=known_failure)


@pytest.mark.parametrize(
    ("value", "bound", "full_status", "small_status"),
    [
        (1.0, None, CheckStatus.PASSED, CheckStatus.PASSED),
        (0.8, None, CheckStatus.FAILED, CheckStatus.FAILED),
        (math.nan, None, CheckStatus.FAILED, CheckStatus.FAILED),
        (0.8, 0.7, CheckStatus.KNOWN_FAILURE, CheckStatus.KNOWN_FAILURE),
        (1.2, 1.3, CheckStatus.KNOWN_FAILURE, CheckStatus.KNOWN_FAILURE),
        (0.6, 0.7, CheckStatus.REGRESSED, CheckStatus.REGRESSED),
        (1.2, 0.7, CheckStatus.REGRESSED, CheckStatus.REGRESSED),
        (math.nan, 0.7, CheckStatus.REGRESSED, CheckStatus.REGRESSED),
        (1.0, 0.7, CheckStatus.UNEXPECTED_PASS, CheckStatus.KNOWN_FAILURE),
    ],
)
def test_status_depends_on_the_limits_the_bound_and_the_run_size(value, bound, full_status, small_status):
    check = make_check(value, bound)
    assert check.get_status(is_small=False) is full_status
    assert check.get_status(is_small=True) is small_status


def test_only_passes_and_known_failures_are_not_errors():
    assert {status for status in CheckStatus if not status.is_error} == {CheckStatus.PASSED, CheckStatus.KNOWN_FAILURE}


def test_page_lists_a_known_failure_with_its_cause_and_does_not_count_it_as_a_pass():
    markdown = format_section(Section("Title", "Text.", [make_check(1.0), make_check(0.8, bound=0.7)]))
    assert "1 of 2 checks pass. Known failures: 1." in markdown
    assert "**Known failure.** The cause." in markdown
    assert "| inflation | 0.8 | 0.9 to 1.1 | 0.7 |" in markdown
