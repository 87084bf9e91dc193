"""An --af-file that matches no variant of a run is an error, however the run is split."""

import pytest

import rvsel
from rvsel.errors import DataError
from rvsel.store.file import StoreWriter, open_store

UNMATCHED_MESSAGE = "No variant that was read is in .*af.txt"


@pytest.fixture
def run_scan(study, tmp_path):
    """A function that scans the study with a reference that lists only `variant_id`. v0 is the first variant."""

    def run_scan(variant_id, prefix, **run_options):
        (tmp_path / "af.txt").write_text(f"{variant_id} 0.2\n")
        return rvsel.scan(
            rvsel.RegionTests(),
            rvsel.Genotypes(**study.genotypes),
            rvsel.Traits(pheno=study.pheno, trait="y"),
            rvsel.Filters(af_file=tmp_path / "af.txt"),
            rvsel.Run(out=tmp_path / prefix, threads=1, **run_options),
        )

    return run_scan


def merge_chunks(run_scan, variant_id, directory):
    for part in (1, 2):
        run_scan(variant_id, f"chunk{part}", chunk=f"{part}/2")
    return rvsel.merge([directory / "chunk1", directory / "chunk2"])


def resume_scan(run_scan, variant_id, directory, record_count):
    """Resume the only chunk of a run after `record_count` records, and merge it."""
    results = run_scan(variant_id, "whole", chunk="1/1")
    with (directory / "resumed.store.partial").open("wb") as file:
        writer = StoreWriter(file)
        writer.write_metadata(results.metadata)
        for record in list(open_store(directory / "whole").read_records())[:record_count]:
            writer.write_record(record)
    run_scan(variant_id, "resumed", chunk="1/1", resume=True)
    return rvsel.merge([directory / "resumed"])


def test_whole_run_fails_and_fails_again_when_resumed(run_scan):
    for resume in (False, True):
        with pytest.raises(DataError, match=UNMATCHED_MESSAGE):
            run_scan("other", "whole", resume=resume)


def test_merge_fails_only_if_no_chunk_matched(run_scan, tmp_path):
    assert merge_chunks(run_scan, "v0", tmp_path).statistics.counts.get_filter_counts(0)["common"] == 1
    with pytest.raises(DataError, match=UNMATCHED_MESSAGE):
        merge_chunks(run_scan, "other", tmp_path)


@pytest.mark.parametrize("record_count", [2, None], ids=["some records", "all records"])
def test_resumed_run_fails_only_if_no_part_matched(run_scan, tmp_path, record_count):
    assert resume_scan(run_scan, "v0", tmp_path, record_count).statistics.counts.get_filter_counts(0)["common"] == 1
    with pytest.raises(DataError, match=UNMATCHED_MESSAGE):
        resume_scan(run_scan, "other", tmp_path, record_count)
