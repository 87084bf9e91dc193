"""Files that each format's own tool accepts, and the errors for those that it does not."""

import itertools

import pytest

from rvsel.errors import DataError
from rvsel.regions.formats.detection import read_region_file
from tests.support.region_examples import format_tsv
from tests.support.stream_runner import run_stream, write_file


def read_columns(directory, text, *columns, name="regions.txt"):
    _, table = read_region_file(write_file(directory, name, text), None)
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]


def test_a_set_list_is_split_at_tabs_spaces_and_commas_alike(tmp_path):
    for delimiters in itertools.product(" \t,", repeat=4):
        if delimiters[0] == "," and "\t" in delimiters:
            continue  # the comma would be a part of the name
        text = "G(E1){}1{}100{}1:100:A:G{}rs2\n".format(*delimiters)
        expected = [("G(E1)", "1", 100, "1:100:A:G"), ("G(E1)", "1", 100, "rs2")]
        assert read_columns(tmp_path, text, "name", "contig", "position", "variant") == expected, text


@pytest.mark.parametrize("set_name", ["A,B", "A, B", "A;B"])
@pytest.mark.parametrize(
    ("file_name", "line"), [("sets", "{}\t1\t3\tv2,v4\n"), ("a.bed", "1\t2\t4\t{}\n"), ("flat", "{}\tt\t1\t+\t2\t4\n")]
)
def test_a_name_between_tabs_is_not_split(tmp_path, file_name, line, set_name):
    assert set(read_columns(tmp_path, line.format(set_name), "name", name=file_name)) == {(set_name,)}


@pytest.mark.parametrize(
    "text",
    [
        "S var 1:3:A:G, 1:5:A:G,\nS anno a, b\n",
        "S\tvar\t1:3:A:G,\t1:5:A:G,\n",
        "S 1:3:A:G,\nS 1:5:A:G\n",
        "S 1:3:A:G, 1:5:A:G, END\n",
    ],
)
def test_a_trailing_comma_is_not_a_part_of_an_id(tmp_path, text):
    assert read_columns(tmp_path, text, "variant") == [("1:3:A:G",), ("1:5:A:G",)]


@pytest.mark.parametrize("ids", [("1:3_A/G", "1:5_A/G"), ("v2", "rs1;v4")])
def test_saiges_old_groups_may_have_weights(tmp_path, ids):
    text = f"S\t{ids[0]};1\t{ids[1]};6e-1\n"
    assert read_columns(tmp_path, text, "variant", "weight") == [(ids[0], 1), (ids[1], 0.6)]


@pytest.mark.parametrize(
    "line",
    [
        "{transcript}\t1\t+\t9\t20\t9\t20\t1\t9,\t20,\t0\t{gene}\tcmpl\tcmpl\t0,\n",
        "585\t{transcript}\t1\t+\t9\t20\t9\t20\t1\t9,\t20,\t0\t{gene}\tcmpl\tcmpl\t0,\n",
        "585.0\t{transcript}\t1\t+\t9\t20\t9\t20\t1\t9,\t20,\t0\t{gene}\tcmpl\tcmpl\t0,\n",
        "{gene}\t{transcript}\t1\t+\t9\t20\t9\t20\t1\t9,\t20,\n",
    ],
)
@pytest.mark.parametrize("genes", [("", "", ""), ("", "", "G"), ("G", "", "H")])
def test_a_transcript_without_a_gene_has_its_own_name(tmp_path, line, genes):
    text = "".join(line.format(gene=gene, transcript=f"t{index}") for index, gene in enumerate(genes))
    expected = [(gene or f"t{index}", "1", 10) for index, gene in enumerate(genes)]
    assert read_columns(tmp_path, text, "name", "contig", "start") == expected


def test_a_gff3_gene_needs_no_id(tmp_path):
    text = format_tsv(
        "1 x gene 10 50 . + . locus_tag=LT1",
        "1 x gene 60 70 . + . Note=none",
        "1 x gene 90 200 . + . ID=g1;Name=A",
        "1 x SO:0000316 95 99 . + 0 Parent=g1",
    )
    assert read_columns(tmp_path, text, "name", "start") == [("LT1", 10), ("1:60-70", 60), ("A", 95)]


def test_punctuation_after_a_feature_type_is_ignored(tmp_path):
    text = format_tsv('1 x exon 11 20 . + . gene_id "g";', '1 x exon. 41 50 . + . gene_id "g";')
    assert read_columns(tmp_path, text, "start") == [(11,), (41,)]


@pytest.mark.parametrize("gene_span", [False, True])
def test_a_bed_interval_of_length_zero_has_no_variants(tmp_path, per_base_genotypes, gene_span):
    path = write_file(tmp_path, "a.bed", "1 2 4 A\n1 4 4 A\n1 30 30 INSERTION\n1 0 0 FIRST\n")
    output = run_stream(per_base_genotypes, regions=path, gene_span=gene_span)
    assert output.get_positions() == {"A": [3, 4], "INSERTION": [], "FIRST": []}


@pytest.mark.parametrize("total_row", ["Total\t12\t18", "TOTAL\t\t\t2", "Grand total\t12\t18"])
def test_a_row_of_totals_is_not_a_region(tmp_path, caplog, total_row):
    assert read_columns(tmp_path, f"1\t2\t4\tA\n1\t10\t14\tB\n{total_row}\n", "name", name="a.bed") == [("A",), ("B",)]
    assert "line 3 is skipped" in caplog.text


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("a.txt", "A\tt\t1\t99\t200\t99\t200\t1\t99,\t200,", "refFlat's columns: gene, transcript, contig, strand"),
        ("a.txt", "A\tt\tchr1\tplus\t99\t200\t99\t200\t1\t99,\t200,", "the strand is 'plus'"),
        ("a.genePred", "t\t1\t99\t200\t99\t200\t1\t99,\t200,", "genePred's columns"),
        ("refFlat.txt", "A t chr1 99 200", "refFlat's columns"),
        ("a.bed", "1,20,10,A", "makes the interval empty"),
        ("a.txt", "S\t1:3_A/G;1\t1:5_A/G", "'1:5_A/G' has no weight"),
    ],
)
def test_an_error_quotes_the_line_and_admits_a_guess(tmp_path, name, line, message):
    with pytest.raises(DataError, match=message) as error:
        read_columns(tmp_path, f"# comment\n{line}\n", name=name)
    assert f"The line reads {line!r}. The format was guessed" in str(error.value)


def test_a_given_format_is_not_called_a_guess(tmp_path):
    with pytest.raises(DataError, match=r"line 1: .* The line reads 'G,1,100'\.$"):
        read_region_file(write_file(tmp_path, "sets", "G,1,100\n"), "regenie")
