"""Convert the cells of a file to numbers or text, and decide which columns are features."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import to_bools, to_floats, to_ints
from rvsel.errors import DataError
from rvsel.regions.formats.schemas import get_column
from rvsel.site_tables.site_file import SiteFile, SiteRows

_MISSING_CELLS = pa.array(["", ".", "-", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null"])
_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Also a list of numbers, or a number in a notation that is rejected. Neither makes its column text.
_NUMBER_LIKE_PATTERN = r"^[-+\x{2212}<>=.;,(' ]*\d[-+\d.;,eE%)' \x{a0}\x{202f}]*$"
_SAMPLE_SIZE = 1000
_MAX_CATEGORY_COUNT = 50
_MIN_IDENTIFIER_COUNT = 10
# Of names in lowercase, with underscores between their words.
_IDENTIFIER_PATTERN = re.compile(r"(.*_)?((gene|transcript|feature|protein|rs)?ids?|start|end|pos|position)|entrez.*")
_TEXT_IDENTIFIER_PATTERN = re.compile(
    r"(.*_)?((gene)?(name|symbol)s?|genes?|transcripts?|feature|protein|uniprot(_acc)?|ccds|genome|build|assembly)"
    r"|hgvs.*|(protein|aa|amino_acid)_?(variant|change)|aa_?(ref|alt)|(ref|alt|o|n)_?aa|amino_acids|codons|exon|intron"
)


def is_number(text: str) -> bool:
    return re.match(_NUMBER_PATTERN, text) is not None


def clean_cells(cells: pa.Array) -> pa.Array:
    """Return `cells` without their padding, and with null for a missing value."""
    trimmed = pc.utf8_trim(cells, " \xa0\0")
    is_missing = pc.is_in(trimmed, _MISSING_CELLS)
    return pc.if_else(is_missing, None, trimmed) if is_missing.true_count else trimmed


def parse_numbers(site_file: SiteFile, rows: SiteRows, column: str) -> pa.Array:
    """Return `column` as float64. A cell with several numbers, joined by semicolons, gives their maximum."""
    cells = get_column(rows.values, column)
    item_lists = pc.split_pattern(cells, ";")
    row = to_ints(pc.list_parent_indices(item_lists))
    items = clean_cells(item_lists.flatten())
    if site_file.has_decimal_commas:
        items = pc.replace_substring(items, ",", ".")
    is_valid = pc.match_substring_regex(items, _NUMBER_PATTERN)
    item_numbers = to_floats(pc.if_else(is_valid, items, None))
    if len(invalid_items := np.flatnonzero(to_bools(pc.invert(is_valid)) | np.isinf(item_numbers))):
        raise make_value_error(site_file, rows, column, row[invalid_items[0]], "a number with a decimal point, or NA")
    numbers = np.full(len(cells), np.nan)
    np.fmax.at(numbers, row, item_numbers)
    return pa.array(numbers, from_pandas=True)


def make_value_error(site_file: SiteFile, rows: SiteRows, column: str, row: int, expected: str) -> DataError:
    location = f"{site_file.path}, {site_file.location_name} {rows.locations[row]}"
    return DataError(f"{location}: {column} is {rows.values[column][row].as_py()!r}. Write {expected}.")


def infer_feature_types(site_file: SiteFile, chosen_columns: Sequence[str]) -> dict[str, pa.DataType]:
    """Return the type of each of `chosen_columns`, or without any, of each column that is not an identifier.

    The first `_SAMPLE_SIZE` values of a column decide: it is numeric unless most of them are text.
    """
    columns = list(chosen_columns) or [
        column for column in site_file.columns if not _IDENTIFIER_PATTERN.fullmatch(_normalize_name(column))
    ]
    samples = {column: pa.array([], pa.string()) for column in columns if not site_file.is_declared_numeric(column)}
    for values in site_file.iterate_leading_values(list(samples)):
        for column, sample in samples.items():
            samples[column] = pa.concat_arrays(
                [sample, get_column(values, column).drop_null()[: _SAMPLE_SIZE - len(sample)]]
            )
        if all(len(sample) == _SAMPLE_SIZE for sample in samples.values()):
            break

    type_by_column = {}
    for column in columns:
        if site_file.is_declared_numeric(column) or _is_numeric(samples[column]):
            type_by_column[column] = pa.float64()
        elif chosen_columns or not _is_identifier(column, samples[column]):
            type_by_column[column] = pa.string()
    return type_by_column


def _is_numeric(sample: pa.Array) -> bool:
    return 2 * pc.match_substring_regex(sample, _NUMBER_LIKE_PATTERN).true_count > len(sample)


def _is_identifier(column: str, sample: pa.Array) -> bool:
    """Return whether a column of text has an identifier's name, or too many distinct values for a category."""
    max_distinct_count = np.clip(len(sample) // 2, _MIN_IDENTIFIER_COUNT, _MAX_CATEGORY_COUNT)
    has_many_values = len(sample.unique()) > max_distinct_count
    return bool(has_many_values or not len(sample) or _TEXT_IDENTIFIER_PATTERN.fullmatch(_normalize_name(column)))


def _normalize_name(column: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", column).lower().strip("_")
