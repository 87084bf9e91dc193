import sys

import pytest

CLEAR_LINE = "\r\033[K"


@pytest.fixture
def capture_terminal_output(run_rvsel, input_options, monkeypatch):
    """A function that runs `rvsel test` with standard error as a terminal, and returns what was written to it."""

    def run_on_terminal(*options):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        return run_rvsel("test", *input_options, *options).stderr

    return run_on_terminal


def test_progress_bar_fills_and_is_erased_on_a_terminal(capture_terminal_output):
    _, *progress_bars, summary = capture_terminal_output().split(CLEAR_LINE)
    assert progress_bars[0].count("#") < progress_bars[-1].count("#") == 30
    assert progress_bars[-1].endswith("100%  3:5,024,000")
    assert summary.startswith("Relatives:")


def test_quiet_disables_the_progress_bar(capture_terminal_output):
    assert capture_terminal_output("--quiet") == ""


def test_progress_bar_is_erased_before_an_error(capture_terminal_output):
    assert f"{CLEAR_LINE}Error: There is nothing to analyse" in capture_terminal_output("--min-mac=1000")
