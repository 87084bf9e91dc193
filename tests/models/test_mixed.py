"""The sparse mixed model, against dense algebra and in the awkward kinds of relatedness."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.core.trait_type import TraitType
from rvsel.models.kinship_blocks import make_kinship_blocks
from rvsel.models.liability import ABOVE, Observations, filter_liabilities
from rvsel.models.mixed import MixedModel
from rvsel.numerics.covariance import compute_diagonal, to_dense
from rvsel.scores.single_variants import compute_single_log_p
from tests.support.relatives import (
    convert_to_relatedness,
    draw_liabilities,
    fit_model,
    make_covariates,
    make_sibships,
    make_trait,
)

SIBSHIPS = make_sibships(150, 4)
parametrize_by_type = pytest.mark.parametrize("trait_type", list(TraitType))


def draw_doses(rng, sample_count, variant_count=8, missing_fraction=0.0):
    doses = rng.binomial(2, 0.02, (sample_count, variant_count)).astype(float)
    doses[rng.random(doses.shape) < missing_fraction] = np.nan
    return doses


def impute_doses(doses):
    return np.where(np.isnan(doses), np.nanmean(doses, axis=0), doses)


def fit_dense_reml(values, covariates, matrix):
    """Return the heritability and the projection matrix P, on the scale of a residual variance of 1."""

    def project(heritability):
        inverse = np.linalg.inv(heritability * matrix + (1 - heritability) * np.eye(len(matrix)))
        information = covariates.T @ inverse @ covariates
        projection = inverse - inverse @ covariates @ np.linalg.solve(information, covariates.T @ inverse)
        loss = np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1]
        return loss + (len(values) - covariates.shape[1]) * np.log(values @ projection @ values), projection

    heritability = minimize_scalar(lambda h: project(h)[0], bounds=(0, 0.99)).x
    return heritability, project(heritability)[1]


def test_quantitative_model_equals_dense_generalised_least_squares():
    rng = np.random.default_rng(0)
    matrix = block_diag(make_sibships(30, 4), make_sibships(10, 7, 0.25), make_sibships(3, 2, 1), np.eye(60))
    matrix += np.diag(rng.uniform(0, 0.3, len(matrix)))
    order = rng.permutation(len(matrix))
    matrix = matrix[np.ix_(order, order)]
    values = draw_liabilities(rng, matrix)
    covariates = make_covariates(len(values))
    doses = draw_doses(rng, len(values), missing_fraction=0.004)
    carriers = convert_dense_to_carriers(doses)
    imputed = impute_doses(doses)
    heritability, projection = fit_dense_reml(values, covariates, matrix)
    sd = np.sqrt(values @ projection @ values / (len(values) - covariates.shape[1]))

    model = fit_model(make_trait(values, TraitType.QUANTITATIVE), matrix, transform="none")

    np.testing.assert_allclose(model.heritability, heritability, atol=1e-4)
    np.testing.assert_allclose(model.compute_scores(carriers), imputed.T @ projection @ values / sd, atol=1e-3)
    expected_covariance = imputed.T @ projection @ imputed
    np.testing.assert_allclose(to_dense(model.design.compute_covariance(carriers)), expected_covariance, atol=2e-3)
    np.testing.assert_allclose(model.design.apply_projection(imputed[:, 0]), projection @ imputed[:, 0], atol=1e-3)


@parametrize_by_type
def test_results_do_not_depend_on_the_order_of_the_samples(trait_type):
    rng = np.random.default_rng(1)
    trait = make_trait(draw_liabilities(rng, SIBSHIPS), trait_type)
    doses = draw_doses(rng, len(SIBSHIPS))
    order = rng.permutation(len(SIBSHIPS))
    follow_up = trait.follow_up and trait.follow_up.take_samples(order)
    shuffled = fit_model(
        replace(trait, values=trait.values[order], follow_up=follow_up),
        SIBSHIPS[np.ix_(order, order)],
        covariates=make_covariates(len(order))[order],
        sample_key=order,
    )
    model = fit_model(trait, SIBSHIPS)
    assert isinstance(model, MixedModel)
    np.testing.assert_allclose(
        compute_single_log_p(convert_dense_to_carriers(doses[order]), shuffled),
        compute_single_log_p(convert_dense_to_carriers(doses), model),
        rtol=1e-6,
    )


@parametrize_by_type
def test_conditioning_removes_the_score_and_the_variance_of_a_variant(trait_type):
    rng = np.random.default_rng(2)
    model = fit_model(make_trait(draw_liabilities(rng, SIBSHIPS), trait_type), SIBSHIPS)
    doses = draw_doses(rng, len(SIBSHIPS), variant_count=2)
    conditioned = model.add_variants(convert_dense_to_carriers(doses[:, :1]))
    carriers = convert_dense_to_carriers(doses)
    assert conditioned.compute_scores(carriers)[0] == pytest.approx(0, abs=1e-5)
    assert (compute_diagonal(conditioned.design.compute_covariance(carriers)) > 0).tolist() == [False, True]


@parametrize_by_type
def test_null_traits_have_the_stated_covariance_of_scores(trait_type):
    rng = np.random.default_rng(3)
    model = fit_model(make_trait(draw_liabilities(rng, SIBSHIPS), trait_type), SIBSHIPS)
    carriers = convert_dense_to_carriers(np.repeat(draw_doses(rng, len(SIBSHIPS) // 4, 3), 4, axis=0))
    null_models = [model.draw_null_trait(rng) for _ in range(1500)]
    assert null_models[0].design is model.design
    variance = np.var([null_model.compute_scores(carriers) for null_model in null_models], axis=0)
    np.testing.assert_allclose(variance, compute_diagonal(model.design.compute_covariance(carriers)), rtol=0.12)


@parametrize_by_type
def test_variant_of_one_family_is_not_called_for_its_background(trait_type):
    rng = np.random.default_rng(4)
    matrix = make_sibships(30, 40)
    liability = draw_liabilities(rng, matrix)
    liability[:40] += 1.3 - liability[:40].mean()  # 2.3 standard deviations of a family's mean
    doses = np.zeros((len(matrix), 1))
    doses[:20] = 1
    trait = make_trait(liability, trait_type)
    carriers = convert_dense_to_carriers(doses)
    assert compute_single_log_p(carriers, fit_model(trait, None))[0] < np.log(1e-4)
    assert compute_single_log_p(carriers, fit_model(trait, matrix))[0] > np.log(0.05)


@parametrize_by_type
def test_duplicates_count_once_and_leave_the_heritability_of_other_families(trait_type):
    rng = np.random.default_rng(5)
    siblings = make_sibships(400, 2)
    single = make_trait(np.append(draw_liabilities(rng, siblings, 0.4), rng.normal(size=200)), trait_type, 0.3)
    rows = np.append(np.arange(800), np.repeat(np.arange(800, 1000), 2))
    follow_up = single.follow_up and single.follow_up.take_samples(rows)
    doubled = replace(single, values=single.values[rows], follow_up=follow_up)
    doses = np.zeros((1000, 1))
    doses[800 + np.flatnonzero(single.values[800:] >= 1)[:4]] = 1

    model = fit_model(doubled, block_diag(siblings, make_sibships(200, 2, 1)), covariates=make_covariates(1000)[rows])
    expected = fit_model(single, block_diag(siblings, np.eye(200)))

    assert model.heritability.min() == pytest.approx(expected.heritability[0], abs=0.1)
    assert model.heritability.max() > 0.95
    log_p = compute_single_log_p(convert_dense_to_carriers(doses[rows]), model)
    np.testing.assert_allclose(log_p, compute_single_log_p(convert_dense_to_carriers(doses), expected), rtol=0.2)


@parametrize_by_type
def test_indefinite_matrix_gives_the_results_of_its_nearest_semidefinite_one(trait_type):
    rng = np.random.default_rng(6)
    star = np.eye(10)
    star[0, 1:] = 0.5
    star[1:, 0] = 0.5
    eigenvalues, eigenvectors = np.linalg.eigh(star)
    assert eigenvalues[0] < -0.4
    matrix = np.kron(np.eye(60), star)
    nearest = np.kron(np.eye(60), (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T)
    blocks = make_kinship_blocks(convert_to_relatedness(matrix), np.arange(600))
    np.testing.assert_allclose(blocks.matrix[:100].reshape(10, 10), nearest[:10, :10], atol=1e-12)
    model = fit_model(make_trait(draw_liabilities(rng, nearest), trait_type), matrix)
    assert 0.3 < model.heritability[0] < 0.9
    assert np.isfinite(compute_single_log_p(convert_dense_to_carriers(draw_doses(rng, 600)), model)).all()


def test_block_above_the_limit_is_split_at_its_weakest_pairs():
    matrix = make_sibships(3, 4)
    matrix[[3, 4, 7, 8], [4, 3, 8, 7]] = [0.125, 0.125, 0.25, 0.25]
    blocks = make_kinship_blocks(convert_to_relatedness(matrix), np.arange(12), max_size=8)
    assert blocks.ignored_pair_count == 1
    assert [sorted(block) for block in np.split(blocks.sample, blocks.start[1:-1])] == [[0, 1, 2, 3], [*range(4, 12)]]


def test_filter_gives_the_probability_of_an_affected_sibship():
    threshold = 1.645
    matrix = make_sibships(1, 4)
    blocks = make_kinship_blocks(convert_to_relatedness(matrix), np.arange(4))
    observations = Observations(np.full(4, threshold), np.full(4, ABOVE), is_standardised=True)
    log_below, _ = filter_liabilities(blocks, np.array([0.6]), observations)
    expected = multivariate_normal(cov=0.6 * matrix + 0.4 * np.eye(4), abseps=1e-7, seed=0).cdf(np.full(4, -threshold))
    assert np.prod(-np.expm1(log_below)) == pytest.approx(expected, rel=0.03)


def test_heritability_is_negative_only_after_a_prediction():
    rng = np.random.default_rng(7)
    trait = make_trait(draw_liabilities(rng, SIBSHIPS, heritability=-0.4), TraitType.QUANTITATIVE)
    assert not isinstance(fit_model(trait, SIBSHIPS), MixedModel)
    model = fit_model(trait, SIBSHIPS, prediction=np.zeros(len(SIBSHIPS)))
    assert model.heritability[0] == pytest.approx(-0.4, abs=0.12)


def test_tied_trait_draws_residuals_given_what_relatives_predict():
    matrix = make_sibships(500, 2, relationship=0.9)
    values = np.maximum(draw_liabilities(np.random.default_rng(8), matrix, heritability=0.8) - 0.8, 0)
    distribution = fit_model(make_trait(values, TraitType.QUANTITATIVE), matrix).residual_distribution
    pool_variance = np.array([pool.var() for pool in np.split(distribution.pool, distribution.pool_start[1:-1])])
    later_variance = pool_variance[distribution.stratum[1::2]]
    assert later_variance[values[::2] > 0].mean() > 1.3 * later_variance[values[::2] == 0].mean()
