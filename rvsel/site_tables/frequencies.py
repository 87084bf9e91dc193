"""The allele frequencies of an outside reference, for --af-file."""

import threading

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Floats, Ints, to_bools, to_floats
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.formatting import format_truncated_list
from rvsel.core.run_counts import Diagnostic
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.site_tables.keys import VariantKeys
from rvsel.site_tables.opening import open_site_file
from rvsel.site_tables.site_file import MAX_PRINTED_COLUMNS, SiteFile
from rvsel.site_tables.table_file import TableFile
from rvsel.site_tables.values import make_value_error, parse_numbers
from rvsel.site_tables.vcf_file import VcfFile

_FREQUENCY_COLUMNS = ("af", "aaf", "alt_freqs", "a1freq", "maf", "freq", "frequency")
# This many rows are retained whatever their frequency, so that a file of rare variants alone is known to match.
_MIN_RETAINED_ROW_COUNT = 1_000_000


class ReferenceFrequencies:
    """Looks up the minor allele frequencies of sites. Several threads may do so at once.

    An indexed VCF is queried for each batch of sites. Any other file is read by the constructor, which retains a hash
    and a frequency for each key of the rows above `min_limit`.

    Parameters
    ----------
    argument
        FILE or FILE:COLUMN.
    min_limit
        The lowest frequency limit of the run.
    contig_naming
        That of the genotypes.
    """

    def __init__(self, argument: str, min_limit: float, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> None:
        self._contig_naming = contig_naming
        self._file, chosen_columns = open_site_file(argument, contig_naming)
        self._column = _choose_column(self._file, chosen_columns)
        self._min_limit = min_limit
        self._lock = threading.Lock()
        self._has_match = False
        self._unmatched_hashes: list[Ints] = []  # of the keys that were looked up before the first match
        is_indexed = isinstance(self._file, VcfFile) and self._file.index is not None
        self._all_rows = None if is_indexed else self._read_rows(None)

    @property
    def has_match(self) -> bool:
        """Whether a retained row matched a site so far."""
        return self._has_match

    def find_frequencies(self, sites: Sites) -> Floats:
        """Return the reference's MAF of each site, or 0 if that is at most `min_limit` or the file lacks the site."""
        keys = VariantKeys(sites.format_names(), sites.id, self._contig_naming)
        with self._lock:
            row_hashes, row_maf = self._all_rows or self._read_rows(keys)
        maf = np.zeros(len(sites))
        key_hashes = _hash_keys(keys.key)
        # Rows with equal keys are in ascending order of MAF, so the last has the maximum.
        row = np.searchsorted(row_hashes, key_hashes, "right") - 1
        matched_keys = np.flatnonzero(row >= 0)
        matched_keys = matched_keys[row_hashes[row[matched_keys]] == key_hashes[matched_keys]]
        np.maximum.at(maf, keys.row[matched_keys], row_maf[row[matched_keys]])
        if len(matched_keys):
            self._has_match = True
        elif len(sites) and not self._has_match:
            self._unmatched_hashes.append(key_hashes)
        return np.where(maf > self._min_limit, maf, 0)

    def summarize_matches(self) -> dict[Diagnostic, list[str]]:
        """Return whether the file has any site that was looked up, as `RunCounts.diagnostics`; empty if none was."""
        if not self._has_match and not self._unmatched_hashes:
            return {}
        is_matched = self._has_match or self._match_omitted_rows()
        return {Diagnostic.MATCHED_REFERENCE if is_matched else Diagnostic.UNMATCHED_REFERENCE: [self._file.path]}

    def _match_omitted_rows(self) -> bool:
        """Return whether a site was looked up that has a row at or below `min_limit`, which need not be retained."""
        if self._all_rows is None:
            return False
        hashes = np.concatenate(self._unmatched_hashes)
        with self._lock:
            key_arrays = (keys for rows in self._file.iterate_rows([self._column], None) for keys in rows.keys)
            return any(np.isin(_hash_keys(keys.drop_null()), hashes).any() for keys in key_arrays)

    def _read_rows(self, variants: VariantKeys | None) -> tuple[Ints, Floats]:
        """Return the ascending hashes of the keys of the rows, and the MAF of each."""
        hash_parts = [EMPTY_INTS]
        maf_parts = [np.zeros(0)]
        row_count = 0
        for rows in self._file.iterate_rows([self._column], variants):
            frequency = to_floats(parse_numbers(self._file, rows, self._column))
            if len(invalid_rows := np.flatnonzero((frequency < 0) | (frequency > 1))):
                raise make_value_error(self._file, rows, self._column, invalid_rows[0], "a frequency from 0 to 1")
            # Rounding makes 1 - 0.99 equal to a limit of 0.01.
            maf = np.where(frequency > 0.5, np.round(1 - frequency, 15), np.nan_to_num(frequency))
            is_retained = (maf > self._min_limit) | (row_count < _MIN_RETAINED_ROW_COUNT)
            row_count += len(maf)
            for keys in rows.keys:
                has_key = is_retained & to_bools(keys.is_valid())
                hash_parts.append(_hash_keys(keys.filter(has_key)))
                maf_parts.append(maf[has_key])
        if variants is None and not row_count:
            raise DataError(f"{self._file.path} has a header but no variant. Check the step that made it.")
        hashes = np.concatenate(hash_parts)
        maf = np.concatenate(maf_parts)
        order = np.lexsort((maf, hashes))
        return hashes[order], maf[order]


def _choose_column(site_file: SiteFile, chosen_columns: list[str]) -> str:
    if isinstance(site_file, TableFile):
        if len(site_file.position_columns) > 1:
            raise DataError(
                f"{site_file.path} has the positions {format_truncated_list(site_file.position_columns)}. "
                f"Choose those of your genome build, as {site_file.path}:{site_file.position_columns[-1]}."
            )
        if not site_file.has_header and not chosen_columns:
            # regenie's layout has an optional third column, which marks singletons.
            if len(site_file.columns) > 2:
                raise DataError(f"{site_file.path} has no header. Add one, such as: chrom pos ref alt af.")
            return site_file.columns[0]
    columns = chosen_columns or [column for column in site_file.columns if column.lower() in _FREQUENCY_COLUMNS]
    if not columns and isinstance(site_file, TableFile):
        columns = site_file.columns
    if len(columns) != 1:
        raise DataError(
            f"Choose one column of frequencies, as {site_file.path}:COLUMN. "
            f"The file has: {format_truncated_list(site_file.columns, MAX_PRINTED_COLUMNS) or 'none'}."
        )
    return columns[0]


def _hash_keys(keys: pa.Array) -> Ints:
    """Return 64-bit hashes, which are valid within this process."""
    return np.fromiter(map(hash, keys.to_pylist()), np.int64, len(keys))
