"""`rvsel.export_scores` and `rvsel.merge_exports`."""

from collections.abc import Sequence
from pathlib import Path

from rvsel.api.common import make_analysis, start_workers
from rvsel.engine.scan import ProgressCallback
from rvsel.errors import DataError
from rvsel.exporting.run import log_export_summary, refuse_meta_analysis_options, run_export
from rvsel.genotypes.source import open_genotypes
from rvsel.score_files.archive import find_export
from rvsel.score_files.joining import join_archives, sort_and_validate_exports
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.option import require_valid_usage
from rvsel.settings.regions import Regions
from rvsel.settings.run import Model, Run
from rvsel.settings.scores import EXPORT_SUFFIX, Export
from rvsel.settings.traits import Traits


def merge_exports(prefixes: Sequence[str | Path], out: str | Path) -> Path:
    """Join the chunks or the chromosomes of one cohort's export into OUT.scores.zip, and return that path."""
    paths = []
    for prefix in prefixes:
        if (path := find_export(prefix)) is None:
            raise DataError(f"There is no {prefix}{EXPORT_SUFFIX}. Give the --out of each part of the export.")
        paths.append(path)
    require_valid_usage(paths, "Give the prefixes of the exports to merge.")
    destination = Path(f"{Run(out=str(out)).out}{EXPORT_SUFFIX}")
    log_export_summary(join_archives(sort_and_validate_exports(paths), destination, chunk=None), destination)
    return destination


def export_scores(
    export: Export,
    genotypes: Genotypes,
    traits: Traits,
    *settings: Regions | Filters | Model | Run,
    progress: ProgressCallback = lambda position, fraction: None,
) -> Path:
    """Write one cohort's score statistics to PREFIX.scores.zip, for a meta-analysis, and return that path.

    Parameters
    ----------
    export
        Its `min_cell` decides what the file reveals.
    genotypes, traits, settings, progress
        As in `scan`. `Run(out=PREFIX)` is required. Masks and frequency limits belong to the meta-analysis.

    Raises
    ------
    DataError, UsageError
        For bad data, and for bad settings.
    """
    refuse_meta_analysis_options(settings)
    analysis = make_analysis(export, genotypes, (traits, *settings))
    require_valid_usage(analysis.run.out, "Give --out, the prefix of PREFIX.scores.zip.")
    with open_genotypes(genotypes) as source, start_workers(analysis.run.threads) as workers:
        return run_export(analysis, source, workers, progress)
