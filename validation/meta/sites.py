"""Split a cohort's samples into sites, export each of them, and run rvsel's commands in this process."""

import contextlib
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from rvsel.cli.main import run_cli
from rvsel.core.arrays import Bools
from validation.loci.cohorts import Cohort, write_rows
from validation.loci.scans import ScanOutput, delete_tables, read_tables
from validation.loci.study import Study

ANCESTRY_COVARIATES = "age,sex,ancestry"
SMALL_FLANK = 10_000  # in bases; the small run reads no variant further from its regions

_ANCESTRIES_BY_SITE = {"asia": ("EAS", "SAS"), "europe_americas": ("EUR", "AMR"), "africa": ("AFR",)}


def make_scenario_directory(study: Study, subsection: str, scenario_name: str) -> Path:
    directory = study.work_directory / f"seed-{study.seed}" / "meta" / subsection / scenario_name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def mark_site_members(cohort: Cohort) -> dict[str, Bools]:
    """Return for each of three sites, which differ in ancestry, whether each sample of the real cohort is in it."""
    return {site: np.isin(cohort.covariates["ancestry"], codes) for site, codes in _ANCESTRIES_BY_SITE.items()}


def list_site_samples(cohort: Cohort) -> dict[str, list[str]]:
    sample_ids = np.array(cohort.sample_ids)
    return {site: sample_ids[is_member].tolist() for site, is_member in mark_site_members(cohort).items()}


def export_sites(
    options: Sequence[str], samples_by_site: Mapping[str, Iterable[str]], directory: Path, min_cell: int = 1
) -> list[str]:
    """Export each site's samples with the input `options`, and return the `--scores` options that read them."""
    export_directory = directory / f"min-cell-{min_cell}"
    export_directory.mkdir(parents=True, exist_ok=True)
    score_options = []
    for site, sample_ids in samples_by_site.items():
        keep_path = export_directory / f"{site}.keep"
        write_rows(keep_path, zip(sample_ids))
        prefix = export_directory / site
        _run_command(["export", *options, "--keep", str(keep_path), "--min-cell", str(min_cell)], prefix)
        score_options += ["--scores", str(prefix)]
    return score_options


def run_scan_in_process(arguments: Sequence[str], output_prefix: Path) -> ScanOutput:
    """Run `rvsel ARGUMENTS` as `run_scan` does, but without the start-up of a process."""
    delete_tables(output_prefix)
    start_seconds = time.process_time()
    _run_command(arguments, output_prefix)
    cpu_seconds = time.process_time() - start_seconds
    return ScanOutput(read_tables(output_prefix), cpu_seconds)


def _run_command(arguments: Sequence[str], output_prefix: Path) -> None:
    """The command's messages go to OUTPUT_PREFIX.log."""
    command = [*arguments, "--threads", "1", "--out", str(output_prefix)]
    log_path = Path(f"{output_prefix}.log")
    with log_path.open("w", encoding="utf-8") as log_file, contextlib.redirect_stderr(log_file):
        print(shlex.join(["rvsel", *command]), file=log_file)
        exit_status = run_cli(command)
    if exit_status:
        raise RuntimeError(f"rvsel exited with status {exit_status}:\n{log_path.read_text(encoding='utf-8')}")
