"""Small cohorts of known relatedness, with unlinked variants on 22 contigs."""

import numpy as np

from tests.support.genotype_writers import Panel

CONTIG_COUNT = 22
# The members of each family of `draw_families`.
FAMILY_SIZE = 4
FAMILY_KINSHIP = {(0, 1): 0.25, (0, 2): 0.25, (1, 2): 0.25, (0, 3): 0.125, (1, 3): 0.25, (2, 3): 0.125}


def draw_frequencies(rng, variant_count):
    """Return allele frequencies from 0.002 to 0.3, uniform on the log scale."""
    return np.exp(rng.uniform(np.log(0.002), np.log(0.3), variant_count))


def draw_unrelated(rng, frequencies, sample_count):
    return draw_gametes(rng, 2 * frequencies, sample_count) + draw_gametes(rng, 2 * frequencies, sample_count)


def draw_gametes(rng, doses, sample_count):
    return (rng.random((sample_count, doses.shape[-1])) < doses / 2).astype(float)


def draw_children(rng, fathers, mothers, sample_count):
    return draw_gametes(rng, fathers, sample_count) + draw_gametes(rng, mothers, sample_count)


def draw_families(rng, frequencies, family_count):
    """Return the doses of consecutive families of a mother, two children and a child of the first child."""
    mothers, fathers, partners = (draw_unrelated(rng, frequencies, family_count) for _ in range(3))
    children = [draw_children(rng, fathers, mothers, family_count) for _ in range(2)]
    grandchildren = draw_children(rng, partners, children[0], family_count)
    return np.stack([mothers, *children, grandchildren], axis=1).reshape(-1, len(frequencies))


def list_family_pairs(family_count):
    """Return the kinship by pair of the first `family_count` families."""
    return {
        (FAMILY_SIZE * family + first, FAMILY_SIZE * family + second): kinship
        for family in range(family_count)
        for (first, second), kinship in FAMILY_KINSHIP.items()
    }


def make_genome_panel(doses):
    variant_count = doses.shape[1]
    return Panel(doses, contig=[str(1 + j * CONTIG_COUNT // variant_count) for j in range(variant_count)])
