"""Simulate scans in which 99% of the regions are null, with a run's post-processing. Regions are independent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools
from rvsel.postprocessing.region_prior import compute_association_probability
from validation.fitted_region import FittedRegion
from validation.probability_bins import Predictions
from validation.selection.genes import (
    SCREEN_THRESHOLD,
    draw_gene,
    draw_genotypes,
    draw_null_model,
    is_significant_in_screen,
    make_generator,
    make_region,
)
from validation.selection.settings import GeneSetting


@dataclass(frozen=True)
class ScanSetting:
    name: str
    null_setting: GeneSetting  # its `gamma` scales the effects of `_ARCHITECTURES`
    region_count: int


class _Architecture(NamedTuple):
    causal_probability: float
    risk_probability: float
    effect_distribution: str
    relative_gamma: float


SCAN_SETTINGS = (
    ScanSetting("real 2,504 x 50, quantitative", GeneSetting("real", 2504, 50, 0, 0, "", 0.5), 20_000),
    ScanSetting("real 2,504 x 50, 10% cases", GeneSetting("real", 2504, 50, 0, 0, "", 1.0, 0.1), 10_000),
    ScanSetting("wright 10,000 x 30, quantitative", GeneSetting("wright", 10_000, 30, 0, 0, "", 0.2), 20_000),
)
_ARCHITECTURES = (
    _Architecture(0.05, 1, "log-normal", 1.2),
    _Architecture(0.1, 0.5, "equal", 1.4),
    _Architecture(0.2, 0.8, "paper", 0.8),
    _Architecture(0.3, 0.6, "normal", 0.8),
    _Architecture(0.5, 1, "paper", 0.5),
)
# A batch is the null regions with one null trait, and one associated region of each architecture.
_NULL_REGIONS_PER_BATCH = 495
_REGIONS_PER_BATCH = _NULL_REGIONS_PER_BATCH + len(_ARCHITECTURES)


def simulate_scan(scan: ScanSetting, scale: float, data_directory: Path) -> list[Predictions]:
    """Return the final `pip` of each region that passes the screen, among `scale * scan.region_count` regions."""
    batch_count = round(scale * scan.region_count / _REGIONS_PER_BATCH)
    regions, is_causal_by_region = zip(*_draw_screened_regions(scan, batch_count, data_directory), strict=True)
    posteriors = [region.compute_posterior() for region in regions]
    log_bayes_factors = np.array([posterior.log_bayes_factor for posterior in posteriors])
    association_probabilities = compute_association_probability(
        log_bayes_factors, batch_count * _REGIONS_PER_BATCH, SCREEN_THRESHOLD
    ).posterior
    return [
        Predictions(probability * posterior.effects.pip, is_causal)
        for probability, posterior, is_causal in zip(
            association_probabilities, posteriors, is_causal_by_region, strict=True
        )
    ]


def _draw_screened_regions(
    scan: ScanSetting, batch_count: int, data_directory: Path
) -> list[tuple[FittedRegion, Bools]]:
    """Return the regions that pass the screen, each with the mask of its causal duplicate groups."""
    null_setting = scan.null_setting
    rng = make_generator(null_setting)
    genetic_values = np.zeros(null_setting.sample_count)
    initial_model = draw_null_model(null_setting, genetic_values, rng)
    null_regions = []
    for _ in range(_NULL_REGIONS_PER_BATCH):
        doses, _maf = draw_genotypes(null_setting, rng, data_directory)
        null_regions.append(make_region(doses, initial_model))

    screened_regions = []
    for batch_index in range(batch_count):
        model = draw_null_model(null_setting, genetic_values, rng)
        for null_region in null_regions:
            region = null_region.replace_model(model)
            if is_significant_in_screen(region):
                screened_regions.append((region, np.zeros(len(region.statistics.candidates), bool)))
        for architecture in _ARCHITECTURES:
            gene = draw_gene(_apply_architecture(null_setting, architecture), batch_index, data_directory)
            if is_significant_in_screen(gene.region):
                screened_regions.append((gene.region, gene.is_causal))
    return screened_regions


def _apply_architecture(null_setting: GeneSetting, architecture: _Architecture) -> GeneSetting:
    return replace(
        null_setting,
        causal_probability=architecture.causal_probability,
        risk_probability=architecture.risk_probability,
        effect_distribution=architecture.effect_distribution,
        gamma=architecture.relative_gamma * null_setting.gamma,
    )
