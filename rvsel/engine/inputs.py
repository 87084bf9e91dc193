"""Open and prepare a run's genotypes, or the scores that replace them. A run imports only what it uses."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias

from rvsel.core.parallel import Workers
from rvsel.engine.setup import PreparedScan, prepare_scan
from rvsel.genotypes.source import GenotypeSource, open_genotypes
from rvsel.settings.run import AnalysisSettings

if TYPE_CHECKING:
    from rvsel.meta.inputs import ScoreInputs

OpenInputs: TypeAlias = "GenotypeSource | ScoreInputs"


def open_inputs(analysis: AnalysisSettings) -> AbstractContextManager[OpenInputs]:
    if analysis.genotypes is not None:
        return open_genotypes(analysis.genotypes)
    from rvsel.meta.inputs import open_scores

    return open_scores(analysis)


def prepare_inputs(
    analysis: AnalysisSettings, inputs: OpenInputs, workers: Workers, timeout_seconds: float | None = None
) -> PreparedScan:
    """Read and match every input but the variants, and fit the null models.

    With `timeout_seconds`, each pass of the stream over the variants stops after that time, and reads no flanks.
    """
    if (feature_path := analysis.method.feature_path) is not None:
        from rvsel.site_tables.features import check_feature_file

        check_feature_file(feature_path)
    if isinstance(inputs, GenotypeSource):
        return prepare_scan(analysis, inputs, workers, timeout_seconds)
    from rvsel.engine.meta_setup import prepare_meta_analysis

    return prepare_meta_analysis(analysis, inputs, workers, timeout_seconds)
