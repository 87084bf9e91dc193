"""The index of the variant sets of one contig, whose entries all have a position."""

from dataclasses import dataclass
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, to_bools
from rvsel.core.variants import Sites
from rvsel.regions.interval_index import IntervalIndex, RegionExtents, RegionIntervals
from rvsel.regions.memberships import Memberships


@dataclass(frozen=True)
class IndexedEntries:
    """The pairs of a set and a listed variant, by ascending position."""

    sites: Sites  # `id` is null unless a site must have that ID to match
    variant_names: pa.Array  # as the set file spells them
    region: Ints
    mask_bits: Ints
    weight: Floats | None
    label: pa.DictionaryArray | None


class VariantSetIndex(IntervalIndex):
    """Each of `entries` is an interval of one base, and matches only the sites with its alleles."""

    def __init__(self, names: pa.Array, start: Ints, end: Ints, entries: IndexedEntries) -> None:
        # A set starts at its first member that is in the genotypes, which only the pass can tell.
        has_entries = np.bincount(entries.region, minlength=len(names)) > 0
        extents = RegionExtents(names=names, start=start, end=end, is_start_final=~has_entries)
        position = entries.sites.position
        super().__init__(extents, RegionIntervals(position, position, entries.region))
        self.entries: Final = entries

    def match_sites(self, sites: Sites) -> Memberships:
        entries = self.entries
        entry, row = self._find_containing_intervals(sites)
        listed = entries.sites.take(entry)
        genotyped = sites.take(row)
        is_id_compatible = to_bools(pc.equal(listed.id, genotyped.id).fill_null(True))
        is_match = mark_equal_alleles(listed, genotyped) & is_id_compatible
        if not is_match.all():
            # An ID such as 7:100:D:4 gives the position, but not the alleles.
            is_entry_unmatched = ~np.isin(entry, entry[is_match])
            is_match |= is_entry_unmatched & to_bools(pc.equal(entries.variant_names.take(entry), genotyped.id))
        entry = entry[is_match]
        memberships = Memberships(
            row=row[is_match],
            region=entries.region[entry],
            region_names=self.extents.names,
            mask_bits=entries.mask_bits[entry],
            weight=None if entries.weight is None else entries.weight[entry],
            label=None if entries.label is None else entries.label.take(entry).dictionary_decode(),
            matched_entries=entry,
        )
        return memberships.deduplicate_pairs()


def mark_equal_alleles(listed: Sites, genotyped: Sites) -> Bools:
    """Compare the alleles row by row, in any letter case.

    REF and ALT may be swapped only if they have equal lengths, because an insertion is not a deletion.
    """
    listed_ref = pc.ascii_upper(listed.ref)
    listed_alt = pc.ascii_upper(listed.alt)
    genotyped_ref = pc.ascii_upper(genotyped.ref)
    genotyped_alt = pc.ascii_upper(genotyped.alt)
    is_identical = to_bools(pc.and_(pc.equal(listed_ref, genotyped_ref), pc.equal(listed_alt, genotyped_alt)))
    is_swapped = to_bools(pc.and_(pc.equal(listed_ref, genotyped_alt), pc.equal(listed_alt, genotyped_ref)))
    has_equal_lengths = to_bools(pc.equal(pc.binary_length(listed_ref), pc.binary_length(listed_alt)))
    return is_identical | (is_swapped & has_equal_lengths)
