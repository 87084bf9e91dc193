from datetime import date, timedelta

import numpy as np
import pytest

from rvsel.errors import DataError, UsageError
from tests.traits.cohorts import VALUES, format_table, load_test_cohort, make_samples

PHENO = format_table(y=VALUES)
AGE = np.array([31, 45, 52, 38, 67, 41, 59, 48, 35, 62, 55, 44])
SITE = ["York", "Leeds", "York", "Hull"] * 3


def load_design(directory, settings=None, **columns):
    """Return the design matrix of a covariate table with these `columns`, as lists by column name."""
    cohort = load_test_cohort(directory, pheno=PHENO, covar=format_table(**columns), **(settings or {}))
    (sample_set,) = cohort.sample_sets
    assert sample_set.covariates.flags.c_contiguous
    assert sample_set.covariates.dtype == np.float64
    return dict(zip(sample_set.covariate_names, sample_set.covariates.T.tolist(), strict=True))


def test_text_becomes_indicators_against_the_most_frequent_level(tmp_path):
    assert load_design(tmp_path, age=AGE, site=SITE) == {
        "intercept": [1] * 12,
        "age": AGE.tolist(),
        "site=(rare level 1)": [0, 0, 0, 1] * 3,
        "site=(rare level 2)": [0, 1, 0, 0] * 3,
    }


def test_numbers_may_be_declared_categories(tmp_path):
    columns = load_design(tmp_path, {"categorical": "Batch"}, batch=[1, 1, 2, "X"] * 3)
    assert list(columns) == ["intercept", "batch=(rare level 2)", "batch=(rare level 3)"]
    with pytest.raises(UsageError, match=r"not among the covariates \(age\)"):
        load_design(tmp_path, {"categorical": "batch"}, age=AGE)


def test_redundant_covariates_are_dropped_and_named(tmp_path, caplog):
    is_hull = [int(site == "Hull") for site in SITE]
    columns = load_design(
        tmp_path, age=AGE, born=2020 - AGE, fixed=[0.1] * 12, land=["UK"] * 12, site=SITE, hull=is_hull
    )
    assert list(columns) == ["intercept", "age", "site=(rare level 1)", "site=(rare level 2)"]
    assert "land, born, fixed, hull (for y)" in caplog.text


def test_scale_does_not_make_a_covariate_redundant(tmp_path):
    year = 2020 - AGE
    columns = load_design(tmp_path, year=year, squared=year**2, tiny=np.arange(12) * 1e-12, offset=1e9 + AGE % 7)
    assert len(columns) == 5


def test_samples_with_a_missing_covariate_are_dropped_and_counted(tmp_path):
    cohort = load_test_cohort(
        tmp_path, pheno=PHENO, covar=format_table(age=["NA", -9, *AGE[2:]], site=[*SITE[:-1], ""])
    )
    assert cohort.samples.tolist() == list(range(2, 11))
    assert cohort.sample_counts["missing_covariate"] == 3


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*AGE[:5], "old", *AGE[6:]], "line 7, column 'x': the value is not"),
        ([*["unknown"] * 10, 31, 45], "line 2, column 'x': 'unknown'"),
        ([f"{age}%" for age in AGE], "line 2, column 'x': the value is not"),
        ([f"1,0{age}" for age in AGE], "line 2, column 'x': in the value, ','"),
        (["NA"] * 12, "has no values"),
        (list("abcdefghijkl"), "too few for 11 covariate columns"),
    ],
)
def test_invalid_covariates_are_rejected(tmp_path, cells, message):
    with pytest.raises(DataError, match=message):
        load_design(tmp_path, x=cells)


def test_many_levels_need_the_column_to_be_named(tmp_path):
    ids = [f"s{index}" for index in range(600)]
    covar = format_table(ids, centre=[f"c{index % 21}" for index in range(600)], name=ids)
    inputs = {"samples": make_samples(ids), "pheno": format_table(ids, y=range(600)), "covar": covar}
    with pytest.raises(DataError, match=r"21 distinct values.*--covar-cols"):
        load_test_cohort(tmp_path, **inputs)
    assert load_test_cohort(tmp_path, **inputs, covar_cols="centre").sample_sets[0].covariates.shape == (600, 21)
    with pytest.raises(DataError, match="the limit is 500"):
        load_test_cohort(tmp_path, **inputs, covar_cols="name")


