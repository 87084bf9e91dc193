"""The interface between the engine and a method. Columns are keyed by their stored names in the column registry."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from rvsel.association.base import RegionContext
from rvsel.core.arrays import Floats, Ints
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.posterior import Posterior
from rvsel.selection.forward import ForwardSearch

SelectionRule = float | str | None  # a lambda, the name of another rule, or None for a method without rules

# The engine fills these for a method that lists them, in every row that it can test.
BURDEN_COLUMNS = ("log_p_burden", "beta_burden", "se_burden")
# The engine fills these from the posterior of every method that selects.
POSTERIOR_COLUMNS = ("log10_bf", "data_sign", "beta_joint", "se_joint")


@dataclass(frozen=True)
class VariantSelection:
    """The selection under one rule, in order of entry. `variant` indexes the region's candidates."""

    variant: Ints
    sign: Ints
    region_values: dict[str, float] = field(default_factory=dict)  # of this rule's row only


@dataclass(frozen=True, kw_only=True)
class MethodResult:
    region_values: dict[str, float] = field(default_factory=dict)  # of the rows of all rules
    selections: list[VariantSelection] = field(default_factory=list)  # one for each rule, if the method selects
    posterior: Posterior | None = None  # if the method selects
    candidate_values: dict[str, Floats] = field(default_factory=dict)
    search: ForwardSearch | None = None  # if the method has a forward path
    is_partial: bool = False  # the region was too large for some of the columns


class Method(ABC):
    """A subclass overrides the attributes that differ, on the class or in its constructor."""

    primary_p_column = "log_p_skat"  # the source of the q-values. If it is "log_p_region", the screen fills it
    screen_threshold = 1.0  # only a region with a smaller p-value in the screen is analysed; 1 passes all
    screen_test = "skat"  # the value of --screen-test
    selects_variants = True
    flank: int | None = None  # of locus fine-mapping; None if each region is analysed alone
    region_columns: tuple[str, ...] = ()
    candidate_columns: tuple[str, ...] = ()
    rules: tuple[SelectionRule, ...] = (None,)  # each region has a row for each
    has_provisional_selection = False  # whether post-processing may cut a selection to a prefix
    needs_statistics = True  # False if the screen's p-value is all that the method reports
    needs_indicators = False  # `ScoreStatistics.candidate_indicators`
    needs_custom_weights = False
    needs_sparsity = False  # `RegionContext.sparsity`
    sparsity: float | None = None  # the user's; otherwise it is chosen by cross-validation

    @abstractmethod
    def analyse_region(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> MethodResult:
        """Analyse a region that passed the screen, or raise `RegionTooLargeError`.

        A method that selects is called only for a region that has a candidate.
        """

    def compute_primary_log_p(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> float:
        """Return only `primary_p_column`, for a permuted trait. `statistics` has no indicators.

        It is not called if the screen fills that column.
        """
        raise NotImplementedError

    def get_rule_values(self, rule: SelectionRule) -> dict[str, float]:
        """Return the values that every row of `rule` has, even if its region fails the screen."""
        return {}
