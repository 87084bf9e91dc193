"""Convert in-memory genotypes to `Calls`: a numpy array, a scipy sparse matrix or a pandas-plink array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, Ints
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.sparse_calls import CallEntries


def convert_array_to_calls(genotypes: Any, names: Sequence[str] | None = None) -> Calls:
    """Convert the genotypes of one region.

    Parameters
    ----------
    genotypes
        Doses from 0 to 2, of shape (samples, variants), with NaN for a missing call. A pandas-plink array counts REF,
        and supplies the sites. Any other array counts ALT, and its variants get the positions 1, 2, ... of contig 0.
    names
        An ID for each variant.
    """
    if len(getattr(genotypes, "shape", ())) != 2 or 0 in genotypes.shape:
        raise DataError("The genotypes must be an array of samples by variants, with at least one of each.")
    sample_count, variant_count = genotypes.shape
    start, sample, dose = _compress_columns(genotypes)
    invalid_entries = np.flatnonzero((dose < 0) | (dose > 2))
    if len(invalid_entries):
        entry = invalid_entries[0]
        column = np.searchsorted(start, entry, "right") - 1
        raise DataError(
            f"The genotypes hold {dose[entry]:g} in row {sample[entry]}, column {column}. "
            "Give doses from 0 to 2, and NaN for a missing call."
        )
    is_missing = np.isnan(dose)
    entries = CallEntries(
        start=start.astype(np.int64),
        sample=sample.astype(np.int32),
        dose=np.where(is_missing, 0, dose).astype(np.float32),
        ploidy=np.where(is_missing, np.uint8(0), np.uint8(2)),
        counts_alt=np.full(variant_count, not _is_plink_array(genotypes)),
        is_common=np.zeros(variant_count, np.bool_),
    )
    sites = _make_sites(genotypes, names)
    return Calls(sites, entries, reason=np.zeros(variant_count, np.uint8), sample_count=sample_count)


def to_numeric_array(values: Any, label: str) -> np.ndarray:
    """Convert `values`, which an error message calls `label`, to an array with NaN for a masked value or pandas' NA.

    A numeric array without masked values keeps its dtype, so that genotypes are not copied.
    """
    try:
        is_pandas = hasattr(values, "isna")
        array = np.ma.asarray(values.to_numpy(float, na_value=np.nan) if is_pandas else values)
        if array.dtype.kind in "biuf" and not np.ma.is_masked(array):
            return np.asarray(array)
        return np.asarray(np.ma.filled(array.astype(float), np.nan))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The {label} must be numbers ({error}). Encode categories as numbers, and a missing value as NaN."
        ) from None


def _is_plink_array(genotypes: Any) -> bool:
    """Detect a result of `read_plink1_bin`. By default it counts REF, column 6 of the .bim, which it calls a1."""
    return hasattr(genotypes, "dims") and {"chrom", "pos", "snp", "a0", "a1"} <= set(genotypes.coords)


def _compress_columns(genotypes: Any) -> tuple[Ints, Ints, Floats]:
    """Return the non-zero doses in compressed sparse column format: offsets, samples and doses."""
    if hasattr(genotypes, "tocsc"):
        matrix = genotypes.tocsc(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix.indptr, matrix.indices, matrix.data
    dense = to_numeric_array(genotypes, "genotypes")
    variant_count = dense.shape[1]
    sample, variant = np.divmod(np.flatnonzero(dense != 0), variant_count)
    order = np.argsort(variant, kind="stable")
    start = np.searchsorted(variant[order], np.arange(variant_count + 1))
    return start, sample[order], dense[sample, variant][order]


def _make_sites(genotypes: Any, names: Sequence[str] | None) -> Sites:
    variant_count = genotypes.shape[1]
    if names is not None and len(names) != variant_count:
        raise DataError(f"There are {len(names):,} names for {variant_count:,} variants. Give one for each column.")
    if not _is_plink_array(genotypes):
        return Sites(
            contig="0",
            position=np.arange(1, variant_count + 1),
            id=pa.repeat(".", variant_count) if names is None else _to_strings(names),
            ref=pa.repeat("REF", variant_count),
            alt=pa.repeat("ALT", variant_count),
        )
    coordinates = genotypes.coords
    contigs = set(np.asarray(coordinates["chrom"]))
    position = np.array(coordinates["pos"], np.int64)
    if len(contigs) > 1 or (np.diff(position) < 0).any():
        raise DataError("A region's variants must lie on one contig, in order of position. Select and sort them first.")
    return Sites(
        contig=str(contigs.pop()),
        position=position,
        id=_to_strings(coordinates["snp"].values if names is None else names),
        ref=_to_strings(coordinates["a1"].values),
        alt=_to_strings(coordinates["a0"].values),
    )


def _to_strings(values: Sequence[Any]) -> pa.Array:
    return pa.array(list(map(str, values)), pa.string())
