"""Join the table of a set file with those of the annotation and weight files."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import encode_dictionary, to_ints
from rvsel.core.formatting import format_truncated_list
from rvsel.core.grouping import encode_pairs, find_equal_pairs, find_first_rows
from rvsel.errors import DataError
from rvsel.regions.base import EXAMPLE_COUNT, MIN_MATCHED_FRACTION
from rvsel.regions.formats.schemas import VARIANT_SET_SCHEMA, get_column

log = logging.getLogger(__name__)

_MAX_PRINTED_ENTRIES = 3


def join_annotations(sets: pa.Table, annotations: pa.Table, path: str) -> pa.Table:
    """Return the entries of `sets`, with the labels, weights and domains that `annotations` gives them in that set.

    An entry is repeated for each of its annotations. `path` is the annotation file, for messages.
    """
    keys = pa.concat_tables([table.select(["name", "variant"]) for table in (sets, annotations)])
    set_code, set_names = encode_dictionary(get_column(keys, "name"))
    variant_code, _ = encode_dictionary(get_column(keys, "variant"))
    key_code = variant_code * len(set_names) + set_code
    entry, annotation_row = find_equal_pairs(key_code[: len(sets)], key_code[len(sets) :])

    is_unused = np.bincount(annotation_row, minlength=len(annotations)) == 0
    unlabelled_entries = np.flatnonzero(np.bincount(entry, minlength=len(sets)) == 0)
    if not len(entry):
        raise DataError(
            f"No line of {path} matches the sets. It has {_format_entries(annotations)}; "
            f"the sets have {_format_entries(sets)}. Use the same variant IDs in both."
        )
    # Either file may have more variants than the other. Many unmatched ones in both suggest two ID formats.
    if min(len(unlabelled_entries), is_unused.sum()) > (1 - MIN_MATCHED_FRACTION) * len(sets):
        _warn_of_unmatched_annotations(sets.take(unlabelled_entries), annotations.filter(is_unused), path)

    entry = np.append(entry, unlabelled_entries)
    annotation_row = np.append(annotation_row, np.full(len(unlabelled_entries), -1))
    order = np.argsort(entry, kind="stable")
    annotation_row = annotation_row[order]
    joined_sets = sets.take(entry[order])
    joined_annotations = annotations.select(["label", "weight", "domain"]).take(
        pa.array(annotation_row, mask=annotation_row < 0)
    )
    columns = {name: joined_sets[name] for name in ("name", "variant", "contig", "position")}
    columns["label"] = joined_annotations["label"]
    columns["weight"] = joined_sets["weight"] if annotations["weight"].null_count else joined_annotations["weight"]
    columns["domain"] = joined_annotations["domain"]
    return pa.table(columns)


def add_domain_sets(table: pa.Table, includes_unannotated: bool) -> pa.Table:
    """Return `table` without its column `domain`, and with an additional set SET.DOMAIN for each domain.

    With `includes_unannotated`, an entry without an annotation is in every domain of its set, as in regenie.
    """
    domain_entries = table.filter(table["domain"].is_valid())
    if includes_unannotated and len(domain_entries):
        unannotated = table.filter(table["domain"].is_null())
        domains = domain_entries.group_by(["name", "domain"], use_threads=False).aggregate([])
        set_names = get_column(domains, "name")
        entry, domain_row = find_equal_pairs(
            to_ints(pc.index_in(get_column(unannotated, "name"), set_names)), to_ints(pc.index_in(set_names, set_names))
        )
        repeated_entries = unannotated.take(entry).drop_columns("domain")
        repeated_entries = repeated_entries.append_column("domain", domains["domain"].take(domain_row))
        domain_entries = pa.concat_tables([domain_entries, repeated_entries])
    domain_set_names = pc.binary_join_element_wise(domain_entries["name"], domain_entries["domain"], ".")
    domain_entries = domain_entries.set_column(0, "name", domain_set_names)
    return pa.concat_tables([table, domain_entries]).select(VARIANT_SET_SCHEMA.names)


def join_weights(sets: pa.Table, weights: pa.Table, path: str) -> pa.Table:
    """Return `sets` with the `weights` of the file `path`, which must have one for every listed variant."""
    require_consistent_weights(weights, ["variant"], path)
    weight_row = pc.index_in(sets["variant"], get_column(weights, "variant"))
    if weight_row.null_count:
        examples = sets["variant"].filter(weight_row.is_null())[:EXAMPLE_COUNT].to_pylist()
        raise DataError(
            f"{path} has no weight for {weight_row.null_count:,} listed variants: "
            f"{format_truncated_list(examples)}. Add them."
        )
    return sets.set_column(sets.column_names.index("weight"), "weight", weights["weight"].take(weight_row))


def require_consistent_weights(table: pa.Table, key_columns: list[str], path: str) -> None:
    """Raise `DataError` if two rows of `table` agree in `key_columns` but have different weights."""
    table = table.filter(table["weight"].is_valid())
    group = np.zeros(len(table), np.int64)
    for column_name in key_columns:
        code, _ = encode_dictionary(get_column(table, column_name))
        group = encode_pairs(group, code)
    weight = table["weight"].to_numpy()
    conflicting_rows = np.flatnonzero(weight != weight[find_first_rows(group)][group])
    if len(conflicting_rows):
        raise DataError(f"{path} gives {table['variant'][conflicting_rows[0]]} two different weights. Keep one.")


def _warn_of_unmatched_annotations(unlabelled_entries: pa.Table, unused_annotations: pa.Table, path: str) -> None:
    log.warning(
        "%d listed variants have no label (%s), and %d lines of %s match no listed variant (%s).",
        len(unlabelled_entries),
        _format_entries(unlabelled_entries),
        len(unused_annotations),
        path,
        _format_entries(unused_annotations),
    )


def _format_entries(table: pa.Table) -> str:
    rows = table[: _MAX_PRINTED_ENTRIES + 1].to_pylist()
    return format_truncated_list((f"{row['variant']} in {row['name']}" for row in rows), _MAX_PRINTED_ENTRIES)
