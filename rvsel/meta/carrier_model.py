"""The null distribution of pooled scores beyond their covariance, from each cohort's sums over a variant's carriers.

In each cohort, a variant's carriers are replaced by equal ones that have the same range, mean and variance. For a
binary trait they form two groups, whose case probabilities lie on either side of the mean.
"""

import math
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.jit import kernel
from rvsel.meta.products import Products, multiply_by_cohort
from rvsel.meta.trait_scores import PooledTrait, TraitScores, divide_or_zero
from rvsel.models.residual_distribution import (
    ResidualDistribution,
    make_bernoulli_distribution,
    make_poisson_distribution,
)
from rvsel.models.saddlepoint import (
    ScoreDistribution,
    compute_distribution_log_p,
    compute_normal_log_p,
    estimate_firth_effect,
    find_saddlepoint,
    needs_saddlepoint,
)
from rvsel.scores.burdens import RegionMembers

_NORMAL_VALUES = np.linspace(-5, 5, 31)  # the histogram of a cohort whose residuals are normal
_MAX_SPREAD = 0.999  # of the distance from the mean case probability to 0 or 1
_MIN_NORMAL_FRACTION = 1e-9  # of a variance
# The equal carriers may have a slightly shorter range than the true ones. If a score is more than so many standard
# deviations of the normal term beyond their range, they are stretched to reach it, up to this factor.
_MAX_STRETCH = 1.5
_MAX_EXCESS_Z = 2.0


class CarrierTerms(NamedTuple):
    """Independent terms of each score. Arrays are groups by variants, and a cohort has up to three adjacent groups.

    The residuals of group g of variant j are those of the sample `g * variant_count + j` in `residuals`.
    """

    coefficient: Floats
    multiplicity: Floats
    unit_variance: Floats  # of one residual
    cohort_variance: Floats  # cohorts by variants: of the score, not given the leads
    residuals: ResidualDistribution


def make_carrier_terms(scores: TraitScores, includes_relatives: bool = True) -> CarrierTerms:
    """With `includes_relatives`, the carriers' relatives in a mixed model are a further group, of the opposite sign."""
    trait = scores.trait
    records = scores.variants.records
    dose = divide_or_zero(records["squared_dose_sum"], records["dose_sum"])
    count = divide_or_zero(records["dose_sum"], dose)
    stored_variance = scores.stored_carrier_variance
    # The covariates and the leads leave this part of a carrier's dose.
    retained = divide_or_zero(scores.pooled_variance, scores.cohort_variance.sum(axis=0))
    variance = np.where(np.isnan(scores.records["variance"]), scores.variants.variance, scores.records["variance"])
    adjustment = np.minimum(divide_or_zero(variance, stored_variance), 1) * retained
    carrier_variance = scores.cohort_variance * retained * adjustment
    multiplicity = count[:, None]
    probability = scores.case_probability[:, None]
    if trait.counts_cases and not trait.is_survival:
        mean_variance = divide_or_zero(carrier_variance, np.square(adjustment * dose) * count)
        skewness = np.nan_to_num(scores.records["case_probability_skewness"].astype(np.float64))
        probability, fraction = _split_probabilities(scores.case_probability, mean_variance, skewness)
        multiplicity = fraction * multiplicity
    carrier_group_count = multiplicity.shape[1]
    relative_fraction = np.nan_to_num(scores.records["relative_fraction"].astype(np.float64)) * includes_relatives
    if relative_fraction.any():
        probability = np.concatenate([probability, scores.case_probability[:, None]], axis=1)
    residuals, unit_variance = _make_residuals(scores, probability)
    total_variance = (multiplicity * unit_variance[:, :carrier_group_count]).sum(axis=1)
    sign = np.sign(scores.scale)
    coefficient = sign * np.sqrt(divide_or_zero((1 - relative_fraction) * carrier_variance, total_variance))
    coefficient = np.repeat(coefficient[:, None], carrier_group_count, axis=1)
    if relative_fraction.any():
        relative_dose = np.nan_to_num(scores.records["relative_dose"].astype(np.float64))
        relative_count = divide_or_zero(relative_fraction * variance, np.square(relative_dose) * unit_variance[:, -1])
        relative_coefficient = -sign * relative_dose * np.sqrt(divide_or_zero(carrier_variance, variance))
        multiplicity = np.concatenate([multiplicity, relative_count[:, None]], axis=1)
        coefficient = np.concatenate([coefficient, relative_coefficient[:, None]], axis=1)
    shape = (multiplicity.shape[0] * multiplicity.shape[1], multiplicity.shape[2])
    return CarrierTerms(
        coefficient=np.array(coefficient.reshape(shape)),
        multiplicity=np.array(multiplicity.reshape(shape)),
        unit_variance=np.array(unit_variance.reshape(shape)),
        cohort_variance=scores.cohort_variance,
        residuals=residuals,
    )


