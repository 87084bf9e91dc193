"""The joint model of a locus: its candidates, its signals, and the regions that are judged given them."""

from dataclasses import replace

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

import rvsel
from rvsel import Ccrs, Filters, Model, Pset, Regions, RegionTests
from tests.support import locus_study as data
from tests.support.genotype_writers import write_genotypes
from tests.support.locus_study import (
    FORWARD,
    MAX_MAF,
    assert_consistent_tables,
    format_ids,
    index_rows,
    list_selected_ids,
    locus_study,
)

__all__ = ["locus_study"]

RARE_CALLS = format_ids(
    *(data.RISK_CAUSE, data.RISK_TWIN, data.SHARED_CAUSE, data.SHARED_TWIN, data.PROTECTIVE_CAUSE),
    *(data.BOUNDARY_CAUSE, data.BOUNDARY_TWIN, data.SYNONYMOUS_CAUSE, data.SECOND_CONTIG_CAUSE),
)
WINDOWS = Regions(window=10, step=4)


@pytest.fixture(scope="module")
def rare_results(locus_study):
    return locus_study.run_scan("rare")


@pytest.mark.parametrize("method", [FORWARD, Ccrs(), Pset()], ids=lambda method: method.command)
def test_common_cause_explains_the_gene_that_tags_it(locus_study, method):
    alone = index_rows(locus_study.run_scan("common", method=replace(method, finemap="region")).regions, "region")
    results = locus_study.run_scan("common", method=method)
    gene = index_rows(results.regions, "region")["G0"]
    assert alone["G0"]["significant"] == "yes"
    assert (gene["status"], gene["selected"]) == ("explained", None)
    assert gene["explained_by"] == locus_study.names[data.COMMON_CAUSE]
    assert gene["p_skat"] == pytest.approx(alone["G0"]["p_skat"])
    assert "yes" not in results.regions["significant"].to_pylist()
    [signal] = results.signals.to_pylist()
    assert (signal["id"], signal["frequency_class"], signal["direction"]) == ("v16", "common", "risk")
    assert_consistent_tables(results, compares_roles=False)


@pytest.mark.parametrize("trait", ["common", "binary"])
def test_p_region_equals_that_of_a_run_conditioned_on_the_outside_lead(locus_study, trait):
    settings = (Regions(regions=locus_study.genes, gene="G0"),)
    method = replace(FORWARD, flank=200_000)
    [actual] = locus_study.run_scan(trait, *settings, Model(transform="none"), method=method).regions.to_pylist()
    model = Model(transform="none", condition=actual["explained_by"])
    results = locus_study.run_scan(trait, *settings, model, method=replace(FORWARD, finemap="region"))
    assert actual["explained_by"] == locus_study.names[data.COMMON_CAUSE]
    assert actual["p_region"] == pytest.approx(results.regions["p_region"][0].as_py(), rel=1e-3)


def test_region_tests_stay_marginal(locus_study, rare_results):
    marginal = locus_study.run_scan("rare", method=RegionTests()).regions
    np.testing.assert_allclose(marginal["p_skat"], rare_results.regions["p_skat"], rtol=1e-6)
    assert index_rows(marginal, "region")["G2"]["significant"] == "yes"


def test_causes_are_called_and_their_tags_are_not(rare_results):
    finemap = index_rows(rare_results.finemap, "id")
    assert list_selected_ids(rare_results.finemap) == RARE_CALLS
    assert [name for name in RARE_CALLS if finemap[name]["role"] == "protective"] == format_ids(data.PROTECTIVE_CAUSE)
    assert min(finemap[name]["pip"] for name in RARE_CALLS) > 0.95
    assert_consistent_tables(rare_results)


def test_signal_that_may_lie_inside_a_region_is_not_conditioned_away(locus_study, rare_results):
    regions = index_rows(rare_results.regions, "region")
    assert [name for name, row in regions.items() if row["significant"] == "yes"] == ["G3", "G4", "G8", "G13"]
    assert regions["G2"]["explained_by"].split(",")[0] == locus_study.names[data.PROTECTIVE_CAUSE]
    assert regions["G4"]["selected"] == locus_study.names[data.SHARED_TWIN]


