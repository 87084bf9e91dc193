import logging
import subprocess

import numpy as np
import pyarrow as pa
import pytest

from rvsel.errors import DataError, UsageError
from tests.traits.cohorts import IDS, VALUES, format_table, get_single_trait, load_test_cohort, make_samples


def summarize_trait(cohort, name):
    summaries = {
        trait.name: {
            "samples": cohort.samples[sample_set.members].tolist(),
            "covariate_names": sample_set.covariate_names,
            "covariates": sample_set.covariates.tolist(),
            "values": trait.values.tolist(),
        }
        for sample_set in cohort.sample_sets
        for trait in sample_set.traits
    }
    return summaries[name]


def shuffle_rows(content, rng):
    header, *rows = content.splitlines(keepends=True)
    return header + "".join(rng.permutation(rows))


@pytest.mark.parametrize("seed", range(5))
def test_a_trait_does_not_depend_on_other_traits_or_row_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ids = [f"s{index}" for index in range(80)]
    site = rng.choice(["a", "b", "c", "NA"], 80, p=[0.4, 0.3, 0.2, 0.1])
    sex = rng.integers(2, size=80)
    missing_masks = {
        "all": False,
        "men": sex == 0,
        "also_men": sex == 0,
        "not_a": site == "a",
        "random": rng.random(80) < 0.1,
    }
    traits = {name: np.where(is_missing, np.nan, rng.normal(size=80)) for name, is_missing in missing_masks.items()}
    pheno = format_table(ids, **traits)
    covar = format_table(ids, sex=sex, site=site, age=rng.normal(size=80))
    joint_cohort = load_test_cohort(tmp_path, make_samples(ids), pheno=pheno, covar=covar, all_traits=True)
    assert [len(sample_set.traits) for sample_set in joint_cohort.sample_sets] == [1, 2, 1, 1]
    for name in missing_masks:
        single_cohort = load_test_cohort(
            tmp_path, make_samples(ids), pheno=shuffle_rows(pheno, rng), covar=shuffle_rows(covar, rng), trait=name
        )
        assert summarize_trait(single_cohort, name) == summarize_trait(joint_cohort, name)
    for sample_set in joint_cohort.sample_sets:
        assert np.linalg.matrix_rank(sample_set.covariates) == len(sample_set.covariate_names)
        assert sample_set.covariate_columns[-1] is joint_cohort.sample_sets[0].covariate_columns[-1]
    assert "sex" not in summarize_trait(joint_cohort, "men")["covariate_names"]


def test_every_sample_is_counted_and_no_id_is_logged(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    cohort = load_test_cohort(
        tmp_path,
        keep="\n".join(IDS[1:]),
        remove="s0\ns1\n",
        pheno=format_table(IDS[:-1], y=[0, 0, "NA", "NA", 0, 1, 0, 1, 0, 0, 1]),
        covar=format_table([*IDS[:10], "s11"], age=[1, 2, "NA", 4, 5, 6, 7, 8, 9, 10, 11]),
    )
    reasons = ["not_in_keep", "in_remove", "no_trait_row", "no_covariate_row", "missing_covariate", "missing_trait"]
    assert cohort.sample_counts == {"genotyped": 12, "analysed": 6, "no_prediction": 0} | dict.fromkeys(reasons, 1)
    assert cohort.ids.to_pylist() == IDS[4:10]
    messages = " ".join(caplog.messages)
    assert "Kept 6 of 12 genotyped samples. Excluded: 1 not in --keep, 1 in --remove" in messages
    assert "y: binary, 2 cases and 4 controls" in messages
    assert not any(iid in messages for iid in IDS)


def test_traits_of_the_genotype_file(tmp_path):
    traits = pa.table({"PHENO1": ["1", "2", "-9"] * 4, "age": list(map(str, range(12)))})
    cohort = load_test_cohort(tmp_path, make_samples(traits=traits), covar_cols="age")
    assert get_single_trait(cohort).values.tolist() == [0, 1] * 4
    assert cohort.sample_sets[0].covariates[:3, 1].tolist() == [0, 1, 3]
    with pytest.raises(DataError, match="Give a --pheno table"):
        load_test_cohort(tmp_path, make_samples(traits=pa.table({"PHENO1": ["-9"] * 12})))
    with pytest.raises(UsageError, match="contains no trait"):
        load_test_cohort(tmp_path)


def test_sex_comes_from_the_table_or_else_the_genotype_file(tmp_path):
    samples = make_samples(sex=np.full(12, 2, np.uint8))
    inputs = {"pheno": format_table(y=["NA", *VALUES[1:]])}
    assert load_test_cohort(tmp_path, **inputs).sex is None
    assert load_test_cohort(tmp_path, samples, **inputs).sex.tolist() == [2] * 11
    sex = format_table(IDS[:6], age=range(6), Sex=["F", "male", "1", "2", "NA", "0"])
    assert load_test_cohort(tmp_path, sex=sex, **inputs).sex.tolist() == [1, 1, 2, *[0] * 8]
    assert load_test_cohort(tmp_path, samples, sex=sex, **inputs).sex.tolist() == [1, 1, *[2] * 9]


@pytest.mark.parametrize(
    ("cells", "message"), [([0, 1], "0 may be a sex"), (["M", "W"], "line 3"), (["NA", "NA"], "no sample's sex")]
)
def test_ambiguous_sex_codes_are_rejected(tmp_path, cells, message):
    with pytest.raises(DataError, match=message):
        load_test_cohort(tmp_path, pheno=format_table(y=VALUES), sex=format_table(SEX=cells * 6))


@pytest.mark.shared
def test_cases_and_controls_of_regenies_example_agree_with_plink(tmp_path, shared):
    directory = shared / "real/region-files/regenie"
    fam = directory / "example_3chr.fam"
    pheno = directory / "phenotype_bin.txt"
    command = ["plink2", "--fam", fam, "--pheno", pheno, "--1", "--make-just-psam", "--out", tmp_path / "plink"]
    subprocess.run(command, check=True, capture_output=True)
    expected = np.genfromtxt(tmp_path / "plink.psam", names=True)
    fid, iid = np.loadtxt(fam, str, usecols=(0, 1)).T.tolist()
    cohort = load_test_cohort(
        tmp_path, make_samples(iid, fid), pheno=pheno, covar=directory / "covariates.txt", all_traits=True
    )
    assert cohort.sample_sets[0].covariate_names == ("intercept", "V1", "V2", "V3")
    for name in ("Y1", "Y2"):
        assert summarize_trait(cohort, name)["values"] == (expected[name] - 1).tolist()
