"""SKAT-O, against the null distribution of the minimum p-value over its grid of rho."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp

from rvsel import RegionTests
from tests.support.edge_cases import draw_rare_doses, get_log_p, parametrize_by_case, simulate_case
from tests.support.reference import association as reference

METHOD = RegionTests(tests="skato")
RHO_GRID = np.array([0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 1])
DRAW_COUNT = 50_000


def compute_rho_statistics(scores):
    """Return (1 - rho) * SKAT + rho * burden, with rho on the first axis. The last axis of `scores` is the variant."""
    skat_statistic = np.sum(scores**2, axis=-1)
    burden_statistic = scores.sum(axis=-1) ** 2
    return np.multiply.outer(1 - RHO_GRID, skat_statistic) + np.multiply.outer(RHO_GRID, burden_statistic)


def compute_angular_log_tail(squared_radii):
    """Return the log probability that a standard bivariate normal point lies outside a closed curve.

    `squared_radii` gives the curve at equally spaced angles. The point's squared radius is exponential with mean 2,
    so the tail of any quadratic statistic is one integral over the angle.
    """
    return logsumexp(-squared_radii / 2) - np.log(len(squared_radii))


def find_critical_value(unit_statistics, log_p):
    """Return the statistic whose tail is `log_p`, given the statistic's values on the unit circle."""
    return brentq(lambda statistic: compute_angular_log_tail(statistic / unit_statistics) - log_p, 0, 1e9)


@parametrize_by_case
def test_skato_matches_the_simulated_distribution_of_the_minimum_p(case):
    case = simulate_case(case.doses, seed=4, effect=0.2)
    weighted_counts = case.counts * reference.compute_beta_weights(case)
    null_statistics = compute_rho_statistics(reference.simulate_normal_scores(case, weighted_counts, DRAW_COUNT))
    observed_statistics = compute_rho_statistics(case.residual @ weighted_counts)

    best_index = (null_statistics >= observed_statistics[:, None]).sum(axis=1).argmin()
    rho = RHO_GRID[best_index]
    correlation_matrix = (1 - rho) * np.eye(case.variant_count) + rho
    eigenvalues = np.linalg.eigvals(case.compute_covariance(weighted_counts) @ correlation_matrix).real
    min_p = np.exp(reference.compute_mixture_log_tail(eigenvalues, observed_statistics[best_index]))

    critical_values = np.quantile(null_statistics, 1 - min_p, axis=1, keepdims=True)
    expected = (null_statistics >= critical_values).any(axis=0).mean()
    assert expected * DRAW_COUNT > 200
    standard_error = np.sqrt(expected / DRAW_COUNT)
    assert case.compute_row(METHOD)["p_skato"] == pytest.approx(expected, abs=3 * standard_error)


@pytest.mark.parametrize("effect", [0.2, 1, 3])
@pytest.mark.parametrize("variant_pair", [[0, 2], [0, 1], [0, 5]], ids=["same sign", "opposite signs", "one causal"])
def test_skato_of_two_variants_matches_quadrature_over_the_angle(effect, variant_pair):
    doses = draw_rare_doses(np.random.default_rng(4), 1500, 6)
    case = simulate_case(doses, effect=effect).take_variants(variant_pair)
    weighted_counts = case.counts * reference.compute_beta_weights(case)
    observed_statistics = compute_rho_statistics(case.residual @ weighted_counts)

    angles = np.linspace(0, np.pi, 4000, endpoint=False)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    covariance_root = np.linalg.cholesky(case.compute_covariance(weighted_counts))
    unit_statistics_by_rho = compute_rho_statistics(unit_circle @ covariance_root.T)

    min_log_p = min(map(compute_angular_log_tail, observed_statistics[:, None] / unit_statistics_by_rho))
    squared_radii_by_rho = [
        find_critical_value(unit_statistics, min_log_p) / unit_statistics for unit_statistics in unit_statistics_by_rho
    ]
    expected = compute_angular_log_tail(np.min(squared_radii_by_rho, axis=0))
    assert get_log_p(case.compute_row(METHOD)) == pytest.approx(expected, abs=0.05)
