"""`rvsel ccrs`."""

import numpy as np

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.methods.base import BURDEN_COLUMNS, POSTERIOR_COLUMNS, Method, MethodResult, VariantSelection
from rvsel.numerics.sparse_pca import MAX_PCA_DIMENSION
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.posterior import compute_posterior
from rvsel.selection.ccrs import BIC_PENALTIES, DEFAULT_PENALTY, CcrsFit, fit_ccrs
from rvsel.settings.methods import Ccrs


class CcrsMethod(Method):
    primary_p_column = "log_p_ccrs"
    region_columns = (*BURDEN_COLUMNS, "log_p_ccrs", "log_p_region", "n_components", "nu")
    candidate_columns = (*POSTERIOR_COLUMNS, "ccrs_effect", "ccrs_loading")
    needs_sparsity = True

    def __init__(self, settings: Ccrs) -> None:
        self._settings = settings
        self.screen_threshold = settings.screen
        self.screen_test = settings.screen_test
        self.flank = settings.locus_flank
        self.sparsity = settings.sparsity

    def analyse_region(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> MethodResult:
        candidates = statistics.candidates
        calibrator = calibrator.candidates
        fit = self._fit_candidates(candidates, calibrator, context)
        return MethodResult(
            region_values={
                "log_p_ccrs": fit.log_p,
                "log_p_region": fit.log_p,
                "n_components": fit.component_count,
                "nu": fit.penalty / candidates.variants.sample_count,
            },
            selections=[VariantSelection(fit.variant, np.where(fit.effect[fit.variant] < 0, -1, 1))],
            posterior=compute_posterior(candidates, calibrator, is_provisional=self.flank is not None),
            candidate_values={"ccrs_effect": fit.effect, "ccrs_loading": fit.loading},
        )

    def compute_primary_log_p(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> float:
        return self._fit_candidates(statistics.candidates, calibrator.candidates, context).log_p

    def _fit_candidates(self, candidates: ScoreStatistics, calibrator: Calibrator, context: RegionContext) -> CcrsFit:
        if len(candidates) > MAX_PCA_DIMENSION:
            raise RegionTooLargeError
        return fit_ccrs(
            candidates,
            calibrator,
            sparsity=context.get_sparsity(),
            penalties=self._choose_penalties(candidates.variants.sample_count),
            kappa=self._settings.kappa,
            seed=context.seed,
        )

    def _choose_penalties(self, sample_count: int) -> tuple[float, ...]:
        nu = self._settings.nu
        if isinstance(nu, float):
            return (nu * sample_count,)
        return BIC_PENALTIES if nu == "bic" else (DEFAULT_PENALTY,)
