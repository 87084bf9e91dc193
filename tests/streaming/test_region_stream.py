"""The rows, excluded rows and counts do not depend on the format, the chunks, the threads or a resume."""

from itertools import pairwise

import numpy as np
import pytest

from rvsel.errors import DataError, UsageError
from rvsel.streaming import member_buffer
from rvsel.streaming.block_reader import FilteredBlockReader
from tests.support.genotype_writers import add_header_field, format_vcf, write_genotypes, write_vcf
from tests.support.stream_runner import (
    MAX_MAF,
    SAMPLE_COUNT,
    RegionRow,
    StreamOutput,
    collect_events,
    compute_maf,
    make_singleton_panel,
    open_region_stream,
    parse_position,
    run_stream,
    simulate_genome_panel,
    write_file,
)

pytestmark = pytest.mark.usefixtures("tiny_batches")

PANEL = simulate_genome_panel()
SAMPLE_SETS = [np.arange(SAMPLE_COUNT), np.arange(0, SAMPLE_COUNT, 2)]
REGION_KINDS = ("windows", "intervals", "coordinates", "ids", "consequences")


def draw_intervals():
    """Return unsorted, overlapping and nested intervals. Some are empty, and the last is on an absent contig."""
    rng = np.random.default_rng(1)
    starts = rng.integers(1, 12_000_000, 60)
    lengths = rng.choice([10, 200_000, 900_000], 60)
    intervals = [
        (rng.choice(["1", "10"]), int(start), int(start + length))
        for start, length in zip(starts, lengths, strict=True)
    ]
    return [*intervals, ("1", 2_000_000, 9_000_000), ("1", 5_000_000, 5_000_000), ("2", 1, 500), ("7", 1, 500)]


def draw_sets():
    """Return for each set name the indexes of its variants in the panel, and the names of its absent variants."""
    rng = np.random.default_rng(2)
    variant_count = len(PANEL.id)
    sets = {}
    for set_index, first in enumerate(rng.integers(0, variant_count - 1, 40)):
        contig = PANEL.contig[first]
        neighbours = [j for j in range(first, min(first + 30, variant_count)) if PANEL.contig[j] == contig]
        absent_names = []
        if set_index % 3 == 0:
            absent_names.append(f"{contig}:{max(1, PANEL.position[first] - 700_000)}:C:T")
        sets[f"S{set_index}"] = (rng.choice(neighbours, min(8, len(neighbours)), replace=False).tolist(), absent_names)
    return sets


def format_annotated_vcf():
    """Return the panel as a VCF in which each variant is in two genes. The names of the B genes recur."""
    terms = ("missense_variant", "stop_gained", "intron_variant")
    text = add_header_field(format_vcf(PANEL), "INFO", "ANN", ".", "String", "Format: Allele|Annotation|Gene_Name")
    lines = text.splitlines()
    for line_index, line in enumerate(lines):
        if not line.startswith("#"):
            fields = line.split("\t")
            position = int(fields[1])
            genes = (f"A{position // 700_000}", f"B{position // 1_900_000 % 3}")
            fields[7] = "ANN=" + ",".join(f"{fields[4]}|{terms[line_index % 3]}|{gene}" for gene in genes)
            lines[line_index] = "\t".join(fields)
    return "\n".join(lines) + "\n"


def prepare_region_settings(region_kind, directory):
    if region_kind == "windows":
        return {"window": 7, "step": 3}
    if region_kind == "consequences":
        return {"consequences": "ANN"}
    if region_kind == "intervals":
        lines = [f"chr{contig}\t{start - 1}\t{end}\tG{k}\n" for k, (contig, start, end) in enumerate(draw_intervals())]
        return {"regions": write_file(directory, "genes.bed", "".join(lines))}
    variant_names = PANEL.id if region_kind == "ids" else PANEL.format_names()
    names_by_set = {
        set_name: [*(variant_names[j] for j in variants), *absent_names]
        for set_name, (variants, absent_names) in draw_sets().items()
    }
    if region_kind == "ids":
        names_by_set["S0"].append("rs0")
    lines = [f"{set_name} {name}\n" for set_name, names in names_by_set.items() for name in names]
    return {"regions": write_file(directory, "sets", "".join(lines))}


def write_panel(file_format, directory):
    if file_format == "bed":
        return write_genotypes(file_format, directory, PANEL)
    return {"vcf": write_vcf(file_format, directory / "a", format_annotated_vcf(), 900)}


