"""The genotypes of a batch's candidates in one sample set: sparse for rare variants, and packed for common ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import EMPTY_INTS, Bools, Floats, Ints
from rvsel.core.candidates import CandidateGenotypes
from rvsel.core.carrier_hashes import hash_carriers
from rvsel.core.carriers import Carriers
from rvsel.core.variants import Variants, join_variants
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.filters import AlleleCounts, FilterResult, VariantFilter, build_variants, count_alleles
from rvsel.genotypes.matrix_products import MIN_MATRIX_VECTORS, multiply_carrier_matrix, multiply_deviation_matrix
from rvsel.genotypes.packed_rows import PackedRows
from rvsel.genotypes.packed_sums import multiply_deviations
from rvsel.jit import kernel


class FilteredCandidates(NamedTuple):
    rows: Ints  # in the calls
    duplicate_key: Ints
    alt_is_minor: Bools
    genotypes: CandidateGenotypes


@dataclass(frozen=True, eq=False)
class _SparseGenotypes:
    variants: Variants

    def multiply_doses(self, vectors: Floats) -> Floats:
        if len(vectors) >= MIN_MATRIX_VECTORS:
            return multiply_carrier_matrix(self.variants.carriers, vectors)
        return _multiply_carriers(self.variants.carriers, np.require(vectors, np.float64, ["C", "W"]), 1)

    def compute_centered_squares(self, weights: Floats) -> Floats:
        vectors = np.require(weights, np.float64, ["C", "W"])[None]
        sums, squares = (_multiply_carriers(self.variants.carriers, vectors, power)[0] for power in (1, 2))
        return squares - sums**2 / weights.sum()

    def find_private_variants(self) -> tuple[Ints, Ints]:
        carriers = self.variants.carriers
        indexes = np.flatnonzero(np.diff(carriers.start) == 1)
        return indexes, carriers.sample[carriers.start[indexes]].astype(np.int64)

    def take_variants(self, indexes: Ints) -> Variants:
        return self.variants.take(indexes)


@dataclass(frozen=True, eq=False, kw_only=True)
class _PackedGenotypes:
    """The `rows` of `calls`, whose packed rows all sample sets share."""

    calls: Calls
    packed: PackedRows
    rows: Ints
    members: Ints
    mean_dose: Floats  # of the counted allele
    sign: Floats  # 1 if the counted allele is minor among the members, or else -1

    def multiply_doses(self, vectors: Floats) -> Floats:
        mean_minor_dose = 1 + self.sign * (self.mean_dose - 1)
        return self.sign * self._multiply_deviations(vectors, 1) + np.outer(vectors.sum(axis=1), mean_minor_dose)

    def compute_centered_squares(self, weights: Floats) -> Floats:
        sums, squares = (self._multiply_deviations(weights[None], power)[0] for power in (1, 2))
        return squares - sums**2 / weights.sum()

    def find_private_variants(self) -> tuple[Ints, Ints]:
        return EMPTY_INTS, EMPTY_INTS

    def take_variants(self, indexes: Ints) -> Variants:
        calls = self.calls.unpack_rows(self.rows[indexes])
        return build_variants(calls, count_alleles(calls, self.members), np.arange(len(calls)))

    def _multiply_deviations(self, vectors: Floats, power: int) -> Floats:
        if len(vectors) >= MIN_MATRIX_VECTORS and power == 1:
            return multiply_deviation_matrix(
                self.packed, self.rows, self.mean_dose, self.members, self.calls.sample_count, vectors
            )
        return multiply_deviations(
            self.packed,
            rows=self.rows,
            mean_dose=self.mean_dose,
            members=self.members,
            sample_count=self.calls.sample_count,
            vectors=np.require(vectors, np.float64, ["C", "W"]),
            power=power,
        )


class _InterleavedGenotypes:
    """The union of `parts`, ordered by their `rows_by_part`."""

    def __init__(self, parts: list[CandidateGenotypes], rows_by_part: list[Ints]) -> None:
        self._parts = parts
        self._offsets = np.cumsum([0, *map(len, rows_by_part)])
        self._order = np.argsort(np.concatenate(rows_by_part), kind="stable")  # indexes the concatenated parts

    def multiply_doses(self, vectors: Floats) -> Floats:
        return np.hstack([part.multiply_doses(vectors) for part in self._parts]).take(self._order, axis=1)

    def compute_centered_squares(self, weights: Floats) -> Floats:
        return np.concatenate([part.compute_centered_squares(weights) for part in self._parts])[self._order]

    def find_private_variants(self) -> tuple[Ints, Ints]:
        indexes_by_part, samples_by_part = zip(*(part.find_private_variants() for part in self._parts), strict=True)
        indexes = np.concatenate(
            [indexes + offset for indexes, offset in zip(indexes_by_part, self._offsets, strict=False)]
        )
        return np.argsort(self._order)[indexes], np.concatenate(samples_by_part)

    def take_variants(self, indexes: Ints) -> Variants:
        selected, rank = np.unique(self._order[indexes], return_inverse=True)
        selected_by_part = np.split(selected, np.searchsorted(selected, self._offsets[1:-1]))
        taken = [
            part.take_variants(part_selected - offset)
            for part, part_selected, offset in zip(self._parts, selected_by_part, self._offsets, strict=False)
            if len(part_selected) or not offset
        ]
        return join_variants(taken).take(rank)


def filter_with_candidates(
    variant_filter: VariantFilter, calls: Calls, members: Ints | None, packed_maf: float = 0.5
) -> tuple[FilterResult, FilteredCandidates]:
    """Return the result of `VariantFilter.filter_calls`, and the candidates, which share its variants.

    A candidate above `packed_maf` is not shared, and so stays packed.
    """
    counts = count_alleles(calls, members)
    result = variant_filter.filter_counted_calls(calls, counts)
    is_candidate = variant_filter.mark_candidates(calls, counts)
    is_above_packed_maf = counts.maf > packed_maf
    is_common = variant_filter.mark_common(counts) | is_above_packed_maf
    shared = np.flatnonzero(~is_above_packed_maf[result.passed_rows])
    is_remaining = is_candidate.copy()
    is_remaining[result.passed_rows[shared]] = False
    is_packed = is_remaining & is_common & calls.mark_packed()
    shared_variants = result.variants if len(shared) == len(result.variants) else result.variants.take(shared)
    sparse_parts = [(result.passed_rows[shared], shared_variants)]
    if len(other_rows := np.flatnonzero(is_remaining & ~is_packed)):
        sparse_parts.append((other_rows, build_variants(calls, counts, other_rows)))

    duplicate_key = np.zeros(len(calls), np.int64)
    parts: list[CandidateGenotypes] = []
    rows_by_part = []
    for rows, variants in sparse_parts:
        duplicate_key[rows] = hash_carriers(variants.carriers)
        parts.append(_SparseGenotypes(variants))
        rows_by_part.append(rows)
    duplicate_key[is_remaining & is_common] = 0  # also if sparse, so that no result depends on which rows are packed
    if calls.packed is not None and is_packed.any():
        rows_by_part.append(np.flatnonzero(is_packed))
        parts.append(_make_packed_genotypes(calls, calls.packed, counts, rows_by_part[-1]))
    genotypes = parts[0] if len(parts) == 1 else _InterleavedGenotypes(parts, rows_by_part)
    return result, FilteredCandidates(
        np.flatnonzero(is_candidate), duplicate_key[is_candidate], counts.alt_is_minor[is_candidate], genotypes
    )


def _make_packed_genotypes(calls: Calls, packed: PackedRows, counts: AlleleCounts, rows: Ints) -> _PackedGenotypes:
    called_count = len(counts.members) - counts.totals.missing_count[rows]
    return _PackedGenotypes(
        calls=calls.drop_entries(),
        packed=packed,
        rows=rows,
        members=counts.members,
        mean_dose=counts.totals.dose_sum[rows] / called_count,
        sign=np.where(counts.alt_is_minor[rows] == calls.entries.counts_alt[rows], 1.0, -1.0),
    )


@kernel
def _multiply_carriers(carriers: Carriers, vectors: Floats, power: int) -> Floats:
    """Return `vectors @ G ** power`, for a `power` of 1 or 2."""
    products = np.empty((len(vectors), len(carriers.mean_dose)))
    for v in range(len(vectors)):
        vector = vectors[v]
        for j, mean_dose in enumerate(carriers.mean_dose):
            product = 0.0
            for entry in range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1])):
                dose = np.float64(carriers.dose[entry])
                product += (dose if power == 1 else dose * dose) * vector[np.uint32(carriers.sample[entry])]
            missing_sum = 0.0
            for entry in range(np.uint64(carriers.missing_start[j]), np.uint64(carriers.missing_start[j + 1])):
                missing_sum += vector[np.uint32(carriers.missing_sample[entry])]
            products[v, j] = product + missing_sum * (mean_dose if power == 1 else mean_dose * mean_dose)
    return products
