"""Mixed and Cox models on simulated cohorts, against the stored results of SKAT, GMMAT and survival in R."""

import numpy as np
import pytest
from scipy.special import ndtri

import rvsel
from tests.peers.family_example import write_cohorts
from tests.peers.test_examples import read_expected_rows
from tests.support.edge_cases import ASYMPTOTIC_MODEL


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("families")
    write_cohorts(directory)
    return directory


def scan_cohort(directory, outcome, **trait_settings):
    prefix = f"{directory}/{outcome}"
    kinship = "none" if trait_settings else f"{prefix}.kin0"
    results = rvsel.scan(
        rvsel.Forward(screen=1e-300, finemap="region"),
        rvsel.Genotypes(bfile=prefix),
        rvsel.Traits(pheno=f"{prefix}.pheno.tsv", covar=f"{prefix}.covar.tsv", **trait_settings),
        rvsel.Regions(regions=f"{prefix}.genes.bed"),
        rvsel.Filters(max_maf=0.05),
        rvsel.Model(transform=ASYMPTOTIC_MODEL.transform, calibration=ASYMPTOTIC_MODEL.calibration, kinship=kinship),
        rvsel.Run(threads=1),
    )
    return {name: results.regions[name].to_numpy() for name in results.regions.column_names}


def read_expected_values(outcome, column):
    rows = read_expected_rows("families.tsv")
    return np.array([float(row["value"]) for row in rows if (row["outcome"], row["column"]) == (outcome, column)])


def test_quantitative_trait_matches_emmax_of_skat(directory):
    regions = scan_cohort(directory, "quantitative")
    for column in ("p_skat", "p_burden"):
        np.testing.assert_allclose(regions[column], read_expected_values("quantitative", column), rtol=0.01)


def test_binary_trait_is_near_gmmat(directory):
    """GMMAT approximates the likelihood in another way, by penalised quasi-likelihood."""
    z = ndtri(scan_cohort(directory, "binary")["p_burden"] / 2)
    np.testing.assert_allclose(z, ndtri(read_expected_values("binary", "p_burden") / 2), atol=0.35)


def test_time_to_event_matches_coxph(directory):
    regions = scan_cohort(directory, "survival", trait="time", event="event", entry="entry")
    expected_z = ndtri(read_expected_values("survival", "p_burden") / 2)
    np.testing.assert_allclose(ndtri(regions["p_burden"] / 2), expected_z, rtol=0.01)
    expected_se = read_expected_values("survival", "se_burden")
    np.testing.assert_allclose(regions["se_burden"], expected_se, rtol=0.02)
    assert (abs(regions["beta_burden"] - read_expected_values("survival", "beta_burden")) < 0.1 * expected_se).all()
