"""The false discovery proportion of the `--fdr` rule within regions."""

from collections.abc import Sequence

import numpy as np

from rvsel.selection.fdr import count_fdr_selections
from validation.probability_bins import Predictions

TARGET_FDR = 0.1


def compute_false_discovery_proportion(regions: Sequence[Predictions]) -> float:
    """Apply the `--fdr` rule to each region, and return the fraction of all selected groups that are not causal."""
    is_selection_true = []
    for pip, is_causal in regions:
        order = np.argsort(-pip, kind="stable")
        selected_groups = order[: count_fdr_selections(pip[order], TARGET_FDR)]
        is_selection_true.extend(is_causal[selected_groups])
    return 1 - float(np.mean(is_selection_true)) if is_selection_true else 0.0
