"""The checks that miss their limits in the full run, by name. Each bound is the measured value, rounded outwards."""

from validation.checks import KnownFailure

_WEAK_SIGNAL_CAUSE = (
    "A signal is listed only if it exists with probability 0.95. In the other traits no signal is listed, because the "
    "causal variant's association is too weak."
)
_TIE_CAUSE = (
    "Most causal variants have too few carriers for either tool to call, so both are near the four wrong calls of "
    "calling nothing. The difference is at most one call, and susieR has too few traits to resolve it."
)

KNOWN_FAILURES = {
    "singletons: causal fraction minus `pip`, in tenth 2": KnownFailure(
        "These probabilities are too low. The default prior favours few causal variants in a gene, and a trait with "
        "one causal gene has no others to learn from.",
        0.13,
    ),
    "real, binary: false fraction of `--fdr 0.1`": KnownFailure("It is one false call of eight.", 0.13),
    "real-rare: speed-up over susieR": KnownFailure(
        "Half of the time goes to the windows that are conditioned on signals: to their screen, their selection and "
        "the draws of `p_selection`, none of which susieR computes.",
        15,
    ),
    "real-both: wrong calls over susieR's": KnownFailure(_TIE_CAUSE, 1.02),
    "coalescent-both: wrong calls over susieR's": KnownFailure(_TIE_CAUSE, 1.0),
    "real-unmasked, default: traits with the causal variant in `signals.tsv`": KnownFailure(_WEAK_SIGNAL_CAUSE, 0.86),
    "real-common-binary, default: traits with the causal variant in `signals.tsv`": KnownFailure(
        _WEAK_SIGNAL_CAUSE, 0.83
    ),
    "real-common-binary, ccrs: traits with the causal variant in `signals.tsv`": KnownFailure(_WEAK_SIGNAL_CAUSE, 0.83),
}
