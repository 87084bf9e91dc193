"""The search for relatives: what it finds, what it must not find, and what it reads."""

from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel.core.parallel import Workers
from rvsel.genotypes.source import open_genotypes
from rvsel.kinship import planning
from rvsel.kinship.search import search_relatives
from rvsel.kinship.variant_sample import read_variant_sample
from rvsel.store.relatedness import SearchStatus
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.related_cohort import (
    draw_children,
    draw_families,
    draw_frequencies,
    draw_unrelated,
    list_family_pairs,
    make_genome_panel,
)

VARIANT_COUNT = 11_000
FAMILY_COUNT = 8


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frequencies(rng):
    return draw_frequencies(rng, VARIANT_COUNT)


def find_pairs(directory, doses, kind="pgen", threads=1):
    genotypes = rvsel.Genotypes(**write_genotypes(kind, directory, make_genome_panel(doses)))
    rows = rvsel.find_relatives(genotypes, rvsel.Kinship(threads=threads)).to_pylist()
    return {(int(row["IID1"][1:]), int(row["IID2"][1:])): row["KINSHIP"] for row in rows}


def test_it_finds_each_pair_with_its_kinship_despite_missing_calls(tmp_path, rng, frequencies):
    doses = np.vstack([draw_families(rng, frequencies, FAMILY_COUNT), draw_unrelated(rng, frequencies, 200)])
    doses[-1] = doses[-2]
    missing_rates = np.where(np.arange(len(doses)) % 30 == 1, 0.3, 0.01)
    doses[rng.random(doses.shape) < missing_rates[:, None]] = np.nan
    expected = list_family_pairs(FAMILY_COUNT) | {(len(doses) - 2, len(doses) - 1): 0.5}
    pairs = find_pairs(tmp_path, doses)
    assert pairs == pytest.approx(expected, abs=0.04)
    assert abs(np.mean([pairs[pair] - expected[pair] for pair in expected])) < 0.005
    assert find_pairs(tmp_path, 2 - doses, "bed", threads=3) == pairs


def test_a_shared_ancestry_is_not_kinship(tmp_path, rng, frequencies):
    """Alleles that are rare in the cohort are common in the minority, and in those who have one parent from it."""
    minority_frequencies = np.where(rng.random(VARIANT_COUNT) < 0.2, 0.25, frequencies)
    doses = np.vstack(
        [
            draw_families(rng, minority_frequencies, 2),
            draw_unrelated(rng, minority_frequencies, 30),
            draw_children(rng, 2 * minority_frequencies, 2 * frequencies, 30),
            draw_unrelated(rng, frequencies, 400),
        ]
    )
    assert find_pairs(tmp_path, doses).keys() == list_family_pairs(2).keys()


def test_shared_haplotypes_with_many_rare_alleles_are_not_kinship(tmp_path, rng, frequencies):
    doses = draw_unrelated(rng, frequencies / 20, 300)
    contig_size = VARIANT_COUNT // 22
    doses[0:2, 100:200] = 1  # more alleles than either has elsewhere
    doses[2:4, contig_size : 3 * contig_size : 4] = 1  # two whole chromosomes
    doses[4] = doses[5]
    assert find_pairs(tmp_path, doses).keys() == {(4, 5)}


def test_every_pair_of_a_large_sibship_is_found(tmp_path, rng, frequencies):
    father, mother = draw_unrelated(rng, frequencies, 2)
    doses = np.vstack([draw_children(rng, father, mother, 40), draw_unrelated(rng, frequencies, 400)])
    assert find_pairs(tmp_path, doses).keys() == {(first, second) for second in range(40) for first in range(second)}


