import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from rvsel.results.tsv import format_rows
from rvsel.store.columns.column import OutputTable


def format_cells(name, values, table=OutputTable.REGIONS):
    return bytes(format_rows(table, pa.table({name: values}))).decode().splitlines()


@pytest.mark.parametrize(
    ("log10_p", "expected"),
    [
        (0, "1"),
        (np.log10(0.0123456789), "0.0123457"),
        (np.log10(2.5e-5), "2.5e-5"),
        (np.log10(3.1) - 412, "3.1e-412"),
        (-300, "1e-300"),
        (-20 - 1e-9, "1e-20"),
        (np.log10(9.99999) - 21, "9.99999e-21"),
        (-1_000_000.5, "3.16228e-1000001"),
    ],
)
def test_p_values_are_printed_from_their_logarithm(log10_p, expected):
    assert format_cells("p_skat", [None, log10_p * np.log(10), np.log(0.5)]) == ["NA", expected, "0.5"]


def test_numbers_have_six_significant_digits():
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-12, 6, 2000)
    cells = format_cells("beta", values, OutputTable.VARIANTS)
    assert [float(cell) for cell in cells] == [float(f"{value:.6g}") for value in values]


def test_tiny_effect_keeps_its_significant_digits():
    [cell] = format_cells("beta", [1.23456789e-20], OutputTable.VARIANTS)
    assert float(cell) == pytest.approx(1.23457e-20, rel=1e-5, abs=0)


def test_null_is_na_and_positions_are_integers():
    rows = pa.table({"region": ["A", None], "start": [248_956_422, None], "nu": [-0.0, np.nan]})
    assert bytes(format_rows(OutputTable.REGIONS, rows)) == b"A\t248956422\t0\nNA\tNA\tNA\n"
    assert bytes(format_rows(OutputTable.REGIONS, rows[1:])) == b"NA\tNA\tNA\n"
    assert bytes(format_rows(OutputTable.REGIONS, rows[:0])) == b""


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "+A1", "-2+3", '=HYPERLINK("x")'])
def test_spreadsheet_formula_is_escaped(name):
    rows = list(csv.reader(format_cells("region", [name, "BRCA1"]), delimiter="\t"))
    assert rows == [["'" + name], ["BRCA1"]]


def test_other_names_stay_in_their_cell_without_an_apostrophe():
    names = ["a\tb", "c\r\nd", '"quoted', "-9", "HLA-A", "Ångström"]
    text = bytes(format_rows(OutputTable.REGIONS, pa.table({"region": names, "start": range(6)}))).decode()
    rows = list(csv.reader(io.StringIO(text), delimiter="\t"))
    assert rows == [[name, str(index)] for index, name in enumerate(["a b", "c  d", *names[2:]])]
