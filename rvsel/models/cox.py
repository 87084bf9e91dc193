"""The null model of a time-to-event trait: Cox regression."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import Carriers
from rvsel.core.follow_up import FollowUp
from rvsel.core.grouping import sum_rows
from rvsel.models.base import BinomialApproximation, ExplainedTraitError
from rvsel.models.cases import CaseModel
from rvsel.models.design import Design, make_design
from rvsel.models.glm import POISSON_LINK, minimise_loss
from rvsel.models.liability import EQUAL
from rvsel.models.residual_distribution import ResidualDistribution, make_poisson_distribution
from rvsel.models.risk_sets import RiskSets

# A Poisson count is the limit of a binomial one with many trials. Within these limits, odds ratios are hazard ratios.
_MIN_TRIALS_PER_CARRIER = 20
_MAX_TRIAL_PROBABILITY = 0.005
_MIN_SQUARED_RESIDUAL = 1e-4  # for each event; with less, the covariates determine the order of the events


def count_poisson_trials(dose_sum: Floats, expected_case_dose: Floats) -> Floats:
    """See `CaseModel.count_trials`."""
    return np.maximum(_MIN_TRIALS_PER_CARRIER * dose_sum, expected_case_dose / _MAX_TRIAL_PROBABILITY)


@dataclass(frozen=True, eq=False)
class CoxModel(CaseModel):
    """A case is a sample with an event, and `residual` is the martingale residual.

    Given the baseline hazard, the likelihood is that of Poisson counts whose means are the cumulative hazards. Scores,
    effects and conditioning use that form.
    """

    link = POISSON_LINK
    case_side = EQUAL

    @classmethod
    def fit_trait(
        cls,
        values: Floats,
        design: Design,
        *,
        transform: bool = True,
        prediction: Floats | None = None,
        follow_up: FollowUp | None = None,
    ) -> Self:
        """`values` are 1 for an event and 0 for censoring, and `prediction` is an offset in log hazard."""
        assert follow_up is not None
        is_event = values == 1
        risk_sets = RiskSets(is_event, follow_up)
        basis = make_design(design.basis, design.sample_key).basis
        predictor = np.zeros(len(values)) if prediction is None else prediction
        if basis.shape[1] > 1:
            covariates = np.asfortranarray(basis[:, 1:])  # the baseline hazard absorbs the intercept
            compute_derivatives = partial(risk_sets.compute_derivatives, covariates)
            predictor = minimise_loss(risk_sets.compute_loss, compute_derivatives, covariates, predictor)
        expected_counts = risk_sets.compute_expected_counts(predictor)
        if np.square(values - expected_counts).sum() < _MIN_SQUARED_RESIDUAL * values.sum():
            raise ExplainedTraitError("and the times at risk determine the order of the events of")
        return cls.from_means(expected_counts, is_event, basis, design)

    @staticmethod
    def make_distribution(mean: Floats, is_case: Bools) -> ResidualDistribution:
        return make_poisson_distribution(mean, is_case.astype(np.float64))

    def count_trials(self, dose_sum: Floats, expected_case_dose: Floats) -> Floats:
        return count_poisson_trials(dose_sum, expected_case_dose)

    def draw_null_trait(self, rng: np.random.Generator) -> Self:
        """Draw each sample's number of events from its cumulative hazard, which stays as it is."""
        order = np.argsort(self.design.sample_key)
        counts = np.empty(len(order))
        counts[order] = rng.poisson(self.fitted_mean[order])
        return replace(
            self,
            residual=self._project_out_covariates(counts - self.fitted_mean),
            residual_distribution=make_poisson_distribution(self.fitted_mean, np.zeros(len(order))),
            is_case=counts > 0,
        )

    def fit_binomials(self, carriers: Carriers, variance: Floats) -> BinomialApproximation:
        """Approximate the scaled Poisson distributions that have each score's lower bound and variance."""
        expected_doses = carriers.dose * self.fitted_mean[carriers.sample]
        expected_case_dose = sum_rows(expected_doses, carriers.start)
        has_events = expected_case_dose > 0
        expected_case_dose[~has_events] = 1
        typical_dose = sum_rows(carriers.dose * expected_doses, carriers.start) / expected_case_dose
        dose = np.clip(variance / expected_case_dose, typical_dose / 2, typical_dose)
        trial_dose = self.count_trials(sum_rows(carriers.dose, carriers.start), expected_case_dose)
        return BinomialApproximation(
            case_probability=np.where(has_events, expected_case_dose / trial_dose, 0.0),
            dose=np.where(dose > 0, dose, 1.0),
        )
