import numpy as np
import pytest
from scipy import stats

from rvsel.core.trait_type import TraitType
from rvsel.postprocessing.inflation import compute_inflation_p
from rvsel.store.metadata import TraitMetadata

REGION_COUNT = 1000
NULL_DEVIATES = np.random.default_rng(0).normal(size=REGION_COUNT)


def compute_p(deviates, sample_count=100_000, case_count=None, allows_locus_shift=False):
    trait_type = TraitType.QUANTITATIVE if case_count is None else TraitType.BINARY
    trait = TraitMetadata(
        name="y",
        type=trait_type,
        sample_count=sample_count,
        case_count=case_count,
        covariates=(),
        sample_set=0,
        digest="",
        sparsities=(),
    )
    variant_counts = np.full(len(deviates), 50)
    return compute_inflation_p(stats.norm.logsf(deviates), variant_counts, trait, allows_locus_shift=allows_locus_shift)


def test_signal_in_some_blocks_is_not_inflation_but_the_same_shift_in_all_is():
    with_signal = NULL_DEVIATES + 8 * (np.arange(REGION_COUNT) < 300)
    assert compute_p(with_signal) > 0.05
    assert compute_p(NULL_DEVIATES + np.median(with_signal)) < 1e-10


def test_repeated_regions_are_not_counted_as_independent():
    rng = np.random.default_rng(1)
    p = np.array([compute_p(np.repeat(rng.normal(size=40), 25)) for _ in range(300)])
    assert np.mean(p < 0.05) == pytest.approx(0.05, abs=0.04)


@pytest.mark.parametrize(
    "options", [{"sample_count": 400}, {"case_count": 100}, {"case_count": 99_900}, {"allows_locus_shift": True}]
)
def test_modest_shift_is_expected_with_few_samples_or_in_one_locus(options):
    assert compute_p(NULL_DEVIATES + 0.45) < 1e-6
    assert compute_p(NULL_DEVIATES + 0.45, **options) > 0.05


def test_few_regions_have_no_p_value_and_extreme_medians_are_finite():
    assert compute_p(NULL_DEVIATES[:99]) is None
    assert compute_p(np.full(100, -50.0)) == pytest.approx(1)
    assert compute_p(np.full(100, 50.0)) < 1e-10
