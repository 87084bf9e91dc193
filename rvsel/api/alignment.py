"""Align the labelled arguments of `analyse_region`, such as pandas objects, with the genotypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rvsel.errors import DataError

_REMEDY = "Give both the same labels, or call .to_numpy() to match by position."


def align_samples(genotypes: Any, arguments: Mapping[str, Any]) -> list[Any]:
    """Return the values of `arguments`, by parameter name, with their rows in the order of the genotypes' samples.

    Without sample labels in `genotypes` the rows match by position, so indexes that contradict it raise `DataError`.
    """
    sample_labels = _get_labels(genotypes, axis=0)
    if sample_labels is not None:
        return [_reorder_rows(values, name, sample_labels, "samples") for name, values in arguments.items()]
    indexes = {name: index for name, values in arguments.items() if (index := _get_labels(values, 0)) is not None}
    first_name = next(iter(indexes), "")
    for name, index in indexes.items():
        if not index.equals(indexes[first_name]):
            raise DataError(
                f"`{first_name}` and `{name}` have different indexes, and the genotypes have none to align them with. "
                f"{_REMEDY}"
            )
        _reject_permuted_positions(index, name, "samples")
    return list(arguments.values())


def align_variants(genotypes: Any, values: Any, parameter_name: str, names: Sequence[str] | None = None) -> Any:
    """Return `values` in the order of the genotypes' variants. `names` label the variants of an unlabelled array."""
    index = _get_labels(values, axis=0)
    if index is None:
        return values
    has_positions = index.inferred_type == "integer"
    labels = _get_labels(genotypes, axis=1)
    if labels is not None and "snp" in getattr(genotypes, "coords", ()):  # pandas-plink's own labels are serial numbers
        labels = genotypes.coords["snp"].to_index() if not index.isin(labels).any() else labels
    if labels is None and names is not None and not has_positions:
        labels = np.asarray(names)
    if labels is not None:
        return _reorder_rows(values, parameter_name, labels, "variants")
    _reject_permuted_positions(index, parameter_name, "variants")
    return values


def _get_labels(values: Any, axis: int) -> Any:
    """Return the pandas index of an axis of a pandas or xarray object, and otherwise None."""
    if axis >= getattr(values, "ndim", 0):
        return None
    if hasattr(values, "iloc"):
        return values.axes[axis]
    return values.indexes.get(values.dims[axis]) if hasattr(values, "indexes") else None


def _reorder_rows(values: Any, parameter_name: str, labels: Any, unit: str) -> Any:
    """Return the row of `values` for each of `labels`. Rows with other labels are ignored."""
    index = _get_labels(values, axis=0)
    if index is None or np.array_equal(index, labels):
        return values
    if not index.is_unique or len(set(labels)) < len(labels):
        raise DataError(
            f"The index of `{parameter_name}` differs from the genotypes' {unit}, and a label repeats. {_REMEDY}"
        )
    rows = index.get_indexer(labels)
    if absent_count := np.count_nonzero(rows < 0):
        raise DataError(
            f"The index of `{parameter_name}` lacks {absent_count:,} of the genotypes' {len(labels):,} {unit}. "
            f"{_REMEDY}"
        )
    return getattr(values, "iloc", values)[rows]


def _reject_permuted_positions(index: Any, parameter_name: str, unit: str) -> None:
    """A default index that was shuffled or sorted gives one order by its labels, and another by its positions."""
    if index.inferred_type != "integer" or index.is_monotonic_increasing:
        return
    if np.array_equal(np.sort(index), np.arange(len(index))):
        raise DataError(
            f"`{parameter_name}` has been reordered, and the genotypes' {unit} have no labels to align it with. "
            "Call .sort_index() to restore its order, or .to_numpy() to match by position."
        )
