"""Run a peer's R script on fixed replicates, and store its calls, so that the validation needs no R.

The script reads raw little-endian arrays from a directory. It prints the package's version, and then for each fit a
line with the CPU seconds and each column's probability.
"""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from rvsel.core.arrays import Floats
from validation.loci.cohorts import write_rows
from validation.loci.outcomes import Calls, find_causal_groups
from validation.loci.replicates import Replicate
from validation.loci.scans import read_rows
from validation.loci.study import ScenarioResult

_SELECTION_PIP = 0.5
_COLUMNS = ("scenario", "trait", "checksum", "cpu_seconds", "calls")
_R_PRELUDE = """
read_array <- function(name, type = "double") {
  path <- file.path(commandArgs(TRUE)[1], name)
  readBin(path, type, file.size(path))
}
shape <- read_array("shape")
genotypes <- methods::new(methods::getClass("dgCMatrix", where = asNamespace("Matrix")), Dim = as.integer(shape),
  i = as.integer(read_array("indices")), p = as.integer(read_array("offsets")), x = read_array("counts"))
traits <- matrix(read_array("traits"), shape[1])
print_fit <- function(time, probabilities) cat(time[[1]] + time[[2]], probabilities, "\\n")
"""


@dataclass(frozen=True)
class PeerFit:
    cpu_seconds: float
    probabilities: Floats  # of each column of the genotype matrix


@dataclass(frozen=True)
class PeerResult:
    """A peer's calls for the first replicates of a scenario. It selects the groups with a probability above 0.5."""

    calls: list[Calls]
    cpu_seconds_per_trait: float


def run_r_script(
    rscript_path: str, script: str, allele_counts: sparse.csr_array, arrays: dict[str, np.ndarray]
) -> tuple[str, list[PeerFit]]:
    """Return the version and the fits. `allele_counts` is variants by samples, and `arrays` includes "traits"."""
    matrix_arrays = {
        "shape": allele_counts.shape[::-1],
        "indices": allele_counts.indices,
        "offsets": allele_counts.indptr,
        "counts": allele_counts.data,
    }
    with tempfile.TemporaryDirectory() as directory:
        for name, values in (matrix_arrays | arrays).items():
            np.asarray(values, "<f8").tofile(Path(directory) / name)
        script_path = Path(directory) / "fit.R"
        script_path.write_text(_R_PRELUDE + script, encoding="utf-8")
        process = subprocess.run([rscript_path, script_path, directory], check=True, stdout=subprocess.PIPE, text=True)
    version, *lines = process.stdout.splitlines()
    numbers = [np.array(line.split(), float) for line in lines]
    return version.strip(), [PeerFit(values[0], values[1:]) for values in numbers]


def format_peer_row(scenario_name: str, replicate: Replicate, fit: PeerFit, variant_names: list[str]) -> list[str]:
    """Return a row of a results file. `variant_names` has one name for each of the fit's probabilities."""
    selected_columns = np.flatnonzero(fit.probabilities > _SELECTION_PIP)
    calls = ",".join(f"{variant_names[column]}={fit.probabilities[column]:.4f}" for column in selected_columns)
    return [scenario_name, replicate.name, replicate.checksum, f"{fit.cpu_seconds:.2f}", calls or "NA"]


def replace_peer_rows(path: Path, comment: str, rows: list[list[str]]) -> None:
    """Write `rows`, which are of one scenario, and keep the file's rows of other scenarios."""
    stored_rows = read_rows(path) if path.exists() else []
    other_rows = [list(row.values()) for row in stored_rows if row["scenario"] != rows[0][0]]
    write_rows(path, [[f"# {comment}"], _COLUMNS, *other_rows, *rows])


def read_peer_result(path: Path, scenario_name: str, result: ScenarioResult) -> PeerResult | None:
    """Return the stored calls for `result.replicates`. None means that the peer was run on other traits, or on none."""
    rows = [row for row in read_rows(path) if row["scenario"] == scenario_name]
    pairs = list(zip(rows, result.replicates, strict=False))
    if not pairs or any(row["checksum"] != replicate.checksum for row, replicate in pairs):
        return None
    cohort = result.cohort
    calls = []
    for row, replicate in pairs:
        entries = [entry.split("=") for entry in row["calls"].split(",") if entry != "NA"]
        pip_by_group = {cohort.group_by_name[name]: float(pip) for name, pip in entries}
        calls.append(Calls(cohort, find_causal_groups(cohort, replicate), pip_by_group, set(pip_by_group)))
    return PeerResult(calls, float(np.mean([float(row["cpu_seconds"]) for row, _ in pairs])))
