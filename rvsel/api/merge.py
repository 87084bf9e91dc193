"""`rvsel.merge`."""

from collections.abc import Sequence
from pathlib import Path

from rvsel.api.common import start_workers
from rvsel.results.output import Output
from rvsel.results.results import Results
from rvsel.results.summary import log_summary
from rvsel.settings.option import require_valid_usage
from rvsel.settings.run import Run
from rvsel.store.file import open_store
from rvsel.store.merge import iterate_merged_records, merge_metadata, sort_and_validate_stores


def merge(prefixes: Sequence[str | Path], out: str | Path | None = None, threads: int | None = None) -> Results:
    """Join the chunks of one run, or runs on different chromosomes, and repeat the post-processing.

    Parameters
    ----------
    prefixes
        The `out` of each part, or its .store file.
    out
        The prefix of the merged files. Without it, no file is written.
    threads
        The default is the number of CPUs allocated to the job, at most 8.
    """
    require_valid_usage(prefixes, "Give the prefixes of the runs to merge.")
    run = Run(out=None if out is None else str(out), threads=threads)
    stores = sort_and_validate_stores([open_store(prefix) for prefix in prefixes])
    with Output(run.out) as output, start_workers(run.threads) as workers:
        results = output.write(merge_metadata(stores), lambda _: iterate_merged_records(stores), workers)
    log_summary(results)
    return results
