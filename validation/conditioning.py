"""Rare variants that only tag a more common causal variant, tested with and without conditioning on it."""

import tempfile
from pathlib import Path

import numpy as np

import rvsel
from rvsel.core.arrays import Floats
from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.null_traits import compute_linear_predictor
from validation.real_data import RealCohort, get_vcf_path, load_real_cohort
from validation.windows import convert_carriers_to_dense

_MIN_CAUSAL_MAF = 0.02
_MAX_CAUSAL_MAF = 0.05
_EFFECT = 1.5  # residual standard deviations per allele
_LEVEL = 1e-3
_FLANK_BASES = 40_000
_TRAIT_FILE = "trait.tsv"
_COVARIATE_FILE = "covariates.tsv"


def run_validation(is_small: bool, data_directory: Path) -> Section:
    causal_count = 4 if is_small else 40
    marginal_p, conditional_p = _simulate_p_values(causal_count, data_directory)
    marginal_count = np.count_nonzero(marginal_p < _LEVEL)
    conditional_count = np.count_nonzero(conditional_p < _LEVEL)
    expected_count = _LEVEL * len(marginal_p)
    description = (
        f"Each of {causal_count} real variants with a MAF of {_MIN_CAUSAL_MAF:.0%} to {_MAX_CAUSAL_MAF:.0%} in turn "
        f"raises a trait by {_EFFECT} SD. The windows within {_FLANK_BASES // 1000} kb contain only variants with a "
        "MAF below 1%, none of them causal."
    )
    table = format_markdown_table(
        ["Windows", f"SKAT p < {_LEVEL:g}", "The same with `--condition`", "Expected under the null"],
        [[f"{len(marginal_p):,}", str(marginal_count), str(conditional_count), f"{expected_count:.1f}"]],
    )
    checks = [
        Check("Significant windows without conditioning, observed / expected", marginal_count / expected_count, low=10),
        Check("Significant windows with conditioning", conditional_count, high=3 + 1.5 * expected_count),
    ]
    return Section("Conditioning", f"{description}\n\n{table}", checks)


def _simulate_p_values(causal_count: int, data_directory: Path) -> tuple[Floats, Floats]:
    """Return the SKAT p-values of the windows around each causal variant, without and with conditioning."""
    cohort = load_real_cohort(data_directory, _MAX_CAUSAL_MAF)
    rng = np.random.default_rng(6)
    causal_indexes = rng.choice(np.flatnonzero(cohort.variants.maf > _MIN_CAUSAL_MAF), causal_count, replace=False)
    marginal_p = []
    conditional_p = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        covariates = {f"c{k}": cohort.covariates[:, k] for k in range(1, cohort.covariates.shape[1])}
        _write_sample_table(directory / _COVARIATE_FILE, cohort, covariates)
        for index in causal_indexes:
            variant = cohort.variants.take(np.array([index]))
            doses = convert_carriers_to_dense(variant.carriers, cohort.sample_count)[:, 0]
            trait = compute_linear_predictor(cohort) + _EFFECT * doses + rng.normal(size=cohort.sample_count)
            _write_sample_table(directory / _TRAIT_FILE, cohort, {"y": trait})

            variant_name = variant.sites.format_names()[0].as_py()
            contig, position = variant_name.split(":")[:2]
            interval = f"{contig}:{int(position) - _FLANK_BASES}-{int(position) + _FLANK_BASES}"
            marginal_p.append(_scan_windows(data_directory, directory, interval, condition=()))
            conditional_p.append(_scan_windows(data_directory, directory, interval, condition=(variant_name,)))
    return np.concatenate(marginal_p), np.concatenate(conditional_p)


def _scan_windows(data_directory: Path, table_directory: Path, interval: str, condition: tuple[str, ...]) -> Floats:
    results = rvsel.scan(
        rvsel.RegionTests(tests=("skat",)),
        rvsel.Genotypes(vcf=(get_vcf_path(data_directory),)),
        rvsel.Traits(pheno=str(table_directory / _TRAIT_FILE), trait="y", covar=str(table_directory / _COVARIATE_FILE)),
        rvsel.Regions(range=interval),
        rvsel.Model(condition=condition),
    )
    return results.regions["p_skat"].to_numpy()


def _write_sample_table(path: Path, cohort: RealCohort, columns: dict[str, Floats]) -> None:
    header = ("IID", *columns)
    rows = zip(cohort.sample_ids.to_pylist(), *columns.values(), strict=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in (header, *rows)))