def test_extended_families_are_found_from_few_rare_variants(tmp_path, rng):
    """Every member has too many relatives for one to be an outlier, and too few alleles for a significant estimate."""
    frequencies = np.full(6000, 0.006)
    grandmother, grandfather, *partners = draw_unrelated(rng, frequencies, 6)
    children = draw_children(rng, grandmother, grandfather, 4)
    grandchildren = [draw_children(rng, *couple, 5) for couple in zip(children, partners, strict=True)]
    pairs = find_pairs(tmp_path, np.vstack([children, *grandchildren, draw_unrelated(rng, frequencies, 300)]))
    assert {(child, other) for child in range(4) for other in range(child + 1, 24)} <= pairs.keys()
    assert max(second for _, second in pairs) < 24


def test_common_variants_alone_suffice_in_a_small_cohort(tmp_path, rng):
    frequencies = rng.uniform(0.05, 0.5, 3 * VARIANT_COUNT)
    doses = np.vstack([draw_families(rng, frequencies, 3), draw_unrelated(rng, frequencies, 50)])
    assert find_pairs(tmp_path, doses) == pytest.approx(list_family_pairs(3), abs=0.03)


@pytest.mark.parametrize("kind", ["pgen", "bed"])
def test_a_budget_bounds_what_is_read(tmp_path, rng, frequencies, kind):
    doses = np.vstack(
        [draw_families(rng, np.tile(frequencies, 2), 2), draw_unrelated(rng, np.tile(frequencies, 2), 92)]
    )
    genotypes = rvsel.Genotypes(**write_genotypes(kind, tmp_path, make_genome_panel(doses)))
    budget = replace(planning.SCAN_BUDGET, max_read_fraction=0.5, max_read_call_count=0)
    with open_genotypes(genotypes) as source:
        plan = planning.plan_read(source, budget, Workers())
        assert read_variant_sample(source, plan.spans, Workers()).read_count == pytest.approx(VARIANT_COUNT, rel=0.05)
        result = search_relatives(source, budget, Workers())
        assert set(zip(*result.relatedness[:2], strict=True)) == list_family_pairs(2).keys()
        assert result.status is SearchStatus.COMPLETE
        tiny_budget = replace(budget, max_read_fraction=0.002)
        assert search_relatives(source, tiny_budget, Workers()).status is SearchStatus.TOO_FEW_VARIANTS


def test_thinning_bounds_the_memory_and_keeps_the_rarer_variants(tmp_path, rng, frequencies):
    doses = draw_unrelated(rng, frequencies, 400)
    with open_genotypes(rvsel.Genotypes(**write_genotypes("pgen", tmp_path, make_genome_panel(doses)))) as source:
        variants = read_variant_sample(source, None, Workers(), max_entry_count=100_000).variants
    assert 80_000 < len(variants.entries) <= 100_000
    rows = variants.position // 100 - 1
    variant_index, sample = np.nonzero(doses[:, rows].T)
    np.testing.assert_array_equal(variants.entries, 2 * sample + (doses[sample, rows[variant_index]] == 2))
    is_kept = np.isin(np.arange(VARIANT_COUNT), rows)
    assert is_kept[frequencies < 0.05].mean() > 2 * is_kept[frequencies > 0.25].mean()


@pytest.mark.parametrize(
    ("contigs", "variant_count", "message"),
    [
        (["1"], 100, "fewer than 8 autosomes"),
        ([*"1234567", "X", "Y"], 90, "fewer than 8 autosomes"),
        ([*"1" * 12, *"23456789"], 20_000, "largely on one"),
        (list("123456789"), 90, "too few rare variants"),
    ],
)
def test_an_input_that_cannot_reveal_relatives_is_an_error(tmp_path, rng, contigs, variant_count, message):
    doses = draw_unrelated(rng, np.full(variant_count, 0.02), 100)
    panel = Panel(doses, contig=np.repeat(contigs, variant_count // len(contigs)))
    with pytest.raises(rvsel.DataError, match=message):
        rvsel.find_relatives(
            rvsel.Genotypes(**write_genotypes("bed", tmp_path, panel)), rvsel.Kinship(out=tmp_path / "k")
        )
    assert not list(tmp_path.glob("k*"))
