"""A small study on disk: three contigs of two 5 Mb segments each, with causal variants in a few windows."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import rvsel
from rvsel import Ccrs, Forward, RegionTests
from rvsel.results.results import TABLE_SUFFIXES
from rvsel.settings.methods import REGION_TEST_NAMES
from tests.support.edge_cases import draw_rare_doses
from tests.support.genotype_writers import Panel, write_genotypes

SAMPLE_COUNT = 400
VARIANTS_PER_SEGMENT = 24
VARIANT_COUNT = 6 * VARIANTS_PER_SEGMENT

# Column indexes of the variants with a special role. The variant in column j has the ID "v{j}".
RISK_VARIANTS = [3, 6, 80, 130]
PROTECTIVE_VARIANTS = [8, 83]
HIGH_MISSINGNESS_VARIANT = 30
MINOR_REF_VARIANT = 6
COMMON_VARIANT = 40

# A window has 12 variants, and the step is 6. On each contig, 4 windows start in the first segment, and 3 in the
# second, the last of which reaches the end of the contig.
WINDOW_COUNT = 3 * (4 + 3)

METHODS = {
    "forward": Forward(screen=0.5, lambdas=("auto", 0.01), max_resamples=200, paths=True),
    "ccrs": Ccrs(screen=0.5),
    "test": RegionTests(tests=REGION_TEST_NAMES),
}
parametrize_by_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def _simulate_panel():
    rng = np.random.default_rng(7)
    causal_variants = RISK_VARIANTS + PROTECTIVE_VARIANTS
    doses = draw_rare_doses(rng, SAMPLE_COUNT, VARIANT_COUNT, max_maf=0.02)
    doses[:, causal_variants] = rng.binomial(2, 0.018, (SAMPLE_COUNT, len(causal_variants)))
    # v4 has the carriers of v3, but gets different missing calls.
    doses[:, 4] = doses[:, 3]
    doses[:, COMMON_VARIANT] = rng.binomial(2, 0.3, SAMPLE_COUNT)
    is_missing = (rng.random(doses.shape) < 0.01) & (doses == 0)
    doses[is_missing] = np.nan
    doses[:100, HIGH_MISSINGNESS_VARIANT] = np.nan
    doses[:, MINOR_REF_VARIANT] = 2 - doses[:, MINOR_REF_VARIANT]

    segment_index, index_in_segment = np.divmod(np.arange(VARIANT_COUNT), VARIANTS_PER_SEGMENT)
    contigs = (1 + segment_index // 2).astype(str)
    positions = 5_000_000 * (segment_index % 2) + 1000 * (index_in_segment + 1)
    return Panel(doses, contigs, positions, samples=[f"person{i}" for i in range(SAMPLE_COUNT)])


def _simulate_traits(panel):
    """Return the quantitative trait `y`, the binary trait `b`, `gaps` with 10% missing values, and `age`."""
    rng = np.random.default_rng(8)
    minor_doses = np.nan_to_num(panel.doses)
    minor_doses[:, MINOR_REF_VARIANT] = np.nan_to_num(2 - panel.doses[:, MINOR_REF_VARIANT])
    burden = minor_doses[:, RISK_VARIANTS].sum(axis=1) - minor_doses[:, PROTECTIVE_VARIANTS].sum(axis=1)
    age = rng.normal(50, 10, SAMPLE_COUNT)

    def simulate_trait(effect):
        return effect * burden + 0.02 * age + rng.normal(size=SAMPLE_COUNT)

    quantitative_trait = simulate_trait(effect=2)
    liability = simulate_trait(effect=0.9)
    incomplete_trait = simulate_trait(effect=1.5)
    incomplete_trait[rng.random(SAMPLE_COUNT) < 0.1] = np.nan
    return {"y": quantitative_trait, "b": (liability > 2).astype(int), "gaps": incomplete_trait, "age": age}


def write_traits(path, samples, columns, row_order=None):
    """Write a phenotype file, and return `path`. `columns` maps each column's name to its values for `samples`."""
    if row_order is None:
        row_order = range(len(samples))
    rows = [["IID", *columns]]
    for i in row_order:
        rows.append([samples[i], *(values[i] for values in columns.values())])
    lines = ["\t".join(map(str, row)).replace("nan", "NA") + "\n" for row in rows]
    Path(path).write_text("".join(lines))
    return path


@dataclass
class Study:
    """The simulated data, and the files that hold them."""

    panel: Panel
    traits: dict  # the values of each trait and covariate, by name
    genotypes: dict  # keyword arguments of `rvsel.Genotypes`
    pheno: Path  # the phenotype file
    genes: Path  # a BED file of five genes on each contig

    def run_scan(
        self,
        method,
        trait="y",
        *,
        genotypes=None,
        pheno=None,
        pred=None,
        regions=None,
        model=None,
        max_maf=0.05,
        **run_options,
    ):
        """Scan the study, by default in windows and on one thread. `run_options` are fields of `rvsel.Run`."""
        run_options.setdefault("threads", 1)
        return rvsel.scan(
            method,
            rvsel.Genotypes(**(genotypes or self.genotypes)),
            rvsel.Traits(pheno=pheno or self.pheno, trait=trait, covar_cols="age", pred=pred),
            regions or rvsel.Regions(window=12, step=6),
            rvsel.Filters(max_maf=max_maf),
            model or rvsel.Model(),
            rvsel.Run(**run_options),
        )

    def get_cli_options(self, trait="y"):
        """Return the command-line options that match the defaults of `run_scan`, without the genotype input."""
        return (
            f"--pheno={self.pheno}",
            f"--trait={trait}",
            "--covar-cols=age",
            "--window=12",
            "--step=6",
            "--max-maf=0.05",
        )


def _write_genes(path):
    """Write the genes G{contig}_0 to G{contig}_4. The last has no variants, and is listed out of genomic order."""
    intervals = [(start, start + 12_000) for start in (0, 6000, 5_000_000, 5_012_000)]
    intervals.append((900_000, 901_000))
    lines = []
    for contig in "123":
        for gene_index, (start, end) in enumerate(intervals):
            lines.append(f"{contig}\t{start}\t{end}\tG{contig}_{gene_index}\n")
    path.write_text("".join(lines))
    return path


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    panel = _simulate_panel()
    traits = _simulate_traits(panel)
    return Study(
        panel=panel,
        traits=traits,
        genotypes=write_genotypes("bed", directory, panel),
        pheno=write_traits(directory / "traits.tsv", panel.samples, traits),
        genes=_write_genes(directory / "genes.bed"),
    )


def read_tables(prefix):
    """Return the bytes of each table that the run at `prefix` wrote, and assert that the regions table has a row."""
    paths = {name: Path(f"{prefix}{suffix}") for name, suffix in TABLE_SUFFIXES.items()}
    assert paths["regions"].read_bytes().count(b"\n") > 1
    return {name: path.read_bytes() for name, path in paths.items() if path.exists()}


def parse_rows(text):
    """Parse tab-separated `text` with a header line into one dictionary for each row."""
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))