def list_passing_variants(variants, members):
    """Return the names of those of the panel's `variants` that pass the filters among the samples `members`."""
    maf = compute_maf(PANEL, members)
    names = PANEL.format_names()
    return tuple(names[j] for j in sorted(variants) if 0 < maf[j] <= MAX_MAF)


def make_expected_rows(contig, start, end, name, variants):
    return [
        RegionRow(
            contig=contig,
            start=start,
            end=end,
            name=name,
            mask="all",
            sample_set=sample_set,
            variants=list_passing_variants(variants, members),
        )
        for sample_set, members in enumerate(SAMPLE_SETS)
    ]


def test_intervals_match_a_naive_implementation(tmp_path):
    settings = prepare_region_settings("intervals", tmp_path)
    output = run_stream(write_panel("bed", tmp_path), sample_sets=SAMPLE_SETS, **settings)
    expected = []
    for k, (contig, start, end) in enumerate(draw_intervals()[:-1]):
        variants = [j for j in range(len(PANEL.id)) if PANEL.contig[j] == contig and start <= PANEL.position[j] <= end]
        expected += make_expected_rows(contig=contig, start=start, end=end, name=f"G{k}", variants=variants)
    assert sorted(output.rows) == sorted(expected)
    assert output.counts["regions on contigs without genotypes"] == 1
    assert len(output.checkpoints) > 4


@pytest.mark.parametrize("region_kind", ["coordinates", "ids"])
def test_sets_match_a_naive_implementation(tmp_path, region_kind):
    settings = prepare_region_settings(region_kind, tmp_path)
    output = run_stream(write_panel("vcf.gz", tmp_path), sample_sets=SAMPLE_SETS, **settings)
    expected_rows = []
    expected_absent_names = {"rs0"} if region_kind == "ids" else set()
    for set_name, (variants, absent_names) in draw_sets().items():
        expected_rows += make_expected_rows(
            contig=PANEL.contig[variants[0]],
            start=PANEL.position[min(variants)],
            end=PANEL.position[max(variants)],
            name=set_name,
            variants=variants,
        )
        expected_absent_names.update(absent_names)
    assert sorted(output.rows) == sorted(expected_rows)
    reasons = output.get_exclusion_reasons()
    assert {name for name, reason in reasons.items() if reason == "not_in_genotypes"} == expected_absent_names
    assert "common" in reasons.values()


@pytest.mark.parametrize("region_kind", REGION_KINDS)
def test_output_is_independent_of_format_index_threads_and_pipes(tmp_path, redirect_stdin, region_kind):
    settings = {"sample_sets": SAMPLE_SETS, **prepare_region_settings(region_kind, tmp_path)}
    uncompressed_genotypes = write_panel("vcf", tmp_path)
    expected = run_stream(uncompressed_genotypes, **settings).get_tables()
    for file_format in ("vcf.gz", "bcf"):
        assert run_stream(write_panel(file_format, tmp_path), thread_count=2, **settings).get_tables() == expected
    if region_kind != "consequences":
        rows, excluded, counts = expected
        unlabelled_counts = {key: count for key, count in counts.items() if not key.startswith("variants with label")}
        bed_output = run_stream(write_panel("bed", tmp_path), thread_count=2, **settings)
        assert bed_output.get_tables() == (rows, excluded, unlabelled_counts)
    with open_region_stream(redirect_stdin(uncompressed_genotypes["vcf"]), **settings) as stream:
        stream.read_leading_variants(30)
        assert collect_events(stream.iterate_events()).get_tables() == expected


@pytest.mark.parametrize("chunk_count", [2, 7, 19])
@pytest.mark.parametrize("region_kind", REGION_KINDS)
def test_chunks_add_up_to_a_whole_run(tmp_path, region_kind, chunk_count):
    settings = prepare_region_settings(region_kind, tmp_path)
    chunks = [(chunk_number, chunk_count) for chunk_number in range(1, chunk_count + 1)]
    with open_region_stream(write_panel("vcf.gz", tmp_path), sample_sets=SAMPLE_SETS, **settings) as stream:
        outputs = [collect_events(stream.iterate_events(chunk)) for chunk in chunks]
        assert sum(outputs, StreamOutput()).get_tables() == collect_events(stream.iterate_events()).get_tables()
        chunk_bounds = list(map(stream.get_chunk_bounds, chunks))
    assert chunk_bounds[0]["start"] == ["1", 0]
    assert chunk_bounds[-1]["end"] is None
    assert all(previous["end"] == following["start"] for previous, following in pairwise(chunk_bounds))
    assert sum(bool(output.rows) for output in outputs) >= min(chunk_count, 4)
    if region_kind == "windows":
        assert all(bounds["start"][1] % 5_000_000 == 0 for bounds in chunk_bounds if bounds["start"])


