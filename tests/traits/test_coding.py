import numpy as np
import pytest

from rvsel.core.trait_type import TraitType
from rvsel.errors import DataError
from tests.traits.cohorts import IDS, VALUES, format_table, get_single_trait, load_test_cohort

NAN = np.nan
BINARY = TraitType.BINARY
QUANTITATIVE = TraitType.QUANTITATIVE


def load_coded_trait(directory, cells, **settings):
    """Repeat `cells` over all samples. Return the value of each cell (NaN if excluded) and the trait type."""
    cohort = load_test_cohort(directory, pheno=format_table(y=np.resize(np.array(cells, str), len(IDS))), **settings)
    trait = get_single_trait(cohort)
    values = np.full(len(IDS), NAN)
    values[cohort.samples] = trait.values
    return values[: len(cells)], trait.type


@pytest.mark.parametrize(
    ("cells", "settings", "expected_values", "expected_type"),
    [
        ([0, 1], {}, [0, 1], BINARY),
        ([1, 2], {}, [0, 1], BINARY),
        (["2.0", "1.0", "-9"], {}, [1, 0, NAN], BINARY),
        ([1, 2], {"case": "1"}, [1, 0], BINARY),
        ([3, 7], {"case": "7"}, [0, 1], BINARY),
        ([1, 2], {"case": "1.0"}, [1, 0], BINARY),
        ([0, 1, "Inf"], {"missing_codes": "Inf"}, [0, 1, NAN], BINARY),
        ([3, 7], {}, [3, 7], QUANTITATIVE),
        ([0, 1, 2], {"zero_one_two": "plink"}, [NAN, 0, 1], BINARY),
        ([0, 1, 2], {"zero_one_two": "quantitative"}, [0, 1, 2], QUANTITATIVE),
        ([0, 1], {"zero_one_two": "plink"}, [0, 1], BINARY),
        (["Case", "control", "case", "NA", "-9"], {"case": "CASE"}, [1, 0, 1, NAN, NAN], BINARY),
        (["mild", "None"], {"case": ("yes", "mild")}, [1, 0], BINARY),
        (
            [0.5, 3, "NA", "na", "NaN", "", ".", "#N/A", " n/a ", "None", 1, 7],
            {},
            [0.5, 3, *[NAN] * 8, 1, 7],
            QUANTITATIVE,
        ),
        ([-9, -7.5, 3], {}, [NAN, -7.5, 3], QUANTITATIVE),
        ([-9, -8.5, 3], {"minus_nine": "missing"}, [NAN, -8.5, 3], QUANTITATIVE),
        ([-9, -8.5, 3], {"minus_nine": "value"}, [-9, -8.5, 3], QUANTITATIVE),
        ([-9, 1, 2], {"minus_nine": "value"}, [NAN, 0, 1], BINARY),
        ([0, 1, "-999.0"], {"missing_codes": "-999"}, [0, 1, NAN], BINARY),
        ([0, 1, "Refused"], {"missing_codes": "refused"}, [0, 1, NAN], BINARY),
        (["1,234", "0,5"], {}, [1.234, 0.5], QUANTITATIVE),
    ],
)
def test_values_and_type_are_inferred(tmp_path, cells, settings, expected_values, expected_type):
    values, trait_type = load_coded_trait(tmp_path, cells, **settings)
    np.testing.assert_equal(values, np.array(expected_values))
    assert trait_type is expected_type


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0, 1, 2], "--zero-one-two plink"),
        ([0, 1, 2, -9], "--zero-one-two plink"),
        ([1, -9, -8.5], "line 3, column 'y'.*--minus-nine"),
        (["case", "control"], "'case' and 'control'.*--case"),
        (["case", "control", "case", "control", "caes"], "line 6.*3 labels"),
        ([1, 2.5, "<0.1"], "line 4, column 'y': '<0.1' is not a valid number"),
        ([1, 2.5, "inf"], "line 4.*'inf'"),
        ([1, 2.5, "1e200"], "line 4.*'1e200'"),
        (["1.5", "2,5"], "line 3.*'2,5'"),
        (["987", "1,234"], "line 3.*thousands or decimals"),
        ([4.5], "constant"),
        ([1, "NA"], "constant"),
        (["case"], "constant"),
        (["NA", -9], "No analysed sample has a value"),
    ],
)
def test_ambiguous_or_constant_traits_are_rejected(tmp_path, cells, message):
    with pytest.raises(DataError, match=message):
        load_coded_trait(tmp_path, cells)


def test_points_in_a_semicolon_table_may_be_thousands_separators(tmp_path):
    with pytest.raises(DataError, match="thousands or decimals"):
        load_test_cohort(tmp_path, pheno=format_table(y=["1.234", "987"] * 6).replace("\t", ";"))
    cohort = load_test_cohort(tmp_path, pheno=format_table(y=VALUES).replace("\t", ";"))
    assert get_single_trait(cohort).values.tolist() == VALUES


def test_a_third_code_in_a_binary_trait_causes_a_warning(tmp_path, caplog):
    load_coded_trait(tmp_path, [0, 1, 99])
    assert "quantitative, but its only values are 0, 1, 99" in caplog.text


def test_a_keep_list_does_not_change_the_trait_type(tmp_path):
    _, trait_type = load_coded_trait(tmp_path, [1, 2, 1, 2, 5], keep="s0\ns1\ns2\ns3\n")
    assert trait_type is QUANTITATIVE


def test_a_column_of_ids_is_not_disclosed_in_the_error(tmp_path):
    with pytest.raises(DataError, match="12 labels") as error:
        load_coded_trait(tmp_path, [f"patient{index}" for index in range(12)])
    assert "patient" not in str(error.value)
