"""Score statistics from a region's genotypes."""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.core.lazy import lazy_property
from rvsel.models.base import NullModel
from rvsel.models.design import Design
from rvsel.models.products import compute_cross_products, compute_score_covariance
from rvsel.scores.duplicates import find_first_duplicates
from rvsel.scores.indicators import count_carriers, make_carrier_indicators
from rvsel.scores.missing_contrasts import shrink_contrasts
from rvsel.scores.statistics import IndicatorStatistics, IndicatorSummary, ScoreStatistics, VariantSummary


@dataclass(frozen=True, eq=False)
class GenotypeRegion:
    """A region's carriers under one design. It serves every null model that has this design."""

    carriers: Carriers
    design: Design
    summary: VariantSummary

    def __len__(self) -> int:
        return len(self.summary)

    @property
    def candidates(self) -> "GenotypeRegion":
        """The region of the variants `summary.candidate_indexes`."""
        return self if self.summary.has_only_candidates else self._candidate_subset

    @lazy_property
    def indicators(self) -> Carriers:
        return make_carrier_indicators(self.carriers, self.design.sample_count)

    @lazy_property
    def indicator_summary(self) -> IndicatorSummary:
        sample_count = self.design.sample_count
        covariance = self.design.compute_covariance(self.indicators)
        scaled_means = self.indicators.mean_dose[:, None] * math.sqrt(sample_count)
        if self.design.whitening is not None:
            intercept = self.design.whiten_values(np.ones((sample_count, 1)))
            indicators = self.design.whiten_carriers(self.indicators)
            unit_intercept = intercept / np.linalg.norm(intercept)
            centered_products = compute_score_covariance(indicators, np.ones(sample_count), unit_intercept)
        elif self.design.has_unit_variance:
            centered_products = covariance._replace(low_rank=scaled_means)
        else:
            members = np.arange(len(self))
            centered_products = compute_cross_products(self.indicators, members, np.ones(sample_count), scaled_means)
        return IndicatorSummary(
            covariance=covariance,
            centered_products=centered_products,
            carrier_counts=np.diff(self.indicators.start),
            sample_count=sample_count,
        )

    def compute_statistics(self, model: NullModel) -> ScoreStatistics:
        """Return the score statistics, without `candidate_indicators`."""
        return ScoreStatistics(model.compute_scores(self.carriers), self.summary)

    def compute_indicator_statistics(self, model: NullModel) -> IndicatorStatistics:
        scores = model.compute_scores(self.indicators)
        if len(self.carriers.missing_sample):
            scores = shrink_contrasts(
                scores, self.indicators, self.indicator_summary.covariance, model.residual_moments
            )
        return IndicatorStatistics(
            scores=scores,
            variants=self.indicator_summary,
            residual_norm=model.residual_norm,
            max_absolute_residual=model.max_absolute_residual,
        )

    def add_candidate_indicators(self, statistics: ScoreStatistics, model: NullModel) -> ScoreStatistics:
        """Return `statistics` with its `candidate_indicators`, which cost a second covariance."""
        return ScoreStatistics(statistics.scores, self.summary, self.candidates.compute_indicator_statistics(model))

    @lazy_property
    def _candidate_subset(self) -> "GenotypeRegion":
        carriers = take_carriers(self.carriers, self.summary.candidate_indexes)
        return GenotypeRegion(carriers, self.design, self.summary.candidates)


def make_genotype_region(
    carriers: Carriers, maf: Floats, design: Design, custom_weights: Floats | None = None
) -> GenotypeRegion:
    """Compute the covariance of a region's scores under `design`.

    Parameters
    ----------
    carriers
        The variants' minor allele doses, in the samples of `design`.
    maf, custom_weights
        Each variant's minor allele frequency, and the user's weight for it.
    design
        That of the null models to be applied.
    """
    carrier_counts, dose_sums = count_carriers(carriers)
    summary = VariantSummary(
        covariance=design.compute_covariance(carriers),
        sample_count=design.sample_count,
        mean_residual_variance=design.mean_variance,
        maf=maf,
        dose_sums=dose_sums,
        carrier_counts=carrier_counts,
        first_duplicate=find_first_duplicates(carriers),
        group_sizes=np.ones(len(maf), np.int64),
        custom_weights=custom_weights,
    )
    return GenotypeRegion(carriers, design, summary)
