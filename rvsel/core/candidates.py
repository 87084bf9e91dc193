"""The candidates of locus fine-mapping: every variant that passes the quality filters, whatever its frequency."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.grouping import expand_ranges
from rvsel.core.lazy import lazy_property
from rvsel.core.variants import Sites, Variants


@dataclass(frozen=True, eq=False, kw_only=True)
class CandidateSites:
    """Consecutive candidates of one contig in one sample set, without genotypes. Arrays have an entry for each."""

    sites: Sites
    alt_is_minor: Bools
    # Equal for variants with the same carriers and doses. It is 0 for a variant above every --max-maf and --max-mac.
    duplicate_key: Ints
    labels: pa.Array | None  # over all regions, sorted and joined by commas; null for none
    regions: pa.Array | None  # the genes or sets that contain the variant, in a mask or not; None for windows

    def __len__(self) -> int:
        return len(self.sites)

    def find_duplicates(self, keys: Ints, start: int, end: int) -> tuple[Ints, Ints]:
        """Return the candidates from `start` to `end` whose `duplicate_key` is among `keys`, and its index there."""
        order, sorted_keys = self._sorted_keys
        key_index, rank = expand_ranges(np.searchsorted(sorted_keys, keys), np.searchsorted(sorted_keys, keys, "right"))
        position = self.sites.position[order[rank]]
        is_inside = (start <= position) & (position <= end)
        return order[rank[is_inside]], key_index[is_inside]

    @lazy_property
    def _sorted_keys(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.duplicate_key)
        return order, self.duplicate_key[order]


class CandidateGenotypes(Protocol):
    """The minor allele doses G of some candidates, samples by variants. A missing call has the variant's mean dose."""

    def multiply_doses(self, vectors: Floats) -> Floats:
        """Return `vectors @ G`, with a relative error of up to 1e-5. `vectors` has a column for each sample."""

    def compute_centered_squares(self, weights: Floats) -> Floats:
        """Return the weighted sum of each variant's squared deviations from its weighted mean, likewise."""

    def find_private_variants(self) -> tuple[Ints, Ints]:
        """Return the indexes of the candidates that only one sample has, and that sample for each."""

    def take_variants(self, indexes: Ints) -> Variants:
        """Return the candidates `indexes`, which ascend, exactly as the filters would for a region."""


@dataclass(frozen=True, eq=False)
class CandidateBlock:
    """Immutable, so that threads and adjacent tiles share it."""

    catalog: CandidateSites
    genotypes: CandidateGenotypes

    def list_private_samples(self, start: int, end: int) -> Ints:
        """Return the only carrier of each private variant from `start` to `end`."""
        position, sample = self._private_variants
        return sample[(start <= position) & (position <= end)]

    @lazy_property
    def _private_variants(self) -> tuple[Ints, Ints]:
        indexes, sample = self.genotypes.find_private_variants()
        return self.catalog.sites.position[indexes], sample
