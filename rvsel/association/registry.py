"""The region tests, by their name in `--tests`."""

from collections.abc import Callable

from rvsel.association.acat import compute_acato_log_p, compute_acatv_log_p
from rvsel.association.base import RegionContext
from rvsel.association.burden import compute_burden_log_p, compute_cast_log_p, compute_collapse_log_p
from rvsel.association.skato import compute_skato_log_p
from rvsel.association.spc import compute_spc_log_p
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics

# Returns the natural logarithm of a calibrated p-value, or raises `RegionTooLargeError`.
RegionTest = Callable[[ScoreStatistics, Calibrator, RegionContext], float]


def _get_skat_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    return context.log_p_skat


REGION_TESTS: dict[str, RegionTest] = {
    "skat": _get_skat_log_p,
    "skato": compute_skato_log_p,
    "burden": compute_burden_log_p,
    "cast": compute_cast_log_p,
    "collapse": compute_collapse_log_p,
    "spc": compute_spc_log_p,
    "acatv": compute_acatv_log_p,
    "acato": compute_acato_log_p,
}
