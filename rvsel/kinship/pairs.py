"""Build and combine `Relatedness` matrices."""

from collections.abc import Sequence

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.relatedness import Relatedness

_CLOSER_DEGREE_RATIO = 1.6


def build_relatedness(first: Ints, second: Ints, value: Floats, sample_count: int) -> Relatedness:
    """Return the matrix with these entries, which are on the GRM's scale and in any order and triangle.

    An entry with a negative index is ignored. Of repeated entries, the first is used. The default diagonal is 1.
    """
    smaller = np.minimum(first, second)
    larger = np.maximum(first, second)
    rows = np.flatnonzero(smaller >= 0)
    rows = rows[np.unique(smaller[rows] * sample_count + larger[rows], return_index=True)[1]]
    is_diagonal = smaller[rows] == larger[rows]
    diagonal = np.ones(sample_count)
    diagonal[smaller[rows[is_diagonal]]] = value[rows[is_diagonal]]
    rows = rows[~is_diagonal & (value[rows] != 0)]
    return Relatedness(smaller[rows], larger[rows], value[rows], diagonal)


def join_relatedness(parts: Sequence[Relatedness]) -> Relatedness:
    """Return the union of `parts`, which have the same samples. The first part that lists an entry gives its value."""
    entries = []
    for part in parts:
        listed_samples = np.flatnonzero(part.diagonal != 1)
        entries += [part[:3], (listed_samples, listed_samples, part.diagonal[listed_samples])]
    first, second, value = map(np.concatenate, zip(*entries, strict=True))
    return build_relatedness(first, second, value, len(parts[0].diagonal))


def add_estimated_pairs(expected: Relatedness, estimated: Relatedness) -> Relatedness:
    """Return the union of both. A pedigree's `expected` value stands unless the estimate is a degree closer.

    That is so for identical twins, whom a pedigree lists as siblings.
    """
    is_closer = estimated.value > _CLOSER_DEGREE_RATIO * look_up_values(expected, estimated.first, estimated.second)
    closer_pairs = estimated._replace(
        first=estimated.first[is_closer], second=estimated.second[is_closer], value=estimated.value[is_closer]
    )
    return join_relatedness([closer_pairs, expected])


def look_up_values(relatedness: Relatedness, first: Ints, second: Ints) -> Floats:
    """Return the value of each pair of distinct samples, in either order, or 0 if `relatedness` does not list it."""
    sample_count = len(relatedness.diagonal)
    listed_keys = np.append(relatedness.first * sample_count + relatedness.second, sample_count**2)
    keys = np.minimum(first, second) * sample_count + np.maximum(first, second)
    rows = np.searchsorted(listed_keys, keys)
    return np.where(listed_keys[rows] == keys, np.append(relatedness.value, 0)[rows], 0)
