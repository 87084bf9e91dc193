"""The method of each class of settings."""

from rvsel.methods.base import Method
from rvsel.settings.methods import Ccrs, Forward, MethodSettings, Pset, RegionTests


def make_method(settings: MethodSettings) -> Method:
    """Only the chosen method is imported, because each import adds to the start-up time."""
    match settings:
        case Forward():
            from rvsel.methods.forward import ForwardMethod

            return ForwardMethod(settings)
        case Ccrs():
            from rvsel.methods.ccrs import CcrsMethod

            return CcrsMethod(settings)
        case Pset():
            from rvsel.methods.pset import PsetMethod

            return PsetMethod(settings)
        case RegionTests():
            from rvsel.methods.region_tests import RegionTestsMethod

            return RegionTestsMethod(settings)
    raise TypeError(f"The method must be Forward, Ccrs, Pset or RegionTests, not {type(settings).__name__}.")
