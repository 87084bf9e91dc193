"""Sets that list their variants by ID or by coordinates."""

import pytest

from tests.support.genotype_writers import format_vcf_header, write_genotypes, write_vcf
from tests.support.stream_runner import SAMPLE_COUNT, make_singleton_panel, run_stream, write_file


@pytest.fixture(params=["bed", "vcf.gz", "pipe"])
def run_sets(request, tmp_path, redirect_stdin):
    """A function that streams a panel with a set file. Each kind of input resolves IDs in a different way."""

    def run_panel(panel, set_file_content, **settings):
        if request.param == "pipe":
            genotypes = redirect_stdin(write_genotypes("vcf", tmp_path, panel)["vcf"])
        else:
            genotypes = write_genotypes(request.param, tmp_path, panel)
        return run_stream(genotypes, regions=write_file(tmp_path, "sets", set_file_content), **settings)

    return run_panel


def test_an_id_matches_every_record_that_has_it(run_sets):
    panel = make_singleton_panel([1, 2, 3, 4, 5], id=["rs1", "rs2;rs3", ".", "rs1", "rs9"])
    output = run_sets(panel, "S rs1\nS rs3\nS rs2\nS .\nS 1:5:A:G\n")
    assert output.get_positions() == {"S": [1, 2, 4, 5]}
    assert output.get_exclusion_reasons() == {".": "not_in_genotypes"}


def test_ids_with_the_coordinates_of_another_build_match_as_ids(run_sets):
    panel = make_singleton_panel([110, 120], id=["1:10:A:G", "1:20:A:G"])
    assert run_sets(panel, "S 1 10 1:10:A:G,1:20:A:G\n").get_positions() == {"S": [110, 120]}


@pytest.mark.parametrize(
    ("listed_name", "record_id"),
    [
        ("1:2000:A:G:rs5", "1:2000:A:G:rs5"),
        ("1:2000:A:G:rs5", "1:2000:A:G:rs5;rs5"),
        ("1:100:A:C:rs5", "1:100:A:C:rs5"),
        ("array:7:probe:b", "array:7:probe:b"),
    ],
    ids=["same position", "several IDs", "other position", "no coordinates"],
)
def test_an_id_that_resembles_coordinates_matches_as_an_id(run_sets, listed_name, record_id):
    # The record follows the first 1,000, whose IDs therefore give no reason to doubt the coordinates.
    panel = make_singleton_panel([*range(1, 1101), 2000], id=["."] * 1100 + [record_id])
    output = run_sets(panel, f"S 1:3:A:G\nS {listed_name}\n")
    assert output.get_positions() == {"S": [3, 2000]}
    assert output.excluded == []
    assert not any("split set" in key for key in output.counts)


@pytest.mark.parametrize("absent_id", ["1:100:A:C:rs5", "array:7:probe:b"])
def test_an_absent_id_that_resembles_coordinates_has_no_position(run_sets, absent_id):
    output = run_sets(make_singleton_panel([5]), f"A 1:5:A:G\nA {absent_id}\nB {absent_id}\n")
    assert output.get_positions() == {"A": [5]}
    assert [(row["variant"], row["position"]) for row in output.excluded] == [(absent_id, None)]
    assert output.counts["listed variants not in the genotypes"] == 1
    assert output.counts["sets with no variant in the genotypes"] == 1


def test_coordinates_with_nonstandard_alleles_match_their_site(run_sets):
    panel = make_singleton_panel([5, 7, 9], alt=["A[2:300[", "R", "Y"])
    output = run_sets(panel, "S 1:5:A:A[2:300[\nS chr1:7:A:R\nS 1:9:A:R\n")
    assert output.get_positions() == {"S": [5, 7]}
    assert output.get_exclusion_reasons() == {"1:9:A:R": "not_in_genotypes"}


def test_indels_match_by_id_but_never_with_swapped_alleles(run_sets):
    panel = make_singleton_panel([10, 20], id=["1:10:D:1", "."], ref="AT", alt="A")
    output = run_sets(panel, "S 1 10 1:10:D:1,1:20:A:AT\n")
    assert [(row.start, row.end, row.variants) for row in output.rows] == [(10, 10, ("1:10:AT:A",))]
    assert output.get_exclusion_reasons() == {"1:20:A:AT": "not_in_genotypes"}


def test_coordinates_select_one_allele_of_a_multiallelic_record(tmp_path):
    calls = "\t".join(["0/1", "0/2"] + ["0/0"] * (SAMPLE_COUNT - 2))
    header = format_vcf_header([f"s{k}" for k in range(SAMPLE_COUNT)])
    record = f"1\t5\t1:5:A:C;1:5:A:T;rs5\tA\tC,T\t.\t.\t.\tGT\t{calls}\n"
    genotypes = {"vcf": write_vcf("vcf", tmp_path / "a", header + record)}
    output = run_stream(genotypes, regions=write_file(tmp_path, "sets", "A 1:5:A:T\nB rs5\n"))
    assert [row.variants for row in output.rows] == [("1:5:A:T",), ("1:5:A:C", "1:5:A:T")]


@pytest.mark.parametrize("set_file_content", ["S v0\nS v1\n", "S 1:5:A:G\nS 2:7:A:G\n"])
def test_a_set_on_two_contigs_is_split_with_a_warning(run_sets, caplog, set_file_content):
    output = run_sets(make_singleton_panel([5, 7], contig=["1", "2"]), set_file_content).check_counts()
    assert output.get_positions() == {"S": [5], "S@2": [7]}
    assert "several contigs" in caplog.text


def test_an_unmatched_set_has_a_row_if_its_declared_contig_is_read(run_sets):
    output = run_sets(make_singleton_panel([5]), "A 1 5 v0\nUNMATCHED 1 77 x,y\nOTHER_CONTIG 2 5 z\n")
    assert [(row.name, row.start, len(row.variants)) for row in output.rows] == [("A", 5, 1), ("UNMATCHED", 77, 0)]
    assert set(output.get_exclusion_reasons()) == {"x", "y"}
    assert output.counts["regions on contigs without genotypes"] == 1


def test_an_unmatched_set_without_a_contig_gives_a_warning(run_sets, caplog):
    assert run_sets(make_singleton_panel([5]), "A v0\nUNMATCHED x\n").check_counts().get_positions() == {"A": [5]}
    assert "1 sets have no row" in caplog.text


@pytest.mark.parametrize("settings", [{"gene": "A"}, {"range": "1:6"}])
def test_gene_and_range_select_whole_sets(run_sets, settings):
    output = run_sets(make_singleton_panel([5, 7, 30]), "A v0\nA v1\nB v2\nB absent\n", **settings)
    assert output.get_positions() == {"A": [5, 7]}
    assert output.excluded == []
