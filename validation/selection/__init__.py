"""`--lambda auto`, the variant probabilities and `--fdr`, compared with the truth, the best fixed lambda and susieR."""

import math
from pathlib import Path

from validation.checks import Section
from validation.selection.calibration_report import check_gene_calibration, check_scan_calibration
from validation.selection.error_report import compare_with_fixed_lambda, compare_with_susie
from validation.selection.evaluation import EvaluationsBySetting, evaluate_setting
from validation.selection.genes import SCREEN_THRESHOLD
from validation.selection.scans import SCAN_SETTINGS, simulate_scan
from validation.selection.settings import FULL_SCALE, HELD_OUT_SETTINGS, SMALL_SCALE, TUNING_SETTINGS, GeneSetting

_METHOD = f"""\
### Method

A setting's name gives its genotypes, samples x variants, the causal fraction, the signs, the distribution and scale
(gamma) of the effects, and the trait. `wright` is the forward selection paper's design, `exome` has no LD and many
singletons, and `real` is 1000 Genomes chromosome 22, with its samples repeated in the larger cohorts. `paper` effects
are gamma x |log10 MAF|. The model has no slab for `normal`, `log-normal`, `uniform` or `rising` effects (which
increase with MAF). Each gene's causal variants are drawn at random. A gene is included if its asymptotic SKAT p-value
is below {SCREEN_THRESHOLD}, and a twin group counts as one variant. The prior was tuned on {len(TUNING_SETTINGS)} \
settings, and the others are held out.

The *oracle* is the same model, given the causal fraction, the distribution of the effects and whether their signs are
mixed. The *half oracle* is given all of that except the causal fraction."""


def run_validation(is_small: bool, data_directory: Path) -> Section:
    scale = SMALL_SCALE if is_small else FULL_SCALE
    held_out = _evaluate_settings(HELD_OUT_SETTINGS, scale, data_directory)
    subsections = {"Selection errors (missed plus false) per gene": compare_with_fixed_lambda(held_out, "held out")}
    if not is_small:
        tuning = _evaluate_settings(TUNING_SETTINGS, 1, data_directory)
        subsections["Selection errors in the tuning settings"] = compare_with_fixed_lambda(tuning, "tuning")
    subsections["Selection errors compared with susieR"] = compare_with_susie(held_out, scale, is_small)
    subsections["Calibration of the probabilities"] = check_gene_calibration(held_out, is_small)
    regions_by_scan = {scan.name: simulate_scan(scan, scale, data_directory) for scan in SCAN_SETTINGS}
    subsections["Whole scans"] = check_scan_calibration(regions_by_scan)

    blocks = [_METHOD]
    checks = []
    for title, (text, subsection_checks) in subsections.items():
        blocks += [f"### {title}", text]
        checks += subsection_checks
    return Section("Selection and its probabilities", "\n\n".join(blocks), checks)


def _evaluate_settings(draw_counts: dict[GeneSetting, int], scale: float, data_directory: Path) -> EvaluationsBySetting:
    return {
        setting: evaluate_setting(setting, math.ceil(scale * draw_count), data_directory)
        for setting, draw_count in draw_counts.items()
    }
