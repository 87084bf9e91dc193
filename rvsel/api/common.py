"""What the public calls share: their settings and their threads."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from rvsel.core.parallel import Workers, get_default_thread_count
from rvsel.settings.genotypes import Genotypes
from rvsel.settings.methods import MethodSettings
from rvsel.settings.option import require_valid_usage
from rvsel.settings.run import AnalysisSettings
from rvsel.settings.scores import Scores
from rvsel.settings.traits import Traits


@functools.cache
def _find_native_thread_pools() -> ThreadpoolController:
    """The controller knows only the libraries that are loaded, so it must not be created before numpy is imported."""
    return ThreadpoolController()


@contextmanager
def start_workers(thread_count: int | None) -> Iterator[Workers]:
    # Threads inside BLAS would exceed the job's allocation, and make sums depend on their number.
    with _find_native_thread_pools().limit(limits=1), Workers(thread_count or get_default_thread_count()) as workers:
        yield workers


def make_analysis(
    method: MethodSettings, source: Genotypes | Scores | None, settings: Sequence[Any]
) -> AnalysisSettings:
    """`source` is None for arrays in memory."""
    groups = {type(group).__name__.lower(): group for group in settings}
    require_valid_usage(
        len(groups) == len(settings) and groups.keys() <= {"traits", "regions", "filters", "model", "run"},
        "The further settings are Regions, Filters, Model and Run, each at most once.",
    )
    groups.setdefault("traits", Traits())
    if isinstance(source, Scores):
        return AnalysisSettings(method, None, scores=source, **groups)
    return AnalysisSettings(method, source, **groups)
