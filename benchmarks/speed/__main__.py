"""Benchmark rvsel against the peer tools that are on PATH (regenie and plink2), and print a Markdown table.

Cohorts and results are cached for each seed and scale, so that several invocations can fill one table.
"""

import argparse
import contextlib
import fnmatch
import multiprocessing
import shutil
import sys
from pathlib import Path

from benchmarks.speed.case_types import BenchmarkCase
from benchmarks.speed.cases import CASES
from benchmarks.speed.cohorts import CohortSpec
from benchmarks.speed.jobs import Job
from benchmarks.speed.measure import MAX_REPEAT_COUNT, JobFailedError, Measurement, measure_job, run_command
from benchmarks.speed.results import CaseResult, delete_result, load_results, save_result
from benchmarks.speed.table import format_case_row, format_report
from rvsel import __version__

_PEER_TOOLS = ("regenie", "plink2")


def _parse_arguments() -> tuple[argparse.Namespace, list[BenchmarkCase]]:
    """Return the options, and the cases that --rows selects."""
    case_names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description=__doc__, epilog=f"Rows: {', '.join(case_names)}."
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/bench"),
        help="directory for the results and the cohorts, over 10 GB (default: %(default)s)",
    )
    parser.add_argument(
        "--seed", type=int, default=20_417, help="random seed of the cohorts; the default was not used for tuning"
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="factor on the numbers of samples and variants; the targets assume 1"
    )
    parser.add_argument(
        "--rows",
        default="*",
        help="names or patterns of the rows to measure, such as genome,read-*; '' only prints the cached results",
    )
    parser.add_argument("--no-peers", action="store_true", help="run neither regenie nor plink2")
    parser.add_argument("--prepare-only", action="store_true", help="generate the cohorts, and measure nothing")
    parser.add_argument("--table", type=Path, help="file to which the table is also written")
    options = parser.parse_args()

    selected_names = set()
    for pattern in filter(None, options.rows.split(",")):
        matching_names = fnmatch.filter(case_names, pattern)
        if not matching_names:
            parser.error(f"no row matches {pattern}; --help lists the rows")
        selected_names.update(matching_names)
    return options, [case for case in CASES if case.name in selected_names]


def _find_missing_tools(job: Job) -> set[str]:
    return {tool for tool in job.required_tools if not shutil.which(tool)}


def _prepare_cohorts(cohorts: list[CohortSpec], seed: int) -> None:
    # This imports numpy, which the measuring process must not: see `measure`.
    from benchmarks.speed.prepare import prepare_cohorts

    prepare_cohorts(cohorts, seed)


def _prepare_cohorts_in_subprocess(cases: list[BenchmarkCase], options: argparse.Namespace) -> None:
    cohorts = [
        cohort.scale_size(options.scale) for case in cases for job in case.compared_jobs for cohort in job.cohorts
    ]
    distinct_cohorts = list(dict.fromkeys(cohorts))
    context = multiprocessing.get_context("fork")
    process = context.Process(target=_prepare_cohorts, args=(distinct_cohorts, options.seed))
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"The process that generates the cohorts exited with {process.exitcode}.")


def _measure_case(case: BenchmarkCase, options: argparse.Namespace) -> CaseResult:
    max_repeat_count = MAX_REPEAT_COUNT if options.scale == 1 else 1

    def measure_optional_job(job: Job | None) -> Measurement | None:
        if job is None or _find_missing_tools(job):
            return None
        if options.no_peers and job.label.startswith(_PEER_TOOLS):
            return None
        return measure_job(job, max_repeat_count)

    cohort_shape = None
    if case.job.cohort:
        cohort = case.job.cohort.scale_size(options.scale)
        cohort_shape = (cohort.sample_count, cohort.variant_count)
    return CaseResult(
        cohort_shape=cohort_shape,
        measurement=measure_job(case.job, max_repeat_count),
        baseline=measure_optional_job(case.baseline),
        read_baseline=measure_optional_job(case.read_baseline),
    )


def _measure_cases(cases: list[BenchmarkCase], options: argparse.Namespace) -> int:
    """Measure each case and save its result. Return the number of cases in which a command failed."""
    failure_count = 0
    for case in cases:
        delete_result(case.name)
        try:
            result = _measure_case(case, options)
        except JobFailedError as error:
            failure_count += 1
            print(f"{case.name} failed. {error}", file=sys.stderr)
            continue
        save_result(case.name, result)
        print(format_case_row(case, result), file=sys.stderr)
    return failure_count


def _describe_environment(options: argparse.Namespace) -> list[str]:
    """Return sentences on the options, the tools' versions and the missing tools."""
    versions = [f"rvsel `{__version__}`"]
    for tool in _PEER_TOOLS:
        if shutil.which(tool):
            version = run_command(f"{tool} --version").output.strip()
            versions.append(f"{tool} `{version}`")
    notes = [
        f"Command: `make bench`, with seed {options.seed} and scale {options.scale:g}.",
        f"Versions: {', '.join(versions)}.",
    ]
    missing_tools = {tool for case in CASES for job in case.compared_jobs for tool in _find_missing_tools(job)}
    if missing_tools:
        notes.append(f"Not on PATH: {', '.join(sorted(missing_tools))}.")
    return notes


def main() -> int:
    options, selected_cases = _parse_arguments()
    runnable_cases = [case for case in selected_cases if not _find_missing_tools(case.job)]
    work_directory = options.work / f"seed-{options.seed}-scale-{options.scale:g}"
    work_directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(work_directory):
        _prepare_cohorts_in_subprocess(runnable_cases, options)
        if options.prepare_only:
            return 0
        if runnable_cases:
            run_command("rvsel compile")
        failure_count = _measure_cases(runnable_cases, options)
        report = format_report(load_results(), _describe_environment(options))
    print(report)
    if options.table:
        options.table.write_text(report)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
