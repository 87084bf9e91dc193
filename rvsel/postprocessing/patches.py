"""Values that replace some of the stored ones, by stored name."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints
from rvsel.store.schema import make_stored_column


@dataclass(frozen=True)
class Patches:
    """For each column, ascending indexes and their new values."""

    columns: Mapping[str, tuple[Ints, pa.Array]] = field(default_factory=dict)

    def take_range(self, first: int, stop: int) -> "Patches":
        """Return the patches of the indexes from `first` to before `stop`, counted from `first`."""
        columns = {}
        for name, (indexes, values) in self.columns.items():
            entries = slice(*np.searchsorted(indexes, [first, stop]).tolist())
            if entries.start < entries.stop:
                columns[name] = (indexes[entries] - first, values[entries])
        return Patches(columns)

    def apply_to_columns(self, columns: dict[str, pa.Array]) -> None:
        for name, (indexes, values) in self.columns.items():
            is_replaced = np.zeros(len(columns[name]), bool)
            is_replaced[indexes] = True
            columns[name] = pc.replace_with_mask(columns[name], pa.array(is_replaced), values)


class PatchCollector:
    """Each index of a column may be added once."""

    def __init__(self) -> None:
        self._parts: dict[str, list[tuple[Ints, pa.Array]]] = defaultdict(list)

    def add_values(self, indexes: Ints, values_by_name: Mapping[str, np.ndarray | pa.Array]) -> None:
        for name, values in values_by_name.items():
            array = make_stored_column(name, values.astype(np.float64)) if isinstance(values, np.ndarray) else values
            self._parts[name].append((indexes, array))

    def build_patches(self) -> Patches:
        columns = {}
        for name, parts in self._parts.items():
            indexes = np.concatenate([part_indexes for part_indexes, _ in parts])
            order = np.argsort(indexes, kind="stable")
            columns[name] = (indexes[order], pa.concat_arrays([values for _, values in parts]).take(order))
        return Patches(columns)
