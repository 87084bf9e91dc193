"""The candidates of one block in every sample set, with the regions and labels that contain them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, encode_dictionary, to_ints
from rvsel.core.candidates import CandidateBlock, CandidateSites
from rvsel.core.grouping import compute_offsets
from rvsel.regions.memberships import Memberships
from rvsel.streaming.blocks import FilteredBlock


class CandidateBatch(NamedTuple):
    contig: str
    last_position: int  # of the block's sites, candidates or not
    member_positions: Ints  # ascending: of the sites that are in a region, before any filter
    blocks: list[CandidateBlock]  # for each sample set; they may be empty


def build_candidate_batch(
    block: FilteredBlock, memberships: Memberships | None, member_positions: Ints
) -> CandidateBatch:
    """Return the candidates of `block`. `memberships` is None for windows."""
    regions = None
    labels = None
    if memberships is not None:
        regions = _join_by_row(memberships.row, memberships.region_names.take(memberships.region), len(block.sites))
        if memberships.label is not None:
            label_lists = pc.split_pattern(memberships.label, ",")
            label_rows = memberships.row[to_ints(label_lists.value_parent_indices())]
            labels = _join_by_row(label_rows, label_lists.flatten(), len(block.sites))
    sites = replace(block.sites, annotation=None)
    blocks = []
    for rows, duplicate_key, alt_is_minor, genotypes in block.candidates:
        catalog = CandidateSites(
            sites=sites if len(rows) == len(sites) else sites.take(rows),
            alt_is_minor=alt_is_minor,
            duplicate_key=duplicate_key,
            labels=None if labels is None else labels.take(rows),
            regions=None if regions is None else regions.take(rows),
        )
        blocks.append(CandidateBlock(catalog, genotypes))
    return CandidateBatch(sites.contig, block.last_position, member_positions, blocks)


def _join_by_row(row: Ints, texts: pa.Array, row_count: int) -> pa.Array:
    """Return the distinct `texts` of each row, sorted and joined by commas; null for a row that has none."""
    if np.array_equal(row, np.arange(row_count)):  # each row has one text
        return texts.cast(pa.string())
    code, distinct_texts = encode_dictionary(texts.cast(pa.string()))
    order = to_ints(pc.sort_indices(distinct_texts).cast(pa.int64()))
    text_count = max(1, len(order))
    pairs = np.sort(row * text_count + np.argsort(order)[code], kind="stable")
    pair_row, rank = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], text_count)
    sizes = np.bincount(pair_row, minlength=row_count)
    offsets = pa.array(compute_offsets(sizes), pa.int32())
    lists = pa.ListArray.from_arrays(offsets, distinct_texts.take(order[rank]), mask=pa.array(sizes == 0))
    return pc.binary_join(lists, ",")
