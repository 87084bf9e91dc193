"""A region's genotypes under one null model, and rvsel's results for it."""

import math

from rvsel.association.base import RegionContext
from rvsel.association.registry import REGION_TESTS
from rvsel.association.skat import compute_skat_log_p
from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers
from rvsel.methods.registry import make_method
from rvsel.models.base import NullModel
from rvsel.scores.genotype_calibrator import GenotypeCalibrator
from rvsel.scores.genotype_region import GenotypeRegion, make_genotype_region
from rvsel.scores.statistics import IndicatorStatistics
from rvsel.selection.bayes.posterior import Posterior, compute_posterior
from rvsel.selection.forward import ForwardPath, compute_forward_path, make_search
from rvsel.selection.forward_p_value import run_selection_test
from rvsel.settings.methods import Ccrs, Forward
from rvsel.settings.run import Model

ASYMPTOTIC_MODEL = Model(transform="none", calibration="asymptotic")


class FittedRegion:
    """`genotypes` has the design of `model`. Selections and probabilities are of the region's candidate variants."""

    def __init__(self, genotypes: GenotypeRegion, model: NullModel) -> None:
        self.genotypes = genotypes
        self.model = model
        self.statistics = genotypes.compute_statistics(model)
        self.calibrator = GenotypeCalibrator(genotypes, model, self.statistics.scores)

    def replace_model(self, model: NullModel) -> "FittedRegion":
        """Return the same variants under `model`. The matrices are reused if the design is the same."""
        if model.design is self.genotypes.design:
            return FittedRegion(self.genotypes, model)
        return make_fitted_region(self.genotypes.carriers, model, self.genotypes.summary.maf)

    def compute_log_p(self, test: str, seed: int, sparsity: float) -> float:
        """Return the log p-value of "selection", "ccrs" or a region test, with the defaults and `--screen 1`."""
        if test == "selection":
            indicators = self.compute_candidate_indicators()
            search = make_search(indicators)
            calibrator = self.calibrator.candidates
            result = run_selection_test(
                indicators, calibrator, search, max_resamples=Forward().max_resamples, seed=seed
            )
            return result.log_p
        log_p_skat = math.nan  # the other tests do not read it
        if test in ("skat", "acato"):
            log_p_skat = compute_skat_log_p(self.statistics, self.calibrator, seed)
        context = RegionContext(seed, log_p_skat, sparsity)
        if test == "ccrs":
            return make_method(Ccrs()).compute_primary_log_p(self.statistics, self.calibrator, context)
        return REGION_TESTS[test](self.statistics, self.calibrator, context)

    def compute_candidate_indicators(self) -> IndicatorStatistics:
        return self.genotypes.candidates.compute_indicator_statistics(self.model)

    def compute_forward_path(self) -> ForwardPath:
        indicators = self.compute_candidate_indicators()
        return compute_forward_path(make_search(indicators), indicators.scores, 0.0)

    def compute_posterior(self) -> Posterior:
        return compute_posterior(self.statistics.candidates, self.calibrator.candidates)


def make_fitted_region(carriers: Carriers, model: NullModel, maf: Floats | None = None) -> FittedRegion:
    """`maf` defaults to half of each variant's mean dose."""
    if maf is None:
        maf = carriers.mean_dose / 2
    return FittedRegion(make_genotype_region(carriers, maf, model.design), model)
