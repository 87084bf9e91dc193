"""Runs with signals on several tiles and contigs give the same bytes, however they are stored, split or scheduled."""

import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import rvsel
from rvsel import Regions
from rvsel.engine import tile_scheduler
from rvsel.engine.tile import analyse_tile
from tests.support.genotype_writers import format_vcf, write_genotypes
from tests.support.locus_study import FORWARD, locus_study
from tests.support.stream_fixtures import tiny_batches
from tests.support.study import read_tables

__all__ = ["locus_study", "tiny_batches"]

TRAITS = ("both", "binary")


@pytest.fixture(scope="module")
def run_scan(locus_study):
    def scan_windows(trait=TRAITS, **options):
        return locus_study.run_scan(
            trait, Regions(window=12, step=8), method=replace(FORWARD, flank=300_000), **options
        )

    return scan_windows


@pytest.fixture(scope="module")
def baseline_prefix(run_scan, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("baseline") / "run"
    assert len(run_scan(out=prefix).signals) >= 10
    return prefix


def test_threads_and_format_change_nothing(locus_study, run_scan, baseline_prefix, tmp_path):
    run_scan(genotypes=write_genotypes("vcf.gz", tmp_path, locus_study.panel), threads=3, out=tmp_path / "run")
    assert read_tables(tmp_path / "run") == read_tables(baseline_prefix)


def test_pipe_changes_nothing(locus_study, run_scan, baseline_prefix, tmp_path):
    path = tmp_path / "pipe.vcf"
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(path.write_text, format_vcf(locus_study.panel))
        run_scan(genotypes={"vcf": path}, out=tmp_path / "run")
    assert read_tables(tmp_path / "run") == read_tables(baseline_prefix)


def test_merged_chunks_match_a_single_run(run_scan, baseline_prefix, tmp_path):
    prefixes = [tmp_path / f"chunk{number}" for number in range(1, 4)]
    for number, prefix in enumerate(prefixes, 1):
        run_scan(chunk=f"{number}/3", out=prefix)
    merged = rvsel.merge(prefixes, tmp_path / "merged")
    assert read_tables(tmp_path / "merged") == read_tables(baseline_prefix)
    assert merged.run == rvsel.open_results(baseline_prefix).run


def test_resume_matches_a_single_run(run_scan, baseline_prefix, tmp_path, caplog):
    caplog.set_level("INFO", "rvsel")
    store_bytes = baseline_prefix.with_suffix(".store").read_bytes()
    (tmp_path / "run.store.partial").write_bytes(store_bytes[: len(store_bytes) * 4 // 5])
    run_scan(out=tmp_path / "run", resume=True)
    assert "Resuming after" in caplog.text
    assert read_tables(tmp_path / "run") == read_tables(baseline_prefix)


def test_trait_has_the_same_result_alone(run_scan, baseline_prefix):
    alone = run_scan("binary")
    together = rvsel.open_results(baseline_prefix)
    for name in ("regions", "variants", "finemap", "signals", "priors"):
        rows = [row for row in getattr(together, name).to_pylist() if row["trait"] == "binary"]
        assert rows == getattr(alone, name).to_pylist(), name


@pytest.mark.usefixtures("tiny_batches")
def test_genotype_memory_is_bounded_by_the_flank(locus_study, monkeypatch):
    live_genotypes = weakref.WeakSet()
    live_counts = []

    def analyse_and_count(tile, scores_by_block):
        live_genotypes.update(block.genotypes for block in tile.blocks)
        live_counts.append(len(live_genotypes))
        return analyse_tile(tile, scores_by_block)

    monkeypatch.setattr(tile_scheduler, "analyse_tile", analyse_and_count)
    results = locus_study.run_scan("rare", method=replace(FORWARD, flank=200_000))
    assert len(results.signals) >= 6
    # The first contig has 27 blocks, and a tile with its flanks has at most 4.
    assert len(live_counts) > 30
    assert max(live_counts) <= 8
