"""Analyse one batch of regions, and return its rows in their stored form."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.association.base import RegionContext, RegionTooLargeError
from rvsel.core.arrays import Bools, Ints
from rvsel.core.grouping import compute_offsets, expand_ranges
from rvsel.engine.batch_loci import BatchLoci
from rvsel.engine.cell_sizes import add_cell_sizes
from rvsel.engine.conditioned_models import Lead
from rvsel.engine.config import BatchConfig
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.outside_signals import Conditioning
from rvsel.engine.screen import NUMERICAL_ERRORS, BatchScreen, ScreenedRegion, ScreenResult
from rvsel.engine.variant_table import RegionVariantValues, build_variant_table, compute_variant_values
from rvsel.engine.window import take_texts
from rvsel.finemapping.statistics import RegionStatistics
from rvsel.methods.base import MethodResult
from rvsel.scores.calibrator import MAX_CALIBRATED_LOG_P
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.selection.bayes.posterior import Posterior
from rvsel.selection.by_posterior import MIN_SELECTED_PIP
from rvsel.store.nested import encode_tuples
from rvsel.store.schema import NESTED_STATISTICS, NESTED_VARIANTS, RegionStatus, make_stored_column
from rvsel.streaming.events import RegionBatch

log = logging.getLogger(__name__)

# Below this, a region's variants are improbable in a scan, where few regions are associated.
_MIN_STORED_LOG_BAYES_FACTOR = 1.0

_Cell = tuple[int, int]


def analyse_batch(batch: RegionBatch, config: BatchConfig, loci: BatchLoci | None = None) -> pa.Table:
    """Return a stored row for each row of `batch`, trait and rule, with its variants nested in it.

    Without `loci`, each region is analysed alone.
    """
    rows = _BatchAnalysis(batch, config, loci).run_analysis()
    models = [trait.scorer.model for trait in config.traits if isinstance(trait.scorer, GenotypeScorer)]
    return add_cell_sizes(rows, batch, models, len(config.method.rules)) if models else rows


class _BatchAnalysis:
    """The result arrays are batch rows by traits by rules."""

    def __init__(self, batch: RegionBatch, config: BatchConfig, loci: BatchLoci | None) -> None:
        method = config.method
        self._loci = loci
        self._batch = batch
        self._config = config
        self._screen = BatchScreen(batch, config.seed, config.screen_rule)
        self._shape = (len(batch), len(config.traits), len(method.rules))
        initial_status = RegionStatus.SCREENED_OUT if method.needs_statistics else RegionStatus.TESTED
        self._status = np.full(self._shape, initial_status, np.int8)
        self._status[~self._screen.is_testable] = RegionStatus.TOO_LARGE
        self._status[self._screen.variant_counts == 0] = RegionStatus.NO_VARIANTS
        column_names = ("log_p_skat", "log_bayes_factor", *method.region_columns)
        if loci is not None:
            column_names += ("log_p_conditional_skat",)
        self._columns = {name: np.full(self._shape, np.nan) for name in column_names}
        for rule_index, rule in enumerate(method.rules):
            for name, value in method.get_rule_values(rule).items():
                self._columns[name][:, :, rule_index] = value
        self._burden_score = np.full(self._shape[:2], np.nan)
        self._burden_variance = np.full(self._shape[:2], np.nan)
        # By row and trait index.
        self._variant_rows: dict[_Cell, list[RegionVariantValues]] = {}
        self._statistics: dict[_Cell, RegionStatistics] = {}
        self._explained_by: dict[_Cell, str] = {}

    def run_analysis(self) -> pa.Table:
        initial = self._screen_batch()
        is_pending = self._mark_pending(initial, self._config.traits) & self._screen.is_testable[:, None]
        for trait_index, trait in enumerate(self._config.traits):
            for conditioning in self._loci.find_conditioning(trait, self._screen.regions) if self._loci else ():
                self._analyse_conditioned_rows(trait_index, conditioning, initial)
                is_pending[conditioning.rows, trait_index] = False
        for row, trait_index in np.argwhere(is_pending).tolist():
            with self._record_failure(row, trait_index):
                screened = self._screen_marginally(row, trait_index, initial)
                if screened.result.passes:
                    self._run_method(row, trait_index, screened, marginal=screened, leads=())
        if self._config.screen_rule.reports_burden:
            self._record_burden_effects()
        return self._build_stored_rows()

    def _screen_batch(self) -> ScreenResult | None:
        """Return None if the batch kernel would only compute each covariance twice."""
        rule = self._config.screen_rule
        if self._config.method.needs_statistics and rule.log_threshold == math.inf and not rule.needs_burdens:
            return None
        result = self._screen.screen_rows([trait.scorer for trait in self._config.traits])
        self._record_screen(slice(None), slice(None), result)
        return result

    def _mark_pending(self, result: ScreenResult | None, traits: list[FittedTrait]) -> Bools:
        """Mark the cells that need their statistics: to complete the screen, or because they may pass it."""
        if result is None:
            return np.ones(self._shape[:2], bool)
        return ~_mark_final(result, traits) | (result.passes & self._config.method.needs_statistics)

    @contextmanager
    def _record_failure(self, row: int, trait_index: int) -> Iterator[None]:
        try:
            yield
        except RegionTooLargeError:
            self._status[row, trait_index] = RegionStatus.TOO_LARGE
        except NUMERICAL_ERRORS as error:
            trait_name = self._config.traits[trait_index].name
            log.warning("Region %s failed for %s: %s", self._batch.name[row], trait_name, error)
            self._status[row, trait_index] = RegionStatus.FAILED

    def _analyse_conditioned_rows(
        self, trait_index: int, conditioning: Conditioning, initial: ScreenResult | None
    ) -> None:
        assert self._loci is not None
        trait = self._config.traits[trait_index]
        cells = ((row, trait_index) for row in conditioning.rows.tolist())
        self._explained_by.update(zip(cells, conditioning.explained_by, strict=True))
        rows = conditioning.rows[self._screen.is_testable[conditioning.rows]]
        scorer = self._loci.models.get_scorer(trait.scorer, conditioning.leads)
        conditional = self._screen.screen_rows([scorer], rows)
        self._record_conditional_screen(rows, trait_index, conditional.get_cell(slice(None), 0))
        is_pending = self._mark_pending(conditional, [trait])[:, 0]
        is_marginal_pending = np.ones(len(rows), bool)
        if initial is not None:
            is_marginal_pending = ~_mark_final(initial.get_cell(rows, trait_index), [trait])
            self._status[rows[initial.passes[rows, trait_index]], trait_index] = RegionStatus.EXPLAINED
        for index in np.flatnonzero(is_pending | is_marginal_pending).tolist():
            row = int(rows[index])
            with self._record_failure(row, trait_index):
                result = conditional.get_cell(index, 0)
                if is_pending[index]:
                    screened = self._screen.screen_region(row, scorer, trait.name, initial=result)
                    result = screened.result
                if result.passes or is_marginal_pending[index]:
                    marginal = self._screen_marginally(row, trait_index, initial)
                    status = RegionStatus.EXPLAINED if marginal.result.passes else RegionStatus.SCREENED_OUT
                    self._status[row, trait_index] = status
                self._record_conditional_screen(row, trait_index, result)
                if result.passes:
                    self._run_method(row, trait_index, screened, marginal=marginal, leads=conditioning.leads)

    def _screen_marginally(self, row: int, trait_index: int, initial: ScreenResult | None) -> ScreenedRegion:
        trait = self._config.traits[trait_index]
        cell = None if initial is None else initial.get_cell(row, trait_index)
        screened = self._screen.screen_region(row, trait.scorer, trait.name, initial=cell)
        self._record_screen(row, trait_index, screened.result)
        return screened

    def _record_screen(self, rows: int | slice, traits: int | slice, result: ScreenResult) -> None:
        self._columns["log_p_skat"][rows, traits] = result.log_p_skat[..., None]
        self._record_conditional_screen(rows, traits, result)
        if "log_p_burden" in self._columns:
            self._columns["log_p_burden"][rows, traits] = result.log_p_burden[..., None]
            self._burden_score[rows, traits] = result.burden_score
            self._burden_variance[rows, traits] = result.burden_variance

    def _record_conditional_screen(self, rows: int | slice | Ints, traits: int | slice, result: ScreenResult) -> None:
        """Record the p-values that are given the outside signals, if there are any."""
        if self._config.method.primary_p_column == "log_p_region":
            self._columns["log_p_region"][rows, traits] = result.log_p_combined[..., None]
        if self._loci is not None:
            self._columns["log_p_conditional_skat"][rows, traits] = result.log_p_skat[..., None]

    def _record_burden_effects(self) -> None:
        for index, trait in enumerate(self._config.traits):
            effect, standard_error = self._screen.estimate_burden_effects(
                trait.scorer, self._burden_score[:, index], self._burden_variance[:, index]
            )
            self._columns["beta_burden"][:, index] = effect[:, None]
            self._columns["se_burden"][:, index] = standard_error[:, None]

    def _run_method(
        self, row: int, trait_index: int, screened: ScreenedRegion, *, marginal: ScreenedRegion, leads: tuple[Lead, ...]
    ) -> None:
        """`screened` is given the outside signals `leads`, and `marginal` is not."""
        method = self._config.method
        statistics = screened.statistics
        if method.selects_variants and len(statistics.variants.candidate_indexes) == 0:
            self._status[row, trait_index] = RegionStatus.NONE_SELECTED
            return
        if method.needs_indicators:
            statistics = screened.calibrator.add_candidate_indicators(statistics)
        context = RegionContext(screened.seed, screened.log_p_skat, self._config.sparsity)
        result = method.analyse_region(statistics, screened.calibrator, context)
        if any(map(math.isnan, result.region_values.values())):
            raise FloatingPointError("a p-value did not converge")
        if method.selects_variants:
            assert result.posterior is not None
            if self._loci is not None and _needs_refit(result.posterior):
                self._statistics[row, trait_index] = self._loci.collect_statistics(
                    row,
                    self._config.traits[trait_index],
                    replace(screened, statistics=statistics),
                    leads,
                    result.search,
                )
            self._record_selections(row, trait_index, screened, marginal, result)
        else:
            self._status[row, trait_index] = RegionStatus.TOO_LARGE if result.is_partial else RegionStatus.TESTED
        for name, value in result.region_values.items():
            self._columns[name][row, trait_index] = value

    def _record_selections(
        self, row: int, trait_index: int, screened: ScreenedRegion, marginal: ScreenedRegion, result: MethodResult
    ) -> None:
        assert result.posterior is not None
        self._variant_rows[row, trait_index] = compute_variant_values(
            screened,
            result,
            marginal=marginal,
            members=self._screen.get_members(row),
            is_provisional=self._config.method.has_provisional_selection,
        )
        self._columns["log_bayes_factor"][row, trait_index] = result.posterior.log_bayes_factor
        for rule_index, selection in enumerate(result.selections):
            cell = (row, trait_index, rule_index)
            self._status[cell] = RegionStatus.SELECTED if len(selection.variant) else RegionStatus.NONE_SELECTED
            for name, value in selection.region_values.items():
                self._columns[name][cell] = value

    def _build_stored_rows(self) -> pa.Table:
        batch = self._batch
        config = self._config
        row, trait_index, rule_index = np.indices(self._shape, np.int32).reshape(3, -1)
        cells = sorted(self._variant_rows)
        variants = build_variant_table(
            batch.variants,
            [values for cell in cells for values in self._variant_rows[cell]],
            config.method.candidate_columns,
            config.sample_ids,
            locus_columns={} if self._loci is None else self._collect_locus_columns(self._loci, cells),
        )
        variant_counts = np.zeros(self._shape, np.int64)
        for cell in cells:
            variant_counts[cell] = self._screen.variant_counts[cell[0]]
        variant_offsets = compute_offsets(variant_counts.ravel()).astype(np.int32)
        columns = {
            "trait": np.array([trait.index for trait in config.traits], np.int32)[trait_index],
            "region": batch.name.take(row),
            "mask": pc.index_in(batch.mask, config.mask_names).take(row),
            "rule": rule_index,
            "start": batch.start[row],
            "end": batch.end[row],
            "n_variants": self._screen.variant_counts[row].astype(np.int32),
            "status": self._status.ravel(),
            NESTED_VARIANTS: pa.ListArray.from_arrays(variant_offsets, variants),
        }
        for name, values in self._columns.items():
            columns[name] = make_stored_column(name, values.ravel())
        if self._loci is not None:
            texts = pa.array(list(self._explained_by.values()), pa.string())
            columns["explained_by"] = texts.take(self._index_cells(list(self._explained_by), slice(None)))
        if self._statistics:
            statistics = encode_tuples(list(self._statistics.values()))
            columns[NESTED_STATISTICS] = statistics.take(self._index_cells(list(self._statistics), slice(1)))
        return pa.table(columns)

    def _index_cells(self, cells: list[_Cell], rules: slice) -> pa.Array:
        """Return for each stored row its index in `cells`, or null unless it has one of `rules`."""
        indexes = np.full(self._shape, -1)
        rows, trait_indexes = np.array(cells, np.int64).reshape(-1, 2).T
        indexes[rows, trait_indexes, rules] = np.arange(len(cells))[:, None]
        return pa.array(indexes.ravel(), mask=indexes.ravel() < 0)

    def _collect_locus_columns(self, loci: BatchLoci, cells: list[_Cell]) -> dict[str, pa.Array]:
        rows = np.repeat(np.array([row for row, _ in cells], np.int64), self._shape[2])
        _, entries = expand_ranges(self._batch.offsets[rows], self._batch.offsets[rows + 1])
        flags = [np.zeros(0, bool), *map(loci.mark_outlier_variants, rows.tolist())]
        return {"labels": take_texts(self._batch.labels, entries), "rests_on_outlier": pa.array(np.concatenate(flags))}


def _needs_refit(posterior: Posterior) -> bool:
    """Return whether the joint model needs the region's statistics. A region on its own has even prior odds."""
    if posterior.log_bayes_factor > _MIN_STORED_LOG_BAYES_FACTOR:
        return True
    bayes_factor = math.exp(posterior.log_bayes_factor)
    return posterior.effects.pip.max() * bayes_factor / (1 + bayes_factor) > MIN_SELECTED_PIP


def _mark_final(result: ScreenResult, traits: list[FittedTrait]) -> Bools:
    """Mark the cells that calibration would not change. NaN is not final."""
    return result.log_p_skat >= [-math.inf if trait.scorer.is_normal else MAX_CALIBRATED_LOG_P for trait in traits]
