"""Figures 1 to 4 and table 1 of Kim, Lee and Sun (2015): forward selection compared with aPset."""

import itertools
import math
import time
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.simulation.effects import FORWARD_CAUSAL_COUNTS
from validation.checks import Check, Section
from validation.formatting import format_conclusion, format_markdown_table
from validation.forward_paper.angptl5 import compare_angptl5_selections
from validation.forward_paper.figures import plot_figures
from validation.forward_paper.simulation import (
    DEFAULT_GAMMA,
    FIGURE_3_CAUSAL_COUNTS,
    FIGURE_3_SETTINGS,
    FIGURE_4_SETTINGS,
    GAMMAS,
    GENE_SIZE,
    LAMBDA_METHODS,
    LAMBDAS,
    OUTCOMES,
    PAPER_LAMBDA_METHODS,
    PROPORTION_SAMPLE_COUNTS,
    ROLES,
    SAMPLE_COUNTS,
    SCREEN_THRESHOLD,
    CausalCounts,
    PaperSetting,
    RatesBySetting,
    SelectionRates,
    simulate_setting,
)

# The paper's text quotes these proportions of protective variants that are selected.
_QUOTED_SETTING = PaperSetting("quantitative", 1000, (3, 2))
_QUOTED_PROPORTIONS = {"aPset": 0.53, "lambda 0.005": 0.80, "lambda 0.01": 0.76}
_MAX_QUOTED_DIFFERENCE = 0.05
_BALANCED_CAUSAL_COUNTS = (5, 5)
_MAX_CPU_SECONDS = 300


def run_validation(is_small: bool, data_directory: Path) -> Section:
    start_time = time.process_time()
    replicate_count = 25 if is_small else 1000
    settings = dict.fromkeys(FIGURE_3_SETTINGS + FIGURE_4_SETTINGS)
    rates = {setting: simulate_setting(setting, replicate_count) for setting in settings}
    cpu_seconds = time.process_time() - start_time

    tolerance = 0.5 / math.sqrt(replicate_count)  # for sampling error, so that the limits also apply to the small run
    symmetry_text, symmetry_checks = _check_sign_symmetry(rates, tolerance)
    angptl5_text, angptl5_checks = compare_angptl5_selections()
    text = f"""\
The design is that of Kim, Lee and Sun (2015): genes of {GENE_SIZE} variants, {len(rates)} settings with \
{replicate_count:,} replicates each,
and no transform or calibration. The simulation took {cpu_seconds:.0f} s of CPU time. Proportions are among the genes \
that pass SKAT
at {SCREEN_THRESHOLD}. Gamma is {DEFAULT_GAMMA} except in figure 3. The paper gives no gamma for figure 4, whose \
5R/2P/5N is read here as 5/5/5.

### Selection proportions (figures 1 and 2)

![Proportions selected, quantitative trait](figures/forward_quantitative.svg)
![Proportions selected, cases and controls](figures/forward_case-control.svg)

{symmetry_text}

{_compare_quoted_proportions(rates[_QUOTED_SETTING])}

### Selection power (figures 3 and 4)

Selection power is the fraction of genes in which exactly the causal variants are selected.

![Selection power by effect size](figures/forward_effects.svg)

{_compare_power_with_apset(rates)}

![Selection power by lambda](figures/forward_lambdas.svg)

{_compare_best_lambdas(rates)}

### ANGPTL5 (table 1)

{angptl5_text}
"""
    checks = [*symmetry_checks, *_check_selection_rates(rates, tolerance), *angptl5_checks]
    if not is_small:  # the small run must be deterministic
        checks.append(Check("CPU seconds", cpu_seconds, high=_MAX_CPU_SECONDS))
    return Section("The forward selection paper", text, checks, plot_figures(rates))


def _format_causal_counts(causal_counts: CausalCounts) -> str:
    return " / ".join(map(str, causal_counts))


def _compute_mean_power(rates: RatesBySetting, settings: list[PaperSetting], method: str) -> float:
    return np.mean([rates[setting].power[method] for setting in settings])


