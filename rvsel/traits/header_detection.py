"""Detect the header, the first row and the ID columns of a sample table from its first lines."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from rvsel.errors import DataError
from rvsel.io.delimiters import WHITESPACE, detect_delimiter, split_lines
from rvsel.traits.matching import SampleMatcher

log = logging.getLogger(__name__)

# Column names, as `normalize_column_name` returns them.
_IID_KEYS = {"iid", "indid"}
_FID_KEYS = {"fid", "famid", "familyid"}
_OTHER_ID_KEYS = {"id", "eid", "feid", "sample", "sampleid", "subject", "subjectid", "participantid", "individualid"}
_PARENT_KEYS = {"pat", "mat", "fatid", "matid", "motid", "paternalid", "maternalid", "fatherid", "motherid"}
_NON_VALUE_KEYS = {*_FID_KEYS, *_OTHER_ID_KEYS, *_PARENT_KEYS, "sid"}
# Other names that may head the IDs, or a covariate such as batch_id. It does not match "lipid".
_ID_NAME_PATTERN = re.compile(r"[a-z]I[Dd]$|(?i:[_. -]i?id$|^id[_. -]|^(sample|subject|participant|individual|person))")

_FAM_COLUMN_NAMES = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]
_VALUE_PATTERN = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan?|\d+[-/.]\w+[-/.]\d+\b.*", re.IGNORECASE)  # or a date


@dataclass(frozen=True)
class TableHints:
    """What is known about a table before it is read."""

    column_prefix: str | None  # of the value columns' names if there is no header; None for a list of IDs
    matcher: SampleMatcher


@dataclass(frozen=True)
class TableLayout:
    delimiter: str
    first_row_index: int  # 0-based index of the line after the header
    column_names: list[str]  # empty for an unnamed column
    iid_index: int
    fid_index: int | None

    @property
    def value_indexes(self) -> list[int]:
        """The named columns that contain no IDs."""
        return [
            index
            for index, name in enumerate(self.column_names)
            if name and index != self.iid_index and normalize_column_name(name) not in _NON_VALUE_KEYS
        ]

    @property
    def value_names(self) -> list[str]:
        return [self.column_names[index] for index in self.value_indexes]

    @property
    def sid_index(self) -> int | None:
        """The column of plink2's source IDs, which directly follows the IIDs."""
        index = self.iid_index + 1
        return index if self.column_names[index : index + 1] == ["SID"] else None

    @property
    def other_id_indexes(self) -> list[int]:
        """The columns besides `iid_index` that are named as sample IDs."""
        return [
            index
            for index, name in enumerate(self.column_names)
            if index != self.iid_index and normalize_column_name(name) in _OTHER_ID_KEYS
        ]

    @property
    def has_iid_name(self) -> bool:
        return normalize_column_name(self.column_names[self.iid_index]) in _IID_KEYS

    @property
    def is_pedigree(self) -> bool:
        return _find_column(self.column_names, _PARENT_KEYS) is not None


def normalize_column_name(name: str) -> str:
    """Return a key under which `#IID` equals `iid`, and `Sample ID` equals `sample_id`."""
    return re.sub(r"[#_. ]", "", name).casefold()


def detect_layout(path: str, lines: list[str], hints: TableHints) -> TableLayout:
    """Return the layout of the table that starts with `lines`. Raise `DataError` if they contain no table."""
    delimiter = detect_delimiter(lines, is_confirmed=lambda candidate: _has_iid_column(lines, candidate))
    rows = {index: cells for index, cells in enumerate(_split_and_trim(lines, delimiter)) if any(cells)}
    start_index = _find_table_start(rows, hints)
    if start_index is None:
        raise DataError(f"{path} contains no table. It needs a column of sample IDs, and a row for each sample.")
    first_cells = rows[start_index]
    later_rows = [cells for index, cells in rows.items() if index > start_index]
    if _is_header(first_cells, hints, later_rows):
        start_index += 1
        names = _align_header_with_rows(path, first_cells, later_rows, delimiter)
    elif any(cells[-1] for cells in (first_cells, *later_rows)):
        names = _make_default_names(path, len(first_cells), hints)
    else:  # every line ends with a delimiter
        names = [*_make_default_names(path, len(first_cells) - 1, hints), ""]
    _warn_of_unnamed_columns(path, names, later_rows)
    iid_index = _choose_iid_column(names, later_rows, hints)
    other_names = ["" if index == iid_index else name for index, name in enumerate(names)]
    return TableLayout(
        delimiter=delimiter,
        first_row_index=start_index,
        column_names=names,
        iid_index=iid_index,
        fid_index=_find_column(other_names, _FID_KEYS),
    )


def _split_and_trim(lines: list[str], delimiter: str) -> list[list[str]]:
    return [[" ".join(cell.split()) for cell in cells] for cells in split_lines(lines, delimiter)]


def _get_column(rows: list[list[str]], index: int) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells)]


def _find_column(names: Iterable[str], keys: Collection[str]) -> int | None:
    return next((index for index, name in enumerate(names) if normalize_column_name(name) in keys), None)


def _has_iid_column(lines: list[str], delimiter: str) -> bool:
    """Whether `delimiter` makes `IID` a cell. Whitespace also splits prose, so only its first two cells count."""
    max_cell_count = 2 if delimiter == WHITESPACE else None
    headers = _split_and_trim([line for line in lines if "iid" in line.casefold()], delimiter)
    return any(_find_column(cells[:max_cell_count], _IID_KEYS) is not None for cells in headers)


