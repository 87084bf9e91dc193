"""Assemble the cohorts' stored products into matrices."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints, Ints32
from rvsel.jit import kernel
from rvsel.numerics.covariance import Covariance
from rvsel.score_files.tables import Pairs
from rvsel.scores.batch_skat import screen_covariance
from rvsel.scores.burdens import RegionMembers


class Entries(NamedTuple):
    """Unordered pairs of some variants, with their products in one cohort."""

    first: Ints32
    second: Ints32
    value: Floats32


class Products(NamedTuple):
    """The matrices S and B of some variants in each cohort, with the cohort's own minor alleles.

    Row j of cohort c has the entries `start[c, j]:start[c, j + 1]`, in any order. A repeated entry counts once.
    """

    start: Ints
    column: Ints32
    value: Floats32
    diagonal: Floats  # cohorts by variants
    projection: Floats32  # variants by the covariates of all cohorts
    projection_start: Ints  # the offsets of the cohorts among those covariates


@kernel
def extract_entries(pairs: Pairs, rows: Ints, targets: Ints) -> Entries:
    """Return the pairs among `rows`, which are renumbered as `targets`."""
    target_by_row = np.full(len(pairs.key), -1, np.int32)
    capacity = 1
    for k, row in enumerate(rows):
        target_by_row[row] = targets[k]
        capacity += pairs.start[row + 1] - pairs.start[row]
    entries = Entries(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.float32))
    count = 0
    for row in rows:
        for entry in range(np.uint64(pairs.start[row]), np.uint64(pairs.start[row + 1])):
            # The index comes from a file, so it is clamped.
            target = target_by_row[min(np.uint32(pairs.partner[entry]), np.uint32(len(pairs.key) - 1))]
            entries.first[np.uint64(count)] = target_by_row[row]
            entries.second[np.uint64(count)] = target
            entries.value[np.uint64(count)] = pairs.value[entry]
            count += target >= 0 and target != target_by_row[row]
    return Entries(entries.first[:count], entries.second[:count], entries.value[:count])


@kernel
def extract_row(pairs: Pairs, row: int) -> Floats:
    """Return the product of `row` with each row, whichever of the two has the entry."""
    values = np.zeros(len(pairs.key))
    for other in range(len(values)):
        first = pairs.start[other]
        stop = pairs.start[other + 1]
        entry = first + np.searchsorted(pairs.partner[first:stop], row)
        if entry < stop and pairs.partner[entry] == row:
            values[other] = pairs.value[entry]
    for entry in range(pairs.start[row], pairs.start[row + 1]):
        values[min(np.uint32(pairs.partner[entry]), np.uint32(len(values) - 1))] = pairs.value[entry]
    return values


@kernel
def fill_symmetric_rows(entries: Entries, offset: int, start: Ints, column: Ints32, value: Floats32) -> None:
    """Write both triangles of `entries` from `offset` on, and their rows' offsets to `start`, which is 0."""
    for k in range(len(entries.value)):
        start[np.uint32(entries.first[k])] += 1
        start[np.uint32(entries.second[k])] += 1
    for j in range(len(start)):
        offset += start[j]
        start[j] = offset
    for k in range(len(entries.value)):
        for row, other in ((entries.first[k], entries.second[k]), (entries.second[k], entries.first[k])):
            start[np.uint32(row)] -= 1
            column[np.uint64(start[np.uint32(row)])] = other
            value[np.uint64(start[np.uint32(row)])] = entries.value[k]


