"""What a pass has learnt about the regions of one contig. Only the main thread uses a tracker."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Bools, Ints, encode_dictionary
from rvsel.core.grouping import find_first_rows
from rvsel.core.intervals import assign_clusters, compute_extents
from rvsel.core.variants import Sites
from rvsel.regions.annotations import AnnotatedIndex
from rvsel.regions.base import ContigRegionIndex
from rvsel.regions.interval_index import IntervalIndex, RegionExtents
from rvsel.regions.memberships import Memberships
from rvsel.regions.variant_set_index import VariantSetIndex
from rvsel.regions.vcf_genes import MAX_GENE_LENGTH, VcfGeneIndex


class AbsentVariants(NamedTuple):
    """Listed variants that the genotypes lack."""

    names: pa.Array
    position: Ints


class RegionTracker:
    """Regions with fixed bounds. Subclasses change the bounds, or add regions, as sites arrive.

    Attributes
    ----------
    names, start, end
        Of each region, as far as they are known.
    max_end_position
        No site beyond it can join the region.
    is_start_final
        If not, `start` may still increase.
    """

    def __init__(self, extents: RegionExtents) -> None:
        self.names = extents.names
        self.start = extents.start.copy()
        self.end = extents.end.copy()
        self.max_end_position = extents.end
        self.is_start_final = extents.is_start_final.copy()

    @property
    def region_count(self) -> int:
        return len(self.start)

    def record_memberships(self, sites: Sites, memberships: Memberships) -> Ints:
        """Record the next batch in the file's order, and return this tracker's region index for each membership."""
        return memberships.region

    def mark_reported_regions(self) -> Bools:
        """Return whether each region gets result rows. The value is final once the region is complete."""
        return np.ones(self.region_count, bool)

    def find_absent_variants(self, after: int, end: int) -> AbsentVariants | None:
        """Return the unmatched variants with `after < position <= end`, or None if the regions list no variants."""
        return None


class _NonemptyRegionTracker(RegionTracker):
    """Reports only the regions that contain a site."""

    def __init__(self, extents: RegionExtents) -> None:
        super().__init__(extents)
        self._has_site = np.zeros(self.region_count, bool)

    def record_memberships(self, sites: Sites, memberships: Memberships) -> Ints:
        self._has_site[memberships.region] = True
        return memberships.region

    def mark_reported_regions(self) -> Bools:
        return self._has_site


class _VariantSetTracker(RegionTracker):
    """A set extends from its first to its last member in the genotypes."""

    def __init__(self, index: VariantSetIndex) -> None:
        super().__init__(index.extents)
        self._entries = index.entries
        self._is_entry_matched = np.zeros(len(index.entries.region), bool)

    def record_memberships(self, sites: Sites, memberships: Memberships) -> Ints:
        self._is_entry_matched[memberships.matched_entries] = True
        region = memberships.region
        position = sites.position[memberships.row]
        is_first_match = ~self.is_start_final[region]
        self.start[region[is_first_match]] = position[is_first_match]
        self.end[region[is_first_match]] = position[is_first_match]
        np.minimum.at(self.start, region, position)
        np.maximum.at(self.end, region, position)
        self.is_start_final[region] = True
        return region

    def find_absent_variants(self, after: int, end: int) -> AbsentVariants:
        """A variant that several sets list is returned once."""
        names = self._entries.variant_names
        position = self._entries.sites.position
        first, stop = np.searchsorted(position, [after, end], "right")
        entry = first + np.flatnonzero(~self._is_entry_matched[first:stop])
        name_code, _ = encode_dictionary(names.take(entry))
        entry = entry[find_first_rows(name_code)]
        return AbsentVariants(names.take(entry), position[entry])


class _VcfGeneTracker(RegionTracker):
    """Adds a region when a gene name first occurs, or recurs after more than `MAX_GENE_LENGTH` bases."""

    def __init__(self, index: VcfGeneIndex) -> None:
        no_regions = RegionExtents(
            names=pa.array([], pa.string()), start=EMPTY_INTS, end=EMPTY_INTS, is_start_final=np.zeros(0, bool)
        )
        super().__init__(no_regions)
        self._index = index
        self._last_region_by_name: dict[str, int] = {}

    def record_memberships(self, sites: Sites, memberships: Memberships) -> Ints:
        position = sites.position[memberships.row]
        cluster = assign_clusters(memberships.region, position, position, MAX_GENE_LENGTH)
        start, end = compute_extents(cluster, position, position)
        names = memberships.region_names.take(memberships.region[find_first_rows(cluster)])
        region = self._assign_regions(names, start)

        is_new = region >= self.region_count
        self.names = pa.concat_arrays([self.names, names.filter(is_new)])
        self.start = np.append(self.start, start[is_new])
        self.end = np.append(self.end, end[is_new])
        self.end[region] = end
        self.max_end_position = self.end + MAX_GENE_LENGTH
        self.is_start_final = np.ones(self.region_count, bool)
        return region[cluster]

    def mark_reported_regions(self) -> Bools:
        return self._index.region_filter.ranges.has_overlap(self._index.contig, self.start, self.end)

    def _assign_regions(self, names: pa.Array, start: Ints) -> Ints:
        """Return the region that each of a batch's clusters continues, or else the next unused index."""
        known_count = self.region_count
        next_region = known_count
        regions = np.empty(len(names), np.int64)
        for cluster, name in enumerate(names.to_pylist()):
            region = self._last_region_by_name.get(name)
            # A region that this batch has added is not continued: two of its clusters are two loci.
            if region is None or region >= known_count or start[cluster] > self.max_end_position[region]:
                region = next_region
                self._last_region_by_name[name] = region
                next_region += 1
            regions[cluster] = region
        return regions


def create_tracker(index: ContigRegionIndex) -> RegionTracker:
    """Return the initial state of a pass over the genes or sets of `index`."""
    if isinstance(index, AnnotatedIndex):
        return create_tracker(index.regions)
    if isinstance(index, VcfGeneIndex):
        return _VcfGeneTracker(index)
    if isinstance(index, VariantSetIndex):
        return _VariantSetTracker(index)
    if isinstance(index, IntervalIndex):
        return _NonemptyRegionTracker(index.extents) if index.omits_empty_regions else RegionTracker(index.extents)
    raise TypeError(f"No tracker is defined for {type(index).__name__}.")
