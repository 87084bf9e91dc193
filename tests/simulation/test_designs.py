import numpy as np
import pytest
from scipy.integrate import quad

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.errors import UsageError
from rvsel.simulation.effects import (
    FORWARD_CAUSAL_COUNTS,
    compute_squared_correlations,
    draw_ccrs_effects,
    draw_forward_effects,
)
from rvsel.simulation.population import (
    draw_independent_genotypes,
    draw_linked_genotypes,
    draw_wright_frequencies,
    subset_samples,
)
from rvsel.simulation.replicates import Scenario, draw_replicate
from tests.support.reference.simulation import convert_carriers_to_dense

# The numbers of (correlated, uncorrelated) causal variants among a gene's 50, by CCRS model.
EXPECTED_CAUSAL_COUNTS = {1: (5, 0), 2: (5, 0), 3: (0, 5), 4: (0, 5), 5: (5, 5), 6: (5, 5)}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def compute_wright_density(q):
    return q ** (1e-4 - 1) * (1 - q) ** (1e-4 / 3 - 1) * np.exp(12 * (1 - q))


def integrate_wright_density(max_frequency):
    integral, _ = quad(compute_wright_density, 0.001, max_frequency)
    return integral


def compute_reference_r2(doses):
    return np.corrcoef(doses.T) ** 2 - np.eye(doses.shape[1])


def test_frequencies_follow_wrights_density(rng):
    maf = draw_wright_frequencies(rng, 400_000)
    assert maf.min() >= 0.001
    assert maf.max() <= 0.01
    for threshold in (0.0015, 0.003, 0.007):
        expected_fraction = integrate_wright_density(threshold) / integrate_wright_density(0.01)
        assert (maf < threshold).mean() == pytest.approx(expected_fraction, abs=0.003)


@pytest.mark.parametrize(("risk_count", "protective_count"), FORWARD_CAUSAL_COUNTS)
def test_rarer_variants_have_larger_effects(rng, risk_count, protective_count):
    maf = draw_wright_frequencies(rng, 15)
    effects = draw_forward_effects(rng, maf, risk_count=risk_count, protective_count=protective_count, gamma=0.3)
    assert (effects > 0).sum() == risk_count
    assert (effects < 0).sum() == protective_count
    is_causal = effects != 0
    np.testing.assert_allclose(np.abs(effects[is_causal]), -0.3 * np.log10(maf[is_causal]))


def test_mean_effect_matches_the_paper(rng):
    maf = draw_wright_frequencies(rng, 5000)
    effects = draw_forward_effects(rng, maf, risk_count=5000, protective_count=0, gamma=0.7)
    assert effects.mean() == pytest.approx(1.75, abs=0.02)


def test_independent_genotypes_are_in_equilibrium(rng):
    sample_count = 200_000
    carriers = draw_independent_genotypes(rng, sample_count, np.array([0.3, 0.01]))
    doses = convert_carriers_to_dense(carriers, sample_count)
    genotype_fractions = np.bincount(doses[:, 0].astype(int)) / sample_count
    np.testing.assert_allclose(genotype_fractions, [0.49, 0.42, 0.09], atol=0.004)
    assert doses[:, 1].mean() == pytest.approx(0.02, abs=0.001)
    assert abs(np.corrcoef(doses.T)[0, 1]) < 0.01


