import gzip

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.variants import join_variants
from rvsel.errors import DataError
from rvsel.genotypes.calls import FILTER_REASONS
from rvsel.genotypes.filters import VariantFilter
from rvsel.settings.genotypes import Filters
from tests.support.genotype_cases import format_small_vcf, make_edge_case_panels, make_random_panel, make_random_vcf
from tests.support.genotype_oracles import assert_equal_arrays, assert_filter_matches_reference, list_variant_arrays
from tests.support.genotype_readers import read_batches
from tests.support.genotype_writers import FORMATS, Panel, write_genotypes, write_vcf

EDGE_CASE_PANELS = make_edge_case_panels()


def collect_reasons(settings, variant_filter):
    return [
        FILTER_REASONS[reason]
        for calls in read_batches(settings)
        for reason in variant_filter.filter_calls(calls).reason
    ]


@pytest.mark.parametrize("panel", EDGE_CASE_PANELS.values(), ids=EDGE_CASE_PANELS)
@pytest.mark.parametrize("max_maf", [0.05, (0.01, 0.5)])
def test_matches_the_reference_on_edge_cases(tmp_path, panel, max_maf):
    for calls in read_batches(write_genotypes("bed", tmp_path, panel)):
        for members in (None, np.arange(0, calls.sample_count, 3)):
            assert_filter_matches_reference(calls, members, Filters(max_maf=max_maf, max_missing=0.4))


@pytest.mark.parametrize("seed", range(3))
def test_matches_the_reference_on_haploid_calls(tmp_path, seed):
    for calls in read_batches({"vcf": write_vcf("vcf", tmp_path / "in", make_random_vcf(seed))}):
        for members in (None, np.arange(5, 60, 2)):
            assert_filter_matches_reference(calls, members, Filters(max_maf=0.3, min_mac=2))


def test_matches_the_reference_on_dosages(tmp_path):
    noise = np.random.default_rng(0).choice([0, 0, 0.003, 0.3], (80, 50))
    doses = np.abs(make_random_panel(4, 80, 50).doses - noise)
    (calls,) = read_batches(write_genotypes("vcf", tmp_path, Panel(doses)))
    assert_filter_matches_reference(calls, np.arange(7, 80), Filters(max_maf=0.5))


def test_every_format_and_either_allele_order_give_identical_arrays(tmp_path):
    panel = make_random_panel(9, 211, 120)
    results = []
    for kind in (*FORMATS, "bgen"):
        for is_swapped in (False, True):
            (calls,) = read_batches(write_genotypes(kind, tmp_path, panel.swap_alleles() if is_swapped else panel))
            variants = VariantFilter(Filters(max_maf=0.45)).filter_calls(calls, np.arange(3, 200)).variants
            alt_is_minor, *other_arrays = list_variant_arrays(variants)
            results.append([alt_is_minor ^ is_swapped, *other_arrays])
            assert_equal_arrays(results[-1], results[0])
    assert len(variants) > 40


@pytest.mark.parametrize("kind", ["vcf", "bcf", "bed", "pgen", "bgen"])
def test_omitting_common_variants_changes_no_result(tmp_path, kind):
    doses = make_random_panel(2, 200, 60).doses
    # MACs at and around the threshold, with the carriers among the samples that a subset of members can exclude.
    for carrier_count in range(35):
        doses[:, carrier_count] = 2 * (np.arange(200) < carrier_count)
    settings = write_genotypes(kind, tmp_path, Panel(doses))
    (all_calls,) = read_batches(settings)
    (rare_calls,) = read_batches(settings, max_maf=0.05, min_member_count=180)
    mac = np.minimum(np.nansum(doses, axis=0), np.nansum(2 - doses, axis=0))
    np.testing.assert_array_equal(rare_calls.entries.is_common, mac > 2 * 20 + 0.05 * 2 * 180)
    assert not np.diff(rare_calls.entries.start)[rare_calls.entries.is_common].any()

    variant_filter = VariantFilter(Filters(max_maf=0.05))
    random_members = np.sort(np.random.default_rng(0).permutation(200)[:185])
    for members in (None, np.arange(20, 200), random_members):
        expected = variant_filter.filter_calls(all_calls, members)
        actual = variant_filter.filter_calls(rare_calls, members)
        assert_equal_arrays([actual.reason], [expected.reason])
        assert_equal_arrays(list_variant_arrays(actual.variants), list_variant_arrays(expected.variants))


