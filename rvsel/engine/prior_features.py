"""Add the values of --prior-features to a finished store, so that `merge` and `report` do not need the file."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.contigs import ContigNaming
from rvsel.site_tables.features import read_features
from rvsel.store.file import StoreReader
from rvsel.store.schema import NESTED_STATISTICS, StoredTable

log = logging.getLogger(__name__)


def build_feature_table(store: StoreReader, path: str, contig_naming: ContigNaming) -> pa.Table | None:
    """Return the features of each variant that the joint model may refit, if there is any."""
    parts = []
    for _, rows in store.read_tables(StoredTable.ROWS):
        if NESTED_STATISTICS in rows.column_names:
            names, ids = (
                pc.list_flatten(pc.struct_field(rows[NESTED_STATISTICS], [field]))
                for field in ("variants.name", "variants.id")
            )
            parts.append(_drop_repeats(pa.table({"variant": names, "id": ids})))
    if not parts:
        return None
    variants = _drop_repeats(pa.concat_tables(parts)).combine_chunks()
    features = read_features(path, variants, contig_naming)
    if len(variants) and all(column.null_count == len(column) for column in features.columns):
        log.warning(
            "%s has no value for any variant of the regions that passed the screen, such as %s. "
            "Check its genome build.",
            path,
            variants["variant"][0],
        )
    return features.add_column(0, "", variants["variant"])


def _drop_repeats(variants: pa.Table) -> pa.Table:
    return variants.group_by(variants.column_names, use_threads=False).aggregate([])
