"""Match the rows of a covariance file with those of its score file, and make the blocks of an archive.

Covariances are keyed by position alone. Both files follow the genotype file, so the alleles of one position are
matched by their order, which their variances must confirm.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.contigs import fold_contig
from rvsel.core.grouping import compute_offsets, mark_run_starts
from rvsel.errors import DataError
from rvsel.score_files.archive import EncodedBlock, encode_block
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.score_files.raremetal_covariances import CovarianceRows, read_covariance_tiles
from rvsel.score_files.raremetal_header import ORIGINAL_FILES_REMEDY, FileHeader, make_line_error
from rvsel.score_files.raremetal_scores import CASE_COLUMNS, NullFit, read_scores
from rvsel.score_files.tables import VARIANT_FIELDS, VARIANTS_TABLE, Pairs, make_pair_tables, name_trait_table

log = logging.getLogger(__name__)

_DUPLICATE_TOLERANCE = 1e-4  # of a correlation and of a z-score; the files have six significant digits
_POSITION_REMEDY = "Give the files of one run, or remove every row of this position from the score file."


def convert_file_pair(
    score_header: FileHeader, covariance_header: FileHeader, fit: NullFit, sample_set: int
) -> Iterator[EncodedBlock]:
    """Yield a VARIANTS block and a FLANKS block for each tile, in the order of the files."""
    if covariance_header.trait_summary not in (None, score_header.trait_summary) and score_header.trait_summary:
        raise DataError(
            f"The headers of {score_header.path} and {covariance_header.path} describe different traits. "
            f"{ORIGINAL_FILES_REMEDY}"
        )
    tiles_by_contig = itertools.groupby(read_covariance_tiles(covariance_header), itemgetter(0))
    unused_count = 0
    for contig, score_blocks in itertools.groupby(read_scores(score_header, fit), itemgetter(0)):
        converter = _ContigConverter(score_header, covariance_header, fit, contig, map(itemgetter(1), score_blocks))
        for tile_contig, tiles in tiles_by_contig:
            is_same_contig = fold_contig(tile_contig) == fold_contig(contig)
            for _, tile in tiles:
                blocks = converter.convert_tile(tile, sample_set) if is_same_contig else []
                unused_count += len(tile.position) - (blocks[0].block.row_count if blocks else 0)
                yield from blocks
            if is_same_contig:
                break
        converter.require_exhausted()
    unused_count += sum(len(tile.position) for _, tiles in tiles_by_contig for _, tile in tiles)
    if unused_count:
        log.warning(
            f"{unused_count:,} variants of {covariance_header.path} are left out, because {score_header.path} has no "
            "score or no minor allele for them."
        )


class _ContigConverter:
    """Holds the score rows from the start of the current tile to the end of its window."""

    def __init__(
        self,
        score_header: FileHeader,
        covariance_header: FileHeader,
        fit: NullFit,
        contig: str,
        score_blocks: Iterator[pa.Table],
    ) -> None:
        self._score_path = score_header.path
        self._covariance_path = covariance_header.path
        self._fit = fit
        self._contig = contig
        self._score_blocks = score_blocks
        self._pending = next(score_blocks)

    def convert_tile(self, tile: CovarianceRows, sample_set: int) -> list[EncodedBlock]:
        """Return the VARIANTS block and the FLANKS block, or nothing if the tile has no usable variant."""
        window = self._read_window(int(tile.partner_position.max()))
        tile_row_count = int(np.searchsorted(window["position"].to_numpy(), tile.position[-1], "right"))
        self._require_covariance_rows(window.slice(0, tile_row_count), tile.position)
        first, second, value = self._match_entries(window, tile)
        window = _merge_duplicate_keys(window, first, second, value)
        self._pending = pa.concat_tables([window.slice(tile_row_count), self._pending.slice(len(window))])

        key = window["key"].to_numpy()
        order = np.flatnonzero(_get_flags(window, "is_polymorphic"))
        order = order[np.argsort(key[order], kind="stable")]
        variants = window.take(order[order < tile_row_count])
        if not len(variants):
            return []
        if (repeats := np.flatnonzero(~mark_run_starts(variants["key"].to_numpy()))).size:
            raise self._make_score_error(variants, repeats[0], f"occurs twice. {_POSITION_REMEDY}")
        start = variants["position"][0].as_py()
        end = variants["position"][-1].as_py()
        block = Block(
            name="",
            kind=BlockKind.VARIANTS,
            sample_set=sample_set,
            contig=self._contig,
            start=start,
            end=end,
            row_count=len(variants),
        )
        flank_block = replace(
            block,
            kind=BlockKind.FLANKS,
            end=int(tile.partner_position.max()),
            row_count=len(order),
            tile_start=start,
            tile_end=end,
        )
        return [
            encode_block(block, _make_variant_tables(variants, self._fit)),
            encode_block(flank_block, make_pair_tables(_make_pairs(key, order, first, second, value))),
        ]

    def require_exhausted(self) -> None:
        """Raise `DataError` if a variant follows the last row of the covariance file."""
        for table in itertools.chain([self._pending], self._score_blocks):
            self._require_covariance_rows(table, np.zeros(0, np.int64))

    def _read_window(self, end: int) -> pa.Table:
        while not len(self._pending) or self._pending["position"][-1].as_py() <= end:
            table = next(self._score_blocks, None)
            if table is None:
                break
            self._pending = pa.concat_tables([self._pending, table])
        row_count = int(np.searchsorted(self._pending["position"].to_numpy(), end, "right"))
        return self._pending.slice(0, row_count).combine_chunks()

    def _require_covariance_rows(self, variants: pa.Table, covariance_positions: Ints) -> None:
        is_absent = _get_flags(variants, "is_polymorphic")
        is_absent &= ~np.isin(variants["position"].to_numpy(), covariance_positions)
        if is_absent.any():
            problem = f"has no row in {self._covariance_path}, which may be truncated. {ORIGINAL_FILES_REMEDY}"
            raise self._make_score_error(variants, int(np.argmax(is_absent)), problem)

    def _match_entries(self, window: pa.Table, tile: CovarianceRows) -> tuple[Ints, Ints, Floats]:
        """Return the two rows of `window` and the minor alleles' covariance, for each pair of polymorphic variants."""
        entry_row = np.repeat(np.arange(len(tile.position)), tile.entry_count)
        first_entry = compute_offsets(tile.entry_count)[:-1]
        second = self._index_partners(window, tile, entry_row, first_entry)
        first = second[first_entry][entry_row]
        is_usable = np.append(_get_flags(window, "is_polymorphic"), False)  # the index -1 stands for no score
        entries = np.flatnonzero(is_usable[first] & is_usable[second])
        first = first[entries]
        second = second[entries]
        file_scale = self._fit.sample_count * self._fit.variance_scale
        sign = np.where(_get_flags(window, "alt_is_minor"), 1, -1)
        value = tile.value[entries] * file_scale * sign[first] * sign[second]

        variance = window["variance"].to_numpy()
        tolerance = window["variance_tolerance"].to_numpy()
        is_diagonal = first == second
        is_valid = np.abs(value) <= np.sqrt((variance + tolerance)[first] * (variance + tolerance)[second])
        is_valid &= ~is_diagonal | (value >= (variance - tolerance)[first])
        if not is_valid.all():
            index = int(np.argmin(is_valid))
            line_numbers = window["line_number"].to_numpy()[[first[index], second[index]]]
            lines = " and ".join(f"line {number}" for number in np.unique(line_numbers))
            raise make_line_error(
                self._covariance_path,
                tile.line_number[entry_row[entries[index]]],
                f"the covariance {tile.value[entries[index]]:g} contradicts SQRT_V_STAT in {lines} of "
                f"{self._score_path}. {ORIGINAL_FILES_REMEDY} Do not reorder the alleles of a position.",
            )
        bound = np.sqrt(variance[first] * variance[second])
        return first[~is_diagonal], second[~is_diagonal], np.clip(value, -bound, bound)[~is_diagonal]

    def _index_partners(self, window: pa.Table, tile: CovarianceRows, entry_row: Ints, first_entry: Ints) -> Ints:
        """Return the row of `window` of each entry's partner, or -1 if its position has no score."""
        # A run is the entries of one row and position. The first run of a row lacks the alleles of earlier rows.
        is_run_start = mark_run_starts(entry_row, tile.partner_position)
        run_start = np.flatnonzero(is_run_start)
        entry_run = np.cumsum(is_run_start) - 1
        own_run = entry_run[first_entry]
        first_allele_row, allele_count = _find_positions(tile.position, tile.position)
        skipped_count = np.zeros(len(run_start), np.int64)
        skipped_count[own_run] = np.arange(len(own_run)) - first_allele_row
        listed_count = skipped_count + np.diff(run_start, append=len(entry_row))
        first_row, scored_count = _find_positions(window["position"].to_numpy(), tile.partner_position[run_start])
        # Each allele needs a row of its own, besides its entries in earlier rows.
        listed_count[own_run] = np.where(allele_count == scored_count[own_run], listed_count[own_run], allele_count)
        if (mismatches := np.flatnonzero((scored_count > 0) & (scored_count != listed_count))).size:
            run = mismatches[0]
            problem = (
                f"cannot be matched with its covariances: the position has {scored_count[run]} scores, but "
                f"{listed_count[run]} variants at line {tile.line_number[entry_row[run_start[run]]]} of "
                f"{self._covariance_path}. {_POSITION_REMEDY}"
            )
            raise self._make_score_error(window, first_row[run], problem)
        partner = (first_row + skipped_count - run_start)[entry_run] + np.arange(len(entry_row))
        return np.where(scored_count[entry_run] > 0, partner, -1)

    def _make_score_error(self, variants: pa.Table, row: int, problem: str) -> DataError:
        variant = variants.slice(row, 1).to_pylist()[0]
        name = f"{self._contig}:{variant['position']}:{variant['ref']}:{variant['alt']}"
        return make_line_error(self._score_path, variant["line_number"], f"{name} {problem}")


