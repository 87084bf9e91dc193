"""Plot figures 1 to 4 of Kim, Lee and Sun (2015)."""

import itertools

import numpy as np

from rvsel.simulation.effects import FORWARD_CAUSAL_COUNTS
from validation.forward_paper.simulation import (
    FIGURE_3_CAUSAL_COUNTS,
    GAMMAS,
    LAMBDA_METHODS,
    LAMBDAS,
    OUTCOMES,
    PAPER_METHODS,
    PROPORTION_SAMPLE_COUNTS,
    ROLES,
    SAMPLE_COUNTS,
    CausalCounts,
    PaperSetting,
    RatesBySetting,
)
from validation.plots import COLOURS, make_panel_grid, make_series_style, render_svg


def plot_figures(rates: RatesBySetting) -> dict[str, bytes]:
    """Return each figure's SVG, by file name."""
    figures = {f"forward_{outcome}.svg": _plot_proportions(rates, outcome) for outcome in OUTCOMES}
    figures["forward_effects.svg"] = _plot_power_by_gamma(rates)
    figures["forward_lambdas.svg"] = _plot_power_by_lambda(rates)
    return figures


def _format_title(causal_counts: CausalCounts, suffix: str) -> str:
    risk_count, protective_count = causal_counts
    return f"{risk_count} risk, {protective_count} protective, {suffix}"


def _plot_proportions(rates: RatesBySetting, outcome: str) -> bytes:
    titles = [
        [_format_title(counts, f"n = {n:,}") for counts in FORWARD_CAUSAL_COUNTS] for n in PROPORTION_SAMPLE_COUNTS
    ]
    figure, panels = make_panel_grid(titles, f"Variants, with a {outcome} trait", "Proportion selected")
    panel_settings = itertools.product(PROPORTION_SAMPLE_COUNTS, FORWARD_CAUSAL_COUNTS)
    for panel, (sample_count, causal_counts) in zip(panels, panel_settings, strict=True):
        proportions = rates[PaperSetting(outcome, sample_count, causal_counts)].proportions
        for k, method in enumerate(PAPER_METHODS):
            positions = np.arange(len(ROLES)) + 0.2 * (k - 1.5)
            panel.bar(positions, proportions[method], width=0.18, color=COLOURS[k], label=method)
        panel.set(xticks=range(len(ROLES)), xticklabels=ROLES, ylim=(0, 1))
    return render_svg(figure)


def _plot_power_by_gamma(rates: RatesBySetting) -> bytes:
    titles = [[_format_title(counts, f"n = {n:,}") for n in SAMPLE_COUNTS] for counts in FIGURE_3_CAUSAL_COUNTS]
    figure, panels = make_panel_grid(titles, "Effect size (gamma)", "Selection power")
    panel_settings = itertools.product(FIGURE_3_CAUSAL_COUNTS, SAMPLE_COUNTS)
    for panel, (causal_counts, sample_count) in zip(panels, panel_settings, strict=True):
        settings = [PaperSetting("quantitative", sample_count, causal_counts, gamma) for gamma in GAMMAS]
        for k, method in enumerate(PAPER_METHODS):
            panel.plot(GAMMAS, [rates[setting].power[method] for setting in settings], **make_series_style(k, method))
    return render_svg(figure)


def _plot_power_by_lambda(rates: RatesBySetting) -> bytes:
    outcomes = OUTCOMES[::-1]
    titles = [[_format_title(counts, outcome) for counts in FORWARD_CAUSAL_COUNTS] for outcome in outcomes]
    figure, panels = make_panel_grid(titles, "Lambda", "Selection power")
    for panel, (outcome, causal_counts) in zip(panels, itertools.product(outcomes, FORWARD_CAUSAL_COUNTS), strict=True):
        for k, sample_count in enumerate(SAMPLE_COUNTS):
            power = rates[PaperSetting(outcome, sample_count, causal_counts)].power
            style = make_series_style(k, f"n = {sample_count:,}")
            panel.plot(LAMBDAS, [power[method] for method in LAMBDA_METHODS], **style)
    return render_svg(figure)
