import numpy as np
import pytest
from numpy import nan

from rvsel.core.samples import FEMALE, MALE, UNKNOWN_SEX
from rvsel.core.variants import join_variants
from rvsel.errors import DataError
from rvsel.genotypes.filters import VariantFilter
from rvsel.settings.genotypes import Filters
from tests.support.genotype_cases import format_small_vcf, make_random_panel
from tests.support.genotype_oracles import assert_filter_matches_reference
from tests.support.genotype_readers import assert_equal_genotypes, convert_to_dense, read_batches, read_dense
from tests.support.genotype_writers import Panel, format_vcf, write_genotypes, write_vcf

SEX = np.array([MALE, MALE, MALE, FEMALE, FEMALE, UNKNOWN_SEX], np.uint8)


def count_alleles(settings, sex=SEX, **filter_settings):
    """Return the MAC and the number of called alleles of each variant that passes the filters."""
    variant_filter = VariantFilter(Filters(**filter_settings))
    variants = join_variants([variant_filter.filter_calls(calls).variants for calls in read_batches(settings, sex=sex)])
    return variants.mac.tolist(), (variants.mac / variants.maf).round().tolist()


@pytest.mark.parametrize("kind", ["vcf", "bcf", "bed", "pgen", "bgen"])
def test_x_is_the_same_in_every_format(tmp_path, kind):
    haploid_text = format_small_vcf("G 1 0 . 0/1 0/0 0/0").replace("\n1\t100", "\nX\t5000000").replace("ID=1>", "ID=X>")
    haploid_settings = {"vcf": write_vcf("bcf", tmp_path / "haploid", haploid_text)}
    diploid_panel = Panel(np.array([[2, 0, nan, 1, 0, 0]]).T, contig="X", position=5_000_000, id=".")
    diploid_settings = write_genotypes(kind, tmp_path, diploid_panel)
    assert_equal_genotypes(read_dense(diploid_settings, sex=SEX), read_dense(haploid_settings, sex=SEX))
    assert count_alleles(diploid_settings, max_missing=1) == ([2], [8])
    assert count_alleles(haploid_settings, sex=None, max_missing=1) == ([2], [8])


@pytest.mark.parametrize(
    ("build", "bounds"),
    [
        ("GRCh37", (60_001, 2_699_520, 154_931_044, 155_260_560)),
        ("hg38", (10_001, 2_781_479, 155_701_383, 156_030_895)),
    ],
)
def test_pseudoautosomal_bounds_are_exact(tmp_path, build, bounds):
    position = np.repeat(bounds, 2) + np.tile([-1, 0, 0, 1], 2)
    panel = Panel(np.outer([2, 0, 0, 0, 0, 0], np.ones(8)), contig="23", position=position)
    settings = write_genotypes("bed", tmp_path, panel)
    assert count_alleles(settings | {"build": build}) == ([1, 2, 2, 1] * 2, [9, 12, 12, 9] * 2)
    assert count_alleles(settings | {"build": "none"}) == ([2] * 8, [12] * 8)


def test_without_a_build_the_pseudoautosomal_regions_of_both_builds_are_diploid(tmp_path, caplog):
    position = [20_000, 2_700_000, 155_000_000, 156_000_000]
    panel = Panel(np.outer([1, 0, 0, 0, 0, 0], np.ones(4)), contig="chrX", position=position)
    assert count_alleles(write_genotypes("bed", tmp_path, panel)) == ([1] * 4, [12] * 4)
    assert len(caplog.messages) == 1
    assert "Give --build" in caplog.text


def test_a_heterozygous_male_call_is_missing_unless_it_is_a_dosage(tmp_path, tiny_buffers, caplog):
    doses = np.outer([1, 0, 0, 1, 0, 0], np.ones(40))
    site_fields = {"contig": "X", "position": 5_000_000 + np.arange(40)}
    actual = read_dense(write_genotypes("bed", tmp_path, Panel(doses, **site_fields)), sex=SEX)
    np.testing.assert_array_equal(actual.doses[:, 0], [nan, 0, 0, 1, 0, 0])
    assert len(caplog.messages) == 1
    assert "read as missing" in caplog.text
    doses[1] = 0.5
    mac, _ = count_alleles(write_genotypes("pgen", tmp_path, Panel(doses, **site_fields)))
    assert mac[0] == 1.75