def test_twins_are_found_across_regions_and_tiles(locus_study, rare_results):
    finemap = index_rows(rare_results.finemap, "id")
    for cause, twin in ((data.RISK_CAUSE, data.RISK_TWIN), (data.SHARED_CAUSE, data.SHARED_TWIN)):
        assert finemap[f"v{cause}"]["twin_group"] == finemap[f"v{twin}"]["twin_group"] == locus_study.names[cause]
    assert [finemap[f"v{j}"]["regions"] for j in (data.RISK_TWIN, data.SHARED_TWIN)] == [None, "G4"]


@pytest.mark.parametrize("is_exact_twin", [True, False])
def test_signal_across_a_tile_boundary_is_reported_once(locus_study, tmp_path, is_exact_twin):
    doses = locus_study.panel.doses.copy()
    if not is_exact_twin:
        # An extra carrier whose trait is halfway between the two means favours neither variant.
        deviation = np.abs(locus_study.traits["rare"] - 0.02 * locus_study.traits["age"] - 1.2)
        doses[np.argmin(deviation + 10 * doses[:, [data.BOUNDARY_CAUSE, *range(61, 64)]].sum(axis=1)), 120] = 1
    genotypes = write_genotypes("bed", tmp_path, replace(locus_study.panel, doses=doses))
    results = locus_study.run_scan("rare", genotypes=genotypes)
    names = {locus_study.names[j] for j in (data.BOUNDARY_CAUSE, data.BOUNDARY_TWIN)}
    credible_sets = [set(text.split(",")) for text in results.signals["credible_set"].to_pylist()]
    assert [members for members in credible_sets if members & names] == [names]
    assert len(credible_sets) == 6
    finemap = index_rows(results.finemap, "variant")
    assert sum(finemap[name]["pip_variant"] for name in names) == pytest.approx(1, abs=0.05)


def test_joint_effects_match_least_squares(locus_study):
    causes = [data.RISK_CAUSE, data.SHARED_CAUSE, data.PROTECTIVE_CAUSE, data.BOUNDARY_CAUSE]
    design = np.column_stack([locus_study.panel.doses[:, causes], locus_study.traits["age"], np.ones(1500)])
    expected = OLS(locus_study.traits["rare"], design).fit()
    finemap = index_rows(locus_study.run_scan("rare", Model(transform="none")).finemap, "id")
    np.testing.assert_allclose([finemap[f"v{j}"]["beta_joint"] for j in causes], expected.params[:4], atol=0.3)
    np.testing.assert_allclose([finemap[f"v{j}"]["se_joint"] for j in causes], expected.bse[:4], rtol=0.35)


@pytest.mark.parametrize("limit", ["mask", "extract"])
def test_cause_that_no_region_tests_is_a_candidate(locus_study, tmp_path, limit):
    if limit == "mask":
        settings = Regions(anno=locus_study.anno, mask="lof+missense")
    else:
        path = tmp_path / "extract.txt"
        path.write_text("".join(f"v{j}\n" for j in range(data.VARIANT_COUNT) if j != data.SYNONYMOUS_CAUSE))
        settings = Filters(max_maf=MAX_MAF, extract=path)
    results = locus_study.run_scan("rare", settings)
    gene = index_rows(results.regions, "region")["G8"]
    assert (gene["significant"], gene["n_selected"] or 0) == ("no", 0)
    assert gene["explained_by"] == locus_study.names[data.SYNONYMOUS_CAUSE]
    assert list_selected_ids(results.finemap) == RARE_CALLS
    cause = index_rows(results.finemap, "id")[f"v{data.SYNONYMOUS_CAUSE}"]
    assert (cause["regions"], cause["labels"]) == ("G8", "synonymous" if limit == "mask" else None)


@pytest.mark.parametrize(("limit", "file_format"), [("gene", "bed"), ("gene", "vcf.gz"), ("range", "vcf.gz")])
def test_cause_in_the_flank_of_a_gene_or_range_is_a_candidate(locus_study, tmp_path, limit, file_format):
    regions = Regions(regions=locus_study.genes, gene="G0") if limit == "gene" else Regions(range="1:1-350000")
    results = locus_study.run_scan(
        "common", regions, genotypes=write_genotypes(file_format, tmp_path, locus_study.panel)
    )
    [row] = results.regions.to_pylist()
    assert (row["significant"], row["explained_by"]) == ("no", locus_study.names[data.COMMON_CAUSE])
    assert results.signals["id"].to_pylist() == format_ids(data.COMMON_CAUSE)


