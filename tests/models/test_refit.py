"""Null models with further variants as covariates, and the baseline of a gene that explains many cases."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.discrete.discrete_model import Logit
from statsmodels.regression.linear_model import OLS

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.numerics.covariance import to_dense

SAMPLE_COUNT = 2000
_rng = np.random.default_rng(0)
COVARIATES = np.column_stack([np.ones(SAMPLE_COUNT), _rng.normal(size=SAMPLE_COUNT)])
DESIGN = make_design(COVARIATES, np.arange(SAMPLE_COUNT))
LEAD_DOSES = _rng.binomial(2, [0.3, 0.02], (SAMPLE_COUNT, 2)).astype(float)
GENE_DOSES = _rng.binomial(1, 0.005, (SAMPLE_COUNT, 20)).astype(float)
IS_CARRIER = GENE_DOSES.any(axis=1)
OFFSET = 0.4 * _rng.normal(size=SAMPLE_COUNT)
UNIFORMS = _rng.random(SAMPLE_COUNT)
# A lead may repeat another, or be constant.
REDUNDANT_DOSES = np.column_stack([LEAD_DOSES, 2 - LEAD_DOSES[:, 0], np.ones(SAMPLE_COUNT)])


def simulate_cases(effect):
    return (expit(COVARIATES @ [-2.5, 0.6] + OFFSET + effect) > UNIFORMS).astype(float)


def refit_gene_baseline(model):
    carriers = convert_dense_to_carriers(GENE_DOSES)
    variance = np.diag(to_dense(model.design.compute_covariance(carriers))).copy()
    return model.refit_baseline(carriers, model.compute_scores(carriers), variance)


def test_linear_model_with_variants_matches_statsmodels():
    trait = LEAD_DOSES @ [0.5, 2] + COVARIATES[:, 1] + 5 * OFFSET
    expected = OLS(trait, np.column_stack([COVARIATES, LEAD_DOSES])).fit()
    model = LinearModel.fit_trait(trait, DESIGN, transform=False).add_variants(
        convert_dense_to_carriers(REDUNDANT_DOSES)
    )
    np.testing.assert_allclose(model.residual, expected.resid / np.sqrt(expected.scale), atol=1e-9)
    assert model.effect_scale == pytest.approx(np.sqrt(expected.scale))


@pytest.mark.parametrize("offset", [None, OFFSET], ids=["plain", "offset"])
def test_logistic_model_with_variants_matches_statsmodels(offset):
    trait = simulate_cases(LEAD_DOSES @ [0.5, 2])
    design = np.column_stack([COVARIATES, LEAD_DOSES])
    probability = Logit(trait, design, offset=offset).fit(disp=False).predict()
    model = LogisticModel.fit_trait(trait, DESIGN, prediction=offset).add_variants(
        convert_dense_to_carriers(REDUNDANT_DOSES)
    )
    np.testing.assert_allclose(model.residual, trait - probability, atol=1e-6)

    weighted_doses = GENE_DOSES.T * probability * (1 - probability)
    coefficients = np.linalg.solve((design.T * probability * (1 - probability)) @ design, (weighted_doses @ design).T)
    actual = to_dense(model.design.compute_covariance(convert_dense_to_carriers(GENE_DOSES)))
    np.testing.assert_allclose(actual, weighted_doses @ (GENE_DOSES - design @ coefficients), atol=1e-5)


@pytest.mark.parametrize("offset", [None, OFFSET], ids=["plain", "offset"])
def test_baseline_is_the_fit_with_a_carrier_effect_set_to_zero(offset):
    trait = simulate_cases(3 * IS_CARRIER)
    expected = Logit(trait, np.column_stack([COVARIATES, IS_CARRIER]), offset=offset).fit(disp=False)
    model = refit_gene_baseline(LogisticModel.fit_trait(trait, DESIGN, prediction=offset))
    log_odds = COVARIATES @ expected.params[:2] + (0 if offset is None else offset)
    np.testing.assert_allclose(trait - model.residual, expit(log_odds), atol=1e-5)


def test_baseline_of_a_fully_penetrant_gene_is_that_of_the_other_samples():
    trait = np.maximum(simulate_cases(0), IS_CARRIER)
    expected = Logit(trait[~IS_CARRIER], COVARIATES[~IS_CARRIER]).fit(disp=False)
    model = refit_gene_baseline(LogisticModel.fit_trait(trait, DESIGN))
    np.testing.assert_allclose(trait - model.residual, expected.predict(COVARIATES), atol=1e-3)


def test_baseline_of_a_null_gene_is_not_refitted():
    assert refit_gene_baseline(LogisticModel.fit_trait(simulate_cases(0), DESIGN)) is None


def test_quantitative_baseline_has_the_scale_of_the_non_carriers():
    noise = np.random.default_rng(1).normal(size=SAMPLE_COUNT)
    model = LinearModel.fit_trait(4 * IS_CARRIER + noise, DESIGN)
    refitted = refit_gene_baseline(model)

    def compute_carrier_shift(residual):
        return residual[IS_CARRIER].mean() - residual[~IS_CARRIER].mean()

    assert refitted.residual[~IS_CARRIER].std() == pytest.approx(1, abs=0.03)
    assert compute_carrier_shift(model.residual) < 2.1
    assert 3.3 < compute_carrier_shift(refitted.residual) < 4.2
    assert refit_gene_baseline(LinearModel.fit_trait(noise, DESIGN)) is None
