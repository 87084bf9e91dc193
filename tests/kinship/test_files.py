"""Every format of --kinship gives the same matrix, and a damaged file is an error."""

import gzip

import numpy as np
import pyarrow as pa
import pytest

from rvsel import DataError
from rvsel.core.samples import Samples
from rvsel.kinship.files import read_kinship_files

SAMPLES = Samples("cohort.fam", iid=pa.array(list("abcde")), fid=pa.array(["f", "f", "f", "g", "h"]))
EXPECTED_PAIRS = {(0, 1): 0.5, (1, 3): 0.25}
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"
GCTA_IDS = "g\td\nf\tb\nf\ta\nx\tabsent\n"
SAIGE_IDS = "d\nb\na\nabsent\n"

FILES_BY_FORMAT = {
    "plink2": {
        "k.kin0": "#FID1\tIID1\tFID2\tIID2\tNSNP\tHETHET\tIBS0\tKINSHIP\n"
        "f\tb\tf\ta\t9\t0.2\t0\t0.25\ng\td\tf\tb\t9\t0.1\t0\t0.125\nh\te\tf\ta\t0\tnan\tnan\tnan\n"
    },
    "plink2 without a filter": {"k.kin0": "#IID1\tIID2\tKINSHIP\nb\ta\t0.25\nc\ta\t0.03\nd\tb\t0.125\ne\ta\t-0.02\n"},
    "UK Biobank": {"rel.dat": "ID1 ID2 HetHet IBS0 Kinship\na b 0.07 0 0.25\nb d 0.05 0.01 0.125\n"},
    "KING .seg": {
        "k.seg": "FID1\tID1\tFID2\tID2\tIBD1Seg\tIBD2Seg\tPropIBD\tInfType\n"
        "f\ta\tf\tb\t1.0000\t0.0000\t0.5000\tPO\nf\tb\tg\td\t0.5000\t0.0000\t0.2500\t2nd\n"
    },
    "KING .kin and .kin0": {
        "k.kin": "FID\tID1\tID2\tN_SNP\tZ0\tPhi\tHetHet\tIBS0\tKinship\tError\nf\ta\tb\t9\t1\t0\t0.2\t0\t0.25\t1\n",
        "k.kin0": "FID1\tID1\tFID2\tID2\tKinship\tPropIBD\nf\tb\tg\td\t0.125\t0.3\n",
    },
    "spreadsheet": {"k.csv": 'Relatives;;\r\n"ID1";"ID2";"Kinship"\r\na;b;0,25\r\n;;\r\nb;a;0,25\r\nd; b ;1,25E-01'},
    "GCTA": {
        "k.grm.sp": "0\t0\t1\n1\t0\t0.25\n1\t1\t1\n2\t1\t0.5\n2\t2\t1\n3\t2\t0.5\n3\t3\t1\n",
        "k.grm.id": GCTA_IDS,
    },
    "SAIGE": {"k.mtx": f"{BANNER}%\n4 4 3\n2 1 .25\n3 2 .5\n4 3 .5\n", "k.mtx.sampleIDs.txt": SAIGE_IDS},
}


