"""The table `StoredTable.COHORTS` of a meta-analysis.

It has a row for each trait, each variant that post-processing can select or report, and each cohort that has the
trait. Merged chunks may repeat a trait and variant, with equal values. Effects are per pooled effect allele.
"""

import pyarrow as pa

COHORT_TABLE_SCHEMA = pa.schema(
    [
        ("trait", pa.int32()),  # index into `ResultSchema.traits`
        ("variant", pa.string()),
        ("cohort", pa.int32()),  # index into `RunMetadata.cohorts`
        ("carriers", pa.int32()),  # 0 if the cohort lacks the variant
        ("case_carriers", pa.int32()),  # null unless the trait is binary and the count is known
        # These four are null if the cohort lacks the variant.
        ("frequency", pa.float64()),
        ("beta", pa.float64()),
        ("se", pa.float64()),
        ("log_p", pa.float64()),
        # The remaining columns are equal in all rows of a trait and variant.
        ("pooled_beta", pa.float64()),
        ("pooled_se", pa.float64()),
        ("log_p_heterogeneity", pa.float64()),  # null if fewer than two cohorts have the variant
        # One-sided, in the pooled direction, without the cohort with the largest contribution. 0 if no other cohort
        # has the variant; null if only one cohort has the trait.
        ("log_p_replication", pa.float64()),
    ]
)
