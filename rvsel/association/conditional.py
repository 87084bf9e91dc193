"""SKAT without one variant, and SKAT given the selected variants."""

from typing import NamedTuple, Self

import numpy as np

from rvsel.association.skat import compute_normal_skat_log_p
from rvsel.core.arrays import Floats, Ints
from rvsel.numerics.chi2_mixture import compute_mixture_log_tail
from rvsel.numerics.covariance import Covariance, apply_weights
from rvsel.numerics.tridiagonal import compute_spectrum
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.conditioning import condition_scores
from rvsel.scores.statistics import ScoreStatistics

# Each test costs as much as the screen, so a region gets this many divided by its number of variants, and at least 2.
_VARIANT_TEST_BUDGET = 30_000
_MAX_CONDITIONING_VARIANTS = 100


class SelectionTests(NamedTuple):
    """Each array has an entry for each selected candidate, in the order of the selection. It is NaN if not computed."""

    log_p_without: Floats
    log_p_given_selected: Floats  # given this candidate and those before it


class ConditionalTests:
    """The conditional tests of one region. Each array has an entry for each of its variants.

    For a trait that is not normal they are approximate: their logarithms are multiplied by `log_p_shrinkage`, the
    factor that calibration applied to the whole region.
    """

    def __init__(
        self, *, scores: Floats, covariance: Covariance, weights: Floats, first_duplicate: Ints, log_p_shrinkage: float
    ) -> None:
        self._scores = scores
        self._covariance = covariance
        self._weights = weights
        self._first_duplicate = first_duplicate
        self._log_p_shrinkage = log_p_shrinkage
        self._log_p_without: dict[int, float] = {}

    @classmethod
    def from_statistics(cls, statistics: ScoreStatistics, calibrator: Calibrator, log_p_skat: float) -> Self:
        """`log_p_skat` is the region's calibrated SKAT log p-value."""
        return cls(
            scores=statistics.scores,
            covariance=statistics.variants.covariance,
            weights=statistics.variants.weights,
            first_duplicate=statistics.variants.first_duplicate,
            log_p_shrinkage=compute_log_p_shrinkage(statistics, calibrator, log_p_skat),
        )

    def test_selection(self, indexes: Ints, is_provisional: bool = False) -> SelectionTests:
        """Test the selection whose first variants are `indexes`. If it `is_provisional`, test its prefixes too."""
        tests = SelectionTests(*np.full((2, len(indexes)), np.nan))
        max_test_count = max(2, _VARIANT_TEST_BUDGET // len(self._scores))
        for k, index in enumerate(indexes[:max_test_count].tolist()):
            tests.log_p_without[k] = self.compute_log_p_without(index)
        prefix_lengths = [len(indexes)]
        if is_provisional:
            prefix_lengths += range(1, min(len(indexes), max_test_count))
        for length in prefix_lengths:
            if length <= _MAX_CONDITIONING_VARIANTS:
                tests.log_p_given_selected[length - 1] = self.compute_log_p_given(indexes[:length])
        return tests

    def compute_log_p_without(self, index: int) -> float:
        """Test the region without the duplicate group whose first variant is `index`."""
        if index not in self._log_p_without:
            weights = self._weights * (self._first_duplicate != index)
            self._log_p_without[index] = self._compute_log_p(self._covariance, self._scores, weights)
        return self._log_p_without[index]

    def compute_log_p_given(self, indexes: Ints) -> float:
        """Test the other variants, with the variants `indexes` as covariates. Selection biases the result upwards."""
        covariance, scores = condition_scores(self._covariance, self._scores, indexes)
        is_remaining = np.ones(len(scores))
        is_remaining[indexes] = 0
        return self._compute_log_p(covariance, scores, self._weights * is_remaining[self._first_duplicate])

    def _compute_log_p(self, covariance: Covariance, scores: Floats, weights: Floats) -> float:
        distribution = compute_spectrum(apply_weights(covariance, weights))
        return self._log_p_shrinkage * compute_mixture_log_tail(distribution, float(np.square(weights * scores).sum()))


def compute_log_p_shrinkage(statistics: ScoreStatistics, calibrator: Calibrator, log_p_skat: float) -> float:
    """Return the ratio of the calibrated `log_p_skat` to the normal one, up to 1."""
    normal_log_p = log_p_skat if calibrator.is_normal else compute_normal_skat_log_p(statistics)
    return log_p_skat / normal_log_p if normal_log_p < log_p_skat else 1.0
