"""The content of a kinship file of any format."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints, to_floats
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells

_NUMBER_PATTERN = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?$"
_MISSING_PATTERN = r"(?i)^(|na|n/a|#n/a|\.|[+-]?nan|-inf)$"  # plink2 writes nan and -inf
_REPEATED_VALUE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class KinshipEntries:
    """Entries of a symmetric matrix on the GRM's scale. `first` and `second` index `ids`, which are distinct."""

    path: str
    ids: Samples
    first: Ints
    second: Ints
    value: Floats
    line_numbers: Ints

    def validate_values(self) -> None:
        """Raise `DataError` if a diagonal entry is not positive, or if a pair is repeated with another value."""
        invalid_rows = np.flatnonzero((self.first == self.second) & (self.value <= 0))
        if len(invalid_rows):
            raise DataError(
                f"{self.path}, line {self.line_numbers[invalid_rows[0]]}: a sample's relatedness to itself must be "
                "positive. Correct or remove the line."
            )
        keys = np.minimum(self.first, self.second) * len(self.ids) + np.maximum(self.first, self.second)
        order = np.argsort(keys, kind="stable")
        is_conflict = (np.diff(keys[order]) == 0) & (np.abs(np.diff(self.value[order])) > _REPEATED_VALUE_TOLERANCE)
        if is_conflict.any():
            rank = int(np.argmax(is_conflict))
            first_line, second_line = self.line_numbers[order[rank : rank + 2]]
            raise DataError(
                f"{self.path}, lines {first_line} and {second_line} give one pair different values. Keep one of them."
            )


def parse_values(cells: TextCells, allows_missing: bool) -> Floats:
    """Return the numbers in `cells`, with NaN for a missing value.

    A comma is a decimal mark: no relatedness is large enough to have a thousands separator.
    """
    is_number = cells.match_pattern(_NUMBER_PATTERN)
    if not is_number.all():
        is_valid = is_number | (allows_missing & cells.match_pattern(_MISSING_PATTERN))
        cells.require_valid(is_valid, "the value {} is not a number. Write it as a decimal, such as 0.25.")
    text = pc.if_else(pa.array(is_number), pc.replace_substring(cells.text, ",", "."), "nan")
    return to_floats(text)
