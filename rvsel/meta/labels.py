"""The labels that came with the exports, as the source of a run's masks and priors."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import EMPTY_INTS, to_ints
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.meta.source import ScoreSource
from rvsel.regions.consequences import Consequences
from rvsel.regions.memberships import LABEL_SEPARATOR
from rvsel.score_files.manifest import BlockKind
from rvsel.score_files.tables import compute_variant_keys


class ExportedLabels:
    """A `LabelField` of `sources`, which all have labels. In each region, a variant has those of every cohort."""

    name = "exported labels"

    def __init__(self, sources: Sequence[ScoreSource]) -> None:
        self._sources = sources
        archives_by_kind = {source.archive.manifest.has_consequence_labels: source.archive for source in self._sources}
        if len(archives_by_kind) > 1:
            raise DataError(
                f"{archives_by_kind[True].name} has consequence terms from a VCF, and {archives_by_kind[False].name} "
                "has the labels of an annotation file. Give --anno, which replaces both."
            )
        labels = sorted({label for source in self._sources for label in source.archive.manifest.labels})
        self.known_labels = None if True in archives_by_kind else labels

    def parse_consequences(self, sites: Sites) -> Consequences:
        keys = compute_variant_keys(sites.position, sites.ref, sites.alt)
        # A cohort may have swapped the alleles, unless the swapped spelling is another of these variants.
        queries = np.concatenate([keys, np.where(np.isin(keys ^ 1, keys), -1, keys ^ 1)])
        site_rows = [EMPTY_INTS]
        tables = [pa.schema({"region": pa.string(), "label": pa.string()}).empty_table()]
        for source in self._sources:
            for block in source.list_blocks(BlockKind.REGIONS, sites.contig, sites.position[0], sites.position[-1]):
                regions = source.read_pairs(block)
                index, rows = regions.index.find_rows(queries)
                site_rows.append(index % len(keys))
                tables.append(regions.rows.select(["region", "label"]).take(rows))
        region, label = (column.combine_chunks() for column in pa.concat_tables(tables).columns)
        terms = pc.split_pattern(label, LABEL_SEPARATOR)
        entries = to_ints(terms.value_parent_indices())
        return Consequences(np.concatenate(site_rows)[entries], region.take(entries), terms.flatten(), EMPTY_INTS)
