"""Figures 2 to 4 of the CCRS paper: true and false discovery rates in its six models, on real genotypes."""

import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.simulation.effects import CCRS_MODELS, CORRELATED_R2, UNCORRELATED_R2
from validation.ccrs_paper.claims import format_claims
from validation.ccrs_paper.discovery_rates import (
    LENIENT_LEVEL,
    LEVELS,
    MIXED_SIGN_MODELS,
    STRICT_LEVEL,
    UNCORRELATED_MODELS,
    ModelPValues,
    PValuesByModel,
    pool_models,
)
from validation.ccrs_paper.simulation import (
    COMPARATOR_TESTS,
    MAX_MAF,
    METHODS,
    REGION_SIZE,
    SAMPLE_COUNT,
    CcrsSimulator,
)
from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.plots import make_panel_grid, make_series_style, render_svg
from validation.real_data import load_real_cohort

_MODEL_LABELS = {
    1: "correlated, +1",
    2: "correlated, ±1",
    3: "uncorrelated, +1",
    4: "uncorrelated, ±1",
    5: "both, 0.5 to 1",
    6: "both, ±0.5 to 1",
}
_PANEL_MODELS = ((1, 3, 5), (2, 4, 6))
# The paper's null regions are too few to estimate a rate of 0.01 precisely, so this multiple of a model's is added.
_EXTRA_NULL_MULTIPLE = 12
_MAX_CPU_SECONDS = 120


def run_validation(is_small: bool, data_directory: Path) -> Section:
    start_time = time.process_time()
    region_count = 50 if is_small else 500
    simulator = CcrsSimulator(load_real_cohort(data_directory, MAX_MAF, SAMPLE_COUNT))
    p_values = {}
    for model_number in CCRS_MODELS:
        associated = simulator.simulate_p_values(model_number, region_count)
        p_values[model_number] = ModelPValues(associated, null=simulator.simulate_p_values(None, region_count))
    extra_null_p_values = simulator.simulate_p_values(None, _EXTRA_NULL_MULTIPLE * region_count)
    null_p_values = np.concatenate([pool_models(p_values).null, extra_null_p_values])
    cpu_seconds = time.process_time() - start_time

    text = f"""\
Each of the paper's six models has {region_count} associated and {region_count} null windows of {REGION_SIZE} \
variants, with MAF up
to {MAX_MAF}, from {SAMPLE_COUNT:,} samples of 1000 Genomes chromosome 22. Windows may overlap. Each has a separate \
trait, with
standard normal noise and with age, sex and ancestry as covariates. Traits are not transformed. A causal variant is
"correlated" at r² ≥ {CORRELATED_R2} with a noncausal one, and "uncorrelated" at r² < {UNCORRELATED_R2} with all others.
Cross-validation chose the sparsity {simulator.sparsity:g}. The simulation took {cpu_seconds:.0f} s of CPU time.
The paper's genotypes are not public, so only its comparisons can be reproduced, not its rates.

![True against false discovery rates: the paper's figures 2 to 4](figures/ccrs_rates.svg)

Each cell gives the true / false discovery rate. The first is the fraction of associated regions that are significant,
and the second is the fraction of significant regions that are null.

{_format_rate_table(p_values)}

The models in which the true discovery rate of CCRS is higher or lower than another method's, by two standard errors:

{_format_comparison_table(p_values)}

### The paper's claims

{format_claims(p_values, null_p_values)}
"""
    checks = [*_check_null_rates(null_p_values), *_check_power(p_values)]
    if not is_small:  # the small run must be deterministic
        checks.append(Check("CPU seconds", cpu_seconds, high=_MAX_CPU_SECONDS))
    return Section("The CCRS paper", text, checks, {"ccrs_rates.svg": _plot_rates(p_values)})


def _check_null_rates(null_p_values: Floats) -> Iterator[Check]:
    """CCRS has no lower limit, because its p-value is 1 when it keeps no component."""
    for (k, method), level in itertools.product(enumerate(METHODS), LEVELS):
        margin = 3.5 * math.sqrt(level * (1 - level) / len(null_p_values))
        yield Check(
            f"{method}: fraction of null regions with p < {level}",
            (null_p_values[:, k] < level).mean(),
            low=level - margin if method in COMPARATOR_TESTS else 0,
            high=level + margin,
        )


def _check_power(p_values: PValuesByModel) -> Iterator[Check]:
    """Each limit allows three standard errors, so that it also applies to the small run."""
    for label, model_numbers, method, min_difference in (
        ("Effects of both signs", MIXED_SIGN_MODELS, "Collapsing", 0.2),
        ("Effects of both signs", MIXED_SIGN_MODELS, "CAST", 0.2),
        ("Uncorrelated variants", UNCORRELATED_MODELS, "SKAT-O", 0.05),
        ("All models", CCRS_MODELS, "SPC", -0.02),
    ):
        difference = pool_models(p_values, model_numbers).compare_with_ccrs(method, STRICT_LEVEL)
        yield Check(
            f"{label}: true discovery rate of CCRS minus {method} at {STRICT_LEVEL}",
            difference.estimate,
            low=min_difference - 3 * difference.standard_error,
        )
    loss = pool_models(p_values).compare_with_ccrs("CCRS, screened", STRICT_LEVEL)
    yield Check(
        f"True discovery rate lost to the screen at {STRICT_LEVEL}", loss.estimate, high=0.05 + 3 * loss.standard_error
    )


def _format_rate_table(p_values: PValuesByModel) -> str:
    rows = []
    for (model_number, model), level in itertools.product(p_values.items(), LEVELS):
        rates = zip(model.compute_true_discovery_rates(level), model.compute_false_discovery_rates(level), strict=True)
        cells = [f"{true_rate:.0%} / {false_rate:.1%}" for true_rate, false_rate in rates]
        rows.append([str(model_number), str(level), *cells])
    return format_markdown_table(["Model", "Level", *METHODS], rows)


def _format_comparison_table(p_values: PValuesByModel) -> str:
    rows = []
    for method, level in itertools.product(COMPARATOR_TESTS, LEVELS):
        differences = {number: model.compare_with_ccrs(method, level) for number, model in p_values.items()}
        mean_difference = np.mean([difference.estimate for difference in differences.values()])
        row = [method, str(level), f"{100 * mean_difference:+.1f}"]
        for sign in (1, 0, -1):
            numbers = [number for number, difference in differences.items() if difference.significant_sign == sign]
            row.append(", ".join(map(str, numbers)))
        rows.append(row)
    header = ["Method", "Level", "Mean difference, percentage points", "CCRS higher", "No difference", "CCRS lower"]
    return format_markdown_table(header, rows)


def _plot_rates(p_values: PValuesByModel) -> bytes:
    titles = [[f"Model {number}: {_MODEL_LABELS[number]}" for number in row] for row in _PANEL_MODELS]
    x_label = f"False discovery rate (open at level {STRICT_LEVEL}, filled at {LENIENT_LEVEL})"
    figure, panels = make_panel_grid(titles, x_label, "True discovery rate")
    for panel, model_number in zip(panels, itertools.chain.from_iterable(_PANEL_MODELS), strict=True):
        model = p_values[model_number]
        for k, method in enumerate(METHODS):
            false_rates = [model.compute_false_discovery_rates(level)[k] for level in LEVELS]
            true_rates = [model.compute_true_discovery_rates(level)[k] for level in LEVELS]
            panel.plot(false_rates, true_rates, **make_series_style(k, method))
            panel.plot(false_rates[0], true_rates[0], **make_series_style(k, ""), markerfacecolor="white")
        panel.set_ylim(0, 1.02)
    return render_svg(figure)
