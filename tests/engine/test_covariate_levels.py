"""Covariate levels that differ only in letter case."""

import pytest

import rvsel
from rvsel.errors import DataError
from tests.support.study import SAMPLE_COUNT, write_traits


def test_levels_that_differ_in_letter_case_need_the_categorical_option(study, tmp_path):
    sites = ["north", "North", "south", "south"] * (SAMPLE_COUNT // 4)
    pheno = write_traits(tmp_path / "traits.tsv", study.panel.samples, {"y": study.traits["y"], "site": sites})

    def run_scan(**options):
        traits = rvsel.Traits(pheno=pheno, trait="y", covar_cols="site", **options)
        return rvsel.scan(rvsel.RegionTests(), rvsel.Genotypes(**study.genotypes), traits)

    with pytest.raises(DataError, match=r"differ only in letter case.*--categorical site"):
        run_scan()
    assert {"site=north", "site=North"} <= set(run_scan(categorical="site").run["traits"][0]["covariates"])
