"""One trait's joint model: a single answer for each variant, from loci and regions that overlap."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.finemapping.locus_model import LocusFit, RegionIndex, fit_locus, limit_prior_odds
from rvsel.finemapping.priors import FeatureSource, LearntPrior, make_region_models
from rvsel.finemapping.region_model import Region, RegionModel
from rvsel.finemapping.signals import CREDIBLE_LEVEL
from rvsel.finemapping.statistics import FitVariants, LocusStatistics, join_fit_variants, take_fit_variants
from rvsel.selection.bayes.summary import EffectSummary

# The prior odds of a signal at a variant are the trait's number of signals, plus this, over the number of variants.
_PRIOR_SIGNAL_COUNT = 0.5
_MAX_INDEPENDENT_VARIANT_COUNT = 10_000_000
_MAX_LOG_BAYES_FACTOR = 600.0
# A variant that is probable mainly because its region has many causal variants is not a signal of its own.
_MIN_SIGNAL_LOG_BAYES_FACTOR = math.log(100)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupAnswer:
    """The posterior of one duplicate group: entry `group` of `effects`."""

    variants: FitVariants  # of the fit that gave the answer
    indexes: list[int]  # into `variants`, of the group's variants
    names: list[str]
    variant_pip: Floats  # each one's part of the group's probability
    effects: EffectSummary
    group: int
    effect_scale: float
    region_size: int  # the number of its variants in the region that gave its prior, or 1
    is_linked: bool

    @property
    def pip(self) -> float:
        return float(self.effects.pip[self.group])

    @property
    def duplicate_group_name(self) -> str | None:
        return self.names[0] if len(self.names) > 1 else None

    def get_contig(self, member: int) -> str:
        return self.names[member].partition(f":{self.variants.position[self.indexes[member]]}:")[0]


@dataclass(frozen=True)
class SignalAnswer:
    groups: list[GroupAnswer]  # the credible set, by descending probability
    probability: float
    log_p: float | None  # of the lead's single-variant test; None for an unlinked variant

    @property
    def lead_member(self) -> int:
        """The index of the most probable variant within the first group."""
        return int(np.argmax(self.groups[0].variant_pip.round(9)))

    @property
    def lead_name(self) -> str:
        return self.groups[0].names[self.lead_member]


@dataclass(kw_only=True)
class JointFit:
    prior: LearntPrior
    answers: dict[str, GroupAnswer] = field(default_factory=dict)  # by variant name
    signals: list[SignalAnswer] = field(default_factory=list)
    association_probability: dict[int, float] = field(default_factory=dict)  # by stored row

    def add_answer(self, answer: GroupAnswer) -> None:
        """A group keeps its first answer."""
        if any(name in self.answers for name in answer.names):
            self.join_duplicates(answer.variants, answer.indexes, answer.names)
        else:
            self.answers |= dict.fromkeys(answer.names, answer)

    def join_duplicates(self, variants: FitVariants, indexes: list[int], names: list[str]) -> None:
        """Give one answer to the duplicates `indexes`, of which each earlier fit may have seen only those nearby."""
        earlier = list(dict.fromkeys(self.answers[name] for name in names if name in self.answers))
        new_indexes = [index for index, name in zip(indexes, names, strict=True) if name not in self.answers]
        if len(earlier) == 1 and not new_indexes:
            return
        best = max(earlier, key=lambda answer: round(answer.pip, 9))
        parts = [(answer.variants, answer.indexes) for answer in earlier] + [(variants, new_indexes)]
        joined, order = join_fit_variants([take_fit_variants(part, np.array(rows, np.int64)) for part, rows in parts])
        # Each variant keeps its weight relative to the others of its earlier answer.
        weights = [(answer.variant_pip + 1e-300) / (answer.variant_pip.mean() + 1e-300) for answer in earlier]
        weight = np.concatenate([*weights, np.ones(len(new_indexes))])[order]
        answer = replace(
            best,
            variants=joined,
            indexes=list(range(len(order))),
            names=joined.name.to_pylist(),
            variant_pip=best.pip * weight / weight.sum(),
        )
        self.answers |= dict.fromkeys(answer.names, answer)
        signals = (
            replace(signal, groups=list(dict.fromkeys(answer if old in earlier else old for old in signal.groups)))
            if any(old in earlier for old in signal.groups)
            else signal
            for signal in self.signals
        )
        signal_by_lead: dict[GroupAnswer, SignalAnswer] = {}
        for signal in signals:
            signal_by_lead.setdefault(signal.groups[0], signal)
        self.signals = list(signal_by_lead.values())


def fit_joint_model(
    regions: list[Region], loci: list[LocusStatistics], source: FeatureSource, variant_count: int
) -> JointFit:
    """Fit one trait.

    Parameters
    ----------
    regions
        The rows that may be associated, or that hold a linked variant, in genomic order.
    loci
        In genomic order. Adjacent ones overlap.
    source
        The variants' features.
    variant_count
        The number of variants in the whole run.
    """
    loci = sorted(loci, key=_compute_locus_priority)
    linked_groups = {
        name: (locus, group)
        for locus in reversed(loci)
        for name, group in zip(locus.variants.name.to_pylist(), locus.variants.group.tolist(), strict=True)
    }
    models, prior = make_region_models(regions, linked_groups, source)
    models.sort(key=lambda model: -round(model.log_bayes_factor, 6))
    regions_by_variant = defaultdict(list)
    for model in models:
        for member, name in enumerate(model.region.member_names):
            regions_by_variant[name].append((model, member))

    background_odds = _estimate_background_odds(loci, variant_count)
    fit = JointFit(prior=prior)
    linked_probability = _fit_loci(fit, loci, background_odds, regions_by_variant)
    for model in models:
        _fit_region(fit, model, linked_probability.get(model), background_odds)
    return fit


def _mark_core_groups(locus: LocusStatistics) -> np.ndarray:
    variants = locus.variants
    return np.bincount(variants.group, (locus.start <= variants.position) & (variants.position <= locus.end)) > 0


def _compute_locus_priority(locus: LocusStatistics) -> float:
    """Where tiles overlap, the one that holds the stronger signals gives the answers."""
    return round(float(locus.log_p[_mark_core_groups(locus)].min(initial=0)), 6)


def _estimate_background_odds(loci: list[LocusStatistics], variant_count: int) -> float:
    signal_count = 0.0
    for locus in loci:
        variants = locus.variants
        variant_pip = (locus.default_pip / np.bincount(variants.group))[variants.group]
        signal_count += variant_pip[(locus.start <= variants.position) & (variants.position <= locus.end)].sum()
    variant_count = max(
        [min(variant_count, _MAX_INDEPENDENT_VARIANT_COUNT), *(locus.candidate_count for locus in loci)]
    )
    return (signal_count + _PRIOR_SIGNAL_COUNT) / (variant_count + 1)


def list_indexes_by_group(variants: FitVariants) -> list[list[int]]:
    indexes_by_group: list[list[int]] = [[] for _ in range(variants.group.max() + 1)]
    for index, group in enumerate(variants.group.tolist()):
        indexes_by_group[group].append(index)
    return indexes_by_group


def _fit_loci(
    fit: JointFit, loci: list[LocusStatistics], background_odds: float, regions_by_variant: RegionIndex
) -> dict[RegionModel, Floats]:
    """Add the linked variants and their signals. Return each region's `LocusFit.architecture_probability`."""
    linked_probability: dict[RegionModel, Floats] = {}
    flank_answers = []
    names_in_signals: set[str] = set()
    for locus in loci:
        locus_fit = fit_locus(locus, background_odds, regions_by_variant)
        linked_probability = locus_fit.architecture_probability | linked_probability
        answers = _make_linked_answers(locus, locus_fit, regions_by_variant)
        is_core = _mark_core_groups(locus)
        for signal in locus_fit.find_signals(CREDIBLE_LEVEL):
            groups = [answers[group] for group in signal.credible_groups]
            if is_core[signal.credible_groups].any() and names_in_signals.isdisjoint(groups[0].names):
                for answer in groups:
                    fit.add_answer(answer)
                    names_in_signals.update(answer.names)
                groups = list(dict.fromkeys(fit.answers.get(answer.names[0], answer) for answer in groups))
                fit.signals.append(SignalAnswer(groups, signal.probability, float(locus.log_p[signal.lead_group])))
        for answer in answers:
            if is_core[answer.group]:
                fit.add_answer(answer)
            else:
                flank_answers.append(answer)
    for answer in flank_answers:
        fit.add_answer(answer)
    return linked_probability


