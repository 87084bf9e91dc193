"""Regions that are lists of variants, named by any ID or by their coordinates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import EMPTY_INTS, Bools, Floats, Ints, encode_dictionary, to_bools, to_ints
from rvsel.core.contig_groups import ContigGroup, list_contigs, to_axis_positions, to_coordinates
from rvsel.core.contigs import ContigNaming
from rvsel.core.grouping import find_first_rows
from rvsel.core.intervals import IntervalSet, compute_extents
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.variants import Sites, join_sites
from rvsel.regions.base import EXAMPLE_COUNT, RegionDefinitions, UnmatchedSummary
from rvsel.regions.contig_column import ContigColumn, encode_contigs
from rvsel.regions.filters import RegionFilter
from rvsel.regions.formats.schemas import NO_LABEL, get_column
from rvsel.regions.masks import Masks
from rvsel.regions.variant_lookup import (
    LocatedEntries,
    VariantLookup,
    has_mismatched_coordinate_ids,
    join_contig_entries,
    parse_name_coordinates,
    split_group_entries,
)
from rvsel.regions.variant_set_index import IndexedEntries, VariantSetIndex


@dataclass(frozen=True)
class VariantSetEntries:
    """The contents of a set file. An entry is a pair of a set and a variant, and the arrays have one value for each."""

    set_names: pa.Array  # one for each set
    set_index: Ints  # indexes `set_names`
    variants: VariantLookup
    mask_bits: Ints
    weight: Floats | None
    label: pa.DictionaryArray | None  # None if no entry has one
    declared_contigs: ContigColumn  # from the set's line; null if the format has none
    declared_position: Ints
    has_declared_prefix: Bools  # whether the variant's name starts with the declared contig, and so lies on no other

    @property
    def set_count(self) -> int:
        return len(self.set_names)

    @cached_property
    def max_declared_position(self) -> int:
        return int(self.declared_position.max(initial=0))

    @property
    def contig_naming(self) -> ContigNaming:
        return self.declared_contigs.naming

    def mark_candidates(self, contig: str) -> Bools:
        """Return whether each entry may lie on `contig`. A set may have members beyond the contig that it declares."""
        return ~self.has_declared_prefix | self.declared_contigs.mark_chromosome_rows([contig])

    def drop_misplaced_entries(self, located: LocatedEntries) -> LocatedEntries:
        """Drop the entries that are candidates on another contig of a group than the one where they are located."""
        if not isinstance(located.sites.contig, ContigGroup):
            return located
        declared_index = self.declared_contigs.find_contig_indexes(located.sites.contig, located.entry)
        is_misplaced = self.has_declared_prefix[located.entry] & (declared_index != located.find_contig_indexes())
        return located.take_rows(np.flatnonzero(~is_misplaced))

    def compute_region_keys(self, contig_index: Ints, entry: Ints) -> Ints:
        """Return a key for each `entry`'s region, which is its set on the contig `contig_index` of a group."""
        return contig_index * self.set_count + self.set_index[entry]

    def mark_declared_entries(self, contigs: Iterable[str]) -> Bools:
        """Return whether each entry's set declares the chromosome of one of `contigs`, and so has a row there.

        A pseudoautosomal contig has rows only for the sets that have a variant on it.
        """
        naming = self.contig_naming
        return self.declared_contigs.mark_chromosome_rows(
            contig for contig in contigs if not naming.is_pseudoautosomal(contig)
        )

    def find_first_chromosomes(self, contigs: ContigColumn) -> np.ndarray:
        """Return for each set the chromosome key of its first entry in `contigs`, or None where that is null."""
        chromosome_keys = np.array([*map(self.contig_naming.get_chromosome_key, contigs.keys), None], object)
        return chromosome_keys[contigs.code[find_first_rows(self.set_index)]]

    def mark_sets(self, entries: Ints | Bools) -> Bools:
        """Return whether each set has any of `entries`."""
        return np.bincount(self.set_index[entries], minlength=self.set_count) > 0


class _SetExtents(NamedTuple):
    region_key: Ints  # ascending. See `VariantSetEntries.compute_region_keys`
    contig_index: Ints
    set_index: Ints
    start: Ints
    end: Ints


