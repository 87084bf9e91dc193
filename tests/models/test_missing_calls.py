"""Scores of variants whose missing calls depend on the trait, and of dosages."""

import numpy as np
import pytest

from rvsel import Forward, Model, Pset, RegionTests
from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from tests.support.edge_cases import RegionCase, get_selection

SAMPLE_COUNT = 4000
IS_IN_GROUP = np.arange(SAMPLE_COUNT) % 2 == 0
_RNG = np.random.default_rng(0)
CASE_STATUS = (_RNG.random(SAMPLE_COUNT) < np.where(IS_IN_GROUP, 0.3, 0.03)).astype(float)
MEASUREMENT = _RNG.normal(size=SAMPLE_COUNT)
# The model, the trait, and each sample's probability of a missing call.
SCENARIOS = {
    "cases": (LogisticModel, CASE_STATUS, 0.5 * CASE_STATUS),
    "controls": (LogisticModel, CASE_STATUS, 0.4 * (1 - CASE_STATUS)),
    "high values": (LinearModel, MEASUREMENT, 0.6 * (MEASUREMENT > 0.5)),
    "central values": (LinearModel, MEASUREMENT, 0.6 * (abs(MEASUREMENT) < 0.7)),
}


def draw_null_doses(maf, missing_rates, variant_count):
    rng = np.random.default_rng(1)
    doses = (rng.random((variant_count, SAMPLE_COUNT)) < 2 * maf).astype(float)
    doses[rng.random(doses.shape) < missing_rates] = np.nan
    return doses.T


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("maf", [0.02, 0.04 * IS_IN_GROUP], ids=["everywhere", "in one group"])
def test_null_scores_are_centred_and_not_overdispersed(scenario, maf):
    model_class, trait, missing_rates = SCENARIOS[scenario]
    design = make_design(np.column_stack([np.ones(SAMPLE_COUNT), IS_IN_GROUP]), np.arange(SAMPLE_COUNT))
    model = model_class.fit_trait(trait, design)
    doses = draw_null_doses(maf, missing_rates, 400)
    dense = np.where(np.isnan(doses), np.nanmean(doses, axis=0), doses)
    variance = model.design.variance
    sd = np.sqrt(variance @ dense**2 - np.sum(((dense.T * variance) @ model.design.basis) ** 2, axis=1))
    z = model.compute_scores(convert_dense_to_carriers(doses)) / sd
    assert abs(z.mean()) < 0.15
    assert z.var() < 1.15


each_trait = pytest.mark.parametrize("trait", [CASE_STATUS, MEASUREMENT], ids=["binary", "quantitative"])


def simulate_null_region(trait, copy_count=1):
    """Return 12 variants, in groups of `copy_count` with equal genotypes, that lack calls where `trait` is high."""
    doses = np.tile(draw_null_doses(0.02, 0, 12 // copy_count), copy_count)
    doses[np.random.default_rng(2).random(doses.shape) < 0.4 * (trait[:, None] > 0.8)] = np.nan
    return RegionCase(doses, trait, np.zeros((SAMPLE_COUNT, 0)))


@each_trait
@pytest.mark.parametrize("copy_count", [1, 4])
def test_forward_selection_finds_nothing_in_a_null_region(trait, copy_count):
    row = simulate_null_region(trait, copy_count).compute_row(Forward(screen=1), Model())
    assert min(row["p_skat"], row["p_selection"]) > 0.01
    assert row["prob_associated"] < 0.5


@each_trait
@pytest.mark.parametrize("copy_count", [1, 4])
def test_sums_and_unions_find_nothing_in_a_null_region(trait, copy_count):
    case = simulate_null_region(trait, copy_count)
    row = case.compute_row(RegionTests(tests=("burden", "collapse")), Model())
    assert min(row["p_burden"], row["p_collapse"]) > 0.01
    for combine in ("sum", "cmc"):
        assert case.compute_row(Pset(screen=1, combine=combine), Model())["score"] < 4 / np.sqrt(SAMPLE_COUNT)


@pytest.mark.parametrize("method", [Forward(), Pset(), Pset(combine="cmc")], ids=["forward", "pset", "cmc"])
def test_causal_variant_with_only_small_dosages_is_selected(method):
    doses = np.zeros((300, 2))
    doses[:12, 0] = 0.4
    doses[20:23, 1] = 1
    trait = MEASUREMENT[:300] + 10 * doses[:, 0]
    assert get_selection(RegionCase(doses, trait, np.zeros((300, 0))).run_analysis(method, Model())) == [(0, 1)]
