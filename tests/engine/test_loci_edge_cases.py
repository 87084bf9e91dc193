"""The joint model on degenerate input, and the calls that it must doubt or withhold."""

from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel import Ccrs, Filters, Model, Pset, Regions
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.locus_study import (
    FORWARD,
    assert_consistent_tables,
    index_rows,
    list_selected_ids,
    locus_study,
    simulate_haplotypes,
)
from tests.support.study import write_traits

__all__ = ["locus_study"]

parametrize_by_method = pytest.mark.parametrize("method", [FORWARD, Ccrs(), Pset()], ids=lambda method: method.command)


def analyse_doses(doses, trait, *settings, method=FORWARD, max_maf=0.05):
    names = [f"v{j}" for j in range(doses.shape[1])]
    results = rvsel.analyse_region(method, doses, trait, Filters(max_maf=max_maf), *settings, names=names)
    assert_consistent_tables(results, compares_roles=method is FORWARD)
    return results


def simulate_doses(rng, sample_count, variant_count):
    haplotypes = simulate_haplotypes(rng, 2 * sample_count, variant_count)
    return haplotypes.reshape(sample_count, 2, -1).sum(axis=1).astype(float)


def mark_carriers(sample_count, carriers):
    return np.isin(np.arange(sample_count), carriers).astype(float)


def test_genes_without_variants_give_empty_tables(locus_study, tmp_path):
    path = tmp_path / "empty.bed"
    path.write_text(
        "1\t20000\t21000\tEMPTY\n1\t15000000\t15001000\tFAR\n1\t5990000\t5990001\tLAST\n1\t5989999\t5990000\tONE\n"
    )
    results = locus_study.run_scan("null", Regions(regions=path), out=tmp_path / "run")
    assert index_rows(results.regions, "region")["EMPTY"]["status"] == "no_variants"
    assert len(results.finemap) == len(results.signals) == 0
    assert (tmp_path / "run.finemap.tsv").read_text().startswith("trait\tlocus\tvariant\t")


def test_locus_without_rare_variants_has_its_common_signal():
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.3, (300, 3)).astype(float)
    results = analyse_doses(doses, doses[:, 1] + rng.normal(size=300))
    assert results.regions["status"].to_pylist() == ["no_variants"]
    assert results.signals["id"].to_pylist() == ["v1"]


@parametrize_by_method
def test_single_variant_is_its_own_signal(method):
    dose = mark_carriers(400, range(15))
    results = analyse_doses(dose[:, None], 3 * dose + np.random.default_rng(0).normal(size=400), method=method)
    assert results.signals["id"].to_pylist() == list_selected_ids(results.variants) == ["v0"]


@pytest.mark.parametrize("cause", [4, 5], ids=["common", "rare"])
@pytest.mark.parametrize("trait_kind", ["quantitative", "untransformed", "almost", "binary"])
def test_variant_that_explains_the_whole_trait_is_the_only_call(cause, trait_kind):
    rng = np.random.default_rng(1)
    doses = simulate_doses(rng, 500, 24)
    doses[:, 5] = mark_carriers(500, range(20))
    trait = {
        "binary": (doses[:, cause] > 0).astype(float),
        "almost": doses[:, cause] + 1e-3 * rng.normal(size=500),
    }.get(trait_kind, 2.5 * doses[:, cause] + 3)
    results = analyse_doses(doses, trait, Model(transform="rank-normal" if trait_kind == "quantitative" else "none"))
    assert list_selected_ids(results.finemap) == results.signals["id"].to_pylist() == [f"v{cause}"]


def test_variants_whose_carriers_are_all_cases_are_called():
    rng = np.random.default_rng(2)
    doses = simulate_doses(rng, 1000, 24)
    doses[:, 1:4] = np.column_stack([mark_carriers(1000, range(first, first + 12)) for first in (0, 12, 24)])
    results = analyse_doses(doses, ((rng.random(1000) < 0.05) | doses[:, 1:4].any(axis=1)).astype(float))
    assert list_selected_ids(results.finemap) == ["v1", "v2", "v3"]
    assert index_rows(results.finemap, "id")["v1"]["beta_joint"] > 3


