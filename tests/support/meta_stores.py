"""Stores of meta-analyses with known cohort effects, made by relabelling the store of a run on genotypes."""

import math
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

import rvsel
from rvsel.core.run_counts import RunCounts
from rvsel.engine.cell_sizes import POOL_SIZE, TESTED_CELL_SIZE, UNPOOLED_LIMITS, VARIANT_CELL_SIZES
from rvsel.store.cohorts import COHORT_TABLE_SCHEMA
from rvsel.store.file import Record, StoreWriter
from rvsel.store.metadata import GENOTYPES_ROLE, CohortMetadata, InputMetadata
from rvsel.store.schema import StoredTable

_CELL_SIZE_COLUMNS = [POOL_SIZE, TESTED_CELL_SIZE, UNPOOLED_LIMITS, VARIANT_CELL_SIZES]

# The last lacks the trait `b`, and every variant.
COHORTS = (
    CohortMetadata(
        name="north",
        min_cell=1,
        omitted_variant_count=0,
        sample_counts={"y": 251, "b": 251},
        case_counts={"b": 60},
        digest="n",
        transforms={"y": "none"},
        has_predictions=True,
    ),
    CohortMetadata(
        name="<i>south",
        min_cell=5,
        omitted_variant_count=37,
        sample_counts={"y": 146, "b": 149},
        case_counts={"b": 30},
        digest="s",
    ),
    CohortMetadata(
        name="island", min_cell=1, omitted_variant_count=0, sample_counts={"y": 3}, case_counts={}, digest="i"
    ),
)


def get_replication_p(trait, variant):
    """Neighbouring variants, and the two traits, lie on opposite sides of 0.05."""
    position = int(variant.split(":")[1])
    return 0.051 if (position // 1000 + (trait == "b")) % 2 else 0.049


def write_meta_store(results, prefix, cohorts=COHORTS):
    """Write PREFIX.store from the `results` of the study's traits `y` and `b`, and return `prefix`."""
    metadata = results.metadata
    paths = [str(Path(prefix).parent / cohort.name) for cohort in cohorts]
    score_files = [
        InputMetadata(role=GENOTYPES_ROLE, path=path, digest=cohort.digest)
        for path, cohort in zip(paths, cohorts, strict=True)
    ]
    metadata = replace(
        metadata,
        settings={**metadata.settings, "genotypes": {}, "scores": {"scores": paths, "trait_map": []}},
        inputs=tuple(score_files),
        sample_counts={"analysed": 400},
        sketches={},
        cohorts=tuple(cohorts),
    )
    with Path(f"{prefix}.store").open("wb") as file:
        writer = StoreWriter(file)
        writer.write_metadata(metadata)
        for record in results.store.read_records():
            tables = dict(record.tables)
            if StoredTable.ROWS in tables:
                tables[StoredTable.ROWS] = tables[StoredTable.ROWS].drop_columns(_CELL_SIZE_COLUMNS)
            writer.write_record(Record(record.segment, tables))
        last_segment = replace(record.segment, counts=RunCounts())
        writer.write_record(Record(last_segment, {StoredTable.COHORTS: _make_cohort_rows(results, cohorts)}))
        writer.write_end()
    return prefix


def make_meta_run(study, directory, name="meta", method=None):
    """Write the files of a meta-analysis under `directory / name`, and return its results."""
    method = method or rvsel.Forward(screen=0.5, lambdas=("auto", 0.01), max_resamples=0)
    source = write_meta_store(study.run_scan(method, ("y", "b")), directory / "source")
    return rvsel.merge([source], directory / name)


def _make_cohort_rows(results, cohorts):
    """Every store has the rows of all the study's variants, so chunks repeat them."""
    variants = [
        f"{contig}:{start + 1000 * index}:A:G" for contig in "123" for start in (0, 5_000_000) for index in range(1, 25)
    ]
    rows = []
    for trait_index, trait in enumerate(results.metadata.schema.traits):
        for variant in variants:
            shared = {
                "trait": trait_index,
                "variant": variant,
                "pooled_beta": 0.8,
                "pooled_se": 0.2,
                "log_p_heterogeneity": math.log(0.25),
                "log_p_replication": math.log(get_replication_p(trait, variant)),
            }
            for index, cohort in enumerate(cohorts):
                values = {"carriers": 0}
                if cohort.name != "island":
                    values = {
                        "carriers": 9 - index,
                        "frequency": 0.01,
                        "beta": 1 - index / 2,
                        "se": 0.25 + index / 8,
                        "log_p": -3.0,
                    }
                if trait in cohort.sample_counts:
                    rows.append({**shared, "cohort": index, **values})
    return pa.Table.from_pylist(rows, COHORT_TABLE_SCHEMA)
