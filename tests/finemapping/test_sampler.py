"""The sampler of a locus's linked variants, against exact enumeration."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

from rvsel.finemapping.cluster_prior import (
    Items,
    Memberships,
    RegionTables,
    compute_outlier_variances,
    make_item_prior,
    make_predictions,
)
from rvsel.finemapping.sampler import sample_linked_posterior
from rvsel.finemapping.signals import find_signals
from rvsel.selection.bayes.likelihood import VariantEvidence

GROUP_COUNT = 6
PRIOR_ODDS = 1e-3
NO_REGIONS = RegionTables(np.zeros((0, 1, 3, 1)), np.zeros(0), np.zeros((0, 1)), np.zeros((0, 1)))
INDEPENDENT_ITEMS = Items(
    start=np.arange(GROUP_COUNT + 1),
    group=np.arange(GROUP_COUNT),
    weight=np.full(GROUP_COUNT, PRIOR_ODDS),
    membership_start=np.zeros(GROUP_COUNT + 1, np.int64),
    memberships=Memberships(np.zeros(0, np.int64), np.zeros((0, 1)), np.zeros((0, 3))),
)


def simulate_locus(effects, seed):
    """Return the evidence and covariance of two haplotypes' variants, 0 to 2 and 3 to 4, and of a tag of both."""
    rng = np.random.default_rng(seed)
    founders = rng.random((2000, 2)) < 0.05
    doses = (founders[:, [0, 0, 0, 1, 1]] ^ (rng.random((2000, 5)) < 0.003)).astype(float)
    doses = np.column_stack([doses, founders.any(axis=1) & (rng.random(2000) < 0.8)])
    doses -= doses.mean(axis=0)
    covariance = doses.T @ doses
    evidence = VariantEvidence(
        score=doses.T @ (doses @ effects + rng.normal(size=2000)),
        variance=np.diag(covariance).copy(),
        case_probability=np.zeros(GROUP_COUNT),
        dose=np.ones(GROUP_COUNT),
        tempering_exponent=np.ones(GROUP_COUNT),
        is_binomial=False,
    )
    return evidence, covariance


def enumerate_posterior(evidence, covariance):
    """Return each group's probability of being causal, and its mean effect if it is."""
    outlier_variances = compute_outlier_variances(evidence)
    components = []  # for each group, the prior odds, mean and variance of no effect and of the three others
    for j in range(GROUP_COUNT):
        prior = make_item_prior(
            make_predictions(NO_REGIONS), NO_REGIONS, INDEPENDENT_ITEMS, j, covariance[j, j], outlier_variances[j], 1.0
        )
        risk = (prior.risk_odds, prior.effect_size, prior.effect_variance)
        protective = (prior.protective_odds, -prior.effect_size, prior.effect_variance)
        components.append([(1, 0, 0), risk, protective, (prior.outlier_odds, 0, prior.outlier_variance)])
    odds, mean, variance = np.moveaxis(np.array(list(itertools.product(*components))), 2, 0)
    residual_scores = evidence.score - mean @ covariance
    system = np.eye(GROUP_COUNT) + variance[:, :, None] * covariance
    mean_change = np.linalg.solve(system, (variance * residual_scores)[:, :, None])[:, :, 0]
    quadratic_form = ((evidence.score + residual_scores) * mean + residual_scores * mean_change).sum(axis=1)
    weight = softmax(np.log(odds).sum(axis=1) + (quadratic_form - np.linalg.slogdet(system).logabsdet) / 2)
    pip = weight @ (variance > 0)
    return pip, weight @ (mean + mean_change) / pip


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "effects",
    [
        [0.45, 0, 0, 0, 0, 0],
        [0, 0.8, 0, 0, 0, 0],
        [0.7, 0, 0, -0.7, 0, 0],
        [1.5, 0, 0, 0, 1.5, 0],
        [0.8, 0, 0, 0, 0.8, 0],
    ],
    ids=["weak", "strong", "opposite", "tagged", "tag-is-plausible"],
)
def test_sampler_matches_enumeration(effects, seed):
    evidence, covariance = simulate_locus(np.array(effects), seed)
    lead = np.argmax(evidence.score**2 / evidence.variance, keepdims=True)
    actual = sample_linked_posterior(evidence, covariance, NO_REGIONS, INDEPENDENT_ITEMS, lead).effects
    pip, effect_mean = enumerate_posterior(evidence, covariance)
    np.testing.assert_allclose(actual.pip, pip, atol=0.06)
    np.testing.assert_allclose(actual.effect_mean[pip > 0.2], effect_mean[pip > 0.2], atol=0.05)
    # The prior odds are constant, so the Bayes factor follows from the probability.
    is_uncertain = (pip > 0.2) & (pip < 0.8)
    expected_log_bayes_factor = np.log(pip / (1 - pip + 1e-12) / PRIOR_ODDS)
    np.testing.assert_allclose(actual.log_bayes_factor[is_uncertain], expected_log_bayes_factor[is_uncertain], atol=1)


def test_each_haplotype_is_one_signal():
    evidence, covariance = simulate_locus(np.array([1.5, 0, 0, 0, 1.5, 0]), seed=0)
    posterior = sample_linked_posterior(evidence, covariance, NO_REGIONS, INDEPENDENT_ITEMS, np.array([5]))
    signals = find_signals(posterior.signal_probability, posterior.effects.pip, covariance, 0.95)
    first, second = sorted(sorted(signal.credible_groups.tolist()) for signal in signals)
    assert {0} <= set(first) <= {0, 1, 2}
    assert {4} <= set(second) <= {3, 4}


def test_credible_set_is_the_fewest_correlated_groups_that_reach_the_level():
    # The first row's signal shares its row with an uncorrelated group, and the other rows are diffuse or improbable.
    probability = np.array([[0.01, 0.36, 0.6, 0.03, 0], [0.15, 0, 0, 0.15, 0.15], [0.3, 0, 0, 0, 0]])
    covariance = np.eye(5)
    covariance[1, 2] = covariance[2, 1] = 0.9
    [signal] = find_signals(probability, probability.sum(axis=0), covariance, min_probability=0.5)
    assert signal.credible_groups.tolist() == [2, 1]
