"""Simulated families and times to event."""

import numpy as np
import pyarrow.csv
import pytest
from statsmodels.duration.hazard_regression import PHReg

import rvsel
from rvsel.models.products import sum_doses_by_sample
from rvsel.simulation.pedigrees import PEDIGREES, Families
from rvsel.simulation.population import compute_entry_variants, draw_independent_genotypes
from rvsel.simulation.replicates import Scenario, draw_replicate


@pytest.mark.parametrize("pedigree", PEDIGREES)
def test_genotypes_and_polygenic_values_have_the_stated_relatedness(pedigree):
    rng = np.random.default_rng(0)
    size = len(PEDIGREES[pedigree].sampled)
    families = Families(PEDIGREES[pedigree], copy_count=4000, sample_count=4000 * size + 5)
    relatedness = families.compute_relatedness().take_samples(np.arange(size, 2 * size))
    expected = np.eye(size)
    expected[relatedness.first, relatedness.second] = relatedness.value
    carriers = draw_independent_genotypes(rng, families.sample_count, np.array([0.4]), families)
    assert not compute_entry_variants(carriers).any()
    doses = sum_doses_by_sample(carriers, np.ones(1), families.sample_count)
    for values in (doses, families.draw_polygenic_values(rng)):
        np.testing.assert_allclose(np.triu(np.corrcoef(values[:-5].reshape(-1, size).T)), expected, atol=0.06)


def test_effects_of_a_survival_outcome_are_log_hazard_ratios():
    scenario = Scenario(samples=4000, outcome="survival", prevalence=0.3, gamma=0.5)
    replicate = draw_replicate(np.random.default_rng(1), scenario)
    entry, time = replicate.follow_up
    assert replicate.trait.sum() == 1200
    assert (time > entry).all()
    assert (time == time.round()).all()
    genetic_values = sum_doses_by_sample(replicate.carriers, replicate.effects, 4000)
    predictors = np.column_stack([replicate.covariates, genetic_values])
    fit = PHReg(time, predictors, replicate.trait, entry=entry + 0.5).fit()
    assert (abs(fit.params - [0.5, 0.5, 1]) < 3 * fit.bse).all()


def test_fam_file_and_kinship_table_describe_the_same_families(tmp_path):
    prefix = tmp_path / "cohort"
    rvsel.simulate(rvsel.Simulation(out=str(prefix), samples=20, genes=3, relatives=0.5, format="bed"))
    rows = [line.split() for line in prefix.with_suffix(".fam").read_text().splitlines()]
    assert [len({tuple(row[k] for k in (0, 2, 3)) for row in part}) for part in (rows[:4], rows[:8], rows)] == [
        1,
        2,
        14,
    ]
    pairs = pyarrow.csv.read_csv(prefix.with_suffix(".kin0"), parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))
    assert pairs["KINSHIP"].to_pylist() == [0.25] * 12
    assert pairs["#FID1"].equals(pairs["FID2"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"relatives": 1.5}, "between 0 and 1"),
        ({"pedigree": "extended"}, "need --relatives"),
        ({"relatives": 1, "outcome": "case-control"}, "break up the families"),
        ({"relatives": 0.001}, "too few for one family"),
    ],
)
def test_impossible_families_are_usage_errors(tmp_path, settings, message):
    with pytest.raises(rvsel.UsageError, match=message):
        rvsel.simulate(rvsel.Simulation(out=str(tmp_path / "cohort"), **settings))
