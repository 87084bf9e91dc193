"""The tables and checks of the numbers of selection errors."""

import math

import numpy as np

from rvsel.core.arrays import Floats
from validation.checks import Check
from validation.formatting import format_markdown_table
from validation.selection.evaluation import EvaluationsBySetting, GeneEvaluation
from validation.selection.settings import HELD_OUT_SETTINGS
from validation.selection.susie import SUSIE_SETTINGS, read_susie_result

_SUSIE_DESCRIPTION = """\
susieR 0.14.2 received the same scores and covariance, with L set from the true causal fraction (1.5 times the expected
count, plus 2). Its best `pip` threshold is chosen in hindsight for each setting. Its CPU times, for the fit alone, were
recorded on one core of an AMD EPYC. The setting with 300 causal variants is omitted: susieR did not finish one gene in
100 s."""


def compare_with_fixed_lambda(evaluations: EvaluationsBySetting, label: str) -> tuple[str, list[Check]]:
    """Return the Markdown and the checks for the settings called `label`."""
    rows = []
    errors_by_setting = []
    for setting, genes in evaluations.items():
        best_fixed = np.mean([gene.error_count_by_lambda for gene in genes], axis=0).min()
        oracle = np.mean([gene.oracle_error_count for gene in genes])
        mean_errors = [best_fixed, *_compute_mean_errors(genes), oracle]
        errors_by_setting.append(mean_errors)
        rows.append([setting.name, f"{len(genes):,}", *(f"{value:.2f}" for value in mean_errors)])
    rows.append(_format_ratio_row(errors_by_setting, "the best fixed lambda", reference_index=0))
    header = [f"Setting ({label})", "Genes", "Best fixed lambda", "auto", "Best prefix by pip", "Oracle"]

    best_fixed, auto, _, _ = np.transpose(errors_by_setting)
    checks = [
        Check(f"Errors of auto / best fixed lambda, {label}", _compute_mean_ratio(auto, best_fixed), high=1.05),
        Check(
            f"Errors of auto - 1.25 x best fixed lambda, worst setting, {label}",
            (auto - 1.25 * best_fixed).max(),
            high=0.25,
        ),
    ]
    loss_sentence = _describe_losses(auto, best_fixed, "the best fixed lambda")
    return f"{format_markdown_table(header, rows)}\n\n{loss_sentence}", checks


def compare_with_susie(evaluations: EvaluationsBySetting, scale: float, is_small: bool) -> tuple[str, list[Check]]:
    """Return the Markdown and the checks, from the genes for which susieR's results are stored."""
    rows = []
    errors_by_setting = []
    speedups = []
    causal_count_ratios = []
    for setting in SUSIE_SETTINGS:
        susie = read_susie_result(setting, math.ceil(scale * HELD_OUT_SETTINGS[setting]))
        genes = [gene for gene in evaluations[setting] if gene.draw_index < susie.draw_count]
        susie_errors = susie.error_count_by_threshold
        mean_errors = [*_compute_mean_errors(genes), susie_errors[0.5], min(susie_errors.values())]
        speedup = susie.cpu_seconds / np.mean([gene.cpu_seconds for gene in genes])
        errors_by_setting.append(mean_errors)
        speedups.append(speedup)
        causal_count_ratios.append(np.mean([gene.causal.is_true.sum() for gene in genes]) / susie.causal_count)
        rows.append([setting.name, str(len(genes)), *(f"{value:.2f}" for value in mean_errors), f"{speedup:.0f}"])
    rows.append([*_format_ratio_row(errors_by_setting, "susieR, pip > 0.5", reference_index=2), ""])
    header = [
        "Setting",
        "Genes",
        "auto",
        "Best prefix by pip",
        "susieR, pip > 0.5",
        "susieR, best threshold",
        "CPU time, susieR / rvsel",
    ]

    auto, _, susie_default, susie_best = np.transpose(errors_by_setting)
    is_real = np.array([setting.genotype_source == "real" for setting in SUSIE_SETTINGS])
    causal_count_change = np.abs(np.array(causal_count_ratios) - 1).mean()
    checks = [
        Check("Mean relative change in causal groups since susieR's run", causal_count_change, high=0.02),
        Check("Errors of auto / susieR", _compute_mean_ratio(auto, susie_default), high=1),
        Check("Errors of auto / susieR at its best thresholds", _compute_mean_ratio(auto, susie_best), high=1),
        Check("Errors of auto / susieR, real LD", _compute_mean_ratio(auto[is_real], susie_default[is_real]), high=1),
    ]
    if not is_small:  # the small run must be deterministic
        checks.append(Check("CPU time of susieR / rvsel, median setting", float(np.median(speedups)), low=10))
    loss_sentence = _describe_losses(auto, susie_best, "susieR at its best threshold")
    return "\n\n".join([_SUSIE_DESCRIPTION, format_markdown_table(header, rows), loss_sentence]), checks


def _compute_mean_errors(genes: list[GeneEvaluation]) -> tuple[float, float]:
    """Return the mean error counts of `--lambda auto` and of the best prefix."""
    return np.mean([gene.auto_error_count for gene in genes]), np.mean([gene.prefix_error_count for gene in genes])


def _compute_mean_ratio(errors: Floats, reference_errors: Floats) -> float:
    """Return the geometric mean of the settings' ratios, in which every setting has the same weight."""
    return float(np.exp(np.log(errors / reference_errors).mean()))


def _format_ratio_row(errors_by_setting: list[list[float]], reference_name: str, reference_index: int) -> list[str]:
    columns = np.transpose(errors_by_setting)
    ratios = [_compute_mean_ratio(errors, columns[reference_index]) for errors in columns]
    return [f"Geometric mean of the ratios to {reference_name}", "", *(f"{ratio:.3f}" for ratio in ratios)]


def _describe_losses(auto_errors: Floats, reference_errors: Floats, reference_name: str) -> str:
    loss_count = np.count_nonzero(auto_errors > reference_errors)
    return f"`auto` makes more errors than {reference_name} in {loss_count} of {len(auto_errors)} settings."