@kernel
def pool_covariance(products: Products, scale: Floats, extra_low_rank: Floats, members: Ints) -> Covariance:
    """Return the sum over the cohorts of D (S - B B') D for the variants `members`, less `extra_low_rank` squared.

    The diagonal of a cohort's D is its row of `scale`, which is cohorts by variants.
    """
    size = len(members)
    index_by_variant = np.full(scale.shape[1], size, np.int32)  # the spare last element takes the other variants
    capacity = size + 1
    for k, j in enumerate(members):
        index_by_variant[j] = k
        for cohort in range(len(scale)):
            capacity += products.start[cohort, j + 1] - products.start[cohort, j]
    projection_count = products.projection.shape[1]
    covariance = Covariance(
        start=np.zeros(size + 1, np.int64),
        column=np.empty(capacity, np.int32),
        value=np.empty(capacity),
        low_rank=np.empty((size, projection_count + extra_low_rank.shape[1])),
    )
    dense_row = np.zeros(size + 1)
    last_visit = np.zeros(size + 1, np.int64)
    entry_count = 0
    for k, j in enumerate(members):
        for cohort in range(len(scale)):
            row_scale = scale[cohort, j]
            visit = 1 + k * len(scale) + cohort
            dense_row[k] += row_scale * row_scale * products.diagonal[cohort, j]
            for entry in range(np.uint64(products.start[cohort, j]), np.uint64(products.start[cohort, j + 1])):
                other = np.uint32(products.column[entry])
                index = np.uint32(index_by_variant[other])
                dense_row[index] += (
                    (last_visit[index] != visit) * row_scale * scale[cohort, other] * products.value[entry]
                )
                last_visit[index] = visit
            for column in range(products.projection_start[cohort], products.projection_start[cohort + 1]):
                covariance.low_rank[k, column] = row_scale * products.projection[j, column]
        for column in range(extra_low_rank.shape[1]):
            covariance.low_rank[k, projection_count + column] = extra_low_rank[j, column]
        for column in range(size):
            covariance.column[np.uint64(entry_count)] = column
            covariance.value[np.uint64(entry_count)] = dense_row[column]
            entry_count += dense_row[column] != 0
            dense_row[column] = 0
        covariance.start[k + 1] = entry_count
    return Covariance(
        covariance.start, covariance.column[:entry_count], covariance.value[:entry_count], covariance.low_rank
    )


@kernel
def screen_regions(
    products: Products,
    scale: Floats,
    extra_low_rank: Floats,
    scores: Floats,
    regions: RegionMembers,
    burdens: RegionMembers,
) -> tuple[Floats, Floats]:
    """Return the results of `batch_skat.compute_batch_statistics`, with the covariance of `pool_covariance`."""
    log_p = np.full((len(regions.first), len(scores)), np.nan)
    burden_variance = np.full(len(burdens.first), np.nan)
    for region in range(len(log_p)):
        members = regions.variant[regions.first[region] : regions.stop[region]]
        if len(members):
            covariance = pool_covariance(products, scale, extra_low_rank, members)
            screen_covariance(covariance, scores, regions, burdens, region, log_p, burden_variance)
    return log_p, burden_variance


@kernel
def multiply_by_cohort(products: Products, scale: Floats, members: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Return D S D w and D B B' D w in each cohort, as cohorts by `members`. w is `weights` at `members`."""
    sparse_part = np.zeros((len(scale), len(members)))
    low_rank_part = np.zeros((len(scale), len(members)))
    vector = np.zeros(scale.shape[1])
    last_visit = np.zeros(scale.shape[1], np.int64)
    coordinates = np.zeros(products.projection.shape[1])
    for cohort in range(len(scale)):
        columns = range(products.projection_start[cohort], products.projection_start[cohort + 1])
        for k, j in enumerate(members):
            vector[j] = scale[cohort, j] * weights[k]
            for column in columns:
                coordinates[column] += vector[j] * products.projection[j, column]
        for k, j in enumerate(members):
            visit = 1 + k * len(scale) + cohort
            total = products.diagonal[cohort, j] * vector[j]
            for entry in range(np.uint64(products.start[cohort, j]), np.uint64(products.start[cohort, j + 1])):
                other = np.uint32(products.column[entry])
                total += (last_visit[other] != visit) * products.value[entry] * vector[other]
                last_visit[other] = visit
            sparse_part[cohort, k] = scale[cohort, j] * total
            for column in columns:
                low_rank_part[cohort, k] += scale[cohort, j] * products.projection[j, column] * coordinates[column]
    return sparse_part, low_rank_part
