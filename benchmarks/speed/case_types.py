"""A case of the benchmark, and its target."""

from dataclasses import dataclass

from benchmarks.speed.jobs import Job


@dataclass(frozen=True, kw_only=True)
class Target:
    """The limits that a case should meet. None is no limit."""

    min_speedup: float | None = None  # the baseline's time divided by the job's
    max_seconds: float | None = None
    max_megabytes: float | None = None
    max_memory_ratio: float | None = None  # the job's peak memory divided by the baseline's
    # The size of the job's export minus the baseline's, for each variant and each of `added_trait_count` traits.
    max_added_bytes: float | None = None
    added_trait_count: int = 1


@dataclass(frozen=True, kw_only=True)
class BenchmarkCase:
    name: str
    description: str
    job: Job
    baseline: Job | None = None  # a peer tool on the same work, or rvsel on other work
    read_baseline: Job | None = None  # only reads the job's input
    target: Target = Target()

    @property
    def compared_jobs(self) -> list[Job]:
        return [self.job, self.baseline] if self.baseline else [self.job]
