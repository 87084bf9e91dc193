"""Add variants to a design, at the cost of one product with its basis."""

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.jit import kernel
from rvsel.models.design import Design
from rvsel.numerics.covariance import to_dense

_MIN_VARIANCE_FRACTION = 1e-7  # of a variant's sum of squares; with less left, the design already spans it


def extend_design(design: Design, carriers: Carriers) -> Design:
    """Return `design` with a further column for each variant that it does not span. `carriers` has no missing calls."""
    covariance = design.compute_covariance(carriers)
    squares = np.diag(to_dense(covariance._replace(low_rank=0 * covariance.low_rank)))
    # The new columns are (G - B C) T, with the doses G, the basis B and the doses' coordinates C in it.
    transform = _orthonormalize(to_dense(covariance), _MIN_VARIANCE_FRACTION * np.maximum(squares, 1))
    covariate_count = design.covariate_count
    basis = design.basis @ np.hstack([np.eye(covariate_count), -covariance.low_rank.T @ transform])
    _add_doses(carriers, transform, basis)
    return Design(design.variance, basis, design.sample_key)


@kernel
def _add_doses(carriers: Carriers, transform: Floats, basis: Floats) -> None:
    """Add G T to the last columns of `basis`."""
    first_column = basis.shape[1] - transform.shape[1]
    for j in range(len(transform)):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            row = basis[carriers.sample[entry], first_column:]
            dose = carriers.dose[entry]
            for column in range(len(row)):
                row[column] += dose * transform[j, column]


def _orthonormalize(gram: Floats, min_variances: Floats) -> Floats:
    """Return T with T' `gram` T = I, by Gram-Schmidt. A vector with too little variance left gives no column."""
    transform = np.zeros((len(gram), 0))
    for j, column in enumerate(np.eye(len(gram))):
        for _ in range(2):  # the second iteration removes the rounding errors of the first
            column = column - transform @ (column @ gram @ transform)
        variance = column @ gram @ column
        if variance > min_variances[j]:
            transform = np.column_stack([transform, column / np.sqrt(variance)])
    return transform
