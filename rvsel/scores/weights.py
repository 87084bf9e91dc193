"""Weights of variants, as functions of the minor allele frequency."""

import numpy as np

from rvsel.core.arrays import Floats


def compute_beta_weights(maf: Floats) -> Floats:
    """Return the Beta(1, 25) density."""
    return 25 * (1 - maf) ** 24


def compute_madsen_browning_weights(maf: Floats) -> Floats:
    return 1 / np.sqrt(maf * (1 - maf))
