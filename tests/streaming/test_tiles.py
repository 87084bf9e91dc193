"""The tiles of a `RegionStream`, and the genotypes of their candidates."""

import weakref
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.parallel import Workers
from rvsel.core.variants import join_variants
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.matrix_products import MIN_MATRIX_VECTORS
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import open_genotypes
from rvsel.regions.interval_index import IntervalIndex
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.streaming.events import Checkpoint, RegionBatch, Tile
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.stream_runner import (
    collect_events,
    compute_maf,
    make_cohort,
    make_singleton_panel,
    open_region_stream,
    run_stream,
    simulate_genome_panel,
    write_file,
)

FLANK = 400_000


def run_tiled_stream(genotypes, chunk=None, after=None, **settings):
    """Return the tiles and the other output, asserting that each tile precedes the events that need it."""
    with open_region_stream(genotypes, flank=FLANK, **settings) as stream:
        events = list(stream.iterate_events(chunk, after))
    min_start_by_contig = {}
    for event in events:
        if isinstance(event, Tile):
            contig = event.contig
            assert event.start > min_start_by_contig.get(contig, -1)
            position = event.start
        elif isinstance(event, RegionBatch):
            contig = event.variants.sites.contig
            position = event.end.max() + FLANK
        else:
            contig = event.contig
            position = event.position
        min_start_by_contig[contig] = max(position, min_start_by_contig.get(contig, -1))
    tiles = [event for event in events if isinstance(event, Tile)]
    return tiles, collect_events(event for event in events if not isinstance(event, Tile))


def describe_tiles(tiles):
    """Return the name, duplicate key and regions of the candidates in each window, by contig and start."""
    descriptions = {}
    for tile in tiles:
        descriptions[tile.contig, tile.start] = [
            (name, key, regions)
            for catalog in (block.catalog for block in tile.blocks_by_sample_set[0])
            for position, name, key, regions in zip(
                catalog.sites.position,
                catalog.sites.format_names().to_pylist(),
                catalog.duplicate_key,
                catalog.regions.to_pylist() if catalog.regions else [None] * len(catalog),
                strict=True,
            )
            if tile.start - FLANK <= position <= tile.end + FLANK
        ]
    return descriptions


