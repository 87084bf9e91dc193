"""The events that a `RegionStream` yields to the engine. The contig of an event may be a `ContigGroup`."""

from dataclasses import dataclass, field

import pyarrow as pa

from rvsel.core.arrays import Floats, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.run_counts import RunCounts
from rvsel.core.variants import Variants


@dataclass(frozen=True)
class RegionBatch:
    """Complete regions of one contig in one sample set: a row for each region and mask, empty ones included.

    The rows of a region are consecutive, and have the same `name`, `start` and `end`. Row r has the variants
    `members[offsets[r]:offsets[r + 1]]`, which ascend and index `variants`.
    """

    sample_set: int
    variants: Variants
    name: pa.Array
    mask: pa.Array
    start: Ints
    end: Ints
    offsets: Ints
    members: Ints
    weights: Floats | None = None  # from the user's files, one for each entry of `members`
    labels: pa.Array | None = None  # likewise: `Memberships.label`

    def __len__(self) -> int:
        return len(self.start)


@dataclass(frozen=True)
class Checkpoint:
    """Exactly the regions of `contig` that start at or before `position` have been emitted, in every sample set.

    Checkpoints come in the genotype file's order. The last of a contig has the `position` CONTIG_END, unless a chunk
    ends inside the contig. `excluded` and `counts` cover the positions since the previous checkpoint, so that their
    totals do not depend on the chunks. A `ContigGroup` has one checkpoint, at CONTIG_END.
    """

    contig: str
    position: int
    excluded: pa.Table  # of `exclusion_log.EXCLUDED_SCHEMA`
    counts: RunCounts
    last_position: int  # of the last variant read up to `position`, on the last contig of a group; 0 if there is none
    progress: float | None  # the fraction of this run's input that has been read, if known
    matched_ids: pa.Array | None = None  # in the input's last checkpoint: `UnmatchedSummary.matched_ids`
    earlier_last_positions: dict[str, int] = field(default_factory=dict)  # on the other contigs of a group


@dataclass(frozen=True, eq=False, kw_only=True)
class Tile:
    """The positions `start` to `end` of a contig, with the candidates that lie within the flank of them.

    Tiles form a grid that depends only on the flank. One with no candidate between `start` and `end` is omitted,
    and so is one with no site of a region within its flank.
    A tile precedes each `RegionBatch` that has a row within the flank of it, and each `Checkpoint` at or after its
    `start`.
    """

    contig: str
    start: int
    end: int
    # For each sample set, by ascending position. The first and last block may extend beyond the flank.
    blocks_by_sample_set: list[list[CandidateBlock]]
    # False if the tile is only here for this pass's regions, because `start` is in another chunk or before a resume.
    is_owned: bool
