"""Plan which part of the genotypes a chunk, or a resumed run, processes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.contig_groups import list_contigs, to_axis_positions
from rvsel.core.intervals import mark_overlaps
from rvsel.core.spans import CONTIG_END, ContigPartition
from rvsel.errors import DataError
from rvsel.regions.base import RegionDefinitions
from rvsel.streaming.contig_joiner import ContigJoiner, JoinScope


class ChunkBoundary(NamedTuple):
    """The point just before a position. The end of the input has the number of contigs as its `contig_index`."""

    contig_index: int
    position: int = 0


class PartitionPlanner:
    """Splits a genotype file into chunks of about equal work.

    Parameters
    ----------
    workload
        A result of `GenotypeSource.estimate_workload`.
    definitions
        The regions, with their variant IDs resolved. Only the work inside them counts.
    joiner
        Groups the contigs, so that their regions are indexed together.
    """

    def __init__(
        self, workload: Mapping[str, tuple[Ints, Floats]], definitions: RegionDefinitions, joiner: ContigJoiner
    ) -> None:
        self._joiner = joiner
        self._workload = workload
        self._definitions = definitions
        self.contigs = [contig for contig in workload if definitions.needs_contig(contig)]

    def plan_partitions(self, chunk: tuple[int, int] | None, after: tuple[str, int] | None) -> list[ContigPartition]:
        """Return the parts of the contigs that lie in `chunk` and follow the checkpoint `after`, where given."""
        if chunk is None:
            first = ChunkBoundary(0)
            stop = ChunkBoundary(len(self.contigs))
        else:
            first, stop = self.compute_chunk_boundaries(chunk)
        if after is not None:
            first = max(first, _locate_resume_boundary(after, self.contigs))
        partitions = (
            _intersect_contig(contig, contig_index, first, stop) for contig_index, contig in enumerate(self.contigs)
        )
        return [partition for partition in partitions if partition is not None]

    def compute_chunk_boundaries(self, chunk: tuple[int, int]) -> tuple[ChunkBoundary, ChunkBoundary]:
        """Return where `chunk`, a pair of its number from 1 and the number of chunks, starts and stops."""
        chunk_number, chunk_count = chunk
        candidates, work = self._list_candidate_boundaries()
        # The work between two candidates goes to the chunk that contains its midpoint.
        midpoints = np.cumsum(work) - work / 2

        def locate_boundary(preceding_chunk_count: int) -> ChunkBoundary:
            if preceding_chunk_count == 0:
                return ChunkBoundary(0)
            if preceding_chunk_count == chunk_count:
                return ChunkBoundary(len(self.contigs))
            preceding_work = work.sum() * preceding_chunk_count / chunk_count
            return ChunkBoundary(*candidates[np.searchsorted(midpoints, preceding_work)].tolist())

        return locate_boundary(chunk_number - 1), locate_boundary(chunk_number)

    def describe_boundary(self, boundary: ChunkBoundary) -> list[str | int] | None:
        """Return [contig, position] as the store records it, or None for the end of the input."""
        if boundary.contig_index >= len(self.contigs):
            return None
        return [self.contigs[boundary.contig_index], boundary.position]

    def _list_candidate_boundaries(self) -> tuple[Ints, Floats]:
        """Return the possible boundaries as rows (contig index, position), and the work from each to the next."""
        alignment = self._definitions.chunk_alignment
        candidates = []
        work_by_contig = []
        for contig_index, (positions, work) in enumerate(self._iterate_region_work()):
            starts, first_entries = np.unique(positions // alignment * alignment, return_index=True)
            if len(starts):
                starts[0] = 0
                candidates.append(np.column_stack([np.full(len(starts), contig_index), starts]))
                work_by_contig.append(np.add.reduceat(work, first_entries))
        candidates.append(np.array([ChunkBoundary(len(self.contigs))]))
        return np.concatenate(candidates), np.concatenate([np.zeros(0), *work_by_contig])

    def _iterate_region_work(self) -> Iterator[tuple[Ints, Floats]]:
        """Yield the workload of each of `contigs`, with zero work for the entries that a pass skips."""
        for contig in self._joiner.group_contigs(JoinScope(self.contigs)):
            read_intervals = self._definitions.build_index(contig).get_read_intervals(ContigPartition(contig))
            for index, name in enumerate(list_contigs(contig)):
                positions, work = self._workload[name]
                # As in an index, an entry covers every position up to the next entry.
                ends = np.full(len(positions), CONTIG_END)
                ends[:-1] = np.maximum(positions[:-1], positions[1:] - 1)
                axis_starts = to_axis_positions(contig, index, positions)
                is_read = mark_overlaps(axis_starts, to_axis_positions(contig, index, ends), read_intervals)
                yield positions, np.where(is_read, work, 0.0)


def _intersect_contig(
    contig: str, contig_index: int, first: ChunkBoundary, stop: ChunkBoundary
) -> ContigPartition | None:
    """Return the part of a contig between the boundaries `first` and `stop`, or None if that is empty."""
    if max(first, ChunkBoundary(contig_index)) >= min(stop, ChunkBoundary(contig_index + 1)):
        return None
    return ContigPartition(
        contig=contig,
        after=first.position - 1 if contig_index == first.contig_index else -1,
        end=stop.position - 1 if contig_index == stop.contig_index else CONTIG_END,
    )


def _locate_resume_boundary(after: tuple[str, int], contigs: list[str]) -> ChunkBoundary:
    """Return the boundary that follows the checkpoint `after`, a pair of a contig and a position."""
    contig, position = after
    require_resume_contig(contig, contigs)
    contig_index = contigs.index(contig)
    return ChunkBoundary(contig_index + 1) if position >= CONTIG_END else ChunkBoundary(contig_index, position + 1)


def plan_next_partition(
    contig: str, previous_contigs: list[str], after: tuple[str, int] | None
) -> ContigPartition | None:
    """Return the part of `contig` that follows the checkpoint `after`, when the later contigs are not yet known."""
    if after is None:
        return ContigPartition(contig)
    resume_contig, resume_position = after
    if resume_contig in previous_contigs:
        return ContigPartition(contig)
    if contig == resume_contig and resume_position < CONTIG_END:
        return ContigPartition(contig, after=resume_position)
    return None


def require_resume_contig(contig: str, contigs: list[str]) -> None:
    if contig not in contigs:
        raise DataError(
            f"The run to resume had reached contig {contig}, which these genotypes lack. Run it again without --resume."
        )
