"""Regions given by coordinates: BED, PLINK gene lists, rvtests sets, refFlat and genePred.

Each parser converts one block of lines to a table of `INTERVAL_SCHEMA`.
"""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints
from rvsel.io.delimited import TextCells, TextRows, split_rows
from rvsel.regions.formats.fields import parse_intervals, split_fields
from rvsel.regions.formats.schemas import (
    INTERVAL_SCHEMA,
    build_table,
    coalesce_text,
    format_integers,
    format_interval_names,
)

log = logging.getLogger(__name__)

_STRAND_PATTERN = r"^[-+.]$"
_INTEGER_LIST_PATTERN = r"^\d+(,\d+)*,?$"
_RANGE_PATTERN = r"^(?P<contig>[^;]+):(?P<start>\d+)-(?P<end>\d+)$"
_TOTAL_ROW_PATTERN = r'(?i)^["\s]*((grand[ _]?|sub-?)?totals?|sum)[:"]*(\s|$)'
# The start of a refFlat line without a gene name. The group is the transcript's name.
_EMPTY_GENE_PATTERN = r'^[ "]*\t([^\t]+)\t([^\t]+\t[ "]*[-+.][ "]*\t)'
_TRANSCRIPT_COLUMNS = "contig, strand, start, end, CDS start, CDS end, exon count, exon starts and exon ends"
_REFFLAT_COLUMNS = f"refFlat's columns: gene, transcript, {_TRANSCRIPT_COLUMNS}"
_GENEPRED_COLUMNS = f"genePred's columns: an optional bin, transcript, {_TRANSCRIPT_COLUMNS}"

_BED_STRAND_INDEX = 5
_BED_BLOCK_COUNT_INDEX = 9  # followed by the block sizes and the block starts

# The columns of refFlat and genePred, as offsets from the contig.
_STRAND_OFFSET = 1
_START_OFFSET = 2
_END_OFFSET = 3
_EXON_COUNT_OFFSET = 6  # followed by the exon starts and the exon ends
_GENE_NAME_OFFSET = 10  # in extended genePred
_MIN_TRANSCRIPT_COLUMNS = 6
_EXTENDED_GENEPRED_COLUMNS = 15  # without the bin


def parse_bed(lines: TextCells) -> pa.Table:
    rows = _split_interval_rows(lines)
    features = _parse_named_intervals(rows, start_base=0)
    has_blocks = (
        rows.get_column(_BED_STRAND_INDEX).match_pattern(_STRAND_PATTERN)
        & rows.get_column(_BED_BLOCK_COUNT_INDEX + 1).match_pattern(_INTEGER_LIST_PATTERN)
        & rows.get_column(_BED_BLOCK_COUNT_INDEX + 2).match_pattern(_INTEGER_LIST_PATTERN)
    )
    exons = _parse_bed_blocks(rows.take_rows(has_blocks), features.filter(has_blocks))
    return pa.concat_tables([features.filter(~has_blocks), exons])


def parse_glist(lines: TextCells) -> pa.Table:
    return _parse_named_intervals(_split_interval_rows(lines), start_base=1)


def _skip_total_rows(lines: TextCells) -> TextCells:
    is_total = lines.match_pattern(_TOTAL_ROW_PATTERN)
    for line_number in lines.line_numbers[is_total]:
        log.warning("%s, line %d is skipped as a row of totals.", lines.path, line_number)
    return lines.take_rows(~is_total)


def _split_interval_rows(lines: TextCells) -> TextRows:
    return split_fields(_skip_total_rows(lines), 3, None, "a contig, a start and an end")


def _parse_named_intervals(rows: TextRows, start_base: int) -> pa.Table:
    """Parse contig, start, end and an optional name, which defaults to `contig:start-end`."""
    contig = rows.get_column(0).text
    start, end = parse_intervals(rows.get_column(1), rows.get_column(2), start_base, allows_empty=start_base == 0)
    default_name = format_interval_names(contig, start, end)
    name = _coalesce_names(pc.utf8_rtrim(rows.get_column(3).text, ",;"), default_name)
    return build_table(INTERVAL_SCHEMA, name=name, contig=contig, start=start, end=end)


def _coalesce_names(given_names: pa.Array, default_names: pa.Array) -> pa.Array:
    """Return `given_names`, with `default_names` in place of those that are empty or a period."""
    return coalesce_text(pc.if_else(pc.equal(given_names, "."), "", given_names), default_names)


def _parse_bed_blocks(rows: TextRows, features: pa.Table) -> pa.Table:
    """Return the exons of 12-column BED `rows`, whose whole extents are `features`."""
    sizes, offsets, exon_rows = _split_exon_lists(rows, _BED_BLOCK_COUNT_INDEX)
    parents = features.take(exon_rows)
    start = parents["start"].to_numpy() + offsets.parse_integers("block start")
    end = start + sizes.parse_integers("block size") - 1
    is_inside = (start <= end) & (end <= parents["end"].to_numpy())
    sizes.require_valid(is_inside, "the block of size {} lies outside its feature.")
    return build_table(
        INTERVAL_SCHEMA,
        name=parents["name"],
        contig=parents["contig"],
        start=start,
        end=end,
        transcript=format_integers(sizes.line_numbers),
    )


