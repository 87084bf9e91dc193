"""Write PREFIX.export.*.tsv, the tables that may leave a secure enclave."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from rvsel.reporting.segments import REGION_ROW, ReportSegment
from rvsel.results.tsv import format_header, format_rows
from rvsel.store.columns.column import OutputTable


def export_segments(
    segments: Iterable[ReportSegment], files: Mapping[OutputTable, IO[bytes]]
) -> Iterator[ReportSegment]:
    """Yield each of `segments` after writing its tables to `files`. The first, which is empty, gives the headers."""
    for index, segment in enumerate(segments):
        for table, file in files.items():
            rows = getattr(segment, table).drop_columns(REGION_ROW)
            file.write(format_header(rows) if index == 0 else format_rows(table, rows))
        yield segment
