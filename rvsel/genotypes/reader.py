"""The interface of a reader of one genotype file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from rvsel.core.intervals import IntervalSet
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.workload import Workload


class GenotypeReader(ABC):
    """Reads one file of one format.

    Each format's module has a function `open_reader(path, settings, expected_samples)` that returns its reader.
    `expected_samples` are those of the run's first file, or None for that file: see `deduplicate_samples`.
    """

    path: str
    paths: tuple[str, ...]  # the input files to record in the run's metadata
    samples: Samples
    header: str = ""  # meta-information lines in VCF syntax
    is_stream: bool = False
    has_dosages: bool = False
    warnings: tuple[str, ...] = ()  # each completes a sentence that starts with the path

    @abstractmethod
    def read(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        """Yield non-empty batches of any size, in file order, with the ploidy that the file stores."""

    @abstractmethod
    def read_sites(self, workers: Workers) -> Iterator[Sites]:
        """Yield every variant, without its calls."""

    @abstractmethod
    def estimate_workload(self, workers: Workers) -> Workload:
        """Return the cost of reading each part of each contig."""

    @abstractmethod
    def estimate_read_cost(self, intervals: IntervalSet) -> float:
        """Return the cost of reading `intervals`, in a unit that is the same for all files of the format."""

    def list_known_contigs(self) -> list[str]:
        """Return the contigs that have records, if that needs no pass over the genotypes."""
        return []

    def has_known_size(self) -> bool:
        """Return whether `estimate_workload` needs no pass over the genotypes."""
        return True

    def close(self) -> None:  # noqa: B027 (only some readers keep a file open)
        pass


def deduplicate_samples(samples: Samples, expected_samples: Samples | None) -> Samples:
    """Verify that a file's `samples` equal `expected_samples`, and return the latter, so that one copy is in memory."""
    if expected_samples is None:
        return samples
    has_different_fids = samples.fid and expected_samples.fid and not samples.fid.equals(expected_samples.fid)
    if has_different_fids or not samples.iid.equals(expected_samples.iid):
        raise DataError(
            f"{samples.path} ({len(samples):,} samples) does not list the samples of {expected_samples.path} "
            f"({len(expected_samples):,}) in the same order. "
            "Run the files one by one, and join the results with 'rvsel merge'."
        )
    return expected_samples


def make_no_records_error(path: str) -> DataError:
    return DataError(f"{path} has no records, so there is nothing to analyse. Check the step that made it.")
