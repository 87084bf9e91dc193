"""Check the prior against "The model" in docs/probabilities.md. The expected values do not come from the package."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.bayes.prior import ArchitectureIndex, make_architecture_grid, make_variant_prior

RISK_FRACTIONS = [0.02, 0.5, 0.98]
RISK_FRACTION_WEIGHTS = [0.1, 0.5, 0.4]
# Each slab shape by its relative SD: the exponent of 1 / MAF in the effect size, and the prior weight.
SLAB_SHAPES = {0.15: (0.15, 0.77), 0.5: (0.1, 0.15), 0.25: (0.45, 0.08)}

MAF = np.array([1e-4, 1e-3, 1e-2])  # the middle one is the geometric mean
GROUP_SIZE = np.array([1, 2, 5])


def compute_information(sample_count, maf=MAF):
    return 2 * sample_count * maf * (1 - maf)


def make_grid(maf=MAF, group_size=GROUP_SIZE, sample_count=10_000, effect=0.0, is_binomial=False):
    """Every group has the estimated effect `effect`."""
    information = compute_information(sample_count, maf)
    evidence = VariantEvidence(
        score=effect * information,
        variance=information,
        case_probability=np.full(len(maf), 0.1 if is_binomial else 0.0),
        dose=np.ones(len(maf)),
        tempering_exponent=np.ones(len(maf)),
        is_binomial=is_binomial,
    )
    return make_architecture_grid(evidence, maf, group_size)


def make_singleton_grid(variant_count):
    return make_grid(maf=np.full(variant_count, 1e-3), group_size=np.ones(variant_count, np.int64))


def compute_marginals(grid):
    """Return the prior weights of the causal fractions, of the risk fractions and of the slabs."""
    prior = np.exp(grid.log_prior)
    return prior.sum(axis=(1, 2)), prior.sum(axis=(0, 2)), prior.sum(axis=(0, 1))


def compute_causal_fractions(grid):
    """The first group must have one variant."""
    return grid.odds[0] / (1 + grid.odds[0])


@pytest.mark.parametrize("variant_count", [1, 2, 50, 5000])
def test_prior_is_normalised_and_its_three_parameters_are_independent(variant_count):
    grid = make_singleton_grid(variant_count)
    prior = np.exp(grid.log_prior)
    assert prior.sum() == pytest.approx(1)
    np.testing.assert_allclose(prior, np.einsum("f,r,s->frs", *compute_marginals(grid)))


@pytest.mark.parametrize(("variant_count", "fraction_count"), [(1, 7), (2, 7), (50, 10), (5000, 40)])
def test_causal_fractions_range_from_about_one_variant_to_87_percent(variant_count, fraction_count):
    fractions = compute_causal_fractions(make_singleton_grid(variant_count))
    expected_log_odds = np.linspace(np.log(0.7 / variant_count), logit(0.87), fraction_count)
    np.testing.assert_allclose(logit(fractions), expected_log_odds)


def test_small_causal_fractions_are_favoured():
    grid = make_singleton_grid(50)
    fractions = compute_causal_fractions(grid)
    weights, _, _ = compute_marginals(grid)
    assert np.all(np.diff(weights) < 0)
    expected = fractions**-0.1 * (1 - fractions) ** 0.6
    np.testing.assert_allclose(weights, expected / expected.sum())


def test_duplicate_group_has_the_odds_that_any_member_is_causal():
    grid = make_grid()
    null_probability = stats.binom.pmf(0, GROUP_SIZE[:, None], compute_causal_fractions(grid))
    uncapped_odds = (1 - null_probability) / null_probability
    assert uncapped_odds.max() > 100
    np.testing.assert_allclose(grid.odds, np.minimum(uncapped_odds, 100))


def test_causal_fractions_depend_on_the_variant_count_and_not_the_group_count():
    expected = compute_causal_fractions(make_singleton_grid(GROUP_SIZE.sum()))
    np.testing.assert_allclose(compute_causal_fractions(make_grid()), expected)


def test_risk_fractions_have_their_weights():
    _, weights, _ = compute_marginals(make_grid())
    np.testing.assert_allclose(weights, RISK_FRACTION_WEIGHTS)


@pytest.mark.parametrize("sample_count", [1000, 10_000, 500_000])
def test_effect_sizes_rise_by_30_percent_from_a_z_of_1_4_until_they_exceed_3_5(sample_count):
    grid = make_grid(sample_count=sample_count)
    expected = [1.4 / np.sqrt(compute_information(sample_count).mean())]
    while expected[-1] <= 3.5:
        expected.append(1.3 * expected[-1])
    for relative_sd in SLAB_SHAPES:
        np.testing.assert_allclose(grid.effect_size[1, grid.relative_sd == relative_sd], expected)


def test_region_with_little_information_starts_at_half_the_maximum_effect_size():
    assert make_grid(sample_count=10).effect_size[1].min() == pytest.approx(3.5 / 2)


@pytest.mark.parametrize("relative_sd", SLAB_SHAPES)
def test_slab_shape_has_its_weight_and_its_dependence_on_maf(relative_sd):
    maf_exponent, expected_weight = SLAB_SHAPES[relative_sd]
    grid = make_grid()
    has_shape = grid.relative_sd == relative_sd
    _, _, slab_weights = compute_marginals(grid)
    assert slab_weights[has_shape].sum() == pytest.approx(expected_weight)
    sizes = grid.effect_size[:, has_shape]
    np.testing.assert_allclose(sizes, np.outer((MAF[1] / MAF) ** maf_exponent, sizes[1]))


@pytest.mark.parametrize("relative_sd", SLAB_SHAPES)
def test_effect_size_weights_fall_quickly_below_a_typical_z_of_1_8_and_slowly_above(relative_sd):
    grid = make_grid(sample_count=10_000)
    has_shape = grid.relative_sd == relative_sd
    _, _, slab_weights = compute_marginals(grid)
    weights = slab_weights[has_shape]
    relative_z = grid.effect_size[1, has_shape] * np.sqrt(stats.gmean(compute_information(10_000))) / 1.8
    assert relative_z.min() < 1 < relative_z.max()
    expected = relative_z**4 / (1 + relative_z**5) + 0.02 * np.minimum(relative_z, 1 / relative_z)
    np.testing.assert_allclose(weights / weights.sum(), expected / expected.sum())


def test_one_region_in_twenty_has_an_outlier():
    np.testing.assert_allclose(make_grid().outlier_odds, GROUP_SIZE / GROUP_SIZE.sum() / 20)


def test_only_the_outlier_variance_depends_on_the_scores():
    null_grid = make_grid(effect=0.0)
    grid = make_grid(effect=-10.0)
    min_standard_error = 1 / np.sqrt(compute_information(10_000).max())
    assert null_grid.outlier_variance == 1.5**2
    assert grid.outlier_variance == pytest.approx((10 - 4 * min_standard_error) ** 2)
    np.testing.assert_equal(grid._replace(outlier_variance=null_grid.outlier_variance), null_grid)


def test_binomial_scores_do_not_widen_the_outlier_component():
    assert make_grid(effect=-10.0, is_binomial=True).outlier_variance == 1.5**2


def test_variant_prior_divides_the_odds_by_the_risk_fraction():
    grid = make_grid()
    for f, r, s, j in itertools.product((0, 4), range(3), (0, len(grid.relative_sd) - 1), range(3)):
        prior = make_variant_prior(grid, ArchitectureIndex(causal_fraction=f, risk_fraction=r, slab=s), j)
        assert prior._asdict() == pytest.approx(
            {
                "risk_odds": grid.odds[j, f] * RISK_FRACTIONS[r],
                "protective_odds": grid.odds[j, f] * (1 - RISK_FRACTIONS[r]),
                "outlier_odds": grid.outlier_odds[j],
                "effect_size": grid.effect_size[j, s],
                "effect_variance": (grid.relative_sd[s] * grid.effect_size[j, s]) ** 2,
                "outlier_variance": grid.outlier_variance,
            }
        )
