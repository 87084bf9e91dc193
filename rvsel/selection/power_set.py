"""The power-set method (Sun and Wang 2014) and its relatives: the subset whose combination has the largest |T|."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from rvsel.core.arrays import Floats, Ints
from rvsel.core.grouping import sum_rows
from rvsel.models.products import sum_doses_by_sample
from rvsel.numerics.covariance import multiply_vector, to_dense
from rvsel.scores.calibrator import Calibrator, CarrierResiduals
from rvsel.scores.statistics import IndicatorStatistics
from rvsel.scores.unions import compute_removable_weights
from rvsel.selection.exhaustive_search import find_best_sum, find_best_union
from rvsel.selection.forward import (
    EQUAL_WEIGHTS,
    GAIN_TOLERANCE,
    ForwardSearch,
    Weighting,
    compute_forward_path,
    make_search,
)

_MAX_EXHAUSTIVE_VARIANTS = {"sum": 25, "asum": 25, "cmc": 22, "signed": 16}
_MAX_STEPWISE_VARIANTS = 3000
_MAX_FLIPPING_P = 0.1  # asum flips a variant whose own slope is negative with a two-sided p-value below this


@dataclass(frozen=True)
class Subset:
    variant: Ints  # in order of entry for a forward search, and otherwise ascending
    sign: Ints
    score: float


class _SubsetScorer(Protocol):
    signs: Floats  # with which each variant enters

    def compute_toggled_scores(self, pattern: Floats) -> tuple[float, Floats]:
        """Return T of the subset `pattern`, and T with each variant in turn added or removed."""

    def find_best_pattern(self) -> Floats: ...


def get_max_variants(combine: str, search: str) -> int:
    return _MAX_EXHAUSTIVE_VARIANTS[combine] if search == "exhaustive" else _MAX_STEPWISE_VARIANTS


def find_best_subset(
    indicators: IndicatorStatistics,
    calibrator: Calibrator,
    *,
    combine: str,
    search: str,
    lambda_: float = 0.0,
    weighting: Weighting = EQUAL_WEIGHTS,
) -> Subset:
    """Search the subsets of the variants of `indicators`.

    Parameters
    ----------
    calibrator
        That of the same variants. Only `combine="cmc"` uses it, for the carriers.
    combine
        "sum", "asum", "signed" or "cmc". A backward search with signs gives each variant the sign of its own slope.
    search
        "exhaustive", "forward" or "backward".
    lambda_
        The minimum gain in |T| of a forward or backward step.
    """
    if combine == "signed" and search == "forward":
        path = compute_forward_path(make_search(indicators, weighting), indicators.scores, float(lambda_))
        return Subset(path.variant, path.sign, float(path.score[-1]) if len(path.score) else 0.0)
    scorer: _SubsetScorer
    if combine == "cmc":
        scorer = _UnionScorer(calibrator.get_carrier_residuals())
    else:
        scorer = _SumScorer(indicators, make_search(indicators, weighting), combine)
    if search == "exhaustive":
        pattern = scorer.find_best_pattern()
        variant = np.flatnonzero(pattern)
    else:
        variant = _search_stepwise(scorer, is_backward=search == "backward", lambda_=lambda_)
        pattern = np.zeros(len(indicators))
        pattern[variant] = 1
    score, _ = scorer.compute_toggled_scores(pattern)
    signs = math.copysign(1, score) * pattern * scorer.signs
    return Subset(variant, signs[variant].astype(np.int64), abs(score))


def _search_stepwise(scorer: _SubsetScorer, is_backward: bool, lambda_: float) -> Ints:
    """Return the variants that a forward search adds, or that a backward search leaves. It leaves at least one."""
    initial_value = float(is_backward)
    pattern = np.full(len(scorer.signs), initial_value)
    toggled: list[int] = []
    while len(toggled) < len(pattern) - is_backward:
        current_score, toggled_scores = scorer.compute_toggled_scores(pattern)
        toggled_scores = np.where(pattern == initial_value, np.abs(toggled_scores), -1)
        j = int(np.argmax(toggled_scores >= toggled_scores.max() - GAIN_TOLERANCE))
        if pattern.any() and toggled_scores[j] - abs(current_score) < lambda_ - GAIN_TOLERANCE:
            break
        pattern[j] = 1 - initial_value
        toggled.append(j)
    return np.flatnonzero(pattern) if is_backward else np.array(toggled)


class _SumScorer:
    """Scores sums of signed, weighted indicators."""

    def __init__(self, indicators: IndicatorStatistics, search: ForwardSearch, combine: str) -> None:
        marginal_scores = _compute_correlations(indicators.scores * search.scale, search.variance)
        flipping_threshold = _compute_flipping_threshold(combine, indicators.variants.sample_count)
        weights = np.abs(indicators.scores) / search.variance if search.fits_weights else search.weights
        self.signs: Floats = np.where(marginal_scores <= flipping_threshold, -1.0, 1.0)
        self._search = search
        self._weights = weights * self.signs
        self._numerators = self._weights * indicators.scores * search.scale
        self._min_coefficient = -1 if combine == "signed" else 0

    def compute_toggled_scores(self, pattern: Floats) -> tuple[float, Floats]:
        products = self._weights * multiply_vector(self._search.centered_products, self._weights * pattern)
        numerator = float(self._numerators @ pattern)
        variance = float(products @ pattern)
        change = 1 - 2 * pattern
        toggled_numerators = numerator + change * self._numerators
        toggled_variances = variance + 2 * change * products + self._weights**2 * self._search.variance
        return _compute_correlation(numerator, variance), _compute_correlations(toggled_numerators, toggled_variances)

    def find_best_pattern(self) -> Floats:
        products = to_dense(self._search.centered_products) * np.outer(self._weights, self._weights)
        return find_best_sum(self._numerators, products, self._min_coefficient)


class _UnionScorer:
    """Scores the indicator of carrying any variant of the subset: the sum of their indicators, capped at 1."""

    def __init__(self, data: CarrierResiduals) -> None:
        self.signs: Floats = np.ones(len(data.indicators.mean_dose))
        self._data = data

    def compute_toggled_scores(self, pattern: Floats) -> tuple[float, Floats]:
        indicators = self._data.indicators
        residual = self._data.residual
        totals = sum_doses_by_sample(indicators, pattern, len(residual))
        in_union = np.flatnonzero(totals)
        sums = self._compute_terms(totals[in_union], residual[in_union]).sum(axis=1)
        change = 1 - 2 * pattern
        old_totals = totals[indicators.sample]
        new_totals = old_totals + np.repeat(change, np.diff(indicators.start)) * indicators.dose
        entry_residual = residual[indicators.sample]
        changes = self._compute_terms(new_totals, entry_residual) - self._compute_terms(old_totals, entry_residual)
        toggled_sums = sums[:, None] + [sum_rows(row, indicators.start) for row in changes]
        missing_score = self._data.missing_scores @ pattern
        return (
            float(self._score_sums(sums, missing_score)),
            self._score_sums(toggled_sums, missing_score + change * self._data.missing_scores),
        )

    def find_best_pattern(self) -> Floats:
        rarest_first = np.argsort(np.diff(self._data.indicators.start), kind="stable")
        return find_best_union(self._data, rarest_first)

    def _compute_terms(self, totals: Floats, residual: Floats) -> Floats:
        """Return what samples with these sums of indicators add to each of the sums of `_score_sums`."""
        union = np.minimum(totals, 1)
        removable = compute_removable_weights(totals, self._data.joint_missing_probability)
        return np.stack([union * residual, union, union**2, removable, totals])

    def _score_sums(self, sums: Floats, missing_score: Floats) -> Floats:
        score, union_sum, square_sum, removable_sum, dose_sum = sums
        numerator = score + missing_score * removable_sum / np.maximum(dose_sum, 1e-9)
        return _compute_correlations(numerator, square_sum - union_sum**2 / len(self._data.residual))


def _compute_flipping_threshold(combine: str, sample_count: int) -> float:
    """Return the marginal T at or below which a variant enters with a negative sign."""
    if combine == "sum":
        return -math.inf
    if combine == "signed":
        return 0.0
    degrees_of_freedom = sample_count - 2
    t = stdtrit(degrees_of_freedom, 1 - _MAX_FLIPPING_P / 2)
    return -t / math.sqrt(degrees_of_freedom + t * t)


def _compute_correlations(numerators: Floats, variances: Floats) -> Floats:
    return np.where(variances > 1e-9, numerators / np.sqrt(np.maximum(variances, 1e-9)), 0.0)


def _compute_correlation(numerator: float, variance: float) -> float:
    return numerator / math.sqrt(variance) if variance > 1e-9 else 0.0
