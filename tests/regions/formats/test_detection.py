import csv
import gzip
import io

import pytest

from rvsel.errors import DataError
from tests.support.region_examples import EXONS, GENE_MODELS, SET_POSITIONS, SPANS, VARIANT_SETS, format_tsv
from tests.support.stream_runner import run_stream, write_file


@pytest.mark.parametrize("name", GENE_MODELS)
def test_equivalent_files_agree_at_every_base(tmp_path, per_base_genotypes, name):
    path = write_file(tmp_path, name, GENE_MODELS[name])
    result = run_stream(per_base_genotypes, regions=path)
    assert result.get_positions() == EXONS
    assert [(row.start, row.end) for row in result.rows] == [(9, 57), (99, 112)]
    assert run_stream(per_base_genotypes, regions=path, gene_span=True).get_positions() == SPANS


@pytest.mark.parametrize("name", VARIANT_SETS)
def test_equivalent_variant_sets_agree(tmp_path, per_base_genotypes, name):
    result = run_stream(per_base_genotypes, regions=write_file(tmp_path, "sets.txt", VARIANT_SETS[name]))
    assert result.get_positions() == SET_POSITIONS
    assert [(row.start, row.end) for row in result.rows] == [(3, 9), (5, 20)]


def convert_to_csv(text, delimiter):
    """Pad the rows to equal length, as a spreadsheet does."""
    rows = [line.split("\t" if "\t" in line else None) for line in text.splitlines()]
    column_count = max(map(len, rows))
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(row + [""] * (column_count - len(row)) for row in rows)
    return output.getvalue()


DIALECTS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines and comments": lambda text: "# comment\n\n" + text.replace("\n", "\n\t \n").rstrip(),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "commas": lambda text: convert_to_csv(text, ","),
    "semicolons": lambda text: convert_to_csv(text, ";"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_regions(tmp_path, per_base_genotypes, tiny_batches, dialect):
    for files, expected in ((GENE_MODELS, EXONS), (VARIANT_SETS, SET_POSITIONS)):
        for name, text in files.items():
            path = write_file(tmp_path, name, DIALECTS[dialect](text))
            assert run_stream(per_base_genotypes, regions=path).get_positions() == expected, name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("track name=x\nbrowser position chr1:1-9\n1 2 4 A\n", {"A": [3, 4]}),
        ("My genes\nchrom\tstart\tend\tname\n1\t2\t4\tA\n", {"A": [3, 4]}),
        ("1\t2\t4\ttwo words\n", {"two words": [3, 4]}),
        ('"1" 2.0 4 "A"\n', {"A": [3, 4]}),
        ("1\t128\t1e+05\tA\n", {"A": [129, 130]}),
        ("1\t2\t4\n1\t4\t5\t.\n", {"1:3-4": [3, 4], "1:5-5": [5]}),
    ],
)
def test_bed_dialects_are_read(tmp_path, per_base_genotypes, text, expected):
    assert run_stream(per_base_genotypes, regions=write_file(tmp_path, "genes.bed", text)).get_positions() == expected


def test_a_name_in_a_tab_delimited_set_list_may_contain_spaces(tmp_path, per_base_genotypes):
    path = write_file(tmp_path, "sets", "my set\t1\t3\tv2, v4\nS2\t1\t5\tv4\nS3\t1\t5\tv4\n")
    assert run_stream(per_base_genotypes, regions=path).get_positions()["my set"] == [3, 5]


def test_a_plink_set_that_r_has_quoted(tmp_path, per_base_genotypes):
    path = write_file(tmp_path, "sets", '"S1"\n"v2"\n"END"\n')
    assert run_stream(per_base_genotypes, regions=path).get_positions() == {"S1": [3]}


def test_a_coordinate_base_is_never_guessed(tmp_path, per_base_genotypes):
    path = write_file(tmp_path, "genes.txt", "1 2 4 A\n")
    with pytest.raises(DataError, match="--regions-format bed or --regions-format glist"):
        run_stream(per_base_genotypes, regions=path)
    assert run_stream(per_base_genotypes, regions=path, regions_format="bed").get_positions() == {"A": [3, 4]}
    assert run_stream(per_base_genotypes, regions=path, regions_format="glist").get_positions() == {"A": [2, 3, 4]}


