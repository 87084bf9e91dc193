"""Describe variants for a stored fit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints
from rvsel.core.variants import Sites, Variants
from rvsel.engine.window import Annotations
from rvsel.finemapping.statistics import FitVariants, take_fit_variants
from rvsel.numerics.covariance import Covariance
from rvsel.scores.statistics import VariantSummary


def get_effect_alleles(sites: Sites, alt_is_minor: Bools) -> pa.Array:
    return pc.if_else(pa.array(alt_is_minor), sites.alt, sites.ref)


def locate_groups(summary: VariantSummary) -> Ints:
    """Return for each variant the index of its duplicate group among the candidates, or -1 if it is not one."""
    candidate_of_variant = np.full(len(summary), -1)
    candidate_of_variant[summary.candidate_indexes] = np.arange(len(summary.candidate_indexes))
    return candidate_of_variant[summary.first_duplicate]


def describe_variants(
    variants: Variants, summary: VariantSummary, annotations: Annotations, rests_on_outlier: Bools
) -> FitVariants:
    """Return those of `variants` that belong to a candidate of `summary`. All arguments have an entry for each."""
    group = locate_groups(summary)
    described = FitVariants(
        name=variants.sites.format_names(),
        id=variants.sites.id,
        effect_allele=get_effect_alleles(variants.sites, variants.alt_is_minor),
        labels=annotations.labels,
        regions=annotations.regions,
        position=variants.sites.position,
        maf=variants.maf,
        carrier_count=summary.carrier_counts,
        group=group,
        is_member=np.ones(len(variants), bool),
        rests_on_outlier=rests_on_outlier,
    )
    return take_fit_variants(described, np.flatnonzero(group >= 0)) if (group < 0).any() else described


def rotate_low_rank(covariance: Covariance) -> Covariance:
    """Return the same matrix with a triangular factor, which does not list the covariates of singleton carriers."""
    factor = np.linalg.qr(covariance.low_rank.T).R.T
    return covariance._replace(low_rank=np.ascontiguousarray(factor * np.where(np.diag(factor) < 0, -1, 1)))
