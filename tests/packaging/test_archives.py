import tarfile
import zipfile

import pytest

import rvsel
from tests.packaging.installations import OLDEST_PYTHON, PROJECT_METADATA
from tests.support.processes import ROOT

SOURCE_DIRECTORIES = ("rvsel", "tests", "test_data", "docs", "examples", "benchmarks", "validation")


def list_source_files(directory):
    """Return the paths of the files under `directory`, relative to its parent."""
    paths = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(directory.parent)) for path in paths}


@pytest.mark.slow
def test_wheel_contains_exactly_the_package_and_its_licence(dist_directory, wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        member_names = set(wheel.namelist())
    metadata_prefix = f"rvsel-{rvsel.__version__}.dist-info/"
    package_files = {name for name in member_names if not name.startswith(metadata_prefix)}
    assert package_files == list_source_files(dist_directory.parent / "rvsel")
    assert f"{metadata_prefix}licenses/LICENSE" in member_names


@pytest.mark.slow
def test_source_archive_contains_the_inputs_of_the_makefile(dist_directory):
    with tarfile.open(next(dist_directory.glob("*.tar.gz"))) as archive:
        member_names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"LICENSE", "CITATION.cff", "README.md", "Makefile"} <= member_names
    for directory_name in SOURCE_DIRECTORIES:
        assert list_source_files(dist_directory.parent / directory_name) <= member_names


def test_project_metadata_is_consistent():
    citation_lines = (ROOT / "CITATION.cff").read_text().splitlines()
    assert f"version: {rvsel.__version__}" in citation_lines
    assert f"license: {PROJECT_METADATA['license']}" in citation_lines
    assert PROJECT_METADATA["requires-python"] == f">={OLDEST_PYTHON}"
