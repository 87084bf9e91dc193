"""The tables and checks of the calibration of the probabilities, and of `--fdr`."""

import itertools

import numpy as np

from validation.checks import Check, KnownFailure, attach_known_failures
from validation.formatting import format_markdown_table
from validation.probability_bins import (
    MIN_BIN_COUNT,
    Predictions,
    compute_calibration_error,
    concatenate_predictions,
    format_calibration_table,
)
from validation.selection.calibration import TARGET_FDR, compute_false_discovery_proportion
from validation.selection.evaluation import EvaluationsBySetting

_MAX_POOLED_ERROR = 0.05
_MAX_SETTING_ERROR = 0.12
_MAX_FALSE_DISCOVERY_PROPORTION = 0.12
_SMALL_RUN_TOLERANCE = 0.02  # for the sampling error of the small run, which has an eighth of the genes

_PROTECTIVE_CAUSE = (
    "Intermediate probabilities of being protective are too high. The excess comes from the settings in which every "
    "effect raises the trait: one gene cannot rule out mixed signs, to which the prior gives half of its weight."
)
_SETTING_CAUSE = (
    "One gene has little information about its causal fraction and effect sizes, so `pip` depends on the prior. "
    "The oracle, which is given both, meets the limit in every setting."
)
_SCAN_CAUSE = (
    "In the scans with real genotypes, a final `pip` between 0.1 and 0.3 is too low. The prior favours small causal "
    "fractions, and a region's probability of association is the lower of two estimates. Both reduce `pip`; their "
    "contributions have not been measured separately."
)
_BINARY_SCAN = "real 2,504 x 50, 10% cases"
_SCAN_FAILURES = {
    f"Calibration error of the final pip, {_BINARY_SCAN}": KnownFailure(_SCAN_CAUSE, bound=0.14),
    "Calibration error of the final pip, all scans": KnownFailure(_SCAN_CAUSE, bound=0.07),
    f"False discovery proportion at FDR {TARGET_FDR}, {_BINARY_SCAN}": KnownFailure(
        "The scan has few associated regions, and misses the limit by less than its sampling error.", bound=0.13
    ),
}


def check_gene_calibration(evaluations: EvaluationsBySetting, is_small: bool) -> tuple[str, list[Check]]:
    """Return the Markdown and the checks for the probabilities of single genes."""
    rows = []
    errors_by_setting = []
    false_proportions = []
    for setting, genes in evaluations.items():
        errors = [
            compute_calibration_error([gene.causal for gene in genes]),
            compute_calibration_error([gene.half_oracle for gene in genes]),
            compute_calibration_error([gene.oracle for gene in genes]),
        ]
        false_proportion = compute_false_discovery_proportion([gene.causal for gene in genes])
        errors_by_setting.append(errors)
        false_proportions.append(false_proportion)
        rows.append([setting.name, *(f"{error:+.2f}" for error in errors), f"{false_proportion:.3f}"])
    absolute_errors = np.abs(errors_by_setting)
    miss_count, half_oracle_miss_count, oracle_miss_count = (absolute_errors > _MAX_SETTING_ERROR).sum(axis=0)
    max_error, _, max_oracle_error = absolute_errors.max(axis=0)

    all_genes = list(itertools.chain.from_iterable(evaluations.values()))
    causal = [gene.causal for gene in all_genes]
    protective = [gene.protective for gene in all_genes]
    header = ["Setting", "rvsel", "Half oracle", "Oracle", f"False discovery proportion at `--fdr {TARGET_FDR}`"]
    text = f"""\
The probabilities are grouped in ten bins. Each cell gives the true fraction at the bin's mean probability, and the
number of twin groups, pooled over the held-out settings.

{format_calibration_table({"Causal": causal, "Protective": protective})}

The *calibration error* is the true fraction minus the mean probability, in the bin where they differ most among those
with at least {MIN_BIN_COUNT} groups. Its absolute value may be at most {_MAX_POOLED_ERROR} when pooled, and \
{_MAX_SETTING_ERROR} in one setting.
**`pip` exceeds the second limit in {miss_count} of {len(evaluations)} settings.** The half oracle exceeds it in \
{half_oracle_miss_count}, and the oracle in {oracle_miss_count}.

{format_markdown_table(header, rows)}"""

    tolerance = _SMALL_RUN_TOLERANCE if is_small else 0.0
    checks = [
        Check(
            "Calibration error of pip, pooled",
            abs(compute_calibration_error(causal)),
            high=_MAX_POOLED_ERROR + tolerance,
        ),
        Check(
            "Calibration error of the probability of being protective, pooled",
            abs(compute_calibration_error(protective)),
            high=_MAX_POOLED_ERROR + tolerance,
            known_failure=KnownFailure(_PROTECTIVE_CAUSE, bound=0.13 if is_small else 0.08),
        ),
        Check(
            f"Settings in which the calibration error of pip exceeds {_MAX_SETTING_ERROR}",
            miss_count,
            high=0,
            known_failure=KnownFailure(_SETTING_CAUSE, bound=1 if is_small else 2),
        ),
        Check(
            "Calibration error of pip, worst setting",
            max_error,
            high=_MAX_SETTING_ERROR,
            known_failure=KnownFailure(_SETTING_CAUSE, bound=0.17),
        ),
        Check("Calibration error of the oracle, worst setting", max_oracle_error, high=_MAX_SETTING_ERROR + tolerance),
        Check(
            f"False discovery proportion at FDR {TARGET_FDR}, pooled",
            compute_false_discovery_proportion(causal),
            high=_MAX_FALSE_DISCOVERY_PROPORTION,
        ),
        Check(
            f"False discovery proportion at FDR {TARGET_FDR}, worst setting",
            max(false_proportions),
            high=_MAX_FALSE_DISCOVERY_PROPORTION + tolerance,
        ),
    ]
    return text, checks


