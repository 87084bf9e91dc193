"""What depends on the whole run: q-values, the p-value across masks, and selection at a false discovery rate."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from rvsel import Ccrs, Forward, Pset, Regions, RegionTests
from rvsel.postprocessing.multiple_testing import compute_log_q_values
from rvsel.selection.fdr import count_fdr_selections
from tests.support.edge_cases import get_float_column
from tests.support.reference.association import combine_cauchy


@pytest.mark.parametrize("test_count", [1, 2, 200])
def test_q_values_match_scipy(test_count):
    candidate_p = [1, *np.random.default_rng(0).random(80) ** 4]
    p = np.random.default_rng(test_count).choice(candidate_p, test_count)
    np.testing.assert_allclose(np.exp(compute_log_q_values(np.log(p))), stats.false_discovery_control(p))


def test_q_values_do_not_underflow():
    np.testing.assert_allclose(compute_log_q_values(np.array([-1.0, -5000.0])), [-1, -5000 + np.log(2)])
    assert len(compute_log_q_values(np.zeros(0))) == 0


@pytest.mark.parametrize(
    ("method", "primary_column", "rule_count"),
    [
        (Forward(lambdas=(0.01, 0.02, "auto"), max_resamples=0), "p_region", 3),
        (Pset(search="forward"), "p_region", 1),
        (Ccrs(), "p_ccrs", 1),
        (RegionTests(tests=("cast", "burden")), "p_burden", 1),
    ],
    ids=["forward", "pset", "ccrs", "test"],
)
def test_q_value_and_p_gene_count_each_tested_region_and_mask_once(study, method, primary_column, rule_count):
    results = study.run_scan(method, ("y", "gaps"), regions=Regions(regions=study.genes), max_maf=(0.005, 0.05))
    for trait in ("y", "gaps"):
        rows = [row for row in results.regions.to_pylist() if row["trait"] == trait and row["n_variants"]]
        p = np.array([row[primary_column] or 1 for row in rows])
        expected_q = np.repeat(stats.false_discovery_control(p[::rule_count]), rule_count)
        np.testing.assert_allclose([row["q_value"] for row in rows], expected_q)
        assert [row["significant"] for row in rows] == np.where(expected_q < 0.05, "yes", "no").tolist()
        genes = np.array([row["region"] for row in rows])
        expected_log_p = [combine_cauchy(np.log(p[genes == gene])) for gene in genes]
        np.testing.assert_allclose(np.log([row["p_gene"] for row in rows]), expected_log_p, atol=1e-9)


@pytest.mark.parametrize(
    ("pip", "expected_count"), [([], 0), ([0.89], 0), ([0.9], 1), ([1, 0.95, 0.75, 0.5], 3), ([1] * 9 + [0, 0], 10)]
)
def test_fdr_selection_count(pip, expected_count):
    assert count_fdr_selections(np.array(pip, float), 0.1) == expected_count


def list_supported_representatives(results):
    """Return the rows of each duplicate group's first variant, if its Bayes factor exceeds the group's size."""
    rows = results.variants.to_pylist()
    group_sizes = Counter((row["region"], row["twin_group"] or row["variant"]) for row in rows)
    return [row for row in rows if 0 < group_sizes[row["region"], row["variant"]] < 10 ** row["log10_bf"]]


@pytest.mark.parametrize("fdr", [0.02, 0.3])
def test_fdr_selects_one_set_for_the_trait(study, fdr):
    results = study.run_scan(Forward(screen=1, fdr=fdr, max_resamples=0))
    calls = {(row["variant"], row["pip"], row["role"]) for row in list_supported_representatives(results)}
    assert len(calls) == len({variant for variant, _, _ in calls})
    calls = sorted(calls, key=lambda call: -call[1])
    false_counts = np.cumsum([0] + [1 - pip for _, pip, _ in calls])
    expected_count = np.flatnonzero(false_counts <= fdr * np.arange(len(false_counts)))[-1]
    assert expected_count > 0
    assert [role != "none" for _, _, role in calls] == [rank < expected_count for rank in range(len(calls))]


@pytest.mark.parametrize("fdr", [0.02, 0.3])
def test_fdr_of_a_region_alone_selects_the_largest_set_within_its_expected_false_fraction(study, fdr):
    results = study.run_scan(Forward(screen=1, fdr=fdr, max_resamples=0, finemap="region"))
    assert set(results.regions["status"].to_pylist()) == {"selected", "none_selected"}
    representatives = list_supported_representatives(results)
    for region in results.regions.to_pylist():
        rows = [row for row in representatives if row["region"] == region["region"]]
        rows.sort(key=lambda row: -row["pip"])
        false_counts = np.cumsum([0] + [1 - row["pip"] for row in rows])
        expected_count = np.flatnonzero(false_counts <= fdr * np.arange(len(false_counts)))[-1]
        assert [row["role"] != "none" for row in rows] == [rank < expected_count for rank in range(len(rows))]
        assert region["n_selected"] == expected_count
        assert region["expected_false"] == pytest.approx(false_counts[expected_count])
        assert (region["p_left_after_selection"] is None) == (expected_count == 0)


def test_trait_summary_agrees_with_the_regions_table(study):
    results = study.run_scan(Forward(screen=0.2, screen_test="skat", lambdas=(0.01, 0.02), max_resamples=0))
    [trait] = results.run["traits"]
    p = get_float_column(results.regions, "p_region")[::2]
    assert trait["tested"] == len(p)
    assert trait["passed_screen"] == np.sum(p < 0.2)
    assert trait["expected_to_pass"] == pytest.approx(0.2 * len(p))
    assert trait["bonferroni"] == pytest.approx(0.05 / len(p))
    assert trait["significant"] == np.sum(stats.false_discovery_control(p) < 0.05)
    assert trait["inflation"] == pytest.approx(np.median(stats.chi2.isf(p, 1)) / stats.chi2.median(1), rel=0.02)
