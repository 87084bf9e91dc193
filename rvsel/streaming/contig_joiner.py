"""Decide which consecutive contigs form a `ContigGroup`, and join their batches."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple, TypeVar

import numpy as np

from rvsel.core.contig_groups import (
    MAX_GROUPED_CONTIGS,
    MAX_GROUPED_POSITION,
    MIN_STRIDE,
    ContigGroup,
    split_axis_positions,
    to_axis_positions,
)
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, may_be_sex_linked
from rvsel.core.variants import Sites, join_sites
from rvsel.genotypes.calls import MAX_BATCH_ENTRIES, MAX_BATCH_VARIANTS, Calls, join_calls
from rvsel.regions.base import RegionDefinitions

Batch = TypeVar("Batch", Calls, Sites)

UNGROUPED_CONTIG_COUNT = 32  # the first contigs of a pass, usually chromosomes, have their own records


class JoinScope(NamedTuple):
    """What is known in advance of the contigs of one pass."""

    planned_contigs: Sequence[str] = ()  # a group includes those between its members, even if they yield no variant
    split_contig: str | None = None  # the pass starts or ends inside it


UNPLANNED_SCOPE = JoinScope()


class ContigJoiner:
    """Groups no contig unless `is_enabled`. Each contig of a group starts at a multiple of `tile_length`."""

    def __init__(self, definitions: RegionDefinitions, tile_length: int, is_enabled: bool) -> None:
        self._definitions = definitions
        self._stride = math.ceil(MIN_STRIDE / tile_length) * tile_length
        self._is_enabled = (
            is_enabled and definitions.variant_spans is None and definitions.max_position <= MAX_GROUPED_POSITION
        )

    def group_contigs(self, scope: JoinScope, first: int = 0, stop: int | None = None) -> Iterator[str]:
        """Yield `scope.planned_contigs[first:stop]`, with groups in place of their members, whatever their size."""
        ranked_contigs = enumerate(scope.planned_contigs[first:stop], first)
        for may_join, pairs in groupby(ranked_contigs, lambda pair: self._may_join(pair[0], pair[1], scope)):
            names = [name for _, name in pairs]
            group_size = MAX_GROUPED_CONTIGS if may_join else 1
            for index in range(0, len(names), group_size):
                yield self._make_contig(names[index : index + group_size])

    def join_site_batches(self, batches: Iterable[Sites]) -> Iterator[Sites]:
        """Yield the non-empty `batches`, with one batch in place of those of each run of small contigs."""
        for contigs, parts in self._iterate_runs(batches, UNPLANNED_SCOPE):
            yield parts[0] if len(parts) == 1 else self._move_to_axis(join_sites(parts), parts, contigs)

    def join_call_batches(self, batches: Iterable[Calls], scope: JoinScope) -> Iterator[Calls]:
        """Like `join_site_batches`. No two contigs of a group have a region of the same name."""
        for contigs, run in self._iterate_runs(batches, scope):
            for parts in self._split_at_repeated_names(run, contigs):
                calls = join_calls(parts)
                if len(parts) > 1:
                    sites = self._move_to_axis(calls.sites, [part.sites for part in parts], contigs)
                    calls = replace(calls, sites=sites)
                yield calls

    def _may_join(self, rank: int, contig: str, scope: JoinScope) -> bool:
        """`rank` is the index of `contig` among those of the pass."""
        if not self._is_enabled or rank < UNGROUPED_CONTIG_COUNT or contig == scope.split_contig:
            return False
        return not (may_be_sex_linked(contig) or HUMAN_CONTIG_NAMING.is_pseudoautosomal(contig))

    def _make_contig(self, names: Sequence[str]) -> str:
        return names[0] if len(names) == 1 else ContigGroup(names, self._stride)

    def _iterate_runs(self, batches: Iterable[Batch], scope: JoinScope) -> Iterator[tuple[list[str], list[Batch]]]:
        """Yield each run of whole small contigs with its batches, and any other batch alone with its contig."""
        contigs = list(scope.planned_contigs)
        rank_by_contig = {contig: rank for rank, contig in enumerate(contigs)}
        run: list[Batch] = []
        run_ranks = range(0)
        run_size = 0.0
        for contig, contig_batches in groupby(batches, lambda batch: _get_sites(batch).contig):
            rank = rank_by_contig.setdefault(contig, len(contigs))
            if rank == len(contigs):
                contigs.append(contig)
            leading_batches: list[Batch] = []
            size = math.inf
            if self._may_join(rank, contig, scope):
                leading_batches, size = _read_small_contig(contig_batches)
            if run and not (
                run_size + size < 1
                and rank - run_ranks.start < MAX_GROUPED_CONTIGS
                and all(self._may_join(skipped, contigs[skipped], scope) for skipped in range(run_ranks.stop, rank))
            ):
                yield contigs[run_ranks.start : run_ranks.stop], run
                run = []
            if size < 1:
                run_ranks = range(run_ranks.start if run else rank, rank + 1)
                run_size = run_size + size if run else size
                run += leading_batches
            else:
                yield from (([contig], [batch]) for batch in chain(leading_batches, contig_batches))
        if run:
            yield contigs[run_ranks.start : run_ranks.stop], run

    def _move_to_axis(self, joined: Sites, parts: list[Sites], contigs: list[str]) -> Sites:
        """Return `joined`, the concatenation of `parts`, on the axis of the `contigs` from its first to its last."""
        names = contigs[contigs.index(parts[0].contig) : contigs.index(parts[-1].contig) + 1]
        contig = self._make_contig(names)
        index_by_name = {name: index for index, name in enumerate(names)}
        contig_index = np.repeat([index_by_name[part.contig] for part in parts], list(map(len, parts)))
        return replace(joined, contig=contig, position=to_axis_positions(contig, contig_index, joined.position))

    def _split_at_repeated_names(self, run: list[Calls], contigs: list[str]) -> Iterator[list[Calls]]:
        """A name identifies a region within a record, but the genes of a VCF's annotation may recur on any contig."""
        if len(contigs) == 1 or not self._definitions.may_repeat_names:
            yield run
            return
        parts = [calls.sites for calls in run]
        sites = self._move_to_axis(join_sites(parts), parts, contigs)
        memberships = self._definitions.build_index(sites.contig).match_sites(sites)
        contig_index, _ = split_axis_positions(sites.contig, sites.position[memberships.row])
        regions_by_contig: defaultdict[str, set[int]] = defaultdict(set)
        for index, region in zip(contig_index.tolist(), memberships.region.tolist(), strict=True):
            regions_by_contig[contigs[index]].add(region)
        pending: list[Calls] = []
        pending_regions: set[int] = set()
        for contig, contig_batches in groupby(run, lambda calls: calls.sites.contig):
            if not pending_regions.isdisjoint(regions_by_contig[contig]):
                yield pending
                pending = []
                pending_regions = set()
            pending += contig_batches
            pending_regions |= regions_by_contig[contig]
        yield pending


def _get_sites(batch: Calls | Sites) -> Sites:
    return batch.sites if isinstance(batch, Calls) else batch


def _read_small_contig(batches: Iterator[Batch]) -> tuple[list[Batch], float]:
    """Return the leading `batches` of a contig, and their size in batches. If that is below 1, none remain."""
    leading_batches = []
    size = 0.0
    for batch in batches:
        leading_batches.append(batch)
        entry_count = batch.memory_cost if isinstance(batch, Calls) else 0
        size += max(len(batch) / MAX_BATCH_VARIANTS, entry_count / MAX_BATCH_ENTRIES)
        if size >= 1 or _get_sites(batch).position[-1] > MAX_GROUPED_POSITION:
            return leading_batches, math.inf
    return leading_batches, size
