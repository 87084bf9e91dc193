"""Naive, dense reference implementations of the region tests.

Each `case` is a `RegionCase`, and each p-value is returned as its natural logarithm.
"""

import mpmath
import numpy as np
from scipy import stats

# ACAT-V pools the variants whose minor allele count is at most this into one burden test.
ACATV_MAX_POOLED_MAC = 10
RESAMPLING_BATCH_SIZE = 1000


def compute_mixture_log_tail(weights, statistic):
    """Return log P(Q > `statistic`), where Q is the sum of independent chi-square(1) variables times `weights`.

    Inverts the Laplace transform of the tail in high precision, with its exponential decay factored out.
    """
    weights = np.asarray(weights)
    is_nonzero = weights > 1e-10 * max(weights)
    scaled_weights = (weights[is_nonzero] / statistic).tolist()
    decay_rate = max(0, 0.5 / max(scaled_weights) - len(scaled_weights))

    def evaluate_laplace_transform(s):
        shifted = s - decay_rate
        product = mpmath.fprod(mpmath.sqrt(1 + 2 * shifted * weight) for weight in scaled_weights)
        return (1 - 1 / product) / shifted

    with mpmath.workdps(15 + len(scaled_weights) // 8):
        scaled_tail = mpmath.invertlaplace(evaluate_laplace_transform, 1, method="talbot")
        return float(mpmath.log(scaled_tail) - decay_rate)


def compute_beta_weights(case):
    return stats.beta.pdf(case.maf, 1, 25)


def compute_skat_log_p(case, weights=None):
    if weights is None:
        weights = compute_beta_weights(case)
    weighted_counts = case.counts * weights
    statistic = np.sum((weighted_counts.T @ case.residual) ** 2)
    eigenvalues = np.linalg.eigvalsh(case.compute_covariance(weighted_counts))
    return compute_mixture_log_tail(eigenvalues, statistic)


def compute_score_test_log_p(case, column):
    """Return log p of the two-sided score test of one predictor. A constant `column` gives p = 1."""
    if np.ptp(column) == 0:
        return 0.0
    z = abs(column @ case.residual) / np.sqrt(case.compute_covariance(column))
    return np.log(2) + stats.norm.logsf(z)


def compute_burden_log_p(case, weights=None):
    if weights is None:
        weights = compute_beta_weights(case)
    return compute_score_test_log_p(case, case.counts @ weights)


def compute_cast_log_p(case):
    return compute_score_test_log_p(case, case.counts.sum(axis=1))


def compute_collapse_log_p(case):
    union, score = case.compute_union_scores(np.ones(case.variant_count))
    if np.ptp(union) == 0:
        return 0.0
    return np.log(2) + stats.norm.logsf(abs(score) / np.sqrt(case.compute_covariance(union)))


def fit_firth_regression(design, outcome):
    """Return the last coefficient of Firth's logistic regression, and its standard error."""
    beta = np.zeros(design.shape[1])
    for _ in range(200):
        probability = 1 / (1 + np.exp(-design @ beta))
        variance = probability * (1 - probability)
        inverse_information = np.linalg.inv((design.T * variance) @ design)
        leverage = variance * np.sum(design @ inverse_information * design, axis=1)
        penalized_residual = outcome - probability + leverage * (0.5 - probability)
        newton_step = inverse_information @ design.T @ penalized_residual
        beta += 0.5 * np.clip(newton_step, -2, 2)
    return beta[-1], np.sqrt(inverse_information[-1, -1])


def combine_cauchy(log_p_values, weights=None):
    """Return log p of the Cauchy combination of `log_p_values`, with each p-value capped at 0.99."""
    if weights is None:
        weights = np.ones(len(log_p_values))
    with mpmath.workdps(50):
        variates = [mpmath.cot(mpmath.pi * min(mpmath.exp(log_p), 0.99)) for log_p in log_p_values]
        weighted_mean = mpmath.fdot(variates, weights) / mpmath.fsum(weights)
        return float(mpmath.log(mpmath.atan2(1, weighted_mean) / mpmath.pi))


def compute_acatv_log_p(case, weights=None):
    if weights is None:
        weights = compute_beta_weights(case)
    is_pooled = np.nansum(case.minor_doses, axis=0) <= ACATV_MAX_POOLED_MAC
    log_p_values = []
    cauchy_weights = []
    for j in np.flatnonzero(~is_pooled):
        log_p_values.append(compute_score_test_log_p(case, case.counts[:, j]))
        cauchy_weights.append(weights[j] ** 2 * case.maf[j] * (1 - case.maf[j]))
    if is_pooled.any():
        mean_maf = case.maf[is_pooled].mean()
        log_p_values.append(compute_burden_log_p(case, np.where(is_pooled, weights, 0)))
        cauchy_weights.append(weights[is_pooled].mean() ** 2 * mean_maf * (1 - mean_maf))
    return combine_cauchy(log_p_values, cauchy_weights)


def compute_acato_log_p(case):
    log_p_values = []
    for compute_log_p in (compute_skat_log_p, compute_burden_log_p, compute_acatv_log_p):
        log_p_values.append(compute_log_p(case, compute_beta_weights(case)))
        log_p_values.append(compute_log_p(case, np.ones(case.variant_count)))
    return combine_cauchy(log_p_values)


def simulate_normal_scores(case, columns, draw_count, seed=0):
    """Draw the scores of `columns` from their multivariate normal null distribution, one row for each draw."""
    eigenvalues, eigenvectors = np.linalg.eigh(case.compute_covariance(columns))
    covariance_root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    standard_draws = np.random.default_rng(seed).standard_normal((draw_count, len(eigenvalues)), np.float32)
    return standard_draws @ covariance_root.T


def resample_scores(case, columns, draw_count, seed=0):
    """Draw the null scores of `columns` for a binary trait, by redrawing every sample's outcome.

    `draw_count` must be a multiple of `RESAMPLING_BATCH_SIZE`.
    """
    rng = np.random.default_rng(seed)
    adjusted_columns = case.project_out_covariates(columns).astype(np.float32)
    batches = []
    for _ in range(draw_count // RESAMPLING_BATCH_SIZE):
        outcomes = rng.random((RESAMPLING_BATCH_SIZE, case.sample_count), np.float32) < case.case_probability
        batches.append(outcomes @ adjusted_columns)
    return np.concatenate(batches) - case.case_probability @ adjusted_columns


def compute_component_scores(case, loadings):
    """Return U and the diagonal of R in the QR decomposition X @ `loadings`.T = U @ R.

    X holds the covariate-adjusted counts of the candidate variants. U is orthonormal with respect to
    `case.variance`. The diagonal is positive, and is divided by the square root of the mean variance.
    """
    residual_sd = np.sqrt(case.variance)[:, None]
    adjusted_counts = case.project_out_covariates(case.counts[:, case.candidates])
    basis, triangular_factor = np.linalg.qr(residual_sd * adjusted_counts @ loadings.T)
    diagonal = triangular_factor.diagonal()
    component_scores = basis * np.sign(diagonal) / residual_sd
    return component_scores, np.abs(diagonal) / np.sqrt(case.variance.mean())


def compute_cross_product(case):
    """Return the cross-product matrix of the candidate variants, whose sparse components CCRS and SPC use."""
    return case.compute_covariance(case.counts[:, case.candidates]) / case.variance.mean()
