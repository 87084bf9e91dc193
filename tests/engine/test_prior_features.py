"""Priors that are learnt from annotation labels and from --prior-features."""

from dataclasses import replace

import numpy as np
import pytest

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.locus_study import FORWARD, LocusStudy, assert_consistent_tables, index_rows
from tests.support.site_files import write_site_vcf
from tests.support.study import read_tables, write_traits

SAMPLE_COUNT = 1200
VARIANT_COUNT = 180  # in three genes, each on its own contig
IS_CAUSAL = np.arange(VARIANT_COUNT) % 3 == 0
SCORES = (2 * IS_CAUSAL + np.random.default_rng(1).normal(scale=0.4, size=VARIANT_COUNT)).round(2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every `lof` variant is causal, and no `synonymous` one. Each variant has three carriers of its own."""
    directory = tmp_path_factory.mktemp("features")
    rng = np.random.default_rng(0)
    doses = np.repeat(np.eye(SAMPLE_COUNT // 3, VARIANT_COUNT), 3, axis=0)
    panel = Panel(doses, contig=np.repeat(["1", "2", "3"], 60))
    traits = {"y": 1.8 * doses @ IS_CAUSAL + rng.normal(size=SAMPLE_COUNT), "age": rng.normal(size=SAMPLE_COUNT)}
    labels = np.where(IS_CAUSAL, "lof", "synonymous")
    (directory / "anno.txt").write_text("".join(f"v{j} G{panel.contig[j]} {labels[j]}\n" for j in range(VARIANT_COUNT)))
    (directory / "genes.bed").write_text("".join(f"{contig}\t0\t20000\tG{contig}\n" for contig in "123"))
    return LocusStudy(
        panel=panel,
        traits=traits,
        genotypes=write_genotypes("bed", directory, panel),
        pheno=write_traits(directory / "traits.tsv", panel.samples, traits),
        genes=directory / "genes.bed",
        anno=directory / "anno.txt",
    )


def write_features(path, study, columns):
    """Write a table keyed by variant, and return the method that reads it."""
    rows = [["variant", *columns], *zip(study.names, *columns.values(), strict=True)]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return replace(FORWARD, prior_features=str(path))


def count_wrong_calls(results):
    return sum((row["role"] != "none") != IS_CAUSAL[int(row["id"][1:])] for row in results.variants.to_pylist())


def get_odds_row(results, feature, level=None):
    rows = results.priors.to_pylist()
    [row] = (row for row in rows if (row["feature"], row["level"], row["parameter"]) == (feature, level, "causal_odds"))
    return row


@pytest.fixture(scope="module")
def plain_results(study):
    return study.run_scan("y")


@pytest.fixture(scope="module")
def score_prefix(study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("score")
    study.run_scan("y", method=write_features(directory / "f.tsv", study, {"score": SCORES}), out=directory / "run")
    return directory / "run"


def test_labels_are_used_without_masks_unless_turned_off(study, plain_results):
    regions = rvsel.Regions(anno=study.anno)
    results = study.run_scan("y", regions)
    assert count_wrong_calls(results) < count_wrong_calls(plain_results) / 2
    synonymous = get_odds_row(results, "label", "synonymous")
    assert synonymous["used"] == "yes"
    assert synonymous["lower"] < synonymous["enrichment"] < min(1, synonymous["upper"])
    assert_consistent_tables(results)

    method = replace(FORWARD, prior_features="none")
    unlabelled = study.run_scan("y", regions, method=method)
    assert set(unlabelled.priors["feature"].to_pylist()) == {"baseline"}
    assert unlabelled.variants["pip"] == study.run_scan("y", method=method).variants["pip"]


def test_numeric_feature_lowers_the_wrong_calls(score_prefix, plain_results):
    results = rvsel.open_results(score_prefix)
    assert count_wrong_calls(results) < count_wrong_calls(plain_results) * 0.6
    assert get_odds_row(results, "score")["lower"] > 1


@pytest.mark.parametrize("name", ["class", "label", "carriers"])
def test_text_feature_with_missing_values_is_used_whatever_its_name(study, plain_results, tmp_path, name):
    values = np.where(IS_CAUSAL, "damaging", "benign")
    values[::10] = "NA"
    results = study.run_scan("y", method=write_features(tmp_path / "f.tsv", study, {name: values}))
    assert count_wrong_calls(results) < count_wrong_calls(plain_results) * 0.6


def test_uninformative_feature_changes_no_probability(study, plain_results, tmp_path):
    method = write_features(tmp_path / "f.tsv", study, {"noise": np.random.default_rng(2).random(VARIANT_COUNT)})
    results = study.run_scan("y", method=method)
    assert get_odds_row(results, "noise")["used"] == "no"
    np.testing.assert_allclose(results.variants["pip"], plain_results.variants["pip"], atol=1e-6)


def test_vcf_of_sites_equals_the_table(study, score_prefix, tmp_path):
    sites = zip(study.panel.list_sites(), SCORES, strict=True)
    records = [f"{contig} {position} A G score={score}" for (contig, position, *_), score in sites]
    path = write_site_vcf(tmp_path, {"score": "A Float"}, records, is_indexed=True)
    actual = index_rows(study.run_scan("y", method=replace(FORWARD, prior_features=str(path))).variants, "id")
    for name, row in index_rows(rvsel.open_results(score_prefix).variants, "id").items():
        assert actual[name]["pip"] == pytest.approx(row["pip"], abs=0.01)


def test_chunks_merge_without_the_feature_file(study, score_prefix, tmp_path):
    method = write_features(tmp_path / "f.tsv", study, {"score": SCORES})
    for number in (1, 2, 3, 4):
        study.run_scan("y", method=method, chunk=f"{number}/4", out=tmp_path / f"chunk{number}")
    (tmp_path / "f.tsv").unlink()
    rvsel.merge(sorted(tmp_path.glob("chunk*.store")), tmp_path / "merged")
    assert read_tables(tmp_path / "merged") == read_tables(score_prefix)


@pytest.mark.parametrize("fraction", [0.6, 1])
def test_resume_adds_the_features_once(study, score_prefix, tmp_path, fraction):
    store_bytes = score_prefix.with_suffix(".store").read_bytes()
    (tmp_path / "run.store.partial").write_bytes(store_bytes[: int(fraction * len(store_bytes))])
    method = replace(FORWARD, prior_features=str(score_prefix.with_name("f.tsv")))
    results = study.run_scan("y", method=method, out=tmp_path / "run", resume=True)
    assert read_tables(tmp_path / "run") == read_tables(score_prefix)
    assert results.run["counts"] == rvsel.open_results(score_prefix).run["counts"]


def test_chunks_with_different_features_are_rejected(study, tmp_path):
    for number in (1, 2):
        method = write_features(tmp_path / "f.tsv", study, {"score": number * SCORES})
        study.run_scan("y", method=method, chunk=f"{number}/2", out=tmp_path / f"chunk{number}")
    with pytest.raises(rvsel.DataError, match="--prior-features"):
        rvsel.merge([tmp_path / "chunk1", tmp_path / "chunk2"])
