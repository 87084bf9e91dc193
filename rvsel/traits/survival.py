"""Code a time-to-event trait from its columns of times, statuses and entry times."""

import logging
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.core.follow_up import FollowUp
from rvsel.core.formatting import format_count
from rvsel.errors import DataError
from rvsel.settings.traits import Traits
from rvsel.traits.coding import encode_status
from rvsel.traits.column_parsing import MISSING_LEVEL, Categories, parse_column
from rvsel.traits.table import TableColumn

log = logging.getLogger(__name__)


class EventColumns(NamedTuple):
    """The columns that accompany a column of times."""

    status: TableColumn
    entry: TableColumn | None = None


def encode_survival_trait(
    time_column: TableColumn, status_column: TableColumn, entry_column: TableColumn | None, settings: Traits
) -> tuple[Floats, FollowUp]:
    """Return 1 for an event and 0 for censoring, and the times. The result is NaN for a row that lacks any value.

    A sample whose time equals its entry time is never at risk, so it has no value either.
    """
    time = _parse_times(time_column, settings)
    status = encode_status(status_column, settings)
    if entry_column is None:
        entry = np.full(len(time), -np.inf)
        is_early = time < 0
        problem = "is negative. Without --entry, times count from 0"
    else:
        entry = _parse_times(entry_column, settings)
        is_early = time < entry
        problem = f"is before the entry time in '{entry_column.name}'. Both must have the same origin and unit"
    if is_early.any():
        location = time_column.format_location(time_column.find_first_row(is_early))
        raise DataError(
            f"{location}: the time {problem}. Correct {format_count(int(is_early.sum()), 'such row')}, or write NA "
            "for an event before entry."
        )
    if never_at_risk_count := int(np.count_nonzero((time == entry) & ~np.isnan(status))):
        log.warning(
            "%s: left out %s whose time equals the entry time. Add a fraction of a unit to include them.",
            time_column.name,
            format_count(never_at_risk_count, "sample"),
        )
    return np.where(time > entry, status, np.nan), FollowUp(entry, time)


def _parse_times(column: TableColumn, settings: Traits) -> Floats:
    times = parse_column(column, settings)
    if isinstance(times, Categories):
        location = column.format_location(column.find_first_row(times.codes != MISSING_LEVEL))
        raise DataError(f"{location}: a time must be a number, such as an age or the days since a fixed date.")
    return times
