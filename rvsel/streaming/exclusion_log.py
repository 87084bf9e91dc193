"""The filter status of each variant, buffered by position until a checkpoint covers it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Bools, Ints
from rvsel.core.run_counts import ABSENT_REASON, NO_MASK_STATUS, RunCounts
from rvsel.core.variants import Sites
from rvsel.genotypes.calls import COMMON, FILTER_REASONS, PASSED
from rvsel.regions.memberships import AnnotatedRows, Memberships
from rvsel.streaming.blocks import FilteredBlock

# `sample_set` is null if the reason applies to every sample set.
EXCLUDED_SCHEMA = pa.schema(
    {"sample_set": pa.int64(), "position": pa.int64(), "variant": pa.string(), "id": pa.string(), "reason": pa.string()}
)
_NO_EXCLUDED_ROWS = EXCLUDED_SCHEMA.empty_table()
_FILTER_STATUSES = (*FILTER_REASONS, NO_MASK_STATUS)
_NO_MASK = _FILTER_STATUSES.index(NO_MASK_STATUS)
_NO_ANNOTATED_ROWS = AnnotatedRows(by_label={}, by_gene={}, unresolved=EMPTY_INTS)


@dataclass(frozen=True)
class BlockFilterSummary:
    """What one block adds to the counts, as ascending positions, because a checkpoint may fall inside the block."""

    site_positions: Ints  # of all its sites
    member_positions: Ints  # of the sites inside a region, which are the only ones in the other fields
    positions_by_status: list[dict[str, Ints]]  # for each sample set
    positions_by_label: dict[str, Ints]
    positions_by_gene: dict[str, Ints]
    unresolved_positions: Ints
    filtered_extract_positions: Ints
    excluded: pa.Table  # of EXCLUDED_SCHEMA, by ascending position

    def add_to_counts(self, counts: RunCounts, after: int, end: int) -> None:
        """Add the variants with `after < position <= end` to `counts`."""
        bounds = np.array([after, end])

        def count_positions(positions: Ints) -> int:
            first, stop = positions.searchsorted(bounds, "right")
            return int(stop - first)

        def update_counter(counter: Counter[str], positions_by_name: dict[str, Ints]) -> None:
            for name, positions in positions_by_name.items():
                counter[name] += count_positions(positions)

        counts.variants += count_positions(self.member_positions)
        counts.unresolved_variants += count_positions(self.unresolved_positions)
        counts.filtered_extract_variants += count_positions(self.filtered_extract_positions)
        update_counter(counts.variants_by_label, self.positions_by_label)
        update_counter(counts.variants_by_gene, self.positions_by_gene)
        for sample_set, positions_by_status in enumerate(self.positions_by_status):
            update_counter(counts.filter_counts[sample_set], positions_by_status)


class ExclusionLog:
    """The summaries of one partition's blocks. Positions up to `after` belong to another partition."""

    def __init__(self, after: int) -> None:
        self._popped_position = after
        self._last_site_position = 0
        self._summaries: list[BlockFilterSummary] = []

    @property
    def popped_position(self) -> int:
        """The position after which the next segment starts."""
        return self._popped_position

    @property
    def last_site_position(self) -> int:
        """The position of the last site read up to `popped_position`; 0 if there is none."""
        return self._last_site_position

    def add_summary(self, summary: BlockFilterSummary) -> None:
        self._summaries.append(summary)

    def pop_segment(self, end: int) -> tuple[pa.Table, RunCounts]:
        """Remove and return the excluded rows and the counts of the positions up to `end`."""
        after = self._popped_position
        counts = RunCounts()
        tables = [_NO_EXCLUDED_ROWS]
        for summary in self._summaries:
            summary.add_to_counts(counts, after, end)
            if len(summary.excluded):
                first, stop = np.searchsorted(summary.excluded["position"].to_numpy(), [after, end], "right")
                tables.append(summary.excluded.slice(first, stop - first))
            if site_count := np.searchsorted(summary.site_positions, end, "right"):
                self._last_site_position = int(summary.site_positions[site_count - 1])
        self._summaries = [summary for summary in self._summaries if summary.site_positions[-1] > end]
        self._popped_position = end
        return pa.concat_tables(tables), counts


def summarize_block(block: FilteredBlock, memberships: Memberships, lists_common_variants: bool) -> BlockFilterSummary:
    """Summarise the sites that are in a region.

    A common one gets an excluded row only with `lists_common_variants`, or if --extract names it.
    """
    position = block.sites.position
    member_rows = np.flatnonzero(np.bincount(memberships.row))
    member_positions = position[member_rows]
    # Indexes into _FILTER_STATUSES, sample sets by member sites.
    status = np.array([result.reason[member_rows] for result in block.filter_results], np.int8)
    is_extracted = block.is_extracted[member_rows]
    is_filtered = (status != PASSED).any(axis=0)
    is_in_mask = np.zeros(len(position), bool)
    is_in_mask[memberships.row[memberships.mask_bits != 0]] = True
    status[(status == PASSED) & ~is_in_mask[member_rows]] = _NO_MASK

    positions_by_status = [
        {_FILTER_STATUSES[code]: member_positions[codes == code] for code in np.flatnonzero(np.bincount(codes))}
        for codes in status
    ]
    annotated_rows = memberships.annotated_rows or _NO_ANNOTATED_ROWS
    return BlockFilterSummary(
        site_positions=position,
        member_positions=member_positions,
        positions_by_status=positions_by_status,
        positions_by_label={label: position[rows] for label, rows in annotated_rows.by_label.items()},
        positions_by_gene={gene: position[rows] for gene, rows in annotated_rows.by_gene.items()},
        unresolved_positions=position[annotated_rows.unresolved],
        filtered_extract_positions=member_positions[is_extracted & is_filtered],
        excluded=_make_excluded_rows(block.sites, member_rows, status, is_extracted | lists_common_variants),
    )


def make_absent_rows(names: pa.Array, position: Ints | None = None) -> pa.Table:
    """Return the excluded rows of listed variants that the genotypes lack. An unresolved ID has no `position`."""
    nulls = pa.nulls(len(names), pa.int64())
    columns = {
        "sample_set": nulls,
        "position": nulls if position is None else position,
        "variant": names,
        "id": names,
        "reason": pa.repeat(ABSENT_REASON, len(names)),
    }
    return pa.table(columns, schema=EXCLUDED_SCHEMA)


def _make_excluded_rows(sites: Sites, member_rows: Ints, status: np.ndarray, is_listed: Bools) -> pa.Table:
    """Return one row for a site with the same `status` in all sample sets, or else one for each that excludes it."""
    has_row = (status != PASSED) & ((status != COMMON) | is_listed)
    is_status_uniform = (status == status[:1]).all(axis=0)
    has_row[1:] &= ~is_status_uniform
    member_index, sample_set = np.nonzero(has_row.T)
    if not len(member_index):
        return _NO_EXCLUDED_ROWS
    excluded_sites = sites.take(member_rows[member_index])
    columns = {
        "sample_set": pa.array(sample_set, mask=is_status_uniform[member_index]),
        "position": excluded_sites.position,
        "variant": excluded_sites.format_names(),
        "id": excluded_sites.id,
        "reason": pa.array(_FILTER_STATUSES).take(status[sample_set, member_index]),
    }
    return pa.table(columns, schema=EXCLUDED_SCHEMA)
