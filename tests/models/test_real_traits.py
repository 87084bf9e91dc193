"""Null models of traits with extreme values, strong skew, or cases in only one sex."""

import numpy as np
import pytest

from rvsel.core.extreme_values import count_extreme_values
from rvsel.models.design import compute_residual, make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.models.transforms import apply_default_transform, rank_normalise


def make_test_design(*covariates):
    sample_count = len(covariates[0])
    return make_design(np.column_stack([np.ones(sample_count), *covariates]), np.arange(sample_count))


@pytest.mark.parametrize("outliers", [[999_999], [-1e30], [9999] * 30, [25, -25, 30]])
@pytest.mark.parametrize("sex_effect", [0.3, 10])
def test_outliers_do_not_change_the_other_residuals(outliers, sex_effect):
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=1000)
    age = rng.normal(size=1000)
    design = make_test_design(sex, age)
    trait = sex_effect * sex + age + rng.normal(size=1000)
    expected = LinearModel.fit_trait(trait, design)
    trait[: len(outliers)] = outliers
    model = LinearModel.fit_trait(trait, design)
    others = slice(len(outliers), None)
    assert np.corrcoef(model.residual[others], expected.residual[others])[0, 1] > 0.98
    assert np.corrcoef(model.raw_residual[others], expected.raw_residual[others])[0, 1] > 0.98


@pytest.mark.parametrize("covariate_count", [50, 200])
@pytest.mark.parametrize("log_sd", [1, 2, 3])
def test_skewed_trait_has_the_residuals_of_its_logarithm(covariate_count, log_sd):
    rng = np.random.default_rng(1)
    design = make_test_design(*rng.normal(size=(covariate_count, 300)))
    log_trait = log_sd * rng.normal(size=300)
    model = LinearModel.fit_trait(np.exp(log_trait), design)
    assert np.corrcoef(model.residual, LinearModel.fit_trait(log_trait, design).residual)[0, 1] > 0.95


def test_additive_covariate_is_fitted_on_the_scale_of_the_trait():
    rng = np.random.default_rng(2)
    age = rng.uniform(0, 20, 1000)
    design = make_test_design(age)
    trait = age + rng.gamma(2, size=1000)
    expected = apply_default_transform(compute_residual(trait, design.basis), design.basis)
    np.testing.assert_allclose(LinearModel.fit_trait(trait, design).residual, expected, atol=0.01)


def test_resampled_residuals_have_unit_variance():
    rng = np.random.default_rng(3)
    design = make_test_design(*rng.normal(size=(50, 300)))
    model = LinearModel.fit_trait(np.maximum(rng.normal(size=300), 0.5), design)
    assert model.residual_distribution.pool.var() == pytest.approx(1, abs=1e-4)


def test_extreme_value_does_not_tie_the_other_ranks():
    assert len(np.unique(rank_normalise(np.append(np.arange(99), 1e30)))) == 100


@pytest.mark.parametrize(
    ("values", "expected_count"),
    [([5], 0), ([0, 1], 0), ([0] * 999 + [1], 0), ([0] * 990 + [*range(10)], 0), ([*range(50), *[9999] * 20], 20)],
)
def test_extreme_values_are_counted(values, expected_count):
    assert count_extreme_values(np.array(values, float)) == expected_count


@pytest.mark.parametrize(("male_fraction", "prevalence"), [(0.1, 0.2), (0.45, 0.2), (0.9, 0.8)])
def test_sex_specific_disease_is_fitted_in_the_sex_with_cases(male_fraction, prevalence):
    rng = np.random.default_rng(4)
    is_male = rng.random(1000) < male_fraction
    age = rng.normal(size=1000)
    is_case = (is_male & (rng.random(1000) < prevalence)).astype(float)
    model = LogisticModel.fit_trait(is_case, make_test_design(is_male, age))
    expected = LogisticModel.fit_trait(is_case[is_male], make_test_design(age[is_male]))
    np.testing.assert_allclose(model.residual[is_male], expected.residual, atol=1e-6)
    np.testing.assert_allclose(model.residual[~is_male], 0, atol=1e-7)
