"""Score statistics, the interface between genotypes and every test or selection."""
