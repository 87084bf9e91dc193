"""The data of the page's table of independent signals."""

from collections import Counter

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import to_floats
from rvsel.reporting.forests import ForestEncoder
from rvsel.reporting.json_columns import JsonObject, encode_columns
from rvsel.reporting.overview import SizeBudget
from rvsel.reporting.scan_summary import ScanSummary, TraitRegions
from rvsel.results.cohort_table import take_lead_variants
from rvsel.results.results import Results
from rvsel.store.columns.column import OutputTable

_SIGNAL_BUDGET = SizeBudget(total=3_000, max_count=500)
_MAX_REGION_NAMES = 4
# The columns that the page's scripts read.
_SIGNAL_COLUMNS = (
    "lead_variant",
    "id",
    "effect_allele",
    "maf",
    "frequency_class",
    "direction",
    "pip",
    "p_value",
    "set_size",
    "p_heterogeneity",
    "p_replication",
    "flag",
)


def build_signal_tables(results: Results, scan: ScanSummary, min_cell: int | None) -> list[JsonObject]:
    """Return for each trait its strongest `signals`, and in a meta-analysis their leads' effects in the `cohorts`.

    With `min_cell` there are none, because the store lacks the cell sizes of a lead outside the regions.
    """
    if results.metadata.schema.flank is None or min_cell is not None:
        return [{"signals": {}} for _ in scan.traits]
    max_count = _SIGNAL_BUDGET.allocate_count(len(scan.traits))
    forest_encoder = ForestEncoder(results, min_cell)
    tables = []
    for locus_tables, trait in zip(results.iterate_locus_tables(), scan.traits, strict=True):
        signals = locus_tables.build_table(OutputTable.SIGNALS)
        signals = signals.take(np.argsort(to_floats(signals["p_value"]), kind="stable")[:max_count])
        forests = forest_encoder.encode_variants(take_lead_variants(signals), len(scan.traits))
        tables.append({"signals": _encode_signals(signals, trait), **forests})
    return tables


def _encode_signals(signals: pa.Table, trait: TraitRegions) -> JsonObject:
    explained_rows = trait.rows["explained_by"].filter(trait.is_explained).drop_null()
    explained_counts = Counter(name for text in explained_rows.to_pylist() for name in text.split(","))
    region_names: list[list[str]] = [text.split(",") if text else [] for text in signals["regions"].to_pylist()]
    return encode_columns(OutputTable.SIGNALS, signals, _SIGNAL_COLUMNS) | {
        "n_regions": [len(names) for names in region_names],
        "names": [names[:_MAX_REGION_NAMES] for names in region_names],
        "n_explained": [explained_counts[name] for name in signals["lead_variant"].to_pylist()],
    }
