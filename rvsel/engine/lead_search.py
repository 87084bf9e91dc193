"""Find a window's leads by stepwise regression, and the variants that could take the place of one.

Each lead costs one product of all the window's genotypes with a vector, which gives its covariance with every
candidate. Those products rank the candidates approximately, and only the best few are tested with their covariates.
"""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.engine.conditioned_models import Lead
from rvsel.engine.tile_scores import MIN_ADJUSTED_FRACTION, MIN_NORMAL_VARIANCE, BlockScores
from rvsel.engine.window import CandidateWindow
from rvsel.scores.scorer import Scorer
from rvsel.scores.single_variants import Directions

_MAX_LEAD_COUNT = 30
# A lead needs the first p-value. A rare variant within so many candidates of a rare lead needs only the second,
# because causal variants cluster. Each p-value comes with its chi-square.
_LEAD_LOG_P = math.log(1e-5)
_LEAD_CHI_SQUARE = 19.5
_NEARBY_LOG_P = math.log(1e-3)
_NEARBY_CHI_SQUARE = 10.8
_NEARBY_CANDIDATE_COUNT = 400
_TESTED_CANDIDATE_COUNT = 4  # in each step, of those whose scores are nearly normal
_MAX_MARGINAL_LOG_P = math.log(0.01)  # of another candidate, for it to be tested given the leads
_MIN_REMAINING_VARIANCE_FRACTION = 0.02  # the leads explain a candidate that has less

# A variant is rare if the variance of its doses is below the first value, or that times the samples below the second.
_MAX_RARE_DOSE_VARIANCE = 0.04
_MAX_RARE_SQUARED_DOSES = 60.0
# A variant is linked to a lead if, given the other leads, their squared correlation exceeds the first value and ...
_MIN_LINKED_R_SQUARED = 0.1
_RARE_LINKED_R_SQUARED = 0.3  # ... it is rare, and that correlation or the next chi-square is exceeded, or ...
_RARE_LINKED_CHI_SQUARE = 4.0
_MAX_CHI_SQUARE_DEFICIT = 16.0  # ... its chi-square is within this of the lead's, after the next allowance
_CHI_SQUARE_ALLOWANCE = 0.97  # for the covariates' share of each variance
_MAX_LINKED_RARE_COUNT = 1000
_MAX_LINKED_COMMON_COUNT = 300


@dataclass(frozen=True)
class SearchResult:
    leads: list[Lead]  # in the order of the search
    lead_indexes: Ints  # into the window
    linked_indexes: Ints  # ascending, with the leads
    remaining_variance: float  # of the residuals given the leads, as a fraction


def search_leads(window: CandidateWindow, scores: list[BlockScores], scorer: Scorer) -> SearchResult | None:
    """Return None if no candidate qualifies. `scores` are those of the window's blocks under `scorer`."""
    return _LeadSearch(window, scores, scorer).run_search()


