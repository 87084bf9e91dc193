import json
import re
from pathlib import Path

import pytest

import rvsel
from rvsel.results.results import TABLE_SUFFIXES
from rvsel.settings.methods import REGION_TEST_NAMES
from rvsel.store.columns.registry import get_column
from rvsel.store.schema import RegionStatus
from tests.docs.reference import REFERENCE_PATH, render_reference_page
from tests.support.processes import ROOT


def read_documented_names(path, heading):
    """Return the names in the first column of the tables under `heading`."""
    _, _, text_after_heading = path.read_text("utf-8").partition(f"# {heading}\n")
    section, _, _ = text_after_heading.partition("\n#")
    first_cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return {name for cell in first_cells for name in re.findall(r"`(.*?)`", cell)}


@pytest.fixture(scope="module")
def results_by_prefix(tmp_path_factory):
    """A run of each command and a meta-analysis, with every option that adds a column."""
    cohort = tmp_path_factory.mktemp("columns") / "cohort"
    rvsel.simulate(rvsel.Simulation(out=cohort, samples=200, genes=1, causal_genes=0, variants=8, outcome="binary"))
    results = {}
    for method in (rvsel.Forward(paths=True), rvsel.Ccrs(), rvsel.Pset(), rvsel.RegionTests(tests=REGION_TEST_NAMES)):
        prefix = cohort.with_name(method.command)
        results[prefix] = rvsel.scan(
            method,
            rvsel.Genotypes(vcf=f"{cohort}.vcf.gz"),
            rvsel.Traits(pheno=f"{cohort}.pheno.tsv"),
            rvsel.Filters(max_maf=(0.01, 0.05)),
            rvsel.Model(permutations=19, calibration="asymptotic"),
            rvsel.Run(out=str(prefix), carriers=True, threads=1),
        )
    genotypes = rvsel.Genotypes(vcf=f"{cohort}.vcf.gz")
    traits = rvsel.Traits(pheno=f"{cohort}.pheno.tsv")
    export_path = rvsel.export_scores(rvsel.Export(min_cell=1), genotypes, traits, rvsel.Run(out=cohort, threads=1))
    prefix = cohort.with_name("meta")
    scores = rvsel.Scores(scores=str(export_path))
    results[prefix] = rvsel.scan(rvsel.Forward(), scores, rvsel.Traits(), rvsel.Run(out=prefix, threads=1))
    return results


def test_generated_part_is_up_to_date():
    assert REFERENCE_PATH.read_text("utf-8") == render_reference_page(), "Run: python -m tests.docs.reference"


@pytest.mark.parametrize("table", TABLE_SUFFIXES)
def test_documented_columns_are_those_that_runs_write(results_by_prefix, table):
    written_fields = {
        field
        for results in results_by_prefix.values()
        if table in results.list_requested_tables()
        for field in getattr(results, table).schema
    }
    documented_names = read_documented_names(REFERENCE_PATH, f"`PREFIX{TABLE_SUFFIXES[table]}`")
    assert documented_names == {field.name for field in written_fields}
    assert [field.name for field in written_fields if field.type != get_column(table, field.name).type] == []


def test_documented_keys_are_those_of_the_run_file(results_by_prefix):
    prefix = next(iter(results_by_prefix))
    run = json.loads(Path(f"{prefix}.run.json").read_text())
    trait_keys = {f"traits[].{key}" for key in run.pop("traits")[0]}
    assert read_documented_names(REFERENCE_PATH, "`PREFIX.run.json`") == run.keys() | trait_keys


def test_every_status_is_documented():
    documented_statuses = read_documented_names(ROOT / "docs" / "results.md", "Status")
    assert documented_statuses == {status.label for status in RegionStatus}


def test_every_public_name_is_on_the_api_page():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in rvsel.__all__ if not re.search(rf"`{name}\b", text)] == []
