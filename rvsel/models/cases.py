"""What the null models of binary and time-to-event traits share: both count cases."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, Carriers
from rvsel.core.grouping import sum_rows
from rvsel.core.lazy import lazy_property
from rvsel.models.design import Design, add_variant_covariates, make_weighted_design
from rvsel.models.extension import extend_design
from rvsel.models.glm import MAX_PREDICTOR, Link, fit_means
from rvsel.models.heritability import LogLikelihood
from rvsel.models.kinship_blocks import KinshipBlocks
from rvsel.models.liability import BELOW, Observations, compute_liability_log_likelihood, filter_liabilities
from rvsel.models.regression import RegressionModel
from rvsel.models.residual_distribution import ResidualDistribution
from rvsel.models.saddlepoint import VariantScores, estimate_firth_effects
from rvsel.models.transforms import compute_normal_quantiles
from rvsel.models.whitening import Whitening

SEPARATION_TOLERANCE = 1e-7  # a sample whose outcome has a smaller variance is separated by the covariates
# A region's baseline is refitted if its carriers' excess of cases is this fraction of all cases, with this z-score,
# unless too few samples are left to fit it to.
_MIN_EXCESS_FRACTION = 0.03
_MIN_EXCESS_Z = 4.0
MAX_CARRIER_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class CaseModel(RegressionModel):
    """`residual` is the case status less its fitted mean, which is `residual_distribution.case_probability`."""

    link: ClassVar[Link]
    case_side: ClassVar[float]  # of a case's liability, relative to its threshold

    is_case: Bools

    @staticmethod
    @abstractmethod
    def make_distribution(mean: Floats, is_case: Bools) -> ResidualDistribution:
        """Return the null distribution of residuals with this fitted `mean`."""

    @abstractmethod
    def count_trials(self, dose_sum: Floats, expected_case_dose: Floats) -> Floats:
        """Return the total dose of the binomial trials that approximate a score. The sums are over the carriers."""

    @classmethod
    def from_means(cls, mean: Floats, is_case: Bools, basis: Floats, design: Design) -> Self:
        """Return the model whose covariates `basis` have fitted this `mean`, for the samples of `design`."""
        return cls(
            design=make_weighted_design(basis, cls.link.compute_variance(mean), design.sample_key),
            residual=is_case - mean,
            residual_distribution=cls.make_distribution(mean, is_case),
            is_normal=False,
            is_case=is_case,
        )

    @property
    def fitted_mean(self) -> Floats:
        return self.residual_distribution.case_probability

    def estimate_effects(self, variants: VariantScores) -> dict[str, Floats]:
        """`beta` and `se` are log odds ratios, or log hazard ratios."""
        beta, standard_error = estimate_firth_effects(variants, self.sample_distribution)
        return {"beta": beta, "se": standard_error, **self.compare_outcomes(variants.carriers)}

    def compare_outcomes(self, carriers: Carriers) -> dict[str, Floats]:
        is_case_carrier = self.is_case[carriers.sample] & (carriers.dose > CARRIER_DOSE_THRESHOLD)
        return {
            "case_carriers": sum_rows(is_case_carrier, carriers.start),
            "log_p_missing": self._test_differential_missingness(carriers),
        }

    def add_variants(self, carriers: Carriers) -> Self:
        return self._refit_model(extend_design(self.design.remove_variances(), carriers).basis, self.fitted_mean)

    def refit_baseline(self, carriers: Carriers, scores: Floats, variance: Floats) -> Self | None:
        """Fit one effect of carrying any of the variants, and predict each sample's mean without it.

        That model takes its covariates' effects as known, so its design has no basis.
        """
        if not has_excess_cases(scores, variance, self.design.sample_count, self._case_fraction):
            return None
        is_carrier = self._mark_carriers(carriers, variance).astype(np.float64)
        if is_carrier.mean() > MAX_CARRIER_FRACTION:
            return None
        basis = add_variant_covariates(self.design.remove_variances(), is_carrier[:, None]).basis
        if basis.shape == self.design.basis.shape:
            return None
        mean = self._refit_means(basis, self.fitted_mean)
        # The last column is the only one that depends on `is_carrier`. Separated samples are too extreme to show it.
        was_fitted = ~self.mark_separated(self.fitted_mean)
        is_fitted = was_fitted & ~self.mark_separated(mean)
        predictor = self.link.compute_predictor(mean)
        change = predictor - self.link.compute_predictor(self.fitted_mean)
        if (is_fitted & (is_carrier > 0)).any():
            coefficient = np.linalg.lstsq(basis[is_fitted], change[is_fitted], rcond=None)[0][-1]
            carrier_effect = coefficient / (is_carrier @ basis[:, -1])
        else:  # every carrier has the same outcome, so only the other samples show the covariates' effects
            is_reference = was_fitted & (is_carrier == 0)
            coefficients = np.linalg.lstsq(basis[is_reference, :-1], change[is_reference], rcond=None)[0]
            carrier_effect = change - basis[:, :-1] @ coefficients
        baseline = self.link.compute_bounded_mean(predictor - is_carrier * carrier_effect)
        return replace(
            self,
            design=Design(self.link.compute_variance(baseline), np.zeros((len(baseline), 1)), self.design.sample_key),
            residual=self.is_case - baseline,
            residual_distribution=self.make_distribution(baseline, self.is_case),
        )

    def make_heritability_likelihood(self, blocks: KinshipBlocks) -> LogLikelihood:
        return partial(compute_liability_log_likelihood, blocks, observations=self._observe_liabilities(blocks))

    def condition_on_relatives(self, blocks: KinshipBlocks, heritability: Floats) -> tuple[Self, Whitening]:
        log_probability, whitening = filter_liabilities(blocks, heritability, self._observe_liabilities(blocks))
        mean = self.fitted_mean.copy()
        mean[blocks.sample] = self.link.invert_hazard(_bound_hazards(-log_probability))
        covariates = whitening.multiply_values(self.design.basis)
        basis = make_weighted_design(covariates, np.ones(len(mean)), self.design.sample_key).basis
        return self._refit_model(basis, mean), whitening

    @classmethod
    def mark_separated(cls, mean: Floats) -> Bools:
        return cls.link.compute_variance(mean) < SEPARATION_TOLERANCE

    def _observe_liabilities(self, blocks: KinshipBlocks) -> Observations:
        """A liability exceeds its threshold with the sample's fitted probability of being a case."""
        probability = -np.expm1(-_bound_hazards(self.link.compute_hazard(self.fitted_mean[blocks.sample])))
        order = np.argsort(probability)
        threshold = np.empty(len(order))
        threshold[order] = -compute_normal_quantiles(probability[order])
        side = np.where(self.is_case[blocks.sample], self.case_side, BELOW)
        return Observations(threshold, side, is_standardised=True)

    def _refit_means(self, basis: Floats, initial_mean: Floats) -> Floats:
        """`initial_mean` also carries any offset, and the baseline hazard."""
        offset = self.link.compute_predictor(initial_mean) - self.link.compute_predictor(np.array(self._case_fraction))
        return fit_means(self.link, self.is_case.astype(np.float64), basis, offset)

    def _refit_model(self, basis: Floats, initial_mean: Floats) -> Self:
        model = self.from_means(self._refit_means(basis, initial_mean), self.is_case, basis, self.design)
        return replace(model, is_normal=self.is_normal)

    @lazy_property
    def _case_fraction(self) -> float:
        return float(self.is_case.mean())

    def _test_differential_missingness(self, carriers: Carriers) -> Floats:
        """Return the log p-value of a two-sided binomial test of the number of cases among the missing calls."""
        from scipy.special import bdtr  # slow to import, and most runs never get here

        missing_counts = np.diff(carriers.missing_start)
        case_counts = sum_rows(self.is_case[carriers.missing_sample], carriers.missing_start)
        lower_tail = bdtr(case_counts, missing_counts, self._case_fraction)
        upper_tail = bdtr(missing_counts - case_counts, missing_counts, 1 - self._case_fraction)
        p_values = np.clip(2 * np.minimum(lower_tail, upper_tail), 1e-300, 1)
        return np.where(missing_counts > 0, np.log(p_values), 0.0)


def has_excess_cases(scores: Floats, variance: Floats, sample_count: int, case_fraction: float) -> bool:
    """Return whether the carriers of a region have so many or so few cases that they distort the baseline."""
    rarer_outcome_count = sample_count * min(case_fraction, 1 - case_fraction)
    return abs(scores.sum()) >= max(_MIN_EXCESS_FRACTION * rarer_outcome_count, _MIN_EXCESS_Z * np.sqrt(variance.sum()))


def _bound_hazards(hazard: Floats) -> Floats:
    return np.clip(hazard, np.exp(-MAX_PREDICTOR), MAX_PREDICTOR)
