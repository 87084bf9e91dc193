"""A .psam whose SID column distinguishes two samples of one individual."""

import pytest

from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.genotypes.plink.sample_table import read_plink_samples
from rvsel.settings.traits import Traits
from rvsel.traits.load import load_cohort

INDIVIDUAL_COUNT = 40


@pytest.fixture
def load_samples(tmp_path):
    """A function that loads the cohort. The samples 0 and 1 are the individual s0, with the SIDs b and a."""
    lines = [f"f s{i} a\n" for i in range(INDIVIDUAL_COUNT)]
    (tmp_path / "in.psam").write_text("#FID IID SID\nf s0 b\n" + "".join(lines))
    (tmp_path / "pheno").write_text("FID IID y\n" + "".join(f"f s{i} {i}.5\n" for i in range(INDIVIDUAL_COUNT)))

    def write_and_load(**text_by_option):
        for option, text in text_by_option.items():
            (tmp_path / option).write_text(text)
        settings = Traits(**{option: tmp_path / option for option in ("pheno", *text_by_option)})
        return load_cohort(settings, read_plink_samples(str(tmp_path / "in.psam")), Workers())

    return write_and_load


@pytest.mark.parametrize(
    ("text", "removed"), [("#FID IID SID\nf s0 b\n", {0}), ("#IID SID\ns0 a\n", {1}), ("f s0\n", {0, 1})]
)
def test_a_list_names_one_sample_or_all_of_an_individual(load_samples, text, removed):
    assert set(load_samples(remove=text).samples.tolist()) == set(range(INDIVIDUAL_COUNT + 1)) - removed


def test_two_samples_may_not_share_a_trait_row(load_samples):
    with pytest.raises(DataError, match=r"several samples for the IDs 's0'.*--remove"):
        load_samples()


def test_a_trait_table_may_have_a_row_for_each_sample(load_samples):
    rows = "".join(f"s{i} a {i}.5\n" for i in range(INDIVIDUAL_COUNT))
    cohort = load_samples(pheno=f"IID SID y\n{rows}s0 b 7.25\n")
    assert cohort.ids[:2].to_pylist() == ["s0_b", "s0_a"]
