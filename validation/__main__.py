"""Run the statistical validation, compare each result with its limits, and rewrite docs/validation.md."""

import argparse
import importlib
import logging
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from validation.formatting import format_failure_lines, format_status_counts
from validation.page import PARTS, write_section


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains real/")
    parser.add_argument("--small", action="store_true", help="use few replicates, and write no files")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"unknown part '{part}': choose from {', '.join(PARTS)}")
    return arguments


def _run_part(part: str, is_small: bool, data_directory: Path) -> int:
    """Run one part, report its checks, and return the number of them whose status is an error."""
    module = importlib.import_module(f"validation.{part}")
    start_time = time.monotonic()
    with threadpool_limits(1):
        section = module.run_validation(is_small, data_directory)
    elapsed_seconds = time.monotonic() - start_time
    print(f"{part} ({elapsed_seconds:.0f} s): {format_status_counts(section.checks, is_small)}", flush=True)
    for line in format_failure_lines(section.checks, is_small):
        print(f"  {line}", flush=True)
    if not is_small:
        write_section(part, section)
    return sum(check.get_status(is_small).is_error for check in section.checks)


def main() -> int:
    arguments = _parse_arguments()
    logging.disable(logging.WARNING)  # some scans are inflated by design
    error_counts = [_run_part(part, arguments.small, arguments.data) for part in arguments.parts or PARTS]
    return 1 if any(error_counts) else 0


if __name__ == "__main__":
    sys.exit(main())