def _make_residuals(scores: TraitScores, probability: Floats) -> tuple[ResidualDistribution, Floats]:
    """Return the residuals and their variances. These, like `probability`, are cohorts by groups by variants."""
    if scores.trait.is_survival:
        event_fraction = np.zeros(probability.shape)
        event_fraction[:, 0] = divide_or_zero(scores.records["stopped_case_dose"], scores.records["expected_case_dose"])
        return make_poisson_distribution(probability.ravel(), event_fraction.ravel()), probability
    if scores.trait.counts_cases:
        return make_bernoulli_distribution(probability.ravel()), probability * (1 - probability)
    residuals = _make_histograms(scores.trait, probability[0].size)
    second_moments = (residuals.atom_probability * np.square(residuals.atom_value)).sum(axis=1)
    return residuals, np.broadcast_to(second_moments[:, None, None], probability.shape)


def _split_probabilities(mean: Floats, variance: Floats, skewness: Floats) -> tuple[Floats, Floats]:
    """Return two case probabilities and the fraction of the carriers with each, as cohorts by 2 by variants.

    They have this `mean` and `skewness`, and `variance` is the mean of p (1 - p).
    """
    sd = np.sqrt(np.maximum(mean * (1 - mean) - variance, 0)) * (variance > 0)
    upper_fraction = match_skewness(skewness)
    odds = np.sqrt(upper_fraction / (1 - upper_fraction))
    sd = np.minimum(sd, _MAX_SPREAD * np.minimum(mean / odds, (1 - mean) * odds))
    return np.stack([mean - sd * odds, mean + sd / odds], axis=1), np.stack(
        [1 - upper_fraction, upper_fraction], axis=1
    )


def match_skewness(skewness: Floats) -> Floats:
    """Return the probability of the Bernoulli distribution that has this `skewness`."""
    return np.clip(0.5 - 0.5 * skewness / np.sqrt(4 + np.square(skewness)), 1e-9, 1 - 1e-9)


def list_histograms(trait: PooledTrait) -> list[tuple[Floats, Floats]]:
    """Return the values and the counts of each cohort's residuals."""
    histograms = []
    for fit, sample_count in zip(trait.fits, trait.sample_counts, strict=True):
        if fit.residual_values:
            histograms.append((np.array(fit.residual_values), np.array(fit.residual_counts, np.float64)))
        else:
            density = np.exp(-np.square(_NORMAL_VALUES) / 2)
            histograms.append((_NORMAL_VALUES, sample_count * density / density.sum()))
    return histograms


def _make_histograms(trait: PooledTrait, cohort_size: int) -> ResidualDistribution:
    histograms = list_histograms(trait)
    bin_count = max(len(values) for values, _ in histograms)
    atom_value = np.empty((len(histograms), bin_count))
    atom_probability = np.zeros((len(histograms), bin_count))
    for cohort, (values, counts) in enumerate(histograms):
        atom_value[cohort] = values[-1]
        atom_value[cohort, : len(values)] = values
        atom_probability[cohort, : len(values)] = counts / counts.sum()
    return make_bernoulli_distribution(np.zeros(0))._replace(
        is_bernoulli=False,
        stratum=np.repeat(np.arange(len(histograms), dtype=np.int32), cohort_size),
        atom_value=atom_value,
        atom_probability=atom_probability,
    )


