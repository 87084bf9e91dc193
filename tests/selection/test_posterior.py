import itertools
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.models.design import make_design
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.numerics.covariance import to_dense
from rvsel.scores.genotype_calibrator import GenotypeCalibrator
from rvsel.scores.genotype_region import make_genotype_region
from rvsel.selection.bayes.evidence import compute_evidence
from rvsel.selection.bayes.posterior import compute_posterior
from rvsel.selection.bayes.prior import RISK_FRACTIONS, make_architecture_grid
from rvsel.selection.bayes.summary import EffectSummary
from rvsel.selection.by_posterior import (
    MIN_SELECTED_PIP,
    choose_signs,
    find_nearest_lambda,
    mark_supported,
    order_selection,
)
from rvsel.selection.forward import ForwardPath, compute_forward_path, make_search

NO_EFFECT, RISK, PROTECTIVE, OUTLIER = range(4)


class CandidateAnalysis:
    """The statistics and the posterior of the candidate variants in `doses`. A Boolean `trait` is binary."""

    def __init__(self, doses, trait, covariate=None):
        intercept = np.ones((len(trait), 1))
        covariates = intercept if covariate is None else np.column_stack([intercept, covariate])
        design = make_design(covariates, np.arange(len(trait)))
        model_class = LogisticModel if trait.dtype == bool else LinearModel
        self._model = model_class.fit_trait(trait.astype(float), design, transform=False)
        maf = np.nanmean(doses, axis=0) / 2
        self._region = make_genotype_region(convert_dense_to_carriers(doses), maf, self._model.design).candidates
        self.statistics = self._region.compute_statistics(self._model)
        self.calibrator = GenotypeCalibrator(self._region, self._model, self.statistics.scores)
        self.posterior = compute_posterior(self.statistics, self.calibrator)

    def select_variants(self):
        """Return the sign of each variant that `--lambda auto` selects, in the order of the selection."""
        indicators = self._region.compute_indicator_statistics(self._model)
        path = compute_forward_path(make_search(indicators), indicators.scores, 0.0)
        effects = self.posterior.effects
        is_selected = mark_supported(effects, self.statistics.variants.group_sizes) & (effects.pip > MIN_SELECTED_PIP)
        return {j: choose_signs(effects)[j] for j in order_selection(path, effects.pip, is_selected)}


class ExactPosterior(NamedTuple):
    pip: np.ndarray
    protective_probability: np.ndarray
    log_bayes_factor: float


def fit_posterior(doses, trait, covariate=None):
    return CandidateAnalysis(doses, trait, covariate).posterior


def make_doses(sample_count, *carrier_lists):
    """Return a heterozygous variant for each list of carriers."""
    doses = np.zeros((sample_count, len(carrier_lists)))
    for j, carriers in enumerate(carrier_lists):
        doses[list(carriers), j] = 1
    return doses


def draw_doses(rng, sample_count, variant_count, maf=0.005):
    return rng.binomial(2, maf, (sample_count, variant_count)).astype(float)


def compute_exact_log_bayes_factors(scores, covariance, prior_mean, prior_variance):
    """Integrate the normal likelihood over independent normal effects, for each row of the two priors."""
    residual_scores = scores - prior_mean @ covariance
    system = np.eye(len(scores)) + prior_variance[:, :, None] * covariance
    mean_change = np.linalg.solve(system, (prior_variance * residual_scores)[:, :, None])[:, :, 0]
    quadratic_form = ((scores + residual_scores) * prior_mean + residual_scores * mean_change).sum(axis=1)
    return (quadratic_form - np.linalg.slogdet(system).logabsdet) / 2


