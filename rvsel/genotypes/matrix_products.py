"""Products of genotypes with many vectors at once, as an export's LD needs."""

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints
from rvsel.core.carriers import Carriers
from rvsel.genotypes.packed_rows import PackedRows, pad_sample_count
from rvsel.genotypes.packed_sums import CHUNK_SIZE, decode_deviations
from rvsel.jit import kernel

MIN_MATRIX_VECTORS = 32  # with fewer, a loop over the vectors is as fast
_ROWS_PER_PRODUCT = 512


def multiply_deviation_matrix(
    packed: PackedRows, rows: Ints, mean_dose: Floats, members: Ints, sample_count: int, vectors: Floats
) -> Floats:
    """Return the result of `multiply_deviations` for a power of 1."""
    padded_vectors = np.zeros((len(vectors), pad_sample_count(sample_count)), np.float32)
    padded_vectors[:, members if len(members) < sample_count else slice(sample_count)] = vectors
    products = np.zeros((len(vectors), len(rows)))
    for first_row in range(0, len(rows), _ROWS_PER_PRODUCT):
        part = slice(first_row, first_row + _ROWS_PER_PRODUCT)
        for first in range(0, padded_vectors.shape[1], CHUNK_SIZE):
            chunk = padded_vectors[:, first : first + CHUNK_SIZE]
            deviations = _decode_rows(packed, rows[part], mean_dose[part], sample_count, first, chunk.shape[1])
            products[:, part] += chunk @ deviations.T
    return products


def multiply_carrier_matrix(carriers: Carriers, vectors: Floats) -> Floats:
    """Return `vectors @ G`."""
    return _multiply_columns(carriers, np.ascontiguousarray(vectors.T, np.float32)).T


@kernel
def _decode_rows(
    packed: PackedRows, rows: Ints, mean_dose: Floats, sample_count: int, first: int, size: int
) -> Floats32:
    deviations = np.empty((len(rows), size), np.float32)
    for j, row in enumerate(rows):
        decode_deviations(packed, row, sample_count, first, size, np.float32(mean_dose[j]), deviations[j])
    return deviations


@kernel
def _multiply_columns(carriers: Carriers, columns: Floats32) -> Floats:
    products = np.zeros((len(carriers.mean_dose), columns.shape[1]))
    for j, mean_dose in enumerate(carriers.mean_dose):
        for entry in range(carriers.start[j], carriers.start[j + 1]):
            dose = np.float64(carriers.dose[entry])
            sample = np.uint32(carriers.sample[entry])
            for v in range(columns.shape[1]):
                products[j, v] += dose * columns[sample, v]
        for entry in range(carriers.missing_start[j], carriers.missing_start[j + 1]):
            sample = np.uint32(carriers.missing_sample[entry])
            for v in range(columns.shape[1]):
                products[j, v] += mean_dose * columns[sample, v]
    return products
