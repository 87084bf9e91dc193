"""The screen over a batch of regions, and the score statistics of the regions that need more."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.association.combined import compute_combined_log_p
from rvsel.association.skat import compute_normal_skat_log_p, compute_skat_log_p
from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.core.variants import Variants
from rvsel.numerics.random import derive_seed
from rvsel.scores.burdens import RegionMembers, compute_burden_variance, make_burdens, sum_weighted_values
from rvsel.scores.indicators import count_carriers
from rvsel.scores.scorer import RegionCalibrator, ScoreDesign, Scorer
from rvsel.scores.statistics import ScoreStatistics
from rvsel.scores.weights import compute_beta_weights
from rvsel.streaming.events import RegionBatch

MAX_REGION_VARIANTS = 30_000
# The batch kernel discards each covariance. For a larger region, computing it twice would cost too much.
_MAX_BATCH_KERNEL_VARIANTS = 3000
NUMERICAL_ERRORS = (ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True, kw_only=True)
class ScreenRule:
    """A region passes if the log p-value of SKAT, or that of the combination, is below `log_threshold`."""

    log_threshold: float
    is_combined: bool  # if not, the combination is SKAT alone
    reports_burden: bool

    @property
    def needs_burdens(self) -> bool:
        return self.is_combined or self.reports_burden


class ScreenResult(NamedTuple):
    """Each field is rows by scorers, or a scalar for one row and scorer. A value that was not computed is NaN."""

    log_p_skat: Floats
    log_p_combined: Floats  # equals `log_p_skat` unless the rule is combined
    passes: Bools  # False for NaN
    log_p_burden: Floats
    log_p_ultra_rare: Floats  # equals `log_p_burden` in a region without ultra-rare variants
    burden_score: Floats
    burden_variance: Floats

    def get_cell(self, row_index: int | Ints | slice, scorer_index: int) -> "ScreenResult":
        return ScreenResult._make(values[row_index, scorer_index] for values in self)


@dataclass(frozen=True)
class ScreenedRegion:
    """One region and one trait, with its calibrated p-values."""

    statistics: ScoreStatistics
    calibrator: RegionCalibrator
    result: ScreenResult
    seed: int

    @property
    def log_p_skat(self) -> float:
        return float(self.result.log_p_skat)


class BatchScreen:
    """A row is one region under one mask. An instance serves one thread, and any scorers of the batch's samples."""

    def __init__(self, batch: RegionBatch, seed: int, rule: ScreenRule) -> None:
        self._batch = batch
        self._seed = seed
        self._rule = rule
        self.variant_counts: Ints = np.diff(batch.offsets)
        self.is_testable: Bools = (self.variant_counts > 0) & (self.variant_counts <= MAX_REGION_VARIANTS)
        self._cached_row: int | None = None
        self._cached_regions: dict[ScoreDesign, object] = {}

    def screen_rows(self, scorers: list[Scorer], rows: Ints | None = None) -> ScreenResult:
        """Screen `rows` (by default all) under each of `scorers`, with SKAT's scores taken as normal.

        A cell is final unless its `log_p_skat` is NaN, or is below `MAX_CALIBRATED_LOG_P` for a scorer that is not
        normal. `screen_region` completes such a cell, and can only raise its p-values.
        """
        rows = np.arange(len(self._batch)) if rows is None else rows
        variants = self._batch.variants
        regions = self.regions.take_regions(rows)
        is_in_kernel = self.variant_counts[rows] <= _MAX_BATCH_KERNEL_VARIANTS
        regions = regions._replace(stop=np.where(is_in_kernel, regions.stop, regions.first))
        burdens = regions.take_regions(slice(0))
        if self._rule.needs_burdens:
            burdens = self._burdens.take_regions(np.concatenate([rows, rows + len(self._batch)]))
        indexes_by_design: dict[ScoreDesign, list[int]] = {}
        for index, scorer in enumerate(scorers):
            indexes_by_design.setdefault(scorer.design, []).append(index)
        log_p_skat = np.empty((len(rows), len(scorers)))
        burden_values = np.full((4, *log_p_skat.shape), np.nan)
        for indexes in indexes_by_design.values():
            scores = np.stack([scorers[index].compute_scores(variants) for index in indexes])
            first = scorers[indexes[0]]
            log_p_skat[:, indexes], variance = first.compute_batch_statistics(variants, scores, regions, burdens)
            if self._rule.needs_burdens:
                for index, score in zip(indexes, scores, strict=True):
                    burden_values[:, :, index] = _test_burdens(variants, burdens, scorers[index], score, variance)
        return self._make_result(log_p_skat, burden_values)

    def screen_region(
        self, row: int, scorer: Scorer, *seed_names: object, initial: ScreenResult | None = None
    ) -> ScreenedRegion:
        """Compute the statistics of `row` under `scorer`, and its final result.

        `initial` is the cell of `screen_rows`, if it is known. The seed depends on the run's seed, the region's name
        and `seed_names`.
        """
        statistics, calibrator = scorer.score_region(self._get_region(row, scorer))
        seed = derive_seed(self._seed, self._batch.name[row].as_py(), *seed_names)
        result = initial
        if result is None or math.isnan(result.log_p_skat):
            result = self._screen_statistics(row, scorer, statistics)
        if math.isnan(result.log_p_skat):
            raise FloatingPointError("the SKAT tail did not converge")
        log_p_skat = compute_skat_log_p(statistics, calibrator, seed, float(result.log_p_skat))
        if log_p_skat != result.log_p_skat:
            burden_values = [result.log_p_burden, result.log_p_ultra_rare, result.burden_score, result.burden_variance]
            result = self._make_single_result(log_p_skat, np.array(burden_values))
        return ScreenedRegion(statistics, calibrator, result, seed)

    def estimate_burden_effects(self, scorer: Scorer, score: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return each row's burden effect and standard error, given its `burden_score` and `burden_variance`."""
        return scorer.estimate_burden_effects(self._batch.variants, self._burdens, score, variance)

    def get_members(self, row: int) -> Ints:
        """Return the indexes of the row's variants in the batch."""
        return self._batch.members[self._get_entries(row)]

    @lazy_property
    def regions(self) -> RegionMembers:
        batch = self._batch
        weights = compute_beta_weights(batch.variants.maf)[batch.members] if batch.weights is None else batch.weights
        return RegionMembers(first=batch.offsets[:-1], stop=batch.offsets[1:], variant=batch.members, weight=weights)

    @lazy_property
    def _burdens(self) -> RegionMembers:
        variants = self._batch.variants
        dose_sums = count_carriers(variants.carriers)[1] if variants.pooled is None else variants.pooled.dose_sum
        return make_burdens(self.regions, dose_sums)

    def _screen_statistics(self, row: int, scorer: Scorer, statistics: ScoreStatistics) -> ScreenResult:
        """Return the cell of `screen_rows` for a region that the batch kernel did not test."""
        burden_values = np.full((4, 1), np.nan)
        if self._rule.needs_burdens:
            summary = statistics.variants
            members = RegionMembers(np.array([0]), np.array([len(summary)]), np.arange(len(summary)), summary.weights)
            burdens = make_burdens(members, summary.dose_sums)
            variance = np.array([compute_burden_variance(burdens, index, summary.covariance) for index in range(2)])
            variants = self._batch.variants.take(self.get_members(row))
            burden_values = _test_burdens(variants, burdens, scorer, statistics.scores, variance)
        return self._make_single_result(compute_normal_skat_log_p(statistics), burden_values)

    def _make_single_result(self, log_p_skat: float, burden_values: Floats) -> ScreenResult:
        return self._make_result(np.array([[log_p_skat]]), burden_values.reshape(-1, 1, 1)).get_cell(0, 0)

    def _make_result(self, log_p_skat: Floats, burden_values: Floats) -> ScreenResult:
        """`burden_values` stacks the last four fields of the result."""
        log_p_combined = log_p_skat
        if self._rule.is_combined:
            log_p_combined = compute_combined_log_p(np.stack([log_p_skat, *burden_values[:2]]))
        passes = np.minimum(log_p_skat, log_p_combined) < self._rule.log_threshold
        return ScreenResult(log_p_skat, log_p_combined, passes, *burden_values)

    def _get_entries(self, row: int) -> slice:
        return slice(self._batch.offsets[row], self._batch.offsets[row + 1])

    def _get_region(self, row: int, scorer: Scorer) -> object:
        """Consecutive calls with the same `row` and design reuse the covariance and its decompositions."""
        design = scorer.design
        if row == self._cached_row and design in self._cached_regions:
            return self._cached_regions[design]
        batch = self._batch
        custom_weights = None if batch.weights is None else batch.weights[self._get_entries(row)]
        # Each binary trait has a design of its own, so only the shared design is worth keeping beside the latest.
        self._cached_regions = {
            cached_design: region
            for cached_design, region in self._cached_regions.items()
            if row == self._cached_row and cached_design.has_unit_variance
        }
        self._cached_row = row
        region = scorer.make_region(batch.variants, self.get_members(row), custom_weights)
        self._cached_regions[design] = region
        return region


def _test_burdens(
    variants: Variants, burdens: RegionMembers, scorer: Scorer, variant_scores: Floats, variance: Floats
) -> Floats:
    """Return the last four fields of `ScreenResult`, by regions. `burdens` are ordered as by `make_burdens`."""
    score = sum_weighted_values(burdens, variant_scores)
    log_p, ultra_rare_log_p = scorer.compute_burdens_log_p(variants, burdens, score, variance).reshape(2, -1)
    region_count = len(log_p)
    ultra_rare_log_p = np.where(variance[region_count:] > 0, ultra_rare_log_p, log_p)
    return np.array([log_p, ultra_rare_log_p, score[:region_count], variance[:region_count]])
