"""The features of variants, for the priors."""

from collections import defaultdict
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import EMPTY_INTS, Ints, encode_dictionary, to_ints
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.grouping import find_equal_pairs
from rvsel.errors import DataError
from rvsel.regions.formats.schemas import get_column
from rvsel.site_tables.keys import VariantKeys
from rvsel.site_tables.opening import open_site_file
from rvsel.site_tables.site_file import SiteFile, SiteRows
from rvsel.site_tables.table_file import TableFile
from rvsel.site_tables.values import infer_feature_types, parse_numbers


def check_feature_file(path: str) -> None:
    """Raise the `DataError` of `read_features` that the header and the first rows of `path` determine."""
    site_file, schema = _open_feature_file(path)
    first_batches = list(islice(site_file.iterate_rows(schema.names), 1))
    if not any(len(_parse_values(site_file, rows, schema)) for rows in first_batches):
        raise DataError(f"{site_file.path} has a header but no variant. Check the step that made it.")


def read_features(path: str, variants: pa.Table, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> pa.Table:
    """Return the features of `variants`. Memory grows with the matching rows, not with the file.

    Parameters
    ----------
    path
        A delimited table or a VCF of sites, optionally followed by `:COLUMN1,COLUMN2`.
    variants
        The string columns `variant` (contig:pos:ref:alt) and `id`.
    contig_naming
        That of the genotypes.

    Returns
    -------
    pa.Table
        A row for each of `variants`, and a float64 or string column for each feature, with null for a missing value.
        A variant with several rows has the maximum of each column. The schema depends on `path` alone.

    Raises
    ------
    DataError
        If the file is malformed, or has no feature.
    """
    site_file, schema = _open_feature_file(path, contig_naming)
    names, ids = (get_column(variants, name).cast(pa.string()) for name in ("variant", "id"))
    keys = VariantKeys(names, ids, contig_naming)
    key_code, distinct_keys = encode_dictionary(keys.key)
    matches_by_build = defaultdict(list)
    for rows in site_file.iterate_rows(schema.names, keys):
        if not len(rows.values):
            continue
        # Hashing the batch's keys is cheaper than hashing those of all variants again.
        row_code, row_keys = encode_dictionary(pa.concat_arrays(rows.keys))
        code_by_key = to_ints(pc.index_in(distinct_keys, row_keys))[key_code]
        matched_keys = np.flatnonzero(code_by_key >= 0)
        key_index, row = find_equal_pairs(code_by_key[matched_keys], row_code)
        row %= len(rows.values)
        values = _parse_values(site_file, SiteRows([], rows.values.take(row), rows.locations.take(row)), schema)
        matches_by_build[rows.position_column].append((matched_keys[key_index], values))

    no_matches = (EMPTY_INTS, schema.empty_table())
    results = []
    for matches in matches_by_build.values() or [[no_matches]]:
        key_index = np.concatenate([indexes for indexes, _ in matches])
        values = pa.concat_tables(values for _, values in matches)
        results.append((len(np.unique(keys.row[key_index])), key_index, values))
    # Of several genome builds, that of the variants matches the most. The last column wins a tie.
    _, key_index, values = max(reversed(results), key=lambda result: result[0])
    return _aggregate_rows(values, keys.row[key_index], keys.rank[key_index], len(variants))


def _open_feature_file(path: str, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> tuple[SiteFile, pa.Schema]:
    site_file, chosen_columns = open_site_file(path, contig_naming)
    if isinstance(site_file, TableFile) and not site_file.has_header:
        raise DataError(
            f"{site_file.path} has no header. Add a line of column names, such as: chrom pos ref alt score."
        )
    type_by_column = infer_feature_types(site_file, chosen_columns)
    if not type_by_column:
        raise DataError(
            f"{site_file.path} has no feature: it has no rows, or only keys and identifiers. "
            f"Add values, or choose columns as {site_file.path}:COLUMN1,COLUMN2."
        )
    return site_file, pa.schema(type_by_column)


def _parse_values(site_file: SiteFile, rows: SiteRows, schema: pa.Schema) -> pa.Table:
    columns = [
        parse_numbers(site_file, rows, field.name) if field.type == pa.float64() else rows.values[field.name]
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _aggregate_rows(values: pa.Table, variant: Ints, rank: Ints, variant_count: int) -> pa.Table:
    """Return for each variant the maximum of each column of `values`, over the rows that have its lowest `rank`."""
    min_rank = np.full(variant_count, np.iinfo(np.int64).max)
    np.minimum.at(min_rank, variant, rank)
    numbered_names = [str(index) for index in range(values.num_columns)]
    table = values.rename_columns(numbered_names).append_column("variant", pa.array(variant))
    maxima = (
        table.filter(rank == min_rank[variant])
        .group_by("variant")
        .aggregate([(name, "max") for name in numbered_names])
    )
    row = pc.index_in(pa.array(np.arange(variant_count)), get_column(maxima, "variant"))
    return maxima.select([f"{name}_max" for name in numbered_names]).take(row).rename_columns(values.column_names)
