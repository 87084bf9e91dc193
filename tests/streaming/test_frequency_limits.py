"""The masks of --max-mac, and the variants of --extract that a filter removes."""

import numpy as np
import pytest

from rvsel.errors import UsageError
from rvsel.settings.genotypes import Filters
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.stream_runner import SAMPLE_COUNT, run_stream, write_file


@pytest.fixture(params=["bed", "vcf"])
def genotypes(request, tmp_path):
    """Variants at 100 to 600, with a MAC of 1, 2, 4, 10, 20 and 0."""
    doses = np.arange(SAMPLE_COUNT)[:, None] < [1, 2, 4, 10, 20, 0]
    return write_genotypes(request.param, tmp_path, Panel(doses))


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_mac": 1}, {"all": 1}),
        ({"max_mac": (2, 1)}, {"all_mac1": 1, "all_mac2": 2}),
        ({"max_mac": (1, 10), "max_maf": 0.05}, {"all_mac1": 1, "all_mac10": 4, "all_maf0.05": 3}),
    ],
)
def test_each_mac_limit_defines_a_mask(genotypes, limits, expected):
    output = run_stream(genotypes, filters=Filters(**limits))
    assert {row.mask: len(row.variants) for row in output.rows} == expected


def test_max_mac_below_min_mac_is_rejected():
    with pytest.raises(UsageError, match="--max-mac"):
        Filters(max_mac=1, min_mac=2)


def test_filtered_variants_of_extract_are_listed_and_counted(genotypes, tmp_path):
    extract = write_file(tmp_path, "extract.txt", "v0\nv4\nv5\n")
    output = run_stream(genotypes, filters=Filters(max_maf=0.05, extract=extract))
    reason_by_id = {row["id"]: row["reason"] for row in output.excluded}
    assert reason_by_id == {"v1": "not_extracted", "v2": "not_extracted", "v4": "common", "v5": "low_mac"}
    assert output.counts["variants of --extract that a filter removed"] == 2


def test_the_maf_limits_apply_to_the_frequencies_of_af_file(tmp_path, genotypes):
    path = write_file(tmp_path, "af.txt", "1:100:A:G 0.2\n1:200:G:A 0.98\n1:400:A:G 0.001\n")
    output = run_stream(genotypes, filters=Filters(max_maf=(0.001, 0.03), af_file=path))
    assert {row.mask: [int(name.split(":")[1]) for name in row.variants] for row in output.rows} == {
        "all_maf0.001": [300, 400, 500],
        "all_maf0.03": [200, 300, 400, 500],
    }
