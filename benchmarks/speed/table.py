"""Format the results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks.speed.case_types import BenchmarkCase, Target
from benchmarks.speed.cases import CASES
from benchmarks.speed.measure import MAX_REPEAT_COUNT, REPEAT_BUDGET_SECONDS
from benchmarks.speed.results import CaseResult

_COLUMN_TITLES = (
    "Row",
    "Work",
    "Samples x variants",
    "Seconds",
    "MB",
    "Against",
    "Speed-up",
    "Target",
    "Met",
    "Times reading",
    "Output",
)
_PROJECTED_SAMPLE_COUNT = 500_000
# For each projection: the case whose time is extrapolated, and the assumed number of rare variants.
_PROJECTIONS = {"exomes, genes": ("half-million", 20e6), "genomes, windows": ("half-million-windows", 1e9)}
_METHOD_NOTES = f"""\
- Times are wall seconds of whole commands, on one thread unless the row says two, with compiled kernels. A job is run
  up to {MAX_REPEAT_COUNT} times, until {REPEAT_BUDGET_SECONDS} s are spent, and the fastest run counts.
- MB is peak resident memory.
- rvsel has its defaults, `--out` and `--max-maf 0.05`. regenie runs step 2 with SKAT alone unless the row says more;
  its options are in `benchmarks/speed/jobs.py`. Both adjust for 10 covariates.
- Speed-up is the other job's time over rvsel's, both from the same call of the suite.
- Times reading is the row's time over that of rvsel's reader and filters alone on the same file, without start-up.
  The `read-` rows time that reader. There the base is a checksum of the file's bytes, with inflation for bgzip and BCF.
  plink2 has nothing to import from .bed or .pgen, so it rewrites them as .pgen.
- Genotypes come from a coalescent model with recent growth, with 0.1% missing calls. The 500,000 samples are five
  copies of 100,000, with new traits. Traits have no genetic effect unless the row says so."""


def format_report(results: dict[str, CaseResult], notes: list[str]) -> str:
    """Return the table of `results`, which are keyed by case name, followed by `notes`, the method and projections."""
    lines = [_format_table_row(_COLUMN_TITLES), _format_table_row(["---"] * len(_COLUMN_TITLES))]
    lines += [format_case_row(case, results[case.name]) for case in CASES if case.name in results]
    lines += ["", "**Method.**", "", f"- Machine: {_describe_machine()}."]
    lines += [f"- {note}" for note in notes]
    unmeasured_names = [f"`{case.name}`" for case in CASES if case.name not in results]
    if unmeasured_names:
        lines.append(f"- Not measured: {', '.join(unmeasured_names)}.")
    lines += [_METHOD_NOTES, "", *_format_projections(results)]
    return "\n".join(lines)


def format_case_row(case: BenchmarkCase, result: CaseResult) -> str:
    measurement = result.measurement
    limit_outcomes = _check_limits(case.target, result)
    cells = {
        "Row": f"`{case.name}`",
        "Work": case.description,
        "Seconds": _format_number(measurement.seconds),
        "MB": f"{measurement.megabytes:,.0f}",
        "Output": measurement.regions_summary,
    }
    if measurement.export_bytes:
        cells["Output"] = f"{_format_number(measurement.export_bytes / 1e6)} MB"
    if (added_bytes := _compute_added_bytes(case.target, result)) is not None:
        cells["Output"] += f", {_format_number(added_bytes)} bytes a variant for each further trait"
    if result.cohort_shape:
        sample_count, variant_count = result.cohort_shape
        cells["Samples x variants"] = f"{sample_count:,} x {variant_count:,}"
    if case.baseline and result.baseline:
        baseline_usage = f"{_format_number(result.baseline.seconds)} s, {result.baseline.megabytes:,.0f} MB"
        cells["Against"] = f"{case.baseline.label}: {baseline_usage}"
        cells["Speed-up"] = _format_number(result.baseline.seconds / measurement.seconds)
    elif case.baseline:
        cells["Against"] = f"{case.baseline.label}: not run"
    if limit_outcomes:
        cells["Target"] = ", ".join(limit_outcomes)
        cells["Met"] = _summarise_outcomes(list(limit_outcomes.values()))
    if result.read_baseline:
        cells["Times reading"] = f"{measurement.seconds / result.read_baseline.seconds:,.1f}"
    return _format_table_row(cells.get(title, "") for title in _COLUMN_TITLES)


def _check_limits(target: Target, result: CaseResult) -> dict[str, bool | None]:
    """Return whether each limit of `target` is met, by its label. None means that the baseline was not run."""
    measurement = result.measurement
    baseline = result.baseline
    outcomes: dict[str, bool | None] = {}
    if target.min_speedup:
        label = f"speed-up {target.min_speedup:.2g}"
        outcomes[label] = baseline.seconds / measurement.seconds >= target.min_speedup if baseline else None
    if target.max_seconds:
        outcomes[f"{target.max_seconds:g} s"] = measurement.seconds < target.max_seconds
    if target.max_megabytes:
        outcomes[f"{target.max_megabytes:,} MB"] = measurement.megabytes < target.max_megabytes
    if target.max_memory_ratio:
        label = f"{target.max_memory_ratio:g} x memory"
        outcomes[label] = measurement.megabytes <= target.max_memory_ratio * baseline.megabytes if baseline else None
    if target.max_added_bytes:
        added_bytes = _compute_added_bytes(target, result)
        is_met = None if added_bytes is None else added_bytes <= target.max_added_bytes
        outcomes[f"{target.max_added_bytes:g} bytes"] = is_met
    if re.search("too_large|failed", measurement.regions_summary):
        outcomes["every region done"] = False
    return outcomes


def _compute_added_bytes(target: Target, result: CaseResult) -> float | None:
    """Return the export's growth for each variant and further trait, if `target` limits it and it was measured."""
    if not (target.max_added_bytes and result.baseline and result.cohort_shape):
        return None
    _, variant_count = result.cohort_shape
    return (result.measurement.export_bytes - result.baseline.export_bytes) / variant_count / target.added_trait_count


def _summarise_outcomes(outcomes: list[bool | None]) -> str:
    if False in outcomes:
        return "**no**"
    return "unknown" if None in outcomes else "yes"


def _format_projections(results: dict[str, CaseResult]) -> list[str]:
    lines = []
    for label, (case_name, projected_variant_count) in _PROJECTIONS.items():
        result = results.get(case_name)
        if result is None or result.cohort_shape is None:
            continue
        sample_count, variant_count = result.cohort_shape
        sample_factor = _PROJECTED_SAMPLE_COUNT / sample_count
        variant_factor = projected_variant_count / variant_count
        hours = result.measurement.seconds * sample_factor * variant_factor / 3600
        lines.append(
            f"- {_PROJECTED_SAMPLE_COUNT:,} {label}, if they hold {projected_variant_count:,.0f} rare variants: "
            f"{hours:.2g} CPU hours."
        )
    if not lines:
        return []
    title = "**Projection, not measured.** The `half-million` rows, start-up included, scaled linearly, for one trait:"
    return [title, "", *lines, ""]


def _describe_machine() -> str:
    cpu_info_path = Path("/proc/cpuinfo")
    cpu_info = cpu_info_path.read_text() if cpu_info_path.exists() else ""
    model_match = re.search(r"model name\s*: (.*)", cpu_info)
    cpu_model = model_match[1] if model_match else platform.machine()
    return f"{cpu_model}, {os.cpu_count()} CPUs, Python {platform.python_version()}"


def _format_number(value: float) -> str:
    """Return `value` with three significant digits, or as a whole number if it is 100 or more."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _format_table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
