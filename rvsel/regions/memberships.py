"""The result of matching a batch of sites against the regions of a contig."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints, encode_dictionary, to_ints
from rvsel.core.grouping import compute_offsets, expand_ranges, mark_run_starts

ALL_MASK_BITS = -1
LABEL_SEPARATOR = ","


@dataclass(frozen=True)
class AnnotatedRows:
    """The ascending rows of the sites that `RunCounts` counts by their consequence annotation."""

    by_label: dict[str, Ints]
    by_gene: dict[str, Ints]  # only the genes of --gene
    unresolved: Ints  # sites whose annotation belongs to other alleles

    def intersect_rows(self, rows: Ints) -> "AnnotatedRows":
        def intersect_with(candidates: Ints) -> Ints:
            return candidates[np.isin(candidates, rows)]

        return AnnotatedRows(
            by_label={label: intersect_with(label_rows) for label, label_rows in self.by_label.items()},
            by_gene={gene: intersect_with(gene_rows) for gene, gene_rows in self.by_gene.items()},
            unresolved=intersect_with(self.unresolved),
        )


@dataclass(frozen=True)
class Memberships:
    """Pairs of a site and a region that contains it, before any filter."""

    row: Ints  # indexes the sites
    region: Ints  # indexes `region_names`
    region_names: pa.Array
    mask_bits: Ints  # bit m is set if mask m includes the pair
    weight: Floats | None = None
    label: pa.Array | None = None  # of each pair: its labels, sorted and joined by commas; null for none
    matched_entries: Ints | None = None  # for variant sets, indexes into `VariantSetIndex.entries`; not one per pair
    annotated_rows: AnnotatedRows | None = None  # if the labels come from an INFO field

    def deduplicate_pairs(self) -> "Memberships":
        """Return each pair once, with the union of its duplicates' masks and labels, and the first's `weight`."""
        order = np.lexsort((self.region, self.row))
        is_run_start = mark_run_starts(self.row[order], self.region[order])
        run_starts = np.flatnonzero(is_run_start)
        first_pairs = order[run_starts]
        label = None
        if self.label is not None:
            label = join_labels(self.label.take(order), np.cumsum(is_run_start) - 1, len(run_starts))
        return replace(
            self,
            row=self.row[first_pairs],
            region=self.region[first_pairs],
            mask_bits=np.bitwise_or.reduceat(self.mask_bits[order], run_starts),
            weight=None if self.weight is None else self.weight[first_pairs],
            label=label,
        )


def join_labels(labels: pa.Array, group: Ints, group_count: int) -> pa.Array:
    """Return the distinct labels of each group, sorted and joined by commas, or null if it has none.

    `group` has a value below `group_count` for each of `labels`, which may be null or already joined.
    """
    label_code, distinct_labels = encode_dictionary(labels)
    term_lists = pc.split_pattern(pc.utf8_trim(distinct_labels, LABEL_SEPARATOR), LABEL_SEPARATOR)
    sorted_terms = term_lists.flatten().unique().sort()
    term_rank = to_ints(pc.index_in(term_lists.flatten(), sorted_terms))
    list_offsets = to_ints(term_lists.offsets)

    labelled = np.flatnonzero(label_code >= 0)
    label_index, term_index = expand_ranges(list_offsets[label_code[labelled]], list_offsets[label_code[labelled] + 1])
    rank_count = max(len(sorted_terms), 1)
    keys = np.unique(group[labelled[label_index]] * rank_count + term_rank[term_index])
    term_count = np.bincount(keys // rank_count, minlength=group_count)
    group_terms = pa.ListArray.from_arrays(
        compute_offsets(term_count), sorted_terms.take(keys % rank_count), mask=pa.array(term_count == 0)
    )
    return pc.binary_join(group_terms, LABEL_SEPARATOR)
