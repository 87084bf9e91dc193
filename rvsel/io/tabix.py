"""Read a .tbi or .csi index, which maps positions to byte ranges of a BGZF file."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.intervals import IntervalSet
from rvsel.errors import DataError
from rvsel.io.bgzf import VIRTUAL_OFFSET_SHIFT, VirtualRange
from rvsel.io.chunked_input import read_bytes
from rvsel.jit import kernel

_TBI_MIN_SHIFT = 14
_TBI_DEPTH = 5
_MIN_SEEK_BYTES = 2**14  # a smaller gap, in compressed bytes, is cheaper to read than to skip


class _IndexChunks(NamedTuple):
    """The chunks of one contig. A chunk is a range of virtual offsets, with the positions that its bin covers."""

    min_position: Ints
    max_position: Ints
    begin: Ints
    end: Ints


def find_index_path(path: str) -> str | None:
    """Return the path of the index of the file `path`: the newer one if there are two, and None if there is none."""
    index_paths = [path + extension for extension in (".csi", ".tbi") if Path(path + extension).is_file()]
    return max(index_paths, key=lambda index_path: Path(index_path).stat().st_mtime, default=None)


class TabixIndex:
    """A parsed .tbi or .csi index.

    Parameters
    ----------
    path, data_path
        The index, and the file that it indexes.
    contig_names
        The name of each contig number, for an index that stores no names.
    rebuild_command
        The command that rebuilds the index, for error messages.
    """

    def __init__(self, path: str, *, data_path: str, contig_names: dict[int, str], rebuild_command: str) -> None:
        self._path = path
        self._data_path = data_path
        self._rebuild_command = rebuild_command
        data = read_bytes(path)
        try:
            chunks_by_contig = _parse_index(data, contig_names)
        except (struct.error, ValueError, KeyError) as error:
            raise self.make_mismatch_error("it cannot be parsed") from error
        self._chunks_by_contig = dict(sorted(chunks_by_contig.items(), key=lambda item: item[1].begin.min()))

    def make_mismatch_error(self, evidence: str) -> DataError:
        return DataError(
            f"The index {self._path} does not match {self._data_path}: {evidence}. "
            f"Rebuild it with '{self._rebuild_command}', or remove it."
        )

    def list_contig_starts(self) -> list[tuple[str, int]]:
        """Return each contig that has records, in file order, with the virtual offset of its first record."""
        return [(contig, int(chunks.begin.min())) for contig, chunks in self._chunks_by_contig.items()]

    def find_end_offset(self) -> int:
        """Return the virtual offset after the last record."""
        return max(int(chunks.end.max()) for chunks in self._chunks_by_contig.values())

    def compute_chunk_sizes(self) -> dict[str, tuple[Ints, Floats]]:
        """Return, by contig, the minimum position and the compressed size in bytes (at least 1) of each chunk."""
        sizes_by_contig = {}
        for contig, chunks in self._chunks_by_contig.items():
            byte_counts = (chunks.end >> VIRTUAL_OFFSET_SHIFT) - (chunks.begin >> VIRTUAL_OFFSET_SHIFT)
            sizes_by_contig[contig] = (chunks.min_position, np.maximum(byte_counts, 1).astype(np.float64))
        return sizes_by_contig

    def find_virtual_ranges(self, intervals: IntervalSet) -> list[VirtualRange]:
        """Return ascending, disjoint ranges that contain every record whose position is in `intervals`."""
        merged: list[VirtualRange] = []
        for contig, chunks in self._chunks_by_contig.items():
            for begin, end in _find_interval_ranges(chunks, *intervals.get_intervals(contig)):
                if merged:
                    gap_bytes = (begin >> VIRTUAL_OFFSET_SHIFT) - (merged[-1][1] >> VIRTUAL_OFFSET_SHIFT)
                    if gap_bytes < _MIN_SEEK_BYTES:
                        begin = merged.pop()[0]
                merged.append((begin, end))
        return merged


def _find_interval_ranges(chunks: _IndexChunks, start: Ints, end: Ints) -> list[VirtualRange]:
    """Return the non-empty ranges that contain the records of the intervals from `start` to `end`.

    The file is sorted, so the records of an interval follow every bin that ends before the interval, and precede
    every bin that starts after it.
    """
    if len(chunks.begin) == 1:  # as for most small contigs
        is_needed = (start <= chunks.max_position) & (chunks.min_position <= np.maximum(end, 1))
        return [(int(chunks.begin[0]), int(chunks.end[0]))] if is_needed.any() else []
    order_by_max = np.argsort(chunks.max_position)
    order_by_min = np.argsort(chunks.min_position)
    lower_bounds = np.maximum.accumulate(np.append(chunks.begin.min(), chunks.end[order_by_max]))
    upper_bounds = np.minimum.accumulate(np.append(chunks.begin[order_by_min], chunks.end.max())[::-1])[::-1]
    range_begin = lower_bounds[np.searchsorted(chunks.max_position[order_by_max], start)]
    range_end = upper_bounds[np.searchsorted(chunks.min_position[order_by_min], np.maximum(end, 1), side="right")]
    has_data = range_begin < range_end
    return list(zip(range_begin[has_data].tolist(), range_end[has_data].tolist(), strict=True))


def _parse_index(data: bytes, contig_names: dict[int, str]) -> dict[str, _IndexChunks]:
    is_csi = data.startswith(b"CSI\1")
    if is_csi:
        min_shift, depth, auxiliary_bytes = struct.unpack_from("<3I", data, 4)
        stored_names = data[44 : 16 + auxiliary_bytes]
        body_offset = 20 + auxiliary_bytes
        (contig_count,) = struct.unpack_from("<I", data, body_offset - 4)
    elif data.startswith(b"TBI\1"):
        contig_count, name_bytes = struct.unpack_from("<I24xI", data, 4)
        min_shift = _TBI_MIN_SHIFT
        depth = _TBI_DEPTH
        body_offset = 36 + name_bytes
        stored_names = data[36:body_offset]
    else:
        raise ValueError("the magic number is neither TBI nor CSI")
    if min_shift + 3 * depth > 62:
        raise ValueError(f"min_shift {min_shift} and depth {depth} give positions above 2**62")
    if stored_names:
        contig_names = dict(enumerate(stored_names.decode().split("\0")))

    words = np.frombuffer(data, "<u4", count=(len(data) - body_offset) // 4, offset=body_offset).astype(np.int64)
    table = np.empty((len(words) // 4, 4), np.int64)
    chunk_count = _fill_chunk_table(words, contig_count, is_csi, table)
    if chunk_count < 0:
        raise ValueError("the list of bins is truncated")
    level_starts = (8 ** np.arange(depth + 2) - 1) // 7
    table = table[:chunk_count]
    table = table[table[:, 1] < level_starts[-1]]  # drops the pseudo-bin, which holds record counts
    if not len(table):
        return {}

    chunks_by_contig = {}
    for contig_table in np.split(table, np.flatnonzero(np.diff(table[:, 0])) + 1):
        contig_number, bin_number, begin, end = contig_table.T
        level = np.searchsorted(level_starts, bin_number, side="right") - 1
        bin_width = 1 << (min_shift + 3 * (depth - level))
        bin_start = (bin_number - level_starts[level]) * bin_width  # 0-based
        contig = contig_names[contig_number[0]]
        chunks_by_contig[contig] = _IndexChunks(bin_start + 1, bin_start + bin_width, begin, end)
    return chunks_by_contig


@kernel
def _fill_chunk_table(words: Ints, contig_count: int, is_csi: bool, table: Ints) -> int:
    """Write a row (contig, bin, begin, end) for each chunk. Return the row count, or -1 if `words` is truncated."""
    cursor = 0
    row = 0
    for contig in range(contig_count):
        if cursor >= len(words):
            return -1
        bin_count = words[cursor]
        cursor += 1
        for _ in range(bin_count):
            chunks_start = cursor + (4 if is_csi else 2)  # the word before it is the bin's chunk count
            if chunks_start > len(words) or chunks_start + 4 * words[chunks_start - 1] > len(words):
                return -1
            bin_number = words[cursor]
            cursor = chunks_start + 4 * words[chunks_start - 1]
            for k in range(chunks_start, cursor, 4):
                table[row, 0] = contig
                table[row, 1] = bin_number
                table[row, 2] = words[k] | words[k + 1] << 32
                table[row, 3] = words[k + 2] | words[k + 3] << 32
                row += 1
        if not is_csi:  # skip the linear index
            if cursor >= len(words):
                return -1
            cursor += 1 + 2 * words[cursor]
    return row
