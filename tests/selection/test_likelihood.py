import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from rvsel.selection.bayes.likelihood import (
    ConditionalLikelihood,
    VariantEvidence,
    compute_shift,
    fit_effect,
    make_conditional_likelihood,
)

EFFECT_GRID = np.linspace(-15, 15, 60_001)
PRIORS = [(2.0, 0.3), (-2.0, 1.0), (3.5, 1.7), (0.0, 1.5)]


def make_normal_likelihood(score, information):
    return ConditionalLikelihood(
        score=score,
        information=information,
        trial_count=0.0,
        case_probability=0.0,
        dose=1.0,
        outcome_variance=1.0,
        is_binomial=False,
    )


def make_binomial_likelihood(case_count, carrier_count, case_probability):
    outcome_variance = case_probability * (1 - case_probability)
    return ConditionalLikelihood(
        score=case_count - carrier_count * case_probability,
        information=carrier_count * outcome_variance,
        trial_count=float(carrier_count),
        case_probability=case_probability,
        dose=1.0,
        outcome_variance=outcome_variance,
        is_binomial=True,
    )


def assert_matches_quadrature(likelihood, log_likelihood_ratios, prior_mean, prior_sd):
    """`log_likelihood_ratios` holds the exact likelihood on `EFFECT_GRID`."""
    spacing = EFFECT_GRID[1] - EFFECT_GRID[0]
    log_terms = log_likelihood_ratios + norm.logpdf(EFFECT_GRID, prior_mean, prior_sd) + np.log(spacing)
    expected_log_bayes_factor = logsumexp(log_terms)
    expected_mean = np.exp(log_terms - expected_log_bayes_factor) @ EFFECT_GRID
    posterior = fit_effect(likelihood, prior_mean, prior_sd**2)
    assert posterior.exponent + np.log(posterior.factor) == pytest.approx(expected_log_bayes_factor, abs=0.02)
    assert posterior.mean == pytest.approx(expected_mean, abs=0.3 * posterior.sd)


@pytest.mark.parametrize(("prior_mean", "prior_sd"), PRIORS)
@pytest.mark.parametrize(("score", "information"), [(1.5, 1.0), (-30.0, 100.0), (4000.0, 2000.0), (0.0, 0.0)])
def test_normal_fit_matches_quadrature(score, information, prior_mean, prior_sd):
    log_likelihood_ratios = score * EFFECT_GRID - information * EFFECT_GRID**2 / 2
    assert_matches_quadrature(make_normal_likelihood(score, information), log_likelihood_ratios, prior_mean, prior_sd)


@pytest.mark.parametrize(("prior_mean", "prior_sd"), PRIORS)
@pytest.mark.parametrize(
    ("case_count", "carrier_count", "case_probability"),
    [(0, 1, 0.05), (1, 1, 0.005), (0, 200, 0.05), (8, 8, 0.1), (900, 2000, 0.01)],
)
def test_binomial_fit_matches_quadrature(case_count, carrier_count, case_probability, prior_mean, prior_sd):
    likelihood = make_binomial_likelihood(case_count, carrier_count, case_probability)
    log_normaliser = np.log1p(case_probability * np.expm1(EFFECT_GRID))
    log_likelihood_ratios = case_count * EFFECT_GRID - carrier_count * log_normaliser
    assert_matches_quadrature(likelihood, log_likelihood_ratios, prior_mean, prior_sd)


def test_shift_is_the_change_in_the_expected_score():
    likelihood = make_binomial_likelihood(case_count=1, carrier_count=10, case_probability=0.1)
    # An odds ratio of 9 raises the case probability from 0.1 to 0.5.
    assert compute_shift(likelihood, np.log(9)) * likelihood.information == pytest.approx(10 * (0.5 - 0.1))


@pytest.mark.parametrize(
    ("is_binomial", "case_probability", "expected"),
    [
        (True, 0.5, make_binomial_likelihood(case_count=7, carrier_count=8, case_probability=0.5)),
        (True, 0.0, make_normal_likelihood(score=1.5, information=1.0)),
        (False, 0.5, make_normal_likelihood(score=1.5, information=1.0)),
    ],
)
def test_binomial_form_needs_the_flag_and_a_positive_case_probability(is_binomial, case_probability, expected):
    evidence = VariantEvidence(
        score=np.array([3.0]),
        variance=np.array([2.0]),
        case_probability=np.array([case_probability]),
        dose=np.ones(1),
        tempering_exponent=np.array([0.5]),
        is_binomial=is_binomial,
    )
    assert make_conditional_likelihood(evidence, 0, 3.0) == expected
