"""The columns that only the store holds. Post-processing and formatting derive public columns from them."""

import pyarrow as pa

from rvsel.store.columns.column import Column, Scale

INTERMEDIATE_COLUMNS = (
    # In a region's row.
    Column(
        name="trait_index",
        stored_name="trait",
        type=pa.int32(),
        description="Index into `ResultSchema.traits`",
    ),
    Column(
        name="mask_index",
        stored_name="mask",
        type=pa.int32(),
        description="Index into `ResultSchema.masks`",
    ),
    Column(
        name="rule_index",
        stored_name="rule",
        type=pa.int32(),
        description="Index into `ResultSchema.rules`",
    ),
    # For --min-cell. `engine/cell_sizes.py` defines a cell. Early stores lack these four.
    Column(
        name="pool_size",
        stored_name="pool_size",
        type=pa.int64(),
        description="Smallest cell of the region's variants together, or 0 if they are few enough to be separated",
    ),
    Column(
        name="tested_cell_size",
        stored_name="tested_cell_size",
        type=pa.int64(),
        description="Smallest cell of the region's variants together, and of those that tests collapse into one",
    ),
    Column(
        name="unpooled_limits",
        stored_name="unpooled_limits",
        type=pa.int64(),
        description="Bit N is set if some variants have a cell below N, and their `pool_size` is below N too",
    ),
    Column(
        name="variant_cell_sizes",
        stored_name="variant_cell_sizes",
        type=pa.list_(pa.int64()),
        description="Smallest cell of each of the row's nested variants",
    ),
    Column(
        name="status_code",
        stored_name="status",
        type=pa.int8(),
        description="A `RegionStatus`, before selection at a false discovery rate",
    ),
    Column(
        name="log_bayes_factor",
        stored_name="log_bayes_factor",
        description="Natural logarithm of the Bayes factor for any causal variant in the region",
    ),
    Column(
        name="p_conditional_skat",
        stored_name="log_p_conditional_skat",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of SKAT, given the signals outside the region",
    ),
    # In each of the variants nested in that row.
    Column(
        name="data_sign",
        stored_name="data_sign",
        type=pa.int8(),
        description="Sign of the score that the other variants' effects leave",
    ),
    Column(
        name="rests_on_outlier",
        stored_name="rests_on_outlier",
        type=pa.bool_(),
        description="Whether at least half of the carriers have far more private variants than other samples",
    ),
    Column(
        name="duplicate_group",
        stored_name="group",
        type=pa.int32(),
        description="Index, within the region, of the first variant with the same carriers and counts",
    ),
    Column(
        name="provisional_step",
        stored_name="step",
        type=pa.int32(),
        description="Rank in the selection, from 1, before it is truncated at a false discovery rate",
    ),
    Column(
        name="sign",
        stored_name="sign",
        type=pa.int32(),
        description="Direction of a selected variant: 1 for risk, -1 for protective",
    ),
    Column(
        name="p_given_selected",
        stored_name="log_p_given_selected",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of SKAT, conditional on the selection up to and including this variant",
    ),
    Column(
        name="conditional_pip",
        stored_name="pip",
        description="Probability of being causal, given that the region is associated",
    ),
    Column(
        name="conditional_prob_protective",
        stored_name="protective",
        description="Probability of being causal and protective, given that the region is associated",
    ),
    Column(
        name="signed_path_step",
        stored_name="path_step",
        type=pa.int32(),
        description="Step at which the forward path adds the variant, from 1; negative if it is protective",
    ),
    Column(
        name="carrier_samples",
        stored_name="samples",
        type=pa.list_(pa.string()),
        description="IDs of a selected variant's carriers, with `--carriers`",
    ),
    Column(
        name="carrier_doses",
        stored_name="doses",
        type=pa.list_(pa.float64()),
        description="The doses of `carrier_samples`",
    ),
    # In the table of excluded variants.
    Column(
        name="sample_set",
        stored_name="sample_set",
        type=pa.int32(),
        description="Index of the sample set for which the variant was excluded; null if for all",
    ),
)
