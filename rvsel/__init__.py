"""Select the rare variants that drive a gene's association, and the direction of each."""

import importlib
from typing import TYPE_CHECKING, Any

from rvsel._version import __version__ as __version__
from rvsel.errors import DataError, RvselError, UsageError
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.kinship import Kinship
from rvsel.settings.methods import Ccrs, Forward, Pset, RegionTests
from rvsel.settings.regions import Regions
from rvsel.settings.report import Report
from rvsel.settings.run import Model, Run
from rvsel.settings.scores import Export, Scores
from rvsel.settings.simulation import Simulation
from rvsel.settings.traits import Traits

if TYPE_CHECKING:
    from rvsel.api.check import check_inputs
    from rvsel.api.export import export_scores, merge_exports
    from rvsel.api.kinship import find_relatives
    from rvsel.api.merge import merge
    from rvsel.api.region import analyse_region
    from rvsel.api.scan import scan
    from rvsel.precompile import compile_kernels
    from rvsel.reporting.build import report
    from rvsel.results.results import Results, open_results
    from rvsel.simulation.run import simulate

__all__ = [
    "Ccrs",
    "DataError",
    "Export",
    "Filters",
    "Forward",
    "Genotypes",
    "Kinship",
    "Model",
    "Pset",
    "RegionTests",
    "Regions",
    "Report",
    "Results",
    "Run",
    "RvselError",
    "Scores",
    "Simulation",
    "Traits",
    "UsageError",
    "analyse_region",
    "check_inputs",
    "compile_kernels",
    "export_scores",
    "find_relatives",
    "merge",
    "merge_exports",
    "open_results",
    "report",
    "scan",
    "simulate",
]

# These import numpy and numba, which `rvsel --help` must not wait for.
_LAZY_MODULES = {
    "scan": "api.scan",
    "merge": "api.merge",
    "export_scores": "api.export",
    "merge_exports": "api.export",
    "analyse_region": "api.region",
    "check_inputs": "api.check",
    "find_relatives": "api.kinship",
    "Results": "results.results",
    "open_results": "results.results",
    "report": "reporting.build",
    "simulate": "simulation.run",
    "compile_kernels": "precompile",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'rvsel' has no attribute '{name}'")
    return getattr(importlib.import_module(f"rvsel.{_LAZY_MODULES[name]}"), name)
