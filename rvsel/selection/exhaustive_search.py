"""Find the subset of variants with the largest T squared, by visiting all subsets in Gray code order.

A pattern has a coefficient for each variant: 0 or 1, or also -1 in a signed search.
"""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.scores.calibrator import CarrierResiduals
from rvsel.scores.unions import compute_removable_weights


class _BestPattern(NamedTuple):
    """The scalars are arrays of one element, so that a kernel can update them."""

    pattern: Floats
    squared_score: Floats
    variant_count: Floats


@inline
def _allocate_best_pattern(variant_count: int) -> _BestPattern:
    return _BestPattern(np.zeros(variant_count), np.zeros(1), np.zeros(1))


@disable_refcounting
@inline
def _update_best_pattern(best: _BestPattern, pattern: Floats, numerator: float, variance: float) -> None:
    """Ties go to the smaller subset."""
    if numerator * numerator > best.squared_score[0] * variance * (1 - 1e-9) and variance > 1e-7:
        squared_score = numerator * numerator / variance
        variant_count = 0.0
        for coefficient in pattern:
            variant_count += abs(coefficient)
        if squared_score > best.squared_score[0] * (1 + 1e-9) or variant_count < best.variant_count[0]:
            best.squared_score[0] = squared_score
            best.variant_count[0] = variant_count
            for j in range(len(pattern)):
                best.pattern[j] = pattern[j]


@disable_refcounting
@inline
def _advance_gray_code(pattern: Floats, direction: Floats, min_coefficient: int) -> int:
    """Change one coefficient of `pattern` by its `direction`, and return its index."""
    for j in range(len(pattern)):
        if min_coefficient <= pattern[j] + direction[j] <= 1:
            pattern[j] += direction[j]
            return j
        direction[j] = -direction[j]
    return len(pattern)


@kernel
def find_best_sum(numerators: Floats, products: Floats, min_coefficient: int) -> Floats:
    """Return the pattern x that maximises (x' `numerators`)^2 / (x' `products` x)."""
    variant_count = len(numerators)
    pattern = np.full(variant_count, float(min_coefficient))
    direction = np.ones(variant_count)
    best = _allocate_best_pattern(variant_count)
    pattern_products = min_coefficient * products.sum(axis=0)
    numerator = min_coefficient * numerators.sum()
    variance = min_coefficient * pattern_products.sum()
    for _ in range((2 - min_coefficient) ** variant_count - 1):
        j = _advance_gray_code(pattern, direction, min_coefficient)
        change = direction[j]
        numerator += change * numerators[j]
        variance += 2 * change * pattern_products[j] + products[j, j]
        for k in range(variant_count):
            pattern_products[k] += change * products[j, k]
        _update_best_pattern(best, pattern, numerator, variance)
    return best.pattern


@kernel
def find_best_union(data: CarrierResiduals, order: Ints) -> Floats:
    """Return the pattern whose union of carriers correlates best with the residual.

    The first variants in `order` change most often, so it should start with the rarest.
    """
    indicators, residual, missing_scores, joint_probability = data
    variant_count = len(order)
    sample_count = len(residual)
    pattern = np.zeros(variant_count)
    direction = np.ones(variant_count)
    best = _allocate_best_pattern(variant_count)
    totals = np.zeros(sample_count)
    score = 0.0
    missing_score = 0.0
    union_sum = 0.0
    square_sum = 0.0
    removable_sum = 0.0
    dose_sum = 0.0
    for _ in range(2**variant_count - 1):
        k = _advance_gray_code(pattern, direction, 0)
        j = order[k]
        missing_score += direction[k] * missing_scores[j]
        for entry in range(indicators.start[j], indicators.start[j + 1]):
            i = np.uint32(indicators.sample[entry])
            old_total = totals[i]
            new_total = old_total + direction[k] * indicators.dose[entry]
            totals[i] = new_total
            old_union = min(old_total, 1.0)
            new_union = min(new_total, 1.0)
            score += (new_union - old_union) * residual[i]
            union_sum += new_union - old_union
            square_sum += new_union**2 - old_union**2
            old_weight = compute_removable_weights(old_total, joint_probability)
            removable_sum += compute_removable_weights(new_total, joint_probability) - old_weight
            dose_sum += new_total - old_total
        numerator = score + missing_score * removable_sum / max(dose_sum, 1e-9)
        _update_best_pattern(best, pattern, numerator, square_sum - union_sum**2 / sample_count)
    for k, j in enumerate(order):
        pattern[j] = best.pattern[k]
    return pattern
