import csv
import itertools

import pytest

from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.io import delimited
from rvsel.io.delimited import concatenate_cells, read_lines, split_rows
from rvsel.io.delimited_table import TableParser
from rvsel.io.delimiters import WHITESPACE, detect_delimiter, split_lines


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], WHITESPACE),
        (["a b", "c d"], WHITESPACE),
        (["a\t1,5", "b\t2,5"], "\t"),
        (["a;1,5", "b;2,5"], ";"),
        (["Ann Lee,3", "Bo Li,4"], ","),
        (["a|1", "b|2"], "|"),
        (["Lipids, 2024", "a 1", "b 2"], WHITESPACE),
        (["# one; two", "# three; four", "", "a,1"], ","),
        (["a 0,5", "b 2"], WHITESPACE),
    ],
)
def test_the_delimiter_occurs_in_the_majority_of_lines(lines, expected):
    assert detect_delimiter(lines) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["M1 a,b", "M2 c,d"], WHITESPACE),
        (["M1\ta;b"], "\t"),
        (["M1,a;b"], ","),
        (["a|b 1", "c|d 2"], WHITESPACE),
        (['"my set";1', '"a,b";2'], ";"),
        (["S1", "v1,v2", "END"], ","),
        (["M1,a", "my mask,b"], ","),
        (["Title;", "M1,a", "M2,b", "my mask,c"], ","),
    ],
)
def test_with_lists_the_delimiter_ends_the_first_cell(lines, expected):
    assert detect_delimiter(lines, has_lists=True) == expected


@pytest.mark.parametrize(("confirmed", "expected"), [(",", ","), (WHITESPACE, WHITESPACE), ("|", ";")])
def test_a_confirmed_candidate_has_priority(confirmed, expected):
    assert detect_delimiter(["a;b,c d"], is_confirmed=lambda delimiter: delimiter == confirmed) == expected


@pytest.mark.parametrize("delimiter", ",;|\t")
def test_splitting_agrees_with_the_csv_module_on_all_short_lines(delimiter):
    for length in range(1, 7):
        for line in map("".join, itertools.product(f'a "{delimiter}', repeat=length)):
            expected = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            assert list(split_lines([line], delimiter)) == list(expected), line


def test_whitespace_splits_at_runs_outside_quotes():
    assert list(split_lines([' a \t"b c"\N{NO-BREAK SPACE}d \n'], WHITESPACE)) == [["a", "b c", "d"]]


def read_test_lines(directory, text):
    path = directory / "lines.txt"
    path.write_text(text)
    return concatenate_cells(list(read_lines(str(path), skip_pattern="^skip", end_marker="STOP")))


def test_a_long_cell_does_not_change_the_field_size_limit(tmp_path):
    limit = csv.field_size_limit()
    cell = "v," * limit + "v"
    rows = split_rows(read_test_lines(tmp_path, f'S1,"{cell}"\n'))
    assert rows.get_column(1).text.to_pylist() == [cell]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("block_size", [1, 10, 1000])
def test_line_numbers_count_skipped_lines_in_every_block(tmp_path, monkeypatch, block_size):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block_size)
    lines = read_test_lines(tmp_path, "sep=;\n# comment\na;1\n;\nskip this\nb;2\nSTOP\nc;3\n")
    assert lines.text.to_pylist() == ["a\t1", "b\t2"]
    assert lines.line_numbers.tolist() == [3, 6]


def parse_three_columns(blocks):
    parser = TableParser("table.txt", WHITESPACE, column_count=3, column_indexes=[2, 1])
    return parser.parse_blocks(blocks, first_line_number=2, workers=Workers())


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a  1\nb x 2\n", {"2": ["1", "2"], "1": ["", "x"]}), (" a  w 1\nbb  x 2 ", {"2": ["1", "2"], "1": ["w", "x"]})],
)
def test_two_spaces_are_an_empty_cell_or_alignment(text, expected):
    assert parse_three_columns([text]).table.to_pydict() == expected


def test_a_short_aligned_row_is_not_read_with_an_empty_cell():
    with pytest.raises(DataError, match=r"table\.txt, line 4 has 2 cells where 3"):
        parse_three_columns(["a w 1\n", "b  x  2\nc  3\n"])
