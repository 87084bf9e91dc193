"""The stored results of other programs. Each file starts with comments that give the version and the options."""

import csv
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent / "outputs"


def read_expected_rows(file_name):
    lines = (OUTPUT_DIRECTORY / file_name).read_text().splitlines()
    data_lines = [line for line in lines if not line.startswith("#")]
    return list(csv.DictReader(data_lines, delimiter="\t"))
