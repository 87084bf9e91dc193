"""The minimum primary p-value of a batch of regions, for each permuted trait."""

import contextlib
from dataclasses import replace

import numpy as np

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.core.arrays import Floats
from rvsel.engine.config import BatchConfig
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.screen import NUMERICAL_ERRORS, BatchScreen
from rvsel.streaming.events import RegionBatch


def compute_permutation_minima(batch: RegionBatch, config: BatchConfig) -> dict[str, Floats]:
    """Return, by trait name, the minimum log p-value of each of its permutations."""
    screen = BatchScreen(batch, config.seed, replace(config.screen_rule, reports_burden=False))
    return {trait.name: _compute_minima(screen, trait, config) for trait in config.traits if trait.permuted_scorers}


def _compute_minima(screen: BatchScreen, trait: FittedTrait, config: BatchConfig) -> Floats:
    initial = screen.screen_rows(trait.permuted_scorers)
    is_screen_primary = config.method.primary_p_column in ("log_p_skat", "log_p_region")
    min_log_p = np.zeros(len(trait.permuted_scorers))
    if is_screen_primary and trait.scorer.is_normal:
        min_log_p = np.fmin.reduce(initial.log_p_combined, axis=0, initial=0.0)
    fails_screen = ~initial.passes & ~np.isnan(initial.log_p_skat)
    rows = np.flatnonzero(screen.is_testable)
    for row in rows[np.argsort(np.min(initial.log_p_combined[rows], axis=1))].tolist():
        # Calibrating SKAT only raises a p-value, so the initial result rules out most regions.
        is_ruled_out = initial.log_p_combined[row] >= min_log_p if is_screen_primary else fails_screen[row]
        for k in np.flatnonzero(~is_ruled_out).tolist():
            with contextlib.suppress(RegionTooLargeError, *NUMERICAL_ERRORS):
                scorer = trait.permuted_scorers[k]
                region = screen.screen_region(row, scorer, trait.name, k, initial=initial.get_cell(row, k))
                if is_screen_primary:
                    min_log_p[k] = min(min_log_p[k], region.result.log_p_combined)
                elif region.result.passes and len(region.statistics.variants.candidate_indexes):
                    context = RegionContext(region.seed, region.log_p_skat, config.sparsity)
                    log_p = config.method.compute_primary_log_p(region.statistics, region.calibrator, context)
                    min_log_p[k] = min(min_log_p[k], log_p)
    return min_log_p
