"""Select among one trait's answers: by `--lambda auto`, or one set at a false discovery rate."""

import math
from dataclasses import dataclass

import numpy as np

from rvsel.finemapping.joint import GroupAnswer, JointFit
from rvsel.selection.bayes.summary import EffectSummary
from rvsel.selection.by_posterior import MIN_SELECTED_PIP, choose_signs, mark_supported
from rvsel.selection.fdr import count_fdr_selections


@dataclass(frozen=True)
class TraitCalls:
    """The arrays have an entry for each of `answers`. Effects are in the trait's units."""

    answers: list[GroupAnswer]
    index_by_name: dict[str, int]
    effects: EffectSummary
    sign: np.ndarray  # the more probable direction
    is_selected: np.ndarray

    @property
    def log10_bayes_factor(self) -> np.ndarray:
        return self.effects.log_bayes_factor / math.log(10)


def make_calls(fit: JointFit, fdr: float | None, max_maf: float) -> TraitCalls:
    """With `fdr`, the rate holds among the variants up to `max_maf`, and among the others, each on their own.

    Otherwise certain common signals would make room for false rare calls.
    """
    answers = list(dict.fromkeys(fit.answers.values()))
    values = np.array([[field[answer.group] for field in answer.effects] for answer in answers])
    effects = EffectSummary(*values.reshape(len(answers), len(EffectSummary._fields)).T)
    scale = np.array([answer.effect_scale for answer in answers])
    effects = effects._replace(effect_mean=effects.effect_mean * scale, effect_sd=effects.effect_sd * scale)
    is_supported = mark_supported(effects, np.array([answer.region_size for answer in answers], np.int64))
    if fdr is None:
        is_selected = is_supported & (effects.pip > MIN_SELECTED_PIP)
    else:
        is_selected = np.zeros(len(answers), bool)
        is_rare = np.array([answer.variants.maf[answer.indexes[0]] <= max_maf for answer in answers], bool)
        order = np.argsort(-effects.pip.round(9), kind="stable")
        for is_in_class in (is_rare, ~is_rare):
            ranked = order[(is_supported & is_in_class)[order]]
            is_selected[ranked[: count_fdr_selections(effects.pip[ranked], fdr)]] = True
    index_by_name = {name: index for index, answer in enumerate(answers) for name in answer.names}
    return TraitCalls(answers, index_by_name, effects, choose_signs(effects), is_selected)
