"""Checksums by which `merge` compares a trait between runs whose samples differ, without any sample's value."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_MIN_SAMPLES_PER_BUCKET = 16  # on average. They share the 8 bits of one checksum of values
_MAX_BUCKET_COUNT = 256
_MIN_COMPARABLE_FRACTION = 0.25
_MIN_HASH_BIN_COUNT = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_WIDTH = np.uint64(32)


@dataclass(frozen=True)
class TraitSketch:
    """The hash of a sample's ID assigns it to a bucket and to a bin. The number of buckets is a power of 2."""

    id_checksums: bytes  # a little-endian uint32 for each bucket
    value_checksums: bytes  # a uint8 for each bucket, of the trait and the covariates
    min_hashes: bytes  # a uint8 for each bin, from the smallest hash in it, or 0 if it is empty

    @classmethod
    def from_hashes(cls, id_hashes: Hashes, value_hashes: Hashes) -> Self:
        """Both arrays have an entry for each sample, in any order."""
        bucket_count = 1 << (max(1, len(id_hashes) // _MIN_SAMPLES_PER_BUCKET).bit_length() - 1)
        bucket_count = min(bucket_count, _MAX_BUCKET_COUNT)
        id_hashes = mix_bits(id_hashes)
        bin_index = (id_hashes % _MIN_HASH_BIN_COUNT).astype(np.int64)
        bucket = bin_index % bucket_count
        id_sums = np.bincount(bucket, id_hashes >> 32, bucket_count)
        value_sums = np.bincount(bucket, mix_bits(id_hashes + value_hashes) >> 56, bucket_count)
        empty_hash = np.iinfo(np.uint64).max
        min_hashes = np.full(_MIN_HASH_BIN_COUNT, empty_hash, np.uint64)
        np.minimum.at(min_hashes, bin_index, id_hashes)
        return cls(
            id_checksums=id_sums.astype(np.uint64).astype("<u4").tobytes(),
            value_checksums=value_sums.astype(np.uint64).astype(np.uint8).tobytes(),
            min_hashes=np.where(min_hashes == empty_hash, 0, 1 + min_hashes % 255).astype(np.uint8).tobytes(),
        )

    def estimate_shared_fraction(self, other: "TraitSketch") -> float:
        """Estimate the fraction of the samples of either sketch that are in both, with a standard error below 0.04."""
        own_hashes = np.frombuffer(self.min_hashes, np.uint8)
        other_hashes = np.frombuffer(other.min_hashes, np.uint8)
        return float(np.mean((own_hashes == other_hashes)[(own_hashes | other_hashes) > 0]))

    def compare_values(self, other: "TraitSketch") -> bool | None:
        """Return whether the buckets with the same samples have the same values, or None if too few are comparable."""
        bucket_count = min(len(self.value_checksums), len(other.value_checksums))
        own_ids, own_values = self._fold_buckets(bucket_count)
        other_ids, other_values = other._fold_buckets(bucket_count)
        is_comparable = own_ids == other_ids
        if (own_values != other_values)[is_comparable].any():
            return False
        return True if is_comparable.mean() >= _MIN_COMPARABLE_FRACTION else None

    def _fold_buckets(self, bucket_count: int) -> tuple[np.ndarray, np.ndarray]:
        ids = np.frombuffer(self.id_checksums, "<u4").reshape(-1, bucket_count)
        values = np.frombuffer(self.value_checksums, np.uint8).reshape(-1, bucket_count)
        return ids.sum(axis=0, dtype=np.uint32), values.sum(axis=0, dtype=np.uint8)

    def to_stored_list(self) -> list[str]:
        return [self.id_checksums.hex(), self.value_checksums.hex(), self.min_hashes.hex()]

    @classmethod
    def from_stored_list(cls, stored: list[str]) -> Self:
        return cls(*map(bytes.fromhex, stored))


def mix_bits(hashes: Hashes) -> Hashes:
    """Return a bijection of `hashes` in which each bit depends on all of theirs. It maps 0 to 0."""
    for _ in range(2):
        hashes = (hashes ^ (hashes >> _HALF_WIDTH)) * _MULTIPLIER
    return hashes ^ (hashes >> _HALF_WIDTH)
