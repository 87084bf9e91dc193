"""Find the positions of the variants that a set file names, by ID or by the coordinates in the name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import EMPTY_INTS, Bools, Ints, encode_dictionary, to_bools, to_ints
from rvsel.core.contig_groups import ContigGroup, split_axis_positions, to_axis_positions
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, PSEUDOAUTOSOMAL_KEYS, ContigNaming
from rvsel.core.grouping import encode_pairs, find_equal_pairs
from rvsel.core.intervals import IntervalSet
from rvsel.core.spans import Span
from rvsel.core.variant_names import parse_coordinates
from rvsel.core.variants import Sites, join_sites
from rvsel.regions.contig_column import ContigColumn, encode_contigs
from rvsel.regions.formats.schemas import get_column
from rvsel.regions.variant_set_index import mark_equal_alleles

_CHECKED_SITE_COUNT = 1000


class LocatedEntries(NamedTuple):
    """Entries of the set file on one contig, and the site of each. An entry may have several sites."""

    entry: Ints
    sites: Sites

    def append_entries(self, other: "LocatedEntries") -> "LocatedEntries":
        return LocatedEntries(np.append(self.entry, other.entry), join_sites([self.sites, other.sites]))

    def take_rows(self, rows: Ints) -> "LocatedEntries":
        return LocatedEntries(self.entry[rows], self.sites.take(rows))

    def find_contig_indexes(self) -> Ints:
        """Return the index of each site's contig in `list_contigs(sites.contig)`."""
        contig_index, _ = split_axis_positions(self.sites.contig, self.sites.position)
        return contig_index


def split_group_entries(located: LocatedEntries) -> dict[str, LocatedEntries]:
    """Return the entries of each of `list_contigs(located.sites.contig)`, in their order, with its own positions."""
    group = located.sites.contig
    if not isinstance(group, ContigGroup):
        return {group: located}
    entry, sites = located.take_rows(np.argsort(located.find_contig_indexes(), kind="stable"))
    contig_index, position = split_axis_positions(group, sites.position)
    sites = replace(sites, position=position)
    offsets = np.searchsorted(contig_index, np.arange(len(group.names) + 1)).tolist()
    return {
        name: LocatedEntries(entry[first:stop], replace(sites.slice(first, stop), contig=name))
        for name, (first, stop) in zip(group.names, pairwise(offsets), strict=True)
    }


def join_contig_entries(located_by_contig: Mapping[str, LocatedEntries], contig: str) -> LocatedEntries | None:
    """The inverse of `split_group_entries`. Return None if `located_by_contig` has no part of `contig`."""
    if not isinstance(contig, ContigGroup):
        return located_by_contig.get(contig)
    parts = {index: located_by_contig[name] for index, name in enumerate(contig.names) if name in located_by_contig}
    if not parts:
        return None
    sites = join_sites([part.sites for part in parts.values()])
    contig_index = np.repeat(list(parts), [len(part.entry) for part in parts.values()])
    sites = replace(sites, contig=contig, position=to_axis_positions(contig, contig_index, sites.position))
    return LocatedEntries(np.concatenate([part.entry for part in parts.values()]), sites)


@dataclass(frozen=True)
class NameCoordinates:
    """The fields of variant names that parse as `contig:pos:ref:alt`. `position` is -1 for any other name.

    A name with nonstandard alleles may be the coordinates of a breakend, or merely an ID with colons, such as
    1:100:A:C:rs5. It therefore counts as an ID, unless the genotypes have a site with exactly those coordinates.
    """

    standard_contigs: ContigColumn  # null unless the alleles are standard
    nonstandard_contigs: ContigColumn  # null unless they are nonstandard
    position: Ints
    ref: pa.Array
    alt: pa.Array

    @property
    def is_standard(self) -> Bools:
        return self.standard_contigs.code >= 0

    def find_contig_indexes(self, contig: str, rows: Ints) -> Ints:
        """See `ContigColumn.find_contig_indexes`. The alleles need not be standard."""
        standard_index = self.standard_contigs.find_contig_indexes(contig, rows)
        return np.maximum(standard_index, self.nonstandard_contigs.find_contig_indexes(contig, rows))

    def make_sites(self, contig: str, rows: Ints) -> Sites:
        """Return the sites on `contig` that the names `rows` describe, with null IDs."""
        return Sites(
            contig=contig,
            position=to_axis_positions(contig, self.find_contig_indexes(contig, rows), self.position[rows]),
            id=pa.nulls(len(rows), pa.string()),
            ref=self.ref.take(rows),
            alt=self.alt.take(rows),
        )