@pytest.mark.parametrize(("file_format", "chunk"), [("vcf", None), ("vcf.gz", None), ("vcf.gz", (2, 3))])
@pytest.mark.parametrize("region_kind", REGION_KINDS)
def test_a_resumed_run_yields_the_remainder(tmp_path, region_kind, file_format, chunk):
    settings = prepare_region_settings(region_kind, tmp_path)
    with open_region_stream(write_panel(file_format, tmp_path), **settings) as stream:
        uninterrupted = collect_events(stream.iterate_events(chunk))
        for checkpoint_index, checkpoint in enumerate(uninterrupted.checkpoints):
            remainder = collect_events(stream.iterate_events(chunk, (checkpoint.contig, checkpoint.position)))
            resumed = uninterrupted.truncate_after(checkpoint_index) + remainder
            assert resumed.get_tables() == uninterrupted.get_tables()


def test_chunks_are_balanced_and_read_only_their_partition(tmp_path, monkeypatch):
    requested_spans = []
    original_iterate_blocks = FilteredBlockReader.iterate_blocks

    def record_spans(reader, spans, scope):
        requested_spans.append(spans)
        return original_iterate_blocks(reader, spans, scope)

    monkeypatch.setattr(FilteredBlockReader, "iterate_blocks", record_spans)
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel(range(1000, 8_001_000, 1000)))
    # Only the second half of the contig has genes.
    genes = "".join(f"1\t{start}\t{start + 20_000}\tG{start}\n" for start in range(4_000_000, 8_000_000, 20_000))
    with open_region_stream(genotypes, regions=write_file(tmp_path, "genes.bed", genes)) as stream:
        row_counts = [len(collect_events(stream.iterate_events((chunk_number, 4))).rows) for chunk_number in (2, 3)]
        bounds = stream.get_chunk_bounds((2, 4))
    assert all(35 <= row_count <= 65 for row_count in row_counts)
    spans = requested_spans[0]
    assert bounds["start"][1] <= spans[0].start < spans[-1].end <= bounds["end"][1] + 20_000


def test_a_pipe_cannot_be_chunked(tmp_path, redirect_stdin):
    with pytest.raises(UsageError, match="not a pipe"):
        run_stream(redirect_stdin(write_panel("vcf", tmp_path)["vcf"]), chunk=(1, 2))


@pytest.mark.parametrize("file_format", ["vcf", "vcf.gz"])
def test_a_run_cannot_resume_on_an_unknown_contig(tmp_path, file_format):
    with pytest.raises(DataError, match="contig 9"):
        run_stream(write_panel(file_format, tmp_path), after=("9", 100))


def test_leading_variants_ignore_the_range_and_continue_across_contigs(tmp_path):
    with open_region_stream(write_panel("bed", tmp_path), sample_sets=SAMPLE_SETS, range="10") as stream:
        for count in (5, 120, 10_000):
            for variants, members in zip(stream.read_leading_variants(count), SAMPLE_SETS, strict=True):
                expected = list(map(parse_position, list_passing_variants(range(len(PANEL.id)), members)))
                assert variants.sites.position.tolist() == expected[:count]


def test_a_long_gene_is_not_copied_once_for_each_nested_gene(tmp_path, monkeypatch):
    copied_variant_counts = []
    original_join_variants = member_buffer.join_variants

    def count_copies(parts):
        copied_variant_counts.append(sum(map(len, parts)))
        return original_join_variants(parts)

    monkeypatch.setattr(member_buffer, "join_variants", count_copies)
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel(range(1, 3001)))
    nested_genes = "".join(f"1\t{start}\t{start + 10}\tG{start}\n" for start in range(0, 3000, 10))
    output = run_stream(genotypes, regions=write_file(tmp_path, "genes.bed", "1\t0\t3000\tLONG\n" + nested_genes))
    assert len(output.get_positions()["LONG"]) == 3000
    assert sum(copied_variant_counts) < 4 * 3000


def test_a_set_that_spans_the_contig_does_not_defer_the_others(tmp_path):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel(range(1, 3001)))
    nested_sets = "".join(f"G{start} 1:{start}-{start + 9}\n" for start in range(2, 2990, 10))
    output = run_stream(genotypes, regions=write_file(tmp_path, "sets", "WIDE 1:1-1,1:3000-3000\n" + nested_sets))
    assert [row.name for row in output.rows].index("WIDE") > 250
    assert output.get_positions()["WIDE"] == [1, 3000]
