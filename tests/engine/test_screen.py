"""The screen: its combined p-value, the regions that pass it, and the burden's test and effect."""

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

import rvsel
from rvsel import Ccrs, Filters, Forward, Model, Pset, RegionTests
from rvsel.engine import screen
from tests.support.edge_cases import ASYMPTOTIC_MODEL, get_float_column, get_log_p, parametrize_by_case
from tests.support.reference import association as reference
from tests.support.study import SAMPLE_COUNT, write_traits

FORWARD = Forward(max_resamples=0)
BURDEN_COLUMNS = ["p_burden", "beta_burden", "se_burden"]


def analyse_row(method, doses, trait, *settings, **arrays):
    return rvsel.analyse_region(method, doses, trait, Filters(max_maf=0.5), *settings, **arrays).regions.to_pylist()[0]


def scale_burden(doses):
    weights = (1 - doses.mean(axis=0) / 2) ** 24
    return doses @ (weights / weights.max())


@parametrize_by_case
def test_combination_and_burden_match_their_dense_references(case):
    [row] = case.run_analysis(FORWARD, ASYMPTOTIC_MODEL).regions.to_pylist()
    weights = reference.compute_beta_weights(case)
    is_ultra_rare = np.nansum(case.minor_doses, axis=0) <= 10
    log_p = [
        reference.compute_skat_log_p(case),
        reference.compute_burden_log_p(case),
        reference.compute_burden_log_p(case, weights * is_ultra_rare if is_ultra_rare.any() else weights),
    ]
    assert np.log(row["p_burden"]) == pytest.approx(log_p[1], abs=1e-6)
    assert get_log_p(row) == pytest.approx(reference.combine_cauchy(log_p, [5, 4, 1]), abs=1e-4)
    fit = OLS(case.trait, np.column_stack([case.counts @ weights / weights.max(), case.design])).fit()
    assert [row["beta_burden"], row["se_burden"]] == pytest.approx([fit.params[0], fit.bse[0]])


@pytest.mark.parametrize("is_binary", [False, True])
def test_gene_of_causal_singletons_passes_only_the_combined_screen(is_binary):
    rng = np.random.default_rng(1)
    singletons = np.eye(5000, 40)
    doses = np.column_stack([singletons, rng.binomial(2, 0.009, (5000, 6))])
    trait = 1.3 * singletons.sum(axis=1) + rng.normal(size=len(doses))
    trait = trait > 1.6 if is_binary else trait
    combined_row = analyse_row(FORWARD, doses, trait)
    skat_row = analyse_row(Forward(screen_test="skat"), doses, trait)
    assert combined_row["p_region"] < 1e-6
    assert (combined_row["significant"], combined_row["prob_associated"] is None) == ("yes", False)
    assert skat_row["p_region"] == skat_row["p_skat"] == combined_row["p_skat"] > 0.05
    assert (skat_row["significant"], skat_row["status"]) == ("no", "screened_out")


@pytest.mark.parametrize("trait", ["y", "b"])
def test_region_passes_if_skat_or_the_combination_does(study, trait):
    regions = study.run_scan(Pset(screen=0.4, search="forward", finemap="region"), trait).regions
    passes_skat = get_float_column(regions, "p_skat") < 0.4
    passes_combination = get_float_column(regions, "p_region") < 0.4
    assert (passes_skat != passes_combination).any()
    passes = np.array(regions["status"].to_pylist()) != "screened_out"
    np.testing.assert_array_equal(passes, passes_skat | passes_combination)


def test_primary_p_value_of_ccrs_is_its_own(study):
    regions = study.run_scan(Ccrs()).regions
    assert regions["p_region"] == regions["p_ccrs"]
    assert 0 < regions["p_region"].null_count < len(regions)


@pytest.mark.parametrize("trait", ["y", "b"])
def test_large_regions_get_the_results_of_the_batch_kernel(study, monkeypatch, trait):
    expected = study.run_scan(FORWARD, trait).regions
    monkeypatch.setattr(screen, "_MAX_BATCH_KERNEL_VARIANTS", 0)
    regions = study.run_scan(FORWARD, trait).regions
    assert regions["status"] == expected["status"]
    for name in ("p_skat", "p_region", *BURDEN_COLUMNS):
        np.testing.assert_allclose(get_float_column(regions, name), get_float_column(expected, name), rtol=1e-6)


@pytest.mark.parametrize("trait", ["y", "b"])
def test_burden_of_the_screen_agrees_with_rvsel_test(study, trait):
    regions = study.run_scan(FORWARD, trait).regions
    expected = study.run_scan(RegionTests(tests="burden"), trait).regions
    assert regions.select(BURDEN_COLUMNS[1:]) == expected.select(BURDEN_COLUMNS[1:])
    # The study has missing calls, which the screen's saddlepoint approximation takes as normal.
    np.testing.assert_allclose(get_float_column(regions, "p_burden"), get_float_column(expected, "p_burden"), rtol=0.05)


