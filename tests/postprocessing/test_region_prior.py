import numpy as np
import pytest
from scipy.stats import norm

from rvsel.postprocessing.region_prior import compute_association_probability

SCREEN_THRESHOLD = 0.05
ASSOCIATED_SD = 6.0


def simulate_scan(rng, tested_count, associated_count):
    """Draw a z-score for each region. Return the log Bayes factor and the truth of those that pass the screen."""
    is_associated = np.arange(tested_count) < associated_count
    z = rng.standard_normal(tested_count) * np.where(is_associated, ASSOCIATED_SD, 1)
    has_passed = np.abs(z) > 1.96
    log_factor = norm.logpdf(z[has_passed], scale=ASSOCIATED_SD) - norm.logpdf(z[has_passed])
    return log_factor, is_associated[has_passed]


def test_probabilities_are_calibrated():
    log_factor, is_associated = simulate_scan(np.random.default_rng(1), 1_000_000, 10_000)
    probability = compute_association_probability(log_factor, 1_000_000, SCREEN_THRESHOLD).posterior
    for low, high in ((0, 0.1), (0.1, 0.4), (0.4, 0.7), (0.7, 1.1)):
        is_in_bin = (probability >= low) & (probability < high)
        assert is_associated[is_in_bin].mean() == pytest.approx(probability[is_in_bin].mean(), abs=0.06)


def test_null_scan_has_no_probable_region():
    log_factor, _ = simulate_scan(np.random.default_rng(2), 40_000, 0)
    probability = compute_association_probability(log_factor, 40_000, SCREEN_THRESHOLD).posterior
    assert probability.max() < 0.3
    assert probability.sum() < 5


def test_decisive_regions_do_not_raise_the_prior_of_inconclusive_ones():
    null_log_factor, _ = simulate_scan(np.random.default_rng(3), 20_000, 0)
    log_factor = np.append(null_log_factor, np.full(300, 1e4))
    probability = compute_association_probability(log_factor, 20_300, SCREEN_THRESHOLD).posterior
    probability_under_pooled_prior = 1 / (1 + np.exp(-null_log_factor) * 20_000 / 300)
    assert probability[-300:] == pytest.approx(1)
    assert probability[:-300].sum() < probability_under_pooled_prior.sum() / 2


@pytest.mark.parametrize(("log_factor", "low", "high"), [(-3, 0, 0.25), (0, 0.4, 0.6), (3, 0.8, 0.99), (900, 0.999, 1)])
def test_single_region_has_even_prior_odds(log_factor, low, high):
    [probability] = compute_association_probability(np.array([float(log_factor)]), 1, SCREEN_THRESHOLD).posterior
    assert low <= probability <= high


@pytest.mark.parametrize("screen_threshold", [1.0, 0.05, 1e-6])
def test_probabilities_are_monotonic_and_independent_of_region_order(screen_threshold):
    rng = np.random.default_rng(4)
    log_factor, _ = simulate_scan(rng, 20_000, 200)
    permutation = rng.permutation(len(log_factor))
    tested_count = len(log_factor) if screen_threshold == 1 else 20_000
    probability = compute_association_probability(log_factor, tested_count, screen_threshold).posterior
    permuted_probability = compute_association_probability(
        log_factor[permutation], tested_count, screen_threshold
    ).posterior
    assert np.array_equal(permuted_probability, probability[permutation])
    assert (np.diff(probability[np.argsort(log_factor)]) >= 0).all()


def test_prior_odds_times_the_bayes_factor_are_the_posterior_odds():
    log_factor = np.array([-2.0, 0.5, 6.0, 12.0])
    posterior, prior_odds = compute_association_probability(log_factor, 100, SCREEN_THRESHOLD)
    assert posterior / (1 - posterior) == pytest.approx(prior_odds * np.exp(log_factor))


def test_no_region_passed_the_screen():
    assert len(compute_association_probability(np.zeros(0), 100, SCREEN_THRESHOLD).posterior) == 0
