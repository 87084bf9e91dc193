"""Detect the format of a region file, and read it."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells, TextRows, split_rows
from rvsel.regions.formats import coordinates, gff, sets
from rvsel.regions.formats.fields import read_data_lines
from rvsel.settings.regions import REGION_FORMATS

log = logging.getLogger(__name__)

_DETECTION_LINE_COUNT = 200
_MAX_HEADER_LINES = 5
_EXTENDED_GENEPRED_COLUMNS = 15  # without the bin
_EMPTY_OR_VARIANT_ID_PATTERN = r"^$|[A-Za-z:_].*\d|\d.*[A-Za-z:_]"
_CONTIG_PATTERN = r"(?i)^(chr\w+|[1-9]\d?|[XYZW]|XY|PAR[12]|MT?)$"
_PLINK_SET_END_PATTERN = r'(^|\s)"?END"?\s*$'
# Five integers and two lists end a line of refFlat or genePred, even if its strand is missing or misspelt.
_EXON_LISTS_PATTERN = r'^\s*(\S+\s+){2,5}("?\d+"?\s+){5}"?(\d+,)+"?\s+"?(\d+,)+'
_BIN_PATTERN = r"^\d+(\.\d+(E\+\d+)?)?$"  # a spreadsheet may have reformatted the integer
_DATE_PATTERN = r"\d[-/.]\d+[-/.]\d"
_DATA_LINE_PATTERN = (
    r'^\S+\s+(\S+\s+)*"?\d+"?\s+\S'  # an integer in an inner column
    r'|^\S+\s+\S+\s+"?\d+"?\s*$'  # an integer in the last of three columns
    r"|:\d+[-_:][\dACGT]+([-:/,;\s]|$)"  # a range, or a variant's coordinates
)

_FileParser = Callable[[Iterable[TextCells]], pa.Table]


@dataclass(frozen=True)
class _RegionFormat:
    parse_blocks: _FileParser
    # A regular expression for the start of a line, in which a space is any delimiter, W any cell and N a number.
    # A tilde is a delimiter or a comma.
    signature: str | None = None

    def match_lines(self, lines: TextCells) -> Bools:
        if self.signature is None:
            return np.zeros(len(lines), bool)
        pattern = self.signature.replace(" ", r'["\s\xa0]*\s["\s\xa0]*').replace("~", r'["\s\xa0]*[\s,]["\s\xa0,]*')
        pattern = pattern.replace("W", r"\S+").replace("N", r"\d[\d.,eE+]*")
        return lines.match_pattern(rf'^["\s]*{pattern}')


def _make_blockwise_parser(parse_block: Callable[[TextCells], pa.Table]) -> _FileParser:
    return lambda blocks: pa.concat_tables(map(parse_block, blocks))


# Detection selects the first format whose signature matches at least half of the lines.
_FORMATS = {
    "gff3": _RegionFormat(gff.parse_gff3, r"W \S[^\t]* W N N W W W \w+="),
    "gtf": _RegionFormat(gff.parse_gtf, r"W \S[^\t]* W N N W W W \w+\s"),
    "saige": _RegionFormat(sets.parse_saige, r"W (?i:var|anno|weights?) "),
    "refflat": _RegionFormat(_make_blockwise_parser(coordinates.parse_refflat), r"(W |[^\t]*\t)W W [-+] N N"),
    "genepred": _RegionFormat(_make_blockwise_parser(coordinates.parse_genepred), r"(N )?W W [-+] N N"),
    "rvtests": _RegionFormat(_make_blockwise_parser(coordinates.parse_rvtests), r"W W:\d+-\d+([,\s\"]|$)"),
    "epacts": _RegionFormat(sets.parse_epacts, r"W ((W N N )?W:\d+_\w+/|W;N(\s|$))"),
    "bed": _RegionFormat(_make_blockwise_parser(coordinates.parse_bed), r"W N N([\s\"]|$)"),
    "glist": _RegionFormat(_make_blockwise_parser(coordinates.parse_glist), r"W N N([\s\"]|$)"),
    "regenie": _RegionFormat(_make_blockwise_parser(sets.parse_regenie), r"(W |[^\t]+\t)W~N~[^\s,]"),
    "setid": _RegionFormat(_make_blockwise_parser(sets.parse_setid)),
    "plink-set": _RegionFormat(sets.parse_plink_set),
}


def read_region_file(path: str, requested_format: str | None) -> tuple[str, pa.Table]:
    """Read a file of intervals, gene models or variant sets.

    Parameters
    ----------
    path
        A text file, which may be gzipped.
    requested_format
        One of `REGION_FORMATS`, or None to detect the format from the content and the file name.

    Returns
    -------
    format_name : str
        One of `REGION_FORMATS`.
    table : pyarrow.Table
        At least one row of `INTERVAL_SCHEMA` (1-based, inclusive positions) or of `VARIANT_SET_SCHEMA`.
    """
    blocks = read_data_lines(path)
    try:
        first_block = next(blocks)
    except DataError as error:
        if path.endswith(".bed") and Path(path).with_suffix(".bim").exists():
            message = f"{path} seems to contain PLINK genotypes, not regions. Give its prefix to --bfile."
            raise DataError(message) from error
        raise
    format_name = requested_format or _detect_format(first_block)
    region_format = _FORMATS[format_name]
    try:
        table = region_format.parse_blocks(chain([_skip_header_lines(first_block, region_format)], blocks))
        _check_table(table, path, format_name)
    except DataError as error:
        if requested_format:
            raise
        raise DataError(f"{error} The format was guessed to be {format_name}; --regions-format sets it.") from error
    return format_name, table


def _check_table(table: pa.Table, path: str, format_name: str) -> None:
    if not len(table):
        raise DataError(f"{path} lists no variants, read as {format_name}. Check the step that made it.")
    if format_name != "bed":
        return
    empty_count = int((table["start"].to_numpy() > table["end"].to_numpy()).sum())
    advice = "BED has 0-based starts; for 1-based starts, use --regions-format glist."
    if empty_count == len(table):
        raise DataError(f"Every interval of {path} is empty: its start equals its end. {advice}")
    if empty_count:
        log.warning("%s has %d empty intervals, whose start equals their end. %s", path, empty_count, advice)


def _count_header_lines(lines: TextCells, region_format: _RegionFormat) -> int:
    """Count the title and header lines above the first data line. Return 0 if one may be a damaged data line."""
    first_lines = lines.take_first(_MAX_HEADER_LINES + 1)
    header_count = int(np.argmax(region_format.match_lines(first_lines)))
    is_data = first_lines.match_pattern(_DATA_LINE_PATTERN) & ~first_lines.match_pattern(_DATE_PATTERN)
    return 0 if is_data[:header_count].any() else header_count


def _skip_header_lines(lines: TextCells, region_format: _RegionFormat) -> TextCells:
    header_count = _count_header_lines(lines, region_format)
    if not header_count:
        return lines
    log.warning("%s: the text above line %d is skipped as a header.", lines.path, lines.line_numbers[header_count])
    return lines.take_rows(np.arange(header_count, len(lines)))


def _detect_format(lines: TextCells) -> str:
    if lines.match_pattern(_PLINK_SET_END_PATTERN).any():
        return "plink-set"
    first_lines = lines.take_first(_DETECTION_LINE_COUNT)
    for format_name, region_format in _FORMATS.items():
        is_match = region_format.match_lines(first_lines)
        if is_match[_count_header_lines(first_lines, region_format) :].mean() >= 0.5:
            return _disambiguate_format(format_name, split_rows(first_lines.take_rows(is_match)))
    if transcript_format := _detect_damaged_transcripts(first_lines):
        return transcript_format
    rows = split_rows(first_lines)
    if np.mean(rows.column_counts == 2) > 0.5:
        return "setid"
    has_variant_ids = all(
        rows.get_column(index).match_pattern(_EMPTY_OR_VARIANT_ID_PATTERN).all() for index in (1, 2, 3)
    )
    if has_variant_ids and np.mean(rows.column_counts > 3) > 0.5:
        return "epacts"
    raise DataError(
        f"Cannot detect the format of {lines.path}, whose line {lines.line_numbers[0]} reads "
        f"{lines.format_line(0)}. Give --regions-format, one of {', '.join(REGION_FORMATS)}. "
        "An annotation file goes to --anno."
    )


def _disambiguate_format(format_name: str, rows: TextRows) -> str:
    """Choose between `format_name` and the later formats that its signature also matches."""
    file_name = Path(rows.lines.path).name.lower()
    if format_name == "refflat":
        return _disambiguate_refflat(rows, file_name)
    if format_name == "bed":
        return _disambiguate_bed(rows, file_name)
    if format_name == "regenie":
        return _detect_damaged_transcripts(rows.lines) or format_name
    return format_name


def _detect_damaged_transcripts(lines: TextCells) -> str | None:
    """Return refflat or genepred for `lines` that lack that format's signature, so that its parser names the fault."""
    file_name = Path(lines.path).name.lower()
    named_format = next((name for name in ("refflat", "genepred") if name in file_name), None)
    has_exon_lists = lines.match_pattern(_EXON_LISTS_PATTERN).mean() >= 0.5
    has_start_and_end = lines.match_pattern(r'^\s*(\S+\s+){2,4}"?\d+"?\s+"?\d+"?(\s|$)').mean() >= 0.5
    if has_exon_lists or (named_format and has_start_and_end):
        return named_format or "refflat"
    return None