def enumerate_posterior(statistics, calibrator):
    """Sum over every architecture and every assignment of a component to each variant.

    The prior comes from the package: test_prior.py checks it independently.
    """
    variants = statistics.variants
    variant_count = len(variants)
    grid = make_architecture_grid(compute_evidence(statistics, calibrator), variants.maf, variants.group_sizes)
    covariance = to_dense(variants.covariance)
    components = np.array(list(itertools.product((NO_EFFECT, RISK, PROTECTIVE, OUTLIER), repeat=variant_count)))
    components = components[(components != NO_EFFECT).any(axis=1)]
    signs = np.select([components == RISK, components == PROTECTIVE], [1, -1])

    log_terms = []
    for slab, relative_sd in enumerate(grid.relative_sd):
        prior_mean = signs * grid.effect_size[:, slab]
        prior_variance = np.where(components == OUTLIER, grid.outlier_variance, (relative_sd * prior_mean) ** 2)
        log_bayes_factors = compute_exact_log_bayes_factors(statistics.scores, covariance, prior_mean, prior_variance)
        for f, r in np.ndindex(grid.log_prior.shape[:2]):
            risk_odds = grid.odds[:, f] * RISK_FRACTIONS[r]
            protective_odds = grid.odds[:, f] * (1 - RISK_FRACTIONS[r])
            prior_odds = np.choose(components, [1, risk_odds, protective_odds, grid.outlier_odds]).prod(axis=1)
            log_terms.append(grid.log_prior[f, r, slab] + np.log(prior_odds / prior_odds.sum()) + log_bayes_factors)

    log_weights = logsumexp(log_terms, axis=0)
    weights = softmax(log_weights)
    return ExactPosterior(
        pip=weights @ (components != NO_EFFECT),
        protective_probability=weights @ (components == PROTECTIVE),
        log_bayes_factor=logsumexp(log_weights),
    )


def compute_actual_and_exact_posteriors(seed, second_carriers):
    """The first variant is a risk variant carried by samples 0 to 11, and the second has no effect."""
    sample_count = 3000
    doses = make_doses(sample_count, range(12), second_carriers, range(40, 46), range(50, 70), [80], [80])
    trait = doses @ [1.1, 0, -1.2, 0, 0, 0] + np.random.default_rng(seed).standard_normal(sample_count)
    analysis = CandidateAnalysis(doses, trait)
    assert analysis.calibrator.is_normal
    return analysis.posterior, enumerate_posterior(analysis.statistics, analysis.calibrator)


def assert_probabilities_match(actual, expected, pip_tolerance):
    assert actual.effects.pip == pytest.approx(expected.pip, abs=pip_tolerance)
    # The enumeration leaves out the outliers whose effect is negative.
    assert actual.effects.protective_probability == pytest.approx(expected.protective_probability, abs=0.045)


@pytest.mark.parametrize("seed", range(4))
def test_posterior_of_unlinked_variants_matches_enumeration(seed):
    actual, expected = compute_actual_and_exact_posteriors(seed, second_carriers=range(20, 32))
    assert_probabilities_match(actual, expected, pip_tolerance=0.01)
    assert actual.log_bayes_factor == pytest.approx(expected.log_bayes_factor, abs=0.005)


@pytest.mark.parametrize(
    ("seed", "pip_tolerance", "max_log_underestimate"),
    [(0, 0.02, 0.06), (1, 0.02, 0.05), (2, 0.05, 0.17), (3, 0.09, 0.19)],
)
def test_posterior_of_linked_variants_errs_slightly_towards_the_null(seed, pip_tolerance, max_log_underestimate):
    """Two variants have 10 of their 12 carriers in common. The chain rule gives a Bayes factor 4% to 17% too low."""
    actual, expected = compute_actual_and_exact_posteriors(seed, second_carriers=range(2, 14))
    assert_probabilities_match(actual, expected, pip_tolerance)
    assert 0 < expected.log_bayes_factor - actual.log_bayes_factor < max_log_underestimate


@pytest.mark.parametrize("is_binary", [False, True])
def test_large_effect_neither_implicates_linked_variants_nor_masks_a_modest_effect(is_binary):
    rng = np.random.default_rng(1)
    sample_count = 60_000
    doses = make_doses(sample_count, range(50, 1100), range(1000), range(700), range(2000, 2400), range(3000, 3300))
    noise = rng.logistic(size=sample_count) if is_binary else rng.standard_normal(sample_count)
    liability = doses @ [0, 3, 0, 0.9, 0] + noise
    analysis = CandidateAnalysis(doses, liability > 3 if is_binary else liability)
    assert analysis.statistics.scores[1] / np.sqrt(analysis.statistics.variants.variance[1]) > 40
    assert analysis.posterior.effects.pip[[1, 3]].min() > 0.95
    assert analysis.posterior.effects.pip[[0, 2, 4]].max() < 0.35
    assert list(analysis.select_variants()) == [1, 3]