def _find_table_start(rows: dict[int, list[str]], hints: TableHints) -> int | None:
    """Return the line index of the header, or else of the first row, below any title or comments."""
    if not rows:
        return None
    column_count, _ = Counter(map(len, reversed(rows.values()))).most_common(1)[0]  # the last row breaks a tie
    # A line that starts with `# ` is probably a comment, even if it mentions the IID, so it is tried last.
    for index in sorted(rows, key=lambda index: rows[index][0] in ("#", "##")):
        cells = rows[index]
        is_comment = cells[0].startswith("#") and abs(len(cells) - column_count) > 1
        if not is_comment and _find_column(cells, _IID_KEYS) is not None:
            return index
    for index, cells in rows.items():
        has_table_width = len(cells) in (column_count, column_count - 1)
        if has_table_width and not _is_title(cells, rows.get(index + 1, [""]), column_count, hints):
            return index
        if any(map(hints.matcher.is_sample_id, cells[:2])):
            return index
    return None


def _is_title(cells: list[str], next_cells: list[str], column_count: int, hints: TableHints) -> bool:
    """Whether `cells` are a title, a comment, or group names above the header."""
    if cells[0].startswith("#") and next_cells[0].startswith("#"):
        return True
    if len(cells) == column_count > 1 and not any(cells[1:]):
        return True
    is_sparse = bool(cells[0]) and sum(map(bool, cells)) < sum(map(bool, next_cells))
    is_comment = cells[0] == "#" or cells[0].startswith(("# ", "##"))
    return (is_sparse or is_comment) and _is_header(next_cells, hints)


def _is_header(cells: list[str], hints: TableHints, later_rows: Sequence[list[str]] = ()) -> bool:
    first_key = normalize_column_name(cells[0])
    if first_key in _OTHER_ID_KEYS or _find_column(cells, _IID_KEYS) is not None:
        return True
    if any(map(hints.matcher.is_sample_id, cells[:2])):
        return False
    if first_key in {*_FID_KEYS, ""} or cells[0].startswith("#"):
        return True
    if any(name and name == cell for row in later_rows for name, cell in zip(cells[1:], row[1:], strict=False)):
        return False  # a category recurs in its column, and a column name does not
    return hints.column_prefix is not None and not any(map(_VALUE_PATTERN.fullmatch, cells[1:]))


def _make_default_names(path: str, column_count: int, hints: TableHints) -> list[str]:
    """Return PLINK's names: FID and IID come first, unless no column would remain for a value."""
    if column_count == len(_FAM_COLUMN_NAMES) and path.removesuffix(".gz").endswith(".fam"):
        return _FAM_COLUMN_NAMES
    min_value_count = 0 if hints.column_prefix is None else 1
    id_names = ["FID", "IID"] if column_count >= 2 + min_value_count else ["IID"]
    return id_names + [f"{hints.column_prefix or ''}{index + 1}" for index in range(column_count - len(id_names))]


def _align_header_with_rows(path: str, header: list[str], rows: list[list[str]], delimiter: str) -> list[str]:
    """Return a name for each cell of a row. R omits that of its row names, and lines may end with a delimiter."""
    names = [header[0].lstrip("# "), *header[1:]]
    extra_cell_counts = {len(cells) - len(names) for cells in rows}
    if extra_cell_counts == {-1}:
        if header[0] == "#":
            return names[1:]
        if not names[-1]:
            return names[:-1]
    elif extra_cell_counts == {1}:
        if not any(cells[-1] for cells in rows):
            return [*names, ""]
        if delimiter != ",":  # with commas, the extra cell may come from a decimal comma
            log.warning("The header of %s is one name short. Its first column is read as row names, as in R.", path)
            return ["", *names]
    return names


def _warn_of_unnamed_columns(path: str, names: list[str], rows: list[list[str]]) -> None:
    numbers = [str(index + 1) for index in range(1, len(names)) if not names[index] and any(_get_column(rows, index))]
    if numbers:
        log.warning("%s: the columns without a name are ignored: %s.", path, ", ".join(numbers))


def _choose_iid_column(names: list[str], rows: list[list[str]], hints: TableHints) -> int:
    """Return the IID column, or else the possible ID column that contains most distinct sample IDs in `rows`.

    The first column wins a tie, unless it has no sample IDs. Family IDs and row names are only the default.
    """
    iid_index = _find_column(names, _IID_KEYS)
    if iid_index is not None:
        return iid_index
    keys = [normalize_column_name(name) for name in names]
    id_indexes = [index for index, key in enumerate(keys) if key in _OTHER_ID_KEYS]
    candidates = [] if keys[0] in {*_FID_KEYS, ""} else [0]
    candidates += id_indexes
    for index, name in enumerate(names):
        if keys[index] not in _NON_VALUE_KEYS and _ID_NAME_PATTERN.search(name):
            candidates.append(index)
    if not any(candidates):
        return 0
    matched_counts = {index: _count_sample_ids(rows, index, hints) for index in candidates}
    best_index = max(matched_counts, key=matched_counts.__getitem__)
    if id_indexes and not matched_counts[best_index]:
        return id_indexes[0]
    is_plausible = best_index in id_indexes or matched_counts[best_index] >= max(1, _count_sample_ids(rows, 0, hints))
    return best_index if is_plausible else 0


def _count_sample_ids(rows: list[list[str]], index: int, hints: TableHints) -> int:
    return sum(map(hints.matcher.is_sample_id, set(_get_column(rows, index))))
