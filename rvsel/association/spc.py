"""SPC: regression on the leading sparse principal components."""

import numpy as np

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.numerics.chi2_mixture import ChiSquareMixture, compute_mixture_log_tail
from rvsel.numerics.sparse_pca import MAX_PCA_VARIANTS
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.quadratic_form import make_rotated_form
from rvsel.scores.statistics import ScoreStatistics

_EXPLAINED_VARIANCE_FRACTION = 0.8


def compute_spc_log_p(statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> float:
    """Test the leading components that explain 80% of the candidates' variance."""
    candidates = statistics.candidates
    if len(candidates) > MAX_PCA_VARIANTS:
        raise RegionTooLargeError
    if len(candidates) == 0:
        return 0.0
    components = candidates.variants.compute_components(context.get_sparsity())
    if len(components.singular_values) == 0:
        return 0.0
    explained_variance = np.cumsum(np.square(components.covariances).sum(axis=1))
    component_count = (
        int(np.searchsorted(explained_variance, _EXPLAINED_VARIANCE_FRACTION * explained_variance[-1])) + 1
    )
    rotation = components.rotation[:component_count]
    chi_square = ChiSquareMixture(
        diagonal=np.ones(1),
        off_diagonal=np.zeros(1),
        remainder_scale=1.0,
        remainder_df=component_count - 1.0,
        shift=0.0,
    )
    normal_log_p = compute_mixture_log_tail(chi_square, float(np.square(rotation @ candidates.scores).sum()))
    form = make_rotated_form(rotation, threshold=np.zeros(component_count))
    return calibrator.candidates.calibrate_log_p(form, normal_log_p, context.seed)
