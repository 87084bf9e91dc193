"""Samples with far more private variants than the others, as contaminated or badly sequenced samples have."""

import hashlib

import numpy as np

from rvsel.core.arrays import Bools, Ints
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, take_carriers
from rvsel.core.grouping import sum_rows
from rvsel.core.variants import Variants
from rvsel.traits.cohort import SampleSet

# An outlier has more than the first number of private variants in a window, and more than the second number times as
# many as the reference sample. That is the one ranked at this fraction of the samples, and at least at this rank.
_MIN_OUTLIER_COUNT = 10
_MIN_OUTLIER_RATIO = 5
_REFERENCE_FRACTION = 0.01
_MIN_REFERENCE_RANK = 5


def find_outlier_samples(private_samples: Ints, sample_count: int) -> Ints:
    """`private_samples` has the only carrier of each of a window's private variants."""
    if len(private_samples) <= _MIN_OUTLIER_COUNT:
        return private_samples[:0]
    samples, counts = np.unique(private_samples, return_counts=True)
    rank = max(int(_REFERENCE_FRACTION * sample_count), _MIN_REFERENCE_RANK)
    reference_count = np.sort(counts)[-1 - rank] if len(counts) > rank else 0
    return samples[counts > max(_MIN_OUTLIER_COUNT, _MIN_OUTLIER_RATIO * reference_count)]


def mark_outlier_variants(variants: Variants, members: Ints, outlier_samples: Ints) -> Bools:
    """Return for each of the variants `members` whether at least half of its carriers are among `outlier_samples`."""
    if variants.pooled is not None:
        return variants.pooled.rests_on_outlier[members]
    if len(outlier_samples) == 0:
        return np.zeros(len(members), bool)
    carriers = take_carriers(variants.carriers, members)
    is_carrier = carriers.dose > CARRIER_DOSE_THRESHOLD
    outlier_counts = sum_rows(is_carrier & np.isin(carriers.sample, outlier_samples), carriers.start)
    return 2 * outlier_counts >= np.maximum(sum_rows(is_carrier, carriers.start), 1)


def make_sample_tokens(sample_keys: Ints, samples: Ints, sample_set: SampleSet) -> list[int]:
    """Return a number for each of `samples`, by which chunks can count them.

    To compute it takes the first trait's value in every sample of `sample_set`, so the IDs alone do not reveal it.
    """
    secret = sample_set.traits[0].values[np.argsort(sample_keys[sample_set.members])].tobytes()
    salt = hashlib.blake2b(secret).digest()
    digests = (hashlib.blake2b(key.tobytes(), key=salt, digest_size=6).digest() for key in sample_keys[samples])
    return [int.from_bytes(digest) for digest in digests]
