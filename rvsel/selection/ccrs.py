"""Convex-Concave Rare variant Selection (Yazdani, Yazdani and Boerwinkle 2015): bridge regression on components."""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.numerics.thresholded_chi2 import compute_thresholded_log_tail
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.quadratic_form import make_rotated_form
from rvsel.scores.statistics import ScoreStatistics

# A penalty is nu times the sample count. These keep their values in the paper's cohort of 1,456.
DEFAULT_PENALTY = 14.56
BIC_PENALTIES = tuple(1456 * nu for nu in (0.001, 0.005, 0.01, 0.02, 0.05))
_SELECTED_LOADING_FRACTION = 0.95  # of a component's sum of squared loadings


@dataclass(frozen=True, kw_only=True)
class CcrsFit:
    log_p: float
    penalty: float
    component_count: int  # with a non-zero coefficient
    variant: Ints  # the selected variants, from the strongest component on
    effect: Floats  # of every variant, in residual standard deviations
    loading: Floats  # every variant's largest loading in a retained component, signed as that component's effect


def compute_bridge_thresholds(singular_values: Floats, penalty: float, kappa: float) -> Floats:
    """Return the |z| above which b = 0 no longer minimises (z - b)^2 + penalty x |b / singular value|^kappa."""
    return (penalty * (1 - kappa) / singular_values**kappa) ** (1 / (2 - kappa)) * (2 - kappa) / (2 - 2 * kappa)


def fit_bridge(z: Floats, singular_values: Floats, penalty: float, kappa: float) -> Floats:
    """Return that minimiser b for each component. The fixed-point iteration contracts by kappa / 2 or better."""
    coefficients = np.zeros_like(z)
    for k in np.flatnonzero(np.abs(z) > compute_bridge_thresholds(singular_values, penalty, kappa)):
        shrinkage = float(0.5 * penalty * kappa / singular_values[k] ** kappa)
        unpenalised = abs(float(z[k]))
        coefficient = unpenalised
        previous = math.inf
        while previous - coefficient > 1e-13 * coefficient:
            previous = coefficient
            coefficient = unpenalised - shrinkage * coefficient ** (kappa - 1)
        coefficients[k] = math.copysign(coefficient, z[k])
    return coefficients


def fit_ccrs(
    candidates: ScoreStatistics,
    calibrator: Calibrator,
    *,
    sparsity: float,
    penalties: tuple[float, ...],
    kappa: float,
    seed: int,
) -> CcrsFit:
    """Fit and test the bridge regression on the sparse components of `candidates`.

    Parameters
    ----------
    calibrator
        That of `candidates`.
    sparsity
        The bound on the L1 norm of each component's loadings.
    penalties
        Values of nu times the sample count. BIC chooses among several, and the p-value is multiplied by their number.
    kappa
        The exponent of the bridge penalty, between 0 and 1.
    """
    components = candidates.variants.compute_components(sparsity)
    singular_values = components.singular_values
    z = components.rotation @ candidates.scores
    fits = {penalty: fit_bridge(z, singular_values, penalty, kappa) for penalty in penalties}
    sample_count = candidates.variants.sample_count
    penalty = min(reversed(penalties), key=lambda penalty: _compute_bic(z, fits[penalty], sample_count))
    coefficients = fits[penalty]
    retained = np.flatnonzero(coefficients)
    if len(retained) == 0:
        zeros = np.zeros(len(candidates))
        return CcrsFit(log_p=0.0, penalty=penalty, component_count=0, variant=retained, effect=zeros, loading=zeros)
    squared_thresholds = compute_bridge_thresholds(singular_values, penalty, kappa) ** 2
    normal_log_p = compute_thresholded_log_tail(squared_thresholds, float(z[retained] @ z[retained]))
    log_p = calibrator.calibrate_log_p(make_rotated_form(components.rotation, squared_thresholds), normal_log_p, seed)
    retained = retained[np.argsort(-np.abs(z[retained]), kind="stable")]
    signed_loadings = components.loadings[retained] * np.sign(coefficients[retained, None])
    selected = dict.fromkeys(j for loadings in signed_loadings for j in _find_leading_variants(loadings))
    return CcrsFit(
        log_p=min(0.0, log_p + math.log(len(penalties))),
        penalty=penalty,
        component_count=len(retained),
        variant=np.array(list(selected)),
        effect=np.abs(coefficients[retained] / singular_values[retained]) @ signed_loadings,
        loading=signed_loadings[np.abs(signed_loadings).argmax(axis=0), np.arange(len(candidates))],
    )


def _compute_bic(z: Floats, coefficients: Floats, sample_count: int) -> float:
    residual_sum_of_squares = max(1e-9, float(sample_count - z @ z + (z - coefficients) @ (z - coefficients)))
    complexity = np.count_nonzero(coefficients) * math.log(sample_count)
    return sample_count * math.log(residual_sum_of_squares / sample_count) + complexity


def _find_leading_variants(loadings: Floats) -> Ints:
    """Return the variants with the largest `loadings` that together make up `_SELECTED_LOADING_FRACTION`."""
    order = np.argsort(-np.round(loadings**2, 9), kind="stable")
    return order[: np.searchsorted(np.cumsum(loadings[order] ** 2), _SELECTED_LOADING_FRACTION) + 1]
