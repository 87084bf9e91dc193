"""`rvsel.scan`."""

from rvsel.api.common import make_analysis, start_workers
from rvsel.engine.inputs import open_inputs
from rvsel.engine.scan import ProgressCallback, Scan
from rvsel.results.output import Output
from rvsel.results.results import Results
from rvsel.results.summary import log_summary
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import MethodSettings
from rvsel.settings.regions import Regions
from rvsel.settings.run import Model, Run
from rvsel.settings.scores import Scores
from rvsel.settings.traits import Traits


def scan(
    method: MethodSettings,
    genotypes: Genotypes | Scores,
    traits: Traits,
    *settings: Regions | Filters | Model | Run,
    progress: ProgressCallback = lambda position, fraction: None,
) -> Results:
    """Analyse files. With `Run(out=...)`, also write the files that the command line writes.

    Parameters
    ----------
    method
        `Forward`, `Ccrs`, `Pset` or `RegionTests`.
    genotypes, traits
        The input files. With `Scores` in place of `Genotypes`, `traits` only chooses among the cohorts' traits.
    settings
        Any of `Regions`, `Filters`, `Model` and `Run`, in any order.
    progress
        Called with the last position read, as text, and the fraction of the input that is done, or None.

    Raises
    ------
    DataError, UsageError
        For bad data, and for bad settings.
    """
    analysis = make_analysis(method, genotypes, (traits, *settings))
    run = analysis.run
    with Output(run.out) as output, open_inputs(analysis) as inputs, start_workers(run.threads) as workers:
        engine = Scan(analysis, inputs, workers)
        metadata = engine.build_metadata()
        results = output.write(
            metadata,
            lambda after: engine.iterate_records(after, progress),
            workers,
            run.resume,
            engine.make_last_record,
        )
    log_summary(results)
    return results
