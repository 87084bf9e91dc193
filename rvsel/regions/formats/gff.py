"""Gene models in GTF and GFF3. Each parser converts all blocks of lines to a table of `INTERVAL_SCHEMA`."""

import string
from collections.abc import Iterable
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, encode_dictionary, to_bools, to_ints
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells, TextRows
from rvsel.regions.formats.fields import parse_intervals
from rvsel.regions.formats.gff_attributes import GffAttributes
from rvsel.regions.formats.schemas import (
    INTERVAL_SCHEMA,
    build_table,
    coalesce_text,
    format_integers,
    format_interval_names,
    get_column,
)

# A gene consists of its features of the lowest rank that it has.
_EXON_RANK = 0
_EXON_PART_RANK = 1
_TRANSCRIPT_RANK = 2  # also a whole gene
_IGNORED_RANK = 3
# Of the feature type. A later match overrides an earlier one.
_TYPE_PATTERNS_BY_RANK = {
    _TRANSCRIPT_RANK: r"(?i)(gene|rna|transcript|gene_segment)$",
    _EXON_PART_RANK: r"(?i)(cds|utr|_codon)$",
    _EXON_RANK: r"(?i)exon$",
}
# GFF3 also allows the Sequence Ontology's accession as the type.
_TYPE_BY_ACCESSION = {
    "SO:0000147": "exon",
    "SO:0000316": "CDS",
    "SO:0000234": "mRNA",
    "SO:0000673": "transcript",
    "SO:0000704": "gene",
}
_COLUMN_COUNT = 9
_MAX_PARENT_DEPTH = 20


def parse_gtf(blocks: Iterable[TextCells]) -> pa.Table:
    tables = []
    for lines in blocks:
        tables.append(_parse_gtf_block(lines))
    table = _select_gene_features(pa.concat_tables(tables))
    names = pc.coalesce(get_column(table, "name"), get_column(table, "gene"))
    return _build_intervals(table, names, lines.path)


def _parse_gtf_block(lines: TextCells) -> pa.Table:
    features, attributes = _parse_features(lines)
    genes = attributes.find_values("gene_id ", "gene_name ")
    is_ignored = features["rank"].to_numpy() == _IGNORED_RANK
    message = "the feature has no gene_id or gene_name. Check --regions-format."
    lines.require_valid(to_bools(genes.is_valid()) | is_ignored, message)
    table = _append_columns(
        features,
        name=attributes.find_values("gene_name ", "gene "),
        gene=genes,
        transcript=pc.coalesce(attributes.find_values("transcript_id "), genes),
    )
    return _select_gene_features(table.filter(~is_ignored))


def parse_gff3(blocks: Iterable[TextCells]) -> pa.Table:
    tables = []
    for lines in blocks:
        tables.append(_parse_gff3_block(lines))
    table = pa.concat_tables(tables).combine_chunks()
    del tables  # frees the blocks, which have been copied
    table = _assign_gff3_genes(table, lines.path)
    table = _select_gene_features(table)
    name_codes, escaped_names = encode_dictionary(get_column(table, "name"))
    names = pa.array(map(unquote, escaped_names.to_pylist()), pa.string())
    return _build_intervals(table, names.take(name_codes), lines.path)


def _parse_gff3_block(lines: TextCells) -> pa.Table:
    """Return a row for each feature and parent, without the leaves that a sibling of lower rank supersedes."""
    features, attributes = _parse_features(lines)
    parent_lists = pc.split_pattern(attributes.find_values("Parent=").fill_null(""), ",")
    has_parent = to_bools(pc.not_equal(pc.list_element(parent_lists, 0), ""))
    # Exons and their parts have no children, and their names are not those of their genes.
    is_leaf = (features["rank"].to_numpy() < _TRANSCRIPT_RANK) & has_parent
    feature_names = attributes.find_values("Name=", "ID=", "locus_tag=", where=~is_leaf)
    table = _append_columns(
        features,
        id=attributes.find_values("ID=", where=~is_leaf),
        feature_name=pc.replace_substring_regex(feature_names, "^gene:", ""),
        gene_name=attributes.find_values("gene_name=", "gene="),
        line_number=pa.array(lines.line_numbers),
    )
    feature_rows = to_ints(pc.list_parent_indices(parent_lists))
    table = _append_columns(table.take(feature_rows), parent=coalesce_text(parent_lists.flatten()))
    parent_codes, _ = encode_dictionary(_make_contig_keys(table, "parent"))
    has_lowest_rank = _mark_lowest_rank(parent_codes + 1, table)  # features without a parent form group 0
    return table.filter(~is_leaf[feature_rows] | has_lowest_rank)


def _assign_gff3_genes(table: pa.Table, path: str) -> pa.Table:
    """Return the features that are not ignored, with the columns `name`, `gene` and `transcript`."""
    parent_ids = get_column(table, "parent")
    ranks = table["rank"].to_numpy()
    root_rows = _find_root_rows(table, path)
    # If the parent of a root is absent from the file, only an attribute that names the gene itself is reliable.
    top_level_names = pc.if_else(parent_ids.is_null(), _name_features(table, path), None)
    names = pc.coalesce(get_column(table, "gene_name"), top_level_names).take(root_rows)
    root_parents = TextCells(path, parent_ids.fill_null("").take(root_rows), table["line_number"].to_numpy()[root_rows])
    root_parents.require_valid(
        to_bools(names.is_valid()) | (ranks == _IGNORED_RANK),
        "the feature names no gene, and no line has the ID of its Parent, {}.",
    )
    genes = pc.if_else(pa.array(ranks[root_rows] < _TRANSCRIPT_RANK), names, format_integers(root_rows))
    features = table.select(["contig", "start", "end", "rank"])
    features = _append_columns(features, name=names, gene=genes, transcript=pc.coalesce(parent_ids, genes))
    return features.filter(ranks < _IGNORED_RANK)


