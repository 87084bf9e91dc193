"""Corrections for testing many regions and masks. Every p-value is a natural logarithm."""

import math

import numpy as np
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats
from rvsel.core.grouping import encode_pairs, mark_run_starts
from rvsel.numerics.cauchy import combine_cauchy_by_group
from rvsel.store.rows import StoredRows
from rvsel.store.schema import RegionStatus

SIGNIFICANCE_LEVEL = 0.05
_RANK_TOLERANCE = 1e-9  # keeps an exact multiple of the level from rounding down
_SKIPPED_STATUSES = (RegionStatus.SCREENED_OUT, RegionStatus.EXPLAINED, RegionStatus.NONE_SELECTED)


def impute_primary_log_p(log_p: Floats, status: np.ndarray) -> Floats:
    """Give p = 1 to each region that skipped the primary test because it failed the screen or had no candidate."""
    is_skipped = np.isnan(log_p) & np.isin(status, _SKIPPED_STATUSES)
    return np.where(is_skipped, 0.0, log_p)


def compute_log_q_values(log_p: Floats) -> Floats:
    """Apply the Benjamini-Hochberg procedure on the log scale, where no p-value underflows."""
    test_count = len(log_p)
    descending_order = np.argsort(-log_p, kind="stable")
    ranks = np.arange(test_count, 0, -1)
    log_q = np.empty_like(log_p)
    log_q[descending_order] = np.minimum.accumulate(log_p[descending_order] + np.log(test_count / ranks))
    return np.minimum(log_q, 0)


def mark_significant(log_q: Floats) -> Bools:
    """NaN is not significant."""
    return log_q < math.log(SIGNIFICANCE_LEVEL)


def compute_family_wise_log_p(log_p: Floats, permutation_min_log_p: Floats) -> Floats:
    """Return the permutation p-value of each of `log_p` among the smallest p-values of the null scans."""
    exceedance_counts = np.searchsorted(np.sort(permutation_min_log_p), log_p, "right")
    return np.log((1 + exceedance_counts) / (1 + len(permutation_min_log_p)))


def compute_family_wise_threshold(permutation_min_log_p: Floats) -> float:
    """Return the p-value (not its logarithm) below which the family-wise error rate is at most the level."""
    rank = int(SIGNIFICANCE_LEVEL * (len(permutation_min_log_p) + 1) + _RANK_TOLERANCE)
    return math.exp(np.sort(permutation_min_log_p)[rank - 1])


def combine_across_masks(rows: StoredRows, primary_log_p: Floats) -> Floats:
    """Return for each row the Cauchy combination of `primary_log_p` over the masks of its region and trait."""
    regions = rows.regions
    name_code = pc.dictionary_encode(regions["region"]).indices.to_numpy()
    is_new_region = mark_run_starts(name_code, regions["start"].to_numpy(), regions["end"].to_numpy())
    group = encode_pairs(np.cumsum(is_new_region), regions["trait"].to_numpy())
    # The rows of the further rules repeat the p-value of the first.
    is_counted = ~np.isnan(primary_log_p) & (regions["rule"].to_numpy() == 0)
    return combine_cauchy_by_group(primary_log_p, is_counted.astype(np.float64), group)[group]
