"""Sparse principal components with orthogonal scores (Witten, Tibshirani and Hastie 2009), from a cross-product.

Let C = X' X for a data matrix X, which is not needed itself. Each loading vector v seeks the maximum of v' C v subject
to |v|_2 = 1 and |v|_1 <= sparsity, by the power method with soft thresholding. The component's unit score vector is
u = X v / d, where d^2 = v' C v. Then u is projected out of X, which replaces C by C - c c' with c = X' u = C v / d.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import inline, kernel

MAX_PCA_DIMENSION = 2000
_RANK_TOLERANCE = 1e-8  # relative to the largest eigenvalue
_TIE_TOLERANCE = 1e-9  # relative; among values this close, the lower index wins


@dataclass(frozen=True)
class SparseComponents:
    """Each array has a row for each component, and each matrix has a column for each column of X."""

    loadings: Floats  # v
    singular_values: Floats  # d: the norm of X v once the earlier components are projected out
    covariances: Floats  # c = X' u
    rotation: Floats  # maps X' y to the u' y, which are independent and standard if y is standard normal


@dataclass(frozen=True)
class Convergence:
    """When to stop iterating on one component."""

    max_iterations: int = 20
    tolerance: float = 1e-4  # of the L1 norm of the change in the loading vector


class StartingVectors(NamedTuple):
    vectors: Floats  # an initial loading vector for each component to extract; shape (component_count, dimension)
    min_variance: float  # an eigenvalue or a v' C v that does not exceed this counts as 0


class _IterationSettings(NamedTuple):
    sparsity: float
    min_variance: float
    max_iterations: int
    tolerance: float


def compute_starting_vectors(cross_product: Floats) -> StartingVectors:
    """Return the eigenvectors of `cross_product` by descending eigenvalue, as many as its numerical rank."""
    # Repeated eigenvalues are common in sparse data. A descending perturbation of the diagonal makes the eigenvectors
    # unique, and stays below the rank tolerance.
    max_perturbation = 0.5 * _RANK_TOLERANCE * cross_product.diagonal().max()
    perturbation = max_perturbation * np.linspace(1, 0, len(cross_product), endpoint=False)
    eigenvalues, eigenvectors = np.linalg.eigh(cross_product + np.diag(perturbation))
    min_variance = max(_RANK_TOLERANCE * eigenvalues[-1], 1e-9)
    vectors = np.ascontiguousarray(eigenvectors.T[eigenvalues > min_variance][::-1])
    return StartingVectors(vectors, min_variance)


def compute_sparse_components(
    cross_product: Floats,
    sparsity: float,
    starts: StartingVectors | None = None,
    convergence: Convergence = Convergence(),
) -> SparseComponents:
    """Extract one component for each starting vector, or fewer if no variance remains.

    Parameters
    ----------
    cross_product : shape (dimension, dimension)
        C, which is not modified.
    sparsity
        The bound on the L1 norm of each loading vector, at least 1. With 1 each vector has one non-zero entry, and
        from sqrt(dimension) on the result is that of ordinary principal component analysis.
    starts
        By default, `compute_starting_vectors(cross_product)`.
    convergence
        The iteration limit and the tolerance for each component.
    """
    vectors, min_variance = starts or compute_starting_vectors(cross_product)
    settings = _IterationSettings(
        sparsity=sparsity,
        min_variance=min_variance,
        max_iterations=convergence.max_iterations,
        tolerance=convergence.tolerance,
    )
    loadings, covariances = _extract_components(cross_product.copy(), vectors, settings)
    # Row k holds the coordinates of X v_k in the basis u, so this is lower triangular up to rounding error.
    coordinates = loadings @ covariances.T
    rotation = np.asarray(np.linalg.solve(np.tril(coordinates), loadings), np.float64)
    return SparseComponents(
        loadings=loadings, singular_values=coordinates.diagonal(), covariances=covariances, rotation=rotation
    )


@inline
def _find_soft_threshold(values: Floats, sparsity: float, magnitudes: Floats) -> float:
    """Return the smallest t for which max(|values| - t, 0) has an L1 norm of at most `sparsity` times its L2 norm.

    Fills `magnitudes` with |values|, perturbed to break ties. Each iteration solves the quadratic equation for t on
    the entries above the current threshold, until that set stops shrinking. It works with the gaps below the largest
    magnitude, which avoids cancellation when the magnitudes are nearly equal.
    """
    max_magnitude = 0.0
    for j in range(len(values)):
        magnitudes[j] = abs(values[j]) * (1 - _TIE_TOLERANCE * j / len(values))
        max_magnitude = max(max_magnitude, magnitudes[j])
    threshold = 0.0
    previous_count = -1.0
    while True:
        active_count = 0.0
        gap_sum = 0.0
        squared_gap_sum = 0.0
        for j in range(len(values)):
            indicator = 1.0 if magnitudes[j] > threshold else 0.0
            gap = max_magnitude - magnitudes[j]
            active_count += indicator
            gap_sum += indicator * gap
            squared_gap_sum += indicator * gap * gap
        if active_count == previous_count or active_count <= sparsity * sparsity:
            return threshold
        dispersion = max(0.0, active_count * squared_gap_sum - gap_sum * gap_sum)
        l2_norm = math.sqrt(dispersion / (active_count - sparsity * sparsity))
        max_threshold = max_magnitude * (1 - 1e-14)  # leaves the largest entry non-zero
        solution = max_magnitude - (gap_sum + sparsity * l2_norm) / active_count
        threshold = max(threshold, min(max_threshold, solution))
        previous_count = active_count


@inline
def _evaluate_quadratic_form(cross_product: Floats, loading: Floats, product: Floats) -> float:
    """Return v' C v for the sparse vector v = `loading`, and fill `product` with C v."""
    for k in range(len(product)):
        product[k] = 0.0
    for j in range(len(product)):
        weight = loading[j]
        if weight != 0:
            for k in range(len(product)):
                product[k] += weight * cross_product[j, k]
    variance = 0.0
    for k in range(len(product)):
        variance += loading[k] * product[k]
    return variance


