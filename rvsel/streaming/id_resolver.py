"""The state of resolving the variant IDs of a set or annotation file to positions."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rvsel.core.variants import Sites
from rvsel.regions.base import RegionDefinitions
from rvsel.streaming.block_reader import FilteredBlockReader


class VariantIdResolver:
    """Holds the run's `definitions`, and replaces them with more resolved ones as sites are read.

    A file's IDs are resolved once, before its first pass. A pipe's are resolved during its only pass, by `id_buffer`.
    `has_ranges` is whether --range selects among the regions, which depends on all IDs of a contig.
    """

    def __init__(self, definitions: RegionDefinitions, has_ranges: bool) -> None:
        self.has_ranges = has_ranges
        self._definitions = definitions
        self._needs_sites = definitions.has_variant_ids

    @property
    def definitions(self) -> RegionDefinitions:
        return self._definitions

    @property
    def needs_sites(self) -> bool:
        """Whether the sites of a contig must go through `add_sites` before its index is built."""
        return self._needs_sites

    def add_sites(self, batches: Iterable[Sites]) -> None:
        """Resolve the IDs in the next `batches` of one contig."""
        self._definitions = self._definitions.resolve_variant_ids(batches)

    def resolve_before_pass(self, reader: FilteredBlockReader) -> None:
        """Resolve all IDs, in a separate pass over the sites unless they are coordinates or the input is a pipe."""
        if not self._needs_sites:
            return
        first_sites = None if reader.has_site_table else reader.read_first_sites()
        resolved = None if first_sites is None else self._definitions.resolve_ids_as_coordinates(first_sites)
        if resolved is not None:
            self._definitions = resolved
            self._needs_sites = False
        elif not reader.is_pipe:
            for _, batches in groupby(reader.iterate_sites(), lambda sites: sites.contig):
                self.add_sites(batches)
            self._needs_sites = False

    def iterate_resolved_contigs(self, all_batches: Iterable[Sites]) -> Iterator[tuple[str, Iterable[Sites]]]:
        """Group all sites of the input by contig, and yield each contig once its IDs are resolved."""
        for contig, group in groupby(filter(len, all_batches), lambda sites: sites.contig):
            batches: Iterable[Sites] = group
            if self._needs_sites:
                batches = list(batches)
                self.add_sites(batches)
            yield contig, batches
        self._needs_sites = False
