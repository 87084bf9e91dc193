"""Scan the calls of BCF records. After a call without an entry, exact repeats of it are skipped."""

from typing import NamedTuple

import numpy as np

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
from rvsel.genotypes.vcf.bcf_types import (
    CHARACTER_TYPE,
    FLOAT_TYPE,
    get_type_size,
    parse_typed_integer,
    parse_typed_vectors,
)
from rvsel.genotypes.vcf.bcf_values import (
    FormatField,
    has_any_value,
    load_allele,
    load_number,
    locate_string,
    parse_genotype_string,
)
from rvsel.genotypes.vcf.call_decoding import (
    ABSENT_ALLELE,
    DAMAGED_RECORD,
    INVALID_DOSAGE,
    INVALID_GENOTYPE,
    INVALID_NUMBER,
    MISSING_ALLELE,
    MISSING_VALUE,
    NO_ERROR,
    ONLY_DOSAGES,
    POLYPLOID,
    UNKNOWN_LOCAL_ALLELE,
    CallFields,
    DecodingOptions,
    convert_local_allele,
    decode_call,
    prefers_haplotype_dosages,
)
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import VECTOR_BYTES, count_repeats, find_byte, to_int64

# With several fields in use, this bounds the search in a field that repeats while another does not.
_MAX_MULTI_FIELD_RUN = 64


class BcfFormatKeys(NamedTuple):
    """The number of each FORMAT field in the header's dictionary, or -1."""

    gt: int
    lgt: int
    la: int
    laa: int
    ds: int
    hds: int
    gq: int
    dp: int
    ft: int


class BcfCallRows(NamedTuple):
    """For each row, the bounds of its record's FORMAT data, and the ALT allele to count."""

    start: Ints
    end: Ints
    field_count: Ints
    alt_count: Ints
    allele: Ints  # 1-based


class _RowFormat(NamedTuple):
    """The fields of a record, and the ALT allele to count."""

    gt: FormatField  # GT, or else LGT
    ds: FormatField
    hds: FormatField
    gq: FormatField
    dp: FormatField
    ft: FormatField
    local_alleles: FormatField  # LA or LAA
    is_local: bool  # whether `gt` is LGT
    first_local_allele: int  # the allele of LGT that `local_alleles` starts with: 0 for LA, and 1 for LAA
    allele: int  # 1-based
    alt_count: int


@disable_refcounting
@kernel
def _locate_format_fields(
    data: Bytes, rows: BcfCallRows, row: int, keys: BcfFormatKeys, sample_count: int, options: DecodingOptions
) -> tuple[_RowFormat, bool, bool]:
    """Also return whether the record has dosages, whether or not they are used, and whether it is damaged."""
    absent_field = FormatField(to_int64(0), to_int64(0), to_int64(0))
    gt = absent_field
    lgt = absent_field
    la = absent_field
    laa = absent_field
    ds = absent_field
    hds = absent_field
    gq = absent_field
    dp = absent_field
    ft = absent_field
    offset = rows.start[row]
    end = rows.end[row]
    for _ in range(rows.field_count[row]):
        key, offset = parse_typed_integer(data, offset, end)
        type_code, length, start, offset = parse_typed_vectors(data, offset, end, sample_count)
        field = FormatField(start, type_code, length)
        gt = field if key == keys.gt else gt
        lgt = field if key == keys.lgt else lgt
        la = field if key == keys.la else la
        laa = field if key == keys.laa else laa
        ds = field if key == keys.ds else ds
        hds = field if key == keys.hds else hds
        gq = field if key == keys.gq and options.min_gq > 0 else gq
        dp = field if key == keys.dp and options.min_dp > 0 else dp
        ft = field if key == keys.ft and type_code == CHARACTER_TYPE else ft
    is_local = gt.length == 0 and lgt.length > 0
    gt = lgt if is_local else gt
    uses_hds = prefers_haplotype_dosages(gt.length > 0, ds.length > 0, rows.alt_count[row], options)
    row_format = _RowFormat(
        gt=gt,
        ds=ds if options.use_dosage else absent_field,
        hds=hds if uses_hds else absent_field,
        gq=gq,
        dp=dp,
        ft=ft,
        local_alleles=(la if la.length else laa) if is_local else absent_field,
        is_local=is_local,
        first_local_allele=int(la.length == 0),
        allele=rows.allele[row],
        alt_count=rows.alt_count[row],
    )
    return row_format, ds.length + hds.length > 0, offset != end


