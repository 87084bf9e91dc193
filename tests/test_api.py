"""The public names, and the inputs that `rvsel.analyse_region` accepts and rejects."""

import numpy as np
import pytest
from scipy import sparse

import rvsel
from rvsel import DataError, Filters, Forward, Model, RegionTests, Run, UsageError
from tests.support.edge_cases import EDGE_CASES, ORDINARY_CASE
from tests.support.genotype_writers import Panel, write_genotypes

METHOD = Forward(screen=1, max_resamples=100)
FILTERS = Filters(max_maf=0.5)
# 600 samples by 14 variants.
DOSES = ORDINARY_CASE.doses
TRAIT = ORDINARY_CASE.trait


def analyse_arrays(doses=DOSES, trait=TRAIT, *settings, **options):
    return rvsel.analyse_region(METHOD, doses, trait, FILTERS, *settings, **options)


def assert_same_tables(actual, expected):
    assert actual.regions == expected.regions
    assert actual.variants == expected.variants


def make_read_only_copy(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def test_every_public_name_exists():
    assert all(hasattr(rvsel, name) for name in rvsel.__all__)
    assert not hasattr(rvsel, "no_such_name")


@pytest.mark.parametrize("case_name", ["missing calls", "a minor REF"])
@pytest.mark.parametrize(
    "convert_array",
    [sparse.csc_matrix, sparse.csr_array, sparse.coo_array, np.asfortranarray, np.ma.masked_invalid, np.float32],
    ids=lambda convert_array: convert_array.__name__,
)
def test_each_array_type_gives_the_same_tables(case_name, convert_array):
    case = EDGE_CASES[case_name]
    assert_same_tables(analyse_arrays(convert_array(case.doses), case.trait), analyse_arrays(case.doses, case.trait))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, bool])
def test_integer_and_boolean_doses_give_the_same_tables(dtype):
    doses = np.minimum(DOSES, 1)
    expected = analyse_arrays(doses)
    assert_same_tables(analyse_arrays(doses.astype(dtype)), expected)
    assert_same_tables(analyse_arrays(sparse.csr_array(doses.astype(dtype))), expected)


def test_pandas_inputs_are_accepted_and_results_convert_to_pandas():
    import pandas as pd

    case = EDGE_CASES["missing calls"]
    results = analyse_arrays(pd.DataFrame(case.doses).astype("Int8"), pd.Series(case.trait))
    assert_same_tables(results, analyse_arrays(case.doses, case.trait))
    assert results.regions.to_pandas().loc[0, "p_skat"] == results.regions["p_skat"][0].as_py()
    pip = results.variants.to_pandas()["pip"]
    assert len(pip) == case.variant_count
    assert pip.between(0, 1).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_pandas_plink_array_supplies_variant_names_and_alleles(tmp_path):
    from pandas_plink import read_plink1_bin

    case = EDGE_CASES["a minor REF"]
    panel = Panel(case.doses, contig="7")
    prefix = write_genotypes("bed", tmp_path, panel)["bfile"]
    plink_array = read_plink1_bin(f"{prefix}.bed", verbose=False)
    actual = analyse_arrays(plink_array, case.trait).variants
    expected = analyse_arrays(case.doses, case.trait).variants
    assert actual["variant"].to_pylist() == panel.format_names()
    assert actual["id"].to_pylist() == panel.id
    assert actual["effect_allele"].to_pylist() == list("AGGGGAGG")
    assert actual.select(["maf", "beta", "role"]) == expected.select(["maf", "beta", "role"])
    with pytest.raises(DataError, match="in order of position"):
        analyse_arrays(plink_array[:, ::-1], case.trait)


def test_input_arrays_are_not_modified():
    case = EDGE_CASES["a minor REF"]
    results = analyse_arrays(
        make_read_only_copy(case.doses),
        make_read_only_copy(case.trait),
        covariates=make_read_only_copy(np.arange(400.0)),
        weights=make_read_only_copy(np.ones(8)),
    )
    assert len(results.variants) == 8


def test_samples_with_a_missing_trait_or_covariate_are_excluded():
    trait = TRAIT.copy()
    trait[:20] = np.nan
    covariates = ORDINARY_CASE.covariates.copy()
    covariates[20:30, 1] = np.nan
    actual = analyse_arrays(DOSES, trait, covariates=covariates)
    expected = analyse_arrays(DOSES[30:], TRAIT[30:], covariates=covariates[30:])
    assert actual.run["traits"][0]["samples"] == len(TRAIT) - 30
    columns = ["maf", "beta", "p_single", "role"]
    assert actual.variants.select(columns) == expected.variants.select(columns)


