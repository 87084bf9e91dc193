"""susieR's error counts in the held-out settings. They are stored in a file, so that the validation needs no R.

To regenerate the file: python -m validation.selection.susie RSCRIPT DATA_DIRECTORY
"""

import csv
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.numerics.covariance import to_dense
from validation.selection.genes import SimulatedGene, iterate_screened_genes
from validation.selection.settings import HELD_OUT_SETTINGS, SMALL_SCALE, GeneSetting

# With 300 causal variants, susieR did not finish one gene in 100 CPU seconds.
SUSIE_SETTINGS = [setting for setting in HELD_OUT_SETTINGS if setting.causal_probability * setting.variant_count < 100]

_RESULTS_PATH = Path(__file__).with_name("susie_results.tsv")
_PIP_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
_COLUMNS = ("setting", "draw_count", "causal_count", "cpu_seconds", *(f"errors_{value}" for value in _PIP_THRESHOLDS))
_METHOD_DESCRIPTION = (
    "susie_suff_stat on the duplicate groups' scores and covariance, L = 1.5 x the expected causal variants + 2, "
    "otherwise the defaults"
)
_R_SCRIPT = """
input <- file(commandArgs(TRUE)[1], "rb")
cat(format(packageVersion("susieR")), "\\n")
while (length(sizes <- readBin(input, "double", 3))) {
  n <- sizes[1]
  p <- sizes[2]
  score <- readBin(input, "double", p)
  covariance <- matrix(readBin(input, "double", p * p), p)
  time <- system.time(gcFirst = FALSE, fit <- suppressMessages(suppressWarnings(susieR::susie_suff_stat(
    covariance, score, n - 1, n, L = min(p, sizes[3]), coverage = NULL, min_abs_corr = NULL))))
  cat(time[[1]], susieR::susie_get_pip(fit), "\\n")
}
"""


@dataclass(frozen=True)
class SusieResult:
    """Means over the genes that pass the screen, among the first `draw_count` of a setting."""

    draw_count: int
    causal_count: float  # of duplicate groups. It detects a change in the simulated genes
    cpu_seconds: float
    error_count_by_threshold: dict[float, float]


def read_susie_result(setting: GeneSetting, max_draw_count: int) -> SusieResult:
    """Return the largest stored run of `setting` with at most `max_draw_count` genes."""
    with _RESULTS_PATH.open(encoding="utf-8") as file:
        rows = list(csv.DictReader((line for line in file if not line.startswith("#")), delimiter="\t"))
    matching_rows = [row for row in rows if row["setting"] == setting.name and int(row["draw_count"]) <= max_draw_count]
    row = matching_rows[-1]
    return SusieResult(
        draw_count=int(row["draw_count"]),
        causal_count=float(row["causal_count"]),
        cpu_seconds=float(row["cpu_seconds"]),
        error_count_by_threshold={threshold: float(row[f"errors_{threshold}"]) for threshold in _PIP_THRESHOLDS},
    )


def write_susie_results(rscript_path: str, data_directory: Path) -> None:
    lines = ["\t".join(_COLUMNS)]
    for setting in SUSIE_SETTINGS:
        draw_counts = _choose_draw_counts(setting)
        genes = list(iterate_screened_genes(setting, draw_counts[-1], data_directory))
        version, measurements = _run_susie(rscript_path, setting, genes)
        for draw_count in draw_counts:
            means = measurements[[gene.draw_index < draw_count for gene in genes]].mean(axis=0)
            lines.append("\t".join([setting.name, str(draw_count), *(f"{mean:.4f}" for mean in means)]))
    comment = f"# susieR {version}: {_METHOD_DESCRIPTION}"
    _RESULTS_PATH.write_text("\n".join([comment, *lines]) + "\n", encoding="utf-8")


def _choose_draw_counts(setting: GeneSetting) -> list[int]:
    """Return the counts for the small and the full run, ascending. susieR is slow, so it gets fewer genes."""
    base_count = HELD_OUT_SETTINGS[setting]
    full_count = math.ceil(base_count / 3) if setting.genotype_source == "real" else min(base_count, 300)
    small_count = min(full_count, math.ceil(SMALL_SCALE * base_count))
    return sorted({small_count, full_count})


def _run_susie(rscript_path: str, setting: GeneSetting, genes: list[SimulatedGene]) -> tuple[str, Floats]:
    """Return susieR's version, and a matrix of genes by the columns from `causal_count` onwards."""
    max_effect_count = math.ceil(1.5 * setting.causal_probability * setting.variant_count) + 2
    with tempfile.NamedTemporaryFile() as file:
        for gene in genes:
            candidates = gene.region.statistics.candidates
            sizes = [setting.sample_count, len(candidates), max_effect_count]
            covariance = to_dense(candidates.variants.covariance)
            file.write(np.concatenate([sizes, candidates.scores, covariance.ravel()]).tobytes())
        file.flush()
        command = [rscript_path, "-e", _R_SCRIPT, file.name]
        process = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    version, *lines = process.stdout.splitlines()
    measurements = []
    for gene, line in zip(genes, lines, strict=True):
        cpu_seconds, *pip = map(float, line.split())
        error_counts = [((np.array(pip) > threshold) != gene.is_causal).sum() for threshold in _PIP_THRESHOLDS]
        measurements.append([gene.is_causal.sum(), cpu_seconds, *error_counts])
    return version.strip(), np.array(measurements)


if __name__ == "__main__":
    write_susie_results(sys.argv[1], Path(sys.argv[2]))
