"""`analyse_region` matches labelled arguments by their labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rvsel

RNG = np.random.default_rng(0)
GENOTYPES = pd.DataFrame(RNG.binomial(2, 0.03, (300, 4)), [f"s{index}" for index in range(300)], list("abcd"))
COVARIATES = pd.DataFrame({"age": RNG.normal(size=300)}, GENOTYPES.index)
TRAIT = 2 * GENOTYPES["a"] + COVARIATES["age"] + RNG.normal(size=300)
WEIGHTS = pd.Series([4.0, 1.0, 2.0, 0.5], GENOTYPES.columns)


def compute_p_value(genotypes=GENOTYPES, trait=TRAIT, covariates=COVARIATES, weights=WEIGHTS, **options):
    results = rvsel.analyse_region(
        rvsel.RegionTests(),
        genotypes,
        trait,
        rvsel.Filters(max_maf=0.5),
        covariates=covariates,
        weights=weights,
        **options,
    )
    return results.regions["p_skat"][0].as_py()


def shuffle_rows(values, seed=1):
    return values.sample(frac=1, random_state=seed)


@pytest.mark.parametrize(
    "arguments",
    [
        {"trait": shuffle_rows(TRAIT)},
        {"covariates": shuffle_rows(COVARIATES)},
        {"weights": WEIGHTS[::-1]},
        {"genotypes": shuffle_rows(GENOTYPES).iloc[:, ::-1], "trait": shuffle_rows(TRAIT, seed=2)},
        {"trait": pd.concat([pd.Series({"ungenotyped": 9.0}), TRAIT])},
        {"genotypes": xr.DataArray(GENOTYPES), "trait": xr.DataArray(shuffle_rows(TRAIT))},
        {"genotypes": GENOTYPES.to_numpy(), "weights": WEIGHTS[::-1], "names": list("abcd")},
    ],
)
def test_labelled_arguments_are_aligned(arguments):
    expected = compute_p_value(*(values.to_numpy() for values in (GENOTYPES, TRAIT, COVARIATES, WEIGHTS)))
    assert expected < 1e-6
    assert compute_p_value(**arguments) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"trait": TRAIT[2:]}, "`trait` lacks 2 of the genotypes' 300 samples"),
        ({"covariates": COVARIATES.reset_index(drop=True)}, "`covariates` lacks 300"),
        ({"weights": WEIGHTS.rename({"a": "z"})}, "`weights` lacks 1 of the genotypes' 4 variants"),
        ({"trait": TRAIT.rename({"s0": "s1"})}, "a label repeats"),
        ({"genotypes": GENOTYPES.to_numpy(), "trait": shuffle_rows(TRAIT)}, "have different indexes"),
        (
            {"genotypes": GENOTYPES.to_numpy(), "trait": shuffle_rows(TRAIT.reset_index(drop=True))},
            "`trait` has been reordered",
        ),
    ],
)
def test_indexes_that_cannot_be_aligned_are_rejected(arguments, expected_message):
    with pytest.raises(rvsel.DataError, match=expected_message):
        compute_p_value(**arguments)