def test_females_have_no_y_and_do_not_count_as_missing(tmp_path):
    panel = Panel(np.array([[2, 0, 0, nan, 2, 0], [0, 2, 2, 0, 0, 2]]).T, contig="24")
    settings = write_genotypes("bed", tmp_path, panel)
    assert count_alleles(settings, max_missing=0) == ([1, 1], [4, 4])
    np.testing.assert_array_equal(read_dense(settings, sex=SEX).doses[3:5], nan)


def test_mitochondria_are_haploid_in_every_sample(tmp_path):
    panel = Panel(np.array([[2, 0, 0, 1, 0, 0]]).T, contig="chrM")
    assert count_alleles(write_genotypes("bed", tmp_path, panel), sex=None) == ([1.5], [6])


@pytest.mark.parametrize(("contig", "ploidy_by_sex"), [("X", [2, 1, 2]), ("Y", [1, 1, 0])])
def test_matches_a_dense_reference(tmp_path, tiny_buffers, contig, ploidy_by_sex):
    panel = make_random_panel(0, 60, 80, contig=contig)
    sex = np.random.default_rng(0).integers(3, size=60).astype(np.uint8)
    batches = read_batches(write_genotypes("bed", tmp_path, panel), sex=sex, max_maf=0.01, min_member_count=60)
    sample_ploidy = np.array(ploidy_by_sex)[sex][:, None]
    is_missing = np.isnan(panel.doses) | ((sample_ploidy == 1) & (panel.doses == 1))
    expected_ploidy = np.where(is_missing, 0, sample_ploidy)
    actual = convert_to_dense(batches)
    np.testing.assert_array_equal(actual.ploidy, expected_ploidy)
    np.testing.assert_array_equal(actual.doses, np.where(expected_ploidy > 0, panel.doses, nan))
    for calls in batches:
        assert_filter_matches_reference(calls, np.arange(10, 55), Filters(max_maf=0.5, max_missing=1))


@pytest.mark.parametrize(("length", "expected_mac"), [(155_270_560, [1, 2]), (156_040_895, [2, 1])])
def test_the_length_of_x_in_the_header_gives_the_build(tmp_path, caplog, length, expected_mac):
    panel = Panel(np.outer([2, 0, 0, 0, 0, 0], [1, 1]), contig="chrX", position=[2_700_000, 155_000_000])
    text = format_vcf(panel).replace("ID=chrX", f"ID=chrX,length={length}")
    assert count_alleles({"vcf": write_vcf("vcf", tmp_path / "in", text)})[0] == expected_mac
    assert not caplog.messages


@pytest.mark.parametrize("kind", ["vcf", "bed"])
@pytest.mark.parametrize("contigs", [["23", "24", "26", "27"], ["23", "24", "25", "MT"]], ids=",".join)
def test_the_contigs_of_another_species_are_autosomes(tmp_path, kind, contigs):
    panel = Panel(np.outer([2, 0, 0, 1, 0, 0], np.ones(4)), contig=contigs, position=5_000_000)
    _, allele_counts = count_alleles(write_genotypes(kind, tmp_path, panel))
    assert allele_counts == [6 if contig == "MT" else 12 for contig in contigs]


def test_the_chromosome_set_of_plink2_gives_the_autosomes(tmp_path):
    settings = write_genotypes("pgen", tmp_path, Panel([[1], [0], [0], [1], [0], [0]], contig="24"))
    pvar_path = tmp_path / "panel.pvar"
    pvar_path.write_text("##chrSet=<ID=1,autosomePairCt=29,X,Y,M>\n" + pvar_path.read_text())
    assert count_alleles(settings) == ([2], [12])


def test_the_error_for_two_spellings_of_a_contig_names_both(tmp_path):
    settings = write_genotypes("bed", tmp_path, Panel(np.eye(3), contig=["chr1", "2", "1"]))
    with pytest.raises(DataError, match="Contigs chr1 and 1 are read as one chromosome"):
        read_dense(settings)