@disable_refcounting
@kernel
def _validate_fields(data: Bytes, row_format: _RowFormat, sample_count: int) -> int:
    """Return an error code for the types and the lengths of the fields."""
    gt = row_format.gt
    ds = row_format.ds
    if gt.type_code != CHARACTER_TYPE if row_format.is_local else gt.type_code >= FLOAT_TYPE:
        return INVALID_GENOTYPE
    for field in (ds, row_format.hds, row_format.gq, row_format.dp, row_format.local_alleles):
        if field.type_code == CHARACTER_TYPE:
            return INVALID_NUMBER
    if ds.length > 0 and ds.length != row_format.alt_count and has_any_value(data, ds, sample_count):
        return INVALID_DOSAGE
    return NO_ERROR


@disable_refcounting
@kernel
def _resolve_local_allele(data: Bytes, row_format: _RowFormat, column: int, allele: int) -> tuple[int, int]:
    """Return the index in the record of an `allele` of LGT, and an error code."""
    if allele <= 0:
        return allele, NO_ERROR
    listed_allele = load_number(data, row_format.local_alleles, column, allele - row_format.first_local_allele)
    allele = convert_local_allele(allele, listed_allele, row_format.alt_count)
    return allele, UNKNOWN_LOCAL_ALLELE if allele == ABSENT_ALLELE else NO_ERROR


@disable_refcounting
@inline
def _load_genotype(data: Bytes, row_format: _RowFormat, column: int) -> tuple[int, int, int]:
    """Return the two allele indexes of the sample `column`, and an error code."""
    gt = row_format.gt
    if row_format.is_local:
        first_allele, second_allele, parse_error = parse_genotype_string(data, gt, column)
        first_allele, first_error = _resolve_local_allele(data, row_format, column, first_allele)
        second_allele, second_error = _resolve_local_allele(data, row_format, column, second_allele)
        return first_allele, second_allele, parse_error if parse_error else max(first_error, second_error)
    first_allele = max(MISSING_ALLELE, load_allele(data, gt, column, 0)) if gt.length else ABSENT_ALLELE
    error_code = NO_ERROR if load_allele(data, gt, column, 2) == ABSENT_ALLELE else POLYPLOID
    return first_allele, load_allele(data, gt, column, 1), error_code


@inline
def _replace_nan(dosage: float) -> float:
    return dosage if dosage >= 0 else MISSING_VALUE


@disable_refcounting
@inline
def _load_call(data: Bytes, row_format: _RowFormat, column: int, options: DecodingOptions) -> tuple[float, int, int]:
    """Return the ALT dose and the ploidy of the sample `column`, and an error code."""
    first_allele, second_allele, error_code = _load_genotype(data, row_format, column)
    if error_code:
        return 0.0, 0, error_code
    dosage = load_number(data, row_format.ds, column, row_format.allele - 1)
    first_haplotype_dosage = np.nan
    second_haplotype_dosage = np.nan
    if row_format.hds.length:
        first_haplotype_dosage = load_number(data, row_format.hds, column, 0)
        second_haplotype_dosage = load_number(data, row_format.hds, column, 1)
        if not np.isnan(load_number(data, row_format.hds, column, 2)):
            return 0.0, 0, POLYPLOID
    if dosage < 0 or first_haplotype_dosage < 0 or second_haplotype_dosage < 0:
        return 0.0, 0, INVALID_NUMBER
    call = CallFields(
        first_allele=first_allele,
        second_allele=second_allele,
        dosage=_replace_nan(dosage),
        first_haplotype_dosage=_replace_nan(first_haplotype_dosage),
        second_haplotype_dosage=_replace_nan(second_haplotype_dosage),
    )
    return decode_call(call, row_format.allele, row_format.alt_count, options)


@disable_refcounting
@kernel
def _mark_failed_calls(data: Bytes, ft: FormatField, is_low_quality: Bytes) -> None:
    """Set the flag of each sample whose FT fails, and clear the others."""
    for column in range(len(is_low_quality) - VECTOR_BYTES):
        is_low_quality[column] = 0
    for column in range(len(is_low_quality) - VECTOR_BYTES if ft.length else 0):
        start, stop = locate_string(data, ft, column)
        is_low_quality[column] = is_failed_filter(data, start, stop)


@disable_refcounting
@kernel
def _mark_low_quality(data: Bytes, field: FormatField, min_value: float, is_low_quality: Bytes) -> bool:
    """Set the flag of each sample whose value is below `min_value`. Return whether any value is negative."""
    has_negative = False
    for column in range(len(is_low_quality) - VECTOR_BYTES if field.length else 0):
        value = load_number(data, field, column, 0)
        is_low_quality[column] |= value < min_value
        has_negative |= value < 0
    return has_negative


