"""The report of a run with `--finemap locus`."""

from pathlib import Path

import pytest

from rvsel import Forward, Pset, Report, report
from rvsel.api.merge import merge
from tests.support.explained_cohort import (
    COMMON_CAUSE,
    OUTSIDE_DUPLICATE,
    RARE_CAUSE,
    TRIPLETON_CAUSE,
    scan_explained_cohort,
)
from tests.support.report_runs import decode_rows, read_page_data, read_page_without_scripts, read_tsv


def get_position(variant):
    return int(variant.split(":")[1])


def export_report(prefix, directory, min_cell):
    """Return the page's path, the exported regions by name, and the exported variants."""
    page_path, regions_path, variants_path = report(prefix, Report(out=directory / "public", min_cell=min_cell))
    return page_path, {row["region"]: row for row in read_tsv(regions_path)}, read_tsv(variants_path)


def test_page_has_the_signals_and_the_regions_that_they_explain(explained):
    [page_path] = report(explained)
    data = read_page_data(page_path)
    [trait] = data["traits"]
    assert next(iter(data["tests"])) == "p_region"
    expected = sorted(read_tsv(f"{explained}.signals.tsv"), key=lambda row: float(row["p_value"]))
    signals = decode_rows(trait["signals"])
    for name in ("lead_variant", "frequency_class", "direction"):
        assert [signal[name] for signal in signals] == [row[name] for row in expected]
    explained_counts = {get_position(signal["lead_variant"]): signal["n_explained"] for signal in signals}
    explaining = [row["explained_by"] for row in read_tsv(f"{explained}.regions.tsv") if row["status"] == "explained"]
    positions = [get_position(name) for name in ",".join(explaining).split(",")]
    assert explained_counts == {cause: positions.count(cause) for cause in (COMMON_CAUSE, TRIPLETON_CAUSE, RARE_CAUSE)}

    rows = {row["region"]: row for row in decode_rows(trait["rows"]) if row["status"] == "explained"}
    assert get_position(rows.pop("TAGS_COMMON")["explained_by"]) == COMMON_CAUSE
    assert get_position(rows.pop("TAGS_TRIPLETON")["explained_by"]) == TRIPLETON_CAUSE
    assert not rows
    assert [detail["region"]["region"] for detail in data["top"]] == [["CAUSAL"]]
    text = read_page_without_scripts(page_path)
    assert "3 independent signals (2 rare, 1 common)." in text
    assert "2 regions would pass the screen" in text
    assert "than their peers: 1." in text


def test_each_flag_has_its_own_caveat(tmp_path):
    scan_explained_cohort(tmp_path, Pset(screen=1), outlier_effect=7)
    details = read_page_data(report(tmp_path / "run")[0])["top"]
    caveats = {detail["region"]["region"][0]: " ".join(detail["faults"]) for detail in details}
    assert "far more private variants" in caveats["PRIVATE"]
    assert "contradicts" in caveats["NULL"]
    assert caveats["CAUSAL"] == ""
    assert "missing" not in " ".join(caveats.values())


@pytest.mark.parametrize("screen", [0.05, 1])
def test_min_cell_withholds_the_signals_and_what_would_give_their_effects(tmp_path, screen):
    scan_explained_cohort(tmp_path, Forward(screen=screen, max_resamples=0))
    page_path, regions, variants = export_report(tmp_path / "run", tmp_path, min_cell=5)
    text = read_page_without_scripts(page_path)
    for position in (COMMON_CAUSE, TRIPLETON_CAUSE, OUTSIDE_DUPLICATE):
        assert f"1:{position}:" not in text + str(regions) + str(variants)
    assert "rare, 1 common" not in text
    assert "than their peers: fewer than 5." in text
    assert "TAGS_TRIPLETON" not in regions
    assert regions["TAGS_COMMON"]["p_region"] != "NA"
    assert RARE_CAUSE in {get_position(row["variant"]) for row in variants}
    assert not {"explained_by", "p_burden", "log10_bf"} & {*regions["CAUSAL"], *variants[0]}


@pytest.mark.parametrize(("min_cell", "shows_marginal_statistics"), [(3, True), (4, False)])
def test_small_lead_withholds_the_marginal_statistics(tmp_path, min_cell, shows_marginal_statistics):
    scan_explained_cohort(tmp_path, Forward(screen=1, max_resamples=0))
    _, regions, variants = export_report(tmp_path / "run", tmp_path, min_cell)
    assert regions["TAGS_TRIPLETON"]["p_region"] != "NA"
    assert (regions["TAGS_TRIPLETON"]["p_skat"] != "NA") == shows_marginal_statistics
    assert any(row["region"] == "TAGS_TRIPLETON" for row in variants) == shows_marginal_statistics


def test_version_1_store_is_described_as_it_was_run(tmp_path):
    merge(list((Path(__file__).parents[1] / "store" / "version_1").glob("*.store")), tmp_path / "run")
    [page_path] = report(tmp_path / "run")
    data = read_page_data(page_path)
    assert next(iter(data["tests"])) == "p_skat"
    assert [trait["signals"] for trait in data["traits"]] == [{}, {}]
    text = read_page_without_scripts(page_path)
    assert "spike-and-slab model of its region" in text
    assert [phrase for phrase in ("jointly", "learnt", "own data", "Cauchy") if phrase in text] == []
