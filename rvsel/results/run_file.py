"""The contents of PREFIX.run.json, which is also `Results.run`. docs/reference.md defines the keys."""

import copy
import platform
from typing import Any

import numba
import numpy as np
import pyarrow as pa

from rvsel.postprocessing.finalize import GenomeWideStatistics, TraitSummary
from rvsel.store.metadata import CohortMetadata, RunMetadata


def build_run_description(metadata: RunMetadata, statistics: GenomeWideStatistics) -> dict[str, Any]:
    """Return a new dictionary of JSON values. It is for users only: rvsel itself reads the typed arguments."""
    header = metadata.to_stored_dict()
    library_versions = {library.__name__: library.__version__ for library in (np, numba, pa)}
    return {
        "format_version": metadata.format_version,
        "versions": {"rvsel": metadata.rvsel_version, "python": platform.python_version(), **library_versions},
        "command": metadata.schema.command,
        **{key: header[key] for key in ("settings", "inputs", "chunk", "samples")},
        "cohorts": [_describe_cohort(cohort, metadata) for cohort in metadata.cohorts],
        "relatedness": header.get("relatedness"),
        "masks": list(metadata.schema.masks),
        "counts": statistics.counts.to_public_dict(),
        "last_position": dict(statistics.last_positions),
        "outlier_samples": statistics.outlier_sample_count,
        "traits": [_describe_trait(summary) for summary in statistics.summaries],
        "skipped_traits": [{"name": name, "reason": reason} for name, reason in metadata.skipped_traits.items()],
    }


def _describe_cohort(cohort: CohortMetadata, metadata: RunMetadata) -> dict[str, Any]:
    return {
        "name": cohort.name,
        "samples": dict(cohort.sample_counts),
        "cases": dict(cohort.case_counts),
        "min_cell": cohort.min_cell,
        "omitted_variants": cohort.omitted_variant_count,
        "absent_traits": metadata.list_absent_traits(cohort),
    }


def _describe_trait(summary: TraitSummary) -> dict[str, Any]:
    return summary.trait.to_stored_dict() | {
        "statuses": {status.label: count for status, count in summary.status_counts.items()},
        "tested": summary.tested_count,
        "passed_screen": summary.passed_screen_count,
        "expected_to_pass": summary.expected_pass_count,
        "significant": summary.significant_count,
        "bonferroni": summary.bonferroni_threshold,
        "inflation": summary.inflation,
        "inflation_p": summary.inflation_p,
        "marginal_inflation": summary.marginal_inflation,
        "marginal_inflation_p": summary.marginal_inflation_p,
        "signals": copy.copy(summary.signal_counts),
        "explained": summary.explained_count,
        "family_wise_threshold": summary.family_wise_threshold,
    }
