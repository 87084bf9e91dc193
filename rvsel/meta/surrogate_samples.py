"""Draw null scores without genotypes, from surrogate carriers that have nearly the region's covariance.

Each cohort's products are factorised with the rarest variant first. A column of the factor stands for the carriers of
its variant that no rarer variant has, and its entries for their doses of the commoner ones. That is exact for
singletons, for twins, and for a variant whose carriers all have another.
"""

import math

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.core.grouping import compute_offsets, expand_ranges
from rvsel.jit import kernel
from rvsel.meta.carrier_model import CarrierTerms, list_histograms, match_skewness
from rvsel.meta.products import Products
from rvsel.meta.trait_scores import TraitScores, divide_or_zero
from rvsel.models.resampling import ScoreSampler, make_score_sampler
from rvsel.models.residual_distribution import (
    ResidualDistribution,
    make_bernoulli_distribution,
    make_poisson_distribution,
)

_MIN_LOADING = 0.03  # a smaller correlation comes from carriers that two variants share by chance
_MIN_PIVOT = 0.002
_MAX_GROUP_SIZE = 256  # of the surrogate carriers for one column, which keep its variance and its skewness
_MAX_REMOVED_FRACTION = 0.9  # of the variance of the sum of the scores


def make_surrogate_sampler(
    scores: TraitScores, terms: CarrierTerms, variance: Floats, sum_variance: float
) -> ScoreSampler:
    """Return a source of scores that have this `variance` each, and `sum_variance` in their sum."""
    products = scores.variants.products
    cohort_count, variant_count = scores.scale.shape
    sd = np.sign(scores.scale) * np.sqrt(
        scores.cohort_variance * divide_or_zero(variance, scores.cohort_variance.sum(axis=0))
    )
    order = np.argsort(np.where(sd != 0, products.diagonal, -1), axis=1, kind="stable")
    factors = [
        _factorise_correlations(products, cohort, order[cohort, (sd[cohort] == 0).sum() :])
        for cohort in range(cohort_count)
    ]
    # An entry's group is its cohort and column, as an index into the flattened arrays of cohorts by variants.
    group = np.concatenate([cohort * variant_count + factor[1] for cohort, factor in enumerate(factors)])
    variant = np.concatenate([factor[0] for factor in factors])
    loading = np.concatenate([factor[2] for factor in factors])
    row = group - group % variant_count + variant
    pivot = _sum_groups(group, np.square(loading) * (row == group), sd.size)
    loading *= sd.ravel()[row] / np.sqrt(_sum_groups(row, np.square(loading), sd.size)[row])

    # One covariate takes from the sum of the scores what the true covariates take beyond the dropped products.
    direction = _sum_groups(group, loading, sd.size)
    unadjusted_variance = max(float(direction @ direction), 1e-300)
    removed_fraction = min(max(1 - sum_variance / unadjusted_variance, 0), _MAX_REMOVED_FRACTION)
    direction *= math.sqrt(removed_fraction / unadjusted_variance)
    low_rank = _sum_groups(variant, loading * direction[group], variant_count)
    row_scale = np.sqrt(divide_or_zero(variance, variance - np.square(low_rank)))

    group_size, residuals, unit_variance = _make_residuals(scores, terms, pivot)
    first_sample = compute_offsets(group_size)
    unit = np.sqrt(divide_or_zero(np.ones(sd.size), group_size * unit_variance))
    by_variant = np.argsort(variant, kind="stable")
    entry, sample = expand_ranges(first_sample[group[by_variant]], first_sample[group[by_variant] + 1])
    carriers = Carriers(
        start=compute_offsets(np.bincount(variant, group_size[group], variant_count).astype(np.int64)),
        sample=sample.astype(np.int32),
        dose=(loading * row_scale[variant] * unit[group])[by_variant][entry].astype(np.float32),
        missing_start=np.zeros(variant_count + 1, np.int64),
        missing_sample=np.zeros(0, np.int32),
        mean_dose=np.zeros(variant_count),
    )
    return make_score_sampler(
        carriers,
        (low_rank * row_scale)[:, None],
        residuals,
        variance=np.repeat(unit_variance, group_size),
        basis=np.repeat(direction * unit, group_size)[:, None],
        sample_key=np.arange(first_sample[-1]),
    )


