"""`rvsel export`: reduce a cohort's genotypes and traits to score statistics."""
