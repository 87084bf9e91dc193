import errno
import sys
from itertools import combinations

import numpy as np
import pytest

from rvsel import analyse_region
from rvsel.errors import DataError, UsageError
from rvsel.postprocessing import finalize
from rvsel.reporting import build
from rvsel.reporting.build import report
from rvsel.results.results import open_results
from rvsel.settings.methods import Forward
from rvsel.settings.report import Report
from rvsel.settings.run import Run
from tests.support.report_runs import (
    DEMO,
    MARKUP_GENE,
    decode_rows,
    make_demo_run,
    make_tiled_run,
    read_page_data,
    read_page_without_scripts,
    read_tsv,
)


def write_page(prefix, **options):
    page_path, *_ = report(prefix, Report(**options))
    return page_path


def test_summary_names_the_causal_genes(demo):
    assert report(demo) == report(f"{demo}.store") == [demo.with_suffix(".html")]
    text = read_page_without_scripts(demo.with_suffix(".html"))
    assert "trait: 3 regions of 20: GENE15, GENE10 and GENE1." in text
    assert "299 variants with a frequency up to 1%, in 20 genes or sets" in text
    assert str(DEMO.parent) not in text


def test_embedded_regions_match_the_regions_table(demo):
    expected = {row["region"]: row for row in read_tsv(f"{demo}.regions.tsv") if row["rule"] == "auto"}
    rows = decode_rows(read_page_data(write_page(demo))["traits"][0]["rows"])
    assert [row["region"] for row in rows] == sorted(expected, key=lambda name: float(expected[name]["p_region"]))
    for row in rows:
        for name in ("p_skat", "p_region", "q_value"):
            assert 10 ** -row[name] == pytest.approx(float(expected[row["region"]][name]), rel=1e-3, abs=0)


def test_embedded_top_regions_match_the_variants_and_paths_tables(demo):
    details = read_page_data(write_page(demo))["top"]
    passed = {row["region"] for row in read_tsv(f"{demo}.variants.tsv")}
    assert {detail["region"]["region"][0] for detail in details} == passed >= {"GENE1", "GENE10", "GENE15"}
    for detail in details:
        [region] = detail["region"]["region"]
        region_variants = [row for row in read_tsv(f"{demo}.variants.tsv") if row["region"] == region]
        for rule, selection in zip(("auto", "fixed"), detail["choices"], strict=True):
            expected = [row for row in region_variants if row["rule"] == rule]
            assert detail["variants"]["variant"] == [row["variant"] for row in expected]
            for name in ("beta", "se", "pip", "carriers"):
                assert detail["variants"][name] == pytest.approx([float(row[name]) for row in expected], rel=1e-3)
            expected_roles = {index: row["role"] for index, row in enumerate(expected) if row["role"] != "none"}
            assert {row["variant"]: row["role"] for row in decode_rows(selection)} == expected_roles
        expected_path = [row["variant"] for row in read_tsv(f"{demo}.paths.tsv") if row["region"] == region]
        assert detail["path"]["variant"] == expected_path


def test_overlapping_significant_windows_form_one_locus(windows):
    expected = []
    for row in read_tsv(f"{windows}.regions.tsv"):
        if row["significant"] != "yes":
            continue
        if not expected or int(row["start"]) > expected[-1]["end"]:
            expected.append({"start": int(row["start"]), "n_regions": 0})
        expected[-1]["end"] = int(row["end"])
        expected[-1]["n_regions"] += 1
    data = read_page_data(write_page(windows))
    loci = decode_rows(data["traits"][0]["loci"])
    actual = [{key: locus[key] for key in ("start", "end", "n_regions")} for locus in loci]
    assert sorted(actual, key=lambda locus: locus["start"]) == expected
    assert len(expected) == 3 < sum(locus["n_regions"] for locus in loci)

    tops = [decode_rows(detail["region"])[0] for detail in data["top"]]
    assert [top["region"] for top in tops if top["significant"]] == [locus["region"] for locus in loci]
    for first, second in combinations(tops, 2):
        assert first["start"] > second["end"] or second["start"] > first["end"]


def test_window_scan_with_a_mask_file_is_reported_as_windows(windows, tmp_path):
    masks_path = tmp_path / "masks"
    masks_path.write_text("M all\n")
    prefix = make_demo_run(tmp_path / "run", Forward(max_resamples=0), window=10, step=5, masks=masks_path)
    page_path = write_page(prefix)
    text = read_page_without_scripts(page_path)
    assert "Variants were grouped into windows of 10 variants, moved by 5, under the mask M." in text
    assert "genes or sets" not in text

    data = read_page_data(page_path)
    expected_data = read_page_data(write_page(windows))
    assert data["has_windows"] is True
    assert [top["region"]["region"] for top in data["top"]] == [top["region"]["region"] for top in expected_data["top"]]


