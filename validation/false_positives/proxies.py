"""Fast approximations of each test's statistic, for thousands of traits at once.

They only set the probability that a trait is tested. A poor proxy increases the variance of a rate, not its bias.
"""

import numpy as np
from scipy.sparse import csr_array

from rvsel.association.combined import COMBINATION_WEIGHTS
from rvsel.core.arrays import Floats
from rvsel.scores.burdens import MAX_ULTRA_RARE_MAC
from rvsel.selection.ccrs import DEFAULT_PENALTY, compute_bridge_thresholds
from rvsel.selection.forward import allocate_workspace, make_search
from rvsel.selection.forward_p_value import compute_selection_statistic
from validation.fitted_region import FittedRegion

_SPC_VARIANCE_FRACTION = 0.8
_CCRS_KAPPA = 0.5


class ProxyRanker:
    """Ranks traits in one region. Rank 1 is the trait that is probably the most significant.

    `residuals` and `variances` are samples by traits. Each trait's scores are rescaled to the variances of the null
    model of `region`, so that all traits can use its matrices.
    """

    def __init__(self, region: FittedRegion, residuals: Floats, variances: Floats, sparsity: float) -> None:
        self._region = region
        self._variants = region.statistics.variants
        self._sparsity = sparsity
        self._sample_count = len(residuals)
        carriers = region.genotypes.carriers
        doses = csr_array((carriers.dose, carriers.sample, carriers.start), (len(self._variants), self._sample_count))
        squared_doses = doses.multiply(doses)
        variance_ratios = (squared_doses @ region.model.design.variance)[:, None] / (squared_doses @ variances)
        imputed_doses = np.repeat(carriers.mean_dose, np.diff(carriers.missing_start)).astype(np.float32)
        imputed = csr_array((imputed_doses, carriers.missing_sample, carriers.missing_start), doses.shape)
        self._scores = (doses @ residuals + imputed @ residuals) * np.sqrt(variance_ratios)
        is_carrier = np.minimum(doses.sum(axis=0), 1)
        self._collapsed_z = np.abs(is_carrier @ residuals) / np.sqrt(is_carrier @ variances)
        self._is_pooled = doses.sum(axis=1) <= MAX_ULTRA_RARE_MAC

    def rank_traits(self, test: str) -> Floats:
        weights = self._variants.weights
        unit_weights = np.ones(len(self._variants))
        match test:
            case "skat":
                return self._rank_by_skat(weights)
            case "burden":
                return self._rank_by_burden(weights)
            case "cast":
                return self._rank_by_burden(unit_weights)
            case "acatv":
                return self._rank_by_acatv(weights)
            case "skato":
                return _combine_ranks([self._rank_by_skat(weights), self._rank_by_burden(weights)])
            case "region":
                burden_ranks = [self._rank_by_burden(weights), self._rank_by_burden(weights * self._is_pooled)]
                ranks = np.array([self._rank_by_skat(weights), *burden_ranks])
                return _combine_ranks(list(ranks / np.array(COMBINATION_WEIGHTS)[:, None]))
            case "acato":
                rankers = (self._rank_by_skat, self._rank_by_burden, self._rank_by_acatv)
                return _combine_ranks([ranker(scheme) for scheme in (weights, unit_weights) for ranker in rankers])
            case "collapse":
                return _rank_descending(self._collapsed_z)
            case "selection":
                return self._rank_by_forward_selection()
            case "spc":
                return self._rank_by_spc()
            case "ccrs":
                return self._rank_by_ccrs()
        raise ValueError(f"no proxy for the test '{test}'")

    def _rank_by_skat(self, weights: Floats) -> Floats:
        return _rank_descending(np.square(weights[:, None] * self._scores).sum(axis=0))

    def _rank_by_burden(self, weights: Floats) -> Floats:
        return _rank_descending(np.abs((weights[:, None] * self._scores).sum(axis=0)))

    def _rank_by_acatv(self, weights: Floats) -> Floats:
        weighted_scores = weights[:, None] * self._scores
        cauchy_weights = weights**2 * self._variants.maf
        terms = [
            cauchy_weights[j] / _rank_descending(np.abs(weighted_scores[j])) for j in np.flatnonzero(~self._is_pooled)
        ]
        if self._is_pooled.any():
            pooled_scores = weighted_scores[self._is_pooled].sum(axis=0)
            terms.append(cauchy_weights[self._is_pooled].mean() / _rank_descending(np.abs(pooled_scores)))
        return _rank_descending(np.sum(terms, axis=0))

    def _rank_by_forward_selection(self) -> Floats:
        search = make_search(self._region.compute_candidate_indicators())
        workspace = allocate_workspace(search)
        scores_by_trait = self._scores[self._variants.candidate_indexes].T
        statistics = [
            compute_selection_statistic(search, scores, self._sample_count, workspace) for scores in scores_by_trait
        ]
        return _rank_descending(np.array(statistics))

    def _rank_by_spc(self) -> Floats:
        components = self._variants.candidates.compute_components(self._sparsity)
        explained_variance = np.cumsum(np.square(components.covariances).sum(axis=1))
        component_count = np.searchsorted(explained_variance, _SPC_VARIANCE_FRACTION * explained_variance[-1]) + 1
        return _rank_descending(self._compute_squared_z(components.rotation)[:component_count].sum(axis=0))

    def _rank_by_ccrs(self) -> Floats:
        """The hard threshold is smoothed, because each trait's actual components differ from those of the region."""
        components = self._variants.candidates.compute_components(self._sparsity)
        squared_z = self._compute_squared_z(components.rotation)
        thresholds = compute_bridge_thresholds(components.singular_values, DEFAULT_PENALTY, _CCRS_KAPPA)
        shrinkage = np.minimum(1, squared_z / thresholds[:, None] ** 2) ** 8
        return _rank_descending(np.sum(squared_z * shrinkage, axis=0))

    def _compute_squared_z(self, rotation: Floats) -> Floats:
        """Return the squared z-scores, components by traits."""
        return np.square(rotation @ self._scores[self._variants.candidate_indexes])


def _rank_descending(values: Floats) -> Floats:
    ranks = np.empty(len(values))
    ranks[np.argsort(-values)] = np.arange(1, len(values) + 1)
    return ranks


def _combine_ranks(rankings: list[Floats]) -> Floats:
    """Rank by the sum of reciprocal ranks, which approximates a Cauchy combination of p-values."""
    return _rank_descending(np.sum([1 / ranks for ranks in rankings], axis=0))
