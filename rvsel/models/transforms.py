"""The default transform of a quantitative trait: normal residuals with a constant variance."""

import math

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import kernel
from rvsel.models.design import compute_residual

# Each covariate level gets this many pseudo-samples of average scale, so that a tiny level cannot dominate the fit.
_SCALE_PRIOR_SAMPLES = 5
MAX_UNTIED_FRACTION = 0.1  # a trait is tied if a larger fraction of the samples has one value


@kernel
def compute_normal_quantiles(probabilities: Floats) -> Floats:
    """Solve for ascending `probabilities` by Newton's method, each from the previous solution.

    Importing scipy.special for `ndtri` would take far longer than a small run's whole fit.
    """
    quantiles = np.empty_like(probabilities)
    z = 0.0
    for k, probability in enumerate(probabilities):
        target_tail = min(probability, 1 - probability)
        step = 1.0
        while abs(step) > 1e-7:
            tail = 0.5 * math.erfc(z / math.sqrt(2))
            step = math.log(tail / target_tail) * tail * math.exp(z * z / 2) * math.sqrt(2 * math.pi)
            z += step
        quantiles[k] = math.copysign(z, probability - 0.5)
    return quantiles


def rank_normalise(values: Floats) -> Floats:
    """Return Blom's normal scores. Values that differ only by rounding tie, so that their order is irrelevant."""
    order = np.argsort(values)
    sorted_values = values[order]
    tail_count = len(values) // 20
    scale = sorted_values[tail_count : len(values) - tail_count].std() or values.std()
    is_first_of_tie = np.diff(sorted_values, prepend=-np.inf) > 1e-10 * scale
    tie_offsets = np.append(np.flatnonzero(is_first_of_tie), len(values))
    mean_rank = (tie_offsets[:-1] + tie_offsets[1:] + 1) / 2
    quantiles = compute_normal_quantiles((mean_rank - 0.375) / (len(values) + 0.25))
    normal_scores = np.empty_like(values)
    normal_scores[order] = np.repeat(quantiles, np.diff(tie_offsets))
    return normal_scores


def _estimate_entropy(values: Floats) -> float:
    """Return Vasicek's spacing estimate, up to a constant. Each spacing is wider than any tie of an untied trait."""
    sorted_values = np.sort(values)
    width = int(MAX_UNTIED_FRACTION * len(values)) + 1
    return float(np.log(np.maximum(sorted_values[width:] - sorted_values[:-width], 1e-300)).mean())


def estimate_information_gain(values: Floats, residual: Floats) -> float:
    """Return the log likelihood per sample that a fit with this `residual` gains, for any distribution of errors.

    Unlike the explained variance, it compares fits to different monotone transforms of a trait.
    """
    return _estimate_entropy(values) - _estimate_entropy(residual)


def fit_scale(residual: Floats, basis: Floats) -> Floats:
    """Return the fitted values of a gamma regression, with a log link, of the absolute `residual` on `basis`."""
    leverage = np.einsum("ij,ij->i", basis, basis)
    relative_size = np.abs(residual) / np.abs(residual).mean()
    prior_weight = _SCALE_PRIOR_SAMPLES * leverage
    weight = np.sqrt(np.maximum(1 - leverage, 0)) + prior_weight
    response = relative_size + prior_weight
    inverse_information = np.linalg.inv((basis.T * weight) @ basis)
    log_scale = np.zeros_like(relative_size)
    for _ in range(100):
        step = basis @ (inverse_information @ ((response * np.exp(-log_scale) - weight) @ basis))
        max_step = np.abs(step).max()
        log_scale += step / max(1.0, max_step)
        if max_step < 1e-7:
            break
    return np.exp(log_scale)


def apply_default_transform(residual: Floats, basis: Floats) -> Floats:
    """Transform the `residual` of a least-squares fit on `basis`, whose columns are orthonormal."""
    residual = compute_residual(rank_normalise(residual), basis)
    return compute_residual(rank_normalise(residual / fit_scale(residual, basis)), basis)
