"""The power of `p_region`, against the better of SKAT and burden, in several genetic architectures."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvsel.association.base import RegionContext
from rvsel.association.combined import COMBINATION_WEIGHTS, compute_combined_log_p
from rvsel.association.registry import REGION_TESTS
from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import Carriers, take_carriers
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.models.products import sum_doses_by_sample
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.scores.indicators import count_carriers
from rvsel.settings.run import Model
from rvsel.traits.cohort import Trait
from validation.checks import Z_95, Check, Section
from validation.formatting import format_markdown_table
from validation.null_traits import compute_case_log_odds, compute_linear_predictor, draw_case_status
from validation.power.study import LEVEL, PREVALENCE
from validation.real_data import RARE_MAX_MAF, RealCohort, load_real_cohort
from validation.window_screen import make_window_screen
from validation.windows import WINDOW_SIZE, make_windows

_MAX_LOSS = 5.0  # percentage points
_FULL_REPLICATE_COUNT = 400
_SMALL_REPLICATE_COUNT = 20
_WEIGHT_STEP_COUNT = 20  # the weightings that are compared are multiples of its inverse
_OMNIBUS_TESTS = ("skato", "acato")
_TRAIT_LABELS = {TraitType.QUANTITATIVE: "quantitative", TraitType.BINARY: f"{PREVALENCE:.0%} cases"}


@dataclass(frozen=True)
class _Architecture:
    name: str
    description: str
    draw_signs: Callable[[Floats, np.random.Generator], Floats]  # from each variant's MAC; 0 for a neutral variant
    quantitative_effect: float  # residual standard deviations per allele
    binary_effect: float  # log odds per allele
    has_only_singletons: bool = False


class _Replicates(NamedTuple):
    """Log p-values, tests by replicates."""

    components: Floats  # SKAT, burden and ultra-rare burden
    omnibus: Floats  # `_OMNIBUS_TESTS`

    @property
    def is_baseline_significant(self) -> Bools:
        """The rejections of whichever of SKAT and burden has more."""
        return max(self.components[:2] < math.log(LEVEL), key=np.sum)

    def compute_losses(self, log_p: Floats) -> Floats:
        """Return each replicate's term of the power that `log_p` loses to the baseline, in percentage points."""
        return 100.0 * self.is_baseline_significant - 100.0 * (log_p < math.log(LEVEL))


def _draw_mixed_signs(mac: Floats, rng: np.random.Generator) -> Floats:
    signs = np.zeros(len(mac))
    signs[rng.choice(np.argsort(-mac, kind="stable")[:8], 4, replace=False)] = (1, 1, -1, -1)
    return signs


def _draw_equal_signs(mac: Floats, rng: np.random.Generator) -> Floats:
    return (rng.random(len(mac)) < 0.8).astype(float)


def _mark_rarest_variants(mac: Floats, rng: np.random.Generator) -> Floats:
    return (mac <= 3).astype(float)


# The effects give the best test a power near a half, where the differences are largest.
_ARCHITECTURES = (
    _Architecture("Few, both signs", "4 of the 8 commonest variants, 2 of each sign", _draw_mixed_signs, 0.55, 1.9),
    _Architecture("Many, one sign", "each variant with probability 0.8", _draw_equal_signs, 0.32, 0.9),
    _Architecture(
        "Only singletons",
        f"each of a region of {WINDOW_SIZE} singletons with probability 0.8",
        _draw_equal_signs,
        quantitative_effect=0.7,
        binary_effect=1.9,
        has_only_singletons=True,
    ),
    _Architecture("Loss of function", "every variant with at most 3 alleles", _mark_rarest_variants, 0.9, 1.9),
)


def run_validation(is_small: bool, data_directory: Path) -> Section:
    cohort = load_real_cohort(data_directory, RARE_MAX_MAF)
    replicate_count = _SMALL_REPLICATE_COUNT if is_small else _FULL_REPLICATE_COUNT
    replicates_by_setting = {}
    for index, (architecture, trait_type) in enumerate(itertools.product(_ARCHITECTURES, _TRAIT_LABELS)):
        name = f"{architecture.name}, {_TRAIT_LABELS[trait_type]}"
        rng = np.random.default_rng([6, index])
        replicates_by_setting[name] = _simulate_setting(cohort, architecture, trait_type, replicate_count, rng)
    table, checks = _compare_power(replicates_by_setting, is_small)
    blocks = [_describe_study(replicate_count), table, _compare_worst_losses(list(replicates_by_setting.values()))]
    return Section("Power of the screen", "\n\n".join(blocks), checks)


def _make_regions(cohort: RealCohort, architecture: _Architecture) -> list[Carriers]:
    if not architecture.has_only_singletons:
        return make_windows(cohort, stride=1)
    singletons = np.flatnonzero(cohort.variants.mac == 1)
    starts = range(0, len(singletons) - WINDOW_SIZE + 1, WINDOW_SIZE)
    return [take_carriers(cohort.variants.carriers, singletons[start : start + WINDOW_SIZE]) for start in starts]


