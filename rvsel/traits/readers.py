"""Read the requested columns of the trait, covariate, sex and sample files."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Bytes
from rvsel.core.formatting import format_truncated_list
from rvsel.core.parallel import Workers
from rvsel.core.samples import FEMALE, SEX_BY_LABEL, UNKNOWN_SEX, Samples
from rvsel.errors import DataError, UsageError
from rvsel.settings.traits import Traits
from rvsel.traits.column_parsing import parse_categories
from rvsel.traits.header_detection import TableHints, TableLayout, normalize_column_name
from rvsel.traits.matching import NO_ROW, SampleMatcher
from rvsel.traits.survival import EventColumns
from rvsel.traits.table import MAX_LISTED_NAMES, SampleTable, TableColumn, find_columns, read_table

_DELIMITER_REMEDY = "Separate columns by tabs, spaces, commas or semicolons."


class TraitColumns(NamedTuple):
    """The columns that a run takes from the trait table."""

    table: SampleTable  # of the traits
    events: dict[str, EventColumns]  # by the name of each time-to-event trait
    covariates: list[TableColumn]


def read_traits(settings: Traits, matcher: SampleMatcher, workers: Workers) -> TraitColumns:
    path = settings.pheno or matcher.samples.path
    trait_indexes: list[int] = []
    event_indexes: list[list[int]] = []
    covariate_indexes: list[int] = []
    selected_indexes: list[int] = []

    def select_columns(layout: TableLayout) -> list[int]:
        if settings.covar_cols and not settings.covar:
            covariate_indexes.extend(find_columns(path, layout, settings.covar_cols, "--covar-cols"))
        requested_names = settings.trait or _get_default_trait_names(path, layout, settings)
        trait_indexes.extend(find_columns(path, layout, requested_names, "--trait"))
        event_indexes.extend(_find_event_columns(path, layout, settings, trait_indexes))
        outcome_names = [*(layout.column_names[index] for index in trait_indexes), *settings.event]
        conflict = _find_common_name(outcome_names, settings.covar_cols)
        if conflict is not None:
            raise UsageError(f"'{conflict}' cannot be both a trait and a covariate. Remove it from --covar-cols.")
        selected_indexes.extend(dict.fromkeys(chain(trait_indexes, *event_indexes, covariate_indexes)))
        return selected_indexes

    if settings.pheno:
        table = read_table(path, TableHints("PHENO", matcher), select_columns, workers)
    else:
        columns = _get_genotype_file_traits(matcher.samples)
        layout = TableLayout(
            delimiter="\t",
            first_row_index=0,
            column_names=[*(column.name for column in columns), "IID"],
            iid_index=len(columns),
            fid_index=None,
        )
        table = SampleTable(matcher.samples, [columns[index] for index in select_columns(layout)])
    by_index = dict(zip(selected_indexes, table.columns, strict=True))
    return TraitColumns(
        table=SampleTable(table.ids, [by_index[index] for index in trait_indexes]),
        events={
            by_index[time_index].name: EventColumns(*(by_index[index] for index in indexes))
            for time_index, indexes in zip(trait_indexes, event_indexes, strict=False)
        },
        covariates=[by_index[index] for index in covariate_indexes],
    )


def _find_event_columns(path: str, layout: TableLayout, settings: Traits, time_indexes: list[int]) -> list[list[int]]:
    """Return for each column of --event its index, and then that of its column of --entry, if any."""
    indexes_by_trait = []
    for k, (event_name, time_index) in enumerate(zip(settings.event, time_indexes, strict=False)):
        indexes = find_columns(path, layout, [event_name], "--event")
        if settings.entry:
            indexes += find_columns(path, layout, [settings.entry[k % len(settings.entry)]], "--entry")
        if len({time_index, *indexes}) <= len(indexes):
            name = layout.column_names[time_index]
            raise UsageError(f"--trait, --event and --entry must name different columns for the trait '{name}'.")
        indexes_by_trait.append(indexes)
    return indexes_by_trait


def _get_genotype_file_traits(samples: Samples) -> list[TableColumn]:
    if samples.traits is None or not samples.traits.num_columns:
        raise UsageError(f"{samples.path} contains no trait. Give a trait table with --pheno.")
    sample_numbers = np.arange(1, len(samples) + 1)
    return [
        TableColumn(samples.path, name, cells, sample_numbers, line_label="sample number")
        for name, cells in zip(samples.traits.column_names, samples.traits.columns, strict=True)
    ]


def _get_default_trait_names(path: str, layout: TableLayout, settings: Traits) -> list[str]:
    excluded_names = set(map(str.casefold, settings.covar_cols))
    if layout.is_pedigree:
        excluded_names.update(("sex", "gender"))
    names = [name for name in layout.value_names if name.casefold() not in excluded_names]
    if not names:
        raise DataError(f"{path} has no trait column. {_DELIMITER_REMEDY}")
    if len(names) > 1 and not settings.all_traits:
        available = format_truncated_list(names, MAX_LISTED_NAMES)
        raise UsageError(f"{path} contains {len(names):,} traits ({available}). Give --trait or --all-traits.")
    return names


def _find_common_name(names: Sequence[str], other_names: Sequence[str]) -> str | None:
    """Return the first of `names` that is in `other_names`, ignoring letter case."""
    other_keys = {name.strip().casefold() for name in other_names}
    return next((name for name in names if name.casefold() in other_keys), None)


def read_covariates(
    path: str, settings: Traits, trait_names: list[str], matcher: SampleMatcher, workers: Workers
) -> SampleTable:
    """Return the columns of `settings.covar_cols`, or else all value columns. None may be in `trait_names`."""

    def select_columns(layout: TableLayout) -> list[int]:
        names = settings.covar_cols or layout.value_names
        if not names:
            raise DataError(f"{path} has no covariate column. {_DELIMITER_REMEDY}")
        conflict = _find_common_name([*trait_names, *settings.event], names)
        if conflict is not None:
            raise UsageError(f"{path} also contains the trait '{conflict}'. Name the covariates with --covar-cols.")
        return find_columns(path, layout, names, "--covar-cols")

    return read_table(path, TableHints("COVAR", matcher), select_columns, workers)


def read_sample_list(path: str, matcher: SampleMatcher, workers: Workers) -> Bools:
    """Return whether each genotyped sample is in the list."""
    table = read_table(path, TableHints(None, matcher), _select_unnamed_columns, workers)
    return matcher.mark_listed(_get_listed_ids(table, matcher))


def _select_unnamed_columns(layout: TableLayout) -> list[int]:
    return layout.value_indexes if layout.first_row_index == 0 and not layout.is_pedigree else []


def _get_listed_ids(table: SampleTable, matcher: SampleMatcher) -> Samples:
    """A single line with sample IDs beyond its second cell is a list of IIDs, not an FID and an IID."""
    ids = table.ids
    if len(ids) != 1 or ids.fid is None:
        return ids
    further_cells = [text for column in table.columns if (text := column.cells[0].as_py().strip())]
    if not any(map(matcher.is_sample_id, further_cells)):
        return ids
    return Samples(ids.path, pa.array([ids.fid[0].as_py(), ids.iid[0].as_py(), *further_cells]))


def read_sex(path: str, matcher: SampleMatcher, workers: Workers) -> Bytes:
    """Return the sex code of each genotyped sample. Where the table gives none, that of the genotype file applies."""

    def select_columns(layout: TableLayout) -> list[int]:
        indexes = [
            index for index in layout.value_indexes if normalize_column_name(layout.column_names[index]) == "sex"
        ]
        indexes = indexes or layout.value_indexes
        if len(indexes) != 1:
            raise DataError(f"{path} needs one column named SEX, with 1 or M for male and 2 or F for female.")
        return indexes

    table = read_table(path, TableHints("SEX", matcher), select_columns, workers)
    rows = matcher.find_rows(table.ids)
    has_row = rows != NO_ROW
    sex = np.full(len(rows), UNKNOWN_SEX, np.uint8)
    sex[has_row] = _encode_sex(table.columns[0].take_rows(rows[has_row]))
    if matcher.samples.sex is None:
        return sex
    return np.where(sex == UNKNOWN_SEX, matcher.samples.sex, sex)


def _encode_sex(column: TableColumn) -> Bytes:
    categories = parse_categories(column, Traits())
    remedy = "Write 1 or M for male, 2 or F for female, and NA for unknown."
    # In both lookup arrays, `MISSING_LEVEL` (-1) indexes the appended entry.
    is_valid_level = [level.casefold() in SEX_BY_LABEL for level in categories.levels]
    is_valid = np.array([*is_valid_level, True])[categories.codes]
    if not is_valid.all():
        location = column.format_location(column.find_first_row(~is_valid))
        raise DataError(f"{location} is not a valid sex code. {remedy}")
    level_sexes = [SEX_BY_LABEL[level.casefold()] for level in categories.levels]
    if all(sex == UNKNOWN_SEX for sex in level_sexes):
        raise DataError(f"Column '{column.name}' of {column.path} gives no sample's sex. {remedy}")
    if any(level.startswith("0") for level in categories.levels) and FEMALE not in level_sexes:
        raise DataError(f"Column '{column.name}' of {column.path} has 0 but no 2, so 0 may be a sex. {remedy}")
    return np.array([*level_sexes, UNKNOWN_SEX], np.uint8)[categories.codes]
