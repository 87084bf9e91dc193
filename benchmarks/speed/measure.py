"""Run jobs, and measure their time and memory.

This process must stay small, so it imports no numpy: Linux includes its memory in each child's peak resident size.
"""

import csv
import functools
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.speed.jobs import OUTPUT_PREFIX, Job

# A job is repeated until it has run this many times, or for this long in total.
MAX_REPEAT_COUNT = 3
REPEAT_BUDGET_SECONDS = 10

# These come from the current Python environment, whatever PATH holds.
_ENVIRONMENT_PROGRAMS = {"rvsel": str(Path(sysconfig.get_path("scripts")) / "rvsel"), "python": sys.executable}
_REPOSITORY_ROOT = Path(__file__).absolute().parents[2]
_OUTPUT_TAIL_BYTES = 1000
_MAX_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class JobFailedError(Exception):
    """A command exited with a non-zero status."""


@dataclass(frozen=True)
class CommandUsage:
    seconds: float  # wall time
    megabytes: float  # peak resident memory
    output: str  # the end of its standard output and standard error


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float  # peak resident memory
    regions_summary: str = ""  # counts of the rows of the regions table, if the job wrote one
    export_bytes: int = 0  # the size of the export, if the job wrote one


def run_command(command: str) -> CommandUsage:
    """Run `command` without a shell, and log its output to last.log. Raise `JobFailedError` if it fails."""
    program, *arguments = shlex.split(command)
    environment = os.environ | {"PYTHONPATH": str(_REPOSITORY_ROOT)}
    if program not in _ENVIRONMENT_PROGRAMS:
        environment |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    executable = _ENVIRONMENT_PROGRAMS.get(program, program)
    with Path("last.log").open("w+") as log_file:
        start_time = time.perf_counter()
        process = subprocess.Popen([executable, *arguments], stdout=log_file, stderr=log_file, env=environment)
        # Unlike `Popen.wait`, wait4 returns the resource usage. `Popen` must then be told that the child has exited.
        _, wait_status, resource_usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        log_size = log_file.seek(0, os.SEEK_END)
        log_file.seek(max(0, log_size - _OUTPUT_TAIL_BYTES))
        output = log_file.read()
    if process.returncode:
        raise JobFailedError(f"`{command}` exited with {process.returncode}:\n{output}")
    return CommandUsage(seconds, resource_usage.ru_maxrss * _MAX_RSS_UNIT_BYTES / 1e6, output)


def measure_job(job: Job, max_repeat_count: int) -> Measurement:
    """Return the fastest of repeated runs of `job`. Jobs that differ only in their label are measured once."""
    return _measure_fastest_run(job.replace_label(""), max_repeat_count)


@functools.cache
def _measure_fastest_run(job: Job, max_repeat_count: int) -> Measurement:
    runs: list[Measurement] = []
    while len(runs) < max_repeat_count and sum(run.seconds for run in runs) < REPEAT_BUDGET_SECONDS:
        runs.append(_measure_one_run(job))
    fastest_run = min(runs, key=lambda run: run.seconds)
    export_path = Path(f"{OUTPUT_PREFIX}.scores.zip")
    return replace(
        fastest_run,
        regions_summary=_summarise_regions(Path(f"{OUTPUT_PREFIX}.regions.tsv")),
        export_bytes=export_path.stat().st_size if export_path.exists() else 0,
    )


def _measure_one_run(job: Job) -> Measurement:
    output_directory = Path(OUTPUT_PREFIX).parent
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    for command in job.setup_commands:
        run_command(command)
    usages = [run_command(command) for command in job.commands]
    seconds = float(usages[0].output.split()[-1]) if job.is_self_timed else sum(usage.seconds for usage in usages)
    return Measurement(seconds, max(usage.megabytes for usage in usages))


def _summarise_regions(table_path: Path) -> str:
    """Count the rows of a regions table by outcome, which reveals a run that is fast because it skips work."""
    if not table_path.exists():
        return ""
    counts = Counter({"rows": 0, "significant": 0, "below 1e-50": 0})
    with table_path.open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            counts["rows"] += 1
            if row["significant"] == "yes":
                counts["significant"] += 1
            p_skat = row.get("p_skat", "NA")
            if p_skat != "NA" and float(p_skat) < 1e-50:
                counts["below 1e-50"] += 1
            if row["status"] in ("selected", "too_large", "failed"):
                counts[row["status"]] += 1
    return ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