def test_region_from_arrays_is_not_reported_as_windows(tmp_path):
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.004, (1000, 6))
    trait = 3 * doses[:, 0] + rng.normal(size=1000)
    analyse_region(Forward(max_resamples=0), doses, trait, Run(out=str(tmp_path / "run")))
    page_path = write_page(tmp_path / "run")
    assert read_page_data(page_path)["has_windows"] is False
    assert "trait: region, the only region tested." in read_page_without_scripts(page_path)


def test_top_limits_the_details_but_each_trait_keeps_its_best_region(small_cells, tmp_path):
    def list_detail_traits(top):
        data = read_page_data(write_page(small_cells, out=tmp_path / "a", top=top))
        return [detail["trait"] for detail in data["top"]]

    assert list_detail_traits(0) == []
    assert sorted(list_detail_traits(1)) == [0, 1]
    assert len(list_detail_traits(5)) == 5


def test_no_sample_is_named_and_markup_is_escaped(small_cells):
    assert "PERSON0" in (small_cells.parent / "forward.carriers.tsv").read_text()
    page_path = write_page(small_cells)
    text = read_page_without_scripts(page_path).replace("ONE_PERSON", "")
    assert "PERSON" not in text
    assert "Adjusted for proband." in text
    assert not any(markup in text for markup in ("<img", "<!--", "<b>", "<i>"))
    assert MARKUP_GENE in read_page_data(page_path)["traits"][0]["rows"]["region"]


def test_warnings_cover_settings_and_regions(small_cells):
    text = read_page_without_scripts(write_page(small_cells))
    assert "With --transform none" in text
    assert "the signal rests on one variant with under 5 carriers" in text


def test_single_gene_is_not_described_as_a_scan(tmp_path):
    prefix = make_demo_run(tmp_path / "run", Forward(max_resamples=0), regions=f"{DEMO}.genes.bed", gene="GENE1")
    text = read_page_without_scripts(write_page(prefix))
    assert "trait: GENE1, the only region tested." in text
    assert "no correction for other genes" in text


@pytest.mark.parametrize(("probability", "has_warning"), [(0.0, True), (0.4, True), (0.6, False)])
def test_significant_region_that_is_probably_null_has_a_warning(tmp_path, monkeypatch, probability, has_warning):
    prefix = make_demo_run(tmp_path / "run", Forward(max_resamples=0, finemap="region"))
    monkeypatch.setattr(finalize, "compute_association_probability", lambda *_: (probability, 1.0))
    text = read_page_without_scripts(write_page(prefix))
    assert ("GENE15, GENE10 and GENE1: more likely null" in text) == has_warning


def test_withheld_regions_are_not_counted_as_null(small_cells, tmp_path):
    text = read_page_without_scripts(write_page(small_cells, out=tmp_path / "a", min_cell=5))
    assert " of 4 shown: " in text


def test_downsampled_plots_of_a_large_scan_match_the_full_table(separate_windows, tmp_path):
    region_count = 44_000
    prefix = make_tiled_run(separate_windows, tmp_path / "large", region_count)
    expected = np.sort(open_results(prefix).regions["neg_log10_p"].to_numpy())[::-1]
    trait = read_page_data(write_page(prefix))["traits"][0]
    table_values = trait["rows"]["p_region"]
    assert trait["n_markers"] < len(table_values) < trait["n_rows"] == region_count
    assert table_values == pytest.approx(expected[: len(table_values)], abs=1e-4)
    assert max(trait["bars"]["high"]) == pytest.approx(expected[trait["n_markers"]], abs=0.01)
    quantiles = 10 ** -np.array(trait["qq"]["expected"])
    ranks = np.rint((region_count + 1) * quantiles).astype(int).clip(1, region_count)
    assert trait["qq"]["observed"]["p_region"] == pytest.approx(expected[ranks - 1], abs=0.01)


def test_chunk_is_rejected(tmp_path):
    prefix = make_demo_run(tmp_path / "part", Forward(max_resamples=0), run={"chunk": "1/1"})
    with pytest.raises(DataError, match=r"chunk 1 of 1.*rvsel merge"):
        report(prefix)
    assert not list(tmp_path.glob("*.html"))


def test_failure_leaves_the_earlier_report_and_no_temporary_file(demo, tmp_path, monkeypatch):
    [page_path] = report(demo, Report(out=tmp_path / "new" / "a.html"))
    original_bytes = page_path.read_bytes()

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(build, "render_page", raise_disk_full)
    with pytest.raises(DataError, match=r"Cannot write .*a\.html: No space"):
        report(demo, Report(out=tmp_path / "new" / "a", min_cell=5))
    assert list(page_path.parent.iterdir()) == [page_path]
    assert page_path.read_bytes() == original_bytes


def test_errors_name_a_remedy(demo, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="Give the prefix"):
        report(tmp_path / "nothing")
    with pytest.raises(DataError, match="Choose another --out"):
        report(demo, Report(out=f"{demo}.store/inside"))
    for invalid_options in ({"min_cell": 1}, {"top": -1}, {"top": 201}, {"out": "directory/"}, {"out": ""}):
        with pytest.raises(UsageError):
            Report(**invalid_options)
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(UsageError, match=r"\[report\]"):
        report(demo)
