"""Fitting the linear and logistic null models."""

from dataclasses import replace

import numpy as np
import pytest
from statsmodels.discrete.discrete_model import Logit
from statsmodels.regression.linear_model import OLS

from rvsel import DataError, Model, RegionTests
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.models.transforms import apply_default_transform, rank_normalise
from tests.support.edge_cases import ORDINARY_CASE, get_log_p
from tests.support.reference import association as reference

SAMPLE_COUNT = len(ORDINARY_CASE.trait)
DESIGN = make_design(ORDINARY_CASE.design, sample_key=np.arange(SAMPLE_COUNT))
BINARY_CASE = ORDINARY_CASE.make_binary(0.2)


def test_least_squares_matches_statsmodels():
    expected = OLS(ORDINARY_CASE.trait, ORDINARY_CASE.design).fit()
    model = LinearModel.fit_trait(ORDINARY_CASE.trait, DESIGN, transform=False)
    np.testing.assert_allclose(model.raw_residual, expected.resid, atol=1e-10)
    np.testing.assert_allclose(model.residual, expected.resid / np.sqrt(expected.scale), atol=1e-10)


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("case_fraction", [0.5, 0.02])
def test_logistic_regression_matches_statsmodels(case_fraction, has_offset):
    case = ORDINARY_CASE.make_binary(case_fraction)
    offset = np.sin(np.arange(SAMPLE_COUNT)) if has_offset else None
    expected_probability = Logit(case.trait, case.design, offset=offset).fit(disp=False).predict()
    model = LogisticModel.fit_trait(case.trait, DESIGN, prediction=offset)
    np.testing.assert_allclose(model.residual, case.trait - expected_probability, atol=1e-7)


def test_model_is_normal_only_if_its_residuals_are():
    rng = np.random.default_rng(0)
    skewed_trait = rng.lognormal(size=SAMPLE_COUNT)
    zero_inflated_trait = np.where(rng.random(SAMPLE_COUNT) < 0.8, skewed_trait, 0)
    assert LinearModel.fit_trait(skewed_trait, DESIGN).is_normal
    assert not LinearModel.fit_trait(skewed_trait, DESIGN, transform=False).is_normal
    assert not LinearModel.fit_trait(zero_inflated_trait, DESIGN).is_normal


def test_default_model_tests_the_transformed_trait():
    case = replace(ORDINARY_CASE, trait=np.exp(ORDINARY_CASE.trait))
    covariate_basis = np.linalg.qr(case.design).Q
    transformed_trait = apply_default_transform(
        case.project_out_covariates(rank_normalise(case.trait)), covariate_basis
    )
    expected = reference.compute_skat_log_p(replace(case, trait=transformed_trait))
    assert get_log_p(case.compute_row(RegionTests(), Model())) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", [ORDINARY_CASE, BINARY_CASE], ids=["quantitative", "binary"])
def test_result_is_invariant_to_rescaled_and_redundant_covariates(case):
    rescaled_covariates = case.covariates * [1e8, 1e-8] + [1e12, 0]
    covariates = np.column_stack([rescaled_covariates, case.covariates[:, 1], np.ones(SAMPLE_COUNT)])
    row = replace(case, covariates=covariates).compute_row(RegionTests())
    assert get_log_p(row) == pytest.approx(reference.compute_skat_log_p(case), abs=1e-5)


@pytest.mark.parametrize(
    ("case", "expected_message"), [(ORDINARY_CASE, "leave no variation"), (BINARY_CASE, "separate the cases")]
)
def test_covariate_that_determines_the_trait_is_an_error(case, expected_message):
    covariates = np.column_stack([case.covariates, 3 * case.trait])
    with pytest.raises(DataError, match=expected_message):
        replace(case, covariates=covariates).compute_row(RegionTests())
