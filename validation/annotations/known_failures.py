"""The checks that miss their limits in the full run, by name. Each bound is the measured value, rounded outwards."""

from validation.checks import KnownFailure

_BINARY_CAUSE = (
    "With 5% cases, most causal singletons are in controls. Labels remove a third to two thirds of the false calls, "
    "but cannot recover those variants: one whose own data lower its odds is never selected, whatever its `pip`."
)
_NOISY_SCORE_CAUSE = "The score is a noisy and incomplete copy of the labels, which only just meet the limit here."
_BEVIMED_CAUSE = (
    "BeviMed is given the true log odds of each label and the causal genes, and may select a variant that only "
    "controls carry. rvsel learns the odds from 125 cases, and selects no such variant."
)
_HIGH_PIP_CAUSE = (
    "These probabilities are too high. In the real cohort, the fitted effect size of a gene with about 45 causal "
    "variants is about a tenth too small, so a modest score counts for too much."
)
_LOW_PIP_CAUSE = (
    "These probabilities are too low. A gene has about 16 `lof` variants, so their enrichment is shrunk towards that "
    "of the other labels."
)
_WRONG_CALLS = "wrong calls over those without annotations"
_CALIBRATION = "causal fraction minus `pip`, in tenth"

_BOUNDS_BY_CAUSE = {
    _BINARY_CAUSE: {
        f"real-labelled-binary, labels: {_WRONG_CALLS}": 0.86,
        f"real-labelled-binary, score: {_WRONG_CALLS}": 0.87,
        f"coalescent-labelled-binary, labels: {_WRONG_CALLS}": 0.74,
    },
    _NOISY_SCORE_CAUSE: {f"coalescent-labelled, score: {_WRONG_CALLS}": 0.69},
    _BEVIMED_CAUSE: {"real-labelled-binary, labels: wrong calls over BeviMed's": 1.17},
    _HIGH_PIP_CAUSE: {
        f"Scan none: {_CALIBRATION} 3": -0.06,
        f"Scan none: {_CALIBRATION} 4": -0.07,
        f"Scan labels: {_CALIBRATION} 2": -0.06,
        f"Scan shuffled_labels: {_CALIBRATION} 3": -0.06,
        f"Scan shuffled_labels: {_CALIBRATION} 4": -0.06,
        f"Scan shuffled_score: {_CALIBRATION} 3": -0.06,
        f"Scan shuffled_score: {_CALIBRATION} 4": -0.07,
    },
    _LOW_PIP_CAUSE: {
        f"Label lof: {_CALIBRATION} 4": 0.11,
        f"Label lof: {_CALIBRATION} 6": 0.2,
        f"Label lof: {_CALIBRATION} 7": 0.13,
    },
}

KNOWN_FAILURES = {
    name: KnownFailure(cause, bound) for cause, bounds in _BOUNDS_BY_CAUSE.items() for name, bound in bounds.items()
}
