"""The genotypes of a run: one file, or one file for each chromosome."""

import contextlib
import importlib
import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from rvsel.core.contigs import ContigNaming
from rvsel.core.parallel import Workers
from rvsel.core.variants import Sites
from rvsel.errors import UsageError
from rvsel.genotypes.calls import Calls, group_into_batches
from rvsel.genotypes.genome import read_contig_naming
from rvsel.genotypes.header import find_annotation_fields, parse_header_lines
from rvsel.genotypes.ploidy import PloidyRule
from rvsel.genotypes.reader import GenotypeReader
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.sort_order import ContigExtent, SortOrderValidator
from rvsel.genotypes.workload import Workload, join_workloads
from rvsel.settings.genotypes import Genotypes

__all__ = ["GenotypeSource", "ReadRequest", "VariantSource", "open_genotypes"]

log = logging.getLogger(__name__)

# For each field of `Genotypes`, the module whose `open_reader` opens its files. Only the chosen one is imported.
_FORMATS = {"vcf": "vcf.reader", "bfile": "plink.bed", "pfile": "plink.pgen", "bgen": "bgen.reader"}


def open_genotypes(settings: Genotypes) -> "GenotypeSource":
    """Open the genotype files, and read their headers and samples.

    Parameters
    ----------
    settings
        The paths, which all have one format, and the options for decoding calls.

    Returns
    -------
    GenotypeSource
        A context manager, which closes the files.

    Raises
    ------
    DataError
        If a file is unreadable or damaged, or does not list the samples of the first file in the same order.
    """
    format_name = next(name for name in _FORMATS if getattr(settings, name))
    module = importlib.import_module(f"rvsel.genotypes.{_FORMATS[format_name]}")
    readers: list[GenotypeReader] = []
    with contextlib.ExitStack() as close_on_error:
        for path in getattr(settings, format_name):
            expected_samples = readers[0].samples if readers else None
            reader = module.open_reader(path, settings, expected_samples)
            close_on_error.callback(reader.close)
            readers.append(reader)
        close_on_error.pop_all()
    # Each warning is logged once, for the first file that has it.
    path_by_warning = {warning: reader.path for reader in reversed(readers) for warning in reader.warnings}
    for warning, path in path_by_warning.items():
        log.warning("%s %s", path, warning)
    return GenotypeSource(readers, settings)


class VariantSource(Protocol):
    """What a pass needs of its input: genotypes, or exported scores. `GenotypeSource` documents the members."""

    label: str
    paths: tuple[str, ...]
    is_stream: bool
    contig_naming: ContigNaming

    def get_annotation_fields(self) -> dict[str, str]: ...

    def read(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]: ...

    def read_sites(self, workers: Workers) -> Iterator[Sites]: ...

    def estimate_workload(self, workers: Workers) -> Workload: ...

    def has_known_size(self) -> bool: ...


