"""Statistics that depend on the whole run. A single run and `merge` both use this stage."""
