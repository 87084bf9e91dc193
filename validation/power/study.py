"""The genotypes, the true null model and the simulated traits of the power study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.settings.run import Model
from rvsel.traits.cohort import Trait
from validation.fitted_region import FittedRegion, make_fitted_region
from validation.null_traits import (
    compute_case_log_odds,
    compute_case_probabilities,
    compute_linear_predictor,
    draw_case_status,
)
from validation.real_data import RARE_MAX_MAF, load_real_cohort
from validation.windows import convert_carriers_to_dense, make_windows

LEVEL = 1e-4
PREVALENCE = 0.05
CAUSAL_COUNT = 15  # variants per window
BINARY_EFFECT = 2.2  # log odds per allele
QUANTITATIVE_EFFECT = 0.8  # residual standard deviations per allele


class PowerStudy:
    """Every `window_stride`-th window of the real cohort. `case_probabilities` are those of the true null model."""

    def __init__(self, data_directory: Path, window_stride: int) -> None:
        cohort = load_real_cohort(data_directory, RARE_MAX_MAF)
        self._covariates = cohort.covariates
        self._design = cohort.make_design()
        self._predictor = compute_linear_predictor(cohort)
        self._log_odds = compute_case_log_odds(self._predictor, PREVALENCE)
        self.case_probabilities = compute_case_probabilities(self._log_odds)
        self.sparsity = cohort.choose_sparsity()
        self.windows = make_windows(cohort, window_stride)
        self.doses = [convert_carriers_to_dense(window, cohort.sample_count) for window in self.windows]

    def draw_binary_trait(self, window_index: int, rng: np.random.Generator) -> Trait:
        log_odds = self._log_odds + BINARY_EFFECT * self._draw_causal_burden(window_index, rng)
        return Trait("cases", draw_case_status(rng, log_odds), TraitType.BINARY)

    def draw_normal_trait(self, window_index: int, rng: np.random.Generator) -> Trait:
        mean = self._predictor + QUANTITATIVE_EFFECT * self._draw_causal_burden(window_index, rng)
        return Trait("normal", mean + rng.normal(size=len(mean)), TraitType.QUANTITATIVE)

    def make_region(self, window_index: int, trait: Trait, settings: Model) -> FittedRegion:
        """Fit the null model of `trait`, and pair it with a window."""
        return make_fitted_region(self.windows[window_index], fit_null_model(trait, self._design, settings))

    def compute_log_p_values(self, region: FittedRegion, tests: Sequence[str], seed: int) -> Floats:
        return np.array([region.compute_log_p(test, seed, self.sparsity) for test in tests])

    def residualize_doses(self, window_index: int, case_probabilities: Floats) -> Floats:
        """Return the doses minus their regression on the covariates, weighted by the binomial variances."""
        doses = self.doses[window_index]
        weighted_covariates = self._covariates.T * (case_probabilities * (1 - case_probabilities))
        coefficients = np.linalg.solve(weighted_covariates @ self._covariates, weighted_covariates @ doses)
        return doses - self._covariates @ coefficients

    def _draw_causal_burden(self, window_index: int, rng: np.random.Generator) -> Floats:
        """Return each sample's allele count over `CAUSAL_COUNT` random variants of the window."""
        doses = self.doses[window_index]
        causal_variants = rng.permutation(doses.shape[1])[:CAUSAL_COUNT]
        return doses[:, causal_variants].sum(axis=1)
