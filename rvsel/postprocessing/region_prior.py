"""The posterior probability that a region is associated, with a prior that is estimated from the whole scan."""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints

# The fraction of regions that are associated is integrated over a grid of its log odds.
_GRID_STEP = 0.05
_GRID_MARGIN = 8  # the grid extends this far below -log(tested_count), and above 0
_MIN_GRID_WEIGHT = 1e-12  # relative to the largest posterior weight
_MAX_BLOCK_SIZE = 100_000  # of grid points times regions, held at once

_MAX_LOG_BAYES_FACTOR = 60.0  # a larger one changes no probability
_MIN_DECISIVE_LOG_BAYES_FACTOR = 7.0
# Of the associated regions drawn from the prior, about these fractions pass with and without a decisive Bayes factor,
# if the screen passes _REFERENCE_SCREEN of the null regions.
_DECISIVE_FRACTION = 0.5
_INCONCLUSIVE_FRACTION = 0.25
_REFERENCE_SCREEN = 0.05
_INCONCLUSIVE_EXPONENT = 0.2  # the second fraction grows as this power of the null pass rate


class RegionProbabilities(NamedTuple):
    posterior: Floats  # the probability that each region has a causal variant
    prior_odds: Floats  # those that give this probability


def compute_association_probability(
    log_bayes_factor: Floats, tested_count: int, null_pass_rate: float
) -> RegionProbabilities:
    """Return the probability that each region has a causal variant.

    The associated fraction is estimated twice, from all regions and from the inconclusive ones alone, and the lower
    probability is returned: a trait with many decisive regions need not have as many weak ones as the prior expects.
    The Bayes factor contains all the information in the screen's p-values, so the screen matters only through the
    number of regions that it rejected.

    Parameters
    ----------
    log_bayes_factor
        Shape (regions,). Natural logarithms, for the regions of one trait that passed the screen.
    tested_count
        The number of those regions plus the number that were screened out.
    null_pass_rate
        The fraction of null regions that pass the screen: its threshold, if it has one test.
    """
    if len(log_bayes_factor) == 0:
        return RegionProbabilities(np.zeros(0), np.zeros(0))
    clipped = np.clip(log_bayes_factor, -_MAX_LOG_BAYES_FACTOR, _MAX_LOG_BAYES_FACTOR)
    # The distinct values are sorted, so no sum depends on the order of the regions.
    distinct_log_factors, distinct_index, counts = np.unique(clipped, return_inverse=True, return_counts=True)
    factors = np.exp(distinct_log_factors)
    is_decisive = ~(distinct_log_factors < max(math.log(tested_count), _MIN_DECISIVE_LOG_BAYES_FACTOR))
    log_odds = np.arange(-math.log(tested_count) - _GRID_MARGIN, _GRID_MARGIN, _GRID_STEP)
    fractions = 1 / (1 + np.exp(-log_odds))

    inconclusive_power = _INCONCLUSIVE_FRACTION * (null_pass_rate / _REFERENCE_SCREEN) ** _INCONCLUSIVE_EXPONENT
    screen_power = _DECISIVE_FRACTION + inconclusive_power
    screened_out_count = tested_count - len(log_bayes_factor)
    log_jeffreys_prior = 0.5 * np.log(fractions * (1 - fractions))
    common_log_weight = (
        log_jeffreys_prior
        + _compute_log_likelihood(fractions, factors[~is_decisive], counts[~is_decisive])
        + screened_out_count * np.log1p(-screen_power * fractions)
    )

    # The first estimate adds the decisive regions' likelihood. The second conditions on a region not being decisive.
    decisive_term = _compute_log_likelihood(fractions, factors[is_decisive], counts[is_decisive])
    decisive_count = counts[is_decisive].sum()
    log_not_decisive = (tested_count - decisive_count) * np.log1p(-_DECISIVE_FRACTION * fractions)
    conditioning_term = math.log1p(decisive_count) * np.log(fractions) - log_not_decisive

    from_all = _integrate_over_fractions(fractions, common_log_weight + decisive_term, factors)
    from_inconclusive = _integrate_over_fractions(fractions, common_log_weight + conditioning_term, factors)
    prior_odds = np.minimum(from_all, from_inconclusive)
    posterior = 1 - 1 / (1 + factors * prior_odds)
    return RegionProbabilities(posterior[distinct_index], prior_odds[distinct_index])


def _compute_log_likelihood(fractions: Floats, factors: Floats, counts: Ints) -> Floats:
    """Return the log likelihood of each of `fractions`, given `counts` regions with each of the Bayes `factors`."""
    return np.concatenate(
        [
            np.log1p(np.outer(fractions[rows], factors - 1)) @ counts
            for rows in _split_grid(len(fractions), len(factors))
        ]
    )


def _split_grid(fraction_count: int, factor_count: int) -> list[slice]:
    step = max(1, _MAX_BLOCK_SIZE // max(factor_count, 1))
    return [slice(first, first + step) for first in range(0, fraction_count, step)]


def _integrate_over_fractions(fractions: Floats, log_weights: Floats, factors: Floats) -> Floats:
    """Return for each of the Bayes `factors` the prior odds that give its mean posterior over the `fractions`."""
    weights = np.exp(log_weights - log_weights.max())
    is_included = weights > _MIN_GRID_WEIGHT
    odds = (fractions / (1 - fractions))[is_included]
    weights = weights[is_included]
    null_weight = np.zeros(len(factors))
    odds_sum = np.zeros(len(factors))
    for rows in _split_grid(len(odds), len(factors)):
        null_probability = 1 / (1 + np.outer(odds[rows], factors))
        null_weight += weights[rows] @ null_probability
        odds_sum += (weights * odds)[rows] @ null_probability
    return odds_sum / null_weight
