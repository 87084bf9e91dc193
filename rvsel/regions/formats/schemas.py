"""The two Arrow schemas that every format is read into: intervals, and variant sets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints

NO_LABEL = "NULL"  # regenie's label for a listed variant without an annotation

# Positions are 1-based and inclusive. `transcript` is null unless the interval is an exon of a gene model.
INTERVAL_SCHEMA = pa.schema(
    {"name": pa.string(), "contig": pa.string(), "start": pa.int64(), "end": pa.int64(), "transcript": pa.string()}
)
# A row for each set and variant. `contig` and `position` locate the set. Only `name` and `variant` are never null.
VARIANT_SET_SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "variant": pa.string(),
        "contig": pa.string(),
        "position": pa.int64(),
        "label": pa.string(),
        "weight": pa.float64(),
    }
)


def build_table(schema: pa.Schema, name: pa.Array, **other_columns: pa.Array | Ints | Floats | None) -> pa.Table:
    """Return a table of `schema`. A column that is omitted or None is filled with nulls."""
    columns = {key: values for key, values in other_columns.items() if values is not None}
    columns["name"] = name
    return pa.table([columns.get(field.name, pa.nulls(len(name), field.type)) for field in schema], schema=schema)


def get_column(table: pa.Table, name: str) -> pa.Array:
    """Return the column as one contiguous array, which is a copy only if it has several chunks."""
    chunks = table[name]
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def coalesce_text(*texts: pa.Array) -> pa.Array:
    """Return, for each row, the first of `texts` that is neither null nor empty."""
    return pc.coalesce(*(pc.if_else(pc.equal(text, ""), None, text) for text in texts))


def format_interval_names(contig: pa.Array, start: Ints, end: Ints) -> pa.Array:
    """Return `contig:start-end`, the name of an interval that has none."""
    return pc.binary_join_element_wise(contig, ":", format_integers(start), "-", format_integers(end), "")


def format_integers(numbers: Ints) -> pa.Array:
    return pa.array(np.asarray(numbers)).cast(pa.string())