def test_exclude_and_min_mac_remove_candidates(locus_study, tmp_path):
    path = tmp_path / "exclude.txt"
    path.write_text(f"v{data.PROTECTIVE_CAUSE}\nv{data.RISK_TWIN}\n")
    finemap = index_rows(locus_study.run_scan("rare", Filters(max_maf=MAX_MAF, exclude=path)).finemap, "id")
    assert finemap.keys().isdisjoint(format_ids(data.PROTECTIVE_CAUSE, data.RISK_TWIN))
    assert finemap[f"v{data.PROTECTIVE_TAG}"]["role"] == "protective"
    assert finemap[f"v{data.RISK_CAUSE}"]["twin_group"] is None
    frequent = locus_study.run_scan("both", Filters(max_maf=0.2, min_mac=41)).finemap
    assert min(frequent["maf"].to_pylist()) > 40.5 / (2 * data.SAMPLE_COUNT)


def test_conditioning_variant_and_its_twin_are_not_called(locus_study):
    results = locus_study.run_scan("rare", Model(condition=f"v{data.RISK_CAUSE}"))
    assert list_selected_ids(results.finemap) == sorted({*RARE_CALLS} - {*format_ids(data.RISK_CAUSE, data.RISK_TWIN)})
    assert_consistent_tables(results)


@pytest.mark.parametrize(("flank", "is_explained"), [(0, False), (74_999, False), (75_000, True)])
def test_flank_limits_the_signals_that_explain_a_region(locus_study, flank, is_explained):
    results = locus_study.run_scan("common", method=replace(FORWARD, flank=flank))
    gene = index_rows(results.regions, "region")["G0"]
    assert (locus_study.names[data.COMMON_CAUSE] in (gene["explained_by"] or "")) == is_explained
    assert_consistent_tables(results)


@pytest.mark.parametrize(("definition", "flank"), [("windows", 60_000), ("windows", 1_000_000), ("masks", 0)])
def test_variant_has_one_answer_in_overlapping_regions(locus_study, definition, flank):
    regions = WINDOWS if definition == "windows" else Regions(anno=locus_study.anno, mask=("lof", "lof+missense"))
    results = locus_study.run_scan("both", regions, method=replace(FORWARD, flank=flank))
    assert len(set(results.variants["variant"].to_pylist())) < len(results.variants)
    assert_consistent_tables(results)


@pytest.mark.parametrize("flank", [0, 60_000])
def test_twins_of_a_region_longer_than_the_flank_are_one_signal(locus_study, tmp_path, flank):
    path = tmp_path / "long.bed"
    path.write_text("1\t1500000\t2200000\tLONG\n")
    results = locus_study.run_scan("rare", Regions(regions=path), method=replace(FORWARD, flank=flank))
    assert results.signals["frequency_class"].to_pylist().count("rare") == 3
    assert_consistent_tables(results)


def test_region_is_not_conditioned_on_a_twin_of_its_own_variant(locus_study):
    """The twin is in the gene's flank, but further than the flank from the variant."""
    regions = Regions(regions=locus_study.genes, gene="G3")
    results = locus_study.run_scan("rare", regions, method=replace(FORWARD, flank=100_000))
    assert f"v{data.RISK_CAUSE}" in list_selected_ids(results.variants)
    assert_consistent_tables(results)


@pytest.mark.parametrize("trait", ["binary", "tied"])
def test_rare_and_common_causes_are_found_together(locus_study, trait):
    results = locus_study.run_scan(trait)
    expected = format_ids(data.COMMON_CAUSE, data.RISK_CAUSE, data.SHARED_CAUSE, data.SYNONYMOUS_CAUSE)
    assert set(expected) <= set(list_selected_ids(results.finemap)) <= {*RARE_CALLS, *expected}
    assert index_rows(results.regions, "region")["G0"]["significant"] == "no"
    assert_consistent_tables(results)


