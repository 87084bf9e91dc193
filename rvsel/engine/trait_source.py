"""The traits of a run as the engine sees them, and the implementation that has the samples."""

from collections.abc import Callable
from typing import Protocol

import pyarrow as pa

from rvsel.core.arrays import Ints
from rvsel.core.lazy import lazy_property
from rvsel.core.parallel import Workers
from rvsel.core.variants import Variants
from rvsel.engine.null_models import FittedTrait, NullModelCache
from rvsel.engine.private_variants import make_sample_tokens
from rvsel.engine.provenance import CohortDescription, describe_cohort
from rvsel.engine.sparsity import LEADING_VARIANT_COUNT, choose_sparsity
from rvsel.store.relatedness import RelatednessSummary

LeadingVariantReader = Callable[[int], list[Variants]]  # see `RegionStream.read_leading_variants`


class TraitSource(Protocol):
    """Only the main thread may call it."""

    @property
    def description(self) -> CohortDescription: ...

    @property
    def max_basis_shape(self) -> tuple[int, int]:
        """The samples and the covariates of the largest design, from which the cost of a conditioned model follows."""

    def get_fitted_traits(self, contig: str, sample_set: int) -> list[FittedTrait]: ...

    def validate_contig(self, contig: str) -> None:
        """Raise `DataError` if a trait cannot be analysed on `contig`."""

    def choose_sparsities(self, read_leading_variants: LeadingVariantReader, workers: Workers) -> list[float | None]:
        """Return the bound of the sparse components for each sample set."""

    def list_sample_ids(self, sample_set: int) -> pa.Array: ...

    def make_sample_tokens(self, sample_set: int, samples: Ints) -> list[int]:
        """Return a number for each of the set's `samples`, by which chunks can count them."""


class CohortTraits:
    """The `TraitSource` of one cohort's genotypes."""

    def __init__(self, null_models: NullModelCache, relatedness: RelatednessSummary | None = None) -> None:
        self._null_models = null_models
        self._relatedness = relatedness
        self._cohort = null_models.cohort

    @lazy_property
    def description(self) -> CohortDescription:
        return describe_cohort(self._cohort, self._null_models.sample_keys, self._relatedness)

    @property
    def max_basis_shape(self) -> tuple[int, int]:
        design = max(self._null_models.designs, key=lambda design: design.basis.size)
        return design.sample_count, design.covariate_count

    def get_fitted_traits(self, contig: str, sample_set: int) -> list[FittedTrait]:
        return self._null_models.get_fitted_traits(contig, sample_set)

    def validate_contig(self, contig: str) -> None:
        self._null_models.validate_contig(contig)

    def choose_sparsities(self, read_leading_variants: LeadingVariantReader, workers: Workers) -> list[float | None]:
        tasks = zip(read_leading_variants(LEADING_VARIANT_COUNT), self._null_models.designs, strict=True)
        return list(workers.map(lambda task: choose_sparsity(*task), tasks))

    def list_sample_ids(self, sample_set: int) -> pa.Array:
        return self._cohort.ids.take(self._cohort.sample_sets[sample_set].members)

    def make_sample_tokens(self, sample_set: int, samples: Ints) -> list[int]:
        sample_sets = self._cohort.sample_sets
        return make_sample_tokens(
            self._null_models.sample_keys, sample_sets[sample_set].members[samples], sample_sets[0]
        )
