"""Arrange the effects of a meta-analysis's selected variants as the cohorts table."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import to_ints
from rvsel.core.variant_names import parse_canonical_names
from rvsel.postprocessing.cohort_effects import CohortEffects
from rvsel.results.locus_tables import LocusTables
from rvsel.results.tables import ColumnValues, SegmentTables, make_table
from rvsel.store.columns.column import OutputTable
from rvsel.store.metadata import RunMetadata

# The columns that a variant brings to its rows.
VARIANT_KEYS = ("trait", "variant", "id", "effect_allele")


def collect_selected_variants(
    segments: Iterable[SegmentTables], loci: Iterable[LocusTables], traits: Sequence[str], contigs: Sequence[str]
) -> pa.Table:
    """Return the `VARIANT_KEYS` of each selected variant and each signal's lead once, by trait and position."""
    variants = pa.concat_tables(table.select(VARIANT_KEYS) for table in _iterate_selected(segments, loci))
    variants = variants.group_by(VARIANT_KEYS, use_threads=False).aggregate([]).combine_chunks()
    coordinates = parse_canonical_names(variants["variant"].combine_chunks())
    sort_keys = {
        "trait": pc.index_in(variants["trait"], pa.array(traits, pa.string())),
        "contig": pc.index_in(coordinates["contig"], pa.array(contigs, pa.string())),
        "position": coordinates["position"],
        "variant": variants["variant"],
    }
    return variants.take(pc.sort_indices(pa.table(sort_keys), [(name, "ascending") for name in sort_keys]))


def take_lead_variants(signals: pa.Table) -> pa.Table:
    """Return the `VARIANT_KEYS` of the leads in a signals table."""
    return signals.rename_columns({"lead_variant": "variant"}).select(VARIANT_KEYS)


def build_cohort_table(variants: pa.Table, effects: CohortEffects, metadata: RunMetadata) -> pa.Table:
    """Return a row for each of `variants`, which has the `VARIANT_KEYS`, and each cohort that has its trait."""
    traits = metadata.schema.traits
    trait_index = to_ints(pc.index_in(variants["trait"].combine_chunks(), pa.array(traits, pa.string())))
    variant_index, stored = effects.take_rows(trait_index, variants["variant"].combine_chunks())
    sample_counts = np.array([[cohort.sample_counts.get(name, 0) for name in traits] for cohort in metadata.cohorts])
    count_names = ("carriers", "case_carriers") if metadata.schema.has_binary_trait else ("carriers",)
    columns: ColumnValues = {
        **{name: variants[name].take(variant_index) for name in VARIANT_KEYS},
        "cohort": pa.array([cohort.name for cohort in metadata.cohorts]).take(stored["cohort"]),
        "samples": sample_counts[stored["cohort"].to_numpy(), trait_index[variant_index]],
        **{name: stored[name] for name in (*count_names, "frequency", "beta", "se")},
        "p_value": stored["log_p"],
        "pooled_beta": stored["pooled_beta"],
        "pooled_se": stored["pooled_se"],
        "p_heterogeneity": stored["log_p_heterogeneity"],
        "p_replication": stored["log_p_replication"],
    }
    return make_table(OutputTable.COHORTS, columns)


def _iterate_selected(segments: Iterable[SegmentTables], loci: Iterable[LocusTables]) -> Iterator[pa.Table]:
    is_selected = pc.field("role") != "none"
    for segment in segments:
        yield segment.build_table(OutputTable.VARIANTS).filter(is_selected)
    for trait in loci:
        yield trait.build_table(OutputTable.FINEMAP).filter(is_selected)
        yield take_lead_variants(trait.build_table(OutputTable.SIGNALS))
