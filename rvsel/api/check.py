"""`rvsel.check_inputs`."""

from rvsel.api.common import make_analysis, start_workers
from rvsel.engine.check import check_analysis
from rvsel.engine.check_report import CheckReport
from rvsel.engine.inputs import open_inputs
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import MethodSettings
from rvsel.settings.regions import Regions
from rvsel.settings.run import Model, Run
from rvsel.settings.scores import Scores
from rvsel.settings.traits import Traits


def check_inputs(
    method: MethodSettings, genotypes: Genotypes | Scores, traits: Traits, *settings: Regions | Filters | Model | Run
) -> CheckReport:
    """Take the arguments of `scan`, and report in seconds what matches. Raise the errors that the scan would."""
    analysis = make_analysis(method, genotypes, (traits, *settings))
    with open_inputs(analysis) as inputs, start_workers(1) as workers:
        return check_analysis(analysis, inputs, workers)
