"""One declaration for each column, which the store, the tables, the report and the reference page all use.

To add a column to a method, declare it in `regions.py` or `variants.py`, list its stored name in the method's
`region_columns` or `candidate_columns`, and compute it there.
"""