@disable_refcounting
@inline
def _count_repeated_samples(data: Bytes, field: FormatField, column: int, max_count: int) -> int:
    """Count the consecutive samples from `column`, up to `max_count`, that equal the sample before `column`."""
    vector_bytes = field.length * get_type_size(field.type_code)
    offset = field.start + column * vector_bytes
    return count_repeats(data, offset, vector_bytes, offset + max_count * vector_bytes) if field.length else max_count


@disable_refcounting
@kernel
def _scan_row(
    data: Bytes,
    is_low_quality: Bytes,
    has_quality_flags: bool,
    row_format: _RowFormat,
    options: DecodingOptions,
    subset: SampleSubset,
    entries: CallEntries,
    row: int,
) -> tuple[int, int]:
    """Fill one row of `entries`. Return an error code, and the sample column that caused the error, or -1."""
    output_index = subset.output_index
    gt = row_format.gt
    ds = row_format.ds
    hds = row_format.hds
    field_count = has_quality_flags + (gt.length > 0) + (ds.length > 0) + (hds.length > 0) + row_format.is_local
    max_run = _MAX_MULTI_FIELD_RUN if field_count > 1 else len(output_index)
    column = 0
    end = entries.start[row]
    probe_size = ALLELE_PROBE_SIZE
    while column < len(output_index):
        alt_dose, ploidy, error_code = _load_call(data, row_format, column, options)
        if error_code:
            return error_code, column
        ploidy = 0 if has_quality_flags and is_low_quality[column] else ploidy
        dose = to_counted_dose(alt_dose, ploidy, entries.counts_alt[row])
        column += 1
        if dose == 0 and ploidy == 2:
            repeat_count = min(max_run, len(output_index) - column)
            if has_quality_flags:
                repeat_count = find_byte(is_low_quality, 1, column, column + repeat_count) - column
            repeat_count = _count_repeated_samples(data, ds, column, repeat_count)
            repeat_count = _count_repeated_samples(data, hds, column, repeat_count)
            repeat_count = _count_repeated_samples(data, row_format.local_alleles, column, repeat_count)
            column += _count_repeated_samples(data, gt, column, repeat_count)
        elif output_index[column - 1] >= 0:
            end, probe_size, needs_restart = append_entry(
                entries, row, end, sample=output_index[column - 1], dose=dose, ploidy=ploidy, probe_size=probe_size
            )
            if needs_restart:
                column = 0
    finish_row(entries, row, end, subset)
    return NO_ERROR, -1


@disable_refcounting
@kernel
def scan_bcf_calls(
    data: Bytes,
    rows: BcfCallRows,
    keys: BcfFormatKeys,
    reason: Bytes,
    is_low_quality: Bytes,
    options: DecodingOptions,
    subset: SampleSubset,
    entries: CallEntries,
) -> tuple[int, int, int]:
    """Scan the calls of `rows`, and return the result of a `CallScanner`.

    `reason` becomes NO_GENOTYPES where a record has neither hard calls nor dosages. `is_low_quality` is a scratch
    buffer, with a byte for each of the file's samples and `VECTOR_BYTES` of padding.
    """
    sample_count = len(subset.output_index)
    for row in range(len(rows.start)):
        if not has_capacity(entries, row, subset):
            return row, NO_ERROR, -1
        row_format, has_dosages, is_damaged = _locate_format_fields(
            data, rows, row, keys=keys, sample_count=sample_count, options=options
        )
        if is_damaged:
            return row, DAMAGED_RECORD, -1
        if row_format.gt.length == 0 and has_dosages and not options.use_dosage:
            return row, ONLY_DOSAGES, -1
        if row_format.gt.length == 0 and not has_dosages and reason[row] == PASSED:
            reason[row] = NO_GENOTYPES
        error_code = _validate_fields(data, row_format, sample_count)
        if error_code:
            return row, error_code, -1
        has_quality_flags = row_format.ft.length + row_format.gq.length + row_format.dp.length > 0
        if has_quality_flags:
            _mark_failed_calls(data, row_format.ft, is_low_quality)
            has_negative_gq = _mark_low_quality(data, row_format.gq, options.min_gq, is_low_quality)
            has_negative_dp = _mark_low_quality(data, row_format.dp, options.min_dp, is_low_quality)
            if has_negative_gq or has_negative_dp:
                return row, INVALID_NUMBER, -1
        error_code, column = _scan_row(
            data,
            is_low_quality=is_low_quality,
            has_quality_flags=has_quality_flags,
            row_format=row_format,
            options=options,
            subset=subset,
            entries=entries,
            row=row,
        )
        if error_code:
            return row, error_code, column
    return len(rows.start), NO_ERROR, -1
