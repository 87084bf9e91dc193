"""Regions whose members take their labels and weights from a second source."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, to_bools
from rvsel.core.grouping import find_equal_pairs
from rvsel.core.spans import ContigPartition
from rvsel.core.variants import Sites
from rvsel.regions.base import ContigRegionIndex, RegionDefinitions, UnmatchedSummary
from rvsel.regions.formats.schemas import NO_LABEL
from rvsel.regions.masks import Masks
from rvsel.regions.memberships import Memberships, join_labels


@dataclass(frozen=True)
class AnnotatedIndex(ContigRegionIndex):
    regions: ContigRegionIndex
    labels: ContigRegionIndex
    unlabelled_mask_bits: int  # for a member without a label
    # Whether a member takes the labels of all its genes if none of them has the region's name.
    falls_back_to_all_genes: bool
    is_annotation_optional: bool

    def get_read_intervals(self, partition: ContigPartition) -> tuple[Ints, Ints]:
        return self.regions.get_read_intervals(partition)

    def match_sites(self, sites: Sites) -> Memberships:
        members = self.regions.match_sites(sites)
        if self.is_annotation_optional and sites.annotation is None:
            return members
        labels = self.labels.match_sites(sites)
        member_index, label_index = self._find_applicable_labels(members, labels)
        mask_bits = np.full(len(members.row), self.unlabelled_mask_bits)
        mask_bits[member_index] = 0
        np.bitwise_or.at(mask_bits, member_index, labels.mask_bits[label_index])
        weight = members.weight
        if labels.weight is not None:
            weight = np.zeros(len(members.row))
            weight[member_index] = labels.weight[label_index]
        elif weight is not None:
            mask_bits[np.isnan(weight)] = 0
        label = None
        if labels.label is not None:
            label = join_labels(labels.label.take(label_index), member_index, len(members.row))
        annotated_rows = None if labels.annotated_rows is None else labels.annotated_rows.intersect_rows(members.row)
        return replace(members, mask_bits=mask_bits, weight=weight, label=label, annotated_rows=annotated_rows)

    def _find_applicable_labels(self, members: Memberships, labels: Memberships) -> tuple[Ints, Ints]:
        """Return the indexes into `members` and into `labels` of the pairs with the same site and gene."""
        member_index, label_index = find_equal_pairs(members.row, labels.row)
        member_gene = _get_gene_names(members).take(member_index)
        label_gene = _get_gene_names(labels).take(label_index)
        is_applicable = to_bools(pc.equal(member_gene, label_gene))
        if self.falls_back_to_all_genes:
            is_unlabelled = np.bincount(member_index[is_applicable], minlength=len(members.row)) == 0
            is_applicable |= is_unlabelled[member_index]
        return member_index[is_applicable], label_index[is_applicable]


class AnnotatedDefinitions(RegionDefinitions):
    """The `regions`, in which a variant has the labels and the weight that `labels` gives it in the gene of that name.

    At most one of the two has variant IDs.
    """

    def __init__(self, regions: RegionDefinitions, labels: RegionDefinitions, masks: Masks) -> None:
        self.lists_variants = regions.lists_variants
        self.has_variant_ids = regions.has_variant_ids or labels.has_variant_ids
        self.has_weights = regions.has_weights or labels.has_weights
        self.max_position = max(regions.max_position, labels.max_position)
        self.annotation_field = labels.annotation_field
        self.is_annotation_optional = labels.annotation_field is not None and not masks.explicit_labels
        self._regions: Final = regions
        self._labels: Final = labels
        self._masks: Final = masks

    def build_index(self, contig: str) -> AnnotatedIndex:
        if self._labels.has_weights:
            unlabelled_mask_bits = 0  # a variant without a label has no weight either
        else:
            unlabelled_mask_bits = int(self._masks.compute_mask_bits(pa.array([NO_LABEL]))[0])
        return AnnotatedIndex(
            regions=self._regions.build_index(contig),
            labels=self._labels.build_index(contig),
            unlabelled_mask_bits=unlabelled_mask_bits,
            falls_back_to_all_genes=self.annotation_field is not None,
            is_annotation_optional=self.is_annotation_optional,
        )

    def resolve_variant_ids(self, batches: Iterable[Sites]) -> "AnnotatedDefinitions":
        return self._replace_id_source(self._id_source.resolve_variant_ids(batches))

    def resolve_ids_as_coordinates(self, first_sites: Sites) -> "AnnotatedDefinitions | None":
        resolved = self._id_source.resolve_ids_as_coordinates(first_sites)
        return None if resolved is None else self._replace_id_source(resolved)

    def get_contig_keys(self) -> list[str]:
        return self._regions.get_contig_keys()

    def get_listed_positions(self, contig: str) -> Ints | None:
        return self._regions.get_listed_positions(contig)

    def summarize_unmatched(self, contigs: list[str]) -> UnmatchedSummary:
        return self._regions.summarize_unmatched(contigs)

    @property
    def _id_source(self) -> RegionDefinitions:
        return self._regions if self._regions.has_variant_ids else self._labels

    def _replace_id_source(self, resolved: RegionDefinitions) -> "AnnotatedDefinitions":
        if self._regions.has_variant_ids:
            return AnnotatedDefinitions(resolved, self._labels, self._masks)
        return AnnotatedDefinitions(self._regions, resolved, self._masks)


def _get_gene_names(memberships: Memberships) -> pa.Array:
    """Return the region name of each pair, without the suffix @... that distinguishes the loci of one name."""
    regions, region_index = np.unique(memberships.region, return_inverse=True)
    return pc.replace_substring_regex(memberships.region_names.take(regions), "@[^@]+$", "").take(region_index)
