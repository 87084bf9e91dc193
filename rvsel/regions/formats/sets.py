"""Sets given as lists of variants: regenie, SAIGE, EPACTS, SKAT and PLINK.

Each parser returns a table of `VARIANT_SET_SCHEMA`. It takes all blocks of lines if a set can span lines.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints, encode_dictionary
from rvsel.core.grouping import mark_run_starts
from rvsel.io.delimited import TextCells, TextRows, concatenate_cells, make_rows, split_rows
from rvsel.regions.formats.fields import parse_weights, split_fields, strip_trailing_separators
from rvsel.regions.formats.schemas import VARIANT_SET_SCHEMA, build_table

_SAIGE_KEYWORD_PATTERNS = {"var": "(?i)^var$", "anno": "(?i)^anno$", "weight": "(?i)^weights?$"}
_SAIGE_FIRST_VALUE_INDEX = 2
_WEIGHT_SUFFIX_PATTERN = r";[-+]?[\d.,]+([eE][-+]?\d+)?$"  # of a variant in SAIGE's old groups
# Tabs follow the name, the contig and the position.
_TABBED_SET_PATTERN = r'^[^\t]+\t\s*\S+ *\t\s*"?\d[\d.eE+]*"? *\t'


def parse_regenie(lines: TextCells) -> pa.Table:
    """Like regenie, split at tabs, spaces and commas alike. Only a name that tabs delimit may contain the others."""
    text = pc.utf8_trim(lines.text, "\t \xa0")
    is_tabbed = pc.match_substring_regex(text, _TABBED_SET_PATTERN)
    lists = pc.if_else(
        is_tabbed,
        pc.split_pattern_regex(text, r" *\t\s*", max_splits=3),
        pc.split_pattern_regex(text, r"[\s,]+", max_splits=3),
    )
    rows = make_rows(lines, lists)
    rows.require_column_count(4, None, "a set name, a contig, a position and the variant IDs")
    variant_lists = rows.get_column(3)
    comma_lists = pc.replace_substring(pc.replace_substring(variant_lists.text, " ", ","), "\t", ",")
    variants, variant_rows = variant_lists.replace_text(comma_lists).split_lists(",")
    return build_table(
        VARIANT_SET_SCHEMA,
        name=rows.get_column(0).text.take(variant_rows),
        variant=variants.text,
        contig=rows.get_column(1).text.take(variant_rows),
        position=rows.get_column(2).parse_integers("position")[variant_rows],
    )


def _split_tokens(lines: TextCells) -> TextRows:
    """Split `lines` at whitespace, and drop the commas and semicolons that end a token."""
    return split_rows(strip_trailing_separators(lines.replace_text(pc.replace_substring(lines.text, "\t", " "))))


def parse_epacts(blocks: Iterable[TextCells]) -> pa.Table:
    """Also parses SAIGE's old groups, whose variants may be ID;WEIGHT, and the form with contig, start and end."""
    rows = _split_tokens(concatenate_cells(list(blocks)))
    rows.require_column_count(2, None, "a set name and its variants")
    has_coordinates = (
        rows.get_column(2).match_pattern(r"^\d+$")
        & rows.get_column(3).match_pattern(r"^\d+$")
        & rows.get_column(4).match_pattern(r"\D")
    )
    variants, variant_rows = rows.flatten_columns(np.where(has_coordinates, 4, 1))
    names = rows.get_column(0).text.take(variant_rows)
    has_weight = variants.match_pattern(_WEIGHT_SUFFIX_PATTERN)
    if not has_weight.any():
        return build_table(VARIANT_SET_SCHEMA, name=names, variant=variants.text)
    variants.require_valid(has_weight, "{} has no weight, though other variants do. Write each as ID;WEIGHT.")
    pairs = pc.split_pattern(variants.text, ";", max_splits=1, reverse=True)
    weights = parse_weights(variants.replace_text(pc.list_element(pairs, 1)))
    return build_table(VARIANT_SET_SCHEMA, name=names, variant=pc.list_element(pairs, 0), weight=weights)


