"""The sparse genetic relationship matrix of a set of samples."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints


class Relatedness(NamedTuple):
    """Values are on the scale of a GRM, twice the kinship coefficient: 0.5 for a parent and a child.

    The pairs are unique and sorted, with `first < second`. They index the samples, and a pair that is absent is 0.
    """

    first: Ints
    second: Ints
    value: Floats
    diagonal: Floats  # one entry for each sample

    def take_samples(self, members: Ints) -> "Relatedness":
        """Return the matrix of the samples with the distinct indexes `members`, in that order."""
        new_index = np.full(len(self.diagonal), -1, np.int64)
        new_index[members] = np.arange(len(members))
        first = np.minimum(new_index[self.first], new_index[self.second])
        second = np.maximum(new_index[self.first], new_index[self.second])
        kept = np.flatnonzero(first >= 0)
        kept = kept[np.lexsort((second[kept], first[kept]))]
        return Relatedness(first[kept], second[kept], self.value[kept], self.diagonal[members])
