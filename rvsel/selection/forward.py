"""Forward selection of risk and protective variants (Kim, Lee and Sun 2015).

The score T is the correlation of the residual trait with a signed, weighted sum of carrier indicators.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_trailing_zeros
from rvsel.jit.simd_floats import (
    LANES,
    allocate_padded_zeros,
    broadcast_scalar,
    compare_greater,
    compute_absolute,
    load_vector,
)
from rvsel.numerics.covariance import Covariance, compute_diagonal, multiply_vector
from rvsel.scores.statistics import IndicatorStatistics

GAIN_TOLERANCE = 1e-12

# The rows of `Workspace.table`. They share one padded array, so that the search can load them as SIMD vectors.
_WEIGHT = 0
_NUMERATOR = 1  # what each variant would add to T's numerator
_VARIANCE = 2  # of each weighted indicator; infinite once the variant is unavailable
_PRODUCT = 3  # each indicator's cross-product with the current sum, before centring
_MEAN = 4  # each indicator's sum over the square root of the sample count
_PATH_SCORE = 5  # T after each step


@dataclass(frozen=True)
class Weighting:
    """The weights of the indicators: equal by default, or `values`, or fitted effects."""

    values: Floats | None = None
    is_fitted: bool = False  # Lin and Tang's weights, which are fitted again in each null draw


EQUAL_WEIGHTS = Weighting()


class ForwardPath(NamedTuple):
    """Each array has an entry for each step."""

    variant: Ints
    sign: Ints
    score: Floats  # T after the step

    def count_steps(self, lambda_: float) -> int:
        """Return the number of steps before the first that gains less than `lambda_`. The first step is always kept."""
        small_gains = np.flatnonzero(np.diff(self.score) < lambda_ - GAIN_TOLERANCE)
        return int(small_gains[0]) + 1 if len(small_gains) else len(self.score)


class ForwardSearch(NamedTuple):
    """What a search needs besides the scores."""

    centered_products: Covariance
    variance: Floats  # the diagonal of `centered_products`
    weights: Floats
    fits_weights: bool  # if so, `weights` is not used
    scale: float  # turns a score into the numerator of a correlation


class StoppingRule(NamedTuple):
    """A step is taken if T gains at least `min_gain`, and T squared at least `min_squared_gain`."""

    min_gain: float
    min_squared_gain: float


class Workspace(NamedTuple):
    """The memory of a search, which many null draws reuse."""

    table: Floats
    variant: Ints  # of each step
    sign: Ints


def make_search(indicators: IndicatorStatistics, weighting: Weighting = EQUAL_WEIGHTS) -> ForwardSearch:
    centered_products = indicators.variants.centered_products
    return ForwardSearch(
        centered_products=centered_products,
        variance=compute_diagonal(centered_products),
        weights=np.ones(len(indicators)) if weighting.values is None else weighting.values,
        fits_weights=weighting.is_fitted,
        scale=1 / indicators.residual_norm,
    )


@kernel
def compute_forward_path(search: ForwardSearch, scores: Floats, min_gain: float) -> ForwardPath:
    """Return the path for the indicators' `scores`. It serves every lambda from `min_gain` up."""
    workspace = allocate_workspace(search)
    step_count = run_forward_search(search, scores, StoppingRule(min_gain - GAIN_TOLERANCE, -np.inf), workspace)
    return ForwardPath(
        variant=workspace.variant[:step_count],
        sign=workspace.sign[:step_count],
        score=workspace.table[_PATH_SCORE, :step_count],
    )


@kernel
def compute_selection_score(search: ForwardSearch, scores: Floats, variant: Ints, sign: Ints) -> float:
    """Return T for any choice of variants and signs, or NaN if their sum has no variance."""
    coefficients = np.zeros(len(scores))
    for k, j in enumerate(variant):
        coefficients[j] = sign[k] * _get_weight(search, scores, j)
    product = multiply_vector(search.centered_products, coefficients)
    numerator = 0.0
    variance = 0.0
    for j in variant:
        numerator += coefficients[j] * scores[j] * search.scale
        variance += coefficients[j] * product[j]
    return numerator / math.sqrt(variance) if variance > 0 else np.nan


@inline
def allocate_workspace(search: ForwardSearch) -> Workspace:
    variant_count = len(search.variance)
    table = allocate_padded_zeros(_PATH_SCORE + 1, variant_count)
    for j in range(variant_count):
        table[_MEAN, j] = search.centered_products.low_rank[j, 0]
    for j in range(variant_count, table.shape[1]):
        table[_VARIANCE, j] = np.inf
    return Workspace(table, np.empty(variant_count, np.int64), np.empty(variant_count, np.int64))


