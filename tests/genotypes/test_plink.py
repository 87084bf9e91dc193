"""The .bed and .pgen readers, and their tables of sites and samples."""

import gzip

import numpy as np
import pgenlib
import pyarrow as pa
import pytest

from rvsel.core.spans import Span
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.plink.sample_table import read_oxford_samples, read_plink_samples
from tests.support.genotype_cases import make_edge_case_panels, make_random_panel
from tests.support.genotype_oracles import read_with_pandas_plink
from tests.support.genotype_readers import assert_equal_genotypes, read_batches, read_dense
from tests.support.genotype_writers import Panel, write_genotypes, write_pvar_psam

EDGE_CASE_PANELS = make_edge_case_panels()


@pytest.mark.parametrize("kind", ["bed", "sample-major"])
@pytest.mark.parametrize("panel", EDGE_CASE_PANELS.values(), ids=EDGE_CASE_PANELS)
def test_bed_matches_pandas_plink(tmp_path, kind, panel):
    settings = write_genotypes(kind, tmp_path, panel)
    np.testing.assert_array_equal(read_dense(settings).doses, read_with_pandas_plink(settings["bfile"]))


@pytest.mark.parametrize("kind", ["bed", "sample-major"])
def test_a_compressed_bim(tmp_path, kind):
    panel = make_random_panel(0, 9, 30)
    settings = write_genotypes(kind, tmp_path, panel)
    bim_path = tmp_path / "panel.bim"
    (tmp_path / "panel.bim.gz").write_bytes(gzip.compress(bim_path.read_bytes()))
    bim_path.unlink()
    np.testing.assert_array_equal(read_dense(settings).doses, panel.doses)


def test_the_error_for_a_bed_of_regions_names_the_option(tmp_path):
    (tmp_path / "genes.bed").write_text("1\t0\t100\n")
    with pytest.raises(DataError, match="--regions"):
        read_dense({"bfile": tmp_path / "genes.bed"})


def test_bim_whitespace_and_column_variations(tmp_path, tiny_buffers):
    settings = write_genotypes("bed", tmp_path, make_random_panel(0, 9, 30))
    expected = read_dense(settings)
    bim_path = tmp_path / "panel.bim"
    text = bim_path.read_text()
    for variation in (
        text.replace("\t", "  "),
        text.replace("\n", "\r\n "),
        "\ufeff" + text,
        text[:-1],
        text + "\n" * 400,
        text.replace("\t0\t", "\t"),
    ):
        bim_path.write_text(variation)
        assert_equal_genotypes(read_dense({"bfile": tmp_path / "panel.bed"}), expected)
    bim_path.write_text(text.replace("v7", "v 7"))
    with pytest.raises(DataError, match=r"'1 v 7 0 800' has more than 6 columns"):
        read_dense(settings)


def test_pvar_with_filters_annotations_and_compression(tmp_path):
    settings = write_genotypes("pgen", tmp_path, Panel(np.eye(3)))
    (tmp_path / "panel.pvar").unlink()
    text = (
        b'##INFO=<ID=ANN,Description="x">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n'
        b"1\t5\ta\tA\tG\t.\tPASS\tANN=x y\n1\t6\tb\tA\tG\t.\tlow\t.\n1\t7\tc\tA\t*\t.\t.\tPR;ANN=z\n"
    )
    zstd_data = pa.compress(text, "zstd", asbytes=True)
    for name, data in (("panel.pvar.gz", gzip.compress(text)), ("panel.pvar.zst", zstd_data)):
        (tmp_path / name).write_bytes(data)
        assert read_dense(settings).reasons == ["passed", "failed_filter", "star_allele"]
        assert read_batches(settings, annotation_field="ANN")[0].sites.annotation.to_pylist() == ["x y", None, "z"]
    (tmp_path / "panel.pvar.zst").write_bytes(zstd_data[:-9])
    with pytest.raises(DataError, match="zst is truncated or damaged"):
        read_dense(settings)


def test_the_pseudoautosomal_contigs_of_plink2_are_part_of_x(tmp_path):
    panel = Panel(np.eye(3), contig=["PAR1", "chrX", "PAR2"], position=[70_000, 5_000_000, 155_000_000])
    names = read_dense(write_genotypes("pgen", tmp_path, panel), spans=(Span("X"),)).names
    assert [name.partition(":")[0] for name in names] == ["chrX"] * 3


