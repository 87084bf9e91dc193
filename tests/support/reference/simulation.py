"""A dense reference form of the simulator's sparse genotypes."""

import numpy as np


def convert_carriers_to_dense(carriers, sample_count):
    """Return the doses, samples by variants."""
    variant_count = len(carriers.mean_dose)
    doses = np.zeros((sample_count, variant_count))
    for variant in range(variant_count):
        entries = slice(carriers.start[variant], carriers.start[variant + 1])
        doses[carriers.sample[entries], variant] = carriers.dose[entries]
    return doses
