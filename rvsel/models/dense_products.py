"""The covariance of scores among many common variants, whose products BLAS computes faster than carrier lists do."""

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.jit import kernel
from rvsel.models.products import compute_score_covariance
from rvsel.numerics.covariance import Covariance, to_dense

_MIN_DENSE_CARRIER_FRACTION = 0.08
_MIN_DENSE_ENTRIES_PER_SAMPLE = 4
_MIN_SAMPLE_COUNT = 2000
_MAX_VARIANT_COUNT = 2000  # the result is a dense matrix
_CHUNK_SIZE = 1024  # in samples


def mark_dense_variants(carriers: Carriers, sample_count: int) -> Bools | None:
    """Return the variants to expand, or None if sparse products are faster."""
    min_entry_count = _MIN_DENSE_ENTRIES_PER_SAMPLE * sample_count
    if (
        len(carriers.sample) < min_entry_count
        or sample_count < _MIN_SAMPLE_COUNT
        or len(carriers.mean_dose) > _MAX_VARIANT_COUNT
    ):
        return None
    entry_counts = np.diff(carriers.start)
    is_dense = entry_counts > _MIN_DENSE_CARRIER_FRACTION * sample_count
    return is_dense if entry_counts[is_dense].sum() >= min_entry_count else None


def compute_dense_covariance(carriers: Carriers, is_dense: Bools, variance: Floats, basis: Floats) -> Covariance:
    """Return the result of `compute_score_covariance`, with the variants `is_dense` expanded in chunks of samples."""
    dense = np.flatnonzero(is_dense)
    sparse = np.flatnonzero(~is_dense)
    products = np.zeros((len(is_dense), len(is_dense)))
    low_rank = np.zeros((len(is_dense), basis.shape[1]))
    sparse_carriers = take_carriers(carriers, sparse)
    among_sparse = compute_score_covariance(sparse_carriers, variance, basis)
    products[np.ix_(sparse, sparse)] = to_dense(among_sparse._replace(low_rank=0 * among_sparse.low_rank))
    low_rank[sparse] = among_sparse.low_rank

    sd = np.sqrt(variance)
    among_dense = np.zeros((len(dense), len(dense)))
    between = np.zeros((len(sparse), len(dense)))
    for first in range(0, len(sd), _CHUNK_SIZE):
        chunk = slice(first, first + _CHUNK_SIZE)
        doses = _expand_doses(carriers, dense, first, sd[chunk])
        among_dense += doses @ doses.T
        low_rank[dense] += doses @ (sd[chunk, None] * basis[chunk])
        _add_sparse_products(sparse_carriers, first, np.multiply(doses.T, sd[chunk, None], order="C"), between)
    products[np.ix_(dense, dense)] = among_dense
    products[np.ix_(sparse, dense)] = between
    products[np.ix_(dense, sparse)] = between.T
    row, column = np.nonzero(products)
    start = np.searchsorted(row, np.arange(len(products) + 1))
    return Covariance(start, column.astype(np.int32), products[row, column], low_rank)


@kernel
def _find_entries(start: Ints, sample: np.ndarray, j: int, first: int, size: int) -> tuple[int, int]:
    """Return the range of variant j's entries that belong to the `size` samples from `first` on."""
    samples = sample[start[j] : start[j + 1]]
    return start[j] + np.searchsorted(samples, first), start[j] + np.searchsorted(samples, first + size)


@kernel
def _expand_doses(carriers: Carriers, variants: Ints, first: int, weights: Floats) -> Floats:
    """Return the doses times `weights`, as `variants` by the samples from `first` on."""
    doses = np.zeros((len(variants), len(weights)))
    for k, j in enumerate(variants):
        for entry in range(*_find_entries(carriers.start, carriers.sample, j, first, len(weights))):
            i = np.uint32(carriers.sample[entry] - first)
            doses[k, i] = carriers.dose[entry] * weights[i]
        for entry in range(*_find_entries(carriers.missing_start, carriers.missing_sample, j, first, len(weights))):
            i = np.uint32(carriers.missing_sample[entry] - first)
            doses[k, i] = carriers.mean_dose[j] * weights[i]
    return doses


@kernel
def _add_sparse_products(carriers: Carriers, first: int, values: Floats, products: Floats) -> None:
    """Add G' `values` to `products`. The rows of `values` are the samples from `first` on."""
    for j in range(len(products)):
        for entry in range(*_find_entries(carriers.start, carriers.sample, j, first, len(values))):
            for k in range(values.shape[1]):
                products[j, k] += carriers.dose[entry] * values[np.uint32(carriers.sample[entry] - first), k]
        for entry in range(*_find_entries(carriers.missing_start, carriers.missing_sample, j, first, len(values))):
            for k in range(values.shape[1]):
                products[j, k] += carriers.mean_dose[j] * values[np.uint32(carriers.missing_sample[entry] - first), k]
