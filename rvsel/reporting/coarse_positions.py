"""Round the ends of regions outwards, where they are the positions of variants that `--min-cell` may withhold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, encode_dictionary
from rvsel.core.grouping import find_first_rows
from rvsel.regions.formats.schemas import format_integers
from rvsel.reporting.segments import replace_columns

BLOCK_LENGTH = 1024  # in base pairs


def coarsen_regions(regions: pa.Table, renames_windows: bool) -> pa.Table:
    """Return `regions` with `start` and `end` extended to whole blocks, and each window named after them."""
    start = (regions["start"].to_numpy() - 1) // BLOCK_LENGTH * BLOCK_LENGTH + 1
    end = -(-regions["end"].to_numpy() // BLOCK_LENGTH) * BLOCK_LENGTH
    columns = {"start": pa.array(start), "end": pa.array(end)}
    if renames_windows and len(regions):
        columns["region"] = _name_windows(regions, start, end)
    return replace_columns(regions, columns)


def _name_windows(regions: pa.Table, start: Ints, end: Ints) -> pa.Array:
    """Return CONTIG:START-END, followed by .2, .3 and so on for further windows in the same blocks."""
    window, _ = encode_dictionary(regions["region"].combine_chunks())
    first_rows = find_first_rows(window)
    contig = regions["chrom"].combine_chunks().take(first_rows)
    intervals = pc.binary_join_element_wise(format_integers(start[first_rows]), format_integers(end[first_rows]), "-")
    names = pc.binary_join_element_wise(contig, intervals, ":")
    name_code, _ = encode_dictionary(names)
    order = np.argsort(name_code, kind="stable")
    number = np.empty(len(names), np.int64)
    number[order] = np.arange(1, len(names) + 1) - np.searchsorted(name_code[order], name_code[order])
    numbered_names = pc.binary_join_element_wise(names, format_integers(number), ".")
    return pc.if_else(pa.array(number > 1), numbered_names, names).take(window)
