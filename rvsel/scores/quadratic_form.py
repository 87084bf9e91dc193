"""The test statistics that a `Calibrator` can calibrate."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.jit import inline


class QuadraticForm(NamedTuple):
    """A convex function of the scores U. Let z be `rotation` @ U if `is_rotated`, and `weights` * U otherwise.

    The statistic is the maximum over k of
    square_coefficient[k] x (the sum of those z^2 that reach their `threshold`) + sum_coefficient[k] x (sum of z)^2.
    """

    is_rotated: bool
    weights: Floats
    rotation: Floats
    threshold: Floats
    square_coefficient: Floats
    sum_coefficient: Floats


def make_weighted_form(weights: Floats) -> QuadraticForm:
    """Return SKAT's statistic: the sum of the squared weighted scores."""
    return make_mixed_form(weights, square_coefficient=np.ones(1), sum_coefficient=np.zeros(1))


def make_mixed_form(weights: Floats, square_coefficient: Floats, sum_coefficient: Floats) -> QuadraticForm:
    """Return SKAT-O's statistic: the maximum of several mixtures of SKAT and the squared burden."""
    return QuadraticForm(
        is_rotated=False,
        weights=weights,
        rotation=np.zeros((0, len(weights))),
        threshold=np.zeros(len(weights)),
        square_coefficient=square_coefficient,
        sum_coefficient=sum_coefficient,
    )


def make_rotated_form(rotation: Floats, threshold: Floats) -> QuadraticForm:
    """Return the sum of the squared components that reach their `threshold`. `rotation` is components by variants."""
    return QuadraticForm(
        is_rotated=True,
        weights=np.ones(rotation.shape[1]),
        rotation=np.ascontiguousarray(rotation),
        threshold=threshold,
        square_coefficient=np.ones(1),
        sum_coefficient=np.zeros(1),
    )


def compute_gradient(form: QuadraticForm, scores: Floats) -> Floats:
    """Return half of the statistic's gradient at `scores`."""
    z = form.rotation @ scores if form.is_rotated else form.weights * scores
    active_z = z * (z * z > form.threshold)
    k = np.argmax(form.square_coefficient * (active_z @ active_z) + form.sum_coefficient * z.sum() ** 2)
    slope = form.square_coefficient[k] * active_z + form.sum_coefficient[k] * z.sum()
    return slope @ form.rotation if form.is_rotated else slope * form.weights


@inline
def evaluate_form(form: QuadraticForm, scores: Floats) -> tuple[float, float]:
    """Return the statistic, and an importance function that adds a credit for the z nearest below its threshold."""
    sum_of_squares = 0.0
    total = 0.0
    credit = 0.0
    if not form.is_rotated:
        for j in range(len(scores)):
            total += form.weights[j] * scores[j]
            sum_of_squares += (form.weights[j] * scores[j]) ** 2
    for k in range(len(form.rotation)):
        z = 0.0
        for j in range(len(scores)):
            z += form.rotation[k, j] * scores[j]
        if z * z >= form.threshold[k]:
            sum_of_squares += z * z
        else:
            credit = max(credit, z**6 / form.threshold[k] ** 2)
    statistic = 0.0
    for k in range(len(form.square_coefficient)):
        mixture = form.square_coefficient[k] * sum_of_squares + form.sum_coefficient[k] * total * total
        statistic = max(statistic, mixture)
    return statistic, statistic + credit
