"""Behaviour that needs a separate process: pipes, resource limits and imports."""

import os
import resource
import signal
from pathlib import Path

import pytest

from tests.support.cli_runner import run_python_process
from tests.support.genotype_writers import format_vcf
from tests.support.processes import ROOT

MAX_FILE_BYTES = 12_000  # less than the store of the study's scan


@pytest.fixture
def closed_pipe():
    """The write end of a pipe whose read end is closed."""
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    yield write_descriptor
    os.close(write_descriptor)


def run_scan_process(*options, **subprocess_options):
    return run_python_process("-m", "rvsel", "test", *options, **subprocess_options)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))


def test_scan_does_not_import_scipy_linalg(tmp_path):
    """A kernel that calls a reduction such as `sum` makes numba import it, which adds a sixth to the start-up time."""
    inputs = ["--vcf", ROOT / "test_data/cohort.vcf.gz", "--pheno", ROOT / "test_data/cohort.pheno.tsv"]
    arguments = ["-X", "importtime", "-m", "rvsel", "forward", *map(str, inputs), "--out", str(tmp_path / "run")]
    run_python_process(*arguments)  # compiles, which imports it
    process = run_python_process(*arguments)
    assert process.returncode == 0
    assert "scipy.linalg" not in process.stderr


def test_help_imports_no_numerical_library():
    process = run_python_process("-X", "importtime", "-m", "rvsel", "forward", "--help")
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "click" in imported_modules
    assert imported_modules.isdisjoint({"numpy", "scipy", "numba", "pyarrow"})


def test_vcf_is_read_from_stdin(run_rvsel, study, input_options):
    process = run_scan_process("--vcf", "-", *study.get_cli_options(), "--quiet", input=format_vcf(study.panel))
    assert (process.returncode, process.stdout, process.stderr) == run_rvsel("test", *input_options, "--quiet")


def test_closed_stdout_pipe_is_not_an_error(input_options, closed_pipe):
    process = run_scan_process(*input_options, "--quiet", stdout=closed_pipe)
    assert (process.returncode, process.stderr) == (0, "")


def test_run_finishes_with_a_closed_stderr_pipe(input_options, closed_pipe, tmp_path):
    process = run_scan_process(*input_options, "--out", tmp_path / "run", stderr=closed_pipe)
    assert process.returncode == 0
    assert (tmp_path / "run.run.json").exists()


def test_full_stdout_gives_one_error(input_options):
    with Path("/dev/full").open("w") as full_device:
        process = run_scan_process(*input_options, "--quiet", stdout=full_device)
    assert process.returncode == 1
    assert process.stderr.startswith("Error: standard output: No space left on device")
    assert process.stderr.count("\n") == 1


def test_full_disk_leaves_only_a_resumable_partial_store(run_rvsel, input_options, tmp_path):
    expected_table = run_rvsel("test", *input_options, "--quiet").stdout
    prefix = tmp_path / "run"

    process = run_scan_process(*input_options, "--quiet", "--out", prefix, preexec_fn=limit_file_size)
    assert process.returncode == 1
    assert process.stderr == f"Error: Cannot write {prefix}: File too large. Free some space, and run again.\n"
    assert [path.name for path in tmp_path.iterdir()] == ["run.store.partial"]

    assert "Resuming after" in run_rvsel("test", *input_options, "--out", prefix, "--resume").stderr
    assert (tmp_path / "run.regions.tsv").read_text() == expected_table


def test_disabled_jit_is_ignored(run_rvsel, input_options, monkeypatch):
    expected_table = run_rvsel("test", *input_options, "--quiet").stdout
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    process = run_scan_process(*input_options, "--quiet")
    assert (process.returncode, process.stdout, process.stderr) == (0, expected_table, "")


def test_disabled_jit_is_a_usage_error_in_python(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    last_line = run_python_process("-c", "from rvsel import scan").stderr.splitlines()[-1]
    assert last_line.startswith("rvsel.errors.UsageError")
    assert "Unset NUMBA_DISABLE_JIT" in last_line


# The main thread blocks the signals and then waits for ever, so that no Python handler runs, as inside a kernel.
UNINTERRUPTIBLE_PROGRAM = """
import os, signal, sys, threading
from rvsel.cli import main

def wait_for_ever():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    threading.Timer(0.1, os.kill, (os.getpid(), int(sys.argv[1]))).start()
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
main.run_cli = wait_for_ever
main.main()
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_stops_a_process_that_cannot_run_its_handler(signal_number):
    process = run_python_process("-c", UNINTERRUPTIBLE_PROGRAM, signal_number.value, timeout=60)
    assert (process.returncode, process.stderr) == (128 + signal_number, "")