def test_burden_is_calibrated_where_its_normal_p_value_is_too_large():
    """The only case among the carriers has a small weight: |z| is below 1.5, but any case at all is improbable."""
    doses = np.eye(2000, 2)
    trait = np.isin(np.arange(len(doses)), range(1, 21))
    weights = [1, 0.15]
    normal_row = analyse_row(FORWARD, doses, trait, Model(calibration="asymptotic"), weights=weights)
    expected_row = analyse_row(RegionTests(tests="burden"), doses, trait, weights=weights)
    p_burden = analyse_row(FORWARD, doses, trait, weights=weights)["p_burden"]
    assert p_burden == pytest.approx(expected_row["p_burden"], rel=1e-3)
    assert p_burden < 0.8 * normal_row["p_burden"]


@pytest.mark.parametrize(
    ("max_maf", "log_odds_ratio"), [(0.0005, 0), (0.0005, -20), (0.0005, 20), (0.01, 0), (0.01, 0.4), (0.01, 4)]
)
def test_binary_effect_matches_firth_regression(max_maf, log_odds_ratio):
    """The cases include no case among the carriers, only cases, and a gene that explains most of the cases."""
    rng = np.random.default_rng(2)
    doses = rng.binomial(2, rng.uniform(0, max_maf, 12), (4000, 12))
    doses = doses[:, doses.any(axis=0)]
    burden = scale_burden(doses)
    covariate = rng.normal(size=len(doses)) + 0.5 * burden
    trait = rng.logistic(size=len(doses)) < -3 + 0.7 * covariate + log_odds_ratio * burden
    row = analyse_row(RegionTests(tests="burden"), doses, trait, covariates=covariate)
    beta, standard_error = reference.fit_firth_regression(np.column_stack([burden**0, covariate, burden]), trait)
    assert row["beta_burden"] == pytest.approx(beta, abs=0.15 * standard_error)
    assert row["se_burden"] == pytest.approx(standard_error, rel=0.05)


def test_binary_effect_ignores_a_site_without_cases():
    rng = np.random.default_rng(3)
    doses = rng.binomial(2, 0.01, (3000, 5))
    is_site = np.arange(len(doses)) < 500
    trait = (rng.logistic(size=len(doses)) < -3 + 3 * doses.sum(axis=1)) & ~is_site
    method = RegionTests(tests="burden")
    row = analyse_row(method, doses, trait, covariates=is_site, weights=np.ones(5))
    expected_row = analyse_row(method, doses[~is_site], trait[~is_site], weights=np.ones(5))
    for name in BURDEN_COLUMNS[1:]:
        assert row[name] == pytest.approx(expected_row[name], rel=1e-3)


def test_burden_that_the_covariates_explain_has_no_effect():
    rng = np.random.default_rng(4)
    doses = rng.binomial(2, 0.01, (500, 1))
    row = analyse_row(FORWARD, doses, rng.random(len(doses)) < 0.3, covariates=doses)
    assert [row[name] for name in BURDEN_COLUMNS] == [1, None, None]


def test_permutations_follow_the_combined_p_value():
    """In a single region, the family-wise p-value estimates the primary p-value."""
    rng = np.random.default_rng(5)
    doses = np.column_stack([np.eye(2000, 20), rng.binomial(2, 0.009, (2000, 4))])
    trait = rng.normal(size=len(doses))
    trait[:20] += 0.6 - trait[:20].mean()
    row = analyse_row(FORWARD, doses, trait, Model(permutations=999))
    assert row["p_region"] < 0.1 < 0.2 < row["p_skat"]
    assert row["p_family"] == pytest.approx(row["p_region"], abs=0.025)


@pytest.mark.parametrize("screen_test", ["combined", "skat"])
def test_expected_pass_count_matches_null_traits(study, tmp_path, screen_test):
    rng = np.random.default_rng(6)
    null_traits = {f"t{index}": rng.normal(size=SAMPLE_COUNT) for index in range(60)}
    pheno = write_traits(tmp_path / "null.tsv", study.panel.samples, null_traits | {"age": study.traits["age"]})
    method = Pset(screen=0.1, screen_test=screen_test, search="forward")
    summaries = study.run_scan(method, tuple(null_traits), pheno=pheno).statistics.summaries
    expected_count = sum(summary.expected_pass_count for summary in summaries)
    assert sum(summary.passed_screen_count for summary in summaries) == pytest.approx(expected_count, rel=0.2)
