import shutil
from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel import Ccrs, DataError, Forward, Model, Regions, RegionTests, UsageError
from rvsel.store.file import open_store
from rvsel.store.merge import merge_metadata
from tests.support.genotype_writers import write_genotypes
from tests.support.study import read_tables, write_traits

METHOD = RegionTests()


@pytest.fixture(scope="module")
def chunks(study, tmp_path_factory):
    prefixes = [tmp_path_factory.mktemp("chunk") / f"part{part}" for part in (1, 2, 3)]
    for part, prefix in enumerate(prefixes, 1):
        study.run_scan(METHOD, out=prefix, chunk=f"{part}/3")
    return prefixes


def scan_contig(study, contig, directory, method=METHOD, **options):
    prefix = directory / f"chr{contig}"
    study.run_scan(method, regions=Regions(range=contig, window=12, step=6), out=prefix, **options)
    return prefix


def write_loco_predictions(path, samples, seed):
    predictions = np.random.default_rng(seed).normal(0, 0.1, (23, len(samples)))
    rows = [["FID_IID", *(f"{name}_{name}" for name in samples)]]
    rows += [[str(contig), *(f"{value:.4f}" for value in values)] for contig, values in enumerate(predictions, 1)]
    path.write_text("".join(" ".join(row) + " \n" for row in rows))


def test_missing_chunk_is_named_and_nothing_is_written(chunks, tmp_path):
    with pytest.raises(DataError, match=r"part2\.store lacks chunk 1/3, 3/3"):
        rvsel.merge(chunks[1:2], tmp_path / "merged")
    assert list(tmp_path.iterdir()) == []


def test_repeated_chunk_is_named(chunks, tmp_path):
    copy = shutil.copy(f"{chunks[1]}.store", tmp_path / "copy.store")
    with pytest.raises(DataError, match=r"part2\.store and .*copy\.store are both chunk 2"):
        rvsel.merge([*chunks, copy])


@pytest.mark.parametrize(
    ("overrides", "expected_difference"),
    [
        ({"method": Forward()}, r"the command \(test and forward\)"),
        ({"trait": "gaps"}, "the traits"),
        ({"model": Model(seed=5)}, r"the setting 'seed' \(0 and 5\)"),
        ({"regions": Regions(window=20, step=6)}, r"the setting 'window' \(12 and 20\)"),
        ({"chunk": "3/4"}, r"the number of chunks \(3 and 4\)"),
        ({"carriers": True}, "the setting 'carriers'"),
    ],
)
def test_chunk_with_other_settings_is_named_with_the_difference(
    study, chunks, tmp_path, overrides, expected_difference
):
    options = {"method": METHOD, "chunk": "3/3", "out": tmp_path / "mismatched"} | overrides
    study.run_scan(**options)
    with pytest.raises(DataError, match=rf"mismatched\.store differ in {expected_difference}"):
        rvsel.merge([*chunks[:2], tmp_path / "mismatched"])


def test_chunk_of_another_version_is_named(study, chunks, tmp_path, monkeypatch):
    monkeypatch.setattr("rvsel.engine.provenance.__version__", "0.0.1")
    study.run_scan(METHOD, chunk="3/3", out=tmp_path / "mismatched")
    with pytest.raises(DataError, match=r"mismatched\.store differ in the version of rvsel \(.* and 0\.0\.1\)"):
        rvsel.merge([*chunks[:2], tmp_path / "mismatched"])


@pytest.mark.parametrize("column", ["y", "age"])
def test_one_changed_value_is_detected(study, chunks, tmp_path, column):
    values = study.traits[column].copy()
    values[17] += 1
    pheno = write_traits(tmp_path / "t.tsv", study.panel.samples, study.traits | {column: values})
    study.run_scan(METHOD, pheno=pheno, chunk="3/3", out=tmp_path / "mismatched")
    with pytest.raises(DataError, match=r"mismatched\.store differ in the samples, values or covariates of 'y'"):
        rvsel.merge([*chunks[:2], tmp_path / "mismatched"])
    prefixes = [scan_contig(study, "1", tmp_path), scan_contig(study, "2", tmp_path, pheno=pheno)]
    with pytest.raises(DataError, match="values or covariates of 'y'"):
        rvsel.merge(prefixes)


