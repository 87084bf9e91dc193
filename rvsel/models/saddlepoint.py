"""Tests and effects of single variants, from the cumulant generating function K of each score.

A carrier's residual has its own null distribution. All other samples act only through the covariates, and their
sum is taken as normal.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints32
from rvsel.core.carriers import Carriers
from rvsel.jit import inline, kernel
from rvsel.models.residual_distribution import ResidualDistribution
from rvsel.numerics.normal import compute_normal_log_tail

_MAX_NORMAL_Z = 1.0  # below this |z|, the normal approximation is used


class VariantScores(NamedTuple):
    """Variants with their scores under one null model."""

    carriers: Carriers
    score: Floats
    variance: Floats
    low_rank: Floats  # of the scores' covariance: variants by covariates


class SampleDistribution(NamedTuple):
    """The null model as the kernels take it."""

    variance: Floats  # of each residual
    basis: Floats  # samples by covariates
    residuals: ResidualDistribution


class ScoreDistribution(NamedTuple):
    """One score under the null: independent terms, each a residual of `sample` times `coefficient`, and a normal."""

    sample: Ints32
    coefficient: Floats
    multiplicity: Floats  # how many such terms there are, which need not be a whole number
    normal_variance: float
    residuals: ResidualDistribution


@kernel
def _make_score_distribution(variants: VariantScores, samples: SampleDistribution, j: int) -> ScoreDistribution:
    first = variants.carriers.start[j]
    stop = variants.carriers.start[j + 1]
    sample = variants.carriers.sample[first:stop]
    coefficient = np.empty(stop - first)
    multiplicity = np.empty(stop - first)
    remaining_variance = variants.variance[j]
    for k, i in enumerate(sample):
        adjusted_dose = np.float64(variants.carriers.dose[first + k])
        for column in range(samples.basis.shape[1]):
            adjusted_dose -= samples.basis[i, column] * variants.low_rank[j, column]
        coefficient[k] = adjusted_dose
        multiplicity[k] = 1
        remaining_variance -= samples.variance[i] * adjusted_dose**2
    normal_variance = max(remaining_variance, 1e-9 * variants.variance[j])
    return ScoreDistribution(sample, coefficient, multiplicity, normal_variance, samples.residuals)


@kernel
def _compute_cumulants(distribution: ScoreDistribution, t: float) -> tuple[float, float, float, float]:
    """Return K(t) and its first three derivatives. The third is 0 for empirical residuals."""
    residuals = distribution.residuals
    value = distribution.normal_variance * t * t / 2
    first = distribution.normal_variance * t
    second = distribution.normal_variance
    third = 0.0
    for k, i in enumerate(distribution.sample):
        a = distribution.coefficient[k]
        count = distribution.multiplicity[k]
        if residuals.is_bernoulli:
            probability = residuals.case_probability[i]
            damping = math.exp(-abs(a * t))
            case_mass = probability if a * t > 0 else probability * damping
            control_mass = (1 - probability) * damping if a * t > 0 else 1 - probability
            tilted = case_mass / (case_mass + control_mass)
            value += count * (math.log(case_mass + control_mass) + max(a * t, 0.0) - a * t * probability)
            first += count * a * (tilted - probability)
            second += count * a * a * tilted * (1 - tilted)
            third += count * a**3 * tilted * (1 - tilted) * (1 - 2 * tilted)
        elif residuals.is_poisson:
            mean = count * residuals.case_probability[i]
            growth = math.expm1(a * t)
            value += mean * (growth - a * t)
            first += mean * a * growth
            second += mean * a * a * (growth + 1)
            third += mean * a**3 * (growth + 1)
        else:
            stratum = residuals.stratum[i]
            max_exponent = max(a * t * residuals.atom_value[stratum, 0], a * t * residuals.atom_value[stratum, -1])
            mass = 0.0
            first_moment = 0.0
            second_moment = 0.0
            for atom in range(residuals.atom_value.shape[1]):
                if residuals.atom_probability[stratum, atom] > 0:
                    x = a * residuals.atom_value[stratum, atom]
                    tilted = residuals.atom_probability[stratum, atom] * math.exp(t * x - max_exponent)
                    mass += tilted
                    first_moment += tilted * x
                    second_moment += tilted * x * x
            value += count * (max_exponent + math.log(mass))
            first += count * first_moment / mass
            second += count * max(0.0, second_moment / mass - (first_moment / mass) ** 2)
    return value, first, second, third


@inline
def _compute_stopping_correction(distribution: ScoreDistribution, t: float) -> float:
    """Return what t K''(t) loses because a sample's hazard stops accumulating at its event.

    The mean of its Poisson count is then random. This is Skovgaard's approximation of the sample-space derivative,
    which gives the gamma tail if every carrier has an event, and no correction if none has.
    """
    residuals = distribution.residuals
    correction = 0.0
    for k, i in enumerate(distribution.sample):
        if residuals.event_fraction[i] > 0:
            a = distribution.coefficient[k]
            mean = distribution.multiplicity[k] * residuals.event_fraction[i] * residuals.case_probability[i]
            correction += mean * a * (a * t * math.exp(a * t) - math.expm1(a * t))
    return correction


@kernel
def find_saddlepoint(distribution: ScoreDistribution, target: float, variance: float) -> tuple[float, float]:
    """Return the logarithm of Chernoff's bound on the tail beyond `target`, and |t| sqrt(K''(t)) at the saddlepoint."""
    side = math.copysign(1.0, target)
    lower = 0.0
    upper = np.inf
    t = min(abs(target) / variance, 2 / math.sqrt(variance) + 1)
    if distribution.residuals.is_poisson:
        t = min(t, math.log1p(abs(target) / variance))  # K is exponential, so Newton's method descends slowly
    for _ in range(100):  # Newton's method for K'(t) = target, with bisection where it leaves the bracket
        value, first, second, _ = _compute_cumulants(distribution, side * t)
        error = side * first - abs(target)
        chernoff_bound = value - t * abs(target)
        if error * error < 1e-8 * second or chernoff_bound < -1e7:
            break
        if error > 0:
            upper = t
        else:
            lower = t
        t = min(t - error / second, 4 * t)
        if not lower < t < upper:
            t = (lower + upper) / 2
    scaled_saddlepoint = t * math.sqrt(second)
    if distribution.residuals.is_poisson:
        scaled_saddlepoint -= side * _compute_stopping_correction(distribution, side * t) / math.sqrt(second)
    return chernoff_bound, scaled_saddlepoint


