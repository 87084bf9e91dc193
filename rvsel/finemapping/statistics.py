"""What the pass stores of a region or a locus, so that post-processing can fit it without genotypes.

The store keys each array by its field's name, so renaming a field changes the format.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.numerics.covariance import Covariance
from rvsel.selection.bayes.likelihood import VariantEvidence
from rvsel.selection.forward import ForwardSearch


class FitVariants(NamedTuple):
    """The variants of a fit's duplicate groups, by ascending position. Each array has an entry for each."""

    name: pa.Array  # contig:pos:ref:alt
    id: pa.Array
    effect_allele: pa.Array
    labels: pa.Array  # joined by commas; null for none
    regions: pa.Array  # `CandidateSites.regions`
    position: Ints
    maf: Floats
    carrier_count: Ints
    group: Ints
    is_member: Bools  # False for a duplicate from outside the region
    rests_on_outlier: Bools  # whether most carriers have far more private variants than other samples


def take_fit_variants(variants: FitVariants, indexes: Ints) -> FitVariants:
    return FitVariants._make(values.take(indexes) for values in variants)


def join_fit_variants(parts: list[FitVariants]) -> tuple[FitVariants, Ints]:
    """Return the variants of `parts` by position and then by name, and their indexes in the concatenation."""
    joined = FitVariants._make(
        np.concatenate(values) if isinstance(values[0], np.ndarray) else pa.concat_arrays(values)
        for values in zip(*parts, strict=True)
    )
    keys = pa.table({"position": joined.position, "name": joined.name})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)
    return take_fit_variants(joined, order), order


class SelectionStatistics(NamedTuple):
    """What the columns that describe a region's selection need. Each array has an entry for each duplicate group."""

    scores: Floats  # given the signals outside the region
    covariance: Covariance
    weights: Floats  # of SKAT: the root of the sum of the variants' squared weights
    log_p_shrinkage: float  # see `ConditionalTests`
    search: ForwardSearch  # of the forward path; empty for another method
    indicator_scores: Floats


class RegionStatistics(NamedTuple):
    """One region, mask and trait. `evidence` and `covariance` are given all the leads of the stepwise search."""

    variants: FitVariants
    evidence: VariantEvidence
    covariance: Covariance
    effect_scale: float  # converts an effect to the trait's units
    selection: SelectionStatistics


class LocusStatistics(NamedTuple):
    """One trait's linked variants around the tile `start` to `end`. Arrays have an entry for each duplicate group."""

    start: int
    end: int
    candidate_count: int  # of the tile and its flanks
    variants: FitVariants
    evidence: VariantEvidence
    covariance: Covariance
    effect_scale: float
    log_p: Floats  # of the single-variant test
    leads: Ints  # the groups that the stepwise search chose, in its order
    default_pip: Floats  # with equal prior odds for all variants
    default_conditional_score: Floats