def _disambiguate_refflat(rows: TextRows, file_name: str) -> str:
    is_extended = (rows.column_counts >= _EXTENDED_GENEPRED_COLUMNS).all()
    if is_extended and rows.get_column(2).match_pattern(r"^[-+]$").all():
        return "genepred"  # indented, so that it seems to have an empty gene column
    if "refflat" in file_name or not rows.get_column(0).match_pattern(_BIN_PATTERN).all():
        return "refflat"
    if "genepred" in file_name or is_extended:
        return "genepred"
    raise DataError(
        f"The first column of {rows.lines.path} may be genes or UCSC bins. Give --regions-format refflat or genepred."
    )


def _disambiguate_bed(rows: TextRows, file_name: str) -> str:
    if re.search(r"\.bed\d*(\.b?gz)?$", file_name):
        return "bed"
    if "glist" in file_name:
        return "glist"
    if transcript_format := _detect_damaged_transcripts(rows.lines):
        return transcript_format
    first_contig_fraction = rows.get_column(0).match_pattern(_CONTIG_PATTERN).mean()
    second_contig_fraction = rows.get_column(1).match_pattern(_CONTIG_PATTERN).mean()
    if np.mean(rows.column_counts >= 4) > 0.5 and second_contig_fraction > 0.5 > first_contig_fraction:
        return "regenie"
    raise DataError(
        f"{rows.lines.path} may be BED, with 0-based starts, or a PLINK gene list, with 1-based starts. "
        "Give --regions-format bed or --regions-format glist."
    )
