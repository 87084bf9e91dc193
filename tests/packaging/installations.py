"""Build and install rvsel outside the checkout. uv is used because it creates an environment in a second."""

import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import ROOT, make_environment, run_command

PROJECT_METADATA = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
_SUPPORTED_PYTHON_VERSIONS = [
    classifier.split()[-1]
    for classifier in PROJECT_METADATA["classifiers"]
    if classifier.startswith("Programming Language")
]
OLDEST_PYTHON = _SUPPORTED_PYTHON_VERSIONS[0]
NEWEST_PYTHON = _SUPPORTED_PYTHON_VERSIONS[-1]
_EXTRAS = ("bgen", "report")
# The test run may set these, but a user's environment would not.
_TEST_VARIABLES = ("NUMBA_BOUNDSCHECK", "OPENBLAS_NUM_THREADS", "RVSEL_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH")


@dataclass(frozen=True)
class Installation:
    """A virtual environment in which rvsel is installed."""

    directory: Path

    @property
    def kernel_cache_directory(self):
        return next(self.directory.glob("lib/*/site-packages/rvsel")) / "__pycache__" / "kernels"

    def make_environment(self, **variables):
        """Return the environment variables of a user of this installation, whose home directory does not exist."""
        environment = make_environment(self.directory / "bin", HOME=self.directory / "no-home")
        return {name: value for name, value in environment.items() if name not in _TEST_VARIABLES} | variables

    def run_command(self, *command, cwd):
        return run_command(*command, cwd=cwd, env=self.make_environment())


def copy_source_tree(destination):
    """Copy the checkout to `destination`, without hidden files and build artefacts, and return `destination`."""
    ignore = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, destination, ignore=ignore)


def get_lower_bounds():
    """Return the minimum version of each dependency, including those of `_EXTRAS`, by package name."""
    requirements = list(PROJECT_METADATA["dependencies"])
    for extra in _EXTRAS:
        requirements += PROJECT_METADATA["optional-dependencies"][extra]
    lower_bounds = {}
    for requirement in requirements:
        lower_constraint, _, _upper_constraint = requirement.partition(",")
        package, version = lower_constraint.split(">=")
        lower_bounds[package] = version
    return lower_bounds


def install_rvsel(directory, python_version, source_url):
    """Install rvsel from `source_url` into a new environment in `directory`.

    The oldest Python gets the minimum version of each dependency, and any other gets the latest permitted.
    """
    extras = list(_EXTRAS)
    pinned_requirements = []
    if python_version == OLDEST_PYTHON:
        extras.append("plink")  # it pins pandas-plink to one version, so one installation covers it
        pinned_requirements = [f"{package}=={version}" for package, version in get_lower_bounds().items()]
    requirements = [f"rvsel[{','.join(extras)}] @ {source_url}", *pinned_requirements]
    venv_options = ("--no-python-downloads", "--no-project", "--python", python_version)
    run_command("uv", "venv", *venv_options, directory, cwd=directory)
    # The files are copied, not linked to uv's cache, because a test removes their write permission.
    run_command("uv", "pip", "install", "--link-mode=copy", "--python", directory, *requirements, cwd=directory)
    return Installation(directory)
