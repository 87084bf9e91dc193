"""The samples, positions and fields to read from a genotype source."""

import functools
import math
from dataclasses import dataclass

from rvsel.core.arrays import Bytes, Ints
from rvsel.core.intervals import IntervalSet
from rvsel.core.spans import Span

_ROUNDING_MARGIN = 0.001
_MIN_PACKED_MAF = 0.02  # below it, the sparse entries of hard calls take less memory than two bits for each sample


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `GenotypeSource.read`.

    Attributes
    ----------
    samples
        Ascending indexes into the file's samples.
    sex
        The sex code of each of `samples`, or None if unknown.
    spans
        The positions to read, or None for all. Spans may overlap, and may be in any order.
    annotation_field
        The INFO field whose text is returned in `Sites.annotation`.
    max_maf, min_member_count
        A reader may omit the calls of a variant whose MAF exceeds `max_maf` in every subset of `samples` that has at
        least `min_member_count` members.
    max_sparse_maf
        With `packs_common_variants`, a variant above it is packed even if it is within `max_maf`.
    packs_common_variants
        If True, no calls are omitted, and the variants above `packed_mac_threshold` come in `Calls.packed`.
    """

    samples: Ints
    sex: Bytes | None = None
    spans: tuple[Span, ...] | None = None
    annotation_field: str | None = None
    max_maf: float = 0.5
    min_member_count: int = 0
    max_sparse_maf: float = 0.5
    packs_common_variants: bool = False

    @functools.cached_property
    def intervals(self) -> IntervalSet:
        return IntervalSet(self.spans)

    @property
    def common_mac_threshold(self) -> float:
        """The MAC among diploid `samples` above which a variant is common in every such subset, and may be omitted."""
        if self.packs_common_variants:
            return math.inf
        non_member_allele_count = 2 * (len(self.samples) - self.min_member_count)
        return non_member_allele_count + 2 * self.min_member_count * self.max_maf + _ROUNDING_MARGIN

    @property
    def packed_mac_threshold(self) -> float:
        """The total minor dose among `samples` above which a variant is packed."""
        return 2 * len(self.samples) * max(min(self.max_maf, self.max_sparse_maf), _MIN_PACKED_MAF) + _ROUNDING_MARGIN
