"""The files of a cohort's score statistics: rvsel's own format, and conversion from those of other tools."""
