"""The interface of the classes that group one partition's variants into regions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from rvsel.regions.memberships import Memberships
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.events import RegionBatch
from rvsel.streaming.region_trackers import AbsentVariants


@dataclass(frozen=True)
class SegmentEnd:
    """Exactly the regions that start at or before `position` have been yielded, so a checkpoint can follow."""

    position: int


GrouperEvent = RegionBatch | SegmentEnd


class Grouper(ABC):
    """Yields the regions that start in a partition. The partition's end is implied, and has no `SegmentEnd`."""

    @property
    @abstractmethod
    def is_done(self) -> bool:
        """Whether every region has been yielded, so that no more blocks are needed."""

    @abstractmethod
    def add_block(self, block: FilteredBlock, memberships: Memberships) -> Iterator[GrouperEvent]:
        """Take the next block. Complete regions are yielded once there are enough of them."""

    @abstractmethod
    def finish_partition(self) -> Iterator[GrouperEvent]:
        """Yield the remaining regions, given that the contig has no more blocks."""

    def find_absent_variants(self, after: int, end: int) -> AbsentVariants | None:
        """See `RegionTracker.find_absent_variants`."""
        return None
