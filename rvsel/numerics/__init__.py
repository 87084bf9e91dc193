"""Linear algebra, distributions and random numbers, on arrays only."""