def test_dosages_with_missing_calls_give_the_same_calls(locus_study, tmp_path):
    rng = np.random.default_rng(0)
    doses = locus_study.panel.doses * rng.uniform(0.85, 1, (data.SAMPLE_COUNT, 1)).round(2)
    doses[(rng.random(doses.shape) < 0.01) & (doses == 0)] = np.nan
    results = locus_study.run_scan(
        "both", genotypes=write_genotypes("pgen", tmp_path, replace(locus_study.panel, doses=doses))
    )
    assert len(results.signals) == 7
    in_sets = {row["id"] for row in results.finemap.to_pylist() if row["credible_set"]}
    assert in_sets == {*RARE_CALLS, f"v{data.COMMON_CAUSE}"}
    assert_consistent_tables(results)


def test_null_trait_has_no_signal(locus_study):
    results = locus_study.run_scan("null", WINDOWS)
    assert (len(results.signals), list_selected_ids(results.finemap)) == (0, [])
    assert_consistent_tables(results)


def test_fdr_chooses_one_set_for_each_trait(locus_study):
    results = locus_study.run_scan(
        ("rare", "binary"), Filters(max_maf=(0.015, MAX_MAF)), method=replace(FORWARD, fdr=0.2)
    )
    assert_consistent_tables(results)
    for trait in ("rare", "binary"):
        rows = [row for row in results.finemap.to_pylist() if row["trait"] == trait and row["maf"] <= MAX_MAF]
        groups = {row["twin_group"] or row["variant"]: row for row in rows}.values()
        errors = [1 - row["pip"] for row in groups if row["role"] != "none"]
        assert len(errors) >= 5
        assert np.mean(errors) <= 0.2


def test_numeric_lambda_selects_as_a_region_alone_given_the_outside_signals(locus_study):
    settings = (Regions(regions=locus_study.genes, gene="G0"),)
    method = replace(FORWARD, lambdas=(0.001,), screen=1, flank=200_000)
    [actual] = locus_study.run_scan("common", *settings, Model(transform="none"), method=method).regions.to_pylist()
    model = Model(transform="none", condition=f"v{data.COMMON_CAUSE}")
    [expected] = locus_study.run_scan(
        "common", *settings, model, method=replace(method, finemap="region")
    ).regions.to_pylist()
    assert actual["n_selected"] > 1
    assert (actual["risk"], actual["protective"]) == (expected["risk"], expected["protective"])


def test_carriers_are_those_of_the_finally_selected_variants(locus_study):
    results = locus_study.run_scan("rare", carriers=True)
    actual = {(row["variant"], row["sample"]) for row in results.carriers.to_pylist()}
    columns = [int(name[1:]) for name in list_selected_ids(results.variants)]
    samples, indexes = np.nonzero(locus_study.panel.doses[:, columns])
    assert actual == {(locus_study.names[columns[k]], f"person{i}") for i, k in zip(samples, indexes, strict=True)}
    assert {data.RISK_CAUSE, data.SHARED_TWIN, data.PROTECTIVE_CAUSE} <= set(columns)


@pytest.mark.parametrize("trait", ["both", "binary"])
def test_predictions_apply_to_the_signals_of_their_contig(locus_study, tmp_path, trait):
    samples = locus_study.panel.samples
    cause = locus_study.panel.doses[:, data.SECOND_CONTIG_CAUSE]
    lines = [
        ["FID_IID", *(f"{sample}_{sample}" for sample in samples)],
        ["1", *map(str, 0.1 * cause)],
        ["2", *map(str, (cause - cause.mean()) * (1.3 if trait == "both" else 2.8))],
    ]
    (tmp_path / "fit.loco").write_text("".join(" ".join(line) + "\n" for line in lines))
    (tmp_path / "fit_pred.list").write_text(f"{trait} {tmp_path / 'fit.loco'}\n")
    results = locus_study.run_scan(trait, pred=tmp_path / "fit_pred.list")
    selected = list_selected_ids(results.finemap)
    assert f"v{data.COMMON_CAUSE}" in selected
    assert f"v{data.SECOND_CONTIG_CAUSE}" not in selected
    assert_consistent_tables(results)


def test_arrays_are_one_locus_with_their_common_variants(locus_study):
    results = rvsel.analyse_region(
        FORWARD,
        locus_study.panel.doses[:, :20],
        locus_study.traits["common"],
        Filters(max_maf=MAX_MAF),
        names=locus_study.panel.id[:20],
    )
    assert results.regions["significant"].to_pylist() == ["no"]
    assert results.signals["id"].to_pylist() == format_ids(data.COMMON_CAUSE)
    assert_consistent_tables(results)
