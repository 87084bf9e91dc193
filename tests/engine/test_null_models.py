"""Whole scans of relatives and of times to event."""

import csv
from pathlib import Path

import numpy as np
import pytest

import rvsel
from rvsel.settings.methods import REGION_TEST_NAMES

OUTCOMES = ("quantitative", "binary", "survival")
SURVIVAL_SETTINGS = {"trait": "time", "event": "event", "entry": "entry"}
METHODS = {
    "ccrs": rvsel.Ccrs(),
    "pset": rvsel.Pset(combine="cmc", search="forward"),
    "test": rvsel.RegionTests(tests=REGION_TEST_NAMES),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("null_models")
    for outcome, gamma in zip(OUTCOMES, (0.7, 0.9, 0.9), strict=True):
        simulation = rvsel.Simulation(
            out=f"{directory}/{outcome}",
            samples=2400,
            genes=4,
            causal_genes=1,
            gamma=gamma,
            outcome=outcome,
            prevalence=0.3,
            relatives=0.9,
            format="bed",
        )
        rvsel.simulate(simulation)
    return directory


def scan_cohort(directory, outcome, method, *, pheno=None, run=None, **model_settings):
    prefix = f"{directory}/{outcome}"
    trait_settings = SURVIVAL_SETTINGS if outcome == "survival" else {"all_traits": True}
    return rvsel.scan(
        method,
        rvsel.Genotypes(bfile=prefix),
        rvsel.Traits(pheno=pheno or f"{prefix}.pheno.tsv", covar=f"{prefix}.covar.tsv", **trait_settings),
        rvsel.Regions(regions=f"{prefix}.genes.bed"),
        rvsel.Filters(max_maf=0.05),
        rvsel.Model(**({"kinship": f"{prefix}.kin0"} | model_settings)),
        run or rvsel.Run(threads=1),
    )


def read_rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_causal_variants(directory, outcome):
    return {row["variant"]: row for row in read_rows(f"{directory}/{outcome}.truth.tsv") if row["role"] != "none"}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_forward_selects_causal_variants_with_their_signs(directory, outcome):
    causal = read_causal_variants(directory, outcome)
    variants = scan_cohort(directory, outcome, rvsel.Forward(max_resamples=200)).variants.to_pylist()
    probable = [row for row in variants if row["pip"] > 0.9]
    assert probable
    for row in probable:
        assert np.sign(row["beta"]) == np.sign(float(causal[row["variant"]]["beta"]))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("outcome", ["quantitative", "survival"])
def test_other_methods_rank_the_causal_gene_first(directory, outcome, method):
    regions = scan_cohort(directory, outcome, method).regions
    (causal_gene,) = {row["region"] for row in read_causal_variants(directory, outcome).values()}
    assert regions.sort_by("q_value")["region"][0].as_py() == causal_gene


def test_pedigree_gives_the_results_of_the_kinship_file(directory):
    tests = rvsel.RegionTests()
    expected = scan_cohort(directory, "quantitative", tests).regions
    assert scan_cohort(directory, "quantitative", tests, kinship=()).regions.equals(expected)
    assert not scan_cohort(directory, "quantitative", tests, kinship="none").regions.equals(expected)


def test_trait_with_missing_samples_has_the_results_of_its_own_run(directory, tmp_path):
    rows = read_rows(f"{directory}/quantitative.pheno.tsv")
    lines = [f"{row['IID']}\t{row['trait'] if k % 5 else 'NA'}" for k, row in enumerate(rows)]
    (tmp_path / "alone.tsv").write_text("\n".join(["IID\tgaps", *lines, ""]))
    lines = [f"{line}\t{row['trait']}" for line, row in zip(lines, rows, strict=True)]
    (tmp_path / "both.tsv").write_text("\n".join(["IID\tgaps\tfull", *lines, ""]))
    alone, both = (
        scan_cohort(directory, "quantitative", rvsel.RegionTests(), pheno=tmp_path / name).regions.to_pylist()
        for name in ("alone.tsv", "both.tsv")
    )
    assert [row["p_skat"] for row in both if row["trait"] == "gaps"] == [row["p_skat"] for row in alone]


def test_merge_refuses_chunks_with_different_times(directory, tmp_path):
    text = (directory / "survival.pheno.tsv").read_text()
    (tmp_path / "changed.tsv").write_text(text.replace("\t60\t", "\t60.5\t"))
    for chunk, pheno in ((1, None), (2, tmp_path / "changed.tsv")):
        run = rvsel.Run(out=f"{tmp_path}/part{chunk}", chunk=f"{chunk}/2", threads=1)
        scan_cohort(directory, "survival", rvsel.RegionTests(tests="burden"), pheno=pheno, run=run)
    with pytest.raises(rvsel.DataError, match="values or covariates of 'time'"):
        rvsel.merge([f"{tmp_path}/part1", f"{tmp_path}/part2"])
