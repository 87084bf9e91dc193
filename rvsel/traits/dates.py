"""Read a column of dates as numbers of days."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, to_bools
from rvsel.errors import DataError
from rvsel.traits.table import TableColumn

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_FORMS = (
    r"(19|20)\d\d[-/]\d\d?(\D.*)?",  # 1951-07-05, 1951/7/5, 1951-07
    r"\d\d?[-/.]\d\d?[-/.](\d\d){1,2}(\D.*)?",  # 05/07/1951, 5.7.51
    r"(19|20)\d\d\.\d\d?\.\d\d?(\D.*)?",  # 1951.07.05
    r"\d\d?[-/](19|20)\d\d",  # 07/1951
    rf"([a-z]+,? )?\d*(st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d\d?(\d\d|\D.*)?",  # 05-Jul-1951, July 5, 1951
)
_DATE_PATTERN = f"(?i)^({'|'.join(_DATE_FORMS)})$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def contains_dates(cells: pa.Array) -> bool:
    """Whether at least half of the non-null `cells` are dates, in any common notation."""
    return bool(to_bools(pc.match_substring_regex(cells.drop_null(), _DATE_PATTERN)).mean() >= 0.5)


def parse_dates(column: TableColumn, cells: pa.Array) -> Floats:
    """Return the days since 1970 of the `cells` of `column`, with NaN for null. Only year-first dates are valid."""
    texts = pc.replace_substring_regex(cells, r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3")
    texts = pc.replace_substring_regex(texts, r"^(\d{4})[-/](\d\d)$", r"\1-\2-01")
    distinct = texts.unique()
    days = np.array([_parse_days(text) for text in distinct.to_pylist()])[np.asarray(pc.index_in(texts, distinct))]
    is_invalid = np.isnan(days) & to_bools(cells.is_valid())
    if is_invalid.any():
        raise DataError(
            f"{column.format_location(column.find_first_row(is_invalid))}: the column contains dates, but this cell "
            "is not a valid date in the form YYYY-MM-DD. Other forms can confuse days, months and centuries. Write "
            "the dates in that form, or list the column in --categorical if each date names a batch."
        )
    return days


def _parse_days(text: str | None) -> float:
    """Return NaN unless `text` is an ISO 8601 date. A time without a zone is read as UTC."""
    try:
        timestamp = datetime.fromisoformat(text or "")
    except ValueError:
        return np.nan
    return (timestamp.replace(tzinfo=timestamp.tzinfo or UTC) - _EPOCH) / timedelta(days=1)
