"""Tests, selection and probabilities need only stored numbers, and then give the results of the genotypes."""

import dataclasses

import numpy as np
import pytest

import rvsel
from rvsel.association.base import RegionContext
from rvsel.association.registry import REGION_TESTS
from rvsel.association.skat import compute_skat_log_p
from rvsel.methods.registry import make_method
from rvsel.numerics.covariance import Covariance
from rvsel.scores.calibrator import NormalCalibrator
from rvsel.scores.statistics import IndicatorStatistics, IndicatorSummary, ScoreStatistics, VariantSummary
from rvsel.settings.methods import REGION_TEST_NAMES
from tests.support.edge_cases import ORDINARY_CASE, get_float_column, get_selection, parametrize_by_case

SPARSITY = 1.5


def make_covariance(columns, low_rank):
    """Return `columns' columns - low_rank low_rank'`, from dense arrays."""
    products = columns.T @ columns
    row, column = np.nonzero(products)
    start = np.searchsorted(row, np.arange(len(products) + 1))
    return Covariance(start, column.astype(np.int32), products[row, column], np.ascontiguousarray(low_rank))


def make_stored_statistics(case):
    """Compute the numbers with dense numpy alone, as another program might have stored them."""
    sample_count, variant_count = case.doses.shape
    basis, _ = np.linalg.qr(case.design)
    carrier_counts = case.indicators.sum(axis=0).astype(np.int64)
    variants = VariantSummary(
        covariance=make_covariance(case.counts, case.counts.T @ basis),
        sample_count=sample_count,
        mean_residual_variance=1.0,
        maf=case.maf,
        dose_sums=np.nansum(case.minor_doses, axis=0),
        carrier_counts=carrier_counts,
        first_duplicate=case.first_duplicate,
        group_sizes=np.ones(variant_count, np.int64),
    )
    indicators = case.indicators[:, case.candidates]
    candidate_indicators = IndicatorStatistics(
        scores=indicators.T @ case.residual,
        variants=IndicatorSummary(
            covariance=make_covariance(indicators, indicators.T @ basis),
            centered_products=make_covariance(indicators, indicators.sum(axis=0)[:, None] / np.sqrt(sample_count)),
            carrier_counts=carrier_counts[case.candidates],
            sample_count=sample_count,
        ),
        residual_norm=float(np.linalg.norm(case.residual)),
        max_absolute_residual=float(np.abs(case.residual).max()),
    )
    return ScoreStatistics(case.counts.T @ case.residual, variants, candidate_indicators)


def analyse_stored_statistics(case, settings):
    statistics = make_stored_statistics(case)
    calibrator = NormalCalibrator(statistics)
    context = RegionContext(seed=1, log_p_skat=compute_skat_log_p(statistics, calibrator, seed=1), sparsity=SPARSITY)
    return context, make_method(settings).analyse_region(statistics, calibrator, context)


def test_every_test_option_has_a_function():
    assert set(REGION_TESTS) == set(REGION_TEST_NAMES)


def test_statistics_are_frozen():
    statistics = make_stored_statistics(ORDINARY_CASE)
    with pytest.raises(dataclasses.FrozenInstanceError):
        statistics.scores = np.zeros(len(statistics))
    with pytest.raises(dataclasses.FrozenInstanceError):
        statistics.variants.sample_count = 1


@parametrize_by_case
def test_region_tests_match_those_of_the_genotypes(case):
    tests = tuple(name for name in REGION_TEST_NAMES if name != "collapse")
    settings = rvsel.RegionTests(tests=tests, sparsity=SPARSITY)
    context, result = analyse_stored_statistics(case, settings)
    actual = {"log_p_skat": context.log_p_skat} | result.region_values
    expected = case.compute_row(settings)
    for name in tests:
        assert actual[f"log_p_{name}"] == pytest.approx(np.log(expected[f"p_{name}"]), abs=1e-4), name


@parametrize_by_case
@pytest.mark.parametrize(
    "settings",
    [
        rvsel.Forward(screen=1, finemap="region"),
        rvsel.Forward(screen=1, lambdas=0.005, weights="lin-tang", finemap="region"),
        rvsel.Ccrs(screen=1, sparsity=SPARSITY, finemap="region"),
        rvsel.Pset(screen=1, search="forward", finemap="region"),
    ],
    ids=["auto", "lambda", "ccrs", "pset"],
)
def test_selections_and_probabilities_match_those_of_the_genotypes(case, settings):
    _, result = analyse_stored_statistics(case, settings)
    expected = case.run_analysis(settings)
    [selection] = result.selections
    assert list(zip(case.candidates[selection.variant], selection.sign, strict=True)) == get_selection(expected)
    [association_probability] = get_float_column(expected.regions, "prob_associated")
    expected_pip = get_float_column(expected.variants, "pip")[case.candidates]
    assert result.posterior.effects.pip * association_probability == pytest.approx(expected_pip, abs=1e-4)


@pytest.mark.parametrize("settings", [rvsel.RegionTests(tests="collapse"), rvsel.Pset(combine="cmc")])
def test_statistics_of_the_union_of_carriers_are_refused(settings):
    with pytest.raises(rvsel.UsageError, match="needs individual-level genotypes"):
        analyse_stored_statistics(ORDINARY_CASE, settings)
