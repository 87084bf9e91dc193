"""Verify that records are sorted by position, and that each contig is contiguous."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.contigs import LITERAL_CONTIG_NAMING, ContigNaming, fold_contig
from rvsel.errors import DataError


class ContigExtent(NamedTuple):
    """The positions of the first and the last of consecutive records of one contig."""

    contig: str
    first_position: int
    last_position: int


def compute_sorted_extent(path: str, contig: str, position: Ints) -> ContigExtent:
    """Return the extent of `position`. Raise `DataError` if a position is smaller than the previous one."""
    descending_rows = np.flatnonzero(position[1:] < position[:-1])
    if len(descending_rows):
        row = descending_rows[0]
        raise _make_unsorted_error(path, f"{contig}:{position[row + 1]}", f"{contig}:{position[row]}")
    return ContigExtent(contig, int(position[0]), int(position[-1]))


class SortOrderValidator:
    """Rejects an extent that starts before the previous one ends, or that returns to a contig in any spelling."""

    def __init__(self, contig_naming: ContigNaming = LITERAL_CONTIG_NAMING) -> None:
        self._contig_naming = contig_naming
        self.last_extent: ContigExtent | None = None
        self._seen_contig_by_key: dict[str, str] = {}

    def add_extent(self, path: str, extent: ContigExtent) -> None:
        previous = self.last_extent
        contig_key = self._contig_naming.normalize_name(extent.contig)
        seen_contig = self._seen_contig_by_key.get(contig_key, extent.contig)
        if seen_contig != extent.contig and fold_contig(seen_contig) != fold_contig(extent.contig):
            raise DataError(
                f"{path}: the contigs {seen_contig} and {extent.contig} are one chromosome in humans. "
                "Use one name for it or, for another species, give --build none."
            )
        if previous is not None:
            # The spellings are compared, not the keys: later stages start a new contig wherever the spelling changes.
            if extent.contig == previous.contig:
                is_unsorted = extent.first_position < previous.last_position
            else:
                is_unsorted = contig_key in self._seen_contig_by_key
            if is_unsorted:
                location = f"{extent.contig}:{extent.first_position}"
                error = _make_unsorted_error(path, location, f"{previous.contig}:{previous.last_position}")
                if seen_contig == extent.contig:
                    raise error
                raise DataError(
                    f"{error} Contigs {seen_contig} and {extent.contig} are read as one chromosome: give them one name."
                )
        self.last_extent = extent
        self._seen_contig_by_key[contig_key] = extent.contig


def _make_unsorted_error(path: str, location: str, previous_location: str) -> DataError:
    return DataError(
        f"{path} is not sorted: {location} comes after {previous_location}. "
        "Sort it with 'bcftools sort' or 'plink2 --make-pgen --sort-vars', and give several files in order."
    )
