"""VCF text and BCF, which must give the same calls and the same errors."""

import os
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy import nan

from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Genotypes
from tests.support.genotype_cases import format_small_vcf, make_edge_case_panels, make_random_vcf
from tests.support.genotype_oracles import read_with_cyvcf2
from tests.support.genotype_readers import (
    assert_calls,
    assert_equal_genotypes,
    read_batches,
    read_dense,
    redirect_stdin,
)
from tests.support.genotype_writers import add_header_field, format_vcf, write_vcf

VCF_KINDS = ("vcf", "gzip", "vcf.gz", "bcf", "raw.bcf")
EDGE_CASE_PANELS = make_edge_case_panels()


@pytest.fixture
def read_verbatim(tmp_path):
    """A function that writes a string or bytes to a file unchanged, and reads it as a VCF."""

    def write_and_read(content, **settings):
        (tmp_path / "in.vcf").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dense({"vcf": tmp_path / "in.vcf", **settings})

    return write_and_read


@pytest.mark.parametrize("kind", VCF_KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_matches_cyvcf2_on_random_files(tmp_path, tiny_buffers, kind, seed):
    path = write_vcf(kind, tmp_path / "in", make_random_vcf(seed), block_size=311)
    assert_equal_genotypes(read_dense({"vcf": path}, threads=1 + seed), read_with_cyvcf2(path))


@pytest.mark.parametrize("panel", EDGE_CASE_PANELS.values(), ids=EDGE_CASE_PANELS)
def test_matches_cyvcf2_on_edge_cases(tmp_path, panel):
    path = write_vcf("vcf.gz", tmp_path / "in", format_vcf(panel))
    assert_equal_genotypes(read_dense({"vcf": path}), read_with_cyvcf2(path))


def test_reads_bcf_written_by_htslib(tmp_path):
    from cyvcf2 import VCF, Writer

    vcf_path = write_vcf("vcf", tmp_path / "in", make_random_vcf(7))
    bcf_path = str(tmp_path / "out.bcf")
    vcf_file = VCF(vcf_path)
    writer = Writer(bcf_path, vcf_file, mode="wb")
    for record in vcf_file:
        writer.write_record(record)
    writer.close()
    assert_equal_genotypes(read_dense({"vcf": bcf_path}), read_dense({"vcf": vcf_path}))


def test_multiallelic_sites_are_split(read_encoded):
    actual = read_encoded(format_small_vcf("G,T,* 0/0 0/2 1/2 2|2 3/1 ./."))
    assert actual.names == ["1:100:A:G", "1:100:A:T", "1:100:A:*"]
    assert actual.reasons == ["passed", "passed", "star_allele"]
    assert_calls(actual, [[0, 0, 1, 0, 1, nan], [0, 1, 1, 2, 0, nan], [0, 0, 0, 0, 1, nan]])


def test_haploid_calls_have_dose_two_and_ploidy_one(read_encoded):
    actual = read_encoded(format_small_vcf("G,T 1 0 2 .", "G 1 0/1 0 0/0"))
    assert_calls(actual, [[2, 0, 0, nan], [0, 0, 2, nan], [2, 1, 0, 0]], [[1, 1, 1, 0], [1, 1, 1, 0], [1, 2, 1, 2]])


def test_half_calls(read_encoded):
    text = format_small_vcf("G 0/. ./1 1|. ./. 0/1")
    assert_calls(read_encoded(text), [[nan, nan, nan, nan, 1]])
    assert_calls(read_encoded(text, half_calls="haploid"), [[0, 2, 2, nan, 1]], [[1, 1, 1, 0, 2]])


def test_min_gq_and_min_dp_are_inclusive_and_ignore_missing_values(read_encoded):
    record = "G 0/1:3,4:20:10 0/1:3,4:19:10 0/0:9,0:99:9 1/1:.:.:. 0/1 0/0:9,0:99:10"
    text = format_small_vcf(record, formats="GT:AD:GQ:DP")
    assert_calls(read_encoded(text), [[1, 1, 0, 2, 1, 0]])
    assert_calls(read_encoded(text, min_gq=20), [[1, nan, 0, 2, 1, 0]])
    assert_calls(read_encoded(text, min_gq=20, min_dp=10), [[1, nan, nan, 2, 1, 0]])


def test_a_low_quality_call_within_a_run_of_reference_calls(read_encoded):
    low_quality_columns = [70, 199]
    calls = ["0/0:3" if column in low_quality_columns else "0/0:30" for column in range(200)]
    actual = read_encoded(format_small_vcf(" ".join(["G", *calls]), formats="GT:DP"), min_dp=5)
    assert np.flatnonzero(np.isnan(actual.doses)).tolist() == low_quality_columns


def test_dosages(read_encoded):
    text = format_small_vcf("G 0/0:0.05 ./.:1.25 0/1:. 1:0.9 1/1:2.001 0/0:1e-3 ./.:. 0/0:-0.0", formats="GT:DS")
    assert_calls(read_encoded(text, dosage=True), [[0.05, 1.25, 1, 1.8, 2, 0.001, nan, 0]], [[2, 2, 2, 1, 2, 2, 0, 2]])
    multiallelic_text = format_small_vcf("G,T 0.1,1.5 . 0,0", formats="DS")
    assert_calls(read_encoded(multiallelic_text, dosage=True), [[0.1, nan, 0], [1.5, nan, 0]])


def test_dosages_are_never_ignored_silently(read_encoded, caplog):
    text = format_small_vcf("G 0/0:0.4 0/1:1", formats="GT:DS")
    assert_calls(read_encoded(text, hard_calls=True), [[0, 1]])
    assert not caplog.messages
    read_encoded(text)
    assert "Choose --dosage or --hard-calls" in caplog.text
    with pytest.raises(DataError, match=r"1:100 has dosages .* Give --dosage"):
        read_encoded(format_small_vcf("G 0.4 1", formats="DS"))


def test_an_undeclared_field_gives_a_warning(read_encoded, caplog):
    assert_calls(read_encoded(format_small_vcf("G 0/0 0/1"), dosage=True, min_gq=20), [[0, 1]])
    assert "declares no DS" in caplog.text
    assert "declares no GQ" in caplog.text


def test_records_without_calls_or_without_alt(read_encoded):
    assert read_encoded(format_small_vcf("G 3 4", formats="DP")).reasons == ["no_genotypes"]
    actual = read_encoded(format_small_vcf(". 0/0 ./."))
    assert actual.names == ["1:100:A:."]
    assert actual.reasons == ["no_alt"]
    assert_calls(actual, [[0, nan]])


@pytest.mark.parametrize(
    ("record", "formats", "message"),
    [
        ("G ./. 0/0/1", "GT", "column 2, has a call with ploidy above 2"),
        ("G 0/0 0/5", "GT", "column 2, has a call of an allele that ALT does not list"),
        ("G 0/0:0 0/1:2.5", "GT:DS", "DS above its ploidy"),
        ("G 0/0:0 1:1.5", "GT:DS", "DS above its ploidy"),
        ("G,T 0/0:0 0/1:1", "GT:DS", "not one for each ALT"),
        ("G 0/0:0 0/1:-1", "GT:DS", "not a non-negative number"),
    ],
)
def test_invalid_calls_are_rejected(read_encoded, record, formats, message):
    with pytest.raises(DataError, match=f"in.*: the record at 1:100.*{message}"):
        read_encoded(format_small_vcf(record, formats=formats), dosage=True)


@pytest.mark.parametrize("call", ["x/0", "0/", "0/1x", "", "-1/0", "0 1", "0//1", "99999999999999999999/0"])
def test_a_malformed_gt(read_verbatim, call):
    with pytest.raises(DataError, match="the record at 9:100, in sample column 2"):
        read_verbatim(format_small_vcf("G 0/0 CALL 0/0").replace("CALL", call).replace("\n1\t", "\n9\t"))


@pytest.mark.parametrize("call_count", [1, 15, 16, 17, 69, 71, 72, 200])
def test_records_with_too_few_or_too_many_samples(read_verbatim, call_count):
    valid_record = "G" + " 0/0" * 70
    comparison = "fewer" if call_count < 70 else "more"
    with pytest.raises(DataError, match=f"1:200 has {comparison} samples than the header"):
        read_verbatim(format_small_vcf(valid_record, "G" + " 0/0" * call_count, valid_record))


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("\t200\t", "\t2e2\t", "the line that starts '1 2e2 . A T' has a position that is not"),
        ("\tT\t.\t.\t.\tGT\t0/0\t1/1", "", "'1 200 . A' has only 4 columns"),
        ("\ts1", "\ts0", "names the sample 's0' more than once"),
        ("\tFORMAT\ts0\ts1", "", "has no samples"),
        ("#CHROM\tPOS", "#CHROM POS", "does not end in a tab-delimited #CHROM line"),
        ("##fileformat", "fileformat", "is not VCF or BCF"),
        ("1/1\n", "1", "is truncated"),
    ],
)
def test_malformed_text(read_verbatim, original, replacement, message):
    with pytest.raises(DataError, match=message):
        read_verbatim(format_small_vcf("G 0/1 0/0", "T 0/0 1/1").replace(original, replacement))


