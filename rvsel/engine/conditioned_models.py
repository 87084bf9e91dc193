"""Scorers with some variants as further covariates. Adjacent tiles and batches need the same ones."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rvsel.core.variants import Variants
from rvsel.scores.scorer import Scorer

_CACHED_VALUE_COUNT = 20_000_000  # in the bases of all cached models
_TYPICAL_LEAD_COUNT = 30  # where many models are needed
_MIN_CACHED_MODEL_COUNT = 3
_MAX_CACHED_MODEL_COUNT = 256


@dataclass(frozen=True, order=True)
class Lead:
    """A variant to condition on. Two are equal if they have the same position and name."""

    position: int
    name: str
    variant: Variants = field(compare=False)

    @classmethod
    def from_variants(cls, variants: Variants, index: int) -> Self:
        variant = variants.take(np.array([index]))
        return cls(int(variant.sites.position[0]), variant.sites.format_names()[0].as_py(), variant)


class ConditionedModels:
    """A bounded cache, which any thread may use. The counts are those of the largest design that it extends."""

    def __init__(self, sample_count: int, covariate_count: int) -> None:
        value_count = sample_count * (covariate_count + _TYPICAL_LEAD_COUNT)
        size = min(max(_CACHED_VALUE_COUNT // value_count, _MIN_CACHED_MODEL_COUNT), _MAX_CACHED_MODEL_COUNT)
        self._add_leads = functools.lru_cache(size)(_add_leads)

    def get_scorer(self, scorer: Scorer, leads: Iterable[Lead]) -> Scorer:
        """The result does not depend on the order of `leads`."""
        sorted_leads = tuple(sorted(set(leads)))
        return self._add_leads(scorer, sorted_leads) if sorted_leads else scorer


def _add_leads(scorer: Scorer, leads: tuple[Lead, ...]) -> Scorer:
    return scorer.add_leads([lead.variant for lead in leads])
