"""Match the variants of several sources over an interval, and pool their allele counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, to_bools
from rvsel.core.variants import PooledVariants, Sites
from rvsel.meta.source import SITE_COLUMNS, ScoreSource
from rvsel.score_files.manifest import BlockKind
from rvsel.score_files.tables import KEY_POSITION_SHIFT, VARIANT_FIELDS
from rvsel.store.sketch import mix_bits

# A cohort that has a variant within this many bases of a site is taken to have sequenced that site.
COVERAGE_DISTANCE = 20_000
_EMPTY_SITES = pa.schema(dict(zip(SITE_COLUMNS, (pa.int64(), *[pa.string()] * 3), strict=True))).empty_table()


class SourceVariants(NamedTuple):
    """One source's variants over an interval."""

    sites: pa.Table
    records: np.ndarray
    padded_position: Ints  # of the variants within `COVERAGE_DISTANCE` of the interval
    padded_allele_count: Floats  # of all their samples, called or not


class PooledCounts(NamedTuple):
    """The sites of a `MatchedSites` in the union of some sources' samples."""

    alt_is_minor: Bools
    maf: Floats
    mac: Floats
    missing_fraction: Floats
    mean_dose: Floats
    pooled: PooledVariants


def read_source_variants(source: ScoreSource, contig: str, start: int, end: int) -> SourceVariants:
    site_parts = [_EMPTY_SITES]
    record_parts = [np.zeros(0, VARIANT_FIELDS)]
    for block in source.list_blocks(BlockKind.VARIANTS, contig, start - COVERAGE_DISTANCE, end + COVERAGE_DISTANCE):
        variants = source.read_variants(block)
        bounds = [start - COVERAGE_DISTANCE, end + COVERAGE_DISTANCE + 1]
        first, stop = np.searchsorted(variants.records["key"] >> KEY_POSITION_SHIFT, bounds).tolist()
        site_parts.append(variants.sites[first:stop].cast(_EMPTY_SITES.schema))
        record_parts.append(variants.records[first:stop])
    records = np.concatenate(record_parts, dtype=VARIANT_FIELDS)
    position = records["key"] >> KEY_POSITION_SHIFT
    called_fraction = 1 - records["missing_count"] / source.sample_count
    rows = slice(*np.searchsorted(position, [start, end + 1]).tolist())
    allele_count = np.round(records["allele_count"] / called_fraction)
    return SourceVariants(pa.concat_tables(site_parts)[rows], records[rows], position, allele_count)


@dataclass(frozen=True, eq=False)
class MatchedSites:
    """The union of the variants of `parts`, in the order of the first source that has each."""

    sites: Sites
    key: Ints
    alias_key: Ints
    parts: dict[ScoreSource, SourceVariants]
    site_rows: dict[ScoreSource, Ints]  # for each of the source's variants, its row among `sites`

    def pool_counts(self, sources: Sequence[ScoreSource]) -> PooledCounts:
        """A source that covers a site without having it counts as homozygous for the others' major allele."""
        site_count = len(self.key)
        alt_count, allele_count, missing_count, present_count, absent_count = np.zeros((5, site_count))
        alt_flags = []
        for source in sources:
            records = self.parts[source].records
            rows = self.site_rows[source]
            alt_flags.append(records["alt_is_minor"] == (records["key"] == self.key[rows]))
            alt_count[rows] += np.where(alt_flags[-1], records["mac"], records["allele_count"] - records["mac"])
            allele_count[rows] += records["allele_count"]
            missing_count[rows] += records["missing_count"]
            present_count[rows] += source.sample_count
            if len(sources) > 1:
                covered_count = _count_covered_alleles(self.parts[source], self.sites.position)
                covered_count[rows] = 0
                absent_count += covered_count
        alt_is_minor = 2 * alt_count <= allele_count
        mac = np.where(alt_is_minor, alt_count, allele_count - alt_count)

        dose_sum, outlier_balance = np.zeros((2, site_count))
        duplicate_key = np.zeros(site_count, np.uint64)
        for source, alt_flag in zip(sources, alt_flags, strict=True):
            records = self.parts[source].records
            rows = self.site_rows[source]
            is_flipped = alt_flag != alt_is_minor[rows]
            max_dose_sum = 2.0 * (source.sample_count - records["missing_count"])
            dose_sum[rows] += np.where(is_flipped, max_dose_sum - records["dose_sum"], records["dose_sum"])
            outlier_balance[rows] += np.where(records["rests_on_outlier"], 1, -1) * records["carrier_count"]
            cohort_key = mix_bits(np.ascontiguousarray(records["duplicate_key"]).view(np.uint64))
            duplicate_key[rows] += mix_bits(cohort_key + np.uint64(2 * source.cohort + 1) + is_flipped)
        return PooledCounts(
            alt_is_minor=alt_is_minor,
            maf=mac / np.maximum(allele_count + absent_count, 1),
            mac=mac,
            missing_fraction=missing_count / np.maximum(present_count, 1),
            mean_dose=dose_sum / sum(source.sample_count for source in sources),
            pooled=PooledVariants(
                key=self.key,
                alias_key=self.alias_key,
                dose_sum=dose_sum,
                duplicate_key=duplicate_key.view(np.int64) | 1,
                rests_on_outlier=outlier_balance > 0,
            ),
        )


