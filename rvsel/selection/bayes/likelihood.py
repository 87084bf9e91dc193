"""The likelihood of one variant's effect b, given the effects of the other variants.

Let U be the variant's score minus the part that the other variants explain, and V its null variance. The log
likelihood ratio against b = 0 has one of two forms:

    normal:    b U - V b^2 / 2
    binomial:  y b g - n log(1 - p + p exp(b g)),  with y = n p + U / g

The binomial form describes y cases among n carriers of the dose g, each of whom is a case with probability p if b = 0.
Binary traits use it, because the score of a few carriers with few cases is far from normal.

Variants explain each other's scores through their shift: the change in a variant's expected score that its effect
causes, divided by V. A shift s of variant j adds `covariance[i, j] * s` to the expected score of variant i. With the
normal form, the shift is b itself.

Effects are per allele: in residual standard deviations for a quantitative trait, and in log odds for a binary trait.
"""

import math
from typing import NamedTuple

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import inline, kernel

_MAX_LOG_ODDS_RATIO = 50.0  # prevents overflow
# The other variants may reduce the probability of either outcome to this fraction of its null value, and no further.
_MIN_PROBABILITY_FRACTION = 0.05
_MAX_NEWTON_STEP = 1.5  # in log odds
_MIN_NEWTON_STEP = 1e-6
_NEWTON_TOLERANCE = 0.02  # of the squared step, in posterior variances


class VariantEvidence(NamedTuple):
    """The data that the likelihoods need. Each array has the shape (variant_count,)."""

    score: Floats
    variance: Floats  # of the score, under the null model
    case_probability: Floats  # of a carrier, under the null model; only for the binomial form
    dose: Floats  # of a typical carrier; only for the binomial form
    # The power to which the normal form is raised. It is below 1 where the trait's tails make the score less
    # significant than it would be for a normal trait.
    tempering_exponent: Floats
    is_binomial: bool


class ConditionalLikelihood(NamedTuple):
    """One variant's likelihood, in the notation of the module. The normal form uses only `score` and `information`."""

    score: float  # U
    information: float  # V
    trial_count: float  # n, which need not be an integer
    case_probability: float  # p, given the other variants' effects
    dose: float  # g
    outcome_variance: float  # of one carrier's outcome, under the null model
    is_binomial: bool


class EffectPosterior(NamedTuple):
    """The posterior of one variant's effect under a normal prior.

    The Bayes factor against no effect is `factor * exp(exponent)`. This form avoids both overflow and a logarithm.
    """

    exponent: float
    factor: float
    mean: float
    sd: float


@inline
def has_binomial_likelihood(evidence: VariantEvidence, j: int) -> bool:
    """A binomial distribution with a `case_probability` of 0 is degenerate, so such a variant uses the normal form."""
    return evidence.is_binomial and evidence.case_probability[j] != 0


@inline
def _make_normal_likelihood(score: float, information: float) -> ConditionalLikelihood:
    return ConditionalLikelihood(
        score=score,
        information=information,
        trial_count=0.0,
        case_probability=0.0,
        dose=1.0,
        outcome_variance=1.0,
        is_binomial=False,
    )


@inline
def make_conditional_likelihood(evidence: VariantEvidence, j: int, residual_score: float) -> ConditionalLikelihood:
    """Return the likelihood of variant `j`, given the `residual_score` U that the other variants do not explain."""
    information = evidence.variance[j]
    null_probability = evidence.case_probability[j]
    dose = evidence.dose[j]
    if information == 0:
        return _make_normal_likelihood(0.0, 0.0)
    if not has_binomial_likelihood(evidence, j):
        tempering_exponent = evidence.tempering_exponent[j]
        return _make_normal_likelihood(tempering_exponent * residual_score, tempering_exponent * information)
    outcome_variance = null_probability * (1 - null_probability)
    # The explained part of the score, divided by n g, is the change in each carrier's case probability.
    probability_change = (evidence.score[j] - residual_score) * dose * outcome_variance / information
    case_probability = max(null_probability + probability_change, _MIN_PROBABILITY_FRACTION * null_probability)
    case_probability = min(case_probability, 1 - _MIN_PROBABILITY_FRACTION * (1 - null_probability))
    return ConditionalLikelihood(
        score=residual_score,
        information=information,
        trial_count=information / (dose * dose * outcome_variance),  # matches the variance: V = n g^2 p (1 - p)
        case_probability=case_probability,
        dose=dose,
        outcome_variance=outcome_variance,
        is_binomial=True,
    )