def parse_setid(lines: TextCells) -> pa.Table:
    rows = split_fields(strip_trailing_separators(lines), 2, 2, "a set name and one variant ID")
    return build_table(VARIANT_SET_SCHEMA, name=rows.get_column(0).text, variant=rows.get_column(1).text)


def parse_plink_set(blocks: Iterable[TextCells]) -> pa.Table:
    """Each set is its name, its variants and `END`, with any line breaks."""
    tokens = concatenate_cells([_split_tokens(lines).flatten_columns(0)[0] for lines in blocks])
    is_end = tokens.match_pattern("^END$")
    is_name = np.concatenate([[True], is_end[:-1]])
    tokens.require_valid(~(is_name & is_end), "a set name is expected instead of {}. Remove it.")
    last_token = tokens.take_rows(np.array([len(tokens) - 1]))
    last_token.require_valid(is_end[-1:], "the last set stops at {} without END. Check whether the file is truncated.")
    is_variant = ~(is_name | is_end)
    set_indexes = np.cumsum(is_name)[is_variant] - 1
    names = tokens.take_rows(np.flatnonzero(is_name)[set_indexes])
    return build_table(VARIANT_SET_SCHEMA, name=names.text, variant=tokens.take_rows(is_variant).text)


def parse_saige(blocks: Iterable[TextCells]) -> pa.Table:
    """Each set has a `var` line, and optionally an `anno` and a `weight` line with a value for each variant."""
    rows = _split_tokens(concatenate_cells(list(blocks)))
    rows.require_column_count(3, None, "a set name, then var, anno or weight, then a value for each variant")
    keywords = rows.get_column(1)
    is_keyword = keywords.match_pattern("|".join(_SAIGE_KEYWORD_PATTERNS.values()))
    keywords.require_valid(is_keyword, "the second column is {}, not var, anno or weight.")
    set_codes, _ = encode_dictionary(rows.get_column(0).text)

    var_lines, var_set_codes = _select_saige_lines(rows, "var", set_codes)
    rows.get_column(0).require_valid(np.isin(set_codes, var_set_codes), "the set {} has no var line.")
    variants, variant_rows = var_lines.flatten_columns(_SAIGE_FIRST_VALUE_INDEX)
    labels = _extract_saige_values(rows, "anno", set_codes, var_lines.column_counts)
    weights = _extract_saige_values(rows, "weight", set_codes, var_lines.column_counts)
    return build_table(
        VARIANT_SET_SCHEMA,
        name=var_lines.get_column(0).text.take(variant_rows),
        variant=variants.text,
        label=None if labels is None else labels.text,
        weight=None if weights is None else parse_weights(weights),
    )


def _select_saige_lines(rows: TextRows, keyword: str, set_codes: Ints) -> tuple[TextRows, Ints]:
    """Return the lines that have `keyword`, sorted by set code, and their set codes."""
    indexes = np.flatnonzero(rows.get_column(1).match_pattern(_SAIGE_KEYWORD_PATTERNS[keyword]))
    indexes = indexes[np.argsort(set_codes[indexes], kind="stable")]
    names = rows.get_column(0).take_rows(indexes)
    names.require_valid(mark_run_starts(set_codes[indexes]), "the set {} is given twice. Rename one of the two.")
    return rows.take_rows(indexes), set_codes[indexes]


def _extract_saige_values(rows: TextRows, keyword: str, set_codes: Ints, var_column_counts: Ints) -> TextCells | None:
    """Return a value for each variant from the `keyword` lines, which either all sets or none must have."""
    keyword_lines, keyword_set_codes = _select_saige_lines(rows, keyword, set_codes)
    if not len(keyword_lines):
        return None
    has_line = np.isin(set_codes, keyword_set_codes)
    rows.get_column(0).require_valid(has_line, f"the set {{}} has no {keyword} line, though other sets do.")
    is_aligned = keyword_lines.column_counts == var_column_counts
    keyword_lines.get_column(0).require_valid(is_aligned, f"the {keyword} line of {{}} is not as long as its var line.")
    values, _ = keyword_lines.flatten_columns(_SAIGE_FIRST_VALUE_INDEX)
    return values
