"""In a run of many traits, one that cannot be fitted is reported, and the others are analysed."""

import json

import numpy as np
import pytest

from tests.support.cli_runner import run_rvsel
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import SAMPLE_COUNT, make_singleton_panel, write_file

__all__ = ["run_rvsel"]

REASONS = {"constant": "is constant", "empty": "No analysed sample", "sparse": "too few", "old": "separate the cases"}


@pytest.fixture
def options(tmp_path):
    """The trait `old` has a sample set of its own, which precedes that of `ldl`."""
    ldl = np.random.default_rng(0).normal(size=SAMPLE_COUNT)
    rows = [
        f"s{k} 0 NA {k + 0.5 if k < 3 else 'NA'} {int(k % 7 > 3) if k else 'NA'} {ldl[k]} {k % 7}\n"
        for k in range(SAMPLE_COUNT)
    ]
    pheno = write_file(tmp_path, "traits.tsv", "IID constant empty sparse old ldl age\n" + "".join(rows))
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel(range(1, 11)))
    return ["--bfile", genotypes["bfile"], "--pheno", pheno, "--covar-cols", "age", "--max-maf", 0.1]


def test_other_traits_are_analysed_as_if_alone(tmp_path, run_rvsel, options):
    result = run_rvsel("test", *options, "--all-traits", "--out", tmp_path / "all")
    assert result.exit_status == 0
    run_rvsel("test", *options, "--trait", "ldl", "--out", tmp_path / "one")
    assert (tmp_path / "all.regions.tsv").read_text() == (tmp_path / "one.regions.tsv").read_text()
    run_rvsel("merge", tmp_path / "all.store", "--out", tmp_path / "merged")
    for prefix in ("all", "merged"):
        skipped = json.loads((tmp_path / f"{prefix}.run.json").read_text())["skipped_traits"]
        assert [trait["name"] for trait in skipped] == list(REASONS)
        for trait in skipped:
            assert REASONS[trait["name"]] in trait["reason"]
            assert f"{trait['name']} was not analysed. {trait['reason']}" in result.stderr


def test_check_reports_the_same_traits(run_rvsel, options):
    result = run_rvsel("check", *options, "--all-traits")
    assert result.exit_status == 0
    lines = result.stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("Trait")] == ["ldl:"]
    assert [line.split()[2] for line in lines if line.startswith("Skipped")] == [f"{name}:" for name in REASONS]


@pytest.mark.parametrize("command", ["test", "check"])
def test_run_without_a_fitted_trait_fails(run_rvsel, options, command):
    result = run_rvsel(command, *options, "--trait", "constant,old")
    assert result.exit_status == 1
    assert "None of the 2 traits can be analysed" in result.stderr
