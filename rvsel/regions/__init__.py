"""Immutable definitions of the regions (genes, variant sets or windows) and of the masks.

`load.load_regions` is the entry point. Nothing here reads genotypes or changes during a pass: that is `streaming`.
"""
