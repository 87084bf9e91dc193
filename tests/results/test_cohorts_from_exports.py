"""The outputs of a meta-analysis, from the exports of three sites."""

import shutil

import numpy as np
import pytest

import rvsel
from rvsel import Ccrs, Forward, Regions, Run, Scores, Traits
from tests.support.report_runs import read_page_data, read_tsv
from tests.support.study import read_tables

METHOD = Forward(screen=0.5, lambdas=("auto", 0.01), max_resamples=0)
SAMPLES_BY_SITE = {"north": slice(0, 200), "south": slice(200, 320), "west": slice(320, 400)}


@pytest.fixture(scope="module")
def directory(study, tmp_path_factory):
    """It has the export of each site."""
    directory = tmp_path_factory.mktemp("sites")
    for site, samples in SAMPLES_BY_SITE.items():
        (directory / f"{site}.keep").write_text("\n".join(study.panel.samples[samples]))
        rvsel.export_scores(
            rvsel.Export(min_cell=1),
            rvsel.Genotypes(**study.genotypes),
            Traits(pheno=study.pheno, trait=("y", "b"), covar_cols="age", keep=directory / f"{site}.keep"),
            Regions(regions=study.genes),
            Run(out=directory / site, threads=1),
        )
    return directory


def scan_sites(study, directory, method=METHOD, **run_options):
    scores = Scores(scores=tuple(str(directory / site) for site in SAMPLES_BY_SITE))
    settings = (Regions(regions=study.genes), rvsel.Filters(max_maf=0.05), Run(threads=1, **run_options))
    return rvsel.scan(method, scores, Traits(all_traits=True), *settings)


@pytest.mark.parametrize(
    "method",
    [METHOD, Forward(screen=0.5, fdr=0.4, max_resamples=0), Forward(finemap="region", max_resamples=0), Ccrs()],
)
def test_each_selected_variant_has_the_carriers_of_each_site(study, directory, method):
    results = scan_sites(study, directory, method)
    rows = results.variants.to_pylist() + (results.finemap.to_pylist() if method.locus_flank else [])
    selected = {(row["trait"], row["id"]) for row in rows if row["role"] != "none"}
    carrier_counts = {(row["trait"], row["id"], row["cohort"]): row["carriers"] for row in results.cohorts.to_pylist()}
    assert selected
    for trait, variant_id in selected:
        doses = study.panel.doses[:, int(variant_id[1:])]
        is_carrier = (doses if np.nanmean(doses) < 1 else 2 - doses) > 0
        for site, samples in SAMPLES_BY_SITE.items():
            assert carrier_counts[trait, variant_id, site] == is_carrier[samples].sum()


def test_merged_chunks_and_resumed_runs_equal_the_whole_run(study, directory, tmp_path):
    scan_sites(study, directory, out=tmp_path / "whole")
    expected = read_tables(tmp_path / "whole")
    assert expected["cohorts"].count(b"\n") > 3

    scan_sites(study, directory, chunk="1/2", out=tmp_path / "part1")
    scan_sites(study, shutil.copytree(directory, tmp_path / "copy"), chunk="2/2", out=tmp_path / "part2")
    rvsel.merge([tmp_path / "part2", tmp_path / "part1"], tmp_path / "merged")
    assert read_tables(tmp_path / "merged") == expected

    store_bytes = (tmp_path / "whole.store").read_bytes()
    for length in (len(store_bytes) // 2, len(store_bytes) - 100, len(store_bytes)):
        (tmp_path / "resumed.store.partial").write_bytes(store_bytes[:length])
        scan_sites(study, directory, out=tmp_path / "resumed", resume=True)
        assert read_tables(tmp_path / "resumed") == expected


def test_report_has_cohort_effects_unless_min_cell_withholds_them(study, directory, tmp_path):
    scan_sites(study, directory, out=tmp_path / "meta")
    data = read_page_data(rvsel.report(tmp_path / "meta")[0])
    assert data["top"][0]["cohorts"]["cohort"]["words"] == list(SAMPLES_BY_SITE)
    page_path, regions_path, variants_path = rvsel.report(tmp_path / "meta", rvsel.Report(min_cell=5))
    assert read_page_data(page_path)["top"] == []
    assert {row["status"] for row in read_tsv(regions_path)} == {"no_variants"}
    assert read_tsv(variants_path) == []