def check_scan_calibration(regions_by_scan: dict[str, list[Predictions]]) -> tuple[str, list[Check]]:
    """Return the Markdown and the checks for the final probabilities of whole scans."""
    rows = []
    checks = []
    for name, regions in regions_by_scan.items():
        rows.append(_format_scan_row(name, regions))
        checks += _check_scan(name, regions, _MAX_SETTING_ERROR)
    all_regions = list(itertools.chain.from_iterable(regions_by_scan.values()))
    rows.append(_format_scan_row("All scans", all_regions))
    checks += _check_scan("all scans", all_regions, _MAX_POOLED_ERROR)
    checks = attach_known_failures(checks, _SCAN_FAILURES)
    header = [
        "Scan",
        "Passed the screen",
        "Of those, associated",
        "Calibration error",
        "FDP, rule per region",
        "FDP, rule per scan",
    ]
    text = f"""\
99% of the regions are null. In the others, 5% to 50% of the variants are causal. The false discovery proportion (FDP)
is at `--fdr {TARGET_FDR}`, which selects in each region. The last column applies the same rule to all variants at once.

{format_markdown_table(header, rows)}

{format_calibration_table({"Causal, in all scans": all_regions})}"""
    return text, checks


def _format_scan_row(name: str, regions: list[Predictions]) -> list[str]:
    associated_count = sum(region.is_true.any() for region in regions)
    return [
        name,
        f"{len(regions):,}",
        f"{associated_count:,}",
        f"{compute_calibration_error(regions):+.2f}",
        f"{compute_false_discovery_proportion(regions):.3f}",
        f"{compute_false_discovery_proportion([concatenate_predictions(regions)]):.3f}",
    ]


def _check_scan(name: str, regions: list[Predictions], max_error: float) -> list[Check]:
    """`max_error` applies to the calibration error."""
    error = abs(compute_calibration_error(regions))
    false_proportion = compute_false_discovery_proportion(regions)
    return [
        Check(f"Calibration error of the final pip, {name}", error, high=max_error),
        Check(
            f"False discovery proportion at FDR {TARGET_FDR}, {name}",
            false_proportion,
            high=_MAX_FALSE_DISCOVERY_PROPORTION,
        ),
    ]