def test_masked_trait_value_is_missing():
    is_masked = np.arange(len(TRAIT)) < 20
    actual = analyse_arrays(DOSES, np.ma.array(TRAIT, mask=is_masked))
    expected = analyse_arrays(DOSES, np.where(is_masked, np.nan, TRAIT))
    assert_same_tables(actual, expected)


def test_boolean_and_one_two_codings_are_the_same_binary_trait():
    is_case = TRAIT > 3
    boolean_results = analyse_arrays(DOSES, is_case)
    assert boolean_results.run["traits"][0]["cases"] == is_case.sum()
    assert_same_tables(analyse_arrays(DOSES, np.where(is_case, 2, 1)), boolean_results)


def test_excluded_variants_are_listed_and_their_weights_are_dropped():
    doses = DOSES.copy()
    doses[:, 0] = 0
    doses[:200, 1] = np.nan
    weights = 1.0 + np.arange(DOSES.shape[1])
    actual = analyse_arrays(doses, names=list("abcdefghijklmn"), weights=weights)
    expected = analyse_arrays(doses[:, 2:], weights=weights[2:])
    assert actual.excluded["id"].to_pylist() == ["a", "b"]
    assert actual.regions["p_skat"] == expected.regions["p_skat"]


@pytest.mark.parametrize(
    "method", [METHOD, rvsel.Ccrs(), rvsel.Pset(), RegionTests(tests="spc")], ids=lambda method: method.command
)
def test_region_without_rare_variants_has_the_status_no_variants(method):
    results = rvsel.analyse_region(method, np.zeros((len(TRAIT), 2)), TRAIT)
    assert results.regions["status"].to_pylist() == ["no_variants"]
    assert len(results.variants) == 0


def test_single_region_can_be_written_and_reopened(tmp_path):
    results = analyse_arrays(DOSES, TRAIT, Run(out=tmp_path / "run", carriers=True))
    assert_same_tables(rvsel.open_results(tmp_path / "run"), results)
    carrier_row = results.carriers.to_pylist()[0]
    sample_index = int(carrier_row["sample"])
    variant_index = int(carrier_row["variant"].split(":")[1]) - 1
    assert DOSES[sample_index, variant_index] == carrier_row["dose"]


def test_extract_list_filters_a_single_region(tmp_path):
    extract_path = tmp_path / "extract.txt"
    extract_path.write_text("a\nc\n")
    filters = Filters(max_maf=0.5, extract=extract_path)
    results = rvsel.analyse_region(METHOD, DOSES[:, :3], TRAIT, filters, names="abc", covariates=None)
    assert results.variants["id"].to_pylist() == ["a", "c"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"doses": DOSES[:, 0]}, "samples by variants"),
        ({"doses": DOSES[:, :0]}, "samples by variants"),
        ({"doses": DOSES.T}, "for each of 14 samples"),
        ({"doses": np.where(np.arange(14) == 5, -9, DOSES)}, "hold -9 in row 0, column 5"),
        ({"doses": DOSES.astype(str).astype(object) + "/0"}, "must be numbers"),
        ({"trait": np.ones(len(TRAIT))}, "constant"),
        ({"trait": np.where(TRAIT > 3, np.inf, TRAIT)}, "finite"),
        ({"trait": np.where(TRAIT > 3, "case", "control")}, "must be numbers"),
        ({"covariates": np.where(TRAIT > 3, "F", "M")}, "must be numbers"),
        ({"covariates": TRAIT[1:]}, "for each of 600 samples"),
        ({"covariates": 1.0}, "for each of 600 samples"),
        ({"names": ["a"]}, "names for 14 variants"),
        ({"weights": -np.ones(14)}, "not negative"),
        ({"weights": np.ones(3)}, "14 numbers"),
    ],
)
def test_invalid_array_raises_a_data_error(arguments, expected_message):
    with pytest.raises(DataError, match=expected_message):
        analyse_arrays(**arguments)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ((Model(), Model()), "at most once"),
        ((rvsel.Traits(),), "The further settings are"),
        ((Filters(max_maf=(0.01, 0.05)),), "one max_maf"),
        ((Model(condition="rs1"),), "add it to the covariates"),
        ((Run(chunk="1/2"),), "cannot be split"),
    ],
)
def test_inapplicable_settings_raise_a_usage_error(settings, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        rvsel.analyse_region(METHOD, DOSES, TRAIT, *settings)


@pytest.mark.parametrize("table_name", ["paths", "carriers"])
def test_table_that_the_run_did_not_produce_raises_a_usage_error(table_name):
    results = rvsel.analyse_region(RegionTests(), DOSES, TRAIT)
    with pytest.raises(UsageError, match=table_name):
        getattr(results, table_name)
