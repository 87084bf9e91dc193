"""The effects of burdens, per allele of weight 1: in the trait's units, or as Firth's log odds or hazard ratios."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.models.base import NullModel
from rvsel.models.cases import CaseModel
from rvsel.models.design import Design
from rvsel.models.linear import LinearModel, solve_least_squares
from rvsel.models.products import compute_scores, sum_doses_by_sample
from rvsel.scores.burdens import RegionMembers, sum_weighted_values

# A larger effect can shift the covariates' coefficients, so the whole model is refitted.
_MAX_APPROXIMATED_WALD_Z = 3.5
_MAX_ITERATIONS = 100
_MAX_PREDICTOR_STEP = 3.0
_MAX_PREDICTOR = 30.0
_TOLERANCE = 1e-9  # on the squared Newton step, in units of the standard errors
_RIDGE = 1e-9  # keeps the information invertible if the covariates separate some samples


def estimate_burden_effects(
    carriers: Carriers, burdens: RegionMembers, model: NullModel, score: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Return the effect of each of `burdens`, adjusted for the covariates, and its standard error.

    `score` and `variance` are each burden's under `model`. Both results are NaN unless `variance` is positive.
    """
    effect = np.full(len(score), np.nan)
    standard_error = np.full(len(score), np.nan)
    indexes = np.flatnonzero(variance > 0)
    burdens = burdens.take_regions(indexes)
    regression = model.independent_model
    if isinstance(regression, LinearModel):
        estimates = _estimate_slopes(carriers, burdens, regression, design=model.design, variance=variance[indexes])
    else:
        assert isinstance(regression, CaseModel), f"no burden effect is defined for {type(regression).__name__}"
        estimates = _estimate_log_ratios(
            carriers, burdens, regression, design=model.design, score=score[indexes], variance=variance[indexes]
        )
    effect[indexes], standard_error[indexes] = estimates
    return effect, standard_error


def _estimate_slopes(
    carriers: Carriers, burdens: RegionMembers, model: LinearModel, *, design: Design, variance: Floats
) -> tuple[Floats, Floats]:
    raw_score = sum_weighted_values(
        burdens, compute_scores(carriers, design.convert_to_sample_weights(model.raw_residual))
    )
    raw_sum_of_squares = float(model.raw_residual @ model.raw_residual)
    degrees_of_freedom = model.design.sample_count - model.design.covariate_count - 1
    return solve_least_squares(raw_score, raw_score, variance, raw_sum_of_squares, degrees_of_freedom)[:2]


def approximate_log_odds_ratios(
    score: Floats, variance: Floats, total_dose: Floats, expected_case_dose: Floats
) -> tuple[Floats, Floats]:
    """Return the effects and standard errors of the scaled binomials that have each score's range and variance.

    For a binomial, Firth's estimate adds half a case and half a control.
    """
    null_fraction = expected_case_dose / total_dose
    observed_fraction = np.clip(null_fraction + score / total_dose, 0, 1)
    trial_dose = variance / (total_dose * null_fraction * (1 - null_fraction))
    trial_count = total_dose / trial_dose
    fitted_fraction = (trial_count * observed_fraction + 0.5) / (trial_count + 1)
    effect = (_compute_log_odds(fitted_fraction) - _compute_log_odds(null_fraction)) / trial_dose
    return effect, (trial_count * fitted_fraction * (1 - fitted_fraction)) ** -0.5 / trial_dose


def _estimate_log_ratios(
    carriers: Carriers, burdens: RegionMembers, model: CaseModel, *, design: Design, score: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Approximate each effect, and refit the large ones."""
    sample_count = model.design.sample_count
    expected_case_dose = sum_weighted_values(burdens, compute_scores(carriers, model.fitted_mean))
    total_dose = model.count_trials(sum_weighted_values(burdens, carriers.mean_dose) * sample_count, expected_case_dose)
    effect, standard_error = approximate_log_odds_ratios(score, variance, total_dose, expected_case_dose)
    for index in np.flatnonzero(np.abs(effect) > _MAX_APPROXIMATED_WALD_Z * standard_error):
        entries = slice(burdens.first[index], burdens.stop[index])
        members = take_carriers(carriers, burdens.variant[entries])
        doses = sum_doses_by_sample(members, burdens.weight[entries], sample_count)
        effect[index], standard_error[index] = _fit_firth_regression(design.whiten_values(doses), model)
    return effect, standard_error


def _fit_firth_regression(doses: Floats, model: CaseModel) -> tuple[float, float]:
    """Fit `doses` and the covariates by Fisher scoring, with Firth's penalty on the coefficient of `doses`."""
    basis = model.design.basis
    link = model.link
    predictor = link.compute_predictor(model.fitted_mean)
    effect = 0.0
    for _ in range(_MAX_ITERATIONS):
        mean = link.compute_bounded_mean(predictor, _MAX_PREDICTOR)
        variance = link.compute_variance(mean)
        weighted_basis = basis.T * variance
        inverse_information = np.linalg.inv(weighted_basis @ basis + _RIDGE * np.eye(basis.shape[1]))
        adjusted_doses = doses - basis @ (inverse_information @ (weighted_basis @ doses))
        information = variance @ adjusted_doses**2
        leverage = variance * adjusted_doses**2 / information
        residual = model.is_case - mean + leverage * link.compute_variance_slope(mean) / 2
        effect_gradient = residual @ adjusted_doses
        effect_step = effect_gradient / (information * (1 + leverage @ leverage))  # with the penalty's curvature
        covariate_gradient = residual @ basis
        covariate_step = inverse_information @ covariate_gradient
        if effect_gradient * effect_step + covariate_gradient @ covariate_step < _TOLERANCE:
            break
        change = effect_step * adjusted_doses + basis @ covariate_step
        # A sample whose outcome the step only makes more certain does not limit the step.
        is_limiting = (variance > _RIDGE) | ((change > 0) != model.is_case)
        step_fraction = _MAX_PREDICTOR_STEP / np.abs(change[is_limiting]).max(initial=_MAX_PREDICTOR_STEP)
        predictor = predictor + step_fraction * change
        effect += step_fraction * effect_step
    return effect, float(information) ** -0.5


def _compute_log_odds(probability: Floats) -> Floats:
    return np.log(probability / (1 - probability))
