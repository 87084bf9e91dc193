"""The power that calibration and the default transform cost."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.settings.run import Model
from validation.checks import Z_95, Check, Section
from validation.fitted_region import ASYMPTOTIC_MODEL
from validation.formatting import format_markdown_table
from validation.power.fixed_thresholds import FIXED_THRESHOLD_TESTS, compute_log_p_thresholds
from validation.power.monte_carlo_ccrs import MonteCarloCcrs
from validation.power.study import BINARY_EFFECT, CAUSAL_COUNT, LEVEL, PREVALENCE, QUANTITATIVE_EFFECT, PowerStudy
from validation.windows import WINDOW_SIZE

_TESTS = (*FIXED_THRESHOLD_TESTS, "ccrs")
_MIN_POWER_RATIO = 0.9
_MAX_POWER_RATIO = 1.1
_MAX_TRANSFORM_COST = 2.0  # percentage points


@dataclass(frozen=True)
class _StudySize:
    window_stride: int
    replicate_count: int
    threshold_draw_count: int  # per window
    ccrs_draw_count: int  # per replicate


_FULL_SIZE = _StudySize(window_stride=40, replicate_count=1500, threshold_draw_count=400_000, ccrs_draw_count=200_000)
_SMALL_SIZE = _StudySize(window_stride=140, replicate_count=120, threshold_draw_count=100_000, ccrs_draw_count=30_000)


@dataclass(frozen=True)
class _PairedRejections:
    """1 where a test rejects the null hypothesis and 0 elsewhere, replicates by `_TESTS`."""

    default: Floats  # rvsel with its default settings
    baseline: Floats


def run_validation(is_small: bool, data_directory: Path) -> Section:
    size = _SMALL_SIZE if is_small else _FULL_SIZE
    study = PowerStudy(data_directory, size.window_stride)
    binary = _simulate_binary_traits(study, size)
    normal = _simulate_normal_traits(study, size)
    table, checks = _compare_power(binary, normal, is_small)
    return Section("Power", f"{_describe_study(len(study.windows), size)}\n\n{table}", checks)


def _simulate_binary_traits(study: PowerStudy, size: _StudySize) -> _PairedRejections:
    """The baseline is each test's statistic with a simulated critical value."""
    trait_rng = np.random.default_rng(5)
    thresholds = compute_log_p_thresholds(study, size.threshold_draw_count)
    default = []
    baseline = []
    for replicate in range(size.replicate_count):
        window_index = replicate % len(study.windows)
        trait = study.draw_binary_trait(window_index, trait_rng)
        region = study.make_region(window_index, trait, Model())
        default.append(study.compute_log_p_values(region, _TESTS, seed=replicate) < math.log(LEVEL))

        asymptotic_region = study.make_region(window_index, trait, ASYMPTOTIC_MODEL)
        asymptotic_log_p = study.compute_log_p_values(asymptotic_region, FIXED_THRESHOLD_TESTS, seed=replicate)
        ccrs = MonteCarloCcrs(study, window_index, region)
        ccrs_rng = np.random.default_rng([7, replicate])
        is_ccrs_significant = ccrs.is_significant(trait.values, size.ccrs_draw_count, ccrs_rng)
        baseline.append(np.append(asymptotic_log_p < thresholds[window_index], is_ccrs_significant))
    return _PairedRejections(np.array(default, float), np.array(baseline, float))


def _simulate_normal_traits(study: PowerStudy, size: _StudySize) -> _PairedRejections:
    """The baseline is the asymptotic test of the untransformed trait."""
    rng = np.random.default_rng(4)
    default = []
    baseline = []
    for replicate in range(size.replicate_count):
        window_index = replicate % len(study.windows)
        trait = study.draw_normal_trait(window_index, rng)
        for settings, rejections in ((Model(), default), (ASYMPTOTIC_MODEL, baseline)):
            region = study.make_region(window_index, trait, settings)
            rejections.append(study.compute_log_p_values(region, _TESTS, seed=replicate) < math.log(LEVEL))
    return _PairedRejections(np.array(default, float), np.array(baseline, float))


def _compute_margin(differences: Floats) -> Floats:
    """Return the half-width of the 95% interval for the mean of each column."""
    return Z_95 * differences.std(axis=0) / math.sqrt(len(differences))


def _compare_power(binary: _PairedRejections, normal: _PairedRejections, is_small: bool) -> tuple[str, list[Check]]:
    """The small run is noisy, so its limits apply to the intervals instead of the estimates."""
    baseline_power = binary.baseline.mean(axis=0)
    ratios = binary.default.mean(axis=0) / baseline_power
    ratio_margins = _compute_margin(binary.default - ratios * binary.baseline) / baseline_power
    costs = 100 * (normal.baseline - normal.default).mean(axis=0)
    cost_margins = 100 * _compute_margin(normal.baseline - normal.default)
    rows = []
    checks = []
    for k, test in enumerate(_TESTS):
        rows.append(
            [
                test,
                f"{binary.default[:, k].mean():.3f}",
                f"{binary.baseline[:, k].mean():.3f}",
                f"{ratios[k]:.2f} ± {ratio_margins[k]:.2f}",
                f"{normal.default[:, k].mean():.3f}",
                f"{normal.baseline[:, k].mean():.3f}",
                f"{costs[k]:.1f} ± {cost_margins[k]:.1f}",
            ]
        )
        ratio_tolerance = ratio_margins[k] if is_small else 0.0
        cost_tolerance = cost_margins[k] if is_small else 0.0
        checks += [
            Check(
                f"{test}: ratio of rvsel's power to the baseline's",
                ratios[k],
                low=_MIN_POWER_RATIO - ratio_tolerance,
                high=_MAX_POWER_RATIO + ratio_tolerance,
            ),
            Check(f"{test}: power lost to the transform", costs[k], high=_MAX_TRANSFORM_COST + cost_tolerance),
        ]
    header = [
        "Test",
        f"{PREVALENCE:.0%} cases: rvsel",
        "Baseline",
        "Ratio",
        "Normal trait: default",
        "No transform",
        "Loss, percentage points",
    ]
    return format_markdown_table(header, rows), checks


def _describe_study(window_count: int, size: _StudySize) -> str:
    return f"""\
The table gives the power at level {LEVEL:g}, over {size.replicate_count:,} replicates in {window_count} real windows \
of {WINDOW_SIZE} variants, with 95% intervals.
In each replicate, {CAUSAL_COUNT} random variants raise the trait: by {BINARY_EFFECT} in log odds for a binary trait \
with {PREVALENCE:.0%} cases, or by {QUANTITATIVE_EFFECT} SD
for a normal trait. The default transform may lose at most {_MAX_TRANSFORM_COST:g} percentage points of power.

For the binary trait, the baseline is the same statistic with a simulated critical value. The ratio of rvsel's power
to the baseline's must be between {_MIN_POWER_RATIO} and {_MAX_POWER_RATIO}.

- For SKAT, SKAT-O and burden, each window has one critical value, from {size.threshold_draw_count:,} draws of the \
true null model.
- For CCRS, each replicate is compared with {size.ccrs_draw_count:,} draws of its fitted null model. The null tail of \
this statistic
  depends on the fitted case probabilities of a few carriers, so one critical value per window would understate the
  attainable power."""
