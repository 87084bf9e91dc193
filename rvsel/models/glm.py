"""Generalised linear models of cases, with a canonical link, and Newton's method for their likelihoods."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats

MAX_PREDICTOR = 25.0  # in absolute value, so that a separated sample keeps a positive variance
_MAX_ITERATIONS = 60
_MAX_HALVINGS = 200


class Link(NamedTuple):
    """The functions of an exponential family. Each applies to every element of an array."""

    compute_cumulant: Callable[[Floats], Floats]  # of the linear predictor
    compute_mean: Callable[[Floats], Floats]  # of the linear predictor
    compute_predictor: Callable[[Floats], Floats]  # this and the rest are functions of the mean
    compute_variance: Callable[[Floats], Floats]
    compute_variance_slope: Callable[[Floats], Floats]
    compute_hazard: Callable[[Floats], Floats]  # minus the log probability of an outcome of 0
    invert_hazard: Callable[[Floats], Floats]

    def compute_bounded_mean(self, predictor: Floats, limit: float = MAX_PREDICTOR) -> Floats:
        return self.compute_mean(np.clip(predictor, -limit, limit))


BERNOULLI_LINK = Link(
    compute_cumulant=lambda log_odds: np.logaddexp(0, log_odds),
    compute_mean=lambda log_odds: 1 / (1 + np.exp(-log_odds)),
    compute_predictor=lambda probability: np.log(probability) - np.log1p(-probability),
    compute_variance=lambda probability: probability * (1 - probability),
    compute_variance_slope=lambda probability: 1 - 2 * probability,
    compute_hazard=lambda probability: -np.log1p(-probability),
    invert_hazard=lambda hazard: -np.expm1(-hazard),
)
POISSON_LINK = Link(
    compute_cumulant=lambda log_mean: np.exp(np.minimum(log_mean, 4 * MAX_PREDICTOR)),
    compute_mean=np.exp,
    compute_predictor=np.log,
    compute_variance=lambda mean: mean,
    compute_variance_slope=np.ones_like,
    compute_hazard=lambda mean: mean,
    invert_hazard=lambda hazard: hazard,
)


def fit_means(link: Link, values: Floats, basis: Floats, offset: Floats) -> Floats:
    """Return the maximum-likelihood mean of each of `values`. The search starts from `offset` and the overall mean."""

    def compute_loss(predictor: Floats) -> float:
        return float(link.compute_cumulant(predictor).sum() - values @ predictor)

    def compute_derivatives(predictor: Floats) -> tuple[Floats, Floats]:
        mean = link.compute_bounded_mean(predictor)
        return (values - mean) @ basis, (basis.T * link.compute_variance(mean)) @ basis

    initial_predictor = offset + link.compute_predictor(np.array(values.mean()))
    return link.compute_bounded_mean(minimise_loss(compute_loss, compute_derivatives, basis, initial_predictor))


def minimise_loss(
    compute_loss: Callable[[Floats], float],
    compute_derivatives: Callable[[Floats], tuple[Floats, Floats]],
    basis: Floats,
    predictor: Floats,
) -> Floats:
    """Return `predictor` plus the best combination of the columns of `basis`, by Newton's method with step halving.

    Both functions take a linear predictor. The first returns the negative log likelihood, and the second the score
    and the information of the coefficients.
    """
    loss = compute_loss(predictor)
    for _ in range(_MAX_ITERATIONS):
        gradient, information = compute_derivatives(predictor)
        step = np.linalg.solve(information, gradient)
        change = basis @ step
        for _ in range(_MAX_HALVINGS):
            if (new_loss := compute_loss(predictor + change)) <= loss + 1e-7:
                break
            change /= 2
        else:
            raise np.linalg.LinAlgError("no step reduces the negative log likelihood")
        predictor = predictor + change
        loss = new_loss
        if step @ gradient < 1e-8:
            break
    return predictor
