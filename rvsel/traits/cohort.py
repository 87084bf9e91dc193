"""The traits of a run, aligned with the genotyped samples."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Bytes, Floats, Ints
from rvsel.core.follow_up import FollowUp
from rvsel.core.trait_type import TraitType
from rvsel.errors import DataError
from rvsel.traits.loco import LocoPredictions

_BLOCK_ROW_COUNT = 4096  # rows of a design matrix that are transposed together, within the CPU cache


@dataclass(frozen=True)
class Trait:
    name: str
    values: Floats  # one for each member of its sample set; unless quantitative, 1 for a case or an event and else 0
    type: TraitType
    predictions: LocoPredictions | None = None  # from regenie's step 1
    follow_up: FollowUp | None = None  # of a time-to-event trait

    @property
    def case_count(self) -> int | None:
        """The number of cases or events, or None for a quantitative trait."""
        return None if self.type is TraitType.QUANTITATIVE else int(self.values.sum())

    @property
    def columns(self) -> tuple[Floats, ...]:
        """All of the trait's data, each with an entry for each member."""
        return (self.values, *(self.follow_up or ()))


@dataclass(frozen=True)
class SampleSet:
    """Traits that are observed in exactly the same samples."""

    members: Ints  # ascending indexes into `Cohort.samples`
    covariate_columns: tuple[Floats | Bools, ...]  # over all of `Cohort.samples`, so that the sets need no copies
    covariate_names: tuple[str, ...]
    traits: tuple[Trait, ...]

    @property
    def covariates(self) -> Floats:
        """The full-rank design matrix, of shape (members, columns), with the intercept first. It is not cached."""
        design = np.empty((len(self.members), len(self.covariate_columns)))
        for start in range(0, len(design), _BLOCK_ROW_COUNT):
            rows = slice(start, start + _BLOCK_ROW_COUNT)
            design[rows] = np.stack([column[self.members[rows]] for column in self.covariate_columns]).T
        return design


@dataclass(frozen=True)
class Cohort:
    """The samples that are analysed for at least one trait."""

    samples: Ints  # ascending indexes into the genotype file
    ids: pa.Array  # of `samples`, from the trait table: the IID, or FID_IID if IIDs repeat
    sex: Bytes | None  # of `samples`
    sample_sets: tuple[SampleSet, ...]
    trait_names: tuple[str, ...]  # in the requested order
    sample_counts: dict[str, int]  # "genotyped", "analysed", and a count for each exclusion reason
    skipped_traits: dict[str, str] = field(default_factory=dict)  # by name, why a requested trait cannot be fitted

    def separate_traits(self) -> "Cohort":
        """Return the cohort with a sample set for each trait."""
        sample_sets = (
            replace(sample_set, traits=(trait,)) for sample_set in self.sample_sets for trait in sample_set.traits
        )
        return replace(self, sample_sets=tuple(sample_sets))

    def skip_traits(self, reasons: dict[str, str]) -> "Cohort":
        """Return the cohort without the traits that are keys of `reasons`. Raise `DataError` if none remains."""
        skipped_traits = self.skipped_traits | reasons
        trait_names = tuple(name for name in self.trait_names if name not in reasons)
        require_fitted_trait(len(trait_names), skipped_traits)
        sample_sets = (
            replace(sample_set, traits=tuple(trait for trait in sample_set.traits if trait.name not in reasons))
            for sample_set in self.sample_sets
        )
        return replace(
            self,
            sample_sets=tuple(sample_set for sample_set in sample_sets if sample_set.traits),
            trait_names=trait_names,
            skipped_traits=skipped_traits,
        )


def require_fitted_trait(remaining_count: int, skipped_traits: dict[str, str]) -> None:
    """Raise `DataError` with the first reason in `skipped_traits` if no trait remains."""
    if not remaining_count:
        prefix = f"None of the {len(skipped_traits):,} traits can be analysed. " if len(skipped_traits) > 1 else ""
        raise DataError(prefix + next(iter(skipped_traits.values())))
