"""One cohort through `rvsel export`, against the direct run on its genotypes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatch

import numpy as np

from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.loci.outcomes import Proportion
from validation.loci.scans import ScanOutput
from validation.loci.scenarios import Scenario
from validation.loci.study import Study
from validation.meta.scenarios import prepare_scenario

_RELATIVE_LIMIT = 0.01  # of -log10 p
_ABSOLUTE_LIMIT = 0.02
_PIP_LIMIT = 0.05
_PIP_COLUMN = "pip"
_KEY_COLUMNS = ("trait", "region", "mask", "variant", "lead_variant")

_COMMANDS = {"forward": ("forward",), "test": ("test", "--tests", "skato,acatv,acato")}
_SCENARIOS = [
    Scenario("real-both", 10, tuple(_COMMANDS)),
    Scenario("real-gene", 30, tuple(_COMMANDS)),
    Scenario("real-both-binary", 4, ("forward",)),
    Scenario("real-gene-binary", 16, tuple(_COMMANDS)),
]
_SMALL_SCENARIOS = [Scenario("real-gene", 2, tuple(_COMMANDS)), Scenario("real-gene-binary", 1, ("forward",))]

_METHOD = f"""\
All 2,504 real samples are one cohort, with traits of the locus validation's `both` (windows) and `gene` architectures.
A value's limit is {_RELATIVE_LIMIT:.0%} of the direct run's -log10 p or {_ABSOLUTE_LIMIT}, whichever is larger, and
{_PIP_LIMIT} for `pip`. "Worst" is the difference that is the largest multiple of its limit,
at the direct run's value. "Unmatched" p-values are in only one of the two runs. A variant without a `pip` counts as 0.

No value may be outside its limit. The last columns compare two direct runs that differ only in `--seed`."""
_HEADER = (
    *("Traits", "Command", "Column", "Worst", "Outside the limit", "Unmatched"),
    *("Worst between seeds", "Outside between seeds"),
)

Values = dict[Hashable, float]  # by the key of a row


@dataclass(frozen=True)
class Comparison:
    worst_difference: float
    worst_reference: float  # the reference value at `worst_difference`
    worst_multiple: float  # `worst_difference` over its limit, without its sign
    outside: Proportion
    unmatched_count: int

    def format_cells(self) -> list[str]:
        outside_text = f"{self.outside} ({self.outside.value:.2%})"
        return [f"{self.worst_difference:+.3f} at {self.worst_reference:.2f}", outside_text]


def validate_agreement(study: Study, is_small: bool, pattern: str) -> Section:
    # By trait family, command and column: the values of the direct run, of the export, and of another seed.
    values_by_column: dict[tuple[str, str, str], tuple[Values, Values, Values]] = defaultdict(lambda: ({}, {}, {}))
    for scenario in _SMALL_SCENARIOS if is_small else _SCENARIOS:
        if not fnmatch(scenario.name, pattern):
            continue
        prepared = prepare_scenario(scenario, study, "agreement", is_small)
        score_options = prepared.export_scores({"all": prepared.cohort.sample_ids})
        family = "binary" if scenario.model.is_binary else "quantitative"
        for name in scenario.scan_names:
            command = _COMMANDS[name]
            outputs = (
                prepared.scan_genotypes(command, f"{name}-direct"),
                prepared.scan_scores(command, score_options, f"{name}-export"),
                prepared.scan_genotypes([*command, "--seed", "1"], f"{name}-reseeded"),
            )
            for run_index, output in enumerate(outputs):
                for column, values in _collect_values(output, scenario.name).items():
                    values_by_column[family, name, column][run_index].update(values)

    rows = []
    checks = []
    for (family, name, column), (direct, exported, reseeded) in sorted(values_by_column.items()):
        comparison = compare_values(exported, direct, is_pip=column == _PIP_COLUMN)
        seed_comparison = compare_values(reseeded, direct, is_pip=column == _PIP_COLUMN)
        cells = [*comparison.format_cells(), f"{comparison.unmatched_count:,}", *seed_comparison.format_cells()]
        rows.append([family, f"`{name}`", f"`{column}`", *cells])
        check_name = f"One cohort, {family}, `{name}`: worst difference of `{column}` over its limit"
        checks.append(Check(check_name, comparison.worst_multiple, high=1))
    return Section("One cohort against its direct run", f"{_METHOD}\n\n{format_markdown_table(_HEADER, rows)}", checks)


def compare_values(values: Mapping[Hashable, float], reference: Mapping[Hashable, float], is_pip: bool) -> Comparison:
    """Compare -log10 p-values, or with `is_pip` probabilities, of which an absent one is 0."""
    all_keys = list({**reference, **values})
    keys = [key for key in all_keys if is_pip or (key in values and key in reference)]
    if not keys:
        return Comparison(math.nan, math.nan, math.nan, Proportion(0, 0), len(all_keys))
    reference_values = np.array([reference.get(key, 0.0) for key in keys])
    differences = np.array([values.get(key, 0.0) for key in keys]) - reference_values
    limits = _PIP_LIMIT if is_pip else np.maximum(_ABSOLUTE_LIMIT, _RELATIVE_LIMIT * reference_values)
    multiples = np.abs(differences) / limits
    worst = multiples.argmax()
    return Comparison(
        worst_difference=differences[worst],
        worst_reference=reference_values[worst],
        worst_multiple=float(multiples[worst]),
        outside=Proportion(int(np.count_nonzero(multiples > 1)), len(keys)),
        unmatched_count=len(all_keys) - len(keys),
    )


def _collect_values(output: ScanOutput, scenario_name: str) -> dict[str, Values]:
    """Return by column each row's -log10 p-value, and each variant's `pip`."""
    values_by_column: dict[str, Values] = defaultdict(dict)
    for trait, tables in output.tables_by_trait.items():
        for row in tables.regions + tables.variants + tables.signals:
            key = (scenario_name, *map(row.get, _KEY_COLUMNS))
            for column, text in row.items():
                if column.startswith("p_") and text != "NA":
                    values_by_column[column][key] = -float(Decimal(text).log10())  # a float could underflow
        for row in tables.variants + tables.finemap:
            if row[_PIP_COLUMN] != "NA":
                values_by_column[_PIP_COLUMN][scenario_name, trait, row["variant"]] = float(row[_PIP_COLUMN])
    return values_by_column
