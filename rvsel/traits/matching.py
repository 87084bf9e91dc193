"""Join a table's rows to the genotyped samples by ID."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints
from rvsel.core.samples import Samples
from rvsel.errors import DataError

log = logging.getLogger(__name__)

NO_ROW = -1
_MIN_MATCHED_FRACTION = 0.9
_EXAMPLE_COUNT = 3


class _IdJoin:
    """The keys of the genotyped samples and of a table's rows, encoded so that equal keys have equal codes."""

    def __init__(self, sample_keys: pa.Array, row_keys: pa.Array) -> None:
        self.sample_keys = sample_keys
        self.row_keys = row_keys
        keys = sample_keys if sample_keys.equals(row_keys) else pa.concat_arrays([sample_keys, row_keys])
        codes = keys.dictionary_encode().indices.to_numpy()
        self.sample_codes = codes[: len(sample_keys)]
        self.row_codes = codes[len(codes) - len(row_keys) :]
        self.sample_counts = np.bincount(self.sample_codes, minlength=len(codes))  # by code
        self.row_counts = np.bincount(self.row_codes, minlength=len(codes))  # by code
        self.matched_count = np.count_nonzero(self.sample_counts * self.row_counts)

    def find_rows(self) -> Ints:
        row_of_code = np.full(len(self.row_counts), NO_ROW)
        row_of_code[self.row_codes] = np.arange(len(self.row_codes))
        return row_of_code[self.sample_codes]


@dataclass(frozen=True)
class SampleMatcher:
    """Matches IDs with the genotyped `samples`, in the key format that matches the most."""

    samples: Samples
    allow_unmatched: bool
    full_ids: pa.Array | None = None  # each sample's FID_IID from the trait table, if the genotypes have no FID

    def is_sample_id(self, text: str) -> bool:
        return pc.index(self.samples.iid, text).as_py() >= 0

    def find_rows(self, ids: Samples) -> Ints:
        """Return each genotyped sample's row in `ids`, or `NO_ROW`. Raise `DataError` if an ID repeats."""
        join = self._find_best_join(ids)
        _reject_duplicates(ids.path, join.row_keys, join.row_counts[join.row_codes])
        self._check_join(join, ids)
        return join.find_rows()

    def match_rows(self, ids: Samples) -> Ints:
        """Return what `find_rows` does, without its checks. A repeated ID gets its last row."""
        return max(self._make_joins(ids), key=lambda join: join.matched_count).find_rows()

    def mark_listed(self, ids: Samples) -> Bools:
        """Return whether each genotyped sample is in `ids`, which may repeat."""
        join = self._find_best_join(ids)
        self._check_join(join, ids)
        entry_count = np.count_nonzero(join.row_counts)
        if unmatched_count := entry_count - join.matched_count:
            log.warning("%d of the %d entries of %s match no genotyped sample.", unmatched_count, entry_count, ids.path)
        return join.find_rows() != NO_ROW

    def require_distinct(self, ids: Samples, rows: Ints) -> None:
        """Raise `DataError` if two analysed samples, whose rows in `ids` are `rows`, have the same row."""
        is_shared = np.bincount(rows, minlength=len(ids)) > 1
        if is_shared.any():
            raise DataError(
                f"{self.samples.path} has several samples for the IDs {_format_examples(ids.iid, is_shared)} of "
                f"{ids.path}. Give --remove a list of all but one of each, with the header '#FID IID SID'."
            )

    def _make_joins(self, ids: Samples) -> list[_IdJoin]:
        joins: list[_IdJoin] = []
        for sample_keys, row_keys in self._generate_keys(ids):
            if self.samples.sid is not None and ids.sid is not None:
                sample_keys = join_ids(sample_keys, self.samples.sid, "\t")
                row_keys = join_ids(row_keys, ids.sid, "\t")
            joins.append(_IdJoin(sample_keys.cast(pa.string()), row_keys))
            if joins[-1].matched_count == min(len(self.samples), len(ids)):
                break
        return joins

    def _find_best_join(self, ids: Samples) -> _IdJoin:
        joins = self._make_joins(ids)
        best_join = max(joins, key=lambda join: join.matched_count)
        both_have_fids = self.samples.fid is not None and ids.fid is not None
        if both_have_fids and 0 < joins[0].matched_count < best_join.matched_count:
            message = "%d samples have another FID in %s than in %s. They are matched by IID alone."
            log.warning(message, best_join.matched_count - joins[0].matched_count, ids.path, self.samples.path)
        return best_join

    def _generate_keys(self, ids: Samples) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Yield (sample keys, row keys) in each format, in order of preference.

        PLINK's exports and regenie join the FID and the IID with `_`, and substitute the IID or 0 for a missing FID.
        """
        samples = self.samples
        if samples.fid is not None and ids.fid is not None:
            yield join_ids(samples.fid, samples.iid, "\t"), join_ids(ids.fid, ids.iid, "\t")
        yield samples.iid, ids.iid
        if ids.fid is not None:
            yield samples.iid, join_ids(ids.fid, ids.iid)
        if samples.fid is not None:
            yield join_ids(samples.fid, samples.iid), ids.iid
        if self.full_ids is not None:
            yield self.full_ids, ids.iid
        yield join_ids(samples.iid, samples.iid), ids.iid
        yield join_ids("0", samples.iid), ids.iid
        yield samples.iid, join_ids(ids.iid, ids.iid)
        yield samples.iid, join_ids("0", ids.iid)

    def _check_join(self, join: _IdJoin, ids: Samples) -> None:
        if self.samples.sid is None:  # otherwise a row applies to all samples of an individual: see `require_distinct`
            _reject_duplicates(self.samples.path, join.sample_keys, join.sample_counts[join.sample_codes])
        max_matched_count = min(int(np.count_nonzero(join.sample_counts)), int(np.count_nonzero(join.row_counts)))
        if join.matched_count >= _MIN_MATCHED_FRACTION * max_matched_count:
            return
        problem = (
            f"Only {join.matched_count:,} of the {len(ids):,} IDs in {ids.path} match the {len(self.samples):,} "
            f"samples of {self.samples.path}."
        )
        if self.allow_unmatched:
            log.warning(problem)
            return
        row_examples = _format_examples(join.row_keys, join.sample_counts[join.row_codes] == 0)
        sample_examples = _format_examples(join.sample_keys, join.row_counts[join.sample_codes] == 0)
        raise DataError(
            f"{problem} Unmatched in the first: {row_examples}. Unmatched in the second: {sample_examples}. "
            "Use identical IDs, in a column named IID, or give --allow-unmatched to continue."
        )


def join_ids(fid: pa.Array | str, iid: pa.Array, separator: str = "_") -> pa.Array:
    return pc.binary_join_element_wise(pc.cast(fid, pa.string()), iid.cast(pa.string()), separator)


def _reject_duplicates(path: str, keys: pa.Array, occurrence_counts: Ints) -> None:
    is_duplicate = occurrence_counts > 1
    if is_duplicate.any():
        examples = _format_examples(keys, is_duplicate)
        raise DataError(f"{path} repeats sample IDs: {examples}. Keep one entry for each sample.")


def _format_examples(keys: pa.Array, is_example: Bools) -> str:
    examples = keys.filter(is_example).unique()[:_EXAMPLE_COUNT].to_pylist()
    return ", ".join(repr(key.replace("\t", " ")) for key in examples)
