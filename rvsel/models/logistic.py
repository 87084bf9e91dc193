"""The null model of a binary trait: logistic regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import Carriers
from rvsel.core.follow_up import FollowUp
from rvsel.jit import inline, kernel
from rvsel.models.base import BinomialApproximation, ExplainedTraitError
from rvsel.models.cases import SEPARATION_TOLERANCE, CaseModel
from rvsel.models.design import Design, make_design
from rvsel.models.glm import BERNOULLI_LINK, fit_means
from rvsel.models.liability import ABOVE
from rvsel.models.residual_distribution import ResidualDistribution, make_bernoulli_distribution


@dataclass(frozen=True, eq=False)
class LogisticModel(CaseModel):
    """`residual` is the case status less the fitted probability."""

    link = BERNOULLI_LINK
    case_side = ABOVE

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
        """`values` are 0 or 1, and `prediction` is an offset in log odds.

        Separated samples, such as the sex that cannot have the disease, have no weight. Others must remain.
        """
        basis = make_design(design.basis, design.sample_key).basis
        offset = np.zeros(len(values)) if prediction is None else prediction
        probability = fit_means(cls.link, values, basis, offset)
        remaining_values = values[~cls.mark_separated(probability)]
        if remaining_values.all() or not remaining_values.any():
            raise ExplainedTraitError("separate the cases from the controls of")
        return cls.from_means(probability, values == 1, basis, design)

    @staticmethod
    def make_distribution(mean: Floats, is_case: Bools) -> ResidualDistribution:
        return make_bernoulli_distribution(mean)

    def count_trials(self, dose_sum: Floats, expected_case_dose: Floats) -> Floats:
        return dose_sum

    def draw_null_trait(self, rng: np.random.Generator) -> Self:
        """Draw each sample's case status from its fitted probability."""
        is_case = self._draw_uniforms(rng) < self.fitted_mean
        return replace(self, residual=self._project_out_covariates(is_case - self.fitted_mean), is_case=is_case)

    def fit_binomials(self, carriers: Carriers, variance: Floats) -> BinomialApproximation:
        return _fit_binomials(carriers, variance, self.fitted_mean)

    def describe_warning(self) -> str | None:
        separated_count = self.mark_separated(self.fitted_mean).sum()
        if not separated_count:
            return None
        return (
            f"{separated_count} samples have a fitted case probability within {SEPARATION_TOLERANCE:g} of 0 or 1 "
            "(separation by covariates), and do not contribute to the tests."
        )


@inline
def match_binomial(
    dose_sum: float, squared_dose_sum: float, expected_case_dose: float, variance: float
) -> tuple[float, float]:
    """Return the fields of `BinomialApproximation` for one variant. The sums are over its carriers."""
    if dose_sum <= 0:
        return 0.0, 1.0
    probability = min(max(expected_case_dose / dose_sum, 1e-9), 1 - 1e-9)
    # A variance that the covariates have mostly explained does not make the score any more normal.
    return probability, max(variance / (probability * (1 - probability)), 0.5 * squared_dose_sum) / dose_sum


@kernel
def _fit_binomials(carriers: Carriers, variance: Floats, sample_probability: Floats) -> BinomialApproximation:
    probability = np.empty(len(carriers.mean_dose))
    dose = np.empty(len(carriers.mean_dose))
    for j in range(len(probability)):
        dose_sum = 0.0
        squared_dose_sum = 0.0
        expected_case_dose = 0.0
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            dose_sum += carriers.dose[entry]
            squared_dose_sum += carriers.dose[entry] ** 2
            expected_case_dose += carriers.dose[entry] * sample_probability[carriers.sample[entry]]
        probability[j], dose[j] = match_binomial(dose_sum, squared_dose_sum, expected_case_dose, variance[j])
    return BinomialApproximation(probability, dose)
