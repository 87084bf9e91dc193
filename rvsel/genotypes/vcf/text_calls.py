"""Scan the calls of VCF text. After a call without an entry, exact repeats of it are skipped 64 bytes at a time."""

from typing import NamedTuple

from rvsel.core.arrays import Bytes, Ints
from rvsel.genotypes.calls import NO_GENOTYPES, PASSED
from rvsel.genotypes.filter_status import is_failed_filter
from rvsel.genotypes.sparse_calls import (
    ALLELE_PROBE_SIZE,
    CallEntries,
    SampleSubset,
    append_entry,
    finish_row,
    has_capacity,
    to_counted_dose,
)
from rvsel.genotypes.vcf.call_decoding import (
    ABSENT_ALLELE,
    INVALID_DOSAGE,
    INVALID_NUMBER,
    MISSING_VALUE,
    NO_ERROR,
    ONLY_DOSAGES,
    POLYPLOID,
    TOO_FEW_SAMPLES,
    TOO_MANY_SAMPLES,
    UNKNOWN_LOCAL_ALLELE,
    CallFields,
    DecodingOptions,
    convert_local_allele,
    decode_call,
    prefers_haplotype_dosages,
)
from rvsel.genotypes.vcf.text_values import (
    INVALID_VALUE,
    find_field_end,
    get_byte,
    parse_genotype,
    parse_list_element,
    parse_number,
)
from rvsel.io.tokenizer import COLON, COMMA, TAB, TokenizedLines
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import count_repeats, find_byte, load_word

FORMAT_COLUMN = 8
_GT_KEY = int.from_bytes(b"GT", "little")
_LGT_KEY = int.from_bytes(b"LGT", "little")
_LA_KEY = int.from_bytes(b"LA", "little")
_LAA_KEY = int.from_bytes(b"LAA", "little")
_DS_KEY = int.from_bytes(b"DS", "little")
_HDS_KEY = int.from_bytes(b"HDS", "little")
_GQ_KEY = int.from_bytes(b"GQ", "little")
_DP_KEY = int.from_bytes(b"DP", "little")
_FT_KEY = int.from_bytes(b"FT", "little")
_MAX_KEY_BYTES = 3


class _RowFormat(NamedTuple):
    """The index in FORMAT of each field (-1 if it is absent or unused), and the ALT allele to count."""

    gt: int  # GT, or else LGT
    ds: int
    hds: int
    gq: int
    dp: int
    ft: int
    local_alleles: int  # LA or LAA
    last_field: int  # the largest of these indexes
    is_local: bool  # whether `gt` is LGT
    first_local_allele: int  # the allele of LGT that `local_alleles` starts with: 0 for LA, and 1 for LAA
    allele: int  # 1-based
    alt_count: int


@disable_refcounting
@kernel
def _parse_format(
    text: Bytes, offset: int, end: int, allele: int, alt_count: int, options: DecodingOptions
) -> tuple[_RowFormat, bool]:
    """Parse the FORMAT column `text[offset:end]`. Also return whether it has dosages, whether or not they are used."""
    gt = -1
    lgt = -1
    la = -1
    laa = -1
    ds = -1
    hds = -1
    gq = -1
    dp = -1
    ft = -1
    index = 0
    while offset < end:
        key_end = find_byte(text, COLON, offset, end)
        key_bytes = key_end - offset
        key = load_word(text, offset) & ((1 << 8 * key_bytes) - 1) if key_bytes <= _MAX_KEY_BYTES else 0
        gt = index if key == _GT_KEY else gt
        lgt = index if key == _LGT_KEY else lgt
        la = index if key == _LA_KEY else la
        laa = index if key == _LAA_KEY else laa
        ds = index if key == _DS_KEY else ds
        hds = index if key == _HDS_KEY else hds
        gq = index if key == _GQ_KEY and options.min_gq > 0 else gq
        dp = index if key == _DP_KEY and options.min_dp > 0 else dp
        ft = index if key == _FT_KEY else ft
        offset = key_end + 1
        index += 1
    has_dosages = max(ds, hds) >= 0
    is_local = gt < 0 <= lgt
    gt = lgt if is_local else gt
    local_alleles = (la if la >= 0 else laa) if is_local else -1
    hds = hds if prefers_haplotype_dosages(gt >= 0, ds >= 0, alt_count, options) else -1
    ds = ds if options.use_dosage else -1
    row_format = _RowFormat(
        gt=gt,
        ds=ds,
        hds=hds,
        gq=gq,
        dp=dp,
        ft=ft,
        local_alleles=local_alleles,
        last_field=max(gt, ds, hds, gq, dp, ft, local_alleles),
        is_local=is_local,
        first_local_allele=int(la < 0),
        allele=allele,
        alt_count=alt_count,
    )
    return row_format, has_dosages