def _simulate_setting(
    cohort: RealCohort,
    architecture: _Architecture,
    trait_type: TraitType,
    replicate_count: int,
    rng: np.random.Generator,
) -> _Replicates:
    design = cohort.make_design()
    predictor = compute_linear_predictor(cohort)
    null_log_odds = compute_case_log_odds(predictor, PREVALENCE)
    regions = _make_regions(cohort, architecture)
    components = []
    omnibus = []
    for replicate in range(replicate_count):
        carriers = regions[rng.integers(len(regions))]
        _, mac = count_carriers(carriers)
        signed_doses = sum_doses_by_sample(carriers, architecture.draw_signs(mac, rng), cohort.sample_count)
        if trait_type is TraitType.BINARY:
            values = draw_case_status(rng, null_log_odds + architecture.binary_effect * signed_doses)
        else:
            values = predictor + architecture.quantitative_effect * signed_doses + rng.normal(size=len(predictor))
        model = fit_null_model(Trait(architecture.name, values, trait_type), design, Model())
        region = make_window_screen(carriers, cohort.sample_count).screen_region(0, GenotypeScorer(model), replicate)
        context = RegionContext(region.seed, region.log_p_skat)
        components.append([region.log_p_skat, region.result.log_p_burden, region.result.log_p_ultra_rare])
        omnibus.append([REGION_TESTS[test](region.statistics, region.calibrator, context) for test in _OMNIBUS_TESTS])
    return _Replicates(np.transpose(components), np.transpose(omnibus))


def _compare_power(replicates_by_setting: dict[str, _Replicates], is_small: bool) -> tuple[str, list[Check]]:
    """The small run is noisy, so its limit applies to the interval instead of the estimate."""
    rows = []
    checks = []
    for name, replicates in replicates_by_setting.items():
        combined = compute_combined_log_p(replicates.components)
        power = 100 * np.mean(
            np.array([*replicates.components[:2], combined, *replicates.omnibus]) < math.log(LEVEL), 1
        )
        losses = replicates.compute_losses(combined)
        margin = Z_95 * losses.std() / math.sqrt(len(losses))
        rows.append([name, *(f"{value:.1f}" for value in power), f"{losses.mean():.1f} ± {margin:.1f}"])
        checks.append(
            Check(
                f"{name}: power that p_region loses to the better of SKAT and burden",
                losses.mean(),
                high=_MAX_LOSS + (margin if is_small else 0.0),
            )
        )
    header = ["Setting", "SKAT", "Burden", "`p_region`", "SKAT-O", "ACAT-O", "Loss of `p_region`"]
    return format_markdown_table(header, rows), checks


def _compare_worst_losses(settings: list[_Replicates]) -> str:
    """Return the table of each test's largest loss over `settings`."""

    def compute_worst_loss(weights: tuple[float, ...]) -> float:
        return max(cell.compute_losses(compute_combined_log_p(cell.components, weights)).mean() for cell in settings)

    steps = itertools.product(range(_WEIGHT_STEP_COUNT + 1), repeat=len(COMBINATION_WEIGHTS))
    weightings = [tuple(np.divide(step, _WEIGHT_STEP_COUNT)) for step in steps if sum(step) == _WEIGHT_STEP_COUNT]
    best_weights = min(weightings, key=compute_worst_loss)
    worst_losses = {
        f"`p_region`, with the weights {_format_weights(COMBINATION_WEIGHTS)}": compute_worst_loss(COMBINATION_WEIGHTS),
        f"The best of {len(weightings)} weightings in hindsight: {_format_weights(best_weights)}": compute_worst_loss(
            best_weights
        ),
    }
    for index, label in enumerate(("SKAT-O", "ACAT-O")):
        worst_losses[label] = max(cell.compute_losses(cell.omnibus[index]).mean() for cell in settings)
    rows = [[label, f"{loss:.1f}"] for label, loss in worst_losses.items()]
    return format_markdown_table(["Test", "Largest loss in any setting"], rows)


def _format_weights(weights: tuple[float, ...]) -> str:
    return ", ".join(f"{weight:g}" for weight in weights)


def _describe_study(replicate_count: int) -> str:
    rows = [
        [entry.name, entry.description, f"{entry.quantitative_effect:g}", f"{entry.binary_effect:g}"]
        for entry in _ARCHITECTURES
    ]
    return f"""\
Each setting has {replicate_count} replicates, each in a random window of {WINDOW_SIZE} real variants in 2,504 samples.

{format_markdown_table(["Architecture", "Causal variants", "Effect, SD", "Effect, log odds"], rows)}

The next table gives the power at level {LEVEL:g}, in percent. `p_region` may lose at most {_MAX_LOSS:g} points to the \
better of SKAT and
burden. The intervals are 95%. The last table's weights are those of SKAT, burden and the ultra-rare burden."""
