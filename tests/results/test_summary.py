from types import SimpleNamespace

import numpy as np
import pytest

from rvsel import Forward, Model, Pset, Regions, RegionTests
from rvsel.results.summary import format_signal_counts, is_inflated
from tests.support.explained_cohort import scan_explained_cohort
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.study import write_traits


@pytest.fixture(autouse=True)
def info_log_level(caplog):
    caplog.set_level("INFO", "rvsel")


def test_summary_reports_variant_counts_screen_counts_and_thresholds(study, caplog):
    [trait] = study.run_scan(Forward(), model=Model(permutations=19)).run["traits"]
    assert caplog.messages[-2].startswith("Variants: 142 passed, ")
    assert caplog.messages[-2].endswith("3:5,024,000.")
    assert caplog.messages[-1] == (
        f"y: 21 regions tested; {trait['passed_screen']} passed the screen (1.5 would by chance); "
        f"{trait['explained']} explained by outside signals; "
        f"{trait['significant']} have q < 0.05; {format_signal_counts(trait['signals'])}; Bonferroni threshold 0.0024; "
        f"permutation threshold {trait['family_wise_threshold']:.2g}; "
        f"inflation {trait['inflation']:.2f} (too few regions to tell)."
    )


def test_summary_counts_signals_explained_regions_and_outlier_samples(tmp_path, caplog):
    results = scan_explained_cohort(tmp_path, Forward(max_resamples=0))
    [trait] = results.run["traits"]
    assert sorted(results.signals["frequency_class"].to_pylist()) == ["common", "rare", "rare"]
    assert trait["signals"] == {"rare": 2, "common": 1}
    assert trait["explained"] == 2
    assert results.run["outlier_samples"] == 1
    assert "; 2 explained by outside signals; 1 has q < 0.05; 3 independent signals (2 rare, 1 common);" in caplog.text
    assert "far more private variants than their peers: 1." in caplog.text


def test_regions_analysed_alone_have_no_counts_of_signals_or_outlier_samples(tmp_path, caplog):
    run = scan_explained_cohort(tmp_path, Forward(max_resamples=0, finemap="region")).run
    assert run["traits"][0]["signals"] is run["outlier_samples"] is None
    assert "signal" not in caplog.messages[-1]


@pytest.mark.parametrize(
    ("inflation", "trait_count", "expected"), [(1.5, 1, True), (1.5, 100, False), (1.05, 1, False)]
)
def test_inflation_warning_allows_for_the_number_of_traits(inflation, trait_count, expected):
    summary = SimpleNamespace(
        inflation=inflation, inflation_p=0.001, marginal_inflation=None, marginal_inflation_p=None
    )
    assert is_inflated(summary, trait_count) == expected


def test_count_of_one_region_is_singular(study, caplog):
    study.run_scan(RegionTests(), regions=Regions(regions=study.genes, gene="G1_0"))
    assert caplog.messages[-1].startswith("y: 1 region tested; 1 has q < 0.05;")


def test_chunk_summary_has_no_genome_wide_statistics(study, caplog):
    study.run_scan(RegionTests(), chunk="1/2")
    assert caplog.messages[-2] == "y: 11 regions tested."  # 3 of the 6 segments, with 4, 3 and 4 windows
    assert "'rvsel merge' adds the q-values" in caplog.messages[-1]


def test_too_large_regions_log_a_warning(study, caplog):
    study.run_scan(Pset(combine="signed", screen=1), regions=Regions())
    assert caplog.records[-1].levelname == "WARNING"
    assert "y: 6 regions have too many variants" in caplog.messages[-1]  # a window for each segment


@pytest.mark.parametrize("is_adjusted", [False, True])
def test_unadjusted_ancestry_logs_a_warning_with_its_remedy(study, tmp_path, caplog, is_adjusted):
    rng = np.random.default_rng(0)
    ancestry = np.arange(300) % 2
    panel = Panel(rng.binomial(2, 0.03 * ancestry[:, None], (300, 600)))
    trait = 2 * ancestry + rng.normal(size=300)
    covariate = ancestry if is_adjusted else rng.normal(size=300)
    study.run_scan(
        RegionTests(),
        regions=Regions(window=4, step=4),
        genotypes=write_genotypes("bed", tmp_path, panel),
        pheno=write_traits(tmp_path / "traits.tsv", panel.samples, {"y": trait, "age": covariate}),
    )
    has_warning = "are inflated" in caplog.text and "--pred" in caplog.text and "ancestry" in caplog.messages[-1]
    assert has_warning != is_adjusted


def test_ancestry_that_common_signals_absorb_logs_a_warning(study, tmp_path, caplog):
    rng = np.random.default_rng(0)
    population = np.arange(900) % 3
    doses = rng.binomial(2, 0.02 * (population[:, None] == np.arange(420) // 20 % 3))
    doses[:, :2] = population[:, None] == [1, 2]
    panel = Panel(doses)
    traits = {"y": np.array([0, 2, -2])[population] + rng.normal(size=900), "age": rng.normal(size=900)}
    [trait] = study.run_scan(
        Forward(max_resamples=0),
        regions=Regions(window=4, step=3),
        genotypes=write_genotypes("bed", tmp_path, panel),
        pheno=write_traits(tmp_path / "traits.tsv", panel.samples, traits),
    ).run["traits"]
    assert trait["signals"]["common"] == 2
    assert trait["inflation_p"] > 0.005 > trait["marginal_inflation_p"]
    assert "are inflated" in caplog.text
