"""Select variants by their posterior inclusion probability (pip): `--lambda auto`, and their directions."""

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.jit import kernel
from rvsel.selection.bayes.summary import EffectSummary
from rvsel.selection.forward import ForwardPath

MIN_SELECTED_PIP = 0.5  # exclusive. This minimises the expected number of missed plus false calls


def choose_signs(effects: EffectSummary) -> Ints:
    """Return each group's more probable direction: 1 for risk and -1 for protective."""
    return np.where(2 * effects.protective_probability > effects.pip, -1, 1)


def mark_supported(effects: EffectSummary, group_sizes: Ints) -> Bools:
    """Return whether each group's own data favour an effect in its more probable direction.

    They must raise its odds by more than its size does, so that a large group is not selected on its prior.
    """
    return (effects.log_bayes_factor > np.log(group_sizes)) & (choose_signs(effects) * effects.conditional_score > 0)


def order_selection(path: ForwardPath, pip: Floats, is_selected: Bools) -> Ints:
    """Return the selected variants: first in the order of `path`, and the others by descending `pip`.

    They need not be a prefix of the path. The path gives each variant the same weight, so it may take a linked variant
    for a causal one, and it ends before it reaches modest effects that lie beside a large one.
    """
    sort_keys = len(path.variant) + 1 - pip
    sort_keys[path.variant] = np.arange(len(path.variant))
    selected = np.flatnonzero(is_selected)
    return selected[np.argsort(sort_keys[selected], kind="stable")]


@kernel
def find_nearest_lambda(path: ForwardPath, is_selected: Bools) -> float:
    """Return the midpoint of the range of lambdas whose selection differs least from `is_selected`."""
    step_count = len(path.variant)
    upper = 0.0
    for step in range(step_count):
        upper = max(upper, 2 * (path.score[step] - path.score[step - 1]) if step else path.score[0])
    nearest = 0.0
    agreement = 0
    max_agreement = -np.inf
    for step, j in enumerate(path.variant):
        lower = min(upper, path.score[step + 1] - path.score[step] if step + 1 < step_count else 0.0)
        agreement += 1 if is_selected[j] else -1
        if lower < upper and agreement > max_agreement:
            nearest = (lower + upper) / 2
            max_agreement = agreement
        upper = lower
    return max(nearest, 0.0)
