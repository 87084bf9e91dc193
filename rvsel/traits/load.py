"""Select the samples to analyse for each trait, and group the traits that have the same samples."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.extreme_values import count_extreme_values
from rvsel.core.follow_up import FollowUp
from rvsel.core.formatting import format_count, format_truncated_list
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.core.trait_type import TraitType
from rvsel.errors import DataError, UsageError
from rvsel.settings.traits import Traits
from rvsel.traits.coding import encode_trait
from rvsel.traits.cohort import Cohort, SampleSet, Trait, require_fitted_trait
from rvsel.traits.covariates import Covariate, CovariateColumns, parse_covariate
from rvsel.traits.loco import PredictionList
from rvsel.traits.matching import NO_ROW, SampleMatcher, join_ids
from rvsel.traits.readers import read_covariates, read_sample_list, read_sex, read_traits
from rvsel.traits.survival import EventColumns, encode_survival_trait
from rvsel.traits.table import MAX_LISTED_NAMES, TableColumn

log = logging.getLogger(__name__)

# A sample is counted under the first reason that applies to it.
SAMPLE_EXCLUSION_REASONS = {
    "not_in_keep": "not in --keep",
    "in_remove": "in --remove",
    "no_trait_row": "not in the trait table",
    "no_covariate_row": "not in the covariate table",
    "missing_covariate": "with a missing covariate",
    "missing_trait": "with no trait value",
    "no_prediction": "with no prediction in --pred",
}


class _SampleSelection:
    """Tracks which genotyped samples are still included, and counts the exclusions by reason."""

    def __init__(self, genotyped_count: int) -> None:
        self.is_included = np.ones(genotyped_count, bool)
        self._exclusion_counts = dict.fromkeys(SAMPLE_EXCLUSION_REASONS, 0)

    def exclude_samples(self, is_excluded: Bools, reason: str) -> None:
        self._exclusion_counts[reason] += int(np.count_nonzero(self.is_included & is_excluded))
        self.is_included = self.is_included & ~is_excluded

    def require_samples(self) -> None:
        if not self.is_included.any():
            summary = self.format_summary()
            raise DataError(f"No sample is left to analyse. {summary} Check the IDs and values in those files.")

    def get_counts(self) -> dict[str, int]:
        return {"genotyped": len(self.is_included), "analysed": int(self.is_included.sum()), **self._exclusion_counts}

    def format_summary(self) -> str:
        summary = f"Kept {self.is_included.sum():,} of {len(self.is_included):,} genotyped samples."
        exclusions = [
            f"{count:,} {SAMPLE_EXCLUSION_REASONS[reason]}" for reason, count in self._exclusion_counts.items() if count
        ]
        if exclusions:
            summary += f" Excluded: {', '.join(exclusions)}."
        return summary


@dataclass(frozen=True)
class _TraitSelection:
    """A trait that is restricted to its analysed samples. Both masks are over the genotyped samples."""

    trait: Trait
    has_value: Bools
    is_analysed: Bools  # has a value, and a prediction if --pred is given


def load_cohort(settings: Traits, samples: Samples, workers: Workers) -> Cohort:
    """Read the traits, covariates and sample lists, and align them with the genotyped samples.

    Parameters
    ----------
    settings
        The files to read, and how to interpret their values.
    samples
        The samples of the genotype file, in its order.
    workers
        Parse blocks and columns in parallel. The result does not depend on their number.

    Returns
    -------
    Cohort
        The analysed samples, and one `SampleSet` for each distinct pattern of missing trait values. A trait that
        is constant or has too few samples is in `skipped_traits`.

    Raises
    ------
    DataError
        If a file is damaged or ambiguous, too few IDs match, or every trait is skipped.
    UsageError
        If the settings do not determine the traits, or select conflicting columns.
    """
    matcher = SampleMatcher(samples, settings.allow_unmatched)
    selection = _SampleSelection(len(samples))
    if settings.keep:
        is_kept = np.any([read_sample_list(path, matcher, workers) for path in settings.keep], axis=0)
        selection.exclude_samples(~is_kept, "not_in_keep")
    for path in settings.remove or ():
        selection.exclude_samples(read_sample_list(path, matcher, workers), "in_remove")

    trait_table, event_columns, covariate_columns = read_traits(settings, matcher, workers)
    trait_names = [column.name for column in trait_table.columns]
    trait_rows = matcher.find_rows(trait_table.ids)
    selection.exclude_samples(trait_rows == NO_ROW, "no_trait_row")

    covariate_rows = trait_rows
    if settings.covar:
        covariate_table = read_covariates(settings.covar, settings, trait_names, matcher=matcher, workers=workers)
        covariate_columns = covariate_table.columns
        covariate_rows = matcher.find_rows(covariate_table.ids)
        selection.exclude_samples(covariate_rows == NO_ROW, "no_covariate_row")
    selection.require_samples()
    candidates = np.flatnonzero(selection.is_included)
    covariates = _parse_covariates(covariate_columns, covariate_rows[candidates], settings, workers)
    _exclude_missing_covariates(covariates, candidates, selection)
    selection.require_samples()

    prediction_list = None
    if settings.pred:
        prediction_list = PredictionList(settings.pred, _add_full_ids(matcher, trait_table.ids, trait_rows), workers)
    trait_selections = []
    skipped_traits = {}
    traits = workers.map(
        lambda column: _parse_trait(column, event_columns.get(column.name), trait_rows, settings), trait_table.columns
    )
    for trait in traits:
        trait_selection = _select_trait_samples(trait, selection.is_included, prediction_list)
        if reason := _describe_missing_variation(trait_selection.trait, trait_table.ids.path, settings):
            skipped_traits[trait.name] = reason
            continue
        _log_trait_summary(trait_selection, selection.is_included)
        trait_selections.append(trait_selection)
    require_fitted_trait(len(trait_selections), skipped_traits)
    selection.exclude_samples(~np.any([item.has_value for item in trait_selections], axis=0), "missing_trait")
    selection.exclude_samples(~np.any([item.is_analysed for item in trait_selections], axis=0), "no_prediction")
    log.info("%s", selection.format_summary())

    analysed = np.flatnonzero(selection.is_included)
    matcher.require_distinct(trait_table.ids, trait_rows[analysed])
    design_columns = CovariateColumns(covariates, rows=np.searchsorted(candidates, analysed))
    sample_sets = _build_sample_sets(trait_selections, analysed, design_columns)
    sex = read_sex(settings.sex, matcher, workers) if settings.sex else samples.sex
    cohort = Cohort(
        samples=analysed,
        ids=_make_unique_ids(trait_table.ids).take(trait_rows[analysed]),
        sex=None if sex is None else sex[analysed],
        sample_sets=sample_sets,
        trait_names=tuple(trait_names),
        sample_counts=selection.get_counts(),
    )
    return cohort.skip_traits(skipped_traits | _describe_small_sample_sets(sample_sets))


def _make_unique_ids(ids: Samples) -> pa.Array:
    needs_fid = ids.fid is not None and pc.count_distinct(ids.iid).as_py() < len(ids)
    unique_ids = join_ids(ids.fid, ids.iid) if needs_fid else ids.iid
    needs_sid = ids.sid is not None and pc.count_distinct(unique_ids).as_py() < len(ids)
    return join_ids(unique_ids, ids.sid) if needs_sid else unique_ids


def _parse_covariates(columns: list[TableColumn], rows: Ints, settings: Traits, workers: Workers) -> list[Covariate]:
    """Parse the given `rows` of each column. Other rows are not validated."""
    names = [column.name for column in columns]
    for name in settings.categorical:
        if name.casefold() not in map(str.casefold, names):
            available = format_truncated_list(names, MAX_LISTED_NAMES)
            raise UsageError(f"--categorical names '{name}', which is not among the covariates ({available}).")
    return list(workers.map(lambda column: parse_covariate(column.take_rows(rows), settings), columns))


def _exclude_missing_covariates(covariates: list[Covariate], candidates: Ints, selection: _SampleSelection) -> None:
    """`covariates` have a value for each of `candidates`, which are indexes of genotyped samples."""
    is_excluded = np.zeros(len(selection.is_included), bool)
    descriptions = []
    for covariate in covariates:
        is_missing = covariate.is_missing
        if is_missing.any():
            is_excluded[candidates[is_missing]] = True
            descriptions.append(f"{covariate.name} in {is_missing.sum():,}")
    if descriptions:
        log.info("Samples with a missing covariate: %s", format_truncated_list(descriptions, MAX_LISTED_NAMES))
    selection.exclude_samples(is_excluded, "missing_covariate")


def _add_full_ids(matcher: SampleMatcher, ids: Samples, rows: Ints) -> SampleMatcher:
    """A VCF has no FIDs, but regenie's files need them, and the trait table's `ids` may have them."""
    if ids.fid is None or matcher.samples.fid is not None:
        return matcher
    full_ids = join_ids(ids.fid, ids.iid).take(pa.array(rows, mask=rows == NO_ROW))
    return replace(matcher, full_ids=pc.coalesce(full_ids, matcher.samples.iid))


def _parse_trait(column: TableColumn, events: EventColumns | None, rows: Ints, settings: Traits) -> Trait:
    """Code the trait in all genotyped samples, so that --keep and the covariates cannot change its inferred type."""
    has_row = rows != NO_ROW

    def expand_values(row_values: Floats) -> Floats:
        values = np.full(len(rows), np.nan)
        values[has_row] = row_values
        return values

    column = column.take_rows(rows[has_row])
    if events is None:
        values, trait_type = encode_trait(column, settings)
        return Trait(column.name, expand_values(values), trait_type)
    entry_column = None if events.entry is None else events.entry.take_rows(rows[has_row])
    status, times = encode_survival_trait(column, events.status.take_rows(rows[has_row]), entry_column, settings)
    return Trait(column.name, expand_values(status), TraitType.SURVIVAL, follow_up=FollowUp(*map(expand_values, times)))


def _select_trait_samples(trait: Trait, is_included: Bools, prediction_list: PredictionList | None) -> _TraitSelection:
    has_value = is_included & ~np.isnan(trait.values)
    is_analysed = has_value
    predictions = None
    if prediction_list is not None and not _is_constant(trait.values[has_value], trait.type):
        predictions = prediction_list.read_predictions(trait.name, has_value)
        is_analysed = predictions.is_predicted
    follow_up = None if trait.follow_up is None else trait.follow_up.take_samples(is_analysed)
    analysed_trait = replace(trait, values=trait.values[is_analysed], predictions=predictions, follow_up=follow_up)
    return _TraitSelection(analysed_trait, has_value, is_analysed)


def _is_constant(values: Floats, trait_type: TraitType) -> bool:
    """If every sample has an event, the times still vary."""
    return bool((values == (0 if trait_type is TraitType.SURVIVAL else values[:1])).all())


def _describe_missing_variation(trait: Trait, path: str, settings: Traits) -> str | None:
    """Return a message if the trait has no values or is constant."""
    remedy = "Check the column, or select other traits with --trait." if settings.pheno else "Give a --pheno table."
    if not len(trait.values):
        requirement = "a value" if trait.predictions is None else "a value and a prediction"
        return f"No analysed sample has {requirement} for trait '{trait.name}' in {path}. {remedy}"
    if _is_constant(trait.values, trait.type):
        problem = "has no event" if trait.type is TraitType.SURVIVAL else "is constant"
        return f"Trait '{trait.name}' in {path} {problem} in its {len(trait.values):,} samples. {remedy}"
    return None


def _log_trait_summary(trait_selection: _TraitSelection, is_included: Bools) -> None:
    trait = trait_selection.trait
    sample_count = len(trait.values)
    parts = [trait.type.value]
    if (case_count := trait.case_count) is not None:
        case_label, control_label = trait.type.outcome_labels
        parts.append(f"{case_count:,} {case_label} and {sample_count - case_count:,} {control_label}")
    else:
        parts.append(f"{sample_count:,} samples")
    missing_count = np.count_nonzero(is_included & ~trait_selection.has_value)
    if missing_count:
        parts.append(f"{missing_count:,} without a value")
    unpredicted_count = np.count_nonzero(trait_selection.has_value & ~trait_selection.is_analysed)
    if unpredicted_count:
        parts.append(f"{unpredicted_count:,} without a prediction")
    log.info("%s: %s.", trait.name, ", ".join(parts))
    if trait.type is TraitType.QUANTITATIVE and (extreme_count := count_extreme_values(trait.values)):
        log.warning(
            "Trait %s has %s. The default transform limits the effect. Check for errors, and see --missing-codes.",
            trait.name,
            format_count(extreme_count, "extreme value"),
        )


def _describe_small_sample_sets(sample_sets: tuple[SampleSet, ...]) -> dict[str, str]:
    """Return a message for each trait that has too few samples for its design."""
    return {
        trait.name: (
            f"Trait '{trait.name}' has {len(trait.values)} samples, too few for "
            f"{len(sample_set.covariate_names) - 1} covariate columns and a variant. Add samples, or use fewer "
            "covariates."
        )
        for sample_set in sample_sets
        if len(sample_set.members) <= len(sample_set.covariate_names) + 1
        for trait in sample_set.traits
    }


def _build_sample_sets(
    trait_selections: list[_TraitSelection], analysed: Ints, design_columns: CovariateColumns
) -> tuple[SampleSet, ...]:
    """Group the traits by their samples, and select a full-rank design for each group."""
    groups: dict[bytes, list[_TraitSelection]] = defaultdict(list)
    for trait_selection in trait_selections:
        groups[np.packbits(trait_selection.is_analysed).tobytes()].append(trait_selection)

    sample_sets = []
    trait_names_by_redundancy: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for group in groups.values():
        members = np.flatnonzero(group[0].is_analysed[analysed])
        traits = tuple(trait_selection.trait for trait_selection in group)
        column_indexes, redundant_names = design_columns.select_full_rank(members)
        if redundant_names:
            trait_names_by_redundancy[tuple(redundant_names)] += [trait.name for trait in traits]
        columns = tuple(design_columns.columns[index] for index in column_indexes)
        names = tuple(design_columns.names[index] for index in column_indexes)
        sample_sets.append(SampleSet(members, columns, names, traits))

    for covariate_names, trait_names in trait_names_by_redundancy.items():
        log.warning(
            "Dropped covariates that are constant or collinear with others: %s (for %s).",
            format_truncated_list(covariate_names, MAX_LISTED_NAMES),
            format_truncated_list(trait_names, MAX_LISTED_NAMES),
        )
    return tuple(sample_sets)
