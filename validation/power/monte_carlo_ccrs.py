"""The baseline for CCRS: a direct Monte Carlo test under the null model that was fitted to the trait.

One critical value per window is not a valid reference for CCRS, because its statistic is far from pivotal. The
squared z-score of a singleton in a case is about (1 - p) / p for the fitted case probability p, and such terms
dominate the null tail. The critical value therefore changes with each fit, and a test that conditions on the fit, as
rvsel does, can have more power than a fixed critical value.
"""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.numerics.sparse_pca import compute_sparse_components
from rvsel.selection.ccrs import DEFAULT_PENALTY, compute_bridge_thresholds
from rvsel.settings.methods import Ccrs
from validation.fitted_region import FittedRegion
from validation.power.study import LEVEL, PowerStudy

_BATCH_SIZE = 2000


class MonteCarloCcrs:
    """The CCRS statistic of one window, from dense matrices. `region` supplies the fitted null model."""

    def __init__(self, study: PowerStudy, window_index: int, region: FittedRegion) -> None:
        case_probabilities = region.model.residual_distribution.case_probability
        candidates = region.statistics.variants.candidate_indexes
        adjusted_doses = study.residualize_doses(window_index, case_probabilities)[:, candidates]
        variances = case_probabilities * (1 - case_probabilities)
        covariance = (adjusted_doses.T * variances) @ adjusted_doses
        components = compute_sparse_components(covariance / variances.mean(), study.sparsity)
        self._case_probabilities = case_probabilities
        self._is_carrier = study.doses[window_index].any(axis=1)
        self._min_squares = compute_bridge_thresholds(components.singular_values, DEFAULT_PENALTY, Ccrs().kappa) ** 2
        # Samples by components: the z-scores are the residuals times this matrix.
        self._projection = adjusted_doses @ components.rotation.T / np.sqrt(variances.mean())

    def is_significant(self, outcomes: Floats, draw_count: int, rng: np.random.Generator) -> bool:
        """Return whether fewer than `LEVEL * draw_count` null draws reach the statistic of `outcomes`.

        The carriers' outcomes are Bernoulli draws. The other samples enter only through the covariate adjustment, as
        a sum of over 2,000 small terms, which is drawn from a normal distribution with the same covariance.
        """
        observed = self._compute_statistic((outcomes - self._case_probabilities) @ self._projection)
        probabilities = self._case_probabilities[self._is_carrier].astype(np.float32)
        carrier_projection = self._projection[self._is_carrier].astype(np.float32)
        noncarrier_factor = self._factorise_noncarrier_covariance().astype(np.float32)
        exceedance_count = 0
        for _ in range(draw_count // _BATCH_SIZE):
            is_case = rng.random((_BATCH_SIZE, len(probabilities)), np.float32) < probabilities
            z_scores = (is_case - probabilities) @ carrier_projection
            z_scores += rng.standard_normal((_BATCH_SIZE, len(noncarrier_factor)), np.float32) @ noncarrier_factor
            exceedance_count += np.count_nonzero(self._compute_statistic(z_scores) >= observed)
            if exceedance_count >= round(LEVEL * draw_count):
                return False
        return True

    def _compute_statistic(self, z_scores: Floats) -> Floats:
        squares = z_scores**2
        return (squares * (squares > self._min_squares)).sum(axis=-1)

    def _factorise_noncarrier_covariance(self) -> Floats:
        """Return F such that F'F is the covariance of the non-carriers' terms. It has at most one row per covariate."""
        probabilities = self._case_probabilities[~self._is_carrier]
        projection = self._projection[~self._is_carrier]
        eigenvalues, eigenvectors = np.linalg.eigh((projection.T * (probabilities * (1 - probabilities))) @ projection)
        is_positive = eigenvalues > 1e-9 * eigenvalues[-1]
        return (eigenvectors[:, is_positive] * np.sqrt(eigenvalues[is_positive])).T
