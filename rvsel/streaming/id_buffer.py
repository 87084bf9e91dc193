"""Buffer the listed variants of a pipe until their contig ends.

A set of arbitrary IDs may have a member anywhere, so a contig's index cannot be built before its last site is read.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.regions.base import ContigRegionIndex
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.id_resolver import VariantIdResolver
from rvsel.streaming.variant_subsets import count_entries

# In sites plus carrier entries. Each lookup scans the whole list of IDs, so it handles this much at once.
_MIN_LOOKUP_SIZE = 4_000_000


class MatchTask(NamedTuple):
    """A block, and the index against which to match it."""

    block: FilteredBlock
    region_index: ContigRegionIndex
    is_for_regions: bool = True  # if not, only its candidates are used


def iterate_resolved_blocks(
    blocks: Iterable[FilteredBlock], resolver: VariantIdResolver, get_index: Callable[[str], ContigRegionIndex]
) -> Iterator[MatchTask]:
    """Yield the `blocks` of each contig, without most unlisted sites, after `resolver` has seen all of them.

    Their candidates come earlier, with an index of the IDs resolved so far, unless --range selects among the sets.
    """
    for contig, contig_blocks in groupby(blocks, lambda block: block.sites.contig):
        buffered_blocks: deque[FilteredBlock] = deque()
        for group in _group_for_lookup(contig_blocks):
            resolver.add_sites(block.sites for block in group)
            if group[0].candidates and resolver.has_ranges:
                buffered_blocks.extend(group)
                continue
            if group[0].candidates:
                partial_index = resolver.definitions.build_index(contig)
                yield from (MatchTask(block, partial_index, is_for_regions=False) for block in group)
            buffered_blocks.extend(_prune_blocks(group, resolver.definitions.get_listed_positions(contig)))
        while buffered_blocks:
            yield MatchTask(buffered_blocks.popleft(), get_index(contig))


def _group_for_lookup(blocks: Iterable[FilteredBlock]) -> Iterator[list[FilteredBlock]]:
    group = []
    size = 0
    for block in blocks:
        group.append(block)
        size += len(block.sites) + sum(count_entries(result.variants) for result in block.filter_results)
        size += block.candidate_cost
        if size >= _MIN_LOOKUP_SIZE:
            yield group
            group = []
            size = 0
    if group:
        yield group


def _prune_blocks(blocks: list[FilteredBlock], listed_positions: Ints | None) -> list[FilteredBlock]:
    """Drop the candidates, and the sites that are not at `listed_positions`, if those are given."""
    if listed_positions is None:
        return [block.select_sites(np.ones(len(block.sites), bool)) for block in blocks]
    is_retained = np.isin(np.concatenate([block.sites.position for block in blocks]), listed_positions)
    block_stops = np.cumsum([len(block.sites) for block in blocks])
    is_retained[block_stops - 1] = True  # a block's last site tells the grouper how far the input has been read
    flags_by_block = np.split(is_retained, block_stops[:-1])
    return [block.select_sites(flags) for block, flags in zip(blocks, flags_by_block, strict=True)]