def test_a_trait_cannot_also_be_a_covariate(tmp_path):
    content = format_table(y=VALUES, age=AGE)
    with pytest.raises(UsageError, match=r"also contains the trait 'y'.*--covar-cols"):
        load_test_cohort(tmp_path, pheno=content, trait="y", covar=content)
    with pytest.raises(UsageError, match="both a trait and a covariate"):
        load_test_cohort(tmp_path, pheno=content, trait="y", covar_cols=("age", "Y"))
    assert load_test_cohort(tmp_path, pheno=content, covar=content, covar_cols="age").trait_names == ("y",)


def test_a_no_break_space_makes_no_new_category(tmp_path):
    sites = ["New\N{NO-BREAK SPACE}York", "Hull", *["New York", "Hull"] * 5]
    assert load_design(tmp_path, site=sites) == load_design(tmp_path, site=["New York", "Hull"] * 6)


def test_a_decomposed_accent_makes_no_new_category(tmp_path):
    sites = ["Orle\N{COMBINING ACUTE ACCENT}ans", "Hull", *["Orléans", "Hull"] * 5]
    assert load_design(tmp_path, site=sites) == load_design(tmp_path, site=["Orléans", "Hull"] * 6)


def test_only_levels_of_at_least_ten_samples_are_named(tmp_path, caplog):
    ids = [f"s{index}" for index in range(40)]
    sites = ["York"] * 20 + ["Leeds"] * 10 + ["Hull"] * 9 + ["Sark"]
    covar = format_table(ids, site=sites, copy=sites)
    cohort = load_test_cohort(tmp_path, make_samples(ids), pheno=format_table(ids, y=range(40)), covar=covar)
    assert cohort.sample_sets[0].covariate_names[1:] == ("site=(rare level 1)", "site=Leeds", "site=(rare level 2)")
    assert "copy=(rare level 1), copy=Leeds, copy=(rare level 2)" in caplog.text


@pytest.mark.parametrize("cells", [SITE, [f"19{age}-01-01" for age in AGE]], ids=["categories", "dates"])
def test_first_row_of_an_ungenotyped_sample_is_not_a_header(tmp_path, cells):
    rows = format_table(x=cells).partition("\n")[2]
    cohort = load_test_cohort(tmp_path, pheno=PHENO, covar=f"withdrawn\t{cells[0]}\n{rows}")
    assert cohort.sample_sets[0].covariate_names[1].startswith("COVAR1")


@pytest.mark.parametrize("settings", [{}, {"categorical": "smoking"}])
def test_only_upper_case_none_is_a_missing_category(tmp_path, caplog, settings):
    covar = format_table(smoking=["NONE", "NONE", *["None", "heavy"] * 5])
    cohort = load_test_cohort(tmp_path, pheno=PHENO, covar=covar, **settings)
    assert cohort.samples.tolist() == list(range(2, 12))
    assert cohort.sample_sets[0].covariates[:, 1].tolist() == [0, 1] * 5
    assert "NONE is read as missing in 2 samples" in caplog.text


def format_dates(notation):
    return [(date(1970, 1, 1) + timedelta(days=100 * int(age))).strftime(notation) for age in AGE]


@pytest.mark.parametrize(
    ("notation", "offset"),
    [("%Y-%m-%d", 0), ("%Y/%m/%d", 0), ("%Y.%m.%d", 0), ("%Y-%m-%d 12:00:00", 0.5), ("%Y-%m-%dT12:00+06:00", 0.25)],
)
def test_year_first_dates_are_days(tmp_path, notation, offset):
    design = load_design(tmp_path, dob=["NA", "-9", *format_dates(notation)[2:]])
    assert design["dob"] == (100 * AGE[2:] + offset).tolist()


@pytest.mark.parametrize("notation", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%b-%y", "%Y-13-%d"])
def test_other_dates_are_rejected_without_disclosure(tmp_path, notation):
    dates = format_dates(notation)
    with pytest.raises(DataError, match=r"line 2, column 'dob'.*YYYY-MM-DD") as error:
        load_design(tmp_path, dob=dates)
    assert dates[0] not in str(error.value)


def test_dates_may_be_declared_categories(tmp_path):
    design = load_design(tmp_path, {"categorical": "run"}, run=["01/02/2020", "01/02/2020", "03/02/2020"] * 4)
    assert design["run=(rare level 2)"] == [0, 0, 1] * 4


def test_extreme_values_are_counted_without_disclosure(tmp_path, caplog):
    load_test_cohort(tmp_path, pheno=format_table(y=[777777, *VALUES[1:]]), covar=format_table(age=[777777, *AGE[1:]]))
    assert "Trait y has 1 extreme value" in caplog.text
    assert "Covariate age has 1 extreme value" in caplog.text
    assert "777777" not in caplog.text
