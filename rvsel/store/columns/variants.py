"""The columns of the variants table, apart from the keys that it has in common with the regions table."""

import pyarrow as pa

from rvsel.store.columns.column import Column, Disclosure, OutputTable, Scale

_VARIANTS = (OutputTable.VARIANTS,)
_VARIANTS_AND_FINEMAP = (OutputTable.VARIANTS, OutputTable.FINEMAP)
_TABLES_WITH_ALLELES = (*_VARIANTS_AND_FINEMAP, OutputTable.SIGNALS)

VARIANT_TABLE_COLUMNS = (
    Column(
        name="variant",
        tables=(
            *_VARIANTS_AND_FINEMAP,
            OutputTable.EXCLUDED,
            OutputTable.PATHS,
            OutputTable.CARRIERS,
            OutputTable.COHORTS,
        ),
        stored_name="variant",
        type=pa.string(),
        description="The variant, as `contig:pos:ref:alt`",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="id",
        tables=(*_TABLES_WITH_ALLELES, OutputTable.EXCLUDED, OutputTable.COHORTS),
        stored_name="id",
        type=pa.string(),
        description="The variant's ID in the genotype file",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="effect_allele",
        tables=(*_TABLES_WITH_ALLELES, OutputTable.COHORTS),
        stored_name="effect_allele",
        type=pa.string(),
        description="The minor allele, which may be REF",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="maf",
        tables=_TABLES_WITH_ALLELES,
        stored_name="maf",
        description="Minor allele frequency in the trait's samples",
        disclosure=Disclosure.NO_SMALL_MISSING_COUNT,
    ),
    Column(
        name="mac",
        tables=_VARIANTS,
        stored_name="mac",
        significant_digits=9,
        description="Minor allele count in the trait's samples",
        disclosure=Disclosure.NO_SMALL_GENOTYPE_COUNT,
    ),
    Column(
        name="carriers",
        tables=_VARIANTS_AND_FINEMAP,
        stored_name="carriers",
        type=pa.int32(),
        description="Number of carriers in the trait's samples. A carrier has a dose above 0.5",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="case_carriers",
        tables=_VARIANTS,
        stored_name="case_carriers",
        type=pa.int32(),
        description="Number of carriers who are cases, or have the event",
        availability="binary and time-to-event traits",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="control_carriers",
        tables=_VARIANTS,
        type=pa.int32(),
        description="Number of carriers who are controls",
        availability="binary and time-to-event traits",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="twin_group",
        tables=_VARIANTS_AND_FINEMAP,
        stored_name="twin_group",
        type=pa.string(),
        description="The first variant of the locus with the same carriers and counts; `NA` without a twin",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="role",
        tables=(*_VARIANTS_AND_FINEMAP, OutputTable.CARRIERS),
        type=pa.string(),
        description="`risk` (the minor allele raises the trait), `protective`, or `none` if not selected",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
        is_categorical=True,
    ),
    Column(
        name="step",
        tables=_VARIANTS,
        type=pa.int64(),
        description="The variant's rank in `selected`",
        disclosure=Disclosure.NO_WITHHELD_VARIANT,
    ),
    Column(
        name="beta",
        tables=_VARIANTS,
        stored_name="beta",
        description=(
            "Effect of one allele, adjusted for the covariates but for no other variant: in the trait's units, or "
            "Firth's log odds or hazard ratio"
        ),
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="se",
        tables=_VARIANTS,
        stored_name="se",
        description="Standard error of `beta`",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="beta_sd",
        tables=_VARIANTS,
        stored_name="beta_sd",
        description="`beta` in standard deviations of the residuals that were tested",
        availability="quantitative traits",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="p_single",
        tables=_VARIANTS,
        stored_name="log_p_single",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of the single-variant score test",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="neg_log10_p",
        tables=_VARIANTS,
        description="-log10 of `p_single`",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="pip",
        tables=_TABLES_WITH_ALLELES,
        description="[Probability of being causal](probabilities.md). Twins have one in common",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="prob_protective",
        tables=_VARIANTS_AND_FINEMAP,
        description="Probability of being causal and protective",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="p_without",
        tables=_VARIANTS,
        stored_name="log_p_without",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of SKAT for the region without this selected variant and its twins",
    ),
    Column(
        name="log10_bf",
        tables=_VARIANTS_AND_FINEMAP,
        stored_name="log10_bf",
        description="log10 of the [Bayes factor](probabilities.md#selection) of its own data, given the other effects",
        disclosure=Disclosure.NEVER,  # with `p_single`, it gives the effects of other variants, which may be withheld
    ),
    Column(
        name="ccrs_effect",
        tables=_VARIANTS,
        stored_name="ccrs_effect",
        description="The variant's loadings times the fitted coefficients",
        availability="`ccrs`",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="ccrs_loading",
        tables=_VARIANTS,
        stored_name="ccrs_loading",
        description="The variant's largest loading in a retained component, signed as that component's effect",
        availability="`ccrs`",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
    ),
    Column(
        name="p_missing",
        tables=_VARIANTS,
        stored_name="log_p_missing",
        scale=Scale.LOG_PROBABILITY,
        description="P-value for equal rates of missing calls in cases and controls",
        availability="binary and time-to-event traits",
    ),
    Column(
        name="flag",
        tables=_VARIANTS_AND_FINEMAP,
        type=pa.string(),
        description="[Reasons to doubt the call](results.md#flags), joined by commas",
        disclosure=Disclosure.NO_SMALL_CASE_COUNT,
        is_categorical=True,
    ),
)
