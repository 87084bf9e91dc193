"""`rvsel forward`."""

import numpy as np

from rvsel.association.base import RegionContext
from rvsel.core.arrays import EMPTY_INTS, Bools, Floats, Ints
from rvsel.jit import kernel
from rvsel.methods.base import BURDEN_COLUMNS, POSTERIOR_COLUMNS, MethodResult, VariantSelection
from rvsel.methods.indicator_search import IndicatorSearchMethod
from rvsel.scores.calibrator import Calibrator
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.posterior import compute_posterior
from rvsel.selection.bayes.summary import EffectSummary
from rvsel.selection.by_posterior import (
    MIN_SELECTED_PIP,
    choose_signs,
    find_nearest_lambda,
    mark_supported,
    order_selection,
)
from rvsel.selection.fdr import count_fdr_selections
from rvsel.selection.forward import (
    ForwardPath,
    ForwardSearch,
    compute_forward_path,
    compute_selection_score,
    make_search,
)
from rvsel.selection.forward_p_value import run_selection_test
from rvsel.settings.methods import Forward


class ForwardMethod(IndicatorSearchMethod):
    region_columns = (*BURDEN_COLUMNS, "log_p_region", "lambda", "score", "log_p_selection", "n_resamples")
    candidate_columns = (*POSTERIOR_COLUMNS, "path_step", "path_score")

    def __init__(self, settings: Forward) -> None:
        super().__init__(settings)
        self._settings = settings
        self.rules = ("fdr",) if settings.fdr else settings.lambdas
        self.has_provisional_selection = bool(settings.fdr)

    def analyse_region(
        self, statistics: ScoreStatistics, calibrator: Calibrator, context: RegionContext
    ) -> MethodResult:
        candidates = statistics.candidates
        calibrator = calibrator.candidates
        indicators = self._get_indicators(statistics)
        search = make_search(indicators, self._make_weighting(candidates))
        path = compute_forward_path(search, indicators.scores, 0.0)
        posterior = compute_posterior(candidates, calibrator, is_provisional=self.flank is not None)

        region_values: dict[str, float] = {}
        max_resamples = self._settings.max_resamples
        if max_resamples and len(path.variant):
            test = run_selection_test(indicators, calibrator, search, max_resamples=max_resamples, seed=context.seed)
            region_values = {"log_p_selection": test.log_p, "n_resamples": test.resample_count}

        effects = posterior.effects
        selections = []
        for rule in self.rules:
            if isinstance(rule, float):
                selections.append(_select_by_lambda(path, rule))
            elif self.flank is not None:  # post-processing selects, by the joint model
                selections.append(VariantSelection(EMPTY_INTS, EMPTY_INTS))
            else:
                is_supported = mark_supported(effects, candidates.variants.group_sizes)
                if self._settings.fdr:
                    selections.append(_select_by_fdr(effects, is_supported, self._settings.fdr))
                else:
                    is_selected = is_supported & (effects.pip > MIN_SELECTED_PIP)
                    selected = order_selection(path, effects.pip, is_selected)
                    selections.append(
                        describe_auto_selection(
                            search, indicators.scores, path, selected, choose_signs(effects)[selected]
                        )
                    )

        path_step, path_score = _index_path_by_candidate(path, len(candidates))
        return MethodResult(
            region_values=region_values,
            selections=selections,
            posterior=posterior,
            search=search,
            candidate_values={"path_step": path_step, "path_score": path_score},
        )


def _select_by_lambda(path: ForwardPath, lambda_: float) -> VariantSelection:
    step_count = path.count_steps(lambda_)
    region_values = {"score": path.score[step_count - 1]} if step_count else {}
    return VariantSelection(path.variant[:step_count], path.sign[:step_count], region_values)


def describe_auto_selection(
    search: ForwardSearch, scores: Floats, path: ForwardPath, selected: Ints, signs: Ints
) -> VariantSelection:
    """Return the selection with its score, and with the fixed lambda whose selection is nearest."""
    is_selected = np.zeros(len(scores), bool)
    is_selected[selected] = True
    region_values = {
        "lambda": find_nearest_lambda(path, is_selected),
        "score": compute_selection_score(search, scores, selected, signs),
    }
    return VariantSelection(selected, signs, region_values)


def _select_by_fdr(effects: EffectSummary, is_supported: Bools, fdr: float) -> VariantSelection:
    """Select as if the region were associated. Post-processing shortens the list, given the probability of that."""
    order = np.argsort(-effects.pip, kind="stable")
    order = order[is_supported[order]]
    selected = order[: count_fdr_selections(effects.pip[order], fdr)]
    return VariantSelection(selected, choose_signs(effects)[selected])


@kernel
def _index_path_by_candidate(path: ForwardPath, candidate_count: int) -> tuple[Floats, Floats]:
    """Return each candidate's step, which is negative if protective, and T after it. Both are NaN off the path."""
    signed_steps = np.full(candidate_count, np.nan)
    scores = np.full(candidate_count, np.nan)
    for step, j in enumerate(path.variant):
        signed_steps[j] = path.sign[step] * (step + 1)
        scores[j] = path.score[step]
    return signed_steps, scores
