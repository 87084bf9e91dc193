"""Sliding windows, and the counts and excluded rows of a window scan."""

import numpy as np
import pytest

from rvsel.errors import DataError
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import (
    MAX_MAF,
    SAMPLE_COUNT,
    RegionRow,
    compute_maf,
    make_singleton_panel,
    run_stream,
    simulate_genome_panel,
)

SEGMENT_LENGTH = 5_000_000


def compute_naive_windows(panel, window_size, step, members=slice(None), sample_set=0):
    maf = compute_maf(panel, members)
    names = panel.format_names()
    rows = []
    for contig in dict.fromkeys(panel.contig):
        passing = [j for j in range(len(names)) if panel.contig[j] == contig and 0 < maf[j] <= MAX_MAF]
        for segment in {panel.position[j] // SEGMENT_LENGTH for j in passing}:
            segment_ranks = [rank for rank, j in enumerate(passing) if panel.position[j] // SEGMENT_LENGTH == segment]
            for first_rank in segment_ranks[::step]:
                window = passing[first_rank : first_rank + window_size]
                start = panel.position[window[0]]
                end = panel.position[window[-1]]
                row = RegionRow(
                    contig=contig,
                    start=start,
                    end=end,
                    name=f"{contig}:{start}-{end}",
                    mask="all",
                    sample_set=sample_set,
                    variants=tuple(names[j] for j in window),
                )
                rows.append(row)
                if window[-1] == passing[-1]:
                    break
    return sorted(rows)


@pytest.mark.parametrize("has_tiny_batches", [False, True])
@pytest.mark.parametrize(("window_size", "step"), [(50, 25), (7, 3), (5, 5), (1, 1), (10, 1), (1000, 400)])
def test_windows_of_each_sample_set_match_a_naive_implementation(
    tmp_path, request, window_size, step, has_tiny_batches
):
    if has_tiny_batches:
        request.getfixturevalue("tiny_batches")
    panel = simulate_genome_panel(seed=window_size)
    sample_sets = [np.arange(SAMPLE_COUNT), np.arange(0, SAMPLE_COUNT, 2), np.arange(5)]
    output = run_stream(write_genotypes("bed", tmp_path, panel), window=window_size, step=step, sample_sets=sample_sets)
    expected = []
    for sample_set, members in enumerate(sample_sets):
        expected += compute_naive_windows(panel, window_size, step, members=members, sample_set=sample_set)
    assert sorted(output.rows) == sorted(expected)

    doses_by_name = dict(zip(panel.format_names(), panel.doses.T, strict=True))
    for (sample_set, name), carriers in output.carriers.items():
        alt_doses = doses_by_name[name][sample_sets[sample_set]]
        minor_doses = alt_doses if alt_doses.mean() < 1 else 2 - alt_doses
        assert carriers == np.flatnonzero(minor_doses).tolist()


@pytest.mark.parametrize(
    ("variant_count", "expected_sizes"), [(3, [3]), (4, [4]), (5, [4, 3]), (6, [4, 4]), (7, [4, 4, 3])]
)
def test_the_last_window_is_the_first_that_contains_the_last_variant(tmp_path, variant_count, expected_sizes):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel(range(1, variant_count + 1)))
    assert [len(row.variants) for row in run_stream(genotypes, window=4, step=2).rows] == expected_sizes


def test_a_lower_maf_limit_is_a_mask_of_the_same_window(tmp_path):
    panel = simulate_genome_panel()
    output = run_stream(write_genotypes("bed", tmp_path, panel), max_maf=(MAX_MAF, 0.025), window=7, step=3)
    maf_by_name = dict(zip(panel.format_names(), compute_maf(panel), strict=True))
    low_limit_rows = output.rows[::2]
    high_limit_rows = output.rows[1::2]
    assert sorted(row._replace(mask="all") for row in high_limit_rows) == compute_naive_windows(panel, 7, 3)
    assert {row.mask for row in high_limit_rows} == {"all_maf0.1"}
    assert low_limit_rows == [
        row._replace(mask="all_maf0.025", variants=tuple(name for name in row.variants if maf_by_name[name] <= 0.025))
        for row in high_limit_rows
    ]


def test_excluded_rare_variants_have_rows_and_common_ones_are_only_counted(tmp_path):
    panel = simulate_genome_panel()
    output = run_stream(write_genotypes("bed", tmp_path, panel))
    maf = compute_maf(panel)
    monomorphic_names = [name for name, variant_maf in zip(panel.format_names(), maf, strict=True) if variant_maf == 0]
    assert output.get_exclusion_reasons() == dict.fromkeys(monomorphic_names, "low_mac")
    assert output.counts["sample set 0: common"] == (maf > MAX_MAF).sum()
    assert output.counts["variants"] == len(maf)


def test_an_exclusion_in_one_sample_set_records_that_set(tmp_path):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel([1, 2]))
    output = run_stream(genotypes, sample_sets=[np.arange(SAMPLE_COUNT), np.arange(1, SAMPLE_COUNT)])
    assert output.excluded == [{"sample_set": 1, "position": 1, "variant": "1:1:A:G", "id": "v0", "reason": "low_mac"}]


def test_a_range_restricts_the_variants_of_windows(tmp_path):
    genotypes = write_genotypes("vcf.gz", tmp_path, make_singleton_panel(range(10, 100, 10)))
    output = run_stream(genotypes, range="chr1:30-60", window=3, step=3)
    assert output.get_positions() == {"1:30-50": [30, 40, 50], "1:60-60": [60]}
    with pytest.raises(DataError, match="no records within --range 1:200-300"):
        run_stream(genotypes, range="1:200-300").check_counts()


@pytest.mark.parametrize("chunk", [None, (1, 1)])
def test_a_range_matches_a_refseq_contig_name(tmp_path, chunk):
    genotypes = write_genotypes("vcf.gz", tmp_path, make_singleton_panel([10, 20], contig="NC_000001.11"))
    assert run_stream(genotypes, chunk=chunk, range="1").get_positions() == {"NC_000001.11:10-20": [10, 20]}
