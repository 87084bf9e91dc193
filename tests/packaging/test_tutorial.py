"""Run the tutorial in an empty directory, with an installation outside the checkout."""

import csv

import pytest

from tests.packaging.installations import NEWEST_PYTHON, OLDEST_PYTHON, copy_source_tree, install_rvsel
from tests.support.doc_blocks import run_page_examples
from tests.support.processes import ROOT, run_command

pytestmark = pytest.mark.slow
parametrize_python_versions = pytest.mark.parametrize("python_version", [OLDEST_PYTHON, NEWEST_PYTHON])


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """The URL of a new repository with the working tree's files, except those that git ignores."""
    repository = copy_source_tree(tmp_path_factory.mktemp("git") / "source")
    git_config = ("-c", "user.name=rvsel", "-c", "user.email=", "-c", f"core.excludesFile={ROOT / '.gitignore'}")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message=Source"]):
        run_command("git", *git_config, *arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


def read_matching_regions(path, column, values):
    """Return the region names of the rows of the table at `path` whose `column` is one of `values`."""
    with path.open() as file:
        return {row["region"] for row in csv.DictReader(file, delimiter="\t") if row[column] in values}


def assert_tutorial_finds_causal_genes(installation, working_directory, **variables):
    environment = installation.make_environment(**variables)
    package_path = run_command(
        "python", "-c", "import rvsel; print(rvsel.__file__)", cwd=working_directory, env=environment
    )
    assert package_path.startswith(str(installation.directory))

    run_page_examples(ROOT / "docs" / "tutorial.md", working_directory, environment)
    causal_genes = read_matching_regions(working_directory / "cohort.truth.tsv", "role", ("risk", "protective"))
    significant_genes = read_matching_regions(working_directory / "run.regions.tsv", "significant", ("yes",))
    assert len(causal_genes) == 4
    assert causal_genes <= significant_genes
    report_html = (working_directory / "run.html").read_text("utf-8")
    assert all(gene in report_html for gene in causal_genes)


@parametrize_python_versions
def test_tutorial_runs_from_the_wheel(get_installation, python_version, tmp_path):
    assert_tutorial_finds_causal_genes(get_installation(python_version), tmp_path)


@parametrize_python_versions
def test_tutorial_runs_from_a_git_url(get_installation, git_url, python_version, tmp_path, tmp_path_factory):
    installation = install_rvsel(tmp_path_factory.mktemp(f"git{python_version}-"), python_version, git_url)
    # Reusing the kernels of the wheel's installation saves a minute of compilation.
    cache_directory = get_installation(python_version).kernel_cache_directory
    assert_tutorial_finds_causal_genes(installation, tmp_path, RVSEL_CACHE_DIR=str(cache_directory))
