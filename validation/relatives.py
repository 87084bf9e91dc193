"""Scan a cohort of siblings with no causal gene, with and without the predictions of regenie's step 1.

`siblings/` stores regenie's output for the files of `write_cohort`, so that this part runs without regenie.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.csv

import rvsel
from rvsel.core.arrays import Floats
from rvsel.postprocessing.inflation import compute_inflation
from rvsel.results.summary import collect_run_warnings
from validation import sibling_cohort
from validation.checks import Check, KnownFailure, Section
from validation.fitted_region import ASYMPTOTIC_MODEL
from validation.formatting import format_markdown_table

_REGENIE_DIRECTORY = Path(__file__).parent / "siblings"
_COHORT_DIGEST = "146a6afb3e30a90c"  # of the files that regenie read
_REGENIE_MIN_EXACT_P = 1e-5  # below it, regenie's get_chisq_mix_logp uses a saddlepoint approximation
_MIN_CORRECTED_INFLATION = 0.9
_MAX_CORRECTED_INFLATION = 1.1
_MIN_UNCORRECTED_INFLATION = 1.5
_STEP1_LABELS = {"none": "without `--pred`", "loocv": "`--pred`, leave-one-out", "folds": "`--pred`, five folds"}


class _Configuration(NamedTuple):
    trait_name: str
    step1_mode: str  # a key of `_STEP1_LABELS`
    inflation_failure: KnownFailure | None = None


class _ScanResult(NamedTuple):
    log_p: Floats
    inflation: float
    warnings: list[str]  # of the closing summary


_OVERCORRECTION = KnownFailure(
    cause="regenie's leave-one-out predictions overcorrect this quantitative trait, so the p-values are too large "
    "and power is lost. regenie's step 2 has the same inflation with these predictions.",
    bound=0.73,
)
# regenie's step 1 cross-validates by leaving one sample out, or in folds. For a small binary trait it uses the first.
_CONFIGURATIONS = (
    _Configuration("quantitative", "none"),
    _Configuration("quantitative", "loocv", _OVERCORRECTION),
    _Configuration("binary", "none"),
    _Configuration("binary", "loocv"),
    _Configuration("quantitative", "folds"),
)


def run_validation(is_small: bool, data_directory: Path) -> Section:
    """Both sizes are the same, because regenie's stored results are for one cohort."""
    rows = []
    with tempfile.TemporaryDirectory() as directory_name:
        cohort_directory = Path(directory_name)
        is_same_cohort = sibling_cohort.write_cohort(cohort_directory) == _COHORT_DIGEST
        checks = [Check("The cohort is identical to the one that regenie read", float(is_same_cohort), low=1)]
        for configuration in _CONFIGURATIONS:
            row, row_checks = _compare_with_regenie(cohort_directory, configuration)
            rows.append(row)
            checks += row_checks
    return Section("Relatives", _format_text(rows), checks)


def _scan_cohort(cohort_directory: Path, configuration: _Configuration, model: rvsel.Model) -> _ScanResult:
    prediction_list = None
    if configuration.step1_mode != "none":
        prediction_list = str(_REGENIE_DIRECTORY / f"{configuration.step1_mode}_pred.list")
    traits = rvsel.Traits(
        pheno=str(cohort_directory / "traits.txt"),
        trait=(configuration.trait_name,),
        covar_cols=("age",),
        pred=prediction_list,
    )
    results = rvsel.scan(
        rvsel.RegionTests(),
        rvsel.Genotypes(pfile=(str(cohort_directory / "cohort"),)),
        traits,
        rvsel.Regions(regions=str(cohort_directory / "genes.setlist")),
        rvsel.Filters(max_maf=(0.05,)),
        rvsel.Run(threads=1),
        model,
    )
    return _ScanResult(
        log_p=np.log(results.regions["p_skat"].to_numpy()),
        inflation=results.run["traits"][0]["inflation"],
        warnings=list(collect_run_warnings(results)),
    )


def _read_regenie_log_p(configuration: _Configuration) -> Floats:
    table = pyarrow.csv.read_csv(_REGENIE_DIRECTORY / "step2.csv.gz")
    return -np.log(10) * table[f"{configuration.trait_name}_{configuration.step1_mode}"].to_numpy()