class GenotypeSource:
    """The concatenated records of several readers that have the same samples.

    Attributes
    ----------
    label
        The names of the genotype files, for messages.
    paths
        The input files, including those that list sites and samples.
    samples
        The samples of the first file.
    is_stream
        Whether a file is a pipe, which can be read only once.
    contig_naming
        The rule by which the contig names of other inputs match those of the genotypes.
    """

    def __init__(self, readers: Sequence[GenotypeReader], settings: Genotypes) -> None:
        self._readers = readers
        self.contig_naming = read_contig_naming(readers, settings.build)
        self._ploidy_rule = PloidyRule(readers, settings, self.contig_naming)
        self._workload: Workload | None = None
        self.label = ", ".join(reader.path for reader in readers)
        self.paths = tuple(dict.fromkeys(path for reader in readers for path in reader.paths))
        self.samples = readers[0].samples
        self.is_stream = any(reader.is_stream for reader in readers)

    def __enter__(self) -> "GenotypeSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def list_declared_contigs(self) -> list[str] | None:
        """Return the contigs that may have records, without reading any. Return None if a header declares none."""
        contigs = []
        for reader in self._readers:
            file_contigs = reader.list_known_contigs() or [
                line.get("ID", "") for line in parse_header_lines(reader.header, "contig")
            ]
            if not file_contigs:
                return None
            contigs += file_contigs
        return list(dict.fromkeys(contigs))

    def iterate_contig_progress(self, workers: Workers) -> Generator[tuple[str, float | None], None, None]:
        """Read the input in its smallest batches, and yield the contig and the progress of each."""
        for calls in self._read_files(ReadRequest(samples=np.arange(1)), workers):
            yield calls.sites.contig, calls.progress

    def get_annotation_fields(self) -> dict[str, str]:
        """Return the description of each consequence field that every file declares identically, by ID."""
        first_fields, *other_fields = (find_annotation_fields(reader.header) for reader in self._readers)
        return {
            name: description
            for name, description in first_fields.items()
            if all(fields.get(name) == description for fields in other_fields)
        }

    def read(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        """Read the calls of the requested samples and positions.

        Parameters
        ----------
        request
            The samples, positions and annotation field.
        workers
            The threads that decompress and scan.

        Yields
        ------
        Calls
            Batches in file order, each of one contig, with the ploidy of sex-linked contigs applied. All variants
            at one position are in the same batch.
        """
        batches = self._make_batches(self._read_files(request, workers), request)
        if request.packs_common_variants:
            min_mac = request.packed_mac_threshold
            # Packing shrinks the batches, so they are joined again.
            batches = group_into_batches(workers.map(lambda calls: calls.pack_rows(min_mac), batches))
        yield from batches

    def read_autosomes(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        """Like `read`, but without packing, and without the contigs whose ploidy depends on sex."""
        parts = self._read_files(request, workers)
        return self._make_batches((calls for calls in parts if self.is_autosome(calls.sites.contig)), request)

    def is_autosome(self, contig: str) -> bool:
        return not (self.contig_naming.get_sex_linked_key(contig) or self.contig_naming.is_pseudoautosomal(contig))

    def _make_batches(self, parts: Iterable[Calls], request: ReadRequest) -> Iterator[Calls]:
        for calls in group_into_batches(parts):
            yield from self._ploidy_rule.apply_to_calls(replace(calls, sample_count=len(request.samples)), request.sex)

    def _read_files(self, request: ReadRequest, workers: Workers) -> Iterator[Calls]:
        """Chain the readers, verify the sort order across them, and convert their progress to that of the request."""
        costs = [1.0]
        if len(self._readers) > 1:
            costs = [reader.estimate_read_cost(request.intervals) for reader in self._readers]
        total_cost = sum(costs)
        completed_cost = 0.0
        validator = SortOrderValidator(self.contig_naming)
        for reader, cost in zip(self._readers, costs, strict=True):
            for calls in reader.read(request, workers):
                validator.add_extent(reader.path, _get_extent(calls.sites))
                progress = None
                if not self.is_stream:
                    progress = min(1.0, (completed_cost + cost * (calls.progress or 0)) / total_cost)
                yield replace(calls, progress=progress)
            completed_cost += cost

    def read_sites(self, workers: Workers) -> Iterator[Sites]:
        """Yield every variant that `read` can yield, without its calls."""
        self._reject_stream()
        validator = SortOrderValidator(self.contig_naming)
        for reader in self._readers:
            for sites in reader.read_sites(workers):
                validator.add_extent(reader.path, _get_extent(sites))
                yield sites

    def estimate_workload(self, workers: Workers) -> Workload:
        """Return, for each contig that has records, in file order, ascending positions and the read cost at each.

        The positions are a subsample: records may lie between them, and after the last.
        """
        self._reject_stream()
        if self._workload is None:
            parts = (part for reader in self._readers for part in reader.estimate_workload(workers).items())
            self._workload = dict(parts) if len(self._readers) == 1 else join_workloads(parts)
        return self._workload

    def has_known_size(self) -> bool:
        """Return whether `estimate_workload` needs no pass over the genotypes."""
        return self._workload is not None or all(reader.has_known_size() for reader in self._readers)

    def _reject_stream(self) -> None:
        if self.is_stream:
            raise UsageError(f"These options read the genotypes twice, which a pipe ({self.label}) does not allow.")


def _get_extent(sites: Sites) -> ContigExtent:
    return ContigExtent(sites.contig, int(sites.position[0]), int(sites.position[-1]))
