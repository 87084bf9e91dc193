"""FILTER, FT, local alleles, haplotype dosages and non-finite numbers, in VCF text and in BCF."""

import numpy as np
import pytest
from numpy import nan

from rvsel.errors import DataError
from tests.support.genotype_cases import format_small_vcf
from tests.support.genotype_readers import assert_calls, assert_equal_genotypes, read_dense
from tests.support.genotype_writers import Panel, write_genotypes, write_vcf

REASON_BY_FILTER = {
    ".": "passed",
    "PASS": "passed",
    "PASS;GENOTYPED": "passed",
    "GENOTYPED;PASS": "passed",
    "GENOTYPED": "passed",
    "GENOTYPED_ONLY": "passed",
    "low": "failed_filter",
    "GENOTYPED;low": "failed_filter",
    "PASSED;low": "failed_filter",
}


def test_a_record_passes_if_its_filters_include_pass(read_encoded):
    text = format_small_vcf(*["G 0/1"] * len(REASON_BY_FILTER))
    for name in ("GENOTYPED", "GENOTYPED_ONLY", "PASSED"):
        text = text.replace("#CHROM", f'##FILTER=<ID={name},Description="x">\n#CHROM')
    for filter_text in REASON_BY_FILTER:
        text = text.replace("\t.\t.\t.\tGT", f"\t9\t{filter_text}\t.\tGT", 1)
    assert read_encoded(text).reasons == list(REASON_BY_FILTER.values())


def test_a_pvar_has_the_filter_rule_of_a_vcf(tmp_path):
    settings = write_genotypes("pgen", tmp_path, Panel(np.eye(len(REASON_BY_FILTER))))
    lines = [f"1\t{k}\t.\tA\tG\t{filter_text}\n" for k, filter_text in enumerate(REASON_BY_FILTER, 1)]
    (tmp_path / "panel.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\tFILTER\n" + "".join(lines))
    assert read_dense(settings).reasons == list(REASON_BY_FILTER.values())


def test_a_call_that_fails_ft_is_missing(read_encoded):
    text = format_small_vcf("G 0/1:PASS:1 0/1:low:1 0/0:q10;dp:0 0/1:.:1 0/1 1/1:FAIL:2", formats="GT:FT:DS")
    assert_calls(read_encoded(text, hard_calls=True), [[1, nan, nan, 1, 1, nan]])
    assert_calls(read_encoded(text, dosage=True), [[1, nan, nan, 1, 1, nan]])


def test_ft_applies_within_a_run_of_reference_calls_and_only_to_its_record(read_encoded):
    calls = ["0/0:low" if column in (70, 199) else "0/0:PASS" for column in range(200)]
    text = format_small_vcf(" ".join(["G", *calls]), formats="GT:FT")
    text += "1\t200\t.\tA\tG\t.\t.\t.\tGT" + "\t0/0" * 200 + "\n"
    assert np.argwhere(np.isnan(read_encoded(text).doses)).tolist() == [[70, 0], [199, 0]]


@pytest.mark.parametrize("spelling", ["nan", "NaN", "-nan", "+NAN"])
def test_nan_is_a_missing_value(read_encoded, spelling):
    records = ("G ./.:X 0/1:X 0/0:0.5", "G,T ./.:X,X 0/2:X 0/0:X,0.5")
    text = format_small_vcf(*(record.replace("X", spelling) for record in records), formats="GT:DS")
    assert_calls(read_encoded(text, dosage=True), [[nan, 1, 0.5], [nan, 0, 0], [nan, 1, 0.5]])


def test_non_finite_qualities_and_words_that_resemble_them(tmp_path):
    def read_call(call):
        text = format_small_vcf(f"G {call}", formats="GT:GQ:DS")
        return read_dense({"vcf": write_vcf("vcf", tmp_path / "in", text), "dosage": True, "min_gq": 20})

    for quality in ("nan", "inf", "+Infinity"):
        assert_calls(read_call(f"0/1:{quality}:1"), [[1]])
    for call in ("0/1:-inf:1", "0/1:nano:1", "0/1:30:na", "0/1:30:1nan", "0/1:30:inf"):
        with pytest.raises(DataError, match="the record at 1:100"):
            read_call(call)


@pytest.mark.parametrize("list_key", ["LA", "LAA"])
def test_local_genotypes_equal_the_global_ones(read_encoded, list_key):
    rng = np.random.default_rng(0)
    global_records = []
    local_records = []
    for major_allele in (0, 0, 1, 3):
        global_calls = []
        local_calls = []
        for _ in range(150):
            alleles = rng.integers(4, size=rng.integers(1, 3)).tolist() if rng.random() < 0.2 else [major_allele] * 2
            listed = [0, *sorted(set(alleles) - {0})]
            list_text = ",".join(map(str, listed if list_key == "LA" else listed[1:])) or "."
            global_calls.append("/".join(map(str, alleles)))
            local_calls.append("|".join(str(listed.index(allele)) for allele in alleles) + ":" + list_text)
        global_records.append(" ".join(["G,T,C", *global_calls, "./."]))
        local_records.append(" ".join(["G,T,C", *local_calls, "./.:."]))
    expected = read_encoded(format_small_vcf(*global_records))
    assert_equal_genotypes(read_encoded(format_small_vcf(*local_records, formats=f"LGT:{list_key}")), expected)


def test_lgt_needs_its_list_only_with_several_alts(read_encoded):
    assert_calls(read_encoded(format_small_vcf("G 0/1 1/1", formats="LGT")), [[1, 2]])
    assert_calls(read_encoded(format_small_vcf("G,T 0/2:0/1", formats="GT:LGT")), [[0], [1]])
    with pytest.raises(DataError, match="sample column 2, has an LGT with an allele that neither LA nor LAA lists"):
        read_encoded(format_small_vcf("G,T 0/0 0/1", formats="LGT"))


def test_haplotype_dosages_stand_in_for_ds(read_encoded, caplog):
    text = format_small_vcf("G 0,0 0,0 0,0.25 0.5,0.75 0.25 .", formats="HDS")
    assert_calls(read_encoded(text, dosage=True), [[0, 0, 0.25, 1.25, 0.5, nan]], [[2, 2, 2, 2, 1, 0]])
    assert not caplog.messages
    with pytest.raises(DataError, match="Give --dosage"):
        read_encoded(text)
    text = format_small_vcf("G 0|0:0.25,0 0|1:. 0|1:0.25,.", formats="GT:HDS")
    assert_calls(read_encoded(text, dosage=True), [[0.25, 1, 1]])
    assert_calls(read_encoded(text), [[0, 1, 1]])
    assert "Choose --dosage or --hard-calls" in caplog.text


@pytest.mark.parametrize(
    ("record", "message"),
    [("G 1.5,0", "HDS above 1"), ("G,T 0,1", "several ALTs"), ("G 0,0,1", "ploidy above 2"), ("G 0,-1", "negative")],
)
def test_invalid_haplotype_dosages_are_rejected(read_encoded, record, message):
    with pytest.raises(DataError, match=message):
        read_encoded(format_small_vcf(record, formats="HDS"), dosage=True)