@inline
def _run_power_method(
    cross_product: Floats, loading: Floats, product: Floats, work: Floats, settings: _IterationSettings
) -> float:
    """Update v = `loading` in place until it converges. Return v' C v, and fill `product` with C v."""
    variance = _evaluate_quadratic_form(cross_product, loading, product)
    for _ in range(settings.max_iterations if variance > settings.min_variance else 0):
        threshold = _find_soft_threshold(product, settings.sparsity, work)
        squared_norm = 0.0
        change = 0.0
        for j in range(len(product)):
            excess = work[j] - threshold
            work[j] = math.copysign(excess if excess > 0 else 0.0, product[j])
            squared_norm += work[j] ** 2
        scale = 1 / math.sqrt(squared_norm)
        for j in range(len(product)):
            change += abs(work[j] * scale - loading[j])
            loading[j] = work[j] * scale
        variance = _evaluate_quadratic_form(cross_product, loading, product)
        if change < settings.tolerance:
            break
    return variance


@kernel
def _extract_components(
    cross_product: Floats, starting_vectors: Floats, settings: _IterationSettings
) -> tuple[Floats, Floats]:
    """Return the loadings v and the covariances c. Overwrites `cross_product` with its deflated form."""
    dimension = len(cross_product)
    loadings = starting_vectors.copy()
    covariances = np.empty_like(starting_vectors)
    work = np.empty(dimension)
    for component in range(len(starting_vectors)):
        loading = loadings[component]
        covariance = covariances[component]
        variance = 0.0
        for attempt in range(2):
            if attempt > 0:
                # The earlier components explain the starting vector: restart from the largest remaining variance.
                largest = 0
                for j in range(dimension):
                    loading[j] = 0.0
                    if cross_product[j, j] > cross_product[largest, largest] * (1 + _TIE_TOLERANCE):
                        largest = j
                loading[largest] = 1.0
            variance = _run_power_method(cross_product, loading, product=covariance, work=work, settings=settings)
            if variance > settings.min_variance:
                break
        if not variance > settings.min_variance:
            return loadings[:component], covariances[:component]
        for j in range(dimension):
            covariance[j] /= math.sqrt(variance)
        for j in range(dimension):
            weight = covariance[j]
            for k in range(dimension):
                cross_product[j, k] -= weight * covariance[k]
    return loadings, covariances