def parse_rvtests(lines: TextCells) -> pa.Table:
    joined_ranges = pc.replace_substring_regex(lines.text, r"(-\d+,) +", r"\1")  # a space after a comma ends no list
    rows = split_fields(lines.replace_text(joined_ranges), 2, None, "a name and its ranges")
    names = rows.get_column(0)
    extra_cells, _ = rows.flatten_columns(2)
    # A range in an ignored column, or at the end of the name, would be lost silently.
    message = "{} contains a range outside the list of ranges. Join the ranges with commas only."
    extra_cells.require_valid(~extra_cells.match_pattern(r":\d+-\d+"), message)
    names.require_valid(~names.match_pattern(r" \S+:\d+-\d+$"), message)

    ranges, range_rows = rows.get_column(1).split_lists(",")
    is_range = ranges.match_pattern(_RANGE_PATTERN)
    ranges.require_valid(is_range, "{} is not a range. Write CHROM:FROM-TO, and join ranges with commas.")
    contig, start_text, end_text = pc.extract_regex(ranges.text, _RANGE_PATTERN).flatten()
    start, end = parse_intervals(ranges.replace_text(start_text), ranges.replace_text(end_text), start_base=1)
    return build_table(INTERVAL_SCHEMA, name=names.text.take(range_rows), contig=contig, start=start, end=end)


def parse_refflat(lines: TextCells) -> pa.Table:
    """A transcript without a gene name is a region of its own."""
    named_lines = lines.replace_text(pc.replace_substring_regex(lines.text, _EMPTY_GENE_PATTERN, "\\1\t\\1\t\\2"))
    rows = split_rows(named_lines, _MIN_TRANSCRIPT_COLUMNS)
    names = _coalesce_names(rows.get_column(0).text, rows.get_column(1).text)
    return _parse_transcripts(rows, names, contig_index=2, column_names=_REFFLAT_COLUMNS)


def parse_genepred(lines: TextCells) -> pa.Table:
    """UCSC's leading bin column is optional. A region has the extended form's gene name, or else the transcript's."""
    rows = split_rows(lines, _MIN_TRANSCRIPT_COLUMNS)
    has_bin = rows.get_column(3).match_pattern(r"^[-+]$").any()
    transcript_index = 1 if has_bin else 0
    contig_index = transcript_index + 1
    is_extended = rows.column_counts >= transcript_index + _EXTENDED_GENEPRED_COLUMNS
    gene_names = rows.get_column(contig_index + _GENE_NAME_OFFSET).text
    names = _coalesce_names(pc.if_else(pa.array(is_extended), gene_names, ""), rows.get_column(transcript_index).text)
    return _parse_transcripts(rows, names, contig_index, column_names=_GENEPRED_COLUMNS)


def _parse_transcripts(rows: TextRows, names: pa.Array, contig_index: int, column_names: str) -> pa.Table:
    """Parse the columns from the contig on, of which those after the end are optional. Errors quote `column_names`."""
    short_column_count = contig_index + _END_OFFSET + 1
    rows.require_column_count(short_column_count, None, column_names)
    strands = rows.get_column(contig_index + _STRAND_OFFSET)
    message = f"the strand is {{}}, not + or -. Each line needs {column_names}."
    strands.require_valid(strands.match_pattern(_STRAND_PATTERN), message)
    if (rows.column_counts == short_column_count).all():  # without exon lists, the whole transcript is one exon
        start_cells = rows.get_column(contig_index + _START_OFFSET)
        end_cells = rows.get_column(contig_index + _END_OFFSET)
        exon_rows = np.arange(len(rows))
    else:
        count_index = contig_index + _EXON_COUNT_OFFSET
        rows.require_column_count(count_index + 3, None, "the exon count, starts and ends, as the other lines have")
        start_cells, end_cells, exon_rows = _split_exon_lists(rows, count_index)
    start, end = parse_intervals(start_cells, end_cells, start_base=0)
    return build_table(
        INTERVAL_SCHEMA,
        name=names.take(exon_rows),
        contig=rows.get_column(contig_index).text.take(exon_rows),
        start=start,
        end=end,
        transcript=format_integers(start_cells.line_numbers),
    )


def _split_exon_lists(rows: TextRows, count_index: int) -> tuple[TextCells, TextCells, Ints]:
    """Return the items of the two lists that follow the exon count, and the row of each exon."""
    count_cells = rows.get_column(count_index)
    first_items, first_rows = rows.get_column(count_index + 1).split_lists(",")
    second_items, second_rows = rows.get_column(count_index + 2).split_lists(",")
    exon_counts = count_cells.parse_integers("exon count")
    is_valid = exon_counts > 0
    for item_rows in (first_rows, second_rows):
        is_valid &= np.bincount(item_rows, minlength=len(rows)) == exon_counts
    count_cells.require_valid(is_valid, "the exon count, {}, does not match the two lists after it.")
    return first_items, second_items, first_rows
