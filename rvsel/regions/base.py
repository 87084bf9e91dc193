"""The interface of every source of regions: which positions to read, and which variants each region contains."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from rvsel.core.arrays import Ints
from rvsel.core.run_counts import RunCounts
from rvsel.core.spans import ContigPartition, Span
from rvsel.core.variants import Sites
from rvsel.regions.memberships import Memberships

# If a smaller fraction of the listed variants matches, the inputs probably differ in genome build or ID format.
MIN_MATCHED_FRACTION = 0.9
# In bases. Reading through a shorter gap between two regions costs less than seeking over it.
MIN_SEEK_DISTANCE = 10_000
# How many examples are collected for a message: the five that it prints, and one to show that there are more.
EXAMPLE_COUNT = 6


class UnmatchedSummary(NamedTuple):
    """The mismatches between regions and genotypes that belong to no position."""

    absent_names: pa.Array  # of the listed variants that have no known position and were never matched
    counts: RunCounts
    # The matched IDs that a run on other contigs may count as absent, because their set may have a region there.
    matched_ids: pa.Array | None = None


class ContigRegionIndex(ABC):
    """The regions of one contig. It is immutable, so worker threads match sites against it concurrently."""

    @abstractmethod
    def get_read_intervals(self, partition: ContigPartition) -> tuple[Ints, Ints]:
        """Return the starts and ends of the disjoint, ascending intervals that a pass over `partition` must read.

        They cover the partition's variants, and the whole of each region that may start in it.
        """

    @abstractmethod
    def match_sites(self, sites: Sites) -> Memberships:
        """Return each pair of a site and a region once. `sites` is not empty."""


class RegionDefinitions(ABC):
    """The regions of a whole run. They are immutable: resolving variant IDs returns new definitions.

    Attributes
    ----------
    covers_all_variants
        Whether every variant within `variant_spans` belongs to a region, so that there is nothing to skip by seeking,
        and no mismatch with the genotypes to diagnose.
    variant_spans
        If not None, variants outside these spans are discarded before they are grouped.
    chunk_alignment
        A chunk starts at a multiple of this number of bases.
    lists_variants
        Whether the members of the regions are listed by name.
    has_variant_ids
        Whether members or labels are listed by name, so that `resolve_variant_ids` or `resolve_ids_as_coordinates`
        must precede `build_index`.
    has_weights
        Whether `Memberships.weight` is given.
    annotation_field
        The INFO field that `Sites.annotation` must hold, if any.
    is_annotation_optional
        Whether that field supplies only `Memberships.label`, so that sites without it match the same regions and masks.
    max_position
        An upper bound on the starts and ends of the regions that the files state as numbers.
    may_repeat_names
        Whether regions on different contigs may have the same name.
    """

    covers_all_variants: bool = False
    variant_spans: tuple[Span, ...] | None = None
    chunk_alignment: int = 1
    lists_variants: bool = False
    has_variant_ids: bool = False
    has_weights: bool = False
    annotation_field: str | None = None
    is_annotation_optional: bool = False
    max_position: int = 0
    may_repeat_names: bool = False

    @abstractmethod
    def build_index(self, contig: str) -> ContigRegionIndex:
        """Return the regions of `contig`, which is spelt as in the genotype file, or is a `ContigGroup`."""

    def get_contig_keys(self) -> list[str]:
        """Return `ContigNaming.get_chromosome_key` of each contig that the definitions name."""
        return []

    def needs_contig(self, contig: str) -> bool:
        """Return whether the run processes and counts `contig`, even if it has no regions."""
        return True

    def resolve_variant_ids(self, batches: Iterable[Sites]) -> "RegionDefinitions":
        """Return definitions that also know the positions of the listed IDs in `batches`.

        `batches` are the sites of one contig, or those that follow the sites of the previous call.
        """
        return self

    def resolve_ids_as_coordinates(self, first_sites: Sites) -> "RegionDefinitions | None":
        """Return definitions that need no `resolve_variant_ids`, or None if it cannot be skipped.

        It can be skipped if every listed ID parses as `contig:pos:ref:alt`, and the coordinate-style IDs in
        `first_sites`, the input's first batch, match their positions.
        """
        return None

    def get_listed_positions(self, contig: str) -> Ints | None:
        """Return the positions on `contig` that may hold a member, among the sites resolved so far. None for any."""
        return None

    def summarize_unmatched(self, contigs: list[str]) -> UnmatchedSummary:
        """Return what matches nothing in an input whose complete list of contigs, or their groups, is `contigs`."""
        return UnmatchedSummary(pa.array([], pa.string()), RunCounts())
