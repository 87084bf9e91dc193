"""The table of `rvsel kinship`, with the columns and the header of plink2's .kin0."""

from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.samples import Samples
from rvsel.kinship.search import SearchResult


def build_pair_table(result: SearchResult, samples: Samples, min_kinship: float) -> pa.Table:
    """Return [FID1] IID1 [SID1] [FID2] IID2 [SID2] NSNP SHARED KINSHIP, with the ID columns that `samples` has."""
    relatedness = result.relatedness
    rows = np.flatnonzero(relatedness.value / 2 >= min_kinship)
    columns = {
        f"{name}{side}": ids.take(indexes[rows]).cast(pa.string())
        for side, indexes in ((1, relatedness.first), (2, relatedness.second))
        for name, ids in (("FID", samples.fid), ("IID", samples.iid), ("SID", samples.sid))
        if ids is not None
    }
    columns["NSNP"] = np.full(len(rows), result.variant_count)
    columns["SHARED"] = result.shared_count[rows]
    columns["KINSHIP"] = relatedness.value[rows] / 2
    return pa.table(columns)


def write_pair_table(table: pa.Table, file: IO[bytes]) -> None:
    """Write tab-separated text. Only an ID that contains a quote is quoted, as the reader of --kinship expects."""
    cells = []
    for column in table.columns:
        text = column.cast(pa.string())
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        cells.append(pc.if_else(pc.match_substring(text, '"'), quoted, text))
    lines = ["#" + "\t".join(table.column_names), *pc.binary_join_element_wise(*cells, "\t").to_pylist(), ""]
    file.write("\n".join(lines).encode())