def test_changed_predictions_with_the_same_list_file_are_detected(study, tmp_path, caplog):
    list_path = tmp_path / "pred.list"
    list_path.write_text("y y.loco\n")

    def scan_chunk(part, seed, **options):
        prefix = tmp_path / f"part{part}"
        write_loco_predictions(tmp_path / "y.loco", study.panel.samples, seed)
        study.run_scan(METHOD, pred=list_path, chunk=f"{part}/2", out=prefix, **options)
        return prefix

    parts = [scan_chunk(1, seed=0), scan_chunk(2, seed=1)]
    with pytest.raises(DataError, match=r"part2\.store differ in the --pred file"):
        rvsel.merge(parts)
    scan_chunk(2, seed=0, resume=True)
    assert "y.loco" in caplog.text
    assert rvsel.merge(parts).regions == study.run_scan(METHOD, pred=list_path).regions


def test_chunk_of_other_genotypes_is_named(study, chunks, tmp_path):
    genotypes = write_genotypes("bed", tmp_path, replace(study.panel, doses=study.panel.doses[::-1]))
    study.run_scan(METHOD, genotypes=genotypes, chunk="3/3", out=tmp_path / "mismatched")
    with pytest.raises(DataError, match=r"mismatched\.store.* genotypes"):
        rvsel.merge([*chunks[:2], tmp_path / "mismatched"])


def test_inputs_may_have_other_paths_and_sample_order(study, chunks, tmp_path):
    pheno = write_traits(tmp_path / "t.tsv", study.panel.samples, study.traits, range(399, -1, -1))
    genotypes = write_genotypes("bed", tmp_path, study.panel)
    study.run_scan(METHOD, genotypes=genotypes, pheno=pheno, chunk="3/3", out=tmp_path / "moved")
    assert rvsel.merge([*chunks[:2], tmp_path / "moved"]).regions == rvsel.merge(chunks).regions


def test_two_runs_on_one_contig_are_rejected(study, chunks, tmp_path):
    with pytest.raises(DataError, match=r"chr2\.store both cover contig 2"):
        rvsel.merge([*chunks, scan_contig(study, "2", tmp_path)])


def test_merged_runs_can_be_merged_again(study, chunks, tmp_path):
    first, second, third = (scan_contig(study, contig, tmp_path) for contig in "123")
    rvsel.merge([second, first], tmp_path / "two")
    assert rvsel.merge([third, tmp_path / "two"]).regions == rvsel.merge(chunks).regions


def test_merging_onto_an_input_prefix_keeps_every_part(study, chunks, tmp_path):
    parts = [scan_contig(study, contig, tmp_path) for contig in "123"]
    expected = rvsel.merge(chunks).regions
    assert rvsel.merge(parts, parts[0]).regions == expected
    assert rvsel.open_results(parts[0]).regions == expected


def test_merged_run_file_lists_the_range_of_every_part(study, tmp_path):
    merged = rvsel.merge([scan_contig(study, contig, tmp_path, Ccrs()) for contig in "21"])
    assert merged.run["settings"]["regions"]["range"] == ["1", "2"]


def test_merging_does_not_mutate_the_metadata_of_a_part(study, tmp_path):
    stores = [open_store(scan_contig(study, contig, tmp_path)) for contig in "12"]
    headers = [store.metadata.to_stored_dict() for store in stores]
    assert merge_metadata(stores).analysis.regions.range == ("1", "2")
    assert [store.metadata.to_stored_dict() for store in stores] == headers


def test_unfinished_or_absent_run_is_reported(tmp_path):
    (tmp_path / "killed.store.partial").touch()
    with pytest.raises(DataError, match=r"killed has not finished.*--resume"):
        rvsel.merge([tmp_path / "killed"])
    with pytest.raises(DataError, match=r"There is no .*absent\.store"):
        rvsel.merge([tmp_path / "absent"])
    with pytest.raises(UsageError, match="Give the prefixes"):
        rvsel.merge([])


def test_chunk_has_no_q_values_and_an_empty_chunk_succeeds(study, chunks, tmp_path):
    assert set(rvsel.open_results(chunks[0]).regions["q_value"].to_pylist()) == {None}
    empty_chunk = study.run_scan(METHOD, chunk="1/1000", out=tmp_path / "empty")
    assert len(empty_chunk.regions) == 0
    header_line, *_ = read_tables(chunks[0])["regions"].splitlines(keepends=True)
    assert (tmp_path / "empty.regions.tsv").read_bytes() == header_line


def test_merging_chunks_without_any_variant_is_an_error(study, tmp_path):
    for part in (1, 2):
        study.run_scan(METHOD, max_maf=1e-5, chunk=f"{part}/2", out=tmp_path / f"part{part}")
    with pytest.raises(DataError, match="nothing to analyse"):
        rvsel.merge([tmp_path / "part1", tmp_path / "part2"])
