"""Run the command line, in the test's process or, for what only a process shows, in a subprocess."""

import logging
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from rvsel.cli.main import run_cli
from tests.support.processes import ROOT


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


@pytest.fixture
def run_rvsel(capsys):
    """A function that runs a command in this process, and returns its `CommandResult`."""
    logger = logging.getLogger("rvsel")
    original_handlers = logger.handlers
    original_propagate = logger.propagate
    original_level = logger.level

    def run_in_process(*arguments):
        exit_status = run_cli([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return CommandResult(exit_status, stdout, stderr)

    yield run_in_process
    logger.handlers = original_handlers
    logger.propagate = original_propagate
    logger.setLevel(original_level)


def run_python_process(*arguments, **subprocess_options):
    """Run Python with `arguments` in the repository's root, and return the `subprocess.CompletedProcess`."""
    default_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT}
    # A user's Python buffers its output, so a closed pipe or a full disk fails a second time in the flush at exit.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, text=True, env=environment, **(default_options | subprocess_options))
