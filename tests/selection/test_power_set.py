import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rvsel import Pset
from tests.support.edge_cases import EDGE_CASES, ORDINARY_CASE, get_selection, parametrize_by_case
from tests.support.reference import selection as reference

COMBINE_RULES = ("sum", "asum", "cmc", "signed")
# Under these rules a variant is flipped if its marginal slope is negative and its p-value is at most this.
MAX_FLIP_P = {"asum": 0.1, "signed": 1}


class ReferenceSearch:
    """Searches patterns that have an entry for each candidate variant: 0 or 1, and for `signed` also -1.

    Each search returns the selection, as a list of (variant, sign), and its score.
    """

    def __init__(self, case, combine, scheme="none"):
        self._case = case
        self._combine = combine
        self._indicators = reference.compute_weighted_indicators(case, scheme)[:, case.candidates]
        self._variant_count = len(case.candidates)
        self._signs = np.array([self._choose_sign(column) for column in self._indicators.T])

    def search_exhaustively(self):
        values = (0, 1, -1) if self._combine == "signed" else (0, 1)
        patterns = sorted(itertools.product(values, repeat=self._variant_count), key=np.count_nonzero)
        best_pattern = patterns[reference.find_first_best(np.abs(self._score_patterns(patterns)))]
        return self._make_result(best_pattern, np.flatnonzero(best_pattern))

    def search_stepwise(self, is_backward, lambda_):
        initial_value = int(is_backward)
        min_unchanged_count = 1 if is_backward else 0  # a backward search leaves at least one variant
        pattern = np.full(self._variant_count, initial_value)
        toggled = []
        while len(unchanged := np.flatnonzero(pattern == initial_value)) > min_unchanged_count:
            neighbours = pattern ^ np.eye(self._variant_count, dtype=int)[unchanged]
            scores = np.abs(self._score_patterns(neighbours))
            gain = scores.max() - abs(self._score_patterns([pattern])[0])
            if pattern.any() and gain < lambda_ - reference.TIE_TOLERANCE:
                break
            best = unchanged[reference.find_first_best(scores)]
            pattern[best] ^= 1
            toggled.append(best)
        return self._make_result(pattern, np.flatnonzero(pattern) if is_backward else toggled)

    def _choose_sign(self, column):
        if self._combine not in MAX_FLIP_P:
            return 1
        fit = stats.linregress(column, self._case.residual)
        return -1 if fit.slope < 0 and fit.pvalue <= MAX_FLIP_P[self._combine] else 1

    def _score_patterns(self, patterns):
        case = self._case
        coefficients = (np.array(patterns) * self._signs).T
        if self._combine != "cmc":
            return reference.compute_correlations(case.residual, self._indicators @ coefficients)
        unions, scores = case.take_variants(case.candidates).compute_union_scores(coefficients)
        norms = np.linalg.norm(unions - unions.mean(axis=0), axis=0)
        return scores / np.linalg.norm(case.residual) / np.where(norms > 1e-6, norms, np.inf)

    def _make_result(self, pattern, order):
        [score] = self._score_patterns([pattern])
        selection = [(self._case.candidates[k], np.sign(score) * pattern[k] * self._signs[k]) for k in order]
        return selection, abs(score)


def assert_pset_result(case, expected, **settings):
    expected_selection, expected_score = expected
    results = case.run_analysis(Pset(screen=1, **settings))
    assert get_selection(results) == expected_selection
    assert results.regions["score"][0].as_py() == pytest.approx(expected_score)


@pytest.mark.parametrize("combine", COMBINE_RULES)
def test_dosages_match_enumeration(combine):
    case = truncate_for_enumeration(ORDINARY_CASE)
    case = replace(case, doses=case.doses * np.random.default_rng(0).integers(1, 9, case.doses.shape) / 8)
    reference_search = ReferenceSearch(case, combine)
    assert_pset_result(case, reference_search.search_exhaustively(), combine=combine)
    expected_backward = reference_search.search_stepwise(is_backward=True, lambda_=0)
    assert_pset_result(case, expected_backward, combine=combine, search="backward")


def truncate_for_enumeration(case):
    return case.take_variants(slice(7))


@parametrize_by_case
@pytest.mark.parametrize("combine", COMBINE_RULES)
def test_exhaustive_search_matches_enumeration(case, combine):
    case = truncate_for_enumeration(case)
    assert_pset_result(case, ReferenceSearch(case, combine).search_exhaustively(), combine=combine)


@parametrize_by_case
@pytest.mark.parametrize("combine", COMBINE_RULES)
@pytest.mark.parametrize("search", ["forward", "backward"])
def test_stepwise_search_matches_the_reference(case, combine, search):
    case = case.take_variants(slice(45))
    reference_search = ReferenceSearch(case, combine)
    for lambda_ in (0, 0.01):
        if combine == "signed" and search == "forward":
            steps, scores = reference.run_forward_selection(case, case.indicators, lambda_)
            expected = (steps, scores[-1])
        else:
            expected = reference_search.search_stepwise(is_backward=search == "backward", lambda_=lambda_)
        assert_pset_result(case, expected, combine=combine, search=search, lambda_=lambda_)


@pytest.mark.parametrize("scheme", ["beta", "madsen-browning", "lin-tang"])
@pytest.mark.parametrize("combine", ["sum", "asum", "signed"])
def test_sums_are_weighted(combine, scheme):
    case = truncate_for_enumeration(ORDINARY_CASE)
    reference_search = ReferenceSearch(case, combine, scheme)
    assert_pset_result(case, reference_search.search_exhaustively(), combine=combine, weights=scheme)
    expected_backward = reference_search.search_stepwise(is_backward=True, lambda_=0)
    assert_pset_result(case, expected_backward, combine=combine, weights=scheme, search="backward")


@pytest.mark.parametrize("combine", COMBINE_RULES)
def test_binary_trait_matches_enumeration(combine):
    case = truncate_for_enumeration(ORDINARY_CASE).make_binary(0.3)
    assert_pset_result(case, ReferenceSearch(case, combine).search_exhaustively(), combine=combine)


@pytest.mark.parametrize("combine", COMBINE_RULES)
def test_tie_goes_to_the_smaller_set(combine):
    case = ORDINARY_CASE.take_variants([0, 0])
    first_carrier = np.flatnonzero(case.doses[:, 1])[0]
    case.doses[first_carrier, 1] = 2  # the two variants have the same carriers, but are not duplicates
    assert len(get_selection(case.run_analysis(Pset(screen=1, combine=combine)))) == 1


@pytest.mark.parametrize("combine", COMBINE_RULES)
def test_oversized_region_reports_its_screening_p_value_and_no_selection(combine):
    row = EDGE_CASES["over 100 variants"].compute_row(Pset(screen=1, combine=combine))
    assert row["status"] == "too_large"
    assert row["selected"] is None
    assert row["score"] is None
    assert 0 < row["p_region"] == row["q_value"] < 1
