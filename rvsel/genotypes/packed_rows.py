"""A dense, lossless form for the calls of common variants, whose sparse entries would take more memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Bytes, Floats32, Ints, Ints32
from rvsel.core.carriers import join_offsets
from rvsel.genotypes.sparse_calls import CallEntries
from rvsel.jit import inline, kernel
from rvsel.jit.simd_bytes import to_int64
from rvsel.jit.simd_codes import MISSING_CODE

CODES_PER_WORD = 32
HARD_CALL_BITS = 2
CODE_LOW_BITS = 0x5555555555555555
DEFAULT_PLOIDY = 3  # in `PackedRows.level_ploidy`: that of the sample
ENTRY_BYTES = 8  # of a sparse entry
_MAX_LEVEL_COUNT = 2**16
_HASH_BITS = 17


class PackedRows(NamedTuple):
    """Row j has the bytes `start[j]:start[j + 1]` of `data`: none if it is sparse, or else a code for each sample.

    Hard calls of default ploidy have two-bit codes: the dose, or `MISSING_CODE`. Other rows have codes of 8 or 16 bits,
    which index their levels `level_start[j]:level_start[j + 1]`. A row is padded to a multiple of `CODES_PER_WORD`
    codes. It counts the allele with the lower total dose, or ALT for a tie, so every format gives the same doses.
    """

    start: Ints
    data: Bytes
    level_start: Ints
    level_dose: Floats32
    level_ploidy: Bytes  # 0 for a missing call, whose dose is 0

    def mark_packed(self) -> Bools:
        return np.diff(self.start) > 0

    def slice_rows(self, first: int, stop: int) -> "PackedRows":
        start = self.start[first : stop + 1]
        level_start = self.level_start[first : stop + 1]
        levels = slice(level_start[0], level_start[-1])
        return PackedRows(
            start=start - start[0],
            data=self.data[start[0] : start[-1]],
            level_start=level_start - level_start[0],
            level_dose=self.level_dose[levels],
            level_ploidy=self.level_ploidy[levels],
        )


def allocate_hard_call_rows(is_packed: Bools, sample_count: int) -> PackedRows:
    """Return zeroed two-bit rows where `is_packed`."""
    start = np.append(0, np.cumsum(is_packed)) * (-(-sample_count // CODES_PER_WORD) * 8)
    return PackedRows(
        start=start,
        data=np.zeros(start[-1], np.uint8),
        level_start=np.zeros_like(start),
        level_dose=np.zeros(0, np.float32),
        level_ploidy=np.zeros(0, np.uint8),
    )


def join_packed_rows(parts: Sequence[PackedRows]) -> PackedRows:
    start, data, level_start, level_dose, level_ploidy = zip(*parts, strict=True)
    return PackedRows(
        start=join_offsets(start),
        data=np.concatenate(data),
        level_start=join_offsets(level_start),
        level_dose=np.concatenate(level_dose),
        level_ploidy=np.concatenate(level_ploidy),
    )


@inline
def pad_sample_count(sample_count: int) -> int:
    return (sample_count + CODES_PER_WORD - 1) // CODES_PER_WORD * CODES_PER_WORD


@inline
def get_code_bits(packed: PackedRows, row: int, sample_count: int) -> int:
    """Return the width of the codes of `row`, or 0 if it is sparse."""
    return 8 * (packed.start[row + 1] - packed.start[row]) // pad_sample_count(sample_count)


@inline
def read_level_code(data: Bytes, offset: int, code_bits: int, sample: int) -> int:
    """Return the code of `sample` in the row of 8-bit or 16-bit codes at the byte `offset`."""
    if code_bits == 8:
        return to_int64(data[np.uint64(offset + sample)])
    return to_int64(data[np.uint64(offset + 2 * sample)]) | to_int64(data[np.uint64(offset + 2 * sample + 1)]) << 8


@kernel
def swap_homozygotes(row_bytes: Bytes) -> None:
    """Make a row of two-bit codes count the other allele."""
    words = row_bytes.view(np.int64)
    for k in range(len(words)):
        words[k] ^= (~words[k] & CODE_LOW_BITS) << 1


@kernel
def _encode_hard_calls(entries: CallEntries, row: int, sample_count: int, needs_flip: bool) -> Bytes:
    row_bytes = np.zeros(pad_sample_count(sample_count) // 4, np.uint8)
    for entry in range(np.uint64(entries.start[row]), np.uint64(entries.start[row + 1])):
        sample = to_int64(entries.sample[entry])
        code = np.int64(entries.dose[entry]) + MISSING_CODE * (entries.ploidy[entry] == 0)
        row_bytes[np.uint64(sample >> 2)] |= code << 2 * (sample & 3)
    if needs_flip:
        swap_homozygotes(row_bytes)
    return row_bytes


@kernel
def _encode_levels(
    entries: CallEntries, row: int, default_ploidy: Bytes, needs_flip: bool
) -> tuple[Bytes, Floats32, Bytes]:
    """Return the bytes of `row`, and the doses and ploidies of its levels. All are empty if it has too many levels."""
    codes = np.zeros(pad_sample_count(len(default_ploidy)), np.uint16)
    level_dose = np.empty(_MAX_LEVEL_COUNT, np.float32)
    level_ploidy = np.empty(_MAX_LEVEL_COUNT, np.uint8)
    level_dose[0] = 2 * needs_flip  # of the samples without an entry
    level_ploidy[0] = DEFAULT_PLOIDY
    level_count = 1
    hash_table = np.zeros(1 << _HASH_BITS, np.uint16)  # open addressing; 0 is an empty slot
    for entry in range(entries.start[row], entries.start[row + 1]):
        sample = entries.sample[entry]
        ploidy = to_int64(entries.ploidy[entry])
        dose = np.float32(2) - entries.dose[entry] if needs_flip and ploidy else entries.dose[entry]
        if ploidy and ploidy == default_ploidy[sample]:
            ploidy = DEFAULT_PLOIDY
        slot = (np.int64(dose * 2**22) * 0x9E3779B1 >> 15) & (len(hash_table) - 1)
        while hash_table[slot] and (level_dose[hash_table[slot]] != dose or level_ploidy[hash_table[slot]] != ploidy):
            slot = (slot + 1) & (len(hash_table) - 1)
        if not hash_table[slot]:
            if level_count == _MAX_LEVEL_COUNT:
                return level_ploidy[:0], level_dose[:0], level_ploidy[:0]
            hash_table[slot] = level_count
            level_dose[level_count] = dose
            level_ploidy[level_count] = ploidy
            level_count += 1
        codes[sample] = hash_table[slot]
    row_bytes = codes.astype(np.uint8) if level_count <= 2**8 else codes.view(np.uint8)
    return row_bytes, level_dose[:level_count].copy(), level_ploidy[:level_count].copy()


@kernel
def _summarize_row(entries: CallEntries, row: int, default_ploidy: Bytes) -> tuple[float, int, int, bool]:
    """Return the total dose, the numbers of missing calls and of doses of 2, and whether two-bit codes suffice."""
    dose_sum = 0.0
    missing_count = 0
    homozygote_count = 0
    irregular_count = 0
    for entry in range(np.uint64(entries.start[row]), np.uint64(entries.start[row + 1])):
        dose = entries.dose[entry]
        ploidy = entries.ploidy[entry]
        dose_sum += dose
        missing_count += ploidy == 0
        homozygote_count += dose == 2
        has_other_ploidy = (ploidy != 0) & (ploidy != default_ploidy[np.uint32(entries.sample[entry])])
        irregular_count += has_other_ploidy | ((dose != 0) & (dose != 1) & (dose != 2))
    return dose_sum, missing_count, homozygote_count, irregular_count == 0


def pack_row(entries: CallEntries, row: int, default_ploidy: Bytes, min_mac: float) -> tuple[PackedRows, bool] | None:
    """Return `row` packed, and whether it counts ALT. Return None if it should stay sparse.

    That is if its total minor dose is at most `min_mac`, or if it has dosages whose entries take less memory.
    `default_ploidy` has a value for each sample.
    """
    sample_count = len(default_ploidy)
    dose_sum, missing_count, homozygote_count, has_hard_calls = _summarize_row(entries, row, default_ploidy)
    other_dose_sum = 2 * (sample_count - missing_count) - dose_sum
    if min(dose_sum, other_dose_sum) <= min_mac:
        return None
    counts_alt = bool(entries.counts_alt[row])
    needs_flip = dose_sum > other_dose_sum or (dose_sum == other_dose_sum and not counts_alt)
    if has_hard_calls:
        data = _encode_hard_calls(entries, row, sample_count, needs_flip)
        level_dose = np.zeros(0, np.float32)
        level_ploidy = np.zeros(0, np.uint8)
    else:
        data, level_dose, level_ploidy = _encode_levels(entries, row, default_ploidy, needs_flip)
        entry_count = sample_count - homozygote_count if needs_flip else entries.start[row + 1] - entries.start[row]
        if not 0 < len(data) < ENTRY_BYTES * entry_count:
            return None
    packed = PackedRows(np.array([0, len(data)]), data, np.array([0, len(level_dose)]), level_dose, level_ploidy)
    return packed, counts_alt != needs_flip


@kernel
def _decode_row(
    packed: PackedRows, row: int, default_ploidy: Bytes, sample: Ints32, dose: Floats32, ploidy: Bytes
) -> int:
    """Write the entries of the packed `row`, and return their number. The outputs have room for every sample."""
    code_bits = get_code_bits(packed, row, len(default_ploidy))
    offset = packed.start[row]
    end = 0
    for k in range(len(default_ploidy)):
        if code_bits == HARD_CALL_BITS:
            code = (to_int64(packed.data[np.uint64(offset + (k >> 2))]) >> 2 * (k & 3)) & 3
            call_dose = np.float32(code * (code != MISSING_CODE))
            call_ploidy = DEFAULT_PLOIDY * (code != MISSING_CODE)
        else:
            level = packed.level_start[row] + read_level_code(packed.data, offset, code_bits, k)
            call_dose = packed.level_dose[level]
            call_ploidy = to_int64(packed.level_ploidy[level])
        entry = np.uint64(end)
        sample[entry] = k
        dose[entry] = call_dose
        ploidy[entry] = to_int64(default_ploidy[k]) if call_ploidy == DEFAULT_PLOIDY else call_ploidy
        end += (call_dose != 0) | (call_ploidy != DEFAULT_PLOIDY)
    return end


def unpack_row(packed: PackedRows, row: int, default_ploidy: Bytes, counts_alt: bool) -> CallEntries:
    """The inverse of `pack_row`."""
    sample = np.empty(len(default_ploidy), np.int32)
    dose = np.empty(len(default_ploidy), np.float32)
    ploidy = np.empty(len(default_ploidy), np.uint8)
    end = _decode_row(packed, row, default_ploidy, sample, dose, ploidy)
    return CallEntries(
        start=np.array([0, end]),
        sample=sample[:end],
        dose=dose[:end],
        ploidy=ploidy[:end],
        counts_alt=np.array([counts_alt]),
        is_common=np.zeros(1, np.bool_),
    )
