"""The resampling pool of a trait with many zeros has the errors' tails, however many the covariates."""

import numpy as np
import pytest
from scipy.stats import kurtosis

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.transforms import rank_normalise


def draw_zero_inflated(rng, sample_count):
    return (rng.random(sample_count) < 0.08) * rng.lognormal(size=sample_count)


def test_covariates_without_effect_do_not_shrink_the_tails():
    rng = np.random.default_rng(0)
    design = make_design(np.column_stack([np.ones(300), rng.normal(size=(300, 50))]), np.arange(300))
    values = draw_zero_inflated(rng, 300)
    model = LinearModel.fit_trait(values, design)
    conditioned_model = model.add_variants(convert_dense_to_carriers(rng.binomial(2, 0.2, (300, 1)).astype(float)))
    expected = kurtosis(rank_normalise(values))
    assert kurtosis(model.residual) < 0.8 * expected
    for pool in (model.residual_distribution.pool, conditioned_model.residual_distribution.pool):
        assert kurtosis(pool) == pytest.approx(expected, rel=0.1)


def test_effects_of_covariates_stay_out_of_the_pool():
    rng = np.random.default_rng(1)
    covariates = np.column_stack([np.ones(2000), rng.normal(size=(2000, 5))])
    values = np.maximum(covariates[:, 1] + rng.normal(size=2000), 0)
    model = LinearModel.fit_trait(values, make_design(covariates, np.arange(2000)))
    assert kurtosis(model.residual_distribution.pool) == pytest.approx(kurtosis(model.residual), abs=0.02)
    assert model.fitted_noise.std() < 0.01
