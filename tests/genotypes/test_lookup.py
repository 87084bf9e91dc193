import gzip
from pathlib import Path

import numpy as np
import pytest

from rvsel.core.parallel import Workers
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.lookup import expand_name_files, fetch_doses
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Genotypes
from tests.support.genotype_readers import redirect_stdin
from tests.support.genotype_writers import Panel, write_genotypes

PANEL = Panel(
    np.array([[0, 1, 2, 1, 1], [2, 2, np.nan, 2, 1], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 2]]).T,
    contig="chr3",
    position=[10, 20, 30, 30, 40],
    id=["rs1", "rs2;rs9", ".", ".", "1:5:D:4"],
    ref=["A", "A", "A", "AT", "A"],
    alt=["G", "G", "AT", "A", "G"],
)


def fetch_variants(settings, *names):
    """Fetch every sample but the first, with a MAF limit that `fetch_doses` must ignore."""
    request = ReadRequest(np.arange(1, 5), max_maf=0.01, min_member_count=4)
    with open_genotypes(Genotypes(**settings)) as source:
        return fetch_doses(source, request, names, Workers())


def assert_fetches_columns(settings, panel, names, expected_columns):
    variant_names, doses = fetch_variants(settings, *names)
    assert variant_names.to_pylist() == [panel.format_names()[j] for j in expected_columns]
    np.testing.assert_array_equal(doses, panel.doses[1:, expected_columns])


@pytest.mark.parametrize("kind", ["vcf", "vcf.gz", "bcf", "bed", "pgen", "bgen"])
def test_lookup_by_id_and_by_coordinates(tmp_path, kind):
    names = ["rs9", "3:10:G:A", "chr3:30:AT:A", "1:5:D:4", "3:20"]
    assert_fetches_columns(write_genotypes(kind, tmp_path, PANEL), PANEL, names, [1, 0, 3, 4])


@pytest.mark.parametrize(
    ("name", "column"), [("3:10_A/G", 0), ("3:10_G/A", 0), ("chr3-20-A-G", 1), ("3_30_AT_A_b38", 3), ("3:30_A/AT", 2)]
)
def test_coordinates_with_other_separators(tmp_path, name, column):
    assert_fetches_columns(write_genotypes("vcf.gz", tmp_path, PANEL), PANEL, [name], [column])


def test_an_id_takes_precedence_over_coordinates_with_other_separators(tmp_path):
    panel = Panel(np.eye(5)[:, 1:4], id=[".", "1_100_A_G", "1:100:A:G"])
    settings = write_genotypes("vcf", tmp_path, panel)
    assert_fetches_columns(settings, panel, ["1_100_A_G", "1:100:A:G"], [1, 0])


def test_an_underscore_may_be_part_of_an_allele(tmp_path):
    panel = Panel(np.eye(5)[:, 1:3], contig="chr1", position=100, alt=["I", "I_5"])
    assert_fetches_columns(write_genotypes("bed", tmp_path, panel), panel, ["1:100:A:I_5"], [1])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rs404", r"no variant 'rs404'. It names its variants like chr3:10:A:G \(ID rs1\)"),
        ("3:20:A:T", r"like chr3:20:A:G \(ID rs2;rs9\)\."),
        ("3:20_A/T", r"like chr3:20:A:G \(ID rs2;rs9\)\."),
        (".", "no variant"),
        ("3:30", "matches several variants"),
    ],
)
def test_unknown_and_ambiguous_variants(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        fetch_variants(write_genotypes("vcf.gz", tmp_path, PANEL), name)


def test_a_pipe_is_rejected(tmp_path, monkeypatch):
    redirect_stdin(monkeypatch, Path(write_genotypes("vcf", tmp_path, PANEL)["vcf"]).read_bytes())
    with pytest.raises(UsageError, match="--condition"):
        fetch_variants({"vcf": "-"}, "rs1")


def test_an_indel_matches_only_as_written(tmp_path):
    settings = write_genotypes("vcf", tmp_path, Panel(np.eye(5)[:, :1], alt="AT"))
    with pytest.raises(DataError, match="no variant '1:100:AT:A'"):
        fetch_variants(settings, "1:100:AT:A")


def test_a_value_that_is_a_file_is_replaced_by_its_names(tmp_path):
    path = tmp_path / "names.gz"
    path.write_bytes(gzip.compress(b'\xef\xbb\xbf# known signals\r\nrs9\t0.1\r\n\r\n"3:10:A:G",\r\nrs1\r\n'))
    long_name = "1:5:A:" + "T" * 5000
    values = ["rs1", str(path), str(tmp_path), long_name]
    assert expand_name_files(values) == ("rs1", "rs9", "3:10:A:G", str(tmp_path), long_name)
