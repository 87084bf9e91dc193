"""The Cox model, against statsmodels and against exact tails."""

import numpy as np
import pytest
from scipy.stats import gamma, poisson
from statsmodels.duration.hazard_regression import PHReg

from rvsel import DataError
from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.core.follow_up import FollowUp
from rvsel.core.trait_type import TraitType
from rvsel.models.resampling import draw_scores
from rvsel.models.risk_sets import RiskSets
from rvsel.numerics.covariance import to_dense
from rvsel.scores.genotype_calibrator import GenotypeCalibrator
from rvsel.scores.genotype_region import make_genotype_region
from rvsel.simulation.survival import draw_events
from rvsel.traits.cohort import Trait
from tests.support.relatives import fit_model, make_covariates

SAMPLE_COUNT = 1500
COVARIATES = make_covariates(SAMPLE_COUNT)


def draw_trait(rng, log_hazard, event_count=450):
    status, follow_up = draw_events(rng, log_hazard, rng.exponential(size=SAMPLE_COUNT), event_count)
    return Trait("time", status, TraitType.SURVIVAL, follow_up=follow_up)


def fit_statsmodels(trait, covariates, offset=None):
    """statsmodels counts a sample as at risk at its entry time, so it enters half a year later there."""
    entry, time = trait.follow_up
    entry = entry + 0.5 if np.isfinite(entry).all() else None
    return PHReg(time, covariates, trait.values, entry=entry, offset=offset, ties="efron").fit()


def make_calibrator(doses, model):
    carriers = convert_dense_to_carriers(doses)
    region = make_genotype_region(carriers, carriers.mean_dose / 2, model.design)
    return GenotypeCalibrator(region, model, model.compute_scores(carriers))


@pytest.mark.parametrize(("has_entry", "has_offset"), [(True, False), (False, True)])
def test_fit_and_information_match_statsmodels(has_entry, has_offset):
    rng = np.random.default_rng(0)
    trait = draw_trait(rng, COVARIATES @ [0, 0.7, -0.3])
    if not has_entry:
        trait = Trait(
            "time", trait.values, trait.type, follow_up=trait.follow_up._replace(entry=np.full(SAMPLE_COUNT, -np.inf))
        )
    offset = rng.normal(0, 0.3, SAMPLE_COUNT) if has_offset else None
    expected = fit_statsmodels(trait, COVARIATES[:, 1:], offset)
    predictor = COVARIATES[:, 1:] @ expected.params + (offset if has_offset else 0)
    risk_sets = RiskSets(trait.values == 1, trait.follow_up)

    score, information = risk_sets.compute_derivatives(COVARIATES[:, 1:], predictor)

    np.testing.assert_allclose(score, 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.inv(information), expected.cov_params(), rtol=1e-6)
    model = fit_model(trait, None, prediction=offset)
    np.testing.assert_allclose(model.fitted_mean, risk_sets.compute_expected_counts(predictor), rtol=1e-6)


def test_log_hazard_ratios_match_statsmodels():
    rng = np.random.default_rng(1)
    doses = rng.binomial(2, [0.03, 0.05, 0.2], (SAMPLE_COUNT, 3)).astype(float)
    trait = draw_trait(rng, COVARIATES @ [0, 0.7, -0.3] + doses @ [0.8, 0, -0.3])
    effects = make_calibrator(doses, fit_model(trait, None)).estimate_effects()
    for j, column in enumerate(doses.T):
        expected = fit_statsmodels(trait, np.column_stack([column, COVARIATES[:, 1:]]))
        assert effects["beta"][j] == pytest.approx(expected.params[0], abs=0.25 * expected.bse[0])
        assert effects["se"][j] == pytest.approx(expected.bse[0], rel=0.05)


@pytest.mark.parametrize("carrier_count", [1, 2, 5])
def test_carriers_who_all_have_the_event_get_the_gamma_tail_and_a_finite_effect(carrier_count):
    """Without censoring, their cumulative hazards are exponential variates."""
    rng = np.random.default_rng(2)
    time = rng.exponential(size=SAMPLE_COUNT)
    follow_up = FollowUp(np.full(SAMPLE_COUNT, -np.inf), time)
    model = fit_model(Trait("time", np.ones(SAMPLE_COUNT), TraitType.SURVIVAL, follow_up=follow_up), None)
    doses = np.zeros((SAMPLE_COUNT, 1))
    doses[np.argsort(time)[30 : 30 + carrier_count]] = 1
    total_hazard = doses[:, 0] @ model.fitted_mean
    calibrator = make_calibrator(doses, model)
    log_p = calibrator.compute_single_log_p(two_sided=False)[0]
    assert log_p == pytest.approx(gamma.logcdf(total_hazard, carrier_count), abs=0.2)
    effects = calibrator.estimate_effects()
    assert effects["case_carriers"][0] == carrier_count
    assert effects["beta"][0] == pytest.approx(np.log((carrier_count + 0.5) / total_hazard), rel=0.03)


def test_resampled_scores_are_poisson_counts_with_the_stated_covariance():
    rng = np.random.default_rng(3)
    model = fit_model(draw_trait(rng, COVARIATES @ [0, 0.7, -0.3]), None)
    doses = rng.binomial(1, [0.05, 0.05, 0], (SAMPLE_COUNT, 3)).astype(float)
    carrier = np.abs(model.fitted_mean - 0.8).argmin()
    doses[carrier, 2] = 1
    carriers = convert_dense_to_carriers(doses)
    covariance = model.design.compute_covariance(carriers)
    draws = draw_scores(model.make_sampler(carriers, covariance.low_rank), np.uint64(1), 20_000)
    np.testing.assert_allclose(np.cov(draws.T), to_dense(covariance), rtol=0.04, atol=0.4)
    counts = np.rint(draws[:, 2] + model.fitted_mean[carrier]).astype(int)
    expected_fractions = poisson.pmf(np.arange(5), model.fitted_mean[carrier])
    np.testing.assert_allclose(np.bincount(counts)[:5] / len(counts), expected_fractions, atol=0.01)


def test_covariate_level_without_events_has_no_weight():
    rng = np.random.default_rng(4)
    is_immune = np.arange(SAMPLE_COUNT) < 500
    trait = draw_trait(rng, -100.0 * is_immune, event_count=100)
    model = fit_model(trait, None, covariates=np.column_stack([COVARIATES, is_immune]))
    assert model.fitted_mean[is_immune].sum() < 1e-6
    assert model.fitted_mean.sum() == pytest.approx(100)


def test_events_without_an_order_are_a_data_error():
    follow_up = FollowUp(np.full(50, -np.inf), np.full(50, 3.0))
    with pytest.raises(DataError, match="determine the order of the events"):
        fit_model(Trait("time", np.ones(50), TraitType.SURVIVAL, follow_up=follow_up), None)
