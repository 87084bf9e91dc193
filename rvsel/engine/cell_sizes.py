"""Count the people on whom each stored row rests, so that `rvsel report --min-cell` needs no genotypes.

A cell is the carriers or the non-carriers of some variants: for a binary trait, among the cases or among the controls.
"""

import functools

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Ints, Ints32
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, Carriers
from rvsel.core.grouping import expand_ranges
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.models.base import NullModel
from rvsel.scores.burdens import MAX_ULTRA_RARE_MAC
from rvsel.store.schema import NESTED_VARIANTS
from rvsel.streaming.events import RegionBatch

# The stored names of the columns of a row.
POOL_SIZE = "pool_size"
TESTED_CELL_SIZE = "tested_cell_size"
UNPOOLED_LIMITS = "unpooled_limits"
VARIANT_CELL_SIZES = "variant_cell_sizes"

MAX_LIMIT_BIT = 62  # in UNPOOLED_LIMITS, this bit also stands for every higher limit

_NO_LIMIT = 1 << 40
_HOMOZYGOUS_DOSE_THRESHOLD = 1.5
# Fewer linearly independent variants can be separated by solving for their effects, or by enumerating their counts.
_MIN_POOLED_VARIANTS = 5


def add_cell_sizes(rows: pa.Table, batch: RegionBatch, models: list[NullModel], rule_count: int) -> pa.Table:
    """Append the four columns to the stored `rows` of `batch`, which are ordered by batch row, trait and rule."""
    sample_count = models[0].design.sample_count
    entry_row = np.repeat(np.arange(len(batch)), np.diff(batch.offsets))

    def measure_cells(is_case: Bools) -> tuple[Ints, Ints]:
        case_count = int(np.count_nonzero(is_case))
        variant_cells = _measure_variants(batch.variants.carriers, is_case, case_count)
        order = np.argsort(entry_row * (sample_count + 1) + variant_cells[batch.members], kind="stable")
        return variant_cells, _measure_regions(
            carriers=batch.variants.carriers,
            is_case=is_case,
            case_count=case_count,
            mac=batch.variants.mac,
            variant_cells=variant_cells,
            offsets=batch.offsets,
            members=batch.members[order],
        )

    measure_without_cases = functools.cache(lambda: measure_cells(np.zeros(sample_count, bool)))
    case_flags = [getattr(model, "is_case", None) for model in models]
    measurements = [measure_without_cases() if is_case is None else measure_cells(is_case) for is_case in case_flags]
    variant_cells, region_values = map(np.stack, zip(*measurements, strict=True))

    shape = (len(batch), len(models), rule_count)
    row, trait_index, _ = np.indices(shape).reshape(3, -1)
    for index, name in enumerate((POOL_SIZE, TESTED_CELL_SIZE, UNPOOLED_LIMITS)):
        rows = rows.append_column(name, pa.array(region_values[trait_index, row, index]))
    variant_offsets = rows[NESTED_VARIANTS].combine_chunks().offsets
    first_entry = batch.offsets[row]
    variant_row, entry = expand_ranges(first_entry, first_entry + np.diff(variant_offsets.to_numpy()))
    cells = pa.array(variant_cells[trait_index[variant_row], batch.members[entry]])
    return rows.append_column(VARIANT_CELL_SIZES, pa.ListArray.from_arrays(variant_offsets, cells))


@inline
def _find_smallest_cell(
    carrier_count: int, case_carrier_count: int, sample_count: int, case_count: int, allows_no_non_carriers: bool
) -> int:
    """`case_count` is 0 for a quantitative trait, whose samples then all count as controls."""
    control_carrier_count = carrier_count - case_carrier_count
    smallest_cell = sample_count
    for count, total in ((case_carrier_count, case_count), (control_carrier_count, sample_count - case_count)):
        if total > 0:
            smallest_cell = min(smallest_cell, count)
            if count < total or not allows_no_non_carriers:
                smallest_cell = min(smallest_cell, total - count)
    return smallest_cell


