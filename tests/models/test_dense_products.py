"""The covariance of many common variants, some of whose products are dense."""

import numpy as np
import pytest

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.models.dense_products import mark_dense_variants
from rvsel.models.design import make_weighted_design
from rvsel.numerics.covariance import to_dense

SAMPLE_COUNT = 2500


@pytest.mark.parametrize("rare_count", [0, 15])
def test_covariance_matches_the_matrix_formula(rare_count):
    rng = np.random.default_rng(0)
    maf = rng.permutation([0.3] * 12 + [0.002] * rare_count)
    doses = rng.binomial(2, maf, (SAMPLE_COUNT, len(maf))).astype(float)
    doses[rng.random(doses.shape) < 0.02] = np.nan
    carriers = convert_dense_to_carriers(doses)
    covariates = np.column_stack([np.ones(SAMPLE_COUNT), rng.normal(size=(SAMPLE_COUNT, 2))])
    design = make_weighted_design(covariates, rng.uniform(0.05, 0.25, SAMPLE_COUNT), np.arange(SAMPLE_COUNT))

    imputed = np.where(np.isnan(doses), np.nanmean(doses, axis=0), doses)
    weighted = imputed.T * design.variance
    expected = weighted @ imputed - (weighted @ design.basis) @ (weighted @ design.basis).T
    np.testing.assert_array_equal(mark_dense_variants(carriers, SAMPLE_COUNT), maf > 0.1)
    np.testing.assert_allclose(to_dense(design.compute_covariance(carriers)), expected, atol=1e-8)
