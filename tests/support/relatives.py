"""Small cohorts of relatives as dense arrays, and their null models."""

import numpy as np

from rvsel.core.relatedness import Relatedness
from rvsel.core.trait_type import TraitType
from rvsel.engine.null_models import fit_null_model
from rvsel.models.design import make_design
from rvsel.models.kinship_blocks import make_kinship_blocks
from rvsel.settings.run import Model
from rvsel.simulation.survival import convert_to_exposure, draw_events
from rvsel.traits.cohort import Trait


def make_sibships(family_count, size, relationship=0.5):
    """Return the dense relationship matrix of `family_count` families of `size`."""
    return np.kron(np.eye(family_count), relationship + (1 - relationship) * np.eye(size))


def convert_to_relatedness(matrix):
    first, second = np.nonzero(np.triu(matrix, 1))
    return Relatedness(first, second, matrix[first, second], np.diag(matrix).copy())


def draw_liabilities(rng, matrix, heritability=0.6):
    return np.linalg.cholesky(heritability * matrix + (1 - heritability) * np.eye(len(matrix))) @ rng.normal(
        size=len(matrix)
    )


def make_trait(liability, trait_type, case_fraction=0.2):
    if trait_type is TraitType.SURVIVAL:
        event_count = round(case_fraction * len(liability))
        exposure = convert_to_exposure(liability)
        status, follow_up = draw_events(np.random.default_rng(0), np.zeros(len(liability)), exposure, event_count)
        return Trait("trait", status, trait_type, follow_up=follow_up)
    if trait_type is TraitType.BINARY:
        return Trait("trait", (liability > np.quantile(liability, 1 - case_fraction)).astype(float), trait_type)
    return Trait("trait", liability, trait_type)


def make_covariates(sample_count):
    return np.column_stack([np.ones(sample_count), np.random.default_rng(9).normal(size=(sample_count, 2))])


def fit_model(trait, matrix, *, covariates=None, sample_key=None, prediction=None, **settings):
    """`matrix` is the dense relationship matrix, or None to ignore relatives."""
    sample_count = len(trait.values)
    sample_key = np.arange(sample_count) if sample_key is None else sample_key
    design = make_design(make_covariates(sample_count) if covariates is None else covariates, sample_key)
    blocks = None if matrix is None else make_kinship_blocks(convert_to_relatedness(matrix), sample_key)
    return fit_null_model(trait, design, Model(**settings), prediction, blocks)
