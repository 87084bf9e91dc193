"""The scale of a haploid dosage in a VCF comes from the file or from --haploid-dosage."""

import numpy as np
import pytest

from rvsel.core.samples import FEMALE, MALE, UNKNOWN_SEX
from rvsel.errors import DataError, UsageError
from tests.support.genotype_cases import format_small_vcf
from tests.support.genotype_readers import assert_calls

SEX = np.array([MALE, MALE, FEMALE], np.uint8)


def format_dosage_vcf(*records, formats="DS", contig="X", offset=5_000_000):
    return format_small_vcf(*records, formats=formats, contig=contig, offset=offset)


@pytest.mark.parametrize("sex", [SEX, None], ids=["known sex", "unknown sex"])
def test_a_missing_haploid_gt_has_a_haploid_dosage(read_encoded, sex):
    text = format_dosage_vcf("G .:0.75 .:0 ./.:0.75", formats="GT:DS")
    assert_calls(read_encoded(text, sex, dosage=True), [[1.5, 0, 0.75]], [[1, 1, 2]])


def test_a_single_dot_is_diploid_where_nothing_is_haploid(read_encoded):
    text = format_dosage_vcf("G .:0.5 0/0:0 .:1.5", "G .:0.5 0:0 1:1", formats="GT:DS", contig="1")
    assert_calls(read_encoded(text, dosage=True), [[0.5, 0, 1.5], [1, 0, 2]], [[2, 2, 2], [1, 1, 1]])
    text = format_dosage_vcf("G .:0.5 0:0 .:1.5", formats="GT:DS")
    assert_calls(read_encoded(text, SEX, dosage=True), [[1, 0, 1.5]], [[1, 1, 2]])


@pytest.mark.parametrize("call", ["1:1.5", ".:1.5"])
def test_a_haploid_dosage_above_one_needs_the_option(read_encoded, call):
    text = format_dosage_vcf(f"G {call} 0:0.5 0/1:1", formats="GT:DS")
    with pytest.raises(DataError, match=r"X:5000100.*--haploid-dosage 0-2"):
        read_encoded(text, SEX, dosage=True)
    assert_calls(read_encoded(text, SEX, dosage=True, haploid_dosage="0-2"), [[1.5, 0.5, 1]], [[1, 1, 2]])


@pytest.mark.parametrize("contig", ["X", "23", "chrY", "MT"])
@pytest.mark.parametrize("sex", [SEX, None], ids=["known sex", "unknown sex"])
def test_ds_without_gt_needs_the_option(read_encoded, contig, sex):
    with pytest.raises(UsageError, match=f"{contig}:5000100 has DS without GT.*--haploid-dosage 0-1"):
        read_encoded(format_dosage_vcf("G 1 0 0", contig=contig), sex, dosage=True, build="GRCh38")


@pytest.mark.parametrize(("scale", "male_factor"), [("0-1", 0.5), ("0-2", 1)])
def test_both_scales_give_the_same_doses(read_encoded, tiny_buffers, scale, male_factor):
    rng = np.random.default_rng(0)
    sex = rng.choice([MALE, FEMALE], 120).astype(np.uint8)
    doses = rng.integers(9, size=(12, 120)) / 4 * (rng.random((12, 120)) < 0.1)
    doses[::2] = 2 - doses[::2]  # REF is the minor allele
    written = np.where(sex == MALE, male_factor * doses, doses)
    text = format_dosage_vcf(*(" ".join(["G", *map(str, row)]) for row in written))
    actual = read_encoded(text, sex, dosage=True, haploid_dosage=scale)
    assert_calls(actual, doses, np.tile(np.where(sex == MALE, 1, 2), (12, 1)))


def test_diploid_dosages_and_hds_need_no_option(read_encoded):
    assert_calls(read_encoded(format_dosage_vcf("G 0 0 1.5"), SEX, dosage=True), [[0, 0, 1.5]])
    assert_calls(read_encoded(format_dosage_vcf("G 1 0 1", offset=100_000), SEX, dosage=True), [[1, 0, 1]])
    assert_calls(read_encoded(format_dosage_vcf("G 1 0 1"), SEX, dosage=True, build="none"), [[1, 0, 1]])
    text = format_dosage_vcf("G 0.5:0.5 0:0 0.5:0.25,0.25", formats="DS:HDS")
    assert_calls(read_encoded(text, SEX, dosage=True), [[1, 0, 0.5]], [[1, 1, 2]])


@pytest.mark.parametrize(("first_sex", "offset"), [(UNKNOWN_SEX, 5_000_000), (MALE, 2_700_000)], ids=["sex", "build"])
def test_the_scale_to_one_needs_a_known_ploidy(read_encoded, first_sex, offset):
    sex = np.array([first_sex, MALE, FEMALE], np.uint8)
    with pytest.raises(UsageError, match="ploidy is unknown"):
        read_encoded(format_dosage_vcf("G 1 0 0", offset=offset), sex, dosage=True, haploid_dosage="0-1")
