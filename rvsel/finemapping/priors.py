"""Learn one trait's prior from its regions, and apply it to each of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.finemapping.architecture_prior import ArchitecturePrior, ArchitectureSample
from rvsel.finemapping.enrichment import SHIFT_COUNT, Enrichment, LearningRegion, compute_shifts, learn_enrichment
from rvsel.finemapping.features import (
    CARRIERS_FEATURE,
    LABEL_FEATURE,
    FeatureColumn,
    FeatureValues,
    choose_columns,
    classify_carrier_count,
    encode_features,
)
from rvsel.finemapping.region_model import Region, RegionModel
from rvsel.finemapping.statistics import LocusStatistics
from rvsel.selection.bayes.likelihood import take_evidence
from rvsel.selection.bayes.posterior import sort_by_strength

_MIN_LEARNING_PROBABILITY = 0.05  # of a region being associated, under the default prior
_MAX_LEARNING_REGION_COUNT = 300
_MIN_INFORMATIVE_PIP = 0.5  # a linked variant below this is left out of the learning, as LD hides its role

LinkedGroups = Mapping[str, tuple[LocusStatistics, int]]  # by variant name, a locus that has it and its group there


@dataclass(frozen=True)
class FeatureSource:
    uses_labels: bool  # and the number of carriers
    # By feature of --prior-features, the values by variant name. A variant without an entry has a missing value.
    values: Mapping[str, Mapping[str, float | str]]

    def collect_values(self, regions: list[Region]) -> FeatureValues:
        """Return the values of the members of `regions`, concatenated."""
        names = [name for region in regions for name in region.member_names]
        values = {feature: list(map(by_name.get, names)) for feature, by_name in self.values.items()}
        if self.uses_labels:
            counts = (region.statistics.variants.carrier_count[region.members].tolist() for region in regions)
            values[CARRIERS_FEATURE] = [classify_carrier_count(count) for row_counts in counts for count in row_counts]
            labels = (region.statistics.variants.labels.take(region.members).to_pylist() for region in regions)
            values[LABEL_FEATURE] = [label for region_labels in labels for label in region_labels]
        return values


@dataclass(frozen=True, kw_only=True)
class LearntPrior:
    columns: list[FeatureColumn]
    enrichment: Enrichment | None  # None without `columns`
    architectures: ArchitecturePrior
    variant_count: int  # of the regions that it was learnt from
    effect_scale: float


def make_region_models(
    regions: list[Region], linked_groups: LinkedGroups, source: FeatureSource
) -> tuple[list[RegionModel], LearntPrior]:
    """Return the model of each of one trait's `regions`, and what was learnt."""
    learning_regions = {region: _add_linked_evidence(region, linked_groups) for region in regions}
    training = _choose_training_regions(regions)
    columns = choose_columns(source.collect_values(training))

    def encode_region(region: Region) -> Floats:
        return encode_features(columns, source.collect_values([region] if columns else []), len(region.members))

    features = {region: encode_region(region) for region in regions}
    enrichment = None
    coefficients = np.zeros((SHIFT_COUNT, 0))
    reference_log_odds = 0.0
    if columns:
        training_features = [features[region] for region in training]
        enrichment = learn_enrichment([learning_regions[region] for region in training], training_features, columns)
        coefficients = enrichment.coefficients
        reference_log_odds = enrichment.reference_log_odds
    shifts = {region: compute_shifts(features[region], coefficients, reference_log_odds) for region in regions}
    grids = {region: region.make_grid(shifts[region]) for region in regions}

    samples = []
    for region in training:
        architectures = learning_regions[region].compute_architectures(grids[region])
        probability = learning_regions[region].compute_probability(architectures)
        samples.append(ArchitectureSample(grids[region], architectures, probability))
    architecture_prior = ArchitecturePrior(samples)
    sample_by_variant = {name: index for index, region in enumerate(training) for name in region.member_names}

    models = []
    for region in regions:
        overlapping = {sample_by_variant[name] for name in region.member_names if name in sample_by_variant}
        grid = architecture_prior.apply_to_grid(grids[region], list(overlapping))
        is_linked = np.bincount(region.member_groups, [name in linked_groups for name in region.member_names]) > 0
        model = RegionModel(
            region=region,
            shifts=shifts[region],
            grid=grid,
            is_linked=is_linked,
            log_bayes_factor=learning_regions[region].compute_architectures(grid).log_bayes_factor,
        )
        models.append(model)
    learnt = LearntPrior(
        columns=columns,
        enrichment=enrichment,
        architectures=architecture_prior,
        variant_count=len(sample_by_variant),
        effect_scale=training[0].statistics.effect_scale if training else 1.0,
    )
    return models, learnt


def _choose_training_regions(regions: list[Region]) -> list[Region]:
    """Return regions that may be associated and share no variant. Wide masks come first, as they compare labels."""
    min_log_odds = math.log(_MIN_LEARNING_PROBABILITY / (1 - _MIN_LEARNING_PROBABILITY))
    eligible = [region for region in regions if math.log(region.prior_odds) + region.log_bayes_factor > min_log_odds]
    chosen = []
    used_names: set[str] = set()
    for region in sorted(eligible, key=lambda region: (-len(region.members), -region.log_bayes_factor)):
        if used_names.isdisjoint(region.member_names):
            used_names.update(region.member_names)
            chosen.append(region)
    return sorted(chosen, key=lambda region: -region.log_bayes_factor)[:_MAX_LEARNING_REGION_COUNT]


def _add_linked_evidence(region: Region, linked_groups: LinkedGroups) -> LearningRegion:
    """Give each probable linked variant its evidence in the locus, given the other signals."""
    evidence = take_evidence(region.statistics.evidence, np.arange(len(region.group_sizes)))
    is_linked = np.zeros(len(region.group_sizes), bool)
    for name, group in zip(region.member_names, region.member_groups.tolist(), strict=True):
        if name not in linked_groups:
            continue
        locus, locus_group = linked_groups[name]
        is_linked[group] = True
        is_informative = locus.default_pip[locus_group] > _MIN_INFORMATIVE_PIP
        evidence.score[group] = locus.default_conditional_score[locus_group] if is_informative else 0.0
        evidence.variance[group] = locus.evidence.variance[locus_group] if is_informative else 0.0
        evidence.case_probability[group] = locus.evidence.case_probability[locus_group]
        evidence.dose[group] = locus.evidence.dose[locus_group]
        evidence.tempering_exponent[group] = locus.evidence.tempering_exponent[locus_group]
    # The linked groups enter last, because the scores of the others are already given them.
    order = sort_by_strength(evidence)
    return LearningRegion(region, evidence, order[np.argsort(is_linked[order], kind="stable")])
