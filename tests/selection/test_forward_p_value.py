from dataclasses import replace

import numpy as np
import pytest

from rvsel import Forward, Model
from tests.support.edge_cases import (
    ASYMPTOTIC_MODEL,
    ORDINARY_CASE,
    draw_rare_doses,
    parametrize_by_case,
    simulate_case,
)
from tests.support.reference import association as reference

DRAW_COUNT = 2000
SEED_COUNT = 12
STEP_COST = 4
EXCEEDANCE_COUNT = 25  # at which resampling stops


def compute_reference_statistics(case, indicators, scores, refit_weights):
    """Run the forward search on each row of `scores`, and return its statistic n T^2 - 4 * step_count.

    A search continues while n T^2 gains at least 4. With `refit_weights`, each row has its own Lin-Tang weights.
    """
    draw_count, variant_count = scores.shape
    cross_product = np.atleast_2d(np.cov(indicators.T, ddof=0)) * (case.residual @ case.residual)
    weights = np.abs(scores) / cross_product.diagonal() if refit_weights else np.ones_like(scores)
    coefficients = np.zeros_like(scores)  # the signed weights of the selected variants
    objective = np.zeros(draw_count)  # n T^2
    statistics = np.zeros(draw_count)
    active = np.arange(draw_count)
    while len(active):
        # Evaluate every possible step, in arrays of shape (sign, active draw, variant).
        current = coefficients[active]
        steps = np.stack([weights[active], -weights[active]])
        product = current @ cross_product
        current_variance = np.sum(product * current, axis=1, keepdims=True)
        current_score = np.sum(scores[active] * current, axis=1, keepdims=True)
        variance = current_variance + 2 * steps * product + steps**2 * cross_product.diagonal()
        squared_score = np.maximum(current_score + steps * scores[active], 0) ** 2
        is_allowed = (current == 0) & (variance > 1e-9)
        step_objectives = np.hstack(np.where(is_allowed, squared_score / np.maximum(variance, 1e-9), 0))

        best_step = step_objectives.argmax(axis=1)
        best_objective = step_objectives.max(axis=1)
        is_first_step = ~current.any(axis=1)
        is_accepted = (best_objective - objective[active] >= STEP_COST) | is_first_step
        coefficients[active, best_step % variant_count] = np.hstack(steps)[np.arange(len(active)), best_step]
        active = active[is_accepted]
        statistics[active] += best_objective[is_accepted] - objective[active] - STEP_COST
        objective[active] = best_objective[is_accepted]
    return statistics


def compute_reference_p(case, draw_scores, scheme):
    indicators = case.indicators[:, case.candidates]
    if scheme == "beta":
        indicators = indicators * reference.compute_beta_weights(case)[case.candidates]
    refit_weights = scheme == "lin-tang"
    observed_scores = (case.residual @ indicators)[None]
    [observed] = compute_reference_statistics(case, indicators, observed_scores, refit_weights)
    null_scores = draw_scores(case, indicators, DRAW_COUNT)
    return np.mean(compute_reference_statistics(case, indicators, null_scores, refit_weights) >= observed - 1e-6)


def simulate_weak_signals(doses):
    return (simulate_case(doses, seed, effect=0.4) for seed in range(3, 30))


def assert_matches_reference(cases, model, draw_scores, scheme="none"):
    """Compare p_selection with the reference, in the first of `cases` whose p-value `DRAW_COUNT` draws can estimate."""
    for case in cases:
        expected_p = compute_reference_p(case, draw_scores, scheme)
        if 0.02 < expected_p < 0.6:
            break
    else:
        pytest.fail("No case has a reference p-value between 0.02 and 0.6.")
    method = Forward(screen=1, lambdas=0.01, weights=scheme)
    rows = [case.compute_row(method, replace(model, seed=seed)) for seed in range(SEED_COUNT)]
    for row in rows:
        assert row["p_selection"] == pytest.approx(EXCEEDANCE_COUNT / row["n_resamples"])
    pooled_p = EXCEEDANCE_COUNT / np.mean([row["n_resamples"] for row in rows])
    relative_variance = (1 - expected_p) * (1 / (EXCEEDANCE_COUNT * SEED_COUNT) + 1 / (expected_p * DRAW_COUNT))
    assert pooled_p == pytest.approx(expected_p, rel=3.5 * np.sqrt(relative_variance))


@parametrize_by_case
def test_p_selection_matches_the_reference_on_normal_draws(case):
    assert_matches_reference(simulate_weak_signals(case.doses), ASYMPTOTIC_MODEL, reference.simulate_normal_scores)


@pytest.mark.parametrize("scheme", ["beta", "lin-tang"])
def test_null_draws_use_fixed_weights_and_refit_estimated_weights(scheme):
    cases = simulate_weak_signals(ORDINARY_CASE.doses)
    assert_matches_reference(cases, ASYMPTOTIC_MODEL, reference.simulate_normal_scores, scheme)


def test_binary_trait_matches_the_reference_on_resampled_outcomes():
    doses = draw_rare_doses(np.random.default_rng(1), 400, 12, 0.01)
    cases = (case.make_binary(0.05) for case in simulate_weak_signals(doses))
    assert_matches_reference(cases, Model(), reference.resample_scores)


def test_strong_signal_gets_the_minimum_p_value_for_every_lambda():
    case = simulate_case(ORDINARY_CASE.doses, effect=2)
    results = case.run_analysis(Forward(lambdas=(0, 0.1, "auto"), max_resamples=199))
    assert results.regions["p_selection"].to_pylist() == pytest.approx([1 / 200] * 3)


def test_early_stopping_changes_no_p_value(monkeypatch):
    cases = [simulate_case(ORDINARY_CASE.doses, seed, effect=0.5 + seed / 10) for seed in range(20)]
    early_rows = [case.compute_row(Forward(screen=1)) for case in cases]
    monkeypatch.setattr("rvsel.selection.forward_p_value._EARLY_STOP_NEG_LOG_PROBABILITY", np.inf)
    full_rows = [case.compute_row(Forward(screen=1)) for case in cases]
    assert [row["p_selection"] for row in early_rows] == [row["p_selection"] for row in full_rows]
    row_pairs = zip(early_rows, full_rows, strict=True)
    assert any(early["n_resamples"] < full["n_resamples"] == 10_000 for early, full in row_pairs)


def test_zero_resamples_give_no_p_value():
    assert ORDINARY_CASE.compute_row(Forward(max_resamples=0))["p_selection"] is None