def test_sample_subset_equals_the_dense_subset(rng):
    carriers = draw_independent_genotypes(rng, 50, np.array([0.3, 0, 0.1, 0]))
    is_included = rng.random(50) < 0.5
    expected = convert_dense_to_carriers(convert_carriers_to_dense(carriers, 50)[is_included])
    for actual_array, expected_array in zip(subset_samples(carriers, is_included), expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def test_squared_correlations_equal_those_of_numpy(rng):
    carriers = draw_linked_genotypes(rng, sample_count=500, variant_count=50)
    expected = compute_reference_r2(convert_carriers_to_dense(carriers, 500))
    np.testing.assert_allclose(compute_squared_correlations(carriers, 500), expected, atol=1e-12)
    assert carriers.mean_dose.min() > 0
    assert carriers.mean_dose.max() / 2 <= 0.05


@pytest.mark.parametrize("model", EXPECTED_CAUSAL_COUNTS)
def test_ccrs_model_has_its_correlations_signs_and_effect_sizes(rng, model):
    scenario = Scenario(samples=1456, genes=8, causal_genes=8, gene_size=50, ccrs_model=model)
    replicate = draw_replicate(rng, scenario)
    doses_by_gene = np.split(convert_carriers_to_dense(replicate.carriers, scenario.samples), scenario.genes, axis=1)
    for doses, effects in zip(doses_by_gene, np.split(replicate.effects, scenario.genes), strict=True):
        is_causal = effects != 0
        causal_r2 = compute_reference_r2(doses)[is_causal]
        correlated_count = (causal_r2[:, ~is_causal].max(axis=1) >= 0.2).sum()
        uncorrelated_count = (causal_r2.max(axis=1) < 0.05).sum()
        assert (correlated_count, uncorrelated_count) == EXPECTED_CAUSAL_COUNTS[model]
        assert correlated_count + uncorrelated_count == is_causal.sum()

    causal_effects = replicate.effects[replicate.effects != 0]
    assert (causal_effects < 0).any() == (model % 2 == 0)
    effect_sizes = np.abs(causal_effects)
    if model <= 4:
        assert (effect_sizes == 1).all()
    else:
        assert 0.5 <= effect_sizes.min() < 0.6
        assert 0.9 < effect_sizes.max() < 1


def test_ccrs_model_is_rejected_without_correlated_variants(rng):
    assert draw_ccrs_effects(rng, np.zeros((50, 50)), 1) is None
    with pytest.raises(UsageError, match="model 1 needs"):
        draw_replicate(rng, Scenario(gene_size=1, ccrs_model=1))


def test_regression_recovers_the_true_coefficients(rng):
    sample_count = 100_000
    replicate = draw_replicate(rng, Scenario(samples=sample_count, genes=2, gamma=0.5))
    doses = convert_carriers_to_dense(replicate.carriers, sample_count)
    design = np.column_stack([np.ones(sample_count), replicate.covariates, doses])
    coefficients, residual_sums_of_squares, *_ = np.linalg.lstsq(design, replicate.trait)
    standard_errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    z_scores = (coefficients - [0, 0.5, 0.5, *replicate.effects]) / standard_errors
    assert np.abs(z_scores).max() < 3.5
    assert residual_sums_of_squares[0] / sample_count == pytest.approx(1, abs=0.02)
    assert sorted(np.count_nonzero(replicate.effects.reshape(2, 15), axis=1)) == [0, 5]


def test_cases_and_controls_are_the_outer_quarters_of_twice_as_many_samples():
    case_control = draw_replicate(np.random.default_rng(3), Scenario(samples=1000, outcome="case-control"))
    population = draw_replicate(np.random.default_rng(3), Scenario(samples=2000))
    lower_quartile, upper_quartile = np.quantile(population.trait, [0.25, 0.75])
    is_included = (population.trait < lower_quartile) | (population.trait > upper_quartile)
    np.testing.assert_array_equal(case_control.trait, population.trait[is_included] > upper_quartile)
    np.testing.assert_array_equal(case_control.covariates, population.covariates[is_included])
    expected_doses = convert_carriers_to_dense(population.carriers, 2000)[is_included]
    np.testing.assert_array_equal(convert_carriers_to_dense(case_control.carriers, 1000), expected_doses)


def test_binary_outcome_has_the_requested_prevalence():
    binary = draw_replicate(np.random.default_rng(3), Scenario(outcome="binary", prevalence=0.05))
    liability = draw_replicate(np.random.default_rng(3), Scenario()).trait
    np.testing.assert_array_equal(binary.trait, liability > np.quantile(liability, 0.95))