def _name_features(table: pa.Table, path: str) -> pa.Array:
    """Return each feature's name. ID is optional, so one without a name or a parent gets `contig:start-end`."""
    names = get_column(table, "feature_name")
    if all(table[column].null_count == len(table) for column in ("feature_name", "gene_name", "parent")):
        raise DataError(f"{path} has no ID=, Name=, Parent= or locus_tag= attribute. Check --regions-format.")
    is_unnamed = pc.and_(names.is_null(), get_column(table, "parent").is_null())
    unnamed = table.select(["contig", "start", "end"]).filter(is_unnamed)
    default_names = format_interval_names(*(get_column(unnamed, column) for column in unnamed.column_names))
    return pc.replace_with_mask(names, is_unnamed, default_names)


def _find_root_rows(table: pa.Table, path: str) -> Ints:
    """Return the row of each feature's topmost ancestor, excluding a container such as a whole chromosome."""
    parent_rows = to_ints(
        pc.index_in(_make_contig_keys(table, "parent"), _make_contig_keys(table, "id"), skip_nulls=True)
    )
    ranks = table["rank"].to_numpy()
    is_parent_container = (ranks[parent_rows] == _IGNORED_RANK) & (parent_rows[parent_rows] < 0)
    has_parent = (parent_rows >= 0) & (~is_parent_container | (ranks < _TRANSCRIPT_RANK))
    next_rows = np.where(has_parent, parent_rows, np.arange(len(parent_rows)))
    root_rows = next_rows
    for _ in range(_MAX_PARENT_DEPTH):
        if not has_parent[root_rows].any():
            return root_rows
        root_rows = next_rows[root_rows]
    line_number = table["line_number"][int(np.argmax(has_parent[root_rows]))]
    raise DataError(f"{path}, line {line_number}: the Parent links of this feature form a cycle. Repair the file.")


def _parse_features(lines: TextCells) -> tuple[pa.Table, GffAttributes]:
    """Return the columns `contig`, `start`, `end` and `rank`, and the unparsed attributes."""
    lists = pc.split_pattern(lines.text, "\t", max_splits=_COLUMN_COUNT - 1)
    offsets = to_ints(lists.offsets)
    rows = TextRows(lines, lists.values, offsets[:-1], np.diff(offsets))
    rows.require_column_count(_COLUMN_COUNT, _COLUMN_COUNT, f"{_COLUMN_COUNT} columns, separated by tabs")
    contigs = rows.get_column(0).trim_padding().text
    type_codes, feature_types = encode_dictionary(rows.get_column(2).trim_padding().text)
    start, end = parse_intervals(rows.get_column(3).trim_padding(), rows.get_column(4).trim_padding(), start_base=1)
    trimmed_types = pc.utf8_trim(feature_types, string.punctuation + " ").to_pylist()
    feature_types = pa.array([_TYPE_BY_ACCESSION.get(name, name) for name in trimmed_types], pa.string())
    type_ranks = np.full(len(feature_types), _IGNORED_RANK, np.int8)
    for rank, pattern in _TYPE_PATTERNS_BY_RANK.items():
        type_ranks[to_bools(pc.match_substring_regex(feature_types, pattern))] = rank
    features = pa.table({"contig": contigs, "start": start, "end": end, "rank": type_ranks[type_codes]})
    attribute_byte_counts = to_ints(pc.binary_length(rows.cells))[rows.offsets + _COLUMN_COUNT - 1]
    return features, GffAttributes(lines, attribute_byte_counts)


def _make_contig_keys(table: pa.Table, id_column: str) -> pa.Array:
    """Qualify the IDs by contig, because an ID may recur on another, as on X and Y."""
    return pc.binary_join_element_wise(get_column(table, "contig"), get_column(table, id_column), "\t")


def _mark_lowest_rank(group_codes: Ints, table: pa.Table) -> Bools:
    """Return whether each row has the lowest rank in its group. `group_codes` lie between 0 and the row count."""
    ranks = table["rank"].to_numpy()
    lowest_ranks = np.full(len(group_codes) + 1, _IGNORED_RANK, np.int8)
    np.minimum.at(lowest_ranks, group_codes, ranks)
    return ranks == lowest_ranks[group_codes]


def _select_gene_features(table: pa.Table) -> pa.Table:
    """Return each gene's features of the lowest rank, with the name that any of its features gives it."""
    gene_codes, gene_keys = encode_dictionary(_make_contig_keys(table, "gene"))
    names = get_column(table, "name")
    named_rows = np.flatnonzero(to_bools(names.is_valid()))
    name_row_of_gene = np.full(len(gene_keys), -1)
    name_row_of_gene[gene_codes[named_rows]] = named_rows
    is_selected = _mark_lowest_rank(gene_codes, table)
    name_rows = name_row_of_gene[gene_codes[is_selected]]
    selected_names = names.take(pa.array(name_rows, mask=name_rows < 0))
    return _append_columns(table.drop_columns("name").filter(is_selected), name=selected_names)


def _build_intervals(table: pa.Table, names: pa.Array, path: str) -> pa.Table:
    if not len(table):
        raise DataError(f"{path} has no exon, CDS, transcript or gene rows. Give a gene model, or a BED file.")
    return build_table(
        INTERVAL_SCHEMA,
        name=names,
        contig=table["contig"],
        start=table["start"],
        end=table["end"],
        transcript=table["transcript"],
    )


def _append_columns(table: pa.Table, **columns: pa.Array) -> pa.Table:
    for name, values in columns.items():
        table = table.append_column(name, values)
    return table
