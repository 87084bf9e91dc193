"""Benchmark rvsel against other tools. Run `python -m benchmarks.speed --help`."""
