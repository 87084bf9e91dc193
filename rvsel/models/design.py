"""The covariates of a null model, as an orthonormal basis."""

from dataclasses import dataclass, replace

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import Carriers
from rvsel.core.lazy import lazy_property
from rvsel.models.dense_products import compute_dense_covariance, mark_dense_variants
from rvsel.models.products import compute_score_covariance
from rvsel.models.whitening import Whitening, multiply_carriers
from rvsel.numerics.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Design:
    """All that the covariance of scores depends on. Quantitative traits on the same samples share one design.

    Among relatives each trait has its own, whose `variance` and `basis` apply to the whitened doses.
    """

    variance: Floats  # of each sample's residual: 1, mu(1 - mu) for a binary trait, or the cumulative hazard
    basis: Floats  # samples by covariates, with `basis' diag(variance) basis = I`
    sample_key: Ints  # a hash of each sample's ID, so that no random draw depends on the order of the samples
    whitening: Whitening | None = None  # None if the samples are independent

    @property
    def sample_count(self) -> int:
        return len(self.variance)

    @property
    def covariate_count(self) -> int:
        """Including the intercept."""
        return self.basis.shape[1]

    @lazy_property
    def mean_variance(self) -> float:
        return float(self.variance.mean())

    @lazy_property
    def has_unit_variance(self) -> bool:
        return self.whitening is None and bool((self.variance == 1).all())

    def remove_variances(self) -> "Design":
        """Return the design with unit variances, and the same covariates and relatives."""
        if (self.variance == 1).all():
            return self
        unweighted = make_weighted_design(self.basis, np.ones(self.sample_count), self.sample_key)
        return replace(unweighted, whitening=self.whitening)

    def compute_covariance(self, carriers: Carriers) -> Covariance:
        """Return the null covariance of the scores of `carriers`."""
        carriers = self.whiten_carriers(carriers)
        if (is_dense := mark_dense_variants(carriers, self.sample_count)) is not None:
            return compute_dense_covariance(carriers, is_dense, self.variance, self.basis)
        return compute_score_covariance(carriers, self.variance, self.basis)

    def apply_projection(self, doses: Floats) -> Floats:
        """Return P g for the `doses` g of all samples. G' P g is the covariance of its score with the scores of G."""
        whitened = self.whiten_values(doses)
        adjusted = whitened - self.basis @ ((self.variance * whitened) @ self.basis)
        return self.convert_to_sample_weights(self.variance * adjusted)

    def whiten_carriers(self, carriers: Carriers) -> Carriers:
        """Return W G. The covariance of scores is that of independent samples with these doses."""
        return carriers if self.whitening is None else multiply_carriers(self.whitening, carriers)

    def whiten_values(self, values: Floats) -> Floats:
        """Return W `values`, whose first axis is the samples."""
        return values if self.whitening is None else self.whitening.multiply_values(values)

    def convert_to_sample_weights(self, weights: Floats) -> Floats:
        """Return W' `weights`, whose product with doses equals that of `weights` with the whitened doses."""
        return weights if self.whitening is None else self.whitening.multiply_values(weights, is_transposed=True)


def make_design(covariates: Floats, sample_key: Ints) -> Design:
    """Return the design with unit variances.

    Parameters
    ----------
    covariates
        Samples by covariates, of full rank, with the intercept in the first column.
    sample_key
        A hash of each sample's ID.
    """
    centered = covariates - covariates.mean(axis=0)
    centered[:, 0] = 1
    return make_weighted_design(centered, np.ones(len(covariates)), sample_key)


def make_weighted_design(covariates: Floats, variance: Floats, sample_key: Ints) -> Design:
    """Return the design that spans the columns of `covariates`, for residuals with this `variance`."""
    basis = covariates
    for _ in range(2):  # the second iteration removes the rounding errors of the first
        gram = (basis.T * variance) @ basis
        scale = np.diag(gram) ** -0.5
        factor = np.linalg.cholesky(gram * np.outer(scale, scale) + 1e-14 * np.eye(len(gram)))
        basis = basis @ (np.linalg.inv(factor) * scale).T
    return Design(variance, np.ascontiguousarray(basis), sample_key)


def add_variant_covariates(design: Design, doses: Floats) -> Design:
    """Extend a design with unit variances by `doses`, samples by variants.

    A missing call (NaN) is imputed by the mean dose. A variant that the design already spans adds no column.
    """
    basis = design.basis
    for column in doses.T:
        is_called = ~np.isnan(column)
        mean_dose = column[is_called].sum() / max(1, is_called.sum())
        centered = np.where(is_called, column - mean_dose, 0)
        residual = compute_residual(compute_residual(centered, basis), basis)
        if residual @ residual > 1e-9 * max(1.0, float(centered @ centered)):
            basis = np.column_stack([basis, residual / np.linalg.norm(residual)])
    return Design(design.variance, basis, design.sample_key)


def compute_residual(values: Floats, basis: Floats) -> Floats:
    """Return `values` less their least-squares fit on `basis`, whose columns are orthonormal."""
    return values - basis @ (values @ basis)