def _make_linked_answers(locus: LocusStatistics, fit: LocusFit, regions_by_variant: RegionIndex) -> list[GroupAnswer]:
    names = locus.variants.name.to_pylist()
    return [
        GroupAnswer(
            variants=locus.variants,
            indexes=indexes,
            names=[names[index] for index in indexes],
            variant_pip=fit.variant_pip[indexes],
            effects=fit.posterior.effects,
            group=group,
            effect_scale=locus.effect_scale,
            region_size=max(1, sum(names[index] in regions_by_variant for index in indexes)),
            is_linked=True,
        )
        for group, indexes in enumerate(list_indexes_by_group(locus.variants))
    ]


def _fit_region(fit: JointFit, model: RegionModel, linked_probability: Floats | None, background_odds: float) -> None:
    """Add the region's unlinked groups that no better region has answered."""
    region = model.region
    prior_odds = limit_prior_odds(model, background_odds) if model.is_linked.any() else region.prior_odds
    effects, probability = model.fit_unlinked_groups(linked_probability, prior_odds)
    fit.association_probability[region.row] = probability

    variants = region.statistics.variants
    names = variants.name.to_pylist()
    indexes_by_group = list_indexes_by_group(variants)
    for group in np.flatnonzero(model.is_linked).tolist():
        fit.join_duplicates(variants, indexes_by_group[group], [names[index] for index in indexes_by_group[group]])
    member_fraction = np.zeros(len(names))
    member_fraction[region.members] = np.exp(model.shifts.log_odds) / model.group_weights[region.member_groups]
    for unlinked_index, group in enumerate(np.flatnonzero(~model.is_linked).tolist()):
        indexes = indexes_by_group[group]
        pip = effects.pip[unlinked_index]
        # A duplicate outside the region has the same Bayes factor, and the prior odds of a variant on its own.
        outside_odds = background_odds * np.exp(min(effects.log_bayes_factor[unlinked_index], _MAX_LOG_BAYES_FACTOR))
        weights = np.where(variants.is_member[indexes], member_fraction[indexes] * pip, outside_odds * (1 - pip))
        answer = GroupAnswer(
            variants=variants,
            indexes=indexes,
            names=[names[index] for index in indexes],
            variant_pip=pip * weights / max(weights.sum(), 1e-300),
            effects=effects,
            group=unlinked_index,
            effect_scale=region.statistics.effect_scale,
            region_size=int(region.group_sizes[group]),
            is_linked=False,
        )
        earlier = fit.answers.get(answer.names[0])
        if earlier is not None and not earlier.is_linked and earlier.names == answer.names:
            _share_probability(earlier, answer)
        fit.add_answer(answer)
        is_evident = effects.log_bayes_factor[unlinked_index] > _MIN_SIGNAL_LOG_BAYES_FACTOR
        if pip >= CREDIBLE_LEVEL and is_evident and fit.answers.get(answer.names[0]) is answer:
            fit.signals.append(SignalAnswer([answer], float(pip), None))


def _share_probability(earlier: GroupAnswer, later: GroupAnswer) -> None:
    """Divide the `earlier` answer's probability with duplicates that are members of only the later region."""
    is_new_member = later.variants.is_member[later.indexes] & ~earlier.variants.is_member[earlier.indexes]
    weights = np.where(is_new_member, np.maximum(later.variant_pip, earlier.variant_pip), earlier.variant_pip)
    earlier.variant_pip[:] = earlier.pip * weights / max(weights.sum(), 1e-300)