@kernel
def _make_distribution(
    terms: CarrierTerms, members: Ints, dose: Floats, share: Floats, score: float, variance: float
) -> ScoreDistribution:
    """Return the distribution of a combination of `members`. `dose` and `share` are cohorts by `members`.

    `dose` is the combination's mean value in the carriers of a variant, and `share` the part of them that it counts.
    """
    group_count, variant_count = terms.coefficient.shape
    residuals = terms.residuals
    sample = np.empty(group_count * len(members), np.int32)
    coefficient = np.empty(len(sample))
    multiplicity = np.empty(len(sample))
    term_count = 0
    carrier_variance = 0.0
    limit = 0.0  # of the terms' sum, on the side of `score`
    for group in range(group_count):
        cohort = group * len(dose) // group_count
        for k, j in enumerate(members):
            a = terms.coefficient[group, j] * dose[cohort, k]
            count = terms.multiplicity[group, j] * share[cohort, k]
            if a == 0 or count == 0:
                continue
            sample[term_count] = group * variant_count + j
            coefficient[term_count] = a
            multiplicity[term_count] = count
            carrier_variance += count * a * a * terms.unit_variance[group, j]
            if residuals.is_bernoulli:
                probability = residuals.case_probability[sample[term_count]]
                limit += count * abs(a) * (1 - probability if a * score > 0 else probability)
            elif residuals.is_poisson:
                limit += math.inf if a * score > 0 else count * abs(a) * residuals.case_probability[sample[term_count]]
            else:
                limit += count * abs(a * residuals.atom_value[cohort, -1 if a * score > 0 else 0])
            term_count += 1
    factor = min(1.0, math.sqrt(variance / max(carrier_variance, 1e-300)))
    normal_variance = max(variance - carrier_variance, _MIN_NORMAL_FRACTION * variance)
    if abs(score) > factor * limit + _MAX_EXCESS_Z * math.sqrt(normal_variance):
        factor = min(abs(score) / max(limit, 1e-300), _MAX_STRETCH)
    for term in range(term_count):
        coefficient[term] *= factor
    return ScoreDistribution(
        sample[:term_count], coefficient[:term_count], multiplicity[:term_count], normal_variance, residuals
    )


@kernel
def _make_single_distribution(terms: CarrierTerms, j: int, score: float, variance: float) -> ScoreDistribution:
    ones = np.empty((len(terms.cohort_variance), 1))
    for cohort in range(len(ones)):
        ones[cohort, 0] = 1
    members = np.empty(1, np.int64)
    members[0] = j
    return _make_distribution(terms, members, ones, ones, score, variance)


@kernel
def compute_variants_log_p(terms: CarrierTerms, score: Floats, variance: Floats, two_sided: bool) -> Floats:
    log_p = np.empty(len(score))
    for j in range(len(score)):
        if needs_saddlepoint(score[j], variance[j]):
            distribution = _make_single_distribution(terms, j, score[j], variance[j])
            log_p[j] = compute_distribution_log_p(distribution, score[j], variance[j], two_sided)
        else:
            log_p[j] = compute_normal_log_p(score[j], variance[j], two_sided)
    return log_p


@kernel
def compute_sums_log_p(
    terms: CarrierTerms,
    products: Products,
    scale: Floats,
    sums: RegionMembers,
    score: Floats,
    variance: Floats,
    two_sided: bool,
) -> Floats:
    """Return the log p-value of each weighted sum of scores, which has this `score` and `variance`.

    Variants that share carriers share their terms: twins count half of them each, with twice the dose.
    """
    log_p = np.empty(len(score))
    for index in range(len(log_p)):
        if not needs_saddlepoint(score[index], variance[index]):
            log_p[index] = compute_normal_log_p(score[index], variance[index], two_sided)
            continue
        members = sums.variant[sums.first[index] : sums.stop[index]]
        weights = sums.weight[sums.first[index] : sums.stop[index]]
        dose, share = multiply_by_cohort(products, scale, members, weights)
        for cohort in range(len(dose)):
            for k, j in enumerate(members):
                dose[cohort, k] = (dose[cohort, k] - share[cohort, k]) / max(terms.cohort_variance[cohort, j], 1e-300)
                share[cohort, k] = min(weights[k] / dose[cohort, k], 1.0) if weights[k] * dose[cohort, k] > 0 else 0.0
        distribution = _make_distribution(terms, members, dose, share, score[index], variance[index])
        log_p[index] = compute_distribution_log_p(distribution, score[index], variance[index], two_sided)
    return log_p


@kernel
def estimate_log_odds_ratios(terms: CarrierTerms, score: Floats, variance: Floats) -> Floats:
    """Return Firth's effects, their standard errors, and the maximum log likelihood ratios, as three rows."""
    results = np.full((3, len(score)), np.nan)
    for j in range(len(score)):
        if variance[j] > 0:
            distribution = _make_single_distribution(terms, j, score[j], variance[j])
            results[0, j], results[1, j] = estimate_firth_effect(distribution, score[j])
            results[2, j] = -find_saddlepoint(distribution, score[j], variance[j])[0]
    return results
