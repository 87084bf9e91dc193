"""Compare one trait's output tables with its causal variants.

The unit is the duplicate group, identified by `Cohort.groups`. A group is causal if it has a causal member.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats
from validation.loci.cohorts import Cohort
from validation.loci.replicates import Replicate
from validation.loci.scans import Row, ScanOutput, TraitTables
from validation.probability_bins import Predictions

CONFIDENT_PIP = 0.9
SELECTED_ROLES = ("risk", "protective")

_MIN_PIP = 0.01  # PREFIX.finemap.tsv has every variant from this value up


@dataclass(frozen=True)
class Calls:
    """A method's probabilities and selection for one trait, with the truth."""

    cohort: Cohort
    causal_groups: set[int]
    pip_by_group: dict[int, float]
    selected_groups: set[int]

    @property
    def confident_groups(self) -> set[int]:
        return {group for group, pip in self.pip_by_group.items() if pip > CONFIDENT_PIP}

    @property
    def missed_count(self) -> int:
        return self._count_rare(self.causal_groups - self.selected_groups)

    @property
    def false_count(self) -> int:
        return self._count_rare(self.selected_groups - self.causal_groups)

    @property
    def wrong_count(self) -> int:
        return self.missed_count + self.false_count

    @property
    def true_confident_count(self) -> int:
        return self._count_rare(self.confident_groups & self.causal_groups)

    def get_predictions(self, groups: Iterable[int]) -> Predictions:
        """Return the probabilities of those `groups` that have one of at least `_MIN_PIP`."""
        reported_groups = [group for group in groups if self.pip_by_group.get(group, 0) >= _MIN_PIP]
        return Predictions(
            probabilities=np.array([self.pip_by_group[group] for group in reported_groups], float),
            is_true=np.array([group in self.causal_groups for group in reported_groups], bool),
        )

    def _count_rare(self, groups: set[int]) -> int:
        return sum(bool(self.cohort.is_rare[group]) for group in groups)


@dataclass(frozen=True)
class Outcome:
    """rvsel's results for one trait."""

    calls: Calls  # the selection is that of the significant regions
    all_selected_groups: set[int]  # in any region, or in none
    credible_sets: list[set[int]]
    significant_regions: set[str]
    region_p_values: Floats
    max_pip_difference: float  # between two rows of one variant


@dataclass(frozen=True)
class ScanResult:
    outcomes: list[Outcome]
    cpu_seconds_per_trait: float

    @property
    def calls(self) -> list[Calls]:
        return [outcome.calls for outcome in self.outcomes]


def find_causal_groups(cohort: Cohort, replicate: Replicate) -> set[int]:
    return set(cohort.groups[replicate.causal_variants].tolist())


def evaluate_scan(output: ScanOutput, cohort: Cohort, replicates: list[Replicate]) -> ScanResult:
    outcomes = [evaluate_trait(output.tables_by_trait[replicate.name], cohort, replicate) for replicate in replicates]
    return ScanResult(outcomes, output.cpu_seconds / len(replicates))


def evaluate_trait(tables: TraitTables, cohort: Cohort, replicate: Replicate) -> Outcome:
    """A group with several rows gets the largest `pip` among them."""
    group_by_name = cohort.group_by_name
    variant_rows = tables.finemap + tables.variants
    pips_by_name = defaultdict(list)
    for row in variant_rows:
        if row["pip"] != "NA":
            pips_by_name[row["variant"]].append(float(row["pip"]))
    pip_by_group: dict[int, float] = {}
    for name, pips in pips_by_name.items():
        group = group_by_name[name]
        pip_by_group[group] = max(pip_by_group.get(group, 0), *pips)
    significant_keys = {(row["region"], row["mask"]) for row in tables.regions if row["significant"] == "yes"}
    significant_rows = [row for row in tables.variants if (row["region"], row["mask"]) in significant_keys]
    return Outcome(
        calls=Calls(
            cohort=cohort,
            causal_groups=find_causal_groups(cohort, replicate),
            pip_by_group=pip_by_group,
            selected_groups=_find_selected_groups(significant_rows, cohort),
        ),
        all_selected_groups=_find_selected_groups(variant_rows, cohort),
        credible_sets=[{group_by_name[name] for name in row["credible_set"].split(",")} for row in tables.signals],
        max_pip_difference=max((max(pips) - min(pips) for pips in pips_by_name.values()), default=0),
        significant_regions={region for region, _ in significant_keys},
        region_p_values=np.array(
            [float(row["p_region"]) for row in tables.regions if row.get("p_region", "NA") != "NA"]
        ),
    )


def _find_selected_groups(rows: list[Row], cohort: Cohort) -> set[int]:
    return {cohort.group_by_name[row["variant"]] for row in rows if row["role"] in SELECTED_ROLES}


@dataclass(frozen=True)
class Proportion:
    """`count` events in `total` trials."""

    count: int
    total: int

    @classmethod
    def from_events(cls, events: Iterable[bool]) -> "Proportion":
        values = list(events)
        return cls(sum(values), len(values))

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,}"


def count_false_confident_calls(calls: Sequence[Calls]) -> Proportion:
    return Proportion.from_events(
        group not in trait.causal_groups for trait in calls for group in trait.confident_groups
    )


def count_false_selections(outcomes: Sequence[Outcome]) -> Proportion:
    return Proportion.from_events(
        group not in outcome.calls.causal_groups for outcome in outcomes for group in outcome.all_selected_groups
    )


def count_covering_sets(outcomes: Sequence[Outcome]) -> Proportion:
    """Count the credible sets that have a causal variant."""
    return Proportion.from_events(
        bool(groups & outcome.calls.causal_groups) for outcome in outcomes for groups in outcome.credible_sets
    )


def count_covered_traits(outcomes: Sequence[Outcome]) -> Proportion:
    """Count the traits whose causal variants are all in credible sets."""
    return Proportion.from_events(
        outcome.calls.causal_groups <= set().union(*outcome.credible_sets) for outcome in outcomes
    )


def count_detected_genes(outcomes: Sequence[Outcome], replicates: Sequence[Replicate]) -> Proportion:
    """Count the traits whose only causal gene is significant under some mask."""
    return Proportion.from_events(
        any(replicate.causal_variants[0] in outcome.calls.cohort.genes[name] for name in outcome.significant_regions)
        for outcome, replicate in zip(outcomes, replicates, strict=True)
    )


def sum_wrong_calls(calls: Sequence[Calls]) -> int:
    return sum(trait.wrong_count for trait in calls)


def collect_predictions(calls: Sequence[Calls]) -> list[Predictions]:
    return [trait.get_predictions(trait.pip_by_group) for trait in calls]