def match_sites(sources: Sequence[ScoreSource], contig: str, start: int, end: int) -> MatchedSites:
    parts = {source: read_source_variants(source, contig, start, end) for source in sources}
    sizes = [len(part.records) for part in parts.values()]
    sites = pa.concat_tables([part.sites for part in parts.values()]).combine_chunks()
    source_key = np.concatenate([part.records["key"] for part in parts.values()])
    distinct_key, first_entry, key_index = np.unique(source_key, return_index=True, return_inverse=True)

    target = np.arange(len(distinct_key))  # the distinct key under which each is pooled
    has_alias = np.zeros(len(distinct_key), bool)
    if len(first := np.flatnonzero(distinct_key[1:] >> 1 == distinct_key[:-1] >> 1)):
        records = np.concatenate([part.records for part in parts.values()])
        cohort = np.repeat([source.cohort for source in sources], sizes)
        examples = sites.take(first_entry[first])
        is_indel = to_bools(
            pc.not_equal(*(pc.binary_length(examples[name]) for name in ("ref", "alt"))).combine_chunks()
        )
        kept, dropped = _find_swapped_alleles(first, is_indel, key_index, records, cohort)
        target[dropped] = kept
        has_alias[kept] = True
    pooled = np.flatnonzero(target == np.arange(len(target)))
    pooled = pooled[np.lexsort((first_entry[pooled], distinct_key[pooled] >> KEY_POSITION_SHIFT))]
    site_row = np.empty(len(target), np.int64)
    site_row[pooled] = np.arange(len(pooled))
    site_rows = np.split(site_row[target][key_index], np.cumsum(sizes)[:-1])
    position, variant_id, ref, alt = (column.combine_chunks() for column in sites.take(first_entry[pooled]).columns)
    return MatchedSites(
        sites=Sites(contig, np.array(position.to_numpy()), variant_id, ref, alt),
        key=distinct_key[pooled],
        alias_key=distinct_key[pooled] ^ has_alias[pooled],
        parts=parts,
        site_rows=dict(zip(sources, site_rows, strict=True)),
    )


def _find_swapped_alleles(
    first: Ints, is_indel: Bools, key_index: Ints, records: np.ndarray, cohort: Ints
) -> tuple[Ints, Ints]:
    """The distinct keys `first` and `first + 1` have swapped alleles. Return those of one variant, as (kept, dropped).

    The kept spelling has the rarer ALT. An insertion and a deletion are one variant only if their frequencies say so.
    """
    alt_count = np.where(records["alt_is_minor"], records["mac"], records["allele_count"] - records["mac"])
    frequency = np.bincount(key_index, alt_count) / np.bincount(key_index, records["allele_count"])
    cohort_count = cohort.max() + 1
    occurrences = np.unique(key_index * cohort_count + cohort)
    in_one_cohort = occurrences[np.isin(occurrences + cohort_count, occurrences)] // cohort_count
    own = frequency[first]
    other = frequency[first + 1]
    is_same = ~np.isin(first, in_one_cohort) & (~is_indel | (np.abs(own + other - 1) < np.abs(own - other)))
    return (first + (other < own))[is_same], (first + (other >= own))[is_same]


def _count_covered_alleles(part: SourceVariants, position: Ints) -> Floats:
    """Return the source's allele count at its variant nearest to each `position`, or 0 if there is none nearby."""
    if len(part.padded_position) == 0:
        return np.zeros(len(position))
    after = np.minimum(part.padded_position.searchsorted(position), len(part.padded_position) - 1)
    before = np.maximum(after - 1, 0)
    distances = np.abs(part.padded_position[np.array([before, after])] - position)
    nearest = np.where(distances[0] <= distances[1], before, after)
    return part.padded_allele_count[nearest] * (distances.min(axis=0) <= COVERAGE_DISTANCE)


def mark_covered(part: SourceVariants, position: Ints) -> Bools:
    return _count_covered_alleles(part, position) > 0
