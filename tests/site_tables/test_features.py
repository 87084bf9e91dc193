"""Features of variants from delimited tables and from VCFs of sites."""

import gzip
import random

import pyarrow as pa
import pytest

from rvsel.core.contigs import infer_contig_naming
from rvsel.errors import DataError
from rvsel.site_tables import check_feature_file, read_features
from tests.support.site_files import write_site_vcf
from tests.support.stream_runner import write_file

VARIANTS = pa.table(
    {
        "variant": ["chr1:10:A:G", "chr1:10:A:T", "chr1:20:CAG:TAG", "chrX:10:A:G", "chr1:30:AT:A"],
        "id": ["rs1", ".", "rs2;rs3", None, "rs4"],
    }
)
SCORES = [0.5, None, 2.0, -1.0, None]
COORDINATE_ROWS = "1 10 A G 0.5\n1 10 A C 9\n1 20 C T 2\n23 10 g a -1\n2 10 A G 9\n1 30 A AT 9\n"


@pytest.fixture
def read_text(tmp_path):
    """A function that returns the features of `variants` in a file with `text`, by column."""

    def read_columns(text, suffix="", variants=VARIANTS):
        path = f"{write_file(tmp_path, 'features.txt', text)}{suffix}"
        check_feature_file(path)
        return read_features(path, variants).to_pydict()

    return read_columns


@pytest.mark.parametrize(
    "text",
    [
        "chrom pos ref alt score\n" + COORDINATE_ROWS,
        ("## CADD GRCh38-v1.7\n#Chrom Pos Ref Alt score\n" + COORDINATE_ROWS).replace(" ", "\t"),
        "Scores by ID\n\n" + ("CHR BP REF ALT score\n" + COORDINATE_ROWS).replace(" ", ";").replace(".", ","),
        "variant,score\n1:10:A:G,0.5\nchr1_20_C_T,2\nX-10-A-G,-1\n1:30:AT:A,NA\n",
        "mutation score\nrs1 0.5\nrs3 2\n. 9\nchrX:10 -1\n",
        "#ID\tREF\tALT\tscore\nrs1\tA\tC,G\t9,0.5\nrs2\tCAG\tTAG\t2\nX:10:A:G\tA\tG\t-1\nrs4\tAT\tG\t9\n",
    ],
    ids=["spaces", "cadd", "spreadsheet", "names", "ids", "ids with alleles"],
)
def test_every_layout_gives_the_same_scores(read_text, text):
    assert read_text(text) == {"score": SCORES}


def test_a_position_matches_every_allele(read_text):
    assert read_text("chr pos gerp\n1 10 3\n1 21 4\n") == {"gerp": [3, 3, None, None, None]}


def test_the_id_of_a_multiallelic_record_does_not_give_an_allele_the_score_of_another(read_text):
    variants = pa.table({"variant": ["1:10:A:G", "1:10:A:T"], "id": ["1:10:A:G;1:10:A:T"] * 2})
    assert read_text("id score\n1:10:A:G 1\n", variants=variants) == {"score": [1, None]}


def test_alphamissense_identifiers_are_no_features(tmp_path):
    path = tmp_path / "AlphaMissense.tsv.gz"
    rows = (
        "#CHROM POS REF ALT genome uniprot_id transcript_id protein_variant am_pathogenicity am_class\n"
        "chr1 10 A G hg38 Q8NH21 ENST1.4 V2L 0.29 likely_benign\n"
    )
    path.write_bytes(gzip.compress(("# Copyright 2023, a name\n#\n# Licence\n" + rows.replace(" ", "\t")).encode()))
    features = read_features(str(path), VARIANTS[:2]).to_pydict()
    assert features == {"am_pathogenicity": [0.29, None], "am_class": ["likely_benign", None]}
    assert read_features(f"{path}:transcript_id", VARIANTS[:1]).to_pydict() == {"transcript_id": ["ENST1.4"]}


def test_revel_uses_the_genome_build_of_the_variants(read_text):
    text = (
        "chr,hg19_pos,grch38_pos,ref,alt,aaref,aaalt,REVEL,Ensembl_transcriptid\n"
        "1,10,.,A,G,T,M,0.1,ENST1;ENST2\n1,20,500,C,T,T,S,0.2,ENST1\n1,5,10,A,T,T,S,0.3,ENST1\n"
    )
    assert read_text(text) == {"REVEL": [0.1, None, 0.2, None, None]}
    assert read_text(text, ":grch38_pos") == {"REVEL": [None, 0.3, None, None, None]}