def test_a_file_without_records(read_encoded, read_verbatim):
    with pytest.raises(DataError, match="has no records"):
        read_encoded(format_small_vcf(sample_count=2))
    with pytest.raises(DataError, match="is empty"):
        read_verbatim("")


def test_line_ending_and_encoding_variations(read_verbatim):
    text = make_random_vcf(1, 20, 12)
    expected = read_verbatim(text)
    for variation in (
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        "\ufeff" + text[text.index("#CHROM") :],
        text.replace("\n", "\n\n"),
        text.replace("\n", "\t\n"),
        text.replace("Low quality", "Qualité").encode("latin-1"),
    ):
        assert_equal_genotypes(read_verbatim(variation), expected)
    with pytest.raises(DataError, match="not UTF-8"):
        read_verbatim(text.replace("rs1", "é").encode("latin-1"))


def test_zstd_from_a_file_and_from_standard_input(read_verbatim, monkeypatch):
    text = make_random_vcf(1, 20, 12)
    expected = read_verbatim(text)
    data = pa.compress(text.encode(), "zstd", asbytes=True)
    assert_equal_genotypes(read_verbatim(data), expected)
    redirect_stdin(monkeypatch, data)
    assert_equal_genotypes(read_dense({"vcf": "-"}), expected)


@pytest.mark.parametrize("kind", ["vcf", "bcf"])
def test_annotations(tmp_path, kind):
    description = "From VEP, ID=1. Format: Allele|Consequence"
    text = format_small_vcf("G,T 0/1", "G 0/1", "G 0/1")
    for name in ("XCSQ", "CSQ", "AF"):
        text = add_header_field(text, "INFO", name, ".", "String", description=description)
    for info in ("XCSQ=no;CSQ=G|stop gained,T|x;AF=1", "XCSQ=no", "CSQ=G|y"):
        text = text.replace(".\tGT", f"{info}\tGT", 1)
    settings = {"vcf": write_vcf(kind, tmp_path / "in", text)}
    with open_genotypes(Genotypes(**settings)) as source:
        assert source.get_annotation_fields() == {"CSQ": description}
    (calls,) = read_batches(settings, annotation_field="CSQ")
    assert calls.sites.annotation.to_pylist() == ["G|stop gained,T|x", "G|stop gained,T|x", None, "G|y"]


@pytest.mark.parametrize("kind", VCF_KINDS)
def test_standard_input(tmp_path, monkeypatch, tiny_buffers, kind):
    path = write_vcf(kind, tmp_path / "in", make_random_vcf(2, 300), block_size=997)
    for spans in (None, (Span("2", 150_000, 200_000),)):
        redirect_stdin(monkeypatch, Path(path).read_bytes())
        actual = read_dense({"vcf": "-"}, spans=spans, threads=2)
        assert_equal_genotypes(actual, read_dense({"vcf": path}, spans=spans))


def test_a_named_pipe_is_read_once(tmp_path):
    pipe_path = tmp_path / "pipe"
    os.mkfifo(pipe_path)
    writer = threading.Thread(target=pipe_path.write_text, args=[format_small_vcf("G 0/1 0/0")])
    writer.start()
    with open_genotypes(Genotypes(vcf=pipe_path)) as source:
        request = ReadRequest(np.arange(2))
        (calls,) = source.read(request, Workers())
        assert source.is_stream
        assert calls.progress is None
        for second_read in (source.read(request, Workers()), source.read_sites(Workers())):
            with pytest.raises(UsageError, match="pipe"):
                next(second_read)
    writer.join()
