"""Run rvsel's command line, and read the tables that it writes."""

import csv
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from validation.loci.cohorts import Cohort

Row = dict[str, str]

_TABLE_NAMES = ("regions", "variants", "finemap", "signals")


@dataclass(frozen=True)
class TraitTables:
    """One trait's rows of each output table. `--finemap region` gives no rows of `finemap` and `signals`."""

    regions: list[Row]
    variants: list[Row]
    finemap: list[Row]
    signals: list[Row]


@dataclass(frozen=True)
class ScanOutput:
    tables_by_trait: dict[str, TraitTables]
    cpu_seconds: float  # of the whole process, start-up included


def make_input_options(cohort: Cohort, trait_directory: Path, covariate_names: str = "age,sex") -> list[str]:
    """Return the options that scan all the traits that `write_replicates` wrote to `trait_directory`."""
    return [
        *cohort.genotype_options,
        *("--pheno", str(trait_directory / "traits.tsv"), "--all-traits"),
        *("--covar", str(trait_directory / "covariates.tsv"), "--covar-cols", covariate_names),
    ]


def run_scan(arguments: Sequence[str], output_prefix: Path) -> ScanOutput:
    """Run `rvsel ARGUMENTS` on one thread. Its messages go to OUTPUT_PREFIX.log."""
    delete_tables(output_prefix)
    command = [sys.executable, "-m", "rvsel", *arguments, "--threads", "1", "--out", str(output_prefix)]
    log_path = Path(f"{output_prefix}.log")
    with log_path.open("w", encoding="utf-8") as log_file:
        print(shlex.join(command), file=log_file, flush=True)
        process = subprocess.Popen(command, stdout=log_file, stderr=log_file)
        _, wait_status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    if process.returncode:
        raise RuntimeError(f"rvsel exited with status {process.returncode}:\n{log_path.read_text(encoding='utf-8')}")
    return ScanOutput(read_tables(output_prefix), usage.ru_utime + usage.ru_stime)


def read_rows(path: Path) -> list[Row]:
    """Read a tab-separated table with a header, without the lines that start with #."""
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader((line for line in file if not line.startswith("#")), delimiter="\t"))


def delete_tables(output_prefix: Path) -> None:
    for path in _get_table_paths(output_prefix).values():
        path.unlink(missing_ok=True)


def read_tables(output_prefix: Path) -> dict[str, TraitTables]:
    tables_by_trait: dict[str, TraitTables] = defaultdict(lambda: TraitTables([], [], [], []))
    for name, path in _get_table_paths(output_prefix).items():
        for row in read_rows(path) if path.exists() else []:
            getattr(tables_by_trait[row["trait"]], name).append(row)
    return dict(tables_by_trait)


def _get_table_paths(output_prefix: Path) -> dict[str, Path]:
    return {name: Path(f"{output_prefix}.{name}.tsv") for name in _TABLE_NAMES}