def _find_positions(sorted_positions: Ints, positions: Ints) -> tuple[Ints, Ints]:
    """Return the first index and the count of each of `positions` in `sorted_positions`."""
    first_index = np.searchsorted(sorted_positions, positions)
    return first_index, np.searchsorted(sorted_positions, positions, "right") - first_index


def _get_flags(table: pa.Table, name: str) -> Bools:
    return table[name].to_numpy().copy()


def _merge_duplicate_keys(window: pa.Table, first: Ints, second: Ints, value: Floats) -> pa.Table:
    """Give a variant the `duplicate_key` of the first one with which it has correlation 1, equal counts and score."""
    deviation = np.sqrt(window["variance"].to_numpy())
    is_correlated = value >= (1 - _DUPLICATE_TOLERANCE) * deviation[first] * deviation[second]
    first = first[is_correlated]
    second = second[is_correlated]
    score = window["score"].to_numpy()
    is_duplicate = np.abs(score[first] - score[second]) <= _DUPLICATE_TOLERANCE * deviation[first]
    for name in ("mac", "carrier_count", "missing_count"):
        counts = window[name].to_numpy()
        is_duplicate &= counts[first] == counts[second]
    duplicates, first_pairs = np.unique(second[is_duplicate], return_index=True)
    keys = window["duplicate_key"].to_numpy().copy()
    for duplicate, original in zip(duplicates, first[is_duplicate][first_pairs], strict=True):
        keys[duplicate] = keys[original]
    return window.set_column(window.schema.get_field_index("duplicate_key"), "duplicate_key", pa.array(keys))