def test_near_duplicates_divide_one_signal():
    sample_count = 2000
    near_duplicates = [[*range(30), 100 + k] for k in range(4)]
    doses = make_doses(sample_count, *near_duplicates, range(200, 230))
    trait = np.random.default_rng(2).standard_normal(sample_count)
    trait[:30] += 1.5
    trait[100:104] = 0.75
    pip = fit_posterior(doses, trait).effects.pip[:4]
    assert pip.min() > 0.15
    assert pip.max() < 0.55
    assert 1 <= pip.sum() < 1.7


def test_larger_duplicate_group_has_a_higher_pip():
    sample_count = 1000
    trait = np.random.default_rng(3).standard_normal(sample_count)
    trait[:10] += 2
    trait[20:22] = 1.5
    duplicates = [[21]] * 5
    pip = fit_posterior(make_doses(sample_count, range(10), [20], *duplicates), trait).effects.pip
    assert len(pip) == 3
    assert pip[2] > pip[1] + 0.15


def test_bayes_factor_of_one_case_is_below_the_inverse_prevalence():
    sample_count = 5000
    case_count = 25
    posterior = fit_posterior(make_doses(sample_count, [0]), np.arange(sample_count) < case_count)  # z is 14
    assert 0 < posterior.log_bayes_factor < np.log(sample_count / case_count)
    assert posterior.effects.pip == pytest.approx([1], abs=0.01)
    assert posterior.effects.protective_probability[0] < 0.05


def test_bayes_factor_of_one_extreme_value_of_a_skewed_trait_is_below_the_sample_count():
    sample_count = 2000
    trait = np.sort(np.random.default_rng(4).lognormal(size=sample_count))
    assert (trait[-1] - trait.mean()) / trait.std() > 10
    doses = make_doses(sample_count, [sample_count - 1], [5], [900])
    assert fit_posterior(doses, trait).log_bayes_factor < np.log(sample_count)


@pytest.mark.parametrize("prevalence", [None, 0.05, 0.4])
def test_linked_null_variants_that_outnumber_the_samples_give_no_evidence(prevalence):
    rng = np.random.default_rng(5)
    sample_count = 400
    lineages = [rng.choice(sample_count, 20, replace=False) for _ in range(60)]
    carrier_lists = [rng.permutation(lineages[k % 60])[: rng.integers(1, 21)] for k in range(1200)]
    doses = make_doses(sample_count, *carrier_lists)
    for _ in range(8):
        trait = rng.standard_normal(sample_count) if prevalence is None else rng.random(sample_count) < prevalence
        assert fit_posterior(doses, trait).log_bayes_factor < 4


@pytest.mark.parametrize("is_binary", [False, True])
def test_conditioning_on_the_causal_variant_removes_the_signal(is_binary):
    rng = np.random.default_rng(6)
    sample_count = 4000
    doses = make_doses(sample_count, range(60), range(59), range(30), range(100, 140))
    liability = 2 * doses[:, 0] + rng.logistic(size=sample_count)
    trait = liability > 2 if is_binary else liability
    assert fit_posterior(doses, trait).log_bayes_factor > 10
    for variants in ([0, 1, 2, 3], [0]):
        posterior = fit_posterior(doses[:, variants], trait, covariate=doses[:, 0])
        assert abs(posterior.log_bayes_factor) < 2.5
        assert np.isfinite(posterior.effects.pip).all()


