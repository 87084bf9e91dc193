"""Naive, dense reference implementations of the subset searches.

Each `case` is a `RegionCase`. A selection is a list of (variant index, sign).
"""

import numpy as np
from scipy import stats

# Scores that differ by less than this are tied.
TIE_TOLERANCE = 1e-12


def compute_weighted_indicators(case, scheme="none", custom_weights=None):
    """Return the carrier indicators times the weights of `scheme`. The scheme "own" uses `custom_weights`."""
    centered_indicators = case.indicators - case.indicators.mean(axis=0)
    weights_by_scheme = {
        "none": 1,
        "beta": stats.beta.pdf(case.maf, 1, 25),
        "madsen-browning": 1 / np.sqrt(case.maf * (1 - case.maf)),
        "lin-tang": np.abs(case.residual @ centered_indicators) / np.sum(centered_indicators**2, axis=0),
        "own": custom_weights,
    }
    return case.indicators * weights_by_scheme[scheme]


def compute_correlations(residual, columns):
    """Return the correlation of `residual` with each of `columns`, or 0 for a constant column."""
    centered_columns = columns - columns.mean(axis=0)
    norms = np.linalg.norm(centered_columns, axis=0)
    return residual @ centered_columns / np.linalg.norm(residual) / np.where(norms > 1e-6, norms, np.inf)


def find_first_best(scores):
    """Return the index of the first score that is tied with the maximum."""
    return int(np.argmax(scores >= scores.max() - TIE_TOLERANCE))


def run_forward_selection(case, weighted_indicators, lambda_):
    """Return the selection and the score after each step. Stops before the first gain below `lambda_`."""
    burden = np.zeros(case.sample_count)
    remaining_variants = case.candidates.tolist()
    selection = []
    scores = []
    while remaining_variants:
        moves = [(j, sign) for j in remaining_variants for sign in (1, -1)]
        trial_burdens = np.column_stack([burden + sign * weighted_indicators[:, j] for j, sign in moves])
        trial_scores = compute_correlations(case.residual, trial_burdens)
        best_score = trial_scores.max()
        if scores and best_score - scores[-1] < lambda_ - TIE_TOLERANCE:
            break
        j, sign = moves[find_first_best(trial_scores)]
        burden += sign * weighted_indicators[:, j]
        remaining_variants.remove(j)
        selection.append((j, sign))
        scores.append(best_score)
    return selection, scores