@kernel
def _measure_variants(carriers: Carriers, is_case: Bools, case_count: int) -> Ints:
    """Return each variant's smallest cell. Its homozygotes and its heterozygotes are cells too, if it has both."""
    cells = np.empty(len(carriers.mean_dose), np.int64)
    for j in range(len(cells)):
        carrier_count = 0
        case_carrier_count = 0
        homozygote_count = 0
        entries = range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1]))
        for entry in entries:
            carrier_count += carriers.dose[entry] > np.float32(CARRIER_DOSE_THRESHOLD)
            homozygote_count += carriers.dose[entry] > np.float32(_HOMOZYGOUS_DOSE_THRESHOLD)
        if case_count:
            for entry in entries:
                is_carrier = carriers.dose[entry] > CARRIER_DOSE_THRESHOLD
                case_carrier_count += is_carrier & is_case[np.uint32(carriers.sample[entry])]
        cells[j] = _find_smallest_cell(carrier_count, case_carrier_count, len(is_case), case_count, False)
        if 0 < homozygote_count < carrier_count:
            cells[j] = min(cells[j], homozygote_count, carrier_count - homozygote_count)
    return cells


@disable_refcounting
@inline
def _add_carriers(carriers: Carriers, j: int, is_case: Bools, last_pool: Ints32, pool: int) -> tuple[int, int]:
    """Mark the carriers of variant `j` as in `pool`, and return the numbers of new carriers and of new cases."""
    carrier_count = 0
    case_carrier_count = 0
    for entry in range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1])):
        if carriers.dose[entry] > CARRIER_DOSE_THRESHOLD:
            sample = np.uint32(carriers.sample[entry])
            is_new = last_pool[sample] != pool  # a term of 0 or 1, which avoids a branch
            last_pool[sample] = pool
            carrier_count += is_new
            case_carrier_count += is_new & is_case[sample]
    return carrier_count, case_carrier_count


@kernel
def _measure_regions(
    carriers: Carriers, is_case: Bools, case_count: int, mac: Floats, variant_cells: Ints, offsets: Ints, members: Ints
) -> Ints:
    """Return POOL_SIZE, TESTED_CELL_SIZE and UNPOOLED_LIMITS of each region, of shape (regions, 3).

    A region's `members` ascend by `variant_cells`, so the variants with a cell below any limit are a prefix of them.
    """
    sample_count = len(is_case)
    last_pool = np.zeros(sample_count, np.int32)
    values = np.empty((len(offsets) - 1, 3), np.int64)
    for row in range(len(values)):
        carrier_count = 0
        case_carrier_count = 0
        independent_count = 0  # a variant with a new carrier is linearly independent of those before it
        cell = 0
        pool_size = 0
        unpooled_limits = 0
        for entry in range(offsets[row], offsets[row + 1]):
            j = members[entry]
            new_carrier_count, new_case_count = _add_carriers(carriers, j, is_case, last_pool, 2 * row + 1)
            carrier_count += new_carrier_count
            case_carrier_count += new_case_count
            independent_count += new_carrier_count > 0
            has_enough_variants = independent_count >= _MIN_POOLED_VARIANTS
            cell = _find_smallest_cell(carrier_count, case_carrier_count, sample_count, case_count, has_enough_variants)
            pool_size = cell if has_enough_variants else 0
            # This prefix is the small variants at each limit above its last variant's cell, up to the next variant's.
            lowest_limit = max(variant_cells[j], pool_size) + 1
            highest_limit = variant_cells[members[entry + 1]] if entry + 1 < offsets[row + 1] else _NO_LIMIT
            if lowest_limit <= highest_limit:
                for limit in range(min(lowest_limit, MAX_LIMIT_BIT), min(highest_limit, MAX_LIMIT_BIT) + 1):
                    unpooled_limits |= 1 << limit

        carrier_count = 0
        case_carrier_count = 0
        for j in members[offsets[row] : offsets[row + 1]]:
            if mac[j] <= MAX_ULTRA_RARE_MAC:
                new_carrier_count, new_case_count = _add_carriers(carriers, j, is_case, last_pool, 2 * row + 2)
                carrier_count += new_carrier_count
                case_carrier_count += new_case_count
        if carrier_count:
            cell = min(cell, _find_smallest_cell(carrier_count, case_carrier_count, sample_count, case_count, False))
        values[row, 0] = pool_size
        values[row, 1] = cell
        values[row, 2] = unpooled_limits
    return values
