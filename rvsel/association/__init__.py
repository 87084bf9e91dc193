"""Region tests and single-variant tests, as functions of score statistics."""