def test_thresholds_are_inclusive(tmp_path):
    doses = np.zeros((100, 5))
    for column, carrier_count in enumerate([14, 15, 2, 2, 1]):
        doses[:carrier_count, column] = 1
    doses[-29:, 2] = np.nan
    doses[-30:, 3] = np.nan
    variant_filter = VariantFilter(Filters(max_maf=0.07, min_mac=2, max_missing=0.29))
    expected = ["passed", "common", "passed", "missing_calls", "low_mac"]
    assert collect_reasons(write_genotypes("bed", tmp_path, Panel(doses)), variant_filter) == expected

    path = write_vcf("vcf", tmp_path / "in", format_small_vcf("G" + " 0.1" * 10, "G" + " 0.0999" * 10, formats="DS"))
    assert collect_reasons({"vcf": path, "dosage": True}, VariantFilter(Filters())) == ["passed", "low_mac"]


def test_extract_exclude_and_conditioned(tmp_path):
    ids = ["rs1", "rs2;rs3", ".", ".", ".", "rs6", "rs7", "."]
    alt = ["G", "G", "G", "G", "AT", "G", "G", "G"]
    settings = write_genotypes("vcf", tmp_path, Panel(np.eye(8), contig="chr7", id=ids, alt=alt))
    list_text = "\ufeffrs1\r\n# a note\n\nrs3 more\n7:300:A:G\nchr7:400:G:A\n7:500:AT:A\nrs6\n.\n"
    (tmp_path / "extract").write_text(list_text)
    (tmp_path / "exclude.gz").write_bytes(gzip.compress(b"rs6"))
    filters = Filters(extract=tmp_path / "extract", exclude=tmp_path / "exclude.gz")
    variant_filter = VariantFilter(filters, conditioned_names=pa.array(["chr7:700:A:G"]))
    expected = [*["passed"] * 4, "not_extracted", "excluded", "conditioned", "not_extracted"]
    assert collect_reasons(settings, variant_filter) == expected


@pytest.mark.parametrize(
    ("name", "listed_column"),
    [
        ("1:100_A/C", 0),
        ("chr1:100_C/A", 0),
        ("1-100-A-C", 0),
        ("1_100_A_C_b38", 0),
        ("1:200_A/AT", 1),
        ("1:200_AT/A", None),  # a different indel
        ("1:300:A:I_5", 2),
        ("1:400:A:<DEL>", 3),
        ("1:500:A:A]2:7]", 4),
        ("2_9_A_C", 5),  # an ID
    ],
)
def test_syntax_of_listed_names(tmp_path, name, listed_column):
    alt = ["C", "AT", "I_5", "<DEL>", "A]2:7]", "C"]
    settings = write_genotypes("bed", tmp_path, Panel(np.eye(6), contig="chr1", id=[*"abcde", "2_9_A_C"], alt=alt))
    list_path = tmp_path / "list"
    list_path.write_text(name + "\n")
    is_listed = np.arange(6) == listed_column
    extract_reasons = collect_reasons(settings, VariantFilter(Filters(extract=list_path)))
    exclude_reasons = collect_reasons(settings, VariantFilter(Filters(exclude=list_path)))
    assert extract_reasons == np.where(is_listed, "passed", "not_extracted").tolist()
    assert exclude_reasons == np.where(is_listed, "excluded", "passed").tolist()


@pytest.mark.parametrize("list_text", ["rs1\rrs3\r", '"rs1"\n"rs3"\n', "rs1,,\nrs3,,\n", " rs1\xa0\nrs3;\n"])
def test_a_list_exported_from_a_spreadsheet_or_r(tmp_path, list_text):
    (tmp_path / "list").write_text(list_text)
    settings = write_genotypes("bed", tmp_path, Panel(np.eye(3), id=["rs1", "rs2", "rs3"]))
    variant_filter = VariantFilter(Filters(exclude=tmp_path / "list"))
    assert collect_reasons(settings, variant_filter) == ["excluded", "passed", "excluded"]


def test_a_list_that_is_empty_or_matches_nothing(tmp_path, caplog):
    (tmp_path / "list").write_text("\n")
    with pytest.raises(DataError, match="list lists no variants"):
        VariantFilter(Filters(extract=tmp_path / "list"))
    (tmp_path / "list").write_text("1|100|A|G\n")
    variant_filter = VariantFilter(Filters(exclude=tmp_path / "list"))
    assert collect_reasons(write_genotypes("bed", tmp_path, Panel(np.eye(2))), variant_filter) == ["passed", "passed"]
    variant_filter.warn_unmatched_lists()
    assert "starts with '1|100|A|G'" in caplog.text


def test_splitting_and_joining_variants_restores_them(tmp_path):
    (calls,) = read_batches(write_genotypes("bed", tmp_path, make_random_panel(0, 50, 40)))
    variants = VariantFilter(Filters()).filter_calls(calls).variants
    joined = join_variants([variants.take(rows) for rows in np.split(np.arange(len(variants)), [3, 3, 9])])
    assert joined.sites.format_names() == variants.sites.format_names()
    assert_equal_arrays(list_variant_arrays(joined), list_variant_arrays(variants))
