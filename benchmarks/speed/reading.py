"""Print the seconds that rvsel takes to read and filter a genotype file, excluding start-up and statistics.

Each argument sets a field of `rvsel.Genotypes`: python -m benchmarks.speed.reading vcf=cohort.vcf.gz dosage=True
"""

import sys
import time
from ast import literal_eval

import numpy as np

from rvsel import Filters, Genotypes
from rvsel.core.parallel import Workers
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.source import ReadRequest, open_genotypes

_MAX_MAF = 0.05


def _measure_read_seconds(genotypes: Genotypes) -> float:
    start_time = time.perf_counter()
    variant_filter = VariantFilter(Filters(max_maf=(_MAX_MAF,)))
    with open_genotypes(genotypes) as source:
        sample_count = len(source.samples)
        request = ReadRequest(np.arange(sample_count), max_maf=_MAX_MAF, min_member_count=sample_count)
        for calls in source.read(request, Workers()):
            variant_filter.filter_calls(calls)
    return time.perf_counter() - start_time


def _parse_value(text: str) -> object:
    """Return `text` as a Python literal if it is one, and otherwise unchanged."""
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def main() -> None:
    fields = {}
    for argument in sys.argv[1:]:
        name, text = argument.split("=")
        fields[name] = _parse_value(text)
    genotypes = Genotypes(**fields)
    _measure_read_seconds(genotypes)  # a warm-up, which loads the kernels
    print(_measure_read_seconds(genotypes))


if __name__ == "__main__":
    main()
