"""Copy the common variants of a .bed file to `PackedRows`, without listing their carriers."""

from pathlib import Path

import numpy as np

from rvsel.core.arrays import Bytes, Ints
from rvsel.core.grouping import mark_run_starts
from rvsel.errors import DataError
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.packed_rows import CODE_LOW_BITS, allocate_hard_call_rows, swap_homozygotes
from rvsel.genotypes.packed_sums import count_hard_calls, make_code_mask
from rvsel.io.compression import translate_os_errors
from rvsel.jit import kernel
from rvsel.jit.simd_bytes import load_word

_MAX_RUN_LENGTH = 28  # so many codes fit in a word that is loaded from the byte of the first


class BedRowPacker:
    """Packs the calls of `samples`, which ascend. The file's rows have `row_bytes`, and follow `header_bytes`."""

    def __init__(self, path: str, header_bytes: int, row_bytes: int, samples: Ints) -> None:
        self._path = path
        self._header_bytes = header_bytes
        self._row_bytes = row_bytes
        self._sample_count = len(samples)
        index = np.arange(len(samples))
        run_starts = np.flatnonzero(mark_run_starts(samples - index, index // _MAX_RUN_LENGTH))
        self._run_start = samples[run_starts].astype(np.int64)
        self._run_length = np.diff(run_starts, append=len(samples))
        self._mask = make_code_mask(np.ones(len(samples), np.bool_))

    def pack_omitted_rows(self, calls: Calls, record: Ints) -> Calls:
        """Return `calls` with its rows that are `is_common` packed. `record` has each row's index in the file."""
        entries = calls.entries
        if not entries.is_common.any():
            return calls
        packed = allocate_hard_call_rows(entries.is_common, self._sample_count)
        counts_alt = entries.counts_alt.copy()
        file_row = np.zeros(self._row_bytes + 8, np.uint8)
        with translate_os_errors(self._path), Path(self._path).open("rb") as file:
            for row in np.flatnonzero(entries.is_common).tolist():
                file.seek(self._header_bytes + int(record[row]) * self._row_bytes)
                if file.readinto(file_row[: self._row_bytes].data) != self._row_bytes:
                    raise DataError(f"{self._path} was truncated at byte {file.tell():,} while it was being read.")
                output = packed.data[packed.start[row] : packed.start[row + 1]]
                counts_alt[row] = _convert_row(file_row, self._run_start, self._run_length, self._mask, output)
        packed_entries = entries._replace(counts_alt=counts_alt, is_common=np.zeros(len(calls), np.bool_))
        return Calls(calls.sites, packed_entries, calls.reason, packed=packed)


@kernel
def _convert_row(file_row: Bytes, run_start: Ints, run_length: Ints, mask: Ints, output: Bytes) -> bool:
    """Write the codes of the runs of consecutive samples to `output`, and return whether they count ALT."""
    words = output.view(np.uint64)
    word = np.uint64(0)
    bit_count = 0
    for run in range(len(run_start)):
        inverted = ~load_word(file_row, run_start[run] >> 2) >> 2 * (run_start[run] & 3)
        run_bits = 2 * run_length[run]
        # Inverted, a missing call has the code 2, and an ALT homozygote 3. These two are exchanged.
        codes = np.uint64((inverted ^ ((inverted >> 1) & CODE_LOW_BITS)) & ((1 << run_bits) - 1))
        used_bits = bit_count & 63
        word |= codes << np.uint64(used_bits)
        words[bit_count >> 6] = word
        bit_count += run_bits
        if used_bits + run_bits >= 64:
            word = codes >> np.uint64(64 - used_bits)
    if bit_count & 63:
        words[bit_count >> 6] = word
    alt_dose, missing_count = count_hard_calls(output, 0, mask)
    counts_alt = alt_dose <= bit_count // 2 - missing_count
    if not counts_alt:
        swap_homozygotes(output)
    return counts_alt
