"""What a column's declaration holds."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats


class OutputTable(StrEnum):
    """The tables that users see. The values are their names in the Python API."""

    REGIONS = "regions"
    VARIANTS = "variants"
    EXCLUDED = "excluded"
    PATHS = "paths"
    CARRIERS = "carriers"
    FINEMAP = "finemap"
    SIGNALS = "signals"
    PRIORS = "priors"
    COHORTS = "cohorts"


class Scale(Enum):
    """How a column's values are held, in the store and in every table until it is printed or returned to the user."""

    LINEAR = auto()
    LOG_PROBABILITY = auto()  # the natural logarithm of a p-value, which cannot underflow


class Disclosure(Enum):
    """When `rvsel report --min-cell N` shows a column, in the rows that it does not withhold entirely."""

    NEVER = auto()
    ALWAYS = auto()
    # Unless 1 to N - 1 carriers are homozygous, or heterozygous: subtracting `carriers` would give that count.
    NO_SMALL_GENOTYPE_COUNT = auto()
    # As above, and unless 1 to N - 1 calls are missing: dividing `mac` by the value would give that count.
    NO_SMALL_MISSING_COUNT = auto()
    # Unless the variant has a cell below N, by case status or by genotype, which the value would reveal.
    NO_SMALL_CASE_COUNT = auto()
    # Unless the region has a variant with a cell below N, which the value would count.
    NO_WITHHELD_VARIANT = auto()
    # Unless one of the region's masks is withheld: its p-value could be recovered from the combination.
    NO_WITHHELD_MASK = auto()
    # Only under a fixed lambda. The lambda of `auto` is a gain on the path, which may be a withheld variant's.
    FIXED_RULE = auto()


@dataclass(frozen=True, kw_only=True)
class Column:
    """The declaration of one column.

    Attributes
    ----------
    name
        The public name, unique within each of `tables`.
    tables
        The output tables that have the column. Empty for an intermediate value that only the store holds.
    stored_name
        The name in the store, unique among all columns. None if the column is derived when the store is read.
    type
        The Arrow type, in the store and in the output tables.
    scale
        Neither the scale nor the type is ever inferred from a name.
    significant_digits
        The precision of a floating-point column in the TSV files.
    description
        Markdown, for docs/reference.md.
    availability
        The commands or options that produce the column, for docs/reference.md. Empty if every run has it.
    disclosure
        The rule of `--min-cell`. The default withholds the column until someone has checked what it reveals.
    is_categorical
        Whether a string column has few distinct values, so that the report encodes it as a dictionary.
    test_label
        The name of the test, if the column is the p-value of a region test. The report plots each such column.
    is_uniform_under_null
        False for a region test that has no expected quantiles, and so is left out of the QQ plot.
    """

    name: str
    tables: tuple[OutputTable, ...] = ()
    stored_name: str | None = None
    type: pa.DataType = field(default_factory=pa.float64)
    scale: Scale = Scale.LINEAR
    significant_digits: int = 6
    description: str
    availability: str = ""
    disclosure: Disclosure = Disclosure.NEVER
    is_categorical: bool = False
    test_label: str | None = None
    is_uniform_under_null: bool = True

    def make_array(self, values: Floats) -> pa.Array:
        """Convert `values` to this numeric column's type. NaN becomes null."""
        is_null = np.isnan(values)
        if pa.types.is_integer(self.type):
            integers = np.where(is_null, 0, values).astype(str(self.type))
            return pa.array(integers, mask=is_null)
        return pa.array(values, self.type, mask=is_null)
