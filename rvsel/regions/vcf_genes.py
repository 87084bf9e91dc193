"""Genes that are defined only by the consequence annotations of the VCF, and so are discovered during the pass."""

from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, encode_dictionary, to_bools
from rvsel.core.intervals import mark_overlaps, merge_intervals
from rvsel.core.spans import CONTIG_END, ContigPartition
from rvsel.core.variants import Sites
from rvsel.regions.base import MIN_SEEK_DISTANCE, ContigRegionIndex, RegionDefinitions
from rvsel.regions.consequences import LOSS_OF_FUNCTION_TERMS, LabelField, normalize_term
from rvsel.regions.filters import RegionFilter
from rvsel.regions.formats.schemas import NO_LABEL
from rvsel.regions.masks import Masks
from rvsel.regions.memberships import AnnotatedRows, Memberships

MAX_GENE_LENGTH = 2_500_000  # in bases, in humans. A name that recurs after a longer gap is another locus
DEFAULT_CONSEQUENCE_MASKS = ("lof", "lof+missense")
_INTERGENIC_TERMS = ("upstream_gene", "downstream_gene", "intergenic", "intergenic_region")


def expand_mask_terms(masks: Masks) -> Masks:
    """Return `masks` with normalised consequence terms as labels, and `LOSS_OF_FUNCTION_TERMS` in place of `lof`."""
    terms_by_mask = {}
    for mask, labels in masks.labels_by_mask.items():
        terms: list[str] = []
        for term in map(normalize_term, labels):
            terms.extend(LOSS_OF_FUNCTION_TERMS if term == "lof" else [term])
        terms_by_mask[mask] = tuple(terms)
    return Masks(terms_by_mask, masks.maf_limits)


def build_default_labels(field: LabelField | None, masks: Masks) -> "VcfGeneDefinitions | None":
    """Return the labels of a run whose regions and `masks` need none, or None without a `field`."""
    return None if field is None else VcfGeneDefinitions(field, masks, RegionFilter(), is_label_source=True)


class VcfGeneDefinitions(RegionDefinitions):
    """The genes that the INFO `field` names. `masks` is a result of `expand_mask_terms`.

    With `is_label_source`, the genes only label other regions. A site that has only intergenic terms then has those as
    its labels, and is in the masks of a site without a label.
    """

    may_repeat_names = True

    def __init__(self, field: LabelField, masks: Masks, region_filter: RegionFilter, is_label_source: bool) -> None:
        self.annotation_field = field.name
        self._field: Final = field
        self._masks: Final = masks
        self._region_filter: Final = region_filter
        self._is_label_source: Final = is_label_source

    def build_index(self, contig: str) -> "VcfGeneIndex":
        return VcfGeneIndex(contig, self._field, self._masks, self._region_filter, self._is_label_source)


class VcfGeneIndex(ContigRegionIndex):
    """Knows no gene in advance: `Memberships.region_names` holds the genes of each batch of sites."""

    def __init__(
        self, contig: str, field: LabelField, masks: Masks, region_filter: RegionFilter, is_label_source: bool
    ) -> None:
        self.contig: Final = contig
        self._is_label_source: Final = is_label_source
        self.region_filter: Final = region_filter
        self._field: Final = field
        self._masks: Final = masks
        self._ignored_terms: Final = pa.array(sorted(set(_INTERGENIC_TERMS) - set(masks.explicit_labels)), pa.string())
        # A gene that overlaps --range is analysed whole.
        start, end = region_filter.ranges.get_intervals(contig)
        self._padded_ranges: Final = merge_intervals(
            np.maximum(start - MAX_GENE_LENGTH, 0), np.minimum(end + MAX_GENE_LENGTH, CONTIG_END)
        )

    def get_read_intervals(self, partition: ContigPartition) -> tuple[Ints, Ints]:
        """Start early enough to tell which genes precede `partition`. The pass stops when its last gene is complete."""
        min_position = partition.after + 1 - MAX_GENE_LENGTH
        start, end = self._padded_ranges
        is_needed = end >= min_position
        return merge_intervals(np.maximum(start[is_needed], min_position), end[is_needed], MIN_SEEK_DISTANCE)

    def match_sites(self, sites: Sites) -> Memberships:
        consequences = self._field.parse_consequences(sites)
        is_in_range = mark_overlaps(sites.position, sites.position, self._padded_ranges)
        is_requested_gene = self.region_filter.mark_requested_names(consequences.gene)
        is_ignored_term = to_bools(pc.is_in(consequences.term, self._ignored_terms))
        is_retained = ~is_ignored_term
        if self._is_label_source:
            is_retained |= ~np.isin(consequences.row, consequences.row[is_retained])
        selected = np.flatnonzero(is_in_range[consequences.row] & is_requested_gene & is_retained)

        row = consequences.row[selected]
        term = consequences.term.take(selected)
        term_code, distinct_terms = encode_dictionary(term)
        gene_code, gene_names = encode_dictionary(consequences.gene.take(selected))
        annotated_rows = AnnotatedRows(
            by_label=_group_rows_by_name(row, term_code, distinct_terms),
            by_gene=_group_rows_by_name(row, gene_code, gene_names) if self.region_filter.genes else {},
            unresolved=consequences.unresolved_rows[is_in_range[consequences.unresolved_rows]],
        )
        memberships = Memberships(
            row=row,
            region=gene_code,
            region_names=gene_names,
            mask_bits=self._masks.compute_mask_bits(pc.if_else(pa.array(is_ignored_term[selected]), NO_LABEL, term)),
            label=term,
            annotated_rows=annotated_rows,
        )
        return memberships.deduplicate_pairs()


def _group_rows_by_name(row: Ints, name_code: Ints, names: pa.Array) -> dict[str, Ints]:
    """Return the distinct, ascending values of `row` for each of `names`, which `name_code` indexes."""
    return {name: np.unique(row[name_code == code]) for code, name in enumerate(names.to_pylist())}
