"""The outputs of a meta-analysis, from stores with known cohort effects."""

import json
import logging
from dataclasses import replace

import pytest

import rvsel
from rvsel import DataError, Forward, UsageError
from rvsel.results.summary import log_summary
from tests.support.meta_stores import COHORTS, get_replication_p, make_meta_run, write_meta_store
from tests.support.report_runs import read_tsv
from tests.support.study import read_tables

METHOD = Forward(screen=0.5, max_resamples=0)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cohorts")


@pytest.fixture(scope="module")
def results(study, directory):
    return make_meta_run(study, directory)


@pytest.fixture(scope="module")
def chunks(study):
    return [study.run_scan(METHOD, ("y", "b"), chunk=f"{part}/2") for part in (1, 2)]


def test_cohorts_table_has_each_selected_variant_and_lead_once_by_cohort(results, directory):
    rows = results.variants.to_pylist() + results.finemap.to_pylist()
    expected = {(row["trait"], row["variant"]) for row in rows if row["role"] != "none"}
    expected |= {(row["trait"], row["lead_variant"]) for row in results.signals.to_pylist()}
    names_by_trait = {"y": ["north", "<i>south", "island"], "b": ["north", "<i>south"]}
    ordered = sorted(expected, key=lambda key: (key[0] == "b", *map(int, key[1].split(":")[:2])))
    written = read_tsv(directory / "meta.cohorts.tsv")
    assert {trait for trait, _ in expected} == {"y", "b"}
    assert [(row["trait"], row["variant"], row["cohort"]) for row in written] == [
        (trait, variant, name) for trait, variant in ordered for name in names_by_trait[trait]
    ]
    assert [[row[name] for name in ("samples", "carriers", "beta", "p_heterogeneity")] for row in written[:3]] == [
        ["251", "9", "1", "0.25"],
        ["146", "8", "0.5", "0.25"],
        ["3", "0", "NA", "0.25"],
    ]
    assert written[-1]["samples"] == "149"
    assert results.cohorts["variant"].to_pylist() == [row["variant"] for row in written]


@pytest.mark.parametrize("table", ["variants", "finemap", "signals"])
def test_selected_variants_that_do_not_replicate_are_flagged(results, table):
    outcomes = set()
    for row in getattr(results, table).to_pylist():
        replication_p = get_replication_p(row["trait"], row.get("variant") or row["lead_variant"])
        assert (row["p_heterogeneity"], row["p_replication"]) == pytest.approx((0.25, replication_p))
        is_flagged = "single_cohort" in (row["flag"] or "")
        assert is_flagged == (replication_p > 0.05 and row.get("role") != "none")
        outcomes.add(is_flagged)
    assert outcomes == {True, False}


def test_summary_and_run_file_describe_the_cohorts(results, directory, caplog):
    with caplog.at_level(logging.INFO, "rvsel"):
        log_summary(results)
    assert "Cohorts: north (251 samples), <i>south (146 to 149 samples), island (3 samples)." in caplog.messages
    assert "<i>south was exported with --min-cell 5, which left out 37 variants." in caplog.messages
    assert "island lacks b." in caplog.messages
    cohorts = json.loads((directory / "meta.run.json").read_text())["cohorts"]
    assert [(cohort["omitted_variants"], cohort["absent_traits"]) for cohort in cohorts] == [
        (0, []),
        (37, []),
        (0, ["b"]),
    ]


def test_run_on_genotypes_has_no_cohorts_and_deletes_a_stale_table(study, results, directory, tmp_path):
    rvsel.merge([directory / "source"], tmp_path / "run")
    assert (tmp_path / "run.cohorts.tsv").exists()
    direct = study.run_scan(METHOD, out=tmp_path / "run")
    assert not (tmp_path / "run.cohorts.tsv").exists()
    assert all("p_replication" not in table.column_names for table in (direct.variants, direct.finemap, direct.signals))
    with pytest.raises(UsageError, match="Only a meta-analysis"):
        direct.pieces("cohorts")


def test_chunks_with_other_paths_merge_into_the_whole_run(study, chunks, tmp_path):
    (tmp_path / "copy").mkdir()
    renamed = [replace(cohort, name=cohort.name.replace("north", "north_copy")) for cohort in COHORTS]
    first = write_meta_store(chunks[0], tmp_path / "first")
    second = write_meta_store(chunks[1], tmp_path / "copy" / "second", renamed)
    merged = rvsel.merge([second, first], tmp_path / "merged")
    whole = make_meta_run(study, tmp_path, "whole", METHOD)
    assert read_tables(tmp_path / "merged") == read_tables(tmp_path / "whole")
    assert merged.run["cohorts"] == whole.run["cohorts"]


@pytest.mark.parametrize("cohorts", [COHORTS[::-1], (replace(COHORTS[0], digest="other"), *COHORTS[1:])])
def test_chunks_with_other_scores_or_another_order_are_rejected(chunks, tmp_path, cohorts):
    stores = [
        write_meta_store(chunks[0], tmp_path / "first"),
        write_meta_store(chunks[1], tmp_path / "second", cohorts),
    ]
    with pytest.raises(DataError, match="comes from other --scores, another order of them"):
        rvsel.merge(stores, tmp_path / "merged")


def test_chromosomes_merge_only_with_the_same_cohorts_and_sum_their_omitted_variants(study, tmp_path):
    runs = [
        study.run_scan(METHOD, ("y", "b"), regions=rvsel.Regions(window=12, step=6, range=contig)) for contig in "12"
    ]
    first = write_meta_store(runs[0], tmp_path / "first")
    other_exports = [replace(cohort, digest=f"{cohort.digest}2") for cohort in COHORTS]
    second = write_meta_store(runs[1], tmp_path / "second", other_exports)
    assert rvsel.merge([first, second], tmp_path / "merged").run["cohorts"][1]["omitted_variants"] == 74
    write_meta_store(runs[1], second, other_exports[::-1])
    with pytest.raises(DataError, match="differ in the order, samples or --min-cell of the cohorts"):
        rvsel.merge([first, second], tmp_path / "merged")