def _sum_groups(group: Ints, values: Floats, group_count: int) -> Floats:
    return np.asarray(np.bincount(group, values, group_count), np.float64)


def _make_residuals(
    scores: TraitScores, terms: CarrierTerms, pivot: Floats
) -> tuple[Ints, ResidualDistribution, Floats]:
    """Return each group's size, the distribution of all their samples, and the variance of a residual in each group."""
    cohort_count, variant_count = scores.scale.shape
    multiplicity = terms.multiplicity.reshape(cohort_count, -1, variant_count)
    carrier_count = multiplicity.sum(axis=1).ravel() * pivot
    group_size = np.clip(np.round(carrier_count), 1, _MAX_GROUP_SIZE).astype(np.int64) * (pivot > 0)
    if terms.residuals.is_poisson:
        mean = divide_or_zero(carrier_count * terms.unit_variance.ravel(), group_size)
        sample_mean = np.repeat(mean, group_size)
        return group_size, make_poisson_distribution(sample_mean, np.zeros(len(sample_mean))), mean
    if not terms.residuals.is_bernoulli:
        pools = [np.repeat(values, np.round(counts).astype(int)) for values, counts in list_histograms(scores.trait)]
        pools = [pool - pool.mean() for pool in pools]
        cohort = np.repeat(np.arange(cohort_count, dtype=np.int32), variant_count)
        residuals = terms.residuals._replace(
            stratum=np.repeat(cohort, group_size),
            pool_start=compute_offsets(np.array(list(map(len, pools)))),
            pool=np.concatenate(pools).astype(np.float32),
        )
        return group_size, residuals, np.array([pool.var() for pool in pools])[cohort]
    probability = terms.residuals.case_probability.reshape(multiplicity.shape)
    variances = multiplicity * probability * (1 - probability)
    variance = variances.sum(axis=1).ravel()
    third_cumulant = (variances * (1 - 2 * probability)).sum(axis=1).ravel()
    # The skewness of one of `group_size` equal Bernoulli terms whose sum has that of the column.
    skewness = third_cumulant * np.sqrt(divide_or_zero(group_size, pivot * variance**3))
    probability = match_skewness(skewness)
    return group_size, make_bernoulli_distribution(np.repeat(probability, group_size)), probability * (1 - probability)


@kernel
def _factorise_correlations(products: Products, cohort: int, order: Ints) -> tuple[Ints, Ints, Floats]:
    """Return the row, the column and the value of each entry of an incomplete Cholesky factor.

    It is that of the cohort's products among the variants `order`, scaled to a unit diagonal.
    """
    variant_count = products.diagonal.shape[1]
    capacity = len(order) * min(len(order), int(_MIN_LOADING**-2) + 2) + 1
    row = np.empty(capacity, np.int64)
    column = np.empty(capacity, np.int64)
    value = np.empty(capacity)
    previous_in_row = np.empty(capacity, np.int64)
    last_in_row = np.full(variant_count, -1)
    column_stop = np.zeros(variant_count, np.int64)
    explained = np.zeros(variant_count)
    dense_column = np.zeros(variant_count)
    diagonal = products.diagonal[cohort]
    count = 0
    for rank, j in enumerate(order):
        pivot = 1 - explained[j]
        if pivot < _MIN_PIVOT:
            continue
        for k in order[rank:]:
            dense_column[k] = 0
        for entry in range(products.start[cohort, j], products.start[cohort, j + 1]):
            other = products.column[entry]
            dense_column[other] = products.value[entry] / math.sqrt(diagonal[j] * diagonal[other])
        entry = last_in_row[j]
        while entry >= 0:
            for later in range(entry + 1, column_stop[column[entry]]):  # a column's entries follow `order`
                dense_column[row[later]] -= value[entry] * value[later]
            entry = previous_in_row[entry]
        dense_column[j] = pivot
        for k in order[rank:]:
            limit = math.sqrt(max(1 - explained[k], 0.0))
            loading = min(max(dense_column[k] / math.sqrt(pivot), -limit), limit)
            if abs(loading) >= _MIN_LOADING:
                row[count] = k
                column[count] = j
                value[count] = loading
                previous_in_row[count] = last_in_row[k]
                last_in_row[k] = count
                explained[k] += loading * loading
                count += 1
        column_stop[j] = count
    return row[:count], column[:count], value[:count]
