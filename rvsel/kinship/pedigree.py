"""The expected relatedness of the samples, from the parents that a .fam or .psam names."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rvsel.core.arrays import Ints, encode_dictionary, to_bools, to_ints
from rvsel.core.grouping import find_equal_pairs
from rvsel.core.relatedness import Relatedness
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.kinship.pairs import build_relatedness
from rvsel.traits.matching import join_ids

_UNKNOWN = -1
_UNKNOWN_LABELS = pa.array(["0", "0.0", "-9", ".", "na", "nan", "none"])
# On the GRM's scale. The result has the fifth degree (second cousins), and the recursion has the eighth.
_MIN_RESULT_VALUE = 0.03
_MIN_INTERMEDIATE_VALUE = 2.0**-8
_MAX_ENTRY_COUNT = 10**8
_REMEDY = "Correct its PAT and MAT columns, or give --kinship a file or 'none'."


def compute_pedigree_relatedness(samples: Samples, analysed: Ints) -> Relatedness | None:
    """Return the relatedness of the samples with the indexes `analysed`, or None if no sample has a known parent.

    A parent need not be genotyped or analysed. One who has no line of their own is a founder.
    """
    individual, parents = _index_individuals(samples)
    if (parents == _UNKNOWN).all():
        return None
    # Only the individuals who have or are a parent enter the matrix, ordered by generation.
    generation = _assign_generations(parents, samples.path)
    members = np.union1d(np.flatnonzero(generation), parents[parents != _UNKNOWN])
    members = members[np.argsort(generation[members], kind="stable")]
    row_of_individual = np.full(len(parents) + 1, _UNKNOWN)  # the last entry is that of `_UNKNOWN`
    row_of_individual[members] = np.arange(len(members))
    matrix = _build_matrix(row_of_individual[parents[members]], np.bincount(generation[members]), samples.path)

    upper = sparse.triu(matrix, format="coo")
    is_close = upper.data >= _MIN_RESULT_VALUE
    # With plink2's source IDs, an individual may have several samples.
    sample_rows = row_of_individual[individual[analysed]]
    entries, first = find_equal_pairs(upper.row[is_close], sample_rows)
    pairs, second = find_equal_pairs(upper.col[is_close][entries], sample_rows)
    return build_relatedness(first[pairs], second, upper.data[is_close][entries[pairs]], len(analysed))


def _index_individuals(samples: Samples) -> tuple[Ints, Ints]:
    """Return the individual of each sample, and the two parents of each individual, with shape (individuals, 2).

    As in PLINK, a parent's ID is looked up in the child's family. If every FID is the IID, there are no families.
    """
    assert samples.parents is not None
    has_families = samples.fid is not None and not samples.fid.equals(samples.iid)
    family = samples.fid if has_families else ""
    keys = [join_ids(family, ids, "\t") for ids in (samples.iid, *samples.parents)]
    codes, distinct_keys = encode_dictionary(pa.concat_arrays(keys))
    individual, *parent_codes = codes.reshape(3, -1)
    parents = np.full((len(distinct_keys), 2), _UNKNOWN)
    for column, (ids, parent) in enumerate(zip(samples.parents, parent_codes, strict=True)):
        is_unknown = to_bools(pc.is_in(pc.utf8_lower(ids), _UNKNOWN_LABELS.cast(ids.type)))
        is_known = ~is_unknown & (to_ints(pc.binary_length(ids)) > 0) & (parent != individual)
        parents[individual[is_known], column] = parent[is_known]
    return individual, parents


def _assign_generations(parents: Ints, path: str) -> Ints:
    """Return 0 for a founder, and for any other individual 1 more than the later generation of the parents."""
    generation = np.zeros(len(parents), np.int64)
    is_assigned = np.append((parents == _UNKNOWN).all(axis=1), True)  # the last entry is that of `_UNKNOWN`
    pending = np.flatnonzero(~is_assigned)
    current_generation = 0
    while len(pending):
        is_ready = is_assigned[parents[pending]].all(axis=1)
        if not is_ready.any():
            raise DataError(f"The pedigree of {path} has a sample that is its own ancestor. {_REMEDY}")
        current_generation += 1
        generation[pending[is_ready]] = current_generation
        is_assigned[pending[is_ready]] = True
        pending = pending[~is_ready]
    return generation


def _build_matrix(parents: Ints, generation_sizes: Ints, path: str) -> sparse.csr_array:
    """Return the numerator relationship matrix, by the tabular method. Individuals are ordered by generation."""
    matrix = sparse.eye_array(generation_sizes[0], format="csr")
    for size in generation_sizes[1:]:
        earlier_count = matrix.shape[0]
        child_parents = parents[earlier_count : earlier_count + size]
        child, column = np.nonzero(child_parents != _UNKNOWN)
        parent = child_parents[child, column]
        transmission = sparse.csr_array((np.full(len(child), 0.5), (child, parent)), shape=(size, earlier_count))
        # The mean of two parents' rows has at least half of their entries, and likewise for the columns.
        _require_sparse(np.diff(matrix.indptr)[parent].sum() // 2, path)
        with_earlier = transmission @ matrix
        _require_sparse(np.bincount(parent, minlength=earlier_count)[with_earlier.indices].sum() // 4, path)
        within = with_earlier @ transmission.T
        inbreeding = np.zeros(size)
        has_both = (child_parents != _UNKNOWN).all(axis=1)
        if has_both.any():
            inbreeding[has_both] = matrix[child_parents[has_both, 0], child_parents[has_both, 1]] / 2
        within = within + sparse.diags_array(1 + inbreeding - within.diagonal())
        matrix = sparse.block_array([[matrix, with_earlier.T], [with_earlier, within]], format="csr")
        matrix.data[matrix.data < _MIN_INTERMEDIATE_VALUE] = 0
        matrix.eliminate_zeros()
    return matrix


def _require_sparse(min_entry_count: int, path: str) -> None:
    if 4 * min_entry_count > _MAX_ENTRY_COUNT:
        raise DataError(f"The pedigree of {path} relates too many pairs of samples for a sparse matrix. {_REMEDY}")
