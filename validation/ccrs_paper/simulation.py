"""Simulate the regions of the CCRS paper's six models on real genotypes, and test them with each method."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.models.products import sum_doses_by_sample
from rvsel.simulation.effects import compute_squared_correlations, draw_ccrs_effects
from rvsel.traits.cohort import Trait
from validation.fitted_region import ASYMPTOTIC_MODEL, FittedRegion, make_fitted_region
from validation.real_data import RealCohort

SAMPLE_COUNT = 1456
REGION_SIZE = 50  # variants
MAX_MAF = 0.05
COMPARATOR_TESTS = {"SPC": "spc", "Collapsing": "collapse", "CAST": "cast", "SKAT-O": "skato"}  # by label
METHODS = ("CCRS", "CCRS, screened", *COMPARATOR_TESTS)

_COMPUTED_TESTS = ("skat", "ccrs", *COMPARATOR_TESTS.values())
_SCREEN_THRESHOLD = 0.05
_COVARIATE_EFFECT = 0.5


class CcrsSimulator:
    """All calls draw from one random generator, so their order affects the results."""

    def __init__(self, cohort: RealCohort) -> None:
        self._cohort = cohort
        self._rng = np.random.default_rng(2015)
        self._design = cohort.make_design()
        self._covariate_effects = _COVARIATE_EFFECT * cohort.covariates.sum(axis=1)
        self.sparsity = cohort.choose_sparsity()

    def simulate_p_values(self, model_number: int | None, region_count: int) -> Floats:
        """Return p-values, regions by `METHODS`. If `model_number` is None, no variant has an effect."""
        regions = itertools.islice(self._iterate_regions(model_number), region_count)
        return np.array([self._test_region(region) for region in regions])

    def _iterate_regions(self, model_number: int | None) -> Iterator[FittedRegion]:
        """Yield windows in random order, each with a new trait. Skip those whose LD does not allow the model."""
        variants = self._cohort.variants
        for start in self._rng.permutation(len(variants) - REGION_SIZE + 1):
            variant_indexes = np.arange(start, start + REGION_SIZE)
            carriers = take_carriers(variants.carriers, variant_indexes)
            effects = self._draw_effects(carriers, model_number)
            if effects is None:
                continue
            mean = self._covariate_effects + sum_doses_by_sample(carriers, effects, SAMPLE_COUNT)
            trait = Trait("trait", mean + self._rng.standard_normal(SAMPLE_COUNT), TraitType.QUANTITATIVE)
            null_model = fit_null_model(trait, self._design, ASYMPTOTIC_MODEL)
            yield make_fitted_region(carriers, null_model, variants.maf[variant_indexes])

    def _draw_effects(self, carriers: Carriers, model_number: int | None) -> Floats | None:
        if model_number is None:
            return np.zeros(REGION_SIZE)
        return draw_ccrs_effects(self._rng, compute_squared_correlations(carriers, SAMPLE_COUNT), model_number)

    def _test_region(self, region: FittedRegion) -> Floats:
        log_p = {test: region.compute_log_p(test, 0, self.sparsity) for test in _COMPUTED_TESTS}
        screened_log_p = log_p["ccrs"] if log_p["skat"] < math.log(_SCREEN_THRESHOLD) else 0.0
        return np.exp([log_p["ccrs"], screened_log_p, *(log_p[test] for test in COMPARATOR_TESTS.values())])
