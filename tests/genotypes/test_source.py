"""The behaviour that all formats have in common."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Genotypes
from tests.support.genotype_cases import make_edge_case_panels, make_random_panel
from tests.support.genotype_readers import assert_equal_genotypes, convert_to_dense, read_batches, read_dense
from tests.support.genotype_writers import FORMATS, Panel, write_genotypes

ALL_FORMATS = (*FORMATS, "bgen", "sample-major")
EDGE_CASE_PANELS = make_edge_case_panels()


def make_three_contig_panel():
    """Each contig has 70 variants in many bins of an index, with several records at some positions."""
    position = np.sort(np.random.default_rng(5).integers(1, 60, (3, 70)) * 8192, axis=1).ravel()
    position[::2] += (np.diff(position, append=0) > 0)[::2]
    alt = ["G" + "T" * length for length in range(210)]
    contig = np.repeat(["chr2", "chr1", "chr3"], 70)
    return make_random_panel(3, 45, 210, contig=contig, position=position, alt=alt)


def get_path_key(settings):
    """Return the key of the genotype file in the result of `write_genotypes`."""
    return next(iter(settings))


def join_settings(*file_settings):
    key = get_path_key(file_settings[0])
    return file_settings[0] | {key: [settings[key] for settings in file_settings]}


@pytest.mark.parametrize("kind", ALL_FORMATS)
@pytest.mark.parametrize("panel", EDGE_CASE_PANELS.values(), ids=EDGE_CASE_PANELS)
def test_round_trip(tmp_path, kind, panel):
    actual = read_dense(write_genotypes(kind, tmp_path, panel))
    assert actual.names == panel.format_names()
    assert actual.ids == panel.id
    np.testing.assert_array_equal(actual.doses, panel.doses)


@pytest.mark.parametrize("kind", ALL_FORMATS)
@pytest.mark.parametrize("threads", [1, 3])
def test_small_batches_do_not_split_a_position(tmp_path, tiny_buffers, kind, threads):
    panel = make_three_contig_panel()
    samples = [0, 3, 4, 5, *range(9, 44)]
    batches = read_batches(write_genotypes(kind, tmp_path, panel, block_size=1000), threads, samples)
    np.testing.assert_array_equal(convert_to_dense(batches).doses, panel.doses[samples])
    for previous, current in itertools.pairwise(batches):
        assert previous.sites.contig != current.sites.contig or previous.sites.position[-1] < current.sites.position[0]
        assert 0 <= previous.progress <= current.progress <= 1
    assert batches[-1].progress > 0.95
    assert len(batches) > 3  # more than one for each contig


@pytest.mark.parametrize("kind", ALL_FORMATS)
def test_spans_give_each_record_once_in_file_order(tmp_path, tiny_buffers, kind):
    panel = make_three_contig_panel()
    settings = write_genotypes(kind, tmp_path, panel)
    rng = np.random.default_rng(1)
    for span_count in (0, 1, 1, 3, 12):
        starts = rng.choice(panel.position, span_count) + rng.integers(-1, 2, span_count)
        spans = tuple(
            Span(rng.choice(["1", "chr2", "3", "9"]), start, start + rng.choice([0, 1, 8192, 90_000]))
            for start in starts
        )
        expected_columns = [
            j
            for j, (contig, position, *_) in enumerate(panel.list_sites())
            if any(span.contig[-1] == contig[-1] and span.start <= position <= span.end for span in spans)
        ]
        actual = read_dense(settings, spans=spans)
        assert actual.ids == [panel.id[j] for j in expected_columns]
        np.testing.assert_array_equal(actual.doses.ravel(), panel.doses[:, expected_columns].ravel())


@pytest.mark.parametrize("kind", ALL_FORMATS)
def test_sites_and_workload(tmp_path, kind):
    panel = make_three_contig_panel()
    with open_genotypes(Genotypes(**write_genotypes(kind, tmp_path, panel))) as source:
        assert source.has_known_size() == (kind not in ("vcf", "gzip"))
        names = [name for sites in source.read_sites(Workers()) for name in sites.format_names().to_pylist()]
        assert names == panel.format_names()
        workload = source.estimate_workload(Workers())
    assert list(workload) == ["chr2", "chr1", "chr3"]
    for (position, cost), first_position in zip(workload.values(), panel.position[::70], strict=True):
        assert (np.diff(position) > 0).all()
        assert (cost > 0).all()
        assert len(cost) == len(position)
        assert position[0] <= first_position


@pytest.mark.parametrize("kind", ALL_FORMATS)
def test_reads_may_be_interleaved_or_abandoned(tmp_path, tiny_buffers, kind):
    panel = make_three_contig_panel()
    with open_genotypes(Genotypes(**write_genotypes(kind, tmp_path, panel))) as source, Workers(2) as workers:
        request = ReadRequest(np.arange(45), spans=(Span("2"), Span("1"), Span("3")))
        first_read, second_read, abandoned_read = (source.read(request, workers) for _ in range(3))
        next(abandoned_read)
        abandoned_read.close()
        batch_pairs = list(itertools.zip_longest(first_read, second_read))
    for batches in zip(*batch_pairs, strict=True):
        np.testing.assert_array_equal(convert_to_dense(filter(None, batches)).doses, panel.doses)


@pytest.mark.parametrize("kind", ALL_FORMATS)
def test_sample_ids_are_not_interpreted(tmp_path, kind):
    panel = Panel(np.eye(7), samples=["007", "7", "NA", "1e3", "a,b", "^s1", "Zoë"])
    settings = write_genotypes(kind, tmp_path, panel)
    with open_genotypes(Genotypes(**settings)) as source:
        assert source.samples.iid.to_pylist() == panel.samples
    np.testing.assert_array_equal(read_dense(settings, samples=[4, 5]).doses, panel.doses[4:6])


@pytest.mark.parametrize("kind", ["vcf", "bcf", "bed", "pgen", "bgen"])
def test_a_minor_ref_is_read_sparsely(tmp_path, kind):
    (calls,) = read_batches(write_genotypes(kind, tmp_path, Panel(2 - np.eye(500)[:, ::50])))
    assert len(calls.entries.sample) == 10


@pytest.mark.parametrize("kind", ["vcf", "bcf", "bed", "pgen", "bgen"])
def test_atypical_first_samples_do_not_make_a_variant_dense(tmp_path, kind):
    is_early = np.arange(2000) < 40
    doses = np.stack([2.0 * is_early, np.where(is_early, np.nan, 2), 2.0 * ~is_early], axis=1)
    (calls,) = read_batches(write_genotypes(kind, tmp_path, Panel(doses)))
    assert np.diff(calls.entries.start).tolist() == [40, 40, 40]


@pytest.mark.parametrize("kind", ["vcf", "bcf", "pgen", "bgen"])
def test_dosages(tmp_path, kind):
    hard_calls = make_random_panel(4, 130, 40).doses
    doses = np.abs(hard_calls - np.random.default_rng(0).choice([0, 0, 0, 0, 0.001, 0.4], hard_calls.shape))
    actual = read_dense(write_genotypes(kind, tmp_path, Panel(doses)))
    np.testing.assert_allclose(actual.doses, doses, rtol=0, atol=4e-5)
    np.testing.assert_array_equal(actual.doses > 0, doses > 0)


@pytest.mark.parametrize("kind", ["vcf.gz", "bed", "pgen", "bgen"])
def test_a_file_for_each_chromosome(tmp_path, kind):
    panels = [make_random_panel(seed, 20, 30, contig=contig) for seed, contig in enumerate(["1", "10", "2"])]
    file_settings = [write_genotypes(kind, tmp_path, panel, f"chr{k}") for k, panel in enumerate(panels)]
    all_files = join_settings(*file_settings)
    np.testing.assert_array_equal(read_dense(all_files).doses, np.hstack([panel.doses for panel in panels]))
    assert_equal_genotypes(read_dense(all_files, spans=(Span("chr10"),)), read_dense(file_settings[1]))
    with open_genotypes(Genotypes(**all_files)) as source:
        assert all(reader.samples is source.samples for reader in source._readers)  # one copy in memory

    with pytest.raises(DataError, match=r"chr0.* is not sorted: 1:100 comes after"):
        read_dense(join_settings(*file_settings, file_settings[0]))
    shuffled_panel = replace(panels[1], samples=panels[1].samples[::-1])
    shuffled_settings = write_genotypes(kind, tmp_path, shuffled_panel, "shuffled")
    with pytest.raises(DataError, match=r"shuffled.* does not list the samples of .*chr0"):
        read_dense(join_settings(file_settings[0], shuffled_settings))


@pytest.mark.parametrize("kind", ["vcf", "bcf", "bed", "pgen", "bgen"])
@pytest.mark.parametrize(
    ("site_fields", "message"),
    [
        ({"position": [*range(1, 31), 7, *range(32, 41)]}, "1:7 comes after 1:30"),
        ({"contig": ["1"] * 20 + ["2"] * 19 + ["1"]}, "1:4000 comes after 2:3900"),
        ({"contig": ["1"] * 39 + ["chr1"]}, "chr1:4000 comes after 1:3900"),
    ],
)
def test_unsorted_records_are_rejected(tmp_path, tiny_buffers, kind, site_fields, message):
    with pytest.raises(DataError, match=f"panel.* is not sorted: {message}"):
        read_dense(write_genotypes(kind, tmp_path, make_random_panel(0, 9, 40, **site_fields)))


@pytest.mark.parametrize("kind", ["vcf.gz", "bed", "pgen", "bgen"])
def test_a_path_is_never_a_url_or_a_glob(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file:").mkdir()
    panel = Panel(np.eye(3))
    settings = write_genotypes(kind, tmp_path / "file:", panel, "[a]?b#c")
    key = get_path_key(settings)
    settings[key] = "file://" + settings[key].rpartition("/")[2]
    np.testing.assert_array_equal(read_dense(settings, spans=(Span("1"),)).doses, panel.doses)
    with pytest.raises(DataError, match=r"Cannot read absent.*No such file"):
        read_dense(settings | {key: "absent"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Give one of"),
        ({"vcf": "a", "bfile": "b"}, "Give one of"),
        ({"vcf": ["-", "-"]}, "only once"),
        ({"bfile": "a", "dosage": True}, "no dosages"),
        ({"pfile": "a", "min_gq": 20}, "need --vcf"),
        ({"vcf": "a", "dosage": True, "hard_calls": True}, "only one"),
        ({"bgen": "a"}, "--bgen-ref first"),
        ({"vcf": "a", "build": "b36"}, "Choose GRCh37"),
    ],
)
def test_invalid_settings(settings, message):
    with pytest.raises(UsageError, match=message):
        Genotypes(**settings)
