"""The type that every reader yields: the unfiltered calls of a batch of variants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Floats, Ints
from rvsel.core.grouping import compute_offsets
from rvsel.core.variants import Sites, join_sites
from rvsel.genotypes.packed_rows import (
    ENTRY_BYTES,
    PackedRows,
    allocate_hard_call_rows,
    join_packed_rows,
    pack_row,
    unpack_row,
)
from rvsel.genotypes.sparse_calls import CallEntries, join_entries

MAX_BATCH_VARIANTS = 2**14
MAX_BATCH_ENTRIES = 2**20

# If several reasons apply to a variant, the first in this order is reported.
FILTER_REASONS = (
    "passed",
    "conditioned",
    "common",
    "failed_filter",
    "star_allele",
    "no_alt",
    "no_genotypes",
    "not_extracted",
    "excluded",
    "missing_calls",
    "low_mac",
)
PASSED = FILTER_REASONS.index("passed")
CONDITIONED = FILTER_REASONS.index("conditioned")
COMMON = FILTER_REASONS.index("common")
FAILED_FILTER = FILTER_REASONS.index("failed_filter")
STAR_ALLELE = FILTER_REASONS.index("star_allele")
NO_ALT = FILTER_REASONS.index("no_alt")
NO_GENOTYPES = FILTER_REASONS.index("no_genotypes")
NOT_EXTRACTED = FILTER_REASONS.index("not_extracted")
EXCLUDED = FILTER_REASONS.index("excluded")
MISSING_CALLS = FILTER_REASONS.index("missing_calls")
LOW_MAC = FILTER_REASONS.index("low_mac")


@dataclass(frozen=True, eq=False)
class Calls:
    """Biallelic variants of one contig, by ascending position. Sample indexes refer to `ReadRequest.samples`."""

    sites: Sites
    entries: CallEntries
    reason: Bytes  # the filter status that follows from the record alone, as an index into FILTER_REASONS
    progress: float | None = None  # the fraction of the request that has been read; None if unknown
    # A sample's default ploidy is `sample_ploidy` at the variants where `is_sex_linked`, and 2 at the others.
    is_sex_linked: Bools | None = None
    sample_ploidy: Bytes | None = None
    sample_count: int = 0
    packed: PackedRows | None = None  # its rows have no entries. See `ReadRequest.packs_common_variants`

    def __len__(self) -> int:
        return len(self.sites)

    def slice_rows(self, first: int, stop: int) -> "Calls":
        if first == 0 and stop == len(self):
            return self
        return replace(
            self,
            sites=self.sites.slice(first, stop),
            entries=self.entries.slice_rows(first, stop),
            reason=self.reason[first:stop],
            is_sex_linked=None if self.is_sex_linked is None else self.is_sex_linked[first:stop],
            packed=None if self.packed is None else self.packed.slice_rows(first, stop),
        )

    @property
    def memory_cost(self) -> int:
        """The size of the genotypes, in entries."""
        return len(self.entries.sample) + (0 if self.packed is None else len(self.packed.data) // ENTRY_BYTES)

    def mark_packed(self) -> Bools:
        return np.zeros(len(self), np.bool_) if self.packed is None else self.packed.mark_packed()

    def get_default_ploidy(self, row: int) -> Bytes:
        """Return the default ploidy of each sample at the variant `row`."""
        if self.is_sex_linked is not None and self.sample_ploidy is not None and self.is_sex_linked[row]:
            return self.sample_ploidy
        return np.full(self.sample_count, 2, np.uint8)

    def pack_rows(self, min_mac: float) -> "Calls":
        """Return the batch with the rows packed that `pack_row` accepts."""
        entries = self.entries
        counts_alt = entries.counts_alt.copy()
        new_rows = {}
        rows = np.flatnonzero(2 * np.diff(entries.start) > min_mac)
        bounds = np.column_stack([entries.start[rows], entries.start[rows + 1]]).ravel()
        dose_sums = np.add.reduceat(np.append(entries.dose, np.float32(0)), bounds)[::2] if len(rows) else np.zeros(0)
        for row in rows[dose_sums > 0.999 * min_mac].tolist():  # the factor allows for rounding
            if (result := pack_row(entries, row, self.get_default_ploidy(row), min_mac)) is not None:
                new_rows[row], counts_alt[row] = result
        if not new_rows:
            return self
        packed = self._get_packed_rows()
        packed_parts = []
        entry_parts = []
        first = 0
        for row, packed_row in new_rows.items():
            packed_parts += [packed.slice_rows(first, row), packed_row]
            entry_parts.append(entries.slice_rows(first, row))
            first = row + 1
        entry_count = np.diff(entries.start)
        entry_count[list(new_rows)] = 0
        sparse_entries = join_entries([*entry_parts, entries.slice_rows(first, len(self))])._replace(
            start=compute_offsets(entry_count), counts_alt=counts_alt, is_common=entries.is_common
        )
        packed = join_packed_rows([*packed_parts, packed.slice_rows(first, len(self))])
        return replace(self, entries=sparse_entries, packed=packed)

    def unpack_rows(self, rows: Ints) -> "Calls":
        """Return the batch of `rows`, all with sparse entries."""
        packed = self._get_packed_rows()
        is_packed = packed.mark_packed()
        parts = [self.entries.slice_rows(0, 0)]
        for row in rows.tolist():
            if is_packed[row]:
                parts.append(unpack_row(packed, row, self.get_default_ploidy(row), self.entries.counts_alt[row]))
            else:
                parts.append(self.entries.slice_rows(row, row + 1))
        return replace(
            self,
            sites=self.sites.take(rows),
            entries=join_entries(parts),
            reason=self.reason[rows],
            is_sex_linked=None if self.is_sex_linked is None else self.is_sex_linked[rows],
            packed=None,
        )

    def drop_entries(self) -> "Calls":
        """Return the batch without its sparse entries, so that only the packed rows are valid."""
        entries = self.entries._replace(
            start=np.zeros(len(self) + 1, np.int64),
            sample=np.zeros(0, np.int32),
            dose=np.zeros(0, np.float32),
            ploidy=np.zeros(0, np.uint8),
        )
        return replace(self, entries=entries)

    def _get_packed_rows(self) -> PackedRows:
        return allocate_hard_call_rows(self.mark_packed(), self.sample_count) if self.packed is None else self.packed

    def expand_alt_doses(self, row: int) -> Floats:
        """Return the ALT dose of each sample at the variant `row`, with NaN for a missing call."""
        entries = self.entries.slice_rows(row, row + 1)
        doses = np.zeros(self.sample_count)
        doses[entries.sample] = np.where(entries.ploidy > 0, entries.dose, np.nan)
        return doses if entries.counts_alt[0] else 2 - doses


def join_calls(parts: Sequence[Calls]) -> Calls:
    """Concatenate one or more consecutive `parts`. The result has the contig of the first."""
    if len(parts) == 1:
        return parts[0]
    sex_linked_flags = [part.is_sex_linked for part in parts if part.is_sex_linked is not None]
    has_packed_rows = any(part.packed is not None for part in parts)
    return replace(
        parts[-1],
        sites=join_sites([part.sites for part in parts]),
        entries=join_entries([part.entries for part in parts]),
        reason=np.concatenate([part.reason for part in parts]),
        is_sex_linked=np.concatenate(sex_linked_flags) if sex_linked_flags else None,
        packed=join_packed_rows([part._get_packed_rows() for part in parts]) if has_packed_rows else None,
    )


def group_into_batches(parts: Iterable[Calls]) -> Iterator[Calls]:
    """Join a reader's `parts` until a batch has half the maximum size. No position is split between two batches."""
    pending: list[Calls] = []
    variant_count = 0
    entry_count = 0
    for part in parts:
        is_new_contig = bool(pending) and part.sites.contig != pending[-1].sites.contig
        if is_new_contig or 2 * variant_count >= MAX_BATCH_VARIANTS or 2 * entry_count >= MAX_BATCH_ENTRIES:
            last_position = pending[-1].sites.position[-1]
            # The leading rows of `part` that are at the last position of the pending batch belong to that batch.
            tied_count = 0 if is_new_contig else int(np.searchsorted(part.sites.position, last_position, "right"))
            if tied_count < len(part):
                if tied_count:
                    pending.append(part.slice_rows(0, tied_count))
                yield join_calls(pending)
                pending = []
                variant_count = 0
                entry_count = 0
                part = part.slice_rows(tied_count, len(part))
        pending.append(part)
        variant_count += len(part)
        entry_count += part.memory_cost
    if pending:
        yield join_calls(pending)


def split_calls(calls: Calls, max_variants: int) -> Iterator[Calls]:
    """Split `calls` into batches of `max_variants`, each extended to include every variant at its last position."""
    position = calls.sites.position
    first = 0
    while first < len(calls):
        last_position = position[min(first + max_variants, len(calls)) - 1]
        stop = int(np.searchsorted(position, last_position, side="right"))
        yield calls.slice_rows(first, stop)
        first = stop
