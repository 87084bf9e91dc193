"""Families of a simulated cohort: their kinship, the inheritance of alleles, and polygenic values."""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.lazy import lazy_property
from rvsel.core.relatedness import Relatedness

# In each pattern, a member is (father, mother), as indexes of earlier members. The founders come first.
NO_PARENT = -1
_FOUNDER = (NO_PARENT, NO_PARENT)


@dataclass(frozen=True, eq=False)
class Pedigree:
    """One pattern of relatives, which may have several unconnected families."""

    parents: tuple[tuple[int, int], ...]
    sampled: tuple[int, ...]  # the members that are in the cohort

    @property
    def founder_count(self) -> int:
        return self.parents.count(_FOUNDER)

    @lazy_property
    def relationships(self) -> Floats:
        """Twice the kinship coefficient of each pair of members, by the tabular method."""
        matrix = np.eye(len(self.parents))
        for member in range(self.founder_count, len(self.parents)):
            matrix[member, :member] = matrix[list(self.parents[member]), :member].mean(axis=0)
            matrix[:member, member] = matrix[member, :member]
        return matrix

    @lazy_property
    def family(self) -> Ints:
        """For each member, the first member that a chain of relatives connects it to."""
        return (np.linalg.matrix_power(self.relationships, len(self.parents)) > 0).argmax(axis=1)

    def draw_inheritance(self, rng: np.random.Generator, copy_count: int) -> Ints:
        """Return the founder haplotype of each sampled haplotype, for `copy_count` copies of the pattern."""
        origin = np.empty((copy_count, len(self.parents), 2), np.int64)
        origin[:, : self.founder_count] = np.arange(2 * self.founder_count).reshape(-1, 2)
        takes_second = rng.integers(2, size=origin.shape, dtype=bool)
        for member in range(self.founder_count, len(self.parents)):
            parents = origin[:, self.parents[member]]
            origin[:, member] = np.where(takes_second[:, member], parents[:, :, 1], parents[:, :, 0])
        return origin[:, self.sampled].reshape(copy_count, 2 * len(self.sampled))


PEDIGREES = {
    # Four siblings, without their parents.
    "siblings": Pedigree(parents=(*[_FOUNDER] * 2, *[(0, 1)] * 4), sampled=(2, 3, 4, 5)),
    # Two grandparents, three spouses, three children and twelve grandchildren.
    "extended": Pedigree(
        parents=(*[_FOUNDER] * 5, *[(0, 1)] * 3, *[(5, 2)] * 4, *[(3, 6)] * 4, *[(7, 4)] * 4), sampled=tuple(range(20))
    ),
    # Three siblings; a father and a child; two half-siblings; two siblings and the child of one; two cousins.
    "biobank": Pedigree(
        parents=(
            *[_FOUNDER] * 14,
            *[(0, 1)] * 3,
            (2, 3),
            *((4, 5), (4, 6)),
            *((7, 8), (7, 8), (20, 9)),
            *((10, 11), (10, 11), (23, 12), (13, 24)),
        ),
        sampled=(14, 15, 16, 2, 17, 18, 19, 20, 21, 22, 25, 26),
    ),
}


@dataclass(frozen=True)
class Families:
    """A cohort whose first samples are `copy_count` copies of `pedigree`. The other samples are unrelated founders."""

    pedigree: Pedigree
    copy_count: int
    sample_count: int

    @classmethod
    def from_fraction(cls, name: str, related_fraction: float, sample_count: int) -> "Families":
        pedigree = PEDIGREES[name]
        return cls(pedigree, round(related_fraction * sample_count) // len(pedigree.sampled), sample_count)

    @property
    def related_count(self) -> int:
        return self.copy_count * len(self.pedigree.sampled)

    @property
    def founder_count(self) -> int:
        """Including the unrelated samples, which come last."""
        return self.copy_count * self.pedigree.founder_count + self.sample_count - self.related_count

    def transmit_alleles(self, rng: np.random.Generator, variant: Ints, haplotype: Ints) -> tuple[Ints, Ints]:
        """Convert pairs (variant, founder haplotype) of one region to pairs (variant, sampled haplotype).

        The region does not recombine, and it segregates independently of every other.
        """
        copy, origin = np.divmod(haplotype, 2 * self.pedigree.founder_count)
        is_related = copy < self.copy_count
        copies, copy_index = np.unique(copy[is_related], return_inverse=True)
        inheritance = self.pedigree.draw_inheritance(rng, len(copies))
        allele, offset = np.nonzero(inheritance[copy_index] == origin[is_related, None])
        inherited = copy[is_related][allele] * inheritance.shape[1] + offset
        unrelated = haplotype[~is_related] + 2 * (self.sample_count - self.founder_count)
        return np.append(variant[is_related][allele], variant[~is_related]), np.append(inherited, unrelated)

    def draw_polygenic_values(self, rng: np.random.Generator) -> Floats:
        """Return a standard normal value for each sample, with the correlations of `compute_relatedness`."""
        values = rng.standard_normal(self.sample_count)
        related = values[: self.related_count].reshape(self.copy_count, len(self.pedigree.sampled))
        related[:] = related @ np.linalg.cholesky(self._sampled_relationships).T
        return values

    def compute_relatedness(self) -> Relatedness:
        matrix = self._sampled_relationships
        first, second = np.nonzero(np.triu(matrix, 1))
        offsets = len(matrix) * np.arange(self.copy_count)[:, None]
        return Relatedness(
            first=(offsets + first).ravel(),
            second=(offsets + second).ravel(),
            value=np.tile(matrix[first, second], self.copy_count),
            diagonal=np.ones(self.sample_count),
        )

    def list_members(self) -> tuple[Ints, Ints]:
        """Return each related sample's family, and its father and mother or `NO_PARENT`.

        Each is the index of a person: of a sample, or from `sample_count` on, of someone outside the cohort.
        """
        pedigree = self.pedigree
        sampled = list(pedigree.sampled)
        person = self.sample_count + np.arange(self.copy_count * len(pedigree.parents)).reshape(self.copy_count, -1)
        person[:, sampled] = np.arange(self.related_count).reshape(self.copy_count, -1)
        parents = np.array(pedigree.parents)[sampled]
        parent_persons = np.where(parents == NO_PARENT, NO_PARENT, person[:, parents])
        return person[:, pedigree.family[sampled]].ravel(), parent_persons.reshape(-1, 2)

    @property
    def _sampled_relationships(self) -> Floats:
        return self.pedigree.relationships[np.ix_(self.pedigree.sampled, self.pedigree.sampled)]