def test_fam_columns(tmp_path):
    path = tmp_path / "a.fam"
    path.write_text("#f 007 0 0 1 2.5\nf NA 0 0 2 -9\r\n0  x 0 0 -9 NA")
    samples = read_plink_samples(str(path))
    assert samples.fid.to_pylist() == ["#f", "f", "0"]
    assert samples.iid.to_pylist() == ["007", "NA", "x"]
    assert samples.sex.tolist() == [1, 2, 0]
    assert samples.traits.to_pydict() == {"PHENO1": ["2.5", "-9", "NA"]}


def test_psam_columns(tmp_path):
    path = tmp_path / "a.psam"
    path.write_text("## note\n#IID\tSEX\tldl\na\tF\t1\nb\tNA\t2\n")
    samples = read_plink_samples(str(path))
    assert samples.fid is None
    assert samples.sex.tolist() == [2, 0]
    assert samples.traits.to_pydict() == {"ldl": ["1", "2"]}
    path.write_text("#IID\tSEX\tldl\na\tF\t1\nb\t\t2\n")
    with pytest.raises(DataError, match="sample 2 does not have 3 columns"):
        read_plink_samples(str(path))


@pytest.mark.parametrize("has_dosages", [False, True])
def test_sparse_and_dense_pgen_records_with_threads(tmp_path, sparse_pgen, tiny_buffers, has_dosages):
    doses = make_random_panel(0, 400, 300, missing_fraction=0.01).doses
    doses[:, 100:110] = doses[:, [99]]  # stored as differences from the previous variant
    doses[np.arange(300), np.arange(300)] = 0.25 if has_dosages else 1
    samples = np.arange(3, 400, 2)
    actual = read_dense(write_genotypes("pgen", tmp_path, Panel(doses)), samples=samples, threads=3)
    np.testing.assert_array_equal(actual.doses, doses[samples])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_multiallelic_pgen(tmp_path, request, is_sparse):
    if is_sparse:
        request.getfixturevalue("sparse_pgen")
    allele_counts = [2, 3, 4, 3]
    alleles = np.zeros((4, 100, 2), np.int32)  # records by samples by haplotypes
    alleles[:, 0] = (0, 1)
    alleles[1, 1:4] = [(2, 2), (1, 2), (-9, -9)]
    alleles[2, 5:7] = [(0, 3), (2, 3)]
    # The last record is sparse in REF, whose count does not determine that of the first ALT.
    alleles[3, 1:] = (1, 1)
    alleles[3, 9] = (1, 2)
    with pgenlib.PgenWriter(bytes(tmp_path / "in.pgen"), 100, 4, False, allele_ct_limit=4) as writer:
        for record_alleles, allele_count in zip(alleles, allele_counts, strict=True):
            writer.append_alleles(record_alleles.ravel(), allele_ct=allele_count)
    settings = {"pfile": write_pvar_psam(tmp_path / "in", Panel(np.zeros((100, 4)), alt=["G", "G,T", "G,T,C", "G,T"]))}
    expected = [
        np.where(record_alleles[:, 0] < 0, np.nan, (record_alleles == allele).sum(axis=1))
        for record_alleles, allele_count in zip(alleles, allele_counts, strict=True)
        for allele in range(1, allele_count)
    ]
    np.testing.assert_array_equal(read_dense(settings).doses.T, expected)
    write_pvar_psam(tmp_path / "in", Panel(np.zeros((100, 4))))
    with pytest.raises(DataError, match=r"does not match .*in.pvar"):
        read_dense(settings)


def test_pgen_with_dosages_requires_dosage_or_hard_calls(tmp_path):
    doses = np.zeros((3, 70_000))  # the last variant is in the second block of the header
    doses[:, -1] = [0.4, 1, 0.05]
    prefix = write_genotypes("pgen", tmp_path, Panel(doses))["pfile"]
    with pytest.raises(UsageError, match=r"has dosages\. Give --dosage"):
        read_dense({"pfile": prefix})
    last_variant = read_dense({"pfile": prefix, "hard_calls": True}, spans=(Span("1", 7_000_000),))
    np.testing.assert_array_equal(last_variant.doses.T, [[np.nan, 1, 0]])