@pytest.mark.parametrize("is_binary", [False, True])
def test_thirty_samples_with_more_variants_give_valid_tables(is_binary):
    rng = np.random.default_rng(3)
    doses = rng.binomial(2, 0.1, (30, 60)).astype(float)
    doses[:, 0] = mark_carriers(30, range(12))
    trait = doses[:, 0] if is_binary else 8 * doses[:, 0] + rng.normal(size=30)
    results = analyse_doses(doses, trait, Model(transform="none"), max_maf=0.25)
    assert list_selected_ids(results.finemap) == ["v0"]


def test_variant_that_only_controls_carry_is_not_selected_in_a_mostly_causal_gene():
    rng = np.random.default_rng(4)
    doses = np.repeat(np.eye(2000, 60), 2, axis=0)[:2000]
    is_case = rng.random(2000) < 0.05
    is_case[:120] = np.arange(120) < 108
    results = analyse_doses(doses, is_case.astype(float))
    assert list_selected_ids(results.finemap) == sorted(f"v{j}" for j in range(54))


def test_size_of_a_twin_group_does_not_select_it():
    rng = np.random.default_rng(5)
    causes = np.repeat(np.eye(1000, 20), 3, axis=0)[:1000]
    twins = np.repeat(mark_carriers(1000, [500])[:, None], 40, axis=1)
    trait = 2.5 * causes.sum(axis=1) + rng.normal(size=1000)
    trait[500] = 1.5
    results = analyse_doses(np.column_stack([causes, twins]), trait, Model(transform="none"))
    selected = list_selected_ids(results.finemap)
    assert len(selected) >= 15
    assert set(selected) <= {f"v{j}" for j in range(20)}


def test_call_that_rests_on_a_sample_with_many_private_variants_is_flagged(tmp_path):
    rng = np.random.default_rng(6)
    doses = simulate_doses(rng, 500, 60)
    doses[:, 31:51] = mark_carriers(500, [7])[:, None]
    doses[:, 1] = mark_carriers(500, range(20, 40))
    trait = 2 * doses[:, 1] + rng.normal(size=500)
    trait[7] = 9
    panel = Panel(doses)
    results = rvsel.scan(
        FORWARD,
        rvsel.Genotypes(**write_genotypes("bed", tmp_path, panel)),
        rvsel.Traits(pheno=write_traits(tmp_path / "traits.tsv", panel.samples, {"y": trait})),
        Filters(max_maf=0.05),
        Model(transform="none"),
    )
    assert results.statistics.outlier_sample_count == 1
    for table in (results.finemap, results.variants):
        flags = {row["id"]: row["flag"] for row in table.to_pylist() if row["role"] != "none"}
        assert (flags["v1"], flags["v31"]) == (None, "outlier_sample")


@pytest.mark.parametrize("method", [Pset(combine="signed"), Ccrs(nu=1e-4)], ids=lambda method: method.command)
def test_role_that_the_joint_model_contradicts_is_flagged(method):
    rng = np.random.default_rng(7)
    doses = np.repeat(np.eye(1000, 8), 25, axis=0)[:1000]
    doses[:, 1] = mark_carriers(1000, range(15))
    results = analyse_doses(doses, 1.5 * doses[:, 0] + rng.normal(size=1000), method=replace(method, screen=1))
    rows = index_rows(results.variants, "id")
    assert (rows["v0"]["role"], rows["v0"]["flag"]) == ("risk", None)
    for row in rows.values():
        if row["role"] == "none" or row["log10_bf"] < 0:
            assert row["flag"] == (None if row["role"] == "none" else "contradicted")


@pytest.mark.parametrize("seed", range(2))
def test_singletons_of_one_sample_have_one_answer_along_a_contig(tmp_path, seed):
    """Each sample has several singletons, which form a chain of twins that is longer than the flank."""
    rng = np.random.default_rng(seed)
    doses = np.eye(300)[:, rng.integers(60, size=160)]
    panel = Panel(doses, position=1000 * np.arange(1, 161))
    trait = rng.normal(size=300)
    trait[:12] += rng.uniform(3, 7, 12)
    results = rvsel.scan(
        replace(FORWARD, flank=15_000),
        rvsel.Genotypes(**write_genotypes("bed", tmp_path, panel)),
        rvsel.Traits(pheno=write_traits(tmp_path / "traits.tsv", panel.samples, {"y": trait})),
        Regions(window=30, step=15),
        Model(transform="none"),
        rvsel.Run(threads=1),
    )
    assert len(list_selected_ids(results.finemap)) > 5
    assert_consistent_tables(results)
