import numpy as np
import pytest

from rvsel import Forward, UsageError
from rvsel.settings.methods import WEIGHT_SCHEMES
from tests.support.edge_cases import (
    EDGE_CASES,
    ORDINARY_CASE,
    RegionCase,
    get_float_column,
    get_selection,
    parametrize_by_case,
)
from tests.support.reference import selection as reference

LAMBDAS = (0.0, 0.002, 0.01, 0.05, 1.0)
UNDERPOWERED_REGION = "more variants than samples"  # no pip exceeds 0.5 with its 30 samples


def run_forward(case, custom_weights=None, **settings):
    return case.run_analysis(Forward(screen=1, max_resamples=0, **settings), weights=custom_weights)


@parametrize_by_case
@pytest.mark.parametrize("scheme", WEIGHT_SCHEMES)
def test_selections_and_path_match_the_dense_search(case, scheme):
    custom_weights = 0.5 + np.arange(len(case.maf)) % 4 if scheme == "own" else None
    results = run_forward(case, custom_weights, lambdas=LAMBDAS, weights=scheme)
    indicators = reference.compute_weighted_indicators(case, scheme, custom_weights)
    expected_steps, expected_scores = reference.run_forward_selection(case, indicators, 0)
    gains = np.diff(expected_scores)

    for rule, (lambda_, row) in enumerate(zip(LAMBDAS, results.regions.to_pylist(), strict=True)):
        is_last_step = np.append(gains < lambda_ - reference.TIE_TOLERANCE, True)
        step_count = 1 + np.argmax(is_last_step)
        assert get_selection(results, rule) == expected_steps[:step_count]
        assert row["lambda"] == lambda_
        assert row["n_selected"] == step_count
        assert row["score"] == pytest.approx(expected_scores[step_count - 1])

    path = [(step["variant"], step["role"]) for step in results.paths.to_pylist()]
    assert path == [(f"0:{j + 1}:REF:ALT", "risk" if sign > 0 else "protective") for j, sign in expected_steps]
    np.testing.assert_allclose(get_float_column(results.paths, "score"), expected_scores)
    np.testing.assert_allclose(get_float_column(results.paths, "gain"), [np.nan, *gains], atol=1e-10)


@pytest.mark.parametrize("name", ["ordinary", "missing calls", "only singletons"])
def test_binary_trait_is_searched_on_its_response_residuals(name):
    case = EDGE_CASES[name].make_binary(0.3)
    expected_steps, _ = reference.run_forward_selection(case, case.indicators, 0.005)
    assert get_selection(run_forward(case, lambdas=0.005)) == expected_steps


def test_duplicate_variants_enter_together_and_have_the_same_results():
    results = run_forward(EDGE_CASES["duplicates"], lambdas=0.005)
    assert "0:1:REF:ALT|0:4:REF:ALT|0:9:REF:ALT" in results.regions["risk"][0].as_py().split(",")
    rows = results.variants.select(["twin_group", "role", "step", "pip"]).to_pylist()
    assert rows[0] == rows[3] == rows[8]
    assert rows[0]["twin_group"] == "0:1:REF:ALT"
    assert rows[2]["twin_group"] is None


@pytest.mark.parametrize("carriers", [[0, 1, 2], [2, 0, 1]])
def test_ties_go_to_the_lower_position(carriers):
    trait = np.append([5, 5, 5], np.random.default_rng(0).normal(size=97))
    case = RegionCase(np.eye(100)[:, carriers], trait, np.zeros((100, 0)))
    assert get_selection(run_forward(case, lambdas=0)) == [(0, 1), (1, 1), (2, 1)]


def test_variant_with_zero_weight_is_never_selected():
    first_variant, _ = get_selection(run_forward(ORDINARY_CASE, lambdas=0))[0]
    custom_weights = np.ones(len(ORDINARY_CASE.maf))
    custom_weights[first_variant] = 0
    selection = get_selection(run_forward(ORDINARY_CASE, custom_weights, lambdas=0, weights="own"))
    assert first_variant not in dict(selection)


def test_custom_weight_scheme_requires_weights():
    with pytest.raises(UsageError, match="--weights own needs weights"):
        run_forward(ORDINARY_CASE, weights="own")


@pytest.mark.parametrize("name", [name for name in EDGE_CASES if name != UNDERPOWERED_REGION])
def test_auto_reports_the_score_of_its_selection(name):
    case = EDGE_CASES[name]
    results = run_forward(case)
    [row] = results.regions.to_pylist()
    selection = get_selection(results)
    assert selection
    assert row["status"] == "selected"
    signed_sum = sum(sign * case.indicators[:, j] for j, sign in selection)
    assert row["score"] == pytest.approx(np.corrcoef(signed_sum, case.residual)[0, 1])


@pytest.mark.parametrize(
    "case", [EDGE_CASES[UNDERPOWERED_REGION], ORDINARY_CASE.make_null()], ids=["underpowered", "null"]
)
def test_auto_selects_nothing_without_enough_evidence(case):
    results = run_forward(case)
    assert get_selection(results) == []
    assert results.regions["status"].to_pylist() == ["none_selected"]


@pytest.mark.parametrize(
    ("threshold_ratio", "expected_status", "expected_variant_count"),
    [(0.99, "screened_out", 0), (1.01, "selected", len(ORDINARY_CASE.maf))],
)
def test_screen_compares_its_threshold_with_p_skat(threshold_ratio, expected_status, expected_variant_count):
    case = ORDINARY_CASE.make_null()
    p_skat = case.compute_row(Forward(screen=1))["p_skat"]
    results = case.run_analysis(Forward(screen_test="skat", screen=p_skat * threshold_ratio, lambdas=0.01))
    assert results.regions["status"].to_pylist() == [expected_status]
    assert len(results.variants) == expected_variant_count