class VariantSetDefinitions(RegionDefinitions):
    """A name stands for every variant that has it as an ID or, failing that, for the coordinates that it gives.

    Parameters
    ----------
    entries
        The contents of the set file.
    ranges
        Only the sets that overlap them are indexed.
    resolved_by_contig
        The entries that `resolve_variant_ids` has matched so far, by the genotype file's spelling of the contig.
    primary_contig
        For each set, the key of the chromosome that it declares, or else of the first on which it has an entry, or
        None while that is unknown. On any other chromosome the set is named SET@CONTIG.
    """

    lists_variants = True
    has_variant_ids = True

    def __init__(
        self,
        entries: VariantSetEntries,
        ranges: IntervalSet,
        resolved_by_contig: Mapping[str, LocatedEntries],
        primary_contig: np.ndarray,
    ) -> None:
        self.has_weights = entries.weight is not None
        self.max_position = entries.max_declared_position
        self._entries: Final = entries
        self._ranges: Final = ranges
        self._resolved_by_contig: Final = resolved_by_contig
        self._primary_contig: Final = primary_contig

    def resolve_variant_ids(self, batches: Iterable[Sites]) -> "VariantSetDefinitions":
        entries = self._entries
        sites = join_sites([replace(batch, annotation=None, alt_count=None) for batch in batches])
        resolved = entries.variants.find_entries(entries.mark_candidates(sites.contig), sites)
        resolved = entries.drop_misplaced_entries(resolved)
        if sites.contig in self._resolved_by_contig:
            resolved = self._resolved_by_contig[sites.contig].append_entries(resolved)

        located = self._locate_entries(sites.contig, resolved)
        chromosome_keys = self._list_chromosome_keys(sites.contig)
        first_index = np.full(entries.set_count, len(chromosome_keys))  # of each set's first contig
        np.minimum.at(first_index, entries.set_index[located.entry], located.find_contig_indexes())
        is_first_contig = (first_index < len(chromosome_keys)) & ~self._primary_contig.astype(bool)
        primary_contig = self._primary_contig.copy()
        primary_contig[is_first_contig] = chromosome_keys[first_index[is_first_contig]]
        resolved_by_contig = {**self._resolved_by_contig, **split_group_entries(resolved)}
        return VariantSetDefinitions(entries, self._ranges, resolved_by_contig, primary_contig)

    def resolve_ids_as_coordinates(self, first_sites: Sites) -> "VariantSetDefinitions | None":
        entries = self._entries
        if has_mismatched_coordinate_ids(first_sites) or not entries.variants.coordinates.is_standard.all():
            return None
        contigs = entries.variants.coordinates.standard_contigs
        if entries.contig_naming.pseudoautosomal_keys and "X" in contigs.list_chromosome_keys():
            return None  # only the sites tell which contig has a position of X
        primary_contig = entries.find_first_chromosomes(
            entries.declared_contigs if entries.declared_contigs.keys else contigs
        )
        return VariantSetDefinitions(entries, self._ranges, self._resolved_by_contig, primary_contig)

    def get_listed_positions(self, contig: str) -> Ints:
        return self._get_located_entries(contig).sites.position

    def build_index(self, contig: str) -> VariantSetIndex:
        entries = self._entries
        located = self._get_located_entries(contig)
        extents = self._select_sets(located)
        region_key = entries.compute_region_keys(located.find_contig_indexes(), located.entry)
        rows = np.flatnonzero(np.isin(region_key, extents.region_key))
        rows = rows[np.argsort(located.sites.position[rows], kind="stable")]
        entry = located.entry[rows]
        indexed_entries = IndexedEntries(
            sites=located.sites.take(rows),
            variant_names=entries.variants.names.take(entry),
            region=np.searchsorted(extents.region_key, region_key[rows]),
            mask_bits=entries.mask_bits[entry],
            weight=None if entries.weight is None else entries.weight[entry],
            label=None if entries.label is None else entries.label.take(entry),
        )
        names = self._format_region_names(extents, contig)
        return VariantSetIndex(names, extents.start, extents.end, indexed_entries)

    def get_contig_keys(self) -> list[str]:
        entries = self._entries
        if entries.declared_contigs.keys:
            return entries.declared_contigs.list_chromosome_keys()
        # The first name decides whether parsing all of them is worthwhile.
        if parse_name_coordinates(entries.variants.names[:1]).is_standard.all():
            return entries.variants.coordinates.standard_contigs.list_chromosome_keys()
        return []

    def summarize_unmatched(self, contigs: list[str]) -> UnmatchedSummary:
        entries = self._entries
        is_located = np.zeros(len(entries.set_index), bool)
        selected_sets = [EMPTY_INTS]
        secondary_sets = [EMPTY_INTS]
        for located in map(self._get_located_entries, contigs):
            is_located[located.entry] = True
            extents = self._select_sets(located)
            selected_sets.append(extents.set_index)
            secondary_sets.append(extents.set_index[self._mark_secondary_sets(extents, located.sites.contig)])
        region_count = np.bincount(np.concatenate(selected_sets), minlength=entries.set_count)  # of each set

        # A name that spells the coordinates of a contig that was not read is not absent, whatever its set declares.
        is_declared_on_read_contig = entries.declared_contigs.mark_chromosome_rows(contigs)
        needs_parsing = not (is_located | entries.has_declared_prefix).all()
        named_contigs = entries.variants.coordinates.standard_contigs if needs_parsing else entries.declared_contigs
        is_named_elsewhere = (named_contigs.code >= 0) & ~named_contigs.mark_chromosome_rows(contigs)
        is_expected = ~is_named_elsewhere & (is_declared_on_read_contig | (entries.declared_contigs.code < 0))
        is_absent = ~is_located & is_expected & (region_count > 0)[entries.set_index]
        absent_names = entries.variants.names.filter(is_absent).unique()

        is_set_unmatched = ~entries.mark_sets(is_located | entries.mark_declared_entries(contigs))
        has_stated_contig = entries.mark_sets((named_contigs.code >= 0) | (entries.declared_contigs.code >= 0))
        counts = RunCounts(
            absent_variants=len(absent_names),
            regions_on_other_contigs=int((is_set_unmatched & has_stated_contig).sum()),
            unmatched_sets=int((is_set_unmatched & ~has_stated_contig).sum()),
        )
        is_split = entries.mark_sets(is_named_elsewhere) & (region_count > 0)
        is_split[np.concatenate(secondary_sets)] = True
        counts.add_diagnostics(Diagnostic.SPLIT_SET, entries.set_names.filter(is_split)[:EXAMPLE_COUNT].to_pylist())

        is_id = named_contigs.code < 0 if needs_parsing else ~entries.has_declared_prefix
        is_declared_elsewhere = (entries.declared_contigs.code >= 0) & ~is_declared_on_read_contig
        may_span_runs = entries.mark_sets(~is_located | is_declared_elsewhere)[entries.set_index]
        return UnmatchedSummary(absent_names, counts, entries.variants.names.filter(is_located & is_id & may_span_runs))

    def _get_located_entries(self, contig: str) -> LocatedEntries:
        return self._locate_entries(contig, join_contig_entries(self._resolved_by_contig, contig))

    def _locate_entries(self, contig: str, resolved: LocatedEntries | None) -> LocatedEntries:
        """Return the `resolved` entries of `contig`, and then the others whose names are coordinates on it."""
        entries = self._entries
        is_unresolved = entries.mark_candidates(contig)
        is_unresolved[self._list_entries_of_sibling_contigs(contig)] = False
        if resolved is not None:
            superseded = entries.variants.list_superseded_entries(resolved.entry, contig, resolved.sites.position)
            is_unresolved[superseded] = False
            if not is_unresolved.any():
                return resolved
        parsed = entries.drop_misplaced_entries(entries.variants.parse_entries(is_unresolved, contig))
        return parsed if resolved is None else resolved.append_entries(parsed)

    def _list_entries_of_sibling_contigs(self, contig: str) -> Ints:
        """Return the entries resolved on the other contigs of the chromosome of `contig`. Only X can have several."""
        naming = self._entries.contig_naming
        if naming.get_chromosome_key(contig) != "X":
            return EMPTY_INTS
        entry_arrays = [
            resolved.entry
            for sibling, resolved in self._resolved_by_contig.items()
            if sibling != contig and naming.get_chromosome_key(sibling) == "X"
        ]
        return np.concatenate([EMPTY_INTS, *entry_arrays])

    def _select_sets(self, located: LocatedEntries) -> _SetExtents:
        """Return the sets on the contig of `located` that overlap the ranges.

        A set that declares this contig, but has no located entry, lies at its declared position.
        """
        entries = self._entries
        contig = located.sites.contig
        located_keys = entries.compute_region_keys(located.find_contig_indexes(), located.entry)
        sibling_keys = entries.set_index[self._list_entries_of_sibling_contigs(contig)]
        declared = np.flatnonzero(entries.mark_declared_entries([contig]))
        declared_index = entries.declared_contigs.find_contig_indexes(contig, declared)
        declared_keys = entries.compute_region_keys(declared_index, declared)
        declared_position = to_axis_positions(contig, declared_index, entries.declared_position[declared])
        is_unlocated = ~np.isin(declared_keys, np.append(located_keys, sibling_keys))
        region_key, region = np.unique(np.append(located_keys, declared_keys[is_unlocated]), return_inverse=True)
        position = np.append(located.sites.position, declared_position[is_unlocated])
        start, end = compute_extents(region, position, position)
        is_selected = self._ranges.has_overlap(contig, start, end)
        contig_index, set_index = np.divmod(region_key[is_selected], entries.set_count)
        return _SetExtents(
            region_key=region_key[is_selected],
            contig_index=contig_index,
            set_index=set_index,
            start=start[is_selected],
            end=end[is_selected],
        )

    def _list_chromosome_keys(self, contig: str) -> np.ndarray:
        return np.array(list(map(self._entries.contig_naming.get_chromosome_key, list_contigs(contig))), object)

    def _mark_secondary_sets(self, extents: _SetExtents, contig: str) -> Bools:
        """Return whether the set of each of `extents` has another primary chromosome than the one where it lies."""
        primary_contig = self._primary_contig[extents.set_index]
        chromosome_key = self._list_chromosome_keys(contig)[extents.contig_index]
        return primary_contig.astype(bool) & (primary_contig != chromosome_key)

    def _format_region_names(self, extents: _SetExtents, contig: str) -> pa.Array:
        names = self._entries.set_names.take(extents.set_index)
        short_name, _ = to_coordinates(contig, extents.start, self._entries.contig_naming.abbreviate_name)
        qualified_names = pc.binary_join_element_wise(names, short_name, "@")
        return pc.if_else(pa.array(self._mark_secondary_sets(extents, contig)), qualified_names, names)


