"""Arrange one trait's joint model as the finemap, signals and priors tables. Nothing here computes a statistic."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rvsel.core.intervals import assign_clusters
from rvsel.finemapping.features import BASELINE_FEATURE
from rvsel.finemapping.joint import GroupAnswer, SignalAnswer
from rvsel.finemapping.priors import LearntPrior
from rvsel.postprocessing.cohort_effects import CohortEffects
from rvsel.postprocessing.fine_mapping import TraitFineMapping
from rvsel.postprocessing.flags import (
    DIFFERENTIAL_MISSINGNESS,
    OUTLIER_SAMPLE,
    SINGLE_COHORT,
    mark_differential_missingness,
    mark_single_cohort,
)
from rvsel.postprocessing.signal_counts import classify_frequency
from rvsel.store.columns.column import OutputTable
from rvsel.store.columns.registry import get_column
from rvsel.store.metadata import RunMetadata

MIN_REPORTED_PIP = 0.01

_COLUMN_NAMES = {
    OutputTable.FINEMAP: (
        *("trait", "locus", "variant", "id", "effect_allele", "maf", "carriers", "regions", "labels", "credible_set"),
        *("twin_group", "pip", "pip_variant", "prob_protective", "role", "beta_joint", "se_joint", "flag", "log10_bf"),
    ),
    OutputTable.SIGNALS: (
        *("trait", "locus", "signal", "lead_variant", "id", "effect_allele", "maf", "frequency_class", "direction"),
        *("pip", "p_value", "set_size", "credible_set", "regions"),
    ),
    OutputTable.PRIORS: (
        "trait",
        "feature",
        "level",
        "n_variants",
        "parameter",
        "enrichment",
        "lower",
        "upper",
        "used",
    ),
}
_META_ANALYSIS_COLUMN_NAMES = {
    OutputTable.FINEMAP: ("p_heterogeneity", "p_replication"),
    OutputTable.SIGNALS: ("p_heterogeneity", "p_replication", "flag"),
}
LOCUS_TABLES = tuple(_COLUMN_NAMES)

_DIRECTIONS = {1: "risk", -1: "protective"}
_SHIFT_PARAMETERS = ("causal_odds", "effect_size", "risk_odds")  # in the order of `PriorShifts`
_INTERVAL_Z = 1.959964

Row = dict[str, Any]


def make_locus_table(rows: list[Row], table: OutputTable, metadata: RunMetadata) -> pa.Table:
    """Return `rows` with the columns that `table` has in the run of `metadata`."""
    names = _COLUMN_NAMES[table] + (_META_ANALYSIS_COLUMN_NAMES.get(table, ()) if metadata.cohorts else ())
    return pa.Table.from_pylist(rows, pa.schema([(name, get_column(table, name).type) for name in names]))


class LocusTables:
    """The rows of the trait `trait_index`. `contigs` are those of the run, in its order."""

    def __init__(
        self,
        metadata: RunMetadata,
        trait_index: int,
        mapping: TraitFineMapping,
        *,
        contigs: Sequence[str],
        cohort_effects: CohortEffects | None,
    ) -> None:
        assert metadata.schema.flank is not None
        self._metadata = metadata
        self._trait_name = metadata.schema.traits[trait_index]
        self._mapping = mapping
        self._contig_indexes = {contig: index for index, contig in enumerate(contigs)}
        self._signals = sorted(
            mapping.fit.signals, key=lambda signal: self._locate_variant(signal.groups[0], signal.lead_member)
        )
        self._signal_numbers: dict[GroupAnswer, list[int]] = {}
        for number, signal in enumerate(self._signals, 1):
            for answer in signal.groups:
                self._signal_numbers.setdefault(answer, []).append(number)
        reported = [
            (answer, member)
            for answer in mapping.calls.answers
            if answer.pip >= MIN_REPORTED_PIP or answer in self._signal_numbers
            for member in range(len(answer.names))
        ]
        self._reported = sorted(reported, key=lambda pair: self._locate_variant(*pair))
        self._locus_by_name = self._name_loci(metadata.schema.flank)
        self._cohort_tests: dict[str, tuple[float, float]] = {}
        if cohort_effects is not None:
            tests = cohort_effects.get_tests(trait_index, pa.array(list(self._locus_by_name), pa.string()))
            self._cohort_tests = dict(zip(self._locus_by_name, zip(*tests, strict=True), strict=True))

    def build_table(self, table: OutputTable) -> pa.Table:
        if table is OutputTable.FINEMAP:
            rows = [self._describe_variant(answer, member) for answer, member in self._reported]
        elif table is OutputTable.SIGNALS:
            rows = [self._describe_signal(signal, number) for number, signal in enumerate(self._signals, 1)]
        else:
            rows = list(_describe_prior(self._mapping.fit.prior))
        return make_locus_table([{"trait": self._trait_name, **row} for row in rows], table, self._metadata)

    def _locate_variant(self, answer: GroupAnswer, member: int) -> tuple[int, int, str]:
        position = int(answer.variants.position[answer.indexes[member]])
        return self._contig_indexes.get(answer.get_contig(member), -1), position, answer.names[member]

    def _name_loci(self, flank: int) -> dict[str, str]:
        """A locus is a run of reported variants, none more than `flank` from the next."""
        if not self._reported:
            return {}
        contig, position, names = map(
            np.array, zip(*(self._locate_variant(*pair) for pair in self._reported), strict=True)
        )
        cluster = assign_clusters(contig, position, position, gap=flank)
        locus_by_name: dict[str, str] = {}
        for indexes in np.split(np.arange(len(names)), np.flatnonzero(np.diff(cluster)) + 1):
            answer, member = self._reported[indexes[0]]
            locus = f"{answer.get_contig(member)}:{position[indexes[0]]}-{position[indexes[-1]]}"
            locus_by_name |= dict.fromkeys(names[indexes].tolist(), locus)
        return locus_by_name

    def _list_regions(self, answer: GroupAnswer, member: int) -> list[str]:
        containing = answer.variants.regions[answer.indexes[member]].as_py()
        tested = self._mapping.facts.regions.get(answer.names[member], {})
        # A name may hold a comma, so `containing` is only used whole.
        return [containing] if containing else list(tested)

    def _describe_variant(self, answer: GroupAnswer, member: int, is_lead: bool = False) -> Row:
        calls = self._mapping.calls
        name = answer.names[member]
        group = calls.index_by_name[name]
        variants = answer.variants
        index = answer.indexes[member]
        log_p_heterogeneity, log_p_replication = self._cohort_tests.get(name, (math.nan, math.nan))
        flags = {
            DIFFERENTIAL_MISSINGNESS: mark_differential_missingness(self._mapping.facts.log_p_missing.get(name, 0.0)),
            OUTLIER_SAMPLE: variants.rests_on_outlier[index],
            SINGLE_COHORT: (is_lead or calls.is_selected[group]) and mark_single_cohort(log_p_replication),
        }
        variant_id = variants.id[index].as_py()
        return {
            "locus": self._locus_by_name[name],
            "variant": name,
            "id": None if variant_id == "." else variant_id,
            "effect_allele": variants.effect_allele[index].as_py(),
            "maf": variants.maf[index],
            "carriers": variants.carrier_count[index],
            "regions": ",".join(self._list_regions(answer, member)) or None,
            "labels": variants.labels[index].as_py(),
            "credible_set": ",".join(map(str, self._signal_numbers.get(answer, ()))) or None,
            "twin_group": answer.duplicate_group_name,
            "pip": answer.pip,
            "pip_variant": min(answer.variant_pip[member], answer.pip),
            "prob_protective": calls.effects.protective_probability[group],
            "role": _DIRECTIONS[calls.sign[group]] if calls.is_selected[group] else "none",
            "beta_joint": calls.effects.effect_mean[group],
            "se_joint": calls.effects.effect_sd[group],
            "flag": ",".join(flag for flag, is_set in flags.items() if is_set) or None,
            "log10_bf": calls.effects.log_bayes_factor[group] / math.log(10),
            "p_heterogeneity": None if math.isnan(log_p_heterogeneity) else log_p_heterogeneity,
            "p_replication": None if math.isnan(log_p_replication) else log_p_replication,
        }

    def _describe_signal(self, signal: SignalAnswer, number: int) -> Row:
        calls = self._mapping.calls
        lead = self._describe_variant(signal.groups[0], signal.lead_member, is_lead=True)
        members = [(answer, member) for answer in signal.groups for member in range(len(answer.names))]
        regions = dict.fromkeys(
            region for pair in members for text in self._list_regions(*pair) for region in text.split(",")
        )
        tested_names = [name for name in signal.groups[0].names if name in self._mapping.facts.log_p_single]
        return {
            **{name: lead[name] for name in ("locus", "id", "effect_allele", "maf", "pip")},
            **{name: lead[name] for name in _META_ANALYSIS_COLUMN_NAMES[OutputTable.SIGNALS]},
            "signal": str(number),
            "lead_variant": signal.lead_name,
            "frequency_class": classify_frequency(signal, self._metadata.max_maf),
            "direction": _DIRECTIONS[calls.sign[calls.index_by_name[signal.lead_name]]],
            "p_value": self._mapping.facts.log_p_single[tested_names[0]] if tested_names else signal.log_p,
            "set_size": len(members),
            "credible_set": ",".join(answer.names[member] for answer, member in members),
            "regions": ",".join(regions) or None,
        }


def _make_interval(log_estimate: float, standard_error: float) -> Row:
    half_width = _INTERVAL_Z * standard_error
    return {
        "enrichment": math.exp(log_estimate),
        "lower": math.exp(log_estimate - half_width),
        "upper": math.exp(log_estimate + half_width),
    }


def _describe_prior(prior: LearntPrior) -> Iterator[Row]:
    for axis, parameter, log_scale in ((0, "causal_odds", 0.0), (2, "effect_size", math.log(prior.effect_scale))):
        if (estimate := prior.architectures.describe_axis(axis)) is not None:
            interval = _make_interval(estimate[0] + log_scale, estimate[1])
            yield {
                "feature": BASELINE_FEATURE,
                "n_variants": prior.variant_count,
                "parameter": parameter,
                **interval,
                "used": "yes",
            }
    if (enrichment := prior.enrichment) is None:
        return
    for index, column in enumerate(prior.columns):
        for shift, parameter in enumerate(_SHIFT_PARAMETERS):
            yield {
                "feature": column.feature,
                "level": column.level,
                "n_variants": column.variant_count,
                "parameter": parameter,
                **_make_interval(enrichment.estimate[shift, index], enrichment.standard_error[shift, index]),
                "used": "yes" if enrichment.is_used[shift, index] else "no",
            }
