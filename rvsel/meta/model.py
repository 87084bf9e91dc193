"""The null model of a meta-analysis: one trait in each cohort, given some leads."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.meta.cohort_variants import CohortVariants
from rvsel.meta.trait_scores import PooledTrait, TraitScores
from rvsel.models.linear import MIN_REMAINING_VARIANCE

_MIN_EIGENVALUE = 1e-4  # of the leads' correlations; a smaller one is the rounding of the stored products


@dataclass(frozen=True, eq=False)
class PooledLead:
    """One variant, without conditioning."""

    scores: TraitScores

    @lazy_property
    def _flank_rows(self) -> list[tuple[Ints, Floats]]:
        return self.scores.variants.read_flank_rows()

    def compute_covariances(self, others: TraitScores) -> Floats:
        """Return cohorts by the variants of `others`, which are not conditioned."""
        products = others.variants.compute_covariances(self.scores.variants, self._flank_rows)
        return products * others.scale * self.scores.scale


@dataclass(frozen=True, eq=False)
class PooledModel:
    """Each of `leads` is a covariate with one effect in all cohorts."""

    trait: PooledTrait
    leads: tuple[PooledLead, ...] = ()

    @property
    def degrees_of_freedom(self) -> int:
        return int(self.trait.degrees_of_freedom.sum()) - self._transform.shape[1]

    @lazy_property
    def raw_sum_of_squares(self) -> float:
        total = self.trait.raw_sum_of_squares
        return max(total - float(self._raw_scores @ self._raw_scores), MIN_REMAINING_VARIANCE * total)

    @property
    def effect_scale(self) -> float:
        return 1.0 if self.trait.counts_cases else math.sqrt(self.raw_sum_of_squares / self.degrees_of_freedom)

    def estimate_remaining_variance(self, chi_square: float) -> float:
        if self.trait.counts_cases:
            return 1.0
        return max(1 - chi_square / self.degrees_of_freedom, MIN_REMAINING_VARIANCE)

    def read_scores(self, variants: CohortVariants) -> TraitScores:
        return self.condition_scores(TraitScores.read_scores(self.trait, variants))

    def condition_scores(self, scores: TraitScores) -> TraitScores:
        if not self.leads:
            return scores
        covariances = self.project_on_leads(scores)
        scores = replace(
            scores,
            raw_score=scores.raw_score - covariances @ self._raw_scores,
            lead_projection=covariances.sum(axis=0),
        )
        scores = scores.shift_scores(covariances @ self._scores).drop_explained_variants()
        return replace(scores, score=scores.score / self._residual_sd)

    def project_on_leads(self, scores: TraitScores) -> Floats:
        """Return the covariances of unconditioned `scores` with orthonormal combinations of the leads.

        The result is cohorts by variants by combinations.
        """
        if not self.leads:
            return np.zeros((*scores.score.shape, 0))
        return np.stack([lead.compute_covariances(scores) for lead in self.leads], axis=2) @ self._transform

    @lazy_property
    def _transform(self) -> Floats:
        """Leads by their orthonormal combinations."""
        if not self.leads:
            return np.zeros((0, 0))
        gram = np.zeros((len(self.leads), len(self.leads)))
        for row, lead in enumerate(self.leads):
            gram[row, : row + 1] = [lead.compute_covariances(other.scores).sum() for other in self.leads[: row + 1]]
        scale = np.where(np.diag(gram) > 0, np.diag(gram), np.inf) ** -0.5
        eigenvalues, eigenvectors = np.linalg.eigh(gram * np.outer(scale, scale))
        is_retained = eigenvalues > _MIN_EIGENVALUE
        return scale[:, None] * eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])

    @lazy_property
    def _scores(self) -> Floats:
        return np.array([lead.scores.score.sum() for lead in self.leads]) @ self._transform

    @lazy_property
    def _raw_scores(self) -> Floats:
        return np.array([lead.scores.raw_score.sum() for lead in self.leads]) @ self._transform

    @lazy_property
    def _residual_sd(self) -> float:
        if self.trait.counts_cases:
            return 1.0
        remaining_sum = self.trait.degrees_of_freedom.sum() - self._scores @ self._scores
        return math.sqrt(max(remaining_sum / self.degrees_of_freedom, MIN_REMAINING_VARIANCE))