@inline
def fit_effect(likelihood: ConditionalLikelihood, prior_mean: float, prior_variance: float) -> EffectPosterior:
    """Return the posterior and the Bayes factor of an effect with the prior N(m, v) = N(prior_mean, prior_variance).

    The normal form is conjugate. With the shrinkage s = 1 / (1 + V v), the posterior is N(s (m + v U), s v), and the
    Bayes factor is sqrt(s) exp(s (m U - V m^2 / 2 + v U^2 / 2)).
    """
    if likelihood.is_binomial:
        return _fit_binomial_effect(likelihood, prior_mean * likelihood.dose, prior_variance * likelihood.dose**2)
    shrinkage = 1 / (1 + likelihood.information * prior_variance)
    exponent = prior_mean * (likelihood.score - 0.5 * likelihood.information * prior_mean)
    exponent += 0.5 * prior_variance * likelihood.score**2
    factor = math.sqrt(shrinkage)
    return EffectPosterior(
        exponent=exponent * shrinkage,
        factor=factor,
        mean=(prior_mean + prior_variance * likelihood.score) * shrinkage,
        sd=math.sqrt(prior_variance) * factor,
    )


@kernel
def _fit_binomial_effect(
    likelihood: ConditionalLikelihood, prior_mean: float, prior_variance: float
) -> EffectPosterior:
    """Apply Laplace's approximation. The prior is on b g, a typical carrier's log odds ratio; the result is on b."""
    trial_count = likelihood.trial_count
    case_count = trial_count * likelihood.case_probability + likelihood.score / likelihood.dose
    case_count = min(max(case_count, 0.0), trial_count)

    # Newton's method for the posterior mode. The step limit shrinks whenever the direction reverses.
    log_odds_ratio = prior_mean
    max_step = _MAX_NEWTON_STEP
    previous_step = 0.0
    while True:
        case_weight = likelihood.case_probability * math.exp(min(log_odds_ratio, _MAX_LOG_ODDS_RATIO))
        normaliser = 1 - likelihood.case_probability + case_weight
        probability = case_weight / normaliser
        second_cumulant = trial_count * probability * (1 - probability)
        precision = second_cumulant + 1 / prior_variance
        gradient = case_count - trial_count * probability - (log_odds_ratio - prior_mean) / prior_variance
        step = gradient / precision
        if not (step * step * precision > _NEWTON_TOLERANCE and max_step > _MIN_NEWTON_STEP):
            break
        if step * previous_step < 0:
            max_step = min(max_step, 0.5 * abs(previous_step))
        previous_step = min(max(step, -max_step), max_step)
        log_odds_ratio += previous_step

    exponent = case_count * log_odds_ratio - trial_count * math.log(normaliser)
    exponent -= 0.5 * (log_odds_ratio - prior_mean) ** 2 / prior_variance
    # Correct for the step that was not taken, and for the third and fourth cumulants, each divided by `precision`.
    # Without them, a bias of 1% for each singleton would add up to evidence in a large gene.
    third_ratio = second_cumulant * (1 - 2 * probability) / precision
    fourth_ratio = second_cumulant * (1 - 6 * probability * (1 - probability)) / precision
    step_correction = 0.5 * step * (step * precision - third_ratio)
    cumulant_correction = (5 * third_ratio**2 - 3 * fourth_ratio) / (24 * precision)
    exponent += step_correction + cumulant_correction
    sd = 1 / math.sqrt(precision)
    return EffectPosterior(
        exponent=exponent,
        factor=sd / math.sqrt(prior_variance),
        mean=(log_odds_ratio + step) / likelihood.dose,
        sd=sd / likelihood.dose,
    )


@inline
def compute_shift(likelihood: ConditionalLikelihood, effect: float) -> float:
    """Return the change in the variant's expected score that `effect` causes, divided by the score's null variance."""
    if not likelihood.is_binomial:
        return effect
    case_weight = likelihood.case_probability * math.exp(min(effect * likelihood.dose, _MAX_LOG_ODDS_RATIO))
    probability = case_weight / (1 - likelihood.case_probability + case_weight)
    return (probability - likelihood.case_probability) / (likelihood.dose * likelihood.outcome_variance)


def take_evidence(evidence: VariantEvidence, indexes: Ints) -> VariantEvidence:
    return VariantEvidence(
        score=evidence.score[indexes],
        variance=evidence.variance[indexes],
        case_probability=evidence.case_probability[indexes],
        dose=evidence.dose[indexes],
        tempering_exponent=evidence.tempering_exponent[indexes],
        is_binomial=evidence.is_binomial,
    )