@kernel
def _compute_log_tail(distribution: ScoreDistribution, target: float, variance: float) -> float:
    """Return the log probability of a score at least as extreme as `target`, on its side of 0."""
    chernoff_bound, scaled_saddlepoint = find_saddlepoint(distribution, target, variance)
    if chernoff_bound > -0.02:
        return math.log(0.5)
    w = math.sqrt(-2 * chernoff_bound)
    # Chernoff's bound is exact at the end of a discrete distribution's range, where the correction breaks down.
    return min(chernoff_bound, compute_normal_log_tail(w + math.log(scaled_saddlepoint / w) / w))


@inline
def needs_saddlepoint(score: float, variance: float) -> bool:
    return variance > 0 and abs(score) >= _MAX_NORMAL_Z * math.sqrt(variance)


@kernel
def compute_normal_log_p(score: float, variance: float, two_sided: bool) -> float:
    """The result is 0 without `variance`."""
    if variance <= 0:
        return 0.0
    log_tail = compute_normal_log_tail(abs(score) / math.sqrt(variance))
    return min(0.0, log_tail + math.log(2)) if two_sided else log_tail


@kernel
def compute_distribution_log_p(
    distribution: ScoreDistribution, score: float, variance: float, two_sided: bool
) -> float:
    observed_tail = _compute_log_tail(distribution, score, variance)
    if not two_sided:
        return observed_tail
    return min(0.0, np.logaddexp(observed_tail, _compute_log_tail(distribution, -score, variance)))


@kernel
def compute_saddlepoint_log_p(
    variants: VariantScores, samples: SampleDistribution, is_normal: bool, two_sided: bool
) -> Floats:
    """Return each variant's log p-value, which is 0 for a variant without variance."""
    log_p = np.empty(len(variants.score))
    for j in range(len(log_p)):
        score = variants.score[j]
        variance = variants.variance[j]
        if is_normal or not needs_saddlepoint(score, variance):
            log_p[j] = compute_normal_log_p(score, variance, two_sided)
        else:
            distribution = _make_score_distribution(variants, samples, j)
            log_p[j] = compute_distribution_log_p(distribution, score, variance, two_sided)
    return log_p


@kernel
def estimate_firth_effect(distribution: ScoreDistribution, score: float) -> tuple[float, float]:
    """Return a log odds or hazard ratio and its standard error, which are finite even if all carriers are cases.

    It maximises beta x score - K(beta) + log K''(beta) / 2, by the secant method inside a bracket.
    """
    beta = 0.0
    lower = -np.inf
    upper = np.inf
    previous_beta = 0.0
    previous_slope = 0.0
    for iteration in range(100):
        _, first, second, third = _compute_cumulants(distribution, beta)
        slope = score - first + 0.5 * third / second
        if slope * slope < 1e-14 * second:
            break
        if slope > 0:
            lower = beta
        else:
            upper = beta
        curvature = max(0.2 * second, (previous_slope - slope) / (beta - previous_beta)) if iteration else second
        previous_beta = beta
        previous_slope = slope
        beta += max(-2.0, min(2.0, slope / curvature))
        if not lower < beta < upper:
            beta = (lower + upper) / 2
    return beta, second**-0.5


@kernel
def estimate_firth_effects(variants: VariantScores, samples: SampleDistribution) -> tuple[Floats, Floats]:
    """Return `estimate_firth_effect` of each variant, or NaN for one without variance."""
    effects = np.full(len(variants.score), np.nan)
    standard_errors = np.full(len(variants.score), np.nan)
    for j in range(len(effects)):
        if variants.variance[j] != 0:
            distribution = _make_score_distribution(variants, samples, j)
            effects[j], standard_errors[j] = estimate_firth_effect(distribution, variants.score[j])
    return effects, standard_errors
