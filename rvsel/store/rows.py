"""A record's rows table as flat arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints
from rvsel.store.schema import NESTED_VARIANTS


class StoredRows:
    """The rows of one record, with the variants that are nested in them concatenated in the order of the rows.

    Attributes
    ----------
    regions, variants
        The columns by stored name, with an entry for each row and for each variant.
    variant_row
        For each variant, the index of its row.
    representative
        For each variant, the index of the first variant of its duplicate group.
    is_representative
        For each variant, whether it is that first variant.
    """

    def __init__(self, table: pa.Table) -> None:
        self.row_count = len(table)
        self.regions: dict[str, pa.Array] = {name: table[name].combine_chunks() for name in table.column_names}
        nested = self.regions.pop(NESTED_VARIANTS)
        stored_names = [field.name for field in nested.type.value_type]
        self.variants: dict[str, pa.Array] = dict(zip(stored_names, nested.flatten().flatten(), strict=True))
        self.variant_row: Ints = pc.list_parent_indices(nested).to_numpy()
        first_in_row = np.searchsorted(self.variant_row, self.variant_row)
        self.representative: Ints = first_in_row + self.variants["group"].to_numpy()
        self.is_representative: Bools = self.representative == np.arange(len(self.representative))

    def sort_representatives(self, step: Ints) -> Ints:
        """Return the indexes of the representatives with a positive `step`, by row and then by `step`."""
        indexes = np.flatnonzero(self.is_representative & (step > 0))
        return indexes[np.lexsort((step[indexes], self.variant_row[indexes]))]
