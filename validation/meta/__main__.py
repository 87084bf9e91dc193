"""Run one subsection of the meta-analysis validation and print it, without rewriting the manual."""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from validation.formatting import format_section
from validation.loci.replicates import REPORTED_SEED
from validation.loci.study import DEFAULT_WORK_DIRECTORY, Study
from validation.meta import VALIDATORS


def main() -> None:
    parser = argparse.ArgumentParser("python -m validation.meta", description=__doc__)
    parser.add_argument("subsection", choices=VALIDATORS)
    parser.add_argument("pattern", nargs="?", default="*", help="of the scenarios' names, such as '*-binary'")
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains real/")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK_DIRECTORY, help="directory for exports and scans")
    parser.add_argument("--seed", type=int, default=1, help=f"default: 1. The manual reports {REPORTED_SEED}")
    parser.add_argument("--small", action="store_true", help="use the few traits of the small run")
    arguments = parser.parse_args()
    study = Study(arguments.data, arguments.work, arguments.seed)
    with threadpool_limits(1):
        section = VALIDATORS[arguments.subsection](study, arguments.small, arguments.pattern)
    print(format_section(section), f"CPU seconds: {time.process_time():.0f}", sep="\n\n")


if __name__ == "__main__":
    main()
