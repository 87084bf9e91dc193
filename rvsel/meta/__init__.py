"""Meta-analysis: pool the exported scores of several cohorts, and serve them to the engine in place of genotypes."""
