"""Give each variant one answer in all the rows that hold it, and derive those rows' selections from the answers.

A variant takes the joint model's answer if it has one. Otherwise it and its duplicates take that of the row with the
largest Bayes factor. Memory is bounded by the stored variants of one contig or one record.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.association.conditional import ConditionalTests
from rvsel.core.arrays import Floats, Ints, encode_dictionary, to_floats, to_ints
from rvsel.core.grouping import mark_run_starts
from rvsel.finemapping.region_model import Region
from rvsel.methods.forward import describe_auto_selection
from rvsel.postprocessing.calls import TraitCalls
from rvsel.postprocessing.joint_model import TraitFit
from rvsel.postprocessing.patches import PatchCollector, Patches
from rvsel.selection.by_posterior import order_selection
from rvsel.selection.forward import ForwardPath
from rvsel.store.file import StoreReader
from rvsel.store.rows import StoredRows
from rvsel.store.schema import NESTED_VARIANTS, StoredTable

_REGION_COLUMNS = ("trait", "rule", "region", "log_bayes_factor", "explained_by", NESTED_VARIANTS)
_COPIED_COLUMNS = ("pip", "protective", "log10_bf", "data_sign")


@dataclass
class RowFacts:
    """What the stored rows add to one trait's answers. A key is a variant's name."""

    regions: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # as an ordered set
    log_p_missing: dict[str, float] = field(default_factory=dict)
    log_p_single: dict[str, float] = field(default_factory=dict)
    selected_row_count: int = 0  # of the first rule, if the joint model selects under it


@dataclass(frozen=True, kw_only=True)
class Reconciliation:
    row_patches: Patches  # indexed among all stored rows
    variant_patches: Patches  # indexed among the variants of all stored rows
    facts: list[RowFacts]  # by trait


def reconcile_rows(
    store: StoreReader, fits: list[TraitFit], calls: list[TraitCalls], association_probability: Floats
) -> Reconciliation:
    """`fits` and `calls` are by trait. `association_probability` is that of each stored row on its own."""
    reconciler = _Reconciler(store, fits, calls, association_probability)
    first_row = 0
    first_variant = 0
    for rows in _iterate_contigs(store):
        if len(rows.variant_row):
            reconciler.add_contig(rows, first_row, first_variant)
        reconciler.rename_signals(rows, first_row)
        first_row += rows.row_count
        first_variant += len(rows.variant_row)
    return reconciler.build_result()


def _iterate_contigs(store: StoreReader) -> Iterator[StoredRows]:
    for _, records in groupby(store.read_tables(StoredTable.ROWS, _REGION_COLUMNS), lambda pair: pair[0].contig):
        yield StoredRows(pa.concat_tables(rows for _, rows in records))


def _find_components(node: Ints, representative: Ints) -> Ints:
    """Return for each entry the smallest node connected to its own. An entry is connected to its representative."""
    label = np.arange(node.max() + 1)
    left = node[node != node[representative]]
    right = node[representative][node != node[representative]]
    while (label[left] != label[right]).any():
        smaller = np.minimum(label[left], label[right])
        np.minimum.at(label, left, smaller)
        np.minimum.at(label, right, smaller)
        label = label[label]
    return label[node]


class _Reconciler:
    def __init__(
        self, store: StoreReader, fits: list[TraitFit], calls: list[TraitCalls], association_probability: Floats
    ) -> None:
        self._rules = store.metadata.schema.rules
        self._fits = fits
        self._calls = calls
        self._association_probability = association_probability
        self._rows = PatchCollector()
        self._variants = PatchCollector()
        self._facts = [RowFacts() for _ in fits]
        self._lead_by_name = [
            {
                name: signal.lead_name
                for signal in reversed(fit.joint.signals)
                for answer in signal.groups
                for name in answer.names
            }
            for fit in fits
        ]

    def build_result(self) -> Reconciliation:
        return Reconciliation(
            row_patches=self._rows.build_patches(), variant_patches=self._variants.build_patches(), facts=self._facts
        )

    def rename_signals(self, rows: StoredRows, first_row: int) -> None:
        """The pass names a signal by its lead under the default prior, which need not be its final lead."""
        indexes = np.flatnonzero(rows.regions["explained_by"].is_valid().to_numpy(zero_copy_only=False))
        traits = rows.regions["trait"].take(indexes).to_pylist()
        texts = [
            ",".join(dict.fromkeys(self._lead_by_name[trait].get(name, name) for name in text.split(",")))
            for trait, text in zip(traits, rows.regions["explained_by"].take(indexes).to_pylist(), strict=True)
        ]
        self._rows.add_values(indexes + first_row, {"explained_by": pa.array(texts, pa.string())})

    def add_contig(self, rows: StoredRows, first_row: int, first_variant: int) -> None:
        trait = to_ints(rows.regions["trait"])[rows.variant_row]
        name_code, names = encode_dictionary(rows.variants["variant"])
        node_keys, node = np.unique(trait * len(names) + name_code, return_inverse=True)
        answer = self._locate_answers(node_keys, names)[node]
        component = _find_components(node, rows.representative)

        # The source of a component is its first entry with an answer, or else one of its best row.
        log_bayes_factor = to_floats(rows.regions["log_bayes_factor"])[rows.variant_row].round(6)
        order = np.lexsort((-log_bayes_factor, answer < 0, component))
        sources = order[mark_run_starts(component[order])]
        source = sources[np.searchsorted(component[sources], component)]
        answer = np.where(answer < 0, answer[source], answer)

        pip = self._copy_from_best_rows(rows, first_row, first_variant, np.flatnonzero(answer < 0), source, component)
        for trait_index in np.unique(trait[answer >= 0]).tolist():
            entries = np.flatnonzero((answer >= 0) & (trait == trait_index))
            pip[entries] = self._calls[trait_index].effects.pip[answer[entries]]
            self._copy_answers(rows, first_variant, trait_index, entries, answer[entries])
        self._finish_rows(rows, first_row, first_variant, answer, pip)

    def _locate_answers(self, node_keys: Ints, names: pa.Array) -> Ints:
        """Return the index among its trait's answers of each of the ascending `node_keys`, or -1."""
        pairs = [(index, name) for index, calls in enumerate(self._calls) for name in calls.index_by_name]
        name_code = to_ints(pc.index_in(pa.array([name for _, name in pairs], pa.string()), names))
        keys = np.array([index for index, _ in pairs], np.int64) * len(names) + name_code
        node = np.minimum(np.searchsorted(node_keys, keys), len(node_keys) - 1)
        answer = np.full(len(node_keys), -1)
        for pair in np.flatnonzero((name_code >= 0) & (node_keys[node] == keys)).tolist():
            trait, name = pairs[pair]
            answer[node[pair]] = self._calls[trait].index_by_name[name]
        return answer

    def _copy_from_best_rows(
        self, rows: StoredRows, first_row: int, first_variant: int, entries: Ints, source: Ints, component: Ints
    ) -> Floats:
        """Patch `entries` where their source is in another row, and return every entry's `pip`."""
        values = {name: to_floats(rows.variants[name]) for name in _COPIED_COLUMNS}
        for name in ("pip", "protective"):
            values[name] = values[name] * self._association_probability[first_row + rows.variant_row]
        moved = entries[rows.variant_row[source[entries]] != rows.variant_row[entries]]
        self._variants.add_values(
            first_variant + moved, {name: column[source[moved]] for name, column in values.items()}
        )

        # A group that spans several rows is named by its first entry, which is that of its first variant.
        spanning = entries[np.isin(component[entries], component[moved])]
        _, first, group = np.unique(component[spanning], return_index=True, return_inverse=True)
        names = rows.variants["variant"].take(spanning)
        group_names = names.take(first[group])
        has_duplicate = np.bincount(group, to_ints(pc.not_equal(names, group_names).cast(pa.int8())))[group] > 0
        self._variants.add_values(
            first_variant + spanning, {"twin_group": pc.if_else(pa.array(has_duplicate), group_names, None)}
        )
        return values["pip"][source]

    def _copy_answers(self, rows: StoredRows, first_variant: int, trait: int, entries: Ints, answers: Ints) -> None:
        calls = self._calls[trait]
        group_names = pa.array([answer.duplicate_group_name for answer in calls.answers], pa.string())
        values = {
            "pip": calls.effects.pip[answers],
            "protective": calls.effects.protective_probability[answers],
            "log10_bf": calls.log10_bayes_factor[answers],
            "data_sign": np.sign(calls.effects.conditional_score[answers]),
            "twin_group": group_names.take(answers),
        }
        self._variants.add_values(first_variant + entries, values)
        facts = self._facts[trait]
        names = rows.variants["variant"].take(entries).to_pylist()
        for name, region in zip(names, rows.regions["region"].take(rows.variant_row[entries]).to_pylist(), strict=True):
            facts.regions[name][region] = None
        facts.log_p_missing.update(zip(names, to_floats(rows.variants["log_p_missing"])[entries], strict=True))
        facts.log_p_single.update(zip(names, to_floats(rows.variants["log_p_single"])[entries], strict=True))

    def _finish_rows(self, rows: StoredRows, first_row: int, first_variant: int, answer: Ints, pip: Floats) -> None:
        """Patch each row's probability of association and, under a rule that follows the model, its selection."""
        offsets = np.searchsorted(rows.variant_row, np.arange(rows.row_count + 1))
        probability = self._association_probability[first_row : first_row + rows.row_count].copy()
        np.fmax.at(probability, rows.variant_row, pip)
        traits = rows.regions["trait"].to_numpy()
        rules = rows.regions["rule"].to_numpy()
        # A variant that the outside signals explain completely is no candidate of its row, even if it has an answer.
        is_candidate = rows.is_representative & ~np.isnan(to_floats(rows.variants["pip"]))
        for row in np.unique(rows.variant_row[answer >= 0]).tolist():
            fit = self._fits[traits[row]]
            calls = self._calls[traits[row]]
            entries = np.arange(offsets[row], offsets[row + 1])
            groups = entries[is_candidate[entries]]
            first_rule_row = first_row + row - int(rules[row])
            linked_pip = sum(
                pip[entry] for entry in groups if answer[entry] >= 0 and calls.answers[answer[entry]].is_linked
            )
            fitted_probability = fit.joint.association_probability.get(first_rule_row, probability[row])
            probability[row] = min(max(fitted_probability, linked_pip, pip[groups].max(initial=0)), 1.0)
            if isinstance(self._rules[rules[row]], str):
                is_selected = (answer[groups] >= 0) & calls.is_selected[answer[groups]]
                if is_selected.any():
                    self._facts[traits[row]].selected_row_count += int(rules[row] == 0)
                    selection = _RowSelection(rows, groups, pip[groups], is_selected, calls.sign[answer[groups]])
                    self._patch_selection(selection, fit.regions.get(first_rule_row), first_row + row, first_variant)
        changed = np.flatnonzero(probability != self._association_probability[first_row : first_row + rows.row_count])
        changed = changed[~np.isnan(probability[changed])]
        self._rows.add_values(first_row + changed, {"prob_associated": probability[changed]})

    def _patch_selection(self, selection: "_RowSelection", region: Region | None, row: int, first_variant: int) -> None:
        rows = selection.rows
        path = selection.read_path()
        selected = order_selection(path, selection.pip, selection.is_selected)
        values = {"step": np.arange(1.0, len(selected) + 1), "sign": selection.sign[selected]}
        if region is not None:
            statistics = region.statistics.selection
            tests = ConditionalTests(
                scores=statistics.scores,
                covariance=statistics.covariance,
                weights=statistics.weights,
                first_duplicate=np.arange(len(statistics.scores)),
                log_p_shrinkage=statistics.log_p_shrinkage,
            )
            values |= tests.test_selection(selected)._asdict()
            if "auto" in self._rules:
                described = describe_auto_selection(
                    statistics.search, statistics.indicator_scores, path, selected, selection.sign[selected]
                )
                region_values = {name: np.array([value]) for name, value in described.region_values.items()}
                self._rows.add_values(np.array([row]), region_values)
        representatives = selection.groups[selected]
        first = np.searchsorted(rows.variant_row, rows.variant_row[representatives[0]])
        stop = np.searchsorted(rows.variant_row, rows.variant_row[representatives[0]], "right")
        entries, rank = np.nonzero(rows.representative[first:stop, None] == representatives)
        self._variants.add_values(
            first_variant + first + entries, {name: column[rank] for name, column in values.items()}
        )


@dataclass(frozen=True)
class _RowSelection:
    """One row's candidates. `groups` are their entries in `rows`, and the other arrays have an entry for each."""

    rows: StoredRows
    groups: Ints
    pip: Floats
    is_selected: np.ndarray
    sign: Ints

    def read_path(self) -> ForwardPath:
        signed_step = np.nan_to_num(to_floats(self.rows.variants["path_step"].take(self.groups))).astype(np.int64)
        on_path = np.flatnonzero(signed_step)
        on_path = on_path[np.argsort(np.abs(signed_step[on_path]))]
        score = to_floats(self.rows.variants["path_score"].take(self.groups))[on_path]
        return ForwardPath(variant=on_path, sign=np.sign(signed_step[on_path]), score=score)
