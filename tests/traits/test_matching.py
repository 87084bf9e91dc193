import pytest

from rvsel.errors import DataError
from tests.traits.cohorts import IDS, VALUES, format_table, get_single_trait, load_test_cohort, make_samples

FIDS = [f"f{index // 2}" for index in range(12)]
FULL_IDS = [f"{fid}_{iid}" for fid, iid in zip(FIDS, IDS, strict=True)]
REPEATED_IIDS = ["mother", "child"] * 6
EDGE_CASE_IDS = ["007", "7", "NA", "1e3", "1000", "nan", "-9", "a b", "Zoë", "a,b", "A", "a"]


@pytest.mark.parametrize(
    ("samples", "id_columns"),
    [
        (make_samples(EDGE_CASE_IDS), {"ids": EDGE_CASE_IDS}),
        (make_samples(FULL_IDS), {"FID": FIDS}),
        (make_samples(IDS, FIDS), {"ids": FULL_IDS}),
        (make_samples(IDS, ["0"] * 12), {"FID": IDS}),
        (make_samples([f"{iid}_{iid}" for iid in IDS]), {}),
        (make_samples([f"0_{iid}" for iid in IDS]), {}),
        (make_samples(REPEATED_IIDS, FIDS), {"ids": REPEATED_IIDS, "FID": FIDS}),
    ],
)
def test_rows_are_joined_by_id(tmp_path, samples, id_columns):
    header, *rows = format_table(**id_columns, y=VALUES).splitlines(keepends=True)
    cohort = load_test_cohort(tmp_path, samples, pheno=header + "".join(reversed(rows)))
    assert get_single_trait(cohort).values.tolist() == VALUES
    expected_ids = id_columns.get("ids", IDS)
    if expected_ids == REPEATED_IIDS:
        expected_ids = [f"{fid}_{iid}" for fid, iid in zip(FIDS, REPEATED_IIDS, strict=True)]
    assert cohort.ids.to_pylist() == expected_ids


def test_mismatched_fids_cause_a_warning(tmp_path, caplog):
    load_test_cohort(tmp_path, make_samples(IDS, FIDS), pheno=format_table(FID=["other", *FIDS[1:]], y=VALUES))
    assert "1 samples have another FID" in caplog.text


def test_repeated_ids_are_rejected(tmp_path):
    repeated = ["s1", *IDS[1:]]
    with pytest.raises(DataError, match="pheno repeats sample IDs: 's1'"):
        load_test_cohort(tmp_path, pheno=format_table(repeated, y=VALUES))
    with pytest.raises(DataError, match=r"cohort\.fam repeats sample IDs: 's1'"):
        load_test_cohort(tmp_path, make_samples(repeated), pheno=format_table(y=VALUES))
    with pytest.raises(DataError, match="repeats sample IDs: 'mother', 'child'"):
        load_test_cohort(tmp_path, make_samples(REPEATED_IIDS, FIDS), pheno=format_table(y=VALUES), keep="mother\n")


def test_ninety_percent_of_the_smaller_side_must_match(tmp_path):
    assert len(load_test_cohort(tmp_path, pheno=format_table([*IDS[:9], "x"], y=VALUES[:10])).samples) == 9
    content = format_table([*IDS[:10], "S10", "S11"], y=VALUES)
    with pytest.raises(DataError, match=r"Only 10 of the 12.*'S10', 'S11'.*'s10', 's11'.*--allow-unmatched"):
        load_test_cohort(tmp_path, pheno=content)
    assert load_test_cohort(tmp_path, pheno=content, allow_unmatched=True).sample_counts["no_trait_row"] == 2
    with pytest.raises(DataError, match="No sample is left"):
        load_test_cohort(tmp_path, pheno=content.replace("s", "x"), allow_unmatched=True)


@pytest.mark.parametrize(
    "content", ["s2\ns5\ns2\n", "f1 s2\nf2 s5\n", "#IID\ns5\ns2\n", "f1 s2 0 0 1 -9\nf2 s5 0 0 1 -9"]
)
def test_sample_lists_are_read_in_every_layout(tmp_path, content):
    cohort = load_test_cohort(tmp_path, make_samples(IDS, FIDS), pheno=format_table(y=VALUES), remove=content)
    assert set(range(12)) - set(cohort.samples) == {2, 5}


def test_a_list_of_unknown_ids_is_an_error_but_an_empty_one_is_not(tmp_path):
    assert len(load_test_cohort(tmp_path, pheno=format_table(y=VALUES), remove="").samples) == 12
    with pytest.raises(DataError, match="Only 0 of the 2 IDs"):
        load_test_cohort(tmp_path, pheno=format_table(y=VALUES), remove="S1\nS2\n")