def _compute_balanced_proportions(rates: RatesBySetting, method: str) -> Floats:
    """Return the mean proportion of each role, over the panels of figures 1 and 2 with `_BALANCED_CAUSAL_COUNTS`."""
    settings = [
        PaperSetting(outcome, sample_count, _BALANCED_CAUSAL_COUNTS)
        for outcome, sample_count in itertools.product(OUTCOMES, PROPORTION_SAMPLE_COUNTS)
    ]
    return np.mean([rates[setting].proportions[method] for setting in settings], axis=0)


def _check_sign_symmetry(rates: RatesBySetting, tolerance: float) -> tuple[str, list[Check]]:
    forward_risk, forward_protective, _ = _compute_balanced_proportions(rates, "lambda 0.005")
    apset_risk, apset_protective, _ = _compute_balanced_proportions(rates, "aPset")
    name = "5 / 5: proportion of risk minus protective variants selected"
    checks = [
        Check(f"{name}, lambda 0.005", forward_risk - forward_protective, low=-tolerance, high=tolerance),
        Check(f"{name}, aPset", apset_risk - apset_protective, low=0.15 - tolerance),
    ]
    conclusion = format_conclusion(all(check.is_within_limits for check in checks))
    text = (
        f"**{conclusion}: forward selection is symmetric in the sign of the effects, and aPset is not.** With 5 risk "
        f"and 5 protective\nvariants, lambda 0.005 selects {forward_risk:.0%} and {forward_protective:.0%} of them, "
        f"and aPset {apset_risk:.0%} and {apset_protective:.0%}."
    )
    return text, checks


def _check_selection_rates(rates: RatesBySetting, tolerance: float) -> list[Check]:
    noncausal_index = ROLES.index("noncausal")
    noncausal_proportions = [
        [setting_rates.proportions[method][noncausal_index] for method in LAMBDA_METHODS]
        for setting_rates in rates.values()
    ]
    forward_power = _compute_mean_power(rates, FIGURE_3_SETTINGS, "lambda 0.005")
    apset_power = _compute_mean_power(rates, FIGURE_3_SETTINGS, "aPset")
    strongest_setting = PaperSetting("quantitative", SAMPLE_COUNTS[-1], (3, 2), GAMMAS[-1])
    return [
        Check("Largest increase with lambda in the noncausal proportion", np.diff(noncausal_proportions).max(), high=0),
        Check(
            "Figure 3: mean power of lambda 0.005 minus aPset", forward_power - apset_power, low=0.05 - tolerance / 2
        ),
        Check(
            "Figure 3: power of lambda 0.005 with the strongest signal",
            rates[strongest_setting].power["lambda 0.005"],
            low=0.95 - tolerance,
        ),
    ]


def _compare_quoted_proportions(setting_rates: SelectionRates) -> str:
    protective_index = ROLES.index("protective")
    max_difference = max(
        abs(setting_rates.proportions[method][protective_index] - quoted)
        for method, quoted in _QUOTED_PROPORTIONS.items()
    )
    rows = []
    for method in ("aPset", "lambda 0", *PAPER_LAMBDA_METHODS):
        quoted_cell = f"{_QUOTED_PROPORTIONS[method]:.0%}" if method in _QUOTED_PROPORTIONS else ""
        rows.append([method, *(f"{proportion:.0%}" for proportion in setting_rates.proportions[method]), quoted_cell])
    conclusion = format_conclusion(max_difference <= _MAX_QUOTED_DIFFERENCE)
    return f"""\
**{conclusion}: the proportions that the paper quotes**, for n = 1,000 \
with 3 risk and 2 protective variants. They differ
by up to {100 * max_difference:.0f} percentage points, where {100 * _MAX_QUOTED_DIFFERENCE:.0f} would count as \
agreement. In the paper, lambda 0.005 and 0.01 select many more
protective variants than aPset, and more noncausal ones. Here that needs a smaller lambda. On real genotypes, rvsel
selects the same variants as the authors' R package.

{format_markdown_table(["Method", "Risk", "Protective", "Noncausal", "Protective, in the paper"], rows)}"""


