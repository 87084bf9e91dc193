"""One pool of threads for a whole run. Results are returned in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from rvsel.core.cgroups import list_cpu_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_DEFAULT_THREADS = 8
_SCHEDULER_VARIABLES = ("SLURM_CPUS_PER_TASK", "NSLOTS", "LSB_DJOB_NUMPROC", "NCPUS", "PBS_NUM_PPN")


def get_default_thread_count() -> int:
    """Return the minimum of the CPU affinity and quota, the scheduler's allocation and `MAX_DEFAULT_THREADS`."""
    affinity_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    scheduler_counts = [int(os.environ[name]) for name in _SCHEDULER_VARIABLES if os.environ.get(name, "").isdecimal()]
    return max(1, min(affinity_count, MAX_DEFAULT_THREADS, *scheduler_counts, *list_cpu_quotas()))


class Workers:
    """Maps functions over streams. Chain maps from one thread; a task must never call `map` itself."""

    def __init__(self, thread_count: int = 1) -> None:
        self.thread_count = thread_count
        self._pool = ThreadPoolExecutor(thread_count) if thread_count > 1 else None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], backlog: int = 2) -> Iterator[Result]:
        """Yield `function` of each item in order, reading only a few `items` ahead, which bounds memory.

        While a slow task blocks the output, later tasks run until `backlog` results for each thread are pending.
        """
        if self._pool is None:
            yield from map(function, items)
            return
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self._pool.submit(function, item))
            while len(running) > 2 * self.thread_count:
                unfinished = [future for future in running if not future.done()]
                if running[0].done() or len(running) > backlog * self.thread_count:
                    yield running.popleft().result()
                elif len(unfinished) > self.thread_count:
                    wait(unfinished, return_when=FIRST_COMPLETED)
                else:
                    break
        while running:
            yield running.popleft().result()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
