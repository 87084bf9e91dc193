"""Read the sparse relationship matrices of GCTA and SAIGE. Each has a second file that lists its samples."""

import re
from pathlib import Path

import numpy as np

from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.io.delimited import TextRows, concatenate_cells, read_lines, split_rows
from rvsel.io.text import open_text
from rvsel.kinship.entries import KinshipEntries, parse_values

_COMPRESSION_SUFFIXES = ("", ".gz", ".zst")
_BANNER_PATTERN = re.compile(r'"?%%MatrixMarket\s+matrix\s+coordinate\s+(real|integer)\s+(symmetric|general)', re.I)
_COMMENT_PATTERN = r'^"?%'
_NO_END_MARKER = "\r"  # decoding converts it, so it never occurs
_ID_HEADER_PATTERN = r'(?i)^"?(FID"?\W+"?)?IID\W*$'


def read_gcta_matrix(path: str, prefix: str) -> KinshipEntries:
    """Read PREFIX.grm.sp, whose lines are `i j value` with 0-based rows of PREFIX.grm.id."""
    ids = _read_ids(path, [f"{prefix}.grm.id"])
    entries = _parse_entries(_read_rows(path), ids, first_index=0)
    # GCTA writes the lower triangle by rows, each with its diagonal entry.
    diagonal_rows = entries.first[entries.first == entries.second]
    if 0 < len(diagonal_rows) < len(ids) and np.array_equal(diagonal_rows, np.arange(len(diagonal_rows))):
        raise DataError(
            f"{path} has the diagonal of only the first {len(diagonal_rows):,} of the {len(ids):,} samples of "
            f"{ids.path}. It is truncated, or the two files are from different runs of GCTA."
        )
    return entries


def read_saige_matrix(path: str, prefix: str) -> KinshipEntries:
    """Read PREFIX.mtx, in Matrix Market's coordinate format, with 1-based rows of PREFIX.mtx.sampleIDs.txt."""
    with open_text(path) as file:
        if not _BANNER_PATTERN.match(file.readline()):
            raise DataError(
                f"{path} does not start with '%%MatrixMarket matrix coordinate real symmetric' or '... general'. "
                "Write a sparse matrix of numbers, as SAIGE's createSparseGRM.R does."
            )
    ids = _read_ids(path, [f"{prefix}.mtx.sampleIDs.txt", f"{prefix}.sampleIDs.txt"])
    rows = _read_rows(path)
    size_row = rows.take_rows(np.arange(1))
    row_count, column_count, entry_count = (size_row.get_column(k).parse_integers("size")[0] for k in range(3))
    if not row_count == column_count == len(ids):
        raise DataError(
            f"{path} has {row_count:,} rows and {column_count:,} columns, but {ids.path} lists {len(ids):,} samples. "
            "Give the list that was made with it."
        )
    if entry_count != len(rows) - 1:
        raise DataError(f"{path} declares {entry_count:,} entries, but has {len(rows) - 1:,}. Make or copy it again.")
    return _parse_entries(rows.take_rows(np.arange(1, len(rows))), ids, first_index=1)


def _read_rows(path: str) -> TextRows:
    rows = split_rows(concatenate_cells(list(read_lines(path, _COMMENT_PATTERN, _NO_END_MARKER))))
    rows.require_column_count(3, 3, "two sample indexes and a value")
    return rows


def _parse_entries(rows: TextRows, ids: Samples, first_index: int) -> KinshipEntries:
    index_columns = []
    for column in (rows.get_column(0), rows.get_column(1)):
        indexes = column.parse_integers("sample index") - first_index if len(rows) else np.zeros(0, np.int64)
        column.require_valid(
            (indexes >= 0) & (indexes < len(ids)),
            f"the sample index {{}} is not between {first_index} and {len(ids) - 1 + first_index}, as the "
            f"{len(ids):,} listed samples require. Give the list of samples that was made with the matrix.",
        )
        index_columns.append(indexes)
    return KinshipEntries(
        path=rows.lines.path,
        ids=ids,
        first=index_columns[0],
        second=index_columns[1],
        value=parse_values(rows.get_column(2), allows_missing=False),
        line_numbers=rows.lines.line_numbers,
    )


def _read_ids(matrix_path: str, names: list[str]) -> Samples:
    """Read the first file among `names`, each of which may be compressed. Its lines are `IID` or `FID IID`."""
    candidates = (name + suffix for name in names for suffix in _COMPRESSION_SUFFIXES)
    path = next((candidate for candidate in candidates if Path(candidate).exists()), None)
    if path is None:
        raise DataError(f"{matrix_path} needs the list of its samples, {names[0]}, which does not exist.")
    rows = split_rows(concatenate_cells(list(read_lines(path, _ID_HEADER_PATTERN, _NO_END_MARKER))))
    column_count = min(2, int(rows.column_counts[0]))
    rows.require_column_count(column_count, column_count, "an FID and an IID" if column_count == 2 else "one ID")
    fid = rows.get_column(0).text if column_count == 2 else None
    return Samples(path, iid=rows.get_column(column_count - 1).text, fid=fid)