@disable_refcounting
@inline
def _parse_dosage(text: Bytes, offset: int, row_format: _RowFormat) -> tuple[float, int, int]:
    """Return the value for `row_format.allele` in a DS list, the end of the list, and an error code."""
    dosage, length, end = parse_list_element(text, offset, row_format.allele - 1)
    if dosage == INVALID_VALUE:
        return dosage, end, INVALID_NUMBER
    is_complete = length == row_format.alt_count or (length == 1 and dosage == MISSING_VALUE)
    return dosage, end, NO_ERROR if is_complete else INVALID_DOSAGE


@disable_refcounting
@kernel
def _parse_haplotype_dosages(text: Bytes, offset: int) -> tuple[float, float, int, int]:
    """Return the two values of an HDS list, the end of the list, and an error code."""
    first_dosage, offset = parse_number(text, offset)
    second_dosage = MISSING_VALUE
    if get_byte(text, offset) == COMMA:
        second_dosage, offset = parse_number(text, offset + 1)
    if min(first_dosage, second_dosage) == INVALID_VALUE:
        return first_dosage, second_dosage, offset, INVALID_NUMBER
    return first_dosage, second_dosage, offset, POLYPLOID if get_byte(text, offset) == COMMA else NO_ERROR


@disable_refcounting
@kernel
def _resolve_local_allele(text: Bytes, list_offset: int, row_format: _RowFormat, allele: int) -> tuple[int, int]:
    """Return the index in the record of an `allele` of LGT, and an error code. `list_offset` is -1 without a list."""
    if allele <= 0:
        return allele, NO_ERROR
    listed_allele = MISSING_VALUE
    if list_offset >= 0:
        listed_allele = parse_list_element(text, list_offset, allele - row_format.first_local_allele)[0]
    if listed_allele == INVALID_VALUE:
        return allele, INVALID_NUMBER
    allele = convert_local_allele(allele, listed_allele, row_format.alt_count)
    return allele, UNKNOWN_LOCAL_ALLELE if allele == ABSENT_ALLELE else NO_ERROR


@disable_refcounting
@inline
def _parse_call(
    text: Bytes, offset: int, row_format: _RowFormat, options: DecodingOptions
) -> tuple[float, int, int, int]:
    """Return one sample's ALT dose and ploidy, the end of the last field that was needed, and an error code."""
    first_allele = ABSENT_ALLELE
    second_allele = ABSENT_ALLELE
    dosage = MISSING_VALUE
    first_haplotype_dosage = MISSING_VALUE
    second_haplotype_dosage = MISSING_VALUE
    list_offset = -1
    is_low_quality = False
    parse_error = NO_ERROR
    for field in range(row_format.last_field + 1):
        if field == row_format.gt:
            first_allele, second_allele, offset, parse_error = parse_genotype(text, offset)
        elif field == row_format.ds:
            dosage, offset, parse_error = _parse_dosage(text, offset, row_format)
        elif field == row_format.gq or field == row_format.dp:
            value, offset = parse_number(text, offset)
            is_low_quality |= 0 <= value < (options.min_gq if field == row_format.gq else options.min_dp)
            parse_error = INVALID_NUMBER if value == INVALID_VALUE else NO_ERROR
        elif field == row_format.hds:
            first_haplotype_dosage, second_haplotype_dosage, offset, parse_error = _parse_haplotype_dosages(
                text, offset
            )
        else:
            field_start = offset
            offset = find_field_end(text, offset)
            if field == row_format.ft:
                is_low_quality |= is_failed_filter(text, field_start, offset)
            elif field == row_format.local_alleles:
                list_offset = field_start
        # Trailing fields may be omitted.
        if parse_error or field == row_format.last_field or get_byte(text, offset) != COLON:
            break
        offset += 1
    if row_format.is_local and not parse_error:
        first_allele, first_error = _resolve_local_allele(text, list_offset, row_format, first_allele)
        second_allele, second_error = _resolve_local_allele(text, list_offset, row_format, second_allele)
        parse_error = max(first_error, second_error)
    call = CallFields(first_allele, second_allele, dosage, first_haplotype_dosage, second_haplotype_dosage)
    dose, ploidy, decode_error = decode_call(call, row_format.allele, row_format.alt_count, options)
    ploidy = 0 if is_low_quality else ploidy
    error_code = parse_error if parse_error else decode_error
    return dose, ploidy, offset, error_code


