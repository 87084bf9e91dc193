import functools

import pytest

from tests.packaging.installations import NEWEST_PYTHON, copy_source_tree, install_rvsel
from tests.support.processes import run_command


@pytest.fixture(scope="session")
def dist_directory(tmp_path_factory):
    """The directory with the source archive and the wheel built from it. Its parent is the source tree."""
    source_directory = copy_source_tree(tmp_path_factory.mktemp("build") / "source")
    run_command("uv", "build", "--no-python-downloads", cwd=source_directory)
    return source_directory / "dist"


@pytest.fixture(scope="session")
def wheel_path(dist_directory):
    return next(dist_directory.glob("*.whl"))


@pytest.fixture(scope="session")
def get_installation(tmp_path_factory, wheel_path):
    """A function that returns the wheel's `Installation` for a Python version.

    The newest has run `rvsel compile`. The oldest compiles only what its tests need, which takes less time.
    """

    @functools.cache
    def install_wheel(python_version):
        directory = tmp_path_factory.mktemp(f"python{python_version}-")
        installation = install_rvsel(directory, python_version, wheel_path.as_uri())
        if python_version == NEWEST_PYTHON:
            installation.run_command("rvsel", "compile", cwd=directory)
        return installation

    return install_wheel
