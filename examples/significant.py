"""Print the main columns of the significant rows of a regions table: python significant.py run.regions.tsv"""

import csv
import sys
from pathlib import Path

COLUMNS = ("region", "p_region", "q_value", "risk", "protective")

table_path = sys.argv[1]
with Path(table_path).open(encoding="utf-8") as table_file:
    rows = list(csv.DictReader(table_file, delimiter="\t"))
significant_rows = [row for row in rows if row["significant"] == "yes"]

output_rows = [COLUMNS]
for row in significant_rows:
    output_rows.append([row[column] for column in COLUMNS])
column_widths = [max(map(len, cells)) for cells in zip(*output_rows, strict=True)]
for cells in output_rows:
    padded_cells = [cell.ljust(width) for cell, width in zip(cells, column_widths, strict=True)]
    print("  ".join(padded_cells).rstrip())
print(f"{len(significant_rows)} of {len(rows)} rows are significant. The whole table is {table_path}.")
