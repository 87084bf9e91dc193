"""Convert the stored tables of a `ContigGroup` from its axis to the positions on its contigs."""

import pyarrow as pa

from rvsel.core.arrays import to_bools, to_ints
from rvsel.core.contig_groups import ContigGroup, split_axis_positions, to_coordinates
from rvsel.store.schema import CONTIG_COLUMN, NESTED_STATISTICS, StoredTable

# The columns, and the fields of `NESTED_STATISTICS`, that hold positions.
_POSITION_NAMES = ("start", "end", "position", "variants.position")


def convert_group_tables(tables: dict[StoredTable, pa.Table], group: ContigGroup) -> dict[StoredTable, pa.Table]:
    """Return `tables` with every position on its own contig, and with `CONTIG_COLUMN` in the rows."""
    converted = {}
    for name, table in tables.items():
        columns = {
            column_name: _convert_column(column_name, table[column_name].combine_chunks(), group)
            for column_name in table.column_names
        }
        if name is StoredTable.ROWS:
            columns[CONTIG_COLUMN], _ = to_coordinates(group, to_ints(table["start"]))
        converted[name] = pa.table(columns)
    return converted


def _convert_column(name: str, column: pa.Array, group: ContigGroup) -> pa.Array:
    if name == NESTED_STATISTICS:
        field_names = [field.name for field in column.type]
        fields = [_convert_column(field_name, column.field(field_name), group) for field_name in field_names]
        return pa.StructArray.from_arrays(fields, field_names, mask=column.is_null())
    if name not in _POSITION_NAMES:
        return column
    if isinstance(column, pa.ListArray):
        return pa.ListArray.from_arrays(column.offsets, _convert_column(name, column.values, group))
    _, position = split_axis_positions(group, to_ints(column))
    return pa.array(position, mask=to_bools(column.is_null()))
