"""Read the files of --kinship, and match their samples with the genotyped ones."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.formatting import format_truncated_list
from rvsel.core.relatedness import Relatedness
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.kinship.entries import KinshipEntries
from rvsel.kinship.matrix_files import read_gcta_matrix, read_saige_matrix
from rvsel.kinship.pairs import build_relatedness, join_relatedness
from rvsel.kinship.table_files import read_pair_table
from rvsel.traits.matching import NO_ROW, SampleMatcher

_MATRIX_NAME_PATTERN = re.compile(r"(.*)\.(grm\.sp|mtx)(\.gz|\.zst)?")
_MATRIX_READERS = {"grm.sp": read_gcta_matrix, "mtx": read_saige_matrix}
_EXAMPLE_COUNT = 3


def read_kinship_files(paths: Sequence[str], samples: Samples, analysed: Ints, allow_unmatched: bool) -> Relatedness:
    """Return the relatedness of the analysed samples. A sample that no file lists is unrelated.

    Parameters
    ----------
    paths
        GCTA's .grm.sp, SAIGE's .mtx, or under any other name a table of pairs. The first to list a pair has priority.
    samples, analysed
        The genotyped samples, and the indexes of those that the result refers to.
    allow_unmatched
        Whether to accept a file that lists none of `samples`.
    """
    parts = []
    for path in paths:
        entries = _read_entries(path)
        entries.validate_values()
        index = _match_ids(entries.ids, samples, analysed, allow_unmatched)
        parts.append(build_relatedness(index[entries.first], index[entries.second], entries.value, len(analysed)))
    return join_relatedness(parts)


def _read_entries(path: str) -> KinshipEntries:
    if match := _MATRIX_NAME_PATTERN.fullmatch(path):
        return _MATRIX_READERS[match[2]](path, match[1])
    if path.endswith(".grm.bin"):
        raise DataError(f"{path} is a dense matrix. Convert it with GCTA's --make-bK-sparse, and give the .grm.sp.")
    if not Path(path).exists():
        for suffix in ("grm.sp", "mtx", "kin0"):
            if Path(f"{path}.{suffix}").exists():
                raise DataError(f"{path} is a prefix, and --kinship takes a file. Give {path}.{suffix}.")
    return read_pair_table(path)


def _match_ids(ids: Samples, samples: Samples, analysed: Ints, allow_unmatched: bool) -> Ints:
    """Return the index in `analysed` of each of `ids`, or -1.

    One table often serves all subsets of a biobank, so a low fraction of matches is only a warning.
    """
    index = np.full(len(ids), -1)
    if not len(ids):
        return index
    matcher = SampleMatcher(samples, allow_unmatched=True)
    if not allow_unmatched and (matcher.match_rows(ids) == NO_ROW).all():
        file_examples, sample_examples = (
            format_truncated_list(map(repr, listed.iid[:_EXAMPLE_COUNT].to_pylist())) for listed in (ids, samples)
        )
        raise DataError(
            f"None of the IDs in {ids.path} ({file_examples}) is among the samples of {samples.path} "
            f"({sample_examples}). Use identical IDs, or give --allow-unmatched if no sample has a relative."
        )
    rows = matcher.find_rows(ids)[analysed]
    is_listed = rows != NO_ROW
    matcher.require_distinct(ids, rows[is_listed])
    index[rows[is_listed]] = np.flatnonzero(is_listed)
    return index
