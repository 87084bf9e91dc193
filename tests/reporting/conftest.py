import pytest

from rvsel.settings.methods import Forward
from tests.support.explained_cohort import scan_explained_cohort
from tests.support.report_runs import make_demo_run, make_small_cell_run, write_small_cell_cohort
from tests.support.study import study

__all__ = ["study"]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The prefix of a gene scan of the demo cohort, with two rules."""
    method = Forward(lambdas=("auto", 0.025), max_resamples=100, paths=True)
    return make_demo_run(tmp_path_factory.mktemp("demo") / "run", method)


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    """The prefix of a window scan of the demo cohort."""
    return make_demo_run(tmp_path_factory.mktemp("windows") / "run", Forward(max_resamples=0), window=10, step=5)


@pytest.fixture(scope="session")
def separate_windows(tmp_path_factory):
    """The prefix of a window scan of the demo cohort, in which each window is analysed alone."""
    method = Forward(max_resamples=0, finemap="region")
    return make_demo_run(tmp_path_factory.mktemp("separate_windows") / "run", method, window=10, step=5)


@pytest.fixture(scope="session")
def small_cell_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secret_directory")
    write_small_cell_cohort(directory)
    return directory


@pytest.fixture(scope="session")
def small_cells(small_cell_directory):
    """The prefix of a forward run on the cohort with small cells. No gene is conditioned on another's signal."""
    return make_small_cell_run(small_cell_directory, "forward", Forward(screen=1, max_resamples=100, flank=0))


@pytest.fixture(scope="session")
def explained(tmp_path_factory):
    """The prefix of a forward run on the cohort with signals outside its genes."""
    directory = tmp_path_factory.mktemp("explained")
    scan_explained_cohort(directory, Forward(max_resamples=0))
    return directory / "run"
