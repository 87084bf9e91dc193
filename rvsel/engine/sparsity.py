"""Choose the sparse components' bound once for each sample set, by cross-validation on the input's first windows."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.core.variants import Variants
from rvsel.models.design import Design
from rvsel.models.products import compute_score_covariance
from rvsel.numerics.covariance import to_dense
from rvsel.numerics.sparse_pca import compute_sparse_components, compute_starting_vectors
from rvsel.scores.duplicates import find_first_duplicates
from rvsel.scores.indicators import count_carriers

_WINDOW_COUNT = 20
_WINDOW_SIZE = 50
_WINDOW_STEP = 25
LEADING_VARIANT_COUNT = _WINDOW_SIZE + (_WINDOW_COUNT - 1) * _WINDOW_STEP

_SPARSITY_GRID = (1.0, 1.2, 1.5, 2.0, 3.0)
_FOLD_COUNT = 5
_COMPONENT_COUNT = 5


def choose_sparsity(leading_variants: Variants, design: Design) -> float:
    """Return the bound under which five components best predict the genotypes of held-out samples."""
    fold_variances = [design.variance * (design.sample_key % _FOLD_COUNT == fold) for fold in range(_FOLD_COUNT)]
    fold_grams = [(design.basis.T * variance) @ design.basis for variance in fold_variances]
    explained = np.zeros(len(_SPARSITY_GRID))
    for window in _make_windows(leading_variants):
        total = design.compute_covariance(window)
        for fold_variance, fold_gram in zip(fold_variances, fold_grams, strict=True):
            # The held-out samples' cross-product, with the covariates fitted on all samples.
            fold = compute_score_covariance(window, fold_variance, design.basis)
            cross_term = total.low_rank @ (fold.low_rank - total.low_rank @ fold_gram / 2).T
            held_out = to_dense(fold._replace(low_rank=0 * fold.low_rank)) - cross_term - cross_term.T
            explained += _compute_explained_variances(to_dense(total) - held_out, held_out)
    is_best = explained >= explained.max() - 1e-9 * abs(explained.max())
    return _SPARSITY_GRID[int(np.argmax(is_best))]


def _make_windows(variants: Variants) -> list[Carriers]:
    """Return the non-empty windows, each with one variant of each duplicate group that has a carrier."""
    windows = []
    for first in range(0, max(1, len(variants) - _WINDOW_STEP), _WINDOW_STEP):
        window = take_carriers(variants.carriers, np.arange(first, min(first + _WINDOW_SIZE, len(variants))))
        _, dose_sums = count_carriers(window)
        is_first_duplicate = find_first_duplicates(window) == np.arange(len(dose_sums))
        distinct = np.flatnonzero(is_first_duplicate & (dose_sums > 0))
        if len(distinct):
            windows.append(take_carriers(window, distinct))
    return windows


def _compute_explained_variances(training: Floats, held_out: Floats) -> list[float]:
    """Return, for each sparsity, how much of the cross-product `held_out` the components of `training` explain."""
    starts = compute_starting_vectors(training)
    leading_starts = starts._replace(vectors=starts.vectors[:_COMPONENT_COUNT])
    explained = []
    for sparsity in _SPARSITY_GRID:
        components = compute_sparse_components(training, sparsity, leading_starts)
        predictor = components.rotation.T @ components.covariances
        explained.append(float(np.sum((2 * held_out - held_out @ predictor) * predictor)))
    return explained
