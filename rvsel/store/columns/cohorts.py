"""The columns that only a meta-analysis has."""

import pyarrow as pa

from rvsel.store.columns.column import Column, OutputTable, Scale

_COHORTS = (OutputTable.COHORTS,)
_TABLES_WITH_TESTS = (OutputTable.VARIANTS, OutputTable.FINEMAP, OutputTable.SIGNALS, OutputTable.COHORTS)

COHORT_COLUMNS = (
    Column(name="cohort", tables=_COHORTS, type=pa.string(), description="Name of the cohort", is_categorical=True),
    Column(name="samples", tables=_COHORTS, type=pa.int64(), description="Number of the cohort's samples of the trait"),
    Column(
        name="carriers",
        tables=_COHORTS,
        type=pa.int32(),
        description="Number of the cohort's carriers; 0 if its scores lack the variant",
    ),
    Column(
        name="case_carriers",
        tables=_COHORTS,
        type=pa.int32(),
        description="Number of those carriers who are cases",
        availability="binary traits",
    ),
    Column(name="frequency", tables=_COHORTS, description="Frequency of `effect_allele` in the cohort"),
    Column(name="beta", tables=_COHORTS, description="Effect of one `effect_allele` in the cohort"),
    Column(name="se", tables=_COHORTS, description="Standard error of `beta`"),
    Column(
        name="p_value",
        tables=_COHORTS,
        scale=Scale.LOG_PROBABILITY,
        description="P-value of the single-variant score test in the cohort",
    ),
    Column(name="pooled_beta", tables=_COHORTS, description="Fixed-effect estimate from all cohorts"),
    Column(name="pooled_se", tables=_COHORTS, description="Standard error of `pooled_beta`"),
    Column(
        name="p_heterogeneity",
        tables=_TABLES_WITH_TESTS,
        scale=Scale.LOG_PROBABILITY,
        description="P-value for [equal effects in all cohorts](results.md#cohorts)",
        availability="`--scores`",
    ),
    Column(
        name="p_replication",
        tables=_TABLES_WITH_TESTS,
        scale=Scale.LOG_PROBABILITY,
        description="One-sided p-value [without the cohort that contributes most](results.md#cohorts)",
        availability="`--scores`",
    ),
    Column(
        name="flag",
        tables=(OutputTable.SIGNALS,),
        type=pa.string(),
        description="[Reasons to doubt the lead variant](results.md#flags), joined by commas",
        availability="`--scores`",
    ),
)
