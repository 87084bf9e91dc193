"""The frequencies of an outside reference."""

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.run_counts import Diagnostic
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.site_tables.frequencies import ReferenceFrequencies
from tests.support.site_files import write_site_vcf
from tests.support.stream_runner import write_file

SITES = Sites(
    contig="chr1",
    position=np.array([10, 20, 30, 40, 50]),
    id=pa.array(["rs1", "rs2", "rs3", "rs4", "rs5"]),
    ref=pa.array(list("AAAAA")),
    alt=pa.array(list("GGGGG")),
)
EXPECTED_MAF = [0.2, 0.01, 0, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "rs1 0.2\nrs2 0.99\nrs3 1e-3\n",
        "1:10:A:G 0.2 0\n1:20:G:A 0.99 0\n1:30:A:G 0.001 1\n1:40:A:T 0.3 0\n",
        "#CHROM\tID\tREF\tALT\tALT_FREQS\tOBS_CT\n1\trs1\tA\tC,G\t0.4,0.2\t10\n1\trs2\tG\tA\t0.99\t10\n",
        "chrom,pos,ref,alt,AC,AF\n1,10,A,G,1,0.2\n1,20,G,A,1,0.99\n1,30,A,G,0,.\n",
    ],
    ids=["ids", "regenie", "plink2", "coordinates"],
)
def test_a_table_gives_the_maf_in_either_allele_order(tmp_path, text):
    frequencies = ReferenceFrequencies(str(write_file(tmp_path, "af.txt", text)), min_limit=0.001)
    assert frequencies.find_frequencies(SITES).tolist() == EXPECTED_MAF


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_vcf_gives_the_maf_of_the_chosen_field(tmp_path, is_indexed):
    records = ["1 10 A C,G AF=0.4,0.2;AF_nfe=0,0.3", "1 20 G A AF=0.99", "1 30 A G AF=0.001", "2 40 A G AF=0.5"]
    path = write_site_vcf(tmp_path, {"AF": "A Float", "AF_nfe": "A Float"}, records, is_indexed)
    assert ReferenceFrequencies(path, 0.001).find_frequencies(SITES).tolist() == EXPECTED_MAF
    assert ReferenceFrequencies(f"{path}:AF_nfe", 0.001).find_frequencies(SITES).tolist() == [0.3, 0, 0, 0, 0]


def test_a_file_that_matches_nothing_is_reported(tmp_path):
    path = str(write_file(tmp_path, "af.txt", "other 0.2\n"))
    frequencies = ReferenceFrequencies(path, 0.01)
    assert frequencies.summarize_matches() == {}
    frequencies.find_frequencies(SITES)
    assert frequencies.summarize_matches() == {Diagnostic.UNMATCHED_REFERENCE: [path]}


@pytest.mark.parametrize("retained_row_count", [0, 10])
def test_a_row_below_the_limit_is_a_match(tmp_path, monkeypatch, retained_row_count):
    monkeypatch.setattr("rvsel.site_tables.frequencies._MIN_RETAINED_ROW_COUNT", retained_row_count)
    frequencies = ReferenceFrequencies(str(write_file(tmp_path, "af.txt", "other 0.2\nrs1 0\n")), 0.01)
    assert not frequencies.find_frequencies(SITES).any()
    assert list(frequencies.summarize_matches()) == [Diagnostic.MATCHED_REFERENCE]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rs1 0.1\nrs2 5\n", "line 2: column2 is '5'. Write a frequency from 0 to 1"),
        ("id afr eur\nrs1 0.1 0.2\n", "Choose one column of frequencies.*afr, eur"),
        ("1 10 A G 0.1\n", "has no header"),
        ("chr hg19_pos hg38_pos af\n1 1 2 0.1\n", "Choose those of your genome build"),
    ],
)
def test_an_ambiguous_or_malformed_file_is_rejected(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        ReferenceFrequencies(str(write_file(tmp_path, "af.txt", text)), 0.01)
