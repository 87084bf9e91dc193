"""Regions from gene models and BED files, and their selection by --gene and --range."""

import pytest

from rvsel.errors import DataError, UsageError
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import make_singleton_panel, run_stream, write_file

# ALPHA has the exons 11-20 and 41-50, and 41-55 in a second transcript. BETA has 101-110.
REFFLAT = (
    "ALPHA\tt1\tchr1\t+\t10\t50\t12\t48\t2\t10,40,\t20,50,\n"
    "BETA\tt3\tchr1\t-\t100\t110\t110\t110\t1\t100,\t110,\n"
    "ALPHA\tt2\tchr1\t+\t40\t55\t42\t48\t1\t40,\t55,\n"
)
PADDED_EXON_POSITIONS = {"ALPHA": [*range(9, 23), *range(39, 58)], "BETA": list(range(99, 113))}


def test_one_name_at_several_loci_gives_separate_regions(tmp_path, caplog):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel([15, 500_015, 15], contig=["1", "1", "23"]))
    loci = [("chrX", 10), ("1", 500_010), ("1", 10)]
    path = write_file(tmp_path, "flat", "".join(f"Y t {contig} + {start} {start + 10}\n" for contig, start in loci))
    expected = {"Y": [15], "Y@1:500009": [500_015], "Y@X:9": [15]}
    assert run_stream(genotypes, regions=path).get_positions() == expected
    assert "analysed separately" in caplog.text
    assert run_stream(genotypes, regions=path, gene="Y").get_positions() == expected
    assert run_stream(genotypes, regions=path, gene="Y@X:9").get_positions() == {"Y@X:9": [15]}


def test_bed_lines_are_joined_only_up_to_the_maximum_intron_length(tmp_path):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel([5, 1_000_005, 3_000_005]))
    path = write_file(tmp_path, "a.bed", "".join(f"1 {start} {start + 9} G\n" for start in (0, 1_000_000, 3_000_000)))
    assert run_stream(genotypes, regions=path).get_positions() == {"G": [5, 1_000_005], "G@1:3000001": [3_000_005]}


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [
        ({"gene": "BETA"}, ["BETA"]),
        ({"range": "chr1:30-31"}, ["ALPHA"]),
        ({"range": ("1:57", "1:112-")}, ["ALPHA", "BETA"]),
        ({"range": "1:58-98"}, []),
        ({"range": "1", "gene": "ALPHA"}, ["ALPHA"]),
    ],
)
def test_gene_and_range_select_whole_regions(tmp_path, per_base_genotypes, settings, expected_names):
    output = run_stream(per_base_genotypes, regions=write_file(tmp_path, "flat", REFFLAT), **settings)
    assert output.get_positions() == {name: PADDED_EXON_POSITIONS[name] for name in expected_names}


def test_an_unknown_gene_is_rejected_with_a_suggestion(tmp_path, per_base_genotypes):
    with pytest.raises(DataError, match=r"no gene or set named 'alpha1'\. Did you mean ALPHA"):
        run_stream(per_base_genotypes, regions=write_file(tmp_path, "flat", REFFLAT), gene="alpha1")


@pytest.mark.parametrize("malformed_range", ["1:9-5", "1:a-b", ("1:1", "000-2", "000")])
def test_a_malformed_range_is_rejected(per_base_genotypes, malformed_range):
    with pytest.raises(UsageError, match="--range"):
        run_stream(per_base_genotypes, range=malformed_range)


@pytest.mark.parametrize(("contig", "expected"), [("1", {"A": [5], "EMPTY": []}), ("2", {"B": [5]})])
def test_a_file_of_one_chromosome_gives_only_the_regions_on_it(tmp_path, contig, expected):
    genotypes = write_genotypes("vcf", tmp_path, make_singleton_panel([5], contig=contig))
    path = write_file(tmp_path, "a.bed", "1 0 9 A\n1 50 60 EMPTY\n2 0 9 B\n")
    assert run_stream(genotypes, regions=path).get_positions() == expected


@pytest.mark.parametrize("contig", ["25", "XY", "PAR1"])
def test_genes_of_x_match_variants_on_plinks_pseudoautosomal_contigs(tmp_path, contig):
    genotypes = write_genotypes("vcf", tmp_path, make_singleton_panel([9_000_005, 600_005], contig=["X", contig]))
    path = write_file(tmp_path, "a.bed", "chrX 600000 600010 SHOX\nchrX 9000000 9000010 G\n")
    output = run_stream(genotypes, regions=path)
    assert [(row.contig, row.name, len(row.variants)) for row in output.rows] == [
        ("X", "SHOX", 0),
        ("X", "G", 1),
        (contig, "SHOX", 1),
    ]
