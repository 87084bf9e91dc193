"""Run many concurrent jobs from one read-only installation."""

import os
import subprocess

import pytest

from tests.packaging.installations import NEWEST_PYTHON
from tests.support.processes import read_table_bytes, run_command

pytestmark = pytest.mark.slow

JOB_COUNT = 50
# Root ignores write permissions, so its jobs run as the user `nobody`. They keep the capability to read any file,
# because Python may be installed in root's home directory.
RUN_AS_NOBODY = (
    "setpriv",
    "--reuid=65534",
    "--regid=65534",
    "--clear-groups",
    "--inh-caps=+dac_read_search",
    "--ambient-caps=+dac_read_search",
)
UNPRIVILEGED_PREFIX = RUN_AS_NOBODY if os.geteuid() == 0 else ()
METHOD_ARGUMENTS = ("forward", "forward --fdr 0.1", "ccrs", "pset", "test --tests skat,skato,burden,acato")
INPUT_ARGUMENTS = (
    "--vcf quantitative.vcf.gz --pheno quantitative.pheno.tsv --regions quantitative.genes.bed",
    "--bfile binary --pheno binary.pheno.tsv --regions binary.genes.bed --covar binary.covar.tsv",
)
SCAN_COMMANDS = [f"rvsel {method} {inputs}" for method in METHOD_ARGUMENTS for inputs in INPUT_ARGUMENTS]


@pytest.fixture
def read_only_installation(get_installation):
    installation = get_installation(NEWEST_PYTHON)
    run_command("chmod", "-R", "a-w", installation.directory, cwd=installation.directory)
    yield installation
    run_command("chmod", "-R", "u+w", installation.directory, cwd=installation.directory)


@pytest.fixture
def start_job(read_only_installation, tmp_path):
    """A function that starts a command in a directory with two simulated cohorts, and returns its process.

    numba is set to print the bytecode of each function that it compiles, so a job with empty standard output has
    compiled nothing.
    """
    for options in ("--out=quantitative", "--out=binary --outcome=binary --format=bed"):
        read_only_installation.run_command("rvsel", "simulate", "--gamma=0.6", *options.split(), cwd=tmp_path)
    tmp_path.chmod(0o777)

    def start_process(command, **variables):
        return subprocess.Popen(
            [*UNPRIVILEGED_PREFIX, *command.split()],
            cwd=tmp_path,
            env=read_only_installation.make_environment(NUMBA_DUMP_BYTECODE="1", **variables),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    return start_process


def test_job_cannot_write_either_cache_and_prints_what_it_compiles(start_job, read_only_installation):
    home_directory = read_only_installation.make_environment()["HOME"]
    for directory in (read_only_installation.kernel_cache_directory, home_directory):
        _, stderr = start_job(f"mkdir -p {directory}/new", LC_ALL="C").communicate()
        assert "Permission denied" in stderr
    with start_job(f"{SCAN_COMMANDS[0]} --out run", RVSEL_CACHE_DIR="empty", PYTHONUNBUFFERED="1") as job:
        first_line = job.stdout.readline()
        job.kill()
    assert first_line


def test_concurrent_jobs_succeed_and_compile_nothing(start_job, tmp_path):
    commands = [SCAN_COMMANDS[index % len(SCAN_COMMANDS)] for index in range(JOB_COUNT)]
    jobs = [start_job(f"{command} --out run{index}") for index, command in enumerate(commands)]
    failure_logs = []
    compiling_commands = set()
    for command, job in zip(commands, jobs, strict=True):
        bytecode, log = job.communicate()
        if job.returncode:
            failure_logs.append(log)
        if bytecode:
            compiling_commands.add(command)
    assert failure_logs == []
    assert compiling_commands == set()
    for index in range(len(SCAN_COMMANDS), JOB_COUNT):
        first_index = commands.index(commands[index])
        assert read_table_bytes(tmp_path / f"run{index}") == read_table_bytes(tmp_path / f"run{first_index}")
