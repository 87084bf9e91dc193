"""The tables of an export. docs/score-files.md defines each column.

With G the minor allele doses and X an orthonormal basis of the covariates, the covariance of a quantitative trait's
scores is V = S - B B', where S = G'G and B = G'X.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats32, Ints, Ints32, to_bools
from rvsel.errors import DataError
from rvsel.numerics.random import hash_strings

MAX_BLOCK_VARIANTS = 2**14
KEY_POSITION_SHIFT = 31
_MAX_POSITION = 2**32 - 1
_ALLELE_HASH_MASK = 2**KEY_POSITION_SHIFT - 2

VARIANTS_TABLE = "variants"
ROWS_TABLE = "rows"
PAIRS_TABLE = "pairs"

# The numbers of the variants table, whose rows ascend by position. It also has `position`, `id`, `ref` and `alt`, and
# the columns of B, which are named by `name_projection`.
VARIANT_FIELDS = np.dtype(
    [
        ("key", np.int64),  # see `compute_variant_keys`
        ("mac", np.float64),
        ("allele_count", np.float64),  # of the called alleles
        ("duplicate_key", np.int64),  # equal for nearby variants with the same carriers and doses; not 0
        ("missing_count", np.int32),
        ("carrier_count", np.int32),
        ("dose_sum", np.float32),
        ("squared_dose_sum", np.float32),
        ("indicator_sum", np.float32),  # of the doses capped at 1
        ("squared_indicator_sum", np.float32),
        ("variance", np.float32),  # the diagonal of V
        ("alt_is_minor", np.bool_),
        ("is_adjusted", np.bool_),  # whether a FLANKS block has V instead of S for the variant's pairs
        ("rests_on_outlier", np.bool_),
    ],
    align=True,
)
# A trait's table has a row for each row of the variants table. Only `score` is required, and NaN equals absence.
TRAIT_FIELDS = np.dtype(
    [
        ("score", np.float32),  # doses times residuals; a quantitative trait's residuals have unit variance
        ("variance", np.float32),  # of the score, if it is not that of the variants table
        ("raw_score", np.float32),  # doses times residuals in the trait's units
        ("indicator_score", np.float32),
        ("carrier_variance", np.float32),  # squared doses times the residuals' null variances
        ("expected_case_dose", np.float32),  # doses times the null case probabilities
        ("case_probability_skewness", np.float32),  # of the carriers' null case probabilities
        ("stopped_case_dose", np.float32),  # the part of `expected_case_dose` of the carriers with an event
        ("relative_fraction", np.float32),  # of the variance, from the negative whitened doses of carriers' relatives
        ("relative_dose", np.float32),  # the typical size of those doses
        ("case_carrier_count", np.float32),
        ("log_p_missing", np.float32),
    ]
)


class Pairs(NamedTuple):
    """Products between the variants `key`: row j has the entries `start[j]:start[j + 1]`.

    Each unordered pair of different rows occurs at most once, and `partner`, which indexes `key`, ascends in a row.
    """

    key: Ints
    start: Ints
    partner: Ints32
    value: Floats32


def name_trait_table(trait_index: int) -> str:
    """`trait_index` counts within the sample set."""
    return f"trait{trait_index}"


def name_projection(column: int) -> str:
    return f"projection{column}"


def compute_variant_keys(position: Ints, ref: pa.Array, alt: pa.Array) -> Ints:
    """Return keys that ascend with the position. Swapping the alleles changes only the lowest bit."""
    if position.max(initial=0) > _MAX_POSITION:
        raise DataError(f"Exported scores take positions up to {_MAX_POSITION:,}, not {position.max():,}.")
    ref = pc.ascii_upper(ref)
    alt = pc.ascii_upper(alt)
    allele_hash = (hash_strings(ref) ^ hash_strings(alt)) & _ALLELE_HASH_MASK
    return position << KEY_POSITION_SHIFT | allele_hash | to_bools(pc.greater(ref, alt))


def make_pair_tables(pairs: Pairs, **row_columns: pa.Array) -> dict[str, pa.Table]:
    """Return the tables of a FLANKS block or, with the `row_columns` that describe its regions, of a REGIONS block."""
    rows = pa.table({"key": pairs.key, "pair_count": np.diff(pairs.start).astype(np.int32), **row_columns})
    return {ROWS_TABLE: rows, PAIRS_TABLE: pa.table({"partner": pairs.partner, "value": pairs.value})}
