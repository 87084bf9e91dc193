from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from validation.loci import outcomes, peers
from validation.loci.architectures import compute_rare_effects
from validation.loci.checks import check_calibration, check_wrong_call_ratio
from validation.loci.cohorts import Cohort
from validation.loci.replicates import Replicate, TraitModel
from validation.loci.scans import TraitTables
from validation.probability_bins import Predictions

SAMPLE_COUNT = 200
NAMES = [f"1:{position}:A:G" for position in range(1, 7)]


@pytest.fixture
def cohort():
    """Variants 0 and 3 are duplicates. Variant 4 has their carrier as a homozygote, and variant 5 is common."""
    allele_counts = np.zeros((len(NAMES), SAMPLE_COUNT), np.int8)
    allele_counts[[0, 1, 2, 3, 4], [0, 1, 2, 0, 0]] = [1, 1, 1, 1, 2]
    allele_counts[5, :50] = 1
    return Cohort(
        directory=Path(),
        genotype_options=(),
        sample_ids=[f"s{index}" for index in range(SAMPLE_COUNT)],
        covariates={"age": np.zeros(SAMPLE_COUNT), "sex": np.zeros(SAMPLE_COUNT)},
        variant_names=NAMES,
        positions=np.arange(1, 7),
        allele_counts=sparse.csr_array(allele_counts),
    )


@pytest.fixture
def replicate():
    return Replicate("t0", np.arange(SAMPLE_COUNT, dtype=float), np.array([1, 3, 5]), np.ones(3))


def make_variant_row(index, pip, role, region="A"):
    return {"variant": NAMES[index], "pip": str(pip), "role": role, "region": region, "mask": "all"}


@pytest.fixture
def outcome(cohort, replicate):
    tables = TraitTables(
        regions=[
            {"region": "A", "mask": "all", "significant": "yes", "p_region": "1e-9"},
            {"region": "B", "mask": "all", "significant": "no", "p_region": "0.01"},
        ],
        variants=[
            make_variant_row(0, 0.95, "risk"),
            make_variant_row(2, 0.92, "protective"),
            make_variant_row(1, 0.6, "risk", region="B"),
            make_variant_row(4, 0.001, "none"),
        ],
        finemap=[make_variant_row(0, 0.95, "risk"), make_variant_row(1, 0.7, "risk"), make_variant_row(5, 1, "risk")],
        signals=[{"credible_set": NAMES[0]}, {"credible_set": f"{NAMES[2]},{NAMES[4]}"}, {"credible_set": NAMES[5]}],
    )
    return outcomes.evaluate_trait(tables, cohort, replicate)


def test_duplicate_groups_have_equal_allele_counts(cohort):
    assert cohort.groups.tolist() == [0, 1, 2, 0, 4, 5]


def test_wrong_calls_count_rare_groups_in_significant_regions(outcome):
    calls = outcome.calls
    assert calls.selected_groups == {0, 2}
    assert (calls.missed_count, calls.false_count, calls.true_confident_count) == (1, 1, 1)


def test_proportions_count_a_duplicate_of_a_causal_variant_as_true(outcome):
    assert outcomes.count_false_confident_calls([outcome.calls]) == outcomes.Proportion(1, 3)
    assert outcomes.count_false_selections([outcome]) == outcomes.Proportion(1, 4)
    assert outcomes.count_covering_sets([outcome]) == outcomes.Proportion(2, 3)
    assert outcomes.count_covered_traits([outcome]) == outcomes.Proportion(0, 1)


def test_rows_of_one_variant_are_compared(outcome):
    assert outcome.max_pip_difference == pytest.approx(0.1)


def test_equal_wrong_call_counts_are_not_fewer(outcome):
    assert not check_wrong_call_ratio("ratio", [outcome.calls], [outcome.calls], max_ratio=1).is_within_limits


def test_calibration_is_checked_in_each_tenth_with_enough_groups():
    predictions = Predictions(np.array([0.25] * 4 + [0.95] * 4 + [0.55]), np.array([1, 0, 0, 0, 1, 1, 0, 0, 0], bool))
    checks = check_calibration("scan", [predictions], max_error=0.07, min_count=4)
    assert [check.value for check in checks] == pytest.approx([0, -0.45])
    assert [check.is_within_limits for check in checks] == [True, False]


def test_replicates_depend_on_the_seed_but_not_on_their_count(cohort):
    model = TraitModel("name", "real", lambda cohort, _: compute_rare_effects(cohort, np.array([0])), is_binary=True)
    first = model.draw_replicates(cohort, seed=1, trait_count=1)[0]
    assert first.values.sum() == 10
    assert first.effects == pytest.approx([2.03], abs=0.01)
    assert model.draw_replicates(cohort, seed=1, trait_count=3)[0].checksum == first.checksum
    assert model.draw_replicates(cohort, seed=2, trait_count=1)[0].checksum != first.checksum


def test_stored_peer_calls_apply_only_to_the_same_traits(tmp_path, cohort, replicate):
    path = tmp_path / "peer.tsv"
    fit = peers.PeerFit(cpu_seconds=2, probabilities=np.array([0, 0.4, 0.6, 0.99, 0, 0]))
    peers.replace_peer_rows(path, "version", [peers.format_peer_row("scenario", replicate, fit, NAMES)])

    result = peers.read_peer_result(path, "scenario", SimpleNamespace(cohort=cohort, replicates=[replicate]))
    assert result.calls[0].pip_by_group == {2: 0.6, 0: 0.99}
    assert result.cpu_seconds_per_trait == 2

    other = Replicate("t0", replicate.values + 1, replicate.causal_variants, replicate.effects)
    assert peers.read_peer_result(path, "scenario", SimpleNamespace(cohort=cohort, replicates=[other])) is None
