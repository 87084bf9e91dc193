"""Generate the commands, options and columns of docs/reference.md: python -m tests.docs.reference"""

import re
from dataclasses import dataclass

import click

from rvsel.cli.commands import cli
from rvsel.results.results import TABLE_SUFFIXES
from rvsel.store.columns.column import Disclosure, OutputTable
from rvsel.store.columns.registry import list_columns
from tests.support.processes import ROOT

REFERENCE_PATH = ROOT / "docs" / "reference.md"

_GENERATED_PATTERN = re.compile(
    r"(<!-- From here to PREFIX\.run\.json: .*? -->\n).*?(?=^### `PREFIX\.run\.json`$)", re.DOTALL | re.MULTILINE
)
# In help texts: options, and file names that Markdown would take for emphasis.
_CODE_PATTERN = re.compile(r"--[a-z][a-z-]*|[A-Za-z.]*(?:\*|\b_)[\w.*]*\w")

_COLUMNS_INTRODUCTION = """\
[Results](results.md) says how to read them. Find columns by name, since they depend on the command and its options.
The `--min-cell` entries apply to the rows that [`rvsel report --min-cell`](report.md#what-is-withheld) exports.
"""
_TABLE_INTRODUCTIONS = {
    OutputTable.REGIONS: """\
A row for each trait, region, mask and `--lambda`. The *primary* p-value is `p_region`,
or that of the last of `--tests` in `test`.
""",
    OutputTable.VARIANTS: """\
A row for every variant, selected or not, of each regions row that reached selection. `trait`, `region`, `mask`,
`lambda` and `rule` identify that row; `lambda` is `NA` in `ccrs`. `rvsel test` writes only the header.
""",
    OutputTable.EXCLUDED: "A row for each rare or listed variant that was excluded.\n",
    OutputTable.PATHS: "With `--paths`: a row for every step of each region's forward path, as at lambda 0.\n",
    OutputTable.CARRIERS: """\
With `--carriers`: a row for each carrier of each selected variant. `trait`, `region`, `mask`, `lambda` and `rule`
identify the row of the regions table; `lambda` is `NA` in `ccrs`.
""",
    OutputTable.FINEMAP: """\
With `--finemap locus`: a row for each trait and variant that is in a credible set, or has a `pip` of 0.01 or more.
`role` is that of `--fdr` if it is given, and otherwise that of `--lambda auto`, in every command.
""",
    OutputTable.SIGNALS: "With `--finemap locus`: a row for each trait and [signal](probabilities.md#credible-sets).\n",
    OutputTable.PRIORS: "With `--finemap locus`: each trait's [learnt priors](probabilities.md#learnt-priors).\n",
    OutputTable.COHORTS: "With `--scores`: each selected or lead variant, by [cohort](results.md#cohorts).\n",
}
_EXPORTED_TABLES = (OutputTable.REGIONS, OutputTable.VARIANTS)
_DISCLOSURE_DESCRIPTIONS = {
    Disclosure.NEVER: "withheld",
    Disclosure.ALWAYS: "shown",
    Disclosure.NO_SMALL_GENOTYPE_COUNT: "`NA` with a small genotype count",
    Disclosure.NO_SMALL_MISSING_COUNT: "`NA` with a small genotype count or few missing calls",
    Disclosure.NO_SMALL_CASE_COUNT: "`NA` with a small case or control count",
    Disclosure.NO_WITHHELD_VARIANT: "`NA` if the region has a small variant",
    Disclosure.NO_WITHHELD_MASK: "`NA` if a mask is withheld",
    Disclosure.FIXED_RULE: "`NA` unless fixed",
}


@dataclass(frozen=True)
class OptionSection:
    options: list
    command_names: list


def render_reference_page():
    """Return the current page, with its generated part regenerated."""
    generated = "\n".join(["", *_render_commands(), *_render_options(), *_render_columns(), ""])
    page, match_count = _GENERATED_PATTERN.subn(lambda match: match[1] + generated, REFERENCE_PATH.read_text("utf-8"))
    assert match_count == 1, f"{REFERENCE_PATH} lacks the comment or the heading that enclose its generated part"
    return page


def _render_commands():
    rows = []
    for command in cli.commands.values():
        arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
        usage = " ".join(
            ["rvsel", command.name, *(argument.metavar or argument.name.upper() for argument in arguments)]
        )
        summary, _, _ = command.help.partition("\n")
        rows.append((f"`{usage}`", summary))
    return ["## Commands\n", _format_table(("Command", "Job"), rows)]


def _render_options():
    blocks = ["## Options\n"]
    for title, section in _collect_option_sections().items():
        command_list = ", ".join(f"`{name}`" for name in section.command_names)
        table = _format_table(("Option", "Meaning"), map(_format_option_row, section.options))
        blocks += [f"### {title}\n", f"For {command_list}.\n", table]
    return blocks


def _collect_option_sections():
    """Return by title a section for each settings class, and one for each command's remaining options."""
    sections = {}
    for command in cli.commands.values():
        grouped_options = []
        for group, options in command.groups.items():
            title = f"{group.__doc__.splitlines()[0]} (`{group.__name__}`)"
            sections.setdefault(title, OptionSection(options, [])).command_names.append(command.name)
            grouped_options += options
        options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
        remaining_options = [
            option
            for option in options
            if option not in grouped_options and not option.hidden and option.name != "quiet"
        ]
        if remaining_options:
            sections[command.name.capitalize()] = OptionSection(remaining_options, [command.name])
    return sections


def _format_option_row(option):
    usage = ", ".join(option.opts)
    if not option.is_flag:
        usage += f" {option.metavar}"
    return f"`{usage}`", _CODE_PATTERN.sub(r"`\g<0>`", option.help)


def _render_columns():
    blocks = ["## Columns\n", _COLUMNS_INTRODUCTION]
    for table, suffix in TABLE_SUFFIXES.items():
        columns = list_columns(table)
        cells_by_title = {
            "Column": [f"`{column.name}`" for column in columns],
            "Meaning": [column.description for column in columns],
        }
        if any(column.availability for column in columns):
            cells_by_title["Only in"] = [column.availability for column in columns]
        if table in _EXPORTED_TABLES:
            cells_by_title["`--min-cell`"] = [_DISCLOSURE_DESCRIPTIONS[column.disclosure] for column in columns]
        rows = zip(*cells_by_title.values(), strict=True)
        blocks += [f"### `PREFIX{suffix}`\n", _TABLE_INTRODUCTIONS[table], _format_table(list(cells_by_title), rows)]
    return blocks


def _format_table(titles, rows):
    lines = []
    for cells in (titles, ["---"] * len(titles), *rows):
        escaped_cells = [cell.replace("|", "&#124;") for cell in cells]
        lines.append(f"| {' | '.join(escaped_cells)} |\n")
    return "".join(lines)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference_page(), "utf-8")
