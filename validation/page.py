"""Write docs/validation.md and its figures."""

from pathlib import Path

from validation.checks import Section
from validation.formatting import format_section

PARTS = (
    "false_positives",
    "power",
    "power.architectures",
    "selection",
    "loci",
    "annotations",
    "conditioning",
    "relatives",
    "kinship",
    "null_models",
    "forward_paper",
    "ccrs_paper",
)

_PAGE_PATH = Path(__file__).parents[1] / "docs" / "validation.md"
_INTRODUCTION = """\
# Validation

`make validate` writes this page. Every simulation is seeded, calls rvsel's own code, and has numeric limits.
`make validate ARGS=--small` is the version that CI runs, and `ARGS=power` runs and rewrites one part.
The real genotypes are from the 1000 Genomes Project, phase 3.

A **known failure** is a check that misses its limit for a stated cause. It is listed at the start of its section, and
is never counted as a pass. The command exits with status 1 if any other check fails, if a known failure is worse than
its recorded bound, or if a known failure passes in the full run."""


def write_section(part: str, section: Section) -> None:
    """Replace the section of `part` and its figures, and keep the other sections."""
    markdown_by_part = _read_sections()
    markdown_by_part[part] = format_section(section)
    blocks = [f"<!-- {name} -->\n{markdown_by_part[name]}" for name in PARTS if name in markdown_by_part]
    _PAGE_PATH.write_text("\n\n".join([_INTRODUCTION, *blocks]) + "\n", encoding="utf-8")
    for file_name, content in section.figures.items():
        (_PAGE_PATH.parent / "figures" / file_name).write_bytes(content)


def _read_sections() -> dict[str, str]:
    """Return the Markdown of each part. A section starts at an HTML comment with the name of its part."""
    if not _PAGE_PATH.exists():
        return {}
    _, *blocks = _PAGE_PATH.read_text(encoding="utf-8").split("<!-- ")
    return dict(block.strip().split(" -->\n", 1) for block in blocks)
