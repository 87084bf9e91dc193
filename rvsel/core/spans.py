"""Ranges of positions on a named contig. This module imports no numpy, because the settings use it."""

from dataclasses import dataclass

CONTIG_END = 2**62  # a position beyond the end of any contig


@dataclass(frozen=True)
class Span:
    """The positions from `start` to `end` of a contig, 1-based and inclusive."""

    contig: str
    start: int = 0
    end: int = CONTIG_END


@dataclass(frozen=True)
class ContigPartition:
    """The positions of a contig that one chunk or resumed run processes: `after < position <= end`."""

    contig: str
    after: int = -1
    end: int = CONTIG_END