def _mark_declared_prefixes(names: pa.Array, contigs: pa.Array) -> Bools:
    """Return whether each of `names` starts with its contig and a colon. This is far cheaper than parsing it."""
    if contigs.null_count:
        return np.zeros(len(names), bool)
    prefixes = pc.list_element(pc.split_pattern(names, ":", max_splits=1), 0)
    is_equal = pc.equal(pc.replace_substring(prefixes, "chr", ""), pc.replace_substring(contigs, "chr", ""))
    return to_bools(pc.and_(is_equal, pc.not_equal(prefixes, names)))


def build_variant_sets(table: pa.Table, masks: Masks, region_filter: RegionFilter) -> VariantSetDefinitions:
    """Return the unresolved definitions of `table`, which has the columns of `VARIANT_SET_SCHEMA`.

    If any entry has a weight, those without one are in no mask.
    """
    set_index, set_names = encode_dictionary(get_column(table, "name"))
    label = get_column(table, "label")
    mask_bits = masks.compute_mask_bits(label.fill_null(NO_LABEL))
    label = pc.if_else(pc.equal(label, NO_LABEL), None, label)
    weight = None
    if table["weight"].null_count < len(table):
        weight = table["weight"].to_numpy()
        mask_bits[np.isnan(weight)] = 0
    entries = VariantSetEntries(
        set_names=set_names,
        set_index=set_index,
        variants=VariantLookup(get_column(table, "variant"), region_filter.contig_naming),
        mask_bits=mask_bits,
        weight=weight,
        label=label.dictionary_encode() if label.null_count < len(label) else None,
        declared_contigs=encode_contigs(get_column(table, "contig"), region_filter.contig_naming),
        declared_position=to_ints(get_column(table, "position")),
        has_declared_prefix=_mark_declared_prefixes(get_column(table, "variant"), get_column(table, "contig")),
    )
    primary_contig = entries.find_first_chromosomes(entries.declared_contigs)
    return VariantSetDefinitions(entries, region_filter.ranges, resolved_by_contig={}, primary_contig=primary_contig)
