import gzip
import os
from pathlib import Path

import pytest

from rvsel.errors import DataError, UsageError
from rvsel.io import delimited
from rvsel.traits import table
from tests.traits.cohorts import IDS, VALUES, format_table, get_single_trait, load_test_cohort, make_samples


def format_rows(header, row_template):
    """Return `header`, and a row for each sample with its `id`, its trait value `y` and its `index`."""
    rows = [row_template.format(id=iid, y=VALUES[index], index=index) for index, iid in enumerate(IDS)]
    return header + "".join(rows)


TSV = format_table(ldl=VALUES)
DIALECTS = {
    "tabs": TSV,
    "spaces": TSV.replace("\t", " "),
    "no-break spaces": TSV.replace("\t", "\xa0"),
    "commas": TSV.replace("\t", ","),
    "padded commas": TSV.replace("\t", " , "),
    "semicolons and decimal commas": TSV.replace("\t", ";").replace(".", ","),
    "tabs and decimal commas": TSV.replace(".", ","),
    "spaces and decimal commas": TSV.replace("\t", " ").replace(".", ","),
    "minus signs": TSV.replace("-", "\N{MINUS SIGN}"),
    "spreadsheet": TSV.replace("\t", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    "gzip": gzip.compress(TSV.encode()),
    "no last newline": TSV.strip(),
    "empty rows": "\n" + TSV.replace("s3", "\n\t\n  \ns3") + "\n\n",
    "comments": "# IID is the sample\n" + TSV + "# the end\n",
    "title": "Lipids of 2024\n\n" + TSV,
    "plink 2": "#" + TSV,
    "spaced hash": "# " + TSV.replace("\t", " "),
    "lower case": TSV.replace("IID", "iid"),
    "aligned": format_rows("   IID      ldl\n", "{id:>6} {y:>8} \n"),
    "quoted": format_rows('"IID","ldl"\n', '"{id}","{y}"\n'),
    "mixed tabs and spaces": format_rows("FID IID\tldl\n", "f {id}\t{y}\n"),
    "ids last": format_rows("ldl\tIID\n", "{y}\t{id}\n"),
    "ids first": format_rows("person,ldl\n", "{id},{y}\n"),
    "ids by another name": format_rows("ldl,Sample ID\n", "{y},{id}\n"),
    "padded title": format_rows("Lipids,\nperson,ldl\n", "{id},{y}\n"),
    "comment as wide as the table": format_rows("# lipids\nperson ldl\n", "{id} {y}\n"),
    "r row names": format_rows('"IID" "ldl"\n', '"{index}" "{id}" {y}\n'),
    "ids as r row names": format_rows("ldl\n", "{id}\t{y}\n"),
    "pandas index": format_rows(",sample,ldl\n", "{index},{id},{y}\n"),
    "trailing tabs": format_rows("IID\tldl\n", "{id}\t{y}\t\n"),
    "rvtests": format_rows("fid iid fatid matid sex ldl\n", "f {id} 0 0 1 {y}\n"),
    "epacts": format_rows("#FAM_ID\tIND_ID\tFAT_ID\tMOT_ID\tSEX\tldl\n", "f\t{id}\t0\t0\t1\t{y}\n"),
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_gives_the_same_trait(tmp_path, content):
    trait = get_single_trait(load_test_cohort(tmp_path, pheno=content))
    assert (trait.name, trait.values.tolist()) == ("ldl", VALUES)


@pytest.mark.parametrize("row_template", ["f {id} {y}\n", "{id}\t{y}\n", "f,{id},{y},\n"])
def test_tables_without_a_header(tmp_path, row_template):
    trait = get_single_trait(load_test_cohort(tmp_path, pheno=format_rows("", row_template)))
    assert (trait.name, trait.values.tolist()) == ("PHENO1", VALUES)


def test_a_fam_file_serves_as_trait_and_sex_table(tmp_path):
    fam = tmp_path / "other.fam"
    fam.write_text(format_rows("", "f {id} 0 0 2 {y}\n"))
    cohort = load_test_cohort(tmp_path, pheno=fam, sex=fam)
    assert get_single_trait(cohort).values.tolist() == VALUES
    assert set(cohort.sex) == {2}


def test_group_names_above_the_header_are_skipped(tmp_path):
    cohort = load_test_cohort(
        tmp_path, pheno=format_rows("Who,Lipids,\nperson,hdl,ldl\n", "{id},{index},{y}\n"), all_traits=True
    )
    assert cohort.trait_names == ("hdl", "ldl")


def test_numbers_may_name_columns(tmp_path):
    assert load_test_cohort(tmp_path, pheno=format_rows("eid,30780\n", "{id},{y}\n")).trait_names == ("30780",)


@pytest.mark.parametrize("delimiter", "\t,; ")
def test_an_empty_cell_never_shifts_a_column(tmp_path, delimiter):
    content = format_table(hdl=["", *range(11)], ldl=VALUES).replace("\t", delimiter)
    hdl, ldl = load_test_cohort(tmp_path, pheno=content, all_traits=True).sample_sets
    assert hdl.members.tolist() == list(range(1, 12))
    assert ldl.traits[0].values.tolist() == VALUES


def test_one_pass_serves_traits_and_covariates_from_a_pipe(tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, format_table(ldl=VALUES, age=range(12)).encode())
    os.close(write_descriptor)
    (sample_set,) = load_test_cohort(tmp_path, pheno=Path(f"/dev/fd/{read_descriptor}"), covar_cols="AGE").sample_sets
    os.close(read_descriptor)
    assert sample_set.covariate_names == ("intercept", "age")


@pytest.mark.parametrize("delimiter", "\t ")
@pytest.mark.parametrize("block_size", [1, 30, 10_000])
def test_lines_are_counted_through_blocks_blank_rows_and_comments(tmp_path, monkeypatch, block_size, delimiter):
    monkeypatch.setattr(table, "_DETECTION_LINE_COUNT", 6)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block_size)
    content = "Title\n" + TSV.replace("s6", "\n#note\ns6").replace("\t", delimiter)
    assert get_single_trait(load_test_cohort(tmp_path, pheno=content)).values.tolist() == VALUES
    with pytest.raises(DataError, match="line 15, column 'ldl': 'high'"):
        load_test_cohort(tmp_path, pheno=content.replace("4.5", "high"))
    with pytest.raises(DataError, match="line 15 has 3 cells where 2"):
        load_test_cohort(tmp_path, pheno=content.replace("4.5", f"4{delimiter}5"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "contains no table"),
        ("IID\tldl\n", "header but no rows"),
        (format_rows("", "f {id} {y} 1 1\n").replace(" 0.5 1 1", ""), "line 2 has 5 cells"),
        (TSV + "s12", "line 14 has 1 cells"),
        (TSV.replace("8.0", '"8.0'), "line 9 opens a quote"),
        (TSV.replace("\t", ":"), "no trait column"),
    ],
)
def test_damaged_tables_are_rejected(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        load_test_cohort(tmp_path, pheno=content)


def test_columns_are_selected_by_name(tmp_path):
    content = format_table(ldl=VALUES, HDL=range(12), notes=["a b"] * 12, Notes=["c"] * 12)
    assert load_test_cohort(tmp_path, pheno=content, trait=("hdl", "ldl", "HDL")).trait_names == ("HDL", "ldl")
    with pytest.raises(UsageError, match=r"4 traits \(ldl, HDL, notes, Notes\)"):
        load_test_cohort(tmp_path, pheno=content)
    for name, message in [("bmi", "no column 'bmi'.*ldl, HDL"), ("NOTES", "2 columns named"), ("IID", "sample IDs")]:
        with pytest.raises(DataError, match=message):
            load_test_cohort(tmp_path, pheno=content, trait=name)


def test_a_long_list_of_columns_is_truncated(tmp_path):
    content = format_table(**{f"y{index}": VALUES for index in range(25)})
    with pytest.raises(UsageError, match=r"25 traits \(y0, y1, .*, y19, \.\.\.\)"):
        load_test_cohort(tmp_path, pheno=content)


def test_ignored_rows_and_columns_cause_warnings(tmp_path, caplog):
    load_test_cohort(tmp_path, pheno=format_table([*IDS[:-1], ""], ldl=VALUES, **{"": range(12)}))
    assert "without a name are ignored: 3" in caplog.text
    assert "1 rows have no sample ID and are ignored, the first on line 13" in caplog.text


@pytest.mark.parametrize("first_name", ["Family_ID", "Pedigree", "ID"])
@pytest.mark.parametrize("mismatch_index", [0, 11])
def test_the_id_column_that_matches_most_samples_wins(tmp_path, monkeypatch, first_name, mismatch_index):
    monkeypatch.setattr(table, "_DETECTION_LINE_COUNT", 6)
    families = ["family" if index == mismatch_index else iid for index, iid in enumerate(IDS)]
    content = format_table(families, Individual_ID=IDS, ldl=VALUES).replace("IID", first_name)
    assert get_single_trait(load_test_cohort(tmp_path, pheno=content, trait="ldl")).values.tolist() == VALUES


def test_an_id_column_with_an_unusual_name_wins(tmp_path):
    content = format_table(["family", *IDS[1:]], DonorID=IDS, lipid=VALUES).replace("IID", "Family_ID")
    assert get_single_trait(load_test_cohort(tmp_path, pheno=content)).values.tolist() == VALUES


def test_a_row_number_does_not_replace_the_iid(tmp_path):
    numbers = [str(index) for index in range(12)]
    content = format_table([*numbers[:0:-1], "withdrawn"], ID=numbers, ldl=VALUES)
    cohort = load_test_cohort(tmp_path, make_samples(numbers), pheno=content)
    assert get_single_trait(cohort).values.tolist() == VALUES[10::-1]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", " "])
@pytest.mark.parametrize("block_size", [1, 30, 10_000])
def test_a_quoted_cell_may_contain_line_breaks(tmp_path, monkeypatch, delimiter, block_size):
    monkeypatch.setattr(table, "_DETECTION_LINE_COUNT", 9)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block_size)
    notes = ['"said ""no"",\n\n# twice"', "5'10\"", '"fasting"'] * 4
    content = format_table(notes=notes, **{'"ldl\nmmol"': VALUES}).replace("\t", delimiter)
    assert get_single_trait(load_test_cohort(tmp_path, pheno=content, trait="ldl mmol")).values.tolist() == VALUES
    line_number = content[: content.index("4.5")].count("\n") + 1
    with pytest.raises(DataError, match=f"line {line_number}, column 'ldl mmol'"):
        load_test_cohort(tmp_path, pheno=content.replace("4.5", "high"), trait="ldl mmol")


def test_two_stray_quotes_do_not_swallow_rows(tmp_path):
    content = format_table(ldl=VALUES, notes=["a", "b", '"', "c", '"', *"defghij"])
    with pytest.raises(DataError, match="line 4 opens a quote"):
        load_test_cohort(tmp_path, pheno=content, trait="ldl")
