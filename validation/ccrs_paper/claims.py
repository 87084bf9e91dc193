"""Evaluate the CCRS paper's claims on the simulated p-values."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.simulation.effects import CCRS_MODELS
from validation.ccrs_paper.discovery_rates import (
    LENIENT_LEVEL,
    LEVELS,
    MIXED_SIGN_MODELS,
    STRICT_LEVEL,
    UNCORRELATED_MODELS,
    PValuesByModel,
    pool_models,
)
from validation.ccrs_paper.simulation import COMPARATOR_TESTS, METHODS
from validation.formatting import format_conclusion, format_markdown_table


class _PowerClaim(NamedTuple):
    """CCRS has a higher true discovery rate than `comparator` in the pooled `model_numbers`."""

    comparator: str
    model_numbers: tuple[int, ...]
    description: str  # of the models


_POWER_CLAIMS = (
    _PowerClaim("Collapsing", MIXED_SIGN_MODELS, "Effects of both signs (2, 4, 6)"),
    _PowerClaim("CAST", MIXED_SIGN_MODELS, "Effects of both signs (2, 4, 6)"),
    _PowerClaim("SKAT-O", UNCORRELATED_MODELS, "Uncorrelated causal variants (3, 4)"),
    _PowerClaim("SKAT-O", (2, 5, 6), "2, 5, 6"),
    _PowerClaim("SPC", tuple(CCRS_MODELS), "All"),
)


def format_claims(p_values: PValuesByModel, null_p_values: Floats) -> str:
    """`null_p_values` is null regions by `METHODS`."""
    header = ["CCRS has more power than", "In the models", *(f"Difference at {level}" for level in LEVELS), "Result"]
    rows = [_evaluate_power_claim(claim, p_values) for claim in _POWER_CLAIMS]
    screen_loss = pool_models(p_values).compare_with_ccrs("CCRS, screened", STRICT_LEVEL)
    return f"""\
A claim is confirmed at a level if the true discovery rate of CCRS is higher by more than two standard errors. The
differences are in percentage points, with their standard errors.

{format_markdown_table(header, rows)}

{_evaluate_false_discovery_claim(p_values, null_p_values)}

The SKAT screen is not in the paper. At level {STRICT_LEVEL}, the true discovery rate without it minus that with it is
{screen_loss.format_points()} percentage points."""


def _evaluate_power_claim(claim: _PowerClaim, p_values: PValuesByModel) -> list[str]:
    pooled = pool_models(p_values, claim.model_numbers)
    differences = {level: pooled.compare_with_ccrs(claim.comparator, level) for level in LEVELS}
    confirmed_levels = [level for level, difference in differences.items() if difference.significant_sign > 0]
    conclusion = format_conclusion(bool(confirmed_levels))
    if 0 < len(confirmed_levels) < len(LEVELS):
        conclusion += f" only at {', '.join(map(str, confirmed_levels))}"
    cells = [difference.format_points() for difference in differences.values()]
    return [claim.comparator, claim.description, *cells, f"**{conclusion}**"]


def _evaluate_false_discovery_claim(p_values: PValuesByModel, null_p_values: Floats) -> str:
    rates = dict(zip(METHODS, pool_models(p_values).compute_false_discovery_rates(LENIENT_LEVEL), strict=True))
    comparator_rates = [rates[method] for method in COMPARATOR_TESTS]
    conclusion = format_conclusion(rates["CCRS"] < min(comparator_rates))
    nonempty_fraction = np.mean(null_p_values[:, METHODS.index("CCRS")] < 1)
    return (
        f"**{conclusion}: CCRS has the lowest false discovery rate at level {LENIENT_LEVEL}.** Its rate is "
        f"{rates['CCRS']:.1%}, and those of the other methods are {min(comparator_rates):.1%} to "
        f"{max(comparator_rates):.1%}.\nCCRS keeps a component in {nonempty_fraction:.1%} of the null regions and "
        "gives the others p = 1, so it is conservative at any higher level."
    )