def _compare_with_regenie(cohort_directory: Path, configuration: _Configuration) -> tuple[list[str], list[Check]]:
    """Return a table row and its checks. The matched scan uses the same model as regenie."""
    matched = _scan_cohort(cohort_directory, configuration, replace(ASYMPTOTIC_MODEL, kinship="none"))
    default = _scan_cohort(cohort_directory, configuration, rvsel.Model(kinship="none"))
    regenie_log_p = _read_regenie_log_p(configuration)
    regenie_inflation = compute_inflation(regenie_log_p) or np.nan
    is_exact = regenie_log_p > np.log(_REGENIE_MIN_EXACT_P)
    max_difference = float(np.abs(np.expm1(matched.log_p - regenie_log_p))[is_exact].max())

    label = f"{configuration.trait_name}, {_STEP1_LABELS[configuration.step1_mode]}"
    checks = [
        Check(f"{label}: largest relative difference from regenie's p", max_difference, high=0.01),
        Check(f"{label}: inflation / regenie's, matched", matched.inflation / regenie_inflation, low=0.99, high=1.01),
        Check(
            f"{label}: inflation / regenie's, --kinship none", default.inflation / regenie_inflation, low=0.9, high=1.1
        ),
        *_check_inflation(label, configuration, default),
    ]
    row = [
        label,
        f"{regenie_inflation:.2f}",
        f"{matched.inflation:.2f}",
        f"{default.inflation:.2f}",
        f"{max_difference:.3%}",
        "yes" if default.warnings else "no",
    ]
    return row, checks


def _check_inflation(label: str, configuration: _Configuration, scan: _ScanResult) -> list[Check]:
    """Leave-one-out predictions must remove the inflation. Otherwise it must be present, and reported."""
    if configuration.step1_mode == "loocv":
        check = Check(
            f"{label}: inflation",
            scan.inflation,
            low=_MIN_CORRECTED_INFLATION,
            high=_MAX_CORRECTED_INFLATION,
            known_failure=configuration.inflation_failure,
        )
        return [check]
    expected_text = "--pred" if configuration.step1_mode == "none" else "inflated"
    has_warning = any(expected_text in warning for warning in scan.warnings)
    return [
        Check(f"{label}: inflation", scan.inflation, low=_MIN_UNCORRECTED_INFLATION),
        Check(f"{label}: the summary contains '{expected_text}'", float(has_warning), low=1),
    ]


def _format_text(rows: list[list[str]]) -> str:
    header = [
        "Trait",
        "regenie",
        "rvsel, matched",
        "rvsel, `--kinship none`",
        "Largest difference in p",
        "Summary warns",
    ]
    common_variant_count = sibling_cohort.GENE_COUNT * sibling_cohort.COMMON_VARIANTS_PER_GENE
    return f"""\
{sibling_cohort.FAMILY_COUNT} families of {sibling_cohort.SIBLINGS_PER_FAMILY} siblings have \
{sibling_cohort.GENE_COUNT:,} genes of {sibling_cohort.RARE_VARIANTS_PER_GENE} rare variants, none of them causal.
{common_variant_count:,} common variants give the trait a heritability of {sibling_cohort.HERITABILITY}; its top \
{sibling_cohort.PREVALENCE:.0%} are the cases of the binary trait.
The table gives the inflation of the SKAT p-values: their median chi-square divided by its expectation. With
leave-one-out predictions it must be between {_MIN_CORRECTED_INFLATION} and {_MAX_CORRECTED_INFLATION}. "Matched" is \
`--transform none --calibration asymptotic`,
and the difference in p is between that and regenie 4.1.2, over the genes with p above {_REGENIE_MIN_EXACT_P:g}. Below \
that, regenie
approximates the tail.

{format_markdown_table(header, rows)}

**For close relatives, run regenie's step 1 with `--loocv`.** Its default folds are runs of consecutive samples. If a
family's members are adjacent in the file, as here, no prediction uses a sibling, and the inflation remains in both
programs. An inflation below 1 means that the predictions overcorrect, which makes the p-values too large.
"""
