"""The errors and warnings of a run in which little or nothing matches."""

import pytest

from rvsel.core.run_counts import Diagnostic
from rvsel.errors import DataError
from tests.support.genotype_writers import format_vcf_header, write_genotypes, write_vcf
from tests.support.stream_runner import StreamOutput, make_singleton_panel, open_region_stream, run_stream, write_file


@pytest.mark.parametrize("file_format", ["vcf", "vcf.gz"])
def test_an_input_without_records_is_an_error(tmp_path, file_format):
    genotypes = {"vcf": write_vcf(file_format, tmp_path / "a", format_vcf_header(["a", "b"]))}
    for settings in ({}, {"regions": write_file(tmp_path, "a.bed", "1 0 9 A\n")}, {"chunk": (1, 2)}):
        with pytest.raises(DataError, match="no records"):
            run_stream(genotypes, **settings).check_counts()


def test_a_run_in_which_no_variant_passes_the_filters_is_an_error(per_base_genotypes):
    with pytest.raises(DataError, match=r"none of the 130 variants passed the filters \(130 common\)"):
        run_stream(per_base_genotypes, max_maf=0.001).check_counts()


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("a.bed", "chr7 0 9 A\n", "The regions lie on 7; the genotypes have the contigs 1"),
        ("a.bed", "1 500 900 A\n", r"The genotypes begin with 1:1:A:G \(ID v0\)"),
        ("sets", "A rs1\nA rs2\n", "Not found: rs1, rs2. The genotypes begin with"),
        ("sets", "A 1 1 v1,v2,rs3\n", "Only 2 of the 3 variants.*Not found: rs3. The genotypes begin with 1:1:A:G"),
    ],
)
def test_a_mismatch_is_an_error_in_the_precheck_and_after_the_pass(
    tmp_path, per_base_genotypes, file_name, content, message
):
    path = write_file(tmp_path, file_name, content)
    with pytest.raises(DataError, match=message), open_region_stream(per_base_genotypes, regions=path) as stream:
        stream.run_site_precheck(allow_unmatched=False)
    vcf_genotypes = write_genotypes("vcf", tmp_path, make_singleton_panel(range(1, 131)))
    with pytest.raises(DataError, match=message):
        run_stream(vcf_genotypes, regions=path).check_counts()


@pytest.mark.parametrize(("matched_count", "allow_unmatched"), [(9, False), (1, True)])
def test_nine_matches_in_ten_suffice_and_fewer_need_allow_unmatched(
    tmp_path, per_base_genotypes, caplog, matched_count, allow_unmatched
):
    path = write_file(tmp_path, "sets", "".join(f"A v{k}\n" for k in [*range(matched_count), 999]))
    output = run_stream(per_base_genotypes, regions=path).check_counts(allow_unmatched)
    assert len(output.rows[0].variants) == matched_count
    assert "1 listed variants are not in the genotypes" in caplog.text


def test_an_empty_chunk_is_checked_together_with_the_others(per_base_genotypes):
    outputs = [run_stream(per_base_genotypes, chunk=(chunk_number, 3)) for chunk_number in (1, 2, 3)]
    assert sorted(bool(output.checkpoints) for output in outputs) == [False, False, True]
    assert len(sum(outputs, StreamOutput()).check_counts().rows) == 5


def test_one_empty_mask_gives_a_warning(per_base_genotypes, caplog):
    run_stream(per_base_genotypes, max_maf=(0.001, 0.1)).check_counts()
    assert "in the mask all_maf0.001" in caplog.text


@pytest.mark.parametrize(
    ("option", "content", "is_window_scan"),
    [("masks", "M all\n", True), ("regions", "A v1\n", False), ("anno", "v1 A LoF\n", False)],
)
def test_the_region_source_is_recorded_unless_the_regions_are_windows(
    tmp_path, per_base_genotypes, option, content, is_window_scan
):
    path = write_file(tmp_path, option, content)
    output = run_stream(per_base_genotypes, **{option: path})
    assert output.rows[0].name == ("1:1-50" if is_window_scan else "A")
    sources = output.checkpoints[-1].counts.get_diagnostics(Diagnostic.REGION_SOURCE)
    assert sources == ([] if is_window_scan else [path])
