"""Run rvsel and the examples as subprocesses, as a user's shell would."""

import os
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
_TABLE_SUFFIXES = (".regions.tsv", ".variants.tsv", ".excluded.tsv.gz")


def make_environment(bin_directory=None, **variables):
    """Return `os.environ` with `variables`, and with `bin_directory` first on PATH.

    The default `bin_directory` is that of the Python that runs the tests.
    """
    bin_directory = bin_directory or sysconfig.get_path("scripts")
    environment = os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}
    return environment | {name: str(value) for name, value in variables.items()}


def run_command(*command, cwd, env=None):
    """Run `command`, assert that it succeeds, and return its standard output followed by its standard error."""
    arguments = [str(argument) for argument in command]
    process = subprocess.run(arguments, cwd=cwd, env=env or make_environment(), capture_output=True, text=True)
    assert process.returncode == 0, f"{command} exited with {process.returncode}:\n{process.stdout}\n{process.stderr}"
    return process.stdout + process.stderr


def read_table_bytes(prefix):
    """Return the contents of the regions, variants and excluded tables of the run at `prefix`, by suffix."""
    return {suffix: Path(f"{prefix}{suffix}").read_bytes() for suffix in _TABLE_SUFFIXES}
