"""Single-variant tests and effects from pooled scores, and the differences between the cohorts."""

import math
from dataclasses import replace

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.meta.carrier_model import compute_variants_log_p, estimate_log_odds_ratios, make_carrier_terms
from rvsel.meta.model import PooledModel
from rvsel.meta.trait_scores import TraitScores, divide_or_zero
from rvsel.models.linear import solve_least_squares
from rvsel.scores.burdens import compute_normal_burdens_log_p


def compute_log_p(scores: TraitScores, score: Floats, variance: Floats, two_sided: bool = True) -> Floats:
    """Return the log p-value of each variant of `scores`, if it has this `score` and `variance`."""
    if scores.trait.is_normal:
        return compute_normal_burdens_log_p(score, variance) - math.log(2) * (not two_sided) * (variance > 0)
    return compute_variants_log_p(make_carrier_terms(scores), score, variance, two_sided)


def estimate_effects(model: PooledModel, scores: TraitScores, variance: Floats) -> dict[str, Floats]:
    """Return the columns of `NullModel.estimate_effects`, and `log_p_single`."""
    score = scores.pooled_score
    columns = {"log_p_single": compute_log_p(scores, score, variance)}
    if not scores.trait.counts_cases:
        raw_score = scores.raw_score.sum(axis=0)
        estimates = solve_least_squares(
            score, raw_score, variance, model.raw_sum_of_squares, model.degrees_of_freedom - 1
        )
        return columns | dict(zip(("beta", "se", "beta_sd"), estimates, strict=True))
    beta, standard_error, _ = estimate_log_odds_ratios(make_carrier_terms(scores), score, variance)
    # Bonferroni's correction for the cohorts that have missing calls.
    log_p_missing = np.nan_to_num(scores.records["log_p_missing"])
    test_count = np.maximum((log_p_missing < 0).sum(axis=0), 1)
    return columns | {
        "case_carriers": count_case_carriers(scores).sum(axis=0),
        "beta": beta,
        "se": standard_error,
        "log_p_missing": np.minimum(log_p_missing.min(axis=0) + np.log(test_count), 0),
    }


def count_case_carriers(scores: TraitScores) -> Floats:
    """Return cohorts by variants, with NaN where a cohort counted the other allele, or did not count."""
    return np.where(scores.variants.sign < 0, np.nan, scores.records["case_carrier_count"])


def compare_cohorts(model: PooledModel, scores: TraitScores) -> dict[str, Floats]:
    """Return the numeric columns of `StoredTable.COHORTS`, each as cohorts by variants. NaN stands for null."""
    from scipy.special import chdtrc  # slow to import

    trait = scores.trait
    cohort_count = len(trait.sources)
    retained = divide_or_zero(scores.pooled_variance, scores.cohort_variance.sum(axis=0))
    variance = scores.cohort_variance * retained
    pooled = estimate_effects(model, scores, scores.pooled_variance)
    beta, standard_error, log_p, log_likelihood = np.full((4, *variance.shape), np.nan)
    for cohort in range(cohort_count):
        own = _select_cohorts(scores, (np.arange(cohort_count) == cohort)[:, None])
        log_p[cohort] = compute_log_p(own, own.pooled_score, variance[cohort])
        if trait.counts_cases:
            estimates = estimate_log_odds_ratios(make_carrier_terms(own), own.pooled_score, variance[cohort])
            beta[cohort], standard_error[cohort], log_likelihood[cohort] = estimates
        else:
            degrees_of_freedom = trait.degrees_of_freedom[cohort]
            sum_of_squares = degrees_of_freedom * (trait.weights[cohort] * trait.effect_scales[cohort]) ** 2
            beta[cohort], standard_error[cohort], _ = solve_least_squares(
                own.pooled_score,
                scores.raw_score[cohort],
                variance[cohort],
                sum_of_squares,
                int(degrees_of_freedom) - 1,
            )
            log_likelihood[cohort] = divide_or_zero(np.square(own.pooled_score), variance[cohort]) / 2

    # The likelihood ratio of an effect for each cohort against a common one. For normal scores it is Cochran's Q.
    if trait.counts_cases:
        common = estimate_log_odds_ratios(make_carrier_terms(scores), scores.pooled_score, scores.pooled_variance)[2]
    else:
        common = divide_or_zero(np.square(scores.pooled_score), scores.pooled_variance) / 2
    informative_count = (variance > 0).sum(axis=0)
    statistic = np.maximum(2 * (np.nansum(log_likelihood, axis=0) - common), 0)
    p_heterogeneity = np.where(informative_count > 1, chdtrc(np.maximum(informative_count - 1, 1), statistic), np.nan)
    called_counts = trait.sample_counts[:, None] - scores.variants.records["missing_count"]
    frequency = scores.variants.records["mac"] / np.maximum(scores.variants.records["allele_count"], 1)
    columns = {
        "carriers": np.minimum(scores.carrier_counts, called_counts),
        "case_carriers": count_case_carriers(scores) if trait.counts_cases else np.nan,
        "frequency": np.where(scores.variants.is_present, np.abs((scores.variants.sign < 0) - frequency), np.nan),
        "beta": beta,
        "se": standard_error,
        "log_p": np.where(variance > 0, log_p, np.nan),
        "pooled_beta": pooled["beta"],
        "pooled_se": pooled["se"],
        "log_p_heterogeneity": np.log(np.maximum(p_heterogeneity, 1e-300)),
        "log_p_replication": _test_replication(scores, variance) if cohort_count > 1 else np.nan,
    }
    return {name: np.broadcast_to(values, variance.shape) for name, values in columns.items()}


def _test_replication(scores: TraitScores, variance: Floats) -> Floats:
    """Return the one-sided log p-value, in the pooled direction, without the cohort that contributes most."""
    direction = np.where(scores.pooled_score < 0, -1, 1)
    others_score = direction * (scores.pooled_score - scores.score)
    others_z = divide_or_zero(others_score, np.sqrt(np.maximum(variance.sum(axis=0) - variance, 0)))
    is_other = np.arange(len(variance))[:, None] != np.argmin(np.where(variance > 0, others_z, np.inf), axis=0)
    others = _select_cohorts(scores, is_other)
    others_variance = (variance * is_other).sum(axis=0)
    log_tail = compute_log_p(others, others.pooled_score, others_variance, two_sided=False)
    is_opposite = (direction * others.pooled_score < 0) & (others_variance > 0)
    return np.where(is_opposite, np.log1p(-np.exp(np.minimum(log_tail, math.log(0.5)))), log_tail)


def _select_cohorts(scores: TraitScores, is_selected: Bools) -> TraitScores:
    """`is_selected` is cohorts by variants. The result is not given the leads, apart from its scores."""
    return replace(
        scores,
        score=scores.score * is_selected,
        scale=scores.scale * is_selected,
        lead_projection=scores.lead_projection[:, :0],
    )
