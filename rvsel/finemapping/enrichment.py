"""Learn how features shift a variant's prior, by maximising the marginal likelihood of a trait's regions.

Each of the three `PriorShifts` is linear in the feature columns. The coefficients of one feature and one shift form a
block, which is either zero or drawn from a normal distribution. Blocks are added one at a time while the data support
them, so a feature that says nothing leaves the default prior exactly as it is.

A level may also be neutral, as synonymous variants usually are: its log odds are then drawn from a distribution far
below 0. A normal distribution around 0 alone would need many observations to say that almost none is causal.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.finemapping.features import CARRIERS_FEATURE, FeatureColumn
from rvsel.finemapping.region_model import Region
from rvsel.selection.bayes.feature_shifts import PriorShifts, average_by_group, compute_shift_gradient
from rvsel.selection.bayes.gibbs import make_schedule
from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.bayes.marginal_likelihood import (
    ArchitecturePosterior,
    compute_architecture_weights,
    compute_residual_scores,
)
from rvsel.selection.bayes.prior import ArchitectureGrid

SHIFT_COUNT = len(PriorShifts._fields)
_ODDS_SHIFT = PriorShifts._fields.index("log_odds")

_PRIOR_SDS = (2.0, 0.3, 2.0)  # of a level's coefficient, by shift
_MIN_LOG_BAYES_FACTOR = 2.5  # for a block, or a first neutral level, to be used
_NUMERIC_SD_FRACTION = 0.6  # of those SDs, for the coefficient of a standardised number
_NEUTRAL_LOG_ODDS = -6.0
_NEUTRAL_PRIOR_ODDS = 0.5
_MAX_NEUTRAL_CANDIDATE_MERIT = -0.5  # a level is tried as neutral if its z-score or its coefficient is below this
_MAX_NEUTRAL_CANDIDATE_COUNT = 5
# A region's architecture absorbs about this fraction of a shift that is common to its variants.
_ABSORBED_FRACTION = 0.8
_GRADIENT_SAMPLE_COUNT = 32  # of architectures
_MAX_ITERATIONS = 10
_MAX_STEP_SDS = 1.0
_MAX_HALVINGS = 2
_MIN_GAIN = 0.05  # in log likelihood
_MAX_ABSOLUTE_SHIFTS = np.array([10.0, 1.5, 8.0])


@dataclass(frozen=True, eq=False)
class LearningRegion:
    """A region with the evidence of all its variants, the linked ones too."""

    region: Region
    evidence: VariantEvidence
    order: Ints  # in which the groups enter the marginal likelihood

    def compute_architectures(self, grid: ArchitectureGrid) -> ArchitecturePosterior:
        return compute_architecture_weights(self.evidence, self.region.statistics.covariance, grid, self.order)

    def compute_probability(self, architectures: ArchitecturePosterior) -> float:
        """Return the probability that the region is associated."""
        return math.exp(-np.logaddexp(0, -math.log(self.region.prior_odds) - architectures.log_bayes_factor))


@dataclass(frozen=True, kw_only=True)
class Enrichment:
    """Each array has the shape (shift_count, column_count)."""

    coefficients: Floats  # 0 in a block that is not used
    reference_log_odds: float  # see `compute_shifts`
    is_used: Bools
    # The shift of a variant with the level, or of one SD, against the average variant; for an unused block, as if used.
    estimate: Floats
    standard_error: Floats


@dataclass(frozen=True, kw_only=True)
class _Point:
    """The log likelihood and its derivatives, at `coefficients`."""

    coefficients: Floats
    prior_mean: Floats  # of the coefficients: 0, or `_NEUTRAL_LOG_ODDS`
    log_likelihood: float
    gradient: Floats  # in the shape of `coefficients`
    information: Floats  # shape (shift_count, column_count, column_count); the shifts are taken as independent


def compute_shifts(features: Floats, coefficients: Floats, reference_log_odds: float) -> PriorShifts:
    shifts = coefficients @ features.T
    shifts[_ODDS_SHIFT] -= reference_log_odds
    limits = _MAX_ABSOLUTE_SHIFTS[:, None]
    return PriorShifts(*np.clip(shifts, -limits, limits))


def _compute_reference(features: Floats, coefficients: Floats) -> tuple[float, Floats]:
    """Return the mean log odds of the variants, weighted by their odds, and its derivatives.

    The shifts are relative to that, so a region's causal fraction is that of the variants that are typically causal.
    Relative to the plain mean, most fractions of the grid would make those variants almost certain.
    """
    log_odds = features @ coefficients[_ODDS_SHIFT]
    weights = np.exp(log_odds - log_odds.max())
    weights /= weights.sum()
    reference = float(weights @ log_odds)
    return reference, (weights * (1 + log_odds - reference)) @ features


def learn_enrichment(regions: list[LearningRegion], features: list[Floats], columns: list[FeatureColumn]) -> Enrichment:
    """`features` has a matrix of members by `columns` for each of `regions`, which do not overlap."""
    return _Learner(regions, features, columns).run_search()


class _Learner:
    def __init__(self, regions: list[LearningRegion], features: list[Floats], columns: list[FeatureColumn]) -> None:
        self._regions = regions
        self._features = features
        self._all_features = np.concatenate(features)
        sd_fractions = [_NUMERIC_SD_FRACTION if column.level is None else 1.0 for column in columns]
        self._prior_sd = np.outer(_PRIOR_SDS, sd_fractions)
        self._level_fractions = np.array([0.0 if column.level is None else column.mean for column in columns])
        # These columns shift only the odds, because the slabs already relate the effect size to the frequency.
        self._is_carrier_count = np.array([column.feature == CARRIERS_FEATURE for column in columns])
        self._is_synonymous = [column.is_synonymous for column in columns]
        self._blocks = []
        for shift, feature in product(range(SHIFT_COUNT), dict.fromkeys(column.feature for column in columns)):
            is_in_block = np.zeros(self._prior_sd.shape, bool)
            is_in_block[shift] = [column.feature == feature for column in columns]
            self._blocks.append((shift, is_in_block))

    def run_search(self) -> Enrichment:
        point = self._evaluate_point(np.zeros(self._prior_sd.shape), np.zeros(self._prior_sd.shape))
        is_used = np.zeros(self._prior_sd.shape, bool)
        # A neutral level needs no other coefficient, and so less evidence than a whole block.
        z_scores = point.gradient[_ODDS_SHIFT] / np.sqrt(np.diag(point.information[_ODDS_SHIFT]) + 1e-12)
        point = self._try_neutral_levels(point, is_used, z_scores, _MIN_LOG_BAYES_FACTOR)
        # A feature with a neutral level is informative, so its other levels need no evidence of their own.
        remaining_blocks = []
        for shift, block in self._blocks:
            if point.prior_mean[block].any():
                is_used |= block
            elif shift == _ODDS_SHIFT or not block[shift, self._is_carrier_count].any():
                remaining_blocks.append((shift, block))
        point = self._maximize_objective(point, is_used)
        while remaining_blocks:
            log_evidence = self._estimate_log_evidence(point, is_used)
            predicted_gains = [
                self._estimate_log_evidence(point, is_used | block)
                + self._predict_gain(point, is_used | block)
                - log_evidence
                for _, block in remaining_blocks
            ]
            shift, block = remaining_blocks.pop(int(np.argmax(predicted_gains)))
            if max(predicted_gains) < 0:
                break
            fitted = self._maximize_objective(point, is_used | block)
            if shift == _ODDS_SHIFT:
                fitted = self._try_neutral_levels(
                    fitted, is_used | block, np.where(block[shift], fitted.coefficients[shift], 0), 0.0
                )
            if self._estimate_log_evidence(fitted, is_used | block) - log_evidence > _MIN_LOG_BAYES_FACTOR:
                point = fitted
                is_used = is_used | block
        return self._describe_estimates(point, is_used)

    def _try_neutral_levels(self, point: _Point, is_free: Bools, merits: Floats, min_log_bayes_factor: float) -> _Point:
        """Try the levels with the most negative `merits`, which has an entry for each column.

        A synonymous label is expected to be neutral, so the data need only favour that.
        """
        is_open = (self._level_fractions > 0) & (point.prior_mean[_ODDS_SHIFT] == 0)
        is_candidate = is_open & (merits < _MAX_NEUTRAL_CANDIDATE_MERIT)
        order = np.argsort(merits, kind="stable")
        for column in order[is_candidate[order]][:_MAX_NEUTRAL_CANDIDATE_COUNT]:
            coefficients = point.coefficients.copy()
            prior_mean = point.prior_mean.copy()
            coefficients[_ODDS_SHIFT, column] = min(coefficients[_ODDS_SHIFT, column], _NEUTRAL_LOG_ODDS)
            prior_mean[_ODDS_SHIFT, column] = _NEUTRAL_LOG_ODDS
            trial = self._maximize_objective(self._evaluate_point(coefficients, prior_mean), is_free)
            gain = self._estimate_log_evidence(trial, is_free) - self._estimate_log_evidence(point, is_free)
            if gain > (0 if self._is_synonymous[column] else min_log_bayes_factor):
                point = trial
        return point

    def _describe_estimates(self, point: _Point, is_used: Bools) -> Enrichment:
        estimate = np.empty_like(point.coefficients)
        standard_error = np.empty_like(estimate)
        for shift, block in self._blocks:
            is_free = is_used | block
            coefficients = point.coefficients + (
                0 if is_used[block].any() else self._compute_newton_step(point, is_free)
            )
            in_block = np.flatnonzero(block[shift][is_free[shift]])
            covariance = np.linalg.inv(self._compute_precision(point, is_free, shift))[np.ix_(in_block, in_block)]
            fractions = self._level_fractions[block[shift]]
            contrasts = np.eye(len(fractions)) - np.outer(fractions > 0, fractions)
            estimate[block] = contrasts @ coefficients[block]
            standard_error[block] = np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
        return Enrichment(
            coefficients=point.coefficients,
            reference_log_odds=_compute_reference(self._all_features, point.coefficients)[0],
            is_used=is_used | (point.prior_mean != 0),
            estimate=estimate,
            standard_error=standard_error,
        )

    def _evaluate_point(self, coefficients: Floats, prior_mean: Floats) -> _Point:
        column_count = coefficients.shape[1]
        log_likelihood = 0.0
        gradient = np.zeros_like(coefficients)
        information = np.zeros((SHIFT_COUNT, column_count, column_count))
        reference, reference_gradient = _compute_reference(self._all_features, coefficients)
        for learning, features in zip(self._regions, self._features, strict=True):
            region = learning.region
            shifts = compute_shifts(features, coefficients, reference)
            grid = region.make_grid(shifts)
            architectures = learning.compute_architectures(grid)
            log_likelihood += np.logaddexp(0, math.log(region.prior_odds) + architectures.log_bayes_factor)
            probability = learning.compute_probability(architectures)
            scores = compute_residual_scores(learning.evidence, region.statistics.covariance, grid, learning.order)
            schedule = make_schedule(architectures, _GRADIENT_SAMPLE_COUNT)
            derivatives = compute_shift_gradient(learning.evidence, scores, grid, schedule)
            group_features = average_by_group(features, shifts.log_odds, region.member_groups)
            gradient += probability * derivatives @ group_features
            gradient[_ODDS_SHIFT] -= probability * derivatives[_ODDS_SHIFT].sum() * reference_gradient
            # The information is estimated by the outer products of the groups' derivatives.
            for shift, squares in enumerate(np.square(derivatives) + 1e-300):
                centered = group_features - _ABSORBED_FRACTION * np.average(group_features, axis=0, weights=squares)
                information[shift] += probability * (centered.T * squares) @ centered
        return _Point(
            coefficients=coefficients,
            prior_mean=prior_mean,
            log_likelihood=log_likelihood,
            gradient=gradient,
            information=information,
        )

    def _compute_objective(self, point: _Point) -> float:
        return point.log_likelihood - 0.5 * float(
            np.square((point.coefficients - point.prior_mean) / self._prior_sd).sum()
        )

    def _compute_objective_gradient(self, point: _Point) -> Floats:
        return point.gradient - (point.coefficients - point.prior_mean) / self._prior_sd**2

    def _compute_precision(self, point: _Point, is_free: Bools, shift: int) -> Floats:
        free = np.flatnonzero(is_free[shift])
        return point.information[shift][np.ix_(free, free)] + np.diag(self._prior_sd[shift, free] ** -2)

    def _compute_newton_step(self, point: _Point, is_free: Bools) -> Floats:
        gradient = self._compute_objective_gradient(point)
        step = np.zeros_like(gradient)
        for shift in range(SHIFT_COUNT):
            precision = self._compute_precision(point, is_free, shift)
            step[shift, is_free[shift]] = np.linalg.solve(precision, gradient[shift, is_free[shift]])
        return step

    def _predict_gain(self, point: _Point, is_free: Bools) -> float:
        return 0.5 * float((self._compute_newton_step(point, is_free) * self._compute_objective_gradient(point)).sum())

    def _estimate_log_evidence(self, point: _Point, is_free: Bools) -> float:
        """Integrate the free coefficients out, by Laplace's approximation around `point`."""
        log_evidence = self._compute_objective(point)
        for shift in range(SHIFT_COUNT):
            log_evidence -= 0.5 * np.linalg.slogdet(self._compute_precision(point, is_free, shift))[1]
        log_evidence += np.count_nonzero(point.prior_mean) * math.log(_NEUTRAL_PRIOR_ODDS)
        return float(log_evidence - np.log(self._prior_sd[is_free]).sum())

    def _maximize_objective(self, point: _Point, is_free: Bools) -> _Point:
        for _ in range(_MAX_ITERATIONS):
            if self._predict_gain(point, is_free) < _MIN_GAIN:
                break
            step = self._compute_newton_step(point, is_free)
            step /= max(1.0, np.abs(step / self._prior_sd).max() / _MAX_STEP_SDS)
            for halving_count in range(_MAX_HALVINGS + 1):
                trial = self._evaluate_point(point.coefficients + step / 2**halving_count, point.prior_mean)
                if self._compute_objective(trial) > self._compute_objective(point):
                    point = trial
                    break
            else:
                break
        return point
