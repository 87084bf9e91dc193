"""Detect the delimiter of a text file, and split its lines into cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

WHITESPACE = " "  # as a delimiter: spaces, tabs and no-break spaces
_DELIMITERS_BY_PRIORITY = "\t;,|"
_FIRST_DELIMITER_PATTERN = re.compile(r'\s*(?:"[^"]*"|[^\s,;]*)([\s,;])')


def detect_delimiter(
    lines: Sequence[str], *, has_lists: bool = False, is_confirmed: Callable[[str], bool] | None = None
) -> str:
    """Return the first of tab, semicolon, comma and `|` that the majority of `lines` contain, or else `WHITESPACE`.

    Parameters
    ----------
    lines
        The first lines of a file. Blank lines and `#` comments are not counted.
    has_lists
        Whether a cell may be an unquoted list, as in `name a,b`. Only the space, tab, comma or semicolon that most
        often ends the first cell is then counted. The text cannot decide this: `Ann Lee,3` has the same form.
    is_confirmed
        Tests a delimiter against what the caller knows of the content, such as a column name. Among the majority
        delimiters and `WHITESPACE`, one that passes has priority.
    """
    texts = [line for line in lines if line.strip() and not line.startswith("#")]
    if has_lists:
        first_delimiters = [match[1] for match in map(_FIRST_DELIMITER_PATTERN.match, texts) if match]
        texts = [delimiter for delimiter, _ in Counter(first_delimiters).most_common(1)]
    candidates = [delimiter for delimiter in _DELIMITERS_BY_PRIORITY if _is_in_majority(delimiter, texts)]
    candidates.append(WHITESPACE)
    if is_confirmed is None:
        return candidates[0]
    return next(filter(is_confirmed, candidates), candidates[0])


def _is_in_majority(delimiter: str, texts: list[str]) -> bool:
    return 2 * sum(delimiter in text for text in texts) > len(texts)


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield the cells of each line, without their CSV quoting and leading spaces.

    The CSV libraries do not serve here: `pyarrow.csv` needs rows of equal length, and the `csv` module limits the
    length of a cell by a process-wide setting.
    """
    if delimiter == WHITESPACE:
        lines = (normalize_spaces(line).strip() for line in lines)
    escaped = re.escape(delimiter)
    # A delimiter and the cell after it. The groups are the cell's quoted prefix and its unquoted remainder.
    cell_pattern = re.compile(rf'{escaped} *(?:"([^"]*(?:""[^"]*)*)"?)?([^{escaped}]*)')
    for line in lines:
        yield [quoted.replace('""', '"') + unquoted for quoted, unquoted in cell_pattern.findall(delimiter + line)]


def normalize_spaces(text: str) -> str:
    """Replace each tab and no-break space by a space."""
    return text.replace("\t", " ").replace("\N{NO-BREAK SPACE}", " ")
