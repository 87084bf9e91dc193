"""Put each record of a delimited file on one line, although its quoted cells may contain line breaks."""

import io
import itertools
import re
from collections.abc import Iterator

_DELIMITERS = "\t;,| "
_MAX_RECORD_LINE_COUNT = 1000
_QUOTED_TEXT = r'(?:[^"]|"")*+'
_OPENING_PATTERN = re.compile(rf'(?:^|[{_DELIMITERS}])"{_QUOTED_TEXT}$')
_CLOSING_PATTERN = re.compile(rf'{_QUOTED_TEXT}"(?:[{_DELIMITERS}]|$)')


def join_multiline_cells(block: str, later_lines: Iterator[str]) -> str:
    """Replace each line break in a quoted cell by a space, and append an empty line so that no line number changes.

    `block` consists of whole lines. If it ends inside a cell, the rest of that record is taken from `later_lines`.
    A quote that opens no valid cell is left for the parser to report.
    """
    if '"' not in block:
        return block
    lines = io.StringIO(block)
    records = []
    previous_line = ""
    for line in lines:
        if line.count('"') % 2 and not line.startswith("#") and _OPENING_PATTERN.search(line):
            record_lines = _read_record(line, itertools.chain(lines, later_lines))
            if not _is_one_record(record_lines, previous_line):
                records += record_lines
                continue
            previous_line = " ".join(part.removesuffix("\n") for part in record_lines)
            records.append(previous_line + "\n" * len(record_lines))
        else:
            previous_line = line
            records.append(line)
    return "".join(records)


def _read_record(first_line: str, lines: Iterator[str]) -> list[str]:
    """Return `first_line`, which has an odd number of quotes, and the `lines` up to the next such line."""
    record_lines = [first_line]
    for line in itertools.islice(lines, _MAX_RECORD_LINE_COUNT):
        record_lines.append(line)
        if line.count('"') % 2:
            break
    return record_lines


def _is_one_record(record_lines: list[str], previous_line: str) -> bool:
    """False if the quote does not close, or if two stray quotes enclose rows with the width of `previous_line`."""
    last_line = record_lines[-1]
    if len(record_lines) == 1 or not last_line.count('"') % 2 or not _CLOSING_PATTERN.match(last_line):
        return False
    delimiter = next((delimiter for delimiter in _DELIMITERS if delimiter in previous_line), None)
    return delimiter is None or any(line.count(delimiter) != previous_line.count(delimiter) for line in record_lines)
