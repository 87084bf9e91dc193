"""What an export holds and reveals, and that it does not depend on how its job was run."""

import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rvsel
from rvsel import DataError
from rvsel.exporting import run
from tests.support.locus_study import SAMPLE_COUNT
from tests.support.meta_study import SITE_SAMPLES
from tests.support.study import read_tables

TRAITS = ("both", "binary")


def read_members(path, suffix):
    """Return the tables whose names end with `suffix`, using no code of rvsel."""
    with zipfile.ZipFile(path) as archive:
        return [pq.read_table(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(suffix)]


def read_manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def run_meta_tables(meta_study, path, out, **run_options):
    meta_study.run_meta(TRAITS, prefixes=[path, meta_study.prefixes[1]], out=out, **run_options)
    return read_tables(out)


@pytest.fixture(scope="module")
def expected_tables(meta_study, tmp_path_factory):
    return run_meta_tables(meta_study, meta_study.prefixes[0], tmp_path_factory.mktemp("expected") / "run")


def test_the_documented_tables_give_the_covariance(meta_study):
    path = meta_study.directory / "whole.scores.zip"
    study = meta_study.locus
    variants = pa.concat_tables(read_members(path, "variants.parquet")).to_pandas()
    doses = study.panel.doses[:, [int(name[1:]) for name in variants["id"]]].astype(float)
    doses = np.where(variants["alt_is_minor"], doses, 2 - doses)
    basis, _ = np.linalg.qr(np.column_stack([np.ones(SAMPLE_COUNT), study.traits["age"]]))
    products = doses.T @ doses
    covariance = products - doses.T @ basis @ basis.T @ doses
    assert variants["variance"].to_numpy() == pytest.approx(np.diag(covariance), 1e-5)

    blocks = [block for block in read_manifest(path)["blocks"] if block["kind"] != "variants"]
    for block, rows, pairs in zip(
        blocks, read_members(path, "rows.parquet"), read_members(path, "pairs.parquet"), strict=True
    ):
        on_contig = variants[[study.panel.contig[int(name[1:])] == block["contig"] for name in variants["id"]]]
        index = on_contig.index[np.searchsorted(on_contig["key"], rows["key"].to_numpy())].to_numpy()
        first = np.repeat(index, rows["pair_count"].to_numpy())
        second = index[pairs["partner"].to_numpy()]
        is_adjusted = variants["is_adjusted"].to_numpy()
        uses_covariance = (is_adjusted[first] | is_adjusted[second]) & (block["kind"] == "flanks")
        expected = np.where(uses_covariance, covariance[first, second], products[first, second])
        assert len(expected)
        assert pairs["value"].to_numpy() == pytest.approx(expected, 0.005, 0.001)


def test_min_cell_has_no_default(meta_study, run_rvsel, tmp_path):
    study = meta_study.locus
    result = run_rvsel("export", "--bfile", study.genotypes["bfile"], "--pheno", study.pheno, "--out", tmp_path / "a")
    assert result.exit_status == 2
    assert "Give --min-cell" in result.stderr
    assert "carrier's residual" in result.stderr
    assert not list(tmp_path.iterdir())


def test_frequency_limits_belong_to_the_meta_analysis(meta_study, tmp_path):
    with pytest.raises(rvsel.UsageError, match="Give --max-maf to the meta-analysis"):
        meta_study.export_site(tmp_path / "a", "a", rvsel.Filters(max_maf=0.01))


def test_no_sample_or_path_is_named(meta_study):
    path = meta_study.directory / "whole.scores.zip"
    texts = [json.dumps(read_manifest(path)), *(str(table.to_pydict()) for table in read_members(path, ".parquet"))]
    assert not any("person" in text or meta_study.directory.name in text for text in texts)


def test_min_cell_leaves_out_every_trace_of_small_variants(meta_study, tmp_path):
    path = meta_study.export_site(tmp_path / "a", "a", export=rvsel.Export(min_cell=5))
    doses = meta_study.locus.panel.doses[SITE_SAMPLES["a"]]
    carrier_counts = (doses > 0).sum(axis=0)
    variants = pa.concat_tables(read_members(path, "variants.parquet"))
    assert variants["id"].to_pylist() == [f"v{j}" for j in np.flatnonzero(carrier_counts >= 5)]
    listed_keys = {key for rows in read_members(path, "rows.parquet") for key in rows["key"].to_pylist()}
    assert listed_keys <= set(variants["key"].to_pylist())
    homozygote_counts = (doses[:, carrier_counts >= 5] == 2).sum(axis=0)
    indicator_scores = pa.concat_tables(read_members(path, "trait0.parquet"))["indicator_score"].to_numpy()
    is_small = (homozygote_counts > 0) & (homozygote_counts < 5)
    assert is_small.any()
    assert np.isnan(indicator_scores[is_small]).all()
    [sample_set] = read_manifest(path)["sample_sets"]
    assert min(sample_set["traits"][2]["fits"][""]["residual_counts"]) >= 5

    results = meta_study.run_meta("both", prefixes=[path, meta_study.prefixes[1]])
    assert results.metadata.cohorts[0].omitted_variant_count == np.count_nonzero(
        (carrier_counts > 0) & (carrier_counts < 5)
    )


def test_threads_change_no_byte(meta_study, tmp_path):
    path = meta_study.export_site(tmp_path / "a", "a", threads=3)
    assert path.read_bytes() == (meta_study.directory / "a.scores.zip").read_bytes()


def test_merged_chunks_give_the_same_results(meta_study, expected_tables, run_rvsel, tmp_path):
    paths = [meta_study.export_site(tmp_path / f"part{part}", "a", chunk=f"{part}/3") for part in (3, 1, 2)]
    with pytest.raises(DataError, match="is chunk 3/3"):
        meta_study.run_meta("both", prefixes=paths[:1])
    with pytest.raises(DataError, match="lacks chunk 2/3"):
        rvsel.merge_exports(paths[:2], tmp_path / "a")
    with pytest.raises(DataError, match="both cover contig 1"):
        rvsel.merge_exports(meta_study.prefixes, tmp_path / "a")
    assert run_rvsel("merge", *paths, "--out", tmp_path / "a").exit_status == 0
    assert run_meta_tables(meta_study, tmp_path / "a", tmp_path / "run", threads=3) == expected_tables


def test_a_resumed_export_gives_the_same_results(meta_study, expected_tables, tiny_batches, monkeypatch, tmp_path):
    write_part = run._write_part
    written_paths = []

    def write_until_killed(part, manifest, path):
        written_paths.append(path)
        if len(written_paths) == 3:
            raise KeyboardInterrupt
        write_part(part, manifest, path)

    monkeypatch.setattr(run, "_write_part", write_until_killed)
    with pytest.raises(KeyboardInterrupt):
        meta_study.export_site(tmp_path / "a", "a")
    with pytest.raises(DataError, match="has not finished"):
        meta_study.run_meta("both", prefixes=[tmp_path / "a"])
    path = meta_study.export_site(tmp_path / "a", "a", resume=True)
    assert written_paths[3] == written_paths[2]
    assert not list(tmp_path.glob("*.partial"))
    assert run_meta_tables(meta_study, path, tmp_path / "run") == expected_tables


def test_chunks_of_a_meta_analysis_merge(meta_study, expected_tables, tmp_path):
    prefixes = [tmp_path / f"part{part}" for part in (1, 2, 3)]
    for part, prefix in enumerate(prefixes, 1):
        meta_study.run_meta(TRAITS, chunk=f"{part}/3", out=prefix)
    rvsel.merge(prefixes, tmp_path / "merged")
    assert read_tables(tmp_path / "merged") == expected_tables
