"""Count the regions and the listed variants that none of several merged runs analysed."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.store.file import Record, StoreReader
from rvsel.store.schema import StoredTable

_CONTIG_SUFFIX = re.compile(r"@[^@:]+$")  # of a set's region on a further contig


@dataclass(eq=False)
class _Part:
    """The stores of one run."""

    stores: list[StoreReader]

    @cached_property
    def counts(self) -> RunCounts:
        counts = RunCounts()
        for store in self.stores:
            for record in store.read_records(tables=()):
                counts.add_counts(record.segment.counts)
        return counts

    @cached_property
    def region_names(self) -> set[str]:
        tables = (table for store in self.stores for _, table in store.read_tables(StoredTable.ROWS, ["region"]))
        return {_CONTIG_SUFFIX.sub("", name) for table in tables for name in table["region"].unique().to_pylist()}

    @property
    def definition_digests(self) -> frozenset[str | None]:
        metadata = self.stores[0].metadata
        return frozenset(metadata.list_digests("regions") or metadata.list_digests("anno"))

    def select_requested_names(self, other: "_Part") -> set[str]:
        """Return the regions of `other` that this run's definitions and `--gene` include."""
        own_contigs = set(self.counts.get_diagnostics(Diagnostic.REGION_CONTIG))
        has_common_contig = not own_contigs.isdisjoint(other.counts.get_diagnostics(Diagnostic.REGION_CONTIG))
        if self.definition_digests.isdisjoint(other.definition_digests) and not has_common_contig:
            return set()
        genes = self.stores[0].metadata.analysis.regions.gene
        return {name for name in other.region_names if not genes or name.partition("@")[0] in genes}


def count_unanalysed_regions(runs: list[list[StoreReader]]) -> tuple[int, int]:
    """Return `regions_on_other_contigs` and `unmatched_sets` of the union of `runs`, each a list of its chunks.

    Each run counts the regions of the other runs' contigs as left out. Runs with the same definitions and filters
    count the same remainder, which is taken once.
    """
    parts = [_Part(stores) for stores in runs]
    remainders: dict[Hashable, tuple[int, int]] = {}
    for part in parts:
        located_count = part.counts.regions_on_other_contigs
        total_count = located_count + part.counts.unmatched_sets
        if total_count and len(parts) > 1:
            requested_names = set().union(*(part.select_requested_names(other) for other in parts if other is not part))
            analysed_count = len(requested_names - part.region_names)
            located_count = max(0, located_count - analysed_count)
            total_count = max(0, total_count - analysed_count)
        filters = part.stores[0].metadata.analysis.regions
        remainders.setdefault((part.definition_digests, filters.gene, filters.range), (located_count, total_count))
    located_counts, total_counts = zip(*remainders.values(), strict=True)
    return sum(located_counts), sum(total_counts) - sum(located_counts)


class AbsentIdFilter:
    """Drops each absent ID that one of `stores` matched, or that an earlier record lists as absent too."""

    def __init__(self, stores: list[StoreReader]) -> None:
        self._known_ids = [pa.array([], pa.string())]
        for store in stores:
            for _, table in store.read_tables(StoredTable.MATCHED_IDS):
                self._known_ids += table["id"].chunks

    def filter_record(self, record: Record) -> Record:
        excluded = record.tables.get(StoredTable.EXCLUDED)
        if excluded is None or not excluded["position"].null_count:
            return record
        is_absent_id = excluded["position"].is_null()
        is_dropped = pc.and_(is_absent_id, pc.is_in(excluded["variant"], pa.concat_arrays(self._known_ids)))
        self._known_ids += excluded["variant"].filter(is_absent_id).chunks
        retained = excluded.filter(pc.invert(is_dropped))
        counts = record.segment.counts
        counts = replace(counts, absent_variants=counts.absent_variants - len(excluded) + len(retained))
        return Record(replace(record.segment, counts=counts), {**record.tables, StoredTable.EXCLUDED: retained})
