"""Apply the genome-wide statistics to one record at a time, so that memory stays bounded by a record."""

from dataclasses import dataclass

import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, to_bools, to_floats, to_ints
from rvsel.postprocessing.cohort_effects import CohortEffects, CohortTests
from rvsel.postprocessing.finalize import RowStatistics
from rvsel.postprocessing.flags import (
    CONTRADICTED,
    DIFFERENTIAL_MISSINGNESS,
    OUTLIER_SAMPLE,
    SINGLE_COHORT,
    mark_contradicted,
    mark_differential_missingness,
    mark_single_cohort,
)
from rvsel.postprocessing.multiple_testing import combine_across_masks, impute_primary_log_p
from rvsel.postprocessing.patches import Patches
from rvsel.postprocessing.variant_selection import (
    FinalSelections,
    FinalVariants,
    add_final_columns,
    finalize_variants,
    summarize_selections,
)
from rvsel.store.rows import StoredRows
from rvsel.store.schema import ResultSchema


@dataclass(frozen=True, kw_only=True)
class FinalSegment:
    """Every statistic that the output tables print for one record."""

    stored: StoredRows
    genome_wide: RowStatistics
    variants: FinalVariants
    selections: FinalSelections
    cross_mask_log_p: Floats | None  # for each row; None if the run has one mask
    cohort_tests: CohortTests | None  # for each variant; None unless the run is a meta-analysis
    flags: dict[str, Bools]  # those that the run can raise, with an entry for each variant


def finalize_segment(
    rows: pa.Table,
    genome_wide: RowStatistics,
    schema: ResultSchema,
    patches: tuple[Patches, Patches] | None = None,
    cohort_effects: CohortEffects | None = None,
) -> FinalSegment:
    """Complete a record's `rows` with `genome_wide`, which has an entry for each of them.

    `patches` are the joint model's changes to the rows and to their variants.
    """
    stored = StoredRows(rows)
    add_final_columns(stored, genome_wide.association_probability)
    if patches is not None:
        patches[0].apply_to_columns(stored.regions)
        patches[1].apply_to_columns(stored.variants)
    variants = finalize_variants(stored, schema.fdr if schema.flank is None else None)
    cross_mask_log_p = None
    if len(schema.masks) > 1:
        stored_log_p = to_floats(stored.regions[schema.primary_p_column])
        primary_log_p = impute_primary_log_p(stored_log_p, stored.regions["status"].to_numpy())
        cross_mask_log_p = combine_across_masks(stored, primary_log_p)
    flags = _collect_flags(stored, variants, schema)
    cohort_tests = None
    if cohort_effects is not None:
        trait = to_ints(stored.regions["trait"])[stored.variant_row]
        cohort_tests = cohort_effects.get_tests(trait, stored.variants["variant"])
        flags[SINGLE_COHORT] = (variants.step > 0) & mark_single_cohort(cohort_tests.replication)
    return FinalSegment(
        stored=stored,
        genome_wide=genome_wide,
        variants=variants,
        selections=summarize_selections(stored, variants),
        cross_mask_log_p=cross_mask_log_p,
        cohort_tests=cohort_tests,
        flags=flags,
    )


def _collect_flags(stored: StoredRows, variants: FinalVariants, schema: ResultSchema) -> dict[str, Bools]:
    columns = stored.variants
    flags = {}
    if schema.has_binary_trait:
        flags[DIFFERENTIAL_MISSINGNESS] = mark_differential_missingness(to_floats(columns["log_p_missing"]))
    if "rests_on_outlier" in columns:
        flags[OUTLIER_SAMPLE] = to_bools(columns["rests_on_outlier"])
    if "data_sign" in columns:
        flags[CONTRADICTED] = mark_contradicted(
            sign=variants.sign,
            pip=variants.pip,
            protective_probability=variants.protective_probability,
            log10_bayes_factor=to_floats(columns["log10_bf"]),
            data_sign=to_floats(columns["data_sign"]),
        )
    return flags