@pytest.mark.parametrize("kind", ["bed", "pgen"])
def test_variants_with_a_negative_position_are_skipped(tmp_path, tiny_buffers, caplog, kind):
    is_skipped = np.arange(60) % 7 == 0
    is_skipped[20:45] = True  # whole chunks
    panel = make_random_panel(0, 9, 60, position=np.where(is_skipped, -1, 1) * np.arange(100, 160))
    actual = read_dense(write_genotypes(kind, tmp_path, panel), threads=2)
    assert actual.names == np.array(panel.format_names())[~is_skipped].tolist()
    np.testing.assert_array_equal(actual.doses, panel.doses[:, ~is_skipped])
    assert f"negative position are skipped, as in PLINK: {is_skipped.sum()}." in caplog.text
    with pytest.raises(DataError, match="lists no variants"):
        read_dense(write_genotypes(kind, tmp_path, Panel(np.eye(2), position=-5)))


def test_a_skipped_variant_may_be_multiallelic(tmp_path):
    with pgenlib.PgenWriter(bytes(tmp_path / "in.pgen"), 2, 2, False, allele_ct_limit=3) as writer:
        writer.append_alleles(np.array([0, 2, 1, 2], np.int32), allele_ct=3)
        writer.append_alleles(np.array([2, 2, 0, 1], np.int32), allele_ct=3)
    prefix = write_pvar_psam(tmp_path / "in", Panel(np.zeros((2, 2)), position=[-1, 5], alt="G,T"))
    np.testing.assert_array_equal(read_dense({"pfile": prefix}).doses.T, [[0, 1], [2, 0]])


def test_a_pgen_with_its_header_in_a_pgi(tmp_path):
    panel = Panel([[0.25, 0], [1, 1.5], [0, 0]])
    settings = write_genotypes("pgen", tmp_path, panel)
    data = (tmp_path / "panel.pgen").read_bytes()
    header_size = int.from_bytes(data[12:20], "little")  # the offset of the only block of variants
    (tmp_path / "panel.pgen").write_bytes(b"\x6c\x1b\x20" + data[header_size:])
    with pytest.raises(DataError, match=r"panel\.pgen\.pgi"):
        read_dense(settings)
    index = b"\x6c\x1b\x30" + data[3:12] + (3).to_bytes(8, "little") + data[20:header_size]
    (tmp_path / "panel.pgen.pgi").write_bytes(index)
    np.testing.assert_array_equal(read_dense(settings).doses, panel.doses)
    with pytest.raises(UsageError, match="has dosages"):
        read_dense({"pfile": settings["pfile"]})


def test_sex_may_be_a_word(tmp_path, caplog):
    path = tmp_path / "a.sample"
    labels = ["male", "Female", "MALE", "f", "1", "2", "0", "NA"]
    path.write_text("ID sex\n0 D\n" + "".join(f"s{i} {label}\n" for i, label in enumerate(labels)))
    assert read_oxford_samples(str(path)).sex.tolist() == [1, 2, 1, 2, 1, 2, 0, 0]
    assert not caplog.messages
    path.write_text("ID sex\n0 D\na XY\n")
    assert read_oxford_samples(str(path)).sex.tolist() == [0]
    assert "They are read as unknown" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "#FID IID SEX\rf a 1\rf b 2\r",
        "#fid iid sex\nf a 1\nf b 2\n",
        '"FID" "IID" "SEX"\n"f" "a" 1\n"f" "b" 2\n',
        "## the IID of each sample\nSEX IID FID\n1 a f\n2 b f\n",
        '"f" "a" 0 0 1\n"f" "b" 0 0 2\n',
    ],
)
def test_a_sample_table_as_other_programs_save_it(tmp_path, text):
    (tmp_path / "a.psam").write_bytes(text.encode())
    samples = read_plink_samples(str(tmp_path / "a.psam"))
    assert samples.fid.to_pylist() == ["f", "f"]
    assert samples.iid.to_pylist() == ["a", "b"]
    assert samples.sex.tolist() == [1, 2]
