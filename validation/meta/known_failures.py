"""The checks that miss their limits in the full run, by name. Each bound is the measured value, rounded outwards."""

from validation.checks import KnownFailure

_BINARY_CAUSE = (
    "An export has sums over a variant's carriers and unweighted correlations, and not each carrier's risk, so a "
    "binary trait's tails are [approximate](meta-analysis.md#method). Some far tails are too small. The resampled "
    "p-values miss this limit between two seeds of the direct run too."
)
_CONDITIONING_CAUSE = (
    "These depend on the LD with outside signals, or on that within a window, of which an export drops the small "
    "correlations. A slight difference can change which variants are conditioned on."
)
_SINGLETON_CAUSE = (
    "The probabilities of singletons are too high in the middle of the range, as they are from genotypes."
)

# By trait family and command: the cause, and each column's bound.
_AGREEMENT_BOUNDS = {
    ("binary", "forward"): (
        _BINARY_CAUSE,
        {"p_burden": 3.3, "p_gene": 56, "p_left_after_selection": 17, "p_region": 46, "p_selection": 32}
        | {"p_single": 104, "p_skat": 47, "p_value": 8.4, "p_without": 40, "pip": 12.1},
    ),
    ("binary", "test"): (_BINARY_CAUSE, {"p_acato": 64, "p_acatv": 10.2, "p_gene": 49, "p_skat": 47, "p_skato": 52}),
    ("quantitative", "forward"): (
        _CONDITIONING_CAUSE,
        {"p_gene": 4.2, "p_left_after_selection": 32, "p_region": 7, "p_selection": 44, "pip": 6.3},
    ),
}

KNOWN_FAILURES = {
    f"One cohort, {family}, `{command}`: worst difference of `{column}` over its limit": KnownFailure(cause, bound)
    for (family, command), (cause, bounds) in _AGREEMENT_BOUNDS.items()
    for column, bound in bounds.items()
} | {
    "Three cohorts, singletons: false fraction of `--fdr 0.1`": KnownFailure(_SINGLETON_CAUSE, 0.121),
    "Three cohorts, All scenarios: causal fraction minus `pip`, in tenth 5": KnownFailure(_SINGLETON_CAUSE, -0.08),
}