def read_files(directory, text_by_name, analysed=range(5), samples=SAMPLES, allow_unmatched=False):
    for name, text in text_by_name.items():
        (directory / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    paths = [str(directory / name) for name in text_by_name if not name.endswith((".id", ".txt"))]
    return read_kinship_files(paths, samples, np.array(analysed), allow_unmatched)


def get_pairs(relatedness):
    return {(first, second): value for first, second, value in zip(*relatedness[:3], strict=True)}


@pytest.mark.parametrize("file_format", FILES_BY_FORMAT)
def test_each_format_is_read_on_its_own_scale(tmp_path, file_format):
    relatedness = read_files(tmp_path, FILES_BY_FORMAT[file_format])
    assert get_pairs(relatedness) == EXPECTED_PAIRS
    assert relatedness.diagonal.tolist() == [1] * 5


def test_a_matrix_keeps_its_diagonal_and_is_restricted_to_the_analysed_samples(tmp_path):
    files = {"k.grm.sp.gz": "0 0 0.7\n1 0 0.25\n1 1 1.3\n2 1 0.5\n2 2 1\n3 3 1\n", "k.grm.id": GCTA_IDS}
    relatedness = read_files(tmp_path, files, analysed=[1, 2, 3])
    assert get_pairs(relatedness) == {(0, 2): 0.25}
    assert relatedness.diagonal.tolist() == [1.3, 1, 0.7]


def test_family_ids_distinguish_equal_individual_ids(tmp_path):
    samples = Samples("cohort.fam", iid=pa.array(["1", "2", "1", "2"]), fid=pa.array(list("ffgg")))
    files = {"k.kin0": "FID1 ID1 FID2 ID2 Kinship\ng 1 f 2 0.25\n"}
    assert get_pairs(read_files(tmp_path, files, range(4), samples)) == {(1, 2): 0.5}
    with pytest.raises(DataError, match="repeats sample IDs"):
        read_files(tmp_path, {"k.kin0": "ID1 ID2 Kinship\n1 2 0.25\n"}, range(4), samples)


def test_a_table_without_rows_or_without_matches_gives_no_pairs(tmp_path):
    assert not get_pairs(read_files(tmp_path, {"k.kin0": "#IID1\tIID2\tKINSHIP\n"}))
    assert not get_pairs(read_files(tmp_path, {"k.kin0": "#IID1\tIID2\tKINSHIP\na\tb\t-0.1\n"}))
    assert not get_pairs(read_files(tmp_path, {"k.kin0": "ID1 ID2 Kinship\nx y 0.25\n"}, allow_unmatched=True))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"k.kin0": "a b 0.25\n"}, "has no header"),
        ({"k.kin0": ""}, "has no header"),
        ({"k.kin0": "ID1 ID2 Kinship\nx y 0.25\n"}, "None of the IDs"),
        ({"k.kin0": "ID1 ID2 Kinship\na b 0.25\na c high\n"}, "line 3: the value 'high' is not a number"),
        ({"k.kin0": "ID1 ID2 Kinship\na b 25\n"}, "line 2: the value '25' is too large"),
        ({"k.kin0": "ID1 ID2 Kinship\na b 0.25\nb a 0.125\n"}, "lines 2 and 3 give one pair different values"),
        ({"k.kin0": "ID1 ID2 Kinship\na b 0.25\nb c\n"}, "line 3 has 2 cells"),
        ({"k.kin0": "ID1 ID2 Kinship\na b NA\n"}, "Every kinship value"),
        ({"k.csv": "ID1,ID2,Kinship\na,,0.25\n"}, "line 2: a sample ID is empty"),
        ({"k.grm.sp": "0 0 1\n"}, r"needs the list of its samples, .*k\.grm\.id"),
        ({"k.grm.sp": "0 0 1\n1 1 1\n", "k.grm.id": GCTA_IDS}, "It is truncated"),
        ({"k.grm.sp": "4 1 0.5\n", "k.grm.id": GCTA_IDS}, "line 1: the sample index '4' is not between 0 and 3"),
        ({"k.grm.sp": "1 1 0\n", "k.grm.id": GCTA_IDS}, "line 1: a sample's relatedness to itself must be positive"),
        ({"k.grm.sp": "1 0 nan\n", "k.grm.id": GCTA_IDS}, "is not a number"),
        ({"k.grm.bin": ""}, "--make-bK-sparse"),
        ({"k.mtx": "%%MatrixMarket matrix array real general\n"}, "does not start with"),
        ({"k.mtx": f"{BANNER}5 5 1\n2 1 .5\n", "k.mtx.sampleIDs.txt": SAIGE_IDS}, "lists 4 samples"),
        ({"k.mtx": f"{BANNER}4 4 2\n2 1 .5\n", "k.mtx.sampleIDs.txt": SAIGE_IDS}, "declares 2 entries, but has 1"),
        ({"k.mtx": f"{BANNER}4 4 1\n1 0 .5\n", "k.mtx.sampleIDs.txt": SAIGE_IDS}, "'0' is not between 1 and 4"),
    ],
)
def test_an_invalid_file_is_an_error(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        read_files(tmp_path, files)


def test_a_prefix_is_an_error_that_names_the_file(tmp_path):
    (tmp_path / "k.grm.sp").touch()
    with pytest.raises(DataError, match=r"Give .*k\.grm\.sp"):
        read_kinship_files([str(tmp_path / "k")], SAMPLES, np.arange(5), allow_unmatched=False)
