"""`rvsel pset`."""

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.methods.base import BURDEN_COLUMNS, MethodResult, VariantSelection
from rvsel.methods.indicator_search import IndicatorSearchMethod
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.posterior import compute_posterior
from rvsel.selection.power_set import find_best_subset, get_max_variants
from rvsel.settings.methods import Pset


class PsetMethod(IndicatorSearchMethod):
    region_columns = (*BURDEN_COLUMNS, "log_p_region", "lambda", "score")

    def __init__(self, settings: Pset) -> None:
        super().__init__(settings)
        self._settings = settings
        self.rules = (None if settings.search == "exhaustive" else float(settings.lambda_),)

    def analyse_region(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> MethodResult:
        settings = self._settings
        candidates = statistics.candidates
        calibrator = calibrator.candidates
        if len(candidates) > get_max_variants(settings.combine, settings.search):
            raise RegionTooLargeError
        subset = find_best_subset(
            self._get_indicators(statistics),
            calibrator,
            combine=settings.combine,
            search=settings.search,
            lambda_=settings.lambda_,
            weighting=self._make_weighting(candidates),
        )
        return MethodResult(
            selections=[VariantSelection(subset.variant, subset.sign, {"score": subset.score})],
            posterior=compute_posterior(candidates, calibrator, is_provisional=self.flank is not None),
        )
