"""What the engine asks of a trait: its score statistics for any variants, from genotypes or from exported scores."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.variants import Variants
from rvsel.scores.burdens import RegionMembers
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.single_variants import Directions
from rvsel.scores.statistics import ScoreStatistics


class ScoreDesign(Protocol):
    """Scorers whose design is the same object have the same covariance of scores."""

    @property
    def sample_count(self) -> int: ...

    @property
    def mean_variance(self) -> float:
        """Of the samples' residuals."""

    @property
    def has_unit_variance(self) -> bool: ...


class RegionCalibrator(Calibrator, Protocol):
    """A `Calibrator` with what the engine needs to describe the region's variants."""

    @property
    def candidates(self) -> "RegionCalibrator": ...

    @property
    def effect_scale(self) -> float:
        """The factor that converts an effect on the scores' scale to the units of `beta`."""

    def refit_baseline(self) -> "tuple[ScoreStatistics, RegionCalibrator] | None": ...

    def add_candidate_indicators(self, statistics: ScoreStatistics) -> ScoreStatistics:
        """Return the region's `statistics` with their `candidate_indicators`."""

    def estimate_effects(self) -> dict[str, np.ndarray]:
        """Return the single-variant columns of the variants table, by stored name."""


class LeadCovariance(Protocol):
    """One variant's score, and its covariance with the scores of other variants."""

    @property
    def score(self) -> float: ...

    @property
    def variance(self) -> float: ...

    def compute_covariances(self, variants: Variants) -> Floats: ...

    def compute_block_covariances(self, block: CandidateBlock) -> Floats: ...


class Scorer(Protocol):
    """One trait under one null model. It is immutable, and any thread may use it.

    `RegionMembers` index the `variants` that accompany them. P-values are natural logarithms.
    """

    @property
    def design(self) -> ScoreDesign: ...

    @property
    def is_normal(self) -> bool:
        """Whether the scores may be taken as normal, however few the carriers."""

    def __hash__(self) -> int: ...

    def estimate_remaining_variance(self, chi_square: float) -> float:
        """Return the factor by which variants with this joint `chi_square` reduce the residual variance."""

    def add_leads(self, leads: Sequence[Variants]) -> Self:
        """Return the scorer that is conditioned on `leads`, each of which has one variant."""

    def compute_scores(self, variants: Variants) -> Floats: ...

    def compute_single_log_p(self, variants: Variants, conditioning: Directions | None = None) -> Floats:
        """Return each variant's calibrated two-sided log p-value, given `conditioning`."""

    def make_lead_covariance(self, lead: Variants) -> LeadCovariance:
        """`lead` has one variant."""

    def score_candidates(
        self, block: CandidateBlock, scorers: Sequence[Any], conditioned_count: int
    ) -> Iterator[tuple[Floats, Floats32]]:
        """Yield the candidates' scores under each of `scorers`, and upper bounds on their variances.

        `scorers` have the class and the samples of this one, and adjust for the `conditioned_count` variants of
        --condition.
        """

    def compute_batch_statistics(
        self, variants: Variants, scores: Floats, regions: RegionMembers, burdens: RegionMembers
    ) -> tuple[Floats, Floats]:
        """Return the result of `batch_skat.compute_batch_statistics`, for `scores` of traits with this design."""

    def compute_burdens_log_p(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> Floats:
        """Return the result of `burdens.compute_burdens_log_p`."""

    def estimate_burden_effects(
        self, variants: Variants, burdens: RegionMembers, score: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        """Return the result of `burden_effects.estimate_burden_effects`."""

    def make_region(self, variants: Variants, members: Ints, custom_weights: Floats | None = None) -> Any:
        """Return the covariance of the variants `members`, for `score_region` of any scorer with this design."""

    def score_region(self, region: Any) -> tuple[ScoreStatistics, RegionCalibrator]:
        """Return the statistics of a result of `make_region`, without `candidate_indicators`."""

    def rescore_region(self, calibrator: Any) -> tuple[ScoreStatistics, RegionCalibrator]:
        """Return the statistics of the variants of another scorer's `calibrator`, in the same order."""
