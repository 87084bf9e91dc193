"""The text keys by which variants match the rows of a file.

A tab joins the parts of a key, so that no name equals a key of another kind.
"""

from functools import cached_property
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, to_bools, to_ints
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.variant_names import parse_canonical_names, parse_coordinates
from rvsel.regions.allele_edits import is_base_sequence, trim_alleles
from rvsel.regions.contig_column import encode_contigs
from rvsel.regions.formats.schemas import get_column


class VariantKeys:
    """The variants whose `names` are `contig:pos:ref:alt`, and whose `ids` may be null, "." or joined by semicolons.

    Attributes
    ----------
    key, row, rank
        A key, the index of its variant, and its priority. A variant takes the rows that match its lowest rank.
    """

    def __init__(self, names: pa.Array, ids: pa.Array, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> None:
        written = parse_canonical_names(names)
        coordinates = _normalize_coordinates(written, contig_naming)
        contig, position, ref, alt = (get_column(coordinates, name) for name in ("contig", "position", "ref", "alt"))
        has_equal_lengths = pc.equal(pc.binary_length(ref), pc.binary_length(alt))
        swapped_key = pc.if_else(has_equal_lengths, _join_parts(contig, position, alt, ref), None)

        id_lists = pc.split_pattern(ids, ";")
        id_row = to_ints(pc.list_parent_indices(id_lists))
        # An ID that spells coordinates at the record's position may be that of another allele of the record.
        id_coordinates = parse_coordinates(id_lists.flatten())
        is_coordinate_id = to_bools(get_column(id_coordinates, "has_standard_alleles"))
        is_coordinate_id &= (
            to_ints(get_column(id_coordinates, "position")) == to_ints(get_column(written, "position"))[id_row]
        )
        is_coordinate_id &= np.isin(id_row, _find_rows_with_shared_id(ids, to_ints(get_column(written, "position"))))
        is_used = ~is_coordinate_id & to_bools(pc.not_equal(id_lists.flatten(), "."))
        id_row = id_row[is_used]
        self.ids: Final = id_lists.flatten().filter(is_used)

        all_rows = np.arange(len(names))
        keys_by_rank = [
            (_join_parts(contig, position, ref, alt), all_rows),
            (_format_name_key(self.ids, written.take(id_row)), id_row),
            (self.ids, id_row),
            (swapped_key, all_rows),
            (_join_parts(contig, position, "", ""), all_rows),
        ]
        key = pa.concat_arrays([keys for keys, _ in keys_by_rank])
        is_valid = to_bools(key.is_valid())
        row_counts = [len(rows) for _, rows in keys_by_rank]
        self.key: Final = key.filter(is_valid)
        self.row: Final = np.concatenate([rows for _, rows in keys_by_rank])[is_valid]
        self.rank: Final = np.repeat(np.arange(len(keys_by_rank)), row_counts)[is_valid]
        self._contigs: Final = encode_contigs(contig, contig_naming)
        self._position: Final = np.array([to_ints(get_column(written, "position")), to_ints(position)])

    @cached_property
    def positions(self) -> Ints:
        """The distinct positions on any contig, as written and after trimming, in ascending order."""
        return np.unique(self._position)

    def get_positions(self, contig: str) -> Ints:
        """Return the `positions` on `contig`."""
        return np.unique(self._position[:, self._contigs.mark_chromosome_rows([contig])])

    def mark_positions(self, position: Ints, ref_length: Ints) -> Bools:
        """Return whether a variant lies at one of the `ref_length` bases from each `position`, on any contig."""
        next_position = np.append(self.positions, np.iinfo(np.int64).max)[np.searchsorted(self.positions, position)]
        return next_position < position + np.maximum(ref_length, 1)

    def mark_names(self, names: pa.Array) -> Bools:
        """Return whether each of `names` is an ID or contains a position, which is faster than parsing it."""
        colon_names = pc.replace_substring(pc.replace_substring(names, "_", ":"), "-", ":")
        part_lists = pc.split_pattern(colon_names, ":")
        is_position = to_bools(pc.is_in(part_lists.flatten(), pa.array(self.positions).cast(pa.string())))
        is_candidate = np.bincount(to_ints(pc.list_parent_indices(part_lists))[is_position], minlength=len(names)) > 0
        return is_candidate | to_bools(pc.is_in(names, self.ids))


def format_row_keys(fields: pa.Table, contig_naming: ContigNaming) -> list[pa.Array]:
    """Return the keys of a file's rows, each null where it does not apply.

    `fields` has the columns `contig` and `position`, or else `name`. It may also have `ref` and `alt`.
    """
    has_alleles = "alt" in fields.column_names
    if "position" in fields.column_names:
        if not has_alleles:
            no_alleles = pa.repeat("", len(fields))
            fields = fields.append_column("ref", no_alleles).append_column("alt", no_alleles)
        return [_format_coordinate_key(fields, contig_naming)]
    names = get_column(fields, "name")
    keys = [_format_name_key(names, fields) if has_alleles else names]
    coordinates = parse_coordinates(names)
    if has_alleles:
        coordinates = pa.table([*coordinates.columns[:2], fields["ref"], fields["alt"]], coordinates.column_names[:4])
    elif coordinates["position"].null_count:
        keys.append(_format_coordinate_key(parse_canonical_names(names), contig_naming))
    return [*keys, _format_coordinate_key(coordinates, contig_naming)]


def _find_rows_with_shared_id(ids: pa.Array, position: Ints) -> Ints:
    """Return the rows whose ID and position occur more than once, as those of a multi-allelic record do."""
    code = to_ints(_join_parts(ids.fill_null("."), pa.array(position)).dictionary_encode().indices) + 1
    return np.flatnonzero(np.bincount(code)[code] > 1)


def _format_coordinate_key(coordinates: pa.Table, contig_naming: ContigNaming) -> pa.Array:
    return _join_parts(
        *(column.combine_chunks() for column in _normalize_coordinates(coordinates, contig_naming).columns)
    )


def _format_name_key(names: pa.Array, alleles: pa.Table) -> pa.Array:
    """The name identifies the record, so its alleles may be in either order."""
    ref, alt = (pc.ascii_upper(get_column(alleles, name)) for name in ("ref", "alt"))
    return _join_parts(names, pc.min_element_wise(ref, alt), pc.max_element_wise(ref, alt))


def _normalize_coordinates(coordinates: pa.Table, contig_naming: ContigNaming) -> pa.Table:
    """Return the chromosome key, and uppercase alleles without the bases that only other ALTs of the record needed."""
    contigs = encode_contigs(get_column(coordinates, "contig"), contig_naming)
    chromosome_keys = pa.array(map(contig_naming.get_chromosome_key, contigs.keys), pa.string())
    contig = chromosome_keys.take(pa.array(contigs.code, mask=contigs.code < 0))
    ref, alt = (pc.ascii_upper(get_column(coordinates, name)) for name in ("ref", "alt"))
    table = pa.table({"contig": contig, "position": coordinates["position"], "ref": ref, "alt": alt})
    is_long = pc.and_(pc.greater(pc.binary_length(ref), 1), pc.greater(pc.binary_length(alt), 1)).fill_null(False)
    long_rows = table.filter(is_long).to_pylist()
    trimmed = [_trim_record(row["position"] or 0, row["ref"], row["alt"]) for row in long_rows]
    for name, values in zip(("position", "ref", "alt"), zip(*trimmed, strict=True), strict=False):
        column = get_column(table, name)
        column = pc.replace_with_mask(column, is_long, pa.array(values, column.type))
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def _trim_record(position: int, ref: str, alt: str) -> tuple[int, str, str]:
    """Return the shortest alleles that VCF allows: an indel keeps one shared base."""
    if not is_base_sequence(ref + alt):
        return position, ref, alt
    edit = trim_alleles(0, ref, alt)
    start = max(edit.position - edit.is_indel, 0)
    return (
        position + start,
        ref[start : start + len(edit.ref) + edit.is_indel],
        alt[start : start + len(edit.alt) + edit.is_indel],
    )


def _join_parts(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*(pc.cast(part, pa.string()) for part in parts), "\t")
