"""What `rvsel forward` and `rvsel pset` share: a search on weighted carrier indicators, with a lambda."""

from rvsel.methods.base import POSTERIOR_COLUMNS, Method, SelectionRule
from rvsel.scores.statistics import IndicatorStatistics, ScoreStatistics
from rvsel.scores.weights import compute_beta_weights, compute_madsen_browning_weights
from rvsel.selection.forward import EQUAL_WEIGHTS, Weighting
from rvsel.settings.methods import Forward, Pset


class IndicatorSearchMethod(Method):
    primary_p_column = "log_p_region"
    candidate_columns: tuple[str, ...] = POSTERIOR_COLUMNS
    needs_indicators = True

    def __init__(self, settings: Forward | Pset) -> None:
        self.screen_threshold = settings.screen
        self.screen_test = settings.screen_test
        self.flank = settings.locus_flank
        self.needs_custom_weights = settings.weights == "own"
        self._weighting_scheme = settings.weights

    def get_rule_values(self, rule: SelectionRule) -> dict[str, float]:
        return {"lambda": rule} if isinstance(rule, float) else {}

    def _get_indicators(self, statistics: ScoreStatistics) -> IndicatorStatistics:
        assert statistics.candidate_indicators is not None, "the method sets `needs_indicators`"
        return statistics.candidate_indicators

    def _make_weighting(self, candidates: ScoreStatistics) -> Weighting:
        match self._weighting_scheme:
            case "beta":
                return Weighting(compute_beta_weights(candidates.variants.maf))
            case "madsen-browning":
                return Weighting(compute_madsen_browning_weights(candidates.variants.maf))
            case "own":
                return Weighting(candidates.variants.custom_weights)
            case "lin-tang":
                return Weighting(is_fitted=True)
        return EQUAL_WEIGHTS