def test_refflat_without_exons_gives_the_whole_transcript(tmp_path, per_base_genotypes):
    path = write_file(tmp_path, "a", "A t1 1 + 10 12\n")
    assert run_stream(per_base_genotypes, regions=path).get_positions() == {"A": list(range(9, 15))}


def test_basic_genepred_is_named_by_transcript(tmp_path, per_base_genotypes):
    path = write_file(tmp_path, "b", "t1 1 + 10 12 10 12 1 10, 12,\n")
    assert list(run_stream(per_base_genotypes, regions=path).get_positions()) == ["t1"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bed", "# nothing\n\n", "has no data"),
        ("a.bed", "1 2 4 A\n1 5\n1 6 8 B\n", "line 2: .* wrong number of columns"),
        ("a.bed", "1 2 4 A\n\n1 1.2E+07 9 B\n", "line 3: the start is '1.2E"),
        ("a.bed", "1 1O 40 A\n1 6 8 B\n", "line 1: the start is '1O'"),
        ("a.bed", "1 100.000 102.000 A\n", "line 1: the start is '100.000'"),
        ("a.bed", "1 4 4 A\n", "Every interval .* is empty.*glist"),
        ("a.bed", "1 5 4 A\n", "line 1: .* interval empty"),
        ("a.bed", format_tsv("1 10 50 A 0 + 12 48 0 2 10,11, 0,30,"), "lies outside"),
        ("a", "A t1 1 + 10 50 12 48 3 10,40, 20,50,\n", "exon count"),
        ("a", "585 t1 1 + 10 50 12 48 2 10,40, 20,50,\n", "genes or UCSC bins"),
        ("a", "A 1:5-9\nB 1:7-8\nC 1:5\n", "line 3: '1:5' is not a range"),
        ("a", "A 1:5-9 ,1:20-30\n", "line 1: ',1:20-30' contains a range outside"),
        ("a", "A 1:5-9\t1:20-30\n", "line 1: 'A 1:5-9' contains a range outside"),
        ("a", "A\t1:5-9\t1:20-30\n", "line 1: '1:20-30' contains a range outside"),
        ("a", "A 1:5-9;1:20-30\nB 1:7-8\nC 1:5-6\n", "line 1: '1:5-9;1:20-30' is not a range"),
        ("a", format_tsv("1 x exon 11 20 . + . Parent=t1"), "no line has the ID of its Parent, 't1'"),
        ("a", format_tsv("1 x mRNA 11 20 . + . ID=a;Parent=b", "1 x mRNA 11 20 . + . ID=b;Parent=a"), "cycle"),
        ("a", format_tsv("1 x region 11 20 . + . ID=a"), "no exon"),
        ("a", format_tsv('1 x exon 11 20 . + . gene_id "g";') * 2 + "1\tx\tex", "line 3: .* 9 columns"),
        ("a", "S1 var 1:3:A:G\nS1 anno a\nS1 var 1:4:A:G\n", "line 3: the set 'S1' is given twice"),
        ("a", "S1 var 1:3:A:G 1:4:A:G\nS1 anno a\n", "line 2: .* not as long"),
        ("a", "S1 var 1:3:A:G\nS1 anno a\nS2 var 1:4:A:G\n", "line 3: the set 'S2' has no anno"),
        ("a", "S1 var 1:3:A:G\nS1 weight -1\n", "line 2: the weight is '-1'"),
        ("a", "S1 v1 END\nS2 v2\n", "line 2: .* without END"),
        ("a", "S1 v1 END END\n", "a set name is expected"),
        ("a", "v1 S1 lof\nv2 S1 lof\n", "goes to --anno"),
    ],
)
def test_invalid_files_are_rejected_with_the_location(tmp_path, per_base_genotypes, name, text, message):
    with pytest.raises(DataError, match=message):
        run_stream(per_base_genotypes, regions=write_file(tmp_path, name, text))


def test_plink_genotypes_are_not_regions(per_base_genotypes):
    with pytest.raises(DataError, match="--bfile"):
        run_stream(per_base_genotypes, regions=per_base_genotypes["bfile"] + ".bed")
