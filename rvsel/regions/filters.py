"""The selection of regions by --gene and --range."""

import difflib
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, to_bools
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.formatting import format_truncated_list
from rvsel.core.intervals import IntervalSet
from rvsel.core.spans import Span
from rvsel.errors import DataError


class RegionFilter:
    """Selects the regions that are named in `genes` and overlap `spans`. An empty tuple sets no condition.

    `contig_naming` is that of the genotypes. It applies to `spans`, and to the contigs of the regions.
    """

    def __init__(
        self,
        genes: tuple[str, ...] = (),
        spans: tuple[Span, ...] = (),
        contig_naming: ContigNaming = HUMAN_CONTIG_NAMING,
    ) -> None:
        self.contig_naming: Final = contig_naming
        self.genes: Final = genes
        self.ranges: Final = IntervalSet(contig_naming.expand_spans(spans) if spans else None)

    def mark_requested_names(self, names: pa.Array) -> Bools:
        if not self.genes:
            return np.ones(len(names), bool)
        return to_bools(pc.is_in(names, pa.array(self.genes)))

    def require_genes(self, names: pa.Array, path: str) -> None:
        """Raise `DataError` unless each of `genes` is among `names`, the regions of the file `path`."""
        is_known = to_bools(pc.is_in(pa.array(self.genes, pa.string()), names))
        if is_known.all():
            return
        gene = self.genes[np.flatnonzero(~is_known)[0]]
        name_by_uppercase = {name.upper(): name for name in names.unique().to_pylist()}
        close_matches = difflib.get_close_matches(gene.upper(), name_by_uppercase)
        if close_matches:
            hint = f"Did you mean {format_truncated_list(name_by_uppercase[match] for match in close_matches)}?"
        else:
            hint = f"It has {format_truncated_list(name_by_uppercase.values())}."
        raise DataError(f"{path} has no gene or set named '{gene}'. {hint}")