def write_regions(kind, directory, panel):
    """Return the settings of `Regions`, and whether each variant of `panel` is in a region."""
    contig = np.array(panel.contig)
    position = np.array(panel.position)
    if kind == "windows":
        return {"window": 5, "step": 3}, np.ones(len(position), bool)
    if kind == "range":
        is_inside = (contig == "1") & (position >= 4_000_000) & (position <= 6_000_000)
        return {"window": 5, "step": 3, "range": ("1:4000000-6000000", "2:5000-6000")}, is_inside
    if kind == "genes":
        genes = [("1", 900_000, 2_000_000), ("1", 1_500_000, 5_100_000), ("1", 11_000_000, 11_400_000)]
        genes.append(("10", 7_000_000, 7_200_000))
        text = "".join(f"{name}\t{start}\t{end}\tG{start}\n" for name, start, end in genes)
        is_inside = np.any([(contig == name) & (position > start) & (position <= end) for name, start, end in genes], 0)
        return {"regions": write_file(directory, "genes.bed", text)}, is_inside
    rows_by_set = {"LONG": [3, 60, 170], "SHORT": [60, 61, 62], "OTHER": [200, 205]}
    text = "".join(
        f"{name}\t{contig[rows[0]]}\t{position[rows[0]]}\t{','.join(panel.id[row] for row in rows)}\n"
        for name, rows in rows_by_set.items()
    )
    is_inside = np.isin(np.arange(len(position)), np.concatenate(list(rows_by_set.values())))
    if kind == "sets in range":
        is_inside &= np.isin(np.arange(len(position)), rows_by_set["LONG"])
        return {"regions": write_file(directory, "sets.txt", text), "range": ("1:9000000-9000001",)}, is_inside
    return {"regions": write_file(directory, "sets.txt", text)}, is_inside


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("kind", ["windows", "range", "genes", "sets", "sets in range"])
def test_tiles_do_not_depend_on_how_the_input_is_read(tmp_path, redirect_stdin, kind):
    panel = simulate_genome_panel()
    settings, is_member = write_regions(kind, tmp_path, panel)
    bed = write_genotypes("bed", tmp_path, panel)
    vcf = write_genotypes("vcf", tmp_path, panel)
    tiles, output = run_tiled_stream(bed, **settings)
    expected = describe_tiles(tiles)
    assert output.get_tables() == run_stream(bed, **settings).get_tables()

    contig = np.array(panel.contig)
    position = np.array(panel.position)
    is_candidate = compute_maf(panel) > 0
    expected_names = {}
    for name, start in zip(contig[is_candidate], position[is_candidate] // FLANK * FLANK, strict=True):
        is_in_window = (contig == name) & (position >= start - FLANK) & (position < start + 2 * FLANK)
        if is_member[is_in_window].any():
            expected_names[name, start] = np.array(panel.format_names())[is_in_window & is_candidate].tolist()
    assert {key: [row[0] for row in rows] for key, rows in expected.items()} == expected_names

    for genotypes in (vcf, redirect_stdin(vcf["vcf"])):
        other_tiles, other_output = run_tiled_stream(genotypes, thread_count=2, **settings)
        assert describe_tiles(other_tiles) == expected
        assert other_output.get_tables() == run_stream(vcf, **settings).get_tables()

    def check_partial_run(partial_tiles, partial_output):
        described = describe_tiles(partial_tiles)
        assert described.items() <= expected.items()
        for row in partial_output.rows:
            assert {
                (name, start)
                for name, start in expected
                if row.variants and name == row.contig and row.start - 2 * FLANK < start <= row.end + FLANK
            } <= described.keys()
        return [(tile.contig, tile.start) for tile in partial_tiles if tile.is_owned]

    chunks = [run_tiled_stream(bed, chunk=(number, 5), **settings) for number in range(1, 6)]
    assert [key for chunk in chunks for key in check_partial_run(*chunk)] == list(expected)
    for number, (_, chunk_output) in enumerate(chunks, 1):
        assert chunk_output.get_tables() == run_stream(bed, chunk=(number, 5), **settings).get_tables()

    checkpoint = output.checkpoints[min(1, len(output.checkpoints) - 1)]
    after = (checkpoint.contig, checkpoint.position)
    contigs = list(dict.fromkeys(panel.contig))
    remaining = [key for key in expected if (contigs.index(key[0]), key[1]) > (contigs.index(after[0]), after[1])]
    assert check_partial_run(*run_tiled_stream(bed, after=after, **settings)) == remaining
    if checkpoint.contig == "1":
        assert check_partial_run(*run_tiled_stream(redirect_stdin(vcf["vcf"]), after=after, **settings)) == remaining


@pytest.mark.parametrize(
    ("kind", "contig", "dosage_step"),
    [
        ("bed", "1", 0),
        ("bed", "X", 0),
        ("bed", "Y", 0),
        ("vcf", "1", 0),
        ("vcf", "1", 0.1),
        ("vcf", "X", 0.001),
    ],
)
def test_candidates_have_the_genotypes_that_the_filters_give(tmp_path, kind, contig, dosage_step):
    rng = np.random.default_rng(1)
    sample_count = 2300
    frequency = np.tile([0.002, 0.015, 0.025, 0.04, 0.2, 0.5, 0.8, 0.99], 3)
    doses = rng.binomial(2, frequency, (sample_count, len(frequency))).astype(float)
    sex = rng.integers(1, 3, sample_count)
    if contig != "1":
        doses[sex == 1] = 2 * rng.binomial(1, frequency, doses[sex == 1].shape)
    if dosage_step:
        doses[:, 8:] = np.abs(doses[:, 8:] - dosage_step * rng.integers(0, 0.4 / dosage_step, doses[:, 8:].shape))
    doses[rng.random(doses.shape) < 0.02] = np.nan
    doses[:200, 2] = 0  # common in the cohort, and rare in the second sample set
    doses[0, 2] = 2
    position = 2_699_510 + np.arange(len(frequency))  # across the end of a pseudoautosomal region
    genotypes = write_genotypes(kind, tmp_path, Panel(doses, contig=contig, position=position, sex=sex))
    genotypes["build"] = "GRCh37"
    samples = np.flatnonzero(rng.random(sample_count) < 0.95)
    member_lists = [np.arange(len(samples)), np.arange(180)]
    cohort = make_cohort(samples, sex[samples].astype(np.uint8), member_lists)
    exclude = write_file(tmp_path, "exclude.txt", "v4\nv8\n")
    extract = write_file(tmp_path, "extract.txt", "v0\nv2\nv5\nv7\nv8\n")
    filters = Filters(max_maf=0.02, exclude=exclude, extract=extract)
    with open_region_stream(genotypes, cohort=cohort, filters=filters, flank=FLANK) as stream:
        events = list(stream.iterate_events())
    with open_region_stream(genotypes, cohort=cohort, filters=filters) as stream:
        expected_output = collect_events(stream.iterate_events())
    output = collect_events(events[1:])
    assert (output.get_tables(), output.carriers) == (expected_output.get_tables(), expected_output.carriers)

    with open_genotypes(Genotypes(**genotypes)) as source:
        batches = list(source.read(ReadRequest(samples, cohort.sex), Workers()))
    quality_filter = VariantFilter(Filters(exclude=exclude))
    for members, (block,) in zip(member_lists, events[0].blocks_by_sample_set, strict=True):
        expected = join_variants([quality_filter.filter_calls(calls, members).variants for calls in batches])
        assert block.catalog.sites.id.equals(expected.sites.id)
        np.testing.assert_array_equal(block.catalog.duplicate_key == 0, expected.maf > 0.02)
        for indexes in (np.arange(len(expected)), np.arange(1, len(expected), 3), np.arange(0)):
            actual = block.genotypes.take_variants(indexes)
            taken = expected.take(indexes)
            assert actual.sites.id.equals(taken.sites.id)
            np.testing.assert_equal(
                (*actual.carriers, actual.maf, actual.mac, actual.alt_is_minor),
                (*taken.carriers, taken.maf, taken.mac, taken.alt_is_minor),
            )

        carriers = expected.carriers
        dense = np.zeros((len(members), len(expected)))
        dense[carriers.sample, np.repeat(np.arange(len(expected)), np.diff(carriers.start))] = carriers.dose
        missing_variant = np.repeat(np.arange(len(expected)), np.diff(carriers.missing_start))
        dense[carriers.missing_sample, missing_variant] = carriers.mean_dose[missing_variant]
        weights = rng.random(len(members))
        squares = weights @ (dense - weights @ dense / weights.sum()) ** 2
        for vector_count in (3, MIN_MATRIX_VECTORS):
            vectors = rng.normal(size=(vector_count, len(members)))
            np.testing.assert_allclose(block.genotypes.multiply_doses(vectors), vectors @ dense, rtol=1e-5, atol=1e-4)
        np.testing.assert_allclose(block.genotypes.compute_centered_squares(weights), squares, rtol=1e-5)


def test_candidates_name_their_regions_and_their_duplicates(tmp_path):
    panel = make_singleton_panel([100, 200, 300, 400])
    panel.doses[:, 2] = 2 - panel.doses[:, 0]
    panel.doses[:, 3] = 2 * panel.doses[:, 0]
    regions = write_file(tmp_path, "genes.bed", "1\t0\t250\tB\n1\t150\t350\tA\n")
    (tile,), _ = run_tiled_stream(write_genotypes("bed", tmp_path, panel), regions=regions)
    ((block,),) = tile.blocks_by_sample_set
    assert block.catalog.regions.to_pylist() == ["B", "A,B", "A", None]
    keys = block.catalog.duplicate_key.tolist()
    assert list(map(keys.index, keys)) == [0, 1, 0, 3]


def test_labels_reach_the_candidates_and_the_batches(tmp_path, monkeypatch):
    match_sites = IntervalIndex.match_sites

    def match_with_labels(index, sites):
        memberships = match_sites(index, sites)
        label_by_pair = {(0, "B"): "lof", (1, "B"): "lof,splice", (1, "A"): "intron,splice"}
        pairs = zip(memberships.row, memberships.region_names.take(memberships.region).to_pylist(), strict=True)
        return replace(memberships, label=pa.array(map(label_by_pair.get, pairs), pa.string()))

    monkeypatch.setattr(IntervalIndex, "match_sites", match_with_labels)
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel([100, 200, 300, 400]))
    regions = write_file(tmp_path, "genes.bed", "1\t0\t250\tB\n1\t150\t350\tA\n")
    with open_region_stream(genotypes, max_maf=(0.05, 0.1), flank=FLANK, regions=regions) as stream:
        tile, batch, _ = stream.iterate_events()
    assert tile.blocks_by_sample_set[0][0].catalog.labels.to_pylist() == ["lof", "intron,lof,splice", None, None]
    assert batch.labels.to_pylist() == 2 * ["lof", "lof,splice"] + 2 * ["intron,splice", None]


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_contig_long_set_does_not_retain_the_candidates(tmp_path, redirect_stdin, is_pipe):
    panel = make_singleton_panel(range(1000, 900_000, 1000))
    genotypes = write_genotypes("vcf" if is_pipe else "bed", tmp_path, panel)
    regions = write_file(tmp_path, "sets.txt", f"LONG\t1\t1000\t{','.join(panel.id[::10])}\n")
    live_genotypes = weakref.WeakSet()
    live_counts = []
    with open_region_stream(
        redirect_stdin(genotypes["vcf"]) if is_pipe else genotypes, flank=10_000, regions=regions
    ) as stream:
        for event in stream.iterate_events():
            if isinstance(event, Tile):
                live_genotypes.update(block.genotypes for block in event.blocks_by_sample_set[0])
                live_counts.append(len(live_genotypes))
    assert isinstance(event, Checkpoint)
    assert len(live_counts) == 90
    assert max(live_counts) < 15
