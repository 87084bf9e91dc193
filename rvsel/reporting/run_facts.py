"""Facts about a run, and formats, that several parts of the report use."""

from collections.abc import Iterable

from rvsel.core.formatting import format_truncated_list
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.trait_type import TraitType
from rvsel.store.metadata import RunMetadata


def is_window_scan(metadata: RunMetadata, counts: RunCounts) -> bool:
    """Whether the engine formed sliding windows: it read genotypes or scores, and recorded no source of regions."""
    has_files = metadata.analysis.genotypes is not None or bool(metadata.cohorts)
    return has_files and not counts.get_diagnostics(Diagnostic.REGION_SOURCE)


def has_masks(metadata: RunMetadata) -> bool:
    return metadata.schema.masks != ("all",)


def has_trait_type(metadata: RunMetadata, trait_type: TraitType) -> bool:
    return any(trait.type is trait_type for trait in metadata.traits)


def has_transform(metadata: RunMetadata, transform: str) -> bool:
    """Whether a quantitative trait had this value of --transform, which in a meta-analysis is that of the exports."""
    if metadata.cohorts:
        return any(transform in cohort.transforms.values() for cohort in metadata.cohorts)
    return has_trait_type(metadata, TraitType.QUANTITATIVE) and metadata.analysis.model.transform == transform


def list_covariates(metadata: RunMetadata) -> list[str]:
    """Return the covariates' names without their levels, which may identify a sample."""
    return list(dict.fromkeys(name.partition("=")[0] for trait in metadata.traits for name in trait.covariates))


def format_enumeration(items: Iterable[str], max_items: int = 12) -> str:
    """Return "a, b and c", for use in a sentence."""
    return format_truncated_list(items, max_items, conjunction="and")


def format_percentage(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"
