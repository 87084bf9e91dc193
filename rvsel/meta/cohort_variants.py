"""Some pooled variants in each cohort: their stored numbers, and the products among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import compute_offsets, expand_ranges, find_equal_pairs
from rvsel.core.lazy import lazy_property
from rvsel.core.variants import Variants
from rvsel.errors import DataError
from rvsel.meta.products import Entries, Products, extract_entries, extract_row, fill_symmetric_rows
from rvsel.meta.source import ScoreSource
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.score_files.tables import KEY_POSITION_SHIFT, TRAIT_FIELDS, VARIANT_FIELDS
from rvsel.scores.burdens import RegionMembers

_MIN_UNCORRELATED_DISTANCE = 500_000  # in bases, from which a region's variants without a stored pair may be taken so
_NO_ENTRIES = Entries(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))


class VariantKeys(NamedTuple):
    """Pooled variants of one contig, by ascending position."""

    contig: str
    key: Ints
    alias_key: Ints
    alt_is_minor: Bools

    @classmethod
    def from_variants(cls, variants: Variants) -> "VariantKeys":
        if variants.pooled is None:
            assert len(variants) == 0
            return cls(variants.sites.contig, variants.sites.position, variants.sites.position, variants.alt_is_minor)
        return cls(variants.sites.contig, variants.pooled.key, variants.pooled.alias_key, variants.alt_is_minor)

    def take_rows(self, rows: Ints) -> "VariantKeys":
        return VariantKeys(self.contig, self.key[rows], self.alias_key[rows], self.alt_is_minor[rows])


class _Location(NamedTuple):
    block: Block
    variants: Ints
    rows: Ints  # in the block


class CohortVariants:
    """Two-dimensional arrays are cohorts by variants. A cohort that lacks a variant has zeros."""

    def __init__(self, sources: Sequence[ScoreSource], keys: VariantKeys) -> None:
        self.sources = sources
        self.keys = keys
        self.position = keys.key >> KEY_POSITION_SHIFT
        self.records = np.zeros((len(sources), len(keys.key)), VARIANT_FIELDS)
        self.projection_start = compute_offsets(np.array([source.description.covariate_count for source in sources]))
        self._projection = np.zeros((len(keys.key), self.projection_start[-1]), np.float32)
        self._locations = [self._read_cohort(cohort) for cohort in range(len(sources))]
        self.is_present: Bools = self.records["allele_count"] > 0
        is_aligned = (self.records["alt_is_minor"] == (self.records["key"] == keys.key)) == keys.alt_is_minor
        self.sign: Floats = np.where(is_aligned, 1.0, -1.0) * self.is_present  # of the cohort's minor allele
        self.variance: Floats = self.records["variance"].astype(np.float64)

    def __len__(self) -> int:
        return len(self.position)

    def take_variants(self, members: Ints) -> "CohortVariants":
        return CohortVariants(self.sources, self.keys.take_rows(members))

    def read_trait(self, trait_indexes: Sequence[int]) -> np.ndarray:
        """Return records of `TRAIT_FIELDS`. `trait_indexes` has the trait's index in each source."""
        records = np.zeros(self.records.shape, TRAIT_FIELDS)
        for cohort, (source, trait_index) in enumerate(zip(self.sources, trait_indexes, strict=True)):
            for block, variants, rows in self._locations[cohort]:
                _copy_records(source.read_trait(block, trait_index), rows, records[cohort], variants)
        return records

    @lazy_property
    def products(self) -> Products:
        """Among all the variants: exact in a cohort where one exported region has them, and else from the flanks."""
        everything = RegionMembers(np.array([0]), np.array([len(self)]), np.arange(len(self)), np.zeros(0))
        entries_by_cohort = []
        projection = self._projection.copy()
        for cohort in range(len(self.sources)):
            entries, is_covered = self._read_region_entries(cohort, everything)
            if not is_covered[0]:
                projection[self.records["is_adjusted"][cohort], self._get_columns(cohort)] = 0
                entries = self._read_flank_entries(cohort, projection[:, self._get_columns(cohort)])
            entries_by_cohort.append(entries)
        return self._assemble_products(entries_by_cohort, projection)

    def read_region_products(self, regions: RegionMembers) -> tuple[Products, Bools]:
        """Return the products within the exported regions, and whether they are complete for each of `regions`."""
        entries, flags = zip(
            *(self._read_region_entries(cohort, regions) for cohort in range(len(self.sources))), strict=True
        )
        return self._assemble_products(entries, self._projection), np.all(flags, axis=0)

    def check_reach(self, members: Ints) -> None:
        """Raise `DataError` if `members` are a region for which a cohort lacks the pairs of nearby variants."""
        region = RegionMembers(np.array([0]), np.array([len(members)]), members, np.zeros(0))
        for cohort, source in enumerate(self.sources):
            flank = source.archive.manifest.flank
            position = self.position[members[self.is_present[cohort, members]]]
            if flank is None or flank >= _MIN_UNCORRELATED_DISTANCE or len(position) == 0:
                continue
            is_beyond_reach = source.find_reach(self.keys.contig, position[:1])[0] < position[-1]
            if is_beyond_reach and not self._read_region_entries(cohort, region)[1][0]:
                raise DataError(
                    f"{source.archive.name} lacks the LD of {self.keys.contig}:{position[0]}-{position[-1]}, which is "
                    f"in none of its regions and exceeds its --flank {flank}. Give the --regions of the export."
                )

    def read_flank_rows(self) -> list[tuple[Ints, Floats]]:
        """Return for each cohort the keys, ascending, and the values of the stored products of the only variant."""
        rows = []
        for cohort, source in enumerate(self.sources):
            keys = [np.array([np.iinfo(np.int64).max])]
            values = [np.zeros(1)]
            if self.is_present[cohort, 0]:
                for block in source.list_blocks(BlockKind.FLANKS, self.keys.contig, self.position[0], self.position[0]):
                    flanks = source.read_pairs(block)
                    for row in flanks.index.find_rows(self.records["key"][cohort])[1].tolist():
                        products = extract_row(flanks.pairs, row)
                        keys.append(flanks.pairs.key[products != 0])
                        values.append(products[products != 0])
            order = np.argsort(np.concatenate(keys), kind="stable")
            rows.append((np.concatenate(keys)[order], np.concatenate(values)[order]))
        return rows

    def compute_covariances(self, lead: "CohortVariants", lead_rows: list[tuple[Ints, Floats]]) -> Floats:
        """Return V between each variant and the only one of `lead`, whose `read_flank_rows` are `lead_rows`."""
        covariance = np.zeros(self.records.shape)
        for cohort, (source, (keys, values)) in enumerate(zip(self.sources, lead_rows, strict=True)):
            if not lead.is_present[cohort, 0] or lead.keys.contig != self.keys.contig:
                continue
            records = self.records[cohort]
            rank = keys.searchsorted(records["key"])
            covariance[cohort] = np.where(keys[rank] == records["key"], values[rank], 0)
            if not lead.records["is_adjusted"][cohort, 0]:
                is_in_reach = self.position <= source.find_reach(self.keys.contig, lead.position)[0]
                is_in_reach &= lead.position[0] <= source.find_reach(self.keys.contig, self.position)
                columns = self._get_columns(cohort)
                explained = self._projection[:, columns].astype(np.float64) @ lead._projection[0, columns]
                covariance[cohort] -= explained * (is_in_reach & ~records["is_adjusted"])
            covariance[cohort, records["key"] == lead.records["key"][cohort, 0]] = lead.variance[cohort, 0]
        return covariance

    def _get_columns(self, cohort: int) -> slice:
        return slice(self.projection_start[cohort], self.projection_start[cohort + 1])

    def _list_blocks(self, cohort: int, kind: BlockKind) -> list[Block]:
        if len(self) == 0:
            return []
        return self.sources[cohort].list_blocks(kind, self.keys.contig, self.position[0], self.position[-1])

    def _read_cohort(self, cohort: int) -> list[_Location]:
        locations = []
        for block in self._list_blocks(cohort, BlockKind.VARIANTS):
            first, stop = self.position.searchsorted((block.start, block.end + 1))
            if first == stop:
                continue
            stored = self.sources[cohort].read_variants(block)
            rows = stored.index.find_first_rows(self.keys.key[first:stop])
            if (self.keys.alias_key[first:stop] != self.keys.key[first:stop]).any():
                rows = np.maximum(rows, stored.index.find_first_rows(self.keys.alias_key[first:stop]))
            variants = first + np.flatnonzero(rows >= 0)
            rows = rows[rows >= 0]
            _copy_records(stored.records, rows, self.records[cohort], variants)
            self._projection[variants, self._get_columns(cohort)] = stored.projection.take(rows, axis=0)
            locations.append(_Location(block, variants, rows))
        return locations

    def _read_region_entries(self, cohort: int, regions: RegionMembers) -> tuple[list[Entries], Bools]:
        """Return the pairs of the exported regions that contain one of `regions`, and whether each has such a one."""
        region, entry = expand_ranges(regions.first, regions.stop)
        is_present = self.is_present[cohort, regions.variant[entry]]
        region = region[is_present]
        member = regions.variant[entry[is_present]]
        member_counts = np.bincount(region, minlength=len(regions.first))
        is_covered = member_counts <= 1
        entries = []
        for block in self._list_blocks(cohort, BlockKind.REGIONS):
            stored = self.sources[cohort].read_pairs(block)
            variants, rows = stored.index.find_rows(self.records["key"][cohort])
            has_pairs = stored.region_index[rows] >= 0
            variants = variants[has_pairs]
            rows = rows[has_pairs]
            member_index, match = find_equal_pairs(member, variants)
            codes = region[member_index] * block.row_count + stored.region_index[rows[match]]
            codes, shared_counts = np.unique(codes, return_counts=True)
            own, exported = np.divmod(codes, block.row_count)
            is_used = (shared_counts == member_counts[own]) & ~is_covered[own]
            if is_used.any():
                is_covered[own[is_used]] = True
                is_needed = np.zeros(block.row_count, bool)
                is_needed[exported[is_used][np.unique(own[is_used], return_index=True)[1]]] = True
                is_needed = is_needed[stored.region_index[rows]]
                entries.append(extract_entries(stored.pairs, rows[is_needed], variants[is_needed]))
        return entries, is_covered

    def _read_flank_entries(self, cohort: int, projection: np.ndarray) -> list[Entries]:
        """`projection` has the cohort's columns. A pair beyond the stored distance gets a covariance of 0."""
        source = self.sources[cohort]
        entries = []
        for block in self._list_blocks(cohort, BlockKind.FLANKS):
            if block.tile_start <= self.position[-1] and self.position[0] <= block.tile_end:
                stored = source.read_pairs(block)
                variants, rows = stored.index.find_rows(self.records["key"][cohort])
                entries.append(extract_entries(stored.pairs, rows, variants))
        rare = np.flatnonzero(projection.any(axis=1))
        position = self.position[rare]
        first_beyond = position.searchsorted(source.find_reach(self.keys.contig, position), "right")
        for first in np.unique(first_beyond[first_beyond < len(rare)]).tolist():
            earlier = rare[first_beyond == first].astype(np.int32)
            later = rare[first:].astype(np.int32)
            values = (projection[earlier] @ projection[later].T).ravel()
            entries.append(Entries(np.repeat(earlier, len(later)), np.tile(later, len(earlier)), values))
        return entries

    def _assemble_products(self, entries_by_cohort: Sequence[list[Entries]], projection: np.ndarray) -> Products:
        entry_count = 2 * sum(len(part.value) for parts in entries_by_cohort for part in parts)
        start = np.zeros((len(self.sources), len(self) + 1), np.int64)
        column = np.empty(entry_count, np.int32)
        value = np.empty(entry_count, np.float32)
        offset = 0
        for cohort, parts in enumerate(entries_by_cohort):
            entries = (
                parts[0]
                if len(parts) == 1
                else Entries._make(map(np.concatenate, zip(_NO_ENTRIES, *parts, strict=True)))
            )
            fill_symmetric_rows(entries, offset, start[cohort], column, value)
            offset += 2 * len(entries.value)
        squares = np.square(projection, dtype=np.float64)
        explained = [squares[:, self._get_columns(cohort)].sum(axis=1) for cohort in range(len(self.sources))]
        return Products(start, column, value, self.variance + explained, projection, self.projection_start)


def _copy_records(source: np.ndarray, source_rows: Ints, target: np.ndarray, target_rows: Ints) -> None:
    """Copy them as bytes, which is several times as fast as numpy's copy by field."""
    as_bytes = np.dtype((np.void, source.itemsize))
    target.view(as_bytes)[target_rows] = source.view(as_bytes).take(source_rows)