@inline
def get_path_score(workspace: Workspace, step: int) -> float:
    """Return T after `step` of the last search, counting from 0."""
    return workspace.table[_PATH_SCORE, step]


@inline
def _get_weight(search: ForwardSearch, scores: Floats, j: int) -> float:
    return abs(scores[j]) / max(search.variance[j], 1e-9) if search.fits_weights else search.weights[j]


@inline
def _compute_squared_score(numerator: float, variance: float, covariance: float) -> float:
    """Return T squared, or 0 for a sum that has no variance or a negative correlation."""
    total_variance = variance + 2 * covariance
    return numerator * numerator / total_variance if (total_variance > 1e-9 * variance) & (numerator > 0) else 0.0


@disable_refcounting
@inline
def _compute_covariance(table: Floats, j: int, mean: float) -> float:
    """Return the centred cross-product of weighted indicator j with the current sum."""
    return table[_WEIGHT, j] * (table[_PRODUCT, j] - table[_MEAN, j] * mean)


@disable_refcounting
@inline
def _find_best_step(
    table: Floats, numerator: float, variance: float, mean: float, threshold: float
) -> tuple[int, int, float]:
    """Return the variant and sign with the largest T squared, and that value. The sign is 0 below `threshold`."""
    width = table.shape[1]
    best = (0, 0, 0.0)
    for first in range(0, width, LANES):
        # With the denominator multiplied out, one comparison tests both signs of eight variants. Few of them pass.
        added = load_vector(table, _NUMERATOR * width + first)
        thresholds = broadcast_scalar(threshold)
        means = load_vector(table, _MEAN * width + first)
        products = load_vector(table, _PRODUCT * width + first) - means * broadcast_scalar(mean)
        weights = load_vector(table, _WEIGHT * width + first)
        signed_term = compute_absolute(broadcast_scalar(numerator) * added - thresholds * weights * products)
        margin = added * added - thresholds * load_vector(table, _VARIANCE * width + first) + signed_term + signed_term
        passing_bits = compare_greater(margin, broadcast_scalar(threshold * variance - numerator * numerator))
        while passing_bits:
            j = first + count_trailing_zeros(passing_bits)
            passing_bits &= passing_bits - 1
            summed_variance = variance + table[_VARIANCE, j]
            covariance = _compute_covariance(table, j, mean)
            as_risk = _compute_squared_score(numerator + table[_NUMERATOR, j], summed_variance, covariance)
            as_protective = _compute_squared_score(numerator - table[_NUMERATOR, j], summed_variance, -covariance)
            squared_score = max(as_risk, as_protective)
            if squared_score > threshold:  # ties go to the lower index, and to risk
                best = (j, 1 if as_risk >= squared_score * (1 - 1e-10) else -1, squared_score)
                threshold = squared_score * (1 + 1e-11)
    return best


@disable_refcounting
@inline
def run_forward_search(search: ForwardSearch, scores: Floats, rule: StoppingRule, workspace: Workspace) -> int:
    """Take steps while `rule` allows, record them in `workspace`, and return their number."""
    variant_count = len(scores)
    products = search.centered_products
    table = workspace.table
    for j in range(variant_count):
        weight = _get_weight(search, scores, j)
        table[_WEIGHT, j] = weight
        table[_PRODUCT, j] = 0.0
        table[_NUMERATOR, j] = weight * scores[j] * search.scale
        table[_VARIANCE, j] = weight * weight * search.variance[j] if weight * search.variance[j] != 0 else np.inf
    numerator = 0.0
    variance = 0.0
    mean = 0.0
    threshold = 0.0
    for step in range(variant_count):
        j, sign, squared_score = _find_best_step(table, numerator, variance, mean, threshold)
        if sign == 0:
            return step
        numerator += sign * table[_NUMERATOR, j]
        variance += table[_VARIANCE, j] + 2 * sign * _compute_covariance(table, j, mean)
        mean += sign * table[_WEIGHT, j] * table[_MEAN, j]
        for entry in range(np.uint64(products.start[j]), np.uint64(products.start[j + 1])):
            table[_PRODUCT, np.uint32(products.column[entry])] += sign * table[_WEIGHT, j] * products.value[entry]
        table[_VARIANCE, j] = np.inf
        table[_PATH_SCORE, step] = math.sqrt(squared_score)
        workspace.variant[step] = j
        workspace.sign[step] = sign
        threshold = max(squared_score + rule.min_squared_gain, max(0.0, table[_PATH_SCORE, step] + rule.min_gain) ** 2)
    return variant_count