class VariantLookup:
    """The listed `names`, one for each entry of a set file."""

    def __init__(self, names: pa.Array, contig_naming: ContigNaming) -> None:
        self._contig_naming: Final = contig_naming
        self.names: Final = names

    @cached_property
    def coordinates(self) -> NameCoordinates:
        """Parsed on demand, because that is slow, and unnecessary if every name matches an ID."""
        return parse_name_coordinates(self.names, self._contig_naming)

    def find_entries(self, is_candidate: Bools, sites: Sites) -> LocatedEntries:
        """Return the candidate entries that `sites` resolve: by ID, or else by `_match_coordinates`."""
        entry, row = _match_ids(self.names, np.flatnonzero(is_candidate), sites.id)
        is_unmatched = is_candidate.copy()
        is_unmatched[self.list_superseded_entries(entry, sites.contig, sites.position[row])] = False

        # The alleles of one record have the same IDs. A name that gives the record's position selects its own alleles,
        # and so is left to `parse_entries`.
        entry_and_record = encode_pairs(entry, np.searchsorted(sites.position, sites.position[row]))
        is_multiallelic = np.bincount(entry_and_record)[entry_and_record] > 1
        if is_multiallelic.any():
            coordinates = self.coordinates
            _, position = split_axis_positions(sites.contig, sites.position[row])
            has_record_position = coordinates.is_standard[entry] & (coordinates.position[entry] == position)
            is_retained = ~(is_multiallelic & has_record_position)
            entry = entry[is_retained]
            row = row[is_retained]

        if is_unmatched.any():
            coordinate_entry, coordinate_row = self._match_coordinates(is_unmatched, sites)
            entry = np.append(entry, coordinate_entry)
            row = np.append(row, coordinate_row)
        return LocatedEntries(entry, sites.take(row))

    def list_superseded_entries(self, entry: Ints, contig: str, position: Ints) -> Ints:
        """Return those of `entry`, which matched sites at `position`, whose coordinates no longer apply on `contig`.

        A match supersedes only the coordinates on its own contig, which in a group is one of several.
        """
        if not isinstance(contig, ContigGroup):
            return entry
        contig_index, _ = split_axis_positions(contig, position)
        return entry[self.coordinates.find_contig_indexes(contig, entry) == contig_index]

    def parse_entries(self, is_candidate: Bools, contig: str) -> LocatedEntries:
        """Return the candidate entries whose names are coordinates on `contig` with standard alleles."""
        naming = self._contig_naming
        contigs = self.coordinates.standard_contigs
        is_on_contig = contigs.mark_rows([contig])
        key = naming.normalize_name(contig)
        if key == "X":
            is_on_contig |= contigs.mark_rows(set(PSEUDOAUTOSOMAL_KEYS) - set(naming.pseudoautosomal_keys))
        elif key in PSEUDOAUTOSOMAL_KEYS and key not in naming.pseudoautosomal_keys:
            # The header does not declare this contig, so its sites may not have been resolved.
            position = self.coordinates.position
            is_inside = IntervalSet(naming.expand_spans([Span(key)])).has_overlap("X", position, position)
            is_on_contig |= is_inside & contigs.mark_chromosome_rows([contig])
        entry = np.flatnonzero(is_candidate & is_on_contig)
        return LocatedEntries(entry, self.coordinates.make_sites(contig, entry))

    def _match_coordinates(self, is_candidate: Bools, sites: Sites) -> tuple[Ints, Ints]:
        """Return the arrays (entry, row) of the pairs with equal positions and alleles that `parse_entries` misses.

        These are names with nonstandard alleles, and names that give another part of X than the contig of `sites`.
        """
        coordinates = self.coordinates
        standard_contigs = coordinates.standard_contigs
        is_on_chromosome = coordinates.nonstandard_contigs.mark_chromosome_rows([sites.contig])
        if self._contig_naming.get_chromosome_key(sites.contig) == "X":
            is_on_chromosome |= standard_contigs.mark_chromosome_rows(["X"]) & ~standard_contigs.mark_rows(
                [sites.contig]
            )
        candidates = np.flatnonzero(is_candidate & is_on_chromosome)
        if not len(candidates):
            return EMPTY_INTS, EMPTY_INTS
        listed_sites = coordinates.make_sites(sites.contig, candidates)
        candidate_index, row = find_equal_pairs(listed_sites.position, sites.position)
        is_match = mark_equal_alleles(listed_sites.take(candidate_index), sites.take(row))
        return candidates[candidate_index[is_match]], row[is_match]


def parse_name_coordinates(names: pa.Array, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> NameCoordinates:
    fields = parse_coordinates(names)
    contig = get_column(fields, "contig")
    is_standard = get_column(fields, "has_standard_alleles")
    return NameCoordinates(
        standard_contigs=encode_contigs(pc.if_else(is_standard, contig, None), contig_naming),
        nonstandard_contigs=encode_contigs(pc.if_else(is_standard, None, contig), contig_naming),
        position=to_ints(get_column(fields, "position")),
        ref=get_column(fields, "ref"),
        alt=get_column(fields, "alt"),
    )


def has_mismatched_coordinate_ids(sites: Sites) -> bool:
    """Return whether the first IDs keep the coordinates of another build, or of an indel before normalisation."""
    coordinates = parse_name_coordinates(sites.id[:_CHECKED_SITE_COUNT])
    has_same_contig = coordinates.standard_contigs.mark_rows([sites.contig])
    has_same_position = coordinates.position == sites.position[:_CHECKED_SITE_COUNT]
    return bool((coordinates.is_standard & ~(has_same_contig & has_same_position)).any())


def _match_ids(names: pa.Array, entries: Ints, ids: pa.Array) -> tuple[Ints, Ints]:
    """Return the arrays (entry, row) of the pairs of `entries` and `ids` with `names[entry]` equal to the ID.

    A VCF record may have several IDs, joined by semicolons, each of which matches. The ID "." matches nothing.
    """
    id_row = np.arange(len(ids))
    rows_with_several_ids = np.flatnonzero(to_bools(pc.match_substring(ids, ";")))
    if len(rows_with_several_ids):
        id_lists = pc.split_pattern(ids.take(rows_with_several_ids), ";")
        ids = pa.concat_arrays([ids, id_lists.flatten()])
        id_row = np.append(id_row, rows_with_several_ids[to_ints(pc.list_parent_indices(id_lists))])
    id_code, distinct_ids = encode_dictionary(ids)
    name_code = to_ints(pc.index_in(names.take(entries), distinct_ids))
    id_code[id_code == pc.index(distinct_ids, ".").as_py()] = -2  # equal to no `name_code`, whose minimum is -1
    entry_index, id_index = find_equal_pairs(name_code, id_code)
    return entries[entry_index], id_row[id_index]
