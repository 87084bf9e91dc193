"""The relatedness that follows from the PAT and MAT columns."""

import functools

import numpy as np
import pytest

from rvsel import DataError
from rvsel.genotypes.plink.sample_table import read_plink_samples
from rvsel.kinship.pedigree import compute_pedigree_relatedness


def compute_dense_matrix(directory, lines, analysed=None, name="cohort.fam"):
    (directory / name).write_text("".join(f"{line} 0 -9\n" for line in lines))
    samples = read_plink_samples(str(directory / name))
    relatedness = compute_pedigree_relatedness(samples, np.arange(len(samples)) if analysed is None else analysed)
    matrix = np.diag(relatedness.diagonal)
    matrix[relatedness.first, relatedness.second] = relatedness.value
    return np.maximum(matrix, matrix.T)


def test_an_inbred_pedigree_in_any_order_matches_the_recursion(tmp_path):
    rng = np.random.default_rng(0)
    # Three generations of 8 descend from 8 founders. -1 is an unknown parent.
    parents = [(-1, -1) if index < 8 else tuple(rng.integers(-1, index // 8 * 8, 2)) for index in range(32)]

    @functools.cache
    def compute_value(first, second):
        first, second = sorted((first, second))
        if first < 0:
            return 0
        if first == second:
            return 1 + compute_value(*parents[first]) / 2
        return sum(compute_value(first, parent) for parent in parents[second]) / 2

    order = rng.permutation(np.arange(4, 32))  # four founders have no line
    lines = [f"f {index + 1} {parents[index][0] + 1} {parents[index][1] + 1}" for index in order]
    analysed = np.arange(3, len(order))
    expected = np.array([[compute_value(first, second) for first in order[analysed]] for second in order[analysed]])
    assert expected.diagonal().max() > 1
    expected[expected < 0.03] = 0
    np.testing.assert_allclose(compute_dense_matrix(tmp_path, lines, analysed), expected, atol=1e-12)


def test_a_parent_is_looked_up_in_the_family_unless_there_are_no_families(tmp_path):
    matrix = compute_dense_matrix(tmp_path, ["f 3 1 2", "f 4 1 2", "g 3 1 2", "g 4 1 NA", "g 5 -9 NA"])
    assert {(i, j): matrix[i, j] for i, j in np.argwhere(np.triu(matrix, 1))} == {(0, 1): 0.5, (2, 3): 0.25}
    assert compute_dense_matrix(tmp_path, ["a a 0 0", "b b a 0"])[0, 1] == 0.5


def test_placeholders_are_no_pedigree(tmp_path):
    path = tmp_path / "cohort.fam"
    path.write_text("f a 0 0 0 -9\nf b 0 0 0 -9\n")
    assert read_plink_samples(str(path)).parents is None
    path.write_text("f a NA NA 0 -9\nf b b b 0 -9\n")
    assert compute_pedigree_relatedness(read_plink_samples(str(path)), np.arange(2)) is None


def test_a_cycle_or_a_dense_pedigree_is_an_error(tmp_path):
    with pytest.raises(DataError, match="its own ancestor"):
        compute_dense_matrix(tmp_path, ["f a b 0", "f b a 0"])
    with pytest.raises(DataError, match="too many pairs"):
        compute_dense_matrix(tmp_path, [f"0 s{index} 1 2" for index in range(20_000)])