def _make_pairs(key: Ints, order: Ints, first: Ints, second: Ints, value: Floats) -> Pairs:
    """Return the pairs among the rows `order` of `key`."""
    rank = np.zeros(len(key), np.int64)
    rank[order] = np.arange(len(order))
    row = np.minimum(rank[first], rank[second])
    partner = np.maximum(rank[first], rank[second])
    entries = np.argsort(row * len(order) + partner, kind="stable")
    start = compute_offsets(np.bincount(row, minlength=len(order)))
    return Pairs(key[order], start, partner[entries].astype(np.int32), value[entries].astype(np.float32))


def _make_variant_tables(variants: pa.Table, fit: NullFit) -> dict[str, pa.Table]:
    columns = {name: variants[name] for name in ("position", "id", "ref", "alt")}
    columns |= {name: variants[name].to_numpy().astype(VARIANT_FIELDS[name]) for name in VARIANT_FIELDS.names or ()}
    trait_names = [name for name in ("score", *CASE_COLUMNS) if name in variants.column_names]
    trait_columns = {name: variants[name].to_numpy() for name in trait_names}
    if fit.case_count is not None:
        trait_columns["variance"] = variants["variance"].to_numpy() * fit.mean_variance
    trait_table = pa.table({name: values.astype(np.float32) for name, values in trait_columns.items()})
    return {VARIANTS_TABLE: pa.table(columns), name_trait_table(0): trait_table}