def test_several_rows_give_their_maximum_in_any_order(read_text):
    rows = ["1 10 A G 0.1;.;0.7 a", "1 10 A G 0.4 b", "1 10 A G . .", "1 10 G A 9 z"]
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        text = "chr\tpos\tref\talt\tscore\tclass\n" + "\n".join(rows).replace(" ", "\t")
        assert read_text(text, variants=VARIANTS[:1]) == {"score": [0.7], "class": ["b"]}


@pytest.mark.parametrize("variant_count", [0, 1, 2])
def test_the_types_do_not_depend_on_the_variants(tmp_path, variant_count):
    rows = "".join(f"v{index} {'NA' if index < 200_000 else index} low\n" for index in range(200_010))
    path = str(write_file(tmp_path, "features.txt", f"id late grade\nrs1 NA 3\n{rows}"))
    assert read_features(path, VARIANTS[:variant_count]).schema == pa.schema(
        {"late": pa.float64(), "grade": pa.string()}
    )


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("id score\nrs1 1\nrs2 2\nrs9 high\n", "", "line 4: score is 'high'"),
        ("id\tscore\nrs1\t1,234\n", "", "line 2: score is '1,234'"),
        ("chr pos score\n1 1x 3\n", "", "line 2: the position is '1x'"),
        ("id score\nrs1 1 2\n", "", "line 2 has 3 cells"),
        ("id gene\nrs1 ABC\n", "", "has no feature"),
        ("id score\nrs1 1\n", ":cadd", "no values named cadd. Choose among score"),
        ("id a a\nrs1 1 2\n", "", "several columns named a"),
        ("rs1 1\n", "", "has no header"),
        ("pos score\n1 1\n", "", "no header that identifies the variants"),
        ("score grade\n0.5 a\n", "", "no header that identifies the variants"),
        ("id score\n", ":score", "no variant"),
        ("", "", "has no header"),
    ],
)
def test_a_malformed_table_is_rejected_before_the_run(tmp_path, text, suffix, message):
    with pytest.raises(DataError, match=message):
        check_feature_file(f"{write_file(tmp_path, 'features.txt', text)}{suffix}")


def test_a_colon_may_be_part_of_the_path(tmp_path):
    path = write_file(tmp_path, "a:b", "id a b\nrs1 1 2\n")
    assert read_features(str(path), VARIANTS[:1]).to_pydict() == {"a": [1], "b": [2]}
    assert read_features(f"{path}:b", VARIANTS[:1]).to_pydict() == {"b": [2]}


@pytest.mark.parametrize("is_indexed", [False, True])
def test_info_fields_are_read_by_allele(tmp_path, is_indexed):
    fields = {"score": "A Float", "depth": "R Integer", "known": "0 Flag", "class": "1 String", "CSQ": ". String"}
    records = ["1 10 A C,G,T score=9,0.1,.;depth=1,2,3,4;known;class=x", "1 19 GC GT score=2", "X 10 A G score=-1"]
    path = write_site_vcf(tmp_path, fields, records, is_indexed)
    check_feature_file(path)
    assert read_features(path, VARIANTS).to_pydict() == {
        "score": [0.1, None, 2, -1, None],
        "depth": [3, 4, None, None, None],
        "known": [1, 1, 0, 0, None],
        "class": ["x", "x", None, None, None],
    }


def test_an_info_field_needs_a_value_for_each_allele(tmp_path):
    with pytest.raises(DataError, match="record 1:10: score has 1 values for 2 ALT"):
        check_feature_file(write_site_vcf(tmp_path, {"score": "A Float"}, ["1 10 A C,G score=1"], is_indexed=False))


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_damaged_vcf_is_an_error(tmp_path, is_indexed):
    records = [f"1 {position} A G score={position}" for position in range(1, 12_000)]
    path = write_site_vcf(tmp_path, {"score": "A Float"}, records, is_indexed)
    data = bytearray((tmp_path / "sites.vcf.gz").read_bytes())
    data[-200] ^= 0xFF
    (tmp_path / "sites.vcf.gz").write_bytes(data)
    with pytest.raises(DataError, match="damaged"):
        read_features(path, pa.table({"variant": ["1:11999:A:G"], "id": ["."]}))


def test_contigs_match_by_the_naming_of_the_genotypes(tmp_path):
    path = str(write_file(tmp_path, "features.txt", "chrom pos ref alt score\n23 10 A G 1\nX 10 A G 2\n"))
    variants = pa.table({"variant": ["23:10:A:G", "X:10:A:G"], "id": [".", "."]})
    assert read_features(path, variants, infer_contig_naming(["23", "X"], "none")).to_pydict() == {"score": [1, 2]}
