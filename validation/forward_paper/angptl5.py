"""Reconstruct the ANGPTL5 data from table 1 of Kim, Lee and Sun (2015), and compare the selections."""

import itertools
from typing import NamedTuple

import numpy as np

import rvsel
from rvsel.core.arrays import Floats
from validation.checks import Check
from validation.formatting import format_markdown_table
from validation.forward_paper.simulation import PAPER_LAMBDA_METHODS, PAPER_LAMBDAS, PAPER_METHODS

_SAMPLE_COUNT = 250  # every printed MAF is (carriers + 1) / 502, which is Madsen and Browning's estimate for 250
_CASE_COUNT = _SAMPLE_COUNT // 2


class _CarrierCounts(NamedTuple):
    in_cases: int
    in_controls: int


_CARRIER_COUNTS = {
    "S93N": _CarrierCounts(2, 0),
    "L98P": _CarrierCounts(0, 4),
    "L125F": _CarrierCounts(0, 1),
    "S175P": _CarrierCounts(1, 0),
    "T268M": _CarrierCounts(1, 7),
    "G309R": _CarrierCounts(1, 0),
    "N329S": _CarrierCounts(0, 1),
}
_PAPER_APSET_SELECTION = {"S93N", "L98P", "S175P", "T268M", "G309R"}
_PAPER_FORWARD_SELECTION = {"S93N", "L98P", "L125F", "S175P", "T268M", "N329S"}

_DESCRIPTION = f"""\
The Dallas Heart Study is not public. The printed frequencies imply {_SAMPLE_COUNT} samples. The reconstruction makes \
half of them
cases, with no covariates and no sample that carries two variants. It reproduces aPset's selection, and at lambda 0.005
the paper's forward selection except for G309R, whose counts equal those of S175P. The larger lambdas stop earlier than
in the paper. Other case fractions give other selections."""


def compare_angptl5_selections() -> tuple[str, list[Check]]:
    """Return the Markdown and the checks."""
    selections = _select_variants()
    selections_by_column = {
        "aPset, paper": _PAPER_APSET_SELECTION,
        "aPset": selections["aPset"],
        "Forward, paper": _PAPER_FORWARD_SELECTION,
        **{method: selections[method] for method in PAPER_LAMBDA_METHODS},
    }
    rows = []
    for name, counts in _CARRIER_COUNTS.items():
        marks = ["x" if name in selection else "" for selection in selections_by_column.values()]
        rows.append([name, str(counts.in_cases), str(counts.in_controls), *marks])
    table = format_markdown_table(["Variant", "Cases", "Controls", *selections_by_column], rows)

    apset_differences = selections["aPset"] ^ _PAPER_APSET_SELECTION
    forward_differences = (selections["lambda 0.005"] ^ _PAPER_FORWARD_SELECTION) - {"G309R"}
    checks = [
        Check("Table 1: differences from the paper, aPset", len(apset_differences), high=0),
        Check("Table 1: differences from the paper besides G309R, lambda 0.005", len(forward_differences), high=0),
    ]
    return f"{_DESCRIPTION}\n\n{table}", checks


def _make_genotypes() -> Floats:
    """Return allele counts, samples by variants, with the cases first. No sample carries two variants."""
    genotypes = np.zeros((_SAMPLE_COUNT, len(_CARRIER_COUNTS)))
    next_case = 0
    next_control = _CASE_COUNT
    for j, counts in enumerate(_CARRIER_COUNTS.values()):
        genotypes[next_case : next_case + counts.in_cases, j] = 1
        genotypes[next_control : next_control + counts.in_controls, j] = 1
        next_case += counts.in_cases
        next_control += counts.in_controls
    return genotypes


def _select_variants() -> dict[str, set[str]]:
    """Return the names of the variants that each of `PAPER_METHODS` selects."""
    genotypes = _make_genotypes()
    is_case = np.arange(_SAMPLE_COUNT) < _CASE_COUNT
    names = list(_CARRIER_COUNTS)
    selections = []
    paper_options = {"screen": 1, "screen_test": "skat", "finemap": "region"}
    for method in (rvsel.Pset(**paper_options), rvsel.Forward(lambdas=PAPER_LAMBDAS, max_resamples=0, **paper_options)):
        results = rvsel.analyse_region(method, genotypes, is_case, rvsel.Filters(max_maf=(0.02,)), names=names)
        roles_by_selection = np.reshape(results.variants["role"].to_pylist(), (-1, len(names)))
        selections += [set(itertools.compress(names, roles != "none")) for roles in roles_by_selection]
    return dict(zip(PAPER_METHODS, selections, strict=True))
