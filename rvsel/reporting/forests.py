"""The data of the forest plots of a meta-analysis."""

import pyarrow as pa

from rvsel.reporting.json_columns import JsonObject, encode_columns
from rvsel.reporting.overview import SizeBudget
from rvsel.results.cohort_table import build_cohort_table
from rvsel.results.results import Results
from rvsel.store.columns.column import OutputTable

# The columns that the page's scripts read.
_COLUMNS = (
    "variant",
    "effect_allele",
    "cohort",
    "carriers",
    "case_carriers",
    "beta",
    "se",
    "p_value",
    "pooled_beta",
    "pooled_se",
    "p_heterogeneity",
    "p_replication",
)
_VARIANT_BUDGET = SizeBudget(total=10_000, max_count=500, min_count=6)  # the total is in rows


class ForestEncoder:
    """With `min_cell`, which no cohort's counts and effects are known to meet, nothing is encoded."""

    def __init__(self, results: Results, min_cell: int | None) -> None:
        self._metadata = results.metadata
        self._effects = results.statistics.cohort_effects if min_cell is None else None

    def encode_variants(self, variants: pa.Table, part_count: int) -> JsonObject:
        """Return the key `cohorts` for one of `part_count` regions or traits, or no key if there are no effects.

        `variants` has the columns `VARIANT_KEYS`. Its last rows are left out if they exceed the part's budget.
        """
        if self._effects is None:
            return {}
        max_count = _VARIANT_BUDGET.allocate_count(part_count * len(self._metadata.cohorts))
        rows = build_cohort_table(variants[:max_count], self._effects, self._metadata)
        return {"cohorts": encode_columns(OutputTable.COHORTS, rows, _COLUMNS)}
