"""Rank-based inverse normal transforms of a quantitative trait."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from rvsel.models.transforms import apply_default_transform, rank_normalise

SAMPLE_COUNT = 3000


def compute_blom_scores(values):
    return stats.norm.ppf((stats.rankdata(values) - 3 / 8) / (len(values) + 1 / 4))


def compute_ols_residual(design, values):
    return values - design @ np.linalg.lstsq(design, values)[0]


def simulate_skewed_cohort():
    """Return a design matrix and a trait. Column 1 marks an ancestry with a larger mean and twice the SD."""
    rng = np.random.default_rng(1)
    ancestry = (rng.random(SAMPLE_COUNT) < 0.3).astype(float)
    design = np.column_stack([np.ones(SAMPLE_COUNT), ancestry, rng.normal(size=SAMPLE_COUNT)])
    trait = 2 * ancestry + (1 + ancestry) * rng.gamma(6, size=SAMPLE_COUNT)
    return design, trait


def transform_trait(design, trait):
    basis = np.linalg.qr(design).Q
    residual = trait - basis @ (trait @ basis)
    return apply_default_transform(residual, basis)


def test_ranks_become_blom_scores_with_ties_averaged():
    values = np.random.default_rng(0).poisson(20, 200).astype(float)
    np.testing.assert_allclose(rank_normalise(values), compute_blom_scores(values))


def test_rounding_error_does_not_break_a_tie():
    scores = rank_normalise(np.array([0.1 + 0.2, 0.3, 1, -1]))
    assert scores[0] == scores[1]


def test_default_transform_matches_a_statsmodels_implementation():
    design, trait = simulate_skewed_cohort()
    normal_scores = compute_blom_scores(compute_ols_residual(design, trait))
    normal_residual = compute_ols_residual(design, normal_scores)
    fitted_scale = GLM(np.abs(normal_residual), design, families.Gamma(families.links.Log())).fit().predict()
    expected = compute_ols_residual(design, compute_blom_scores(normal_residual / fitted_scale))
    difference = transform_trait(design, trait) - expected
    # rvsel shrinks the scale model with five pseudo-samples for each covariate, which is 0.5% of SAMPLE_COUNT.
    assert difference.std() < 0.005


def test_default_transform_is_normal_homoscedastic_and_orthogonal_to_the_covariates():
    design, trait = simulate_skewed_cohort()
    residual = transform_trait(design, trait)
    ancestry = design[:, 1]
    sd_ratio = residual[ancestry == 1].std() / residual[ancestry == 0].std()
    assert sd_ratio == pytest.approx(1, abs=0.05)
    assert stats.normaltest(residual).pvalue > 0.5
    np.testing.assert_allclose(residual @ design, 0, atol=1e-8)


@pytest.mark.parametrize("level_size", [1, 2, 3])
def test_covariate_level_with_few_samples_does_not_distort_the_scale_model(level_size):
    design, trait = simulate_skewed_cohort()
    is_in_level = np.arange(SAMPLE_COUNT) < level_size
    residual = transform_trait(np.column_stack([design, is_in_level]), trait)
    baseline_residual = transform_trait(design, trait)
    assert np.corrcoef(residual[~is_in_level], baseline_residual[~is_in_level])[0, 1] > 0.9999
    assert np.abs(residual[is_in_level]).max() < 2.5