class _LeadSearch:
    def __init__(self, window: CandidateWindow, scores: list[BlockScores], scorer: Scorer) -> None:
        self._window = window
        self._scorer = scorer
        self._caches = [block.lead_covariances for block in scores]
        self._variance = window.join_values([block.variance for block in scores])
        design = scorer.design
        squared_doses = self._variance / design.mean_variance
        self._is_rare = squared_doses < max(_MAX_RARE_DOSE_VARIANCE * design.sample_count, _MAX_RARE_SQUARED_DOSES)
        self._is_near_rare_lead = np.zeros(len(window), bool)
        self._marginal_log_p = np.full(len(window), np.nan)  # computed when needed

        self._leads: list[Lead] = []
        self._lead_indexes: list[int] = []
        self._lead_log_p: list[float] = []
        # An orthonormal basis of the leads given the covariates: its vectors' scores, and their covariance with each
        # candidate.
        self._direction_scores: list[float] = []
        self._covariances: list[Floats] = []
        self._conditional_score = window.join_values([block.score for block in scores])
        self._conditional_variance = self._variance.copy()

    def run_search(self) -> SearchResult | None:
        while len(self._leads) < _MAX_LEAD_COUNT and self._add_best_candidate():
            pass
        if not self._leads:
            return None
        return SearchResult(
            self._leads, np.array(self._lead_indexes), self._find_linked_indexes(), self._estimate_remaining_variance()
        )

    def _estimate_remaining_variance(self) -> float:
        return self._scorer.estimate_remaining_variance(float(np.square(self._direction_scores).sum()))

    def _add_best_candidate(self) -> bool:
        candidates = self._list_promising_candidates()
        if len(candidates) == 0:
            return False
        variants = self._window.take_variants(candidates)
        directions = Directions(np.array(self._direction_scores), self._take_covariances(candidates))
        log_p = self._scorer.compute_single_log_p(variants, directions)
        log_p[log_p > np.where(self._mark_nearby()[candidates], _NEARBY_LOG_P, _LEAD_LOG_P)] = 0
        best = int(np.argmax(log_p <= log_p.min() * (1 - 1e-7)))  # the first of equal ones
        if log_p[best] == 0:
            return False
        self._add_lead(Lead.from_variants(variants, best), int(candidates[best]), float(log_p[best]))
        return True

    def _take_covariances(self, indexes: Ints) -> Floats:
        return np.array([covariance[indexes] for covariance in self._covariances]).reshape(-1, len(indexes))

    def _mark_nearby(self) -> Bools:
        return self._is_near_rare_lead & self._is_rare

    def _list_promising_candidates(self) -> Ints:
        is_free = self._conditional_variance > _MIN_REMAINING_VARIANCE_FRACTION * self._variance
        is_free[self._lead_indexes] = False
        chi_square = np.square(self._conditional_score) / np.where(is_free, self._conditional_variance, np.inf)
        chi_square /= self._estimate_remaining_variance()
        threshold = MIN_ADJUSTED_FRACTION * np.where(self._mark_nearby(), _NEARBY_CHI_SQUARE, _LEAD_CHI_SQUARE)
        candidates = np.flatnonzero(chi_square > threshold)

        is_normal = self._variance[candidates] >= (0 if self._scorer.is_normal else MIN_NORMAL_VARIANCE)
        normal = candidates[is_normal]
        normal = normal[np.argsort(-chi_square[normal].astype(np.float32), kind="stable")[:_TESTED_CANDIDATE_COUNT]]
        other = candidates[~is_normal]
        if len(untested := other[np.isnan(self._marginal_log_p[other])]):
            self._marginal_log_p[untested] = self._scorer.compute_single_log_p(self._window.take_variants(untested))
        return np.union1d(normal, other[self._marginal_log_p[other] < _MAX_MARGINAL_LOG_P])

    def _add_lead(self, lead: Lead, index: int, log_p: float) -> None:
        statistics = self._scorer.make_lead_covariance(lead.variant)
        covariance = self._window.compute_covariances(statistics, lead.name, self._caches)
        coordinates = self._take_covariances(np.array([index]))[:, 0]
        for coordinate, earlier in zip(coordinates, self._covariances, strict=True):
            covariance -= coordinate * earlier
        variance = statistics.variance
        norm = math.sqrt(max(variance - float(coordinates @ coordinates), 1e-6 * variance))
        covariance /= norm
        score = float(statistics.score - coordinates @ np.array(self._direction_scores)) / norm

        self._leads.append(lead)
        self._lead_indexes.append(index)
        self._lead_log_p.append(log_p)
        self._direction_scores.append(score)
        self._covariances.append(covariance)
        self._conditional_score -= covariance * score
        self._conditional_variance -= np.square(covariance)
        if self._is_rare[index] and log_p < _LEAD_LOG_P:
            self._is_near_rare_lead[max(0, index - _NEARBY_CANDIDATE_COUNT) : index + _NEARBY_CANDIDATE_COUNT] = True

    def _find_linked_indexes(self) -> Ints:
        covariances = np.array(self._covariances)
        # Row k of the inverse is the direction that lead k adds to all the other leads.
        unique_directions = np.linalg.pinv(covariances[:, self._lead_indexes])
        unique_directions /= np.linalg.norm(unique_directions, axis=1, keepdims=True)
        remaining_variance = np.maximum(self._conditional_variance, 1e-6 * self._variance) + 1e-12
        merit = np.zeros(len(self._window))  # a linked variant's chi-square, relative to its lead's
        for direction, index, log_p in zip(unique_directions, self._lead_indexes, self._lead_log_p, strict=True):
            covariance = direction @ covariances
            variance = remaining_variance + np.square(covariance)
            score = self._conditional_score + covariance * (direction @ self._direction_scores)
            chi_square = np.square(score) / variance
            r_squared = np.square(covariance) / variance
            relative = chi_square / max(chi_square[index], 1e-12)
            # The lead's p-value puts the deficit on the scale of the likelihood, which its chi-square may exaggerate.
            min_relative = _CHI_SQUARE_ALLOWANCE * (1 - _MAX_CHI_SQUARE_DEFICIT / min(-2 * log_p, chi_square[index]))
            is_rival = (relative > min_relative) & (chi_square > _RARE_LINKED_CHI_SQUARE)
            is_rare_tag = self._is_rare & (
                (r_squared > _RARE_LINKED_R_SQUARED) | (chi_square > _RARE_LINKED_CHI_SQUARE)
            )
            is_linked = (r_squared > _MIN_LINKED_R_SQUARED) & (is_rival | is_rare_tag)
            merit = np.where(is_linked, np.maximum(merit, relative + 1e-9), merit)
        parts = [np.array(self._lead_indexes)]
        for is_in_class, max_count in (
            (self._is_rare, _MAX_LINKED_RARE_COUNT),
            (~self._is_rare, _MAX_LINKED_COMMON_COUNT),
        ):
            linked = np.flatnonzero(is_in_class & (merit > 0))
            parts.append(linked[np.argsort(-merit[linked].astype(np.float32), kind="stable")[:max_count]])
        return np.unique(np.concatenate(parts))
