import pytest

import rvsel
from rvsel import Forward, RegionTests, Report

METHOD = Forward(max_resamples=0)
REPORT_FILES = {"run.html", "run.export.regions.tsv", "run.export.variants.tsv"}
OPTIONAL_FILES = {"run.carriers.tsv", "run.paths.tsv", *REPORT_FILES}


def list_optional_files(directory):
    return {path.name for path in directory.iterdir()} & OPTIONAL_FILES


@pytest.fixture
def prefix(study, tmp_path):
    """A run with a table of carriers, a page and export tables."""
    study.run_scan(METHOD, out=tmp_path / "run", carriers=True)
    rvsel.report(tmp_path / "run", Report(min_cell=2))
    assert list_optional_files(tmp_path) == {"run.carriers.tsv", *REPORT_FILES}
    return tmp_path / "run"


@pytest.mark.parametrize("is_merge", [False, True])
def test_new_run_deletes_the_earlier_tables_and_report(study, prefix, is_merge):
    study.run_scan(RegionTests(), out=prefix.with_name("part") if is_merge else prefix)
    if is_merge:
        rvsel.merge([prefix.with_name("part")], prefix)
    assert list_optional_files(prefix.parent) == set()


def test_identical_run_keeps_the_report(study, prefix):
    study.run_scan(METHOD, out=prefix, carriers=True, resume=True)
    assert list_optional_files(prefix.parent) == {"run.carriers.tsv", *REPORT_FILES}


def test_report_deletes_the_exports_that_it_does_not_write(study, prefix):
    study.run_scan(RegionTests(), out=prefix.with_name("other"))
    rvsel.report(prefix.with_name("other"), Report(out=prefix, min_cell=20))
    assert list_optional_files(prefix.parent) == {"run.carriers.tsv", "run.html", "run.export.regions.tsv"}
    rvsel.report(prefix)
    assert list_optional_files(prefix.parent) == {"run.carriers.tsv", "run.html"}


def test_files_with_other_contents_are_kept(study, prefix):
    for name in OPTIONAL_FILES:
        (prefix.parent / name).write_text("sample\tnote\tdate\n")
    study.run_scan(RegionTests(), out=prefix)
    assert list_optional_files(prefix.parent) == OPTIONAL_FILES
    rvsel.report(prefix)
    assert list_optional_files(prefix.parent) == OPTIONAL_FILES


def test_table_that_the_earlier_run_did_not_write_is_kept(study, prefix):
    prefix.with_suffix(".paths.tsv").write_text("trait\tregion\tvariant\n")
    study.run_scan(RegionTests(), out=prefix)
    assert list_optional_files(prefix.parent) == {"run.paths.tsv"}
