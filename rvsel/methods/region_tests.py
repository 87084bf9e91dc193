"""`rvsel test`."""

import contextlib

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.association.registry import REGION_TESTS
from rvsel.methods.base import BURDEN_COLUMNS, Method, MethodResult
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.settings.methods import RegionTests


class RegionTestsMethod(Method):
    selects_variants = False

    def __init__(self, settings: RegionTests) -> None:
        # The screen fills SKAT's column.
        self._tests_by_column = {f"log_p_{name}": REGION_TESTS[name] for name in settings.tests if name != "skat"}
        self._primary_test = REGION_TESTS[settings.tests[-1]]
        self.region_columns = tuple(
            column
            for p_column in self._tests_by_column
            for column in (BURDEN_COLUMNS if p_column in BURDEN_COLUMNS else (p_column,))
        )
        self.primary_p_column = f"log_p_{settings.tests[-1]}"
        self.needs_statistics = bool(self._tests_by_column)
        self.needs_sparsity = "spc" in settings.tests
        self.sparsity = settings.sparsity

    def analyse_region(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> MethodResult:
        region_values = {}
        for column, compute_log_p in self._tests_by_column.items():
            with contextlib.suppress(RegionTooLargeError):
                region_values[column] = compute_log_p(statistics, calibrator, context)
        return MethodResult(region_values=region_values, is_partial=len(region_values) < len(self._tests_by_column))

    def compute_primary_log_p(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> float:
        return self._primary_test(statistics, calibrator, context)
