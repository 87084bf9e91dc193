"""Build the region definitions and the masks from the settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.formatting import format_truncated_list
from rvsel.core.run_counts import Diagnostic
from rvsel.core.spans import CONTIG_END
from rvsel.errors import DataError
from rvsel.regions.annotations import AnnotatedDefinitions
from rvsel.regions.base import EXAMPLE_COUNT, RegionDefinitions
from rvsel.regions.consequences import LOSS_OF_FUNCTION_TERMS, ConsequenceField, LabelField, find_default_field
from rvsel.regions.filters import RegionFilter
from rvsel.regions.formats.annotations import read_annotations, read_weights
from rvsel.regions.formats.detection import read_region_file
from rvsel.regions.formats.masks import read_masks, require_consistent_spelling, resolve_masks
from rvsel.regions.formats.schemas import NO_LABEL, get_column
from rvsel.regions.intervals import MAX_INTRON_LENGTH, IntervalDefinitions
from rvsel.regions.masks import (
    MAX_PRINTED_KNOWN_LABELS,
    MAX_PRINTED_MASK_LABELS,
    WILDCARD_LABEL,
    Masks,
    parse_masks,
    warn_of_unknown_labels,
)
from rvsel.regions.set_tables import add_domain_sets, join_annotations, join_weights, require_consistent_weights
from rvsel.regions.variant_sets import build_variant_sets
from rvsel.regions.vcf_genes import (
    DEFAULT_CONSEQUENCE_MASKS,
    VcfGeneDefinitions,
    build_default_labels,
    expand_mask_terms,
)
from rvsel.regions.windows import WindowDefinitions
from rvsel.settings.option import require_valid_usage
from rvsel.settings.regions import Regions

_LISTED_EXAMPLE_COUNT = 3


@dataclass(frozen=True)
class LoadedRegions:
    definitions: RegionDefinitions
    masks: Masks
    # What a message about a mismatch with the genotypes may quote. It has `Diagnostic.REGION_SOURCE` exactly when the
    # regions are not windows, which is how the report recognises a window scan.
    diagnostics: Mapping[Diagnostic, tuple[str, ...]]


def load_regions(
    settings: Regions,
    maf_limits: tuple[float, ...],
    field_descriptions: Mapping[str, str],
    contig_naming: ContigNaming = HUMAN_CONTIG_NAMING,
    exported_labels: LabelField | None = None,
) -> LoadedRegions:
    """Read the files that `settings` names. This function alone decides whether a run is a window scan.

    Parameters
    ----------
    settings
        The region and mask options.
    maf_limits
        The minor allele frequencies at which each mask is repeated, in any order.
    field_descriptions
        The description of each consequence field in the INFO header of the genotypes, by name.
    contig_naming
        That of the genotypes.
    exported_labels
        The labels that came with exported scores. They take the place of an INFO field.

    Returns
    -------
    LoadedRegions
        Windows, unless a region file, an annotation source, a gene or a mask label is given.

    Raises
    ------
    DataError
        If a file is malformed, or the files do not match one another.
    UsageError
        If an option does not apply to the format of the region file.
    """
    masks = _load_masks(settings, maf_limits)
    has_region_source = settings.regions or settings.anno or settings.consequences
    if not (has_region_source or settings.gene or masks.explicit_labels):
        spans = contig_naming.expand_spans(settings.parse_spans())
        labels = build_default_labels(exported_labels or find_default_field(field_descriptions), masks)
        return LoadedRegions(WindowDefinitions(settings.window, settings.step, spans, labels), masks, {})
    loaded = _RegionLoader(settings, masks, field_descriptions, contig_naming, exported_labels).load_regions()
    pa.default_memory_pool().release_unused()  # reading a large file allocates far more than the definitions retain
    return loaded


def _load_masks(settings: Regions, maf_limits: tuple[float, ...]) -> Masks:
    if settings.masks:
        labels_by_mask = read_masks(settings.masks)
    else:
        default_masks = DEFAULT_CONSEQUENCE_MASKS if settings.consequences else (WILDCARD_LABEL,)
        labels_by_mask = parse_masks(settings.mask or default_masks)
    return Masks(labels_by_mask, tuple(sorted(set(maf_limits))))


class _RegionLoader:
    """Loads any regions but windows, and collects their diagnostics."""

    def __init__(
        self,
        settings: Regions,
        masks: Masks,
        field_descriptions: Mapping[str, str],
        contig_naming: ContigNaming,
        exported_labels: LabelField | None,
    ) -> None:
        self._exported_labels = exported_labels
        self._settings = settings
        self._masks = masks
        self._field_descriptions = field_descriptions
        self._region_filter = RegionFilter(settings.gene, settings.parse_spans(), contig_naming)
        self._source_name = settings.regions or settings.anno or "the VCF's annotation"
        self._diagnostics: dict[Diagnostic, tuple[str, ...]] = {}

    def load_regions(self) -> LoadedRegions:
        definitions = self._load_definitions()
        self._diagnostics[Diagnostic.REGION_SOURCE] = (self._source_name,)
        return LoadedRegions(definitions, self._masks, self._diagnostics)

    def _load_definitions(self) -> RegionDefinitions:
        settings = self._settings
        if settings.regions:
            format_name, table = read_region_file(settings.regions, settings.regions_format)
            if "variant" in table.column_names:
                return self._load_variant_sets(table)
            return self._load_intervals(table, format_name)
        if settings.anno:
            return self._load_variant_sets(self._read_annotations(settings.anno))
        self._diagnostics[Diagnostic.REQUESTED_GENE] = settings.gene
        return self._load_vcf_genes(self._region_filter, is_label_source=False)

    def _load_intervals(self, table: pa.Table, format_name: str) -> RegionDefinitions:
        settings = self._settings
        require_valid_usage(
            not settings.weights_file, "--weights-file needs a list of variants. Use --anno with --weights-col."
        )
        # An rvtests set joins its ranges on purpose, however far apart they are.
        max_gap = CONTIG_END // 2 if format_name == "rvtests" else MAX_INTRON_LENGTH
        intervals = IntervalDefinitions(
            table, self._region_filter, includes_introns=settings.gene_span, max_gap=max_gap
        )
        self._region_filter.require_genes(intervals.names, self._source_name)
        if not settings.anno:
            return self._add_consequence_labels(intervals)
        annotations = self._read_region_annotations(settings.anno, get_column(table, "name"))
        self._check_labels(annotations)
        labels = build_variant_sets(
            annotations, self._masks, RegionFilter(contig_naming=self._region_filter.contig_naming)
        )
        return AnnotatedDefinitions(intervals, labels, self._masks)

    def _load_variant_sets(self, table: pa.Table) -> RegionDefinitions:
        settings = self._settings
        require_valid_usage(
            not settings.gene_span, f"--gene-span needs a gene model, and {self._source_name} lists variants."
        )
        if settings.gene:
            self._region_filter.require_genes(get_column(table, "name"), self._source_name)
            table = table.filter(self._region_filter.mark_requested_names(get_column(table, "name")))
        if settings.regions and settings.anno:
            set_names = get_column(table, "name")
            table = join_annotations(table, self._read_region_annotations(settings.anno, set_names), settings.anno)
        if settings.weights_file:
            table = join_weights(table, read_weights(settings.weights_file), settings.weights_file)
        require_consistent_weights(table, ["name", "variant"], settings.anno or self._source_name)
        self._diagnostics[Diagnostic.LISTED_EXAMPLE] = tuple(table["variant"][:_LISTED_EXAMPLE_COUNT].to_pylist())
        has_labels = not settings.consequences and table["label"].null_count < len(table)
        if has_labels:
            self._check_labels(table)
        if settings.anno:
            is_unannotated_in_a_mask = self._masks.compute_mask_bits(pa.array([NO_LABEL])).any()
            table = add_domain_sets(table, includes_unannotated=bool(is_unannotated_in_a_mask))

        variant_sets = build_variant_sets(table, self._masks, self._region_filter)
        return variant_sets if has_labels else self._add_consequence_labels(variant_sets)

    def _load_vcf_genes(self, region_filter: RegionFilter, is_label_source: bool) -> RegionDefinitions:
        field = self._exported_labels
        if field is not None and field.known_labels is not None:
            self._check_labels(pa.table({"label": [*field.known_labels, NO_LABEL]}))
            return VcfGeneDefinitions(field, self._masks, region_filter, is_label_source)
        self._resolve_mask_file(known_labels=[])
        masks = expand_mask_terms(self._masks)
        self._diagnostics[Diagnostic.REQUESTED_LABEL] = tuple(
            label for label in masks.explicit_labels if label not in LOSS_OF_FUNCTION_TERMS
        )
        field = field or ConsequenceField(self._field_descriptions, self._settings.consequences)
        return VcfGeneDefinitions(field, masks, region_filter, is_label_source)

    def _add_consequence_labels(self, regions: RegionDefinitions) -> RegionDefinitions:
        """Label the members of `regions` from the VCF. Its field is required only by --consequences or a mask."""
        labels: RegionDefinitions | None
        if self._settings.consequences or self._masks.explicit_labels:
            labels = self._load_vcf_genes(
                RegionFilter(contig_naming=self._region_filter.contig_naming), is_label_source=True
            )
        else:
            labels = build_default_labels(
                self._exported_labels or find_default_field(self._field_descriptions), self._masks
            )
        return regions if labels is None else AnnotatedDefinitions(regions, labels, self._masks)

    def _read_annotations(self, path: str) -> pa.Table:
        labels = self._masks.explicit_labels
        words = [word for label in labels for word in label.split()]
        return read_annotations(path, self._settings.weights_col, [*labels, *words])

    def _read_region_annotations(self, path: str, region_names: pa.Array) -> pa.Table:
        """Return the rows of the annotation file `path` whose set is among `region_names`."""
        annotations = self._read_annotations(path)
        region_annotations = annotations.filter(pc.is_in(annotations["name"], region_names.unique()))
        if not len(region_annotations):
            set_examples = format_truncated_list(annotations["name"].unique()[:EXAMPLE_COUNT].to_pylist())
            region_examples = format_truncated_list(region_names.unique()[:EXAMPLE_COUNT].to_pylist())
            raise DataError(
                f"No set of {path} ({set_examples}) has the name of a region of {self._source_name} "
                f"({region_examples}). Use the same names, or omit --regions."
            )
        return region_annotations

    def _resolve_mask_file(self, known_labels: list[str]) -> None:
        if path := self._settings.masks:
            labels_by_mask = resolve_masks(path, self._masks.labels_by_mask, known_labels)
            self._masks = replace(self._masks, labels_by_mask=labels_by_mask)

    def _check_labels(self, table: pa.Table) -> None:
        """Resolve the masks against the column `label` of `table`, and compare their labels with it."""
        known_labels = sorted(table["label"].fill_null(NO_LABEL).unique().to_pylist())
        self._resolve_mask_file(known_labels)
        mask_labels = self._masks.explicit_labels
        self._diagnostics[Diagnostic.KNOWN_LABEL] = tuple(known_labels[:MAX_PRINTED_KNOWN_LABELS])
        if not self._masks.compute_mask_bits(pa.array(known_labels)).any():
            raise DataError(
                "Every mask is empty: the masks have the labels "
                f"{format_truncated_list(mask_labels, MAX_PRINTED_MASK_LABELS)}, and the variants have "
                f"{format_truncated_list(known_labels, MAX_PRINTED_KNOWN_LABELS)}. Use the same spelling in both."
            )
        require_consistent_spelling(self._masks.labels_by_mask, known_labels)
        if unknown_labels := [label for label in mask_labels if label not in (*known_labels, NO_LABEL)]:
            warn_of_unknown_labels(unknown_labels, known_labels)