@disable_refcounting
@kernel
def _scan_row(
    text: Bytes,
    calls_start: int,
    line_end: int,
    row_format: _RowFormat,
    options: DecodingOptions,
    subset: SampleSubset,
    entries: CallEntries,
    row: int,
) -> tuple[int, int]:
    """Fill one row of `entries`. Return an error code, and the sample column that caused the error, or -1."""
    output_index = subset.output_index
    offset = calls_start
    column = 0
    end = entries.start[row]
    probe_size = ALLELE_PROBE_SIZE
    while offset < line_end:
        if column >= len(output_index):
            return TOO_MANY_SAMPLES, -1
        alt_dose, ploidy, call_end, error_code = _parse_call(text, offset, row_format, options)
        if error_code:
            return error_code, column
        if get_byte(text, call_end) != TAB:
            call_end = find_byte(text, TAB, call_end, line_end)
        dose = to_counted_dose(alt_dose, ploidy, entries.counts_alt[row])
        call_bytes = call_end + 1 - offset
        offset = call_end + 1
        column += 1
        if dose == 0 and ploidy == 2:
            repeat_count = count_repeats(text, offset, call_bytes, line_end)
            offset += repeat_count * call_bytes
            column += repeat_count
        elif output_index[column - 1] >= 0:
            end, probe_size, needs_restart = append_entry(
                entries, row, end, sample=output_index[column - 1], dose=dose, ploidy=ploidy, probe_size=probe_size
            )
            if needs_restart:
                offset = calls_start
                column = 0
    if column != len(output_index):
        return TOO_FEW_SAMPLES if column < len(output_index) else TOO_MANY_SAMPLES, -1
    finish_row(entries, row, end, subset)
    return NO_ERROR, -1


@disable_refcounting
@kernel
def scan_text_calls(
    lines: TokenizedLines,
    alt_count: Ints,
    record: Ints,
    allele: Ints,
    reason: Bytes,
    options: DecodingOptions,
    subset: SampleSubset,
    entries: CallEntries,
) -> tuple[int, int, int]:
    """Scan the calls of the rows, and return the result of a `CallScanner`.

    `alt_count` has an element for each line. `record`, `allele` and `reason` are those of `VariantRows`; `reason`
    becomes NO_GENOTYPES where a record has neither hard calls nor dosages.
    """
    text = lines.text
    for row, line in enumerate(record):
        if not has_capacity(entries, row, subset):
            return row, NO_ERROR, -1
        format_start = lines.start[FORMAT_COLUMN, line]
        format_stop = lines.stop[FORMAT_COLUMN, line]
        row_format, has_dosages = _parse_format(
            text, format_start, format_stop, allele=allele[row], alt_count=alt_count[line], options=options
        )
        if row_format.gt < 0 and has_dosages and not options.use_dosage:
            return row, ONLY_DOSAGES, -1
        if row_format.gt < 0 and not has_dosages and reason[row] == PASSED:
            reason[row] = NO_GENOTYPES
        error_code, column = _scan_row(
            text,
            calls_start=format_stop + 1,
            line_end=lines.end[line],
            row_format=row_format,
            options=options,
            subset=subset,
            entries=entries,
            row=row,
        )
        if error_code:
            return row, error_code, column
    return len(record), NO_ERROR, -1
