"""The columns that only the excluded, paths or carriers table has."""

import pyarrow as pa

from rvsel.store.columns.column import Column, Disclosure, OutputTable

EXCLUDED_COLUMNS = (
    Column(
        name="reason",
        tables=(OutputTable.EXCLUDED,),
        stored_name="reason",
        type=pa.string(),
        description="A [filter](genotypes.md#filters), `in_no_mask` or `not_in_genotypes`",
    ),
    Column(
        name="trait",
        tables=(OutputTable.EXCLUDED,),
        type=pa.string(),
        description="The traits for which the variant was excluded, or `NA` if for all",
    ),
)

# --min-cell truncates a path before its first withheld effect, so the remaining steps can be shown.
PATH_COLUMNS = (
    Column(
        name="step",
        tables=(OutputTable.PATHS,),
        type=pa.int64(),
        description="Number of the step that adds `variant`, from 1",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="role",
        tables=(OutputTable.PATHS,),
        type=pa.string(),
        description="Direction in which the variant enters: `risk` or `protective`",
        disclosure=Disclosure.ALWAYS,
        is_categorical=True,
    ),
    Column(
        name="score",
        tables=(OutputTable.PATHS,),
        stored_name="path_score",
        significant_digits=9,
        description="The score after the step",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="gain",
        tables=(OutputTable.PATHS,),
        significant_digits=9,
        description="Increase in `score` from the previous step. `NA` for the first step",
        disclosure=Disclosure.ALWAYS,
    ),
)

CARRIER_COLUMNS = (
    Column(
        name="sample",
        tables=(OutputTable.CARRIERS,),
        type=pa.string(),
        description="ID of the carrier",
    ),
    Column(
        name="dose",
        tables=(OutputTable.CARRIERS,),
        description="The carrier's number of copies of the effect allele",
    ),
)