def _compute_power_z_score(setting_rates: SelectionRates, method: str) -> float:
    """Return the power of `method` minus that of aPset, in standard errors that treat the two as independent."""
    powers = np.array([setting_rates.power[method], setting_rates.power["aPset"]])
    variance = max(1e-9, float(powers @ (1 - powers)) / setting_rates.gene_count)
    return (powers[0] - powers[1]) / math.sqrt(variance)


def _compare_power_with_apset(rates: RatesBySetting) -> str:
    rows = []
    for causal_counts, method in itertools.product(FIGURE_3_CAUSAL_COUNTS, PAPER_LAMBDA_METHODS):
        settings = [setting for setting in FIGURE_3_SETTINGS if setting.causal_counts == causal_counts]
        z_scores = np.array([_compute_power_z_score(rates[setting], method) for setting in settings])
        mean_powers = [f"{_compute_mean_power(rates, settings, name):.0%}" for name in (method, "aPset")]
        setting_counts = [str(np.count_nonzero(mask)) for mask in (z_scores > 2, abs(z_scores) <= 2, z_scores < -2)]
        rows.append([_format_causal_counts(causal_counts), method, *mean_powers, *setting_counts])
    header = ["Risk / protective", "Method", "Mean power", "aPset's", "Higher", "No difference", "Lower"]

    is_always_higher = all(
        rates[setting].power[method] >= rates[setting].power["aPset"]
        for setting, method in itertools.product(FIGURE_3_SETTINGS, PAPER_LAMBDA_METHODS)
    )
    apset_power = _compute_mean_power(rates, FIGURE_3_SETTINGS, "aPset")
    better_methods = [
        method for method in PAPER_LAMBDA_METHODS if _compute_mean_power(rates, FIGURE_3_SETTINGS, method) > apset_power
    ]
    balanced_power = rates[PaperSetting("quantitative", 5000, _BALANCED_CAUSAL_COUNTS)].power
    return f"""\
**{format_conclusion(is_always_higher)}: all three lambdas have more power than aPset in every setting of figure 3.** \
The mean power is higher
than aPset's for {" and ".join(better_methods) or "none of them"}. The last three columns count the settings, with a \
margin of two standard errors.
With 5 risk and 5 protective variants, which that figure omits, lambda 0.005 has {balanced_power["lambda 0.005"]:.0%} \
power at n = 5,000, and aPset {balanced_power["aPset"]:.0%}.

{format_markdown_table(header, rows)}"""


def _find_best_lambda(setting_rates: SelectionRates) -> float:
    return LAMBDAS[np.argmax([setting_rates.power[method] for method in LAMBDA_METHODS])]


def _compare_best_lambdas(rates: RatesBySetting) -> str:
    best_lambdas = {setting: _find_best_lambda(rates[setting]) for setting in FIGURE_4_SETTINGS}
    rows = []
    for outcome, causal_counts in itertools.product(OUTCOMES, FORWARD_CAUSAL_COUNTS):
        cells = [f"{best_lambdas[PaperSetting(outcome, n, causal_counts)]:g}" for n in SAMPLE_COUNTS]
        rows.append([outcome, _format_causal_counts(causal_counts), *cells])
    header = ["Trait", "Risk / protective", *(f"n = {n:,}" for n in SAMPLE_COUNTS)]

    lambda_array = np.reshape(
        list(best_lambdas.values()), (len(OUTCOMES), len(SAMPLE_COUNTS), len(FORWARD_CAUSAL_COUNTS))
    )
    conclusions = [
        f"- **{format_conclusion(np.ptp(lambda_array, axis=axis).any())}** for {factor}."
        for axis, factor in enumerate(("the trait type", "the sample size", "the numbers of causal variants"))
    ]
    introduction = (
        "The paper states that the lambda with the highest power depends on the setting. On its grid, whose step of\n"
        f"{LAMBDAS[1]} is coarse near the optimum, that is:"
    )
    return "\n\n".join([introduction, "\n".join(conclusions), format_markdown_table(header, rows)])
