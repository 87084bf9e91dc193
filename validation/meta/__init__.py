"""Exports and their meta-analysis through the command line: do they give the results of the pooled genotypes?"""

from pathlib import Path

from validation.checks import Section, attach_known_failures
from validation.loci.study import Study
from validation.meta.agreement import validate_agreement
from validation.meta.ancestries import validate_ancestries
from validation.meta.false_positives import validate_false_positives
from validation.meta.known_failures import KNOWN_FAILURES
from validation.meta.tuberculosis import validate_tuberculosis

# Each takes the study, whether the run is small, and a pattern of the names of its scenarios.
VALIDATORS = {
    "agreement": validate_agreement,
    "ancestries": validate_ancestries,
    "false_positives": validate_false_positives,
    "tuberculosis": validate_tuberculosis,
}

_INTRODUCTION = """\
Every figure comes from `rvsel export` in each cohort, and then a scan with `--scores`. Exports have `--min-cell 1`
unless stated. `python -m validation.meta` runs one subsection, with chosen scenarios and other seeds."""


def run_validation(is_small: bool, data_directory: Path) -> Section:
    sections = [validate(Study(data_directory), is_small, "*") for validate in VALIDATORS.values()]
    blocks = [_INTRODUCTION, *(f"### {section.title}\n\n{section.text}" for section in sections)]
    checks = [check for section in sections for check in section.checks]
    return Section("Meta-analysis", "\n\n".join(blocks), attach_known_failures(checks, KNOWN_FAILURES))
