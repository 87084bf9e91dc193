"""Compare the cohorts of a finished meta-analysis at each variant that post-processing may report."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import EMPTY_INTS, Bools, to_bools, to_floats
from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.core.variant_names import parse_canonical_names
from rvsel.core.variants import Variants
from rvsel.engine.trait_source import TraitSource
from rvsel.genotypes.request import ReadRequest
from rvsel.meta.effects import compare_cohorts
from rvsel.meta.inputs import ScoreInputs
from rvsel.meta.pool import pool_variants
from rvsel.meta.scorer import PooledScorer
from rvsel.selection.by_posterior import MIN_SELECTED_PIP
from rvsel.store.cohorts import COHORT_TABLE_SCHEMA
from rvsel.store.file import StoreReader
from rvsel.store.schema import NESTED_STATISTICS, NESTED_VARIANTS, ResultSchema, StoredTable

_Task = tuple[int, PooledScorer, Variants]


def build_cohort_table(
    store: StoreReader, inputs: ScoreInputs, traits: TraitSource, workers: Workers
) -> pa.Table | None:
    """Return `StoredTable.COHORTS`, or None if no variant can be reported."""
    listed = _list_reportable_variants(store)
    if listed is None:
        return None
    tables = workers.map(lambda task: _describe_cohorts(*task), _iterate_tasks(listed, inputs, traits, workers))
    return pa.concat_tables([COHORT_TABLE_SCHEMA.empty_table(), *tables])


def _list_reportable_variants(store: StoreReader) -> pa.Table | None:
    """Return the distinct pairs of `trait` and `variant`."""
    parts = []
    for record in store.read_records([StoredTable.ROWS, StoredTable.LOCI]):
        for table in record.tables.values():
            if NESTED_STATISTICS in table.column_names:
                names = pc.struct_field(table[NESTED_STATISTICS], ["variants.name"])
                parts.append([table["trait"].take(pc.list_parent_indices(names)), pc.list_flatten(names)])
            if NESTED_VARIANTS in table.column_names:
                variants = pc.list_flatten(table[NESTED_VARIANTS])
                columns = (
                    table["trait"].take(pc.list_parent_indices(table[NESTED_VARIANTS])),
                    pc.struct_field(variants, "variant"),
                )
                is_selectable = _mark_selectable(variants.combine_chunks(), store.metadata.schema)
                parts.append([column.filter(is_selectable) for column in columns])
    tables = [pa.table(columns, ["trait", "variant"]) for columns in parts if len(columns[0])]
    return pa.concat_tables(tables).group_by(["trait", "variant"], use_threads=False).aggregate([]) if tables else None


def _mark_selectable(variants: pa.StructArray, schema: ResultSchema) -> Bools:
    """With `--finemap locus`, post-processing also selects by the stored probabilities of rows without statistics."""
    is_selectable = to_bools(variants.field("step").is_valid())
    if schema.flank is None:
        return is_selectable
    if schema.fdr is None:
        return is_selectable | (to_floats(variants.field("pip")) > MIN_SELECTED_PIP)
    return is_selectable | (to_floats(variants.field("log10_bf")) >= 0)


def _iterate_tasks(listed: pa.Table, inputs: ScoreInputs, traits: TraitSource, workers: Workers) -> Iterator[_Task]:
    coordinates = parse_canonical_names(listed["variant"].combine_chunks()).select(["contig", "position"])
    positions = coordinates.group_by(["contig", "position"], use_threads=False).aggregate([]).to_pylist()
    spans = tuple(Span(site["contig"], site["position"], site["position"]) for site in positions)
    names_by_trait = defaultdict(list)
    for trait_index, name in zip(*listed.select(["trait", "variant"]).to_pydict().values(), strict=True):
        names_by_trait[trait_index].append(name)
    name_arrays = {index: pa.array(names) for index, names in names_by_trait.items()}
    for calls in inputs.pool.read(ReadRequest(samples=EMPTY_INTS, spans=spans), workers):
        names = calls.sites.format_names()
        for sample_set, sources in enumerate(inputs.sources_by_sample_set):
            _, variants = pool_variants(calls, sources)
            for trait in traits.get_fitted_traits(calls.sites.contig, sample_set):
                assert isinstance(trait.scorer, PooledScorer)
                if trait.index in name_arrays and len(
                    rows := np.flatnonzero(to_bools(pc.is_in(names, name_arrays[trait.index])))
                ):
                    yield trait.index, trait.scorer, variants.take(rows)


def _describe_cohorts(trait_index: int, scorer: PooledScorer, variants: Variants) -> pa.Table:
    """The rows are ordered by variant, and then by cohort."""
    values = compare_cohorts(scorer.model, scorer.read_scores(variants))
    cohorts = [source.cohort for source in scorer.sample_set.sources]
    columns = {
        "trait": pa.repeat(trait_index, len(cohorts) * len(variants)),
        "variant": variants.sites.format_names().take(np.repeat(np.arange(len(variants)), len(cohorts))),
        "cohort": pa.array(np.tile(cohorts, len(variants))),
        **{name: pa.array(array.T.ravel(), from_pandas=True) for name, array in values.items()},
    }
    return pa.table(columns).select(COHORT_TABLE_SCHEMA.names).cast(COHORT_TABLE_SCHEMA)
