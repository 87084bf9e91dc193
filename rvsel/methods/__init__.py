"""One module for each command that scans: what it computes for a region, and which columns it fills."""