@pytest.mark.parametrize("is_binary", [False, True])
def test_causal_variants_are_selected_from_dosages_with_missing_calls(is_binary):
    rng = np.random.default_rng(7)
    sample_count = 5000
    calls = draw_doses(rng, sample_count, 12, maf=0.01)
    liability = calls[:, 3] * 2 - calls[:, 7] * 2.5 + rng.logistic(size=sample_count)
    doses = calls * rng.uniform(0.7, 1, calls.shape)
    doses[(calls == 0) & (rng.random(calls.shape) < 0.05)] = 0.1
    doses[rng.random(calls.shape) < 0.02] = np.nan
    selection = CandidateAnalysis(doses, liability > 0.5 if is_binary else liability).select_variants()
    assert selection == {3: 1, 7: -1}


def test_posterior_is_deterministic_and_does_not_depend_on_the_sample_order():
    rng = np.random.default_rng(8)
    sample_count = 500
    doses = draw_doses(rng, sample_count, 80)
    trait = doses[:, :5].sum(axis=1) * 3 + rng.logistic(size=sample_count) > 1
    order = rng.permutation(sample_count)
    posterior = fit_posterior(doses, trait)
    assert np.array_equal(fit_posterior(doses, trait).effects.pip, posterior.effects.pip)
    assert fit_posterior(doses[order], trait[order]).effects.pip == pytest.approx(posterior.effects.pip, abs=1e-8)
    assert np.all(posterior.effects.protective_probability >= 0)
    assert np.all(posterior.effects.protective_probability <= posterior.effects.pip)
    assert np.all(posterior.effects.pip <= 1)


def test_region_that_the_covariates_explain_has_an_empty_posterior():
    doses = make_doses(100, range(5))
    analysis = CandidateAnalysis(doses, np.random.default_rng(9).standard_normal(100), covariate=doses[:, 0])
    assert len(analysis.posterior.effects.pip) == 0
    assert analysis.posterior.log_bayes_factor == 0
    assert len(analysis.select_variants()) == 0


@pytest.mark.parametrize(
    ("pip", "expected_variants", "expected_step_count"),
    [
        ([0.9, 0.1, 0.9, 0.2, 0.1], [2, 0], 2),
        ([0.9, 0.6, 0.9, 0.6, 0.1], [2, 0, 3, 1], 4),
        ([0.1, 0.1, 0.9, 0.1, 0.1], [2], 1),
        ([0.9, 0.1, 0.3, 0.9, 0.7], [0, 3, 4], 3),
        ([0.1, 0.1, 0.4, 0.1, 0.1], [], 1),
    ],
)
def test_auto_selects_the_probable_variants_and_reports_the_nearest_lambda(pip, expected_variants, expected_step_count):
    path = ForwardPath(
        variant=np.array([2, 0, 3, 1]), sign=np.array([1, -1, 1, 1]), score=np.array([0.10, 0.13, 0.14, 0.142])
    )
    is_selected = np.array(pip) > MIN_SELECTED_PIP
    assert list(order_selection(path, np.array(pip), is_selected)) == expected_variants
    assert path.count_steps(find_nearest_lambda(path, is_selected)) == expected_step_count


@pytest.mark.parametrize(
    ("protective_probability", "bayes_factor", "conditional_score", "group_size", "expected_sign", "is_supported"),
    [
        (0.1, 3.0, 2.0, 1, 1, True),
        (0.7, 3.0, -2.0, 1, -1, True),
        (0.1, 0.9, 2.0, 1, 1, False),
        (0.1, 3.0, -2.0, 1, 1, False),
        (0.1, 3.0, 2.0, 4, 1, False),
    ],
    ids=["risk", "protective", "data lower the odds", "data oppose the direction", "large duplicate group"],
)
def test_variant_is_supported_only_by_its_own_data(
    protective_probability, bayes_factor, conditional_score, group_size, expected_sign, is_supported
):
    effects = EffectSummary(
        pip=np.array([0.8]),
        protective_probability=np.array([protective_probability]),
        log_bayes_factor=np.log([bayes_factor]),
        conditional_score=np.array([conditional_score]),
        effect_mean=np.zeros(1),
        effect_sd=np.ones(1),
    )
    assert list(choose_signs(effects)) == [expected_sign]
    assert list(mark_supported(effects, np.array([group_size]))) == [is_supported]
